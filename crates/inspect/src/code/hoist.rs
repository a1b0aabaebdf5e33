//! Moving computations into and out of loops, and dropping those that nothing needs.

use super::markers::Scope;
use super::memory::{Uses, constant_offset, or_zeros};
use super::model::{Body, input_index};
use gangway_llvm::{Builder, Function, Metadata, Module, Opcode, Position, Type, Value};
use std::collections::HashSet;

pub struct Hoister<'a> {
    module: &'a Module,
    /// Scalars and structures that exist and that the function never writes, so their fields can be read anywhere.
    unchanged: HashSet<Value>,
}

impl<'a> Hoister<'a> {
    pub fn for_body(module: &'a Module, body: &Body) -> Self {
        let objects = body.used_inputs().into_iter().filter(|&(index, _)| body.inputs[index].object.is_some());
        Self {
            module,
            unchanged: objects.map(|(_, call)| call).filter(|&call| !Uses::of(call).may_be_written()).collect(),
        }
    }

    pub fn is_unchanging_load(&self, value: Value) -> bool {
        value.is_load()
            && !value.is_volatile()
            && !value.is_atomic()
            && self.unchanged.contains(&constant_offset(self.module, value.operand(0)).0)
    }

    pub fn can_hoist(&self, value: Value, scope: &Scope) -> bool {
        let movable = || {
            value.is_speculatable() && !value.may_read()
                || is_division(value)
                || self.is_unchanging_load(value)
                || input_index(value).is_some()
        };
        !scope.holds(value)
            || (!value.is_phi() && movable() && value.operands().all(|operand| self.can_hoist(operand, scope)))
    }

    /// Moves a value and all that it needs from the scope to before `place`, if it is the same throughout the scope.
    pub fn hoist(&self, value: Value, scope: &Scope, place: Value) -> Option<Value> {
        self.can_hoist(value, scope).then(|| {
            move_out(value, scope, place);
            value
        })
    }

    /// Reads the pointers and descriptors in unchanged structures once, at the start of a kernel.
    pub fn read_fields_once(&self, function: Function, whole_descriptors: bool) {
        self.read_once(function, |ty| whole_descriptors || ty.is_pointer());
    }

    /// Likewise for what sizes and addresses follow from. Reals would only take up registers.
    pub fn read_sizes_once(&self, function: Function) {
        self.read_once(function, |ty| !ty.is_float());
    }

    fn read_once(&self, function: Function, is_wanted: impl Fn(Type) -> bool) {
        let entry = function.entry();
        let rest = Scope::of(function.blocks().into_iter().filter(|&block| block != entry).collect());
        for load in rest.instructions() {
            if self.is_unchanging_load(load) && is_wanted(load.ty()) {
                move_out(load, &rest, entry.terminator());
                load.set_metadata("invariant.load", Some(Metadata::node(&[])));
            }
        }
    }
}

pub fn is_division(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMSDiv | Opcode::LLVMUDiv | Opcode::LLVMSRem | Opcode::LLVMURem))
}

/// Keeps a division that now runs where it did not from dividing by zero.
pub fn guard_divisor(division: Value) {
    let (at, divisor) = (Builder::before(division), division.operand(1));
    division.set_operand(1, at.select(at.is_nonzero(divisor), divisor, divisor.ty().constant(1)));
}

/// Moves a value, and what it needs from a scope, to before `place`.
pub fn move_out(value: Value, scope: &Scope, place: Value) {
    move_up(value, &|each| scope.holds(each), place);
}

/// Moves a value to before `place` if it `is_late`, and likewise what it needs.
pub fn move_up(value: Value, is_late: &dyn Fn(Value) -> bool, place: Value) {
    if is_late(value) {
        value.operands().for_each(|operand| move_up(operand, is_late, place));
        value.move_before(place);
        if value.is_load() {
            ["noundef", "nonnull", "range"].into_iter().for_each(|kind| value.set_metadata(kind, None));
        }
        if is_division(value) {
            guard_divisor(value);
        }
    }
}

/// Computes inside a scope, at `at`, the addresses that it gets from `pointer` through code outside it.
pub fn sink_offsets(pointer: Value, scope: &Scope, at: &Builder) {
    for offset in
        pointer.users().into_iter().filter(|&user| user.is_gep() && user.is_instruction() && !scope.holds(user))
    {
        sink_offsets(offset, scope, at);
        if offset.users().into_iter().any(|user| scope.holds(user)) {
            let copy = at.copy(offset);
            copy.move_before(copy.block().first_non_phi());
            offset.replace_uses_if(copy, |user| scope.holds(user));
        }
    }
}

/// Erases the instructions that nothing with an effect needs, cycles of phis too. Blocks stay as they are.
pub fn sweep(function: Function) {
    sweep_except(function, []);
}

pub fn sweep_except(function: Function, kept: impl IntoIterator<Item = Value>) {
    sweep_among(function.instructions(), kept);
}

/// As [`sweep`], in the time of one scope. What is used outside it is needed.
pub fn sweep_scope(scope: &Scope) {
    let instructions = scope.instructions();
    let is_used_outside = |each: &Value| each.users().into_iter().any(|user| !scope.holds(user));
    let kept: Vec<Value> = instructions.iter().copied().filter(is_used_outside).collect();
    sweep_among(instructions, kept);
}

fn sweep_among(instructions: Vec<Value>, kept: impl IntoIterator<Item = Value>) {
    let mut unneeded: HashSet<Value> = instructions.iter().copied().collect();
    let is_pure = |each: Value| {
        each.is_phi()
            || each.is_alloca()
            || !each.is_terminator()
                && !each.may_write()
                && (!each.is_call() || each.is_speculatable() || each.is_trivially_dead())
    };
    let mut pending: Vec<Value> = instructions.iter().copied().filter(|&each| !is_pure(each)).chain(kept).collect();
    pending.retain(|each| unneeded.remove(each));
    while let Some(user) = pending.pop() {
        pending.extend(user.operands().filter(|operand| unneeded.remove(operand)));
    }
    instructions.into_iter().filter(|each| unneeded.contains(each)).for_each(Value::erase);
}

/// Reads a routine's integer arguments at its start, so that all its loops have the same bounds.
pub fn read_arguments_once(module: &Module, function: Function) {
    for (index, parameter) in function.parameters().into_iter().enumerate() {
        let loads = parameter.users();
        let is_alike =
            |load: &Value| load.is_load() && !load.is_atomic() && load.ty().is_int() && load.ty() == loads[0].ty();
        if !loads.is_empty()
            && loads.iter().all(is_alike)
            && function.has_attribute(Position::Parameter(index), "noalias")
        {
            let at = Builder::before(function.entry().first_non_phi());
            let value = at.load(loads[0].ty(), or_zeros(module, &at, parameter)).aligned(loads[0].alignment());
            loads.into_iter().for_each(|load| load.replace_and_erase(value));
        }
    }
}
