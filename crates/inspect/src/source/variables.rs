//! The variables of a host function, and which of them a pointer leads back to.
//!
//! A variable is known by its address. References, `this` and a lambda's captures are first given an address of
//! their own, so that they look like any other variable.

use crate::Unit;
use crate::code::markers::{Scope, erase_unreachable, is_marker};
use crate::code::memory::{Uses, alloca_size, constant_offset, is_block_copy, is_lifetime_marker, written_address};
use crate::code::names::source_name;
use crate::code::shape::{Shape, Ty, descriptor};
use gangway_llvm::{Block, Builder, DebugNode, DebugRecord, Function, Module, Opcode, Position, Type, Value};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug)]
pub struct Variable {
    pub address: Value,
    pub name: String,
    pub ty: Ty,
}

/// Where the data that a pointer points to belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// To the object at this address.
    Direct(Value),
    /// To the pointer or descriptor at this address.
    Held(Value),
}

impl Origin {
    pub fn address(self) -> Value {
        let (Self::Direct(address) | Self::Held(address)) = self;
        address
    }
}

#[derive(Default)]
pub struct Variables {
    named: HashMap<Value, Variable>,
    subprogram: Option<DebugNode>,
    /// The types of Front's witnesses.
    pub witnesses: HashMap<Value, Ty>,
    /// A no-op at the declaration of each local, which says in which construct it is declared.
    pub declarations: HashMap<Value, Value>,
    /// The values of the artificial variables that hold arrays' extents, each with its array's address. Flang gives one
    /// such variable to all the associate names of a procedure that are spelt alike.
    extents: HashMap<DebugNode, Vec<(Value, Value)>>,
    /// The descriptor of a private variable that each of these descriptors equals.
    pub handle_copies: HashMap<Value, Value>,
    /// By their globals.
    thread_locals: HashMap<Value, Value>,
    /// The lines of the `associate`s that name each of these addresses. Flang uses them outside its block too.
    associations: HashMap<Value, Vec<u32>>,
    /// Loads that Lift added and no kernel needs.
    pub idle_loads: HashSet<Value>,
}

fn is_generated(name: &str) -> bool {
    name.starts_with("__gw_") || name.starts_with("gw__") || name.starts_with('.') || name.starts_with("__vla_expr")
}

/// The one value ever stored in a local whose address is not taken.
pub fn sole_store(alloca: Value) -> Option<Value> {
    let users = alloca.is_alloca().then(|| alloca.users())?;
    let mut others = users.into_iter().filter(|&user| !user.is_load() && !is_lifetime_marker(user));
    others.next().filter(|store| store.is_store() && store.operand(1) == alloca && others.next().is_none())
}

/// The one store that sets a local whose address only clauses take.
pub fn sole_assignment(local: Value) -> Option<Value> {
    let is_witnessed =
        |user: Value| user.is_store() && user.operand(1) != local && user.operand(1).users().into_iter().any(is_marker);
    let users = local.is_alloca().then(|| local.users())?.into_iter();
    let mut others = users.filter(|&user| !user.is_load() && !is_lifetime_marker(user) && !is_witnessed(user));
    let store = others.next().filter(|store| store.is_store() && store.operand(1) == local)?;
    (store.operand(0).ty().is_pointer() && others.next().is_none()).then_some(store)
}

fn forward(alloca: Value, value: Value) {
    for load in alloca.users().into_iter().filter(|user| user.is_load() && user.ty() == value.ty()) {
        load.replace_and_erase(value);
    }
}

/// Flang packs a string's address with its length, and unpacks them again at each use. This leaves one address.
fn unpack_strings(function: Function) {
    for extraction in function.instructions().into_iter().filter(|each| each.is(Opcode::LLVMExtractValue)) {
        let mut pair = extraction.operand(0);
        if pair.ty().fields() != [Type::ptr(), Type::i64()] {
            continue;
        }
        while pair.is(Opcode::LLVMInsertValue) && pair.indices() != extraction.indices() {
            pair = pair.operand(0);
        }
        if pair.is(Opcode::LLVMInsertValue) {
            extraction.replace_and_erase(pair.operand(1));
        }
    }
}

