//! OpenMP directives: those of target regions are taken, and the others stay for Flang.

use gangway_directives::{Diagnostic, Dialect, Directive, Language, Variable, leaf, parse_openmp};

use super::source::{Form, Statement};
use super::walk::Walk;
use crate::lower::openmp::{absorb_teams, declare_target, declare_variant};
use crate::table::{Construct, Kind};

impl Walk<'_> {
    pub(super) fn openmp(&mut self, index: usize) -> Result<(), Diagnostic> {
        // Code that can be built with either set of directives has OpenMP's among OpenACC's, where they do not apply.
        let is_foreign =
            |outer: &Construct| outer.dialect != Dialect::OpenMp && matches!(outer.kind, Kind::Compute { .. });
        let precedes_openacc = self.options.openacc
            && self.needs_its_statement(index, "")
            && self.statements.get(index + 1).is_some_and(|next| next.form == Form::Directive(Dialect::OpenAcc));
        if precedes_openacc || self.builder.enclosing().any(is_foreign) || self.rewrite.is_replaced(index) {
            self.ignore_openmp(index);
            return Ok(());
        }
        let Statement { code, span, .. } = &self.statements[index];
        let mut directive = self.read_openmp(index, self.builder.in_compute())?;
        if code.starts_with("beginmetadirective") {
            self.metadirectives.push(directive.clone());
        } else if code.starts_with("endmetadirective") {
            let end =
                |begun: Directive| Directive { end: begun.kind.leaves() != leaf::IDLE, span: span.clone(), ..begun };
            directive = self.metadirectives.pop().flatten().map(end);
        }
        let Some(mut directive) = directive else {
            self.builder.note_host_directive(code, span.clone());
            return Ok(());
        };
        if directive.kind.leaves() == leaf::DECLARE_REDUCTION {
            self.declare_reduction(&directive, index);
            return Ok(());
        } else if directive.kind.leaves() == leaf::DECLARE_VARIANT {
            return self.declare_variant(&directive, index);
        }
        if directive.kind.leaves() == leaf::REQUIRES {
            self.builder.require(&directive);
            // Flang needs only the memory order, and would hold the rest against every module without it.
            if !directive.clauses.iter().any(|clause| clause.name == "atomic_default_mem_order") {
                self.rewrite.at(index).replacement = Some(Vec::new());
            }
            return Ok(());
        }
        self.rewrite.at(index).replacement = Some(Vec::new());
        if directive.kind.leaves() == leaf::DECLARE_MAPPER {
            return self.mapper(directive, index);
        }
        if directive.kind.leaves() == leaf::DECLARE_TARGET {
            let declarations = declare_target(&directive, &|entry| self.is_procedure(entry, index));
            return declarations.into_iter().try_for_each(|declaration| self.directive(declaration, index));
        }
        if let Ok(Some(teams)) = self.read_openmp(index + 1, true) {
            absorb_teams(&mut directive, &teams);
        }
        self.directive(directive, index)
    }

    fn declare_variant(&mut self, directive: &Directive, index: usize) -> Result<(), Diagnostic> {
        let named =
            directive.subject.as_deref().and_then(|subject| subject.split_once(':')).map(|(base, _)| base.trim());
        let base = named.or(self.unit(index).map(|unit| &self.names.scopes[unit].name[..])).unwrap_or_default();
        let (routine, is_for_host) = declare_variant(directive, base, Language::Fortran)?;
        if !is_for_host {
            self.rewrite.at(index).replacement = Some(Vec::new());
        }
        routine.map_or(Ok(()), |routine| self.directive(routine, index))
    }

    fn read_openmp(&self, index: usize, in_target: bool) -> Result<Option<Directive>, Diagnostic> {
        match self.statements.get(index) {
            Some(Statement { form: Form::Directive(Dialect::OpenMp), text, span, .. })
                if self.options.openmp_target =>
            {
                parse_openmp(text, Language::Fortran, span.clone(), in_target)
            }
            _ => Ok(None),
        }
    }

    fn is_procedure(&self, entry: &Variable, index: usize) -> bool {
        let Some(unit) = self.unit(index).filter(|_| !entry.common) else { return false };
        self.names.scopes[unit].name == entry.root
            || self.names.find(unit, &entry.root).is_none_or(|found| found.symbol.procedure)
    }

    /// Drops the OpenMP directive, and its `end`, that governs the same statements as the OpenACC one at `directive`.
    pub(super) fn unshare(&mut self, directive: usize, first: usize, last: usize) {
        if self.statements[directive].form != Form::Directive(Dialect::OpenAcc) {
            return;
        }
        let shared = (directive.saturating_sub(1)..first).find(|&index| self.needs_its_statement(index, ""));
        let Some(shared) = shared else { return };
        let mut after =
            (last + 1..last + 3).take_while(|&i| self.statements.get(i).is_some_and(|s| s.form != Form::Code));
        let end = after.find(|&index| self.needs_its_statement(index, "end"));
        self.ignore_openmp(shared);
        end.into_iter().for_each(|index| self.ignore_openmp(index));
    }

    /// Whether it is an OpenMP directive that, after `prefix`, is for one loop or assignment.
    fn needs_its_statement(&self, index: usize, prefix: &str) -> bool {
        let Statement { form, code, .. } = &self.statements[index];
        let name = code.strip_prefix(prefix).filter(|_| *form == Form::Directive(Dialect::OpenMp)).unwrap_or("");
        let name = ["target", "teams", "parallel"].iter().fold(name, |name, word| name.trim_start_matches(word));
        ["do", "simd", "loop", "taskloop", "distribute", "atomic"].iter().any(|word| name.starts_with(word))
    }

    fn ignore_openmp(&mut self, index: usize) {
        let Statement { span, code, .. } = &self.statements[index];
        if self.rewrite.at(index).replacement.replace(Vec::new()).is_none() && !code.starts_with("end") {
            let message = "this OpenMP directive is ignored, since another construct governs the same statements";
            self.builder.warnings.push(Diagnostic::warning(span.clone(), message));
        }
    }
}
