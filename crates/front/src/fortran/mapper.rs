//! Writes the procedure of a `declare mapper`, inside the scope that declares it.

use gangway_directives::{Diagnostic, Directive};

use super::outline::{Scope, ScopeKind};
use super::rewrite::USE_MARKERS;
use super::walk::{Walk, error};
use super::{module_file, text};
use crate::lower::openmp::mappers::split_subject;

impl Walk<'_> {
    pub(super) fn mapper(&mut self, mut directive: Directive, index: usize) -> Result<(), Diagnostic> {
        let subject = text::squeeze(directive.subject.as_deref().unwrap_or_default());
        let (identifier, declaration) = split_subject(&subject);
        let Some((ty, variable)) = declaration.split_once("::") else {
            return Err(error(&directive, "needs a type and a variable, as in `(grid :: g)`"));
        };
        let ty = text::keyword_group(ty, "type").map_or(ty, |(name, _)| name);
        let id = self.unit(index).ok_or_else(|| error(&directive, "must be inside a module or a procedure"))?;
        let scope = &self.names.scopes[id];
        let Scope { kind, contains, host, end: Some(end), .. } = *scope else {
            return Err(error(&directive, "is in a program unit that has no `end` statement"));
        };
        if host.is_some_and(|host| !self.names.scopes[host].is_module()) {
            return Err(error(&directive, "cannot be in an internal procedure").with_help("move it to the host"));
        }
        directive.subject = Some(variable.to_owned());
        let (span, opened) = (&directive.span, self.builder.open(&directive, &|_| None)?);
        let procedure = format!("gw__mapper_{}", opened.parts[0].id);
        let lines = (!scope.is_module()).then(|| span.line..=self.span(end).line);
        let mapper = self.builder.add_mapper(&opened, identifier, ty.to_owned(), lines);
        if kind == ScopeKind::Module {
            self.rewrite.at(contains.unwrap_or(end)).declarations.push((span.clone(), format!("private :: {procedure}")));
            self.record(id, span, &module_file::mapper_record(&mapper, &format!("_QM{}P{procedure}", scope.name)));
        } else if let Some(start) = self.first_executable(id).filter(|_| !scope.is_module()) {
            // Flang drops an internal procedure that nothing names.
            self.rewrite.insert_before(start, span, [format!("if (.false.) call {procedure}()")]);
        }
        let mut lines = vec![
            format!("pure subroutine {procedure}({variable})"),
            USE_MARKERS.into(),
            format!("type({ty}), optional, intent(in) :: {variable}"),
        ];
        lines.extend(self.opening(&opened, id));
        lines.push("end subroutine".into());
        self.start_procedures(id, end, span);
        self.rewrite.at(end).mappers.extend(lines.into_iter().map(|line| (span.clone(), line)));
        Ok(())
    }
}
