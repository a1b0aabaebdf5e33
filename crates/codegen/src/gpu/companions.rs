//! Two lowered kernels in one launch, which both being right for every shape allows. The companion is erased.

use super::Lowered;
use gangway_llvm::{Builder, Function, Value};

impl Lowered {
    /// Has the launches of `kernel` ask for enough for a companion that may run in its place.
    pub fn make_room_for(&mut self, kernel: Function, companion: &Self) {
        let at = Builder::before(kernel.entry().terminator());
        let mut recomputer = crate::closed::on_device(&at);
        for (own, other) in self.scratch.iter_mut().zip(companion.scratch).filter(|(_, other)| !other.is_zero()) {
            let [ours, theirs] = [*own, other].map(|it| recomputer.value(it).expect("it follows from the inputs"));
            *own = at.select(at.slt(ours, theirs), theirs, ours);
        }
        self.reduces |= companion.reduces;
    }
}

fn run(at: &Builder, companion: Function) -> Value {
    let (kernel, call) = (at.function(), at.call(companion, &at.function().parameters()));
    kernel.instructions().into_iter().find(|each| each.line() != 0).inspect(|&each| call.copy_location_from(each));
    call
}

fn absorb(call: Value, companion: Function) {
    assert!(call.inline(), "a kernel can be inlined");
    companion.value().erase_global();
}

/// Makes each thread run the companion's code first. That may have no scratch memory.
pub fn prepend(kernel: Function, companion: Function) {
    absorb(run(&Builder::before(kernel.entry().terminator()), companion), companion);
}

/// Where `instead` holds, which it must in all threads alike, they run the companion's code or none.
pub fn divert(kernel: Function, instead: impl FnOnce(&Builder) -> Value, companion: Option<Function>) {
    let (entry, other) = (kernel.entry(), kernel.append_block());
    let own = entry.first_non_phi().split_before();
    let (jump, end) = (entry.terminator(), Builder::at_end(other).ret(None));
    let locals = own.instructions().into_iter().filter(|each| each.is_alloca() && each.operand(0).is_constant());
    locals.for_each(|local| local.move_before(jump));
    let at = Builder::before(jump);
    at.branch(instead(&at), other, own);
    jump.erase();
    companion.inspect(|&companion| absorb(run(&Builder::before(end), companion), companion));
}
