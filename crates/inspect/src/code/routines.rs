//! Functions under `routine`.

use super::markers::Marks;
use super::names::source_name;
use crate::Unit;
use gangway_directives::{Diagnostic, Language, Level};
use gangway_front::marker::{ROUTINE_ANNOTATION, ROUTINE_PROPERTY};
use gangway_front::table::{self, Bind, Kind, LoopClauses, Table};
use gangway_llvm::{Function, Module, Opcode, Value, demangled_base_name};
use std::collections::{HashMap, HashSet};

/// The `routine` directive of each function that has one.
pub struct Routines {
    directives: HashMap<Function, table::Routine>,
    order: Vec<Function>,
}

/// A function's name in the source, and its Fortran module.
pub fn names(function: Function, language: Language) -> (Option<String>, String) {
    let symbol = function.name();
    if language != Language::Fortran {
        return (None, demangled_base_name(&symbol).unwrap_or(symbol));
    }
    let module =
        symbol.strip_prefix("_QM").and_then(|rest| rest.split(|letter: char| letter.is_ascii_uppercase()).next());
    let external = || symbol.strip_suffix('_').unwrap_or(&symbol).to_lowercase();
    (
        module.map(str::to_owned),
        function
            .source_name()
            .unwrap_or_else(|| if symbol.starts_with("_Q") { source_name(&symbol) } else { external() }),
    )
}

impl Routines {
    pub fn find(module: &Module, table: &Table) -> Self {
        let mut directives = HashMap::new();
        let annotations = module.global("llvm.global.annotations").and_then(Value::initialiser);
        for entry in annotations.iter().flat_map(|list| list.operands()) {
            let text = entry.operand(1).initialiser().and_then(Value::as_bytes).unwrap_or_default();
            let index = String::from_utf8_lossy(&text)
                .strip_prefix(ROUTINE_ANNOTATION)
                .and_then(|rest| rest.trim_end_matches('\0').parse::<usize>().ok());
            if let Some((function, routine)) =
                entry.operand(0).as_function().zip(index.and_then(|index| table.routines.get(index)))
            {
                directives.insert(function, routine.clone());
            }
        }
        directives.extend(module.functions().into_iter().filter_map(|function| {
            Some((function, table.routines.get(function.property(ROUTINE_PROPERTY)?.parse::<usize>().ok()?)?.clone()))
        }));
        let mut by_name: HashMap<&str, Vec<&table::Routine>> = HashMap::new();
        for (name, routine) in table.routines.iter().filter_map(|routine| Some((routine.name.as_ref()?, routine))) {
            by_name.entry(name.name.rsplit("::").next().unwrap_or(&name.name)).or_default().push(routine);
        }
        for function in module.functions().into_iter().filter(|_| !by_name.is_empty()) {
            let (owner, name) = names(function, table.language);
            let fits = |routine: &&&table::Routine| {
                routine
                    .name
                    .as_ref()
                    .is_some_and(|name| name.module.is_none() || owner.is_none() || name.module == owner)
            };
            if let Some(routine) = by_name.get(name.as_str()).and_then(|candidates| candidates.iter().find(fits)) {
                directives.entry(function).or_insert_with(|| (*routine).clone());
            }
        }
        let order = module.functions().into_iter().filter(|function| directives.contains_key(function)).collect();
        Self { directives, order }
    }

    pub fn directive(&self, function: Function) -> Option<&table::Routine> {
        self.directives.get(&function)
    }

    pub fn level(&self, function: Function) -> Option<Level> {
        self.directives.get(&function).map(|routine| routine.level)
    }

    pub fn gang_dimension(&self, function: Function) -> u8 {
        self.directives
            .get(&function)
            .filter(|routine| routine.level == Level::Gang)
            .map_or(0, |routine| routine.gang_dimension.max(1))
    }

    /// A `gang` routine that `caller` reaches and that computes a result. With several gangs, the result would come
    /// from one gang's share of the routine's loops.
    pub fn gang_function_reached_by(&self, caller: Function) -> Option<Function> {
        let computes = |last: Value| last.is(Opcode::LLVMRet) && last.operands().any(|result| !result.is_constant());
        let (mut seen, mut pending) = (HashSet::new(), vec![caller]);
        while let Some(function) = pending.pop() {
            let instructions = function.instructions();
            if function != caller && instructions.iter().copied().any(computes) {
                return Some(function);
            }
            let callees = instructions.into_iter().filter_map(Value::callee);
            pending.extend(callees.filter(|&callee| self.level(callee) == Some(Level::Gang) && seen.insert(callee)));
        }
        None
    }

