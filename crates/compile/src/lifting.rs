//! The passes over a whole file that leave its directives and routines lifted, in their order.
//!
//! What remains of a host function is ordinary IR with a few anchors, for Codegen to turn into runtime calls.

use crate::passes::Passes;
use crate::pipeline::{self, DeviceCode};
use gangway_codegen::instrument;
use gangway_directives::{Diagnostic, Level, Span};
use gangway_front::table::Kind;
use gangway_inspect::Unit;
use gangway_inspect::code::markers::{self, Fragment, Marks, Scope};
use gangway_inspect::code::model::{Directive, Lifted, Routine};
use gangway_inspect::code::routines::{self, check_levels, is_device_construct, level_name};
use gangway_inspect::source::variables::Variables;
use gangway_inspect::source::{deep, locals};
use gangway_ir::Region;
use gangway_lift::flang::scratch_arguments;
use gangway_lift::normalise::loops;
use gangway_lift::normalise::promote::promote;
use gangway_lift::outline::compute::ComputeConstruct;
use gangway_lift::outline::directives::{self, Site};
use gangway_lift::outline::inline;
use gangway_lift::outline::privatise::Privatiser;
use gangway_lift::outline::{atomics, host_calls, openmp};
use gangway_llvm::{Cfg, Function};

pub fn lift(passes: &Passes, unit: &Unit) -> Result<Lifted, Vec<Diagnostic>> {
    let (mut lifted, mut errors) = (Lifted::default(), Vec::new());
    markers::erase_shape_calls(unit.module);
    deep::detach_mappers(unit).map_err(|error| vec![error])?;
    locals::warn_of_unset_scalars(unit);
    openmp::prepare_file(unit);
    gangway_lift::flang::barriers::expect_other_threads(unit);
    instrument::name_accesses(unit);
    instrument::mpi::name_buffers(unit);
    let routines = unit.module.functions().into_iter().filter(|&function| unit.routines.level(function).is_some());
    host_calls::remove_from_routines(unit.module, &Span::default(), routines).map_err(|error| vec![error])?;
    let mut functions = markers::functions_with_markers(unit.module);
    for function in unit.routines.parallel_definitions() {
        if !functions.contains(&function) {
            functions.push(function);
        }
    }
    let mut prepared = Vec::new();
    for function in functions {
        locals::warn_of_unset_reductions(unit, function);
        let mut variables = Variables::gather(unit, function);
        match atomics::lower_all(unit, function).and_then(|()| routine(passes, unit, function, &mut variables)) {
            Ok(routine) => lifted.routines.extend(routine),
            Err(error) => errors.push(error),
        }
        prepared.push((function, variables));
    }
    lifted.routines.iter().for_each(|routine| instrument::warn_of_reductions(unit, routine));
    // Regions inline their callees, so none may still hold a loop's or an atomic's markers.
    scratch_arguments::export(unit, |function| {
        let span = &Span::default();
        inline::callees(unit, span, || Scope::of(function.blocks()))?;
        promote(unit, function, span)
    });
    let declared = directives::declared_globals(unit, &prepared);
    let symbols = unit.module.globals().into_iter().filter(|global| !global.is_local_to_file());
    lifted.declared = symbols.filter_map(|global| Some((global.name(), *declared.actions.get(&global)?))).collect();
    let compute = |variables: &mut Variables, cfg: &Cfg, site: Site, directive: &mut Directive| {
        let (function, span) = (directive.begin.block().function(), &directive.plan.span.clone());
        let isolate = || ComputeConstruct::isolate(unit, variables, cfg, site, directive);
        let (construct, fragment, inner) = passes.run("isolate", (Some(function), span), isolate)?;
        let lifted =
            pipeline::run(passes, unit, variables, DeviceCode { span, fragment, inner, construct: Some(construct) })?;
        (directive.plan.kernels, directive.plan.notes, directive.work) =
            (lifted.plans, lifted.notes, Some(lifted.work));
        Ok(())
    };
    for (function, mut variables) in prepared {
        let (first, suspects) = (lifted.directives.len(), instrument::Suspects::gather(unit, function, &variables));
        if errors.is_empty()
            && let Err(error) =
                directives::lift_all(unit, function, &mut variables, &declared, &mut lifted.directives, compute)
        {
            errors.push(error);
        } else {
            suspects.report(unit, function, &lifted.directives[first..]);
            instrument::describe_directives(unit, function, &variables, &lifted.directives[first..]);
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    locals::unmap_on_return(unit, &lifted.directives);
    Ok(lifted)
}

/// Lifts the loops of a function that has no compute construct. Only a parallel routine leaves a record.
fn routine(
    passes: &Passes,
    unit: &Unit,
    function: Function,
    variables: &mut Variables,
) -> Result<Option<Routine>, Diagnostic> {
    let directive = unit.routines.directive(function);
    let kind = |marks: &Marks| &unit.table.constructs[marks.construct].kind;
    let mut inner = markers::gather(&Scope::reached(function.entry(), &[]).blocks);
    if inner.iter().any(|marks| matches!(kind(marks), Kind::Compute { .. })) {
        return Ok(None);
    }
    // A routine's variables are on the device already.
    inner.retain(|marks| {
        is_device_construct(kind(marks))
            || directive.is_some() && matches!(kind(marks), Kind::Declare | Kind::Data { .. })
    });
    let first_loop = inner.first().map(|marks| &unit.table.constructs[marks.construct].span);
    let Some(span) = directive.map(|routine| &routine.span).or(first_loop) else { return Ok(None) };
    let (level, fragment) =
        (directive.map_or(Level::Seq, |it| it.level), Fragment { entry: function.entry(), exit: None });
    if directive.is_some() {
        check_levels(unit, &inner, level)?;
    }
    instrument::warn_of_unset_privates(unit, function, variables, &inner);
    if level == Level::Seq {
        let mut privatiser = Privatiser { unit, variables, clauses: Default::default(), region: None };
        privatiser.loops(fragment, &inner, false)?;
        privatiser.clauses.objects.iter().for_each(|object| _ = object.set_up(unit.module, privatiser.variables));
        loops::make_sequential(function);
        return Ok(None);
    }
    fragment.forbid_unwinding();
    let mut lifted = pipeline::run(passes, unit, variables, DeviceCode { span, fragment, inner, construct: None })?;
    let kernel = &mut lifted.plans[0];
    if level < Level::Gang && kernel.called_gang_dimension > 0 {
        let message = format!("a `{}` routine cannot call a `gang` routine", level_name(level));
        return Err(Diagnostic::error(span.clone(), message).with_help("declare it with `routine gang`"));
    }
    (kernel.routine, kernel.single_nest) = (Some((level, unit.routines.gang_dimension(function))), false);
    let plan = Region {
        span: span.clone(),
        function: routines::names(function, unit.table.language).1,
        name: "routine".into(),
        data: Vec::new(),
        kernels: lifted.plans,
        notes: lifted.notes,
    };
    Ok(Some(Routine { function, level, plan, nest: lifted.work.kernels()[0].nest.clone() }))
}
