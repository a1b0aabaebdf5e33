//! The middle end's passes, in their order: from marked IR to a host module and a device module.

mod chains;
pub mod imports;
mod kernel;
mod lifting;
mod passes;
mod pipeline;
mod residency;

use chains::Chains;
pub use chains::{link as link_chains, summarise};
pub use gangway_codegen::Settings;
pub use gangway_codegen::instrument::traps;
use gangway_codegen::{gpu, host};
use gangway_directives::Language;
use gangway_directives::{Diagnostic, InternalError, Severity, Span};
use gangway_front::table::Table;
use gangway_inspect::Unit;
use gangway_inspect::code::model::{Directive, Work};
use gangway_ir::{Note, Remark};
use gangway_lift::outline::bindings;
use gangway_llvm::{Function, Module, Output, TargetMachine};
pub use gangway_plan::Optimisation;
use gangway_plan::feedback::{self, Reports};
use kernel::{Compiler, Inlinable};
use passes::Passes;
use std::borrow::Cow;
use std::collections::HashMap;

pub struct Compiled {
    pub host: HostModule,
    /// The bitcode of the device module, if the file has device code and a GPU or the emulator is a target.
    pub device: Option<Vec<u8>>,
    /// `-Minfo=accel`
    pub feedback: String,
    pub regions: String,
    pub plan: String,
    pub warnings: Vec<Diagnostic>,
    /// For [`link_chains`], with whether it has kernels that may be fused.
    summary: Option<(Vec<u8>, bool)>,
    /// If its kernels call routines of other files, or if it has routines for theirs.
    pub source: Option<imports::Source>,
}

impl Compiled {
    /// Puts the file's summary in its host module. `device` is what its device code is compiled with.
    pub fn attach_summary(&mut self, unit_key: &str, device: &gangway_link::Settings) {
        if let Some((summary, has_stages)) = self.summary.take() {
            gangway_link::summaries::attach(&self.host.module, summary, if has_stages { unit_key } else { "" }, device);
        }
    }

    /// Likewise for what the link step needs to compile the file again.
    pub fn attach_source(&self, source: Vec<u8>, unit_key: &str, device: &gangway_link::Settings) {
        gangway_link::sources::attach(&self.host.module, source, unit_key, device);
    }

    pub fn device_text(&self) -> String {
        self.device.iter().filter_map(|bitcode| Module::parse(bitcode).ok()).map(|module| module.text()).collect()
    }
}

/// The host's code with its multicore kernels, not yet optimised.
pub struct HostModule {
    module: Module,
    machine: TargetMachine,
    passes: String,
}

/// Checked code spends its time in the checker, and little is worth doing to it.
const CHECKED_PASSES: &str = "cgscc(inline,function(sroa,early-cse,simplifycfg)),default<O0>";

impl HostModule {
    fn new(module: Module, machine: TargetMachine, settings: &Settings) -> Self {
        let level = settings.host_level();
        let passes =
            if settings.is_checked() && level > 0 { CHECKED_PASSES.into() } else { format!("default<O{level}>") };
        Self { module, machine, passes }
    }

    pub fn text(&self) -> String {
        self.module.text()
    }

    pub fn into_object(self) -> Result<Vec<u8>, String> {
        self.machine.run_passes(&self.module, &self.passes)?;
        self.machine.emit(&self.module, Output::Object)
    }
}

