//! The device code among a host procedure's statements: `!$cuf kernel do` loops, and the constructs of directives.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use gangway_directives::{
    ClauseKind, Diagnostic, Dialect, Directive, DirectiveKind, Language, leaf, parse, parse_openmp,
};

use super::Translation;
use super::attributes::{Memory, Runs};
use super::spelling::{chevrons, items, stream_and_bytes};
use crate::fortran::outline::ScopeId;
use crate::fortran::source::{Form, Statement};
use crate::fortran::syntax::Syntax;
use crate::fortran::text;

/// What [`super::enable_lines`] makes of `!$cuf`.
pub const SENTINEL: &str = "!cuf$";

/// Where a statement runs.
#[derive(Clone, Debug, Default)]
pub struct Side {
    pub is_device: bool,
    /// What the `host_data` constructs around it name.
    pub on_device: Vec<String>,
}

impl Translation<'_> {
    /// Gives each statement's side.
    pub(super) fn find_regions(&mut self) -> Vec<Side> {
        let side = |scope| Side { is_device: self.entities.runs(scope) != Runs::OnHost, ..Side::default() };
        let mut sides: Vec<Side> = self.places.iter().map(|place| place.scope.map(side).unwrap_or_default()).collect();
        for (index, statement) in self.statements.iter().enumerate() {
            let Some(scope) = self.places[index].scope else { continue };
            let region = if let Some(code) = statement.code.strip_prefix(SENTINEL) {
                self.kernel_loop(index, scope, code).map_err(|error| self.errors.push(error)).ok()
            } else if let Some(directive) = self.directive(statement).filter(|directive| !directive.end) {
                let extent = self.extent(index, &directive);
                if directive.kind == DirectiveKind::HostData {
                    let names = directive.clauses.iter().flat_map(|clause| &clause.variables);
                    let names: Vec<String> = names.map(|variable| text::squeeze(&variable.base)).collect();
                    sides[extent].iter_mut().for_each(|side| side.on_device.extend(names.iter().cloned()));
                    continue;
                }
                self.construct(index, scope, &directive, extent)
            } else {
                let is_concurrent =
                    matches!(self.places[index].syntax, Some(Syntax::Do(it)) if it.concurrent().is_some());
                self.places[index]
                    .close
                    .filter(|_| is_concurrent && self.options.do_concurrent)
                    .map(|close| index..=close)
            };
            region.into_iter().flatten().for_each(|inside| sides[inside].is_device = true);
        }
        sides
    }

    /// What is wrong with a directive is said when it is marked.
    fn directive(&self, Statement { form, text, span, .. }: &Statement) -> Option<Directive> {
        match form {
            Form::Directive(Dialect::OpenAcc) if self.options.openacc => {
                parse(text, Language::Fortran, span.clone()).ok()
            }
            Form::Directive(Dialect::OpenMp) if self.options.openmp_target => {
                parse_openmp(text, Language::Fortran, span.clone(), false).ok()?
            }
            _ => None,
        }
    }

    fn next_loop(&self, index: usize) -> Option<RangeInclusive<usize>> {
        let first = (index..self.statements.len()).find(|&next| self.statements[next].form == Form::Code)?;
        matches!(self.places[first].syntax, Some(Syntax::Do(_))).then_some(first..=self.places[first].close?)
    }

    /// The statements that a directive would govern.
    fn extent(&self, index: usize, directive: &Directive) -> RangeInclusive<usize> {
        let unit = self.places[index].scope.map(|scope| self.scope(self.scope(scope).unit));
        let last = unit.and_then(|unit| unit.contains.or(unit.end)).unwrap_or(index).max(index);
        match directive.kind {
            DirectiveKind::Routine if directive.subject.is_none() => return index..=last,
            kind if kind.has_loop() => return self.next_loop(index).unwrap_or(index..=index),
            kind if kind != DirectiveKind::HostData && !is_compute(directive) => return index..=index,
            _ => {}
        }
        let (mut depth, compute) = (0, directive.kind.compute());
        let is_end = |&next: &usize| {
            let is_alike = |other: &Directive| {
                other.kind == directive.kind || compute.is_some() && other.kind.compute() == compute
            };
            depth +=
                self.directive(&self.statements[next]).filter(is_alike).map_or(0, |it| if it.end { -1 } else { 1 });
            depth == 0
        };
        index..=(index..last).find(is_end).unwrap_or(last)
    }

    /// Gives the statements, if they are device code.
    fn construct(
        &mut self,
        index: usize,
        scope: ScopeId,
        directive: &Directive,
        extent: RangeInclusive<usize>,
    ) -> Option<RangeInclusive<usize>> {
        if !is_compute(directive) {
            return (directive.kind == DirectiveKind::Routine).then_some(extent);
        }
        let clauses = self.data_clauses(index, scope, extent.clone(), directive);
        if !clauses.is_empty() {
            // Ahead of the directive's own, since any after `device_type` would belong to that.
            let text = &self.statements[index].text;
            let at = ["device_type", "dtype"].iter().filter_map(|it| text.to_ascii_lowercase().find(it)).min();
            let (before, after) = text.split_at(at.unwrap_or(text.len()));
            let sentinel = if directive.dialect == Dialect::OpenMp { "omp" } else { "acc" };
            self.rewrite.at(index).replacement = Some(vec![format!("!${sentinel} {before}{clauses} {after}")]);
        }
        Some(extent)
    }

    /// The clauses that CUDA's data needs. A scalar would be `firstprivate`, and an assumed size is not known.
    fn data_clauses(&self, index: usize, scope: ScopeId, extent: RangeInclusive<usize>, own: &Directive) -> String {
        let inner =
            extent.clone().filter(|&inner| inner != index).filter_map(|it| self.directive(&self.statements[it]));
        let is_private = |kind: ClauseKind| matches!(kind, ClauseKind::Private | ClauseKind::FirstPrivate);
        let private = inner.flat_map(|it| it.clauses).filter(|clause| is_private(clause.kind));
        let named = own.clauses.iter().cloned().chain(private).flat_map(|clause| clause.variables);
        let mut done: BTreeSet<String> = named.map(|variable| variable.root).collect();
        let needs_all = own.clause(ClauseKind::Default).is_some();
        let mut clauses = String::new();
        for code in extent.map(|inner| &self.statements[inner]).filter(|it| it.form == Form::Code).map(|it| &it.code) {
            let mentions = self.whole_contents(scope, code).mentions;
            for (root, _) in mentions.iter().filter_map(|mention| text::name(mention.code)) {
                let Some(data) = self.entities.data(scope, root).filter(|_| done.insert(root.into())) else { continue };
                let is_indirect = data.symbol.allocatable || data.symbol.pointer;
                let [address, object] = match own.dialect {
                    Dialect::OpenMp => ["has_device_addr(", "map(tofrom:"],
                    _ => ["deviceptr(", "copy("],
                };
                match data.memory {
                    _ if data.symbol.constant => {}
                    Memory::Device if data.symbol.dummy && !is_indirect => clauses += &format!(" {address}{root})"),
                    Memory::Device | Memory::Managed if data.rank == 0 || needs_all => {
                        clauses += &format!(" {object}{root})")
                    }
                    _ => {}
                }
            }
        }
        clauses
    }

    /// `code` follows the sentinel. The loop's results cannot depend on its grid and block, so the schedule is Gangway's.
    fn kernel_loop(&mut self, index: usize, scope: ScopeId, code: &str) -> Result<RangeInclusive<usize>, Diagnostic> {
        let span = self.span(index);
        let error = |message: &str| Diagnostic::error(span.clone(), message);
        let rest = code.strip_prefix("kerneldo").ok_or_else(|| error("the only `!$cuf` directive is `kernel do`"))?;
        let (depth, rest) = text::group(rest).unwrap_or(("1", rest));
        let (configuration, whole) = chevrons(rest).filter(|_| rest.starts_with("<<<")).unwrap_or_default();
        let extent = self.next_loop(index).ok_or_else(|| error("`!$cuf kernel do` must be followed by a DO loop"))?;
        let (mut rest, mut reductions) = (&rest[whole.len()..], Vec::new());
        while !rest.is_empty() {
            let clause =
                ["reduction", "reduce"].iter().find_map(|it| text::keyword_group(rest.trim_start_matches(','), it));
            let (list, after) = clause.ok_or_else(|| error(&format!("`!$cuf kernel do` has no clause `{rest}`")))?;
            let (operator, names) = list.split_once(':').ok_or_else(|| error("a reduction needs an operator"))?;
            reductions.extend(items(names).into_iter().map(|name| (operator, name)));
            rest = after;
        }
        let found = self.reductions(scope, extent.clone());
        reductions.extend(
            found.into_iter().filter(|(_, name)| reductions.iter().all(|it| it.1 != *name)).collect::<Vec<_>>(),
        );

        let stream = stream_and_bytes(&items(configuration)).0;
        let stream = stream.map_or("gw__default_stream".into(), |stream| format!("0_8 + ({stream})"));
        let mut text = format!("parallel loop collapse({depth}) async(gw__queue({stream}))");
        text.extend(reductions.iter().map(|(operator, name)| format!(" reduction({operator}:{name})")));
        text += &self.data_clauses(index, scope, extent.clone(), &parse(&text, Language::Fortran, span.clone())?);
        self.rewrite.at(index).replacement = Some(vec![format!("!$acc {text}")]);
        let is_on_host = |name: &str| self.entities.data(scope, name).is_none_or(|data| data.memory != Memory::Device);
        if reductions.iter().any(|(_, name)| is_on_host(name)) {
            self.rewrite.at(*extent.end()).after.push(format!("if (gw__finish({stream}) == 0) continue"));
        }
        self.use_calls(scope);
        Ok(extent)
    }

    /// The scalars that a loop uses only to accumulate in, with their operators.
    fn reductions<'s>(&self, scope: ScopeId, extent: RangeInclusive<usize>) -> Vec<(&'s str, &'s str)>
    where
        Self: 's,
    {
        let statements: &'s [Statement] = self.statements;
        let codes = || statements[extent.clone()].iter().filter(|it| it.form == Form::Code).map(|it| it.code.as_str());
        let updates: Vec<(&str, &str)> = codes().filter_map(update).collect();
        let is_reduction = |&&(operator, name): &&(&str, &str)| {
            let own: Vec<&str> = updates.iter().filter(|it| it.1 == name).map(|it| it.0).collect();
            own.iter().all(|other| *other == operator)
                && codes().flat_map(text::names).filter(|word| *word == name).count() == 2 * own.len()
                && self.entities.data(scope, name).is_none_or(|data| data.rank == 0)
        };
        Vec::from_iter(updates.iter().filter(is_reduction).copied().collect::<BTreeSet<_>>())
    }
}

