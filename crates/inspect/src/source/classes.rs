//! The classes that derive from another, as far as a file shows.

use crate::code::shape::{Shape, Ty};
use gangway_llvm::{Function, Module, Value};
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Class {
    pub ty: Ty,
    /// The first word of its objects.
    pub virtual_table: Value,
}

pub fn is_polymorphic(ty: Ty) -> bool {
    ty.handle_at(0, "").is_some_and(|(path, _)| path.starts_with("_vptr"))
}

/// Those with virtual functions that are `base` or derive from it. Their constructors show which table is whose.
pub fn derived_from(module: &Module, base: Ty) -> Vec<Class> {
    let (mut found, mut pending) = (Vec::<Class>::new(), module.globals());
    pending.retain(|table| table.name().starts_with("_ZTV"));
    while let Some(address) = pending.pop() {
        for user in address.users() {
            if user.is_constant_expression() {
                pending.push(user);
            } else if user.is_store() && found.iter().all(|known| known.virtual_table != address) {
                let ty = class_of(user.block().function()).filter(|&ty| offset_of(base, ty).is_some());
                found.extend(ty.map(|ty| Class { ty, virtual_table: address }));
            }
        }
    }
    found
}

/// The class that code casts `base` down to, as `Base<Derived>` does itself, and the offset of `base` in it. `used` are the
/// bytes that it must have, counted from `base`.
pub fn cast_target(module: &Module, base: Ty, used: Range<i64>) -> Option<(Ty, i64)> {
    let fitting = |class: Ty| {
        let offset = offset_of(base, class)?;
        (used.start + offset >= 0 && used.end + offset <= class.bytes()? as i64).then_some((class, offset))
    };
    let classes = module.functions().into_iter().filter_map(class_of).filter_map(fitting);
    classes.min_by_key(|(class, _)| (!base.name().contains(&class.name()), class.bytes()))
}

fn class_of(method: Function) -> Option<Ty> {
    let object = method.debug_records().first()?.variable.facts();
    let Shape::Pointer(class) = Ty(object.ty).shape() else { return None };
    (object.name == "this").then_some(class)
}

fn offset_of(base: Ty, class: Ty) -> Option<i64> {
    let Shape::Record { members, .. } = class.shape() else { return None };
    let mut bases = members.iter().filter(|each| each.name.is_empty());
    let inherited = || bases.find_map(|each| Some(each.offset + offset_of(base, each.ty)?));
    (class.identity() == base.identity()).then_some(0).or_else(inherited)
}
