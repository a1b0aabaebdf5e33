//! Lifting one compute construct.

use crate::directives::Visible;
use crate::hoist::Hoister;
use crate::implicit::Binder;
use crate::liveness::is_loaded_after;
use crate::loops::{Context, Finder};
use crate::markers::{self, Marks, Stretch};
use crate::memory::Uses;
use crate::model::{Directive, Kernel, Work};
use crate::objects::{Life, Object};
use crate::openmp::Threads;
use crate::privatise::{Clauses, Holder, Privatiser, names_variable, place_before};
use crate::shape::Shape;
use crate::variables::Variables;
use crate::{Unit, auto, do_variables, extract, facts, inline, items, kernels, lifetimes, loops, references};
use gangway_abi::data::{Action, flag};
use gangway_directives::{Diagnostic, Dialect, Level, LoopClauses, LoopMode};
use gangway_front::table::{Compute, Construct, Kind, Meaning, Role};
use gangway_llvm::{Builder, Cfg, Function, Value};
use gangway_plan::tree::{self, Note};
use std::collections::{HashMap, HashSet};

/// Where a compute construct stands.
pub struct Site<'a> {
    pub marks: &'a Marks,
    pub visible: &'a Visible,
    /// The clause that names each variable, by its address.
    pub named: HashMap<Value, usize>,
    /// The function's loops and their kin that no compute construct has taken yet.
    pub devices: &'a mut HashMap<usize, Marks>,
}

