//! Cutting an inner reduction into parts. One launch reduces each part into a buffer, and a second adds those up.

use crate::{Instance, closed, guards};
use gangway_directives::LoopMode;
use gangway_inspect::code::counted::{CountedLoop, Induction};
use gangway_inspect::code::effects::has_effect;
use gangway_inspect::code::markers::{Scope, erase_unreachable};
use gangway_inspect::code::memory::{base_of, is_private, storage, written_address};
use gangway_inspect::code::model::Body;
use gangway_llvm::{Builder, Module, Value};
use gangway_plan::gpu::split::Split;

/// The indices of the kernel's inputs for the number of multiprocessors, and for the buffer.
#[derive(Clone, Copy)]
pub struct Inputs {
    pub multiprocessors: usize,
    pub buffer: usize,
}

/// How many parts each outer iteration gets. That is at most [`Split::most_parts`] for each multiprocessor in all.
pub fn parts(
    at: &Builder,
    split: &Split,
    multiprocessors: Value,
    value: &mut dyn FnMut(&gangway_ir::Poly) -> Value,
) -> Value {
    let [rows, length] = [&split.rows, &split.length].map(|count| at.smax(value(count), Value::i64(1)));
    let wanted = at.udiv(at.mul(multiprocessors, Value::i64(split.parts_per_multiprocessor)), rows);
    let (many, most) = (at.mul(wanted, Value::i64(Split::WAVES)), at.udiv(length, Value::i64(split.least_length)));
    at.select(at.slt(at.mul(many, Value::i64(Split::LONG_PART)), most), many, at.umin(wanted, most))
}

/// The bytes of one part's results, and where each reduction's lie.
pub fn layout(instance: &Instance, split: &Split) -> Option<(i64, Vec<i64>)> {
    let (mut end, mut offsets) = (0, Vec::new());
    for each in &instance.nest.loops[split.inner].accumulators {
        offsets.push(end);
        end += (each.count().as_int()? * each.recipe.element_bytes + 7) / 8 * 8;
    }
    Some(((end + 15) / 16 * 16, offsets))
}

struct Parts {
    count: Value,
    buffer: Value,
    bytes: i64,
    offsets: Vec<i64>,
}

impl Parts {
    fn new(module: &Module, body: &Body, instance: &Instance, split: &Split, inputs: Inputs) -> Self {
        let [multiprocessors, buffer] =
            [inputs.multiprocessors, inputs.buffer].map(|index| body.read_input(module, index));
        let at = &instance.nest.loops[split.outer[0]].shape.before();
        let mut early = closed::on_device(at);
        let count =
            parts(at, split, multiprocessors, &mut |poly| guards::evaluate(at, &instance.table, poly, &mut early));
        let (bytes, offsets) = layout(instance, split).expect("the plan splits only what has a constant size");
        Self { count, buffer, bytes, offsets }
    }

    /// `digits` are the counter and the trips of each outer loop.
    fn results(&self, at: &Builder, digits: &[(Value, Value)], part: Value) -> Value {
        let row = digits.iter().fold(Value::i64(0), |row, &(counter, trips)| at.add(at.mul(row, trips), counter));
        at.offset(self.buffer, at.mul(at.add(at.mul(row, self.count), part), Value::i64(self.bytes)))
    }
}

fn digits(instance: &Instance, split: &Split) -> Vec<(Value, Value)> {
    let shapes = split.outer.iter().map(|&index| instance.nest.loops[index].shape);
    shapes.map(|shape| (shape.counter(), shape.trips())).collect()
}

/// Makes a loop's variables those of iteration `counter`, which is computed at the start of its body.
fn renumber(shape: CountedLoop, at: &Builder, uses: Vec<(Induction, Vec<Value>)>, counter: Value) {
    for (induction, users) in uses {
        let value = induction.value_at(at, counter);
        users.into_iter().for_each(|user| user.replace_operand(induction.phi, value));
    }
    debug_assert!(shape.carried().is_empty());
}

/// Each induction with the instructions that use it for anything but the loop's own counting.
fn uses_of_inductions(shape: CountedLoop) -> Vec<(Induction, Vec<Value>)> {
    let with_users = |each: Induction| {
        let step = each.phi.incoming_from(shape.latch());
        (
            each,
            each.phi.users().into_iter().filter(|&user| Some(user) != step && user.block() != shape.header).collect(),
        )
    };
    shape.inductions().into_iter().map(with_users).collect()
}

