//! Versions of a kernel for when its inputs have their likely values, such as unit strides.

use gangway_lift::code::model::{Input, input_calls};
use gangway_llvm::{Builder, Function, Position, Value};

/// Each use of an input that has a likely value: its index, the call that reads it, and that value.
pub fn reads(function: Function, inputs: &[Input]) -> Vec<(usize, Value, Value)> {
    let likely = |(index, call): (usize, Value)| Some((index, call, call.ty().constant(inputs[index].likely?)));
    input_calls(function).into_iter().filter(|(_, call)| call.is_used()).filter_map(likely).collect()
}

pub fn assume(function: Function, inputs: &[Input]) {
    reads(function, inputs).into_iter().for_each(|(_, call, value)| call.replace_and_erase(value));
}

/// On the host: whether a version of the kernel that assumes them is right.
pub fn hold(at: &Builder, function: Function, inputs: &[Input]) -> Value {
    let holds = |all: Value, (index, _, value): (usize, Value, Value)| at.and(all, at.eq(inputs[index].value, value));
    reads(function, inputs).into_iter().fold(Value::bool(true), holds)
}

/// Gives a CPU's kernel a second version, which it turns to itself. Returns that.
pub fn specialise(function: Function, inputs: &[Input]) -> Option<Function> {
    let tested = Some(reads(function, inputs)).filter(|tested| !tested.is_empty())?;
    let (special, _) = function.duplicate(&format!("{}_contiguous", function.name()));
    assume(special, inputs);
    special.add_attribute(Position::Function, "noinline", 0);
    let old = function.entry().terminator();
    let general = old.split_before();
    let entry = function.entry();
    let at = Builder::before(entry.terminator());
    let holds = tested
        .into_iter()
        .fold(Value::bool(true), |holds, (_, call, value)| at.and(holds, at.eq(at.copy(call), value)));
    let shortcut = function.append_block();
    let branch = entry.terminator();
    at.branch(holds, shortcut, general);
    at.move_to_end(shortcut);
    at.call(special, &function.parameters());
    at.ret(None);
    branch.erase();
    Some(special)
}
