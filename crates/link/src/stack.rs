//! Keeps each lane within its stack. An array that does not fit goes to the heap, and a recursion that does not fit
//! stops the program. Each target applies this after its inlining, which gives many arrays a fixed size.

use crate::prepare::FAIL;
use crate::source::{self, internal};
use crate::{Outcome, graph, modules};
use gangway_directives::Span;
use gangway_llvm::{Builder, Function, Module, Opcode, TargetMachine, Type, Value, is_system_header};

/// `void ()`: starts a kernel that may make claims.
const ENTER: &str = "gw.enter_stack";
/// `i1 (i64 bytes, i64 spare)`: whether the stack has room for an array or a call of this size, and so much more.
const CLAIM: &str = "gw.claim_stack";
/// As in `devlib/stack.ll`.
const SPILL: &str = "gw.spill";
const UNSPILL: &str = "gw.unspill";
const NODE_BYTES: i64 = 16;
/// A function's `file:line`, which outlasts its debug information.
const PLACE_ATTRIBUTE: &str = "gw-place";

/// A GPU sets a frame aside for every thread that it could hold, and has no memory for more than this.
const LARGEST_FRAME: u64 = 256 << 10;
/// About what a GPU's call takes for its return address and the registers that it saves.
const CALL_BYTES: u64 = 64;
/// What arrays leave of the stack for a recursion below them, since its calls cannot go to the heap.
const RECURSION_BYTES: i64 = 8 << 10;

pub fn note_places(module: &Module) {
    for function in graph::definitions(module) {
        let place = match (function.value().file(), function.value().line()) {
            (file, line @ 1..) if !is_system_header(&file) => Span::new(file, line),
            _ => source::function_span(function),
        };
        function.set_property(PLACE_ATTRIBUTE, &place.to_string());
    }
}

/// False if the module needs no guard. Otherwise it calls primitives that the target has yet to bind.
pub fn guard(module: &Module) -> bool {
    graph::definitions(module).into_iter().for_each(|function| guard_recursion(module, function));
    let recurring = graph::reaching(graph::calls_of(module, CLAIM));
    for function in graph::definitions(module) {
        guard_arrays(module, function, if recurring.contains(&function) { RECURSION_BYTES } else { 0 });
    }
    let claimants = graph::reaching(graph::calls_of(module, CLAIM));
    for kernel in graph::kernels(module).into_iter().filter(|kernel| claimants.contains(kernel)) {
        Builder::before(after_fixed_locals(kernel)).call_named(module, ENTER, Type::void(), &[]);
    }
    !claimants.is_empty()
}

/// Links the helpers that [`guard`] has called.
pub fn link_helpers(module: &Module, machine: &TargetMachine) -> Outcome<()> {
    let helpers = Module::parse(include_bytes!("../../../devlib/stack.ll")).map_err(internal)?;
    machine.adopt(&helpers);
    modules::link_needed(module, helpers, |_| true)
}

/// The bytes of a function's local variables of fixed size.
pub fn frame_bytes(module: &Module, function: Function) -> u64 {
    function.entry().instructions().into_iter().filter_map(|each| fixed_bytes(module, each)).sum()
}

fn is_fixed(local: Value) -> bool {
    local.is_alloca() && local.operand(0).as_int().is_some() && local.block() == local.block().function().entry()
}

fn fixed_bytes(module: &Module, local: Value) -> Option<u64> {
    let count = is_fixed(local).then(|| local.operand(0).as_int())??;
    Some(module.size_of(local.allocated_type()).saturating_mul(count as u64))
}

/// Gathers them at the function's start, where they stay part of its frame when the first block is split.
fn after_fixed_locals(function: Function) -> Value {
    let (fixed, rest): (Vec<Value>, Vec<Value>) =
        function.entry().instructions().into_iter().partition(|&each| is_fixed(each));
    fixed.into_iter().for_each(|local| local.move_before(rest[0]));
    rest[0]
}

fn message(module: &Module, function: Function, what: &str, remedy: &str) -> [Value; 3] {
    [&function.property(PLACE_ATTRIBUTE).unwrap_or_default(), what, remedy].map(|text| module.add_string(text))
}

fn guard_recursion(module: &Module, function: Function) {
    let callers = graph::reaching(function.call_sites());
    if !callers.contains(&function) {
        return;
    }
    after_fixed_locals(function);
    let is_recursive = |call: &Value| call.callee().is_some_and(|callee| callers.contains(&callee));
    for call in function.instructions().into_iter().filter(is_recursive) {
        let bytes = CALL_BYTES + call.callee().map_or(0, |callee| frame_bytes(module, callee).min(LARGEST_FRAME));
        let at = Builder::before(call);
        let fits = at.call_named(module, CLAIM, Type::i1(), &[Value::i64(bytes as i64), Value::i64(0)]);
        at.when(at.not(fits), || {
            let words =
                message(module, function, "error: this recursion overflows the lane's stack", "; raise GW_STACK_SIZE");
            at.call_named(module, FAIL, Type::void(), &words);
        });
    }
}

/// The arrays whose size is not fixed, and the largest of the others until the frame is small enough.
fn unbounded_arrays(module: &Module, function: Function) -> Vec<Value> {
    let mut locals: Vec<Value> = function.instructions().into_iter().filter(|each| each.is_alloca()).collect();
    locals.sort_by_key(|&local| fixed_bytes(module, local).unwrap_or(u64::MAX));
    let mut frame = 0_u64;
    locals.retain(|&local| {
        frame = frame.saturating_add(fixed_bytes(module, local).unwrap_or(u64::MAX));
        frame > LARGEST_FRAME
    });
    locals
}

fn guard_arrays(module: &Module, function: Function, spare: i64) {
    let arrays = unbounded_arrays(module, function);
    if arrays.is_empty() {
        return;
    }
    let start = after_fixed_locals(function);
    let at = Builder::before(start);
    let latest = at.local(Type::ptr());
    let emptied = at.store(Value::null(), latest);
    let what = "error: a local array fits in neither the lane's stack nor the device's heap";
    let words = message(module, function, what, "; raise GW_STACK_SIZE or GW_HEAP_SIZE");
    for array in arrays {
        let at = if is_fixed(array) { Builder::after(emptied) } else { Builder::before(array) };
        let element = Value::i64(module.size_of(array.allocated_type()) as i64);
        let bytes = at.mul(at.zext(array.operand(0), Type::i64()), element);
        let fits = at.call_named(module, CLAIM, Type::i1(), &[bytes, Value::i64(spare)]);
        let alignment = array.alignment().max(NODE_BYTES as u32);
        let room = at.alloca(Type::i8(), at.select(fits, bytes, Value::i64(NODE_BYTES))).aligned(alignment);
        let arguments = [&words[..], &[latest, room, bytes, Value::i64(alignment.into())]].concat();
        let memory = at.choose(fits, || room, || at.call_named(module, SPILL, Type::ptr(), &arguments));
        array.users().into_iter().filter(|user| user.calls("llvm.lifetime.")).for_each(Value::erase);
        array.replace_and_erase(memory);
    }
    for end in function.instructions() {
        let mark = match end {
            _ if end.calls("llvm.stackrestore") => end.operand(0),
            _ if end.is(Opcode::LLVMRet) => Value::i64(-1).constant_address(),
            _ => continue,
        };
        Builder::before(end).call_named(module, UNSPILL, Type::void(), &[latest, mark]);
    }
}
