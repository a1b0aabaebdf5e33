//! Loops that a directive calls parallel, but whose iterations have an order.

use gangway_directives::Dialect;

use super::Builder;
use crate::table::{Compute, Kind, Loop, LoopClauses, LoopMode};

/// A loop construct, with what stands around it.
#[derive(Clone, Copy)]
pub struct Placed {
    pub id: usize,
    /// The compute construct and its kind. A routine has none.
    pub compute: Option<(usize, Compute)>,
    /// The gangs would share it.
    takes_gangs: bool,
}

impl Builder {
    /// For a construct that is still open.
    pub fn place(&self, id: usize) -> Placed {
        let outer = || self.enclosing.iter().filter(|&&each| each < id).map(|&each| (each, self.kind(each)));
        let compute = outer().find_map(|(each, kind)| match kind {
            Kind::Compute { kind, .. } => Some((each, *kind)),
            _ => None,
        });
        let is_outermost = compute.is_some()
            && !outer().any(|(_, kind)| matches!(kind, Kind::Loop(nest) if nest.gpu.mode != Some(LoopMode::Seq)));
        let takes = |each: &LoopClauses| {
            each.mode != Some(LoopMode::Seq) && (each.gang.is_some() || is_outermost && !each.worker && !each.vector)
        };
        let takes_gangs = matches!(self.kind(id), Kind::Loop(nest) if takes(&nest.gpu) || takes(&nest.cpu));
        Placed { id, compute, takes_gangs }
    }

    fn kind(&self, id: usize) -> &Kind {
        &self.table.constructs[id].kind
    }

    /// Whether a jump may leave the loop, once that is sequential. It may not leave a combined construct, and a
    /// routine has no say in how many gangs call it.
    pub fn may_be_left(&self, placed: Placed) -> bool {
        let Kind::Loop(nest) = self.kind(placed.id) else { return false };
        let is_own = self.table.constructs[placed.id].dialect == Dialect::OpenAcc && nest.combined_with.is_none();
        let is_open = |each: &LoopClauses| matches!(each.mode, Some(LoopMode::Seq | LoopMode::Auto));
        (is_own || is_open(&nest.gpu) && is_open(&nest.cpu)) && (placed.compute.is_some() || !placed.takes_gangs)
    }

    /// Says whether the loop was not sequential before.
    pub fn make_sequential(&mut self, placed: Placed) -> bool {
        // Otherwise each gang would do all its iterations.
        if let Some((compute, Compute::Parallel)) = placed.compute.filter(|_| placed.takes_gangs) {
            self.table.with_one_gang.insert(compute);
        }
        let Kind::Loop(Loop { gpu, cpu, .. }) = &mut self.table.constructs[placed.id].kind else { return false };
        let mut changed = false;
        for clauses in [gpu, cpu].into_iter().filter(|clauses| clauses.mode != Some(LoopMode::Seq)) {
            *clauses = LoopClauses { mode: Some(LoopMode::Seq), depth: clauses.depth, ..LoopClauses::default() };
            changed = true;
        }
        changed
    }

    /// Makes the loop sequential for the sake of this jump, and gives the warning if that changed it.
    pub fn allow_exit(&mut self, placed: Placed, jump: &str) -> Option<String> {
        let line = self.table.constructs[placed.id].span.line;
        let has_one_gang = placed.takes_gangs && matches!(placed.compute, Some((_, Compute::Parallel)));
        let gangs = if has_one_gang { ", and its construct with one gang" } else { "" };
        self.make_sequential(placed)
            .then(|| format!("the loop at line {line} runs sequentially{gangs}, since `{jump}` may leave it"))
    }
}
