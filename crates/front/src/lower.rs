//! Turns parsed directives into the constructs of a [`Table`], for every language.
//!
//! A language's writer calls [`Builder::open`] for each directive in source order, writes the markers of the
//! [`Part`]s that come back, and calls [`Builder::close`] after the statements that the directive governs.

mod device;
mod nesting;
mod openacc;
pub mod openmp;
mod sequential;

use gangway_directives::constant::Names;
use gangway_directives::{Clause, Diagnostic, Directive, Language, Span, Variable};

pub use self::sequential::Placed;
use crate::table::{Construct, Item, Kind, Meaning, Name, Operand, Role, Table};

/// How deeply constructs may nest.
pub const MAX_NESTING: usize = 128;
/// How many loops `collapse` may join.
pub const MAX_COLLAPSE: usize = 32;

/// The name of a `firstprivate` clause that is for each iteration of its loop.
pub const LOCAL_INIT: &str = "local_init";

/// What a directive stands for.
#[derive(Clone, Debug)]
pub struct Opened {
    /// Outermost first: one, or for a combined construct the compute construct and then its loop.
    /// OpenMP's `teams` has none, since the `target` around it stands for both.
    pub parts: Vec<Part>,
    pub governs: Governs,
}

/// What a writer needs for the markers of one construct.
#[derive(Clone, Debug)]
pub struct Part {
    /// Indexes [`Table::constructs`].
    pub id: usize,
    /// One for each of [`Construct::operands`].
    pub operands: Vec<Value>,
    /// One for each of [`Construct::items`].
    pub items: Vec<Variable>,
    /// Whether an `END` marker follows the governed statements.
    pub has_end: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An integer expression of the source language.
    Integer(String),
    /// A logical expression, to be passed as 0 or 1.
    Condition(String),
    Constant(i64),
}

/// The statements that belong to a directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Governs {
    Nothing,
    /// A statement in C and C++; in Fortran, all up to the `end` directive.
    Block,
    /// `depth` nested loops, each of which needs a `BODY` marker. With `force`, other code may stand between them.
    Loops {
        depth: usize,
        force: bool,
    },
    Atomic(AtomicForm),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicForm {
    Read,
    Write,
    Update,
    Capture,
}

/// Builds the table of one file.
#[derive(Debug)]
pub struct Builder {
    /// Writers fill in what only they know, such as [`crate::table::Loop::variables`].
    pub table: Table,
    pub warnings: Vec<Diagnostic>,
    /// The constructs around the current statement, outermost first.
    enclosing: Vec<usize>,
    /// `requires` has made atomics other than relaxed.
    orders_atomics: bool,
    /// The `parallel` directives outside target regions.
    host_parallels: Vec<Span>,
}

impl Builder {
    pub fn new(language: Language) -> Self {
        Self {
            table: Table { language, ..Table::default() },
            warnings: Vec::new(),
            enclosing: Vec::new(),
            orders_atomics: false,
            host_parallels: Vec::new(),
        }
    }

    /// Adds the constructs of any directive but `routine` and the `end` forms. A `declare` is taken to be in a
    /// procedure: see [`Self::declare_global`]. `names` gives the named constants that are in scope.
    ///
    /// After an error nothing is open. Nor is anything after [`Governs::Nothing`], though closing it is harmless.
    pub fn open(&mut self, directive: &Directive, names: Names) -> Result<Opened, Diagnostic> {
        let (mut drafts, governs) = match directive.kind.leaves() {
            0 => openacc::lower(directive, names)?,
            _ => self.lower_openmp(&self.with_declared_reductions(directive)?, names)?,
        };
        self.order_atomic(directive, &mut drafts);
        self.warnings.extend(directive.warnings.iter().cloned());
        let depth = self.enclosing.len();
        let mut parts: Vec<Part> = Vec::new();
        for Draft { mut construct, operands, items } in drafts {
            if let Err(error) = self.check_nesting(&mut construct) {
                self.enclosing.truncate(depth);
                return Err(error);
            }
            if let Kind::Loop(nest) = &mut construct.kind {
                let is_compute = |part: &&Part| matches!(self.table.constructs[part.id].kind, Kind::Compute { .. });
                nest.combined_with = parts.iter().find(is_compute).map(|compute| compute.id);
            }
            let id = self.table.constructs.len();
            let has_end =
                governs != Governs::Nothing && !matches!(&construct.kind, Kind::Loop(nest) if nest.sharing.is_none());
            self.table.constructs.push(construct);
            if governs != Governs::Nothing {
                self.enclosing.push(id);
            }
            parts.push(Part { id, operands, items, has_end });
        }
        Ok(Opened { parts, governs })
    }

