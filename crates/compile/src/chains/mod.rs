//! The passes of a file's chains: they are chosen while the host's code still has its markers, and built once each of
//! their kernels has its parameter block. A file that is part of a program also leaves a summary for the link step.

mod linked;
mod stages;
mod summary;

use crate::kernel::{Compiler, plain_name};
use crate::passes;
use gangway_codegen::gpu::DeviceCode;
use gangway_codegen::gpu::chain::{self, Body, forms};
use gangway_codegen::host::chains::{StageRecord, chain_record};
use gangway_codegen::host::{Built, Records};
use gangway_codegen::transform;
use gangway_inspect::accesses::footprints::{copied_inputs, direct_touches};
use gangway_inspect::accesses::members::{self, Pointers};
use gangway_inspect::code::model::{Directive, Kernel, Work, input_calls};
use gangway_ir as ir;
use gangway_ir::chain::{Candidate, Chain, Event, Paths, Stage};
use gangway_lift::describe::host::events::Events;
use gangway_lift::describe::host::traces::{self, Extent};
use gangway_llvm::{Function, Module, Value};
use gangway_plan::chain as plan;
use gangway_plan::chain::components;
use gangway_plan::chain::patch::Surroundings;
use gangway_plan::residency::Savings;
pub use linked::link;
use stages::Form;
use std::collections::{BTreeMap, BTreeSet};
pub use summary::summarise;
use summary::{Place, Summary};

const EAGER_SHARE: f64 = 0.4;

/// A stage that is in some chain, or may be in one that the link step makes.
struct Member {
    kernel: Function,
    directive: usize,
    /// Which of its kernel's launches it is part of, and their number.
    phase: [usize; 2],
    body: Body,
    record: Option<StageRecord>,
}

#[derive(Default)]
pub struct Chains {
    chains: Vec<Chain>,
    candidates: Vec<Candidate>,
    /// By number. A kernel's first stage has the kernel's own.
    members: BTreeMap<usize, Member>,
    /// What a trace of the whole program needs of the host's code, if the file is not all of that.
    host_code: Option<Vec<u8>>,
}

/// What the traces show of a kernel that is launched next to others.
#[derive(Default)]
struct Company {
    /// Its inputs whose arrays change.
    changing: BTreeSet<usize>,
    kernels: BTreeSet<usize>,
    /// Each input with its arrays, by their traces' numbers and their own.
    arrays: BTreeSet<(usize, [usize; 2])>,
}

/// The kernels that are launched in a run with several that may be nests.
fn neighbours(traces: &[Paths], may_be_nest: impl Fn(usize) -> bool) -> BTreeMap<usize, Company> {
    let mut found: BTreeMap<usize, Company> = BTreeMap::new();
    for (number, trace) in traces.iter().flatten().enumerate() {
        let launch = |event| {
            if let &Event::Launch { kernel, ref arguments, .. } = event { Some((kernel, arguments)) } else { None }
        };
        let launches: Vec<_> = trace.iter().flatten().map(launch).collect();
        let arguments = launches.iter().flatten().flat_map(|&(_, arguments)| arguments);
        let written: BTreeSet<usize> = arguments.filter(|each| each.is_written).map(|each| each.array).collect();
        let runs = launches.split(Option::is_none).map(|run| run.iter().flatten());
        for run in runs.filter(|run| run.clone().filter(|it| may_be_nest(it.0)).count() > 1) {
            let kernels: BTreeSet<usize> = run.clone().map(|&(kernel, _)| kernel).collect();
            for &(kernel, arguments) in run {
                let changing = arguments.iter().filter(|each| written.contains(&each.array));
                let company = found.entry(kernel).or_default();
                company.changing.extend(changing.map(|each| each.input));
                company.arrays.extend(arguments.iter().map(|each| (each.input, [number, each.array])));
            }
            kernels.iter().for_each(|&kernel| found.entry(kernel).or_default().kernels.extend(&kernels));
        }
    }
    found
}

