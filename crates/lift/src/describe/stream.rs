//! Finding the inner loop whose loads many iterations of the parallel loops around it have in common.

use super::SideTable;
use crate::accesses::alias::Aliases;
use crate::code::counted::CountedLoop;
use crate::code::effects::{has_effect, touches};
use crate::code::hoist::{Hoister, is_division};
use crate::code::markers::Scope;
use crate::code::memory::{base_of, constant_offset, is_private};
use crate::code::model::{Body, Nest, Stream, UNCHANGING};
use crate::code::reduction::Accumulator;
use crate::code::slope::{Slope, Slopes, dependents};
use gangway_ir as ir;
use gangway_ir::nest::LoopId;
use gangway_ir::{Kernel, StreamLoad};
use gangway_llvm::{Cfg, Opcode, Type, Value};
use std::collections::HashSet;

struct Finder<'a> {
    aliases: Aliases<'a>,
    body: &'a Body,
    /// The outermost parallel loop.
    whole: Scope,
    /// For each parallel loop around the inner one: its index, and what differs between its iterations.
    around: Vec<(usize, HashSet<Value>)>,
    inductions: Vec<Value>,
    shape: CountedLoop,
    cfg: Cfg,
}

/// The step of a loop that does nothing but add up products of doubles.
#[derive(Clone, Copy)]
pub struct Product {
    /// The new running total, and which of its operands the old one is.
    pub sum: Value,
    pub running: usize,
    pub subtracts: bool,
}

/// Leaves that loop's trip count computed ahead of the kernel's nest.
pub fn find(
    aliases: Aliases,
    body: &Body,
    hoister: &Hoister,
    plan: &Kernel,
    nest: &Nest,
    table: &mut SideTable,
) -> Option<(ir::Stream, Stream)> {
    let root = nest.loops.first().filter(|_| plan.single_nest && plan.loops[0].body.lockstep)?.shape;
    let code = &plan.code;
    code.loop_ids().filter(|&id| code.children(id).next().is_none()).find_map(|id| {
        let shape = table.loops[id.0]
            .filter(|_| code.constant_trips(id).is_none_or(|it| it >= gangway_ir::Stream::FEWEST_STEPS))?;
        let around: Vec<usize> =
            code.nest.chain(code.parent(id)).into_iter().filter_map(|it| plan.parallel(it)).collect();
        let (parent, own) = (*around.last()?, plan.parallel(id));
        if !around.iter().any(|&index| plan.walk(index).shared_in_inner_loop > 0)
            || own.is_some_and(|index| plan.loops[index].perfectly_nested && plan.loops[index].reductions.is_empty())
        {
            return None;
        }
        hoister.hoist(shape.trips(), &root.scope(), root.preheader().terminator())?;
        let phis = |index: usize| nest.loops[index].shape.header.phis();
        let finder = Finder {
            aliases,
            body,
            whole: root.scope(),
            inductions: around.iter().copied().flat_map(phis).collect(),
            around: around.into_iter().map(|index| (index, dependents(&root.scope(), phis(index)))).collect(),
            shape,
            cfg: Cfg::new(body.function),
        };
        let (mut described, mut stream) =
            finder.describe(hoister, (id, parent), own.map_or(&[], |index| &nest.loops[index].accumulators))?;
        if let Some((product, factors)) = finder.product() {
            described.factors = Some([0, 1].map(|side| stream.loads.len() + side));
            described.loads.extend(factors.map(|factor| finder.factor(factor, &described, &stream.loads)));
            stream.loads.extend(factors);
            table.product = Some(product);
        }
        Some((described, stream))
    })
}

