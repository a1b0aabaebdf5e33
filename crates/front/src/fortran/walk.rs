//! Walks the statements once, and opens and closes the construct of each directive.

use std::collections::HashSet;

use gangway_directives::{Diagnostic, Dialect, Directive, DirectiveKind, Language, Span};

use super::jumps::Fence;
use super::names::Names;
use super::outline::{Place, ScopeId, ScopeKind};
use super::rewrite::Rewrite;
use super::source::{Form, Statement};
use super::syntax::Syntax;
use super::{atomic, calls};
use crate::Options;
use crate::lower::openmp::reducers::Declared;
use crate::lower::{AtomicForm, Builder, Governs, Opened};

pub struct Walk<'a> {
    pub statements: &'a [Statement],
    pub places: &'a [Place<'a>],
    pub names: &'a Names,
    pub options: Options,
    pub builder: Builder,
    pub rewrite: Rewrite,
    pub errors: Vec<Diagnostic>,
    pub fences: Vec<Fence>,
    /// The DO statements that a loop construct has taken.
    pub governed: HashSet<usize>,
    /// The directives of those that it has taken from inside its own.
    pub redundant: HashSet<usize>,
    /// The procedures that hold a `routine` directive for themselves.
    pub routines: HashSet<ScopeId>,
    pub records: usize,
    /// The items such as `a(n,m)` whose subscripts were taken for extents.
    pub extents: HashSet<String>,
    pub regions: Vec<Region>,
    /// Each `declare reduction`, with its scope and its statement.
    pub reducers: Vec<(Declared, ScopeId, usize)>,
    /// What each open `begin metadirective` has chosen, unless that is the host compiler's.
    pub metadirectives: Vec<Option<Directive>>,
    /// The directives whose statements have just ended, and whose optional `end` directive may follow.
    just_closed: Vec<DirectiveKind>,
}

/// A construct whose statements are being walked.
pub struct Region {
    pub opened: Opened,
    pub kind: DirectiveKind,
    /// Its directive.
    pub start: usize,
    /// Its last statement, unless an `end` directive says so.
    pub last: Option<usize>,
    /// What follows its `END` marker.
    pub epilogue: Vec<String>,
}