/// The fused kernel of a chain, and its record. `stages` are by link, with their bodies and records.
fn build_chain(
    (module, records, device): (&Module, &Records, &mut DeviceCode),
    region: &ir::Region,
    chain: &Chain,
    stages: &[(&Stage, Function, Value)],
) -> Value {
    let name = device.kernel_name(module, &format!("{}_chain", plain_name(region)), stages[0].0.line);
    let fused =
        chain::build(module, &name, chain, &Vec::from_iter(stages.iter().map(|&(stage, body, _)| (stage, body))));
    device.kernels.push((fused.function, fused.parameter_bytes));
    let stages: Vec<_> = stages.iter().map(|&(stage, _, record)| (stage, record)).collect();
    chain_record((module, records), region, chain, &stages, (&fused, device.exchange_kernel(module)))
}

/// Tests may ask for the chains that would not pay too.
fn choose(candidates: &[Candidate], traces: &[Paths]) -> Vec<Chain> {
    if passes::requests().iter().any(|it| it == "traces") {
        eprint!("{}", plan::show(candidates, traces));
    }
    plan::choose(
        candidates,
        traces,
        if passes::requests().iter().any(|it| it == "eager-chains") { EAGER_SHARE } else { 1.0 },
    )
}

fn kernels_mut(directives: &mut [Directive]) -> impl Iterator<Item = &mut Kernel> {
    directives.iter_mut().flat_map(|each| &mut each.work).flat_map(Work::kernels_mut)
}

impl Chains {
    pub fn choose(compiler: &mut Compiler, savings: Savings, directives: &mut [Directive]) -> Self {
        let (unit, passes, mut own) = (compiler.unit, compiler.passes, Self::default());
        if compiler.settings.settles_contractions() {
            kernels_mut(directives)
                .for_each(|kernel| transform::settle_contractions(unit.module, kernel.body.function));
        }
        if !savings.chains {
            return own;
        }
        for work in directives.iter_mut().flat_map(|each| &mut each.work) {
            if let Work::Sequence { control, kernels } = work {
                kernels.iter_mut().for_each(|kernel| forms::pass_host_terms(control, &mut kernel.body));
            }
        }
        kernels_mut(directives).for_each(|kernel| kernel.members = members::find(unit, &kernel.body));
        let has_main = unit.module.function("main").is_some_and(|main| !main.is_declaration());
        let is_part = !has_main || unit.module.functions().into_iter().any(traces::is_foreign);
        let events = Events::insert(unit, directives);
        let traces = traces::of(unit.module, Extent::File, plan::TRACED_STEPS);
        own.host_code = is_part.then(|| summary::host_code(unit.module)).flatten();
        events.erase();

        own.describe(compiler, savings, directives, &traces);
        passes.show("stages", &format_args!("{:?}", own.candidates));
        own.chains = choose(&own.candidates, &traces);
        let linked: BTreeSet<usize> = own.chains.iter().flat_map(|it| &it.links).map(|link| link.kernel).collect();
        let unused = own.members.extract_if(.., |number, _| own.host_code.is_none() && !linked.contains(number));
        unused.for_each(|(_, member)| member.body.erase());
        for chain in &own.chains {
            directives[own.members[&chain.links[0].kernel].directive]
                .plan
                .notes
                .push(plan::note(&own.candidates, chain));
        }
        for (number, kernel) in kernels_mut(directives).enumerate() {
            let has_pointers = kernel.members.iter().any(|each| each.input.value.ty().is_pointer());
            if own.is_empty() || !has_pointers && !own.members.contains_key(&number) {
                kernel.members.clear();
            }
            // A parameter block has the inputs that its kernel reads.
            let stages = own.members.values().filter(|each| each.kernel == kernel.body.function);
            let read = stages.flat_map(|each| [each.body.function, each.body.describe]).flat_map(input_calls);
            let mut lacking: BTreeSet<usize> =
                read.map(|(index, _)| index).filter(|&index| index < kernel.body.inputs.len()).collect();
            kernel.body.used_inputs().iter().for_each(|(index, _)| _ = lacking.remove(index));
            lacking.into_iter().for_each(|index| _ = kernel.body.read_input(unit.module, index));
        }
        own
    }