impl Variables {
    pub fn gather(unit: &Unit, function: Function) -> Self {
        erase_unreachable(function);
        for index in 0..function.parameters().len() {
            // The runtime keeps addresses and writes through them later.
            function.remove_attribute(Position::Parameter(index), "captures");
        }
        if unit.is_fortran() {
            unpack_strings(function);
        }
        let mut variables = Self { subprogram: function.subprogram(), ..Self::default() };
        let mut records: Vec<_> =
            function.debug_records().into_iter().map(|record| (record, record.variable.facts())).collect();
        if function.name().starts_with(".omp_outlined.") {
            find_task_variables(unit.module, records.iter_mut().map(|(record, _)| record));
        }
        // A C++ object that is passed by value lies behind its argument.
        for (record, _) in
            records.iter_mut().filter(|(record, _)| !unit.is_fortran() && record.pointer_offset == Some(0))
        {
            record.value =
                sole_store(record.value).map(|it| it.operand(0)).filter(|it| it.is_argument()).unwrap_or(record.value);
        }
        variables.note_extents(records.iter().map(|(record, _)| record));
        for (record, facts) in records.iter().filter(|(record, _)| record.is_address) {
            if facts.name.starts_with("__gw_witness") {
                variables.witnesses.insert(record.value, Ty(facts.ty));
            } else if record.value.is_alloca() && !variables.declarations.contains_key(&record.value) {
                let mark = Builder::before(record.place).freeze(Type::i1().undef());
                variables.declarations.insert(record.value, mark);
            } else if unit.is_fortran() && record.value.is_gep() && record.value.indexed_type().is_struct() {
                variables.associations.entry(record.value).or_default().push(record.place.line());
            }
        }
        // Addresses first: giving references theirs erases loads.
        let addressed = records.into_iter().filter(|(record, _)| record.is_address);
        let locals: Vec<Variable> = addressed
            .map(|(record, facts)| Variable { address: record.value, name: facts.name, ty: Ty(facts.ty) })
            .collect();
        for variable in locals {
            variables.add_local(unit, variable);
        }
        variables.name_thread_locals(unit.module, function, &function.instructions());
        variables
    }

    /// Gives each thread-local variable among these instructions one address, the calling thread's.
    pub fn name_thread_locals(&mut self, module: &Module, function: Function, instructions: &[Value]) {
        for &call in instructions.iter().filter(|each| each.calls("llvm.threadlocal.address")) {
            let global = call.operand(0);
            if let Some(&address) = self.thread_locals.get(&global) {
                call.replace_and_erase(address);
            } else if let Some(variable) = self.global_holding(module, global) {
                call.move_before(function.entry().first_non_phi());
                self.thread_locals.insert(global, call);
                self.add(Variable { address: call, ..variable });
            }
        }
    }

    /// The variables as debug info has them, with no change to the function.
    pub fn as_described(function: Function) -> Self {
        let mut variables = Self { subprogram: function.subprogram(), ..Self::default() };
        let records = function.debug_records();
        variables.note_extents(records.iter());
        for record in records.into_iter().filter(|record| record.is_address) {
            let facts = record.variable.facts();
            if !is_generated(&facts.name) {
                variables.add(Variable { address: record.value, name: facts.name, ty: Ty(facts.ty) });
            }
        }
        variables
    }