fn is_compute(directive: &Directive) -> bool {
    directive.kind.compute().is_some() || directive.kind.leaves() & leaf::TARGET != 0
}

/// The operator and the variable of a statement such as `s = s + x` or `if (c) m = max(x, m)`.
fn update(code: &str) -> Option<(&str, &str)> {
    let action = text::keyword_group(code, "if").map_or(code, |(_, action)| action);
    let (name, value) = text::assignment(action).filter(|(name, _)| text::is_name(name))?;
    for function in ["max", "min", "iand", "ior", "ieor", "dmax1", "dmin1", "amax1", "amin1"] {
        if let Some((list, "")) = text::keyword_group(value, function) {
            let operator = if function.ends_with('1') { &function[1..4] } else { function };
            return items(list).contains(&name).then_some((operator, name));
        }
    }
    let has = |marks: &[u8]| text::top_level(value).any(|(at, byte)| at > 0 && marks.contains(&byte));
    let is_operand = |operator: &str| {
        value.strip_prefix(name).is_some_and(|rest| rest.starts_with(operator))
            || value.strip_suffix(name).is_some_and(|rest| rest.ends_with(operator))
    };
    let operator = match () {
        () if is_operand(".or.") => ".or.",
        () if is_operand(".and.") && !value.contains(".or.") => ".and.",
        () if is_operand("+") || value.strip_prefix(name).is_some_and(|rest| rest.starts_with('-')) => "+",
        () if is_operand("*") && !is_operand("**") && !has(b"+-/") => "*",
        () => return None,
    };
    Some((operator, name))
}
