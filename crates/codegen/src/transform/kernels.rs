//! Splitting a `kernels` construct into kernels and the host code that launches them.
//!
//! Each outermost parallel loop is a kernel. What is left runs on the host with device addresses, which it never
//! follows: its loops and calls that touch memory become kernels of one thread, and single accesses become small
//! transfers.

use gangway_inspect::Unit;
use gangway_inspect::code::effects::is_hint;
use gangway_inspect::code::hoist::{Hoister, sink_offsets};
use gangway_inspect::code::markers::{Fragment, Scope};
use gangway_inspect::code::memory::{Uses, alloca_bytes, alloca_size, base_of, constant_offset, roots_of};
use gangway_inspect::code::model::{self, Body, Input, Kernel, Nest};
use gangway_lift::normalise::loops::Forest;
use gangway_lift::outline::extract::cut_out;
use gangway_lift::outline::privatise::Clauses;
use gangway_llvm::{Block, Builder, Cfg, Opcode, Type, Value};
use std::collections::{HashMap, HashSet};

/// Locals up to this size stay on the host, and are lent to the kernels that use them.
const MAX_LENT_BYTES: u64 = 512;

/// A kernel that is not yet described, and its parallel loops.
pub struct Part {
    pub kernel: Kernel,
    pub forest: Forest,
    pub line: u32,
}

struct Splitter<'a> {
    unit: &'a Unit<'a>,
    control: &'a Body,
    parts: Vec<Part>,
    launches: HashSet<Block>,
}

pub fn split(unit: &Unit, control: &Body, forest: Forest, clauses: &Clauses) -> Vec<Part> {
    let mut splitter = Splitter { unit, control, parts: Vec::new(), launches: HashSet::new() };
    gangway_inspect::code::lifetimes::erase(control.function);
    splitter.use_temporaries_for_heap(&forest);
    for root in (0..forest.loops.len()).filter(|&index| forest.loops[index].parent.is_none()) {
        splitter.parallel_nest(subtree(&forest, root), clauses);
    }
    splitter.sequential_loops();
    splitter.calls();
    splitter.place_locals();
    splitter.transfer_accesses();
    splitter.parts.sort_by_key(|part| part.line);
    splitter.parts
}

fn subtree(forest: &Forest, root: usize) -> Forest {
    let is_inside =
        |index: usize| std::iter::successors(Some(index), |&each| forest.loops[each].parent).any(|each| each == root);
    let members: Vec<usize> = (0..forest.loops.len()).filter(|&index| is_inside(index)).collect();
    Forest { loops: forest.only(&members), accumulators: Vec::new() }
}

/// Whether the host cannot make a call in the device's place.
fn is_device_call(instruction: Value) -> bool {
    let stops = instruction.next().is_some_and(|next| next.is(Opcode::LLVMUnreachable))
        && instruction.operands().all(|operand| operand.is_constant() || !operand.ty().is_pointer());
    let is_pure = instruction.callee().is_some_and(|callee| {
        callee.is_declaration()
            && !instruction.may_read()
            && !instruction.may_write()
            && !callee.name().contains("acc_on_device")
    });
    instruction.is_call() && !stops && !is_hint(instruction) && !instruction.calls("llvm.trap") && !is_pure
}

/// No transfer reaches the device's heap, where the results of Fortran's library are.
fn may_touch_heap(instruction: Value) -> bool {
    let is_result = |root: Value| root.calls("malloc") || root.is_load() && base_of(root.operand(0)).is_alloca();
    instruction.accessed().is_some_and(|(address, _)| roots_of(address).into_iter().any(is_result))
}

/// The device has a constant of its own, whose address only a kernel knows.
fn describes_constant(instruction: Value) -> bool {
    instruction.is_store()
        && base_of(instruction.operand(0)).is_known_constant()
        && gangway_inspect::source::references::descriptor_type(base_of(instruction.operand(1))).is_some()
}

fn is_in_host_memory(address: Value) -> bool {
    roots_of(address).into_iter().all(|root| root.is_alloca() || root.is_constant())
}

