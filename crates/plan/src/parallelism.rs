//! Which loops with no directive gain from running in parallel, given that they may.

/// A loop with no more iterations than this is not worth a launch, or lanes, of its own.
const SHORT_LOOP: i64 = 8;
/// An outer loop with fewer iterations than this needs its inner loops to fill a device.
const WIDE_LOOP: i64 = 1024;
/// A thread with a record of more elements than this would share no cache line with its neighbours.
const LONGEST_RECORD: u64 = 32;
/// All lanes repeat the code around the loops that they share, so there must be little of it.
const MOST_INSTRUCTIONS_AROUND: usize = 200;

/// A loop of a `kernels` construct whose iterations are independent. Trip counts are `None` unless they are constants.
#[derive(Clone, Debug, Default)]
pub struct Independent {
    /// Its own, and then those of the loops inside it.
    pub trips: Vec<Option<i64>>,
    /// Those of the parallel loops around it.
    pub outer_trips: Vec<Option<i64>>,
    /// It could only have the lanes of one gang.
    pub in_team: bool,
    /// Any loop is around it. Only asked if its own count is a constant.
    pub repeats: bool,
    /// It reduces, and what it reads lies side by side in neighbouring iterations of the parallel loop around it.
    pub reduces_across_rows: bool,
    /// It is the one loop inside a single parallel loop, and has the same length throughout that.
    pub is_alone: bool,
    /// How many elements its stores move along each parallel loop around, where that is a constant. If it only adds to a
    /// total for the nest, its loads count instead.
    pub outer_steps: Vec<Vec<Option<u64>>>,
}

impl Independent {
    /// Whether it covers part of a long record, as of a spectral element's points, in each iteration of the long loops.
    fn covers_long_records(&self) -> bool {
        let is_far = |(step, trips): (&Option<u64>, _)| is_short(trips) || step.is_some_and(|it| it > LONGEST_RECORD);
        !self.outer_trips.iter().all(is_short)
            && self.outer_steps.iter().any(|steps| steps.iter().zip(&self.outer_trips).all(is_far))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    TooShort,
    /// The loop around it makes better use of the lanes.
    WorseLanes,
}

fn is_short(trips: &Option<i64>) -> bool {
    trips.is_some_and(|trips| trips <= SHORT_LOOP)
}

/// Why the loop would run more slowly in parallel, if it would.
pub fn loss(each: &Independent) -> Option<Loss> {
    let is_wide = each.outer_trips.iter().any(|trips| trips.is_none_or(|trips| trips >= WIDE_LOOP));
    let is_launched_often = each.trips.len() == 1 && each.outer_trips.is_empty() && each.repeats;
    let is_needless = is_wide || is_launched_often || each.in_team && each.trips.len() == 1;
    if each.trips.iter().all(is_short) && is_needless && !each.covers_long_records() {
        return Some(Loss::TooShort);
    }
    // A single loop may well turn out too short to fill a device, and the sums are then cut into parts.
    (is_wide && each.reduces_across_rows && !each.is_alone).then_some(Loss::WorseLanes)
}

/// For each access, how many bytes it moves in an iteration of a loop; `None` if it does not stay near.
pub type Steps = Vec<Option<u64>>;

/// The loops inside a parallel loop of a `parallel` construct. Answers cost analysis, so they are asked for one by one.
pub trait InnerLoops {
    type Loop: Copy;

