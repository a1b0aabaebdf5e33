//! OpenMP pragmas: those of target regions are taken, and the others stay for the host compiler.

use gangway_directives::{Diagnostic, Dialect, Directive, DirectiveKind, leaf, parse_openmp};

use super::routine::{attribute_place, unqualified};
use super::scope::head;
use super::source::{Pragma, Source, Tokens};
use super::writer::Writer;
use crate::lower::openmp::{absorb_teams, declare_target, declare_variant};
use crate::table::Kind;

impl Writer<'_> {
    /// Handles the pragma at `at` and all that it governs, and gives the token after that.
    pub fn openmp(&mut self, pragma: &Pragma, at: usize) -> Result<usize, Diagnostic> {
        if !self.builder.in_compute() {
            self.blocks_around_target = self.scopes.blocks().len();
        } else if !self.yields_to_openacc(pragma) && self.is_in_lambda() && !self.is_atomic(at) {
            // The lambda is a function that the construct calls, and Lift answers the host compiler's calls of libomp.
            self.builder.note_host_directive(pragma.text.as_deref().unwrap_or_default(), self.source.span(at));
            return Ok(at + 1);
        }
        if self.yields_to_openacc(pragma) || self.shares_statement_with_openacc(pragma, at) || self.asks_nothing(at) {
            self.edits.remove(at);
            return Ok(at + 1);
        }
        self.note_team_variables(pragma, at);
        let Some(mut directive) = self.read_openmp(at, self.builder.in_compute())? else {
            self.builder.note_host_directive(pragma.text.as_deref().unwrap_or_default(), self.source.span(at));
            return Ok(at + 1);
        };
        match directive.kind.leaves() {
            leaf::DECLARE_TARGET => return self.declare_target(&directive, at).map(|()| at + 1),
            leaf::DECLARE_MAPPER => {
                return self.mapper(&directive, pragma.text.as_deref().unwrap_or_default(), at).map(|()| at + 1);
            }
            leaf::DECLARE_VARIANT => return self.declare_variant(&directive, at).map(|()| at + 1),
            leaf::DECLARE_REDUCTION => {
                self.declare_reduction(&directive, at);
                return Ok(at + 1);
            }
            leaf::REQUIRES => {
                self.builder.require(&directive);
                return Ok(at + 1);
            }
            _ => {}
        }
        let body = (at + 1..).find(|&next| !self.source.is(next, "{")).unwrap_or(at + 1);
        if let Ok(Some(teams)) = self.read_openmp(body, true) {
            absorb_teams(&mut directive, &teams);
        }
        self.directive(&directive, at)
    }

    /// Whether a lambda has begun since the target region did.
    fn is_in_lambda(&self) -> bool {
        let source = self.source;
        let is_lambda_body = |&open: &usize| {
            let earlier = |&at: &usize| {
                at.checked_sub(1)
                    .map(|last| if matches!(source.text(last), ")" | "]") { source.partner(last) } else { last })
            };
            let ends_head = |at: usize| matches!(source.text(at), ";" | "{" | "}" | "," | "=") || source.is_pragma(at);
            let mut head = std::iter::successors(earlier(&open), earlier).take_while(|&at| !ends_head(at));
            let follows_operand = |at: usize| {
                matches!(source.before(at), ")" | "]") || source.is_word(at - 1) && source.before(at) != "return"
            };
            head.any(|at| source.is(at, "[") && !source.is(at + 1, "[") && !follows_operand(at))
        };
        self.scopes.blocks().iter().skip(self.blocks_around_target).any(is_lambda_body)
    }

    fn is_atomic(&self, at: usize) -> bool {
        matches!(self.read_openmp(at, true), Ok(Some(directive)) if directive.kind == DirectiveKind::Atomic)
    }

    pub fn asks_nothing(&self, at: usize) -> bool {
        matches!(self.read_openmp(at, self.builder.in_compute()), Ok(Some(directive)) if directive.name() == "nothing")
    }

    /// Records the static variables that an `allocate` directive gives each team a copy of.
    fn note_team_variables(&mut self, pragma: &Pragma, at: usize) {
        let (source, text) = (self.source, pragma.text.as_deref().unwrap_or_default());
        let is_for_teams = ["omp_pteam_mem_alloc", "omp_cgroup_mem_alloc"].iter().any(|name| text.contains(name));
        let Some(Ok(Some(directive))) =
            (is_for_teams && text.starts_with("allocate")).then(|| self.read_openmp(at, true))
        else {
            return;
        };
        for variable in directive.clauses.iter().flat_map(|clause| &clause.variables) {
            let declared = (0..at).rev().find(|&word| source.names(word, &variable.root) && source.declares(word));
            let is_static = declared.is_some_and(|word| source.mentions(head(source, word), "static"));
            if is_static || !self.scopes.in_function() {
                self.builder.table.team_variables.insert(variable.root.clone());
            }
        }
    }

    fn read_openmp(&self, at: usize, in_target: bool) -> Result<Option<Directive>, Diagnostic> {
        match self.source.pragma(at) {
            // The variants in `omp.h` are Lift's concern.
            Some(Pragma { text: Ok(text), .. }) if self.source.file(at).is_system && text.contains("variant") => {
                Ok(None)
            }
            Some(Pragma { dialect: Dialect::OpenMp, text: Ok(text) }) if self.options.openmp_target => {
                parse_openmp(text, self.source.language, self.source.span(at), in_target)
            }
            _ => Ok(None),
        }
    }

    /// Code that can be built with either set of directives has OpenMP's inside OpenACC's, where they do not apply.
    pub fn yields_to_openacc(&self, pragma: &Pragma) -> bool {
        let runs_on_device = |kind: &Kind| matches!(kind, Kind::Compute { .. } | Kind::Loop(_) | Kind::Atomic);
        pragma.dialect == Dialect::OpenMp
            && self.builder.enclosing().any(|outer| outer.dialect == Dialect::OpenAcc && runs_on_device(&outer.kind))
    }

    /// Whether an OpenMP directive needs the very loop or assignment that the OpenACC directive after it replaces.
    fn shares_statement_with_openacc(&self, pragma: &Pragma, at: usize) -> bool {
        let text = pragma.text.as_deref().unwrap_or_default();
        let mut words = text.split('(').next().unwrap_or(text).split(' ');
        words.any(|word| matches!(word, "for" | "simd" | "loop" | "distribute" | "taskloop" | "atomic"))
            && self.source.pragma(at + 1).is_some_and(|next| next.dialect == Dialect::OpenAcc)
    }

    fn declare_variant(&mut self, directive: &Directive, at: usize) -> Result<(), Diagnostic> {
        let source = self.source;
        let place = attribute_place(source, at + 1).unwrap_or(source.len());
        let parameters =
            source.outer(place..source.len()).find(|&it| source.is(it, "(") && source.before(it) != "__attribute__");
        let base = parameters.ok_or_else(|| source.error(at, "`declare variant` must be followed by a function"))?;
        let (routine, is_for_host) = declare_variant(directive, source.before(base), source.language)?;
        if !is_for_host {
            self.edits.remove(at);
        }
        routine.map_or(Ok(()), |routine| self.routine(&routine, at))
    }

    fn declare_target(&mut self, directive: &Directive, at: usize) -> Result<(), Diagnostic> {
        let source = self.source;
        let has_list = directive.clauses.iter().any(|clause| !clause.variables.is_empty());
        let mut code = String::new();
        if has_list {
            for directive in declare_target(directive, &|entry| is_function(source, unqualified(&entry.root), at)) {
                match directive.subject {
                    Some(_) => self.routine(&directive, at)?,
                    None if self.scopes.in_function() => {
                        return Err(source.error(at, "`declare target` for a variable must be outside functions"));
                    }
                    None => code += &self.outside_functions(&directive, at)?,
                }
            }
        } else if !directive.end {
            self.declare_target_starts.push(at);
        } else {
            let start = self.declare_target_starts.pop();
            let start =
                start.ok_or_else(|| source.error(at, "`end declare target` has no `declare target` before it"))?;
            code = self.declare_block(directive, start..at)?;
        }
        self.edits.replace(at..at + 1, &code);
        Ok(())
    }

    /// Makes routines of the functions in a `declare target` block, and gives the code that declares its variables.
    fn declare_block(&mut self, end: &Directive, block: Tokens) -> Result<String, Diagnostic> {
        let source = self.source;
        let routine = Directive { span: source.span(block.start), ..end.clone() };
        let mut variables = Vec::new();
        for (namespace, declaration) in declarations(source, block.clone(), "") {
            match attribute_place(source, declaration.start) {
                Some(place) => {
                    let index = self.builder.routine(&routine, None, &|_| None)?;
                    self.annotate(place, index);
                }
                None => {
                    variables.extend(declared_variables(source, declaration).map(|name| format!("{namespace}{name}")))
                }
            }
        }
        if variables.is_empty() {
            return Ok(String::new());
        }
        let text = format!("declare copyin({})", variables.join(","));
        let declare = gangway_directives::parse(&text, source.language, routine.span)?;
        self.outside_functions(&Directive { dialect: Dialect::OpenMp, ..declare }, block.end)
    }
}

