//! Describing a function's parallel loops to the plan.

use crate::counted::CountedLoop;
use crate::hoist::Hoister;
use crate::loops::{Forest, Found, highest_named, level_name};
use crate::markers::Scope;
use crate::masks::{self, PureLoop};
use crate::memory::{Uses, alloca_bytes, base_of, has_effect, is_private};
use crate::model::{Input, Nest, ParallelLoop};
use crate::reduction::ACCUMULATOR;
use crate::slope::{NEAR, Slope, Slopes, dependents};
use crate::variables::source_name;
use crate::{Unit, span_of};
use gangway_directives::{Diagnostic, Level, Span};
use gangway_front::table::{Kind, LoopClauses, LoopMode};
use gangway_llvm::{Block, Cfg, Function, Module, Value};
use gangway_plan::tree;
use std::collections::HashSet;

struct Describer<'a> {
    unit: &'a Unit<'a>,
    inputs: &'a [Input],
    forest: &'a Forest,
    scopes: Vec<Scope>,
    locals: Vec<Vec<Value>>,
    /// The blocks of each loop that is not parallel.
    sequential: Vec<(Block, HashSet<Block>)>,
}

pub fn describe(
    unit: &Unit,
    function: Function,
    inputs: &[Input],
    hoister: &Hoister,
    forest: Forest,
    span: &Span,
) -> Result<(tree::Kernel, Nest), Diagnostic> {
    crate::lifetimes::erase(function);
    let is_parallel = |header: Block| forest.loops.iter().any(|found| found.shape.header == header);
    let sequential = Cfg::new(function)
        .loops()
        .into_iter()
        .filter(|each| !is_parallel(each.header))
        .map(|each| (each.header, each.blocks))
        .collect();
    let scopes: Vec<Scope> = forest.loops.iter().map(|found| found.shape.scope()).collect();
    let locals = scopes.iter().map(|scope| small_locals(unit.module, scope)).collect();
    let describer = Describer { unit, inputs, forest: &forest, scopes, locals, sequential };
    let mut kernel = tree::Kernel {
        line: span.line,
        reductions: forest.accumulators.iter().map(|each| each.recipe.plan.clone()).collect(),
        ..Default::default()
    };
    for index in 0..forest.loops.len() {
        let mut described = describer.describe_loop(index);
        let top = describer.join_to_parent(index, &kernel.loops, hoister, described.depth_in_directive > 0);
        described.perfectly_nested = top.is_some();
        described.rectangular = top.is_some_and(|top| {
            let (scope, place) = (&describer.scopes[top], forest.loops[top].shape.preheader().terminator());
            let mut parts = forest.loops[index].shape.inductions().into_iter().flat_map(|each| [each.start, each.step]);
            parts.all(|part| hoister.hoist(part, scope, place).is_some())
        });
        kernel.loops.push(described);
    }
    describer.add_calls(function, &mut kernel, span)?;
    let roots = kernel.children(None);
    let is_quiet = |root: usize| {
        function.instructions().into_iter().all(|each| describer.scopes[root].holds(each) || !has_effect(each))
    };
    kernel.single_nest = matches!(roots[..], [root] if is_quiet(root) && !describer.sequential.iter().any(|(_, blocks)| blocks.contains(&forest.loops[root].shape.header)));
    let loops = forest
        .loops
        .iter()
        .zip(&describer.locals)
        .map(|(found, locals)| ParallelLoop {
            shape: found.shape,
            accumulators: found.accumulators.clone(),
            locals: locals.clone(),
            dense: describer.dense(found),
            read_once: describer.read_once(found),
        })
        .collect();
    Ok((kernel, Nest { loops, accumulators: forest.accumulators.clone(), ..Nest::default() }))
}

fn is_cheap(instruction: Value) -> bool {
    let names = ["llvm.fabs", "llvm.fm", "llvm.maxnum", "llvm.minnum"];
    !instruction.is_call() || names.iter().any(|name| instruction.calls(name))
}