    /// An array's extents come just ahead of its own record.
    fn note_extents<'a>(&mut self, records: impl DoubleEndedIterator<Item = &'a DebugRecord>) {
        let mut array = Value::null();
        for record in records.rev() {
            if record.is_address {
                array = record.value;
            } else {
                self.extents.entry(record.variable).or_default().push((array, record.value));
            }
        }
    }

    fn add_local(&mut self, unit: &Unit, variable: Variable) {
        let is_other_name = variable.address.is_gep() && unit.table.unseen_names.contains(&variable.name)
            || variable.address.is_constant() && self.at(unit.module, variable.address).is_some();
        if unit.is_fortran() && is_other_name {
            return;
        }
        let store = sole_store(variable.address).filter(|_| !unit.is_fortran());
        if is_generated(&variable.name) {
            // Only what is set at its declaration: a captured value is set under a condition.
            let declared = self.declarations.get(&variable.address).map(|mark| mark.block());
            if let Some(store) =
                store.filter(|store| store.operand(0).ty().is_pointer() || Some(store.block()) == declared)
            {
                forward(variable.address, store.operand(0));
            }
            return;
        }
        let referent = match variable.ty.shape() {
            Shape::Reference(referent) => Some(referent),
            Shape::Pointer(object) if variable.name == "this" => Some(object),
            _ => None,
        };
        match store.zip(referent) {
            Some((store, ty)) => {
                let address = Builder::after(store).freeze(store.operand(0));
                forward(variable.address, address);
                self.add_referent(unit, Variable { address, name: variable.name, ty });
            }
            None => self.add(variable),
        }
    }

    fn add_referent(&mut self, unit: &Unit, variable: Variable) {
        let members = match variable.ty.shape() {
            Shape::Record { members, closure: true } if variable.name == "this" => members,
            _ => return self.add(variable),
        };
        let fields: Vec<Value> = variable.address.users().into_iter().filter(|user| user.is_gep()).collect();
        let offsets: Vec<i64> = fields.iter().map(|&field| constant_offset(unit.module, field).1).collect();
        for member in members {
            let at = Builder::after(variable.address);
            let field = at.freeze(at.offset_by(variable.address, member.offset));
            for (&old, _) in fields.iter().zip(&offsets).filter(|&(_, &offset)| offset == member.offset) {
                old.replace_all_uses(field);
            }
            let name = member.name.trim_start_matches("__").to_owned();
            let referent = match member.ty.shape() {
                Shape::Reference(ty) => Some(ty),
                Shape::Pointer(ty) if name == "this" => Some(ty),
                _ => None,
            };
            let Some(ty) = referent else {
                self.add(Variable { address: field, name, ty: member.ty });
                continue;
            };
            let loads: Vec<Value> = field.users().into_iter().filter(|user| user.is_load()).collect();
            let address = at.load(Type::ptr(), field);
            loads.into_iter().for_each(|load| load.replace_all_uses(address));
            self.add(Variable { address, name, ty });
        }
    }

    pub fn add(&mut self, variable: Variable) {
        // Of variables that `equivalence` starts at one address, the largest stands for all.
        let known = self.named.entry(variable.address).or_insert_with(|| variable.clone());
        if variable.address.is_gep() && variable.ty.bytes() > known.ty.bytes() {
            *known = variable;
        }
    }

    /// Drops what has moved to `function`. Passes will erase it, and LLVM then gives its identity to new values.
    pub fn forget(&mut self, function: Function) {
        for instruction in function.instructions() {
            self.named.remove(&instruction);
            self.declarations.remove(&instruction);
            self.witnesses.remove(&instruction);
            self.associations.remove(&instruction);
        }
    }

    /// Drops the names that an `associate` in a scope gives to descriptors which were filled outside it.
    pub fn forget_inner_associations(&mut self, scope: &Scope) {
        let used: HashSet<Value> = scope.instructions().into_iter().flat_map(Value::operands).collect();
        for local in
            used.into_iter().filter(|each| each.is_alloca() && descriptor::rank_of(each.allocated_type()).is_some())
        {
            let is_filled_outside = |user: Value| written_address(user) == Some(local) && !scope.holds(user);
            if self.is_declared_in(local, |block| scope.has(block)) == Some(true)
                && local.users().into_iter().any(is_filled_outside)
            {
                self.named.remove(&local);
                self.declarations.remove(&local);
            }
        }
    }

    /// The lines from which `associate` gives a component the name of a variable.
    pub fn associated_from(&self, address: Value) -> Option<&[u32]> {
        self.associations.get(&address).map(Vec::as_slice)
    }

    /// The variable whose address is exactly this.
    pub fn at(&self, module: &Module, address: Value) -> Option<Variable> {
        if let Some(variable) = self.named.get(&address) {
            return Some(variable.clone());
        }
        self.global_holding(module, address)
            .filter(|variable| constant_offset(module, variable.address) == constant_offset(module, address))
    }

    /// The type of the function's own Fortran variable with this name, if there is just one.
    pub fn named(&self, name: &str) -> Option<Ty> {
        let mut found = self.named.values().filter(|variable| variable.name.eq_ignore_ascii_case(name));
        found.next().filter(|_| found.next().is_none()).map(|variable| variable.ty)
    }

    /// The global variable that a constant address points into.
    pub fn global_holding(&self, module: &Module, address: Value) -> Option<Variable> {
        let (global, offset) = constant_offset(module, address);
        if !global.is_global_variable() || !address.is_constant() {
            return None;
        }
        let mut described = global.debug_variables();
        described.retain(|&(_, start, _)| start <= offset.max(0));
        // Each procedure may divide a common block in its own way.
        let size = |node: DebugNode| Ty(node.facts().ty).bytes().unwrap_or(0) as i64;
        let is_own =
            |&(node, start, scope): &(DebugNode, i64, _)| scope == self.subprogram && offset < start + size(node);
        if described.len() > 1 && described.iter().any(is_own) {
            described.retain(is_own);
        }
        let last = described.iter().map(|&(_, start, _)| start).max();
        described.retain(|&(_, start, _)| Some(start) == last);
        let Some((node, start, _)) = described.into_iter().max_by_key(|&(node, ..)| size(node)) else {
            return Some(Variable { address: global, name: source_name(&global.name()), ty: Ty(None) });
        };
        let facts = node.facts();
        let address = if start == 0 { global } else { global.constant_plus(start) };
        Some(Variable { address, name: facts.name, ty: Ty(facts.ty) })
    }

    /// Whose data a pointer is the start of.
    pub fn data_origin(&self, module: &Module, pointer: Value) -> Origin {
        if let Some(variable) = self.at(module, pointer) {
            return Origin::Direct(variable.address);
        }
        match pointer.opcode() {
            Some(Opcode::LLVMLoad) => self.handle_origin(module, pointer.operand(0)),
            _ => present_choice(pointer).map_or(Origin::Direct(pointer), |chosen| self.data_origin(module, chosen)),
        }
    }

    /// Whose data the pointer or descriptor at `handle` holds. Flang copies descriptors freely; this sees through it.
    pub fn handle_origin(&self, module: &Module, handle: Value) -> Origin {
        let handle = self.handle_copies.get(&handle).copied().unwrap_or(handle);
        let is_named = |address| self.at(module, address).is_some();
        let (root, offset) = constant_offset(module, handle);
        let handle = if offset == 0
            && !is_named(handle)
            && root.is_alloca()
            && descriptor::rank_of(root.allocated_type()).is_some()
        {
            root
        } else {
            self.first_field_of(module, handle).unwrap_or(handle)
        };
        if let Some(variable) = self.at(module, handle) {
            return Origin::Held(variable.address);
        }
        if let Some(chosen) = present_choice(handle) {
            return self.handle_origin(module, chosen);
        }
        let writes = |user: &Value| written_address(*user) == Some(handle);
        let writers: Vec<Value> =
            if handle.is_alloca() { handle.users().into_iter().filter(writes).collect() } else { Vec::new() };
        match writers[..] {
            [copy] if is_block_copy(copy) => self.handle_origin(module, copy.operand(1)),
            [store] if store.is_store() => {
                first_field(store.operand(0)).map_or(Origin::Held(handle), |data| self.data_origin(module, data))
            }
            _ => Origin::Held(handle),
        }
    }

    /// The address in a temporary descriptor that is stored once.
    pub fn descriptor_data(&self, temporary: Value) -> Option<Value> {
        let mut stores = temporary.users().into_iter().filter(|user| user.is_store() && user.operand(1) == temporary);
        stores.next().filter(|_| stores.next().is_none()).and_then(|store| first_field(store.operand(0)))
    }

    /// The descriptor whose base address field this is.
    fn first_field_of(&self, module: &Module, field: Value) -> Option<Value> {
        let terms = field.offset_terms(module).filter(|_| self.at(module, field).is_none())?;
        let of_descriptor = descriptor::rank_of(field.indexed_type()).is_some();
        (terms.constant == 0 && terms.scaled.is_empty() && of_descriptor).then(|| field.operand(0))
    }

    /// An address as a root and the offsets between the pointers that are followed from it. Two addresses with one
    /// path are the same, as long as none of those pointers changes.
    pub fn path(&self, module: &Module, address: Value) -> (Value, Vec<i64>) {
        let (root, offset) = constant_offset(module, address);
        let (start, mut offsets) = if root.is_load() && self.at(module, root).is_none() {
            match self.handle_origin(module, root.operand(0)) {
                Origin::Held(handle) => self.path(module, handle),
                Origin::Direct(_) => self.path(module, root.operand(0)),
            }
        } else {
            (root, Vec::new())
        };
        offsets.push(offset);
        (start, offsets)
    }

    /// The size of a variable that is no handle, if it can be known.
    pub fn size(&self, module: &Module, at: &Builder, variable: &Variable) -> Option<Value> {
        let address = variable.address;
        if let Some(bytes) = variable.ty.bytes() {
            return Some(Value::i64(bytes as i64));
        }
        if address.is_alloca() {
            return Some(alloca_size(module, at, address));
        }
        if address.is_global_variable() {
            let bytes = address.global_type().is_sized().then(|| module.size_of(address.global_type()));
            return bytes.filter(|&bytes| bytes > 0).map(|bytes| Value::i64(bytes as i64));
        }
        let of_one = |ty: Ty| match ty.string_length() {
            Some((length, unit)) => Some(at.mul(at.sext(self.extent(length, address)?, Type::i64()), Value::i64(unit))),
            None => Some(Value::i64(ty.bytes()? as i64)),
        };
        let Shape::Array { element, ranges } = variable.ty.shape() else { return of_one(variable.ty) };
        ranges.iter().try_fold(of_one(element)?, |bytes, range| {
            let count = match range.count {
                Some(count) => Value::i64(count as i64),
                None => self.extent(range.count_variable?, address)?,
            };
            // Flang gives the last extent of an assumed-size array as -1.
            (!count.is_undefined() && count.as_int() != Some(-1)).then(|| at.mul(bytes, at.sext(count, Type::i64())))
        })
    }

    /// The value of an artificial variable that holds a bound of the array at an address.
    pub fn extent(&self, variable: DebugNode, array: Value) -> Option<Value> {
        let all = self.extents.get(&variable)?;
        let only = || all.first().filter(|first| all.iter().all(|each| each.1 == first.1));
        all.iter().rfind(|each| each.0 == array).or_else(only).map(|each| each.1)
    }

    /// Whether a local is declared in one of these blocks.
    pub fn is_declared_in(&self, alloca: Value, inside: impl Fn(Block) -> bool) -> Option<bool> {
        self.declarations.get(&alloca).map(|mark| inside(mark.block()))
    }
}

