//! The procedures that OpenMP's `declare mapper` and `declare reduction` become, inside the scope that declares them.

use std::ops::RangeInclusive;

use gangway_directives::{Diagnostic, Directive, Span};

use super::outline::{ScopeId, ScopeKind};
use super::rewrite::USE_MARKERS;
use super::walk::{Walk, error};
use super::{module_file, text};
use crate::lower::openmp::mappers::split_subject;
use crate::lower::openmp::reducers::Declared;
use crate::table::Reducer;

impl Walk<'_> {
    pub(super) fn mapper(&mut self, mut directive: Directive, index: usize) -> Result<(), Diagnostic> {
        let subject = text::squeeze(directive.subject.as_deref().unwrap_or_default());
        let (identifier, declaration) = split_subject(&subject);
        let Some((ty, variable)) = declaration.split_once("::") else {
            return Err(error(&directive, "needs a type and a variable, as in `(grid :: g)`"));
        };
        let ty = text::keyword_group(ty, "type").map_or(ty, |(name, _)| name);
        let misplaced = || error(&directive, "must be in a module, a program or a procedure");
        let (id, lines) = self.home(index).ok_or_else(misplaced)?;
        directive.subject = Some(variable.to_owned());
        let (span, opened) = (&directive.span, self.builder.open(&directive, &|_| None)?);
        let procedure = format!("gw__mapper_{}", opened.parts[0].id);
        let mapper = self.builder.add_mapper(&opened, identifier, ty.to_owned(), lines);
        let symbol = format!("_QM{}P{procedure}", self.names.scopes[id].name);
        self.record(id, span, &module_file::mapper_record(&mapper, &symbol));
        let mut body = vec![USE_MARKERS.into(), format!("type({ty}), optional, intent(in) :: {variable}")];
        body.extend(self.opening(&opened, id));
        self.add_procedure(id, span, (&procedure, variable), body);
        Ok(())
    }

    pub(super) fn declare_reduction(&mut self, directive: &Directive, index: usize) {
        let Some((id, lines)) = self.home(index) else { return };
        self.reducers.extend(self.builder.declare_reduction(directive, lines).map(|declared| (declared, id, index)));
    }

    pub(super) fn write_reducers(&mut self) {
        for (declared, id, index) in std::mem::take(&mut self.reducers) {
            if self.builder.uses_reducer(&declared) {
                self.write_reducer(&declared, id, self.span(index));
                // Flang cannot compile most of them, and the host's own reductions may not need it.
                let clause = format!("reduction({}:", declared.reducer.identifier);
                let is_on_host = |other: usize| {
                    other != index && self.statements[other].code.contains(&clause) && !self.rewrite.is_replaced(other)
                };
                if !(0..self.statements.len()).any(is_on_host) {
                    self.rewrite.at(index).replacement = Some(Vec::new());
                }
            }
        }
    }

    fn write_reducer(&mut self, declared: &Declared, id: ScopeId, span: &Span) {
        const INTRINSIC: [&str; 6] = ["integer", "real", "complex", "logical", "doubleprecision", "type"];
        for (index, ty) in declared.types.iter().map(|ty| text::squeeze(ty)).enumerate() {
            let is_whole = text::name(&ty).is_some_and(|(name, _)| INTRINSIC.contains(&name));
            let ty = if is_whole { ty } else { format!("type({ty})") };
            let steps = [
                (Reducer::START, "omp_priv, omp_orig", declared.initialiser.as_deref()),
                (Reducer::COMBINE, "omp_out, omp_in", Some(&declared.combiner[..])),
            ];
            for (step, dummies, action) in steps {
                let mut body = vec![format!("{ty}, optional :: {dummies}")];
                // This gives it its default values.
                body.extend(action.is_none().then(|| "intent(out) :: omp_priv".to_owned()));
                body.extend(
                    action
                        .map(text::squeeze)
                        .map(|it| if text::assignment(&it).is_some() { it } else { format!("call {it}") }),
                );
                self.add_procedure(id, span, (&declared.function(step, index), dummies), body);
            }
        }
    }

    /// The scope that can hold a directive's procedures, and the directive's reach unless it is in a module.
    fn home(&self, index: usize) -> Option<(ScopeId, Option<RangeInclusive<u32>>)> {
        let (id, scopes) = (self.unit(index)?, &self.names.scopes);
        let lines = self.span(index).line..=self.span(scopes[id].end?).line;
        let host = scopes[id].host.filter(|&host| !scopes[host].is_module());
        Some((host.unwrap_or(id), (!scopes[id].is_module()).then_some(lines)))
    }

    /// Its dummies must be optional.
    fn add_procedure(&mut self, id: ScopeId, span: &Span, (name, dummies): (&str, &str), body: Vec<String>) {
        let scope = &self.names.scopes[id];
        let Some(end) = scope.end else { return };
        if scope.kind == ScopeKind::Module {
            self.rewrite
                .at(scope.contains.unwrap_or(end))
                .declarations
                .push((span.clone(), format!("private :: {name}")));
        } else if let Some(start) = self.first_executable(id).filter(|_| !scope.is_module()) {
            // Flang drops an internal procedure that nothing names.
            self.rewrite.insert_before(start, span, [format!("if (.false.) call {name}()")]);
        }
        self.start_procedures(id, end, span);
        let lines = [format!("subroutine {name}({dummies})")].into_iter().chain(body).chain(["end subroutine".into()]);
        self.rewrite.at(end).openmp_procedures.extend(lines.map(|line| (span.clone(), line)));
    }
}
