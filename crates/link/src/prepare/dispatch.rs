//! Following the host addresses in objects that the host made: of functions, virtual tables and Fortran's types.
//!
//! Each is compared with the identities of the known targets, and replaced by what stands for that target on the
//! device. Flang's descriptions of types are cyclic, which NVPTX cannot emit, so a number stands for each.

use super::library_calls::stop_at;
use crate::{graph, neutral};
use gangway_llvm::type_descriptions::{ancestors, binding, flags, is_description, without_casts};
use gangway_llvm::{Builder, Function, Module, Opcode, Type, Value};
use std::collections::HashSet;

/// `i64 (i64 description)` and `i1 (i64 type, i32 step, ptr to, ptr from)`, as in `devlib/fortran.h`.
const TYPE_NUMBER: &str = "gw.type_number";
const TYPE_STEP: &str = "gw.type_step";
pub const LIBRARY_CALLS: [&str; 2] = [TYPE_NUMBER, TYPE_STEP];
/// The bits of a type's number, below its index.
const COPIED_BYTEWISE: i64 = 1;
const STARTS_UNDEFINED: i64 = 2;
const IS_KNOWN: i64 = 4;

/// The first compares a descriptor with a type, and the others with a descriptor.
const TYPE_TESTS: [&str; 3] = ["_FortranAClassIs", "_FortranASameTypeAs", "_FortranAExtendsTypeOf"];

#[derive(Clone, Copy)]
struct Target {
    definition: Value,
    identity: Value,
    steps: Option<Function>,
}

pub struct Targets {
    /// One for each identity.
    all: Vec<Target>,
    /// With the copies that several files have of one.
    types: Vec<(Value, i64)>,
}

impl Targets {
    /// Reads the lists, which stay until the module is internalised.
    pub fn read(module: &Module) -> Self {
        let (mut all, mut types) = (Vec::<Target>::new(), Vec::new());
        for call in graph::calls_of(module, neutral::TARGET) {
            let found =
                Target { definition: call.operand(0), identity: call.operand(1), steps: call.operand(2).as_function() };
            let index = all.iter().position(|known| known.identity == found.identity).unwrap_or(all.len());
            match all.get_mut(index) {
                Some(known) => known.steps = known.steps.or(found.steps),
                None => all.push(found),
            }
            if is_description(found.definition) {
                types.push((found.definition, (index as i64 + 1) << 3 | facts(found.definition)));
            }
        }
        Self { all, types }
    }

    fn number(&self, description: Value) -> i64 {
        self.types
            .iter()
            .find(|&&(known, _)| known == description)
            .map_or_else(|| facts(description), |&(_, number)| number)
    }

    fn descriptions(&self) -> impl Iterator<Item = &Target> {
        self.all.iter().filter(|target| is_description(target.definition))
    }

    /// Says whether the targets of other files could matter. Variables must be in registers.
    pub fn apply(&self, module: &Module) -> bool {
        let number_of = self.define_numbering(module);
        self.define_steps(module);
        let mut is_open = self.test_types(module, number_of);
        let live = graph::reached_from(graph::kernels(module));
        for call in graph::instructions(module).into_iter().filter(|&each| graph::is_indirect(each)) {
            is_open |= self.redirect(module, call, number_of) && live.contains(&call.block().function());
        }
        self.translate_virtual_tables(module);
        drop_unread_copies(module);
        for description in module.globals().into_iter().filter(|&each| is_description(each)) {
            description.replace_all_uses(Value::i64(self.number(description)).constant_address());
        }
        is_open
    }

    fn define_numbering(&self, module: &Module) -> Function {
        let function = define(module, TYPE_NUMBER, Type::i64(), &[Type::i64()]);
        let (at, given) = (Builder::at_end(function.entry()), function.parameters()[0]);
        let recognise = |otherwise: Value, target: &Target| {
            at.select(
                at.eq(given, address_of(&at, target.identity)),
                Value::i64(self.number(target.definition)),
                otherwise,
            )
        };
        at.ret(Some(self.descriptions().fold(given, recognise)));
        function
    }

    fn define_steps(&self, module: &Module) {
        let function = define(module, TYPE_STEP, Type::i1(), &[Type::i64(), Type::i32(), Type::ptr(), Type::ptr()]);
        let (end, parameters) =
            (Builder::at_end(function.entry()).ret(Some(Value::bool(false))), function.parameters());
        let (at, mut is_done) = (Builder::before(end), Value::bool(false));
        for (target, steps) in self.descriptions().filter_map(|target| Some((target, target.steps?))) {
            let is_this = at.eq(parameters[0], Value::i64(self.number(target.definition)));
            is_done = at.choose(is_this, || at.call(steps, &parameters[1..]), || is_done);
        }
        end.set_operand(0, is_done);
    }

