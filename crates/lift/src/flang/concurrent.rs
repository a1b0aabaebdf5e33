//! The variables of `do concurrent` that no locality names.
//!
//! An iteration reads what it has set itself, and otherwise the value from before the loop. What just one iteration
//! sets has that value afterwards. Sharing a variable gives this unless several iterations set the same element. Then
//! each gets a copy, and hands on what it stores.

mod slots;

pub use slots::Sharing;

use super::scratch_arguments::{Use, changes_with};
use crate::Unit;
use crate::code::counted::innermost;
use crate::code::effects::library::only_reads;
use crate::code::effects::may_use_globals;
use crate::code::hoist::sink_offsets;
use crate::code::markers::{Fragment, Scope};
use crate::code::memory::{
    Uses, alloca_bytes, alloca_size, base_of, constant_offset, is_block_copy, roots_of, storage, written_address,
};
use crate::code::shape::Shape;
use crate::code::slope::dependents;
use crate::source::liveness::is_read_after;
use crate::source::references;
use crate::source::variables::Variables;
use gangway_front::marker;
use gangway_front::table::Kind;
use gangway_llvm::{Block, Builder, Cfg, Function, IDLE_LOAD, IntPredicate, Module, NaturalLoop, Opcode, Type, Value};
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};

/// The scalars whose values must leave the construct. One that it accumulates into is taken for a reduction later.
pub fn scalar_results(unit: &Unit, variables: &Variables, code: Fragment, end: Value) -> Vec<Value> {
    let (scope, cfg) = (code.scope(), Cfg::between(code.entry, code.exit));
    let loops = cfg.loops();
    let is_result = |&address: &Value| {
        let uses = Uses::of(address);
        let inside = |users: &[Value]| users.iter().copied().filter(|&it| scope.holds(it)).collect::<Vec<_>>();
        let (reads, writes) = (inside(&uses.reads), inside(&[uses.writes, uses.escapes].concat()));
        let is_set_first = |&read: &Value| writes.iter().any(|&write| cfg.is_available(write, read));
        let is_rare = |&write: &Value| {
            write.is_store() && write.operand(0).is_constant() || equality_guards(&cfg, write).next().is_some()
        };
        // A maximum is found more easily in a register.
        let is_compared =
            |read: &Value| read.users().iter().any(|it| it.is(Opcode::LLVMICmp) || it.is(Opcode::LLVMFCmp));
        let is_conditional = |write: &Value| {
            innermost(&loops, write.block())
                .is_some_and(|it| !it.latches.iter().all(|&end| cfg.dominates(write.block(), end)))
        };
        let may_be_rare = || writes.iter().all(is_conditional) && !reads.iter().any(is_compared);
        !writes.is_empty()
            && (reads.iter().all(is_set_first) || writes.iter().all(is_rare) || may_be_rare())
            && is_read_after(unit, variables, address, end)
    };
    let named = references::collect(unit, variables, &scope).into_iter().filter_map(|each| each.variable);
    let scalars = named.filter(|variable| matches!(variable.ty.shape(), Shape::Number(..)));
    scalars.map(|variable| variable.address).filter(is_result).collect()
}

/// The tests for equality that hold wherever an instruction runs.
pub fn equality_guards(cfg: &Cfg, instruction: Value) -> impl Iterator<Item = Value> {
    cfg.order.iter().filter_map(move |&block| {
        let test = block.terminator().branch_condition()?;
        let side = match test.int_predicate()? {
            IntPredicate::LLVMIntEQ => 0,
            IntPredicate::LLVMIntNE if !test.operand(1).is_zero() => 1,
            _ => return None,
        };
        let taken = block.successors()[side];
        (taken.predecessors().len() == 1 && cfg.dominates(taken, instruction.block())).then_some(test)
    })
}

