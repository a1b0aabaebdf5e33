//! A program, apart from its spelling. Subscripts start at zero, and the slowest dimension comes first.

use std::ops::{Add, Index, Mul, Sub};

/// In the order of arithmetic promotion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Logical,
    Int,
    Long,
    Float,
    Double,
}

impl Type {
    pub const NUMBERS: [Type; 4] = [Type::Int, Type::Long, Type::Float, Type::Double];

    pub fn is_integer(self) -> bool {
        matches!(self, Type::Int | Type::Long)
    }

    /// Its name in C, which also names the helpers that fill and checksum its arrays.
    pub fn name(self) -> &'static str {
        match self {
            Type::Logical | Type::Int => "int",
            Type::Long => "long",
            Type::Float => "float",
            Type::Double => "double",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Var(pub usize);

/// A number that the generator knows, though the compiler may not.
#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub expr: Expr,
    pub value: i64,
}

impl From<i64> for Size {
    fn from(value: i64) -> Self {
        Self { expr: value.into(), value }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// A scalar argument, with the value that the main procedure gets.
    Parameter(i64),
    /// A scalar, or an array of constant size.
    Local,
    /// Like a local, but `static` or saved.
    Saved,
    /// Of constant size, in another file or module.
    Global,
    /// Fortran only.
    Common,
    /// A local whose size is known at run time.
    Automatic,
    /// Declared by a [`Stmt::Declare`].
    Block,
    Counter,
    /// From `malloc`, or allocatable.
    Heap,
    /// From `malloc`, or an allocated Fortran pointer.
    Pointer,
    /// C only: a `T **`, with each row allocated by itself.
    Rows,
    /// A pointer with linearised subscripts, or an explicit-shape argument.
    Argument,
    /// Fortran only: an explicit-shape argument that is optional, and present.
    Optional,
    /// A variably modified, or assumed-shape, argument.
    Shaped,
    /// An assumed-shape argument with this step in its fastest dimension. The caller keeps its parent on the device.
    Strided(i64),
    /// A pointer or allocatable member of a structure of its own.
    Component,
    /// A pointer into another array.
    Alias {
        of: Var,
        offset: Expr,
    },
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    pub extents: Vec<Size>,
    /// Fortran's lower bound in every dimension.
    pub lower: i64,
}

impl Variable {
    pub fn elements(&self) -> i64 {
        self.extents.iter().map(|extent| extent.value).product()
    }

    pub fn is_argument(&self) -> bool {
        use Storage::*;
        matches!(self.storage, Parameter(_) | Argument | Optional | Shaped | Strided(_))
    }

    /// Whether its declaration gives its size in C too.
    pub fn has_shape(&self) -> bool {
        matches!(self.storage, Storage::Local | Storage::Saved | Storage::Global | Storage::Automatic)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Of reals.
    Div,
    Rem,
    Max,
    Min,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Less,
    Equal,
    Unequal,
}

/// `count` subscripts from `first`.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub first: Expr,
    pub count: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Int(i64),
    Var(Var),
    Element(Var, Vec<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    Cast(Type, Box<Expr>),
    /// A condition and its two outcomes.
    Select(Box<[Expr; 3]>),
    Call(String, Vec<Expr>),
    /// Fortran only.
    Section(Var, Vec<Span>),
}

impl Expr {
    pub fn binary(self, op: Op, other: impl Into<Expr>) -> Expr {
        Expr::Binary(op, Box::new(self), Box::new(other.into()))
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Self {
        Expr::Int(value)
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Expr::Var(var)
    }
}

impl From<&Size> for Expr {
    fn from(size: &Size) -> Self {
        size.expr.clone()
    }
}

/// Constants fold, so that bounds and subscripts look as people write them.
impl<T: Into<Expr>> Add<T> for Expr {
    type Output = Expr;

    fn add(self, other: T) -> Expr {
        match (self, other.into()) {
            (Expr::Int(a), Expr::Int(b)) => Expr::Int(a + b),
            (expr, Expr::Int(0)) | (Expr::Int(0), expr) => expr,
            (Expr::Binary(Op::Add, expr, a), b @ Expr::Int(_)) if matches!(*a, Expr::Int(_)) => *expr + (*a + b),
            (Expr::Binary(Op::Sub, expr, a), b @ Expr::Int(_)) if matches!(*a, Expr::Int(_)) => *expr + (b - *a),
            (expr, Expr::Int(negative @ ..0)) => expr.binary(Op::Sub, -negative),
            (a, b) => a.binary(Op::Add, b),
        }
    }
}

impl<T: Into<Expr>> Sub<T> for Expr {
    type Output = Expr;