impl<'a> Walk<'a> {
    pub fn new(
        statements: &'a [Statement],
        places: &'a [Place<'a>],
        names: &'a Names,
        options: Options,
        builder: Builder,
    ) -> Self {
        Self {
            statements,
            places,
            names,
            options,
            builder,
            rewrite: Rewrite::default(),
            errors: Vec::new(),
            fences: Vec::new(),
            governed: HashSet::new(),
            redundant: HashSet::new(),
            routines: HashSet::new(),
            records: 0,
            extents: HashSet::new(),
            regions: Vec::new(),
            reducers: Vec::new(),
            metadirectives: Vec::new(),
            just_closed: Vec::new(),
        }
    }

    pub fn run(&mut self) {
        for (index, statement) in self.statements.iter().enumerate() {
            let outcome = match statement.form {
                Form::Code => self.code(index),
                Form::Directive(Dialect::OpenAcc) if self.options.openacc && !self.redundant.contains(&index) => {
                    self.openacc(index)
                }
                Form::Directive(Dialect::OpenMp) => self.openmp(index),
                Form::Directive(_) | Form::Comment => Ok(()),
            };
            self.errors.extend(outcome.err());
        }
        while !self.regions.is_empty() {
            self.abandon_region();
        }
        if self.errors.is_empty() {
            self.check_jumps();
        }
    }

    fn code(&mut self, index: usize) -> Result<(), Diagnostic> {
        let place = self.places[index];
        if !self.statements[index].is_added {
            self.just_closed.clear();
        }
        let is_cut_off = |region: &Region| match place.syntax {
            Some(Syntax::EndUnit | Syntax::Contains) => self.unit(region.start) == self.unit(index),
            Some(Syntax::Close | Syntax::Branch) => self.places[region.start].branch == place.branch,
            _ => false,
        };
        let cut_off = self.regions.iter().rev().take_while(|region| region.last.is_none() && is_cut_off(region));
        for _ in 0..cut_off.count() {
            self.abandon_region();
        }
        self.assign_in_place(index);
        while let Some(region) = self.regions.pop_if(|region| region.last == Some(index)) {
            self.just_closed.push(region.kind);
            self.close(region, index);
        }
        self.bare_concurrent_loop(index)
    }

    fn openacc(&mut self, index: usize) -> Result<(), Diagnostic> {
        let Statement { text, span, .. } = &self.statements[index];
        let restated = self.with_reduction_operator(index);
        let mut directive =
            gangway_directives::parse(restated.as_ref().unwrap_or(text), Language::Fortran, span.clone())?;
        crate::readings::restate(&mut directive, self.options, Language::Fortran);
        self.directive(directive, index)
    }

    pub fn directive(&mut self, mut directive: Directive, index: usize) -> Result<(), Diagnostic> {
        let is_above_procedure = directive.kind == DirectiveKind::Routine && !directive.end;
        let below = || self.places.get(self.next_statement(index)).filter(|_| is_above_procedure)?.scope;
        let Some(scope) = self.places[index].scope.or_else(below) else {
            return Err(error(&directive, "must be inside a procedure, a module or a program"));
        };
        if directive.end {
            return self.end_directive(&directive, index);
        }
        self.just_closed.clear();
        self.forgive_slips(&mut directive, scope);
        self.share_associate_names(&mut directive, index)?;
        calls::resolve_variables(&mut directive, self.names, scope)?;
        match directive.kind {
            DirectiveKind::Routine => self.routine(&directive, index, scope),
            DirectiveKind::Declare => self.declare(directive, index, scope),
            _ if !self.is_executable(index, scope) => Err(error(&directive, "must be among the executable statements")),
            kind if kind.has_loop() => self.loop_directive(directive, index, scope),
            _ => self.construct(&directive, index, scope),
        }
    }

    fn is_executable(&self, index: usize, scope: ScopeId) -> bool {
        let scope = &self.names.scopes[scope];
        let unit = &self.names.scopes[scope.unit];
        matches!(unit.kind, ScopeKind::Program | ScopeKind::Procedure)
            && index >= scope.after_declarations
            && unit.contains.is_none_or(|contains| index < contains)
    }

    /// Adds the constructs of a directive to the table.
    pub fn open(&mut self, directive: &Directive, scope: ScopeId) -> Result<Opened, Diagnostic> {
        let names = self.names;
        self.rewrite.at(names.scopes[names.scopes[scope].unit].body).uses_markers = true;
        let opened = self.builder.open(directive, &|name| names.constant(scope, name))?;
        for part in &opened.parts {
            for item in &mut self.builder.table.constructs[part.id].items {
                let symbol = names.symbol(scope, &item.variable);
                (item.is_pointer, item.is_optional) = (symbol.pointer, symbol.optional);
            }
        }
        Ok(opened)
    }

    pub fn opening(&self, opened: &Opened, scope: ScopeId) -> Vec<String> {
        calls::opening(opened, &self.builder.table, self.names, scope)
    }

    fn construct(&mut self, directive: &Directive, index: usize, scope: ScopeId) -> Result<(), Diagnostic> {
        let opened = self.open(directive, scope)?;
        let mut region = Region { opened, kind: directive.kind, start: index, last: None, epilogue: Vec::new() };
        if let Governs::Atomic(form) = region.opened.governs {
            let last = self.atomic(&region, form, scope);
            region.last = Some(last.inspect_err(|_| self.builder.close(&region.opened, 0))?);
        } else {
            self.rewrite.at(index).replacement = Some(self.opening(&region.opened, scope));
            // In OpenMP a BLOCK construct is a whole structured block.
            let next = self.places.get(index + 1).filter(|_| directive.dialect == Dialect::OpenMp);
            region.last = next.filter(|next| next.syntax == Some(Syntax::Block)).and_then(|block| block.close);
        }
        if region.opened.governs != Governs::Nothing {
            self.regions.push(region);
        }
        Ok(())
    }

    /// Gives the last statement of the construct.
    fn atomic(&mut self, region: &Region, form: AtomicForm, scope: ScopeId) -> Result<usize, Diagnostic> {
        let span = self.statements[region.start].span.at_word("atomic");
        let first = self.next_statement(region.start);
        let code = |index: usize| self.statements.get(index).filter(|it| it.form == Form::Code).map(|it| &it.code[..]);
        let (id, is_constant) = (region.opened.parts[0].id, |name: &str| self.names.symbol(scope, name).constant);
        let following: Vec<&str> = (first..).map_while(code).take(6).collect();
        let swap = (form == AtomicForm::Capture).then(|| atomic::compare_and_swap(id, &following, &is_constant));
        if let Some((lines, count)) = swap.flatten() {
            (first..first + count).for_each(|index| self.rewrite.at(index).replacement = Some(Vec::new()));
            self.rewrite.at(first).replacement = Some(lines);
            return Ok(first + count - 1);
        }
        // Each statement, with an IF construct of one assignment taken for one.
        let (mut governed, mut next) = (Vec::new(), first);
        for _ in 0..if form == AtomicForm::Capture { 2 } else { 1 } {
            let own = code(next).ok_or_else(|| Diagnostic::error(span.clone(), atomic::expected(form)))?;
            let (joined, count) = match (own.strip_suffix("then"), code(next + 1), code(next + 2)) {
                (Some(test), Some(action), Some("endif")) if test.ends_with(')') => (format!("{test}{action}"), 3),
                _ => (own.to_owned(), 1),
            };
            governed.push((next, joined));
            next += count;
        }
        let codes: Vec<_> = governed.iter().map(|(_, code)| code.as_str()).collect();
        let lines = atomic::rewrite(id, form, &codes, &is_constant);
        let lines = lines.map_err(|message| Diagnostic::error(span, message))?;
        (first..next).for_each(|index| self.rewrite.at(index).replacement = Some(Vec::new()));
        for (&(index, _), lines) in governed.iter().zip(lines) {
            self.rewrite.at(index).replacement = Some(lines);
        }
        self.unshare(region.start, first, next - 1);
        Ok(next - 1)
    }

    /// The first statement after `index` that is code or an OpenACC directive, or the number of statements.
    pub fn next_statement(&self, index: usize) -> usize {
        let counts = |statement: &Statement| matches!(statement.form, Form::Code | Form::Directive(Dialect::OpenAcc));
        let rest = &self.statements[index + 1..];
        index + 1 + rest.iter().position(counts).unwrap_or(rest.len())
    }

    fn end_directive(&mut self, end: &Directive, index: usize) -> Result<(), Diagnostic> {
        // Other compilers let `end parallel` and `end parallel loop` stand for each other.
        let compute = end.kind.compute();
        let matches = |kind: DirectiveKind| kind.name() == end.name() || compute.is_some() && kind.compute() == compute;
        let is_optional = |&kind: &DirectiveKind| matches(kind) || end.kind == DirectiveKind::Loop && kind.has_loop();
        if let Some(position) = self.just_closed.iter().position(is_optional) {
            self.just_closed.drain(..position + usize::from(matches(self.just_closed[position])));
            return Ok(());
        }
        let blocks = self.regions.iter().rev().take_while(|region| region.last.is_none());
        let Some(unclosed) = blocks.into_iter().position(|region| matches(region.kind)) else {
            // After an error, the construct that it ends may be the one that was refused.
            let message = format!("`end {0}` does not end any `{0}` construct here", end.name());
            let unmatched = Diagnostic::error(end.span.at_word(end.name()), message);
            return if self.errors.is_empty() { Err(unmatched) } else { Ok(()) };
        };
        for _ in 0..unclosed {
            self.abandon_region();
        }
        self.just_closed.clear();
        let Some(region) = self.regions.pop() else { return Ok(()) };
        let start = region.start;

        self.close(region, index);
        if self.places[start].branch != self.places[index].branch {
            let message = format!(
                "`end {}` is inside a DO, IF or other construct that its directive at line {} is not in",
                end.name(),
                self.statements[start].span.line
            );
            return Err(Diagnostic::error(end.span.at_word(end.name()), message));
        }
        Ok(())
    }

    fn close(&mut self, region: Region, last: usize) {
        self.builder.close(&region.opened, self.statements[last].span.line);
        if let (Governs::Block, Some(part)) = (region.opened.governs, region.opened.parts.first()) {
            self.fences.push(Fence { construct: self.builder.place(part.id), inside: region.start + 1..last + 1 });
        }
        let edit = self.rewrite.at(last);
        if self.statements[last].form != Form::Code {
            edit.replacement = Some(Vec::new());
        }
        if !matches!(region.opened.governs, Governs::Atomic(_)) {
            let ended = region.opened.parts.iter().rev().filter(|part| part.has_end);
            edit.after.extend(ended.map(|part| calls::end(part.id)).chain(region.epilogue));
        }
    }

    /// Gives up on the innermost construct, whose `end` directive can no longer come.
    fn abandon_region(&mut self) {
        let Some(region) = self.regions.pop() else { return };
        self.builder.close(&region.opened, 0);
        let name = region.kind.name();
        let message = format!("the `{name}` construct has no `end {name}` directive");
        let help = "the end directive must be in the same procedure, loop and branch as the one that it ends";
        self.errors.push(Diagnostic::error(self.span(region.start).at_word(name), message).with_help(help));
    }

    /// The program unit or procedure that a statement is in.
    pub fn unit(&self, index: usize) -> Option<ScopeId> {
        self.places[index].scope.map(|scope| self.names.scopes[scope].unit)
    }

    pub fn span(&self, index: usize) -> &'a Span {
        &self.statements[index].span
    }
}

/// An error that starts with the directive's name.
pub fn error(directive: &Directive, complaint: &str) -> Diagnostic {
    Diagnostic::error(directive.span.at_word(directive.name()), format!("`{}` {complaint}", directive.name()))
}
