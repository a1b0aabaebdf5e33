//! Slips in clauses that other compilers let pass, and what the programs that have them mean.

use gangway_directives::{ClauseKind as C, Diagnostic, Dialect, Directive, Subscript, Variable};

use super::outline::ScopeId;
use super::text;
use super::walk::Walk;

impl Walk<'_> {
    pub(super) fn forgive_slips(&mut self, directive: &mut Directive, scope: ScopeId) {
        let span = directive.span.clone();
        for clause in directive.clauses.iter_mut().filter(|_| directive.dialect == Dialect::OpenAcc) {
            for condition in clause.arguments.iter_mut().filter(|_| clause.kind == C::If) {
                if let Some(restated) = self.with_associated(&condition.text, scope) {
                    let message = "`allocated` of a pointer is taken for `associated`";
                    self.builder.warnings.push(Diagnostic::warning(span.at_word("allocated"), message));
                    condition.text = restated;
                }
            }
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

    fn with_associated(&self, condition: &str, scope: ScopeId) -> Option<String> {
        let code = text::squeeze(condition);
        let is_of_pointer = |&(at, word): &(usize, &str)| {
            let argument = text::group(&code[at + word.len()..]).map_or("", |(inside, _)| inside);
            let is_pointer = match text::split(argument, b'%')[..] {
                [_, .., component] => {
                    self.components(component).any(|it| it.pointer)
                        && !self.components(component).any(|it| it.allocatable)
                }
                _ => self.names.symbol(scope, argument).pointer,
            };
            !code[..at].ends_with(text::is_name_character) && is_pointer
        };
        let places: Vec<(usize, &str)> = code.match_indices("allocated").filter(is_of_pointer).collect();
        let restate = |mut restated: String, &(at, word): &(usize, &str)| {
            restated.replace_range(at..at + word.len(), "gw__associated");
            restated
        };
        (!places.is_empty()).then(|| places.iter().rev().fold(code.clone(), restate))
    }
}
