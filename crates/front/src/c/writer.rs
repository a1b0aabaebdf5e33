//! Walks a file and replaces each directive.

use std::collections::HashSet;

use gangway_directives::{ClauseKind, Diagnostic, Dialect, Directive, DirectiveKind, Language, Severity};

use super::declarations::Home;
use super::edits::Edits;
use super::scope::{self, Scopes};
use super::source::{Pragma, Source, Tokens};
use super::{atomic, loops, statement};
use crate::lower::openmp::reducers::Declared;
use crate::lower::{Builder, Governs, Opened};
use crate::table::{Kind, Role};
use crate::{Marked, Options, marker};

/// After this many errors the rest of the file is left unread.
const MAX_ERRORS: usize = 20;

pub struct Writer<'a> {
    pub source: &'a Source<'a>,
    pub options: Options,
    pub builder: Builder,
    pub edits: Edits<'a>,
    pub scopes: Scopes<'a>,
    /// The items such as `a[n]` whose subscripts were taken for lengths.
    pub lengths: HashSet<String>,
    /// The variables that were initialised with a lambda.
    pub lambdas: HashSet<&'a str>,
    /// The `declare target` pragmas whose blocks are open.
    pub declare_target_starts: Vec<usize>,
    /// How many blocks are open around the latest OpenMP directive that is in no target region.
    pub blocks_around_target: usize,
    pub reducers: Vec<(Declared, Home)>,
    /// The `register` keywords, which would keep the markers from taking addresses.
    registers: Vec<usize>,
    errors: Vec<Diagnostic>,
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a Source<'a>, options: Options) -> Self {
        Self {
            source,
            options,
            builder: Builder::new(source.language),
            edits: Edits::new(source),
            scopes: Scopes::new(source),
            lengths: HashSet::new(),
            lambdas: HashSet::new(),
            declare_target_starts: Vec::new(),
            blocks_around_target: 0,
            reducers: Vec::new(),
            registers: Vec::new(),
            errors: Vec::new(),
        }
    }

    pub fn run(mut self) -> Result<Option<Marked>, Vec<Diagnostic>> {
        self.walk(0..self.source.len());
        if let Some(&start) = self.declare_target_starts.first() {
            self.errors.push(self.source.error(start, "`declare target` has no `end declare target`"));
        }
        if !self.errors.is_empty() {
            self.errors.append(&mut self.builder.warnings);
            self.errors
                .sort_by_key(|error| (error.span.file.clone(), error.span.line, error.severity == Severity::Warning));
            return Err(self.errors);
        }
        if self.edits.is_empty() && self.builder.table.required_options.is_empty() {
            return Ok(None);
        }
        self.keep_bound_functions();
        self.write_reducers();
        self.builder.add_host_parallels();
        self.registers.iter().for_each(|&keyword| self.edits.remove(keyword));
        let text = self.edits.apply(&super::prelude(self.source.language));
        Ok(Some(Marked { text, table: self.builder.table, warnings: self.builder.warnings }))
    }

    pub fn walk(&mut self, tokens: Tokens) {
        let source = self.source;
        let mut at = tokens.start;
        while at < tokens.end && self.errors.len() < MAX_ERRORS {
            at = match source.pragma(at).map(|pragma| self.pragma(pragma, at)) {
                Some(Ok(end)) => end,
                Some(Err(error)) => {
                    self.errors.push(error);
                    at + 1
                }
                None => {
                    self.visit(at);
                    at + 1
                }
            };
        }
    }

    fn visit(&mut self, at: usize) {
        let source = self.source;
        self.scopes.visit(at);
        if source.is(at, "=") && source.is(at + 1, "[") {
            self.lambdas.insert(source.before(at));
        } else if source.is(at, "register") && !source.file(at).is_system {
            let mut declaration =
                source.outer(at..source.len()).map(|at| source.text(at)).take_while(|text| !matches!(*text, ";" | ")"));
            let has_type = !matches!(source.text(at + 2), ";" | "," | "=") || source.is_word(at.wrapping_sub(1));
            if has_type && !declaration.any(|word| word.trim_matches('_') == "asm") {
                self.registers.push(at);
            }
        }
    }

    /// Handles a pragma and all that it governs, and gives the token after that.
    fn pragma(&mut self, pragma: &Pragma, at: usize) -> Result<usize, Diagnostic> {
        let source = self.source;
        if pragma.dialect == Dialect::OpenMp {
            return self.openmp(pragma, at);
        }
        let text = pragma.text.as_ref().map_err(|message| source.error(at, message))?;
        let mut directive = gangway_directives::parse(text, source.language, source.span(at))?;
        crate::readings::restate(&mut directive, self.options, source.language);
        // Clang wants a loop straight after such a hint, where there will be markers.
        let above = (0..at).rev().take_while(|&above| source.is_pragma(above));
        let is_hint = |&above: &usize| {
            source.pragma(above).is_none() && ["unroll", "clang loop"].iter().any(|it| source.text(above).contains(it))
        };
        above.filter(is_hint).for_each(|hint| self.edits.remove(hint));
        self.directive(&directive, at)
    }

    pub fn directive(&mut self, directive: &Directive, at: usize) -> Result<usize, Diagnostic> {
        if directive.kind == DirectiveKind::Routine {
            self.routine(directive, at)?;
            self.edits.remove(at);
        } else if self.scopes.in_function() {
            return self.construct(directive, at);
        } else {
            let function = self.outside_functions(directive, at)?;
            self.edits.replace(at..at + 1, &function);
        }
        Ok(at + 1)
    }

    /// A function that holds the directive's markers.
    pub fn outside_functions(&mut self, directive: &Directive, at: usize) -> Result<String, Diagnostic> {
        let (name, span) = (directive.name(), directive.span.at_word(directive.name()));
        let (opened, attribute) = match directive.kind {
            DirectiveKind::Declare => (self.builder.declare_global(directive)?, "__used__"),
            DirectiveKind::Update | DirectiveKind::EnterData => {
                let warning = Diagnostic::warning(span, format!("`{name}` outside a function runs before `main`"));
                self.builder.warnings.push(warning.with_help("other compilers need it inside a function"));
                (self.builder.open(directive, &|_| None)?, "__constructor__")
            }
            _ => return Err(Diagnostic::error(span, format!("`{name}` must be inside a function"))),
        };
        let (id, markers) = (opened.parts[0].id, self.opening(&opened, at)?);
        Ok(format!("__attribute__(({attribute})) static void __gw_declare_{id}(void) {{ {markers} }}"))
    }

    fn construct(&mut self, directive: &Directive, at: usize) -> Result<usize, Diagnostic> {
        let source = self.source;
        let mut opened = self.builder.open(directive, &|name| scope::constant(source, name, at))?;
        let end = match opened.governs {
            Governs::Nothing => self.standalone(directive, &opened, at),
            _ => self.structured(directive, &mut opened, at),
        };
        let last = end.as_ref().map_or(at, |end| end - 1);
        self.builder.close(&opened, source.line(last));
        end
    }

    /// The markers up to and with `BEGIN`.
    pub fn opening(&mut self, opened: &Opened, at: usize) -> Result<String, Diagnostic> {
        let mut code = String::from("{ ");
        for part in &opened.parts {
            code += &self.operands_and_items(part, at)?;
        }
        code += "}";
        Ok(opened.parts.iter().fold(code, |code, part| format!("{code} {}({});", marker::BEGIN, part.id)))
    }

    fn standalone(&mut self, directive: &Directive, opened: &Opened, at: usize) -> Result<usize, Diagnostic> {
        let source = self.source;
        let mut code = self.opening(opened, at)?;
        let previous = (0..at).rev().find(|&at| !source.is_pragma(at)).map_or("", |at| source.text(at));
        if !matches!(previous, ";" | "{" | "}" | ":") {
            if directive.kind != DirectiveKind::Cache {
                let message =
                    format!("`{}` cannot be the whole body of an `if`, an `else` or a loop", directive.name());
                return Err(
                    Diagnostic::error(directive.span.at_word(directive.name()), message).with_help("add braces")
                );
            }
            let end = statement::scan(source, at + 1)?.end;
            self.edits.replace(at..at + 1, &format!("{{ {code}"));
            self.walk(at + 1..end);
            self.edits.insert_after(end - 1, "}");
            return Ok(end);
        }
        if directive.kind == DirectiveKind::Declare && source.language == Language::C && previous != ":" {
            // C89 allows no statement among declarations.
            code = format!("char __gw_declare_{} = ({{ {code} 0; }});", opened.parts[0].id);
        }
        self.edits.replace(at..at + 1, &code);
        Ok(at + 1)
    }

    fn structured(&mut self, directive: &Directive, opened: &mut Opened, at: usize) -> Result<usize, Diagnostic> {
        let (source, name) = (self.source, directive.name());
        let first = source.skip_pragmas(at);
        if matches!(source.text(first), "}" | "else" | "") {
            return Err(Diagnostic::error(
                directive.span.at_word(name),
                format!("`{name}` must be followed by a statement"),
            ));
        }
        let statement::Statement { end, exits } = statement::scan(source, first)?;
        if let Governs::Atomic(form) = opened.governs {
            let mut code = atomic::rewrite(source, first..end, form, opened.parts[0].id)?;
            if let Some(condition) = directive.clause(ClauseKind::If) {
                code = format!("{{ (void)({}); {code} }}", condition.arguments[0].text);
            }
            self.walk(at + 1..first);
            self.edits.remove(at);
            self.edits.replace(first..end, &code);
            return Ok(end);
        }
        if let Some(&jump) = exits.first().filter(|_| opened.parts.iter().any(|part| part.has_end)) {
            let message =
                format!("`{}` cannot leave the `{name}` construct at line {}", source.text(jump), source.line(at));
            return Err(source.error(jump, message));
        }
        let mut levels = Vec::new();
        if let Governs::Loops { depth, force } = opened.governs {
            levels = loops::find(source, at + 1, depth, force, name)?;
            self.record_loop_variables(opened, &mut levels);
        }
        // Braces would hide what the statement declares, so they are added only where one statement must remain.
        let braced = !matches!(source.before(at), ";" | "{" | "}");
        let opening = self.opening(opened, at)?;
        if braced {
            self.edits.insert_before(at, "{", at);
        }
        let (attempt, handler) = self.exception_handler(opened, first).unwrap_or_default();
        self.edits.replace(at..at + 1, &(opening + attempt));
        if levels.is_empty() {
            self.walk(at + 1..end);
        } else if let Err(error) = self.loop_nest(opened, &levels, at + 1..end) {
            self.errors.push(error);
        }
        let ended = opened.parts.iter().rev().filter(|part| part.has_end);
        let closing = ended.fold(handler, |code, part| format!("{code}{}({}); ", marker::END, part.id));
        self.edits.insert_after(end - 1, &if braced { closing + "}" } else { closing });
        Ok(end)
    }

    /// What goes around the statement at `first`, so that an exception ends its `data` construct too.
    fn exception_handler(&self, opened: &Opened, first: usize) -> Option<(&'static str, String)> {
        let id = opened.parts.first()?.id;
        let declares_nothing = matches!(self.source.text(first), "{" | "for" | "while" | "do" | "if" | "switch");
        let is_call = self.source.is(first + 1, "(") && self.source.is(self.source.after(first + 1), ";");
        let is_data = matches!(self.builder.table.constructs[id].kind, Kind::Data { .. }) && !self.builder.in_compute();
        (is_data && self.source.has_exceptions && (declares_nothing || is_call))
            .then(|| (" try {", format!("}} catch (...) {{ {}({id}); throw; }} ", marker::UNWIND)))
    }

    /// The body declares each loop's variable anew, which makes it private. One that a lambda or a function may
    /// reach too needs a `private` item instead.
    fn record_loop_variables(&mut self, opened: &mut Opened, levels: &mut [loops::Level]) {
        let variables: Vec<_> = levels.iter().map(|level| level.variable.to_owned()).collect();
        for part in &mut opened.parts {
            let items = &mut self.builder.table.constructs[part.id].items;
            let pairs = items.drain(..).zip(part.items.drain(..));
            (*items, part.items) =
                pairs.filter(|(item, _)| item.role != Role::Private || !variables.contains(&item.text)).unzip();
        }
        for level in levels {
            level.is_shared = self.is_reached_by_callee(level) && self.builder.add_private(opened, level.variable);
        }
        self.builder.set_loop_variables(opened, variables);
    }
}
