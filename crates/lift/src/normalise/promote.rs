//! Putting variables in registers, while every loop stays as the source has it.

use crate::Unit;
use crate::code::hoist::sweep;
use crate::code::memory::{Uses, base_of, is_block_copy};
use gangway_directives::{Diagnostic, Span};
use gangway_llvm::{Builder, Function, Opcode, Value};

/// Promotes variables to registers. No pass here moves a store or changes the form of a loop's test.
pub fn promote(unit: &Unit, function: Function, span: &Span) -> Result<(), Diagnostic> {
    let stack_calls: Vec<Value> = function
        .instructions()
        .into_iter()
        .filter(|each| each.calls("llvm.stacksave") || each.calls("llvm.stackrestore"))
        .collect();
    let grows_stack = |each: &Value| each.is_alloca() && each.operand(0).as_int().is_none();
    if !function.instructions().iter().any(grows_stack) {
        stack_calls.into_iter().rev().for_each(Value::erase);
    }
    // These gave references an identity, and would now hide what they point into.
    for alias in function.instructions().into_iter().filter(|each| each.is(Opcode::LLVMFreeze)) {
        if alias.ty().is_pointer() && !alias.operand(0).is_constant() {
            alias.replace_and_erase(alias.operand(0));
        }
    }
    if unit.is_fortran() {
        // A loop's step would lose its promise if it were merged with the `i + 1` of `next = i + 1`.
        unit.run_passes(function, "sroa<modify-cfg>", span)?;
        let is_counter = |phi: &Value| {
            let is_step =
                |next: Value| next.is(Opcode::LLVMAdd) && next.has_no_signed_wrap() && next.operand(0) == *phi;
            phi.is_phi() && phi.operands().any(is_step)
        };
        function.instructions().into_iter().filter(is_counter).for_each(mark_neighbours_exact);
    }
    let tidy = "sroa<modify-cfg>,early-cse<memssa>,instsimplify,simplifycfg";
    unit.run_passes(function, &format!("lower-expect,lower-constant-intrinsics,{tidy},{tidy},loop-simplify"), span)?;
    drop_unread_copies(function);
    if unit.options.contains(gangway_abi::UnitOptions::SANITIZE) {
        crate::code::unset::erase_stores(function);
    }
    if !unit.is_fortran() {
        load_pointers_as_such(function);
    }
    crate::source::objects::see_through_null_choices(function);
    sweep(function);
    Ok(())
}

/// Fortran forbids overflow, but Flang says so only in plain subscripts, and not of `i + 1` in `min(i + 1, n)`.
pub fn mark_neighbours_exact(variable: Value) {
    let is_neighbour = |user: &Value| {
        matches!(user.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub))
            && user.ty().bits() == Some(32)
            && user.operands().any(|each| each.as_int().is_some_and(|distance| i8::try_from(distance).is_ok()))
    };
    variable
        .users()
        .into_iter()
        .filter(is_neighbour)
        .for_each(|it| mark_neighbours_exact(it.with_no_signed_wrap(true)));
}

/// The copy of a structure that holds just a pointer reads it as an integer, which hides that it is followed.
fn load_pointers_as_such(function: Function) {
    for cast in function.instructions().into_iter().filter(|each| each.is(Opcode::LLVMIntToPtr)) {
        let word = cast.operand(0);
        if word.is_load() && word.ty().bits() == Some(64) && !word.is_atomic() && !word.is_volatile() {
            cast.replace_and_erase(Builder::before(word).load(cast.ty(), word.operand(0)).aligned(word.alignment()));
        }
    }
}

/// Flang copies a descriptor to read it. Splitting the copy leaves a block copy of the fields that nothing reads.
fn drop_unread_copies(function: Function) {
    for copy in function.instructions().into_iter().filter(|&each| is_block_copy(each)).collect::<Vec<_>>() {
        let uses = Some(base_of(copy.operand(0))).filter(|target| target.is_alloca()).map(Uses::of);
        if uses.is_some_and(|uses| uses.reads.is_empty() && uses.escapes.is_empty()) {
            copy.erase();
        }
    }
}
