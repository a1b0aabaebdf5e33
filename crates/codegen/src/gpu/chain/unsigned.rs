//! Subscripts that are worked out in 32 unsigned bits, and so may wrap.
//!
//! In 64 bits they are polynomials, and differ from the real ones by a multiple of 2³². So the two are the same if both lie
//! in an array that is shorter than that, which the runtime checks.

use crate::Instance;
use gangway_inspect::code::counted::Induction;
use gangway_inspect::code::memory::base_of;
use gangway_inspect::code::model::input_index;
use gangway_llvm::{Builder, Module, Opcode, Type, Value};
use std::collections::{BTreeSet, HashMap};

/// The extensions that are the only subscript of an access which moves with every loop, each with that access.
fn subscripts(module: &Module, instance: &Instance) -> Vec<(Value, Value)> {
    let code = &instance.plan.code;
    let moving =
        code.references().filter(|each| instance.plan.loops.iter().all(|own| code.varies(&each.address(), own.id)));
    let subscript = |access: Value| {
        let (address, _) = access.accessed()?;
        input_index(address.is_gep().then(|| address.operand(0))?)?;
        let [(index, 4..)] = address.offset_terms(module)?.scaled[..] else { return None };
        (index.is(Opcode::LLVMZExt) && index.operand(0).ty() == Type::i32()).then_some((index, access))
    };
    moving.filter_map(|each| subscript(instance.table.accesses[each.id.0])).collect()
}

pub fn has_any(module: &Module, instance: &Instance) -> bool {
    !subscripts(module, instance).is_empty()
}

/// Works them out in 64 bits. Gives the inputs whose arrays they are for.
pub fn widen(module: &Module, instance: &Instance) -> BTreeSet<usize> {
    let shapes = instance.nest.loops.iter().map(|each| each.shape);
    let inductions =
        shapes.flat_map(|shape| shape.inductions().into_iter().map(move |it| (it.phi, (it, shape.counter()))));
    let (inductions, mut inputs) = (inductions.collect(), BTreeSet::new());
    for (index, access) in subscripts(module, instance) {
        let (at, place) = (Builder::before(access), usize::from(access.is_store()));
        let wide = Widener { at: &at, inductions: &inductions, known: HashMap::new() }.value(index.operand(0));
        let address = at.copy(access.operand(place));
        address.map_operands(|operand| if operand == index { wide } else { operand });
        access.set_operand(place, address);
        inputs.extend(input_index(base_of(address)));
    }
    inputs
}

struct Widener<'a> {
    at: &'a Builder,
    /// With their loops' counters.
    inductions: &'a HashMap<Value, (Induction, Value)>,
    known: HashMap<Value, Value>,
}

impl Widener<'_> {
    fn value(&mut self, narrow: Value) -> Value {
        use Opcode::*;
        if let Some(&wide) = self.known.get(&narrow) {
            return wide;
        }
        let at = self.at;
        let wide = match (self.inductions.get(&narrow), narrow.opcode()) {
            (Some(&(own, counter)), _) => at.add(self.value(own.start), at.mul(counter, self.value(own.step))),
            (_, Some(opcode @ (LLVMAdd | LLVMSub | LLVMMul))) => {
                at.binary(opcode, self.value(narrow.operand(0)), self.value(narrow.operand(1)))
            }
            (_, Some(LLVMTrunc)) if narrow.operand(0).ty() == Type::i64() => narrow.operand(0),
            _ => at.sext(narrow, Type::i64()),
        };
        *self.known.entry(narrow).or_insert(wide)
    }
}
