//! Parses clauses by a dialect's table of rules.

use crate::cursor::{Cursor, is_name, split, suggest};
use crate::{Argument, Clause, ClauseKind, Diagnostic, Language, ReductionOp, variable};

/// What stands in a clause's parentheses.
#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    /// There are none.
    Bare,
    /// Variables, after any of these modifiers.
    Variables(&'static [&'static str]),
    Reduction,
    /// OpenMP's, which may have a modifier, and a declared identifier for an operator. That is kept as an argument.
    NamedReduction,
    /// Up to `most` expressions, each of which may have one of the labels.
    Expressions {
        optional: bool,
        most: usize,
        labels: &'static [&'static str],
    },
    /// One of these words.
    Word(&'static [&'static str]),
    /// Names, or `*`.
    Names,
    /// `[devnum: expression :] [queues:] expressions`
    Wait,
    /// Anything, kept as one argument.
    Text,
    /// Anything; it is not kept.
    Unread,
}

pub(crate) const ONE: Syntax = Syntax::Expressions { optional: false, most: 1, labels: &[] };
pub(crate) const VARIABLES: Syntax = Syntax::Variables(&[]);

pub(crate) struct Rule {
    pub name: &'static str,
    pub kind: ClauseKind,
    pub syntax: Syntax,
    /// The directives that take it, as a set whose bits the dialect defines.
    pub on: u32,
}

pub(crate) const fn rule(name: &'static str, kind: ClauseKind, syntax: Syntax, on: u32) -> Rule {
    Rule { name, kind, syntax, on }
}

/// Parses the next clause of the directive called `directive`, whose bits in [`Rule::on`] are `place`.
pub(crate) fn next(cursor: &mut Cursor, rules: &[Rule], place: u32, directive: &str) -> Result<Clause, Diagnostic> {
    let word = cursor.peek();
    let allowed = || rules.iter().filter(|rule| rule.on & place != 0);
    let name = cursor.eat_longest(allowed().map(|rule| rule.name));
    if let Some(rule) = allowed().find(|rule| Some(rule.name) == name) {
        return arguments(cursor, rule);
    }
    Err(if rules.iter().any(|rule| cursor.same_word(word, rule.name)) {
        cursor.error(word, format!("the `{word}` clause is not allowed on `{directive}`"))
    } else if is_name(word) {
        let error = cursor.error(word, format!("unknown clause `{word}` on `{directive}`"));
        suggest(error, word, allowed().map(|rule| rule.name))
    } else {
        cursor.error(word, format!("expected a clause of `{directive}`, found `{word}`"))
    })
}

/// Parses what follows a clause's name.
pub(crate) fn arguments(cursor: &mut Cursor, rule: &Rule) -> Result<Clause, Diagnostic> {
    let name = rule.name;
    let mut clause = Clause {
        kind: rule.kind,
        name,
        modifiers: Vec::new(),
        variables: Vec::new(),
        arguments: Vec::new(),
        device_types: Vec::new(),
    };
    let optional = matches!(
        rule.syntax,
        Syntax::Bare | Syntax::Unread | Syntax::Wait | Syntax::Expressions { optional: true, .. }
    );
    let inside = match cursor.group() {
        None | Some("") if optional => return Ok(clause),
        None | Some("") => return Err(cursor.error(name, format!("`{name}` needs an argument in parentheses"))),
        Some(inside) => inside,
    };
    let reader = Reader { at: cursor, name };
    match rule.syntax {
        Syntax::Bare => return Err(reader.error(format!("`{name}` takes no argument here"))),
        Syntax::Variables(known) => {
            let (modifiers, list) = reader.prefix(inside)?;
            for modifier in modifiers.into_iter().flat_map(|words| reader.split(words, ',')) {
                let (words, argument) = modifier.split_once('(').map_or((modifier, None), |(a, b)| (a, Some(b)));
                if cursor.same_word(words.trim(), "iterator") {
                    let error = reader.error(format!("the `iterator` modifier of `{name}` is not supported"));
                    return Err(error.with_help("write a loop around `target enter data` or `target update`"));
                }
                for word in words.split_whitespace() {
                    clause.modifiers.push(reader.keyword(word, known)?);
                }
                if let Some((argument, after)) = argument.and_then(|rest| rest.rsplit_once(')')) {
                    clause.arguments.push(Argument { label: clause.modifiers.pop(), text: argument.trim().to_owned() });
                    clause.modifiers.extend(
                        after
                            .split_whitespace()
                            .map(|word| reader.keyword(word, known))
                            .collect::<Result<Vec<_>, _>>()?,
                    );
                }
            }
            clause.variables = reader.variables(list)?;
        }
        Syntax::Reduction => {
            let (operator, list) = reader.prefix(inside)?;
            clause.kind = ClauseKind::Reduction(reader.operator(operator)?);
            clause.variables = reader.variables(list)?;
        }
        Syntax::NamedReduction => {
            let (prefix, list) = reader.prefix(inside)?;
            let mut words = prefix.map(|prefix| reader.split(prefix, ',')).unwrap_or_default();
            let operator = words.pop();
            let modifiers = words.into_iter().map(|word| reader.keyword(word, &["default", "inscan", "task"]));
            clause.modifiers = modifiers.collect::<Result<_, _>>()?;
            let is_identifier =
                operator.is_some_and(|word| is_name(word.rsplit("::").next().unwrap_or(word).trim_matches('.')));
            let label = match reader.operator(operator) {
                Err(_) if is_identifier => "declared",
                Ok(_) if rule.kind == ClauseKind::Hint => "operator",
                found => found.map(|op| clause.kind = ClauseKind::Reduction(op)).map(|()| "operator")?,
            };
            clause.arguments.push(Argument { label: Some(label), text: operator.unwrap_or_default().to_owned() });
            clause.variables = reader.variables(list)?;
        }
        Syntax::Text => clause.arguments.push(Argument { label: None, text: inside.to_owned() }),
        Syntax::Expressions { most, labels, .. } => {
            clause.arguments = reader.expressions(inside, labels)?;
            if clause.arguments.len() > most {
                return Err(reader.error(format!("too many arguments for `{name}`, which takes at most {most}")));
            }
        }
        Syntax::Word(known) => clause.modifiers.push(reader.keyword(inside, known)?),
        Syntax::Unread => {}
        Syntax::Names => clause.arguments = reader.names(inside)?,
        Syntax::Wait => clause.arguments = reader.wait(inside)?,
    }
    Ok(clause)
}

