//! Rewrites the statements of an atomic construct so that they can be repeated.
//!
//! The atomic variable, the captured value and each operand get an associate name. The operators stay as they
//! were written, so `x = x + a - b` is rounded as it would be without the directive.

use super::text::{self, group};
use crate::lower::AtomicForm;

const VARIABLE: &str = "gw__x";
const CAPTURED: &str = "gw__v";
const MAX_DEPTH: usize = 64;

/// Binary operators, those that bind least first. Where one is the start of another, the longer comes first.
const PRECEDENCE: [&[&str]; 7] = [
    &[".eqv.", ".neqv.", ".xor."],
    &[".or."],
    &[".and."],
    &[".not."],
    &["==", "/=", "<=", ">=", "<", ">", ".eq.", ".ne.", ".lt.", ".le.", ".gt.", ".ge."],
    &["+", "-"],
    &["**", "*", "/"],
];

/// For each statement, the lines that replace it. `is_constant` knows the named constants.
pub fn rewrite(
    id: usize,
    form: AtomicForm,
    statements: &[&str],
    is_constant: &dyn Fn(&str) -> bool,
) -> Result<Vec<Vec<String>>, String> {
    // OpenMP's `compare` puts the assignment under a test.
    let (tests, statements): (Vec<_>, Vec<_>) = statements.iter().map(|code| split_off_test(code)).unzip();
    let sides = statements.iter().map(|code| text::assignment(code).filter(|(_, right)| !right.starts_with('>')));
    let sides: Vec<_> = sides.collect::<Option<_>>().ok_or_else(|| expected(form))?;
    // Which statement, if any, is `v = x`.
    let (variable, capture) = match (form, &sides[..]) {
        (AtomicForm::Read, &[(_, read)]) if text::is_designator(read) => (read, Some(0)),
        (AtomicForm::Write | AtomicForm::Update, &[(written, _)]) => (written, None),
        (AtomicForm::Capture, &[(_, read), (written, _)]) if read == written => (read, Some(0)),
        (AtomicForm::Capture, &[(written, _), (_, read)]) if read == written => (read, Some(1)),
        _ => return Err(expected(form)),
    };
    let mut hoister = Hoister::new(variable, is_constant);
    let mut lines = Vec::new();
    for (position, &(left, right)) in sides.iter().enumerate() {
        let line = if let Some(test) = tests[position] {
            if capture == Some(position) || !hoister.is_in(test) || capture == Some(0) && mentions(test, sides[0].0) {
                return Err(format!(
                    "the test of an `atomic compare` must be of `{variable}`, and guard its assignment"
                ));
            }
            format!("if ({}) {VARIABLE} = {}", hoister.expression(test, 0)?, hoister.expression(right, 0)?)
        } else if capture == Some(position) {
            if hoister.is_in(left) {
                return Err(format!("`{left}` must not depend on the atomic variable `{variable}`"));
            }
            hoister.associations.push(format!("{CAPTURED} => {left}"));
            hoister.captured = Some(left);
            format!("{CAPTURED} = {VARIABLE}")
        } else if form == AtomicForm::Update && !hoister.is_in(right) {
            return Err(expected(form));
        } else {
            format!("{VARIABLE} = {}", hoister.expression(right, 0)?)
        };
        lines.push(vec![line]);
    }
    let head = format!("associate ({})", hoister.associations.join(", "));
    lines[0].splice(0..0, [head, start(id)]);
    lines[sides.len() - 1].extend([super::calls::end(id), "end associate".into()]);
    Ok(lines)
}

/// OpenMP's `r = x == e; if (r) then; x = d; else; v = x; end if`, with either or both of `r` and the `else`, if `codes`
/// start with it. Gives the lines that replace it, and the number of its statements.
pub fn compare_and_swap(id: usize, codes: &[&str], is_constant: &dyn Fn(&str) -> bool) -> Option<(Vec<String>, usize)> {
    let result = text::assignment(codes.first()?).filter(|_| split_off_test(codes[0]).0.is_none());
    let rest = &codes[usize::from(result.is_some())..];
    let (test, action) = split_off_test(rest.first()?);
    let (change, otherwise, count) = match (action, &rest[1..]) {
        ("then", [change, "else", read, "endif", ..]) => (*change, Some(text::assignment(read)?.0), 5),
        ("then", [change, "endif", ..]) => (*change, None, 3),
        _ => (action, None, 1),
    };
    let (variable, value) = text::assignment(change)?;
    let comparison = match result {
        Some((r, comparison)) => (test? == r).then_some(comparison)?,
        None => otherwise.and(test)?,
    };
    let mut hoister = Hoister::new(variable, is_constant);
    let (comparison, value) = (hoister.expression(comparison, 0).ok()?, hoister.expression(value, 0).ok()?);
    let mut lines = vec![format!("associate ({})", hoister.associations.join(", ")), start(id)];
    lines.extend(result.map(|(r, _)| format!("{r} = {comparison}")));
    lines.extend([format!("if ({comparison}) then"), format!("{VARIABLE} = {value}")]);
    lines.extend(otherwise.into_iter().flat_map(|v| ["else".to_owned(), format!("{v} = {VARIABLE}")]));
    lines.extend(["end if".into(), super::calls::end(id), "end associate".into()]);
    Some((lines, count + usize::from(result.is_some())))
}

fn start(id: usize) -> String {
    format!("call gw__atomic({id}_8, {VARIABLE}, 0_8)")
}

fn split_off_test(code: &str) -> (Option<&str>, &str) {
    let guarded = text::keyword_group(code, "if").filter(|(_, rest)| !rest.starts_with('='));
    guarded.map_or((None, code), |(test, action)| (Some(test), action))
}

