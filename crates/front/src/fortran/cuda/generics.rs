//! Generics whose specific procedures differ in where their arguments live.
//!
//! Flang could not tell those apart. So the specifics of each pattern of memories form a generic of their own, and each
//! call is given the one that fits it. Types, kinds and ranks are still Flang's to match.

use std::collections::{BTreeMap, BTreeSet};

use super::Translation;
use super::attributes::{Memory, Runs};
use super::designators::{Call, category};
use super::entities::{Entity, Specific, listed_procedures};
use super::regions::Side;
use super::spelling::{Change, keyword, range_in};
use crate::fortran::outline::{ScopeId, ScopeKind};
use crate::fortran::syntax::Syntax;

/// Stands between a generic's name and a pattern.
const INFIX: &str = "__for_";

impl<'a> Translation<'a> {
    fn dummy(&self, procedure: ScopeId, name: &str) -> Entity {
        let declared = &self.entities.declared[procedure];
        let mut entity = declared.variables.get(name).cloned().unwrap_or_default();
        if matches!(declared.runs, Runs::AsKernel | Runs::OnDevice)
            && (declared.runs == Runs::OnDevice || !entity.is_value)
        {
            entity.memory = Memory::Device;
        }
        entity
    }

    /// A letter for each dummy, up to the last that is not the host's.
    fn pattern(&self, scope: ScopeId, specific: &Specific) -> String {
        let Some(procedure) = self.entities.procedure(scope, &specific.name) else { return String::new() };
        let letter = |name: &String| match self.dummy(procedure, name).memory {
            Memory::Device => 'd',
            Memory::Managed => 'm',
            _ => 'h',
        };
        self.entities.declared[procedure].dummies.iter().map(letter).collect::<String>().trim_end_matches('h').into()
    }

    /// The scopes whose generics of this name a scope's own extends, itself first.
    fn extended(&self, scope: ScopeId, name: &str) -> Vec<ScopeId> {
        let mut all = vec![scope];
        let mut next = 0;
        while let Some(&current) = all.get(next) {
            let used =
                self.scope(current).symbols.modules.iter().filter_map(|it| self.entities.modules.get(it).copied());
            let visible =
                used.filter(|&module| self.scope(module).symbols.is_public(name)).chain(self.scope(current).host);
            let owners = visible.filter_map(|it| self.entities.names.find(it, name)).filter(|it| it.name == name);
            let new: BTreeSet<ScopeId> = owners.map(|found| found.scope).filter(|it| !all.contains(it)).collect();
            all.extend(new);
            next += 1;
        }
        all
    }

    /// Each specific of a scope's generic, with the name of the generic that Flang knows it by.
    fn specifics(&self, scope: ScopeId, name: &str) -> Vec<(String, &'a Specific)> {
        let generics = &self.entities.declared[scope].generics;
        let prefix = format!("{name}{INFIX}");
        let split = generics.range(prefix.clone()..).take_while(|(other, _)| other.starts_with(&prefix));
        let mut all: Vec<_> = split.flat_map(|(other, list)| list.iter().map(|it| (other.clone(), it))).collect();
        let own: Vec<_> = generics.get(name).into_iter().flatten().map(|it| (self.pattern(scope, it), it)).collect();
        // Those of a module file that still have the plain name are the ones that stayed.
        let stays = match own.iter().map(|(pattern, _)| pattern).min() {
            Some(least) if !all.is_empty() || !least.is_empty() && self.extended(scope, name).len() == 1 => {
                least.clone()
            }
            _ => String::new(),
        };
        let generic = |pattern: &str| if pattern == stays { name.to_owned() } else { format!("{prefix}{pattern}") };
        all.extend(own.iter().map(|(pattern, specific)| (generic(pattern), *specific)));
        all
    }