pub fn lift(
    unit: &Unit,
    variables: &mut Variables,
    cfg: &Cfg,
    mut site: Site,
    directive: &mut Directive,
) -> Result<(), Diagnostic> {
    let (module, construct) = (unit.module, &unit.table.constructs[directive.construct]);
    let (span, Kind::Compute { kind, default }) = (&construct.span, &construct.kind) else { return Ok(()) };
    let stretch = Stretch::between(directive.begin, directive.ends.first().copied());
    stretch.forbid_unwinding();
    if !extract::isolate(stretch) || !extract::seal(unit.module, stretch) {
        return Err(Diagnostic::error(
            span.clone(),
            format!("control may enter and leave a `{}` construct only at its ends", construct.name),
        ));
    }
    variables.forget_inner_associations(&stretch.scope());
    let mut inner: Vec<Marks> = markers::gather(&stretch.scope().blocks)
        .iter()
        .filter_map(|marks| site.devices.remove(&marks.construct))
        .collect();
    if *kind != Compute::Serial {
        loops::check_levels(unit, &inner, Level::Gang)?;
    }
    // A block ahead of all others takes what the construct's own clauses set up.
    let prologue = Builder::before(stretch.entry.first_non_phi()).freeze(Value::null());
    let code = Stretch::between(prologue, None).entry;
    let code = Stretch { entry: code, ..stretch };
    let mut reduced = reduction_clauses(unit, variables, cfg, &inner, &mut site, directive, *kind)?;
    auto::mark_declarations(unit, variables, &code.scope());
    let mut privatiser =
        Privatiser { unit, variables, clauses: Default::default(), region: Some((directive.begin, stretch)) };
    let threads = Threads::fork(&mut privatiser, directive, code, &mut inner)?;
    let mut by_value = own_clauses(&mut privatiser, cfg, code, prologue, &mut site, directive)?;
    if unit.is_fortran() {
        let is_wanted = |address| directive.ends.iter().any(|&end| is_loaded_after(privatiser.variables, address, end));
        by_value.extend(do_variables::of_inner_loops(code).into_iter().filter(|&address| !is_wanted(address)));
    }
    privatiser.loops(stretch, &inner, *kind == Compute::Parallel)?;
    let clauses = privatiser.clauses;
    auto::name_locals(unit, variables, &stretch.scope());

    if unit.is_fortran() && *kind == Compute::Kernels {
        auto::saved_values::give_places(unit, variables, &stretch.scope());
    }
    let written_here: HashSet<Value> =
        references::collect(unit, variables, &stretch.scope()).iter().map(|each| each.value).collect();
    inline::callees(unit, span, || stretch.scope())?;
    stretch.forbid_unwinding();
    set_up_objects(unit, &clauses, &mut site, directive);
    let firstprivate = own_copies(prologue);
    variables.name_thread_locals(module, stretch.entry.function(), &stretch.scope().instructions());
    threads.answer(unit, directive, stretch)?;
    threads.pin_shared(unit, variables, stretch);
    lifetimes::clear_at_start(unit, stretch);
    if let (Dialect::Standard, Some(&end)) = (construct.dialect, directive.ends.first()) {
        reduced.extend(crate::concurrent::scalar_results(unit, variables, stretch, end));
    }
    auto::intrinsic_calls::expand(unit, variables, &stretch.scope());
    if unit.is_fortran() && *kind == Compute::Kernels {
        auto::fortran::expand_assignments(unit, variables, &stretch.scope());
    }
    let results = clauses.results.iter().map(|origin| origin.address()).chain(reduced).collect();
    let mut binder =
        Binder::new(unit, variables, directive, (*kind, default.or(site.visible.default)), site.visible, site.named);
    binder.bind(stretch, &results, &by_value, &written_here)?;
    let mut body = extract::cut_out(module, stretch, "gw.region", span.line, |value| binder.describe(value));
    binder.forget_locals(&body);
    crate::selection::prepare(unit, body.function);
    if firstprivate {
        loops::simplify(unit, body.function, span)?;
        drop_unwritten_copies(body.function);
    }
    loops::simplify(unit, body.function, span)?;
    if unit.is_fortran() && auto::fortran::tidy(unit, &body) {
        loops::simplify(unit, body.function, span)?;
    }
    threads.share_work(unit, &body, span)?;
    binder.concurrent = crate::concurrent::prepare(unit, body.function);
    let clauses = binder.settle_selections(&mut body, clauses)?;
    let context = match kind {
        Compute::Parallel => Context::Parallel,
        Compute::Serial => Context::Serial,
        Compute::Kernels => Context::Kernels,
    };
    let mut finder = Finder::new(unit, body.function, &clauses, context, span);
    if context == Context::Parallel && construct.dialect != Dialect::OpenMp && unit.unmarked_loops {
        finder.allow_unmarked_loops();
    }
    finder.claim_for_region(binder.directive.construct);
    binder.settle_scalars(&mut body, &finder);
    binder.settle_pointers(&mut body)?;
    let hoister = Hoister::for_body(module, &body);
    if *kind != Compute::Kernels {
        hoister.read_fields_once(body.function, unit.is_fortran());
    }
    finder.find(&hoister, Some(&body))?;
    if unit.fuses_loops && construct.dialect != Dialect::OpenMp {
        finder.fuse(&hoister, &body, &clauses);
    }
    let (forest, mut notes) = finder.finish();
    let (plans, work) = if *kind == Compute::Kernels {
        let (plans, mut kernels): (Vec<_>, Vec<_>) =
            kernels::split(unit, &body, forest, &clauses, span)?.into_iter().unzip();
        binder.exchange_scalars(&mut body);
        kernels.iter_mut().for_each(Kernel::read_launch);
        (plans, Work::Sequence { control: body, kernels })
    } else {
        let places = Threads::places(&forest);
        let (mut plan, mut nest) = facts::describe(unit, body.function, &hoister, forest, span)?;
        let all_gangs = threads.settle(body.function, &mut plan, &places);
        crate::survey::survey(unit, &body, &mut plan, &mut nest);
        let sizes = default_gangs(unit, construct, body.function, &mut notes).or(all_gangs).into_iter().collect();
        (vec![plan], Work::Kernel(Kernel { sizes, ..Kernel::new(body, nest) }))
    };
    binder.finish();
    directive.plan.kernels = plans;
    directive.plan.notes = notes;
    note_sizes(unit, directive, &work);
    directive.work = Some(work);
    Ok(())
}

/// One gang, where the number is left open and only one gives the serial program's result.
fn default_gangs(
    unit: &Unit,
    construct: &Construct,
    body: Function,
    notes: &mut Vec<Note>,
) -> Option<(Meaning, Value)> {
    let is_open = !construct.operands.iter().any(|operand| matches!(operand.meaning, Meaning::NumGangs(_)));
    let routine = unit.routines.gang_function_reached_by(body).filter(|_| is_open)?;
    let name = routine.source_name().unwrap_or_else(|| routine.name());
    let text = format!("One gang runs, because the gang routine {name} returns a result; num_gangs overrides this");
    notes.push(Note { line: construct.span.line, text });
    Some((Meaning::NumGangs(0), Value::i64(1)))
}

