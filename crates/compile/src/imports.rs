//! Routines that the link step brings into the files whose kernels call them, to compile those as if they had the text.
//!
//! An imported routine is only there to be inlined. Any call that is left goes to the routine's own file.

use crate::{Optimisation, Settings};
use gangway_abi::data::Action;
use gangway_directives::{Language, Level};
use gangway_front::marker::ROUTINE_PROPERTY;
use gangway_front::table::{Kind, Table};
use gangway_inspect::Unit;
use gangway_inspect::code::effects::may_use_globals;
use gangway_inspect::code::markers::is_marker;
use gangway_inspect::code::model::{Lifted, Work};
use gangway_inspect::code::routines::Routines;
use gangway_llvm::{Function, Linkage, Module, Position, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const IMPORTED: &str = "gw-imported";
/// More than kernels would inline.
const MOST_INSTRUCTIONS: usize = 400_000;

/// With a file's marked bitcode, all that it takes to compile it again.
#[derive(Serialize, Deserialize)]
pub struct Source {
    table: Table,
    pub settings: Settings,
    declared: Vec<(String, Action)>,
    /// The routines that it defines, and the functions of other files that its kernels call.
    pub offered: Vec<String>,
    pub wanted: BTreeSet<String>,
}

impl Source {
    /// `None` if the file has no part in imports.
    pub(crate) fn of(unit: &Unit, lifted: &Lifted, settings: &Settings) -> Option<Self> {
        let is_allowed = !crate::ruled_out(settings).contains(&Optimisation::Inline) && settings.optimise >= 2;
        // These are found by their lines or names, which another file's would be mixed up with.
        let is_plain = unit.table.team_variables.is_empty()
            && !unit.table.constructs.iter().any(|each| matches!(each.kind, Kind::HostParallel));
        (is_allowed && is_plain).then_some(())?;
        let offered = unit.routines.all().iter().filter(|&&each| is_offered(&unit.routines, each));
        let offered: Vec<String> = offered.map(|each| each.name()).collect();
        let kernels = lifted.directives.iter().flat_map(|each| &each.work).flat_map(Work::kernels);
        let wanted = undefined_callees(kernels.map(|kernel| kernel.body.function).collect());
        let (table, settings, declared) = (unit.table, settings.clone(), lifted.declared.clone());
        (offered.len() + wanted.len() > 0).then(|| Self { table: table.clone(), settings, declared, offered, wanted })
    }

    /// The file's bitcode with no trace of a temporary file's name, which would make each object differ.
    pub fn stored(&self, bitcode: &[u8]) -> Result<Vec<u8>, String> {
        let module = Module::parse(bitcode)?;
        module.name_source(&self.settings.file);
        Ok(module.bitcode())
    }

    /// Whether the other's code means the same when it is compiled as this one's is.
    pub fn is_like(&self, other: &Self) -> bool {
        let traits = |Self { table, settings: it, .. }: &Self| {
            (
                table.language == Language::Fortran,
                it.devices,
                it.options,
                it.fast_math,
                it.fma,
                it.safe_pointers,
                it.traps,
            )
        };
        traits(self) == traits(other)
    }
}

fn is_offered(routines: &Routines, function: Function) -> bool {
    let is_unique = !function.is_declaration() && function.value().linkage() == Linkage::LLVMExternalLinkage;
    is_unique && routines.level(function).is_some() && !routines.is_bound(function)
}

fn undefined_callees(mut pending: Vec<Function>) -> BTreeSet<String> {
    let (mut seen, mut names) = (HashSet::new(), BTreeSet::new());
    while let Some(function) = pending.pop() {
        let calls = function.instructions().into_iter().filter(|&each| may_use_globals(each));
        for callee in calls.filter_map(Value::callee).filter(|&callee| seen.insert(callee)) {
            if callee.is_declaration() { _ = names.insert(callee.name()) } else { pending.push(callee) }
        }
    }
    names.retain(|name| !["__gw_", "acc_", "omp_", "_QMopenacc"].iter().any(|start| name.starts_with(start)));
    names
}

/// The definitions that other files have lent to this module.
pub(crate) fn borrowed(module: &Module) -> Vec<Function> {
    module.functions().into_iter().filter(|each| each.property(IMPORTED).is_some()).collect()
}

/// A source with its bitcode.
pub type File<'a> = (&'a Source, &'a [u8]);

pub struct Merged {
    pub bitcode: Vec<u8>,
    pub table: Table,
    /// The routines that came in, as their source names them.
    pub names: Vec<String>,
}

/// `supplier` gives the file that offers a routine. `None` if there is nothing to import.
pub fn merge<'a>(
    (source, bitcode): File,
    supplier: impl Fn(&str) -> Option<File<'a>>,
) -> Result<Option<Merged>, String> {
    if source.wanted.iter().all(|name| supplier(name).is_none()) {
        return Ok(None);
    }
    let (module, mut table) = (Module::parse(bitcode)?, source.table.clone());
    let (mut wanted, mut sought, mut room) = (source.wanted.clone(), BTreeSet::new(), MOST_INSTRUCTIONS);
    while !wanted.is_empty() {
        let mut by_file: BTreeMap<&str, (File, Vec<String>)> = BTreeMap::new();
        for (name, file) in wanted.iter().filter_map(|name| Some((name.clone(), supplier(name)?))) {
            by_file.entry(&file.0.settings.unit_key).or_insert((file, Vec::new())).1.push(name);
        }
        for (file, names) in by_file.into_values() {
            import(&module, &mut table, file, &names, &mut room)?;
        }
        sought.append(&mut wanted);
        wanted = &undefined_callees(borrowed(&module)) - &sought;
    }
    let names: Vec<String> = borrowed(&module).iter().map(|it| it.source_name().unwrap_or_else(|| it.name())).collect();
    Ok((!names.is_empty()).then(|| Merged { bitcode: module.bitcode(), table, names }))
}

