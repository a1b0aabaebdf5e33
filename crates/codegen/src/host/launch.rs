//! Launching a kernel: its record, its parameters, and the version that suits them.

use super::described::Describer;
use super::operands::SIZES;
use super::records::{Records, word};
use super::versions::Traits;
use super::{GpuForm, GpuVersion, Guard};
use crate::parameters::Layout;
use crate::transform::split;
use crate::transform::strides::Products;
use crate::{Instance, closed, multicore};
use gangway_abi::kernel::{Launch, flag, traits};
use gangway_abi::{ABSENT, entry};
use gangway_inspect::code::model::{Input, Kernel, input_index};
use gangway_inspect::code::recompute::Recomputer;
use gangway_ir::{Block, Region, Schedule};
use gangway_llvm::{Builder, Function, Module, Type, Value};
use std::collections::BTreeSet;
use std::mem::offset_of;
use std::rc::Rc;

pub struct CpuForm {
    pub source: Rc<Instance>,
    pub schedule: Schedule,
    pub function: Function,
    pub lowered: multicore::Lowered,
    /// What the function calls in its own place if the inputs have their likely values.
    pub usual: Option<Function>,
}

impl CpuForm {
    pub fn functions(&self) -> impl Iterator<Item = Function> + use<> {
        [Some(self.function), self.usual, self.lowered.finish].into_iter().flatten()
    }
}

/// A kernel with its lowered copies, whose inputs are not yet bound.
pub struct Built<'a> {
    pub kernel: &'a Kernel,
    /// It is all of that kernel, and not just one of its nests.
    pub is_whole: bool,
    /// It is in a `kernels` construct.
    pub is_automatic: bool,
    /// The kernel's, those for a split, and then the products.
    pub inputs: Vec<Input>,
    pub products: Products,
    pub split_inputs: split::Inputs,
    pub layout: Layout,
    /// For a kernel that only copies, the one that stands in for it on a GPU.
    pub exchange: Option<Function>,
    /// Null, or its record as a stage of chains.
    pub stage: Value,
    /// Null, or what its form for CPUs may touch.
    pub subscripts: Value,
    /// The best first. The last has no guards.
    pub gpu: Vec<GpuVersion>,
    pub cpu: CpuForm,
    /// The instances that the forms and guards refer to.
    pub sources: Vec<Rc<Instance>>,
}

/// Where a launch is written, and for what.
struct Site<'a> {
    module: &'a Module,
    records: &'a Records<'a>,
    region: &'a Region,
    at: &'a Builder,
    scope: Value,
    /// The [`Launch`] and the parameter block.
    launch: Value,
    block: Value,
    describer: Describer<'a>,
}

impl Site<'_> {
    fn set(&self, offset: usize, values: &[Value]) {
        hand_over(self.at, self.launch, offset, values);
    }
}

/// Stores words for the runtime. They are volatile to spare LLVM its search for vectors and dead stores in them.
pub fn hand_over(at: &Builder, record: Value, offset: usize, words: &[Value]) {
    let places = (offset as i64..).step_by(size_of::<i64>()).map(|offset| at.offset_by(record, offset));
    words.iter().zip(places).for_each(|(&word, place)| _ = at.store(word, place).volatile());
}

/// The address of these words in memory; null if there are none.
pub fn list(at: &Builder, words: &[Value]) -> Value {
    if words.is_empty() {
        return Value::null();
    }
    let list = at.local(Type::i64().array(words.len() as u64));
    hand_over(at, list, 0, words);
    list
}

