//! Lets an array's bounds name a dummy argument whose type comes later, as other compilers do.

use gangway_directives::Diagnostic;

use super::outline::outline;
use super::source::Statement;
use super::syntax::{Syntax, after_type};
use super::text;

/// Moves each such declaration up, and gives a warning for the first. Flang needs that only if its kind has a name.
pub fn allow_early_use(statements: &mut [Statement]) -> Option<Diagnostic> {
    let mut scopes = Vec::new();
    let places = outline(statements, &mut scopes);
    let mut moves = Vec::new();
    for (index, place) in places.iter().enumerate().filter(|(_, place)| place.syntax == Some(Syntax::Specification)) {
        let code = &statements[index].code;
        let (Some((kind, _)), Some(rest), Some(id)) =
            (text::keyword_group(code, "integer"), after_type(code), place.scope)
        else {
            continue;
        };
        let scope = &scopes[id];
        let (attributes, entities) = text::split_double_colon(rest).unwrap_or(("", rest));
        let entities = text::split(entities, b',');
        let is_dummy = |name: &&str| scope.symbols.declared.get(*name).is_some_and(|symbol| symbol.dummy);
        let kind = text::names(kind).filter(|name| *name != "kind").collect::<Vec<_>>();
        if kind.is_empty() || attributes.contains("dimension") || !entities.iter().all(|it| text::is_name(it)) {
            continue;
        }
        let uses = |earlier: &usize| {
            let Statement { code, .. } = &statements[*earlier];
            places[*earlier].scope == Some(id)
                && after_type(code).is_some_and(|rest| {
                    let brackets = text::top_level(rest).filter_map(|(at, _)| text::group(rest.get(at..)?));
                    brackets
                        .flat_map(|(inside, _)| text::names(inside))
                        .any(|it| is_dummy(&it) && entities.contains(&it))
                })
        };
        let is_own = |name: &&str| scope.symbols.declared.contains_key(*name);
        moves.extend((scope.body..index).find(uses).filter(|_| !kind.iter().any(is_own)).map(|first| first..=index));
    }
    let span = statements[*moves.first()?.start()].span.clone();
    // A move leaves the statements after it where they were, and those inside it one lower.
    let mut done: Vec<std::ops::RangeInclusive<usize>> = Vec::new();
    for range in moves {
        let first = done.iter().fold(*range.start(), |at, moved| at + usize::from(moved.contains(&at)));
        statements[first..=*range.end()].rotate_right(1);
        done.push(first..=*range.end());
    }
    Some(Diagnostic::warning(span, "a bound names an argument whose type comes later, which is not standard"))
}
