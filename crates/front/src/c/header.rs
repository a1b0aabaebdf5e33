//! Recognises the `for` headers whose trip count can be computed before the loop runs.

use gangway_directives::constant;

use super::expression::{Binary, Precedence};
use super::source::{Source, Tokens};

pub enum Header<'a> {
    Counted(Counted<'a>),
    /// `for (declaration : range)`
    Range {
        declaration: Tokens,
        range: Tokens,
    },
}

/// `for (start; bound && bound; variable += step)`
pub struct Counted<'a> {
    pub variable: &'a str,
    pub start: Start,
    pub bounds: Vec<Bound<'a>>,
    /// A signed 64-bit expression.
    pub step: String,
}

/// `position comparison limit`
pub struct Bound<'a> {
    /// The variable, perhaps with a cast or an offset.
    pub position: Tokens,
    pub comparison: &'a str,
    pub limit: Tokens,
}

pub enum Start {
    /// The header declares the variable, and perhaps others.
    Declaration(Tokens),
    /// The variable is declared outside the loop, and starts from this expression.
    Value(String),
}

/// Parses the header of the loop at the `for` token, or says why its trips cannot be counted.
pub fn parse<'a>(source: &Source<'a>, keyword: usize) -> Result<Header<'a>, String> {
    match &source.split(source.inside(keyword + 1), ";")[..] {
        [whole] => match source.outer(whole.clone()).find(|&at| source.is(at, ":")) {
            Some(colon) => Ok(Header::Range { declaration: whole.start..colon, range: colon + 1..whole.end }),
            None => Err("its header is incomplete".to_owned()),
        },
        [start, condition, increment] => {
            counted(source, start.clone(), condition.clone(), increment.clone()).map(Header::Counted)
        }
        _ => Err("its header has a statement before the range".to_owned()),
    }
}

/// The name of the loop's variable, or nothing where the header is too free to have one.
pub fn variable<'a>(source: &Source<'a>, keyword: usize) -> &'a str {
    let header = source.inside(keyword + 1);
    let stepped = source.split(header.clone(), ";").get(2).and_then(|step| increment(source, step.clone()));
    let first = source.outer(header).find(|&at| source.is_word(at) && matches!(source.text(at + 1), "=" | ":"));
    stepped.map(|(name, _)| name).or(first.map(|at| source.text(at))).unwrap_or("")
}

fn counted<'a>(source: &Source<'a>, first: Tokens, condition: Tokens, third: Tokens) -> Result<Counted<'a>, String> {
    let (variable, step) = increment(source, third).ok_or("its increment does not add a fixed step to one variable")?;
    let start = start(source, first, variable)?;
    let bound = |part| comparison(source, source.binary(part)?, variable);
    let parts = source.split(source.without_parentheses(condition), "&&");
    let bounds: Option<Vec<Bound>> = parts.into_iter().map(bound).collect();
    // Beside another bound, the variable may step over the value that it must not equal.
    let bounds = bounds.filter(|all| all.len() == 1 || all.iter().all(|bound| bound.comparison != "!="));
    let bounds = bounds.ok_or_else(|| format!("its condition does not compare `{variable}` with a fixed limit"))?;
    let size = constant::evaluate(&step, &|_| None);
    let moves_away = |bound: &Bound| {
        matches!((size, bound.comparison), (Some(0), _) | (Some(..0), "<" | "<=") | (Some(1..), ">" | ">="))
    };
    if bounds.iter().any(moves_away) {
        return Err(format!("`{variable}` does not move towards its limit"));
    }
    Ok(Counted { variable, start, bounds, step })
}

/// Whether the header has fixed steps for several variables, as in `i++, p += 3`.
pub fn has_several_steps(source: &Source, keyword: usize) -> bool {
    let third = source.split(source.inside(keyword + 1), ";").get(2).cloned();
    let steps = third.map(|third| source.split(third, ",")).unwrap_or_default();
    steps.len() > 1 && steps.into_iter().all(|step| increment(source, step).is_some())
}

