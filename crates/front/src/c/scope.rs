//! What surrounds a directive: its function, its loops, and the declarations that it can see.

use std::collections::{HashMap, HashSet};

use gangway_directives::constant;

use super::source::{Source, Tokens};

pub struct Scopes<'a> {
    source: &'a Source<'a>,
    /// The `{` of each block around the current token, outermost first.
    blocks: Vec<usize>,
    /// The blocks in which each name has been declared so far, outside system headers.
    locals: HashMap<&'a str, HashSet<usize>>,
    globals: HashSet<&'a str>,
    in_typedef: bool,
    array_types: HashSet<&'a str>,
    /// Names that were declared as `name[];`, to which `sizeof` may not apply.
    open_arrays: HashSet<&'a str>,
}

/// The first dimension of a parameter that is declared as an array.
pub enum Extent {
    Given(String),
    Omitted,
}

impl<'a> Scopes<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        Self {
            source,
            blocks: Vec::new(),
            locals: HashMap::new(),
            globals: HashSet::new(),
            in_typedef: false,
            array_types: HashSet::new(),
            open_arrays: HashSet::new(),
        }
    }

    /// Must see the tokens in order.
    pub fn visit(&mut self, at: usize) {
        let source = self.source;
        match &source.bytes[source.extent(at)] {
            b"{" => self.blocks.push(at),
            b"}" => drop(self.blocks.pop()),
            b";" => self.in_typedef = false,
            // A name that a class of the library gives to an array means other things elsewhere.
            b"typedef" => self.in_typedef = self.blocks.len() < 2 || !source.file(at).is_system,
            b"[" if self.in_typedef => drop(self.array_types.insert(source.before(at))),
            b"[" if source.is(at + 1, "]") => {
                let after = source.outer(at..source.len()).find(|&next| !source.is(next, "["));
                let is_extern = || source.outer(head(source, at)).any(|word| source.is(word, "extern"));
                if after.is_some_and(|after| source.is(after, ";") || source.is(after, ",") && is_extern()) {
                    self.open_arrays.insert(source.before(at));
                }
            }
            _ if source.is_word(at) && !source.file(at).is_system && source.declares(at) => {
                const LONGEST_TYPE: usize = 16;
                let mut earlier = (at.saturating_sub(LONGEST_TYPE)..at).rev().map(|token| source.text(token));
                if earlier
                    .find(|text| matches!(*text, ";" | "{" | "}" | "(" | "="))
                    .is_none_or(|text| !matches!(text, "(" | "="))
                {
                    self.locals.entry(source.text(at)).or_default().extend(self.blocks.last());
                    self.globals.extend(self.blocks.is_empty().then(|| source.text(at)));
                }
            }
            _ => {}
        }
    }

    pub fn blocks(&self) -> &[usize] {
        &self.blocks
    }

    /// The `{` of the innermost block around the current token that declares `name`.
    pub fn declaring_block(&self, name: &str) -> Option<usize> {
        let declaring = self.locals.get(name)?;
        self.blocks.iter().rev().copied().find(|open| declaring.contains(open))
    }

    /// Whether `name` is declared outside all brackets before the token `at`, and is no parameter there.
    pub fn is_global(&self, name: &str, at: usize) -> bool {
        let source = self.source;
        self.globals.contains(name)
            && !self.blocks.iter().chain([&at]).any(|&open| source.mentions(head(source, open), name))
    }

    pub fn may_lack_extent(&self, name: &str) -> bool {
        self.open_arrays.contains(name)
    }

    /// Whether statements can stand here.
    pub fn in_function(&self) -> bool {
        self.blocks.last().is_some_and(|&open| holds_statements(self.source, open))
    }

    /// Whether `name` occurs in the header of a `for` loop around the token `at`.
    pub fn is_loop_counter(&self, name: &str, at: usize) -> bool {
        let source = self.source;
        let counts = |header: usize| {
            source.is(header, "for")
                && source.split(source.inside(header + 1), ";").pop().is_some_and(|step| source.mentions(step, name))
        };
        self.blocks.iter().chain([&at]).any(|&start| source.outer(head(source, start)).any(counts))
    }

    /// The extent of `name`, if here it is a parameter that is declared as an array.
    pub fn parameter_extent(&self, name: &str) -> Option<Extent> {
        let source = self.source;
        let body = *self.blocks.iter().rev().take_while(|&&open| holds_statements(source, open)).last()?;
        let is_array = |&word: &usize| source.is(word + 1, "[") || self.array_types.contains(source.before(word));
        let mut heads = self.blocks.iter().rev().take_while(|&&open| open >= body).map(|&open| head(source, open));
        let parameter = heads.find_map(|head| {
            let is_parameter_list = |&open: &usize| {
                source.is(open, "(") && !matches!(source.before(open), "if" | "for" | "while" | "switch")
            };
            let lists = source.outer(head).filter(is_parameter_list);
            // The name in `double (&a)[20]` has brackets of its own.
            let unbracketed =
                |at: usize| if source.is(at, "(") && matches!(source.text(at + 1), "&" | "*") { at + 2 } else { at };
            let is_declared =
                |word: usize| source.declares(word) || source.is(word - 2, "(") && source.is(word + 1, ")");
            lists
                .flat_map(|open| source.outer(source.inside(open)).map(unbracketed))
                .find(|&word| source.is(word, name) && is_declared(word))
        });
        let parameter = parameter.filter(is_array)?;
        if self
            .locals
            .get(name)
            .is_some_and(|blocks| self.blocks.iter().any(|open| *open > parameter && blocks.contains(open)))
        {
            return None;
        }
        if !source.is(parameter + 1, "[") {
            return Some(Extent::Given(format!("sizeof({}) / sizeof({name}[0])", source.before(parameter))));
        }
        let inside = source.inside(parameter + 1);
        let qualifies = |&word: &usize| {
            matches!(source.text(word), "static" | "const" | "volatile" | "restrict" | "__restrict" | "__restrict__")
        };
        let start = inside.clone().find(|word| !qualifies(word));
        Some(start.map_or(Extent::Omitted, |start| Extent::Given(source.spell(start..inside.end))))
    }
}