fn import(
    module: &Module,
    table: &mut Table,
    (source, bitcode): File,
    names: &[String],
    room: &mut usize,
) -> Result<(), String> {
    let (library, own) = (Module::parse(bitcode)?, Routines::find(module, table));
    let routines = Routines::find(&library, &source.table);
    // The link step reports a call at the wrong level, so it must still be there.
    let agrees = |function: Function| {
        let known = module.function(&function.name()).filter(|_| !function.value().is_local_to_file());
        let level = |routines: &Routines, function| routines.level(function).unwrap_or(Level::Seq);
        known.is_none_or(|known| {
            level(&own, known) == level(&routines, function)
                && !own.is_bound(known)
                && !known.value().is_local_to_file()
        })
    };
    let mut kept = HashSet::new();
    for function in names.iter().filter_map(|name| library.function(name)) {
        let is_alike =
            module.function(&function.name()).is_some_and(|it| it.is_declaration() && it.ty() == function.ty());
        let needed = needs(&source.table, &routines, function).filter(|_| is_alike);
        let Some(needed) = needed.filter(|all| all.iter().filter_map(|each| each.as_function()).all(agrees)) else {
            continue;
        };
        let Some(left) = room.checked_sub(function.instructions().len()) else { continue };
        *room = left;
        function.set_property(IMPORTED, "");
        kept.extend(needed.into_iter().filter(|&each| each == function.value() || is_copied(&routines, each)));
    }
    if kept.is_empty() {
        return Ok(());
    }

    let mut numbers = HashMap::new();
    for &function in routines.all() {
        function.set_property(ROUTINE_PROPERTY, &table.routines.len().to_string());
        numbers.extend((!function.value().is_local_to_file()).then(|| (function.name(), table.routines.len())));
        table
            .routines
            .extend(routines.directive(function).map(|it| gangway_front::table::Routine { name: None, ..it.clone() }));
    }
    let excerpt = library.duplicate_defining(&kept);
    let everything = || excerpt.functions().into_iter().map(Function::value).chain(excerpt.globals());
    everything().filter(|each| each.is_declaration() && !each.is_used()).for_each(Value::erase_global);
    let is_lent = |each: &Value| each.as_function().is_some_and(|it| it.property(IMPORTED).is_some());
    let is_unique = |each: &Value| !each.is_declaration() && each.linkage() == Linkage::LLVMExternalLinkage;
    everything().filter(|each| is_unique(each) && !is_lent(each)).for_each(Value::internalise);
    for call in excerpt.functions().into_iter().flat_map(Function::instructions).filter(|&each| is_marker(each)) {
        call.set_operand(0, Value::i64(call.operand(0).as_int().unwrap_or(0) + table.constructs.len() as i64));
    }
    let linked: Vec<String> = everything().filter(|each| !each.is_local_to_file()).map(Value::name).collect();
    table.constructs.extend(source.table.constructs.iter().cloned());
    table.declared_elsewhere.extend(source.declared.iter().cloned());
    module.link(excerpt)?;
    // A declaration that was there already has kept its own properties.
    for (function, number) in linked.iter().filter_map(|name| module.function(name).zip(numbers.get(name))) {
        function.set_property(ROUTINE_PROPERTY, &number.to_string());
    }
    Ok(())
}