/// Reads the inside of the parentheses of the clause called `name`.
struct Reader<'a> {
    at: &'a Cursor<'a>,
    name: &'static str,
}

impl Reader<'_> {
    fn error(&self, message: String) -> Diagnostic {
        self.at.error(self.name, message)
    }

    fn split<'t>(&self, text: &'t str, separator: char) -> Vec<&'t str> {
        split(text, separator, self.at.language)
    }

    /// Splits `[prefix:] rest`.
    fn prefix<'t>(&self, text: &'t str) -> Result<(Option<&'t str>, &'t str), Diagnostic> {
        match self.split(text, ':')[..] {
            [rest] => Ok((None, rest)),
            [prefix, rest] => Ok((Some(prefix), rest)),
            _ => Err(self.error(format!("too many colons in `{}`", self.name))),
        }
    }

    fn keyword(&self, word: &str, known: &[&'static str]) -> Result<&'static str, Diagnostic> {
        known
            .iter()
            .copied()
            .find(|keyword| self.at.same_word(&word.replace(' ', ""), &keyword.replace(' ', "")))
            .ok_or_else(|| {
                let mut error = self.at.error(word, format!("`{word}` is not a keyword of `{}`", self.name));
                if !known.is_empty() {
                    error = error.with_help(format!("`{}` knows `{}`", self.name, known.join("`, `")));
                }
                suggest(error, word, known.iter().copied())
            })
    }

    fn variables(&self, list: &str) -> Result<Vec<crate::Variable>, Diagnostic> {
        let list = list.strip_suffix(',').unwrap_or(list);
        self.split(list, ',').iter().map(|entry| variable::parse(entry, self.name, self.at)).collect()
    }

    fn operator(&self, written: Option<&str>) -> Result<ReductionOp, Diagnostic> {
        use ReductionOp::*;
        let language = self.at.language;
        let all = [Add, Multiply, Max, Min, BitAnd, BitOr, BitXor, And, Or, Eqv, Neqv];
        let known = if language == Language::Fortran { &all[..] } else { &all[..9] };
        let found = match written {
            Some("-") => Some(Add),
            Some(word) => known.iter().copied().find(|op| self.at.same_word(word, op.spelling(language))),
            None => None,
        };
        found.ok_or_else(|| {
            let spellings: Vec<_> = known.iter().map(|op| op.spelling(language)).collect();
            self.error(match written {
                Some(word) => format!("`{word}` is not a reduction operator"),
                None => "`reduction` needs an operator, as in `reduction(+:sum)`".to_owned(),
            })
            .with_help(format!("the operators are {}", spellings.join(" ")))
        })
    }

    fn expressions(&self, list: &str, labels: &[&'static str]) -> Result<Vec<Argument>, Diagnostic> {
        let parse = |entry| {
            let (label, text) = self.prefix(entry)?;
            if text.is_empty() {
                return Err(self.error(format!("an argument of `{}` is empty", self.name)));
            }
            Ok(Argument { label: label.map(|word| self.keyword(word, labels)).transpose()?, text: text.to_owned() })
        };
        self.split(list, ',').into_iter().map(parse).collect()
    }

    fn names(&self, list: &str) -> Result<Vec<Argument>, Diagnostic> {
        let parse = |name: &str| match name == "*" || is_name(name) {
            true => Ok(Argument { label: None, text: name.to_ascii_lowercase() }),
            false => Err(self.error(format!("`{}` takes names, and `{name}` is not one", self.name))),
        };
        self.split(list, ',').into_iter().map(parse).collect()
    }

    fn wait(&self, inside: &str) -> Result<Vec<Argument>, Diagnostic> {
        let parts = self.split(inside, ':');
        let (mut arguments, queues) = match parts[..] {
            [label, device, ref queues @ ..] if self.at.same_word(label, "devnum") && !device.is_empty() => {
                (vec![Argument { label: Some("devnum"), text: device.to_owned() }], queues)
            }
            _ => (Vec::new(), &parts[..]),
        };
        match queues {
            [] => {}
            [list] => arguments.extend(self.expressions(list, &[])?),
            [label, list] => {
                self.keyword(label, &["queues"])?;
                arguments.extend(self.expressions(list, &[])?);
            }
            _ => return Err(self.error("expected `wait([devnum: n :] [queues:] list)`".to_owned())),
        }
        Ok(arguments)
    }
}
