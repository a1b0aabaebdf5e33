//! The middle end's passes, in their order: from marked IR to a host module and a device module.

pub use gangway_codegen::Settings;
use gangway_codegen::{Instance, checks, gpu, host, likely, multicore, parameters, vector_maths};
use gangway_directives::{Diagnostic, Severity, Span};
use gangway_front::table::Table;
use gangway_lift::Unit;
use gangway_lift::model::{Directive, Kernel, Routine, Work};
use gangway_llvm::{Function, Module, Output, TargetMachine};
pub use gangway_plan::Optimisation;
use gangway_plan::feedback::{self, Schedules};
use gangway_plan::{schedule, tree};

pub struct Compiled {
    pub host: HostModule,
    /// The bitcode of the device module, if the file has device code and a GPU or the emulator is a target.
    pub device: Option<Vec<u8>>,
    /// `-Minfo=accel`
    pub feedback: String,
    pub regions: String,
    pub plan: String,
    pub warnings: Vec<Diagnostic>,
}

/// The host's code with its multicore kernels, not yet optimised.
pub struct HostModule {
    module: Module,
    machine: TargetMachine,
    level: u8,
}

impl HostModule {
    pub fn text(&self) -> String {
        self.module.text()
    }

    pub fn into_object(self) -> Result<Vec<u8>, String> {
        self.machine.run_passes(&self.module, &format!("default<O{}>", self.level))?;
        self.machine.emit(&self.module, Output::Object)
    }
}

