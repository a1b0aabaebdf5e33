//! The implicit data rules: what happens to a variable that a compute construct uses and does not name.

use gangway_abi::data::{Action, flag};
use gangway_front::table::{Category, DefaultData};

/// What is known of such a variable's data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The action of a clause on an enclosing construct or a `declare`.
    pub visible: Option<Action>,
    pub scalar: bool,
    /// A string, or a structure that leads to other data. Programs that place their arrays often leave these out.
    pub is_incidental: bool,
    pub category: Category,
    pub extent_known: bool,
    pub written: bool,
    /// The only use is to receive a reduction's result.
    pub result_only: bool,
    /// A pointer or member that the construct may never follow, so that its absence is no error.
    pub may_be_unused: bool,
}

/// The action and flags of the implicit clause; `None` if the address is a device address already.
pub fn implicit_clause(usage: Usage, default: Option<DefaultData>) -> Option<(Action, u32)> {
    let mapped = default.and_then(|default| default.action_for(usage.category)).filter(|_| !usage.result_only);
    let action = match usage.visible {
        Some(Action::DevicePtr) => return None,
        Some(Action::NoCreate) => return Some((Action::Translate, flag::IMPLICIT | flag::IF_PRESENT)),
        _ if !usage.extent_known => Action::Translate,
        None if default == Some(DefaultData::Present) && !usage.scalar && !usage.is_incidental => Action::Present,
        _ if mapped == Some(Action::Present) => Action::Present,
        // The program has asked for these transfers alone, whatever the construct does.
        _ if let Some(action) = mapped.filter(|&action| action != Action::Copy) => return Some((action, 0)),
        _ if usage.written => Action::Copy,
        _ => Action::CopyIn,
    };
    let result = if usage.result_only && usage.scalar && action == Action::Copy { flag::RESULT } else { 0 };
    let is_optional = usage.may_be_unused && matches!(action, Action::Translate | Action::Present);
    Some((action, flag::IMPLICIT | result | if is_optional { flag::IF_PRESENT } else { 0 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_is_only_read_is_not_copied_back() {
        let read = Usage { extent_known: true, ..Usage::default() };
        assert_eq!(implicit_clause(read, None), Some((Action::CopyIn, flag::IMPLICIT)));
        assert_eq!(implicit_clause(Usage { written: true, ..read }, None), Some((Action::Copy, flag::IMPLICIT)));
    }

    #[test]
    fn default_present_leaves_scalars_alone() {
        let array = Usage { extent_known: true, written: true, ..Usage::default() };
        let action = |usage| implicit_clause(usage, Some(DefaultData::Present)).map(|(action, _)| action);
        assert_eq!(action(array), Some(Action::Present));
        assert_eq!(action(Usage { scalar: true, ..array }), Some(Action::Copy));
    }

    #[test]
    fn a_visible_deviceptr_needs_no_clause() {
        assert_eq!(implicit_clause(Usage { visible: Some(Action::DevicePtr), ..Usage::default() }, None), None);
    }
}
