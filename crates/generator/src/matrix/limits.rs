//! The limits, all stated in the manual, for which a valid cell may be refused.

use super::cell::Cell;

/// Whether `message` gives a limit that the cell really meets.
pub fn explains(_cell: &Cell, _message: &str) -> bool {
    false
}
