//! Running one pass. Its name gives it a timer, a dump and a run of the verifier, as `GW_PASSES` asks.

use gangway_directives::{Diagnostic, InternalError, Span};
use gangway_llvm::{Function, Module};
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

pub struct Passes<'a> {
    module: &'a Module,
    /// Told each place that is worked on, so that a crash can name it.
    announce: fn(&str),
    /// `time`, `verify`, and the names of the passes to print the code after.
    requests: Vec<String>,
    times: RefCell<Vec<(&'static str, Duration)>>,
    /// The [`fingerprint`] of the function that was last verified.
    verified: Cell<u64>,
}

impl<'a> Passes<'a> {
    pub fn new(module: &'a Module, announce: fn(&str)) -> Self {
        Self { module, announce, requests: requests(), times: RefCell::default(), verified: Cell::default() }
    }

    fn asks_for(&self, word: &str) -> bool {
        self.requests.iter().any(|request| request == word)
    }

    /// Runs a pass over `function`, or over the whole file, for what is at `span`.
    pub fn run<T>(
        &self,
        name: &'static str,
        (function, span): (Option<Function>, &Span),
        pass: impl FnOnce() -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        (self.announce)(&span.to_string());
        let start = Instant::now();
        let result = pass()?;
        let mut times = self.times.borrow_mut();
        match times.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += start.elapsed(),
            None => times.push((name, start.elapsed())),
        }
        if self.asks_for(name) {
            let code = function.map_or_else(|| self.module.text(), |function| format!("{:?}", function.value()));
            eprintln!("; {span}, after {name}\n{code}");
        }
        let invalid = |why| InternalError { span: span.clone(), reason: format!("the pass `{name}` left {why}") };
        function.and_then(|function| self.fault_in(function)).map_or(Ok(result), |why| Err(invalid(why).into()))
    }

    /// What the verifier says of a function, if it is asked for.
    pub fn fault_in(&self, function: Function) -> Option<String> {
        let has_changed = || self.verified.replace(fingerprint(function)) != self.verified.get();
        let is_invalid = self.asks_for("verify") && has_changed() && !function.is_valid();
        is_invalid.then(|| format!("invalid code: {}", self.module.verify().err().unwrap_or_default()))
    }

    /// As [`Self::run`], for a pass that refuses nothing.
    pub fn apply<T>(
        &self,
        name: &'static str,
        place: (Option<Function>, &Span),
        pass: impl FnOnce() -> T,
    ) -> Result<T, Diagnostic> {
        self.run(name, place, || Ok(pass()))
    }

    /// Prints what is not LLVM's code, if `name` asks for it.
    pub fn show(&self, name: &str, text: &dyn Display) {
        if self.asks_for(name) {
            eprintln!("{text}");
        }
    }

    pub fn report_times(&self) {
        for (name, time) in self.times.borrow().iter().filter(|_| self.asks_for("time")) {
            eprintln!("{:9.3} s  {name}", time.as_secs_f64());
        }
    }
}

/// Most passes leave most functions alone, and this shows that far sooner than the verifier would finish.
fn fingerprint(function: Function) -> u64 {
    let mut parts = Vec::new();
    for each in function.instructions() {
        parts.push(each);
        parts.extend(each.operands());
        parts.extend(each.is_phi().then(|| each.incoming()).into_iter().flatten().map(|(_, from)| from.value()));
    }
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// An error at the line of the first function that is invalid, which for a kernel is its construct's.
pub fn verify(module: &Module, file: &str) -> Result<(), Diagnostic> {
    module.verify().map_err(|reason| {
        let invalid =
            module.functions().into_iter().filter(|function| !function.is_declaration() && !function.is_valid());
        let line = invalid.flat_map(Function::instructions).map(|each| each.line()).find(|&line| line != 0);
        InternalError { span: Span::new(file, line.unwrap_or(1)), reason }.into()
    })
}

/// The words of `GW_PASSES`.
pub fn requests() -> Vec<String> {
    std::env::var("GW_PASSES").unwrap_or_default().split(',').map(str::to_owned).collect()
}