/// `announce` is told each place that is worked on, so that a crash can name it.
pub fn compile(
    bitcode: &[u8],
    table: &Table,
    settings: &Settings,
    announce: fn(&str),
) -> Result<Compiled, Vec<Diagnostic>> {
    let file = Span::new(settings.file.as_str(), 1);
    let internal = |reason: String| vec![InternalError { span: file.clone(), reason }.into()];
    let module = Module::parse(bitcode).map_err(internal)?;
    // Flang names the temporary file that holds the marked text.
    module.name_source(&settings.file);
    let level = if settings.is_checked() { 0 } else { settings.host_level() };
    let machine = TargetMachine::new(&module.triple(), gangway_target::cpu::BASELINE, "", level).map_err(internal)?;
    machine.follow_code_model(&module);
    let (mut table, mut direct_calls) = (Cow::Borrowed(table), HashMap::new());
    if table.language == Language::Fortran && !ruled_out(settings).contains(&Optimisation::Direct) {
        let versions = bindings::add_direct_versions(&Unit::new(&module, &table, &machine, false, settings.options));
        (table.to_mut().constructs, direct_calls) = (versions.constructs, versions.procedures);
    }
    let mut unit = Unit::new(&module, &table, &machine, settings.safe_pointers, settings.options);
    unit.unmarked_loops = !settings.disabled.contains(&Optimisation::Autopar);
    unit.takes_hints = !ruled_out(settings).contains(&Optimisation::Hints);
    unit.fuses_loops = !settings.disabled.contains(&Optimisation::Fuse);
    unit.joins_columns = !ruled_out(settings).contains(&Optimisation::Columns);
    unit.inlines_routines = settings.has_gpu() && !ruled_out(settings).contains(&Optimisation::Inline);
    let passes = Passes::new(&module, announce);
    if settings.traps != 0 {
        traps::note_operations(&module);
    }
    let borrowed = imports::borrowed(&module);
    let mut lifted = lifting::lift(&passes, &unit)?;
    for Directive { construct, plan, .. } in &mut lifted.directives {
        let remark = direct_calls.get(construct).cloned().map(Remark::DirectCalls);
        plan.notes.extend(remark.map(|remark| Note { line: plan.span.line, remark }));
    }
    let source = imports::Source::of(&unit, &lifted, settings);
    let is_parallel = |function: &Function| lifted.routines.iter().any(|routine| routine.function == *function);
    borrowed.iter().filter(|function| !is_parallel(function)).for_each(|function| function.delete_body());
    let mut compiler = Compiler {
        unit: &unit,
        passes: &passes,
        settings,
        disabled: ruled_out(settings),
        device: gpu::DeviceCode::default(),
        sequential: gpu::SequentialCopies::default(),
        inlinable: Inlinable::default(),
    };
    let mut savings = settings.savings();
    let choose_chains = || Chains::choose(&mut compiler, savings, &mut lifted.directives);
    let mut chains = passes.apply("chains", (None, &file), choose_chains).map_err(|error| vec![error])?;
    savings.chains = !chains.is_empty();
    let put_off_work = || residency::put_off_work(&unit, &mut lifted, savings);
    passes.apply("residency", (None, &file), put_off_work).map_err(|error| vec![error])?;

    let records = host::Records::new(&module, settings);
    // Only now, since the passes over the host's code would take these copies for callers.
    if settings.has_gpu() {
        compiler.inlinable = Inlinable::of(&lifted.routines);
    }
    lifted.routines.extract_if(.., |it| borrowed.contains(&it.function)).for_each(|it| it.function.delete_body());
    if settings.has_gpu() {
        compiler.sequential = gpu::SequentialCopies::of(&lifted.routines);
    }
    let (mut regions, mut errors) = (Vec::new(), Vec::new());
    let routines = lifted
        .routines
        .iter()
        .map(|routine| {
            (
                &routine.plan,
                passes.run("lower", (None, &routine.plan.span), || {
                    compiler.routine(routine).map(|reports| vec![reports])
                }),
            )
        })
        .collect::<Vec<_>>();
    let directives = lifted
        .directives
        .iter()
        .map(|directive| {
            (
                &directive.plan,
                passes.run("lower", (None, &directive.plan.span), || {
                    compile_directive(&mut compiler, &records, &mut chains, directive)
                }),
            )
        })
        .collect::<Vec<_>>();
    for (plan, outcome) in routines.into_iter().chain(directives) {
        match outcome {
            Ok(schedules) => regions.push((plan, schedules)),
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    compiler.inlinable.erase();
    module.functions().into_iter().for_each(gangway_lift::outline::routine_globals::release);
    let fuse_chains = || chains.build(&mut compiler, &records, &lifted.directives);
    let summary = passes.apply("fuse-chains", (None, &file), fuse_chains).map_err(|error| vec![error])?;
    announce(&settings.file);
    passes.report_times();
    let (feedback, messages) = feedback::render(table.language, &regions);
    let (device, globals) = compiler.device.separate(&unit, settings).map_err(|error| vec![error])?;
    if !regions.is_empty() || !globals.is_empty() {
        records.register(&globals, &messages);
        gangway_codegen::instrument::mpi::announce_calls(&unit);
    }
    if settings.is_checked() {
        gangway_codegen::instrument::instrument_host(&unit);
    }
    if settings.traps != 0 {
        [&module].into_iter().chain(&device).for_each(|each| traps::test_results(each, settings.traps));
    }
    module.global("llvm.global.annotations").into_iter().for_each(|annotations| annotations.erase_global());
    if !settings.debug {
        module.strip_debug_info();
    }
    [&module]
        .into_iter()
        .chain(&device)
        .try_for_each(|each| passes::verify(each, &settings.file))
        .map_err(|error| vec![error])?;
    let trees = regions.iter().map(|(region, _)| region.to_string()).collect();
    let plan = regions.iter().flat_map(|(_, reports)| reports).map(Reports::to_string).collect();
    let mut warnings = unit.warnings.take();
    warnings.retain(|each| each.severity == Severity::Warning);
    warnings.dedup();
    drop((unit, passes));
    Ok(Compiled {
        device: device.map(|module| module.bitcode()),
        host: HostModule::new(module, machine, settings),
        feedback,
        regions: trees,
        plan,
        warnings,
        summary,
        source,
    })
}

fn ruled_out(settings: &Settings) -> Vec<Optimisation> {
    use Optimisation::*;
    let mut disabled = settings.disabled.clone();
    // Whoever forbids fusing wants results to the last bit.
    disabled.extend([VectorMaths, Matrix].into_iter().filter(|_| !settings.fma));
    // The checker must see the loops and the accesses that the source has.
    let reshaping =
        [Hints, Phases, Inline, Distinct, Columns, Compact, Append, Specialise, Split, Ahead, Unroll, Widen, Stage];
    disabled.extend(reshaping.into_iter().chain([Interior]).filter(|_| settings.is_checked()));
    disabled.extend([Specialise, Interior, Unroll, Distinct].into_iter().filter(|_| settings.host_level() == 0));
    disabled
}

fn compile_directive(
    compiler: &mut Compiler,
    records: &host::Records,
    chains: &mut Chains,
    directive: &Directive,
) -> Result<Vec<Reports>, Diagnostic> {
    let kernels = directive.work.iter().flat_map(Work::kernels).zip(&directive.plan.kernels);
    let launches: Vec<_> =
        kernels.map(|(kernel, plan)| compiler.kernel(directive, kernel, plan)).collect::<Result<_, _>>()?;
    let (mut built, mut reports): (Vec<_>, Vec<Reports>) = launches.into_iter().flatten().unzip();
    for (built, report) in built.iter_mut().zip(&mut reports).filter(|_| compiler.settings.savings().tiles) {
        let may_wait =
            directive.deferral & gangway_abi::entry::mode::GUARDED != 0 && built.cpu.lowered.finish.is_none();
        let is_chained = built.add_subscripts(compiler.unit.module, records) && may_wait;
        report.cpu.iter_mut().for_each(|report| report.is_chained = is_chained);
    }
    let kernels = built.chunk_by_mut(|a, b| std::ptr::eq(a.kernel, b.kernel));
    kernels.for_each(|launches| chains.adopt(compiler.unit.module, launches));
    host::emit(compiler.unit, records, directive, &built)?;
    Ok(reports)
}
