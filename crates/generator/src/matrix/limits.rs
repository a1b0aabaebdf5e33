//! The limits, all stated in the manual, for which a valid cell may be refused.

use super::cell::{Access, Cell, Clause, Language, Type};

/// Whether `message` gives a limit that the cell really meets.
pub fn explains(cell: &Cell, message: &str) -> bool {
    let is_private_member = cell.storage.is_component() && cell.clause.makes_copies();
    let limits = [
        (is_private_member && (cell.language, cell.access) == (Language::Cxx, Access::Lambda), "captures `this`"),
        ((cell.ty, cell.clause) == (Type::Holder, Clause::Lastprivate), "owns storage"),
    ];
    limits.iter().any(|&(is_met, words)| is_met && message.contains(words))
}
