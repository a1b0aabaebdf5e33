//! Making parallel the nests in which Flang saves values for `where` and `forall`.
//!
//! Where the two sides may overlap, one nest pushes the right side on a stack with room for every iteration, and a nest
//! like it takes the values back. The stack's counter ties each iteration to the one before, so here every iteration
//! gets a place of its own instead.

use super::countdowns::Countdown;
use crate::Unit;
use crate::code::markers::Scope;
use crate::source::variables::Variables;
use gangway_llvm::{Builder, Cfg, NaturalLoop, Opcode, Type, Value};

/// Comes before inlining, after which a callee's variables would look like Flang's own.
pub fn give_places(unit: &Unit, variables: &Variables, scope: &Scope) {
    let mut counters: Vec<Value> = Vec::new();
    for address in scope.instructions().into_iter().filter(|&each| is_reset(each)).map(|reset| reset.operand(1)) {
        if address.is_alloca() && variables.at(unit.module, address).is_none() && !counters.contains(&address) {
            counters.push(address);
        }
    }
    let Some(first) = counters.first() else { return };
    let loops = Cfg::new(first.block().function()).loops();
    counters.into_iter().for_each(|counter| _ = replace_counter(counter, scope, &loops));
}

fn is_reset(store: Value) -> bool {
    store.is_store() && store.operand(0) == Value::i64(1)
}

fn replace_counter(counter: Value, scope: &Scope, loops: &[NaturalLoop]) -> Option<()> {
    let users = counter.users();
    let (reads, stores): (Vec<Value>, Vec<Value>) = users.iter().partition(|each| each.is_load());
    let (resets, steps): (Vec<Value>, Vec<Value>) = stores.iter().partition(|&&each| is_reset(each));
    let is_step = |store: &Value| {
        let next = store.operand(0);
        store.is_store()
            && next.is(Opcode::LLVMAdd)
            && reads.contains(&next.operand(0))
            && next.operand(1) == Value::i64(1)
    };
    // An array constructor has such a counter too, but only pushes.
    let is_stack = resets.len() > 1 && [reads.len(), steps.len()] == [resets.len(); 2] && steps.iter().all(is_step);
    (is_stack && users.iter().all(|&each| scope.holds(each))).then_some(())?;
    let nest_of = |read: &Value| -> Option<Vec<Countdown>> {
        let is_own =
            |each: &&NaturalLoop| each.blocks.contains(&read.block()) && !each.blocks.contains(&resets[0].block());
        loops.iter().filter(is_own).map(Countdown::of).collect()
    };
    let nests: Vec<Vec<Countdown>> = reads.iter().map(nest_of).collect::<Option<_>>()?;
    let is_alike =
        |nest: &Vec<Countdown>| nest.len() == nests[0].len() && nest.iter().all(|each| each.left.ty() == Type::i64());
    nests.iter().all(is_alike).then_some(())?;
    stores.into_iter().for_each(Value::erase);
    for (read, nest) in reads.into_iter().zip(nests) {
        let at = Builder::before(read);
        let step = |place: Value, each: Countdown| at.add(at.mul(place, each.trips()), at.sub(each.trips(), each.left));
        read.replace_and_erase(at.add(nest.into_iter().fold(Value::i64(0), step), Value::i64(1)));
    }
    Some(())
}
