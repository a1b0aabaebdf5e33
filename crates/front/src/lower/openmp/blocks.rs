//! The constructs that one thread runs, or each thread alone. A task runs at once, on the thread that meets it.

use gangway_directives::constant::Names;
use gangway_directives::leaf::*;
use gangway_directives::{Clause, ClauseKind as C, Diagnostic, Directive, DirectiveKind};

use super::threads::default_copies;
use super::{ALL, add_sharing, default_maps, has_nowait, reducers};
use crate::lower::{Builder, Draft, Governs, Value};
use crate::table::{Block, Construct, Kind, Meaning, Role};

fn named_in(clauses: &[Clause]) -> Vec<String> {
    clauses.iter().flat_map(|clause| &clause.variables).map(|variable| variable.root.clone()).collect()
}

fn forks(construct: &Construct) -> bool {
    matches!(&construct.kind, Kind::Loop(nest) if nest.sharing.is_some_and(|sharing| sharing.forks))
}

/// The copies that each team of a `target` construct needs, and that the construct itself cannot make.
pub(super) fn of_teams(directive: &Directive) -> Option<Draft> {
    let is_innermost = directive.kind.leaves() & (PARALLEL | ANY_LOOP) == 0;
    let copies_aggregates = |(behaviour, category): &(String, String)| {
        behaviour == "firstprivate" && !matches!(&category[..], "scalar" | "pointer")
    };
    let by_map = default_maps(directive).iter().any(copies_aggregates);
    let default = default_copies(directive).filter(|_| is_innermost);
    let default = default.or_else(|| by_map.then(|| (Role::FirstPrivate, named_in(&directive.clauses))));
    let mut declared = directive.clone();
    declared.clauses.retain(|clause| is_innermost && reducers::is_declared(clause));
    (default.is_some() || !declared.clauses.is_empty()).then(|| {
        let mut draft = Draft::new(directive, Kind::Block(Block { default, ..Block::default() }));
        add_sharing(&mut draft, &declared, |_| true);
        draft
    })
}

impl Builder {
    /// The first part of a combined construct takes the clauses that give copies.
    pub(super) fn blocks(&mut self, directive: &Directive, names: Names) -> Result<(Vec<Draft>, Governs), Diagnostic> {
        let has = |leaf| directive.kind.leaves() & leaf != 0;
        let (mut drafts, mut rest) = (Vec::new(), directive.clone());
        if has(PARALLEL) {
            let kind = DirectiveKind::OpenMp { name: directive.name(), leaves: PARALLEL };
            let mut region = Directive { kind, ..directive.clone() };
            region.clauses.retain(|clause| !matches!(clause.kind, C::LastPrivate | C::Collapse));
            drafts.push(self.shared_work(&region, names)?.0);
            rest.clauses
                .retain(|clause| matches!(clause.kind, C::LastPrivate | C::Collapse) || clause.name == "filter");
        }
        // What one thread reduces into needs no copy.
        let is_shared = has(SCOPE) && self.enclosing().any(forks);
        let is_copied = |role| match role {
            Role::Reduction(_) => is_shared,
            Role::LastPrivate => has(SECTIONS),
            _ => true,
        };
        if has(SINGLE | MASTER | SECTIONS) {
            let mut draft = Draft::new(directive, Kind::Single { barrier: !has(MASTER) && !has_nowait(directive) });
            if let Some(filter) = rest.clauses.iter().find(|clause| clause.name == "filter") {
                draft.add_operand(Meaning::Filter, Value::Integer(filter.arguments[0].text.clone()), ALL);
            }
            rest.clauses.retain(|clause| !clause.modifiers.contains(&"conditional") || !has(SECTIONS));
            add_sharing(&mut draft, &rest, |role| !has(TASKLOOP) && is_copied(role));
            drafts.push(draft);
        }
        if has(SCOPE | CRITICAL | TASK | TASKLOOP) && !has(PARALLEL) {
            let mut draft = Draft::new(directive, Kind::Block(self.block(directive)));
            add_sharing(&mut draft, &rest, is_copied);
            drafts.push(draft);
        }
        if !has(TASKLOOP) {
            return Ok((drafts, Governs::Block));
        }
        rest.clauses
            .retain(|clause| matches!(clause.kind, C::LastPrivate | C::Collapse) && clause.modifiers.is_empty());
        let (draft, governs) = self.sequential_loop(&rest, names)?;
        drafts.push(draft);
        Ok((drafts, governs))
    }

    fn block(&self, directive: &Directive) -> Block {
        match directive.kind.leaves() {
            SCOPE => Block { ends_in_barrier: !has_nowait(directive), ..Block::default() },
            CRITICAL => Block {
                lock: Some(directive.subject.clone().unwrap_or_default().to_ascii_lowercase()),
                ..Block::default()
            },
            _ if directive.clauses.iter().any(|clause| clause.name == "default") => {
                Block { default: default_copies(directive), ..Block::default() }
            }
            _ => {
                let around: Vec<&Construct> = self.enclosing().collect();
                let team = around.iter().position(|outer| forks(outer)).map_or(around.len(), |last| last + 1);
                let own = around[..team]
                    .iter()
                    .flat_map(|outer| &outer.items)
                    .filter(|it| !matches!(it.role, Role::Data(..)));
                let default = Some((Role::FirstPrivate, named_in(&directive.clauses)));
                Block {
                    default,
                    private_around: Some(own.map(|item| item.variable.clone()).collect()),
                    ..Block::default()
                }
            }
        }
    }
}
