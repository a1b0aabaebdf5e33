//! What OpenMP has and OpenACC lacks: numbered teams and threads, barriers, and target tasks.
//!
//! Where a program cannot tell which thread runs an iteration, a loop is lifted like OpenACC's. Elsewhere the teams
//! and the threads become parallel loops of their own, whose counters are the numbers that the program asks for, and
//! the program's loop runs sequentially over one thread's share. So any number of threads is right on any device.
//!
//! [`fork`] builds those loops and [`copies`] gives them their variables, while all is still in memory. Once values
//! are in registers, [`deal`] narrows the program's loops and [`phases`] cuts regions at their barriers.

mod called;
mod copies;
mod fork;
mod inquiries;
mod locks;
mod phases;
mod reducers;
pub mod tasks;
pub mod team_variables;
mod worksharing;

use crate::Unit;
use crate::code::hoist::Hoister;
use crate::code::markers::{self, Fragment};
use crate::code::model::{Body, Directive};
use gangway_abi::ABSENT;
use gangway_directives::{Diagnostic, Span};
use gangway_front::table::{LoopClauses, Meaning};
use gangway_ir as ir;
use gangway_llvm::{Builder, Function, Module, Type, Value};
pub use inquiries::prepare_file;
use std::collections::HashMap;

/// How many threads a team has on a GPU if no clause says. On a CPU it has one.
const DEFAULT_THREADS: i64 = 128;
const MAX_THREADS: i64 = 1024;

/// The threads that a `parallel` construct starts.
struct Team {
    construct: usize,
    /// What each of them runs.
    code: Fragment,
    thread: Value,
    threads: Value,
    has_barriers: bool,
    /// Its directive is in a function that the construct calls.
    is_called: bool,
}

/// What is known of one `target` construct's teams and threads.
#[derive(Default)]
pub struct Threads {
    /// Each before those inside it.
    teams: Vec<Team>,
    /// For each construct that was given loops of its own: whether the first is over teams.
    spread: HashMap<usize, bool>,
    /// The `thread_limit` clause.
    limit: Option<Value>,
    /// The construct has no `teams`, and names no number of threads.
    is_unsized: bool,
    /// What the threads of a team hold while they combine declared reductions.
    team_lock: Option<Value>,
}

impl Threads {
    /// Whether the program cannot tell which thread runs an iteration.
    pub fn are_unseen(&self) -> bool {
        self.spread.is_empty()
    }

    /// Narrows loops to a thread's share and cuts regions at their barriers, in a body whose values are in registers.
    pub fn share_work(&self, unit: &Unit, body: &Body, span: &Span) -> Result<(), Diagnostic> {
        if self.spread.is_empty() {
            return Ok(());
        }
        let hoister = Hoister::for_body(unit.module, body);
        worksharing::all(unit, body.function, &hoister, span)?;
        self.teams.iter().try_for_each(|team| phases::cut(unit, body.function, &hoister, team.construct))
    }

    /// Gives the loops over teams and threads their levels. `places` has the construct and depth of each loop. Returns
    /// a number of gangs that overrides the construct's.
    pub fn settle(
        &self,
        body: Function,
        plan: &mut ir::Kernel,
        places: &[Option<(usize, usize)>],
    ) -> Option<(Meaning, Value)> {
        if self.spread.is_empty() {
            return self.is_unsized.then(|| use_all_gangs(plan))?;
        }
        phases::unpin(body);
        (plan.single_nest, plan.has_teams) = (false, true);
        for (each, place) in plan.loops.iter_mut().zip(places) {
            let over_teams = place.and_then(|(construct, depth)| Some(*self.spread.get(&construct)? && depth == 0));
            if let Some(over_teams) = over_teams {
                let (gang, worker) = (over_teams.then_some(1), each.gpu.worker && !over_teams);
                each.gpu = LoopClauses { gang, worker, vector: !over_teams && !worker, depth: 1, ..Default::default() };
                each.cpu = each.gpu.clone();
                (each.depth_in_directive, each.perfectly_nested) = (0, false);
            }
            // A team's number is its gang's, so a gang runs one team.
            each.writes_gang_storage |= each.gpu.gang.is_some();
        }
        None
    }

    /// The team whose threads run an instruction.
    fn around(&self, instruction: Value) -> Option<usize> {
        self.teams.iter().rposition(|team| team.code.scope().holds(instruction))
    }

    /// How many threads a `parallel` construct with no `num_threads` starts.
    fn default_count(&self, module: &Module, at: &Builder) -> Value {
        match self.limit {
            Some(limit) => clamp(at, limit),
            None => at.select(is_on_cpu(module, at), Value::i64(1), Value::i64(DEFAULT_THREADS)),
        }
    }
}

/// A `target` that is one parallel loop has one team, but nothing in it could tell that more gangs share the loop.
fn use_all_gangs(plan: &mut ir::Kernel) -> Option<(Meaning, Value)> {
    let root = plan.loops.first_mut().filter(|root| plan.single_nest && !root.writes_gang_storage)?;
    (root.gpu.gang, root.cpu.gang) = (Some(1), Some(1));
    Some((Meaning::NumGangs(0), Value::i64(ABSENT)))
}

/// The value of a host directive's operand.
pub(crate) fn operand_of(unit: &Unit, directive: &Directive, meaning: Meaning) -> Option<Value> {
    let index = unit.table.constructs[directive.construct].operands.iter().position(|each| each.meaning == meaning)?;
    Some(directive.operands[index]).filter(|call| call.is_call()).map(|call| call.operand(2))
}

fn clamp(at: &Builder, threads: Value) -> Value {
    at.umin(at.smax(threads, Value::i64(1)), Value::i64(MAX_THREADS))
}

fn is_on_cpu(module: &Module, at: &Builder) -> Value {
    const ACC_DEVICE_HOST: i32 = 2;
    at.is_nonzero(at.call_named(module, "acc_on_device", Type::i32(), &[Value::i32(ACC_DEVICE_HOST)]))
}

/// A call that only carries values from one step to a later one.
fn note(module: &Module, at: &Builder, name: &str, result: Type, values: &[Value]) -> Value {
    let call = at.call_named(module, name, result, values);
    call.callee().into_iter().for_each(markers::touch_no_program_memory);
    call
}

/// The calls of `name` whose first argument is this construct.
fn notes(body: Function, name: &str, construct: usize) -> Vec<Value> {
    let is_wanted = |call: &Value| call.calls(name) && call.operand(0).as_int() == Some(construct as i64);
    body.instructions().into_iter().filter(is_wanted).collect()
}
