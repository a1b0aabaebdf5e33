//! Barriers. A region runs in phases: each is one pass of the loop over its threads, from one barrier to the next.
//!
//! ```text
//! phase = 0
//! do { for (thread) { go on from barrier `phase`; at the next barrier, note its number and stop } } while (phase != 0)
//! ```
//!
//! All threads meet the same barriers in the same order, so the first thread's number serves them all. What a thread
//! needs in a later phase waits in a frame, which has a column for each thread.

use super::{MAX_THREADS, Team, Threads, note, notes};
use crate::Unit;
use crate::code::counted::{self, CountedLoop};
use crate::code::hoist::Hoister;
use crate::code::markers::{Fragment, Scope};
use crate::code::memory::{Uses, alloca_bytes, alloca_size, base_of, is_lifetime_marker, storage};
use crate::code::reduction::ACCUMULATOR;
use crate::source::references;
use crate::source::variables::Variables;
use gangway_directives::Diagnostic;
use gangway_front::marker;
use gangway_llvm::{Block, Builder, Cfg, Function, Module, Opcode, Type, Value};

/// `void (construct)`
const BARRIER: &str = "gw.barrier";
/// `void (construct, count)`: the most threads that the region may have.
const CAPACITY: &str = "gw.capacity";
/// `void (ptr)`: keeps a variable that threads share out of registers.
const PIN: &str = "gw.pin";
const LARGEST_UNPINNED_BYTES: u64 = 512;

pub fn insert_barrier(module: &Module, at: &Builder, construct: usize) {
    at.call_named(module, BARRIER, Type::void(), &[Value::i64(construct as i64)]);
}

pub fn note_capacity(module: &Module, at: &Builder, construct: usize, count: Value) {
    note(module, at, CAPACITY, Type::void(), &[Value::i64(construct as i64), count]);
}

impl Threads {
    /// Pins the variables through which the threads of a region with barriers or fences may talk, and those too large
    /// for each thread to have its own. `kernel` is the construct.
    pub fn pin_shared(&self, unit: &Unit, variables: &Variables, kernel: Fragment) {
        let has_fences = |team: &Team| team.code.scope().instructions().into_iter().any(|it| it.is(Opcode::LLVMFence));
        let is_large = |address: Value| {
            address.is_alloca() && alloca_bytes(unit.module, address).is_some_and(|it| it > LARGEST_UNPINNED_BYTES)
        };
        for team in self.teams.iter().filter(|team| team.thread.is_phi()) {
            let may_talk = team.has_barriers || has_fences(team);
            let (whole, region) = (kernel.scope(), team.code.scope());
            let others = self.teams.iter().map(|other| other.code.scope());
            let beside = Vec::from_iter(others.filter(|other| !other.has(team.code.entry)));
            let named = references::collect(unit, variables, &region).into_iter();
            let named = named.filter(|each| each.variable.as_ref().is_some_and(|it| it.address == each.value));
            let locals = kernel.entry.function().instructions().into_iter().filter(|&local| {
                // The locals of an inlined function have no declarations.
                let is_inlined = || {
                    let users = local.users();
                    let is_own_to = |scope: &Scope| users.iter().all(|&user| scope.holds(user));
                    is_own_to(&whole) && !is_own_to(&region) && !beside.iter().any(is_own_to)
                };
                let is_outside = variables.is_declared_in(local, |block| whole.has(block) && !region.has(block));
                is_outside.unwrap_or_else(|| team.is_called && local.is_alloca() && is_inlined())
            });
            let Some(before) = team.thread.incoming().first().map(|&(_, block)| block.terminator()) else { continue };
            let cfg = Cfg::new(kernel.entry.function());
            let shared = named.map(|each| each.value).chain(locals).filter(|&each| may_talk || is_large(each));
            for address in shared.filter(|&each| cfg.is_available(each, before)) {
                let uses = Uses::of(address);
                let is_written = uses.writes.iter().any(|&write| region.holds(write));
                if is_written || uses.escapes.iter().any(|&user| whole.holds(user) && !user.calls(PIN)) {
                    pin(unit.module, &Builder::before(before), address);
                }
            }
        }
    }
}

pub fn pin(module: &Module, at: &Builder, address: Value) {
    note(module, at, PIN, Type::void(), &[address]);
}

