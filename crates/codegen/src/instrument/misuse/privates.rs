//! Private copies that are read before they are set.

use super::{loads, role, walk};
use gangway_directives::{Diagnostic, Span};
use gangway_front::table::Role;
use gangway_inspect::code::counted::{self, loop_scope};
use gangway_inspect::code::markers::{self, Marks};
use gangway_inspect::code::memory::{Uses, base_of, constant_offset};
use gangway_inspect::code::shape::{Shape, Ty};
use gangway_inspect::source::variables::{Variable, Variables};
use gangway_inspect::{Unit, span_of};
use gangway_llvm::{Cfg, Function, Opcode, Value};
use std::collections::HashSet;
use std::ops::Range;

/// A routine has no construct to announce these, so they are only warnings. Its loops must still have their markers.
pub fn warn_of_unset_privates(unit: &Unit, function: Function, variables: &Variables, loops: &[Marks]) {
    let cfg = Cfg::new(function);
    let naturals = cfg.loops();
    let counters = Vec::from_iter(loops.iter().flat_map(|each| each.bodies.values()).map(|body| body.operand(2)));
    for (holder, &body) in loops.iter().filter_map(|each| Some((each, each.bodies.get(&0)?))) {
        let code = loop_scope(&cfg, counted::innermost(&naturals, body.block()), body.block()).instructions();
        let faults = unset_privates(unit, variables, (holder, body), code, &counters);
        unit.warnings.borrow_mut().extend(faults);
    }
}

/// `code` has the copies of the holder's `private` clauses, from `start` on.
pub fn unset_privates(
    unit: &Unit,
    variables: &Variables,
    (holder, start): (&Marks, Value),
    code: Vec<Value>,
    counters: &[Value],
) -> Vec<Diagnostic> {
    let (inside, near) = (HashSet::<&Value>::from_iter(&code), &unit.table.constructs[holder.construct].span);
    let places = private_places(unit, variables, holder, code.iter().copied());
    let fault = |(name, place): (String, Place)| {
        let read = read_before_set(unit, variables, start, &place, |each| inside.contains(&each))?;
        Some(unset_private(span_of(read, near), &name))
    };
    places.into_iter().filter(|(_, place)| !counters.contains(&place.variable)).filter_map(fault).collect()
}

/// A scalar, or a member of a structure.
#[derive(PartialEq)]
struct Place {
    variable: Value,
    /// It is in the structure that the variable points to.
    is_behind: bool,
    bytes: Range<i64>,
}

impl Place {
    fn of(unit: &Unit, access: Value) -> Option<Self> {
        let (address, ty) = access.accessed()?;
        let (base, offset) = constant_offset(unit.module, address);
        let (is_behind, bytes) =
            (base.is_load() && !unit.is_fortran(), offset..offset + unit.module.size_of(ty) as i64);
        Some(Self { variable: if is_behind { base.operand(0) } else { base }, is_behind, bytes })
    }

    /// Whether an address may be of these bytes.
    fn shares_base(&self, address: Value) -> bool {
        let base = base_of(address);
        if self.is_behind { loads(base, self.variable) } else { base == base_of(self.variable) }
    }

    /// Whether a callee may have it as a global, a capture or its host's.
    fn is_known_elsewhere(&self, variables: &Variables) -> bool {
        self.is_behind || has_other_names(variables, base_of(self.variable))
    }
}

pub fn has_other_names(variables: &Variables, storage: Value) -> bool {
    // Flang puts the address in a descriptor for a marker.
    let is_harmless = |&user: &Value| is_for_marker(variables, user) || user.is(Opcode::LLVMInsertValue);
    !storage.is_alloca() || !Uses::of(storage).escapes.iter().all(is_harmless)
}

