//! Automatic residency: data stays on the device from one construct to the next until the host needs it.
//!
//! Nothing is moved in the program. Clauses get [`flag::RESIDENT`], which lets the runtime put off their copies out,
//! and every host access that may follow gets a guard that first tells the runtime which bytes it touches. So aliasing,
//! changing sections and early exits are settled at run time, by address. A call that cannot be seen into, and a return
//! to a caller that may not guard, bring everything back.

use gangway_abi::data::flag;
use gangway_abi::entry::mode;
use gangway_codegen::host::residency::{self, Entry};
use gangway_inspect::Unit;
use gangway_inspect::code::model::{Directive, Lifted};
use gangway_lift::describe::host::callees::Callees;
use gangway_lift::describe::host::outline::{File, Outline, Site};
use gangway_lift::describe::host::{deferral, notes, read_only, reader};
use gangway_llvm::{Function, Linkage, Position};
use gangway_plan::residency as plan;
use gangway_plan::residency::{Choice, Savings};
use std::collections::{HashMap, HashSet};

/// Flags clauses and constructs, and guards host code. The guards need nothing more from Codegen.
pub fn put_off_work(unit: &Unit, lifted: &mut Lifted, savings: Savings) {
    deferral::propose(unit, lifted, savings);
    let mut callees = Callees::new(unit, lifted);
    let (mut functions, mut traced) = (Vec::new(), HashSet::new());
    for (index, directive) in lifted.directives.iter_mut().enumerate() {
        traced.extend((savings.keeps_data && read_only::flag_clauses(&mut callees, directive)).then_some(index));
        let function = directive.begin.block().function();
        let is_site = directive.deferral != 0 || savings.keeps_data && reader::has_movable_copies(unit, directive);
        if is_site && !functions.contains(&function) {
            functions.push(function);
        }
    }
    let keepers = add_callers(&mut functions);
    let file = File {
        unit,
        directives: &lifted.directives,
        traced: &traced,
        keepers: &keepers,
        keeps_data: savings.keeps_data,
    };
    let outlines: Vec<Outline> = functions.iter().map(|&function| Outline::of(file, &mut callees, function)).collect();
    let (choices, shared) = choose_all(&outlines);
    notes::write(&outlines, &choices, &shared, &mut lifted.directives);
    for (outline, choice) in outlines.iter().zip(&choices) {
        for site in (0..outline.sites.len()).filter(|site| !choice.sites.contains(site)) {
            if let Site::Construct { directive, .. } = outline.sites[site] {
                let deferral = &mut lifted.directives[directive].deferral;
                *deferral =
                    if *deferral & mode::DEFER != 0 { mode::DESCRIBED | *deferral & mode::UNFINISHED } else { 0 };
            }
        }
    }
    let flushes = deferral::conclude(unit, &mut lifted.directives);
    for (outline, choice) in outlines.iter().zip(&choices) {
        choice.sites.iter().for_each(|&site| flag_clauses(&outline.sites[site], &mut lifted.directives));
        let entry = if shared.contains(&outline.function) { Entry::Shared } else { Entry::Alone };
        residency::insert(unit, &mut callees, outline, choice, entry);
    }
    residency::flush_at(unit, &flushes);
    // Another file's copy of an inline function or template would not know that data is handed to it.
    shared.iter().filter(|each| each.value().linkage() == Linkage::LLVMLinkOnceODRLinkage).for_each(|each| {
        each.value().internalise();
    });
}

fn flag_clauses(site: &Site, directives: &mut [Directive]) {
    let Site::Construct { directive, clauses, .. } = site else { return };
    let directive = &mut directives[*directive];
    // A `data` construct writes nothing itself.
    let flags = if directive.work.is_some() { flag::RESIDENT } else { flag::RESIDENT | flag::READ_ONLY };
    clauses.iter().for_each(|&index| directive.clauses[index].flags |= flags);
}

/// Adds the functions that call these, and so on. Gives those with which a caller can share resident data.
fn add_callers(functions: &mut Vec<Function>) -> HashSet<Function> {
    let (mut keepers, mut next) = (HashSet::new(), 0);
    while let Some(&function) = functions.get(next) {
        next += 1;
        if !can_share(function) {
            continue;
        }
        keepers.insert(function);
        for caller in function.call_sites().into_iter().map(|call| call.block().function()) {
            if !functions.contains(&caller) && !caller.name().starts_with("gw.") {
                functions.push(caller);
            }
        }
    }
    keepers
}

/// Whether calls are sure to reach this very body, which leaves no resident data in its caller's frame.
fn can_share(function: Function) -> bool {
    let is_exact = match function.value().linkage() {
        // A function whose address is taken must stay the same function in every file.
        Linkage::LLVMLinkOnceODRLinkage => function.value().users().len() == function.call_sites().len(),
        linkage => linkage == Linkage::LLVMExternalLinkage || function.value().is_local_to_file(),
    };
    let is_by_value = |index: usize| function.has_attribute(Position::Parameter(index), "byval");
    is_exact && !(0..function.parameters().len()).any(is_by_value)
}

/// The choice for each outline, and the functions that share resident data with a caller.
fn choose_all(outlines: &[Outline]) -> (Vec<Choice>, HashSet<Function>) {
    let numbers: HashMap<Function, usize> = outlines.iter().map(|outline| outline.function).zip(0..).collect();
    let callee = |site: &Site| numbers.get(&site.callee()?).copied();
    let functions = outlines
        .iter()
        .map(|each| plan::Function { blocks: &each.blocks, callees: each.sites.iter().map(callee).collect() });
    let (choices, shared) = plan::choose_all(&functions.collect::<Vec<_>>());
    (choices, shared.into_iter().map(|index| outlines[index].function).collect())
}
