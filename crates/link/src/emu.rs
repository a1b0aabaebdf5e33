//! Binds a prepared module to the emulated GPU.

mod checks;

use crate::prepare::{replace_by_call, shared_globals};
use crate::source::{self, internal};
use crate::{Outcome, division, graph, modules};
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
}

pub struct Kernel {
    pub name: String,
    pub function: Function,
    pub shared_bytes: u64,
    pub synchronises: bool,
}

pub fn bind(module: &Module) -> Outcome<Emulated> {
    let machine = modules::host_machine()?;
    let run = |passes: &str| machine.run_passes(module, passes).map_err(internal);
    // Inlining shows most accesses to be the lane's own, and nothing here moves or widens the others.
    run("cgscc(inline,function(sroa,early-cse,simplifycfg)),globaldce")?;

    division::share_work(module, estimate_reciprocal);

    let shared_bytes = lay_out_shared_memory(module);
    let synchronising = graph::synchronising(module);
    let describe = |function: Function| Kernel {
        name: function.name(),
        function,
        shared_bytes: shared_bytes.get(&function).copied().unwrap_or(0),
        synchronises: synchronising.contains(&function),
    };
    let emulated =
        Emulated { kernels: graph::kernels(module).into_iter().map(describe).collect(), constants: module.globals() };
    if checks::are_wanted(module) {
        checks::announce_accesses(module);
    } else {
        announce_accesses(module);
    }
    module.strip_debug_info();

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
    for global in shared_globals(module) {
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

/// The address, size and [`access`] bits of each access that an instruction makes.
fn accesses(module: &Module, instruction: Value) -> Vec<(Value, Value, u32)> {
    if let Some((address, ty)) = instruction.accessed() {
        let direction = match instruction.opcode() {
            Some(Opcode::LLVMLoad) => access::READ,
            Some(Opcode::LLVMStore) => access::WRITE,
            _ => access::READ | access::WRITE,
        };
        let kind = direction | if instruction.is_atomic() { access::ATOMIC } else { 0 };
        return vec![(address, Value::i64(module.stored_size_of(ty) as i64), kind)];
    }
    let range = |operand: usize, kind: u32| (instruction.operand(operand), instruction.operand(2), kind);
    if instruction.calls("llvm.memcpy") || instruction.calls("llvm.memmove") {
        vec![range(1, access::READ), range(0, access::WRITE)]
    } else if instruction.calls("llvm.memset") {
        vec![range(0, access::WRITE)]
    } else {
        let copied = instruction.arguments_by_value().into_iter();
        copied.map(|(address, ty)| (address, Value::i64(module.size_of(ty) as i64), access::READ)).collect()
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
        for (address, bytes, kind) in accesses(module, instruction) {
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
            builder.call_named(module, entry::emu::ACCESS, Type::void(), &[address, bytes, record]);
        }
    }
}
