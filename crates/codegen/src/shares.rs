//! Which iterations of a perfect nest a CPU's gang runs, and in what order.

use gangway_inspect::code::counted::CountedLoop;
use gangway_ir::Strips;
use gangway_llvm::{Builder, Type, Value};
use gangway_target::cpu::{FEWEST_ROWS, PLANE_ELEMENTS, SMALLEST_CUT_PLANE};

/// The iterations of one loop that the present pass is for.
#[derive(Clone, Copy)]
pub struct Strip {
    position: usize,
    start: Value,
    end: Value,
}

/// Puts a loop over strips around the nest.
pub fn repeat_for_strips(shapes: &[CountedLoop], Strips { position, width }: Strips) -> Strip {
    let (at, ahead, exit) = (shapes[0].before(), shapes[0].preheader(), shapes[0].exit());
    let rows = || {
        let length = at.smax(shapes[position + 1].trips(), Value::i64(1));
        let (all, fitting) = (shapes[position].trips(), at.udiv(Value::i64(PLANE_ELEMENTS), length));
        let is_large = at.sge(at.mul(all, length), Value::i64(SMALLEST_CUT_PLANE));
        at.smax(at.select(is_large, fitting, all), Value::i64(FEWEST_ROWS))
    };
    let width = width.map_or_else(rows, |width| Value::i64(width.into()));
    let (pass, after) = (ahead.terminator().split_before(), exit.first_non_phi().split_before());
    let (at, old) = (Builder::before(pass.terminator()), exit.terminator());
    let start = at.phi(Type::i64(), &[(Value::i64(0), ahead)]);
    let end = at.add(start, width);
    start.add_incoming(end, exit);
    at.move_before(old);
    at.branch(at.slt(end, shapes[position].trips()), pass, after);
    old.erase();
    Strip { position, start, end }
}

/// Narrows a perfect nest to one gang's run of its iterations. Only the first and last rows of a run are cut short,
/// so the loops stay as they are and nothing is divided inside them. Gives the length of a run, or 0 for
/// one that the runtime has given, which is meant to stay in the cache.
pub fn share_out(shapes: &[CountedLoop], [gang, gangs]: [Value; 2], given: [Value; 2], strip: Option<Strip>) -> Value {
    let (at, zero, one) = (shapes[0].before(), Value::i64(0), Value::i64(1));
    let trips: Vec<Value> = shapes.iter().map(|shape| shape.trips()).collect();
    let total = trips.iter().fold(one, |total, &trips| at.mul(total, trips));
    let (each, left_over) = (at.udiv(total, gangs), at.urem(total, gangs));
    let start = |gang: Value| at.add(at.mul(gang, each), at.umin(gang, left_over));
    let is_given = at.is_nonzero(given[1]);
    let (first, end) =
        (at.select(is_given, given[0], start(gang)), at.select(is_given, given[1], start(at.add(gang, one))));
    let digits = |mut number: Value| {
        let mut digits = Vec::new();
        for &base in trips[1..].iter().rev() {
            let base = at.smax(base, one);
            digits.insert(0, at.urem(number, base));
            number = at.udiv(number, base);
        }
        digits.insert(0, number);
        digits
    };
    let (firsts, lasts, is_idle) = (digits(first), digits(at.sub(end, one)), at.eq(first, end));
    let (mut on_first, mut on_last) = (Value::bool(true), Value::bool(true));
    for (depth, shape) in shapes.iter().enumerate() {
        let at = shape.before();
        let (mut low, mut high) =
            (at.select(on_first, firsts[depth], zero), at.select(on_last, at.add(lasts[depth], one), trips[depth]));
        if let Some(strip) = strip.filter(|strip| strip.position == depth) {
            (low, high) = (at.smax(low, strip.start), at.umin(high, strip.end));
        }
        for induction in shape.inductions() {
            induction.phi.set_incoming_from(shape.preheader(), induction.value_at(&at, low));
        }
        shape.set_trips(if depth == 0 { at.select(is_idle, zero, high) } else { high });
        let inside = shape.at_start();
        on_first = inside.and(on_first, inside.eq(shape.counter(), firsts[depth]));
        on_last = inside.and(on_last, inside.eq(shape.counter(), lasts[depth]));
    }
    shapes[0].before().select(is_given, zero, each)
}
