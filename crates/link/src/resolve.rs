//! Link time: completes the kernels that call routines of other files.

use crate::record::Record;
use crate::source::{self, internal, report};
use crate::unit::is_exported;
use crate::{Outcome, Settings, graph, image, inputs, modules, neutral, prepare};
use gangway_directives::Diagnostic;
use gangway_llvm::{Function, Module, Output, Type};
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The record that defines each exported routine.
type Suppliers<'a> = HashMap<&'a str, &'a Record>;

/// One more object for the link, with the images that these objects and archives lack; `None` if they lack none.
/// Each image is built as its file was compiled: `settings` gives only the tools.
pub fn resolve(paths: &[impl AsRef<Path>], settings: &Settings) -> Outcome<Option<Vec<u8>>> {
    let mut inputs = inputs::read(paths)?;
    inputs.sort_by_key(|input| !input.is_linked);
    let records = || inputs.iter().flat_map(|input| input.records.iter().map(|record| (record, input.is_linked)));
    let mut suppliers = Suppliers::new();
    for (record, _) in records() {
        for routine in &record.routines {
            suppliers.entry(routine).or_insert(record);
        }
    }
    let mut defined: HashSet<Vec<u8>> = inputs.iter().flat_map(|input| input.defined.iter().cloned()).collect();
    let waiting: Vec<(&Record, bool)> = records()
        .filter(|(record, _)| record.lacks_image && defined.insert(neutral::image_symbol(&record.unit_key).into()))
        .collect();

    let (mut images, mut errors) = (Vec::new(), Vec::new());
    for (index, outcome) in in_parallel(waiting.len(), |index| complete(waiting[index].0, &suppliers, settings))? {
        match outcome {
            Ok(bitcode) => images.push(bitcode),
            Err(found) if waiting[index].1 => errors.extend(found),
            // A member that seems unused still gets its image if it can, since `--whole-archive` would take it.
            Err(_) => {}
        }
    }
    report(errors)?;
    if images.is_empty() {
        return Ok(None);
    }
    let joined = image::empty_module()?;
    for bitcode in images {
        joined.link(Module::parse(&bitcode).map_err(internal)?).map_err(internal)?;
    }
    modules::host_machine()?.emit(&joined, Output::Object).map(Some).map_err(internal)
}

/// The result of `job` for each index below `count`, in order.
pub fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Outcome<Vec<(usize, T)>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Ok(indices.take_while(|&index| index < count).map(|index| (index, job(index))).collect::<Vec<_>>())
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(count);
    let shares: Vec<Vec<(usize, T)>> = std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| modules::spawn(scope, work)).collect();
        running.into_iter().map(|join| join()).collect::<Outcome<_>>()
    })?;
    let mut results: Vec<(usize, T)> = shares.into_iter().flatten().collect();
    results.sort_by_key(|(index, _)| *index);
    Ok(results)
}

/// The bitcode of a host module that defines the record's image.
fn complete(record: &Record, suppliers: &Suppliers, tools: &Settings) -> Outcome<Vec<u8>> {
    let module = Module::parse(&record.bitcode).map_err(internal)?;
    let mut sought = HashSet::new();
    let mut settings =
        Settings { ptxas: tools.ptxas.clone(), libdevice: tools.libdevice.clone(), ..record.settings.clone() };
    let is_open = |module: &Module| {
        let mut live = graph::reached_from(graph::kernels(module)).into_iter().flat_map(Function::instructions);
        live.any(|each| graph::is_indirect(each) || each.calls("_FortranAClassIs"))
    };
    let mut lists: Vec<&str> = suppliers.keys().copied().filter(|name| name.starts_with(neutral::TARGETS)).collect();
    lists.sort_unstable();
    loop {
        if !lists.is_empty() && is_open(&module) {
            lists.drain(..).for_each(|name| _ = module.declare(name, Type::function(Type::void(), &[])));
        }
        let mut names = graph::declarations(&module).into_iter().map(Function::name);
        let Some(name) = names.find(|name| suppliers.contains_key(&**name) && sought.insert(name.clone())) else {
            break;
        };
        let supplier = suppliers[&*name];
        // An image has one set of rules for rounding, and a routine must not get looser ones than its own.
        settings.fma &= supplier.settings.fma;
        settings.fast_math &= supplier.settings.fast_math;
        let library = Module::parse(&supplier.bitcode).map_err(internal)?;
        library.dissolve_aliases();
        report(level_mismatches(&module, &library))?;
        modules::link_needed(&module, library, is_exported)?;
    }
    let mut prepared = prepare::prepare(module)?;
    report(std::mem::take(&mut prepared.missing))?;
    prepared.is_open = false;
    Ok(image::build(prepared, &record.unit_key, &settings)?.module.bitcode())
}

/// Compares the calls that either module makes of the other's routines.
fn level_mismatches(module: &Module, library: &Module) -> Vec<Diagnostic> {
    let level = |function: Function| function.property(neutral::ROUTINE_ATTRIBUTE).unwrap_or_else(|| "seq".into());
    let mut errors = Vec::new();
    for (caller, supplier) in [(module, library), (library, module)] {
        for declared in graph::declarations(caller) {
            let defined =
                supplier.function(&declared.name()).filter(|each| !each.is_declaration() && is_exported(*each));
            let Some(actual) = defined.map(level).filter(|actual| *actual != level(declared)) else { continue };
            for span in declared.call_sites().into_iter().map(source::span) {
                let (name, assumed) = (source::spelling(&declared.name(), &span), level(declared));
                let sentinel = if source::is_fortran(&span) { "!$acc" } else { "#pragma acc" };
                let message =
                    format!("'{name}' is called as a {assumed} routine, but is defined as a {actual} routine");
                let help = format!("declare it in this file with '{sentinel} routine({name}) {actual}'");
                errors.push(Diagnostic::error(span, message).with_help(help));
            }
        }
    }
    errors
}
