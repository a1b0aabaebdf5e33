func.func private @__gw_fault_of_subscript(!fir.ref<i8>, index, index, index)

// An assumed size is an extent of -1.
func.func private @gangway_check_subscript(%report: !fir.ref<i8>, %subscript: index, %lower: index, %extent: index)
    attributes {llvm.linkage = #llvm.linkage<internal>} {
  %largest = arith.constant 9223372036854775807 : index
  %limit = arith.andi %extent, %largest : index
  %offset = arith.subi %subscript, %lower : index
  %fits = arith.cmpi ult, %offset, %limit : index
  cf.cond_br %fits, ^done, ^fault
^fault:
  fir.call @__gw_fault_of_subscript(%report, %subscript, %lower, %extent) : (!fir.ref<i8>, index, index, index) -> ()
  fir.unreachable
^done:
  return
}

// An empty section may lie anywhere, and the last element of another need not be at its limit.
func.func private @gangway_check_section(%report: !fir.ref<i8>, %first: index, %limit: index, %step: index,
    %lower: index, %extent: index) attributes {llvm.linkage = #llvm.linkage<internal>} {
  %zero = arith.constant 0 : index
  %distance = arith.subi %limit, %first : index
  %reach = arith.addi %distance, %step : index
  %count = arith.divsi %reach, %step : index
  %is_empty = arith.cmpi sle, %count, %zero : index
  cf.cond_br %is_empty, ^done, ^check
^check:
  %rest = arith.remsi %distance, %step : index
  %last = arith.subi %limit, %rest : index
  fir.call @gangway_check_subscript(%report, %first, %lower, %extent) : (!fir.ref<i8>, index, index, index) -> ()
  fir.call @gangway_check_subscript(%report, %last, %lower, %extent) : (!fir.ref<i8>, index, index, index) -> ()
  cf.br ^done
^done:
  return
}
