//! Waits that are put off past code with no guards, such as a return to another file.
//!
//! Only a clock can tell that kernels are still at work on memory whose address the program never had, and the link step
//! has the program's clocks ask. A timer in a shared library does not, so the device may fall only so far behind.

use gangway_abi::Site;
use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// About how much work may be left. A wait this seldom costs nothing.
const MOST_LAG: Duration = Duration::from_millis(10);
const MOST_CONSTRUCTS: u32 = 4096;

/// The addresses of the executable whose clocks ask.
static PROGRAM: OnceLock<Range<usize>> = OnceLock::new();

/// The constructs since the last wait.
#[derive(Clone, Copy)]
struct Window {
    start: Option<Instant>,
    constructs: u32,
    allowed: u32,
}

thread_local!(static WINDOW: Cell<Window> = const { Cell::new(Window { start: None, constructs: 0, allowed: 4 }) });

#[unsafe(no_mangle)]
extern "C" fn __gw_clocks_ask(start: usize, end: usize) {
    PROGRAM.get_or_init(|| start..end);
}

pub fn is_allowed_at(site: &Site) -> bool {
    PROGRAM.get().is_some_and(|program| program.contains(&(std::ptr::from_ref(site) as usize)))
}

pub fn count_construct() {
    let window = WINDOW.get();
    let start = window.start.or_else(|| Some(Instant::now()));
    WINDOW.set(Window { start, constructs: window.constructs.saturating_add(1), ..window });
}

pub fn has_room() -> bool {
    WINDOW.get().constructs < WINDOW.get().allowed
}

/// After a wait, which shows how long the constructs took.
pub fn catch_up() {
    let Window { start: Some(start), constructs, allowed } = WINDOW.get() else { return };
    WINDOW.set(Window { start: None, constructs: 0, allowed: next_allowance(allowed, constructs, start.elapsed()) });
}

fn next_allowance(allowed: u32, constructs: u32, elapsed: Duration) -> u32 {
    let fitting = (f64::from(constructs) * MOST_LAG.div_duration_f64(elapsed)) as u32;
    fitting.clamp(1, allowed.max(constructs.saturating_mul(4)).min(MOST_CONSTRUCTS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_kernels_earn_more_room_and_long_ones_lose_it() {
        assert_eq!(next_allowance(4, 4, Duration::from_micros(20)), 16);
        assert_eq!(next_allowance(2048, 2048, Duration::from_millis(20)), 1024);
        assert_eq!(next_allowance(2048, 3, Duration::from_micros(20)), 1500);
        assert_eq!(next_allowance(2048, 4, Duration::from_millis(100)), 1);
    }
}