    /// Finds the stages of the kernels that may be in a chain.
    fn describe(&mut self, compiler: &mut Compiler, savings: Savings, directives: &[Directive], traces: &[Paths]) {
        let (unit, mut kernels) = (compiler.unit, Vec::new());
        for (index, directive) in directives.iter().enumerate() {
            let own = directive.work.iter().flat_map(Work::kernels).zip(&directive.plan.kernels);
            kernels.extend(own.map(|(kernel, plan)| (index, kernel, plan)));
        }
        let candidate = |&(_, kernel, plan): &(usize, &Kernel, &ir::Kernel)| {
            let copies = || direct_touches(unit, &kernel.body).and_then(|all| copied_inputs(&all)).is_some();
            let has_members = kernel.members.iter().any(|each| each.input.value.ty().is_pointer());
            Candidate {
                line: plan.line,
                alternates: savings.alternates && copies(),
                has_members,
                ..Candidate::default()
            }
        };
        self.candidates = kernels.iter().map(candidate).collect();
        let has_phases = |plan: &ir::Kernel| plan.is_quiet && plan.children(None).len() > 1;
        let mut wanted = neighbours(traces, |number| kernels[number].2.single_nest || has_phases(kernels[number].2));
        let is_traceable =
            |&number: &usize| self.host_code.is_some() && Pointers::of(unit, kernels[number].1).is_some();
        (0..kernels.len()).filter(is_traceable).for_each(|number| _ = wanted.entry(number).or_default());
        wanted.retain(|&number, _| plan::patch::is_candidate(kernels[number].2) || has_phases(kernels[number].2));
        let form = |&number: &usize| {
            let (directive, kernel, plan) = kernels[number];
            let forms = compiler.simplest_forms(&directives[directive], kernel, plan);
            (number, Vec::from_iter(forms.into_iter().map(|each| Form::of(unit, kernel, each))))
        };
        let mut forms: Vec<(usize, Vec<Form>)> = wanted.keys().map(form).collect();
        let rank = |(number, forms): &(usize, Vec<Form>)| (*number, forms.iter().map(Form::rank).fold(0, usize::max));
        let (ranks, mut pitches): (BTreeMap<usize, usize>, _) = (forms.iter().map(rank).collect(), Vec::new());
        let mut known: BTreeMap<[usize; 2], components::Layout> = BTreeMap::new();
        // Single loops last, for the pitches and components that nests show.
        forms.sort_by_key(|(number, _)| std::cmp::Reverse(ranks[number]));
        for (first, forms) in forms {
            let (Company { changing, kernels: company, arrays }, (directive, kernel, _)) =
                (&wanted[&first], kernels[first]);
            let rank = company.iter().filter_map(|other| ranks.get(other).copied()).max();
            // The rest of a program is likely to have a grid, and a lone loop to go along its wall.
            let rank = rank.unwrap_or_else(|| ranks.values().copied().fold(2, usize::max));
            let (changing, may_fill_arrays) =
                ((!company.is_empty()).then_some(changing), !unit.is_fortran() && forms.len() == 1);
            let layouts = arrays.iter().filter_map(|(input, array)| Some((*input, *known.get(array)?))).collect();
            let around = Surroundings { rank, changing, pitches: &pitches, may_fill_arrays, layouts };
            let (phase_count, stages) = (forms.len(), stages::of_all(unit, forms, &around));
            let layouts = components::layouts(stages.iter().map(|(_, stage, _)| stage));
            for (array, &layout) in arrays.iter().filter_map(|(input, array)| Some((array, layouts.get(input)?))) {
                known.entry(*array).and_modify(|most| *most = layout.max(*most)).or_insert(layout);
            }
            let numbers: Vec<usize> = [first].into_iter().chain(self.candidates.len()..).take(stages.len()).collect();
            for (index, (phase, stage, body)) in stages.into_iter().enumerate() {
                let strides = stage.views.iter().flat_map(|view| &view.strides).filter(|_| !stage.is_thin());
                pitches.extend(strides.filter_map(ir::Poly::as_constant).filter(|&pitch| pitch > 0));
                let number = numbers[index];
                self.candidates.resize(
                    self.candidates.len().max(number + 1),
                    Candidate { line: stage.line, ..Candidate::default() },
                );
                (self.candidates[number].stage, self.candidates[number].next) =
                    (Some(stage), numbers.get(index + 1).copied());
                let (kernel, phase) = (kernel.body.function, [phase, phase_count]);
                self.members.insert(number, Member { kernel, directive, phase, body, record: None });
            }
        }
    }

