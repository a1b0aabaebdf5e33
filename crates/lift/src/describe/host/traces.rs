//! Guessing which launches follow which, and with what arrays, by taking one likely path through the host's code.

use super::events::{self, BREAK, END, LAUNCH, RUN, SAME, WAIT};
use super::machine::{Frame, Machine, Term, fixed_number};
use crate::code::effects::{self, is_inert, may_use_globals};
use crate::code::memory::is_block_copy;
use crate::code::model::{input_calls, input_index};
use gangway_abi::entry::CLOCKS;
use gangway_ir::chain::{Argument, Cause, Event, Paths, Trace};
use gangway_llvm::{Block, Cfg, Function, IntPredicate, Module, NaturalLoop, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Functions that launch nothing are looked into only if they are as short as a swap or an accessor.
const MOST_HELPER_INSTRUCTIONS: usize = 150;
const MOST_CALL_DEPTH: usize = 12;
/// An inner loop is followed for this many iterations at most, as over the stages of a Runge-Kutta method.
const MOST_INNER_TRIPS: usize = 6;
/// The instructions that are run for one trace, and for a whole file.
const TRACE_BUDGET: usize = 600_000;
const FILE_BUDGET: usize = 4_000_000;
/// A trace that has run so many instructions ends as soon as it has so many steps.
const LONG_TRACE: (usize, usize) = (100_000, 4);
/// Where several ways of a branch launch, each is tried, in up to two to this power of traces of one loop or function.
const PATH_BITS: usize = 3;
/// Enough to see that a loop comes back to its arrays.
const TELLING_STEPS: usize = 3;

/// The starts of the names of functions that launch nothing, and of those among them that use the device.
const LIBRARIES: [&str; 9] = ["__", "_ZSt", "_ZNS", "_ZNKS", "_Zn", "_Zd", "_QMiso_", "_QMieee_", "_QM__"];
const DEVICE_LIBRARIES: [&str; 7] = ["acc_", "omp_", "cuda", "_QMopenacc", "_QMomp_lib", "_QMcudafor", "__gw_"];

/// How much of the program a module holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    File,
    /// Launches can then be held across any call but a clock's.
    Program,
}

fn is_clock(name: &str) -> bool {
    CLOCKS.split_whitespace().any(|clock| clock == name)
}

/// Whether a function is called that another file of the program may define.
pub fn is_foreign(function: Function) -> bool {
    let is_library =
        |name: String| is_clock(&name) || LIBRARIES.iter().chain(&DEVICE_LIBRARIES).any(|it| name.starts_with(it));
    function.is_declaration()
        && !is_library(function.name())
        && !gangway_llvm::is_system_header(&function.value().file())
        && function.call_sites().into_iter().any(may_use_globals)
}

/// The functions that have these instructions, or call one that does, each with the blocks where.
fn leading_up_to(mut pending: Vec<Value>) -> (Vec<Function>, HashMap<Function, Vec<Block>>) {
    let (mut functions, mut all) = (Vec::new(), HashMap::<Function, Vec<Block>>::new());
    while let Some(block) = pending.pop().map(Value::block) {
        let blocks = all.entry(block.function()).or_default();
        blocks.push(block);
        if blocks.len() == 1 {
            functions.push(block.function());
            pending.extend(block.function().call_sites());
        }
    }
    (functions, all)
}

