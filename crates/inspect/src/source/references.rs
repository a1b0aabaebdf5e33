//! How the code of a construct reaches the variables outside it, and making it reach other storage instead.

use super::variables::{Origin, Variable, Variables, present_choice};
use crate::Unit;
use crate::code::markers::Scope;
use crate::code::memory::{
    Uses, alloca_bytes, base_of, constant_offset, is_block_copy, is_null_test, is_or_zeros, or_zeros, written_address,
};
use crate::code::shape::{Shape, Ty, descriptor};
use gangway_llvm::type_descriptions::without_casts;
use gangway_llvm::{Builder, Cfg, Module, Opcode, Position, Type, Value};
use std::collections::{HashMap, HashSet};

/// On a tuple of host-associated variables, which no call shows once the procedures are inlined.
const HOST_ASSOCIATION: &str = "gw.host_association";

/// A pointer from outside that a scope uses.
#[derive(Clone, Debug)]
pub struct Reference {
    pub value: Value,
    /// The variable that it belongs to.
    pub variable: Option<Variable>,
    pub origin: Origin,
    /// The size of the pointer or descriptor that `value` points to, if it does not point to the data itself.
    pub handle_bytes: Option<u64>,
}

impl Reference {
    pub fn is_descriptor(&self) -> bool {
        self.handle_bytes.is_some_and(|bytes| bytes > 8)
    }
}

/// The size of a variable that holds a pointer or a descriptor.
pub fn handle_bytes(unit: &Unit, variable: &Variable) -> Option<u64> {
    if let Some(bytes) = descriptor_bytes(unit.module, variable.address) {
        return Some(bytes);
    }
    let addendum =
        |element: Ty| if matches!(element.shape(), Shape::Number(..)) { 0 } else { descriptor::ADDENDUM_BYTES };
    match variable.ty.shape() {
        Shape::Descriptor { element, rank } => {
            Some(descriptor::bytes(rank) + if element.0.is_some() { addendum(element) } else { 0 })
        }
        Shape::Pointer(element) if unit.is_fortran() => Some(descriptor::bytes(0) + addendum(element)),
        Shape::Pointer(_) | Shape::Reference(_) => Some(8),
        _ => (variable.ty.0.is_none()
            && variable.address.is_global_variable()
            && variable.address.global_type().is_pointer())
        .then_some(8),
    }
}

/// The type of the descriptor at an address, where the IR shows that it is one.
pub fn descriptor_type(address: Value) -> Option<Type> {
    let ty = match present_choice(address) {
        Some(chosen) => descriptor_type(chosen)?,
        None if address.is_alloca() => address.allocated_type(),
        None if address.is_global_variable() => address.global_type(),
        None => return None,
    };
    descriptor::rank_of(ty).map(|_| ty)
}

fn descriptor_bytes(module: &Module, address: Value) -> Option<u64> {
    descriptor_type(address).map(|ty| module.size_of(ty))
}

/// Whether a constant holds the address of a global that the program may change.
fn mentions_variable(value: Value) -> bool {
    if value.is_global() {
        return value.is_global_variable() && !value.is_known_constant();
    }
    value.is_constant() && value.operands().any(mentions_variable)
}

struct Collector<'a> {
    unit: &'a Unit<'a>,
    variables: &'a Variables,
    scope: &'a Scope,
    /// Before all the scope's own instructions.
    start: Value,
    replaced: HashMap<Value, Value>,
    found: Vec<Reference>,
}

/// Finds a scope's references. Addresses that were computed from a variable's before the scope are computed again
/// inside it, so that each reference is to the start of a variable, or of a copy of its descriptor.
pub fn collect(unit: &Unit, variables: &Variables, scope: &Scope) -> Vec<Reference> {
    let start = scope.blocks[0].first_non_phi();
    let mut collector = Collector { unit, variables, scope, start, replaced: HashMap::new(), found: Vec::new() };
    for instruction in scope.instructions() {
        instruction.map_operands(|operand| collector.bring_in(operand));
    }
    collector.found
}

