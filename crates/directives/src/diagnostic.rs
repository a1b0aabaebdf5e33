//! Places in the user's source, and messages about them.

use std::fmt;
use std::sync::Arc;

/// A place in a file as the user saved it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub file: Arc<str>,
    pub line: u32,
    /// The text to underline. Preprocessing moves columns, so it is looked for on the line and its continuations.
    pub word: Option<Arc<str>>,
}

impl Span {
    pub fn new(file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: file.into(), line, word: None }
    }

    pub fn at_word(&self, word: &str) -> Self {
        Self { word: Some(word.into()), ..self.clone() }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub span: Span,
    pub message: String,
    /// What would mend it.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, span, message: message.into(), help: None }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// A fault in Gangway, met while it compiled what is at `span`.
#[derive(Clone, Debug)]
pub struct InternalError {
    pub span: Span,
    pub reason: String,
}

impl From<InternalError> for Diagnostic {
    fn from(error: InternalError) -> Self {
        Self::error(error.span, format!("internal error: {}", error.reason))
            .with_help("this is a fault in Gangway, not in your program; please report it with the source file")
    }
}
