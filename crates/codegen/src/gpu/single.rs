//! Making one thread of a team do what the source does once.

use super::Teams;
use super::storage::Placed;
use super::team::{Team, position};
use gangway_directives::Level;
use gangway_inspect::Unit;
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::memory::{roots_of, written_address};
use gangway_inspect::code::model::RACING;
use gangway_link::{is_pure_library_function, neutral};
use gangway_llvm::{Builder, Function, Value};

/// Which of a team's threads run an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runners {
    Leader,
    /// For a vector routine, where the gang has several workers.
    FirstWorker,
    /// For a routine that shares its work among them itself.
    All,
}

/// To OpenMP, threads that run the same code together are one thread.
pub fn answer_as_one_thread(function: Function, teams: &Teams) {
    let team_of = teams.by_block();
    for call in function.instructions().into_iter().filter(|each| team_of(each.block()) != Team::Lane) {
        for (inquiry, answer) in [("omp_get_thread_num", 0), ("omp_get_num_threads", 1)] {
            if call.calls(inquiry) && call.ty().is_int() {
                call.replace_all_uses(call.ty().constant(answer));
            }
        }
    }
}

pub fn guard_effects(unit: &Unit, function: Function, teams: &Teams, placed: &Placed) {
    let (module, team_of) = (unit.module, teams.by_block());
    let mut guarded: Vec<Guarded> = Vec::new();
    for block in function.blocks() {
        // Stores that follow each other with no read between them need no meeting between them.
        let mut open: Option<(usize, Team)> = None;
        for instruction in block.instructions() {
            match classify(unit, placed, instruction, team_of(block)) {
                Some((team, runners)) => {
                    let is_plain = instruction.is_store();
                    let joins = open.filter(|&(_, earlier)| is_plain && earlier == team);
                    joins.inspect(|&(earlier, _)| guarded[earlier].meets_after = false);
                    open = is_plain.then_some((guarded.len(), team));
                    guarded.push(Guarded {
                        instruction,
                        team,
                        runners,
                        meets_before: joins.is_none(),
                        meets_after: true,
                    });
                }
                None if instruction.may_read() => open = None,
                None => {}
            }
        }
    }
    for Guarded { instruction, team, runners, meets_before, meets_after } in guarded {
        let place = Builder::after(instruction).freeze(Value::null());
        let at = Builder::before(place);
        let (users, result) = (instruction.users(), instruction.ty());
        if let Some(callee) = instruction.callee().filter(|callee| callee.name() == "_FortranACopyInAssign") {
            instruction.set_callee(module.declare(neutral::COPY_IN_FOR_TEAM, callee.ty()));
        }
        if meets_before {
            team.meet(module, &Builder::before(instruction));
        }
        let runs = match runners {
            Runners::Leader => team.is_leader(module, &at),
            Runners::FirstWorker => at.eq(position(module, &at, neutral::THREAD_INDEX, 1), Value::i32(0)),
            Runners::All => Value::bool(true),
        };
        let run = || {
            let stand_in = at.freeze(Value::null());
            instruction.move_before(stand_in);
            instruction
        };
        if users.is_empty() || runners == Runners::All {
            at.when(runs, || _ = run());
        } else {
            let value = team.broadcast(module, &at, at.choose(runs, run, || result.zero()));
            users.into_iter().for_each(|user| user.replace_operand(instruction, value));
        }
        if meets_after {
            team.meet(module, &at);
        }
    }
}

struct Guarded {
    instruction: Value,
    team: Team,
    runners: Runners,
    meets_before: bool,
    meets_after: bool,
}

fn classify(unit: &Unit, placed: &Placed, instruction: Value, team: Team) -> Option<(Team, Runners)> {
    if let Some(level) =
        instruction.callee().and_then(|callee| unit.routines.level(callee)).filter(|&level| level > Level::Seq)
    {
        return Some((
            team,
            if team == Team::Gang && level == Level::Vector { Runners::FirstWorker } else { Runners::All },
        ));
    }
    if !has_effect(instruction) && instruction.note(RACING).is_none()
        || instruction.calls("llvm.memset.") && instruction.operand(2).as_int() == Some(0)
        || instruction
            .callee()
            .is_some_and(|callee| callee.is_declaration() && is_pure_library_function(&callee.name()))
    {
        return None;
    }
    let roots = written_address(instruction).map(roots_of).unwrap_or_default();
    if !roots.is_empty() && roots.iter().all(|root| placed.unshared.contains(root)) {
        return None;
    }
    // Each worker sets up its own storage, even ahead of the worker loop.
    let owner = roots.iter().chain([&instruction]).filter_map(|root| placed.owners.get(root)).max();
    Some((owner.map_or(team, |&owner| owner.max(team)), Runners::Leader)).filter(|&(team, _)| team != Team::Lane)
}