/// The headers of the loops of each `do concurrent` in a body that still has its markers, the innermost's first.
/// Gives the construct's own variables the copies that they need.
pub fn prepare(unit: &Unit, body: Function) -> Vec<Vec<Block>> {
    let construct = |call: Value| call.operand(0).as_int().unwrap_or(0) as usize;
    let mut markers = body.instructions();
    let is_concurrent =
        |call| matches!(&unit.table.constructs[construct(call)].kind, Kind::Loop(it) if it.is_concurrent);
    markers.retain(|call| call.calls(marker::BODY) && is_concurrent(*call));
    if markers.is_empty() {
        return Vec::new();
    }
    let (naturals, mut nests) = (Cfg::new(body).loops(), BTreeMap::<usize, Vec<Block>>::new());
    for call in markers {
        nests.entry(construct(call)).or_default().extend(innermost(&naturals, call.block()).map(|each| each.header));
    }
    let nests: Vec<Vec<Block>> = nests.into_values().rev().collect();
    let births: Vec<Value> = body.instructions().into_iter().filter(|each| each.calls("llvm.lifetime.start")).collect();
    for birth in births {
        let local = birth.operand(0);
        for nest in nests.iter().filter_map(|headers| Nest::find(headers)) {
            let bytes = alloca_bytes(unit.module, local).map(|bytes| Value::i64(bytes as i64));
            if !nest.loops[0].blocks.contains(&birth.block())
                && nest.is_temporary(unit.module, &[local], bytes.is_some())
            {
                let bytes = bytes.unwrap_or_else(|| alloca_size(unit.module, &Builder::before(local), local));
                nest.localise(unit.module, &[(local, Value::i64(0))], bytes, false);
            }
        }
    }
    nests
}

/// The loops of one `do concurrent`, in a body whose scalars are in registers.
pub struct Nest {
    cfg: Cfg,
    /// Outermost first.
    loops: Vec<NaturalLoop>,
    /// One iteration.
    scope: Scope,
    /// For each index, what may change with it.
    varying: Vec<HashSet<Value>>,
}

impl Nest {
    pub fn find(headers: &[Block]) -> Option<Self> {
        let cfg = Cfg::new(headers.first()?.function());
        let mut loops = cfg.loops();
        loops.retain(|each| headers.contains(&each.header));
        let (outermost, innermost) = (loops.first()?, loops.last()?);
        let body = innermost.header.successors().into_iter().find(|block| innermost.blocks.contains(block))?;
        let whole = Scope::of(cfg.order.iter().copied().filter(|block| outermost.blocks.contains(block)).collect());
        // What passes through a call or a local may come from any index.
        let is_opaque = |each: &Value| {
            each.is_call() && each.may_read() && !each.calls("gw.")
                || each.is_load() && base_of(each.operand(0)).is_alloca()
        };
        let opaque: Vec<Value> = whole.instructions().into_iter().filter(is_opaque).collect();
        let varying = loops.iter().map(|each| dependents(&whole, each.header.phis().into_iter().chain(opaque.clone())));
        let (varying, scope) = (varying.collect(), Scope::reached(body, &[innermost.header]));
        (body != innermost.header).then_some(Self { cfg, loops, scope, varying })
    }

    /// Whether iterations would get in each other's way in the variable that these inputs point into.
    pub fn is_temporary(&self, module: &Module, pointers: &[Value], is_small: bool) -> bool {
        let all: Vec<Uses> = pointers.iter().map(|&pointer| uses_of(pointer)).collect();
        let inside = |pick: fn(&Uses) -> &Vec<Value>| -> Vec<Value> {
            all.iter().flat_map(pick).copied().filter(|&user| self.scope.holds(user)).collect()
        };
        let (reads, writes, escapes) = (inside(|it| &it.reads), inside(|it| &it.writes), inside(|it| &it.escapes));
        if writes.iter().any(|write| write.is_atomic()) || escapes.iter().any(|user| user.calls("gw.")) {
            return false;
        }
        let addresses = |user: Value| {
            let own = |operand: &Value| operand.ty().is_pointer() && pointers.contains(&base_of(*operand));
            user.operands().filter(own).collect::<Vec<_>>()
        };
        self.varying.iter().any(|varying| {
            let is_fixed = |user: &&Value| !addresses(**user).iter().any(|address| varying.contains(address));
            let may_repeat = |user: &&Value| !equality_guards(&self.cfg, **user).any(|test| varying.contains(&test));
            let escapes: Vec<&Value> = escapes.iter().filter(is_fixed).filter(may_repeat).collect();
            let reads: Vec<&Value> = reads.iter().collect();
            let is_read_back = |write: Value| {
                reads.iter().any(|&&read| self.may_follow(read, write) && may_overlap(module, read, write))
            };
            // A running total is a reduction.
            let accumulates = |write: Value| {
                let is_earlier = |read: &&&Value| {
                    read.is_load()
                        && Some(read.operand(0)) == written_address(write)
                        && !writes.iter().any(|&other| self.cfg.is_available(other, ***read))
                };
                let totals = reads
                    .iter()
                    .filter(is_earlier)
                    .map(|&&read| read)
                    .filter(|read| pointers.contains(&read.operand(0)));
                dependents(&self.scope, totals).contains(&write)
            };
            let collides = |&write: &Value| {
                let is_used = is_read_back(write) || escapes.iter().any(|&&call| self.may_follow(call, write));
                !accumulates(write) && (is_used || is_small && self.always_runs(write))
            };
            // A routine that gets a large array and an index is likely to set its own part.
            let is_scratch = |&&call: &&Value| {
                reads.iter().any(|read| (is_small || is_fixed(read)) && self.may_follow(**read, call))
                    || is_small && escapes.iter().any(|&&other| other != call && self.may_follow(other, call))
            };
            writes.iter().filter(is_fixed).filter(may_repeat).any(collides) || escapes.iter().any(is_scratch)
        })
    }

