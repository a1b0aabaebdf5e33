//! `__pgi_vectoridx` and `__pgi_gangidx` where a program has asked for one thread for each iteration.
//!
//! A launch rounds the vector length and a CPU has no lanes, so such a loop gets the places that it asked for.

use super::loops::Forest;
use crate::Unit;
use crate::code::model::{Body, Directive, Input};
use crate::outline::openmp::operand_of;
use gangway_front::table::{Kind, Meaning};
use gangway_llvm::{Builder, IntPredicate, Opcode, Value};

pub fn answer_as_asked(unit: &Unit, directive: &Directive, body: &mut Body, forest: &Forest) -> Option<()> {
    let [gangs, lanes] = [Meaning::NumGangs(0), Meaning::VectorLength].map(|size| operand_of(unit, directive, size));
    let mut calls = body.function.instructions();
    calls.retain(|each| each.calls("__pgi_vectoridx") || each.calls("__pgi_gangidx"));
    let sizes = [gangs?, lanes.filter(|_| !calls.is_empty())?].map(|size| body.add_input(unit.module, Input::of(size)));
    for found in forest.loops.iter().filter(|found| found.parent.is_none()) {
        let kind = found.directive.map(|(construct, _)| &unit.table.constructs[construct].kind);
        if !matches!(kind, Some(Kind::Loop(it)) if it.gpu.gang.is_some() && it.gpu.vector && it.gpu.depth <= 1) {
            continue;
        }
        for &call in calls.iter().filter(|&&call| found.shape.scope().holds(call)) {
            let (at, users, [gangs, lanes]) = (Builder::after(call), call.users(), sizes);
            let has_own_thread = at.compare(IntPredicate::LLVMIntSLE, found.shape.trips(), at.mul(gangs, lanes));
            let division = if call.calls("__pgi_gangidx") { Opcode::LLVMUDiv } else { Opcode::LLVMURem };
            let place = at.binary(division, found.shape.counter(), at.smax(lanes, Value::i64(1)));
            let answer = at.select(has_own_thread, at.sext(place, call.ty()), call);
            users.into_iter().for_each(|user| user.replace_operand(call, answer));
        }
    }
    Some(())
}
