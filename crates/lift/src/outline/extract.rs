//! Cutting blocks out into a function of their own.

use crate::code::markers::{Fragment, Scope};
use crate::code::memory::{Uses, is_lifetime_marker, is_null_test, or_zeros, written_address};
use crate::code::model::{Body, Input};
use crate::code::recompute::{Recomputer, Source};
use crate::source::references::descriptor_type;
use crate::source::variables::present_choice;
use gangway_llvm::{Builder, Function, Module, Opcode, Position, Type, Value};
use std::collections::HashMap;

/// Gives a fragment its own copies of the `unreachable` blocks that Clang shares. False if it can be left or
/// entered other than through its ends.
pub fn isolate(fragment: Fragment) -> bool {
    let scope = fragment.scope();
    let mut closed = true;
    for &block in &scope.blocks[1..] {
        let (inside, outside): (Vec<_>, Vec<_>) = block.predecessors().into_iter().partition(|&from| scope.has(from));
        if !outside.is_empty() && block.first_non_phi().is(Opcode::LLVMUnreachable) {
            let own = block.function().append_block();
            Builder::at_end(own).unreachable();
            inside.into_iter().for_each(|from| from.redirect(block, own));
        } else {
            closed &= outside.is_empty();
        }
    }
    closed && !scope.blocks.iter().any(|block| block.terminator().is(Opcode::LLVMRet))
}

/// Computes again, after a fragment, the addresses and constants that Flang shares with later code. False if
/// something else that it computes is used later.
pub fn seal(module: &Module, fragment: Fragment) -> bool {
    let (scope, Some(exit)) = (fragment.scope(), fragment.exit) else { return true };
    let is_shared = |phi: &Value| phi.users().into_iter().any(|user| !scope.holds(user));
    for choice in scope.blocks.iter().flat_map(|block| block.phis()).filter(is_shared) {
        refill_optional(module, choice, &scope, &Builder::after(exit.first_non_phi()));
    }
    // A descriptor may be made from another, which is then needed after the fragment too.
    let start = || Builder::after(exit.first_non_phi());
    refill_shared_descriptors(&scope, &start());
    while recompute_shared_values(&scope, &start()) {
        if !refill_shared_descriptors(&scope, &start()) {
            return true;
        }
    }
    false
}

fn recompute_shared_values(scope: &Scope, at: &Builder) -> bool {
    let mut again = Recomputer::new(at, |value| source(value, scope));
    let escaping: Vec<Value> = scope
        .instructions()
        .into_iter()
        .filter(|each| each.users().into_iter().any(|user| !scope.holds(user)))
        .collect();
    escaping.into_iter().all(|value| {
        let copy = again.value(value);
        copy.inspect(|&copy| value.replace_uses_if(copy, |user| !scope.holds(user))).is_some()
    })
}

/// Flang fills the descriptor of an argument once, and passes it to every later call that has that argument.
/// False if there is none.
fn refill_shared_descriptors(scope: &Scope, at: &Builder) -> bool {
    let mut has_refilled = false;
    for writer in scope.instructions() {
        let is_descriptor = |address: &Value| address.is_alloca() && descriptor_type(*address).is_some();
        let Some(descriptor) = written_address(writer).filter(is_descriptor) else { continue };
        let uses = Uses::of(descriptor);
        if uses.writes == [writer] && uses.all().any(|user| !scope.holds(user)) {
            let later = at.local(descriptor.allocated_type());
            at.copy(writer).replace_operand(descriptor, later);
            descriptor.replace_uses_if(later, |user| !scope.holds(user));
            has_refilled = true;
        }
    }
    has_refilled
}