/// Whether a routine's importer needs a definition of its own for a global that the routine uses.
fn is_copied(routines: &Routines, global: Value) -> bool {
    match global.as_function() {
        Some(function) => !function.is_declaration() && !is_offered(routines, function),
        None => {
            !global.is_declaration() && (global.is_known_constant() || global.linkage() != Linkage::LLVMExternalLinkage)
        }
    }
}

/// The globals that a routine and its helpers use. `None` if a copy of one would not act as the original does.
fn needs(table: &Table, routines: &Routines, routine: Function) -> Option<HashSet<Value>> {
    (!routine.has_attribute(Position::Function, "noinline")).then_some(())?;
    let (mut seen, mut pending) = (HashSet::from([routine.value()]), vec![routine.value()]);
    while let Some(value) = pending.pop() {
        let mut next = Vec::new();
        if value.is_global() && value != routine.value() && !is_copied(routines, value) {
            continue;
        } else if let Some(function) = value.as_function() {
            next.extend(function.personality());
            for instruction in function.instructions() {
                (!is_marker(instruction) || is_portable(table, instruction)).then_some(())?;
                let operands = if instruction.callee().is_some() {
                    instruction.arguments()
                } else {
                    instruction.operands().collect()
                };
                (!operands.iter().any(|each| each.as_function().is_some())).then_some(())?;
                next.extend(operands.into_iter().chain(instruction.callee().map(Function::value)));
            }
        } else if value.is_global_variable() {
            (value.is_known_constant() || value.linkage() == Linkage::LLVMLinkOnceODRLinkage).then_some(())?;
            next.extend(value.initialiser());
        } else {
            // An alias is left behind, and so are tables of functions.
            (!value.is_global() && !value.operands().any(|each| each.as_function().is_some())).then_some(())?;
            next.extend(value.operands());
        }
        pending.extend(next.into_iter().filter(|&each| each.is_constant() && seen.insert(each)));
    }
    seen.retain(|each| each.is_global());
    (!seen.iter().filter_map(|each| each.as_function()).any(|each| routines.is_bound(each))).then_some(seen)
}

/// Whether a marker's construct means the same in any file's table.
fn is_portable(table: &Table, marker: Value) -> bool {
    let construct = &table.constructs[marker.operand(0).as_int().unwrap_or(0) as usize];
    let is_plain = match &construct.kind {
        Kind::Loop(own) => own.sharing.is_none() && own.combined_with.is_none(),
        kind => matches!(kind, Kind::Atomic | Kind::Cache | Kind::Data { .. } | Kind::Declare),
    };
    is_plain && table.unseen_names.is_empty() && construct.items.iter().all(|item| item.identifier.is_none())
}
