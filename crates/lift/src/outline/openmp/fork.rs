//! Building the loops over teams and threads, and what `for`, `single` and `barrier` mean inside them.

use super::inquiries::{self, Subject};
use super::{DEFAULT_THREADS, Team, Threads, clamp, copies, locks, operand_of, phases, reducers, worksharing};
use crate::Unit;
use crate::code::markers::{Fragment, Marks};
use crate::code::memory::is_lifetime_marker;
use crate::code::model::Directive;
use crate::flang::do_variables;
use crate::outline::extract;
use crate::outline::privatise::Privatiser;
use gangway_directives::{Diagnostic, Dialect};
use gangway_front::marker;
use gangway_front::table::{Block, Construct, Kind, Loop, LoopMode, Meaning, Sharing};
use gangway_llvm::{Builder, Module, Type, Value};
use std::collections::BTreeMap;

/// The first and the last instruction of what one thread does for a construct. Both are stand-ins.
#[derive(Clone, Copy)]
pub struct Ends {
    pub start: Value,
    pub finish: Value,
}

impl Threads {
    /// Takes over the constructs in `code` that need numbered threads, and leaves in `inner` the loops that remain.
    pub fn fork(
        privatiser: &mut Privatiser,
        directive: &Directive,
        code: Fragment,
        inner: &mut Vec<Marks>,
    ) -> Result<Self, Diagnostic> {
        let unit = privatiser.unit;
        let target = &unit.table.constructs[directive.construct];
        if target.dialect != Dialect::OpenMp {
            return Ok(Self::default());
        }
        let has = |meaning| operand_of(unit, directive, meaning).is_some();
        let has_one_team = target.operands.iter().any(|o| o.meaning == Meaning::NumGangs(0) && o.text.is_empty());
        let mut threads = Self {
            limit: operand_of(unit, directive, Meaning::ThreadLimit),
            is_unsized: has_one_team && !has(Meaning::VectorLength),
            ..Self::default()
        };
        let is_one = |meaning| operand_of(unit, directive, meaning).is_some_and(|size| size.as_int() == Some(1));
        let counts_teams = is_one(Meaning::NumGangs(0)) && !has_one_team
            || inquiries::are_made(code.scope().instructions(), Subject::Teams);
        let constructs = || inner.iter().map(|marks| &unit.table.constructs[marks.construct]);
        // Threads that talk to each other must be there to do so.
        let talk = constructs().any(|it| matches!(it.kind, Kind::Fence | Kind::Block(Block { lock: Some(_), .. })));
        if constructs().flat_map(|it| &it.items).any(|item| item.identifier.is_some()) {
            let at = Builder::before(code.entry.first_non_phi());
            let lock = *threads.team_lock.insert(at.local(Type::i32()));
            at.store(Value::i32(0), lock);
            phases::pin(unit.module, &at, lock);
        }
        let mut remaining = Vec::new();
        for marks in std::mem::take(inner) {
            let construct = &unit.table.constructs[marks.construct];
            match &construct.kind {
                Kind::Barrier => threads.barrier_at(unit.module, marks.begin),
                Kind::Single { barrier } => threads.single(privatiser, &marks, *barrier)?,
                Kind::Fence => marks.begin.into_iter().for_each(|begin| _ = Builder::before(begin).fence()),
                Kind::Block(block) => threads.block(privatiser, &marks, block, code)?,
                Kind::Loop(nest @ Loop { sharing: Some(sharing), .. })
                    if sharing.is_region
                        || sharing.joins_team
                        || nest.default.is_some()
                        || sharing.teams && counts_teams
                        || sharing.forks
                            && (talk || is_one(Meaning::ThreadLimit) || counts_threads(unit, target, &marks))
                        || copies::are_needed(privatiser, &marks)? =>
                {
                    remaining.push(threads.spread(privatiser, marks, nest, *sharing)?);
                    continue;
                }
                _ => {}
            }
            remaining.push(if matches!(construct.kind, Kind::Loop(_)) { marks } else { without_items(marks) });
        }
        *inner = remaining;
        if unit.is_fortran() && !threads.teams.is_empty() {
            let variables = do_variables::of_inner_loops(code);
            for team in &threads.teams {
                copies::of_do_variables(Fragment { exit: Some(team.thread.block()), ..team.code }, &variables);
            }
        }
        Ok(threads)
    }