    pub(super) fn split_generics(&mut self, scope: ScopeId) {
        for name in self.entities.declared[scope].generics.keys() {
            let specifics = self.specifics(scope, name);
            let moved: BTreeSet<&String> =
                specifics.iter().map(|(generic, _)| generic).filter(|it| *it != name).collect();
            if moved.is_empty() {
                continue;
            }
            // An interface body declares its procedure, so it stays where it is, and the generics are listed after it.
            let mut lists: BTreeMap<&String, Vec<&str>> = BTreeMap::from([(name, Vec::new())]);
            let mut last = 0;
            for (generic, specific) in &specifics {
                lists.entry(generic).or_default().push(&specific.name);
                if listed_procedures(&self.statements[specific.statement].code).is_some() {
                    self.rewrite.at(specific.statement).replacement = Some(Vec::new());
                }
                let is_end = |&index: &usize| {
                    self.places[index].syntax == Some(Syntax::EndInterface) && self.places[index].scope == Some(scope)
                };
                last = (specific.block..self.statements.len()).find(is_end).unwrap_or(specific.block);
                self.respelled.extend([(specific.block, "interface".into()), (last, "end interface".into())]);
            }
            for (generic, names) in lists {
                let list = (!names.is_empty()).then(|| format!("procedure :: {}", names.join(", ")));
                let lines = [format!("interface {generic}")].into_iter().chain(list).chain(["end interface".into()]);
                self.rewrite.at(last).after.extend(lines);
            }
            if self.scope(scope).kind == ScopeKind::Module {
                moved.iter().for_each(|generic| self.declare(scope, format!("public :: {generic}")));
            }
        }
    }

    /// The new names of the generics that `code` calls.
    pub(super) fn choose_specifics(&mut self, scope: ScopeId, code: &str, calls: &[Call], side: &Side) -> Vec<Change> {
        let mut changes = Vec::new();
        for call in calls {
            let Some(found) = self.entities.names.find(scope, call.name).filter(|it| it.symbol.procedure) else {
                continue;
            };
            let owners = self.extended(found.scope, found.name).into_iter();
            let all = owners.flat_map(|owner| self.specifics(owner, found.name).into_iter().map(move |it| (owner, it)));
            let all: Vec<_> = all.collect();
            if all.iter().all(|(_, (generic, _))| generic == found.name) {
                continue;
            }
            let costs = all.into_iter().filter_map(|(owner, (generic, specific))| {
                let procedure = self.entities.procedure(owner, &specific.name)?;
                Some((self.cost(scope, call, procedure, side)?, generic, owner))
            });
            let Some((_, generic, owner)) = costs.min().filter(|(_, generic, _)| generic != found.name) else {
                continue;
            };
            let is_around = std::iter::successors(Some(scope), |&it| self.scope(it).host).any(|it| it == owner);
            let module = &self.scope(owner).module;
            if let Some(module) = module.as_ref().filter(|_| !is_around && self.scope(scope).module != *module) {
                self.add_use(scope, format!("use {module}, only: {generic}"));
            }
            changes.push((range_in(code, call.name), generic));
        }
        changes
    }

    /// How far a call is from a procedure, by CUDA Fortran's order of preference; `None` if it cannot be the one.
    fn cost(&self, scope: ScopeId, call: &Call, procedure: ScopeId, side: &Side) -> Option<u32> {
        let (dummies, mut total) = (&self.entities.declared[procedure].dummies, 0);
        let symbol = |name: &str| self.entities.names.symbol(procedure, name);
        if call.arguments.len() < dummies.iter().filter(|dummy| !symbol(dummy).optional).count() {
            return None;
        }
        for (position, (named, value)) in call.arguments.iter().map(|it| keyword(it)).enumerate() {
            let name = named.map_or(dummies.get(position), |named| dummies.iter().find(|it| *it == named))?;
            let (dummy, data) = (self.dummy(procedure, name), self.entities.data(scope, value));
            let is_typed = !dummy.ignored.contains('t') && !dummy.ty.is_empty() && !dummy.ty.ends_with("(*)");
            let has_rank = !dummy.ignored.contains('r')
                && !self.scope(procedure).pure
                && self.scope(procedure).symbols.bounds.get(name).is_none_or(|bounds| bounds != "..");
            if let Some(data) = &data
                && (is_typed && category(&data.ty) != category(&dummy.ty) || has_rank && data.rank != symbol(name).rank)
            {
                return None;
            }
            let is_named = |base: &String| {
                value.strip_prefix(base.as_str()).is_some_and(|it| it.is_empty() || it.starts_with('('))
            };
            let is_either = side.is_device || side.on_device.iter().any(is_named);
            total += match (data.map_or(Memory::Host, |data| data.memory), dummy.memory) {
                (_, Memory::Device) if is_either => 0,
                (_, _) if is_either => 2,
                (Memory::Host | Memory::Pinned, Memory::Host | Memory::Pinned) => 0,
                (actual, dummy) if actual == dummy => 0,
                _ if dummy.ignored.contains('d') => 1,
                (Memory::Managed, Memory::Device) => 2,
                (Memory::Managed, Memory::Host) => 3,
                _ => return None,
            };
        }
        Some(total)
    }
}