    /// The instructions of a loop outside its inner loops, and those loops.
    fn contents(&self, outer: Self::Loop) -> (usize, Vec<Self::Loop>);
    /// `None` if they are not known when the loop starts; else their number, if it is a constant.
    fn trips(&self, inner: Self::Loop) -> Option<Option<i64>>;
    fn has_directive(&self, inner: Self::Loop) -> bool;
    /// As [`Independent::is_alone`].
    fn is_alone(&self, inner: Self::Loop) -> bool;
    fn is_independent(&self, inner: Self::Loop) -> bool;
    /// The steps of a loop's accesses along it.
    fn own_steps(&self, inner: Self::Loop) -> Steps;
    /// The same along each of the parallel loops around.
    fn outer_steps(&self, inner: Self::Loop) -> Vec<Steps>;
}

/// The loops to share out inside the parallel loop `outer`. They stay sequential unless that leaves neighbouring lanes
/// far apart in memory, where one that walks contiguous memory gets the lanes, or may leave too few threads.
pub fn choose_inner<L: InnerLoops>(loops: &L, outer: L::Loop) -> Vec<L::Loop> {
    let is_near = |each: L::Loop| best_outer_steps(loops, each).iter().all(Option::is_some);
    let walking = (!is_near(outer)).then(|| choose_inside(loops, outer, false)).flatten();
    let is_long = |each: L::Loop| loops.trips(each).is_some_and(|trips| trips.is_none_or(|it| it >= WIDE_LOOP));
    let helps = |&each: &L::Loop| {
        is_long(each)
            && !loops.has_directive(each)
            && loops.is_alone(each)
            && is_near(each)
            && loops.is_independent(each)
    };
    let filling = || loops.contents(outer).1.into_iter().filter(helps).collect();
    walking.filter(|chosen| !chosen.is_empty()).unwrap_or_else(filling)
}

/// `None` if a long loop would be left to one lane.
fn choose_inside<L: InnerLoops>(loops: &L, outer: L::Loop, is_short: bool) -> Option<Vec<L::Loop>> {
    let (instructions, inner) = loops.contents(outer);
    (instructions <= MOST_INSTRUCTIONS_AROUND).then_some(())?;
    Some(inner.into_iter().map(|each| choose(loops, each, is_short)).collect::<Option<Vec<_>>>()?.concat())
}

fn choose<L: InnerLoops>(loops: &L, each: L::Loop, in_short_loop: bool) -> Option<Vec<L::Loop>> {
    let (trips, is_leaf) = (loops.trips(each), loops.contents(each).1.is_empty());
    let (is_short, is_candidate) = (is_short(&trips.flatten()), trips.is_some() && !loops.has_directive(each));
    let is_too_little = is_leaf && is_short && !in_short_loop;
    if is_candidate && !is_too_little && walks_better(loops, each) && loops.is_independent(each) {
        return Some(vec![each]);
    }
    let mut chosen = if is_leaf { is_short.then(Vec::new) } else { choose_inside(loops, each, is_short) }?;
    if !chosen.is_empty() && is_candidate && loops.is_independent(each) {
        chosen.push(each);
    }
    Some(chosen)
}

fn best_outer_steps<L: InnerLoops>(loops: &L, each: L::Loop) -> Steps {
    loops.outer_steps(each).into_iter().max_by_key(|steps| steps.iter().flatten().count()).unwrap_or_default()
}

fn walks_better<L: InnerLoops>(loops: &L, each: L::Loop) -> bool {
    let (own, outer) = (loops.own_steps(each), best_outer_steps(loops, each));
    let mends = |near: &Steps, far: &Steps| {
        near.iter().zip(far).filter(|(near, far)| near.is_some_and(|step| step > 0) && far.is_none()).count()
    };
    // Neighbouring outer iterations tend to gather from the same places, and inner ones do not.
    let gathers = own.iter().zip(&outer).filter(|(own, outer)| own.is_none() && outer.is_none()).count();
    // A transposition strides either way, but needs both its loops to be tiled.
    mends(&own, &outer) >= mends(&outer, &own).max(gathers).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_sequential_only_where_something_else_fills_the_device() {
        let window =
            Independent { trips: vec![Some(3); 2], outer_trips: vec![None], repeats: true, ..Default::default() };
        assert_eq!(loss(&window), Some(Loss::TooShort));
        assert_eq!(loss(&Independent { outer_trips: vec![Some(16)], ..window.clone() }), None);
        let writing = |step| loss(&Independent { outer_steps: vec![vec![step]], ..window.clone() });
        assert_eq!([Some(9), None, Some(512)].map(writing), [Some(Loss::TooShort), Some(Loss::TooShort), None]);
        assert_eq!(loss(&Independent { trips: vec![Some(3), None], ..window.clone() }), None);
        assert_eq!(
            loss(&Independent { trips: vec![None], reduces_across_rows: true, ..window }),
            Some(Loss::WorseLanes)
        );
    }

    /// A perfect nest, numbered from the parallel loop inwards. Its one access is contiguous along one loop.
    struct Nest {
        trips: Vec<Option<i64>>,
        contiguous: usize,
        dependent: Option<usize>,
    }

    impl InnerLoops for Nest {
        type Loop = usize;

        fn contents(&self, outer: usize) -> (usize, Vec<usize>) {
            (10, (outer + 1..self.trips.len()).take(1).collect())
        }
        fn trips(&self, inner: usize) -> Option<Option<i64>> {
            Some(self.trips[inner])
        }
        fn has_directive(&self, _: usize) -> bool {
            false
        }
        fn is_alone(&self, _: usize) -> bool {
            self.trips.len() == 2
        }
        fn is_independent(&self, inner: usize) -> bool {
            self.dependent != Some(inner)
        }
        fn own_steps(&self, inner: usize) -> Steps {
            vec![(inner == self.contiguous).then_some(8)]
        }
        fn outer_steps(&self, _: usize) -> Vec<Steps> {
            vec![self.own_steps(0)]
        }
    }

    #[test]
    fn the_lanes_go_inwards_to_a_long_independent_loop_over_contiguous_memory() {
        let chosen = |trips: &[Option<i64>], contiguous, dependent| {
            choose_inner(&Nest { trips: trips.to_vec(), contiguous, dependent }, 0)
        };
        assert_eq!(chosen(&[None; 3], 2, None), [2, 1]);
        assert_eq!(chosen(&[None; 3], 2, Some(1)), [2]);
        assert_eq!(chosen(&[None; 3], 2, Some(2)), []);
        assert_eq!(chosen(&[None; 3], 0, None), []);
        assert_eq!(chosen(&[None; 2], 0, None), [1]);
        assert_eq!(chosen(&[None, Some(5)], 1, None), []);
        assert_eq!(chosen(&[None, Some(8), Some(8)], 2, None), [2, 1]);
    }
}
