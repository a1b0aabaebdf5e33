//! Words that every stage uses.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Language {
    #[default]
    C,
    Cxx,
    Fortran,
}

/// Which set of directives a construct was written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    #[default]
    OpenAcc,
    OpenMp,
    /// `do concurrent` with no directive.
    Standard,
}

/// Levels of parallelism, innermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum Level {
    Seq,
    Vector,
    Worker,
    Gang,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ReductionOp {
    /// Also `-`, whose partial results are added.
    Add,
    Multiply,
    Max,
    Min,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Eqv,
    Neqv,
}

impl ReductionOp {
    pub fn spelling(self, language: Language) -> &'static str {
        let (c, fortran) = match self {
            Self::Add => ("+", "+"),
            Self::Multiply => ("*", "*"),
            Self::Max => ("max", "max"),
            Self::Min => ("min", "min"),
            Self::BitAnd => ("&", "iand"),
            Self::BitOr => ("|", "ior"),
            Self::BitXor => ("^", "ieor"),
            Self::And => ("&&", ".and."),
            Self::Or => ("||", ".or."),
            Self::Eqv => ("==", ".eqv."),
            Self::Neqv => ("!=", ".neqv."),
        };
        if language == Language::Fortran { fortran } else { c }
    }
}
