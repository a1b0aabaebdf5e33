//! Taking the integers that a kernel reads from structures from the host's copies of those.

use crate::Instance;
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::hoist::Hoister;
use gangway_inspect::code::memory::constant_offset;
use gangway_inspect::code::model::{Body, Input, input_index};
use gangway_ir::nest::AccessId;
use gangway_ir::{Poly, Symbol};
use gangway_llvm::{Builder, Module, Value};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// By the input that has a structure's address and the offset in that, the input that stands for a field.
#[derive(Default)]
pub struct Sizes(BTreeMap<(usize, i64), usize>);

impl Sizes {
    /// Replaces the loads that these symbols follow from by new inputs of `body`, which the host reads at `on_host`.
    pub fn pass(
        &mut self,
        module: &Module,
        body: &mut Body,
        instance: &Instance,
        symbols: &BTreeSet<Symbol>,
        on_host: &Builder,
    ) {
        let hoister = Hoister::for_body(module, body);
        // The structures that have other fields here are known not to be updated.
        let structures = BTreeSet::from_iter(self.0.keys().map(|&(structure, _)| structure));
        for load in loads_behind(instance, symbols.iter().copied()) {
            let is_steady = field(module, body, load).is_some_and(|((it, _), _)| structures.contains(&it));
            if hoister.is_unchanging_load(load) || is_steady && comes_first(body, load) {
                self.replace(module, body, load, on_host);
            }
        }
    }

    /// Likewise for every load of the fields that these accesses read, if lengths or addresses follow from them.
    /// False if there is none.
    pub fn pass_fields(
        &mut self,
        module: &Module,
        body: &mut Body,
        instance: &Instance,
        accesses: &[AccessId],
        on_host: &Builder,
    ) -> bool {
        let nest = &instance.plan.code.nest;
        let polys = nest.loops.iter().flat_map(|it| &it.trips).chain(nest.accesses.iter().flat_map(|it| &it.offset));
        let mut loads = loads_behind(instance, polys.flat_map(Poly::symbols));
        loads.retain(|&load| accesses.iter().any(|id| instance.table.accesses[id.0] == load));
        let place = |load: Value| field(module, body, load).map(|(place, _)| (place, load.ty()));
        let places = Vec::from_iter(loads.iter().filter_map(|&load| place(load)));
        let is_wanted = |&each: &Value| each.is_load() && place(each).is_some_and(|it| places.contains(&it));
        let all = Vec::from_iter(body.function.instructions().into_iter().filter(is_wanted));
        all.iter().for_each(|&load| self.replace(module, body, load, on_host));
        !all.is_empty()
    }

    fn replace(&mut self, module: &Module, body: &mut Body, load: Value, on_host: &Builder) {
        let Some((place, object)) = field(module, body, load) else { return };
        let index = *self.0.entry(place).or_insert_with(|| {
            let guess = on_host.load(load.ty(), on_host.offset_by(object, place.1)).aligned(1);
            body.inputs.push(Input::of(on_host.freeze(guess)));
            body.inputs.len() - 1
        });
        if body.inputs[index].value.ty() == load.ty() {
            load.replace_all_uses(body.read_input(module, index));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any of them is not what the device has, at a builder in `body`.
    pub fn differ(&self, module: &Module, body: &Body, at: &Builder) -> Value {
        self.0.iter().fold(Value::bool(false), |any, (&(structure, offset), &index)| {
            let guess = body.read_input(module, index);
            let actual = at.load(guess.ty(), at.offset_by(body.read_input(module, structure), offset));
            at.or(any, at.ne(actual, guess))
        })
    }
}

fn loads_behind(instance: &Instance, symbols: impl Iterator<Item = Symbol>) -> Vec<Value> {
    let mut pending = Vec::from_iter(symbols.map(|it| instance.table.symbol(it)));
    let (mut seen, mut loads) = (HashSet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        match value.is_instruction() && seen.insert(value) {
            true if value.is_load() => loads.push(value),
            true => pending.extend(value.operands()),
            false => {}
        }
    }
    loads
}

/// Whether a load is made before anything is stored, as that of the outermost loop's limit is.
fn comes_first(body: &Body, load: Value) -> bool {
    body.function.entry().instructions().into_iter().take_while(|&each| !has_effect(each)).any(|each| each == load)
}

/// The field that a load reads, with the host's address of its structure.
fn field(module: &Module, body: &Body, load: Value) -> Option<((usize, i64), Value)> {
    let (root, offset) = constant_offset(module, load.operand(0));
    let is_whole = load.ty().is_int() && u64::from(load.alignment()) >= module.size_of(load.ty());
    let index = input_index(root).filter(|_| is_whole && !load.is_volatile() && !load.is_atomic())?;
    Some(((index, offset), body.inputs[index].object.filter(|object| !object.is_zero())?))
}
