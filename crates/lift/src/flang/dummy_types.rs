//! Flang gives each dummy argument a type of its own, which says that no two overlap. That holds for one call. Once
//! several calls are inlined, what one reads as `old` another may write as `new`.

use crate::code::memory::roots_of;
use gangway_llvm::{Function, Metadata, Value};
use std::collections::{HashMap, HashSet};

const ANY_DATA: &str = "any data access";
const ROOT: &str = "Flang function root ";

/// The procedure in whose tree of types an access to data has its own, that type, and the one above all data.
fn classify(access: Value) -> Option<(String, Metadata, Metadata)> {
    let types = access.accessed().map(|_| access.access_types())?;
    let procedure = types.last()?.1.strip_prefix(ROOT)?.to_owned();
    Some((procedure, types[0].0, types.iter().find(|(_, name)| name == ANY_DATA)?.0))
}

/// Lets all data that these procedures touch overlap.
pub fn merge(instructions: &[Value], is_repeated: impl Fn(&str) -> bool) {
    for &access in instructions {
        if let Some((_, _, any)) = classify(access).filter(|(procedure, ..)| is_repeated(procedure)) {
            access.set_metadata("tbaa", Some(Metadata::node(&[any, any, Metadata::constant(Value::i64(0))])));
        }
    }
}

/// The same for an inlined procedure that gets one array under two names, as a call in a loop may do in turn.
pub fn merge_where_shared(function: Function) {
    let (instructions, mut seen, mut shared) = (function.instructions(), HashMap::new(), HashSet::new());
    for &access in instructions.iter().filter(|each| each.accessed().is_some() && each.source_lines().len() > 1) {
        let (Some((procedure, own, _)), Some((address, _))) = (classify(access), access.accessed()) else { continue };
        for root in roots_of(address).into_iter().filter(|root| !root.is_load()) {
            if *seen.entry((procedure.clone(), root)).or_insert(own) != own {
                shared.insert(procedure.clone());
            }
        }
    }
    merge(&instructions, |procedure| shared.contains(procedure));
}
