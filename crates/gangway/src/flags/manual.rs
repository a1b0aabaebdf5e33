//! `--help` and `docs/flags.md`, written from the tables.

use super::{lists, table};
use gangway_compile::Optimisation;
use std::fmt::Write;

const NOTATION: &str = "`*` stands for any text. `[=]` stands for `=` or a space. `@FILE` reads more arguments from a file. \
     The variable `GW_FLAGS` adds flags to every command, and its devices replace the command's.";
const HELP_COLUMN: usize = 30;
const HELP_WIDTH: usize = 100;

struct Section {
    title: &'static str,
    /// Spellings, and what they do.
    rows: Vec<(Vec<String>, String)>,
}

fn sections() -> Vec<Section> {
    let row = |spellings: &[&str], help: &str| (spellings.iter().map(|&name| name.into()).collect(), help.into());
    let mut sections: Vec<Section> = table::GROUPS
        .iter()
        .map(|group| Section {
            title: group.title,
            rows: group.flags.iter().map(|flag| row(flag.spellings, flag.help)).collect(),
        })
        .collect();
    let devices = lists::DEVICES.iter().map(|(name, _, help)| row(&[name], help)).collect();
    let mut gpu: Vec<_> = lists::GPU_OPTIONS.iter().map(|option| row(option.spellings, option.help)).collect();
    let switches = Optimisation::ALL.into_iter().map(|each| format!("no{}", each.name())).collect();
    gpu.push((switches, "Turn one optimisation off.".into()));
    sections.insert(1, Section { title: "Devices of -acc=, in order of preference", rows: devices });
    sections.insert(2, Section { title: "Options of -gpu= and -ta=", rows: gpu });
    sections
}

pub fn help(program: &str) -> String {
    let mut text = format!("Usage: {program} [FLAG]... FILE...\n\n{NOTATION}\n");
    let indent = " ".repeat(HELP_COLUMN);
    let wrap = |text: &str, indent: &str| {
        let layout = textwrap::Options::new(HELP_WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::fill(text, layout.initial_indent(indent).subsequent_indent(indent))
    };
    for section in sections() {
        let _ = writeln!(text, "\n{}:", section.title);
        for (spellings, help) in section.rows {
            let (names, help) = (wrap(&spellings.join(", "), "  "), wrap(&help, &indent));
            let _ = if names.len() + 2 <= HELP_COLUMN {
                writeln!(text, "{names:HELP_COLUMN$}{}", help.trim_start())
            } else {
                writeln!(text, "{names}\n{help}")
            };
        }
    }
    text
}

pub fn markdown() -> String {
    let mut text = format!(
        "# Compiler flags\n\n\
         <!-- Written from crates/gangway/src/flags by `./x test --update`. -->\n\n\
         `gwcc`, `gwc++` and `gwfortran` take the same flags. {NOTATION}\n"
    );
    for section in sections() {
        let _ = write!(text, "\n## {}\n\n| spelling | effect |\n|---|---|\n", section.title);
        for (spellings, help) in section.rows {
            let _ = writeln!(text, "| `{}` | {help} |", spellings.join("`, `"));
        }
    }
    text
}