/// Leaves each shared local a use outside the threads' loop, which is how Codegen knows it from their own.
pub fn unpin(body: Function) {
    for call in body.instructions().into_iter().filter(|each| each.calls(PIN)) {
        if base_of(call.operand(0)).is_alloca() {
            keep_shared(&Builder::before(call), call.operand(0));
        }
        call.erase();
    }
}

pub fn keep_shared(at: &Builder, local: Value) {
    at.zero_bytes(local, Value::i64(0), 1);
}

pub fn cut(unit: &Unit, body: Function, hoister: &Hoister, construct: usize) -> Result<(), Diagnostic> {
    let module = unit.module;
    let refusal = |reason: &str| Diagnostic::error(unit.table.constructs[construct].span.clone(), reason);
    let capacity = notes(body, CAPACITY, construct).into_iter().map(take_capacity).last();
    let (barriers, naturals) = (notes(body, BARRIER, construct), Cfg::new(body).loops());
    let Some(&mark) = notes(body, marker::BODY, construct).last() else { return Ok(()) };
    let Some(natural) = counted::innermost(&naturals, mark.block()) else {
        barriers.into_iter().for_each(Value::erase);
        return Ok(());
    };
    let scope = Scope::of(natural.blocks.iter().copied().collect());
    let preheader = natural.header.predecessors().into_iter().find(|&block| !scope.has(block));
    let reductions = body.instructions().into_iter().filter(|&each| each.calls(ACCUMULATOR) && scope.holds(each));
    for (call, before) in reductions.filter_map(|call| Some((call, preheader?.terminator()))) {
        // Those of the region's own `for` loops. Any other belongs to a loop inside the thread.
        let is_folded_into = !Uses::of(call).all().any(|user| is_in_marked_loop(&naturals, natural.header, user));
        if is_folded_into {
            let hoisted = call.arguments().into_iter().all(|each| hoister.hoist(each, &scope, before).is_some());
            hoisted.then(|| call.move_before(before)).ok_or_else(|| {
                refusal("the extent of a reduction in this `parallel` region must be known when the region starts")
            })?;
        }
    }
    if barriers.is_empty() {
        return Ok(());
    }
    let shape = counted::count(module, hoister, natural)
        .map_err(|_| refusal("a `parallel` region with a barrier cannot be left early"))?;
    // What is not pinned is a thread's own, so it gets nothing from the thread before.
    for phi in shape.carried() {
        phi.replace_and_erase(phi.incoming_from(shape.preheader()).unwrap_or(phi.ty().undef()));
    }
    let dispatch = Builder::before(shape.body().terminator()).freeze(Value::null());
    mark.move_before(dispatch);
    dispatch.erase();
    let start = shape.before().freeze(Value::null());
    let fork = split_at_barriers(module, shape, &barriers);
    spill(body, hoister, shape, fork);
    make_frame(module, hoister, shape, start, capacity.unwrap_or(Value::i64(MAX_THREADS))).ok_or_else(|| {
        refusal(
            "a private array in a `parallel` region with a barrier needs a size that is known when the region starts",
        )
    })
}

fn take_capacity(call: Value) -> Value {
    let count = call.operand(1);
    call.erase();
    count
}

/// Whether an instruction is in a loop with a directive, inside the loop with this header.
fn is_in_marked_loop(naturals: &[gangway_llvm::NaturalLoop], header: Block, instruction: Value) -> bool {
    let inner = naturals.iter().skip_while(|each| each.header != header).skip(1);
    let is_marked = |block: &Block| block.instructions().into_iter().any(|each| each.calls(marker::BODY));
    inner
        .filter(|each| each.blocks.contains(&instruction.block()))
        .any(|each| each.header.successors().iter().any(is_marked))
}