impl Collector<'_> {
    fn bring_in(&mut self, value: Value) -> Value {
        let ty = value.ty();
        // Flang computes `c_loc(x)` once for a whole procedure, as an integer.
        let is_number = value.is_constant_expression() || value.is(Opcode::LLVMPtrToInt);
        let may_hold_address = ty.is_pointer() || ty.is_struct() || ty.is_array() || is_number;
        if !may_hold_address
            || self.scope.holds(value)
            || value.is_inline_assembly()
            || (value.is_constant() && !mentions_variable(value))
        {
            return value;
        }
        if let Some(&known) = self.replaced.get(&value) {
            return known;
        }
        self.replaced.insert(value, value);
        let inside = self.trace(value);
        self.replaced.insert(value, inside);
        inside
    }

    /// Flang reaches an optional `class` dummy by a phi of its descriptor, if that is not null, and null.
    fn optional_descriptor(&self, value: Value) -> Option<Value> {
        let argument =
            present_choice(value).filter(|it| value.is_phi() && it.is_argument() && self.unit.is_fortran())?;
        let is_tested = |(choice, from): (Value, gangway_llvm::Block)| {
            let tested = from.terminator().branch_condition().filter(|test| test.is(Opcode::LLVMICmp));
            choice == argument && tested.is_some_and(|test| without_casts(test.operand(0)) == argument)
        };
        let variable = self.variables.at(self.unit.module, argument)?;
        (matches!(variable.ty.shape(), Shape::Pointer(_)) && value.incoming().into_iter().any(is_tested))
            .then_some(argument)
    }

    fn trace(&mut self, value: Value) -> Value {
        let (module, at) = (self.unit.module, Builder::before(self.start));
        if value.is_alloca() && self.is_local(value) {
            return value;
        }
        if let Some(variable) = self.variables.at(module, value).filter(|variable| variable.address == value) {
            let handle_bytes = handle_bytes(self.unit, &variable);
            let origin = if handle_bytes.is_some() { Origin::Held(value) } else { Origin::Direct(value) };
            self.found.push(Reference { value, variable: Some(variable), origin, handle_bytes });
            return value;
        }
        if let Some(variable) = self.variables.global_holding(module, value).filter(|_| value.ty().is_pointer()) {
            let offset = constant_offset(module, value).1 - constant_offset(module, variable.address).1;
            let start = self.bring_in(variable.address);
            // Through a stand-in, or the builder would fold the address back into a constant.
            let stand_in = at.freeze(Value::null());
            let address = at.offset_by(stand_in, offset);
            stand_in.replace_and_erase(start);
            return if offset == 0 { start } else { address };
        }
        if let Some(argument) = self.optional_descriptor(value) {
            return self.bring_in(argument);
        }
        let is_made_of_addresses = value.is(Opcode::LLVMInsertValue) || value.is(Opcode::LLVMPtrToInt);
        if value.is_gep() || value.is_constant_expression() || is_made_of_addresses {
            let operands: HashMap<Value, Value> =
                value.operands().map(|operand| (operand, self.bring_in(operand))).collect();
            let copy = at.copy(value);
            copy.map_operands(|operand| operands[&operand]);
            return copy;
        }
        if value.is_constant() {
            let fields: Vec<Value> = value.operands().map(|field| self.bring_in(field)).collect();
            return fields
                .into_iter()
                .zip(0..)
                .fold(at.freeze(value.ty().undef()), |whole, (field, index)| at.insert(whole, field, index));
        }
        if value.is_alloca() && is_host_association(value) {
            return self.replay(value);
        }
        if let Some(tuple) = self.repack(value) {
            return tuple;
        }
        if value.ty().is_pointer() {
            let handle_bytes = descriptor_bytes(module, value);
            let origin = match handle_bytes {
                Some(_) => self.variables.handle_origin(module, value),
                None => self.variables.data_origin(module, value),
            };
            let origin = match origin {
                Origin::Direct(section) if section.is_gep() && self.variables.at(module, section).is_none() => {
                    let whole = self.variables.data_origin(module, base_of(section));
                    let is_array = |variable: Variable| {
                        matches!(variable.ty.shape(), Shape::Array { .. } | Shape::Descriptor { .. })
                    };
                    if self.variables.at(module, whole.address()).is_some_and(is_array) { whole } else { origin }
                }
                _ => origin,
            };
            self.found.push(Reference {
                value,
                variable: self.variables.at(module, origin.address()),
                origin,
                handle_bytes,
            });
        }
        value
    }

    fn is_local(&self, alloca: Value) -> bool {
        let declared_inside = self.variables.is_declared_in(alloca, |block| self.scope.has(block));
        let used_inside = || alloca.users().into_iter().all(|user| self.scope.holds(user));
        let is_named = self.variables.at(self.unit.module, alloca).is_some();
        if is_named { declared_inside == Some(true) } else { declared_inside == Some(true) || used_inside() }
    }

    /// Fills a new tuple of host-associated variables in the same way as the old one.
    fn replay(&mut self, tuple: Value) -> Value {
        let at = Builder::before(self.start);
        let copy = at.local(tuple.allocated_type());
        copy.set_note(HOST_ASSOCIATION, "");
        self.replaced.insert(tuple, copy);
        let writers = Uses::of(tuple).writes;
        for writer in writers.into_iter().filter(|&writer| written_address(writer).map(base_of) == Some(tuple)) {
            let operands: HashMap<Value, Value> =
                writer.operands().map(|operand| (operand, self.bring_in(operand))).collect();
            at.copy(writer).map_operands(|operand| operands[&operand]);
        }
        copy
    }

    /// An internal procedure hands the tuple that it was given on to its siblings. This fills a new one with the variables
    /// that it has taken out of that.
    fn repack(&mut self, tuple: Value) -> Option<Value> {
        let (module, function, at) = (self.unit.module, self.start.block().function(), Builder::before(self.start));
        let position = tuple.is_argument().then(|| function.parameters().iter().position(|&each| each == tuple))??;
        function.has_attribute(Position::Parameter(position), "nest").then_some(())?;
        let ty = tuple.users().into_iter().find(|user| user.is_gep())?.indexed_type();
        let (copy, cfg, start, scope) = (at.local(ty), Cfg::new(function), self.start, self.scope);
        copy.set_note(HOST_ASSOCIATION, "");
        let reads = |holder: Value, skipped: i64| {
            let all = Uses::of(holder).reads.into_iter().filter(|&it| !scope.holds(it) && cfg.is_available(it, start));
            let source = |read: Value| read.operand(usize::from(!read.is_load()));
            Vec::from_iter(all.map(|read| (read, skipped + constant_offset(module, source(read)).1)))
        };
        let mut pending = reads(tuple, 0);
        while let Some((read, offset)) = pending.pop() {
            let field = at.offset_by(copy, offset);
            if read.ty().is_struct() {
                // A string's address and length.
                let parts = read.users().into_iter().filter(|it| it.is(Opcode::LLVMExtractValue) && !scope.holds(*it));
                pending.extend(parts.map(|part| (part, offset + 8 * i64::from(part.indices()[0]))));
            } else if !read.is_call() {
                at.store(self.bring_in(read), field);
            } else if is_block_copy(read) && self.variables.at(module, read.operand(0)).is_some() {
                at.copy_bytes(field, self.bring_in(read.operand(0)), read.operand(2), 8);
            } else if is_block_copy(read) {
                pending.extend(reads(read.operand(0), offset));
            }
        }
        Some(copy)
    }
}