    /// Ends the constructs of a directive, and any that are still open inside them.
    pub fn close(&mut self, opened: &Opened, end_line: u32) {
        for part in &opened.parts {
            let construct = &mut self.table.constructs[part.id];
            construct.end_line = end_line.max(construct.span.line);
            self.enclosing.retain(|&id| id < part.id);
        }
    }

    /// Like [`Self::open`], for a `declare` at file scope or in a Fortran module.
    pub fn declare_global(&mut self, directive: &Directive) -> Result<Opened, Diagnostic> {
        openacc::check_global(directive)?;
        let opened = self.open(directive, &|_| None)?;
        for part in &opened.parts {
            self.table.constructs[part.id].kind = Kind::DeclareGlobal;
            openmp::flag_declared(&mut self.table.constructs[part.id]);
        }
        Ok(opened)
    }

    /// Adds a `routine` directive for the procedure `name`, and gives its index in [`Table::routines`].
    pub fn routine(&mut self, directive: &Directive, name: Option<Name>, names: Names) -> Result<usize, Diagnostic> {
        self.warnings.extend(directive.warnings.iter().cloned());
        self.table.routines.push(openacc::routine(directive, name, self.table.language, names)?);
        Ok(self.table.routines.len() - 1)
    }

    /// Records the variables of the loops that a directive governs, outermost first.
    pub fn set_loop_variables(&mut self, opened: &Opened, variables: Vec<String>) {
        if let Some(Kind::Loop(nest)) = opened.parts.last().map(|part| &mut self.table.constructs[part.id].kind) {
            nest.variables = variables;
        }
    }

    /// Makes a variable private to a directive's loop. False if one of its clauses gives copies of it already.
    pub fn add_private(&mut self, opened: &mut Opened, name: &str) -> bool {
        let Some(part) = opened.parts.last_mut() else { return false };
        let construct = &mut self.table.constructs[part.id];
        if construct.items.iter().any(|item| item.text == name) {
            return false;
        }
        let [text, root, base] = [name; 3].map(str::to_owned);
        let variable = Variable { text, root, base, subscripts: Vec::new(), common: false };
        construct.items.push(item_for(&variable, &construct.span, Role::Private));
        part.items.push(variable);
        true
    }

    /// The constructs around the current statement, innermost first.
    pub fn enclosing(&self) -> impl Iterator<Item = &Construct> {
        self.enclosing.iter().rev().map(|&id| &self.table.constructs[id])
    }

    pub fn in_compute(&self) -> bool {
        self.enclosing().any(|construct| matches!(construct.kind, Kind::Compute { .. }))
    }
}

/// A construct that has no id yet.
struct Draft {
    construct: Construct,
    operands: Vec<Value>,
    items: Vec<Variable>,
}

impl Draft {
    fn new(directive: &Directive, kind: Kind) -> Self {
        let construct = Construct {
            span: directive.span.clone(),
            end_line: directive.span.line,
            name: directive.name().to_owned(),
            dialect: directive.dialect,
            kind,
            items: Vec::new(),
            operands: Vec::new(),
        };
        Self { construct, operands: Vec::new(), items: Vec::new() }
    }

    fn add_operand(&mut self, meaning: Meaning, value: Value, devices: u32) {
        let text = match &value {
            Value::Integer(text) | Value::Condition(text) => text.clone(),
            Value::Constant(_) => String::new(),
        };
        self.construct.operands.push(Operand { meaning, text, devices });
        self.operands.push(value);
    }

    fn add_items(&mut self, clause: &Clause, role: Role) {
        for variable in &clause.variables {
            let named = clause.arguments.iter().find(|it| matches!(it.label, Some("mapper" | "declared")));
            let identifier = named.and_then(|it| openmp::mappers::identifier(&it.text));
            self.construct.items.push(Item { identifier, ..item_for(variable, &self.construct.span, role) });
            self.items.push(variable.clone());
        }
    }
}

fn item_for(variable: &Variable, directive: &Span, role: Role) -> Item {
    Item {
        text: variable.text.clone(),
        variable: variable.root.clone(),
        span: directive.at_word(&variable.root),
        role,
        is_pointer: false,
        is_optional: false,
        identifier: None,
    }
}