/// The functions of a file that a trace of its program may go through, and the globals whose values it may use.
pub fn of_interest(module: &Module) -> HashSet<Value> {
    let foreign = module.functions().into_iter().filter(|&each| is_foreign(each)).flat_map(Function::call_sites);
    let (mut pending, _) = leading_up_to(
        [LAUNCH, RUN, BREAK, WAIT, END].iter().flat_map(|it| events::all(module, it)).chain(foreign).collect(),
    );
    let is_short = |each: &Function| !each.is_declaration() && each.instructions().len() <= MOST_HELPER_INSTRUCTIONS;
    let is_exported = |each: &Function| each.value().linkage() == gangway_llvm::Linkage::LLVMExternalLinkage;
    pending.extend(
        module
            .functions()
            .into_iter()
            .filter(|each| is_exported(each) && is_short(each) && !each.name().starts_with("gw.")),
    );
    let mut found = HashSet::new();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            let callees = function.instructions().into_iter().filter_map(Value::callee);
            pending.extend(callees.filter(|each| !found.contains(each)).filter(is_short));
        }
    }
    let numbers = module.globals().into_iter().filter(|&each| each.is_local_to_file() && fixed_number(each).is_some());
    let numbers: Vec<Value> = numbers.filter(|_| !found.is_empty()).collect();
    found.into_iter().map(Function::value).chain(numbers).collect()
}

struct Shape {
    cfg: Cfg,
    loops: Vec<NaturalLoop>,
    /// The blocks that lead to a return.
    returning: HashSet<Block>,
    is_short: bool,
}

struct File<'a> {
    module: &'a Module,
    extent: Extent,
    aliases: HashMap<Value, Value>,
    /// The functions and blocks that launch, themselves or through calls.
    launchers: Vec<Function>,
    launching: HashMap<Function, Vec<Block>>,
    /// The headers of the loops whose iterations each have arrays of their own. There is likely to be one such tile.
    tile_loops: HashSet<Block>,
}

/// What all of a file's traces share.
struct Search {
    shapes: HashMap<Function, Rc<Shape>>,
    budget: usize,
}

/// Traces of `steps` iterations of each loop that launches, and of each function for what is in no such loop.
pub fn of(module: &Module, extent: Extent, steps: usize) -> Vec<Paths> {
    let aliases = events::all(module, SAME).into_iter().map(|call| (call.operand(0), call.operand(1))).collect();
    let (launchers, launching) = leading_up_to([LAUNCH, RUN].iter().flat_map(|it| events::all(module, it)).collect());
    let mut file = File { module, extent, aliases, launchers, launching, tile_loops: HashSet::new() };
    let mut search = Search { shapes: HashMap::new(), budget: FILE_BUDGET };
    let mut loops: Vec<NaturalLoop> = file.launchers.iter().flat_map(|&function| Cfg::new(function).loops()).collect();
    loops.retain(|each| file.launches(each));
    let mut is_over_tiles = |each: &NaturalLoop| {
        let trace = |path: usize| search.trace(&file, each.header.function(), Some(each), (TELLING_STEPS, path)).0;
        [0, (1 << PATH_BITS) - 1].into_iter().map(trace).all(|trace| shares_no_arrays(&trace))
    };
    file.tile_loops = loops.extract_if(.., |each| is_over_tiles(each)).map(|each| each.header).collect();
    let mut all: Vec<Paths> =
        loops.iter().map(|each| search.paths(&file, each.header.function(), Some(each), steps)).collect();

    let number = |event: &Event| if let Event::Launch { kernel, .. } = event { Some(*kernel) } else { None };
    let looping: HashSet<usize> = all.iter().flatten().flatten().flatten().filter_map(number).collect();
    for &function in
        file.launchers.iter().filter(|each| each.call_sites().is_empty() && !each.name().starts_with("gw."))
    {
        let mut once = search.paths(&file, function, None, 0);
        let known =
            once.iter_mut().flatten().flatten().filter(|event| number(event).is_some_and(|it| looping.contains(&it)));
        known.for_each(|event| *event = Event::Break { line: function.value().line(), cause: Cause::Unknown });
        all.push(once);
    }
    all
}

/// Whether no step uses an array that an earlier one has written.
fn shares_no_arrays(trace: &Trace) -> bool {
    let mut written = HashSet::new();
    let is_apart = |step: &Vec<Event>| {
        let launches =
            step.iter().filter_map(|it| if let Event::Launch { arguments, .. } = it { Some(arguments) } else { None });
        let is_apart = launches.clone().flatten().all(|each| !written.contains(&each.array));
        written.extend(launches.flatten().filter(|each| each.is_written).map(|each| each.array));
        is_apart
    };
    trace.iter().all(is_apart) && trace.len() == TELLING_STEPS
}