/// Whether this is the tuple through which a procedure's internal procedures reach its variables.
pub fn is_host_association(alloca: Value) -> bool {
    let passes_it = |call: Value| {
        let position = call
            .callee()
            .zip(call.is_call().then(|| call.arguments().iter().position(|&each| each == alloca)).flatten());
        position.is_some_and(|(callee, index)| callee.has_attribute(Position::Parameter(index), "nest"))
    };
    alloca.note(HOST_ASSOCIATION).is_some() || alloca.users().into_iter().any(passes_it)
}

/// The words of the pointer or descriptor at `handle`, the data's address first.
pub fn handle_words(module: &Module, at: &Builder, handle: Value, bytes: u64) -> Vec<Value> {
    load_words(at, or_zeros(module, at, handle), bytes)
}

/// As [`handle_words`], where `handle` is not null.
pub fn load_words(at: &Builder, handle: Value, bytes: u64) -> Vec<Value> {
    (0..bytes as i64 / 8)
        .map(|word| at.load(if word == 0 { Type::ptr() } else { Type::i64() }, at.offset_by(handle, word * 8)))
        .collect()
}

/// A new local that holds these words.
pub fn local_of_words(at: &Builder, words: &[Value]) -> Value {
    let local = at.local(if words.len() == 1 { words[0].ty() } else { Type::i64().array(words.len() as u64) });
    for (&word, offset) in words.iter().zip((0..).step_by(8)) {
        at.store(word, at.offset_by(local, offset));
    }
    local
}

