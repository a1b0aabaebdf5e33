//! Subscripts in 64 bits, for a CPU's innermost loops.
//!
//! LLVM takes a loop's 32-bit variable for the low half of its counter and forgets that it cannot overflow. Each address
//! then costs a shift or a register of its own.

use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_llvm::{Builder, Opcode, Type, Value};
use std::collections::HashMap;

pub fn widen(shape: CountedLoop) {
    let (at, scope, mut wide) = (shape.before(), shape.scope(), HashMap::new());
    for each in shape.inductions().into_iter().filter(|each| each.no_wrap && each.phi.ty() == Type::i32()) {
        let [start, step] = [each.start, each.step].map(|value| at.sext(value, Type::i64()));
        wide.insert(each.phi, Some(shape.add_induction(Induction { start, step, ..each })));
    }
    let is_extension = |each: &Value| each.is(Opcode::LLVMSExt) && each.ty() == Type::i64();
    for extension in scope.instructions().into_iter().filter(is_extension) {
        if let Some(value) = in_wide(extension.operand(0), &mut wide) {
            extension.replace_and_erase(value);
        }
    }
}

/// `None` unless it is made from a loop's variable by arithmetic that cannot overflow.
fn in_wide(value: Value, known: &mut HashMap<Value, Option<Value>>) -> Option<Value> {
    use Opcode::*;
    if let Some(&wide) = known.get(&value) {
        return wide;
    }
    let is_exact = |opcode: &Opcode| matches!(opcode, LLVMAdd | LLVMSub | LLVMMul) && value.has_no_signed_wrap();
    let opcode = value.opcode().filter(|_| value.is_instruction()).filter(is_exact)?;
    let sides = [0, 1].map(|side| in_wide(value.operand(side), known));
    let wide = (sides != [None; 2]).then(|| {
        let at = Builder::after(value);
        let [left, right] = [0, 1].map(|side| sides[side].unwrap_or_else(|| at.sext(value.operand(side), Type::i64())));
        at.binary(opcode, left, right).with_no_signed_wrap(true)
    });
    known.insert(value, wide);
    wide
}
