//! How a variable that is neither allocatable nor a pointer gets its memory.

use gangway_directives::Diagnostic;

use super::attributes::{Memory, Runs};
use super::entities::Entities;
use super::spelling::{Change, items, range_in, respell};
use super::{Translation, allocation};
use crate::fortran::outline::{ScopeId, ScopeKind};
use crate::fortran::source::{Form, Statement};
use crate::fortran::symbols::Symbol;
use crate::fortran::syntax::{Syntax, after_type};
use crate::fortran::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// Its address is that of its data.
    #[default]
    AsDeclared,
    /// A local that is made allocatable, and allocated on entry.
    Allocated,
    /// Device data under `declare`. The host's variable only stands for it in the present table.
    StandIn,
    /// Managed data that no statement could allocate. Each kernel that uses it copies it in and out.
    Copied,
}

impl Storage {
    /// For a variable that cannot be made allocatable.
    pub fn lasting(memory: Memory, symbol: Symbol) -> Self {
        match memory {
            _ if symbol.allocatable || symbol.pointer || symbol.dummy || symbol.constant => Self::AsDeclared,
            Memory::Device => Self::StandIn,
            Memory::Managed => Self::Copied,
            _ => Self::AsDeclared,
        }
    }
}

pub fn choose(entities: &mut Entities, statements: &[Statement], id: ScopeId) {
    let (scope, runs) = (&entities.names.scopes[id], entities.runs(id));
    if runs != Runs::OnHost || scope.kind == ScopeKind::InterfaceBody {
        return;
    }
    let is_executable = matches!(scope.kind, ScopeKind::Program | ScopeKind::Procedure | ScopeKind::Construct);
    let declarations = &statements[scope.body..scope.after_declarations];
    for (name, entity) in &mut entities.declared[id].variables {
        let symbol = scope.symbols.declared.get(name).copied().unwrap_or_default();
        entity.storage = Storage::lasting(entity.memory, symbol);
        // Another declaration may ask for its size, which an allocatable does not have yet.
        let is_asked_about = |statement: &Statement| {
            statement
                .code
                .match_indices(&format!("({name}"))
                .any(|(at, found)| !statement.code[at + found.len()..].starts_with(text::is_name_character))
        };
        let is_saved = symbol.saved || symbol.in_common || scope.symbols.save_all && !symbol.automatic;
        // A main program has yet to choose its device when it starts.
        let is_wanted = symbol.array && scope.kind != ScopeKind::Program
            || entity.memory == Memory::Managed
            || scope.kind == ScopeKind::Construct;
        if entity.storage != Storage::AsDeclared
            && is_executable
            && is_wanted
            && !(is_saved || scope.has_entry || *name == scope.name || declarations.iter().any(is_asked_about))
        {
            entity.storage = Storage::Allocated;
        }
    }
}

/// `(:,:)`, or nothing for a scalar.
pub fn deferred_shape(rank: usize) -> String {
    if rank == 0 { String::new() } else { format!("({})", vec![":"; rank].join(",")) }
}

/// A declaration with other bounds, in brackets, for those of its arrays for which `bounds` has some.
pub fn with_bounds(declaration: &str, bounds: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let code = &text::squeeze(declaration);
    let rest = after_type(code).or_else(|| ["dimension", "target"].into_iter().find_map(|it| code.strip_prefix(it)))?;
    let (attributes, entities) = text::split_double_colon(rest).unwrap_or(("", rest));
    let change = |entity: &str| -> Option<Change> {
        let (name, rest) = text::name(entity)?;
        let after = text::group(rest).map(|(_, after)| after).or(attributes.contains(",dimension(").then_some(rest))?;
        Some((range_in(code, &rest[..rest.len() - after.len()]), bounds(name)?))
    };
    let changes: Vec<Change> = items(entities).into_iter().filter_map(change).collect();
    (!changes.is_empty()).then(|| respell(declaration, changes))
}