    /// Whether Flang's library assigns to the data, and so to the components of a structure there.
    pub fn assigns_deeply(&self, pointers: &[Value]) -> bool {
        pointers.iter().any(|&pointer| {
            let users = uses_of(pointer).escapes.into_iter().filter(|&user| self.scope.holds(user));
            users.flat_map(|user| writers(user, pointer)).any(|call| call.calls("_FortranAAssign"))
        })
    }

    /// The calls of routines that are not inlined which get the same part of a variable in several iterations.
    pub fn calls_given(&self, pointers: &[Value]) -> Vec<Use> {
        let (mut found, indexed) = (Vec::new(), OnceCell::new());
        for &pointer in pointers {
            for user in uses_of(pointer).escapes.into_iter().filter(|&user| self.scope.holds(user)) {
                for call in writers(user, pointer).into_iter().filter(|&call| may_use_globals(call)) {
                    let (arguments, Some(found_use)) = (call.arguments(), Use::of(call, user, pointer)) else {
                        continue;
                    };
                    let position = found_use.position;
                    let address = if user.is_store() { user.operand(0) } else { arguments[position] };
                    let bits = |varying: &HashSet<Value>| {
                        arguments.iter().zip(0..).map(|(&it, bit)| i64::from(changes_with(it, varying)) << bit).sum()
                    };
                    let is_rare =
                        |varying: &HashSet<Value>| equality_guards(&self.cfg, call).any(|it| varying.contains(&it));
                    let indexed: &Vec<_> =
                        indexed.get_or_init(|| self.loops.iter().map(|each| self.following(each)).collect());
                    let repeating = indexed.iter().filter(|it| !it.contains(&address) && !is_rare(it));
                    found.push(Use { varying: repeating.map(bits).collect(), ..found_use });
                }
            }
        }
        found.retain(|each| !each.varying.is_empty());
        found
    }

    /// What surely follows from a loop's index, through locals too.
    fn following(&self, natural: &NaturalLoop) -> HashSet<Value> {
        self.following_by(natural, |_, _| true)
    }

    /// Likewise, but only from an operand to a user that `passes` accepts.
    fn following_by(&self, natural: &NaturalLoop, passes: impl Fn(Value, Value) -> bool) -> HashSet<Value> {
        let is_inside = |user: &Value| self.loops[0].blocks.contains(&user.block());
        let mut pending = natural.header.phis();
        let mut found: HashSet<Value> = pending.iter().copied().collect();
        while let Some(value) = pending.pop() {
            let local = value.is_store().then(|| base_of(value.operand(1))).filter(|local| local.is_alloca());
            let users = value.users().into_iter().filter(|&user| passes(value, user));
            let next = users.chain(local.into_iter().flat_map(|local| Uses::of(local).reads));
            pending.extend(next.filter(|user| is_inside(user) && found.insert(*user)));
        }
        found
    }

