//! The passes that lift a compute construct or a parallel routine, in their order, with the reason for each place.
//!
//! A routine is a construct with no clauses and no host around it, so it skips the passes that deal with those.

use crate::passes::Passes;
use gangway_abi::data::Action;
use gangway_codegen::transform::fuse::fuse;
use gangway_codegen::transform::kernels::{self, Part};
use gangway_directives::{Diagnostic, Dialect, Level, Span};
use gangway_front::table::{Compute, Meaning};
use gangway_inspect::Unit;
use gangway_inspect::accesses::alias::Aliases;
use gangway_inspect::code::hoist::{self, Hoister};
use gangway_inspect::code::lifetimes;
use gangway_inspect::code::markers::{Fragment, Marks, Scope};
use gangway_inspect::code::model::{Body, Directive, Kernel, Nest, Work};
use gangway_inspect::source::declarations::name_locals;
use gangway_inspect::source::objects::{Object, assignments};
use gangway_inspect::source::references;
use gangway_inspect::source::variables::Variables;
use gangway_ir as ir;
use gangway_ir::{Note, Remark};
use gangway_lift::bind::Binder;
use gangway_lift::describe::fusion::Neighbours;
use gangway_lift::describe::survey::survey;
use gangway_lift::describe::{mark_unchanging_loads, nesting};
use gangway_lift::flang::{
    array_syntax, concurrent, cray_pointers, dimensions, dummy_types, intrinsic_calls, saved_values, short_values,
};
use gangway_lift::normalise::loops::{Context, Finder, Forest};
use gangway_lift::normalise::{limits, places, promote, selection};
use gangway_lift::outline::compute::{ComputeConstruct, drop_unwritten_copies};
use gangway_lift::outline::openmp::{Threads, team_variables};
use gangway_lift::outline::privatise::{Clauses, Privatiser};
use gangway_lift::outline::sections;
use gangway_lift::outline::sharers::Copied;
use gangway_lift::outline::{extract, host_calls, inline, overflow, routine_globals};
use gangway_llvm::Value;
use gangway_plan::gangs;
use std::collections::HashSet;

pub struct DeviceCode<'a> {
    pub span: &'a Span,
    pub fragment: Fragment,
    /// The directives inside it.
    pub inner: Vec<Marks>,
    /// `None` for a routine.
    pub construct: Option<ComputeConstruct<'a>>,
}

pub struct LiftedCode {
    pub work: Work,
    /// One for each kernel of `work`.
    pub plans: Vec<ir::Kernel>,
    pub notes: Vec<Note>,
}

/// What stays the same for all passes.
#[derive(Clone, Copy)]
struct Job<'a> {
    passes: &'a Passes<'a>,
    unit: &'a Unit<'a>,
    span: &'a Span,
    context: Context,
    is_openmp: bool,
}

/// The code once it is a function of its own.
struct Outlined<'a> {
    body: Body,
    clauses: Clauses,
    /// `None` for a routine.
    binder: Option<Binder<'a>>,
    threads: Threads,
    copies_arrays: bool,
}

pub fn run<'a>(
    passes: &'a Passes,
    unit: &'a Unit,
    variables: &'a mut Variables,
    code: DeviceCode<'a>,
) -> Result<LiftedCode, Diagnostic> {
    let context = match code.construct.as_ref().map(|construct| construct.kind) {
        Some(Compute::Parallel) | None => Context::Parallel,
        Some(Compute::Serial) => Context::Serial,
        Some(Compute::Kernels) => Context::Kernels,
    };
    let is_openmp = code.construct.as_ref().is_some_and(|construct| construct.dialect == Dialect::OpenMp);
    let job = Job { passes, unit, span: code.span, context, is_openmp };
    let mut outlined = job.outline(variables, code)?;
    job.simplify(&mut outlined)?;
    let (forest, notes) = job.parallelise(&mut outlined)?;
    job.describe(outlined, forest, notes)
}