pub fn compile(bitcode: &[u8], table: &Table, settings: &Settings) -> Result<Compiled, Vec<Diagnostic>> {
    let internal = |reason: String| {
        vec![Diagnostic::error(Span::new(settings.file.as_str(), 1), format!("internal error: {reason}"))]
    };
    let module = Module::parse(bitcode).map_err(internal)?;
    let level = settings.host_level();
    let machine = TargetMachine::new(&module.triple(), "x86-64", "", level).map_err(internal)?;
    machine.follow_code_model(&module);
    let mut unit = Unit::new(&module, table, &machine, settings.safe_pointers, settings.options);
    unit.unmarked_loops = !settings.disabled.contains(&Optimisation::Autopar);
    unit.fuses_loops = !settings.disabled.contains(&Optimisation::Fuse);
    let mut lifted = gangway_lift::lift(&unit)?;
    gangway_lift::put_off_work(&unit, &mut lifted, settings.savings());

    let mut generator = Generator {
        unit: &unit,
        settings,
        device: gpu::DeviceCode::default(),
        sequential: gpu::SequentialCopies::of(if settings.has_gpu() { &lifted.routines } else { &[] }),
        records: host::Records::new(&module, settings),
    };
    let (mut regions, mut errors) = (Vec::new(), Vec::new());
    let routines =
        lifted.routines.iter().map(|routine| (&routine.plan, generator.routine(routine))).collect::<Vec<_>>();
    let directives =
        lifted.directives.iter().map(|directive| (&directive.plan, generator.directive(directive))).collect::<Vec<_>>();
    for (plan, outcome) in routines.into_iter().chain(directives) {
        match outcome {
            Ok(schedules) => regions.push((plan, schedules)),
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let feedback = feedback::render(table.language, &regions);
    let Generator { device, records, .. } = generator;
    let (device, globals) = device.separate(&unit, settings).map_err(|error| vec![error])?;
    if !regions.is_empty() || !globals.is_empty() {
        records.register(&globals, &feedback);
    }
    if settings.is_checked() {
        gangway_lift::check::instrument_host(&unit);
    }
    module.global("llvm.global.annotations").into_iter().for_each(|annotations| annotations.erase_global());
    if !settings.debug {
        module.strip_debug_info();
    }
    module.verify().map_err(internal)?;
    device.as_ref().map_or(Ok(()), Module::verify).map_err(internal)?;
    let dump = |each: &dyn Fn(&tree::Region, &[Schedules]) -> String| {
        regions.iter().map(|(plan, schedules)| each(plan, schedules)).collect()
    };
    let (trees, plan) =
        (dump(&|plan, _| format!("{plan:?}\n")), dump(&|plan, schedules| format!("{}: {schedules:?}\n", plan.span)));
    let mut warnings = unit.warnings.take();
    warnings.retain(|each| each.severity == Severity::Warning);
    warnings.dedup();
    drop(unit);
    Ok(Compiled {
        device: device.map(|module| module.bitcode()),
        host: HostModule { module, machine, level },
        feedback,
        regions: trees,
        plan,
        warnings,
    })
}

struct Generator<'a> {
    unit: &'a Unit<'a>,
    settings: &'a Settings,
    device: gpu::DeviceCode,
    sequential: gpu::SequentialCopies,
    records: host::Records<'a>,
}

impl Generator<'_> {
    /// The CPU's schedule is always needed, since a false `if` runs the kernel there.
    fn schedules(&self, plan: &tree::Kernel, function: Function) -> (Option<schedule::Schedule>, schedule::Schedule) {
        let disabled = &self.settings.disabled;
        let mut cpu = schedule::cpu(plan, disabled);
        // Whoever forbids fusing wants results to the last bit.
        cpu.vector_maths &= self.settings.fma && function.instructions().iter().any(vector_maths::has_simd_form);
        let mut gpu = self.settings.has_gpu().then(|| schedule::gpu(plan, disabled));
        if let Some(gpu) = &mut gpu {
            gpu.shares_divisions &= function.instructions().iter().any(gangway_link::is_division);
        }
        (gpu, cpu)
    }

    fn reported(&self, gpu: Option<schedule::Schedule>, cpu: schedule::Schedule) -> Schedules {
        Schedules { gpu, cpu: self.settings.has_multicore().then_some(cpu) }
    }

    fn routine(&mut self, routine: &Routine) -> Result<Vec<Schedules>, Diagnostic> {
        let (module, plan, span) = (self.unit.module, &routine.plan.kernels[0], &routine.plan.span);
        let (for_gpu, for_cpu) = self.schedules(plan, routine.function);
        if let Some(schedule) = &for_gpu {
            let mut copy = Instance::copy(routine.function, &routine.nest, "gw.routine");
            checks::mark(self.unit, &copy, plan, schedule, false);
            gpu::lower(self.unit, &mut copy, plan, schedule, &self.sequential, span)?;
            self.device.routines.insert(routine.function, copy.function);
        }
        multicore::lower(
            module,
            &mut Instance { function: routine.function, nest: routine.nest.clone() },
            plan,
            &for_cpu,
            span,
        )?;
        Ok(vec![self.reported(for_gpu, for_cpu)])
    }

    fn directive(&mut self, directive: &Directive) -> Result<Vec<Schedules>, Diagnostic> {
        let kernels = directive.work.as_ref().map_or(&[][..], Work::kernels);
        let built: Vec<host::Built> = kernels
            .iter()
            .zip(&directive.plan.kernels)
            .map(|(kernel, plan)| self.kernel(directive, kernel, plan))
            .collect::<Result<_, _>>()?;
        host::emit(self.unit, &self.records, directive, &built)?;
        Ok(built
            .into_iter()
            .map(|each| self.reported(each.gpu.into_iter().next().map(|(schedule, ..)| schedule), each.cpu.0))
            .collect())
    }

    fn kernel<'k>(
        &mut self,
        directive: &Directive,
        kernel: &'k Kernel,
        plan: &'k tree::Kernel,
    ) -> Result<host::Built<'k>, Diagnostic> {
        let (module, function) = (self.unit.module, kernel.body.function);
        let span = Span::new(directive.plan.span.file.clone(), plan.line);
        let identifier: String = directive
            .plan
            .function
            .chars()
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' })
            .collect();
        let (for_gpu, for_cpu) = self.schedules(plan, function);
        let layout = parameters::Layout::of(module, &kernel.body);
        let variants = for_gpu.iter().flat_map(|plain| plain.variants.iter().map(|group| plain.variant(group)));
        let mut lower = |schedule: schedule::Schedule| {
            let mut copy =
                Instance::copy(function, &kernel.nest, &self.device.kernel_name(module, &identifier, plan.line));
            checks::mark(self.unit, &copy, plan, &schedule, matches!(directive.work, Some(Work::Sequence { .. })));
            let lowered = gpu::lower(self.unit, &mut copy, plan, &schedule, &self.sequential, &span)?;
            self.device.kernels.push((copy.function, layout.bytes));
            Ok((schedule, copy.function, lowered))
        };
        let gpu: Vec<_> =
            for_gpu.clone().into_iter().chain(variants).map(&mut lower).collect::<Result<_, Diagnostic>>()?;
        // A branch inside one kernel would cost the usual case the other's registers.
        let has_likely_inputs = !self.settings.is_checked() && !likely::reads(function, &kernel.body.inputs).is_empty();
        let general = for_gpu.filter(|_| has_likely_inputs).map(|plain| lower(plain.simplest())).transpose()?;
        let mut copy = Instance::copy(function, &kernel.nest, &format!("{identifier}_{}_cpu", plan.line));
        if self.settings.fma {
            multicore::allow_fusing(copy.function);
        }
        let lowered = multicore::lower(module, &mut copy, plan, &for_cpu, &span)?;
        let exchange = (kernel.only_copies && self.settings.has_gpu()).then(|| self.device.exchange_kernel(module));
        Ok(host::Built { kernel, plan, layout, exchange, gpu, general, cpu: (for_cpu, copy.function, lowered) })
    }
}
