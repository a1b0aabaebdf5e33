//! Guessing which launches follow which, and with what arrays, by taking one likely path through the host's code.

use super::machine::{Frame, Machine, Term};
use crate::Unit;
use crate::accesses::footprints::direct_touches;
use crate::code::effects::{self, is_inert};
use crate::code::memory::{is_block_copy, roots_of};
use crate::code::model::{self, Directive, Kernel, Work, input_index};
use gangway_front::table::Kind;
use gangway_ir::chain::{Argument, Event, Trace};
use gangway_llvm::{Block, Cfg, Function, IntPredicate, NaturalLoop, Value};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

/// Functions that launch nothing are looked into only if they are as short as a swap or an accessor.
const MOST_HELPER_INSTRUCTIONS: usize = 150;
const MOST_CALL_DEPTH: usize = 12;
/// An inner loop is followed for this many iterations at most, as over the stages of a Runge-Kutta method.
const MOST_INNER_TRIPS: usize = 6;
/// The instructions that are run for one trace, and for a whole file.
const TRACE_BUDGET: usize = 100_000;
const FILE_BUDGET: usize = 1_000_000;

/// The inputs that a kernel follows, with whether it writes through each; `None` if it may reach other data.
type Pointers = Option<BTreeMap<usize, bool>>;

/// The file's kernels, in the order of their numbers.
fn kernels(directives: &[Directive]) -> impl Iterator<Item = &Kernel> {
    directives.iter().flat_map(|each| &each.work).flat_map(Work::kernels)
}

struct Shape {
    cfg: Cfg,
    loops: Vec<NaturalLoop>,
    /// The blocks that lead to a return.
    returning: HashSet<Block>,
    is_short: bool,
}

struct File<'a> {
    unit: &'a Unit<'a>,
    aliases: HashMap<Value, Value>,
    /// By the marker at which each takes effect.
    directives: HashMap<Value, &'a Directive>,
    /// With their numbers, and their inputs that are no addresses.
    kernels: HashMap<Function, (usize, Pointers, Vec<usize>)>,
    /// The functions and blocks that launch, themselves or through calls.
    launchers: Vec<Function>,
    launching: HashMap<Function, Vec<Block>>,
}

/// A trace of `steps` iterations of each loop that launches, and one of each function for what is in no such loop.
pub fn of(unit: &Unit, directives: &[Directive], steps: usize) -> Vec<Trace> {
    let file = File::new(unit, directives);
    let (mut shapes, mut budget, mut traces) = (HashMap::new(), FILE_BUDGET, Vec::new());
    let mut trace = |function: Function, target: Option<&NaturalLoop>| {
        let (machine, allowance) = (Machine::new(unit.module, &file.aliases), budget.min(TRACE_BUDGET));
        let (trace, stack, numbers) = (Vec::from_iter(target.is_none().then(Vec::new)), Vec::new(), HashMap::new());
        let mut tracer =
            Tracer { file: &file, shapes: &mut shapes, machine, trace, stack, numbers, steps, budget: allowance };
        tracer.call(function, Frame::new(), target);
        budget -= allowance - tracer.budget;
        let mut trace = tracer.trace;
        // The first iteration is often special, and the last is not whole.
        if target.is_some() {
            trace = trace.get(1..trace.len().saturating_sub(1)).unwrap_or_default().to_vec();
        }
        trace
    };
    for &function in &file.launchers {
        let loops = Cfg::new(function).loops();
        traces.extend(loops.iter().filter(|each| file.launches(each)).map(|each| trace(function, Some(each))));
    }
    let number = |event: &Event| if let Event::Launch { kernel, .. } = event { Some(*kernel) } else { None };
    let looping: HashSet<usize> = traces.iter().flatten().flatten().filter_map(number).collect();
    for &function in
        file.launchers.iter().filter(|each| each.call_sites().is_empty() && !each.name().starts_with("gw."))
    {
        let mut once = trace(function, None);
        let known = once.iter_mut().flatten().filter(|event| number(event).is_some_and(|it| looping.contains(&it)));
        known.for_each(|event| *event = Event::Break { line: function.value().line(), observes: true });
        traces.push(once);
    }
    traces
}

fn pointers(unit: &Unit, kernel: &Kernel) -> Pointers {
    let mut pointers = BTreeMap::new();
    for touch in direct_touches(unit, &kernel.body)? {
        for input in roots_of(touch.address).into_iter().filter_map(input_index) {
            *pointers.entry(input).or_default() |= touch.write;
        }
    }
    Some(pointers)
}

fn scalars(kernel: &Kernel) -> Vec<usize> {
    let used = kernel.body.used_inputs().into_iter().filter(|(_, call)| call.is_used() && !call.ty().is_pointer());
    used.map(|(index, _)| index).collect()
}

