//! Collects changes to the statements of a file, and prints the result.

use std::collections::HashMap;

use gangway_directives::{Dialect, Span};

use super::source::{Form, Statement};

/// Gives a unit the markers, and the intrinsics that go with them under names that its own cannot hide.
pub const USE_MARKERS: &str = "use gangway_markers, gw__merge => merge, gw__present => present, \
    gw__allocated => allocated, gw__associated => associated, gw__kind => kind, gw__size => size";

/// What is printed for a statement, in the order of the fields. A span is the line that an addition is to have.
#[derive(Default)]
pub struct Edit {
    pub uses_markers: bool,
    pub declarations: Vec<(Span, String)>,
    /// Executable statements that a jump to this one does not run.
    pub before: Vec<(Span, String)>,
    /// A label that a statement has given up, for a `continue`.
    pub takes_label: Option<u32>,
    /// `contains`, where that is added, and the procedures of mappers and reductions.
    pub openmp_procedures: Vec<(Span, String)>,
    pub procedures: Vec<(Span, String)>,
    pub drops_label: bool,
    /// The first takes the statement's label. With none, the statement is dropped.
    pub replacement: Option<Vec<String>>,
    pub after: Vec<String>,
}

#[derive(Default)]
pub struct Rewrite {
    edits: HashMap<usize, Edit>,
}

impl Rewrite {
    pub fn at(&mut self, statement: usize) -> &mut Edit {
        self.edits.entry(statement).or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    pub fn is_replaced(&self, statement: usize) -> bool {
        self.edits.get(&statement).is_some_and(|edit| edit.replacement.is_some())
    }

    pub fn insert_before(&mut self, statement: usize, span: &Span, lines: impl IntoIterator<Item = String>) {
        self.at(statement).before.extend(lines.into_iter().map(|line| (span.clone(), line)));
    }

    /// As [`Self::print`], for text that is still to be marked.
    pub fn print_with_directives(mut self, statements: &[Statement]) -> Vec<u8> {
        for (index, Statement { form, text, .. }) in statements.iter().enumerate() {
            if *form == Form::Directive(Dialect::OpenAcc) {
                self.at(index).replacement.get_or_insert_with(|| vec![format!("!$acc {text}")]);
            }
        }
        self.print(statements)
    }

    /// One statement to a line, from column 7, which is valid in both source forms.
    pub fn print(&self, statements: &[Statement]) -> Vec<u8> {
        let mut printer = Printer::default();
        let unchanged = Edit::default();
        for (index, Statement { span, form, label, text, .. }) in statements.iter().enumerate() {
            let edit = self.edits.get(&index).unwrap_or(&unchanged);
            if edit.uses_markers {
                printer.code(span, None, USE_MARKERS);
            }
            edit.declarations.iter().chain(&edit.before).for_each(|(span, line)| printer.code(span, None, line));
            if edit.takes_label.is_some() {
                printer.code(span, edit.takes_label, "continue");
            }
            edit.openmp_procedures
                .iter()
                .chain(&edit.procedures)
                .for_each(|(span, line)| printer.code(span, None, line));
            let mut label = label.filter(|_| !edit.drops_label);
            match (&edit.replacement, form) {
                (Some(lines), _) => lines.iter().for_each(|line| printer.code(span, label.take(), line)),
                (None, Form::Code) => printer.code(span, label, text),
                (None, Form::Directive(Dialect::OpenMp)) => printer.line(span, &format!("!$omp {text}")),
                (None, Form::Directive(_)) => {}
                (None, Form::Comment) => printer.line(span, text),
            }
            edit.after.iter().for_each(|line| printer.code(span, None, line));
        }
        printer.bytes
    }
}

#[derive(Default)]
struct Printer {
    bytes: Vec<u8>,
    /// Where Flang takes the next line to be.
    next: Span,
}

impl Printer {
    fn code(&mut self, span: &Span, label: Option<u32>, text: &str) {
        let label = label.map(|label| label.to_string()).unwrap_or_default();
        // In fixed form a sentinel must be in the first column.
        let margin = if text.starts_with('!') { 0 } else { 6 };
        self.line(span, &format!("{label:<margin$}{text}"));
    }

    fn line(&mut self, span: &Span, text: &str) {
        if span.file != self.next.file {
            self.bytes.extend(format!("#line \"{}\" {}\n", span.file, span.line).bytes());
        } else if span.line != self.next.line {
            self.bytes.extend(format!("#line {}\n", span.line).bytes());
        }
        self.bytes.extend(text.chars().map(|character| u8::try_from(character).unwrap_or(b'?')));
        self.bytes.push(b'\n');
        self.next = Span::new(span.file.clone(), span.line.saturating_add(1));
    }
}
