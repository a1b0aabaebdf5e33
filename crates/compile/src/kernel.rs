//! The passes of one kernel or routine, in their order.

mod assumptions;
mod columns;
mod components;
mod cpu;
mod races;
mod routines;
mod rows;
mod sizes;
mod special;
mod sweeps;

use crate::Settings;
use crate::passes::Passes;
use gangway_codegen::host::{Built, GpuForm, GpuVersion, Guard};
use gangway_codegen::transform::{self, split, strides::Products};
use gangway_codegen::{Instance, checks, gpu, likely, parameters};
use gangway_directives::{Diagnostic, Span};
use gangway_inspect::Unit;
use gangway_inspect::code::model::{Body, Directive, Input, Kernel, Work};
use gangway_ir::Schedule;
use gangway_ir::nest::LoopId;
use gangway_lift::describe;
use gangway_llvm::{Function, Value};
use gangway_plan::Optimisation;
use gangway_plan::feedback::{Report, Reports};
pub use routines::Inlinable;
use std::cell::RefCell;
use std::rc::Rc;
use {gangway_ir as ir, gangway_plan as plan};

/// A loop's length may follow from the variable of a loop around it, and is a constant only once that is unrolled.
const UNROLLING_ROUNDS: usize = 3;

/// With the report of the best.
type Versions = Result<(Vec<GpuVersion>, Report), Diagnostic>;

/// What the kernels of a file share.
pub struct Compiler<'a> {
    pub unit: &'a Unit<'a>,
    pub passes: &'a Passes<'a>,
    pub settings: &'a Settings,
    /// The optimisations that a flag, or the lack of one, rules out.
    pub disabled: Vec<Optimisation>,
    pub device: gpu::DeviceCode,
    pub sequential: gpu::SequentialCopies,
    pub inlinable: Inlinable,
}

/// One kernel on its way through the passes.
struct Job<'a, 'u> {
    compiler: &'a mut Compiler<'u>,
    /// The host's part of its `kernels` construct.
    control: Option<&'a Body>,
    /// Where the host launches it, outside `kernels`.
    launch: Option<Value>,
    inputs: Vec<Input>,
    split_inputs: split::Inputs,
    name: String,
    span: Span,
    sources: Vec<Rc<Instance>>,
    products: RefCell<Products>,
}

/// The start of the names of a construct's kernels.
pub fn plain_name(region: &ir::Region) -> String {
    region.function.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect()
}

impl<'u> Compiler<'u> {
    fn job<'a>(
        &'a mut self,
        region: &ir::Region,
        line: u32,
        inputs: &[Input],
        control: Option<&'a Body>,
    ) -> Job<'a, 'u> {
        let split_inputs = split::Inputs { multiprocessors: inputs.len(), buffer: inputs.len() + 1 };
        let inputs = inputs.iter().cloned().chain([Value::i64(0), Value::null()].map(Input::of)).collect();
        let (name, span) = (plain_name(region), Span::new(region.span.file.clone(), line));
        Job {
            compiler: self,
            control,
            launch: None,
            inputs,
            split_inputs,
            name,
            span,
            sources: Vec::new(),
            products: RefCell::default(),
        }
    }

    /// For each of a kernel's launches, a described copy with its likely inputs and its short loops unrolled.
    pub fn simplest_forms(&mut self, directive: &Directive, kernel: &Kernel, plan: &ir::Kernel) -> Vec<Instance> {
        let is_automatic = matches!(directive.work, Some(Work::Sequence { .. }));
        let job = self.job(&directive.plan, plan.line, &kernel.body.inputs, Default::default());
        let whole = job.tidied(kernel, plan);
        let mut forms = match job.phases(&whole, is_automatic) {
            None => vec![whole],
            Some(roots) => {
                let parts = roots.into_iter().map(|root| job.phase(&whole, root)).collect();
                whole.erase();
                parts
            }
        };
        for instance in &mut forms {
            likely::assume(instance.function, &job.inputs);
            job.describe(instance);
            job.unroll(instance);
        }
        forms
    }

    /// Gives what to launch for a kernel, in order.
    pub fn kernel<'k>(
        &mut self,
        directive: &Directive,
        kernel: &'k Kernel,
        plan: &ir::Kernel,
    ) -> Result<Vec<(Built<'k>, Reports)>, Diagnostic> {
        let control = if let Some(Work::Sequence { control, .. }) = &directive.work { Some(control) } else { None };
        let is_automatic = control.is_some();
        let mut job = self.job(&directive.plan, plan.line, &kernel.body.inputs, control);
        job.launch = directive.ends.first().copied().filter(|_| !is_automatic);
        let whole = job.tidied(kernel, plan);
        // First, so that every later pass can move loads past stores.
        transform::mark_arrays_apart(&whole);
        let Some(roots) = job.phases(&whole, is_automatic) else {
            if !is_automatic {
                races::warn(job.compiler.unit, &whole, &job.span);
            }
            return Ok(vec![job.build(kernel, whole, true)?]);
        };
        let built = roots.into_iter().map(|root| job.build(kernel, job.phase(&whole, root), false)).collect();
        whole.erase();
        built
    }
}

