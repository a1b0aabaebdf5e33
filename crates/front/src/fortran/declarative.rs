//! `routine` and `declare`, which stand among declarations.

use gangway_directives::{ClauseKind, Diagnostic, Dialect, Directive, Span};

use super::module_file;
use super::outline::{Scope, ScopeId, ScopeKind};
use super::rewrite::USE_MARKERS;
use super::source::Form;
use super::syntax::Syntax;
use super::walk::{Walk, error};
use crate::table::Name;

impl Walk<'_> {
    pub(super) fn routine(&mut self, directive: &Directive, index: usize, scope: ScopeId) -> Result<(), Diagnostic> {
        let names = self.names;
        // Other compilers take one that stands just above a procedure for that procedure's.
        let next = self.places.get(self.next_statement(index)).filter(|_| directive.subject.is_none());
        let below = next.filter(|next| matches!(next.syntax, Some(Syntax::Procedure(_)))).and_then(|next| next.scope);
        let scope = below.unwrap_or(scope);
        let unit_id = names.scopes[scope].unit;
        let unit = &names.scopes[unit_id];
        let is_procedure = matches!(unit.kind, ScopeKind::Procedure | ScopeKind::InterfaceBody);
        let name = match &directive.subject {
            Some(subject) if !is_procedure || *subject != unit.name => names.procedure_name(scope, subject),
            _ if is_procedure => {
                self.routines.insert(unit_id);
                Name { module: unit.module.clone(), name: unit.name.clone() }
            }
            _ => {
                let help = "put it after the `subroutine` or `function` statement, or write `routine(name)`";
                return Err(error(directive, "names no procedure and is not inside one").with_help(help));
            }
        };
        let number = self.builder.routine(directive, Some(name.clone()), &|name| names.constant(scope, name))?;
        // What a procedure says of others holds only for its own calls.
        let module = if self.routines.contains(&unit_id) && name.name == unit.name { unit.host } else { Some(unit_id) };
        if let Some(module) = module {
            self.record(
                module,
                &directive.span,
                &module_file::routine_record(&self.builder.table.routines[number], &name),
            );
        }
        Ok(())
    }

    /// Stores a record for the users of `scope`, if it is a module.
    pub(super) fn record(&mut self, scope: ScopeId, span: &Span, record: &str) {
        let scope = &self.names.scopes[scope];
        if let Some(place) = scope.contains.or(scope.end).filter(|_| scope.kind == ScopeKind::Module) {
            self.records += 1;
            self.rewrite.at(place).declarations.push((span.clone(), module_file::declaration(self.records, record)));
        }
    }

    pub(super) fn declare(&mut self, mut directive: Directive, index: usize, id: ScopeId) -> Result<(), Diagnostic> {
        let scope = &self.names.scopes[id];
        match scope.kind {
            ScopeKind::Module | ScopeKind::Submodule => {
                // Routines may use the variable, and the program maps it: that is `link`.
                for clause in directive.clauses.iter_mut().filter(|clause| clause.kind == ClauseKind::Present) {
                    let message = "`present` is not standard in a module's `declare`, and is taken for `link`";
                    self.builder.warnings.push(Diagnostic::warning(directive.span.at_word(clause.name), message));
                    clause.kind = ClauseKind::Link;
                }
                return self.declare_global(&directive, id).map(drop);
            }
            // These have no executable part, and often share an included file with the procedures that do.
            ScopeKind::BlockData | ScopeKind::InterfaceBody => return Ok(()),
            ScopeKind::Construct => {
                return Err(error(&directive, "cannot be inside a construct").with_help("use a `data` construct"));
            }
            ScopeKind::Program | ScopeKind::Procedure => {}
        }
        let Some(start) = self.first_executable(id).filter(|&start| index < start) else {
            return Err(error(&directive, "must come before the executable statements"));
        };
        let global = self.take_globals(&mut directive, id);
        if has_variables(&global) {
            if scope.host.is_some_and(|host| !self.names.scopes[host].is_module()) {
                let help = "move the variable and the directive to a module";
                return Err(
                    error(&global, "cannot name a saved or common variable in an internal procedure").with_help(help)
                );
            }
            // Flang drops an internal procedure that nothing names.
            let procedure = self.declare_global(&global, id)?;
            self.rewrite.insert_before(start, &global.span, [format!("if (.false.) call {procedure}()")]);
        }
        if has_variables(&directive) {
            if scope.has_entry {
                return Err(
                    error(&directive, "cannot be in a procedure with `entry`").with_help("use a `data` construct")
                );
            }
            let opened = self.open(&directive, id)?;
            self.builder.close(&opened, scope.contains.or(scope.end).map_or(0, |end| self.span(end).line));
            self.rewrite.insert_before(start, &directive.span, self.opening(&opened, id));
        }
        Ok(())
    }

    /// Moves the variables that outlive the procedure to a directive of their own.
    fn take_globals(&self, directive: &mut Directive, id: ScopeId) -> Directive {
        let scope = &self.names.scopes[id];
        let is_global = |name: &str| {
            scope.symbols.declared.get(name).is_some_and(|symbol| {
                let saved = symbol.saved || scope.symbols.save_all && !symbol.dummy && !symbol.automatic;
                symbol.in_common || saved && scope.kind == ScopeKind::Procedure
            })
        };
        let mut global = Directive { clauses: Vec::new(), warnings: Vec::new(), ..directive.clone() };
        for clause in &mut directive.clauses {
            if matches!(
                clause.kind,
                ClauseKind::Create | ClauseKind::CopyIn | ClauseKind::DeviceResident | ClauseKind::Link
            ) {
                let variables = clause.variables.extract_if(.., |variable| is_global(&variable.root)).collect();
                global.clauses.push(gangway_directives::Clause { variables, ..clause.clone() });
            }
        }
        global
    }

    /// Puts the markers in a procedure inside the scope, where private variables are seen too. Gives its name.
    /// All of a scope's directives share one, since each procedure costs Flang time for every variable around it.
    fn declare_global(&mut self, directive: &Directive, id: ScopeId) -> Result<String, Diagnostic> {
        let Scope { kind, contains, end, .. } = self.names.scopes[id];
        let end = end.ok_or_else(|| error(directive, "is in a program unit that has no `end` statement"))?;
        let span = &directive.span;
        let opened = self.builder.declare_global(directive)?;
        let procedure = format!("gw__declare_{id}");
        let is_first = self.rewrite.at(end).procedures.pop().is_none();
        if kind == ScopeKind::Module {
            let private = (span.clone(), format!("private :: {procedure}"));
            self.rewrite.at(contains.unwrap_or(end)).declarations.extend(is_first.then_some(private));
            for variable in opened.parts.iter().flat_map(|part| &part.items) {
                let name = self.names.variable_name(id, &variable.root);
                self.record(id, span, &module_file::declared_record(&name));
                self.builder.table.declared.push(name);
            }
        }
        let mut lines =
            if is_first { vec![format!("pure subroutine {procedure}()"), USE_MARKERS.into()] } else { Vec::new() };
        lines.extend(self.opening(&opened, id));
        lines.push("end subroutine".into());
        self.start_procedures(id, end, span);
        self.rewrite.at(end).procedures.extend(lines.into_iter().map(|line| (span.clone(), line)));
        Ok(procedure)
    }

    /// Gives a scope a `contains` statement, unless it has one.
    pub(super) fn start_procedures(&mut self, id: ScopeId, end: usize, span: &Span) {
        let edit = self.rewrite.at(end);
        if self.names.scopes[id].contains.is_none() && edit.openmp_procedures.is_empty() {
            // A jump to the `end` statement cannot pass `contains`.
            (edit.takes_label, edit.drops_label) = (self.statements[end].label, true);
            edit.openmp_procedures.push((span.clone(), "contains".into()));
        }
    }

    pub(super) fn first_executable(&self, id: ScopeId) -> Option<usize> {
        const DECLARATIVE: [&str; 4] = ["routine", "declare", "threadprivate", "requires"];
        (self.names.scopes[id].after_declarations..self.statements.len()).find(|&index| {
            let code = &self.statements[index].code;
            match (self.statements[index].form, self.places[index].syntax) {
                (Form::Directive(Dialect::OpenAcc | Dialect::OpenMp), _) => {
                    !DECLARATIVE.iter().any(|w| code.starts_with(w))
                }
                (_, None | Some(Syntax::Specification)) => false,
                (_, Some(Syntax::Assignment)) => !self.names.is_statement_function(code, id),
                _ => true,
            }
        })
    }
}

fn has_variables(directive: &Directive) -> bool {
    directive.clauses.iter().any(|clause| !clause.variables.is_empty())
}
