//! Refuses branches into and out of constructs and partitioned loops.

use std::collections::HashMap;
use std::ops::Range;

use gangway_directives::Diagnostic;

use super::syntax::{Jump, Syntax, construct_name, jumps};
use super::walk::Walk;
use crate::lower::Placed;
use crate::table::Kind;

/// Statements that control may enter only at the top and leave only at the bottom.
pub struct Fence {
    pub construct: Placed,
    pub inside: Range<usize>,
}

impl Walk<'_> {
    pub(super) fn check_jumps(&mut self) {
        self.fences.sort_by_key(|fence| (fence.inside.start, fence.construct.id));
        let (innermost, outer) = self.nest_fences();
        let unit = |index| self.unit(index);
        let labels = self.statements.iter().enumerate();
        let labels: HashMap<_, _> = labels.filter_map(|(index, s)| Some(((unit(index), s.label?), index))).collect();
        let mut crossings = Vec::new();
        for (source, statement) in self.statements.iter().enumerate() {
            let is_action = self.places[source].syntax == Some(Syntax::Action);
            for jump in if is_action { jumps(&statement.code) } else { Vec::new() } {
                // A construct's first statement is outside its own fence and inside all that are around it.
                let (word, target) = match jump {
                    Jump::Label(label) => ("go to", labels.get(&(unit(source), label)).copied()),
                    Jump::Exit(name) => ("exit", self.construct_around(source, name)),
                    Jump::Cycle(name) => {
                        ("cycle", self.construct_around(source, name).and_then(|at| self.places[at].close))
                    }
                    Jump::Return => ("return", unit(source).and_then(|unit| self.names.scopes[unit].end)),
                };
                let Some(target) = target else { continue };
                for (from, to, way) in [(source, target, "out of"), (target, source, "into")] {
                    let around = std::iter::successors(innermost[from], |&fence| outer[fence]);
                    let crossed = around.take_while(|&fence| !self.fences[fence].inside.contains(&to));
                    crossings.extend(crossed.map(|fence| (source, word, way, fence)));
                }
            }
        }
        let mut refused = None;
        for (source, word, way, fence) in crossings {
            if refused != Some(source) && !self.cross(source, word, way, fence) {
                refused = Some(source);
            }
        }
    }

    /// The innermost fence around each statement, and around each fence.
    fn nest_fences(&self) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
        let mut outer = Vec::with_capacity(self.fences.len());
        let mut open: Vec<usize> = Vec::new();
        let innermost = (0..self.statements.len()).map(|index| {
            loop {
                while open.pop_if(|fence| self.fences[*fence].inside.end <= index).is_some() {}
                if self.fences.get(outer.len()).is_none_or(|next| next.inside.start > index) {
                    return open.last().copied();
                }
                outer.push(open.last().copied());
                open.push(outer.len() - 1);
            }
        });
        (innermost.collect(), outer)
    }

    /// The construct with this name, or the innermost DO loop.
    fn construct_around(&self, index: usize, name: Option<&str>) -> Option<usize> {
        let mut around = std::iter::successors(self.places[index].construct, |&start| self.places[start].construct);
        around.find(|&start| match name {
            Some(_) => construct_name(&self.statements[start].code).0 == name,
            None => matches!(self.places[start].syntax, Some(Syntax::Do(_))),
        })
    }

    /// Says whether the jump is allowed.
    fn cross(&mut self, source: usize, word: &str, way: &str, fence: usize) -> bool {
        let span = self.span(source).at_word(word.split(' ').next().unwrap_or(word));
        let placed = self.fences[fence].construct;
        if way == "out of" && self.builder.may_be_left(placed) {
            let warning = self.builder.allow_exit(placed, word).map(|message| Diagnostic::warning(span, message));
            self.builder.warnings.extend(warning);
            return true;
        }
        let construct = &self.builder.table.constructs[placed.id];
        let is_loop = matches!(construct.kind, Kind::Loop(_));
        let message =
            format!("`{word}` branches {way} the `{}` construct at line {}", construct.name, construct.span.line);
        let error = Diagnostic::error(span, message);
        let help = "the iterations of a parallel loop have no order; add `seq`, or set a flag with a reduction";
        self.errors.push(if is_loop && way == "out of" { error.with_help(help) } else { error });
        false
    }
}