    /// Gives each call in the loop a descriptor of its own, where it got one that was made ahead of the loop. The data's
    /// address is then used where the data is.
    pub fn describe_at_calls(&self, module: &Module, pointer: Value) {
        let is_ahead = |store: &Value| store.is_store() && store.operand(0) == pointer && !self.scope.holds(*store);
        for store in pointer.users().into_iter().filter(is_ahead) {
            let (descriptor, offset) = constant_offset(module, store.operand(1));
            let Some(bytes) = descriptor.is_alloca().then(|| alloca_bytes(module, descriptor)).flatten() else {
                continue;
            };
            let is_given = |call: &Value| offset == 0 && call.is_call() && self.scope.holds(*call);
            for call in descriptor.users().into_iter().filter(is_given).filter(|&call| !is_block_copy(call)) {
                let at = Builder::before(call);
                let own = at.local(descriptor.allocated_type()).aligned(8);
                at.call(module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[own]);
                at.copy_bytes(own, descriptor, Value::i64(bytes as i64), 8);
                at.store(pointer, own);
                call.replace_operand(descriptor, own);
            }
        }
    }

    fn may_follow(&self, later: Value, earlier: Value) -> bool {
        let leads_there = |next: Block| {
            self.scope.has(next) && Cfg::reachable(next, |block| !self.scope.has(block)).contains(&later.block())
        };
        later.block() == earlier.block() && earlier.comes_before(later)
            || earlier.block().successors().into_iter().any(leads_there)
    }

    /// Whether every iteration makes a store, if any does. An inner loop is taken to run alike in all of them.
    fn always_runs(&self, store: Value) -> bool {
        let decides = |&block: &Block| {
            let varies = |test: Value| self.varying.iter().any(|varying| varying.contains(&test));
            let reaches = |next: Block| {
                self.scope.has(next) && Cfg::reachable(next, |it| !self.scope.has(it)).contains(&store.block())
            };
            let is_passed_anyway =
                self.loops[self.loops.len() - 1].latches.iter().all(|&latch| self.cfg.dominates(store.block(), latch));
            !is_passed_anyway
                && block.terminator().branch_condition().is_some_and(varies)
                && block.successors().into_iter().any(reaches)
        };
        let is_fixed =
            written_address(store).is_some_and(|address| self.varying.iter().all(|it| !it.contains(&address)));
        is_fixed && !self.scope.blocks.iter().any(decides)
    }

    /// Gives each iteration a copy of the `bytes` that start `low` bytes from each of `pointers`.
    pub fn localise(&self, module: &Module, pointers: &[(Value, Value)], bytes: Value, is_wanted_after: bool) {
        self.localise_if(module, Value::bool(true), pointers, bytes, is_wanted_after);
    }

    /// Likewise where a condition holds. Elsewhere `bytes` must be 0.
    pub fn localise_if(
        &self,
        module: &Module,
        condition: Value,
        pointers: &[(Value, Value)],
        bytes: Value,
        is_wanted_after: bool,
    ) {
        let Some(ahead) = self.loops[0].way_in().map(|block| Builder::before(block.terminator())) else { return };
        let private = storage(&ahead, bytes);
        let is_read_outside = |&(pointer, _): &(Value, Value)| {
            let uses = Uses::of(pointer);
            uses.reads.iter().chain(&uses.escapes).any(|&user| !self.scope.holds(user))
        };
        let is_wanted_after = is_wanted_after || pointers.iter().any(is_read_outside);
        let start = Builder::before(self.scope.blocks[0].first_non_phi()).freeze(Value::null());
        let at = Builder::before(start);
        let mut stores = Vec::new();
        for &(pointer, low) in pointers {
            sink_offsets(pointer, &self.scope, &at);
            let uses = uses_of(pointer);
            let own = ahead.offset(private, ahead.sub(Value::i64(0), low));
            let own = if condition.is_constant() { own } else { ahead.select(condition, own, pointer) };
            let changes = uses.writes.iter().chain(&uses.escapes).filter(|&&user| self.scope.holds(user));
            stores.extend(
                changes
                    .flat_map(|&change| writers(change, pointer))
                    .map(|change| (change, pointer, own, self.always_runs(change))),
            );
            // The binder follows these to the components that they lead to.
            let is_handle = |read: &&Value| read.is_load() && read.ty().is_pointer() && self.scope.holds(**read);
            let handles: Vec<_> = uses
                .reads
                .iter()
                .filter(is_handle)
                .map(|&read| (read, constant_offset(module, read.operand(0))))
                .collect();
            self.scope.replace_uses(pointer, own);
            for (read, (_, offset)) in
                handles.into_iter().filter(|(_, (root, _))| *root == pointer && uses.escapes.is_empty())
            {
                read.set_operand(0, Builder::before(read).offset_by(pointer, offset));
            }
        }
        let (pointer, low) = pointers[0];
        at.move_before(self.scope.blocks[0].first_non_phi());
        at.call(module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[private]);
        let shared = at.offset(pointer, low);
        // An iteration uses none of it that another sets.
        at.copy_bytes(private, shared, bytes, 1).set_note(IDLE_LOAD, "");
        let has_calls = stores.iter().any(|&(change, ..)| change.is_call() && written_address(change).is_none());
        let initial = (is_wanted_after && has_calls).then(|| storage(&ahead, bytes));
        if let Some(initial) = initial {
            at.call(module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[initial]);
            at.copy_bytes(initial, private, bytes, 1);
        }
        for (change, pointer, own, always_runs) in stores.into_iter().filter(|_| is_wanted_after) {
            let at = Builder::after(change);
            let Some(address) = written_address(change) else {
                initial
                    .filter(|_| change.is_call())
                    .inspect(|&initial| copy_changes(&at, shared, private, initial, bytes));
                continue;
            };
            // What every iteration sets has a value afterwards only if there is just one.
            let is_due = if always_runs { self.is_first(&at) } else { Value::bool(true) };
            at.when(is_due, || {
                let target = rebased(&at, address, own, pointer);
                let copy = at.copy(change);
                copy.set_operand(usize::from(change.is_store()), target);
                // Where several iterations set it, it has no value afterwards.
                copy.set_note(IDLE_LOAD, "");
            });
        }
    }

