//! OpenMP's directives in the functions that a `target` construct calls.
//!
//! The host needs those functions too, so the host compiler has turned their directives into calls of libomp. Once
//! they are inlined, each such call is answered for the threads that run it.

use super::fork::Ends;
use super::{DEFAULT_THREADS, Team, Threads, clamp, is_on_cpu, locks, note, phases};
use crate::code::markers::Fragment;
use crate::outline::inline;
use crate::{Unit, span_of};
use gangway_directives::{Diagnostic, Span};
use gangway_front::marker;
use gangway_front::table::Kind;
use gangway_llvm::{Builder, Module, Position, Type, Value};
use std::collections::HashSet;

pub const PREFIX: &str = "__kmpc_";

fn entry(call: Value) -> Option<String> {
    call.callee()?.name().strip_prefix(PREFIX).map(str::to_owned)
}

impl Threads {
    pub fn adopt_called(&mut self, unit: &Unit, span: &Span, kernel: Fragment) -> Result<(), Diagnostic> {
        const DEEPEST: usize = 16;
        let calls = |prefix: &str| -> Vec<Value> {
            kernel.scope().instructions().into_iter().filter(|each| each.calls(prefix)).collect()
        };
        if unit.module.function("__kmpc_global_thread_num").is_none()
            && unit.module.function("__kmpc_fork_call").is_none()
        {
            return Ok(());
        }
        for _ in 0..DEEPEST {
            let mut forks = calls("__kmpc_fork_call");
            forks.retain(|&call| entry(call).as_deref() == Some("fork_call"));
            if forks.is_empty() {
                break;
            }
            forks.into_iter().for_each(|call| self.fork_called(unit, call));
            inline::callees(unit, span, || kernel.scope())?;
        }
        // A loop is paired with its end, so those go last.
        let (ends, others): (Vec<Value>, _) =
            calls(PREFIX).into_iter().partition(|it| it.calls("__kmpc_for_static_fini"));
        let pairs: Vec<_> = others.into_iter().map(|call| (call, end_of_loop(call))).collect();
        for (call, end) in pairs {
            self.stand_in_for_libomp(unit.module, call, end).ok_or_else(|| {
                let message = "this OpenMP directive is not supported in a function that a target region calls";
                Diagnostic::error(span_of(call, span), message)
            })?;
        }
        ends.into_iter().for_each(Value::erase);
        Ok(())
    }

    fn fork_called(&mut self, unit: &Unit, call: Value) {
        let (module, at) = (unit.module, Builder::before(call));
        let Some(outlined) = call.operand(2).as_function() else { return };
        let is_own = |&index: &usize| {
            let construct = &unit.table.constructs[index];
            matches!(construct.kind, Kind::HostParallel)
                && construct.span.line == call.line()
                && !self.spread.contains_key(&(index + 1))
        };
        let construct =
            (0..unit.table.constructs.len()).find(is_own).filter(|_| self.around(call).is_none()).map(|it| it + 1);
        let pushed =
            std::iter::successors(call.previous(), |each| each.previous()).take_while(|it| !it.calls("__kmpc_fork"));
        let asked = pushed
            .filter(|each| each.calls("__kmpc_push_num_threads"))
            .map(|push| at.sext(push.operand(2), Type::i64()));
        let asked =
            asked.take(1).chain(self.limit).map(|count| clamp(&at, count)).reduce(|one, other| at.umin(one, other));
        let count = asked.unwrap_or_else(|| self.default_count(module, &at));
        let ends = Ends { start: at.freeze(Value::null()), finish: Builder::after(call).freeze(Value::null()) };
        ends.start.copy_location_from(call);
        let (mut thread, mut threads) = (Value::i64(0), Value::i64(1));
        if let Some(construct) = construct {
            phases::note_capacity(
                module,
                &Builder::before(ends.start),
                construct,
                asked.unwrap_or(Value::i64(DEFAULT_THREADS)),
            );
            (thread, threads) = (ends.repeat(count), count);
            let arguments = [Value::i64(construct as i64), Value::i64(0), Value::null()];
            note(module, &Builder::before(ends.start), marker::BODY, Type::void(), &arguments);
            self.spread.insert(construct, false);
        }
        let code = Fragment::between(ends.start, Some(ends.finish));
        let at = Builder::before(call);
        let identity = at.local(Type::i32());
        at.store(Value::i32(0), identity);
        outlined.remove_attribute(Position::Function, "noinline");
        at.call(outlined, &[&[identity, identity], &call.arguments()[3..]].concat()).copy_location_from(call);
        call.erase();
        let construct = construct.unwrap_or(usize::MAX);
        self.teams.push(Team { construct, code, thread, threads, has_barriers: false, is_called: true });
    }