fn note_sizes(unit: &Unit, directive: &mut Directive, work: &Work) {
    let operands = unit.table.constructs[directive.construct].operands.iter().zip(&directive.operands);
    let given: Vec<(Meaning, Value)> = operands
        .map(|(operand, call)| (operand.meaning, if call.is_call() { call.operand(2) } else { *call }))
        .collect();
    for (plan, kernel) in directive.plan.kernels.iter_mut().zip(work.kernels()) {
        let sizes = || kernel.sizes.iter().chain(&given);
        let has_open_gangs = !sizes().any(|(meaning, _)| matches!(meaning, Meaning::NumGangs(_)));
        if matches!(work, Work::Sequence { .. }) || plan.single_nest && has_open_gangs {
            imply_gangs(plan);
        }
        plan.sized = sizes()
            .any(|(meaning, _)| matches!(meaning, Meaning::NumGangs(_) | Meaning::NumWorkers | Meaning::VectorLength));
        let size = |wanted: Meaning| sizes().find(|(meaning, _)| *meaning == wanted).map(|(_, size)| size.as_int());
        plan.vector_length = size(Meaning::VectorLength).flatten();
        let has_one = |dimension| size(Meaning::NumGangs(dimension)).is_none_or(|count| count == Some(1));
        plan.has_one_gang = (!has_open_gangs).then(|| (0..3).all(has_one));
        let has_one_worker = size(Meaning::NumWorkers).is_none_or(|count| count == Some(1));
        if plan.has_one_gang == Some(true) && has_one_worker && plan.vector_length == Some(1) {
            let clauses = plan.loops.iter_mut().flat_map(|each| [&mut each.gpu, &mut each.cpu]);
            clauses.for_each(|each| *each = LoopClauses { mode: Some(LoopMode::Seq), ..LoopClauses::default() });
        }
    }
}

/// An outermost `worker` or `vector` loop is shared among gangs too, if nothing inside it needs them.
fn imply_gangs(plan: &mut tree::Kernel) {
    let needs_gangs = |each: &tree::Loop| each.gpu.gang.or(each.cpu.gang).is_some() || each.calls == Some(Level::Gang);
    if plan.loops.iter().any(needs_gangs) {
        return;
    }
    for root in plan.loops.iter_mut().filter(|each| each.parent.is_none() && !each.writes_gang_storage) {
        for clauses in [&mut root.gpu, &mut root.cpu].into_iter().filter(|clauses| clauses.worker || clauses.vector) {
            clauses.gang = Some(1);
        }
    }
}

/// Adds the `copy` that a reduction on the construct, or on the loop combined with it, implies for an array or
/// section. Gives the scalars, which need only be known as results.
fn reduction_clauses(
    unit: &Unit,
    variables: &Variables,
    cfg: &Cfg,
    inner: &[Marks],
    site: &mut Site,
    directive: &mut Directive,
    kind: Compute,
) -> Result<Vec<Value>, Diagnostic> {
    let is_combined = |marks: &&Marks| matches!(&unit.table.constructs[marks.construct].kind, Kind::Loop(each) if each.combined_with == Some(directive.construct));
    let holders: Vec<&Marks> =
        inner.iter().filter(|marks| kind == Compute::Serial || is_combined(marks)).chain([site.marks]).collect();
    let mut scalars = Vec::new();
    for marks in holders {
        for (&index, calls) in &marks.items {
            let source = &unit.table.constructs[marks.construct].items[index];
            if !matches!(source.role, Role::Reduction(_)) || !names_variable(source) {
                continue;
            }
            let item = items::read(unit, variables, source, calls)?;
            let address = item.origin.address();
            if matches!(item.ty.shape(), Shape::Number(..)) {
                scalars.push(address);
            } else if !site.named.contains_key(&address)
                && (marks.construct == directive.construct || is_combined(&marks))
            {
                site.named.insert(address, directive.clauses.len());
                let clause = item.clause(unit, cfg, &source.text, Action::Copy, flag::IMPLICIT);
                directive.clauses.push(crate::model::Clause { place: None, ..clause });
            }
        }
    }
    Ok(scalars)
}