impl Job<'_, '_> {
    fn body(&self, function: Function) -> Body {
        Body { function, inputs: self.inputs.clone() }
    }

    fn describe(&self, instance: &mut Instance) {
        assert_eq!(self.compiler.passes.fault_in(instance.function), None, "after a rewrite");
        let body = self.body(instance.function);
        instance.table = describe::describe(self.compiler.unit, &body, &mut instance.plan, &mut instance.nest);
        self.compiler.passes.show("rewrites", &format_args!("{:?}", instance.function.value()));
        self.compiler.passes.show("kernels", &instance.plan);
    }

    fn simplify(&self, instance: &mut Instance) {
        transform::simplify(self.compiler.unit, instance);
        self.describe(instance);
    }

    /// A described copy of a kernel, after the rewrites that all its forms share.
    fn tidied(&self, kernel: &Kernel, plan: &ir::Kernel) -> Instance {
        let mut whole = Instance::of(kernel.body.function, &kernel.nest, plan).copy_without_table("gw.source");
        let has_complex = transform::split_complex_accesses(self.compiler.unit.module, whole.function);
        let rewrite_fortran = || transform::localise_temporaries(&whole) | transform::divide_by_reals(whole.function);
        if self.compiler.unit.is_fortran() && rewrite_fortran() || has_complex {
            transform::simplify(self.compiler.unit, &mut whole);
        }
        self.describe(&mut whole);
        if self.compiler.settings.settles_contractions() {
            transform::mark_stored_products(self.compiler.unit.module, &whole);
        }
        whole
    }

    /// The nests that are launched one by one.
    fn phases(&self, whole: &Instance, is_automatic: bool) -> Option<Vec<LoopId>> {
        let can_part = |roots: &Vec<_>| !is_automatic && roots.iter().all(|&root| transform::can_skip(whole, root));
        plan::phases::choose(&whole.plan, &self.compiler.disabled).filter(can_part)
    }

    fn phase(&self, whole: &Instance, root: LoopId) -> Instance {
        let mut part = whole.copy("gw.source");
        transform::keep_nest(&mut part, root);
        self.describe(&mut part);
        part
    }

    fn unroll(&self, instance: &mut Instance) {
        for _ in 0..UNROLLING_ROUNDS {
            let loops = plan::unroll::choose(&instance.plan, &self.compiler.disabled);
            if loops.is_empty() {
                break;
            }
            transform::unroll(instance, &loops);
            self.simplify(instance);
        }
    }

    /// Keeps an instance until the host's code is written.
    fn keep(&mut self, instance: Instance) -> Rc<Instance> {
        Rc::clone(self.sources.push_mut(Rc::new(instance)))
    }

