//! The compilers' command line. [`table`] drives parsing, `--help` and the manual alike.

mod lists;
pub mod manual;
mod options;
mod table;
#[cfg(test)]
mod tests;

pub use options::{Dump, Goal, Input, Options, Relaxation, SourceForm};

use anyhow::{Context, Result, anyhow, bail};
use table::{Action, Flag};

/// Deeper nesting than this means that a response file names itself.
const MAX_RESPONSE_FILE_DEPTH: usize = 32;

/// What builds write after `-acc` and a blank.
const ACC_WORDS: [&str; 4] = ["strict", "verystrict", "autopar", "noautopar"];

/// How a spelling in the table takes its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shape {
    /// `-c`
    Bare,
    /// `-o FILE`, also written `-oFILE`
    JoinedOrNext,
    /// `-gpu=LIST`
    Equals,
    /// `-acc[=LIST]`
    OptionalEquals,
    /// `-tp[=]CPU`, also written `-tp CPU`
    EqualsOrNext,
    /// `-Wl,*`
    Prefix,
}

/// Splits a spelling into the flag's name and its shape.
fn name_and_shape(spelling: &str) -> (&str, Shape) {
    let marks =
        [("[=]", Shape::EqualsOrNext), ("[=", Shape::OptionalEquals), ("*", Shape::Prefix), (" ", Shape::JoinedOrNext)];
    if let Some(found) = marks.iter().find_map(|&(mark, shape)| Some((spelling.split_once(mark)?.0, shape))) {
        return found;
    }
    match spelling.split_once('=') {
        Some((name, value)) if value.chars().all(|c| c.is_ascii_uppercase()) => (name, Shape::Equals),
        _ => (spelling, Shape::Bare),
    }
}

/// One use of a flag.
struct Use<'a> {
    /// The name in the table.
    name: &'static str,
    /// Empty if there is none.
    value: &'a str,
    /// The one or two arguments as they were typed.
    words: &'a [String],
}

fn spellings() -> impl Iterator<Item = (&'static Flag, &'static str, Shape)> {
    table::GROUPS.iter().flat_map(|group| group.flags).flat_map(|flag| {
        flag.spellings.iter().map(move |spelling| {
            let (name, shape) = name_and_shape(spelling);
            (flag, name, shape)
        })
    })
}

/// Reads the flag at the start of `arguments`. The longest name that fits wins, so `-mp` is not taken for `-m*`.
fn recognise(arguments: &[String]) -> Result<(&'static Flag, Use<'_>)> {
    let argument = arguments[0].as_str();
    let fits = |&(_, name, shape): &(&Flag, &str, Shape)| {
        argument.strip_prefix(name).is_some_and(|rest| match shape {
            Shape::Bare => rest.is_empty(),
            Shape::JoinedOrNext | Shape::Prefix => true,
            Shape::Equals | Shape::OptionalEquals | Shape::EqualsOrNext => {
                // PGI's own flags take their lists after a comma too.
                rest.is_empty() || rest.starts_with('=') || name.starts_with("-M") && rest.starts_with(',')
            }
        })
    };
    let Some((flag, name, shape)) = spellings().filter(fits).max_by_key(|(_, name, _)| name.len()) else {
        let word = argument.split('=').next().unwrap_or(argument);
        return Err(unknown("flag", word, spellings().map(|(_, name, _)| name)));
    };
    let rest = &argument[name.len()..];
    let (value, count) = match shape {
        Shape::JoinedOrNext | Shape::EqualsOrNext if rest.is_empty() => {
            (arguments.get(1).with_context(|| format!("`{name}` needs a value"))?.as_str(), 2)
        }
        // CMake writes nvc's form of this flag as two words.
        Shape::Bare if name == "-Werror" && arguments.get(1).is_some_and(|next| next == "all-warnings") => (rest, 2),
        Shape::OptionalEquals
            if argument == "-acc" && arguments.get(1).is_some_and(|it| ACC_WORDS.contains(&&**it)) =>
        {
            (arguments[1].as_str(), 2)
        }
        Shape::OptionalEquals if name == "-Xopenmp-target" => {
            (arguments.get(1).with_context(|| format!("`{name}` needs a value"))?.as_str(), 2)
        }
        Shape::Equals if rest.len() <= 1 => bail!("`{name}=` needs a value"),
        Shape::Bare | Shape::JoinedOrNext | Shape::Prefix => (rest, 1),
        Shape::Equals | Shape::OptionalEquals | Shape::EqualsOrNext => {
            (rest.strip_prefix(['=', ',']).unwrap_or(rest), 1)
        }
    };
    Ok((flag, Use { name, value, words: &arguments[..count] }))
}