impl Describer<'_> {
    fn describe_loop(&self, index: usize) -> tree::Loop {
        let (found, scope) = (&self.forest.loops[index], &self.scopes[index]);
        let clauses = found.directive.and_then(|(construct, _)| match &self.unit.table.constructs[construct].kind {
            Kind::Loop(clauses) => Some((clauses.gpu.clone(), clauses.cpu.clone())),
            _ => None,
        });
        let analysed = LoopClauses { mode: Some(LoopMode::Auto), ..LoopClauses::default() };
        let (mut gpu, mut cpu) = clauses.unwrap_or((analysed.clone(), analysed));
        if found.is_kept_in_order {
            (gpu.mode, cpu.mode) = (Some(LoopMode::Seq), Some(LoopMode::Seq));
        }
        let mut slopes = Slopes::along(self.unit.module, self.inputs, found.shape).roughly();
        let dense = self.dense(found);
        let sizes = dense.iter().filter_map(|each| Some(self.unit.module.size_of(each.accessed()?.1) as u32));
        tree::Loop {
            parent: found.parent,
            line: found.line,
            gpu,
            cpu,
            depth_in_directive: found.directive.map_or(0, |(_, depth)| depth),
            transposes: found.parent.is_some_and(|parent| self.transposes(&self.forest.loops[parent], found)),
            constant_trips: found.shape.trips().as_int(),
            writes_gang_storage: writes_outer_storage(found, scope),
            checked: found.in_order.is_some(),
            reductions: found.accumulators.iter().map(|each| each.recipe.plan.clone()).collect(),
            accesses: tree::Accesses { narrowest: sizes.min(), ..self.accesses(scope, &mut slopes) },
            body: self.body(index),
            ..Default::default()
        }
    }

    fn transposes(&self, outer: &Found, inner: &Found) -> bool {
        let module = self.unit.module;
        let mut slopes = [outer, inner].map(|found| Slopes::along(module, self.inputs, found.shape).roughly());
        let mut crosses = [false; 2];
        for (address, ty) in inner.shape.scope().instructions().into_iter().filter_map(Value::accessed) {
            let steps = [0, 1].map(|side| match slopes[side].of(address) {
                Slope::Constant(bytes) => Some(bytes.unsigned_abs()).filter(|&step| step <= NEAR * module.size_of(ty)),
                _ => None,
            });
            for side in 0..2 {
                crosses[side] |= !is_private(base_of(address)) && steps[side] > Some(0) && steps[1 - side].is_none();
            }
        }
        crosses == [true; 2]
    }

    fn dense(&self, found: &Found) -> Vec<Value> {
        let mut slopes = Slopes::along(self.unit.module, self.inputs, found.shape);
        let mut accesses = found.shape.scope().instructions();
        accesses.retain(|each| {
            each.accessed().is_some_and(|(address, ty)| {
                let bytes = self.unit.module.size_of(ty);
                let is_shared = !is_private(base_of(address));
                is_shared && bytes.is_power_of_two() && slopes.of(address) == Slope::Constant(bytes as i64)
            })
        });
        accesses
    }

    fn read_once(&self, found: &Found) -> Vec<Value> {
        let mut loads = self.dense(found);
        loads.retain(|each| each.is_load());
        for outer in std::iter::successors(found.parent, |&each| self.forest.loops[each].parent) {
            let varying = dependents(&self.scopes[outer], self.forest.loops[outer].shape.header.phis());
            loads.retain(|load| varying.contains(load));
        }
        loads
    }

    /// The stores of a loop that does little, and that uses only arrays of reals with no gaps and values that do not
    /// change. It reads no array that it writes.
    fn plain_stores(&self, index: usize) -> Option<Vec<Value>> {
        let (found, scope) = (&self.forest.loops[index], &self.scopes[index]);
        let (dense, slopes) = (self.dense(found), Slopes::along(self.unit.module, self.inputs, found.shape));
        let mut accesses = scope.instructions();
        accesses.retain(|each| each.accessed().is_some_and(|(address, _)| !is_private(base_of(address))));
        let (loads, stores): (Vec<Value>, Vec<Value>) = accesses.iter().partition(|each| each.is_load());
        let is_dense = |access: &Value| {
            dense.contains(access)
                && access.accessed().is_some_and(|(address, ty)| {
                    ty.is_float()
                        && matches!(self.unit.module.size_of(ty), 4 | 8)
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

    fn is_in_inner_loop(&self, scope: &Scope, block: Block) -> bool {
        let is_inner = |inner: &Scope| inner.blocks[0] != scope.blocks[0] && scope.has(inner.blocks[0]);
        self.scopes.iter().any(|inner| is_inner(inner) && inner.has(block))
            || self.sequential.iter().any(|(header, blocks)| scope.has(*header) && blocks.contains(&block))
    }

    fn accesses(&self, scope: &Scope, slopes: &mut Slopes) -> tree::Accesses {
        let mut accesses = tree::Accesses::default();
        for instruction in scope.instructions() {
            let Some((address, ty)) = instruction.accessed().filter(|&(address, _)| !is_private(base_of(address)))
            else {
                continue;
            };
            let near = NEAR * self.unit.module.size_of(ty);
            match slopes.of(address) {
                Slope::Constant(0) => {
                    accesses.shared_in_inner_loop +=
                        u32::from(instruction.is_load() && self.is_in_inner_loop(scope, instruction.block()))
                }
                Slope::Constant(bytes) if bytes.unsigned_abs() <= near => accesses.contiguous += 1,
                _ => accesses.strided += 1,
            }
        }
        accesses
    }

    fn body(&self, index: usize) -> tree::Body {
        let (found, scope) = (&self.forest.loops[index], &self.scopes[index]);
        let instructions = scope.instructions();
        let accumulators: Vec<_> = self
            .forest
            .loops
            .iter()
            .filter(|each| scope.has(each.shape.header))
            .flat_map(|each| &each.accumulators)
            .collect();
        let locals = &self.locals[index];
        let own = accumulators.iter().map(|each| each.private).chain(locals.iter().copied());
        let varying = dependents(scope, found.shape.header.phis().into_iter().chain(own));
        let diverges = |block: Block| {
            block != found.shape.header
                && block.terminator().branch_condition().is_some_and(|condition| varying.contains(&condition))
        };
        let is_plain = |&each: &Value| {
            let calls = each.is_call() && has_effect(each)
                || each.callee().is_some_and(|callee| !callee.is_intrinsic() && !each.calls(ACCUMULATOR))
                    && (each.may_read() || each.callee().is_some_and(|callee| !callee.is_declaration()));
            !calls
                && !(each.is_atomic() && (each.atomic_op().is_none() || each.is_used()))
                && !each.is_volatile()
                && !each.is_alloca()
                && each.operands().all(|operand| !base_of(operand).is_alloca() || locals.contains(&base_of(operand)))
        };
        let inner = self.sequential.iter().filter(|(header, _)| scope.has(*header));
        let leaves = |blocks: &HashSet<Block>| {
            blocks.iter().any(|&block| diverges(block) && block.successors().iter().any(|next| !blocks.contains(next)))
        };
        let uneven_child =
            self.forest.loops.iter().any(|each| scope.has(each.shape.header) && diverges(each.shape.header));
        let is_simple = instructions.iter().all(is_plain) && accumulators.iter().all(|each| each.is_scalar());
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
        let first_store = self.dense(found).into_iter().find(|each| each.is_store());
        let plain_stores = is_straight.then(|| self.plain_stores(index)).flatten().map(|stores| stores.len());
        tree::Body {
            sweeps_array: is_straight
                && instructions.iter().all(|&each| is_cheap(each) && !reduces(each))
                && first_store
                    .is_some_and(|store| scope.is_arithmetic_on(&found.shape.header.phis(), store.operand(1))),
            has_search: irregular && masks::pure_loops(scope).iter().any(PureLoop::is_short),
            maskable: is_simple && !lockstep && inner.clone().next().is_some() && is_maskable(),
            fills_array: plain_stores == Some(1),
            reduces_arrays: plain_stores == Some(0)
                && instructions.iter().all(|&each| !reduces(each) || each.operand(0).ty().is_float())
                && !self.read_once(found).is_empty(),
            instructions: instructions.len() as u32,
            has_sequential_loop: inner.clone().next().is_some(),
            irregular,
            lockstep,
        }
    }

    /// If a loop is all that its parent does, gives the outermost loop that it joins, and computes its trip count there.
    fn join_to_parent(&self, index: usize, earlier: &[tree::Loop], hoister: &Hoister, asked: bool) -> Option<usize> {
        let found = &self.forest.loops[index];
        let parent = found.parent?;
        let (outer, inner) = (&self.scopes[parent], &self.scopes[index]);
        let header = self.forest.loops[parent].shape.header;
        let between: Vec<Block> =
            outer.blocks.iter().copied().filter(|&block| block != header && !inner.has(block)).collect();
        let continues =
            |target: Value| self.forest.loops[parent].accumulators.iter().any(|each| each.private == target);
        // Once joined, this code runs for each inner iteration, after others may have changed what it reads.
        let repeatable = |each: Value| {
            each.calls(ACCUMULATOR)
                || !has_effect(each)
                    && !each.is_alloca()
                    && (!each.may_read()
                        || hoister.can_hoist(each, outer)
                        || asked && !is_private(base_of(each.operand(0))))
        };
        let straight = between
            .iter()
            .all(|block| block.successors().len() == 1 && block.instructions().into_iter().all(repeatable));
        if !straight || !found.accumulators.iter().all(|each| continues(each.target())) {
            return None;
        }
        let top = std::iter::successors(Some(parent), |&each| {
            earlier[each].parent.filter(|_| earlier[each].perfectly_nested)
        })
        .last()
        .unwrap_or(parent);
        let top_shape: CountedLoop = self.forest.loops[top].shape;
        hoister.hoist(found.shape.trips(), &self.scopes[top], top_shape.preheader().terminator()).map(|_| top)
    }

    fn add_calls(&self, function: Function, kernel: &mut tree::Kernel, span: &Span) -> Result<(), Diagnostic> {
        for call in function.instructions() {
            let Some((callee, level)) = call.callee().and_then(|callee| {
                Some((callee, self.unit.routines.level(callee).filter(|&level| level > Level::Seq)?))
            }) else {
                continue;
            };
            let within = self.scopes.iter().rposition(|scope| scope.holds(call));
            let dimension = self.unit.routines.gang_dimension(callee);
            for around in std::iter::successors(within, |&index| kernel.loops[index].parent) {
                let clauses = &kernel.loops[around].gpu;
                let lowest = if clauses.vector {
                    Some(Level::Vector)
                } else if clauses.worker {
                    Some(Level::Worker)
                } else {
                    highest_named(clauses)
                };
                // Lower routines can run sequentially, which Codegen arranges.
                let leaves_no_gangs = |&lowest: &Level| lowest < Level::Gang || clauses.gang.unwrap_or(0) <= dimension;
                if let Some(lowest) = lowest.filter(|_| level == Level::Gang).filter(leaves_no_gangs) {
                    let (name, level, lowest) = (source_name(&callee.name()), level_name(level), level_name(lowest));
                    return Err(Diagnostic::error(
                        span_of(call, span),
                        format!("`{name}` is a `{level}` routine, which cannot be called in a `{lowest}` loop"),
                    ));
                }
            }
            let calls = within.map_or(&mut kernel.calls, |index| &mut kernel.loops[index].calls);
            *calls = (*calls).max(Some(level));
            kernel.called_gang_dimension = kernel.called_gang_dimension.max(dimension);
        }
        Ok(())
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

/// Whether the loop may write a local that is also used outside it, or one of the construct's own.
fn writes_outer_storage(found: &Found, scope: &Scope) -> bool {
    let locals = found.shape.header.function().instructions().into_iter().filter(|each| each.is_alloca());
    locals.map(Uses::of).any(|uses| {
        let written_inside = uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user));
        written_inside && uses.reads.iter().chain(&uses.writes).chain(&uses.escapes).any(|&user| !scope.holds(user))
    })
}