    fn is_first(&self, at: &Builder) -> Value {
        let is_at_start = |natural: &NaturalLoop| {
            let counts = |phi: &Value| phi.ty() == Type::i64();
            let counter = natural.header.phis().into_iter().find(counts)?;
            Some(at.eq(counter, counter.incoming_from(natural.way_in()?)?))
        };
        self.loops.iter().filter_map(is_at_start).fold(Value::bool(true), |all, first| at.and(all, first))
    }
}

/// Counts the calls of Flang's library that only read the data, such as `index`, among the reads.
fn uses_of(pointer: Value) -> Uses {
    let mut uses = Uses::of(pointer);
    let is_read = |user: &mut Value| {
        user.is_call()
            && user.arguments().into_iter().all(|it| base_of(it) != pointer || only_reads(*user, it))
            && user.arguments().into_iter().any(|it| base_of(it) == pointer)
    };
    uses.reads.extend(uses.escapes.extract_if(.., is_read));
    uses
}

/// The instruction itself, unless it puts the address in a descriptor. Then the calls that may write through that.
pub(super) fn writers(change: Value, pointer: Value) -> Vec<Value> {
    if !change.is_store() || !roots_of(change.operand(0)).contains(&pointer) {
        return vec![change];
    }
    let descriptor = base_of(change.operand(1));
    Uses::of(descriptor).escapes.into_iter().filter(|&call| call.is_call() && !only_reads(call, descriptor)).collect()
}

/// Hands on only the bytes that a call has changed, since other iterations may have set the rest.
fn copy_changes(at: &Builder, shared: Value, private: Value, initial: Value, bytes: Value) {
    at.for_range(Value::i64(0), bytes, Value::i64(1), |index| {
        let [now, before] = [private, initial].map(|each| at.load(Type::i8(), at.offset(each, index)));
        at.when(at.ne(now, before), || at.store(now, at.offset(shared, index)).set_note(IDLE_LOAD, ""));
    });
}

fn may_overlap(module: &Module, read: Value, write: Value) -> bool {
    let place = |access: Value| {
        let (address, ty) = access.accessed()?;
        let (root, offset) = constant_offset(module, address);
        Some((root, offset..offset + module.size_of(ty) as i64))
    };
    place(read).zip(place(write)).is_none_or(|((root, read), (other, written))| {
        root != other || read.start < written.end && written.start < read.end
    })
}

/// The address that is as far from `new` as this one is from `old`.
fn rebased(at: &Builder, address: Value, old: Value, new: Value) -> Value {
    if address == old {
        return new;
    } else if !address.is_gep() {
        return at.offset(new, at.distance(address, old));
    }
    let base = rebased(at, address.operand(0), old, new);
    let copy = at.copy(address);
    copy.set_operand(0, base);
    copy
}