    fn build<'k>(
        &mut self,
        kernel: &'k Kernel,
        mut instance: Instance,
        is_whole: bool,
    ) -> Result<(Built<'k>, Reports), Diagnostic> {
        let (module, settings) = (self.compiler.unit.module, self.compiler.settings);
        self.span.line = instance.plan.line;
        let may_join = plan::gpu::components::must_stay_rolled(&instance.plan, &self.compiler.disabled);
        let rolled = (may_join && settings.has_gpu()).then(|| self.keep(instance.copy("gw.source")));
        // Ahead of all scheduling, for which an unrolled loop is straight code.
        self.unroll(&mut instance);
        let source = self.keep(instance);
        let for_gpu = rolled.as_ref().unwrap_or(&source);
        let (gpu, gpu_report) = settings.has_gpu().then(|| self.versions_by_sizes(for_gpu)).transpose()?.unzip();
        let (gpu, cpu) = (gpu.unwrap_or_default(), self.cpu_form(&source)?);
        let cpu_report = Report { kernel: source.plan.clone(), plain: cpu.schedule.clone(), ..Report::default() };
        let functions = gpu.iter().flat_map(|version| &version.forms).map(|form| form.function);
        let products = self.products.take();
        let gpu_report = gpu_report.map(|it| Report { has_products: !products.values.is_empty(), ..it });
        let built = Built {
            kernel,
            is_whole,
            is_automatic: self.control.is_some(),
            inputs: products.behind(&self.inputs),
            products,
            split_inputs: self.split_inputs,
            layout: parameters::Layout::of(module, functions.chain([kernel.body.function]).chain(cpu.functions())),
            exchange: (kernel.only_copies && settings.has_gpu()).then(|| self.compiler.device.exchange_kernel(module)),
            stage: Value::null(),
            subscripts: Value::null(),
            gpu,
            cpu,
            sources: std::mem::take(&mut self.sources),
        };
        let forms = built.gpu.iter().flat_map(|version| &version.forms);
        self.compiler.device.kernels.extend(forms.map(|form| (form.function, built.layout.bytes)));
        Ok((built, Reports { gpu: gpu_report, cpu: settings.has_multicore().then_some(cpu_report) }))
    }

    fn for_gpu(&self, instance: &Instance, mut schedule: Schedule) -> Schedule {
        schedule.shares_divisions &= instance.function.instructions().iter().any(gangway_link::is_division);
        schedule
    }

    /// The best first. `guards` test what `usual` assumes.
    fn tuned_versions(&mut self, usual: &Rc<Instance>, guards: &[Guard]) -> Versions {
        let mut report = Report { kernel: usual.plan.clone(), ..Report::default() };
        let mut versions = self.special_versions(usual, guards, &mut report)?;
        let split = plan::gpu::split::choose(&usual.plan, &self.compiler.disabled)
            .filter(|it| split::layout(usual, it).is_some());
        if let Some(split) = split {
            report.split = Some(usual.plan.loops[split.inner].line);
            versions.push(self.split(usual, split, guards)?);
        }
        let own = self.schedules(usual, guards)?;
        report.others = own.iter().map(|version| version.forms[0].schedule.clone()).collect();
        report.plain = report.others.pop().unwrap_or_default();
        versions.extend(own);
        Ok((versions, report))
    }

    fn schedules(&mut self, source: &Rc<Instance>, guards: &[Guard]) -> Result<Vec<GpuVersion>, Diagnostic> {
        let versions = plan::gpu::versions(&source.plan, &self.compiler.disabled);
        versions.into_iter().map(|version| self.version(source, version, guards)).collect()
    }

    fn version(&self, source: &Rc<Instance>, version: ir::Version, guards: &[Guard]) -> Result<GpuVersion, Diagnostic> {
        let own = version.guard.into_iter().map(|condition| Guard::Holds(Rc::clone(source), condition));
        let guards = guards.iter().cloned().chain(own).collect();
        Ok(GpuVersion { guards, forms: vec![self.gpu_form(source, version.schedule)?] })
    }

    fn split(
        &mut self,
        source: &Rc<Instance>,
        split: plan::gpu::split::Split,
        guards: &[Guard],
    ) -> Result<GpuVersion, Diagnostic> {
        let mut forms = Vec::new();
        for (rewrite, is_first) in
            [(split::reduce_parts as fn(&_, &_, &mut _, &_, _), true), (split::add_up_parts, false)]
        {
            let mut copy = source.copy("gw.source");
            rewrite(self.compiler.unit.module, &self.body(copy.function), &mut copy, &split, self.split_inputs);
            self.describe(&mut copy);
            let schedule = plan::gpu::split::schedule(&copy.plan, &self.compiler.disabled, &split, is_first);
            let part = self.keep(copy);
            forms.push(self.gpu_form(&part, schedule)?);
        }
        Ok(GpuVersion {
            guards: guards.iter().cloned().chain([Guard::Splits(Rc::clone(source), split)]).collect(),
            forms,
        })
    }

    fn gpu_form(&self, source: &Rc<Instance>, schedule: Schedule) -> Result<GpuForm, Diagnostic> {
        let mut copy =
            source.copy(&self.compiler.device.kernel_name(self.compiler.unit.module, &self.name, source.plan.line));
        let schedule = self.for_gpu(source, schedule);
        self.compiler.passes.show("schedules", &format_args!("{}: {schedule}", copy.function.name()));
        let offsets = plan::gpu::strides::choose(&source.plan, &self.compiler.disabled, &schedule);
        self.products.borrow_mut().apply(self.compiler.unit.module, &self.inputs, source, &copy, &offsets);
        let lowered = self.lower_for_gpu(&mut copy, &schedule)?;
        Ok(GpuForm { source: Rc::clone(source), schedule, function: copy.function, lowered })
    }

    fn lower_for_gpu(&self, instance: &mut Instance, schedule: &Schedule) -> Result<gpu::Lowered, Diagnostic> {
        let Compiler { unit, passes, sequential, .. } = &*self.compiler;
        gangway_lift::outline::routine_globals::release(instance.function);
        passes.run("lower-gpu", (Some(instance.function), &self.span), || {
            checks::mark(unit, instance, schedule, self.control.is_some(), &self.span);
            gpu::lower(unit, instance, schedule, sequential, &self.span)
        })
    }
}
