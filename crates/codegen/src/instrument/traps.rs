//! `-Ktrap`: stopping at the first operation that makes a NaN or an infinity.
//!
//! A GPU has no traps, and the processor's would also fire in libraries and in code that LLVM runs speculatively. So
//! the source's operations are noted at the start, and those that still have their note at the end get a test.

use gangway_ir::library::is_maths;
use gangway_llvm::{Builder, Function, Module, Opcode, RealPredicate, Type, Value};
use std::collections::HashMap;

pub const INVALID: u8 = 1;
pub const DIVISION_BY_ZERO: u8 = 2;
pub const OVERFLOW: u8 = 4;

const NOTE: &str = "gw.trap";
/// Takes a place, a zero byte and a text, and stops the program.
const FAULT: &str = "__gw_fault_of_arithmetic";

fn operations(module: &Module) -> impl Iterator<Item = Value> {
    use Opcode::*;
    let is_function = |callee: Function| is_maths(&callee.name()) || callee.name().starts_with("llvm.");
    let is_arithmetic = move |each: &Value| {
        [LLVMFAdd, LLVMFSub, LLVMFMul, LLVMFDiv, LLVMFRem, LLVMFPTrunc].iter().any(|&opcode| each.is(opcode))
            || each.callee().is_some_and(is_function) && !reals(*each).is_empty()
    };
    let all = module.functions().into_iter().flat_map(Function::instructions);
    all.filter(|each| each.ty().is_float()).filter(is_arithmetic)
}

fn reals(operation: Value) -> Vec<Value> {
    operation.operands().filter(|operand| operand.ty().is_float()).collect()
}

pub fn note_operations(module: &Module) {
    for operation in operations(module).filter(|each| each.line() != 0) {
        operation.set_note(NOTE, &format!("{}:{}", operation.file(), operation.line()));
    }
}

pub fn test_results(module: &Module, traps: u8) {
    use RealPredicate::*;
    let mut reports = HashMap::new();
    let add_report = |text: &String| module.add_constant("gw.report", Value::bytes(text.as_bytes()));
    for (operation, place) in operations(module).filter_map(|each| Some((each, each.note(NOTE)?))).collect::<Vec<_>>() {
        let Some(next) = operation.next().filter(|_| !operation.is_terminator()) else { continue };
        let at = Builder::before(next);
        let compare = |value: Value, sign: f64, predicate| {
            at.compare_reals(predicate, value, value.ty().real(sign * f64::INFINITY))
        };
        let is_finite = |value: Value| at.and(compare(value, 1.0, LLVMRealOLT), compare(value, -1.0, LLVMRealOGT));
        let is_number = |value: Value| at.compare_reals(LLVMRealORD, value, value);
        let is_nonzero = |value: Value| at.compare_reals(LLVMRealUNE, value, value.ty().zero());
        let all = |test: &dyn Fn(Value) -> Value| {
            reals(operation).into_iter().fold(Type::i1().constant(1), |so_far, operand| at.and(so_far, test(operand)))
        };
        // Only a division or a function has a pole, and the common ones are at zero.
        let has_pole = operation.is(Opcode::LLVMFDiv) || operation.is_call() && !operation.calls("llvm.fm");
        at.when(at.not(is_finite(operation)), || {
            let is_invalid = at.and(at.not(is_number(operation)), all(&is_number));
            let is_new_infinity = at.and(is_number(operation), all(&is_finite));
            let is_pole = at.and(Type::i1().constant(has_pole.into()), at.not(all(&is_nonzero)));
            let faults = [
                (INVALID, is_invalid, "invalid floating-point operation"),
                (DIVISION_BY_ZERO, at.and(is_new_infinity, is_pole), "floating-point division by zero"),
                (OVERFLOW, at.and(is_new_infinity, at.not(is_pole)), "floating-point overflow"),
            ];
            for (_, happened, text) in faults.into_iter().filter(|(trap, ..)| traps & trap != 0) {
                let report = *reports.entry(format!("{place}\0{text}\0")).or_insert_with_key(add_report);
                at.when(happened, || _ = at.call_named(module, FAULT, Type::void(), &[report]));
            }
        });
    }
}