    /// `None` if the call has no meaning on a device.
    fn stand_in_for_libomp(&mut self, module: &Module, call: Value, end: Option<Value>) -> Option<()> {
        let (name, at) = (entry(call)?, Builder::before(call));
        let team = self.around(call).map(|team| &self.teams[team]);
        let (thread, threads) = team.map_or((Value::i64(0), Value::i64(1)), |team| (team.thread, team.threads));
        let is_thread = |number: Value| at.zext(at.eq(thread, at.sext(number, Type::i64())), Type::i32());
        let named_lock = || locks::named(module, &critical_name(call.operand(2)));
        let mut result = Value::i32(0);
        match &name[..] {
            "global_thread_num" | "push_num_threads" | "push_proc_bind" | "end_single" | "end_master"
            | "end_masked" => {}
            "dispatch_deinit" | "omp_taskwait" | "omp_taskyield" => {}
            "serialized_parallel" | "end_serialized_parallel" if team.is_none() => {}
            "barrier" => self.barrier_at(module, Some(call)),
            "flush" => _ = at.fence(),
            "single" | "master" => result = is_thread(Value::i32(0)),
            "masked" => result = is_thread(call.operand(2)),
            "critical" | "critical_with_hint" => locks::acquire(call, named_lock()),
            "end_critical" => locks::release(call, named_lock()),
            // The answer chooses between the code that uses atomics and the code that needs a lock.
            "reduce" | "reduce_nowait" if reduces_atomically(call) => result = Value::i32(2),
            "reduce" | "reduce_nowait" => {
                locks::acquire(call, locks::named(module, "reduction"));
                result = Value::i32(1);
            }
            "end_reduce" | "end_reduce_nowait" if reduces_atomically(call) => {}
            "end_reduce" | "end_reduce_nowait" => locks::release(call, locks::named(module, "reduction")),
            _ if name.starts_with("for_static_init_") => deal_statically(module, call, end?, (thread, threads))?,
            _ if name.starts_with("dispatch_init_") => deal_in_chunks(call, (thread, threads))?,
            // Its loop's start has answered it.
            _ if name.starts_with("dispatch_next_") && !call.is_used() => {}
            _ => return None,
        }
        if call.ty().is_void() {
            call.erase()
        } else {
            call.replace_and_erase(result)
        }
        Some(())
    }
}

/// The name in `.gomp_critical_user_NAME.var`.
fn critical_name(lock: Value) -> String {
    lock.name().trim_start_matches(".gomp_critical_user_").trim_end_matches(".var").to_ascii_lowercase()
}

fn reduces_atomically(call: Value) -> bool {
    const HAS_ATOMIC_CODE: i64 = 0x10;
    call.operand(0)
        .initialiser()
        .and_then(|place| place.operand(1).as_int())
        .is_some_and(|it| it & HAS_ATOMIC_CODE != 0)
}

/// The first call named `closing` that follows a call, past the loops that start and end between.
fn matching(start: Value, opening: &str, closing: &str) -> Option<Value> {
    let (mut seen, mut pending) = (HashSet::new(), vec![(start.next()?, 0)]);
    while let Some((instruction, depth)) = pending.pop() {
        let depth = depth + i32::from(instruction.calls(opening)) - i32::from(instruction.calls(closing));
        match instruction.next() {
            _ if depth < 0 => return Some(instruction),
            Some(next) => pending.push((next, depth)),
            None => {
                let successors = instruction.block().successors().into_iter().filter(|&block| seen.insert(block));
                pending.extend(successors.map(|block| (block.first_non_phi(), depth)));
            }
        }
    }
    None
}

fn end_of_loop(call: Value) -> Option<Value> {
    const START: &str = "__kmpc_for_static_init";
    call.calls(START).then(|| matching(call, START, "__kmpc_for_static_fini")).flatten()
}

/// The bounds of a loop, which libomp narrows in place. Both compilers number the iterations one by one.
struct Bounds {
    ty: Type,
    first: Value,
    count: Value,
}

impl Bounds {
    fn new(at: &Builder, lower: Value, upper: Value) -> Self {
        let count = at.add(at.sub(upper, lower), lower.ty().constant(1));
        Self { ty: lower.ty(), first: lower, count: at.zext(count, Type::i64()) }
    }