impl Search {
    /// With how many paths there are among the branches that it has met.
    fn trace(
        &mut self,
        file: &File,
        function: Function,
        target: Option<&NaturalLoop>,
        (steps, path): (usize, usize),
    ) -> (Trace, usize) {
        let mut tracer = Tracer {
            file,
            shapes: &mut self.shapes,
            machine: Machine::new(file.module, &file.aliases),
            trace: Vec::from_iter(target.is_none().then(Vec::new)),
            stack: Vec::new(),
            numbers: HashMap::new(),
            forks: Forks { path, met: Vec::new() },
            is_async: false,
            step_start: None,
            steps,
            allowance: self.budget.min(TRACE_BUDGET),
            instructions: 0,
        };
        tracer.call(function, Frame::new(), target);
        self.budget = self.budget.saturating_sub(tracer.instructions);
        // The first iteration is often special, and the last is not whole.
        let whole = if target.is_some() { 1..tracer.trace.len().saturating_sub(1) } else { 0..1 };
        let paths = tracer.forks.met.iter().map(|&(_, ways)| ways).fold(1, usize::saturating_mul);
        (tracer.trace.get(whole).unwrap_or_default().to_vec(), paths)
    }

    fn paths(&mut self, file: &File, function: Function, target: Option<&NaturalLoop>, steps: usize) -> Paths {
        let (mut found, mut wanted) = (Vec::new(), 1);
        for path in 0..1 << PATH_BITS {
            if path < wanted {
                let (trace, paths) = self.trace(file, function, target, (steps, path));
                wanted = wanted.max(paths);
                found.extend((!found.contains(&trace)).then_some(trace));
            }
        }
        found
    }
}

impl File<'_> {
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

/// Chooses at the branches where several ways are likely. Each bit of the path's number turns every third of them.
struct Forks {
    path: usize,
    /// With their numbers of ways. Those that launch on one way alone all go alike, and have no branch here.
    met: Vec<(Option<Value>, usize)>,
}

impl Forks {
    fn way(&mut self, branch: Option<Value>, ways: usize) -> usize {
        let place = self.met.iter().position(|&(own, _)| own == branch).unwrap_or_else(|| {
            self.met.push((branch, ways));
            self.met.len() - 1
        });
        ((self.path << PATH_BITS | self.path) >> (place % PATH_BITS)) % (1 << PATH_BITS) % ways
    }
}

/// Whether a condition is like `step % 100 == 0`.
fn is_periodic(condition: Value) -> bool {
    condition.operands().any(|each| [Opcode::LLVMSRem, Opcode::LLVMURem, Opcode::LLVMAnd].iter().any(|&it| each.is(it)))
}

struct Tracer<'a> {
    file: &'a File<'a>,
    shapes: &'a mut HashMap<Function, Rc<Shape>>,
    machine: Machine<'a>,
    /// Empty until the loop is reached.
    trace: Trace,
    stack: Vec<Function>,
    numbers: HashMap<Term, usize>,
    forks: Forks,
    /// Of the last launch.
    is_async: bool,
    /// What is newer than this has been allocated in the step.
    step_start: Option<Term>,
    steps: usize,
    allowance: usize,
    instructions: usize,
}

