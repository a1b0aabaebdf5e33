//! Describing each version of a kernel to the profiler, as [`gangway_abi::described`] lays it out.

mod operations;
mod values;

use crate::Instance;
use crate::parameters::Layout;
use gangway_ir::nest::LoopId;
use gangway_ir::{self as ir, Code, Origin, Poly, Reference, Schedule, Storage, Stride};
use gangway_llvm::{Module, Value};
use gangway_profile::description::{Access, Array, Description, Group, Loop, Symbol, Term};
use std::cell::RefCell;
use std::collections::HashMap;
use values::Values;

/// For the versions of one kernel.
pub struct Describer<'a> {
    module: &'a Module,
    layout: &'a Layout,
    /// What the schedules of an instance have in common, by its function.
    sources: RefCell<HashMap<Value, (Description, Values)>>,
}

/// A description's first loop is the kernel itself.
fn number(id: Option<LoopId>) -> usize {
    id.map_or(0, |id| id.0 + 1)
}

fn terms(poly: &Poly) -> Vec<Term> {
    let term = |(coefficient, factors): (i64, &[ir::Symbol])| Term {
        coefficient,
        symbols: factors.iter().map(|symbol| symbol.0 as usize).collect(),
    };
    poly.terms().map(term).collect()
}

fn usual_offset(code: &Code, each: &Reference) -> Poly {
    each.access.offset.as_ref().map_or_else(Poly::default, |offset| code.usual(offset))
}

/// Constant tables and reductions' own copies never reach a GPU's memory.
fn described_references(code: &Code) -> impl Iterator<Item = Reference<'_>> {
    code.references().filter(|each| matches!(each.array.storage, Storage::Common | Storage::Private { .. }))
}

impl<'a> Describer<'a> {
    pub fn new(module: &'a Module, layout: &'a Layout) -> Self {
        Self { module, layout, sources: RefCell::default() }
    }

    /// Those of a [`gangway_abi::described::Described`] after its kernel. A CPU's form has no schedule here.
    pub fn fields(&self, source: &Instance, schedule: Option<&Schedule>) -> [Value; 7] {
        let mut sources = self.sources.borrow_mut();
        let (common, values) = sources.entry(source.function.value()).or_insert_with(|| {
            let values = Values::new(self.module, self.layout, source);
            (describe(source, &values), values)
        });
        let mut description = common.clone();
        schedule.inspect(|schedule| add_schedule(&mut description, &source.plan, schedule));
        let bytes = description.encode();
        let encoded = self.module.add_constant("gw.description", Value::bytes(&bytes));
        let [length, count, arrays, sampled] =
            [bytes.len(), values.places.len(), values.array_count, values.sampled.len()]
                .map(|it| Value::i64(it as i64));
        [encoded, length, values.function.value(), count, arrays, values.sampler, sampled]
    }
}

fn describe(source: &Instance, values: &Values) -> Description {
    let code = &source.plan.code;
    let place = |symbol: ir::Symbol| {
        let sampled = values.sampled.iter().position(|&each| each == symbol);
        sampled.map(|index| values.places.len() + index).or(values.places.get(&symbol).copied())
    };
    let symbol = |(index, origin): (usize, &Origin)| Symbol {
        counts: if let &Origin::Counter(id) = origin { Some(number(Some(id))) } else { None },
        given: place(ir::Symbol(index as u32)),
        varies_with: match origin {
            Origin::Computed(loops) => loops.iter().map(|&id| number(Some(id))).collect(),
            _ => Vec::new(),
        },
    };
    let each_loop = |id: LoopId| Loop {
        parent: number(code.parent(id)),
        line: code.loops[id.0].line.into(),
        trips: code.trips(id).filter(|trips| !trips.is_unknown()).map(|trips| terms(&code.usual(trips))),
        is_conditional: code.loops[id.0].is_conditional,
        ..Loop::default()
    };
    let array = |each: &ir::Array| Array {
        name: each.name.clone(),
        symbol: each.symbol.0 as usize,
        is_private: each.storage != Storage::Common,
    };
    let access = |each: Reference| Access {
        array: each.access.base.0 as usize,
        within: number(each.access.within),
        offset: terms(&usual_offset(code, &each)),
        rough_strides: (code.nest.chain(each.access.within).into_iter().zip(&each.facts.strides))
            .map(
                |(id, &stride)| {
                    if let Stride::Constant(step) = stride { each.step(id).is_none().then_some(step) } else { None }
                },
            )
            .collect(),
        bytes: each.access.bytes.into(),
        line: source.table.accesses[each.id.0].line().into(),
        is_write: each.access.write,
        is_atomic: each.facts.is_atomic,
        is_conditional: each.access.conditional,
        is_staged: false,
    };
    let (operations, call_line) = operations::count(source.function, code.loops.len());
    Description {
        symbols: code.symbols.iter().enumerate().map(symbol).collect(),
        loops: [Loop::default()].into_iter().chain(code.loop_ids().map(each_loop)).collect(),
        arrays: code.arrays.iter().map(array).collect(),
        accesses: described_references(code).map(access).collect(),
        operations,
        call_line: call_line.into(),
        ..Description::default()
    }
}

fn add_schedule(description: &mut Description, plan: &ir::Kernel, schedule: &Schedule) {
    let (id_of, mut stream) = (|index: usize| number(Some(plan.loops[index].id)), None);
    for group in &schedule.groups {
        description.groups.push(Group {
            loops: group.order.iter().map(|&position| id_of(group.loops[position])).collect(),
            has_gangs: group.levels.has_gangs(),
            has_workers: group.levels.has_workers(),
            has_lanes: group.levels.has_lanes(),
            has_patches: group.layout == ir::Layout::Patches,
        });
        for (position, (&index, &jam)) in group.loops.iter().zip(&group.jam).enumerate() {
            let are_neighbours = matches!(group.layout, ir::Layout::Wide(_) | ir::Layout::Staged(_));
            let each = &mut description.loops[id_of(index)];
            (each.overlap, each.shares_loads) = (jam.into(), are_neighbours || position != group.lanes());
        }
        if let (ir::Layout::Staged(staging), Some(staged)) = (&group.layout, &plan.stream) {
            description.has_matrix_product = staging.multiplies;
            description.loops[number(Some(staged.id))].overlap = staging.depth.into();
            stream = Some(staged.id);
        }
    }
    for chunking in &schedule.chunks {
        description.loops[number(Some(chunking.id))].overlap = chunking.steps.into();
    }
    let transposed = schedule.chunks.iter().flat_map(|each| {
        each.transposed.iter().chain(&each.widened).copied().chain(each.carried.iter().map(|&(load, ..)| load))
    });
    let gathered = schedule.records.iter().flat_map(|each| &each.stores);
    let cached = schedule.cached.iter().flat_map(|each| &each.loads);
    let staged = Vec::from_iter(transposed.chain(gathered.chain(cached).map(|&(access, _)| access)));
    for (access, each) in description.accesses.iter_mut().zip(described_references(&plan.code)) {
        access.is_staged = staged.contains(&each.id)
            || stream.is_some() && each.access.within == stream
            || each.facts.is_atomic && (schedule.tallies || schedule.queues && access.offset.is_empty());
    }
}