impl Splitter<'_> {
    fn use_temporaries_for_heap(&self, forest: &Forest) {
        // The host runs the sequential loops that have parallel ones inside.
        let mut on_device = Cfg::new(self.control.function).loops();
        on_device.retain(|each| {
            let mut inside = forest.loops.iter().map(|found| found.shape.header).filter(|it| each.blocks.contains(it));
            inside.next().is_none_or(|first| first == each.header)
        });
        let in_loops: HashSet<Block> = on_device.into_iter().flat_map(|each| each.blocks).collect();
        for call in self
            .control
            .function
            .instructions()
            .into_iter()
            .filter(|call| call.callee().is_some_and(|callee| callee.name() == "malloc"))
            .collect::<Vec<_>>()
        {
            let frees: Vec<Value> = call
                .users()
                .into_iter()
                .filter(|user| user.callee().is_some_and(|callee| callee.name() == "free"))
                .collect();
            if frees.is_empty() || in_loops.contains(&call.block()) {
                continue;
            }
            call.replace_and_erase(Builder::before(call).call_named(
                self.unit.module,
                model::TEMPORARY,
                Type::ptr(),
                &[call.operand(0)],
            ));
            for free in frees {
                Builder::before(free).call_named(self.unit.module, model::RELEASE, Type::void(), &[free.operand(0)]);
                free.erase();
            }
        }
    }

    fn parallel_nest(&mut self, forest: Forest, clauses: &Clauses) {
        let (root, line) = (forest.loops[0].levels.unwrap_or(forest.loops[0].shape), forest.loops[0].line);
        let entry = root.preheader().terminator().split_before();
        forest.loops[0].accumulators.iter().for_each(|each| each.private.move_before(entry.terminator()));
        let exit = root.exit().first_non_phi().split_before();
        let at = Builder::before(entry.predecessors()[0].terminator());
        let in_order = forest.loops.iter().filter_map(|found| found.in_order).reduce(|any, failed| at.or(any, failed));
        let sizes =
            forest.loops.iter().filter_map(|found| clauses.sizes.get(&found.directive?.0)).flatten().copied().collect();
        let kernel = self.cut(Fragment { entry, exit: Some(exit) }, forest, line, in_order);
        kernel.sizes = sizes;
    }

    fn cut(&mut self, fragment: Fragment, forest: Forest, line: u32, in_order: Option<Value>) -> &mut Kernel {
        let (module, scope) = (self.unit.module, fragment.scope());
        // A local that is lent has its device address only while the kernel runs.
        for address in scope.instructions().into_iter().filter(|each| each.is_gep()) {
            let (root, offset) = constant_offset(module, address);
            if root.is_alloca() && !scope.holds(root) {
                address.replace_uses_if(Builder::after(root).offset_by(root, offset), |user| !scope.holds(user));
            }
        }
        let escaping =
            scope.instructions().into_iter().filter(|each| each.users().into_iter().any(|user| !scope.holds(user)));
        escaping.collect::<Vec<_>>().into_iter().for_each(|value| _ = value.demote_to_stack());
        let (scope, at) = (fragment.scope(), Builder::before(fragment.entry.first_non_phi()));
        let roots: Vec<Value> = scope
            .instructions()
            .into_iter()
            .flat_map(Value::operands)
            .filter(|&operand| operand.is_gep() && !scope.holds(operand))
            .map(gangway_inspect::code::memory::base_of)
            .collect();
        roots.into_iter().filter(|root| !root.is_constant()).for_each(|root| sink_offsets(root, &scope, &at));
        // As two inputs, a size and its wider copy would seem unrelated.
        let mut widened = HashMap::new();
        for user in scope.instructions() {
            let is_widened =
                |operand: Value| operand.is(Opcode::LLVMSExt) && operand.is_instruction() && !scope.holds(operand);
            let at = Builder::before(fragment.entry.first_non_phi());
            user.map_operands(|it| if is_widened(it) { *widened.entry(it).or_insert_with(|| at.copy(it)) } else { it });
        }
        for unused in self.control.function.instructions().into_iter().rev().filter(|each| each.is_gep()) {
            if !unused.is_used() {
                unused.erase();
            }
        }
        let launch = fragment
            .entry
            .predecessors()
            .into_iter()
            .find(|&block| !scope.has(block))
            .map(|before| before.terminator().split_before());
        let describe = |value: Value| match self.control.input_of(value) {
            Some(outer) => Input { value, object: outer.object.map(|_| Value::null()), reach: None, ..outer.clone() },
            None => Input::of(value),
        };
        let mut body = cut_out(module, fragment, "gw.kernel", line, describe);
        for index in 0..body.inputs.len() {
            let Some(reach) = self.control.input_of(body.inputs[index].value).and_then(|outer| outer.reach) else {
                continue;
            };
            body.inputs[index].reach = Some([0, 1].map(|end| body.inputs.len() + end));
            body.inputs.extend(reach.map(|end| Input::of(self.control.read_input(module, end))));
        }
        if let Some(launch) = launch {
            let inputs = body.inputs.iter().map(|input| input.value);
            let operands: Vec<Value> =
                [body.function.value(), in_order.unwrap_or(Value::bool(false))].into_iter().chain(inputs).collect();
            let marker = module.declare(model::LAUNCH, Type::variadic_function(Type::void(), &[]));
            Builder::before(launch.terminator()).call(marker, &operands);
            self.launches.insert(launch);
        }
        let hoister = Hoister::for_body(module, &body);
        hoister.read_fields_once(body.function, self.unit.is_fortran());
        let index = self.parts.len();
        self.parts.push(Part { kernel: Kernel { in_order, ..Kernel::new(body, Nest::default()) }, forest, line });
        &mut self.parts[index].kernel
    }

    fn sequential_loops(&mut self) {
        let mut seen = HashSet::new();
        while let Some(natural) =
            Cfg::new(self.control.function).loops().into_iter().find(|each| !seen.contains(&each.header))
        {
            seen.insert(natural.header);
            let instructions = || natural.blocks.iter().flat_map(|block| block.instructions());
            let touches_device = instructions().any(|each| is_device_call(each) || each.accessed().is_some());
            let is_host_work = natural.blocks.iter().any(|block| self.launches.contains(block))
                || instructions().any(|each| each.calls(model::TEMPORARY) || each.calls(model::RELEASE));
            if let (true, Some(preheader)) = (touches_device && !is_host_work, natural.way_in()) {
                let line = natural.header.terminator().line();
                let entry = preheader.terminator().split_before();
                let exit = join_exits(&natural.blocks);
                self.cut(Fragment { entry, exit }, Forest::default(), line, None);
            }
        }
    }

    fn calls(&mut self) {
        for block in self
            .control
            .function
            .blocks()
            .into_iter()
            .filter(|block| !self.launches.contains(block))
            .collect::<Vec<_>>()
        {
            let instructions = block.instructions();
            for run in instructions.split(|each| each.calls("gw.") || each.is_alloca()) {
                let mut calls = run.iter().copied().filter(|&each| {
                    is_device_call(each) || each.is_atomic() || may_touch_heap(each) || describes_constant(each)
                });
                if let Some(first) = calls.next() {
                    let after = calls.next_back().unwrap_or(first).next().unwrap_or(first);
                    let fragment = Fragment { entry: first.split_before(), exit: Some(after.split_before()) };
                    self.cut(fragment, Forest::default(), first.line(), None);
                }
            }
        }
    }

    /// Lends small locals to their kernels, and moves the others to device memory.
    fn place_locals(&mut self) {
        let module = self.unit.module;
        for local in
            self.control.function.instructions().into_iter().filter(|each| each.is_alloca()).collect::<Vec<_>>()
        {
            let uses = Uses::of(local);
            let small = alloca_bytes(module, local).filter(|&bytes| {
                bytes <= MAX_LENT_BYTES && uses.escapes.iter().all(|user| user.calls(model::LAUNCH)) && !uses.merged
            });
            let replacement = small.is_none().then(|| {
                let at = Builder::after(local);
                at.call_named(module, model::TEMPORARY, Type::ptr(), &[alloca_size(module, &at, local)])
            });
            for Part { kernel, .. } in &mut self.parts {
                kernel.read_launch();
                kernel.body.inputs.iter_mut().filter(|input| input.value == local).for_each(|input| input.lent = small);
            }
            replacement.inspect(|&temporary| local.replace_and_erase(temporary));
        }
    }

    fn transfer_accesses(&mut self) {
        let module = self.unit.module;
        for access in self.control.function.instructions() {
            let Some((address, ty)) = access.accessed().filter(|&(address, _)| !is_in_host_memory(address)) else {
                continue;
            };
            let at = Builder::before(access);
            let (local, bytes) = (at.local(ty), Value::i64(module.stored_size_of(ty) as i64));
            access.set_operand(usize::from(access.is_store()), local);
            access.set_metadata("tbaa", None);
            if access.is_load() {
                at.call_named(module, model::READ, Type::void(), &[local, address, bytes]);
            } else {
                Builder::after(access).call_named(module, model::WRITE, Type::void(), &[address, local, bytes]);
            }
        }
    }
}