impl<'a> Job<'a> {
    /// These passes need the variables in memory, where the source has them.
    fn outline(&self, variables: &'a mut Variables, code: DeviceCode<'a>) -> Result<Outlined<'a>, Diagnostic> {
        let (Self { passes, unit, span, .. }, DeviceCode { fragment, mut inner, mut construct, .. }) = (*self, code);
        let (function, is_array_syntax_parallel) =
            (fragment.entry.function(), unit.is_fortran() && self.context == Context::Kernels);
        let here = (Some(function), span);

        let own_references = |variables: &Variables| -> HashSet<Value> {
            references::collect(unit, variables, &fragment.scope()).iter().map(|each| each.value).collect()
        };
        // A callee that names a private variable must get the copy, as it gets the serial loop's values.
        let mut named_here = None;
        passes.run("inline-sharers", here, || {
            let constructs = inner.iter().chain(construct.as_ref().map(|construct| construct.site.marks));
            let copied =
                Copied::find(unit, variables, (&fragment.scope(), self.context != Context::Kernels), constructs);
            if copied.are_shared_with_callees(unit, variables, &fragment.scope()) {
                named_here = construct.is_some().then(|| own_references(variables));
                inline::callees(unit, span, || fragment.scope())?;
                fragment.forbid_unwinding();
                copied.forward_addresses(unit.module, variables, fragment);
            }
            Ok(())
        })?;
        // Ahead of all others, so that none takes a private variable for the host's.
        let clauses = passes.run("privatise", here, || {
            let region = construct.as_ref().map(|construct| (construct.directive.begin, fragment));
            let mut privatiser = Privatiser { unit, variables, clauses: Clauses::default(), region };
            construct.iter_mut().try_for_each(|construct| construct.apply_clauses(&mut privatiser, &mut inner))?;
            privatiser.loops(fragment, &inner, construct.is_some() && self.context == Context::Parallel)?;
            Ok(privatiser.clauses)
        })?;
        if let Some(construct) = construct.as_ref().filter(|_| unit.is_fortran()) {
            passes.apply("cray", here, || cray_pointers::aim_ahead(&fragment.scope(), construct.directive.open))?;
        }
        // Before inlining, after which a callee's variables would look like the construct's own.
        let named_here = passes.apply("name", here, || {
            name_locals(unit, variables, &fragment.scope());
            if is_array_syntax_parallel {
                saved_values::give_places(unit, variables, &fragment.scope());
            }
            named_here.or_else(|| construct.is_some().then(|| own_references(variables))).unwrap_or_default()
        })?;
        passes.run("inline", here, || {
            inline::callees(unit, span, || fragment.scope()).map(|()| fragment.forbid_unwinding())
        })?;
        passes.run("host-calls", here, || {
            host_calls::remove(&fragment.scope());
            let callees = fragment.scope().instructions().into_iter().filter_map(Value::callee);
            host_calls::remove_from_routines(unit.module, span, callees)
        })?;
        passes.apply("overflow", here, || overflow::remove_tests(&fragment.scope()))?;
        // After inlining, which brings in the directives of other functions.
        if let Some(construct) = construct.as_mut().filter(|_| self.is_openmp) {
            passes.run("called", here, || construct.threads.adopt_called(unit, span, fragment))?;
            passes.run("team-variables", here, || team_variables::localise(unit, variables, fragment, span))?;
        }
        // After inlining, which shows the parts of a private object that are used.
        passes.run("objects", here, || {
            let owned = |object: &Object| -> Vec<_> {
                object.set_up(unit.module, variables).into_iter().map(|source| (object.text.clone(), source)).collect()
            };
            for (text, source) in clauses.objects.iter().flat_map(owned).chain(clauses.members.clone()) {
                construct.iter_mut().for_each(|construct| construct.pass_owned_storage(text.clone(), source));
            }
            Ok(())
        })?;
        let copies_arrays = construct.as_ref().is_some_and(ComputeConstruct::copies_arrays);
        // After inlining too: a callee may ask for its thread's number.
        if let Some(ComputeConstruct { threads, directive, .. }) = &construct {
            passes.run("threads", here, || {
                variables.name_thread_locals(unit.module, function, &fragment.scope().instructions());
                threads.answer(unit, directive, fragment).map(|()| threads.pin_shared(unit, variables, fragment))
            })?;
        }
        passes.apply("lifetimes", here, || lifetimes::clear_at_start(unit, fragment))?;
        let Some(ComputeConstruct { kind, dialect, default, directive, site, threads, by_value, mut results, .. }) =
            construct
        else {
            let body = Body { function, inputs: Vec::new() };
            return Ok(Outlined { body, clauses, binder: None, threads: Threads::default(), copies_arrays });
        };
        results.extend(clauses.results.iter().map(|origin| origin.address()));
        if let (Dialect::Standard, Some(&end)) = (dialect, directive.ends.first()) {
            results.extend(concurrent::scalar_results(unit, variables, fragment, end));
        }
        // Before binding, so that the loops which these make show what is read and written.
        passes.apply("intrinsics", here, || intrinsic_calls::expand(unit, variables, &fragment.scope()))?;
        if is_array_syntax_parallel {
            passes
                .apply("assignments", here, || array_syntax::expand_assignments(unit, variables, &fragment.scope()))?;
        }
        passes.apply("short-values", here, || short_values::expand(unit.module, variables, &fragment.scope()))?;
        if self.context == Context::Parallel && unit.inlines_routines {
            let is_plain = |action: &Action| !matches!(action, Action::DevicePtr | Action::NoCreate);
            let is_mapped = |global: Value| {
                site.visible.actions.get(&global).is_some_and(is_plain)
                    && !by_value.contains(&global)
                    && !results.contains(&global)
            };
            passes.apply("routine-globals", here, || routine_globals::hold(unit, fragment, is_mapped))?;
        }
        let mut binder = Binder::new(unit, variables, directive, (kind, default), site.visible, site.named);
        let body = passes.run("bind", here, || {
            binder.bind(fragment, &results, &by_value, &named_here)?;
            Ok(extract::cut_out(unit.module, fragment, "gw.region", span.line, |value| binder.describe(value)))
        })?;
        binder.forget_locals(&body);
        Ok(Outlined { body, clauses, binder: Some(binder), threads, copies_arrays })
    }

    /// These passes put values in registers, and leave every loop as the source has it.
    fn simplify(&self, outlined: &mut Outlined) -> Result<(), Diagnostic> {
        let (Self { passes, unit, span, .. }, Outlined { body, clauses, binder, threads, copies_arrays }) =
            (*self, outlined);
        let (function, here) = (body.function, (Some(body.function), span));
        let promote = || passes.run("promote", here, || promote::promote(unit, function, span));

        selection::prepare(unit, function);
        if unit.is_fortran() {
            dimensions::mark(function);
        }
        if *copies_arrays {
            promote()?;
            passes.apply("share-copies", here, || drop_unwritten_copies(function))?;
        }
        promote()?;
        if binder.is_some()
            && unit.is_fortran()
            && passes.apply("array-syntax", here, || array_syntax::tidy(unit, body))?
        {
            promote()?;
        }
        let passed = passes.apply("sections", here, || sections::confine(function, clauses))?;
        if !passed.is_empty() {
            binder.iter_mut().for_each(|binder| binder.widen_clauses(body, &passed));
            promote()?;
        }
        dummy_types::merge_where_shared(function);
        if binder.is_none() {
            hoist::read_arguments_once(unit.module, function);
        }
        assignments::note_own_variables(unit.module, function);
        // OpenMP's loops are shared out by their trip counts, which are only known now.
        passes.run("worksharing", here, || threads.share_work(unit, body, span))?;
        passes.run("selections", here, || match binder {
            Some(binder) => {
                binder.concurrent = concurrent::prepare(unit, function);
                binder.settle_selections(body, std::mem::take(clauses)).map(|settled| *clauses = settled)
            }
            None => selection::release(unit, function, None, clauses, span),
        })
    }

    /// These passes find the parallel loops, and bring them into normal form.
    fn parallelise(&self, outlined: &mut Outlined) -> Result<(Forest, Vec<Note>), Diagnostic> {
        let (Self { passes, unit, span, context, .. }, Outlined { body, clauses, binder, threads, .. }) =
            (*self, outlined);
        let here = (Some(body.function), span);
        let mut finder = Finder::new(unit, body.function, clauses, context, span);

        // Only the variables that are still in use get clauses. The extents of those help the dependence tests.
        if let Some(binder) = binder {
            if context == Context::Parallel && threads.are_unseen() && unit.unmarked_loops {
                finder.allow_unmarked_loops();
            }
            binder.expect_arguments(body);
            finder.claim_for_region(binder.directive.construct);
            passes.run("data-clauses", here, || {
                binder.settle_scalars(body, &finder);
                binder.settle_pointers(body)
            })?;
            binder.ordered.iter().for_each(|each| finder.share_slots(body, &each.headers, &each.array, each.condition));
        }
        let (hoister, inputs) = (Hoister::for_body(unit.module, body), binder.is_some().then_some(&*body));
        if binder.is_none() && unit.unmarked_loops && unit.routines.level(body.function) < Some(Level::Gang) {
            finder.choose_beside_marked(&Scope::reached(body.function.entry(), &[]), None);
            finder.choose_middle(&hoister, None);
        }
        passes.run("loops", here, || {
            // The host runs the start of `kernels`, and must not read device memory there.
            if context != Context::Kernels {
                hoister.read_fields_once(body.function, unit.is_fortran());
            }
            finder.find(&hoister, inputs)
        })?;
        // Before the split of `kernels`, which would part the nests for good.
        if inputs.is_some() && unit.fuses_loops && !self.is_openmp {
            let neighbours = Neighbours { aliases: Aliases { unit, body: inputs }, hoister: &hoister, clauses };
            passes.apply("fuse", here, || {
                lifetimes::erase(body.function);
                let (forest, notes) = finder.findings();
                fuse_all(&neighbours, forest, notes);
            })?;
        }
        // After fusion, which may leave such a loop with one nest.
        if context == Context::Kernels && unit.joins_columns {
            passes.apply("levels", here, || finder.take_in_level_loops(&hoister, body))?;
        }
        let (forest, notes) = finder.finish();
        if let Some(binder) = binder.as_ref().filter(|_| context == Context::Parallel) {
            passes.apply("places", here, || places::answer_as_asked(unit, binder.directive, body, &forest))?;
        }
        Ok((forest, notes))
    }

    /// These passes make kernels of the code, and say what their loops are.
    fn describe(&self, outlined: Outlined, forest: Forest, mut notes: Vec<Note>) -> Result<LiftedCode, Diagnostic> {
        let (Self { passes, unit, span, .. }, Outlined { body, clauses, mut binder, threads, .. }) = (*self, outlined);
        let (here, is_kernels) = ((Some(body.function), span), self.context == Context::Kernels);

        let (mut control, parts) = if is_kernels {
            let parts = passes.apply("split", here, || kernels::split(unit, &body, forest, &clauses))?;
            (Some(body), parts)
        } else {
            let in_order = binder.as_ref().and_then(Binder::in_order);
            (
                None,
                vec![Part {
                    kernel: Kernel { in_order, ..Kernel::new(body, Nest::default()) },
                    forest,
                    line: span.line,
                }],
            )
        };
        let (mut plans, mut kernels) = (Vec::new(), Vec::new());
        for Part { mut kernel, forest, line } in parts {
            let (span, function) = (&Span { line, ..span.clone() }, kernel.body.function);
            plans.push(passes.run("describe", (Some(function), span), || {
                let places: Vec<_> = forest.loops.iter().map(|found| found.directive).collect();
                let hoister = Hoister::for_body(unit.module, &kernel.body);
                if binder.is_some() && !is_kernels && forest.loops.len() > 1 {
                    mark_unchanging_loads(unit, &kernel.body, &[]);
                    limits::read_ahead(unit, &hoister, &forest);
                }
                let (mut plan, nest) = nesting::describe(unit, function, &hoister, forest, span)?;
                kernel.nest = nest;
                if is_kernels {
                    gangs::keep_outermost(&mut plan);
                }
                let all_gangs = threads.settle(function, &mut plan, &places);
                if let Some(Binder { directive, .. }) = &binder {
                    survey(unit, &kernel.body, &mut plan, &mut kernel.nest);
                    let one_gang = (!is_kernels).then(|| self.default_gangs(directive, &kernel, &mut notes)).flatten();
                    kernel.sizes.extend(one_gang.or(all_gangs));
                    gangs::apply_sizes(&mut plan, &self.sizes(directive, &kernel), is_kernels);
                }
                Ok(plan)
            })?);
            kernels.push(kernel);
        }
        // Last, since only now is it known which scalars the host's part still reads.
        if let Some((binder, control)) = binder.as_mut().zip(control.as_mut()) {
            passes.apply("scalars", here, || binder.exchange_scalars(control))?;
            kernels.iter_mut().for_each(Kernel::read_launch);
        }
        binder.into_iter().for_each(Binder::finish);
        let work = match control {
            Some(control) => Work::Sequence { control, kernels },
            None => Work::Kernel(kernels.remove(0)),
        };
        Ok(LiftedCode { work, plans, notes })
    }

    /// One gang, where only one gives the serial program's result.
    fn default_gangs(&self, directive: &Directive, kernel: &Kernel, notes: &mut Vec<Note>) -> Option<(Meaning, Value)> {
        if self.unit.table.with_one_gang.contains(&directive.construct) {
            return Some((Meaning::NumGangs(0), Value::i64(1)));
        }
        let is_open = !self.sizes(directive, kernel).iter().any(|(meaning, _)| matches!(meaning, Meaning::NumGangs(_)));
        let routine = self.unit.routines.gang_function_reached_by(kernel.body.function).filter(|_| is_open)?;
        let name = routine.source_name().unwrap_or_else(|| routine.name());
        notes.push(Note { line: self.span.line, remark: Remark::OneGang(name) });
        Some((Meaning::NumGangs(0), Value::i64(1)))
    }

    /// A kernel's own sizes and then its construct's operands, with their values where those are constants.
    fn sizes(&self, directive: &Directive, kernel: &Kernel) -> Vec<(Meaning, Option<i64>)> {
        let operands = self.unit.table.constructs[directive.construct].operands.iter().zip(&directive.operands);
        let given =
            operands.map(|(operand, call)| (operand.meaning, if call.is_call() { call.operand(2) } else { *call }));
        kernel.sizes.iter().copied().chain(given).map(|(meaning, size)| (meaning, size.as_int())).collect()
    }
}

fn fuse_all(neighbours: &Neighbours, forest: &mut Forest, notes: &mut Vec<Note>) {
    let mut first = 0;
    while let Some(second) = (first + 1..forest.loops.len()).find(|&index| forest.loops[index].parent.is_none()) {
        let Some(fusion) = neighbours.examine(forest, [first, second]) else {
            first = second;
            continue;
        };
        let [kept, gone] = [first, second].map(|root| forest.loops[root].line);
        notes.push(Note { line: gone, remark: Remark::Fused(kept) });
        fuse(neighbours, forest, fusion);
    }
}