impl<'a> File<'a> {
    fn new(unit: &'a Unit, all: &'a [Directive]) -> Self {
        let results = all.iter().flat_map(|each| &each.clauses).filter_map(|each| Some((each.result?, each.base)));
        let aliases = results.flat_map(|((host, device), base)| [(host, base), (device, base)]).collect();
        let marker = |each: &Directive| each.work.as_ref().and(each.ends.first().copied()).unwrap_or(each.begin);
        let numbered =
            kernels(all).enumerate().map(|(number, it)| (it.body.function, (number, pointers(unit, it), scalars(it))));
        let mut pending: Vec<Value> = all.iter().filter(|each| each.work.is_some()).map(marker).collect();
        pending.extend(kernels(all).filter_map(Kernel::launch));
        let (mut launchers, mut launching) = (Vec::new(), HashMap::<Function, Vec<Block>>::new());
        while let Some(block) = pending.pop().map(Value::block) {
            let blocks = launching.entry(block.function()).or_default();
            blocks.push(block);
            if blocks.len() == 1 {
                launchers.push(block.function());
                pending.extend(block.function().call_sites());
            }
        }
        let directives = all.iter().map(|each| (marker(each), each)).collect();
        Self { unit, aliases, directives, kernels: numbered.collect(), launchers, launching }
    }

    fn launches(&self, each: &NaturalLoop) -> bool {
        self.launching.get(&each.header.function()).into_iter().flatten().any(|block| each.blocks.contains(block))
    }
}

/// The blocks from which one of `ends` can be reached.
fn leading_to(mut ends: Vec<Block>) -> HashSet<Block> {
    let mut found = HashSet::new();
    while let Some(block) = ends.pop() {
        if found.insert(block) {
            ends.extend(block.predecessors());
        }
    }
    found
}

struct Tracer<'a> {
    file: &'a File<'a>,
    shapes: &'a mut HashMap<Function, Rc<Shape>>,
    machine: Machine<'a>,
    /// Empty until the loop is reached.
    trace: Trace,
    stack: Vec<Function>,
    numbers: HashMap<Term, usize>,
    steps: usize,
    budget: usize,
}