impl Tracer<'_> {
    fn shape(&mut self, function: Function) -> Rc<Shape> {
        let examine = || {
            let cfg = Cfg::new(function);
            let returns = cfg.order.iter().filter(|block| block.terminator().is(Opcode::LLVMRet));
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
                let steps = if self.instructions > LONG_TRACE.0 { self.steps.min(LONG_TRACE.1) } else { self.steps };
                (self.trace.len() < steps + 2).then_some(())?;
                visits.clear();
                self.step_start = Some(self.machine.fresh());
            }
            let is_entered =
                |each: &&NaturalLoop| each.header == block && previous.is_none_or(|it| !each.blocks.contains(&it));
            if let Some(entered) = shape.loops.iter().find(is_entered) {
                visits.retain(|block, _| !entered.blocks.contains(block));
            }
            let count = visits.entry(block).or_default();
            *count += 1;
            let (count, instructions) = (*count, block.instructions());
            self.instructions += instructions.len();
            (self.instructions <= self.allowance && count <= 4 * MOST_INNER_TRIPS).then_some(())?;
            let incoming = block.phis().into_iter().filter_map(|phi| Some((phi, phi.incoming_from(previous?)?)));
            let phis: Vec<_> = incoming.map(|(phi, value)| (phi, self.machine.value(frame, value))).collect();
            frame.extend(phis);
            for each in instructions.into_iter().filter(|each| !each.is_phi()) {
                if each.is_call() {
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
        let Some(condition) = branch.branch_condition().filter(|_| choices.len() > 1) else {
            return choices.first().copied();
        };
        let (successors, is_switch) = (branch.block().successors(), condition.ty() != Type::i1());
        let outcome_of = |way: usize| if is_switch { branch.case_value(way) } else { Some(i64::from(way == 0)) };
        let way_of = |outcome: i64| (0..successors.len()).find(|&way| outcome_of(way) == Some(outcome)).unwrap_or(0);
        let known = self.machine.outcome(frame, condition).map(|outcome| successors[way_of(outcome)]);
        let known = known.filter(|block| choices.contains(block));
        if let Some(inner) = inner
            && let Some(&exit) = choices.iter().find(|next| !inner.blocks.contains(next))
        {
            let launches = self.file.launches(inner);
            if launches && known.is_none() {
                // One iteration shows which arrays it uses.
                let has_launched = self.file.launching[&exit.function()].contains(&inner.header);
                let is_ahead = count == 1 && branch.block() == inner.header && !has_launched;
                if !self.file.tile_loops.contains(&inner.header) {
                    self.record(Event::Break { line: branch.line(), cause: Cause::Copy });
                }
                return choices.iter().copied().find(|next| is_ahead && inner.blocks.contains(next)).or(Some(exit));
            }
            if launches && known != Some(exit) && count > MOST_INNER_TRIPS {
                self.record(Event::Break { line: branch.line(), cause: Cause::Unknown });
                return Some(exit);
            }
            return known.filter(|_| launches).or(Some(exit));
        }
        if known.is_some() {
            return known;
        }
        let is_join = |block: Block| block.predecessors().iter().any(|&from| from != branch.block());
        let launches = |start: Block| {
            let mut blocks = self.file.launching.get(&start.function()).into_iter().flatten();
            !is_join(start) && blocks.any(|&block| cfg.position(block).is_some() && cfg.dominates(start, block))
        };
        // A switch's default is its least likely way.
        let ways = (0..successors.len()).map(|way| (way + usize::from(is_switch)) % successors.len());
        let (mut busy, idle): (Vec<usize>, Vec<usize>) =
            ways.filter(|&way| choices.contains(&successors[way])).partition(|&way| launches(successors[way]));
        let is_equality = condition.int_predicate() == Some(IntPredicate::LLVMIntEQ);
        let way = match busy[..] {
            [] if is_switch => idle[0],
            [] => usize::from(is_equality || is_join(successors[1])),
            [0] if is_equality => usize::from(is_periodic(condition) || self.forks.way(None, 2) == 0),
            [only] => only,
            _ => {
                busy.rotate_left(usize::from(is_equality));
                busy[self.forks.way(Some(branch), busy.len())]
            }
        };
        outcome_of(way).inspect(|&outcome| self.machine.guess(frame, condition, outcome));
        Some(successors[way])
    }

    fn launch(&mut self, frame: &mut Frame, call: Value) {
        let (arguments, constant) = (call.arguments(), |value: &Value| value.as_int().unwrap_or(0) as usize);
        let [is_async, kernel, count, rest @ ..] = &arguments[..] else {
            return self.record(Event::Break { line: constant(&arguments[0]) as u32, cause: Cause::Unknown });
        };
        self.is_async = !is_async.is_zero();
        let mut number = |value: Value, is_written: bool| {
            let (term, next) = (self.machine.value(frame, value), self.numbers.len());
            if is_written {
                self.machine.forget(term);
            }
            *self.numbers.entry(term).or_insert(next)
        };
        let (scalars, pointers) = rest.split_at(constant(count));
        let scalars =
            scalars.as_chunks().0.iter().map(|[input, value]| (constant(input), number(*value, false))).collect();
        let argument = |[input, writes, address]: &[Value; 3]| {
            let is_written = !writes.is_zero();
            Argument { input: constant(input), array: number(*address, is_written), is_written }
        };
        let arguments = pointers.as_chunks().0.iter().map(argument).collect();
        self.record(Event::Launch { kernel: constant(kernel), arguments, scalars });
    }

    fn run_control(&mut self, frame: &mut Frame, call: Value) {
        let (Some(control), arguments) =
            (call.operand(0).as_function().filter(|it| !it.is_declaration()), call.arguments())
        else {
            return;
        };
        let mut inputs = Frame::new();
        for (index, read) in input_calls(control) {
            let given = arguments[1..].chunks(2).find(|pair| pair[0].as_int() == Some(index as i64));
            inputs.extend(given.map(|pair| (read, self.machine.value(frame, pair[1]))));
        }
        self.call(control, inputs, None);
    }

    /// Whether a call of code that cannot be seen hands over the launches that are held.
    fn releases(&self, call: Value) -> bool {
        let is_known =
            is_inert(call) || effects::touches(self.file.module, call).is_some() || effects::uses(call).is_some();
        let is_noticed = |name: String| is_clock(&name) || DEVICE_LIBRARIES.iter().any(|start| name.starts_with(start));
        !is_known && (self.file.extent == Extent::File || call.callee().is_none_or(|callee| is_noticed(callee.name())))
    }

    fn run_call(&mut self, frame: &mut Frame, call: Value) {
        let mut argument = |index: usize| self.machine.value(frame, call.operand(index));
        if input_index(call).is_some() {
            return;
        } else if is_block_copy(call) || call.calls("_FortranAMoveAlloc") {
            let (to, from, bytes) = (argument(0), argument(1), argument(2).as_number());
            self.machine.copy(to, from, bytes.filter(|_| is_block_copy(call)));
        } else if call.calls("llvm.memset.") && call.operand(1).is_zero() {
            let (address, bytes) = (argument(0), argument(2).as_number());
            self.machine.clear(address, bytes.unwrap_or(0));
        } else if call.calls(LAUNCH) {
            self.launch(frame, call);
        } else if call.calls(RUN) {
            self.run_control(frame, call);
        } else if call.calls(BREAK) {
            let line = call.operand(0).as_int().unwrap_or(0) as u32;
            self.record(Event::Break {
                line,
                cause: if call.operand(1).is_zero() { Cause::Unknown } else { Cause::Copy },
            });
        } else if call.calls(END) {
            let start = self.step_start;
            if (1..call.arguments().len()).any(|index| start.is_some_and(|start| argument(index).is_newer(start))) {
                self.record(Event::Break { line: call.operand(0).as_int().unwrap_or(0) as u32, cause: Cause::Copy });
            }
        } else if call.calls(WAIT) {
            if self.is_async {
                self.record(Event::Break { line: call.operand(0).as_int().unwrap_or(0) as u32, cause: Cause::Wait });
            }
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
                self.record(Event::Break { line: call.line(), cause: Cause::Unknown });
            }
        } else if self.releases(call) {
            self.record(Event::Break { line: call.line(), cause: Cause::Wait });
        }
        if self.step_start.is_none() && !is_inert(call) && !call.calls("gw.") && !call.calls("llvm.") {
            for object in call.arguments().into_iter().filter(|each| each.ty().is_pointer()) {
                let object = self.machine.value(frame, object);
                self.machine.forget_nulls(object);
            }
        }
        frame.insert(call, self.machine.fresh());
    }
}