/// Whether the name in the directive at `at` is a function's. Only a function is ever followed by a parameter list.
fn is_function(source: &Source, name: &str, at: usize) -> bool {
    let starts_value =
        |at| source.text(at).starts_with(|first: char| first.is_ascii_digit() || "-.\"'".contains(first));
    let has_parameters =
        |word: usize| source.is(word + 1, "(") && (!starts_value(word + 2) || source.is(word + 2, "..."));
    let mut earlier = source.outer(0..at).filter(|&word| source.names(word, name)).peekable();
    if earlier.peek().is_some() {
        return earlier.any(has_parameters);
    }
    // It is in a namespace, or in the parentheses of a pointer's declarator, or is declared later.
    let declaration = (0..at).rev().find(|&word| source.is(word, name) && source.declares(word));
    let first = || (0..at).find(|&word| source.names(word, name));
    declaration.or_else(first).is_none_or(has_parameters)
}

/// The user's declarations among `tokens`, each with the namespaces that it is in.
fn declarations(source: &Source, tokens: Tokens, namespace: &str) -> Vec<(String, Tokens)> {
    const LONGEST_QUALIFIER: usize = 1000;
    let (mut found, mut start) = (Vec::new(), source.skip_pragmas(tokens.start));
    for at in source.outer(tokens) {
        let is_block = source.is(at, "{");
        let is_namespace = source.is(start, "namespace") || source.is(start, "extern") && at == start + 2;
        if is_block && is_namespace && namespace.len() < LONGEST_QUALIFIER {
            let name = if source.is(start, "extern") || at == start + 1 {
                " ".into()
            } else {
                source.spell(start + 1..at) + "::"
            };
            found.extend(declarations(source, source.inside(at), &format!("{namespace}{name}")));
        } else if source.is(at, ";")
            || is_block && !source.is(source.after(at), ";") && attribute_place(source, start).is_some()
        {
            found.extend((start < at && !source.file(start).is_system).then(|| (namespace.to_owned(), start..at)));
        } else {
            continue;
        }
        start = source.skip_pragmas(source.after(at));
    }
    found
}

