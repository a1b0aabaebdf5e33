//! The nesting of a file: its scopes, and the construct that each statement is in.
//!
//! Any sequence of statements has an outline. What is wrong with it as Fortran is for Flang to say.

use super::source::{Form, Statement};
use super::symbols::Symbols;
use super::syntax::{self, Position, Syntax};
use super::text;

pub type ScopeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScopeKind {
    Program,
    Module,
    Submodule,
    BlockData,
    Procedure,
    InterfaceBody,
    /// `block`, `associate` and the like.
    Construct,
}

#[derive(Debug)]
pub struct Scope {
    pub kind: ScopeKind,
    /// For a submodule `ancestor-name`, as its module file is called.
    pub name: String,
    pub host: Option<ScopeId>,
    /// The scope itself, unless it is a construct.
    pub unit: ScopeId,
    /// The module whose name is part of the symbols of the scope.
    pub module: Option<String>,
    /// The module or submodule that a submodule extends.
    pub extends: Option<String>,
    pub pure: bool,
    pub has_entry: bool,
    /// The first statement after the heading.
    pub body: usize,
    /// The first statement after the last declaration.
    pub after_declarations: usize,
    pub contains: Option<usize>,
    pub end: Option<usize>,
    pub symbols: Symbols,
}

impl Scope {
    pub fn is_module(&self) -> bool {
        matches!(self.kind, ScopeKind::Module | ScopeKind::Submodule)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    /// `None` for directives and comments.
    pub syntax: Option<Syntax<'a>>,
    pub scope: Option<ScopeId>,
    /// The statement that starts the innermost construct around it, or its latest `else` or `case`.
    pub branch: Option<usize>,
    /// The statement that starts the innermost construct around it.
    pub construct: Option<usize>,
    /// For the start of a construct, the statement that ends it.
    pub close: Option<usize>,
}

/// Adds the scopes of `statements` to `scopes`, and says where each statement is.
pub fn outline<'a>(statements: &'a [Statement], scopes: &mut Vec<Scope>) -> Vec<Place<'a>> {
    let mut outliner = Outliner { scopes, places: Vec::new(), frames: Vec::new(), type_depth: 0 };
    for statement in statements {
        outliner.add(statement);
    }
    outliner.places
}

struct Frame {
    scope: ScopeId,
    position: Position,
    construct: Option<usize>,
    branch: Option<usize>,
}

struct Outliner<'a, 's> {
    scopes: &'s mut Vec<Scope>,
    places: Vec<Place<'a>>,
    frames: Vec<Frame>,
    type_depth: usize,
}