    /// Stores the `chunk` iterations from `start` on, as far as there are any.
    fn narrow(&self, at: &Builder, (start, chunk): (Value, Value), [lower, upper]: [Value; 2]) -> Value {
        let end = at.umin(at.add(start, chunk), self.count);
        let iteration = |index: Value| at.add(self.first, at.zext(index, self.ty));
        at.store(iteration(at.umin(start, self.count)), lower);
        at.store(iteration(at.sub(end, Value::i64(1))), upper);
        at.and(at.ult(start, end), at.eq(end, self.count))
    }
}

fn deal_statically(module: &Module, call: Value, end: Value, (thread, threads): (Value, Value)) -> Option<()> {
    const CHUNKED: i64 = 33;
    const EVEN: i64 = 34;
    /// What `distribute` adds to either.
    const AMONG_TEAMS: i64 = 58;
    const KIND_BITS: i64 = 0xff;
    let ([_, _, kind, is_last, lower, upper, stride, _, chunk], at) =
        (call.arguments().try_into().ok()?, Builder::before(call));
    let (one, ty) = (Value::i64(1), Value::ty(chunk));
    let bounds = Bounds::new(&at, at.load(ty, lower), at.load(ty, upper));
    let ask = |name: &str| at.zext(at.call_named(module, name, Type::i32(), &[]), Type::i64());
    let (kind, is_for_threads, (thread, threads)) = match kind.as_int()? & KIND_BITS {
        kind @ (CHUNKED | EVEN) => (kind, true, (thread, threads)),
        kind => (kind - AMONG_TEAMS, false, (ask("omp_get_team_num"), ask("omp_get_num_teams"))),
    };
    match kind {
        // The compiler's own loop goes from chunk to chunk.
        CHUNKED => {
            let chunk = at.smax(at.sext(chunk, Type::i64()), one);
            bounds.narrow(&at, (at.mul(thread, chunk), chunk), [lower, upper]);
            at.store(at.zext(at.mul(threads, chunk), ty), stride);
            let owner = at.urem(at.udiv(at.sub(bounds.count, one), chunk), threads);
            at.store(at.zext(at.eq(owner, thread), Type::i32()), is_last);
        }
        // On a GPU neighbouring threads should touch neighbouring memory, so the loop is run for each iteration.
        EVEN => {
            let chunk = at.select(
                if is_for_threads { is_on_cpu(module, &at) } else { Value::bool(true) },
                at.smax(at.div_ceil(bounds.count, threads), one),
                one,
            );
            let next = at.local(Type::i64());
            at.store(at.mul(thread, chunk), next);
            let (again, at) = (call.split_before(), Builder::before(call));
            let start = at.load(Type::i64(), next);
            at.store(at.zext(bounds.narrow(&at, (start, chunk), [lower, upper]), Type::i32()), is_last);
            let last = Builder::before(end).freeze(Value::null());
            let (done, at) = (end.split_before(), Builder::before(last));
            let (following, old) = (at.add(start, at.mul(threads, chunk)), last.block().terminator());
            at.store(following, next);
            Builder::before(old).branch(at.ult(following, bounds.count), again, done);
            old.erase();
        }
        _ => return None,
    }
    Some(())
}

/// Dealing chunks round is one of the ways in which a dynamic schedule may turn out.
fn deal_in_chunks(call: Value, (thread, threads): (Value, Value)) -> Option<()> {
    const ORDERED: i64 = 64;
    let [_, _, kind, lower, upper, _, chunk] = call.arguments().try_into().ok()?;
    let request = matching(call, "__kmpc_dispatch_init", "__kmpc_dispatch_next")
        .filter(|_| kind.as_int().is_some_and(|it| it & ORDERED == 0))?;
    let at = Builder::before(call);
    let (bounds, chunk) = (Bounds::new(&at, lower, upper), at.smax(at.sext(chunk, Type::i64()), Value::i64(1)));
    let next = at.local(Type::i64());
    at.store(at.mul(thread, chunk), next);

    let at = Builder::before(request);
    let start = at.load(Type::i64(), next);
    let has_more = at.ult(start, bounds.count);
    at.when(has_more, || {
        let is_last = bounds.narrow(&at, (start, chunk), [request.operand(3), request.operand(4)]);
        at.store(at.zext(is_last, Type::i32()), request.operand(2));
        at.store(at.add(start, at.mul(threads, chunk)), next);
    });
    request.replace_all_uses(at.zext(has_more, Type::i32()));
    Some(())
}
