//! Cray pointees whose pointer the host has set.
//!
//! Flang gives a pointee a descriptor, and aims it anew at each reference. The pointer itself is an integer, which a
//! kernel would be given untranslated. Aimed once ahead of the construct, the pointee is like any Fortran pointer.

use crate::code::markers::Scope;
use gangway_llvm::{Builder, Value};
use std::collections::HashSet;

/// Comes after private copies are made, since a pointer that is copied or assigned in `scope` stays there.
pub fn aim_ahead(scope: &Scope, place: Value) {
    let is_unchanged = |pointer: Value| {
        !scope.holds(pointer) && pointer.users().into_iter().all(|user| user.is_load() || !scope.holds(user))
    };
    let mut aimed = HashSet::new();
    for call in scope.instructions().into_iter().filter(|each| each.calls("_FortranAPointerAssociateScalar")) {
        let (descriptor, target) = (call.operand(0), call.operand(1));
        if !target.is_load() || scope.holds(descriptor) || !is_unchanged(target.operand(0)) {
            continue;
        }
        if aimed.insert(descriptor) {
            let at = Builder::before(place);
            let address = at.copy(target);
            at.copy(call).set_operand(1, address);
        }
        call.erase();
        if !target.is_used() {
            target.erase();
        }
    }
}
