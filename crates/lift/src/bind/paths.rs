//! The C structures and tables that clauses only pass through, as `copy(s->grid->u[0:n])` does `*s` and `*s->grid`.
//!
//! A kernel that follows such a path needs every object on it. Each becomes a variable of its own, with an implicit clause.

use super::usage::{Overview, used_members};
use super::{Binder, Pointer};
use crate::code::memory::{Uses, constant_offset, or_zeros};
use crate::code::model::Body;
use crate::code::recompute::{Recomputer, Source};
use crate::code::shape::{Shape, Ty};
use crate::source::variables::{Origin, Variable};
use gangway_abi::data::Action;
use gangway_front::table::{Construct, DefaultData, Role};
use gangway_llvm::{Type, Value};
use std::collections::BTreeMap;

/// For each mention of a name outside an item's subscripts, whether the item goes on to something behind it.
fn mentions(item: &str, name: &str) -> Vec<bool> {
    // `a[k].b[0:n]` becomes `a[].b[:]`.
    let mut depth = 0;
    let outline = item.chars().filter(|&letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        depth == 0 || depth == 1 && "[:".contains(letter)
    });
    let (outline, is_word) = (outline.collect::<String>(), |letter: char| letter.is_alphanumeric() || letter == '_');
    let places = outline.match_indices(name).map(|(start, _)| (&outline[..start], &outline[start + name.len()..]));
    let whole = places.filter(|(before, after)| !before.ends_with(is_word) && !after.starts_with(is_word));
    whole.map(|(_, after)| ["->", "[].", "[]->", "[]["].iter().any(|next| after.starts_with(next))).collect()
}

