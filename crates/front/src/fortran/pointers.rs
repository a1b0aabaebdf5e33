//! Lets `allocated` ask about a pointer, as nvfortran does.

use gangway_directives::Diagnostic;

use super::cuda::spelling::respell;
use super::module_file::{self, ReadModule};
use super::names::Names;
use super::outline::{ScopeId, outline};
use super::source::{Form, Statement};
use super::text;
use crate::table::Table;

const INQUIRY: &str = "allocated";

/// Restates each such call as `associated`, and gives a warning for the first.
pub fn allow_allocated(statements: &mut [Statement], read_module: &mut ReadModule) -> Option<Diagnostic> {
    let asks = |statement: &Statement| statement.form == Form::Code && statement.code.contains(INQUIRY);
    let span = statements.iter().find(|statement| asks(statement))?.span.clone();
    let mut scopes = Vec::new();
    let places: Vec<Option<ScopeId>> = outline(statements, &mut scopes).iter().map(|place| place.scope).collect();
    module_file::load(&mut scopes, &mut Table::default(), |_| span.clone(), read_module).ok()?;
    let names = Names::new(scopes);

    let mut first = None;
    for (statement, scope) in statements.iter_mut().zip(places).filter(|(statement, _)| asks(statement)) {
        let Some(scope) = scope.filter(|&scope| names.find(scope, INQUIRY).is_none()) else { continue };
        let code = &statement.code;
        let is_of_pointer = |&at: &usize| {
            let before = &code[..at];
            !before.ends_with(|last| text::is_name_character(last) || last == '%')
                && before.matches(['"', '\'']).count().is_multiple_of(2)
                && text::keyword_group(&code[at..], INQUIRY).is_some_and(|(it, _)| is_pointer(&names, scope, it))
        };
        let calls = code.match_indices(INQUIRY).map(|(at, _)| at).filter(is_of_pointer);
        let changes: Vec<_> = calls.map(|at| (at..at + INQUIRY.len(), "associated".to_owned())).collect();
        if !changes.is_empty() {
            first.get_or_insert(statement.span.at_word(INQUIRY));
            statement.set_text(respell(&statement.text, changes));
        }
    }
    first.map(|span| Diagnostic::warning(span, "`allocated` of a pointer is taken for `associated`"))
}

fn is_pointer(names: &Names, scope: ScopeId, designator: &str) -> bool {
    let [_, .., last] = text::split(designator, b'%')[..] else { return names.symbol(scope, designator).pointer };
    let all = names.scopes.iter().flat_map(|scope| &scope.symbols.components);
    let mut components = all.filter(|(name, _)| name == last).map(|(_, symbol)| symbol);
    components.clone().any(|symbol| symbol.pointer) && !components.any(|symbol| symbol.allocatable)
}
