//! Which construct may stand inside which.

use gangway_directives::Diagnostic;

use super::device::{CPU, GPU};
use super::{Builder, MAX_NESTING};
use crate::table::{Compute, Construct, Kind, Loop, LoopClauses, LoopMode, Meaning};

impl Builder {
    pub(super) fn check_nesting(&mut self, inner: &mut Construct) -> Result<(), Diagnostic> {
        if self.enclosing.len() >= MAX_NESTING {
            let message = format!("constructs nest deeper than the limit of {MAX_NESTING}");
            return Err(Diagnostic::error(inner.span.clone(), message));
        }
        let on_device = matches!(
            inner.kind,
            Kind::Loop(_)
                | Kind::Atomic
                | Kind::Cache
                | Kind::Barrier
                | Kind::Single { .. }
                | Kind::Block(_)
                | Kind::Fence
        );
        let forbids = |outer: &&Construct| match outer.kind {
            Kind::Atomic => true,
            Kind::Compute { .. } | Kind::Loop(_) => !on_device,
            _ => false,
        };
        // A loop directive outside any compute construct may be an ordinary host loop.
        let in_compute = self.in_compute();
        if let Some(outer) = self.enclosing().filter(forbids).find(|c| in_compute || matches!(c.kind, Kind::Atomic)) {
            let message = format!(
                "`{}` is not allowed inside the `{}` construct at line {}",
                inner.name, outer.name, outer.span.line
            );
            let error = Diagnostic::error(inner.span.at_word(&inner.name), message);
            let is_combined = matches!(inner.kind, Kind::Compute { .. }) && inner.name.ends_with(" loop");
            return Err(if is_combined { error.with_help("write `loop` alone for an inner loop") } else { error });
        }
        let is_shared = matches!(&inner.kind, Kind::Loop(nest) if nest.gpu.mode != Some(LoopMode::Seq));
        if is_shared && inner.name == "loop" && self.enclosing().next().is_some_and(|outer| outer.name == "data") {
            let message = "this loop is in no compute construct, so the host runs it, on the host's copies of the data";
            let warning = Diagnostic::warning(inner.span.at_word(&inner.name), message);
            self.warnings.push(warning.with_help("write `parallel loop`"));
        }
        self.check_levels(inner)
    }

    /// Gang goes outside worker, and worker outside vector.
    fn check_levels(&mut self, inner: &mut Construct) -> Result<(), Diagnostic> {
        let in_kernels = self.enclosing().any(|c| matches!(c.kind, Kind::Compute { kind: Compute::Kernels, .. }));
        for &id in self.enclosing.iter().rev() {
            let outer = &mut self.table.constructs[id];
            let (Kind::Loop(outside), Kind::Loop(inside)) = (&outer.kind, &inner.kind) else { continue };
            let Some((level, around)) = clash(&outside.gpu, &inside.gpu).or(clash(&outside.cpu, &inside.cpu)) else {
                continue;
            };
            let span = inner.span.at_word(level);
            let message = format!("a `{level}` loop cannot be inside the `{around}` loop at line {}", outer.span.line);
            if !in_kernels && level == around && level != "gang" {
                let warning = Diagnostic::warning(span, format!("{message}, so it does without that level"));
                self.warnings.push(warning.with_help("write `seq`"));
                if let Kind::Loop(inside) = &mut inner.kind {
                    [&mut inside.gpu, &mut inside.cpu].into_iter().for_each(|clauses| give_up_level(clauses, level));
                }
                return self.check_levels(inner);
            } else if !in_kernels {
                let help = "from the outside in, the levels are gang, worker and vector, each used once";
                return Err(Diagnostic::error(span, message).with_help(help));
            }
            // Older code repeats levels inside `kernels` to ask for a grid of several dimensions.
            let help = "`gang` stays on the outer loop, and `worker` and `vector` on the inner one";
            self.warnings.push(Diagnostic::warning(span, message).with_help(help));
            for class in [GPU, CPU] {
                untangle(outer, inner, class);
            }
        }
        Ok(())
    }
}

/// The inner and the outer level that are in the wrong order.
fn clash(outer: &LoopClauses, inner: &LoopClauses) -> Option<(&'static str, &'static str)> {
    let around = if outer.vector {
        "vector"
    } else if outer.worker {
        "worker"
    } else {
        "gang"
    };
    let gang_taken = |dimension| outer.worker || outer.vector || outer.gang.is_some_and(|outer| outer <= dimension);
    if inner.gang.is_some_and(gang_taken) {
        Some(("gang", around))
    } else if inner.worker && (outer.worker || outer.vector) {
        Some(("worker", around))
    } else {
        (inner.vector && outer.vector).then_some(("vector", around))
    }
}

fn give_up_level(clauses: &mut LoopClauses, level: &str) {
    *if level == "vector" { &mut clauses.vector } else { &mut clauses.worker } = false;
    if !clauses.vector {
        *clauses = LoopClauses { mode: Some(LoopMode::Seq), depth: clauses.depth, ..LoopClauses::default() };
    }
}

fn clauses_for(nest: &mut Loop, class: u32) -> &mut LoopClauses {
    if class == GPU { &mut nest.gpu } else { &mut nest.cpu }
}

fn untangle(outer: &mut Construct, inner: &mut Construct, class: u32) {
    let (Kind::Loop(outside), Kind::Loop(inside)) = (&mut outer.kind, &mut inner.kind) else { return };
    let (outside, inside) = (clauses_for(outside, class), clauses_for(inside, class));
    if clash(outside, inside).is_none() {
        return;
    }
    (inside.gang, inside.gang_chunk) = (None, None);
    outside.worker &= !inside.worker;
    outside.vector &= !inside.worker && !inside.vector;
    // The sizes were meant for that grid, so the planner chooses its own.
    let sizes = outer.operands.iter_mut().chain(&mut inner.operands);
    for operand in
        sizes.filter(|o| matches!(o.meaning, Meaning::NumGangs(_) | Meaning::NumWorkers | Meaning::VectorLength))
    {
        operand.devices &= !class;
    }
}
