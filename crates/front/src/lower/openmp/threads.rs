//! `parallel` and the loop constructs: which levels they get, and who shares their work.

use gangway_directives::constant::Names;
use gangway_directives::leaf::*;
use gangway_directives::{Clause, ClauseKind as C, Diagnostic, Dialect, Directive, DirectiveKind, Span};

use super::{ALL, add_sharing, error, has_nowait};
use crate::lower::openacc::count;
use crate::lower::{Builder, Draft, Governs, MAX_COLLAPSE, Value};
use crate::table::{Construct, Kind, Loop, LoopClauses, LoopMode, Meaning, Role, Sharing};

fn is_region(construct: &Construct) -> bool {
    matches!(&construct.kind, Kind::Loop(nest) if nest.sharing.is_some_and(|sharing| sharing.is_region))
}

/// The condition of an `if` clause that holds for this part of a combined construct.
fn condition<'a>(directive: &'a Directive, part: &str) -> Option<&'a str> {
    let conditions = directive.clauses.iter().filter(|clause| clause.kind == C::If);
    let found = conditions.map(|clause| &clause.arguments[0]).find(|it| it.label.is_none_or(|label| label == part));
    found.map(|argument| &argument.text[..])
}

pub(super) fn default_copies(directive: &Directive) -> Option<(Role, Vec<String>)> {
    let role = match directive.clauses.iter().find(|clause| clause.name == "default")?.modifiers[..] {
        ["private"] => Role::Private,
        ["firstprivate"] => Role::FirstPrivate,
        _ => return None,
    };
    let shares = |clause: &&Clause| !matches!(clause.kind, C::Map | C::DevicePtr) && clause.name != "allocate";
    let named = directive.clauses.iter().filter(shares).flat_map(|clause| &clause.variables);
    Some((role, named.map(|variable| variable.root.clone()).collect()))
}

/// Whether the iterations of a loop depend on their order.
pub(super) fn is_in_order(directive: &Directive) -> bool {
    directive.clauses.iter().any(|clause| clause.name == "ordered" || needs_order(clause))
}

fn needs_order(clause: &Clause) -> bool {
    clause.modifiers.iter().any(|word| matches!(*word, "inscan" | "conditional"))
}

impl Builder {
    /// A loop whose order matters runs on one thread, and on the original variables.
    pub(super) fn shared_or_ordered_work(
        &mut self,
        directive: &Directive,
        names: Names,
    ) -> Result<(Vec<Draft>, Governs), Diagnostic> {
        if !is_in_order(directive) {
            return self.shared_work(directive, names).map(|(draft, governs)| (vec![draft], governs));
        } else if directive.kind.leaves() & (TEAMS | DISTRIBUTE) != 0 {
            return Err(error(directive, "cannot keep an order among teams"));
        }
        let message = "this loop runs on one thread of its team, since its iterations depend on their order";
        self.warnings.push(Diagnostic::warning(directive.span.clone(), message));
        let is_shared = directive.kind.leaves() & (FOR | PARALLEL) == FOR;
        let single = is_shared.then(|| Draft::new(directive, Kind::Single { barrier: !has_nowait(directive) }));
        let mut own = directive.clone();
        own.clauses.retain(|clause| !needs_order(clause) && !matches!(clause.kind, C::Reduction(_)));
        let (draft, governs) = self.sequential_loop(&own, names)?;
        Ok((single.into_iter().chain([draft]).collect(), governs))
    }

    pub(super) fn sequential_loop(
        &mut self,
        directive: &Directive,
        names: Names,
    ) -> Result<(Draft, Governs), Diagnostic> {
        let kind = DirectiveKind::OpenMp { name: directive.name(), leaves: TASKLOOP };
        self.shared_work(&Directive { kind, ..directive.clone() }, names)
    }

    /// Notes a directive that is left to the host compiler. `text` is in lower case.
    pub fn note_host_directive(&mut self, text: &str, span: Span) {
        self.host_parallels.extend(text.trim_start().starts_with("parallel").then_some(span));
    }

    /// Adds a construct for each `parallel` directive that a `target` construct could reach through a call.
    pub fn add_host_parallels(&mut self) {
        let is_target = |it: &Construct| it.dialect == Dialect::OpenMp && matches!(it.kind, Kind::Compute { .. });
        let Some(target) = self.table.constructs.iter().find(|it| is_target(it)).cloned() else { return };
        let mode = Some(LoopMode::Independent);
        let clauses = LoopClauses { mode, vector: true, depth: 1, force: true, ..LoopClauses::default() };
        for span in std::mem::take(&mut self.host_parallels) {
            let nest = Loop { gpu: clauses.clone(), cpu: clauses.clone(), ..Loop::default() };
            for kind in [Kind::HostParallel, Kind::Loop(nest)] {
                let (name, items, operands) = ("parallel".to_owned(), Vec::new(), Vec::new());
                self.table.constructs.push(Construct {
                    span: span.clone(),
                    end_line: span.line,
                    name,
                    kind,
                    items,
                    operands,
                    ..target
                });
            }
        }
    }