    /// Whether the runtime need know nothing of the file's kernels.
    pub fn is_empty(&self) -> bool {
        self.chains.is_empty() && self.host_code.is_none()
    }

    /// Has each of a kernel's launches say which stage it is.
    pub fn adopt(&mut self, module: &Module, launches: &mut [Built]) {
        let (kernel, count) = (launches[0].kernel, launches.len());
        for (&number, member) in self.members.iter_mut().rev().filter(|(_, it)| it.kernel == kernel.body.function) {
            let Some(stage) = &mut self.candidates[number].stage else { continue };
            assert_eq!(member.phase[1], count, "a kernel is parted in one way");
            let built = &mut launches[member.phase[0]];
            let layout = built.layout.with_members(kernel);
            member.body.bind(module, &layout);
            stage.frame.words = member.body.words.len();
            built.stage = member.record.insert(StageRecord::start(module, stage, &member.body, &layout)).address;
        }
    }

    /// Gives the file's summary, if it has one, and whether that has stages.
    pub fn build(
        self,
        compiler: &mut Compiler,
        records: &Records,
        directives: &[Directive],
    ) -> Option<(Vec<u8>, bool)> {
        let (module, mut starting) = (compiler.unit.module, BTreeMap::<usize, Vec<Value>>::new());
        let record_of = |number: usize| self.members[&number].record.as_ref().expect("every kernel has been built");
        for chain in &self.chains {
            let stage = |number: usize| {
                Some((
                    self.candidates[number].stage.as_ref()?,
                    self.members[&number].body.function,
                    record_of(number).address,
                ))
            };
            let (first, stages) =
                (chain.links[0].kernel, Vec::from_iter(chain.links.iter().filter_map(|it| stage(it.kernel))));
            let region = &directives[self.members[&first].directive].plan;
            let record = build_chain((module, records, &mut compiler.device), region, chain, &stages);
            starting.entry(first).or_default().push(record);
        }
        let key = self.host_code.as_ref().map(|_| &compiler.settings.unit_key[..]);
        for &number in self.members.keys() {
            let next =
                self.candidates[number].next.filter(|next| self.members[next].phase == self.members[&number].phase);
            let (chains, next) = (starting.remove(&number).unwrap_or_default(), next.map(record_of));
            record_of(number).finish((module, records), &chains, next, key.map(|key| (key, number)));
        }
        let places = self.members.iter().map(|(&number, each)| (number, Place::of(&directives[each.directive].plan)));
        let summary = Summary::new(compiler.settings, self.candidates.clone(), places.collect(), &self.chains);
        let bodies: Vec<_> = self.members.iter().map(|(&number, each)| (number, each.body.function)).collect();
        Some((summary.encode(self.host_code?, module, &bodies), !bodies.is_empty()))
    }
}