impl Translation<'_> {
    pub(super) fn give_storage(&mut self, id: ScopeId) {
        let (scope, variables) = (self.scope(id), &self.entities.declared[id].variables);
        for (name, entity) in variables {
            let symbol = scope.symbols.declared.get(name).copied().unwrap_or_default();
            let span = self.span(self.declaration_of(id, name));
            match entity.storage {
                _ if entity.memory == Memory::Shared && self.entities.runs(id) == Runs::OnHost => {
                    let message =
                        format!("`{name}` is `shared`, which only a kernel's or device procedure's data can be");
                    self.errors.push(Diagnostic::error(span.clone(), message));
                }
                _ if entity.memory == Memory::Device
                    && *name == self.entities.declared[id].result
                    && self.entities.runs(id) == Runs::OnHost
                    && (symbol.array || symbol.allocatable)
                    && !symbol.pointer =>
                {
                    let error = Diagnostic::error(span.clone(), "Gangway cannot give a function a `device` array");
                    self.errors.push(error.with_help("make it a pointer, or a dummy argument"));
                }
                Storage::Allocated => {
                    let bounds = scope.symbols.bounds.get(name).map(|bounds| format!("({bounds})")).unwrap_or_default();
                    let is_derived = entity.ty.starts_with("type");
                    let lines =
                        [format!("allocate({name}{bounds})"), allocation::place(name, entity.memory, is_derived, span)];
                    self.defer_shape(id, name, "allocatable");
                    self.rewrite.insert_before(self.first_executable(id), span, lines);
                    self.use_calls(id);
                }
                Storage::StandIn => {
                    let has_value = symbol.saved || entity.ty.starts_with("type");
                    self.declare(id, format!("!$acc declare {}({name})", if has_value { "copyin" } else { "create" }));
                    if *name == self.entities.declared[id].result {
                        self.fetch_result(id, name);
                    }
                }
                // Device code in other files finds the data through the descriptor's device copy.
                Storage::AsDeclared
                    if scope.is_module()
                        && matches!(entity.memory, Memory::Device | Memory::Managed)
                        && !symbol.constant =>
                {
                    self.declare(id, format!("!$acc declare create({name})"));
                }
                Storage::AsDeclared | Storage::Copied => {}
            }
        }
    }

    /// The caller gets a `device` result on the host.
    fn fetch_result(&mut self, id: ScopeId, name: &str) {
        let scope = self.scope(id);
        let Some(last) = scope.contains.or(scope.end) else { return };
        for index in scope.body..=last {
            let Statement { code, text, span, .. } = &self.statements[index];
            if index == last || code == "return" {
                // The first line takes the statement's label.
                let lines = ["continue".into(), format!("!$acc update self({name})"), text.clone()];
                self.rewrite.at(index).replacement = Some(lines.into());
            } else if text::keyword_group(code, "if").is_some_and(|(_, action)| action == "return") {
                let error =
                    Diagnostic::error(span.clone(), "Gangway cannot fetch the `device` result for this `return`");
                self.errors.push(error.with_help("put it in an IF construct"));
            }
        }
    }

    /// The declarations of a scope itself, without those of its types and interfaces.
    pub(super) fn own_declarations(&self, id: ScopeId) -> Vec<usize> {
        let (scope, mut is_in_type) = (self.scope(id), false);
        let is_own = |&index: &usize| {
            let place = self.places[index];
            is_in_type = place.syntax == Some(Syntax::Type) || is_in_type && place.syntax != Some(Syntax::EndType);
            !is_in_type && place.scope == Some(id) && place.syntax == Some(Syntax::Specification)
        };
        (scope.body..scope.after_declarations).filter(is_own).collect()
    }

    pub(super) fn declaration_of(&self, id: ScopeId, name: &str) -> usize {
        let declares =
            |&index: &usize| text::names(&self.statements[index].text).any(|it| it.eq_ignore_ascii_case(name));
        let scope = self.scope(id);
        (scope.body..scope.after_declarations).find(declares).unwrap_or(scope.body.saturating_sub(1))
    }

    /// Makes a variable allocatable or a pointer.
    pub(super) fn defer_shape(&mut self, id: ScopeId, name: &str, attribute: &str) {
        let rank = self.entities.names.symbol(id, name).rank;
        for index in self.own_declarations(id) {
            let old = self.respelled.get(&index).unwrap_or(&self.statements[index].text);
            let new = with_bounds(old, &|other| (other == name).then(|| deferred_shape(rank)));
            self.respelled.extend(new.map(|new| (index, new)));
        }
        self.declare(id, format!("{attribute} :: {name}"));
    }

    pub(super) fn first_executable(&self, id: ScopeId) -> usize {
        let is_declarative = |&index: &usize| {
            let Statement { form, code, .. } = &self.statements[index];
            match (form, self.places[index].syntax) {
                (Form::Directive(_), _) => {
                    ["routine", "declare", "threadprivate"].iter().any(|it| code.starts_with(it))
                }
                (Form::Comment, _) => !code.starts_with(super::regions::SENTINEL),
                (_, Some(Syntax::Assignment)) => self.entities.names.is_statement_function(code, id),
                (_, syntax) => syntax == Some(Syntax::Specification),
            }
        };
        let last = self.statements.len() - 1;
        (self.scope(id).after_declarations..last).find(|index| !is_declarative(index)).unwrap_or(last)
    }
}