/// The variables of a declaration that have storage which the device needs.
fn declared_variables<'a>(source: &'a Source<'a>, declaration: Tokens) -> impl Iterator<Item = &'a str> {
    let has_none = |at| matches!(source.text(at), "typedef" | "using" | "template" | "constexpr" | "namespace");
    let is_tag = |at| matches!(source.text(at), "struct" | "class" | "union" | "enum");
    let mut specifiers = source.outer(declaration.clone()).take_while(|&at| !source.is(at, "="));
    let members = specifiers.any(is_tag).then(|| specifiers.find(|&at| source.is(at, "{"))).flatten();
    let start = members.map_or(declaration.start, |open| source.after(open));
    let declarators = if source.outer(declaration.clone()).any(has_none) {
        Vec::new()
    } else {
        source.split(start..declaration.end, ",")
    };
    declarators.into_iter().filter_map(move |declarator| {
        let mut words = source.outer(declarator).take_while(|&at| !source.is(at, "="));
        let ends_declarator = |at| matches!(source.text(at), "=" | "[" | "," | ";" | "{" | "__attribute__");
        let name = words
            .find(|&at| source.is_word(at) && ends_declarator(at + 1) && !is_tag(at - 1) && !source.is(at - 1, "<"))?;
        let is_unsized = source.is(name + 1, "[") && source.is(name + 2, "]") && source.is(name + 3, ";");
        (!is_unsized).then(|| source.text(name))
    })
}
