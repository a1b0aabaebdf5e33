//! What the body of each parallel loop is like.

use super::SideTable;
use crate::code::counted::CountedLoop;
use crate::code::effects::has_effect;
use crate::code::markers::Scope;
use crate::code::masks::{self, PureLoop};
use crate::code::memory::{Uses, alloca_bytes, base_of, is_private};
use crate::code::model::{Body, Input, Nest};
use crate::code::reduction::ACCUMULATOR;
use crate::code::slope::{Slope, Slopes, dependents};
use gangway_ir::{Kernel, Stride};
use gangway_llvm::{Block, Cfg, Module, Value};
use std::collections::HashSet;

struct Describer<'a> {
    module: &'a Module,
    inputs: &'a [Input],
    nest: &'a Nest,
    scopes: Vec<Scope>,
    /// The header and the blocks of each loop that is not parallel.
    sequential: Vec<(Block, HashSet<Block>)>,
}

pub fn describe(module: &Module, body: &Body, table: &SideTable, plan: &mut Kernel, nest: &mut Nest) {
    let scopes: Vec<Scope> = nest.loops.iter().map(|each| each.shape.scope()).collect();
    for (index, parallel) in nest.loops.iter_mut().enumerate() {
        let (id, mut exact) = (plan.loops[index].id, Slopes::along(module, &body.inputs, parallel.shape));
        let mut dense: Vec<_> = plan.code.references_in(id).filter(|each| each.is_common()).collect();
        dense.retain(|each| {
            let (bytes, accessed) = (each.access.bytes, table.accesses[each.id.0].accessed());
            let step = accessed.map(|(address, _)| exact.of(address));
            bytes.is_power_of_two() && step == Some(Slope::Constant(bytes.into()))
        });
        parallel.locals = small_locals(module, &scopes[index]);
        parallel.dense = dense.iter().map(|each| table.accesses[each.id.0]).collect();
        let around = std::iter::successors(plan.loops[index].parent, |&outer| plan.loops[outer].parent);
        dense.retain(|each| {
            !each.access.write && around.clone().all(|outer| each.stride(plan.loops[outer].id) != Stride::Constant(0))
        });
        parallel.read_once = dense.iter().map(|each| table.accesses[each.id.0]).collect();
    }
    let is_parallel = |header: Block| nest.loops.iter().any(|each| each.shape.header == header);
    let sequential = Cfg::new(body.function).loops().into_iter().filter(|each| !is_parallel(each.header));
    let sequential = sequential.map(|each| (each.header, each.blocks)).collect();
    let describer = Describer { module, inputs: &body.inputs, nest, scopes, sequential };
    plan.loops.iter_mut().enumerate().for_each(|(index, each)| each.body = describer.body(index));
    let is_opaque = |each: &Value| each.is_call() && !each.calls("gw.") && !each.calls("llvm.");
    plan.sees_threads = body
        .function
        .instructions()
        .into_iter()
        .filter(is_opaque)
        .any(|call| call.arguments().is_empty() || crate::code::effects::touches(module, call).is_none());
}

fn leading_loads(shape: CountedLoop) -> u32 {
    let next = |block: &Block| <[Block; 1]>::try_from(block.successors()).ok().map(|[next]| next);
    let straight = std::iter::successors(Some(shape.body()), next).take_while(|each| each.predecessors().len() == 1);
    let start = straight.flat_map(Block::instructions).take_while(|&each| !has_effect(each));
    start.filter(|each| each.is_load() && !is_private(base_of(each.operand(0)))).count() as u32
}

fn is_cheap(instruction: Value) -> bool {
    let names = ["llvm.fabs", "llvm.fm", "llvm.maxnum", "llvm.minnum"];
    !instruction.is_call() || names.iter().any(|name| instruction.calls(name))
}