impl Tracer<'_> {
    fn shape(&mut self, function: Function) -> Rc<Shape> {
        let examine = || {
            let cfg = Cfg::new(function);
            let returns = cfg.order.iter().filter(|block| block.terminator().is(gangway_llvm::Opcode::LLVMRet));
            let (returning, loops) = (leading_to(returns.copied().collect()), cfg.loops());
            let is_short = loops.is_empty() && function.instructions().len() <= MOST_HELPER_INSTRUCTIONS;
            Rc::new(Shape { cfg, loops, returning, is_short })
        };
        Rc::clone(self.shapes.entry(function).or_insert_with(examine))
    }

    fn record(&mut self, event: Event) {
        self.trace.last_mut().into_iter().for_each(|step| step.push(event.clone()));
    }

    /// Gives the result. With a target, goes there and stays there.
    fn call(&mut self, function: Function, mut frame: Frame, target: Option<&NaturalLoop>) -> Option<Term> {
        self.stack.push(function);
        let result = self.walk(function, &mut frame, target);
        self.stack.pop();
        result
    }

    fn walk(&mut self, function: Function, frame: &mut Frame, target: Option<&NaturalLoop>) -> Option<Term> {
        let (shape, approach) = (self.shape(function), target.map(|each| leading_to(vec![each.header])));
        let (mut block, mut previous, mut visits) = (function.entry(), None, HashMap::<Block, usize>::new());
        loop {
            if target.is_some_and(|each| each.header == block) {
                self.trace.push(Vec::new());
                (self.trace.len() < self.steps + 2).then_some(())?;
                visits.clear();
            }
            let count = visits.entry(block).or_default();
            *count += 1;
            let (count, instructions) = (*count, block.instructions());
            self.budget = self.budget.checked_sub(instructions.len()).filter(|_| count <= 4 * MOST_INNER_TRIPS)?;
            let incoming = block.phis().into_iter().filter_map(|phi| Some((phi, phi.incoming_from(previous?)?)));
            let phis: Vec<_> = incoming.map(|(phi, value)| (phi, self.machine.value(frame, value))).collect();
            frame.extend(phis);
            for each in instructions.into_iter().filter(|each| !each.is_phi()) {
                if let Some(directive) = self.file.directives.get(&each) {
                    self.directive(frame, directive);
                } else if each.is_call() {
                    self.run_call(frame, each);
                } else if !each.is_terminator() {
                    self.machine.run(frame, each);
                }
            }
            let last = block.terminator();
            if block.successors().is_empty() {
                return last.operands().next().map(|result| self.machine.value(frame, result));
            }
            let allowed = match (target, &approach) {
                (Some(target), _) if !self.trace.is_empty() => &target.blocks,
                (_, Some(approach)) => approach,
                _ => &shape.returning,
            };
            let choices: Vec<Block> = block.successors().into_iter().filter(|next| allowed.contains(next)).collect();
            let is_inner = |each: &&NaturalLoop| target.is_none_or(|target| !each.blocks.contains(&target.header));
            let inner = shape.loops.iter().rfind(|each| each.blocks.contains(&block)).filter(is_inner);
            (previous, block) = (Some(block), self.choose(frame, &shape.cfg, last, &choices, inner, count)?);
        }
    }

    /// Where a branch is likely to lead, on the `count`th visit. `inner` is the loop that it is in, unless that is to last.
    fn choose(
        &mut self,
        frame: &mut Frame,
        cfg: &Cfg,
        branch: Value,
        choices: &[Block],
        inner: Option<&NaturalLoop>,
        count: usize,
    ) -> Option<Block> {
        let (&[first, second], Some(condition)) = (choices, branch.branch_condition()) else {
            return choices.first().copied();
        };
        let is_two_way = condition.ty().bits() == Some(1);
        let known = self.machine.value(frame, condition).as_number().filter(|_| is_two_way);
        let known = known.map(|truth| if truth & 1 != 0 { first } else { second });
        if let Some(inner) = inner
            && let Some(&exit) = choices.iter().find(|next| !inner.blocks.contains(next))
        {
            let launches = self.file.launches(inner);
            if launches && known != Some(exit) && (known.is_none() || count > MOST_INNER_TRIPS) {
                self.record(Event::Break { line: branch.line(), observes: true });
                return Some(exit);
            }
            return known.filter(|_| launches).or(Some(exit));
        }
        let is_join = |block: Block| block.predecessors().len() > 1;
        let launches = |start: Block| {
            let mut blocks = self.file.launching.get(&start.function()).into_iter().flatten();
            !is_join(start) && blocks.any(|&block| cfg.position(block).is_some() && cfg.dominates(start, block))
        };
        let is_rare = condition.int_predicate() == Some(IntPredicate::LLVMIntEQ);
        let skips = is_rare || !launches(first) && (is_join(second) || launches(second));
        known.or(Some(if skips { second } else { first }))
    }

    fn launch(&mut self, frame: &mut Frame, kernel: Function, line: u32, input: impl Fn(usize) -> Value) {
        let Some(&(kernel, Some(ref pointers), ref scalars)) = self.file.kernels.get(&kernel) else {
            return self.record(Event::Break { line, observes: true });
        };
        let mut number = |index: usize, is_written: bool| {
            let (term, next) = (self.machine.value(frame, input(index)), self.numbers.len());
            if is_written {
                self.machine.forget(term);
            }
            *self.numbers.entry(term).or_insert(next)
        };
        let scalars = scalars.iter().map(|&index| number(index, false)).collect();
        let argument =
            |(&input, &is_written): (&usize, &bool)| Argument { input, array: number(input, is_written), is_written };
        let arguments = pointers.iter().map(argument).collect();
        self.record(Event::Launch { kernel, arguments, scalars });
    }

    fn directive(&mut self, frame: &mut Frame, directive: &Directive) {
        let line = directive.plan.span.line;
        match (&directive.work, &self.file.unit.table.constructs[directive.construct].kind) {
            (Some(Work::Kernel(Kernel { body, .. })), _) => {
                self.launch(frame, body.function, line, |index| body.inputs[index].value)
            }
            (Some(Work::Sequence { control, .. }), _) => {
                let inputs = control.used_inputs().into_iter();
                let inputs = inputs.map(|(index, call)| (call, self.machine.value(frame, control.inputs[index].value)));
                let inputs = inputs.collect();
                self.call(control.function, inputs, None);
            }
            (None, Kind::Data { .. } | Kind::Declare) => {}
            (None, kind) => self.record(Event::Break { line, observes: !matches!(kind, Kind::Wait) }),
        }
    }

    fn run_call(&mut self, frame: &mut Frame, call: Value) {
        let mut argument = |index: usize| self.machine.value(frame, call.operand(index));
        if input_index(call).is_some() {
            return;
        } else if is_block_copy(call) || call.calls("_FortranAMoveAlloc") {
            let (to, from, bytes) = (argument(0), argument(1), argument(2).as_number());
            self.machine.copy(to, from, bytes.filter(|_| is_block_copy(call)));
        } else if let Some(kernel) = call.calls(model::LAUNCH).then(|| call.operand(0).as_function()).flatten() {
            self.launch(frame, kernel, call.line(), |index| call.operand(index + 2));
        } else if let Some(callee) = call.callee().filter(|callee| !callee.is_declaration()) {
            let launches = self.file.launching.contains_key(&callee);
            let may_enter = self.stack.len() < MOST_CALL_DEPTH && !self.stack.contains(&callee);
            if may_enter && (launches && !self.trace.is_empty() || self.shape(callee).is_short) {
                let arguments = call.arguments().into_iter().map(|each| self.machine.value(frame, each));
                let own = callee.parameters().into_iter().zip(arguments).collect();
                let result = self.call(callee, own, None).unwrap_or_else(|| self.machine.fresh());
                frame.insert(call, result);
                return;
            } else if launches {
                self.record(Event::Break { line: call.line(), observes: true });
            }
        } else if !is_inert(call)
            && effects::touches(self.file.unit.module, call).is_none()
            && effects::uses(call).is_none()
        {
            self.record(Event::Break { line: call.line(), observes: false });
        }
        frame.insert(call, self.machine.fresh());
    }
}
