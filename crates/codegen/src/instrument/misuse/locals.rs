//! The faults of a kernel's own variables, which the checker's shadow memory cannot see: values that are used before
//! they are set, in registers, and subscripts outside an array on the stack.

use super::point_of;
use gangway_directives::{Diagnostic, Span};
use gangway_inspect::code::effects::{is_hint, is_inert};
use gangway_inspect::code::memory::{Uses, alloca_size, base_of};
use gangway_inspect::code::names::local_name;
use gangway_inspect::code::unset;
use gangway_inspect::{Unit, span_of};
use gangway_link::neutral::CHECK_MISUSE;
use gangway_llvm::{Builder, Function, IntPredicate, Opcode, Type, VARIABLE_NAMES, Value};
use std::collections::{HashMap, HashSet};

pub fn test_subscripts(unit: &Unit, function: Function, near: &Span) {
    for local in function.instructions().into_iter().filter(|each| each.is_alloca()) {
        let uses = Uses::of(local);
        // A copy whose size varies has a name only in its accesses.
        let noted = || uses.writes.iter().find_map(|write| write.note(VARIABLE_NAMES)).filter(|it| !it.is_empty());
        let Some(name) = local_name(local).or_else(|| noted().filter(|_| !local.operand(0).is_constant())) else {
            continue;
        };
        for &access in uses.reads.iter().chain(&uses.writes) {
            let is_indexed = |&(address, _): &(Value, Type)| address.is_gep() && base_of(address) == local;
            // Fortran's `merge` loads both of its choices.
            let is_choice = access.is_load() && access.users().iter().all(|user| user.is(Opcode::LLVMSelect));
            let Some((address, ty)) = access.accessed().filter(is_indexed).filter(|_| !is_choice) else { continue };
            let (at, bytes) = (Builder::before(access), Value::i64(unit.module.stored_size_of(ty) as i64));
            let (offset, last) = (at.distance(address, local), at.sub(alloca_size(unit.module, &at, local), bytes));
            let is_outside = at.compare(IntPredicate::LLVMIntUGT, offset, last);
            let verb = if access.is_load() { "reads" } else { "writes" };
            let fault =
                Diagnostic::warning(span_of(access, near), format!("the device {verb} outside its own `{name}`"));
            let point = point_of(unit, &fault.with_help("enlarge the array, or correct the subscript"));
            announce_if_any(unit, &at, at.select(is_outside, point, Value::null()));
        }
    }
}

fn announce_if_any(unit: &Unit, at: &Builder, point: Value) {
    at.call_named(unit.module, CHECK_MISUSE, Type::void(), &[point]);
}

/// LLVM computes some values ahead of their conditions, so an unset one is a fault only where it has an effect.
pub fn follow_unset_values(unit: &Unit, function: Function, near: &Span) {
    for (mark, name) in unset::marks(function) {
        let (copies, results) = (reached(mark, only_moves), reached(mark, |each| each.is_phi() || only_computes(each)));
        let mut flow = Flow { unit, near, name, mark, copies, results, shadows: HashMap::new() };
        let users = function.instructions().into_iter().filter(|user| !flow.results.contains(user) && !is_hint(*user));
        for user in Vec::from_iter(users.filter(|user| user.operands().any(|it| flow.results.contains(&it)))) {
            let only_keeps =
                user.is_store() && (base_of(user.operand(1)).is_alloca() || user.note(VARIABLE_NAMES).is_none());
            let point = flow.at_use(user, user.operands().skip(only_keeps.into()));
            announce_if_any(unit, &Builder::before(user), point);
        }
    }
}

fn only_moves(instruction: Value) -> bool {
    instruction.is_phi() || instruction.is_cast() || instruction.is(Opcode::LLVMSelect)
}

fn only_computes(instruction: Value) -> bool {
    is_inert(instruction) && !is_hint(instruction) && !instruction.is_terminator() && instruction.ty() != Type::void()
}

fn reached(mark: Value, passes_on: impl Fn(Value) -> bool) -> HashSet<Value> {
    let (mut found, mut pending) = (HashSet::from([mark]), vec![mark]);
    while let Some(value) = pending.pop() {
        pending.extend(value.users().into_iter().filter(|&user| passes_on(user) && found.insert(user)));
    }
    found
}

/// A value's shadow is null, or if the value follows from the unset one, the point of the line that first used that.
struct Flow<'a> {
    unit: &'a Unit<'a>,
    near: &'a Span,
    name: String,
    mark: Value,
    /// The values that may be the mark itself.
    copies: HashSet<Value>,
    /// Those, and what may be computed from them.
    results: HashSet<Value>,
    shadows: HashMap<Value, Value>,
}

impl Flow<'_> {
    fn point(&self, user: Value) -> Value {
        let message = format!("the private copy of `{}` is read before it has a value", self.name);
        let help =
            "set it on every path, use `firstprivate` to start from the outer value, or `reduction` to accumulate";
        point_of(self.unit, &Diagnostic::warning(span_of(user, self.near), message).with_help(help))
    }

    /// The first of the shadows of these operands that is not null.
    fn at_use(&mut self, user: Value, operands: impl IntoIterator<Item = Value>) -> Value {
        let (at, mut point) = (Builder::before(user), Value::null());
        for operand in operands.into_iter().filter(|it| self.results.contains(it)).collect::<Vec<_>>() {
            let shadow = self.shadow(operand);
            let is_first_use = self.copies.contains(&operand) && !user.is_cast();
            point =
                at.select(at.ne(shadow, Value::null()), if is_first_use { self.point(user) } else { shadow }, point);
        }
        point
    }

    fn shadow(&mut self, value: Value) -> Value {
        if !self.results.contains(&value) {
            return Value::null();
        }
        if let Some(&known) = self.shadows.get(&value) {
            return known;
        }
        let at = Builder::before(value);
        let shadow = match value.opcode() {
            _ if value == self.mark => self.point(value),
            Some(Opcode::LLVMPHI) => {
                let phi = at.phi(Type::ptr(), &[]);
                self.shadows.insert(value, phi);
                value.incoming().into_iter().for_each(|(each, from)| phi.add_incoming(self.shadow(each), from));
                phi
            }
            Some(Opcode::LLVMSelect) if value.operand(0).ty() == Type::i1() => {
                let (test, [first, second]) =
                    (self.shadow(value.operand(0)), [1, 2].map(|arm| self.shadow(value.operand(arm))));
                at.select(at.ne(test, Value::null()), test, at.select(value.operand(0), first, second))
            }
            // One operand that has a value may settle the result.
            Some(opcode @ (Opcode::LLVMAnd | Opcode::LLVMOr)) if value.ty() == Type::i1() => {
                let mut shadow = self.at_use(value, value.operands());
                for operand in value.operands() {
                    let settles = at.eq(operand, Value::bool(opcode == Opcode::LLVMOr));
                    let is_set = at.eq(self.shadow(operand), Value::null());
                    shadow = at.select(at.select(is_set, settles, Value::bool(false)), Value::null(), shadow);
                }
                shadow
            }
            _ => self.at_use(value, value.operands()),
        };
        self.shadows.insert(value, shadow);
        shadow
    }
}
