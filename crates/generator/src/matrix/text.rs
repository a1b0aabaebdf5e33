//! Indented lines of Fortran or C.

use super::cell::Language;

pub struct Text {
    language: Language,
    depth: usize,
    pub lines: String,
}

impl Text {
    pub fn new(language: Language, depth: usize) -> Self {
        Self { language, depth, lines: String::new() }
    }

    fn either<'a>(&self, fortran: &'a str, c: &'a str) -> &'a str {
        if self.language == Language::Fortran { fortran } else { c }
    }

    pub fn line(&mut self, line: &str) {
        let indent = if line.starts_with("#if") || line == "#endif" { 0 } else { 2 * self.depth };
        self.lines += &format!("{:indent$}{line}\n", "");
    }

    pub fn statement(&mut self, statement: &str) {
        self.line(&format!("{statement}{}", self.either("", ";")));
    }

    pub fn open(&mut self, line: &str) {
        self.line(line);
        self.depth += 1;
    }

    /// Ends a Fortran construct with `line`, or a block of C.
    pub fn close(&mut self, line: &str) {
        self.depth -= 1;
        self.line(self.either(line, "}"));
    }

    pub fn open_if(&mut self, condition: &str) {
        self.open(&format!("if ({condition}) {}", self.either("then", "{")));
    }

    /// A loop over the slots after `before`, up to the slot `through`, counting from 1.
    pub fn open_loop(&mut self, counter: &str, before: &str, through: &str) {
        self.open(&match (self.language, before) {
            (Language::Fortran, "0") => format!("do {counter} = 1, {through}"),
            (Language::Fortran, _) => format!("do {counter} = {before} + 1, {through}"),
            _ => format!("for (int {counter} = {before}; {counter} < {through}; {counter}++) {{"),
        });
    }

    /// `words` start with `acc` or `omp`.
    pub fn directive(&mut self, words: &str) {
        let words: Vec<&str> = words.split_whitespace().collect();
        self.line(&format!("{}{}", self.either("!$", "#pragma "), words.join(" ")));
    }

    /// Starts a construct that holds a block.
    pub fn open_region(&mut self, name: &str, clauses: &str) {
        self.directive(&format!("{name} {clauses}"));
        if self.language == Language::Fortran { self.depth += 1 } else { self.open("{") }
    }

    pub fn close_region(&mut self, name: &str) {
        self.close(&format!("!${} end{}", &name[..3], &name[3..]));
    }
}