/// The tokens of the statement or declaration that precede the token `at`.
pub fn head(source: &Source, at: usize) -> Tokens {
    let mut start = at;
    while start > 0 && !matches!(source.before(start), ";" | "{" | "}" | "(" | "[") && !source.is_pragma(start - 1) {
        start = source.partner(start - 1);
    }
    start..at
}

/// Whether the block at `open` is a function's body or lies in one, and is no namespace or class.
fn holds_statements(source: &Source, open: usize) -> bool {
    let mut holds = true;
    for at in source.outer(head(source, open)) {
        match source.text(at) {
            "namespace" => return false,
            "class" | "struct" | "union" | "enum" => holds = false,
            "(" if !matches!(source.before(at), "__attribute__" | "alignas" | "decltype") => holds = true,
            _ => {}
        }
    }
    holds && !(source.before(open).starts_with('"') && source.before(open - 1) == "extern")
}

/// The tokens before `at`, last first, without those in brackets that have closed (but with enumerators).
fn visible_before(source: &Source, at: usize) -> impl Iterator<Item = usize> {
    let previous = move |&token: &usize| {
        let open = source.partner(token).min(token);
        let is_enum = source.is(token, "}") && source.outer(head(source, open)).any(|word| source.is(word, "enum"));
        if is_enum { token } else { open }.checked_sub(1)
    };
    std::iter::successors(at.checked_sub(1), previous)
}

/// The token that gives `name` its value with `=`, looking back from the token `at`.
pub fn initialised(source: &Source, name: &str, at: usize) -> Option<usize> {
    visible_before(source, at).find(|&word| source.names(word, name) && source.is(word + 1, "="))
}

/// The value of a `const` or `constexpr` integer or of an enumerator, as seen from the token `at`.
pub fn constant(source: &Source, name: &str, at: usize) -> Option<i64> {
    fn value(source: &Source, name: &str, at: usize, depth: usize) -> Option<i64> {
        let word = initialised(source, name, at).filter(|_| depth < 4)?;
        let declaration = head(source, word);
        let context = declaration
            .clone()
            .chain(head(source, declaration.start.saturating_sub(1)).filter(|&at| source.is(at, "enum")));
        context.into_iter().find(|&at| matches!(source.text(at), "const" | "constexpr" | "enum"))?;
        let end = source.outer(word..source.len()).find(|&at| matches!(source.text(at), ";" | "," | "}"))?;
        constant::evaluate(&source.spell(word + 2..end), &|inner| value(source, inner, word, depth + 1))
    }
    value(source, name, at, 0)
}
