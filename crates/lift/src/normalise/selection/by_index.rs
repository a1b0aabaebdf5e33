//! `if (a[i] > a[at]) at = i`, which keeps only the position and reads the best value again.

use crate::accesses::region::Region;
use crate::code::counted::CountedLoop;
use crate::code::slope::dependents;
use gangway_llvm::{Builder, Opcode, Value};

/// Gives each such position a running value beside it, which makes it a selection like any other.
pub fn add_keys(region: &Region, shape: CountedLoop) {
    shape.carried().into_iter().for_each(|position| _ = add_key(region, shape, position));
}

fn add_key(region: &Region, shape: CountedLoop, position: Value) -> Option<()> {
    let next = position.incoming_from(shape.latch()).filter(|next| next.is(Opcode::LLVMSelect))?;
    let (test, kept_arm) = (next.operand(0), (1..3).find(|&arm| next.operand(arm) == position)?);
    (test.is(Opcode::LLVMICmp) || test.is(Opcode::LLVMFCmp)).then_some(())?;
    let swap = Swap { region, old: position, new: next.operand(3 - kept_arm) };
    let sides = [test.operand(0), test.operand(1)];
    let [best, candidate] =
        [sides, [sides[1], sides[0]]].into_iter().find(|&[one, other]| one != other && swap.turns(one, other))?;
    // A plain maximum compares its own running value, and reads nothing through it.
    dependents(&region.scope, [position]).iter().any(|each| each.is_load()).then_some(())?;
    (region.loop_around(test.block()) == Some(0) && region.is_certain(&[test.block()], Some(0))).then_some(())?;

    let (before, first) = (shape.before(), position.incoming_from(shape.preheader())?);
    let ahead = Swap { new: first, ..swap };
    let start = before.choose(before.is_nonzero(shape.trips()), || ahead.compute(&before, best), || best.ty().zero());
    let key = Builder::before(shape.header.first_non_phi()).phi(best.ty(), &[(start, shape.preheader())]);
    let arms = if kept_arm == 2 { [candidate, key] } else { [key, candidate] };
    key.add_incoming(Builder::after(next).select(test, arms[0], arms[1]), shape.latch());
    test.replace_operand(best, key);
    Some(())
}

/// Putting `new` for `old` in what a loop computes.
#[derive(Clone, Copy)]
struct Swap<'a> {
    region: &'a Region<'a>,
    old: Value,
    new: Value,
}

impl Swap<'_> {
    /// Whether that turns `from` into `to`, and `from` depends on nothing else that the loop changes.
    fn turns(self, from: Value, to: Value) -> bool {
        if from == self.old || from == to {
            return if from == self.old { to == self.new } else { self.region.is_invariant(from) };
        }
        let is_repeatable = || match from.opcode() {
            Some(Opcode::LLVMLoad) => self.region.is_unwritten(from),
            Some(Opcode::LLVMGetElementPtr) => from.indexed_type() == to.indexed_type(),
            Some(Opcode::LLVMCall) => from.calls("llvm.fabs.") || from.calls("llvm.abs."),
            _ => {
                from.is_cast() || [Opcode::LLVMAdd, Opcode::LLVMSub, Opcode::LLVMMul].into_iter().any(|it| from.is(it))
            }
        };
        self.region.scope.holds(from)
            && (from.opcode(), from.ty(), from.operand_count()) == (to.opcode(), to.ty(), to.operand_count())
            && is_repeatable()
            && from.operands().zip(to.operands()).all(|(from, to)| self.turns(from, to))
    }

    fn compute(self, at: &Builder, value: Value) -> Value {
        if value == self.old || !self.region.scope.holds(value) {
            return if value == self.old { self.new } else { value };
        }
        let operands: Vec<Value> = value.operands().map(|operand| self.compute(at, operand)).collect();
        let copy = at.copy(value);
        operands.into_iter().enumerate().for_each(|(index, operand)| copy.set_operand(index, operand));
        copy
    }
}
