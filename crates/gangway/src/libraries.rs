//! Writes the Fortran modules that `libraries.txt` describes.
//!
//! | line | declares |
//! |---|---|
//! | `module NAME` | the module of the lines below |
//! | `uses TEXT` | a `use` statement |
//! | `handles TYPE...`, `integers TYPE...`, `bytes TYPE N` | types that hold an address, an integer, or so many bytes |
//! | `constants PREFIX NAME[=N]...` | integers, each one more than the last unless it has a value |
//! | `enumeration TYPE PREFIX NAME[=N]...` | likewise, with a type of their own |
//! | `gives TYPE` | the result of the routines below, in place of an integer; `text` is a C string |
//! | `generic NAME ROUTINE...` | a name for several routines |
//! | `NAME ARGUMENT[:KIND]...` | a routine, for each choice among the `{a,b}` of its name |
//!
//! An argument is an integer passed by value, unless its kind says otherwise. [`Routine::declaration`] has the kinds.

use std::fmt::Write;

const TABLE: &str = include_str!("libraries.txt");
const TEXT: &str = "type(text)";

/// For the letter that starts a name's first choice: the kinds `T` and `R`.
const PRECISIONS: [(char, [&str; 2]); 4] = [
    ('S', ["real(4)", "real(4)"]),
    ('D', ["real(8)", "real(8)"]),
    ('C', ["complex(4)", "real(4)"]),
    ('Z', ["complex(8)", "real(8)"]),
];

struct Routine<'a> {
    name: String,
    precision: [&'a str; 2],
    /// Names and kinds.
    arguments: Vec<(&'a str, &'a str)>,
    result: &'a str,
}

/// Each name that a pattern stands for, with its first choice.
fn expand(pattern: &str) -> Vec<(String, &str)> {
    let choices = pattern.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
    let Some((start, (choices, rest))) = choices else { return vec![(pattern.into(), "")] };
    let with = |choice| expand(rest).into_iter().map(move |(end, _)| (format!("{start}{choice}{end}"), choice));
    choices.split(',').flat_map(with).collect()
}

/// Declared as a scalar, it also takes an element of a pointer or of an assumed shape, and Flang still packs a section.
pub fn of_any_rank(ty: &str, name: &str) -> String {
    format!("{ty} :: {name}\n!dir$ ignore_tkr(r) {name}\n")
}

impl Routine<'_> {
    /// `size` is an integer of either size, and `void*` any data or a C address. A Fortran procedure converts those two.
    fn is_converted(kind: &str) -> bool {
        matches!(kind, "size" | "void*")
    }

    fn declaration(&self, name: &str, kind: &str, is_for_c: bool) -> String {
        let ty = match kind.trim_end_matches(['*', '[', ']']) {
            "" | "int" => "integer(4)".into(),
            "long" | "size" | "void" => "integer(8)".into(),
            "float" => "real(4)".into(),
            "double" => "real(8)".into(),
            "char" => "character".into(),
            "any" => "type(*)".into(),
            "T" => self.precision[0].into(),
            "R" => self.precision[1].into(),
            derived => format!("type({derived})"),
        };
        match kind {
            "size" if !is_for_c => format!("class(*), intent(in) :: {name}\n"),
            "void*" if !is_for_c => format!("class(*), target, optional :: {name}(..)\n"),
            // A scalar or an array of any rank, or `null()`.
            "int*" | "long*" | "any*" | "T*" | "R*" => of_any_rank(&format!("{ty}, optional"), name),
            _ if kind.ends_with("[]") => of_any_rank(&ty, name),
            _ if kind.ends_with('*') && kind != "void*" => format!("{ty} :: {name}\n"),
            _ => format!("{ty}, value :: {name}\n"),
        }
    }

    fn heading(&self, name: &str, suffix: &str, is_for_c: bool) -> String {
        let names: Vec<&str> = self.arguments.iter().map(|(name, _)| *name).collect();
        let declarations: String =
            self.arguments.iter().map(|(name, kind)| self.declaration(name, kind, is_for_c)).collect();
        let result = match self.result {
            TEXT if is_for_c => "type(c_ptr)",
            TEXT => "character(:), allocatable",
            other => other,
        };
        format!("function {name}({}){suffix}\n{declarations}{result} :: {name}\n", names.join(", "))
    }

    fn interface(&self, name: &str) -> String {
        self.heading(name, &format!(" bind(c, name='{}')\nimport", self.name), true) + "end function\n"
    }

    fn write(&self, interfaces: &mut String, procedures: &mut String) {
        if self.result != TEXT && !self.arguments.iter().any(|(_, kind)| Self::is_converted(kind)) {
            return interfaces.push_str(&self.interface(&self.name));
        }
        let convert = |&(name, kind): &(&str, &str)| match kind {
            "size" => format!("gw__long({name})"),
            "void*" => format!("gw__address_of({name})"),
            _ => name.into(),
        };
        let (own, actual): (_, Vec<String>) =
            (format!("gw__{}", self.name), self.arguments.iter().map(convert).collect());
        *interfaces += &self.interface(&own);
        let heading = self.heading(&self.name, "", false);
        let conversion = if self.result == TEXT { "gw__text" } else { "" };
        let _ =
            writeln!(procedures, "{heading}{} = {conversion}({own}({}))\nend function", self.name, actual.join(", "));
    }
}