impl Binder<'_> {
    /// Whether clauses name data behind what a pointer points to, and not that itself.
    pub(super) fn is_passed_through(&self, pointer: &str, ty: Ty) -> bool {
        if self.unit.is_fortran()
            || !matches!(ty.shape(), Shape::Pointer(target) if !matches!(target.shape(), Shape::Number(..)))
        {
            return false;
        }
        let name = pointer.rsplit(['.', '>']).next().unwrap_or(pointer);
        let only_pass = |constructs: &[Construct]| {
            let items = constructs.iter().flat_map(|it| &it.items);
            let items =
                items.filter(|item| item.text.contains(name) && !matches!(item.role, Role::Data(Action::UseDevice, _)));
            let all: Vec<bool> = items.flat_map(|item| mentions(&item.text, name)).collect();
            !all.is_empty() && !all.contains(&false)
        };
        // Elsewhere in the file, the name may be another variable's.
        let constructs = &self.unit.table.constructs;
        !name.is_empty()
            && self.default.is_none_or(|default| matches!(default, DefaultData::Map(_)))
            && (only_pass(std::slice::from_ref(&constructs[self.directive.construct])) || only_pass(constructs))
    }

    /// The variable, and the type that it points to.
    fn passed_through<'p>(&self, pointer: &'p Pointer) -> Option<(&'p Variable, Ty)> {
        let variable = pointer.variable.as_ref().filter(|it| !self.has_clause(it.address))?;
        let (Shape::Pointer(ty), Origin::Held(_)) = (variable.ty.shape(), pointer.origin) else { return None };
        (!self.sizes.contains_key(&pointer.host) && self.is_passed_through(&variable.name, variable.ty))
            .then_some((variable, ty))
    }

    /// Such a pointer as the one structure that it points to.
    pub(super) fn as_structure(&self, pointer: &Pointer, call: Value) -> Option<Pointer> {
        let (variable, ty) = self.passed_through(pointer)?;
        used_members(self.unit.module, call, &Uses::of(call), ty)?;
        Some(element(variable, ty, pointer.host, "0"))
    }

    /// Passes each element of such a pointer on its own, if the host can work out their subscripts.
    pub(super) fn open_elements(
        &mut self,
        body: &mut Body,
        overview: &Overview,
        pointer: &Pointer,
        call: Value,
    ) -> bool {
        let Some((variable, ty)) = self.passed_through(pointer) else { return false };
        let (module, at, steps) = (self.unit.module, self.before_entry(), call.users());
        let is_element = |step: &Value| {
            let uses = Uses::of(*step);
            let is_one_pointer = || uses.are_plain() && step.users().iter().all(|user| user.is_load());
            step.is_gep()
                && step.operand_count() == 2
                && Some(module.size_of(step.indexed_type())) == ty.bytes()
                && (is_one_pointer() || used_members(module, *step, &uses, ty).is_some())
        };
        if !steps.iter().all(is_element) || !steps.iter().all(|&step| overview.surely_follows(&Uses::of(step))) {
            return false;
        }
        let source = |value: Value| match body.input_of(value) {
            Some(input) if self.is_current(input) && !value.ty().is_pointer() => Source::Ready(input.value),
            None if !value.is_instruction() => Source::Ready(value),
            None if !value.is_phi() && !value.is_call() && value.is_speculatable() && !value.may_read() => {
                Source::Repeated
            }
            _ => Source::Unavailable,
        };
        let mut on_host = Recomputer::new(&at, source);
        let Some(indices) = steps.iter().map(|step| on_host.value(step.operand(1))).collect::<Option<Vec<_>>>() else {
            return false;
        };
        drop(on_host);
        let mut inputs: Vec<(Value, Value)> = Vec::new();
        for (step, index) in steps.into_iter().zip(indices) {
            if !inputs.iter().any(|&(known, _)| known == index) {
                let host = at.freeze(at.element(step.indexed_type(), pointer.host, index));
                let stand_in = self.stand_in(element(variable, ty, host, "..."));
                inputs.push((index, body.add_input(module, self.describe(stand_in))));
            }
            inputs.iter().filter(|&&(known, _)| known == index).for_each(|&(_, input)| step.replace_and_erase(input));
        }
        true
    }

    /// Reads the members of a structure that are such pointers on the host. True if nothing else of it is used.
    pub(super) fn open_passed_members(&mut self, body: &mut Body, pointer: &Pointer, call: Value) -> bool {
        let Some(variable) = pointer.variable.as_ref().filter(|it| it.address == pointer.host) else { return false };
        let (module, uses) = (self.unit.module, Uses::of(call));
        let is_placed = self.may_be_unmapped(variable.address) || self.is_device_address(variable.address);
        let keeps_pointers = |write: &Value| write.accessed().is_some_and(|(_, ty)| ty.is_int() || ty.is_float());
        if self.unit.is_fortran()
            || is_placed
            || uses.merged
            || !uses.escapes.is_empty()
            || !uses.writes.iter().all(keeps_pointers)
        {
            return false;
        }
        let mut members = BTreeMap::<i64, Vec<Value>>::new();
        for &load in uses.reads.iter().filter(|read| read.is_load() && read.ty().is_pointer()) {
            if let Some((_, offset)) = Some(constant_offset(module, load.operand(0))).filter(|&(root, _)| root == call)
            {
                members.entry(offset).or_default().push(load);
            }
        }
        let mut opened = 0;
        for (offset, loads) in members {
            let Some((path, ty)) = variable.ty.handle_at(offset, ".") else { continue };
            let name = format!("{}{path}", variable.name);
            if matches!(ty.shape(), Shape::Pointer(target) if target.holds_pointer())
                && self.is_passed_through(&name, ty)
            {
                let at = self.before_entry();
                let field = at.select(at.is_nonzero(pointer.host), at.offset_by(pointer.host, offset), Value::null());
                let (field, host) = (at.freeze(field), self.load(Type::ptr(), or_zeros(module, &at, field)));
                let (origin, variable) = (Origin::Held(field), Some(Variable { address: field, name, ty }));
                let stand_in = self.stand_in(Pointer { host, origin, variable, descriptor: None, result: false });
                let input = body.add_input(module, self.describe(stand_in));
                opened += loads.len();
                loads.into_iter().for_each(|load| load.replace_and_erase(input));
            }
        }
        opened > 0 && opened == uses.reads.len() && uses.writes.is_empty()
    }
}

fn element(pointer: &Variable, ty: Ty, host: Value, subscript: &str) -> Pointer {
    let variable = Some(Variable { address: host, name: format!("{}[{subscript}]", pointer.name), ty });
    Pointer { host, origin: Origin::Direct(host), variable, descriptor: None, result: false }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn an_item_passes_through_what_it_follows() {
        assert_eq!(mentions("m->level[k+1].x[0:level]", "level"), [true]);
        assert_eq!(mentions("m->level[k+1].x[0:n]", "x"), [false]);
        assert_eq!(mentions("rows[index[j]][:n]", "rows"), [true]);
        assert_eq!(mentions("rows[:m][:n]", "rows"), [false]);
        assert!(mentions("grids->u[:n]", "grid").is_empty());
    }
}