    pub(super) fn barrier_at(&mut self, module: &Module, place: Option<Value>) {
        let Some((place, team)) = place.and_then(|place| Some((place, self.around(place)?))) else { return };
        let team = &mut self.teams[team];
        if team.threads.as_int() != Some(1) && !leads_straight_out(place, team.code) {
            team.has_barriers = true;
            phases::insert_barrier(module, &Builder::before(place), team.construct);
        }
    }

    fn single(&mut self, privatiser: &mut Privatiser, marks: &Marks, has_barrier: bool) -> Result<(), Diagnostic> {
        let ends = Ends::of(privatiser.unit, marks)?;
        let thread = self.around(ends.start).map(|team| self.teams[team].thread);
        match operand(&privatiser.unit.table.constructs[marks.construct], marks, Meaning::Filter) {
            Some(chosen) => {
                ends.skip_unless_zero(Builder::before(ends.start).sub(thread.unwrap_or(Value::i64(0)), chosen))
            }
            None => thread.into_iter().for_each(|thread| ends.skip_unless_zero(thread)),
        }
        copies::make(privatiser, marks, ends, copies::Results::none(marks))?;
        self.barrier_at(privatiser.unit.module, marks.ends.first().copied().filter(|_| has_barrier));
        Ok(())
    }

    /// `kernel` is the whole construct's code.
    fn block(
        &mut self,
        privatiser: &mut Privatiser,
        marks: &Marks,
        block: &Block,
        kernel: Fragment,
    ) -> Result<(), Diagnostic> {
        let (module, ends) = (privatiser.unit.module, Ends::of(privatiser.unit, marks)?);
        if let Some(lock) = block.lock.as_ref().map(|name| locks::named(module, name)) {
            locks::acquire(ends.start, lock);
            locks::release(ends.finish, lock);
            return Ok(());
        }
        let team = self.around(ends.start).map(|team| &self.teams[team]);
        let mut results = copies::Results::none(marks);
        results.construct = team.map_or(marks.construct, |team| team.construct);
        results.leave_kernel = team.is_none();
        results.levels = self.levels(module, None, team.is_some());
        results.thread_code = Some(team.map_or(kernel, |team| team.code));
        copies::make(privatiser, marks, ends, results)?;
        self.barrier_at(module, marks.ends.first().copied().filter(|_| block.ends_in_barrier));
        Ok(())
    }

    fn levels(&self, module: &Module, team: Option<Ends>, has_threads: bool) -> Option<reducers::Levels> {
        self.team_lock
            .map(|own| reducers::Levels { team, lock: if has_threads { own } else { locks::named(module, "") } })
    }