impl Describer<'_> {
    /// The stores of a loop that does little, and that uses only arrays of reals with no gaps and values that do not
    /// change. It reads no array that it writes.
    fn plain_stores(&self, index: usize) -> Option<Vec<Value>> {
        let (found, scope) = (&self.nest.loops[index], &self.scopes[index]);
        let (dense, slopes) = (&found.dense, Slopes::along(self.module, self.inputs, found.shape));
        let mut accesses = scope.instructions();
        accesses.retain(|each| each.accessed().is_some_and(|(address, _)| !is_private(base_of(address))));
        let (loads, stores): (Vec<Value>, Vec<Value>) = accesses.iter().partition(|each| each.is_load());
        let is_dense = |access: &Value| {
            dense.contains(access)
                && access.accessed().is_some_and(|(address, ty)| {
                    ty.is_float()
                        && matches!(self.module.size_of(ty), 4 | 8)
                        && !scope.holds(base_of(address))
                        && scope.is_arithmetic_on(&found.shape.header.phis(), address)
                })
        };
        let is_plain_input = |load: &Value| {
            stores.iter().all(|store| base_of(load.operand(0)) != base_of(store.operand(1)))
                && (is_dense(load) || !slopes.varies(*load))
        };
        let is_plain = stores.iter().all(|store| store.is_store() && is_dense(store))
            && loads.iter().all(is_plain_input)
            && scope.instructions().into_iter().all(is_cheap);
        is_plain.then_some(stores)
    }

    fn body(&self, index: usize) -> gangway_ir::Body {
        let (found, scope) = (&self.nest.loops[index], &self.scopes[index]);
        let instructions = scope.instructions();
        let accumulators: Vec<_> = self
            .nest
            .loops
            .iter()
            .filter(|each| scope.has(each.shape.header))
            .flat_map(|each| &each.accumulators)
            .collect();
        let locals = &found.locals;
        let own = accumulators.iter().map(|each| each.private).chain(locals.iter().copied());
        let varying = dependents(scope, found.shape.header.phis().into_iter().chain(own));
        let diverges = |block: Block| {
            block != found.shape.header
                && block.terminator().branch_condition().is_some_and(|condition| varying.contains(&condition))
        };
        // A local that is also used outside the loop is one for all its iterations.
        let is_own = |local: &Value| Uses::of(*local).all().all(|user| scope.holds(user) || user.is_gep());
        let used: HashSet<Value> =
            instructions.iter().flat_map(|each| each.operands().chain([*each])).map(base_of).collect();
        let has_little_storage = used.iter().all(|each| !each.is_alloca() || locals.contains(each) || !is_own(each))
            && accumulators.iter().all(|each| each.is_scalar());
        let is_plain = |&each: &Value| {
            let calls = each.is_call() && has_effect(each)
                || each.callee().is_some_and(|callee| !callee.is_intrinsic() && !each.calls(ACCUMULATOR))
                    && (each.may_read() || each.callee().is_some_and(|callee| !callee.is_declaration()));
            !calls && !(each.is_atomic() && (each.atomic_op().is_none() || each.is_used())) && !each.is_volatile()
        };
        let inner = self.sequential.iter().filter(|(header, _)| scope.has(*header));
        let leaves = |blocks: &HashSet<Block>| {
            blocks.iter().any(|&block| diverges(block) && block.successors().iter().any(|next| !blocks.contains(next)))
        };
        let uneven_child =
            self.nest.loops.iter().any(|each| scope.has(each.shape.header) && diverges(each.shape.header));
        let is_simple = has_little_storage && instructions.iter().all(is_plain);
        let lockstep = is_simple && !scope.blocks.iter().any(|&block| diverges(block));
        let is_maskable = || {
            let pure = masks::pure_loops(scope);
            let varying = dependents(scope, varying.iter().copied().chain(pure.iter().flat_map(PureLoop::results)));
            let is_masked =
                |block: &Block| *block == found.shape.header || pure.iter().any(|each| each.blocks.contains(block));
            let mut conditions = scope
                .blocks
                .iter()
                .filter(|block| !is_masked(block))
                .filter_map(|block| block.terminator().branch_condition());
            !conditions.any(|condition| varying.contains(&condition))
        };
        let is_straight = lockstep && inner.clone().next().is_none();
        let irregular = uneven_child
            || inner.clone().any(|(_, blocks)| leaves(blocks))
            || instructions.iter().any(|each| each.callee().is_some_and(|callee| !callee.is_declaration()));
        let reduces = |each: Value| each.is_store() && base_of(each.operand(1)).calls(ACCUMULATOR);
        let first_store = found.dense.iter().find(|each| each.is_store());
        let plain_stores = is_straight.then(|| self.plain_stores(index)).flatten().map(|stores| stores.len());
        gangway_ir::Body {
            sweeps_array: is_straight
                && instructions.iter().all(|&each| is_cheap(each) && !reduces(each))
                && first_store
                    .is_some_and(|store| scope.is_arithmetic_on(&found.shape.header.phis(), store.operand(1))),
            has_search: irregular && masks::pure_loops(scope).iter().any(PureLoop::is_short),
            maskable: is_simple && !lockstep && inner.clone().next().is_some() && is_maskable(),
            fills_array: plain_stores == Some(1),
            reduces_arrays: plain_stores == Some(0)
                && instructions.iter().all(|&each| !reduces(each) || each.operand(0).ty().is_float())
                && !found.read_once.is_empty(),
            instructions: instructions.len() as u32,
            has_sequential_loop: inner.clone().next().is_some(),
            irregular,
            lockstep,
            leading_loads: if has_little_storage { leading_loads(found.shape) } else { 0 },
        }
    }
}

/// The allocas that are a loop's own, and small enough to have a copy for each of several iterations.
fn small_locals(module: &Module, scope: &Scope) -> Vec<Value> {
    const MOST_BYTES: u64 = 32;
    let is_own = |local: &Value| {
        let uses = Uses::of(*local);
        alloca_bytes(module, *local).is_some_and(|bytes| bytes <= MOST_BYTES)
            && !scope.holds(*local)
            && !uses.merged
            && uses.all().next().is_some()
            && uses.all().all(|user| scope.holds(user))
            && uses.escapes.iter().all(|user| user.calls(ACCUMULATOR))
    };
    scope.blocks[0]
        .function()
        .entry()
        .instructions()
        .into_iter()
        .filter(|each| each.is_alloca())
        .filter(is_own)
        .collect()
}