/// The pointer that a phi or select gives when it does not give null, as for an optional argument.
pub fn present_choice(pointer: Value) -> Option<Value> {
    let skipped = match pointer.opcode()? {
        Opcode::LLVMPHI => 0,
        Opcode::LLVMSelect => 1,
        _ => return None,
    };
    let is_stand_in = |choice: &Value| {
        choice.is_zero() || choice.is_undefined() || choice.is_global_variable() && choice.name() == "gw.zeros"
    };
    let choices: Vec<Value> = pointer.operands().skip(skipped).filter(|choice| !is_stand_in(choice)).collect();
    (choices.len() == 1 && choices[0] != pointer).then(|| choices[0])
}

/// The base address in a descriptor that is held as a value.
fn first_field(mut aggregate: Value) -> Option<Value> {
    while aggregate.is(Opcode::LLVMInsertValue) {
        if aggregate.indices() == [0] {
            return Some(aggregate.operand(1));
        }
        aggregate = aggregate.operand(0);
    }
    (aggregate.is_constant() && aggregate.operand_count() > 0).then(|| aggregate.operand(0))
}

/// The body of a host `task` loads a variable's address at each use. Loads it once, and makes its record say so.
fn find_task_variables<'a>(module: &Module, records: impl Iterator<Item = &'a mut DebugRecord>) {
    let mut repeats = Vec::new();
    for record in records.filter(|record| record.is_address) {
        let Some(offset) = record.pointer_offset else { continue };
        let reads_slot =
            |load: &Value| load.is_load() && constant_offset(module, load.operand(0)) == (record.value, offset);
        let loads: Vec<Value> = Uses::of(record.value).reads.into_iter().filter(reads_slot).collect();
        let at = Builder::before(record.place);
        record.value = at.load(Type::ptr(), at.offset_by(record.value, offset));
        repeats.extend(loads.into_iter().map(|load| (load, record.value)));
    }
    repeats.into_iter().for_each(|(load, address)| load.replace_all_uses(address));
}
