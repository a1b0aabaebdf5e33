//! The loops that Flang makes for array syntax, which count down from an extent.

use gangway_llvm::{Block, Cfg, Function, IntPredicate, NaturalLoop, Opcode, Value};

/// A loop whose body runs as long as `left` is positive.
pub struct Countdown<'a> {
    natural: &'a NaturalLoop,
    pub left: Value,
    ahead: Block,
}

impl<'a> Countdown<'a> {
    pub fn of(natural: &'a NaturalLoop) -> Option<Self> {
        let header = natural.header;
        let left = tested_for(IntPredicate::LLVMIntSGT, header.terminator().branch_condition()?)?;
        let [stays, leaves] = [0, 1].map(|side| natural.blocks.contains(&header.successors()[side]));
        let ahead = natural.way_in()?;
        (left.is_phi() && left.block() == header && stays && !leaves).then_some(Self { natural, left, ahead })
    }

    pub fn trips(&self) -> Value {
        self.left.incoming_from(self.ahead).expect("a phi has a value for each way in")
    }

    fn is_in_body(&self, instruction: Value) -> bool {
        instruction.block() != self.natural.header && self.natural.blocks.contains(&instruction.block())
    }

    /// For trips of the form `is_empty ? 0 : extent`, those two.
    fn guard(&self) -> Option<(Value, Value)> {
        let trips = self.trips();
        (trips.is(Opcode::LLVMSelect) && trips.operand(1).is_zero()).then(|| (trips.operand(0), trips.operand(2)))
    }

    /// Inside a loop of `max(n, 0)` trips, that extent is `n`. A temporary's rows then plainly do not overlap.
    fn drop_clamp(&self) {
        let trips = self.trips();
        if trips.is(Opcode::LLVMSelect)
            && trips.operand(2).is_zero()
            && tested_for(IntPredicate::LLVMIntSGT, trips.operand(0)) == Some(trips.operand(1))
        {
            trips.replace_uses_if(trips.operand(1), |user| self.is_in_body(user));
        }
    }
}

/// What a test compares with zero.
fn tested_for(predicate: IntPredicate, test: Value) -> Option<Value> {
    (test.int_predicate()? == predicate && test.operand(1).is_zero()).then(|| test.operand(0))
}

/// The values of which a test asks whether any is zero.
fn any_is_zero(test: Value) -> Option<Vec<Value>> {
    if test.is(Opcode::LLVMOr) {
        return Some([any_is_zero(test.operand(0))?, any_is_zero(test.operand(1))?].concat());
    }
    tested_for(IntPredicate::LLVMIntEQ, test).map(|extent| vec![extent])
}

/// Lets the analysis see that nests over arrays of one shape have the same extents.
pub fn restore_extents(function: Function) {
    let loops = Cfg::new(function).loops();
    let all: Vec<Countdown> = loops.iter().filter_map(Countdown::of).collect();
    all.iter().for_each(|outer| _ = drop_guards(outer, &all));
    all.iter().for_each(Countdown::drop_clamp);
}

/// Flang gives every loop of a nest no trips if one of them has none, which saves only passes that do nothing.
fn drop_guards(outer: &Countdown, all: &[Countdown]) -> Option<()> {
    let (is_empty, _) = outer.guard()?;
    let (nest, extents): (Vec<&Countdown>, Vec<Value>) = all
        .iter()
        .filter(|each| outer.natural.blocks.contains(&each.natural.header))
        .filter_map(|each| each.guard().filter(|&(test, _)| test == is_empty).map(|(_, extent)| (each, extent)))
        .unzip();
    let inner = nest.last()?;
    let is_idle = |each: Value| {
        (inner.is_in_body(each) || each.is_phi() || each.is_terminator() || each.is_speculatable() && !each.may_read())
            && each.users().iter().all(|user| outer.natural.blocks.contains(&user.block()))
    };
    let is_needless = any_is_zero(is_empty)?.iter().all(|tested| extents.contains(tested))
        && nest.windows(2).all(|pair| pair[1].natural.blocks.is_subset(&pair[0].natural.blocks))
        && outer.natural.blocks.iter().flat_map(|block| block.instructions()).all(is_idle);
    is_needless
        .then(|| nest.iter().zip(extents).for_each(|(each, extent)| each.left.set_incoming_from(each.ahead, extent)))
}