fn increment<'a>(source: &Source<'a>, tokens: Tokens) -> Option<(&'a str, String)> {
    let tokens = source.without_parentheses(tokens);
    let Some(Binary { left, operator, right, .. }) = source.binary(tokens.clone()) else {
        let last = tokens.clone().last()?;
        let (sign, rest) = match source.text(last) {
            "++" | "--" => (last, tokens.start..last),
            _ => (tokens.start, tokens.start + 1..tokens.end),
        };
        let step = [("++", "1"), ("--", "-1")].into_iter().find(|(operator, _)| source.is(sign, operator))?.1;
        return Some((source.sole_name(rest)?, step.to_owned()));
    };
    let variable = source.sole_name(left)?;
    let step = match operator {
        "+=" | "-=" if !source.mentions(right.clone(), variable) => {
            format!("0LL {} ({})", &operator[..1], source.spell(right))
        }
        "=" if is_offset_of(source, right.clone(), variable) => source.spell_replacing(right, variable, "0LL"),
        _ => return None,
    };
    Some((variable, step))
}

/// Whether an expression is the variable plus or minus terms that do not depend on it.
fn is_offset_of(source: &Source, mut tokens: Tokens, variable: &str) -> bool {
    const MOST_TERMS: usize = 32;
    for _ in 0..MOST_TERMS {
        let Some(sum) = source.binary(tokens.clone()).filter(|sum| sum.precedence == Precedence::Sum) else { break };
        tokens = match (source.mentions(sum.left.clone(), variable), source.mentions(sum.right.clone(), variable)) {
            (true, false) => sum.left,
            (false, true) if sum.operator == "+" => sum.right,
            _ => return false,
        };
    }
    source.sole_name(tokens) == Some(variable)
}

fn start(source: &Source, tokens: Tokens, variable: &str) -> Result<Start, String> {
    if tokens.is_empty() {
        return Ok(Start::Value(variable.to_owned()));
    }
    if let Some(Binary { left, operator: "=", right, .. }) = source.binary(tokens.clone())
        && source.sole_name(left) == Some(variable)
    {
        return Ok(Start::Value(source.spell(right)));
    }
    let declared = source
        .outer(tokens.clone())
        .find(|&at| source.names(at, variable) && matches!(source.text(at + 1), "=" | "(" | "{"));
    let starts_with_type =
        source.is_word(tokens.start) && !source.is(tokens.start + 1, "=") || source.is(tokens.start, "::");
    match declared.filter(|&at| at > tokens.start && starts_with_type) {
        Some(at) if matches!(source.before(at), "float" | "double") => Err(format!("`{variable}` is not an integer")),
        Some(_) => Ok(Start::Declaration(tokens)),
        None => Err(format!("its first clause does not just give `{variable}` a value")),
    }
}

/// Turns a comparison so that the variable is on its left.
fn comparison<'a>(source: &Source<'a>, condition: Binary<'a>, variable: &str) -> Option<Bound<'a>> {
    let mirrored = match condition.operator {
        "<" => ">",
        "<=" => ">=",
        ">" => "<",
        ">=" => "<=",
        "!=" => "!=",
        _ => return None,
    };
    let (position, operator, limit) = match source.mentions(condition.right.clone(), variable) {
        true => (condition.right, mirrored, condition.left),
        false => (condition.left, condition.operator, condition.right),
    };
    let bare = source.without_parentheses(position.clone());
    let uncast = if source.is_cast(bare.start) {
        source.after(bare.start)..bare.end
    } else if source.is(bare.start, "static_cast") && source.is(bare.end - 1, ")") {
        source.partner(bare.end - 1)..bare.end
    } else {
        bare
    };
    (is_offset_of(source, uncast, variable) && !source.mentions(limit.clone(), variable)).then_some(Bound {
        position,
        comparison: operator,
        limit,
    })
}