    pub fn all(&self) -> &[Function] {
        &self.order
    }

    /// Whether device code calls another function in this one's place.
    pub fn is_bound(&self, function: Function) -> bool {
        self.directives.get(&function).is_some_and(|routine| routine.bind.is_some())
    }

    pub fn parallel_definitions(&self) -> Vec<Function> {
        self.order
            .iter()
            .copied()
            .filter(|&function| !function.is_declaration() && self.level(function) > Some(Level::Seq))
            .collect()
    }

    /// Makes a call in device code call what its callee's `bind` clause names.
    pub fn bind(&self, unit: &Unit, call: Value) -> Result<(), String> {
        let Some((callee, bind)) =
            call.callee().and_then(|callee| Some((callee, self.directives.get(&callee)?.bind.as_ref()?)))
        else {
            return Ok(());
        };
        let (module, language) = (unit.module, unit.table.language);
        let (Bind::Identifier(name) | Bind::Symbol(name)) = bind;
        let source = if language == Language::Fortran { name.to_lowercase() } else { name.clone() };
        let is_named = |function: &Function| {
            names(*function, language).1 == source
                || self
                    .directives
                    .get(function)
                    .and_then(|routine| routine.name.as_ref())
                    .is_some_and(|named| named.name == source)
        };
        let mut candidates: Vec<Function> =
            module.functions().into_iter().filter(|function| *function != callee && is_named(function)).collect();
        candidates.sort_by_key(|function| function.ty() != callee.ty());
        let external = if language == Language::Fortran && matches!(bind, Bind::Identifier(_)) {
            format!("{source}_")
        } else {
            name.clone()
        };
        let target = module
            .function(name)
            .or(candidates.first().copied())
            .unwrap_or_else(|| module.declare(&external, callee.ty()));
        // A lambda takes its closure first; one that captures nothing never looks at it.
        let (mut arguments, wanted) = (call.arguments(), target.parameters().len());
        let is_lambda = |function: Function| function.source_name().is_some_and(|name| name.starts_with("operator()"));
        if wanted == arguments.len() + 1 && is_lambda(target) {
            arguments.insert(0, gangway_llvm::Builder::before(call).local(gangway_llvm::Type::i8()));
        } else if wanted + 1 == arguments.len() && is_lambda(callee) {
            arguments.remove(0);
        } else if wanted == arguments.len() || target.is_variadic() {
            call.set_callee(target);
            return Ok(());
        }
        if arguments.len() != wanted || call.is_terminator() || target.result_type() != call.ty() {
            return Err(format!("`{}` is bound to `{name}`, which takes other arguments", names(callee, language).1));
        }
        call.replace_and_erase(gangway_llvm::Builder::before(call).call(target, &arguments));
        Ok(())
    }
}

/// Whether a construct belongs to device code, and never calls the runtime.
pub fn is_device_construct(kind: &Kind) -> bool {
    matches!(kind, Kind::Loop(_) | Kind::Cache | Kind::Barrier | Kind::Single { .. } | Kind::Block(_) | Kind::Fence)
}

pub fn highest_named(clauses: &LoopClauses) -> Option<Level> {
    [(clauses.gang.is_some(), Level::Gang), (clauses.worker, Level::Worker), (clauses.vector, Level::Vector)]
        .into_iter()
        .find(|&(named, _)| named)
        .map(|(_, level)| level)
}

pub fn level_name(level: Level) -> String {
    format!("{level:?}").to_lowercase()
}

/// Refuses a loop of a higher level than its routine's.
pub fn check_levels(unit: &Unit, constructs: &[Marks], routine: Level) -> Result<(), Diagnostic> {
    for construct in constructs.iter().map(|marks| &unit.table.constructs[marks.construct]) {
        if let Kind::Loop(clauses) = &construct.kind
            && let Some(level) = highest_named(&clauses.gpu).filter(|&level| level > routine)
        {
            let (name, message) = (
                level_name(level),
                format!("a `{}` routine cannot have a `{}` loop", level_name(routine), level_name(level)),
            );
            return Err(Diagnostic::error(construct.span.at_word(&name), message)
                .with_help(format!("declare it with `routine {name}`")));
        }
    }
    Ok(())
}