impl<'a> Outliner<'a, '_> {
    fn add(&mut self, statement: &'a Statement) {
        let index = self.places.len();
        let position = self.frames.last().map_or(Position::BetweenUnits, |frame| frame.position);
        let syntax = (statement.form == Form::Code).then(|| self.classify(&statement.code, position));
        match syntax {
            Some(Syntax::Program) => drop(self.open_scope(ScopeKind::Program, "", index + 1)),
            Some(Syntax::BlockData) => drop(self.open_scope(ScopeKind::BlockData, "", index + 1)),
            Some(Syntax::Module(name)) => {
                self.open_scope(ScopeKind::Module, name, index + 1).module = Some(name.into())
            }
            Some(Syntax::Submodule { ancestor, parent, name }) => {
                let scope = self.open_scope(ScopeKind::Submodule, &format!("{ancestor}-{name}"), index + 1);
                scope.module = Some(ancestor.into());
                scope.extends = Some(parent.map_or(ancestor.into(), |parent| format!("{ancestor}-{parent}")));
            }
            Some(Syntax::Procedure(heading)) => self.open_procedure(heading, &statement.code, position),
            Some(_) if self.frames.is_empty() => {
                // A main program needs no heading, and may start with a directive.
                let body = self.places.iter().rposition(|place| place.scope.is_some()).map_or(0, |last| last + 1);
                self.open_scope(ScopeKind::Program, "", body);
                let scope = Some(self.scopes.len() - 1);
                self.places[body..].iter_mut().for_each(|place| place.scope = scope);
            }
            _ => {}
        }
        let Some(&Frame { scope, construct, branch, .. }) = self.frames.last() else {
            self.places.push(Place::default());
            return;
        };
        self.places.push(Place { syntax, scope: Some(scope), branch, construct, close: None });
        if let Some(syntax) = syntax {
            self.follow(syntax, &statement.code, scope, index);
        }
    }

    fn classify(&mut self, code: &'a str, position: Position) -> Syntax<'a> {
        let in_block_data = self.frames.last().is_some_and(|top| self.scopes[top.scope].kind == ScopeKind::BlockData);
        match syntax::classify(code, position) {
            Syntax::Close if in_block_data => Syntax::EndUnit,
            syntax @ (Syntax::Type | Syntax::EndType) => syntax,
            _ if self.type_depth > 0 => Syntax::Specification,
            syntax => syntax,
        }
    }

    /// Takes in what the statement means for those after it.
    fn follow(&mut self, syntax: Syntax<'_>, code: &str, scope: ScopeId, index: usize) {
        let unit = self.scopes[scope].unit;
        let Some(top) = self.frames.last_mut() else { return };
        if matches!(syntax, Syntax::Specification | Syntax::EndType | Syntax::EndInterface)
            && !code.starts_with("format")
            && !code.starts_with("data")
        {
            self.scopes[scope].after_declarations = index + 1;
        }
        match syntax {
            Syntax::Type => self.type_depth += 1,
            Syntax::EndType => self.type_depth = self.type_depth.saturating_sub(1),
            Syntax::Specification if self.type_depth == 0 => self.scopes[scope].symbols.read(code),
            Syntax::Specification => self.scopes[scope].symbols.read_component(code),
            Syntax::Interface => {
                top.position = Position::InInterface;
                if let Some(generic) = code.strip_prefix("interface").filter(|name| text::is_name(name)) {
                    self.scopes[scope].symbols.declare(generic).procedure = true;
                }
            }
            Syntax::EndInterface => top.position = Position::InBody,
            Syntax::Entry => self.scopes[unit].has_entry = true,
            Syntax::Contains => {
                top.position = Position::AfterContains;
                self.scopes[unit].contains = Some(index);
            }
            Syntax::EndUnit => {
                self.scopes[unit].end = Some(index);
                while self.frames.pop().is_some_and(|frame| frame.construct.is_some()) {}
            }
            Syntax::Do(_) | Syntax::Open => self.open_construct(scope, index),
            Syntax::Block => self.open_construct_scope("", index),
            Syntax::Associate(names) => self.open_construct_scope(names, index),
            Syntax::Branch => top.branch = Some(index),
            Syntax::Close => {
                if let Some(start) = top.construct {
                    self.places[start].close = Some(index);
                    self.frames.pop();
                }
            }
            _ => {}
        }
    }

    fn open_construct(&mut self, scope: ScopeId, start: usize) {
        self.frames.push(Frame { scope, position: Position::InBody, construct: Some(start), branch: Some(start) });
    }

    fn open_construct_scope(&mut self, associations: &str, start: usize) {
        let scope = self.new_scope(ScopeKind::Construct, "", start + 1);
        for (name, rest) in text::split(associations, b',').into_iter().filter_map(text::name) {
            if rest.is_empty() || rest.starts_with("=>") {
                self.scopes[scope].symbols.declare(name);
            }
        }
        self.open_construct(scope, start);
    }

    fn open_procedure(&mut self, heading: syntax::Heading<'_>, code: &str, position: Position) {
        let is_interface = position == Position::InInterface;
        let external = is_interface && !heading.separate;
        if let Some(host) = self.frames.last() {
            let symbol = self.scopes[host.scope].symbols.declare(heading.name);
            (symbol.procedure, symbol.contained, symbol.pure) = (true, !external, heading.pure);
        }
        let kind = if is_interface { ScopeKind::InterfaceBody } else { ScopeKind::Procedure };
        let scope = self.open_scope(kind, heading.name, self.places.len() + 1);
        scope.pure = heading.pure;
        scope.module.take_if(|_| external);
        let after_name = code.split_once(&format!("{}(", heading.name)).map_or("", |(_, rest)| rest);
        for dummy in after_name.split(')').next().unwrap_or("").split(',') {
            scope.symbols.declare(dummy).dummy = true;
        }
    }

    fn open_scope(&mut self, kind: ScopeKind, name: &str, body: usize) -> &mut Scope {
        let scope = self.new_scope(kind, name, body);
        self.frames.push(Frame { scope, position: Position::InBody, construct: None, branch: None });
        &mut self.scopes[scope]
    }

    fn new_scope(&mut self, kind: ScopeKind, name: &str, body: usize) -> ScopeId {
        let id = self.scopes.len();
        let host = self.frames.last().map(|frame| frame.scope);
        self.scopes.push(Scope {
            kind,
            name: name.into(),
            host,
            unit: host.filter(|_| kind == ScopeKind::Construct).map_or(id, |host| self.scopes[host].unit),
            module: host.and_then(|host| self.scopes[host].module.clone()),
            extends: None,
            pure: false,
            has_entry: false,
            body,
            after_declarations: body,
            contains: None,
            end: None,
            symbols: Symbols::default(),
        });
        id
    }
}