/// What some code loads of the variables in a directive's `private` clauses that start with no value, with their names.
fn private_places(
    unit: &Unit,
    variables: &Variables,
    holder: &Marks,
    code: impl Iterator<Item = Value>,
) -> Vec<(String, Place)> {
    let (items, mut places) = (&unit.table.constructs[holder.construct].items, Vec::new());
    for load in
        code.filter(|each| each.is_load() && each.is_used() && items.iter().any(|item| item.role == Role::Private))
    {
        let Some(place) = Place::of(unit, load) else { continue };
        let variable = variables.at(unit.module, place.variable).filter(|it| it.address == place.variable);
        let Some(variable) = variable else { continue };
        let is_constructed = |(&index, call): (&usize, &Value)| {
            items[index].variable == variable.name && call.operand(2).as_function().is_some()
        };
        let named = |(name, ty): (String, Ty)| {
            let mut spellings = ["this->", ""].into_iter().map(|start| name.replacen("this.", start, 1));
            Some((spellings.find(|name| role(unit, holder, name) == Some(Role::Private))?, ty))
        };
        let (name, ty) = members_at(unit, &variable, &place).find_map(named).unzip();
        let starts_unset = match ty.map_or(Shape::Other, Ty::shape) {
            Shape::Number(..) => true,
            // A Fortran type may have default values.
            Shape::Record { .. } => {
                !unit.is_fortran() && !variable.ty.holds_pointer() && !holder.objects.iter().any(is_constructed)
            }
            _ => false,
        };
        let found = name.filter(|_| starts_unset).map(|name| (name, place));
        places.extend(found.filter(|found| !places.contains(found)));
    }
    places
}

/// The variable and then each member that holds the place, as a clause would spell them.
fn members_at(unit: &Unit, variable: &Variable, place: &Place) -> impl Iterator<Item = (String, Ty)> {
    let separator = if unit.is_fortran() { "%" } else { "." };
    let inner = move |(name, before_member, ty, offset): &(String, &str, Ty, i64)| {
        let Shape::Record { members, .. } = ty.shape() else { return None };
        let member = members.into_iter().find(|it| (it.offset..it.offset + it.bytes as i64).contains(offset))?;
        let name = format!("{name}{before_member}{}", member.name);
        (!ty.is_union()).then(|| (name, separator, member.ty, offset - member.offset))
    };
    let whole = match variable.ty.shape() {
        Shape::Pointer(target) if place.is_behind => Some(("->", target)),
        _ => (!place.is_behind).then_some((separator, variable.ty)),
    };
    let first = whole.map(|(before_member, ty)| (variable.name.clone(), before_member, ty, place.bytes.start));
    std::iter::successors(first, inner).skip(place.is_behind.into()).map(|(name, _, ty, _)| (name, ty))
}

fn is_for_marker(variables: &Variables, instruction: Value) -> bool {
    markers::is_marker(instruction)
        || instruction.is_store() && variables.witnesses.contains_key(&instruction.operand(1))
}

/// A load that comes first on every path from `start` that uses the place.
fn read_before_set(
    unit: &Unit,
    variables: &Variables,
    start: Value,
    place: &Place,
    holds: impl Fn(Value) -> bool,
) -> Option<Value> {
    let is_inside = |address: Value| address.ty().is_pointer() && place.shares_base(address);
    let is_in_same_object = |other: &Place| (other.variable, other.is_behind) == (place.variable, place.is_behind);
    let bytes_of = |each: Value| Some(Place::of(unit, each).filter(is_in_same_object)?.bytes);
    let is_known = place.is_known_elsewhere(variables);
    let may_set_any = |each: Value| is_known && each.is_call() && !each.calls("llvm.");
    let mut firsts = Vec::new();
    walk(start, |each| {
        let is_use = holds(each)
            && !is_for_marker(variables, each)
            && match bytes_of(each) {
                Some(bytes) => bytes.start < place.bytes.end && place.bytes.start < bytes.end,
                None => may_set_any(each) || !each.is_gep() && each.operands().any(is_inside),
            };
        firsts.extend(is_use.then_some(each));
        holds(each) && !is_use
    });
    firsts.first().copied().filter(|_| firsts.iter().all(|&each| each.is_load() && bytes_of(each).is_some()))
}

fn unset_private(span: Span, name: &str) -> Diagnostic {
    Diagnostic::warning(span.at_word(name), format!("the private copy of `{name}` is read before it has a value"))
        .with_help("use `firstprivate` to start from the outer value, or `reduction` to accumulate into it")
}
