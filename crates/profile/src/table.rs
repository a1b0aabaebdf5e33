//! Tables, before they become text or HTML.

use crate::units;
use std::fmt;

pub struct Cell {
    pub text: String,
    /// What the cell sorts by, if it is a quantity.
    pub value: Option<u64>,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), value: None }
    }

    pub fn quantity(value: u64, show: impl FnOnce(u64) -> String) -> Self {
        Self { text: show(value), value: Some(value) }
    }

    pub fn count(count: u64) -> Self {
        Self::quantity(count, |count| count.to_string())
    }

    pub fn time(nanoseconds: u64) -> Self {
        Self::quantity(nanoseconds, units::time)
    }
}

pub struct Table {
    pub title: String,
    pub headings: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column].text.is_empty()) {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        self
    }

    /// For a page, where a narrow window cuts off the last columns and not the first.
    pub fn with_names_first(mut self) -> Self {
        if self.headings.last() == Some(&"what") {
            self.headings.rotate_right(1);
            self.rows.iter_mut().for_each(|row| row.rotate_right(1));
        }
        self
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].value.is_some())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let rows = self.rows.iter().map(|row| row.iter().map(|cell| cell.text.as_str()).collect());
        let lines: Vec<Vec<&str>> = std::iter::once(self.headings.clone()).chain(rows).collect();
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let columns: Vec<_> = (0..self.headings.len()).map(|column| (width(column), self.is_numeric(column))).collect();
        let pad = |(text, &(width, is_numeric)): (&&str, &(usize, bool))| match is_numeric {
            true => format!("  {text:>width$}"),
            false => format!("  {text:width$}"),
        };
        writeln!(formatter, "{}", self.title)?;
        let mut lines = lines.iter().map(|line| line.iter().zip(&columns).map(pad).collect::<String>());
        lines.try_for_each(|line| writeln!(formatter, "{}", line.trim_end()))
    }
}