    /// Gives the markers of the loops that it builds.
    fn spread(
        &mut self,
        privatiser: &mut Privatiser,
        marks: Marks,
        nest: &Loop,
        sharing: Sharing,
    ) -> Result<Marks, Diagnostic> {
        let (unit, id) = (privatiser.unit, marks.construct);
        let (module, construct, ends) = (unit.module, &unit.table.constructs[id], Ends::of(unit, &marks)?);
        let (outside, alone) = (Builder::before(marks.begin.unwrap_or(ends.start)), (Value::i64(0), Value::i64(1)));
        let joined = self.around(ends.start).filter(|_| sharing.joins_team).map(|team| &self.teams[team]);
        let (mut team, mut thread) = (alone, joined.map_or(alone, |team| (team.thread, team.threads)));
        let mut results = copies::Results::none(&marks);
        results.construct = joined.map_or(id, |team| team.construct);
        results.leave_kernel = sharing.teams;

        let mut bodies = BTreeMap::new();
        let mut repeat = |count: Value| {
            let (number, depth) = (ends.repeat(count), bodies.len());
            let arguments = [Value::i64(id as i64), Value::i64(depth as i64), Value::null()];
            bodies
                .insert(depth, Builder::before(ends.start).call_named(module, marker::BODY, Type::void(), &arguments));
            (number, count)
        };
        if sharing.teams {
            team = repeat(outside.zext(outside.call_named(module, "omp_get_num_teams", Type::i32(), &[]), Type::i64()));
        }
        let has_both = sharing.teams && sharing.forks && self.team_lock.is_some();
        results.levels = self.levels(module, has_both.then(|| ends.widened()), sharing.forks || !sharing.teams);
        if sharing.forks {
            let count = self.thread_count(unit, &outside, &marks, nest);
            thread = repeat(count);
        }
        if !bodies.is_empty() {
            self.spread.insert(id, sharing.teams);
        }
        let is_dealt = (sharing.teams || sharing.forks || sharing.joins_team) && !has_one_thread(nest);
        if is_dealt && !sharing.is_region {
            let chunk = |meaning| operand(construct, &marks, meaning);
            let shares = [(team, chunk(Meaning::TeamChunk)), (thread, chunk(Meaning::ThreadChunk))];
            results.is_last = worksharing::ask(unit, &marks, ends, shares);
        }
        let first = Builder::before(ends.start).freeze(Value::null());
        let code = copies::make(privatiser, &marks, ends, results)?;
        if copies::are_read_and_replaced(construct)? && sharing.joins_team {
            self.barrier_at(module, Some(ends.start));
        }
        worksharing::mark_loops(unit, &marks, code, is_dealt);
        if sharing.forks {
            let code = Fragment { entry: first.split_before(), ..code };
            self.teams.push(Team {
                construct: id,
                code,
                thread: thread.0,
                threads: thread.1,
                has_barriers: false,
                is_called: false,
            });
        }
        self.barrier_at(module, marks.ends.first().copied().filter(|_| sharing.joins_team && sharing.ends_in_barrier));
        Ok(Marks { bodies, ..without_items(marks) })
    }

    fn thread_count(&self, unit: &Unit, at: &Builder, marks: &Marks, nest: &Loop) -> Value {
        let (construct, one) = (&unit.table.constructs[marks.construct], Value::i64(1));
        if has_one_thread(nest) {
            return one;
        }
        let asked = [operand(construct, marks, Meaning::Threads), self.limit].into_iter().flatten();
        let asked = asked.map(|count| clamp(at, count)).reduce(|one, other| at.umin(one, other));
        phases::note_capacity(unit.module, at, marks.construct, asked.unwrap_or(Value::i64(DEFAULT_THREADS)));
        let count = asked.unwrap_or_else(|| self.default_count(unit.module, at));
        operand(construct, marks, Meaning::ThreadsIf).map_or(count, |holds| at.select(at.is_nonzero(holds), count, one))
    }
}

fn has_one_thread(nest: &Loop) -> bool {
    matches!(nest.gpu.mode, Some(LoopMode::Seq | LoopMode::Auto))
}

fn without_items(marks: Marks) -> Marks {
    marks.item_calls().for_each(Value::erase);
    Marks { items: BTreeMap::new(), objects: BTreeMap::new(), ..marks }
}

fn operand(construct: &Construct, marks: &Marks, meaning: Meaning) -> Option<Value> {
    let index = construct.operands.iter().position(|operand| operand.meaning == meaning)?;
    Some(marks.operands.get(&index)?.operand(2))
}

