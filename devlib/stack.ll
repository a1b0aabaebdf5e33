; Local arrays that the lane's stack has no room for, on both targets. Each has a node on the stack in its place: the
; node before it, and its block on the heap. A function keeps its latest node in a variable.

declare ptr @gw.allocate(i64)
declare void @gw.release(ptr)
declare void @gw.fail(ptr, ptr, ptr) noreturn

define ptr @gw.spill(ptr %where, ptr %what, ptr %remedy, ptr %latest, ptr %node, i64 %bytes, i64 %alignment) noinline cold {
  %padded = call i64 @llvm.uadd.sat.i64(i64 %bytes, i64 %alignment)
  %block = call ptr @gw.allocate(i64 %padded)
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %fail, label %link
fail:
  call void @gw.fail(ptr %where, ptr %what, ptr %remedy)
  unreachable
link:
  %earlier = load ptr, ptr %latest
  store ptr %earlier, ptr %node
  %field = getelementptr ptr, ptr %node, i64 1
  store ptr %block, ptr %field
  store ptr %node, ptr %latest
  %beyond = getelementptr i8, ptr %block, i64 %alignment
  %mask = sub i64 0, %alignment
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 %mask)
  ret ptr %aligned
}

; Frees the arrays whose nodes are lost when the stack, which grows down, is cut back to `mark`.
define void @gw.unspill(ptr %latest, ptr %mark) alwaysinline {
  br label %look
look:
  %node = load ptr, ptr %latest
  %is_there = icmp ne ptr %node, null
  %is_below = icmp ult ptr %node, %mark
  %is_lost = and i1 %is_there, %is_below
  br i1 %is_lost, label %free, label %done
free:
  %earlier = load ptr, ptr %node
  store ptr %earlier, ptr %latest
  %field = getelementptr ptr, ptr %node, i64 1
  %block = load ptr, ptr %field
  call void @gw.release(ptr %block)
  br label %look
done:
  ret void
}