pub fn expected(form: AtomicForm) -> String {
    match form {
        AtomicForm::Read => "`atomic read` must be followed by `v = x`",
        AtomicForm::Write => "`atomic write` must be followed by `x = expression`",
        AtomicForm::Update => "`atomic` must be followed by an update such as `x = x + e` or `x = max(x, e)`",
        AtomicForm::Capture => "`atomic capture` must be followed by `v = x` and an assignment to `x`, in either order",
    }
    .into()
}

/// Whether `designator` stands in `code` as a whole operand.
fn mentions(code: &str, designator: &str) -> bool {
    code.match_indices(designator).any(|(at, _)| {
        let (before, after) = (&code[..at], &code[at + designator.len()..]);
        !before.ends_with(|c| text::is_name_character(c) || c == '%')
            && !after.starts_with(|c| text::is_name_character(c) || matches!(c, '%' | '(' | '\'' | '"'))
    })
}

struct Hoister<'a> {
    variable: &'a str,
    /// What already holds the variable's old value, as `v` does in `v = x; x = v + 1`.
    captured: Option<&'a str>,
    is_constant: &'a dyn Fn(&str) -> bool,
    associations: Vec<String>,
}

impl<'a> Hoister<'a> {
    fn new(variable: &'a str, is_constant: &'a dyn Fn(&str) -> bool) -> Self {
        Self { variable, captured: None, is_constant, associations: vec![format!("{VARIABLE} => {variable}")] }
    }

    fn is_in(&self, code: &str) -> bool {
        mentions(code, self.variable) || self.captured.is_some_and(|captured| mentions(code, captured))
    }

    fn expression(&mut self, code: &str, depth: usize) -> Result<String, String> {
        if code == self.variable {
            return Ok(VARIABLE.into());
        } else if Some(code) == self.captured {
            return Ok(CAPTURED.into());
        }
        if !self.is_in(code) {
            return Ok(self.operand(code));
        }
        let unreadable = || format!("`{code}` is not an expression that `atomic` allows");
        if depth == MAX_DEPTH {
            return Err(unreadable());
        }
        if let Some(cuts) = PRECEDENCE.iter().map(|level| operators(code, level)).find(|cuts| !cuts.is_empty()) {
            return self.chain(code, &cuts, depth + 1);
        }
        let (function, rest) = text::name(code).unwrap_or(("", code));
        let Some((arguments, "")) = group(rest) else { return Err(unreadable()) };
        let arguments = text::split(arguments, b',').into_iter().map(|argument| {
            let keyword = text::name(argument).filter(|(_, rest)| rest.starts_with('=') && !rest.starts_with("=="));
            let (keyword, value) = argument.split_at(keyword.map_or(0, |(name, _)| name.len() + 1));
            Ok(format!("{keyword}{}", self.expression(value, depth + 1)?))
        });
        Ok(format!("{function}({})", arguments.collect::<Result<Vec<_>, String>>()?.join(", ")))
    }

    /// Operands parted by the operators at `cuts`.
    fn chain(&mut self, code: &str, cuts: &[(usize, &str)], depth: usize) -> Result<String, String> {
        let mut result = String::new();
        let mut start = 0;
        let ends = cuts.iter().skip(1).map(|&(at, _)| at).chain([code.len()]);
        // All that comes before the variable is one operand, since these operators group from the left.
        let mut in_prefix = cuts.iter().all(|&(_, operator)| operator != "**") && !self.is_in(&code[..cuts[0].0]);
        for (&(at, operator), end) in cuts.iter().zip(ends) {
            in_prefix &= !self.is_in(&code[at + operator.len()..end]);
            if !in_prefix {
                result += &self.expression(&code[start..at], depth)?;
                result += operator;
                start = at + operator.len();
            }
        }
        Ok(result + &self.expression(&code[start..], depth)?)
    }

    /// Constants stay where they are: a kind or a BOZ literal cannot have an associate name.
    fn operand(&mut self, code: &str) -> String {
        let is_boz = code.get(1..).is_some_and(|rest| rest.starts_with(['\'', '"']));
        if is_boz || code.bytes().all(|byte| byte.is_ascii_digit()) || text::is_name(code) && (self.is_constant)(code) {
            return code.into();
        }
        let name = format!("gw__e{}", self.associations.len());
        self.associations.push(format!("{name} => ({code})"));
        name
    }
}

/// Where the operators of one level are, outside brackets and numbers.
fn operators<'a>(code: &str, level: &[&'a str]) -> Vec<(usize, &'a str)> {
    let mut found: Vec<(usize, &str)> = Vec::new();
    for (at, byte) in text::top_level(code).filter(|(_, byte)| byte.is_ascii()) {
        let is_new = found.last().is_none_or(|&(start, operator)| at >= start + operator.len());
        let before = &code[..at];
        let is_sign = matches!(byte, b'+' | b'-') && (before.ends_with(['*', '/']) || ends_in_exponent_letter(before));
        if let Some(operator) = level.iter().find(|operator| code[at..].starts_with(**operator))
            && is_new
            && !is_sign
        {
            found.push((at, operator));
        }
    }
    found
}

/// As `1.5e` does, and `x1e` does not.
fn ends_in_exponent_letter(code: &str) -> bool {
    let Some(mantissa) = code.strip_suffix(['e', 'd', 'q']) else { return false };
    let mantissa = mantissa.strip_suffix('.').unwrap_or(mantissa);
    let before = mantissa.trim_end_matches(|character: char| character.is_ascii_digit());
    before.len() < mantissa.len() && !before.ends_with(text::is_name_character)
}