impl Finder<'_> {
    fn describe(
        &self,
        hoister: &Hoister,
        (id, parent): (LoopId, usize),
        reductions: &[Accumulator],
    ) -> Option<(ir::Stream, Stream)> {
        let (module, scope) = (self.aliases.unit.module, self.shape.scope());
        let instructions = scope.instructions();
        let is_shared = |each: &Value| each.accessed().is_none_or(|(address, _)| !is_private(base_of(address)));
        let stores: Vec<Value> =
            instructions.iter().copied().filter(|&each| has_effect(each)).filter(is_shared).collect();
        let is_cell = |store: &Value| {
            store.is_store()
                && self.always_runs(*store)
                && hoister.can_hoist(store.operand(1), &scope)
                && stores.iter().all(|other| !self.may_overlap_in_part(*store, *other))
        };
        if !stores.iter().all(is_cell) {
            return None;
        }
        let mut cells: Vec<Value> = reductions.iter().map(Accumulator::target).collect();
        cells.retain(|&target| !is_private(base_of(target)));
        for store in &stores {
            let address = hoister.hoist(store.operand(1), &scope, self.shape.preheader().terminator())?;
            cells.extend((!cells.contains(&address)).then_some(address));
        }
        let loads: Vec<Value> =
            self.whole.instructions().into_iter().filter(|each| each.is_load()).filter(is_shared).collect();
        let mut slopes = Slopes::along(module, &self.body.inputs, self.shape).along_rows();
        let mut describe = |&load: &Value| {
            let (bytes, is_inside) = (module.size_of(load.ty()) as u32, scope.holds(load));
            let meets_cell = is_inside && stores.iter().any(|&store| self.may_overlap_in_part(store, load));
            let is_number = (load.ty().is_int() || load.ty().is_float()) && bytes.is_power_of_two() && bytes <= 8;
            StreamLoad {
                name: self.aliases.name(load.operand(0)).unwrap_or_default(),
                bytes,
                varies_with: self.varies_with(load),
                moves: slopes.varies(load),
                can_be_staged: is_number && slopes.varies(load) && self.can_be_repeated(load),
                walks: matches!(slopes.of(load.operand(0)), Slope::Constant(step) if step.unsigned_abs() <= 4 * u64::from(bytes)),
                is_fragile: load.metadata(UNCHANGING).is_none() && (meets_cell || self.steers(load)),
            }
        };
        let carried = self.shape.carried().into_iter().chain(stores.iter().map(|store| store.operand(0)));
        let reduced = reductions.iter().map(|each| each.recipe.element_bytes as u32);
        let plan = ir::Stream {
            id,
            line: self.shape.header.terminator().line(),
            parent,
            loads: loads.iter().map(&mut describe).collect(),
            carried_bytes: carried.map(|each| module.size_of(each.ty()) as u32).chain(reduced).sum(),
            factors: None,
        };
        Some((plan, Stream { shape: self.shape, loads, cells }))
    }

    fn varies_with(&self, value: Value) -> Vec<usize> {
        self.around.iter().filter(|(_, varying)| varying.contains(&value)).map(|&(index, _)| index).collect()
    }

    fn product(&self) -> Option<(Product, [Value; 2])> {
        let scope = self.shape.scope();
        let effects: Vec<Value> = scope.instructions().into_iter().filter(|&each| has_effect(each)).collect();
        let sum = match (&self.shape.carried()[..], &effects[..]) {
            ([phi], []) => phi.incoming_from(self.shape.latch())?,
            ([], [store]) if store.is_store() && scope.is_arithmetic_on(&[], store.operand(1)) => store.operand(0),
            _ => return None,
        };
        let is_running = |value: Value| match effects.first() {
            Some(store) => value.is_load() && value.accessed() == store.accessed(),
            None => self.shape.carried() == [value],
        };
        (sum.ty() == Type::f64() && scope.holds(sum) && self.always_runs(sum)).then_some(())?;
        let running = sum.operands().position(is_running)?;
        let product = match (sum.opcode()?, running) {
            (Opcode::LLVMFAdd, _) | (Opcode::LLVMFSub, 0) => {
                Some(sum.operand(1 - running)).filter(|it| it.is(Opcode::LLVMFMul))?
            }
            (_, 2) if sum.calls("llvm.fmuladd.") || sum.calls("llvm.fma.") => sum,
            _ => return None,
        };
        let factors = [0, 1].map(|side| product.operand(side));
        let subtracts = sum.is(Opcode::LLVMFSub);
        factors.iter().all(|&each| self.can_be_repeated(each)).then_some((Product { sum, running, subtracts }, factors))
    }

    /// A factor, as if it were loaded as a whole. `loads` are those of `stream`.
    fn factor(&self, factor: Value, stream: &ir::Stream, loads: &[Value]) -> StreamLoad {
        let is_part = |(load, _): &(&Value, &StreamLoad)| dependents(&self.whole, [**load]).contains(&factor);
        let parts: Vec<&StreamLoad> = loads.iter().zip(&stream.loads).filter(is_part).map(|(_, part)| part).collect();
        StreamLoad {
            name: parts.iter().find(|part| part.moves).map(|part| part.name.clone()).unwrap_or_default(),
            bytes: size_of::<f64>() as u32,
            varies_with: self.varies_with(factor),
            moves: true,
            can_be_staged: true,
            walks: parts.iter().any(|part| part.moves && part.walks),
            is_fragile: parts.iter().any(|part| part.is_fragile),
        }
    }

    /// Whether it runs in every step of the inner loop, or else ahead of that loop.
    fn always_runs(&self, instruction: Value) -> bool {
        self.cfg.dominates(instruction.block(), self.shape.latch())
    }

    /// Whether another thread can compute a value for any iteration, from the loops' counters alone.
    fn can_be_repeated(&self, value: Value) -> bool {
        if !self.whole.holds(value) || self.inductions.contains(&value) {
            return true;
        }
        if let Some(induction) = self.shape.inductions().into_iter().find(|each| each.phi == value) {
            return self.can_be_repeated(induction.start) && self.can_be_repeated(induction.step);
        }
        let is_read = value.is_load() && !is_private(base_of(value.operand(0)));
        let is_pure = !value.is_phi() && value.is_speculatable() && !value.may_read();
        (is_pure || (is_read || is_division(value)) && self.always_runs(value))
            && value.operands().all(|operand| self.can_be_repeated(operand))
    }

    /// Whether two accesses may share some bytes without being plainly the same.
    fn may_overlap_in_part(&self, a: Value, b: Value) -> bool {
        let module = self.aliases.unit.module;
        let Some([(ours, our_type), (theirs, their_type)]) = a.accessed().zip(b.accessed()).map(<[_; 2]>::from) else {
            return true;
        };
        if ours == theirs {
            return our_type != their_type;
        }
        let [(our_root, our_start), (their_root, their_start)] =
            [ours, theirs].map(|each| constant_offset(module, each));
        if our_root == their_root {
            let ends =
                [(our_start, our_type), (their_start, their_type)].map(|(at, ty)| at + module.size_of(ty) as i64);
            return our_start < ends[1] && their_start < ends[0];
        }
        touches(module, a).zip(touches(module, b)).is_none_or(|(a, b)| !self.aliases.separate(&a[0], &b[0]))
    }

    /// Whether a wrong value from this load could make the kernel fault.
    fn steers(&self, load: Value) -> bool {
        let is_hidden =
            |user: &Value| user.is_store() && base_of(user.operand(1)).is_alloca() && !user.operand(0).ty().is_float();
        let users = dependents(&self.whole, [load]);
        load.ty().is_pointer() || users.iter().any(|user| user.is_gep() || is_division(*user) || is_hidden(user))
    }
}
