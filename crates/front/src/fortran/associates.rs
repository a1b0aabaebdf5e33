//! Private copies of associate names. To Flang such a name and its selector are one address, so a copy of either
//! would stand for both.

use gangway_directives::{ClauseKind, Diagnostic, Directive};

use super::source::Statement;
use super::syntax::{Do, Syntax};
use super::text;
use super::walk::Walk;

impl Walk<'_> {
    /// Where a construct also uses the selector, the name stays shared if each iteration keeps to its own elements.
    pub(super) fn share_associate_names(&self, directive: &mut Directive, index: usize) -> Result<(), Diagnostic> {
        let copies = |kind| matches!(kind, ClauseKind::Private | ClauseKind::FirstPrivate);
        let (mut shared, mut body) = (Vec::new(), None);
        for variable in directive.clauses.iter().filter(|clause| copies(clause.kind)).flat_map(|it| &it.variables) {
            let Some(selector) = self.selector(&variable.root, index) else { continue };
            let body = *body.get_or_insert_with(|| self.governed_by(directive, index));
            if uses(body, selector).next().is_none() {
                continue;
            }
            let counter =
                body.first().filter(|_| directive.kind.has_loop()).and_then(|it| Do::parse(&it.code)?.variable());
            let has_counter = |(list, _)| text::split(list, b',').into_iter().any(|each| Some(each) == counter);
            if !uses(body, &variable.root).all(|rest| text::group(rest).is_some_and(has_counter)) {
                let name = &variable.root;
                let message =
                    format!("`{name}` cannot have private copies where its selector `{selector}` is used too");
                let error = Diagnostic::error(directive.span.at_word(name), message);
                return Err(error.with_help("use a local variable in its place"));
            }
            shared.push(variable.root.clone());
        }
        for clause in directive.clauses.iter_mut().filter(|clause| copies(clause.kind)) {
            clause.variables.retain(|variable| !shared.contains(&variable.root));
        }
        Ok(())
    }

    /// The whole variable or component that `name` stands for at a statement.
    fn selector(&self, name: &str, index: usize) -> Option<&str> {
        let around = std::iter::successors(self.places[index].construct, |&outer| self.places[outer].construct);
        let lists = around.take(index).filter_map(|outer| match self.places[outer].syntax {
            Some(Syntax::Associate(list)) => Some(list),
            _ => None,
        });
        let mut pairs = lists.flat_map(|list| text::split(list, b',')).filter_map(|pair| pair.split_once("=>"));
        let (_, selector) = pairs.find(|&(own, _)| own == name)?;
        (selector != name && selector.split('%').all(text::is_name)).then_some(selector)
    }

    fn governed_by(&self, directive: &Directive, index: usize) -> &[Statement] {
        let (first, end) = (self.next_statement(index), format!("end{}", directive.name().replace(' ', "")));
        let last = match directive.kind.has_loop() {
            true => self.places.get(first).and_then(|place| place.close),
            false => (first..self.statements.len()).find(|&each| self.statements[each].code == end),
        };
        last.map_or(&[], |last| &self.statements[first..last])
    }
}

/// The code that follows each use of a variable.
fn uses<'a>(statements: &'a [Statement], variable: &'a str) -> impl Iterator<Item = &'a str> {
    statements.iter().flat_map(move |Statement { code, .. }| {
        let is_longer = |letter: char| text::is_name_character(letter) || letter == '%';
        let whole = code.match_indices(variable).filter(move |&(at, _)| !code[..at].ends_with(is_longer));
        whole.map(move |(at, _)| &code[at + variable.len()..]).filter(|rest| !rest.starts_with(text::is_name_character))
    })
}
