//! Slips in clauses that other compilers let pass, and what the programs that have them mean.

use gangway_directives::{Clause, ClauseKind as C, Diagnostic, Dialect, Directive, Subscript, Variable};

use super::outline::ScopeId;
use super::source::{Form, Statement};
use super::text;
use super::walk::Walk;

impl Walk<'_> {
    pub(super) fn forgive_slips(&mut self, directive: &mut Directive, scope: ScopeId) {
        let span = directive.span.clone();
        self.forgive_stray_name(directive, scope);
        for clause in directive.clauses.iter_mut().filter(|_| directive.dialect == Dialect::OpenAcc) {
            let maps = matches!(clause.kind, C::Copy | C::CopyIn | C::CopyOut | C::Create | C::Present | C::Delete);
            for variable in &mut clause.variables {
                // The last element alone is often what is wanted of an update.
                let is_known = self.extents.contains(&variable.text);
                let is_update = matches!(clause.kind, C::UpdateSelf | C::UpdateDevice);
                if !(maps && self.repeats_extents(variable, scope) || is_update && is_known) {
                    continue;
                }
                if self.extents.insert(variable.text.clone()) && self.extents.len() == 1 {
                    let message =
                        format!("`{}` is taken for all of the array, as are later items like it", variable.text);
                    let warning = Diagnostic::warning(span.at_word(&variable.root), message);
                    self.builder
                        .warnings
                        .push(warning.with_help("the standard takes it for one element: write the bare name"));
                }
                (variable.text, variable.subscripts) = (variable.root.clone(), Vec::new());
            }
        }
    }

    /// The directive's code, if it has a `reduction` with no operator, and the loop shows which is meant.
    pub(super) fn with_reduction_operator(&mut self, index: usize) -> Option<String> {
        const CLAUSE: &str = "reduction";
        let Statement { code, span, .. } = &self.statements[index];
        let (list, rest) = code.match_indices(CLAUSE).find_map(|(at, _)| {
            text::keyword_group(&code[at..], CLAUSE).filter(|(list, _)| text::find(list, b':').is_none())
        })?;
        let first = self.next_statement(index);
        let body = &self.statements[first..self.places.get(first)?.close?];
        let names = text::split(list, b',');
        let mut operators = body.iter().filter_map(|statement| {
            let action = text::keyword_group(&statement.code, "if").map_or(&*statement.code, |(_, action)| action);
            let (left, right) = text::assignment(action)?;
            names.contains(&text::name(left)?.0).then(|| operator_of_update(left, right))
        });
        let operator = operators.next()??;
        operators.all(|other| other == Some(operator)).then(|| {
            let message = format!("`reduction` has no operator, so it gets the loop's `{operator}`");
            self.builder.warnings.push(Diagnostic::warning(span.at_word(CLAUSE), message));
            format!("{}{operator}:{list}){rest}", &code[..code.len() - rest.len() - list.len() - ")".len()])
        })
    }

    /// With implicit typing, a name that was left behind in an `update` is a new variable, which is on no device.
    fn forgive_stray_name(&mut self, directive: &mut Directive, scope: ScopeId) {
        let is_mentioned = |name: &str| {
            let others = self.statements.iter().filter(|statement| statement.form != Form::Comment);
            others.filter(|it| text::names(&it.text).any(|word| word.eq_ignore_ascii_case(name))).nth(1).is_some()
        };
        let is_stray = |item: &&Variable| {
            text::is_name(&item.text) && self.names.find(scope, &item.root).is_none() && !is_mentioned(&item.root)
        };
        let updates = directive.clauses.iter().filter(|it| matches!(it.kind, C::UpdateSelf | C::UpdateDevice));
        let stray = updates.flat_map(|clause| &clause.variables).find(is_stray);
        if let Some(Variable { root, .. }) = stray.filter(|_| directive.dialect == Dialect::OpenAcc) {
            let message = format!("`{root}` is neither declared nor used, so this `update` skips what is not present");
            self.builder.warnings.push(Diagnostic::warning(directive.span.at_word(root), message));
            directive.clauses.push(Clause {
                kind: C::IfPresent,
                name: "if_present",
                modifiers: Vec::new(),
                variables: Vec::new(),
                arguments: Vec::new(),
                device_types: Vec::new(),
            });
        }
    }

    /// Whether an item is one element of an array of numbers, written as the array is declared or allocated.
    fn repeats_extents(&self, variable: &Variable, scope: ScopeId) -> bool {
        let is_element = variable.subscripts.iter().all(|each| matches!(each, Subscript::Index(_)));
        let found = self.names.find(scope, &variable.root).filter(|found| found.symbol.number && is_element);
        let code = text::squeeze(&variable.text);
        let (Some(found), Some((bounds, ""))) = (found, text::keyword_group(&code, &variable.root)) else {
            return false;
        };
        let allocates = |code_there: &str| {
            text::keyword_group(code_there, "allocate")
                .is_some_and(|(list, _)| text::split(list, b',').contains(&&*code))
        };
        // An array that is declared `a(1)` is a larger one in disguise.
        bounds != "1"
            && (self.names.scopes[found.scope]
                .symbols
                .bounds
                .get(found.name)
                .is_some_and(|declared| declared == bounds)
                || self.statements.iter().any(|statement| allocates(&statement.code)))
    }
}

fn operator_of_update(left: &str, right: &str) -> Option<&'static str> {
    let is_extreme = |name: &&str| matches!(text::keyword_group(right, name), Some((_, "")));
    let is_sum = right.strip_prefix(left).is_some_and(|rest| rest.starts_with(['+', '-']));
    ["max", "min"].into_iter().find(is_extreme).or(is_sum.then_some("+"))
}
