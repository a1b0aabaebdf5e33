//! Writes the counted form of a loop header.
//!
//! The types are not known here, so the code picks its arithmetic with `__builtin_choose_expr`, whose arms must
//! all be valid for integers, pointers and iterators. Only the chosen arm reaches the IR.

use gangway_directives::{Language, constant};

use super::header::{Bound, Counted, Header, Start};
use super::source::{Source, Tokens};
use super::{I64, U64};

/// The code that replaces a header.
pub struct Rewrite {
    /// Computes the first value, the step and the trip count.
    pub setup: String,
    /// Declares the running value, just before the loop.
    pub start: String,
    pub header: String,
    /// Declares the user's variable in the body.
    pub variable: String,
    pub value: String,
    /// Its value in the next iteration.
    pub following: String,
    /// Gives a variable that is declared outside the loop the value that it has after it.
    pub finish: String,
}

/// The names of one loop's temporaries.
struct Names {
    first: String,
    from: String,
    to: String,
    step: String,
    trips: String,
    k: String,
    next: String,
}

impl Names {
    fn new(suffix: &str) -> Self {
        let [first, from, to, step, trips, k, next] =
            ["first", "from", "to", "step", "trips", "k", "next"].map(|name| format!("__gw_{name}_{suffix}"));
        Self { first, from, to, step, trips, k, next }
    }
}

/// `then` if the type of `value` is of a class of `__builtin_classify_type` that passes `test`, else `otherwise`.
fn by_type(value: &str, test: &str, then: &str, otherwise: &str) -> String {
    format!("__builtin_choose_expr(__builtin_classify_type({value}) {test}, {then}, {otherwise})")
}

const IS_INTEGER: &str = "< 5";
const IS_FLOATING: &str = "== 8";
const IS_CLASS: &str = "== 12";

/// `suffix` makes the temporaries' names unique.
pub fn rewrite(source: &Source, header: &Header, suffix: &str) -> Rewrite {
    let names = Names::new(suffix);
    let Names { first, step, trips, k, next, .. } = &names;
    let step_type = format!("__typeof__({})", by_type(next, IS_INTEGER, next, "0LL"));
    let (mut advance, mut value) = (format!("(void)({next} += ({step_type}){step})"), next.clone());
    if source.language == Language::Cxx {
        advance = by_type(next, IS_CLASS, "(void)0", &advance);
        value = by_type(next, IS_CLASS, &format!("{next} + ({I64}){k} * {step}"), next);
    }
    let (setup, variable) = match header {
        Header::Counted(counted) => {
            (setup(source, counted, &names), format!("__typeof__({next}) {} = {value};", counted.variable))
        }
        Header::Range { declaration, range } => (
            format!(
                "auto &&__gw_range_{suffix} = {}; auto {first} = ::__gw_begin(__gw_range_{suffix}); \
                 const {I64} {step} = 1; {U64} {trips} = ::__gw_end(__gw_range_{suffix}) - {first};",
                source.spell(range.clone())
            ),
            format!("{} = *{value};", source.spell(declaration.clone())),
        ),
    };
    let start = format!("__typeof__({first}) {next} = {first};");
    let finish = match header {
        Header::Counted(Counted { variable, start: Start::Value(_), .. }) => {
            format!("{variable} = {first} + ({I64}){trips} * {step};")
        }
        _ => String::new(),
    };
    let header = format!("for ({U64} {k} = 0; {k} < {trips}; ++{k}, {advance})");
    Rewrite { setup, start, header, variable, following: format!("{value} + {step}"), value, finish }
}