/// Makes a scope use `copy` for the object at `original`. An absent optional argument stays absent.
pub fn substitute(unit: &Unit, scope: &Scope, at: &Builder, original: Value, copy: Value) {
    let may_be_absent = unit.is_fortran() && !base_of(original).is_alloca() && !original.is_constant();
    if may_be_absent {
        let users: HashSet<Value> = original.users().into_iter().filter(|&user| scope.holds(user)).collect();
        // The copy of an absent argument holds zeros already.
        let (guards, users): (Vec<Value>, Vec<Value>) = users.into_iter().partition(|&user| is_or_zeros(user));
        guards.into_iter().for_each(|guard| scope.replace_uses(guard, copy));
        let passes_on = |user: &Value| {
            is_null_test(*user)
                || user.is_phi()
                || user.is(Opcode::LLVMSelect)
                || user.callee().is_some_and(|callee| !callee.is_intrinsic() && !crate::code::markers::is_marker(*user))
        };
        let sensitive: Vec<Value> = users.into_iter().filter(passes_on).collect();
        if !sensitive.is_empty() {
            let present = Builder::before(scope.blocks[0].predecessors()[0].terminator()).is_nonzero(original);
            let optional = at.select(present, copy, Value::null());
            sensitive.into_iter().for_each(|user| user.replace_operand(original, optional));
        }
    }
    scope.replace_uses(original, copy);
}

/// Makes a scope's reference lead to other data. `moved` gives the new address for an old one; `at` is outside the
/// scope. The variable's new address is known by the same name from then on.
pub fn rebind(
    unit: &Unit,
    variables: &mut Variables,
    scope: &Scope,
    at: &Builder,
    reference: &Reference,
    moved: impl FnOnce(Value) -> Value,
) -> Value {
    let address = match reference.handle_bytes {
        // Written as Flang would, so that it can be traced back in turn.
        Some(_) if let Some(ty) = descriptor_type(reference.value) => {
            let (old, local) = (at.load(ty, or_zeros(unit.module, at, reference.value)), at.local(ty));
            at.store(at.insert(old, moved(at.extract(old, 0)), 0), local);
            variables.declarations.insert(local, at.freeze(Type::i1().undef()));
            local
        }
        Some(bytes) => {
            let mut words = handle_words(unit.module, at, reference.value, bytes);
            words[0] = moved(words[0]);
            let local = local_of_words(at, &words);
            variables.declarations.insert(local, at.freeze(Type::i1().undef()));
            local
        }
        None => moved(reference.value),
    };
    scope.replace_uses(reference.value, address);
    if let Some(variable) = reference.variable.as_ref().filter(|variable| variable.address == reference.value) {
        variables.add(Variable { address, ..variable.clone() });
    }
    address
}

/// The size of an unnamed temporary that is small enough to pass by value.
pub fn small_temporary(module: &Module, reference: &Reference) -> Option<u64> {
    let unnamed = reference.variable.is_none() && reference.value.is_alloca();
    unnamed.then(|| alloca_bytes(module, reference.value))?.filter(|&bytes| bytes <= 256)
}
