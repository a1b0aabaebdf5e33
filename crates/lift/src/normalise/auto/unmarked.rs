//! Loops with no directive inside the parallel loops of a `parallel` construct.
//!
//! They are described to [`gangway_plan::parallelism`]. Where sharing one out rests on a test, a sequential copy runs
//! when the test fails.

use super::{LoopAnalysis, Proof};
use crate::code::counted::{self, CountedLoop};
use crate::code::effects::{Touch, touches};
use crate::code::memory::{base_of, is_private};
use crate::code::slope::{Slope, Slopes};
use gangway_ir::remark::Obstacle;
use gangway_llvm::{Block, Builder, Cfg, NaturalLoop, Value};
use gangway_plan::parallelism::{InnerLoops, Steps, choose_inner};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// What an inner loop's directive says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marking {
    None,
    /// `seq`, which is a hint where no order of the iterations could show.
    Sequential,
    Binding,
}

impl LoopAnalysis<'_> {
    /// The loops to make parallel inside the innermost of [`LoopAnalysis::around`].
    /// Also gives what to say of those that would have been chosen if they were independent.
    pub fn choose_unmarked(&self, marking: &dyn Fn(Block) -> Marking) -> (Vec<Block>, HashMap<Block, Obstacle>) {
        let outer = self.around[0].shape;
        let only_scalars = self.around.iter().flat_map(|found| &found.accumulators).all(|each| each.is_scalar());
        let has_arrays =
            |each: &Value| each.operands().any(|operand| base_of(operand).is_alloca()) && !each.calls("gw.");
        let is_plain = outer.scope().instructions().iter().filter(|each| has_arrays(each)).all(|each| {
            each.accessed().is_none_or(|(address, _)| address.is_alloca())
                && (!each.is_call() || each.calls("llvm.life"))
        });
        let shapes = RefCell::new(HashMap::from([(outer.header, outer)]));
        let loops = Inner { analysis: self, marking, shapes, obstacles: RefCell::default() };
        let chosen = if only_scalars && is_plain { choose_inner(&loops, outer.header) } else { Vec::new() };
        (chosen, loops.obstacles.into_inner())
    }

    /// Whether a loop's iterations are independent and add up nothing, whose rounding would show their order.
    fn hides_order(&self, shape: CountedLoop) -> bool {
        let is_atomic = shape.scope().instructions().into_iter().any(Value::is_atomic);
        let has_no_totals = |proof: Proof| proof.totals.is_empty();
        shape.carried().is_empty() && !is_atomic && self.examine(shape, has_no_totals).unwrap_or(false)
    }

    /// Whether a loop between a gang loop and its vector loops can join those.
    pub fn suits_middle(&self, natural: &NaturalLoop) -> bool {
        self.count(natural).is_ok_and(|shape| self.hides_order(shape))
    }
}

struct Inner<'a> {
    analysis: &'a LoopAnalysis<'a>,
    marking: &'a dyn Fn(Block) -> Marking,
    /// Of the loops that have been counted.
    shapes: RefCell<HashMap<Block, CountedLoop>>,
    obstacles: RefCell<HashMap<Block, Obstacle>>,
}

impl Inner<'_> {
    /// Of the accesses that the loop with this header makes to common memory.
    fn steps(&self, header: Block, along: CountedLoop) -> Steps {
        let (module, inputs) = (self.analysis.unit.module, self.analysis.body.map_or(&[][..], |body| &body.inputs));
        let mut slopes = Slopes::along(module, inputs, along).roughly();
        let instructions = self.shapes.borrow()[&header].scope().instructions();
        let all = instructions.into_iter().filter_map(|each| touches(module, each)).flatten();
        let step = |touch: Touch| match slopes.of(touch.address) {
            Slope::Constant(step) => Some(step.unsigned_abs()).filter(|&step| step <= 4 * touch.bytes),
            _ => None,
        };
        all.filter(|touch| !is_private(base_of(touch.address))).map(step).collect()
    }
}