fn setup(source: &Source, counted: &Counted, names: &Names) -> String {
    let (Names { first, step, trips, k, .. }, variable) = (names, counted.variable);
    let start = match &counted.start {
        Start::Declaration(tokens) => declaration(source, tokens.clone(), variable, first),
        Start::Value(value) => format!("__typeof__({variable}) {first} = {value}"),
    };
    let mut size = format!("({I64})({})", counted.step);
    if counted.bounds[0].comparison.starts_with('>') && constant::evaluate(&counted.step, &|_| None).is_none() {
        // An unsigned step that is negated, as in `i += -u`, goes down by wrapping round.
        let shift = by_type(first, IS_INTEGER, &format!("(64 - 8 * sizeof {first}) % 64"), "0");
        size = format!(
            "__extension__({{ {I64} {k} = {size}; {k} > 0 ? ({I64})(({U64}){k} << {shift}) >> {shift} : {k}; }})"
        );
    }
    let mut code = format!(
        "{start}; _Static_assert(!(__builtin_classify_type({first}) {IS_FLOATING}), \
         \"the variable `{variable}` of a parallel loop must be an integer, a pointer or an iterator\"); \
         const {I64} {step} = {size}; {}",
        count(source, counted, &counted.bounds[0], names, trips),
    );
    for bound in &counted.bounds[1..] {
        code += &format!(
            " if ({trips}) {{ {} if ({k} < {trips}) {trips} = {k}; }}",
            count(source, counted, bound, names, k)
        );
    }
    code
}

/// Declares `trips`, as the iterations that one bound allows.
fn count(source: &Source, counted: &Counted, bound: &Bound, names: &Names, trips: &str) -> String {
    let (Names { first, from, to, step, .. }, comparison) = (names, bound.comparison);
    let (low, high) = if comparison.starts_with('>') { (to, from) } else { (from, to) };
    let distance = distance(low, high, names, matches!(comparison, "<" | ">"));
    let size = if comparison.starts_with('>') { format!("({U64})-{step}") } else { format!("({U64}){step}") };
    let count = match comparison {
        // An integer may wrap round on its way.
        "!=" => {
            let mask = by_type(first, IS_INTEGER, &format!("~0ULL >> (64 - 8 * sizeof {first}) % 64"), "~0ULL");
            format!("({step} < 0 ? (-({distance}) & {mask}) / -({U64}){step} : ({distance} & {mask}) / {step})")
        }
        "<" if counted.step == "1" => distance,
        "<" | ">" => format!("({distance} - 1) / {size} + 1"),
        _ => format!("{distance} / {size} + 1"),
    };
    // Adding 0 turns arrays into pointers, and bit-fields and enumerators into integers.
    format!(
        "__auto_type {from} = {}; __auto_type {to} = ({}) + 0; {U64} {trips} = {from} {comparison} {to} ? {count} : 0;",
        source.spell_replacing(bound.position.clone(), counted.variable, first),
        source.spell(bound.limit.clone()),
    )
}

/// The header's declaration, with its variable renamed from where it is declared.
fn declaration(source: &Source, tokens: Tokens, variable: &str, new: &str) -> String {
    let at = source.outer(tokens.clone()).find(|&at| source.names(at, variable)).unwrap_or(tokens.start);
    format!("{} {}", source.spell(tokens.start..at), source.spell_replacing(at..tokens.end, variable, new))
}

/// `high - low` as an unsigned 64-bit number. Integers are converted as their comparison converts them, and widened
/// before they are subtracted. A floating limit is rounded up if the comparison is `strict`, else down.
fn distance(low: &str, high: &str, names: &Names, strict: bool) -> String {
    let to = &names.to;
    let [low_integer, high_integer] = [low, high].map(|value| by_type(to, IS_INTEGER, value, "0"));
    let common = format!("({U64})(__typeof__({low_integer} + {high_integer}))");
    let exact = format!("{common}{high_integer} - {common}{low_integer}");
    let mut other = format!("({U64})({high} - {low})");
    if strict {
        other = by_type(to, IS_FLOATING, &format!("{other} + ({other} < {high} - {low})"), &other);
    }
    by_type(to, IS_INTEGER, &exact, &other)
}
