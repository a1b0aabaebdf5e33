//! Finds and marks the loops that a loop construct governs.

use gangway_directives::{ClauseKind, Diagnostic, Dialect, Directive, DirectiveKind, Language, Span};

use super::calls;
use super::concurrent::Concurrent;
use super::jumps::Fence;
use super::outline::ScopeId;
use super::source::Form;
use super::syntax::{Do, Syntax};
use super::walk::{Region, Walk, error};
use crate::lower::{Governs, LOCAL_INIT, Opened};
use crate::readings::redundant_loop;
use crate::table::{Compute, Kind, Loop};

/// A DO construct, by its first and last statements.
#[derive(Clone, Copy)]
struct DoLoop<'a> {
    first: usize,
    last: usize,
    header: Do<'a>,
}

impl<'a> Walk<'a> {
    fn do_loop(&self, first: usize) -> Option<DoLoop<'a>> {
        let place = self.places.get(first)?;
        let Syntax::Do(header) = place.syntax? else { return None };
        Some(DoLoop { first, last: place.close?, header })
    }

    pub(super) fn loop_directive(
        &mut self,
        directive: Directive,
        index: usize,
        scope: ScopeId,
    ) -> Result<(), Diagnostic> {
        let outer = self.do_loop(self.next_statement(index));
        let outer = outer.ok_or_else(|| error(&directive, "must be followed by a DO loop"))?;
        self.unshare(index, outer.first, outer.last);
        self.mark_loop(directive, index, outer, scope)
    }

    /// In a compute construct `do concurrent` is a loop construct. With `-stdpar` it is a combined one elsewhere.
    pub(super) fn bare_concurrent_loop(&mut self, index: usize) -> Result<(), Diagnostic> {
        let found = self.do_loop(index).filter(|found| found.header.concurrent().is_some());
        let (Some(found), Some(scope)) = (found, self.places[index].scope) else { return Ok(()) };
        let unit = self.names.scopes[scope].unit;
        // A pure procedure may itself be called from a parallel loop.
        let may_launch = self.options.do_concurrent && !self.names.scopes[unit].pure && !self.routines.contains(&unit);
        let text = match self.compute() {
            _ if self.governed.contains(&index) => return Ok(()),
            Some(Compute::Kernels) if !self.options.do_concurrent => "loop auto",
            Some(_) => "loop independent",
            None if may_launch => "parallel loop independent",
            None => return Ok(()),
        };
        let directive = Directive { dialect: Dialect::Standard, ..parse(text, self.span(index))? };
        let first_id = self.builder.table.constructs.len();
        self.mark_loop(directive, index, found, scope)?;
        for construct in &mut self.builder.table.constructs[first_id..] {
            construct.name = "do concurrent".into();
        }
        Ok(())
    }

    pub(super) fn compute(&self) -> Option<Compute> {
        self.builder.enclosing().find_map(|construct| match construct.kind {
            Kind::Compute { kind, .. } => Some(kind),
            _ => None,
        })
    }

    fn mark_loop(
        &mut self,
        mut directive: Directive,
        start: usize,
        outer: DoLoop<'a>,
        scope: ScopeId,
    ) -> Result<(), Diagnostic> {
        let statement = &self.statements[outer.first];
        let concurrent = Concurrent::parse(&statement.code);
        if let Some(concurrent) = &concurrent {
            self.add_locality(&mut directive, concurrent, scope)?;
        }
        let opened = self.open(&directive, scope)?;
        let innermost = match &concurrent {
            Some(concurrent) => self.mark_concurrent(&directive, &opened, concurrent, outer),
            None => self.mark_nest(&directive, &opened, outer),
        };
        let innermost = innermost.inspect_err(|_| self.builder.close(&opened, 0))?;

        // A jump to the DO statement must run the markers too.
        self.rewrite.at(outer.first).drops_label = true;
        let mut lines = concurrent.as_ref().map(Concurrent::prologue).unwrap_or_default();
        lines.extend(self.opening(&opened, scope));
        let edit = self.rewrite.at(start);
        lines.extend(edit.replacement.take().unwrap_or_default());
        (edit.replacement, edit.takes_label) = (Some(lines), statement.label);

        for part in &opened.parts {
            let fenced = if part.has_end { outer } else { innermost };
            let inside = fenced.first + 1..fenced.last + 1;
            self.fences.push(Fence { construct: self.builder.place(part.id), inside });
        }
        self.governed.insert(outer.first);
        let epilogue = concurrent.as_ref().map(Concurrent::epilogue).unwrap_or_default();
        self.regions.push(Region { opened, kind: directive.kind, start, last: Some(outer.last), epilogue });
        Ok(())
    }

    fn add_locality(
        &self,
        directive: &mut Directive,
        concurrent: &Concurrent,
        scope: ScopeId,
    ) -> Result<(), Diagnostic> {
        let mut text = format!("parallel loop{}", concurrent.clauses);
        // A shared scalar would otherwise be `firstprivate`, and lose what an iteration stores.
        if directive.dialect == Dialect::Standard && directive.kind != DirectiveKind::Loop {
            let scalars = concurrent.shared.iter().filter(|name| !self.names.symbol(scope, name).array);
            text.extend(scalars.map(|name| format!(" copy({name})")));
        }
        let mut locality = parse(&text, &directive.span)?;
        calls::resolve_variables(&mut locality, self.names, scope)?;
        for mut clause in locality.clauses {
            let listed = directive.clauses.iter().filter(|given| given.kind == clause.kind);
            let listed: Vec<_> = listed.flat_map(|given| &given.variables).map(|variable| &variable.root).collect();
            clause.variables.retain(|variable| !listed.contains(&&variable.root));
            if clause.kind == ClauseKind::FirstPrivate {
                clause.name = LOCAL_INIT;
            }
            directive.clauses.push(clause);
        }
        Ok(())
    }

    /// The directive holds for all the indices together.
    fn mark_concurrent(
        &mut self,
        directive: &Directive,
        opened: &Opened,
        concurrent: &Concurrent,
        found: DoLoop<'a>,
    ) -> Result<DoLoop<'a>, Diagnostic> {
        let (id, depth, _) = loop_part(opened);
        let variables = concurrent.variables();
        if depth > variables.len() {
            return Err(error(directive, &format!("joins {depth} loops, but `do concurrent` has fewer indices")));
        }
        if let Kind::Loop(Loop { gpu, cpu, is_concurrent, shared, .. }) = &mut self.builder.table.constructs[id].kind {
            (*is_concurrent, *shared) = (true, concurrent.shared.iter().map(|&name| name.into()).collect());
            for clauses in [gpu, cpu].into_iter().filter(|clauses| clauses.tile.is_empty()) {
                clauses.depth = variables.len();
            }
        }
        self.builder.set_loop_variables(opened, variables);
        self.rewrite.at(found.first).replacement = Some(concurrent.header(id));
        self.rewrite.at(found.last).after.extend(concurrent.outer_ends());
        Ok(found)
    }

    /// Gives the innermost loop.
    fn mark_nest(
        &mut self,
        directive: &Directive,
        opened: &Opened,
        outer: DoLoop<'a>,
    ) -> Result<DoLoop<'a>, Diagnostic> {
        let (id, depth, force) = loop_part(opened);
        let mut current = outer;
        let mut variables = Vec::new();
        for level in 0..depth {
            if level > 0 {
                current = self.inner_loop(directive, current, depth, force)?;
            }
            let variable = current.header.variable();
            if variable.is_none() && depth > 1 {
                let message =
                    format!("the loops that `{}` joins must each have a variable and bounds", directive.name());
                return Err(Diagnostic::error(self.span(current.first).at_word("do"), message));
            }
            if variable.is_none() && self.builder.make_sequential(self.builder.place(id)) {
                let message = "this loop runs sequentially, since its number of iterations is not known when it starts";
                self.builder.warnings.push(Diagnostic::warning(self.span(current.first).at_word("do"), message));
            }
            self.rewrite.at(current.first).after.push(calls::body(id, level, variable));
            variables.push(variable.unwrap_or_default().into());
        }
        self.builder.set_loop_variables(opened, variables);
        Ok(current)
    }

    fn inner_loop(
        &mut self,
        directive: &Directive,
        outer: DoLoop<'a>,
        depth: usize,
        force: bool,
    ) -> Result<DoLoop<'a>, Diagnostic> {
        let mut loops = Vec::new();
        let mut has_other_code = false;
        let mut index = outer.first + 1;
        while index < outer.last {
            let statement = &self.statements[index];
            match self.do_loop(index) {
                Some(inner) => loops.push(inner),
                None if statement.form == Form::Directive(Dialect::OpenAcc) && statement.code.starts_with("loop") => {
                    let message =
                        format!("this loop is already joined by the directive at line {}", directive.span.line);
                    let warning = redundant_loop(&statement.text, Language::Fortran, statement.span.clone());
                    let warning = warning.ok_or_else(|| Diagnostic::error(statement.span.at_word("loop"), message))?;
                    self.builder.warnings.push(warning);
                    self.redundant.insert(index);
                }
                None => has_other_code |= statement.form == Form::Code && statement.code != "continue",
            }
            index = self.places[index].close.unwrap_or(index) + 1;
        }
        let clause = directive.clauses.iter().find(|clause| matches!(clause.name, "collapse" | "tile"));
        let name = clause.map_or("collapse", |clause| clause.name);
        let refuse = |message| Diagnostic::error(directive.span.at_word(name), message);
        let line = self.span(outer.first).line;
        match loops[..] {
            [inner] if force || !has_other_code => Ok(inner),
            [_] => {
                let message =
                    format!("`{name}` needs tightly nested loops, but the one at line {line} holds other code");
                Err(refuse(message).with_help(format!("move that code, or write `collapse(force:{depth})`")))
            }
            _ => Err(refuse(format!(
                "`{name}` needs {depth} nested loops, but the one at line {line} holds {} loops",
                loops.len()
            ))),
        }
    }
}

fn parse(text: &str, span: &Span) -> Result<Directive, Diagnostic> {
    gangway_directives::parse(text, Language::Fortran, span.clone())
}

/// The id of the loop construct, how many loops it joins, and whether code may stand between them.
fn loop_part(opened: &Opened) -> (usize, usize, bool) {
    let id = opened.parts[opened.parts.len() - 1].id;
    match opened.governs {
        Governs::Loops { depth, force } => (id, depth, force),
        _ => (id, 1, false),
    }
}