/// Whether the program asks about a loop's threads, or may count on there being only one.
fn counts_threads(unit: &Unit, target: &Construct, marks: &Marks) -> bool {
    let construct = &unit.table.constructs[marks.construct];
    let condition = |construct: &Construct, meaning| {
        construct.operands.iter().find(|operand| operand.meaning == meaning).map(|operand| operand.text.clone())
    };
    // Where the same condition keeps the construct on the host, one thread runs it anyway.
    let is_conditional =
        condition(construct, Meaning::ThreadsIf).is_some_and(|own| Some(own) != condition(target, Meaning::If));
    let asks = |begin| {
        let code = Fragment::between(begin, marks.ends.first().copied());
        inquiries::are_made(code.scope().instructions(), Subject::Threads)
    };
    is_conditional
        || operand(construct, marks, Meaning::Threads).is_some_and(|count| count.as_int() == Some(1))
        || marks.begin.is_some_and(asks)
}

/// Whether a thread does nothing more between an instruction and the end of its team's code, where all meet anyway.
fn leads_straight_out(mut instruction: Value, code: Fragment) -> bool {
    const LONGEST_EPILOGUE: usize = 64;
    for _ in 0..LONGEST_EPILOGUE {
        let is_idle = instruction.calls(marker::END) || is_lifetime_marker(instruction);
        instruction = match (instruction.next(), &instruction.block().successors()[..]) {
            (Some(next), _) if is_idle => next,
            (None, &[next]) if Some(next) == code.exit => return true,
            (None, &[next]) => next.first_non_phi(),
            _ => break,
        };
    }
    false
}

impl Ends {
    fn of(unit: &Unit, marks: &Marks) -> Result<Self, Diagnostic> {
        let construct = &unit.table.constructs[marks.construct];
        let refusal = || {
            let message = format!("control may enter and leave a `{}` construct only at its ends", construct.name);
            Diagnostic::error(construct.span.clone(), message)
        };
        let (Some(begin), &[end]) = (marks.begin, &marks.ends[..]) else { return Err(refusal()) };
        let fragment = Fragment::between(begin, Some(end));
        if !extract::isolate(fragment) || !extract::seal(unit.module, fragment) {
            return Err(refusal());
        }
        let ends = Self {
            start: Builder::after(begin).freeze(Value::null()),
            finish: Builder::before(end).freeze(Value::null()),
        };
        ends.start.copy_location_from(begin);
        Ok(ends)
    }

    /// Ends that stay outside whatever is next built around these.
    fn widened(self) -> Self {
        let start = Builder::before(self.start).freeze(Value::null());
        start.copy_location_from(self.start);
        Self { start, finish: Builder::after(self.finish).freeze(Value::null()) }
    }

    /// Makes the code the body of a loop, and gives the loop's counter.
    pub(super) fn repeat(self, count: Value) -> Value {
        let (before, function) = (self.start.block(), self.start.block().function());
        let [body, after] = self.split();
        let [header, latch] = [(); 2].map(|()| function.append_block());
        before.jump_to(header);
        self.finish.block().jump_to(latch);
        let at = Builder::at_end(header);
        let counter = at.phi(Type::i64(), &[(Value::i64(0), before)]);
        at.branch(at.slt(counter, count), body, after).copy_location_from(self.start);
        at.move_to_end(latch);
        counter.add_incoming(at.add(counter, Value::i64(1)).with_no_signed_wrap(true), latch);
        at.jump(header).copy_location_from(self.start);
        counter
    }

    fn skip_unless_zero(self, number: Value) {
        let before = self.start.block();
        let [body, after] = self.split();
        let old = before.terminator();
        let at = Builder::before(old);
        at.branch(at.is_nonzero(number), after, body);
        old.erase();
    }

    /// The block that starts the code, and the one that follows it.
    fn split(self) -> [gangway_llvm::Block; 2] {
        let fragment = Fragment::between(self.finish, None);
        [self.start.split_before(), fragment.entry]
    }
}