fn constants<'a>(prefix: &'a str, words: &'a [&str]) -> impl Iterator<Item = (String, i32)> + 'a {
    words.iter().scan(-1, move |last, word| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        *last = value.parse().unwrap_or(*last + 1);
        Some((format!("{prefix}{name}"), *last))
    })
}

fn module(name: &str, lines: &str) -> String {
    let (mut uses, mut declarations, mut interfaces, mut procedures): (String, String, String, String) =
        Default::default();
    let (mut result, mut generics) = ("integer(4)".to_owned(), String::new());
    let structure = |ty: &str, member: &str| format!("type, bind(c) :: {ty}\n{member}\nend type\n");
    for line in lines.lines().filter(|line| !line.starts_with('#')) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["uses", ref words @ ..] => uses += &format!("use {}\n", words.join(" ")),
            ["handles", ref types @ ..] => {
                declarations.extend(types.iter().map(|ty| structure(ty, "type(c_ptr) :: handle")))
            }
            ["integers", ref types @ ..] => {
                declarations.extend(types.iter().map(|ty| structure(ty, "integer(4) :: member")))
            }
            ["bytes", ty, count] => declarations += &structure(ty, &format!("character :: internal({count})")),
            ["gives", ty] => result = format!("type({ty})"),
            ["generic", name, ref patterns @ ..] => {
                let names: Vec<String> = patterns.iter().flat_map(|it| expand(it)).map(|(name, _)| name).collect();
                generics += &format!("interface {name}\nprocedure {}\nend interface\n", names.join(", "));
            }
            ["constants", prefix, ref words @ ..] => declarations
                .extend(constants(prefix, words).map(|(name, it)| format!("integer(4), parameter :: {name} = {it}\n"))),
            ["enumeration", ty, prefix, ref words @ ..] => {
                declarations += &structure(ty, "integer(4) :: member");
                declarations.extend(
                    constants(prefix, words)
                        .map(|(name, it)| format!("type({ty}), parameter :: {name} = {ty}({it})\n")),
                );
                for (word, operator) in [("equal", "=="), ("differ", "/=")] {
                    let own = format!("gw__{ty}_{word}");
                    declarations += &format!("interface operator({operator})\nmodule procedure {own}\nend interface\n");
                    procedures += &format!(
                        "elemental logical function {own}(a, b)\ntype({ty}), intent(in) :: a, b\n\
                         {own} = a%member {operator} b%member\nend function\n"
                    );
                }
            }
            [pattern, ref arguments @ ..] => {
                for (name, choice) in expand(pattern) {
                    let precision =
                        PRECISIONS.iter().find(|(letter, _)| choice.starts_with(*letter)).unwrap_or(&PRECISIONS[0]).1;
                    let arguments = arguments.iter().map(|it| it.split_once(':').unwrap_or((it, ""))).collect();
                    Routine { name, precision, arguments, result: &result }.write(&mut interfaces, &mut procedures);
                }
            }
        }
    }
    // As NVIDIA's modules do, it hands on the names of `iso_c_binding`.
    format!(
        "module {name}\nuse, intrinsic :: iso_c_binding\n\
         use gangway_cuda, only: cuda_stream_kind, gw__address_of, gw__long, gw__text\n{uses}implicit none\n\
         {declarations}interface\n{interfaces}end interface\n{generics}contains\n{procedures}end module\n"
    )
}

/// The name and the source of each. They are compiled apart, so that a program needs only the libraries that it uses.
pub fn modules() -> impl Iterator<Item = (&'static str, String)> {
    let described = TABLE.split("\nmodule ").skip(1).filter_map(|text| text.split_once('\n'));
    described.map(|(name, lines)| (name, module(name, lines)))
}