/// Leads every way out of some blocks through one new block, and gives the block after it.
fn join_exits(blocks: &HashSet<Block>) -> Option<Block> {
    let function = blocks.iter().next()?.function();
    let ordered: Vec<Block> = function.blocks().into_iter().filter(|block| blocks.contains(block)).collect();
    let scope = Scope::of(ordered.clone());
    let mut edges: Vec<(Block, Block)> = ordered
        .iter()
        .flat_map(|&from| from.successors().into_iter().filter(|&to| !scope.has(to)).map(move |to| (from, to)))
        .collect();
    edges.dedup();
    let &(first, _) = edges.first()?;
    let join = function.append_block();
    let end = Builder::at_end(join).unreachable();
    end.copy_location_from(first.terminator());
    let choice = Builder::before(end).local(Type::i32());
    let at = Builder::before(end);
    let taken = (edges.len() > 1).then(|| at.load(Type::i32(), choice));
    for (index, &(from, to)) in edges.iter().enumerate() {
        let [leave, resume] = [(); 2].map(|()| function.append_block());
        let jump = Builder::at_end(leave).jump(join);
        taken.inspect(|_| _ = Builder::before(jump).store(Value::i32(index as i32), choice));
        Builder::at_end(resume).jump(to);
        from.redirect(to, leave);
        for phi in to.phis() {
            let value = phi.incoming_from(from);
            phi.remove_incoming_from(from);
            value.inspect(|&value| phi.add_incoming(value, resume));
        }
        let here = end.block();
        match taken.filter(|_| index + 1 < edges.len()) {
            Some(taken) => {
                let is_this = at.eq(taken, Value::i32(index as i32));
                let rest = end.split_before();
                let old = here.terminator();
                Builder::before(old).branch(is_this, resume, rest);
                old.erase();
            }
            None => here.jump_to(resume),
        }
    }
    Some(join)
}