/// The first launch, in which the innermost outer loop runs over the parts too.
pub fn reduce_parts(module: &Module, body: &Body, instance: &mut Instance, split: &Split, inputs: Inputs) {
    let (parts, mut digits) = (Parts::new(module, body, instance, split, inputs), digits(instance, split));
    let loops = &instance.nest.loops;
    let (root, outer, inner) =
        (loops[split.outer[0]].shape, loops[split.outer[digits.len() - 1]].shape, &loops[split.inner]);
    let is_visible =
        |&each: &Value| has_effect(each) && !written_address(each).is_some_and(|it| is_private(base_of(it)));
    let ahead = Scope::reached(outer.body(), &[inner.shape.header]).instructions();
    ahead.into_iter().filter(is_visible).collect::<Vec<_>>().into_iter().for_each(Value::erase);

    let (uses, at, trips) = (uses_of_inductions(outer), outer.at_start(), outer.trips());
    let (counter, part) = (at.urem(outer.counter(), trips), at.udiv(outer.counter(), trips));
    renumber(outer, &at, uses, counter);
    digits[split.outer.len() - 1].0 = counter;
    outer.set_trips(root.before().mul(trips, parts.count));

    // A thread's part is spread out, so that its neighbours read neighbouring memory however few they are.
    let (at, length, one) = (inner.shape.before(), inner.shape.trips(), Value::i64(1));
    let each = at.div_ceil(length, parts.count);
    let (first, gap) = if split.by_thread { (part, parts.count) } else { (at.mul(part, each), one) };
    let left = at.div_ceil(at.smax(at.sub(length, first), Value::i64(0)), gap);
    for (induction, users) in uses_of_inductions(inner.shape) {
        let step = at.mul(induction.step, at.sext(gap, induction.step.ty()));
        // The last step may go far beyond the loop's limit, but nothing uses its result.
        let own = inner.shape.add_induction(Induction { start: induction.value_at(&at, first), step, ..induction });
        users.into_iter().for_each(|user| user.replace_operand(induction.phi, own));
    }
    inner.shape.set_trips(at.umin(each, left));

    let (after, results) = (inner.shape.after(), parts.results(&at, &digits, part));
    for (accumulator, &offset) in inner.accumulators.iter().zip(&parts.offsets) {
        let (recipe, at) = (&accumulator.recipe, Builder::before(accumulator.private));
        let bytes = recipe.bytes(&at, accumulator.count());
        let own = storage(&at, bytes);
        recipe.initialise(&at, own, accumulator.count());
        accumulator.private.set_operand(0, own);
        recipe.for_all_leaves(&after, accumulator.count(), |leaf, within| {
            after.store(
                after.load(leaf.ty, after.offset(own, within)),
                after.offset(after.offset_by(results, offset), within),
            );
        });
    }
    skip_to_latch(outer, &after);
    if split.by_thread {
        instance.plan.loops[split.inner].gpu.mode = Some(LoopMode::Seq);
    }
}

/// Drops what a loop's body does from here on.
fn skip_to_latch(shape: CountedLoop, at: &Builder) {
    let here = at.freeze(Value::null()).split_before();
    here.predecessors()[0].jump_to(shape.isolate_steps());
    erase_unreachable(shape.header.function());
}

/// The second launch, in which the inner loop reads the parts' results.
pub fn add_up_parts(module: &Module, body: &Body, instance: &mut Instance, split: &Split, inputs: Inputs) {
    let (parts, digits) = (Parts::new(module, body, instance, split, inputs), digits(instance, split));
    let inside: Vec<_> = instance.plan.code.children(instance.plan.loops[split.inner].id).collect();
    inside.into_iter().for_each(|id| instance.make_sequential(id));
    let inner = &instance.nest.loops[split.inner];
    let at = inner.shape.at_start();
    let results = parts.results(&at, &digits, inner.shape.counter());
    for (accumulator, &offset) in inner.accumulators.iter().zip(&parts.offsets) {
        accumulator.recipe.for_all_leaves(&at, accumulator.count(), |leaf, within| {
            let partial = at.load(leaf.ty, at.offset(at.offset_by(results, offset), within));
            accumulator.recipe.fold(module, &at, leaf, at.offset(accumulator.private, within), partial);
        });
    }
    inner.shape.set_trips(parts.count);
    skip_to_latch(inner.shape, &at);
}
