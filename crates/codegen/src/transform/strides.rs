//! Writing addresses with strides and origins that the host has multiplied out.

use crate::Instance;
use crate::guards::evaluate_in_place;
use gangway_inspect::code::model::{Body, Input, input_index};
use gangway_ir::Poly;
use gangway_llvm::{Builder, Module, Value};
use gangway_plan::gpu::strides::Offset;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

/// Inputs that follow from a kernel's others. All its versions share them.
#[derive(Default)]
pub struct Products {
    /// Each with the instance whose symbols it has.
    pub values: Vec<(Rc<Instance>, Poly)>,
    places: HashMap<Vec<(i64, Vec<String>)>, usize>,
}

/// The same in every copy of a kernel, for a value that follows from its inputs.
fn spelling(value: Value) -> String {
    match input_index(value) {
        Some(index) => format!("#{index}"),
        None if value.is_instruction() => {
            let operands = Vec::from_iter(value.operands().map(spelling));
            format!("{:?}", (value.opcode(), value.ty(), value.int_predicate(), value.real_predicate(), operands))
        }
        None => format!("{value:?}"),
    }
}

impl Products {
    fn place(&mut self, source: &Rc<Instance>, poly: &Poly) -> usize {
        let spell = |(scale, symbols): (i64, &[gangway_ir::Symbol])| {
            let mut factors = Vec::from_iter(symbols.iter().map(|&each| spelling(source.table.symbol(each))));
            factors.sort();
            (scale, factors)
        };
        let mut key = Vec::from_iter(poly.terms().map(spell));
        key.sort();
        *self.places.entry(key).or_insert_with(|| {
            self.values.push((Rc::clone(source), poly.clone()));
            self.values.len() - 1
        })
    }

    /// A kernel's inputs, and then stand-ins for these.
    pub fn behind(&self, inputs: &[Input]) -> Vec<Input> {
        inputs.iter().cloned().chain(self.values.iter().map(|_| Input::of(Value::i64(0)))).collect()
    }

    /// Rewrites the addresses of `copy`, which is one of `source`.
    pub fn apply(
        &mut self,
        module: &Module,
        inputs: &[Input],
        source: &Rc<Instance>,
        copy: &Instance,
        offsets: &[Offset],
    ) {
        let factors = offsets.iter().flat_map(|each| &each.terms).map(|(factor, _)| factor);
        let factors = BTreeSet::from_iter(factors.filter(|each| each.as_constant().is_none()));
        let places = Vec::from_iter(factors.into_iter().map(|each| (each, inputs.len() + self.place(source, each))));
        let body = Body { function: copy.function, inputs: self.behind(inputs) };
        let read = BTreeMap::from_iter(places.into_iter().map(|(each, index)| (each, body.read_input(module, index))));
        for Offset { access: id, terms } in offsets {
            let access = copy.table.accesses[id.0];
            if !(access.is_load() || access.is_store()) {
                continue;
            }
            let at = Builder::before(access);
            let add = |address: Value, (factor, multiple): (&Poly, Poly)| {
                let factor = read.get(factor).copied().unwrap_or_else(|| evaluate_in_place(&at, &copy.table, factor));
                at.offset(address, at.mul(factor, evaluate_in_place(&at, &copy.table, &multiple)))
            };
            // What neighbours have in common comes first, and the constant last.
            let moving = terms.iter().map(|(factor, multiple)| (factor, multiple - multiple.coefficient_of(&[])));
            let fixed = terms.iter().map(|(factor, multiple)| (factor, multiple.coefficient_of(&[]).into()));
            let parts = moving.chain(fixed).filter(|(_, multiple)| !multiple.is_zero());
            let (constant, others): (Vec<_>, Vec<_>) =
                parts.partition(|(factor, multiple)| factor.as_constant().and(multiple.as_constant()).is_some());
            let base = copy.table.symbol(copy.plan.code.reference(*id).array.symbol);
            access.set_operand(usize::from(access.is_store()), others.into_iter().chain(constant).fold(base, add));
        }
    }
}