/// Builds the loop over phases. Gives the first branch that picks where a thread goes on.
fn split_at_barriers(module: &Module, shape: CountedLoop, barriers: &[Value]) -> Value {
    let (function, done) = (shape.header.function(), Value::i32(0));
    let next = shape.before().local(Type::i32());
    let entry = shape.preheader();
    pin(module, &shape.before(), next);
    let top = entry.terminator().split_before();
    top.terminator().split_before();
    let phase = Builder::before(top.terminator()).phi(Type::i32(), &[(done, entry)]);
    let (exit, last) = (shape.exit(), shape.exit().first_non_phi().split_before());
    let (old, at) = (exit.terminator(), Builder::before(exit.terminator()));
    let following = at.load(Type::i32(), next);
    at.branch(at.is_nonzero(following), top, last);
    old.erase();
    phase.add_incoming(following, exit);

    let resumes: Vec<(Block, Block)> = barriers.iter().map(|each| (each.block(), each.split_before())).collect();
    // Barriers in one block were split in order, so each still ends the block that it was in at the time.
    let end = shape.latch();
    let pause = end.first_non_phi().split_before();
    let at = Builder::before(pause.first_non_phi());
    let reached = at.phi(Type::i32(), &[(done, end)]);
    let start = shape.body();
    let (mut otherwise, old) = (start.successors()[0], start.terminator());
    for (number, (stop, resume)) in (1..).zip(resumes) {
        stop.jump_to(pause);
        reached.add_incoming(Value::i32(number), stop);
        let test = Builder::at_end(function.append_block());
        test.branch(test.eq(phase, Value::i32(number)), resume, otherwise);
        otherwise.rename_predecessor(start, test.block());
        otherwise = test.block();
    }
    start.redirect(start.successors()[0], otherwise);
    barriers.iter().copied().for_each(Value::erase);
    at.when(at.eq(shape.counter(), Value::i64(0)), || _ = at.store(reached, next));
    old
}

/// Each value that a later phase uses is computed again at `fork`, or else kept in a local.
fn spill(body: Function, hoister: &Hoister, shape: CountedLoop, fork: Value) {
    let (cfg, start) = (Cfg::new(body), [shape.header, shape.body()]);
    let code = Scope::of(shape.scope().blocks.into_iter().filter(|block| !start.contains(block)).collect());
    let outlives_phase = |value: Value| {
        value.users().into_iter().any(|user| match user.is_phi() {
            true => {
                user.incoming().iter().any(|&(it, from)| it == value && !cfg.is_available(value, from.terminator()))
            }
            false => !cfg.is_available(value, user),
        })
    };
    for value in code.instructions() {
        if value.calls("llvm.stacksave") || value.calls("llvm.stackrestore") {
            value.erase();
        } else if !value.is_alloca() && outlives_phase(value) && hoister.hoist(value, &code, fork).is_none() {
            value.demote_to_stack();
        }
    }
}

/// Moves the locals that only the threads use to the frame. `start` is ahead of the first phase.
fn make_frame(module: &Module, hoister: &Hoister, shape: CountedLoop, start: Value, capacity: Value) -> Option<()> {
    let (scope, body) = (shape.scope(), shape.header.function());
    let is_own = |local: &Value| {
        let uses: Vec<Value> = Uses::of(*local).all().filter(|&user| !is_lifetime_marker(user)).collect();
        !uses.is_empty() && uses.iter().all(|&user| scope.holds(user))
    };
    let locals: Vec<Value> = body.instructions().into_iter().filter(|each| each.is_alloca()).filter(is_own).collect();
    // A size that is known at the launch needs no heap.
    let rest = Scope::of(body.blocks().into_iter().skip(1).collect());
    let top = if rest.holds(start) { body.entry().terminator() } else { start };
    let early = |value: Value| hoister.hoist(value, &rest, top);
    let (place, capacity) = match locals.iter().all(|local| early(local.operand(0)).is_some()) {
        true => (top, early(capacity).unwrap_or(Value::i64(MAX_THREADS))),
        false => (start, shape.trips()),
    };
    let (at, mut bytes, mut columns) = (Builder::before(place), Value::i64(0), Vec::new());
    for local in locals {
        Uses::of(local).others.into_iter().filter(|&each| is_lifetime_marker(each)).for_each(Value::erase);
        hoister.hoist(local.operand(0), &scope, place)?;
        let round = |size: Value, unit: i64| at.and(at.add(size, Value::i64(unit - 1)), Value::i64(-unit));
        let size = round(alloca_size(module, &at, local), local.alignment().clamp(1, 16).into());
        columns.push((local, bytes, size));
        bytes = at.add(bytes, round(at.mul(size, capacity), 16));
    }
    let frame = storage(&at, bytes);
    if bytes.is_constant() {
        // Fast memory goes to the program's own variables first.
        frame.move_before(top);
    }
    pin(module, &Builder::before(start), frame);
    let inside = shape.at_start();
    for (local, first, size) in columns {
        local.replace_and_erase(inside.offset(frame, inside.add(first, inside.mul(shape.counter(), size))));
    }
    Some(())
}
