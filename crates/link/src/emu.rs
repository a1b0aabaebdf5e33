//! Binds a prepared module to the emulated GPU.

mod checks;

use crate::prepare::{maths_function, replace_by_call, shared_globals};
use crate::source::{self, internal};
use crate::{Outcome, division, graph, modules, neutral, stack};
use gangway_abi::entry;
use gangway_abi::kernel::access;
use gangway_directives::Span;
use gangway_llvm::{Builder, Function, Module, Opcode, Type, Value};
use std::collections::HashMap;

/// `ptr (i64 offset)`: an address in the block's shared memory.
const SHARED_ADDRESS: &str = "gw.shared";

#[derive(Default)]
pub struct Emulated {
    pub kernels: Vec<Kernel>,
    pub constants: Vec<Value>,
    pub frame_bytes: u64,
}

pub struct Kernel {
    pub name: String,
    pub function: Function,
    pub shared_bytes: u64,
}

pub fn bind(module: &Module) -> Outcome<Emulated> {
    let machine = modules::host_machine()?;
    let run = |passes: &str| machine.run_passes(module, passes).map_err(internal);
    // Inlining shows most accesses to be the lane's own, and nothing here moves or widens the others.
    // A recursion that a GPU's optimiser makes a loop of must take no stack here either.
    run("cgscc(inline,function(sroa,early-cse,simplifycfg,tailcallelim)),globaldce")?;

    division::share_work(module, estimate_reciprocal);
    stack::guard(module);

    let shared_bytes = lay_out_shared_memory(module);
    let describe = |function: Function| Kernel {
        name: function.name(),
        function,
        shared_bytes: shared_bytes.get(&function).copied().unwrap_or(0),
    };
    let emulated = Emulated {
        kernels: graph::kernels(module).into_iter().map(describe).collect(),
        constants: module.globals(),
        frame_bytes: graph::definitions(module).into_iter().map(|each| stack::frame_bytes(module, each)).sum(),
    };
    if checks::are_wanted(module) {
        checks::announce_accesses(module);
    } else {
        announce_accesses(module);
        lend_to_the_c_library(module);
    }
    module.strip_debug_info();

    stack::link_helpers(module, &machine)?;
    let primitives = Module::parse(include_bytes!("../../../devlib/emu.ll")).map_err(internal)?;
    machine.adopt(&primitives);
    modules::link_needed(module, primitives, |_| true)?;
    modules::internalise(module);
    run("always-inline")?;
    for function in graph::definitions(module) {
        // A large frame must hit the guard page of the lane's stack, not leap over it.
        function.set_property("probe-stack", "inline-asm");
        function.value().internalise();
    }
    Ok(emulated)
}

/// As rough as a GPU's, which reads and writes only high words.
fn estimate_reciprocal(_: &Module, at: &Builder, divisor: Value) -> Value {
    let cut =
        |real: Value| at.reinterpret(at.and(at.reinterpret(real, Type::i64()), Value::i64(-1 << 32)), Type::f64());
    cut(at.binary(Opcode::LLVMFDiv, Type::f64().real(1.0), cut(divisor)))
}

/// Gives each shared global one offset that is free in every kernel that reaches it, and each function its total.
fn lay_out_shared_memory(module: &Module) -> HashMap<Function, u64> {
    let mut ends: HashMap<Function, u64> = HashMap::new();
    let mut globals = shared_globals(module);
    globals.sort_by_key(|global| global.name() == neutral::LAUNCH_SHARED);
    for global in globals {
        let users = graph::reaching(graph::instructions_using(global));
        let alignment = global.alignment().max(module.alignment_of(global.global_type()));
        let free = users.iter().filter_map(|user| ends.get(user).copied()).max().unwrap_or(0);
        let offset = free.next_multiple_of(alignment.into());
        ends.extend(users.into_iter().map(|user| (user, offset + module.size_of(global.global_type()))));
        replace_by_call(module, global, SHARED_ADDRESS, offset);
        global.erase_global();
    }
    ends
}

/// For each access that an instruction makes: which operand is its address, its size, and its [`access`] bits.
fn accesses(module: &Module, instruction: Value) -> Vec<(usize, Value, u32)> {
    if let Some((_, ty)) = instruction.accessed() {
        let direction = match instruction.opcode() {
            Some(Opcode::LLVMLoad) => access::READ,
            Some(Opcode::LLVMStore) => access::WRITE,
            _ => access::READ | access::WRITE,
        };
        let kind = direction | if instruction.is_atomic() { access::ATOMIC } else { 0 };
        return vec![(instruction.is_store().into(), Value::i64(module.stored_size_of(ty) as i64), kind)];
    }
    let range = |operand: usize, kind: u32| (operand, instruction.operand(2), kind);
    if instruction.calls("llvm.memcpy") || instruction.calls("llvm.memmove") {
        vec![range(1, access::READ), range(0, access::WRITE)]
    } else if instruction.calls("llvm.memset") {
        vec![range(0, access::WRITE)]
    } else {
        let copied = instruction.arguments_by_value().into_iter();
        copied.map(|(operand, ty)| (operand, Value::i64(module.size_of(ty) as i64), access::READ)).collect()
    }
}

/// Whether an address can only be in the lane's own frame or in the parameter block.
fn is_private(address: Value, function: Function) -> bool {
    let is_parameter_block = |object: Value| object.is_argument() && graph::is_kernel(function);
    address.underlying_objects().into_iter().all(|object| object.is_alloca() || is_parameter_block(object))
}

fn announce_accesses(module: &Module) {
    let mut files: HashMap<std::sync::Arc<str>, Value> = HashMap::new();
    let mut records: HashMap<(Span, u32), Value> = HashMap::new();
    for instruction in graph::instructions(module) {
        for (operand, bytes, kind) in accesses(module, instruction) {
            let address = instruction.operand(operand);
            if is_private(address, instruction.block().function()) {
                continue;
            }
            let record = *records.entry((source::span(instruction), kind)).or_insert_with_key(|(span, _)| {
                let file = *files.entry(span.file.clone()).or_insert_with(|| module.add_string(&span.file));
                let fields = [file, Value::i32(span.line as i32), Value::i32(kind as i32)];
                module.add_constant("gw.access", Value::structure(&fields))
            });
            let builder = Builder::before(instruction);
            let bytes = builder.zext(bytes, Type::i64());
            let backing = builder.call_named(module, entry::emu::ACCESS, Type::ptr(), &[address, bytes, record]);
            instruction.set_operand(operand, backing);
        }
    }
}

/// `printf` and some maths follow pointers in the host's own code.
fn lend_to_the_c_library(module: &Module) {
    let is_library = |function: &Function| function.name() == "printf" || maths_function(*function).is_some();
    for call in graph::declarations(module).into_iter().filter(is_library).flat_map(Function::call_sites) {
        for (index, address) in call.arguments().into_iter().enumerate().filter(|(_, each)| each.ty().is_pointer()) {
            let backing = Builder::before(call).call_named(module, entry::emu::BACKING, Type::ptr(), &[address]);
            call.set_operand(index, backing);
        }
    }
}