    /// `select type`, `same_type_as` and `extends_type_of`.
    fn test_types(&self, module: &Module, number_of: Function) -> bool {
        for test in graph::instructions(module).into_iter().filter(|each| each.is(Opcode::LLVMICmp)) {
            let Some(side) = (0..2).find(|&side| is_description(without_casts(test.operand(1 - side)))) else {
                continue;
            };
            let (at, other) = (Builder::before(test), test.operand(side));
            test.set_operand(side, at.reinterpret(at.call(number_of, &[address_of(&at, other)]), other.ty()));
        }
        let tests: Vec<Value> = TYPE_TESTS.iter().flat_map(|name| graph::calls_of(module, name)).collect();
        for &call in &tests {
            let at = Builder::before(call);
            let type_of = |descriptor: Value| {
                let rank = at.zext(at.load(Type::i8(), at.offset_by(descriptor, 20)), Type::i64());
                let addendum = at.offset(descriptor, at.mul(at.add(rank, Value::i64(1)), Value::i64(24)));
                at.call(number_of, &[at.load(Type::i64(), addendum)])
            };
            let number = type_of(call.operand(0));
            let is_known = at.or(at.is_nonzero(at.and(number, Value::i64(IS_KNOWN))), at.eq(number, Value::i64(0)));
            let mut doubt = None;
            at.when(at.not(is_known), || doubt = Some(at.copy(call)));
            doubt.inspect(|&doubt| {
                stop_at(module, doubt, "device code meets a type that no file with directives knows")
            });
            let wanted = match call.calls(TYPE_TESTS[0]) {
                true => Value::i64(self.number(call.operand(1))),
                false => type_of(call.operand(1)),
            };
            let mut holds = at.eq(number, wanted);
            for target in self.descriptions().filter(|_| !call.calls(TYPE_TESTS[1])) {
                for ancestor in ancestors(target.definition) {
                    let [own, older] = [target.definition, ancestor].map(|each| Value::i64(self.number(each)));
                    holds = at.or(holds, at.and(at.eq(number, own), at.eq(wanted, older)));
                }
            }
            call.replace_and_erase(holds);
        }
        !tests.is_empty()
    }

    /// Makes a call go to a device function's address, where it went to a host's. False if it never could.
    fn redirect(&self, module: &Module, call: Value, number_of: Function) -> bool {
        let (at, callee) = (Builder::before(call), call.called_value());
        let fits = |function: &Function| function.ty() == call.called_type();
        let slot =
            Some(without_casts(callee)).filter(|it| it.is_load()).map(|load| split_offset(module, load.operand(0)));
        let table = slot.filter(|(table, _)| table.is_load());
        let chosen = match table {
            Some((table, _)) if reads_virtual_table(table) => return true,
            // A binding's address is kept as an integer.
            Some((bindings, offset)) if callee.is(Opcode::LLVMIntToPtr) && self.descriptions().next().is_some() => {
                let number = at.call(number_of, &[address_of(&at, split_offset(module, bindings.operand(0)).0)]);
                let bound = |target: &Target| {
                    Some((binding(target.definition, offset).filter(fits)?, self.number(target.definition)))
                };
                let choose = |otherwise, (function, own): (Function, i64)| {
                    at.select(at.eq(number, Value::i64(own)), function.value(), otherwise)
                };
                self.descriptions().filter_map(bound).fold(Value::null(), choose)
            }
            _ if is_made_on_device(callee, &mut HashSet::new()) => return false,
            _ => {
                let functions =
                    self.all.iter().filter(|target| target.definition.as_function().is_some_and(|it| fits(&it)));
                functions.fold(callee, |otherwise, target| {
                    at.select(at.eq(callee, target.identity), target.definition, otherwise)
                })
            }
        };
        call.replace_operand(callee, chosen);
        true
    }

    /// Makes each pointer into a virtual table that is read from an object lead to the device's copy of that table.
    fn translate_virtual_tables(&self, module: &Module) {
        for load in graph::instructions(module).into_iter().filter(|&each| reads_virtual_table(each)) {
            let (at, users) = (Builder::after(load), load.users());
            let translate = |otherwise: Value, target: &Target| {
                let offset = at.distance(load, target.identity);
                let bytes = Value::i64(module.size_of(target.definition.global_type()) as i64);
                at.select(at.ult(offset, bytes), at.offset(target.definition, offset), otherwise)
            };
            let tables = self.all.iter().filter(|target| target.definition.name().starts_with("_ZTV"));
            let own = tables.fold(load, translate);
            users.into_iter().for_each(|user| user.replace_operand(load, own));
        }
    }
}

/// Flang copies a descriptor out of a type's description to read one field. The rest of that copy must not be made.
fn drop_unread_copies(module: &Module) {
    let is_unread = |copy: &Value| copy.operand(0).is_alloca() && copy.operand(0).users() == [*copy];
    let copies = graph::instructions(module).into_iter().filter(|each| each.calls("llvm.memcpy."));
    copies.filter(is_unread).for_each(Value::erase);
}

fn reads_virtual_table(load: Value) -> bool {
    load.is_load() && load.access_types().first().is_some_and(|(_, name)| name == "vtable pointer")
}

fn define(module: &Module, name: &str, result: Type, parameters: &[Type]) -> Function {
    let function = module.declare(name, Type::function(result, parameters));
    function.append_block();
    function
}

fn address_of(at: &Builder, value: Value) -> Value {
    if value.ty().is_pointer() { at.reinterpret(value, Type::i64()) } else { value }
}

fn split_offset(module: &Module, address: Value) -> (Value, i64) {
    match address.offset_terms(module).filter(|terms| terms.scaled.is_empty()) {
        Some(terms) => {
            let (root, offset) = split_offset(module, address.operand(0));
            (root, offset + terms.constant)
        }
        None => (without_casts(address), 0),
    }
}

fn is_made_on_device(pointer: Value, seen: &mut HashSet<Value>) -> bool {
    let mut choices = pointer.operands().skip(usize::from(!pointer.is_phi()));
    pointer.is_constant()
        || !seen.insert(pointer)
        || (pointer.is_phi() || pointer.is(Opcode::LLVMSelect)) && choices.all(|each| is_made_on_device(each, seen))
}

fn facts(description: Value) -> i64 {
    let [_, starts_undefined, needs_nothing @ ..] = flags(description);
    IS_KNOWN
        | (i64::from(starts_undefined) * STARTS_UNDEFINED)
        | (i64::from(needs_nothing == [true; 3]) * COPIED_BYTEWISE)
}
