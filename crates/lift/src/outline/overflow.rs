//! The tests for integer overflow that `-fsanitize=undefined` adds. They would hide loops' counters and reductions.

use crate::code::markers::Scope;
use gangway_llvm::{Builder, Opcode, Type};

pub fn remove_tests(scope: &Scope) {
    for call in scope.instructions().into_iter().filter(|each| each.is_call() && each.metadata("nosanitize").is_some())
    {
        let name = call.callee().map(|callee| callee.name()).unwrap_or_default();
        let opcode = match name.split_once(".with.overflow.").map(|(operation, _)| operation) {
            Some("llvm.sadd" | "llvm.uadd") => Opcode::LLVMAdd,
            Some("llvm.ssub" | "llvm.usub") => Opcode::LLVMSub,
            Some("llvm.smul" | "llvm.umul") => Opcode::LLVMMul,
            _ => continue,
        };
        let result = Builder::before(call).binary(opcode, call.operand(0), call.operand(1));
        for part in call.users() {
            part.replace_and_erase(if part.indices() == [0] { result } else { Type::i1().zero() });
        }
        call.erase();
    }
}