/// Applies the construct's own `private`, `firstprivate` and `reduction`. Gives the scalars to pass by value.
fn own_clauses(
    privatiser: &mut Privatiser,
    cfg: &Cfg,
    code: Stretch,
    prologue: Value,
    site: &mut Site,
    directive: &mut Directive,
) -> Result<HashSet<Value>, Diagnostic> {
    let (unit, mut by_value) = (privatiser.unit, HashSet::new());
    let at = Builder::before(place_before(prologue));
    let ends = code.exit.iter().flat_map(|exit| exit.predecessors()).map(|last| place_before(last.terminator()));
    let life = Life { start: prologue, ends: ends.collect() };
    for (&index, calls) in &site.marks.items {
        let source = &unit.table.constructs[directive.construct].items[index];
        if matches!(source.role, Role::Data(..) | Role::Cache) {
            continue;
        }
        let holder = Holder { marks: site.marks, scope: &code.scope(), at: &at, life: &life };
        let item = items::read(unit, privatiser.variables, source, calls)?;
        let is_number = matches!(item.ty.shape(), Shape::Number(..));
        match source.role {
            Role::Private if privatiser.is_only_read(&code.scope(), &item) => {
                _ = by_value.insert(item.origin.address())
            }
            Role::Private => drop(privatiser.copy(&holder, Some(index), source, &item)?),
            Role::Reduction(op) => privatiser.reduction(&holder, (source, op), &item, None)?,
            Role::FirstPrivate if item.bare_pointer || is_number && !privatiser.is_member(source, &item) => {
                _ = by_value.insert(item.origin.address())
            }
            Role::FirstPrivate => {
                if !privatiser.copy(&holder, Some(index), source, &item)?.1 {
                    continue;
                }
                site.named.insert(item.origin.address(), directive.clauses.len());
                directive.clauses.push(crate::model::Clause {
                    handle: None,
                    ..item.clause(unit, cfg, &source.text, Action::FirstPrivate, 0)
                });
            }
            _ => {}
        }
    }
    Ok(by_value)
}

/// What `firstprivate` copies own goes to the device for this construct alone, as their own bytes do.
fn set_up_objects(unit: &Unit, clauses: &Clauses, site: &mut Site, directive: &mut Directive) {
    let owned = |object: &Object| -> Vec<_> {
        object.set_up(unit.module).into_iter().map(|source| (object.text.clone(), source)).collect()
    };
    for (text, (base, bytes)) in clauses.objects.iter().flat_map(owned).chain(clauses.members.clone()) {
        site.named.insert(base, directive.clauses.len());
        directive.clauses.push(crate::model::Clause {
            text,
            action: Action::FirstPrivate,
            flags: 0,
            place: None,
            base,
            handle: None,
            extent: crate::model::Extent::Bytes(bytes),
            result: None,
        });
    }
}

fn own_copies(prologue: Value) -> bool {
    prologue.block().instructions().into_iter().any(crate::memory::is_block_copy)
}

/// Lets gangs share the construct's one copy of a `firstprivate` array that none of them writes.
fn drop_unwritten_copies(function: Function) {
    for copy in function.entry().instructions().into_iter().filter(|&each| crate::memory::is_block_copy(each)) {
        let (private, source) = (copy.operand(0), copy.operand(1));
        let (uses, of_source) = (Uses::of(private), Uses::of(crate::memory::base_of(source)));
        let used_earlier = uses.all().any(|user| user.block() == copy.block() && user.comes_before(copy));
        if private.is_alloca()
            && uses.writes == [copy]
            && uses.escapes.is_empty()
            && !of_source.may_be_written()
            && !used_earlier
            && !crate::memory::base_of(source).is_alloca()
        {
            uses.others.into_iter().filter(|&each| crate::memory::is_lifetime_marker(each)).for_each(Value::erase);
            uses.reads.iter().filter(|each| each.is_load()).for_each(|load| _ = load.aligned(load.alignment().min(4)));
            copy.erase();
            private.replace_and_erase(source);
        }
    }
}