    fn sub(self, other: T) -> Expr {
        match other.into() {
            Expr::Int(value) => self + -value,
            other => self.binary(Op::Sub, other),
        }
    }
}

impl<T: Into<Expr>> Mul<T> for Expr {
    type Output = Expr;

    fn mul(self, other: T) -> Expr {
        match (self, other.into()) {
            (Expr::Int(a), Expr::Int(b)) => Expr::Int(a * b),
            (Expr::Int(0), _) => Expr::Int(0),
            (expr, Expr::Int(1)) | (Expr::Int(1), expr) => expr,
            (a, b) => a.binary(Op::Mul, b),
        }
    }
}

/// What a clause names.
#[derive(Clone, Debug)]
pub enum Item {
    Whole(Var),
    /// Part of the slowest dimension, and all of the others.
    Rows(Var, Span),
    /// The structure that holds a [`Storage::Component`].
    Holder(Var),
}

#[derive(Clone, Debug)]
pub enum Clause {
    Word(&'static str),
    Values(&'static str, Vec<Expr>),
    Items(&'static str, Vec<Item>),
    Reduction(Op, Var),
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub name: String,
    pub clauses: Vec<Clause>,
}

impl Directive {
    pub fn new(name: &str, clauses: impl IntoIterator<Item = Clause>) -> Self {
        Self { name: name.to_owned(), clauses: clauses.into_iter().collect() }
    }
}

/// Counts through `low..=high` by a positive step, from one end or the other.
#[derive(Clone, Debug)]
pub struct Header {
    pub counter: Var,
    pub low: Expr,
    pub high: Expr,
    pub step: Expr,
    pub descending: bool,
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Assign(Expr, Expr),
    /// `place = place op value`.
    Update(Expr, Op, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Option<Directive>, Header, Vec<Stmt>),
    Construct(Directive, Vec<Stmt>),
    Directive(Directive),
    Call(String, Vec<Expr>),
    /// Sets an array to small values that depend on the second operand.
    Fill(Var, Expr),
    /// Adds a number, or all of an array, to the checksum.
    Mix(Expr),
    /// Two [`Storage::Pointer`]s exchange their targets.
    Swap(Var, Var),
    /// C only.
    Declare(Var),
    /// Fortran only: a mask, a place and a value.
    Where(Expr, Expr, Expr),
}

#[derive(Clone, Debug)]
pub struct Procedure {
    pub name: String,
    /// The level of a routine.
    pub level: Option<&'static str>,
    /// It is in the second file.
    pub is_elsewhere: bool,
    /// Its arguments are among these, in order.
    pub variables: Vec<Var>,
    pub body: Vec<Stmt>,
    /// An `int`.
    pub result: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub seed: u32,
    pub variables: Vec<Variable>,
    /// The routines, then the main procedure.
    pub procedures: Vec<Procedure>,
}

impl Index<Var> for Program {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.variables[var.0]
    }
}

impl Program {
    pub fn type_of(&self, expr: &Expr) -> Type {
        match expr {
            Expr::Int(_) | Expr::Call(..) => Type::Int,
            Expr::Var(var) | Expr::Element(var, _) | Expr::Section(var, _) => self[*var].ty,
            Expr::Binary(Op::Less | Op::Equal | Op::Unequal, ..) => Type::Logical,
            Expr::Binary(_, a, b) => self.type_of(a).max(self.type_of(b)),
            Expr::Cast(ty, _) => *ty,
            Expr::Select(parts) => self.type_of(&parts[1]),
        }
    }

    pub fn variables_of<'a>(&'a self, procedure: &'a Procedure) -> impl Iterator<Item = &'a Variable> {
        procedure.variables.iter().map(|&var| &self[var])
    }

    pub fn arguments_of<'a>(&'a self, procedure: &'a Procedure) -> impl Iterator<Item = &'a Variable> {
        self.variables_of(procedure).filter(|variable| variable.is_argument())
    }
}