/// The error for a word that is none of `known`, with the nearest of them if one is near.
fn unknown<S: AsRef<str>>(what: &str, word: &str, known: impl Iterator<Item = S>) -> anyhow::Error {
    let distance =
        |candidate: &S| strsim::damerau_levenshtein(&word.to_lowercase(), &candidate.as_ref().to_lowercase());
    match known.min_by_key(distance).filter(|nearest| distance(nearest) <= word.len().div_ceil(4)) {
        Some(nearest) => anyhow!("unknown {what} `{word}`; did you mean `{}`?", nearest.as_ref()),
        None => anyhow!("unknown {what} `{word}`; `--help` lists them"),
    }
}

fn refusal(flag: &str) -> String {
    format!("`{flag}` would change what the program means, and Gangway cannot honour it")
}

fn expand_response_files(arguments: Vec<String>, depth: usize) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let Some(path) = argument.strip_prefix('@') else {
            expanded.push(argument);
            continue;
        };
        if depth == MAX_RESPONSE_FILE_DEPTH {
            bail!("the response file {path} includes itself");
        }
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read the response file {path}"))?;
        let words = shlex::split(&text.replace("\r\n", "\n"))
            .with_context(|| format!("the response file {path} has an unclosed quotation"))?;
        expanded.extend(expand_response_files(words, depth + 1)?);
    }
    Ok(expanded)
}

/// `added` is the value of `GW_FLAGS`. It comes last, and the devices that it names replace the others.
pub fn parse(arguments: Vec<String>, added: &str) -> Result<Options> {
    let arguments = expand_response_files(arguments, 0)?;
    let added = expand_response_files(shlex::split(added).context("GW_FLAGS has an unclosed quotation")?, 0)?;
    let is_lenient = arguments.iter().chain(&added).any(|argument| argument == "-noswitcherror");
    let mut options = Options::default();
    apply(&mut options, &arguments, is_lenient)?;
    let named = std::mem::take(&mut options.named_devices);
    apply(&mut options, &added, is_lenient).context("in GW_FLAGS")?;
    if options.named_devices == 0 {
        options.named_devices = named;
    }
    options.choose_openmp_device();
    options.note_cuda();
    options.imply_managed_memory();
    options.prepare_checks()?;
    Ok(options)
}

/// With `is_lenient`, a flag that is not known is ignored.
fn apply(options: &mut Options, mut rest: &[String], is_lenient: bool) -> Result<()> {
    while let Some(argument) = rest.first() {
        if is_setting(argument) {
            options.ignored.push(argument.clone());
            rest = &rest[1..];
            continue;
        }
        if argument == "-" || !argument.starts_with('-') {
            options.inputs.push(Input::File(argument.into(), options.language));
            rest = &rest[1..];
            continue;
        }
        let (flag, used) = match recognise(rest) {
            Err(_) if is_lenient => {
                options.ignored.push(argument.clone());
                rest = &rest[1..];
                continue;
            }
            outcome => outcome?,
        };
        match flag.action {
            Action::Set(set) => set(options),
            Action::Take(take) => take(options, &used),
            Action::Parse(parse) => parse(options, &used)?,
            Action::Fortran(flags) => options.host.fortran.extend(flags.iter().map(|&flag| flag.into())),
            Action::C(flags) => options.host.c_and_cxx.extend(flags.iter().map(|&flag| flag.into())),
            Action::Undo(flags) => options.withdraw(flags),
            Action::Nothing => {}
            Action::Ignore => options.ignored.push(used.words.join(" ")),
            Action::Refuse => bail!(refusal(argument)),
        }
        rest = &rest[used.words.len()..];
    }
    Ok(())
}

pub fn from_environment() -> String {
    std::env::var("GW_FLAGS").unwrap_or_default()
}

/// nvc takes `CUDA_HOME=...` for a setting of its driver.
fn is_setting(argument: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_uppercase() || it == '_');
    argument.split_once('=').is_some_and(|(name, _)| is_name(name)) && !std::path::Path::new(argument).exists()
}
