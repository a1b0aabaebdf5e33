//! The answers of `omp_get_thread_num` and its kin in a `target` construct.

use super::{MAX_THREADS, Threads, operand_of};
use crate::code::markers::Fragment;
use crate::code::model::Directive;
use crate::code::names::source_name;
use crate::{Unit, span_of};
use gangway_directives::{Diagnostic, Dialect};
use gangway_front::table::Meaning;
use gangway_llvm::{Builder, Module, Type, Value};
use std::collections::HashSet;

const PASS_ANSWER: &str = "ask in the `target` construct, and pass the answer as an argument";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Teams,
    Threads,
}

/// The routine that a call names, without `omp_` or Fortran's underscore.
fn routine(call: Value) -> Option<String> {
    let name = call.callee().filter(|callee| callee.is_declaration() && call.ty().is_int())?.name();
    Some(name.strip_prefix("omp_")?.trim_end_matches('_').to_owned())
}

fn subject(call: Value) -> Option<Subject> {
    match routine(call)?.as_str() {
        "get_team_num" | "get_num_teams" => Some(Subject::Teams),
        "get_thread_num" | "get_num_threads" | "in_parallel" | "get_level" | "get_active_level" => {
            Some(Subject::Threads)
        }
        _ => None,
    }
}

/// Whether these instructions, or the functions of this file that they call, ask about a subject.
pub fn are_made(mut instructions: Vec<Value>, wanted: Subject) -> bool {
    let mut seen = HashSet::new();
    while let Some(instruction) = instructions.pop() {
        if subject(instruction) == Some(wanted)
            || wanted == Subject::Threads && instruction.calls(super::called::PREFIX)
        {
            return true;
        }
        instructions.extend(instruction.callee().filter(|&it| seen.insert(it)).iter().flat_map(|it| it.instructions()));
    }
    false
}

pub fn prepare_file(unit: &Unit) {
    undo_host_variants(unit.module);
    let Some(span) = unit.table.routines.first().map(|routine| &routine.span) else { return };
    for routine in unit.routines.all().iter().filter(|each| each.call_sites().is_empty()) {
        if let Some(call) = routine
            .instructions()
            .into_iter()
            .find(|&each| !each.calls(super::called::PREFIX) && are_made(vec![each], Subject::Threads))
        {
            let message = "called from another file, this gets the hardware's thread and not OpenMP's";
            unit.warnings.borrow_mut().push(Diagnostic::warning(span_of(call, span), message).with_help(PASS_ANSWER));
        }
    }
}

/// `omp.h` tells Clang that `omp_is_initial_device` is true in all that it compiles for the host, which here is everything.
fn undo_host_variants(module: &Module) {
    const NAME: &str = "omp_is_initial_device";
    for variant in module.functions().into_iter().filter(|each| each.name().contains(&format!("{NAME}$ompvariant"))) {
        variant.call_sites().into_iter().for_each(|call| call.set_callee(module.declare(NAME, variant.ty())));
    }
}

impl Threads {
    /// Replaces the inquiries in a construct whose callees have been inlined.
    pub fn answer(&self, unit: &Unit, directive: &Directive, kernel: Fragment) -> Result<(), Diagnostic> {
        let target = &unit.table.constructs[directive.construct];
        if target.dialect != Dialect::OpenMp {
            return Ok(());
        }
        let scopes: Vec<_> = self.teams.iter().map(|team| (team, team.code.scope())).collect();
        for call in kernel.scope().instructions() {
            let Some(callee) = call.callee() else { continue };
            if !callee.is_declaration() && are_made(vec![call], Subject::Threads) {
                let name = callee.source_name().unwrap_or_else(|| source_name(&callee.name()));
                let message = format!("`{name}` asks about its thread or has OpenMP directives, and cannot be inlined");
                return Err(Diagnostic::error(span_of(call, &target.span), message).with_help(PASS_ANSWER));
            }
            let Some(name) = routine(call) else { continue };
            let teams: Vec<_> = scopes.iter().filter(|(_, scope)| scope.holds(call)).map(|&(team, _)| team).collect();
            let (at, one) = (Builder::before(call), Value::i64(1));
            let count_active =
                |count, team: &&super::Team| at.add(count, at.zext(at.sgt(team.threads, one), Type::i64()));
            let active = || teams.iter().fold(Value::i64(0), count_active);
            let answer = match name.as_str() {
                "get_thread_num" => teams.last().map_or(Value::i64(0), |team| team.thread),
                "get_num_threads" => teams.last().map_or(one, |team| team.threads),
                "get_level" => Value::i64(teams.len() as i64),
                "get_active_level" | "in_parallel" => active(),
                "get_max_threads" => self.default_count(unit.module, &at),
                "get_thread_limit" => self.limit.map_or(Value::i64(MAX_THREADS), |limit| super::clamp(&at, limit)),
                "get_device_num" => device_number(unit, directive),
                "get_initial_device" | "get_num_devices" => ask_host(unit.module, directive, "omp_get_num_devices"),
                "get_max_teams" => ask_host(unit.module, directive, "omp_get_max_teams"),
                "get_teams_thread_limit" => ask_host(unit.module, directive, "omp_get_teams_thread_limit"),
                _ => continue,
            };
            call.replace_and_erase(at.sext(answer, call.ty()));
        }
        Ok(())
    }
}

fn ask_host(module: &Module, directive: &Directive, name: &str) -> Value {
    let at = Builder::before(directive.begin);
    at.sext(at.call_named(module, name, Type::i32(), &[]), Type::i64())
}

fn device_number(unit: &Unit, directive: &Directive) -> Value {
    let ask = |name| ask_host(unit.module, directive, name);
    let chosen = operand_of(unit, directive, Meaning::DeviceNum).unwrap_or_else(|| ask("omp_get_default_device"));
    let (host, at) = (ask("omp_get_initial_device"), Builder::before(directive.begin));
    let offloads = at.is_nonzero(operand_of(unit, directive, Meaning::If).unwrap_or(Value::i64(1)));
    at.select(at.and(offloads, at.ult(chosen, host)), chosen, host)
}