impl Built<'_> {
    pub(super) fn line(&self) -> u32 {
        self.cpu.source.plan.line
    }

    /// `on_cpu` is false for the first launch of a split, which has no counterpart there.
    fn record(&self, site: &Site, gpu: Option<&GpuForm>, on_cpu: bool) -> Value {
        let (cpu, records, plan) = (&self.cpu, site.records, &self.cpu.source.plan);
        let (schedule, outer) = (gpu.map(|form| &form.schedule), gpu.and_then(|form| form.schedule.gang_group()));
        let has_tables = schedule.is_some_and(|it| it.tallies || !it.tables.is_empty());
        let flags = [
            (gpu.zip(outer).is_some_and(|(form, group)| group.is_grid(&form.source.plan)) && !has_tables, flag::GRID),
            (gpu.is_some_and(|form| form.lowered.reduces) || cpu.lowered.finish.is_some(), flag::REDUCES),
            (cpu.schedule.gang_group().is_some_and(|group| plan.loops[group.loops[0]].body.irregular), flag::IRREGULAR),
            (plan.single_nest && cpu.schedule.gang_group().is_some(), flag::SINGLE_NEST),
            (self.is_automatic, flag::AUTOMATIC),
            (schedule.is_some_and(|it| matches!(it.block, Block::AtMost(_))), flag::BOUNDED_BLOCK),
            (schedule.is_some_and(|it| matches!(it.block, Block::Exactly(_))), flag::FIXED_BLOCK),
            (schedule.is_some_and(|it| it.is_relaxed), flag::RELAXED),
        ];
        let numbers = [
            schedule.map_or(0, |it| it.levels.bits()),
            outer.map_or(0, |group| group.levels.bits()),
            gpu.map_or(0, |form| form.lowered.max_workers),
            schedule.map_or(0, |it| it.gang_dimensions.into()),
            cpu.schedule.gang_dimensions.into(),
            flags.into_iter().filter(|&(holds, _)| holds).fold(flag::DESCRIBED, |all, (_, bit)| all | bit),
            schedule.map_or(0, |it| it.block.threads()),
        ];
        let fields = [
            records.site(site.region, plan.line, plan.line),
            records.string(&gpu.map_or(cpu.function, |form| form.function).name()),
            gpu.map_or(Value::null(), |_| records.image()),
            if on_cpu { cpu.function } else { idle_gang(site.module) }.value(),
            cpu.lowered.finish.filter(|_| on_cpu).map_or(Value::null(), Function::value),
            Value::i64(self.layout.bytes as i64),
        ];
        let described = site.describer.fields(gpu.map_or(&cpu.source, |form| &form.source), schedule);
        let subscripts = if on_cpu { self.subscripts } else { Value::null() };
        records.record("gw.kernel_record", &[&fields[..], &numbers.map(word), &described, &[subscripts]].concat())
    }

    pub fn launch(
        &self,
        module: &Module,
        records: &Records,
        region: &Region,
        at: &Builder,
        scope: Value,
        sizes: [Value; 5],
    ) {
        let in_order = self.kernel.in_order.unwrap_or(Value::bool(false));
        let traits = self.traits(module, at, scope, in_order);
        let mut inputs = self.inputs.clone();
        inputs[self.split_inputs.multiprocessors].value = traits.multiprocessors;
        self.narrow_tallies(module, at, scope, &mut inputs);
        let given = inputs.clone();
        let mut factors = closed::on_host(at, &given);
        for (input, (source, poly)) in inputs.iter_mut().rev().zip(self.products.values.iter().rev()) {
            input.value = crate::guards::evaluate(at, &source.table, poly, &mut factors);
        }
        let lend = |input: &Input, bytes: u64| {
            at.call_named(module, entry::LEND, Type::ptr(), &[scope, input.value, Value::i64(bytes as i64)])
        };
        let block = self.layout.fill(module, at, true, |index| {
            inputs[index].lent.map_or(inputs[index].value, |bytes| lend(&inputs[index], bytes))
        });
        let launch = at.local(Type::i64().array(size_of::<Launch>() as u64 / 8));
        let describer = Describer::new(module, &self.layout);
        let site = Site { module, records, region, at, scope, launch, block, describer };

        // Where a `kernels` construct has no gang loop, more gangs would only repeat the work.
        let plain = self.gpu.last().map(|version| &version.forms[0].schedule);
        let has_gang_loop = plain.into_iter().chain([&self.cpu.schedule]).all(|it| it.gang_group().is_some());
        let size = |index: usize| match self.kernel.sizes.iter().find(|(meaning, _)| *meaning == SIZES[index]) {
            _ if index < 3 && self.is_automatic && !has_gang_loop => Value::i64(ABSENT),
            own => own.map_or(sizes[index], |&(_, size)| size),
        };
        site.set(offset_of!(Launch, gangs), &[0, 1, 2, 3, 4].map(size));
        site.set(offset_of!(Launch, in_order), &[at.zext(in_order, Type::i64())]);
        site.set(offset_of!(Launch, cpu_trips), &self.cpu.estimates(at, &mut closed::estimating(module, at, &inputs)));
        let mut exact = closed::on_host(at, &inputs);
        site.set(offset_of!(Launch, cpu_scratch), &[scratch_bytes(&mut exact, self.cpu.lowered.scratch)]);
        site.set(offset_of!(Launch, footprints), &self.footprints((module, records), region, at, &mut exact));
        site.set(offset_of!(Launch, members), &self.members(module));
        site.set(offset_of!(Launch, stage), &[self.stage]);
        self.launch_first(&site, &self.gpu, &inputs, traits);
        if self.layout.inputs().any(|index| inputs[index].lent.is_some()) {
            at.call_named(module, entry::RECLAIM, Type::void(), &[scope]);
        }
    }

    /// Only the runtime knows the size of an array that is just said to be present.
    fn narrow_tallies(&self, module: &Module, at: &Builder, scope: Value, inputs: &mut [Input]) {
        let tallies = self.gpu.iter().flat_map(|version| &version.forms[0].source.nest.tallies);
        let arrays = tallies.filter(|it| !it.is_bounded).filter_map(|it| input_index(it.array));
        for array in BTreeSet::from_iter(arrays) {
            let Some(ends) = inputs[array].reach else { continue };
            let reach = list(at, &ends.map(|end| inputs[end].value));
            at.call_named(module, entry::NARROW, Type::void(), &[scope, inputs[array].value, reach]);
            for (end, offset) in ends.into_iter().zip([0, 8]) {
                inputs[end].value = at.load(Type::i64(), at.offset_by(reach, offset));
            }
        }
    }

    fn traits(&self, module: &Module, at: &Builder, scope: Value, in_order: Value) -> Traits {
        let (zero, ask) = (Value::i64(0), || at.call_named(module, entry::GPU_TRAITS, Type::i64(), &[scope]));
        let bits = if self.gpu.iter().any(GpuVersion::needs_traits) { at.select(in_order, zero, ask()) } else { zero };
        let part = |mask: u64| at.and(bits, Value::i64(mask as i64));
        let are_distinct = self.gpu.iter().flat_map(|version| &version.guards).find_map(|guard| {
            let Guard::Distinct(arrays) = guard else { return None };
            let fields = |(&index, &written): (&usize, &bool)| [self.inputs[index].value, Value::i64(written.into())];
            let (words, count) = (Vec::from_iter(arrays.iter().flat_map(fields)), Value::i64(arrays.len() as i64));
            Some(at.is_nonzero(at.call_named(module, entry::DISTINCT, Type::i64(), &[scope, list(at, &words), count])))
        });
        Traits {
            in_order,
            are_distinct: are_distinct.unwrap_or(Value::bool(false)),
            multiprocessors: part(traits::MULTIPROCESSORS),
            has_matrix_units: at.is_nonzero(part(traits::MATRIX_UNITS)),
        }
    }

    /// Launches the first of `versions` whose guards hold.
    fn launch_first(&self, site: &Site, versions: &[GpuVersion], inputs: &[Input], traits: Traits) {
        let Some((version, others)) = versions.split_first() else { return self.launch_form(site, None, inputs, true) };
        let run = || {
            if let Some(Guard::Splits(instance, split)) = version.guards.last() {
                let bytes = split::layout(instance, split).map_or(0, |(bytes, _)| bytes) * split.most_parts();
                self.lend_buffer(site, site.at.mul(traits.multiprocessors, Value::i64(bytes)));
            }
            for (position, form) in version.forms.iter().enumerate() {
                self.launch_form(site, Some(form), inputs, position + 1 == version.forms.len());
            }
        };
        site.at.either(version.holds(site.at, inputs, traits), run, || self.launch_first(site, others, inputs, traits));
    }

    /// Gives a split its buffer, which lasts as long as the construct. A split's launches are described to no one.
    fn lend_buffer(&self, site: &Site, bytes: Value) {
        let (at, slot) = (site.at, site.at.local(Type::ptr()));
        Builder::after(site.scope).store(Value::null(), slot);
        let allocate = || at.call_named(site.module, entry::TEMPORARY, Type::ptr(), &[site.scope, bytes]);
        at.when(at.eq(at.load(Type::ptr(), slot), Value::null()), || _ = at.store(allocate(), slot));
        at.store(at.load(Type::ptr(), slot), at.offset_by(site.block, self.layout.offset(self.split_inputs.buffer)));
        site.set(offset_of!(Launch, footprints), &[Value::null(), Value::i64(0), Value::null()]);
    }

    fn launch_form(&self, site: &Site, form: Option<&GpuForm>, inputs: &[Input], on_cpu: bool) {
        let (at, mut exact) = (site.at, closed::on_host(site.at, inputs));
        let unknown = ([Value::i64(ABSENT); 3], [Value::null(), Value::i64(0)]);
        let (trips, walked) =
            form.map_or(unknown, |form| form.estimates(at, &mut closed::estimating(site.module, at, inputs)));
        site.set(offset_of!(Launch, trips), &trips);
        site.set(offset_of!(Launch, walked), &walked);
        let scratch =
            form.map_or([Value::i64(0); 3], |form| form.lowered.scratch.map(|it| scratch_bytes(&mut exact, it)));
        site.set(offset_of!(Launch, scratch), &scratch);
        let arguments = [site.scope, self.record(site, form, on_cpu), site.block, site.launch];
        at.call_named(site.module, entry::LAUNCH, Type::void(), &arguments);
    }

    /// Binds the copies' inputs, and erases the instances that they were made from.
    pub fn finish(&self, module: &Module) {
        let for_gpu = self.gpu.iter().flat_map(|version| &version.forms).map(|form| form.function);
        self.cpu.functions().chain(for_gpu).for_each(|function| self.layout.bind(module, function));
        self.sources.iter().for_each(|source| source.erase());
    }
}

fn scratch_bytes(exact: &mut Recomputer, bytes: Value) -> Value {
    exact.value(bytes).expect("scratch sizes follow from the inputs")
}

/// A CPU's kernel that does nothing.
pub(super) fn idle_gang(module: &Module) -> Function {
    let function = module.add_function("gw.idle", Type::function(Type::void(), &[Type::ptr()]));
    function.value().internalise();
    Builder::at_end(function.append_block()).ret(None);
    function
}
