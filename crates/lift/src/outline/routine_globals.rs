//! The globals that a construct's parallel routines use.
//!
//! Those routines are inlined long after variables are bound. So the construct names their globals itself, in calls that
//! keep hold of what each is bound to. The inlined code can then use that, and a launch knows its sizes and arrays.

use crate::Unit;
use crate::code::effects::may_use_globals;
use crate::code::markers::{Fragment, touch_no_program_memory};
use crate::code::memory::{Uses, base_of, is_block_copy};
use crate::source::references::{descriptor_type, load_words, local_of_words};
use gangway_directives::Level;
use gangway_llvm::{Builder, Function, Module, Type, Value};
use std::collections::{HashMap, HashSet};

/// Its arguments are a global's address, or the words of the pointer or descriptor there.
const HOLD_ADDRESS: &str = "gw.hold_address";
const HOLD_WORDS: &str = "gw.hold_words";
const SYMBOL: &str = "gw.symbol";

/// `is_mapped` says that a global is on the device, so that naming it moves nothing.
pub fn hold(unit: &Unit, fragment: Fragment, is_mapped: impl Fn(Value) -> bool) {
    let Some(instructions) = reached(unit, fragment) else { return };
    let (mut globals, mut changed) = (Vec::new(), HashSet::new());
    for instruction in instructions {
        for (position, operand) in instruction.operands().enumerate().filter(|(_, it)| it.is_constant()) {
            let global = base_of(operand);
            if global.is_global_variable() && is_mapped(global) {
                let is_read = instruction.is_load()
                    || is_block_copy(instruction) && position == 1
                    || instruction.is_gep() && !Uses::of(instruction).may_be_written();
                changed.extend((!is_read).then_some(global));
                globals.extend((!globals.contains(&global)).then_some(global));
            }
        }
    }
    let at = Builder::before(fragment.entry.first_non_phi());
    for global in globals {
        let ty = global.global_type();
        // A common block, or storage under `equivalence`, is several variables.
        let is_one_variable =
            !unit.is_fortran() || global.name().starts_with("_QM") && ty != Type::i8().array(unit.module.size_of(ty));
        if !is_one_variable || changed.contains(&global) && !ty.is_array() {
            continue;
        }
        let (name, arguments) = match ty.is_pointer() || descriptor_type(global).is_some() {
            true => (HOLD_WORDS, load_words(&at, global, unit.module.size_of(ty))),
            false => (HOLD_ADDRESS, vec![global]),
        };
        let function = unit.module.declare(name, Type::variadic_function(Type::void(), &[]));
        touch_no_program_memory(function);
        at.call(function, &arguments).set_note(SYMBOL, &global.name());
    }
}

/// The code of the parallel routines and of all that they call. `None` if some of it cannot be seen.
fn reached(unit: &Unit, fragment: Fragment) -> Option<Vec<Value>> {
    let mut pending: Vec<Value> = fragment.scope().instructions();
    pending.iter().filter_map(|each| each.callee()).find(|&it| unit.routines.level(it) > Some(Level::Seq))?;
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some(call) = pending.pop() {
        if may_use_globals(call) && seen.insert(call.callee()?) {
            let instructions = call.callee().filter(|it| !it.is_declaration())?.instructions();
            found.extend(&instructions);
            pending.extend(instructions);
        }
    }
    Some(found)
}

fn holders(function: Function) -> Vec<Value> {
    function.instructions().into_iter().filter(|each| each.calls(HOLD_ADDRESS) || each.calls(HOLD_WORDS)).collect()
}

/// For code in which no more routines will be inlined.
pub fn release(function: Function) {
    holders(function).into_iter().for_each(Value::erase);
}

/// Makes the inlined code use what is held, and releases that. False if nothing was.
pub fn substitute(module: &Module, function: Function) -> bool {
    let (holders, instructions) = (holders(function), function.instructions());
    let Some(&last) = holders.last() else { return false };
    let at = Builder::before(last);
    let bound = |holder: &Value| {
        let value = if holder.calls(HOLD_WORDS) { local_of_words(&at, &holder.arguments()) } else { holder.operand(0) };
        Some((module.global(&holder.note(SYMBOL)?)?, value))
    };
    let mut known: HashMap<Value, Value> = holders.iter().filter_map(bound).collect();
    for instruction in instructions {
        instruction.map_operands(|operand| rebase(&at, operand, &mut known));
    }
    holders.into_iter().for_each(Value::erase);
    true
}

fn rebase(at: &Builder, value: Value, known: &mut HashMap<Value, Value>) -> Value {
    if !known.contains_key(&value) && value.is_constant() && value.is_gep() && known.contains_key(&base_of(value)) {
        let (base, copy) = (rebase(at, value.operand(0), known), at.copy(value));
        copy.set_operand(0, base);
        known.insert(value, copy);
    }
    known.get(&value).copied().unwrap_or(value)
}
