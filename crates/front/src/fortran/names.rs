//! Finds what a name stands for, through hosts and through modules, compiled ones too.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use gangway_directives::constant::evaluate;

use super::outline::{Scope, ScopeId};
use super::symbols::Symbol;
use super::text;
use crate::table::Name;

/// How long a chain of named constants is followed.
const MAX_CONSTANT_DEPTH: usize = 32;

pub struct Names {
    pub scopes: Vec<Scope>,
    modules: HashMap<String, ScopeId>,
    constants: RefCell<HashMap<(ScopeId, String), Option<i64>>>,
}

/// A declaration, under the name that it has there.
pub struct Found<'a> {
    pub scope: ScopeId,
    pub name: &'a str,
    pub symbol: Symbol,
}

impl Names {
    pub fn new(scopes: Vec<Scope>) -> Self {
        let modules = scopes.iter().enumerate().filter(|(_, scope)| scope.is_module());
        let modules = modules.map(|(id, scope)| (scope.name.clone(), id)).collect();
        Self { scopes, modules, constants: RefCell::default() }
    }

    /// `scope` and the scopes whose names it sees, innermost first.
    fn hosts(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        let host = |&id: &ScopeId| {
            let scope = &self.scopes[id];
            scope.host.or_else(|| self.modules.get(scope.extends.as_ref()?).copied())
        };
        // The bound is for submodules that extend each other.
        std::iter::successors(Some(scope), host).take(self.scopes.len())
    }

    pub fn find<'a>(&'a self, scope: ScopeId, name: &'a str) -> Option<Found<'a>> {
        let mut visited = HashSet::new();
        let mut pending: Vec<_> = self.hosts(scope).map(|host| (host, name)).collect();
        pending.reverse();
        while let Some((scope, name)) = pending.pop() {
            let symbols = &self.scopes[scope].symbols;
            if let Some(&symbol) = symbols.declared.get(name) {
                return Some(Found { scope, name, symbol });
            }
            let imported = symbols.imports.get(name).map(|(module, remote)| (module, remote.as_str()));
            let whole = symbols.whole_modules.iter().map(|module| (module, name));
            let whole = whole.filter(|&(module, name)| !symbols.renamed.contains(&(module.clone(), name.into())));
            for (module, remote) in whole.chain(imported) {
                if let Some(&id) = self.modules.get(module)
                    && self.scopes[id].symbols.is_public(remote)
                    && visited.insert((id, remote))
                {
                    pending.push((id, remote));
                }
            }
        }
        None
    }

    /// A name that is declared nowhere has no attributes.
    pub fn symbol(&self, scope: ScopeId, name: &str) -> Symbol {
        self.find(scope, name).map(|found| found.symbol).unwrap_or_default()
    }

    pub fn is_statement_function(&self, code: &str, scope: ScopeId) -> bool {
        let parts = text::name(code).and_then(|(name, rest)| Some((name, text::group(rest)?)));
        parts.is_some_and(|(name, (dummies, rest))| {
            rest.starts_with('=')
                && (dummies.is_empty() || dummies.split(',').all(text::is_name))
                && !self.symbol(scope, name).array
        })
    }

    /// The name and the module by which the IR knows a procedure.
    pub fn procedure_name(&self, scope: ScopeId, name: &str) -> Name {
        self.global_name(scope, name, |symbol| symbol.contained)
    }

    /// Likewise for a variable of a module.
    pub fn variable_name(&self, scope: ScopeId, name: &str) -> Name {
        self.global_name(scope, name, |symbol| !symbol.in_common)
    }

    fn global_name(&self, scope: ScopeId, name: &str, is_of_module: fn(Symbol) -> bool) -> Name {
        match self.find(scope, name) {
            Some(Found { scope, name, symbol }) => {
                Name { module: self.scopes[scope].module.clone().filter(|_| is_of_module(symbol)), name: name.into() }
            }
            None => Name { module: None, name: name.into() },
        }
    }

    pub fn common_members(&self, scope: ScopeId, block: &str) -> Option<&[String]> {
        self.hosts(scope).find_map(|host| self.scopes[host].symbols.commons.get(block)).map(Vec::as_slice)
    }

    /// The value of a named integer constant.
    pub fn constant(&self, scope: ScopeId, name: &str) -> Option<i64> {
        self.constant_at_depth(scope, &name.to_ascii_lowercase(), 0)
    }

    fn constant_at_depth(&self, scope: ScopeId, name: &str, depth: usize) -> Option<i64> {
        let found = self.find(scope, name).filter(|_| depth < MAX_CONSTANT_DEPTH)?;
        let key = (found.scope, found.name.to_owned());
        if let Some(&known) = self.constants.borrow().get(&key) {
            return known;
        }
        let code = self.scopes[found.scope].symbols.values.get(found.name)?;
        let value = evaluate(code, &|name| self.constant_at_depth(found.scope, name, depth + 1));
        self.constants.borrow_mut().insert(key, value);
        value
    }
}