    pub(super) fn shared_work(&mut self, directive: &Directive, names: Names) -> Result<(Draft, Governs), Diagnostic> {
        let has = |leaf| directive.kind.leaves() & leaf != 0;
        let bound_to_thread = directive.clause(C::Bind).is_some_and(|bind| bind.modifiers == ["thread"]);
        let in_region = self.innermost_sharing().is_some_and(is_region);
        let in_teams = has(TEAMS) || !has(TARGET) && self.directly_in_teams();
        let sharing = Sharing {
            teams: has(DISTRIBUTE) || has(LOOP) && !has(PARALLEL) && in_teams && !bound_to_thread,
            forks: has(PARALLEL),
            is_region: !has(ANY_LOOP),
            joins_team: has(FOR | LOOP) && !has(PARALLEL) && in_region && !bound_to_thread,
            ends_in_barrier: !has_nowait(directive),
        };
        let mut clauses = self.levels(directive, sharing, bound_to_thread);
        if let Some(collapse) = directive.clause(C::Collapse) {
            clauses.depth = count(directive, collapse, &collapse.arguments[0].text, MAX_COLLAPSE, names)?;
        }
        let governs = if has(ANY_LOOP) { Governs::Loops { depth: clauses.depth, force: true } } else { Governs::Block };
        let default = default_copies(directive);
        let nest = Loop { gpu: clauses.clone(), cpu: clauses, sharing: Some(sharing), default, ..Loop::default() };
        let mut draft = Draft::new(directive, Kind::Loop(nest));
        // With no threads to copy it for, the team's own copy serves.
        add_sharing(&mut draft, directive, |role| role != Role::FirstPrivate || has(PARALLEL) || !has(TARGET | TEAMS));
        add_operands(&mut draft, directive)?;
        Ok((draft, governs))
    }

    fn levels(&mut self, directive: &Directive, sharing: Sharing, bound_to_thread: bool) -> LoopClauses {
        let has = |leaf| directive.kind.leaves() & leaf != 0;
        // One thread and one lane are what a false condition asks for, and are right for a true one.
        let has_lanes = has(SIMD)
            && !has(FOR)
            && !directive.has(C::SafeLength)
            && (has(TARGET) && condition(directive, "target") == condition(directive, "simd")
                || condition(directive, "simd").is_none());
        let vector = if has(PARALLEL) {
            !has(LOOP) && !self.in_threads()
        } else {
            has_lanes && (!self.in_threads() || self.make_threads_workers())
        };
        let keeps_last = directive.has(C::LastPrivate) && !sharing.teams && !sharing.forks;
        let unscheduled = has(LOOP) && !bound_to_thread && !self.in_threads();
        let is_parallel = sharing.teams || sharing.joins_team || (vector || unscheduled) && !keeps_last;
        // A nested team has one thread, whose loop may still run in lanes where analysis allows.
        let is_nested = has(PARALLEL) && has(FOR) && !directive.has(C::LastPrivate);
        let otherwise = if is_nested { LoopMode::Auto } else { LoopMode::Seq };
        LoopClauses {
            mode: Some(if is_parallel { LoopMode::Independent } else { otherwise }),
            gang: has(DISTRIBUTE).then_some(1),
            vector: vector && is_parallel,
            depth: 1,
            force: true,
            ..LoopClauses::default()
        }
    }

    /// Whether the threads of a team are in use, so that another `parallel` gets just one.
    fn in_threads(&self) -> bool {
        self.enclosing().any(|outer| match &outer.kind {
            Kind::Loop(nest) => nest.gpu.vector || nest.gpu.worker || nest.sharing.is_some_and(|it| it.forks),
            _ => false,
        })
    }

    /// Frees the vector lanes for a `simd` loop, unless the program has counted on a number of threads.
    fn make_threads_workers(&mut self) -> bool {
        let is_counted = |outer: &Construct| {
            outer.operands.iter().any(|operand| matches!(operand.meaning, Meaning::VectorLength | Meaning::Threads))
        };
        if self.enclosing().any(|outer| is_counted(outer) || outer.name.ends_with("simd") || is_region(outer)) {
            return false;
        }
        for &id in &self.enclosing {
            if let Kind::Loop(nest) = &mut self.table.constructs[id].kind {
                for clauses in [&mut nest.gpu, &mut nest.cpu] {
                    clauses.worker |= std::mem::take(&mut clauses.vector);
                }
            }
        }
        true
    }
}

fn add_operands(draft: &mut Draft, directive: &Directive) -> Result<(), Diagnostic> {
    if let Some(holds) = condition(directive, "parallel").filter(|_| directive.kind.leaves() & PARALLEL != 0) {
        draft.add_operand(Meaning::ThreadsIf, Value::Condition(holds.to_owned()), ALL);
    }
    for clause in &directive.clauses {
        let words = clause.arguments.iter().map(|argument| &argument.text);
        let (meaning, kinds): (_, &[&str]) = match clause.name {
            "num_threads" => {
                draft.add_operand(Meaning::Threads, Value::Integer(clause.arguments[0].text.clone()), ALL);
                continue;
            }
            "dist_schedule" => (Meaning::TeamChunk, &["static"]),
            "schedule" => (Meaning::ThreadChunk, &["static", "dynamic", "guided", "auto", "runtime"]),
            _ => continue,
        };
        let mut words = words.skip_while(|word| !kinds.iter().any(|kind| word.eq_ignore_ascii_case(kind)));
        let complaint = || error(directive, &format!("needs one of `{}` in `{}`", kinds.join("`, `"), clause.name));
        // Dealing chunks round is one of the ways in which a dynamic schedule may turn out.
        match (words.next().ok_or_else(complaint)?, words.next()) {
            (_, Some(chunk)) => draft.add_operand(meaning, Value::Integer(chunk.clone()), ALL),
            (kind, None) if kind.eq_ignore_ascii_case("static") => draft.add_operand(meaning, Value::Constant(0), ALL),
            _ => {}
        }
    }
    Ok(())
}