impl InnerLoops for Inner<'_> {
    type Loop = Block;

    fn contents(&self, header: Block) -> (usize, Vec<Block>) {
        children(header)
    }

    fn trips(&self, header: Block) -> Option<Option<i64>> {
        let shape = self.analysis.count(&counted::natural_loop(header)?).ok()?;
        self.shapes.borrow_mut().insert(header, shape);
        Some(shape.trips().as_int())
    }

    fn has_directive(&self, header: Block) -> bool {
        (self.marking)(header) == Marking::Binding
    }

    fn is_alone(&self, header: Block) -> bool {
        self.analysis.is_alone(self.shapes.borrow()[&header])
    }

    fn is_independent(&self, header: Block) -> bool {
        let shape = self.shapes.borrow()[&header];
        if (self.marking)(header) == Marking::Sequential {
            return self.analysis.hides_order(shape);
        }
        let verdict = self.analysis.examine(shape, |_| ());
        verdict.map_err(|obstacle| self.obstacles.borrow_mut().insert(header, obstacle)).is_ok()
    }

    fn own_steps(&self, header: Block) -> Steps {
        self.steps(header, self.shapes.borrow()[&header])
    }

    fn outer_steps(&self, header: Block) -> Vec<Steps> {
        self.analysis.around.iter().map(|found| self.steps(header, found.shape)).collect()
    }
}

/// How many instructions a loop has outside its inner loops, and their headers.
fn children(header: Block) -> (usize, Vec<Block>) {
    let loops = Cfg::new(header.function()).loops();
    let Some(outer) = loops.iter().find(|each| each.header == header) else { return (0, Vec::new()) };
    let mut inner: Vec<&NaturalLoop> = Vec::new();
    for each in loops.iter().filter(|each| each.header != header && outer.blocks.contains(&each.header)) {
        if !inner.iter().any(|earlier| earlier.blocks.contains(&each.header)) {
            inner.push(each);
        }
    }
    let own = outer.blocks.iter().filter(|block| !inner.iter().any(|each| each.blocks.contains(block)));
    (own.map(|block| block.instructions().len()).sum(), inner.iter().map(|each| each.header).collect())
}

/// On the branches of the copies that are made below.
const COPIED: &str = "gw.sequential_copy";

pub fn is_sequential_copy(header: Block) -> bool {
    header.terminator().note(COPIED).is_some()
}

/// `fails`, which puts its code ahead of the loop, only where `may_fail` holds.
pub fn if_at_all(shape: CountedLoop, may_fail: Value, fails: impl FnOnce() -> Value) -> Value {
    let fork = shape.preheader();
    let test = fork.terminator().split_before();
    let (fails, tested) = (fails(), shape.preheader());
    let (join, old) = (tested.terminator().split_before(), fork.terminator());
    Builder::before(old).branch(may_fail, test, join);
    old.erase();
    Builder::before(join.terminator()).phi(fails.ty(), &[(Value::bool(false), fork), (fails, tested)])
}

/// Runs a copy of a loop in its place where `instead` holds.
pub fn add_sequential_copy(shape: CountedLoop, instead: Value) {
    let (scope, fork, exit) = (shape.scope(), shape.preheader(), shape.exit());
    let (preheader, join) = (fork.terminator().split_before(), exit.first_non_phi().split_before());
    let outside = |value: Value| value.users().into_iter().filter(|user| !scope.holds(*user)).collect();
    let later: Vec<(Value, HashSet<Value>)> = shape.header.phis().into_iter().map(|phi| (phi, outside(phi))).collect();
    let (blocks, copies) = scope.copy(&[(preheader, fork), (exit, join)]);
    scope.blocks.iter().for_each(|block| blocks[block].terminator().set_note(COPIED, ""));
    let (old, header) = (fork.terminator(), blocks[&shape.header]);
    Builder::before(old).branch(instead, header, preheader);
    old.erase();
    for (phi, users) in later.into_iter().filter(|(_, users)| !users.is_empty()) {
        let merged = Builder::before(join.first_non_phi()).phi(phi.ty(), &[(phi, exit), (copies[&phi], header)]);
        phi.replace_uses_if(merged, |user| users.contains(&user));
    }
}