/// Likewise for an optional argument, whose descriptor is filled under a test. `choice` is its address, or null.
fn refill_optional(module: &Module, choice: Value, scope: &Scope, at: &Builder) -> Option<()> {
    let descriptor = present_choice(choice).filter(|&it| it.is_alloca() && descriptor_type(it).is_some())?;
    let [store] = Uses::of(descriptor).writes[..] else { return None };
    let [tester] = store.block().predecessors()[..] else { return None };
    let address = tester.terminator().branch_condition().filter(|&test| is_null_test(test))?.operand(0);
    let argument = (address.is(Opcode::LLVMPtrToInt) && store.is_store()).then(|| address.operand(0))?;
    let known = Recomputer::new(at, |value| source(value, scope)).value(argument)?;
    let readable = or_zeros(module, at, known);
    let mut again =
        Recomputer::new(at, |value| if value == argument { Source::Ready(readable) } else { source(value, scope) });
    let later = at.local(descriptor.allocated_type());
    at.store(again.value(store.operand(0))?, later);
    choice.replace_uses_if(at.select(at.is_nonzero(known), later, Value::null()), |user| !scope.holds(user));
    Some(())
}

/// Where a value comes from after a scope.
fn source(value: Value, scope: &Scope) -> Source {
    match scope.holds(value) {
        false => Source::Ready(value),
        // The only loads that Flang shares across a call are of descriptors that never change.
        true if value.is_phi() || value.is_alloca() || value.may_write() => Source::Unavailable,
        true => Source::Copied,
    }
}

/// Moves a fragment, none of whose values is used after it, to a new function; the old one goes straight to its exit.
/// Locals that only the fragment uses go with it, and `describe` says what is known of each other value that it uses.
pub fn cut_out(module: &Module, fragment: Fragment, name: &str, line: u32, describe: impl Fn(Value) -> Input) -> Body {
    let (scope, origin) = (fragment.scope(), fragment.entry.function());
    let function = module.add_function(name, Type::function(Type::void(), &[Type::ptr()]));
    function.value().internalise();
    inherit_target(function, origin);
    let [entry, end] = [(); 2].map(|()| function.append_block());
    Builder::at_end(end).ret(None);
    let before =
        fragment.entry.predecessors().into_iter().find(|&block| !scope.has(block)).expect("a fragment is split off");
    match fragment.exit {
        Some(exit) => before.jump_to(exit),
        None => {
            let old = before.terminator();
            Builder::before(old).unreachable();
            old.erase();
        }
    }
    let start = Builder::at_end(entry).jump(fragment.entry);
    fragment.entry.rename_predecessor(before, entry);
    for &block in &scope.blocks {
        block.move_to(function);
        fragment.exit.into_iter().for_each(|exit| block.redirect(exit, end));
    }
    let is_outside =
        |value: Value| value.is_argument() || value.defining_block().is_some_and(|block| block.function() != function);
    for local in scope
        .instructions()
        .into_iter()
        .flat_map(Value::operands)
        .filter(|operand| operand.is_alloca())
        .collect::<Vec<_>>()
    {
        let (markers, others): (Vec<Value>, Vec<Value>) =
            local.users().into_iter().filter(|&user| is_outside(user)).partition(|&user| is_lifetime_marker(user));
        if is_outside(local) && others.is_empty() {
            markers.into_iter().for_each(Value::erase);
            local.move_before(start);
        }
    }
    let (mut body, mut inputs) = (Body { function, inputs: Vec::new() }, HashMap::new());
    for instruction in function.instructions() {
        if is_lifetime_marker(instruction) && is_outside(instruction.operand(0)) {
            instruction.erase();
            continue;
        }
        instruction.map_operands(|operand| match is_outside(operand) {
            true => *inputs.entry(operand).or_insert_with(|| body.add_input(module, describe(operand))),
            false => operand,
        });
    }
    function.adopt_lines(origin, line);
    body
}

/// Gives a new function the processor and floating-point modes of the one that its code came from.
pub fn inherit_target(function: Function, origin: Function) {
    const PROPERTIES: [&str; 7] = [
        "target-cpu",
        "target-features",
        "tune-cpu",
        "no-trapping-math",
        "min-legal-vector-width",
        "prefer-vector-width",
        "frame-pointer",
    ];
    for key in PROPERTIES {
        origin.property(key).inspect(|value| function.set_property(key, value));
    }
    function.add_attribute(Position::Function, "nounwind", 0);
}
