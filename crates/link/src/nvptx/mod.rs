//! Binds a prepared module to NVIDIA's GPUs, and compiles it.

mod atomics;
mod induction;
mod maths;
mod ptxas;
mod registers;

use crate::prepare::shared_globals;
use crate::source::internal;
use crate::{Outcome, Settings, division, graph, modules, neutral, stack};
use gangway_abi::kernel::{GLOBAL_TABLE, MAX_DIRECT_PARAMETER_BYTES, STACK_BYTES};
use gangway_llvm::{Builder, Function, Module, Opcode, Output, Position, TargetMachine, Type, Value};
pub use ptxas::Cubin;

const GLOBAL_SPACE: u32 = 1;
const SHARED_SPACE: u32 = 3;
const CONSTANT_SPACE: u32 = 4;
const KERNEL_CONVENTION: u32 = 71;

/// Architectures with the PTX version to name for each. Taking the address of a parameter needs 7.7.
const PTX_VERSIONS: &[(u32, u32)] = &[(70, 77), (75, 77), (80, 77), (86, 77), (89, 78), (90, 78), (100, 86), (120, 87)];
const DEFAULT_CUBIN: u32 = 90;

/// Stack for the registers that calls spill, and for `printf` and `malloc`.
const LIBRARY_STACK_BYTES: u64 = 2 << 10;

#[derive(Default)]
pub struct Compiled {
    pub ptx: String,
    pub cubins: Vec<Cubin>,
    pub stack_margin: u64,
}

pub fn compile(bitcode: &[u8], global_count: usize, settings: &Settings) -> Outcome<Compiled> {
    let oldest = settings.architectures.iter().copied().min().unwrap_or(0);
    let (architecture, version) = *PTX_VERSIONS.iter().rfind(|(known, _)| *known <= oldest).unwrap_or(&PTX_VERSIONS[0]);
    let machine =
        TargetMachine::new("nvptx64-nvidia-cuda", &format!("sm_{architecture}"), &format!("+ptx{version}"), 3)
            .map_err(internal)?;
    let module = Module::parse(bitcode).map_err(internal)?;
    machine.adopt(&module);

    graph::calls_of(&module, "printf").into_iter().for_each(|call| call_vprintf(&module, call));
    shared_globals(&module).into_iter().for_each(|global| move_to_shared_space(&module, global));
    graph::instructions(&module).into_iter().for_each(|instruction| atomics::scope(&module, instruction));
    graph::kernels(&module).into_iter().for_each(|kernel| mark_kernel(kernel, settings));
    bind_primitives(&module)?;
    maths::bind(&module, &machine, settings)?;
    let module = keep_wanted_lines(module, settings)?;
    define_global_table(&module, global_count);

    machine.run_passes(&module, "always-inline,default<O3>").map_err(internal)?;
    maths::finish(&module, &machine, settings)?;
    division::share_work(&module, maths::estimate_reciprocal);
    atomics::spare_local_memory(&module);
    let stack_margin = guard_stack(&module, &machine)?;
    graph::definitions(&module).into_iter().for_each(|function| induction::hide_counters(&module, function));
    graph::kernels(&module).into_iter().for_each(mark_global_pointers);
    module.verify().map_err(internal)?;
    let ptx = String::from_utf8(machine.emit(&module, Output::Assembly).map_err(internal)?).map_err(internal)?;

    let mut wanted: Vec<u32> = settings.architectures.iter().map(|&each| each.max(architecture)).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let wanted = if wanted.is_empty() { vec![DEFAULT_CUBIN] } else { wanted };
    // A build that names no GPU relies on the driver's compiler for all but one kind already.
    let is_assembled = |kernel: &Function| {
        !settings.architectures.is_empty() || kernel.property(neutral::FALLBACK_ATTRIBUTE).is_none()
    };
    let kind =
        |kernel: Function| kernel.property(neutral::REGISTERS_ATTRIBUTE).filter(|_| settings.max_registers.is_none());
    let kernels = graph::kernels(&module).into_iter().filter(is_assembled).map(|it| (it.name(), kind(it))).collect();
    let (ptx, cubins) = ptxas::assemble(ptx, &kernels, &wanted, settings)?;
    Ok(Compiled { ptx, cubins, stack_margin })
}

fn bind_primitives(module: &Module) -> Outcome<()> {
    let primitives = Module::parse(include_bytes!("../../../../devlib/nvptx.ll")).map_err(internal)?;
    modules::link_needed(module, primitives, |_| true)
}

/// A GPU's `vprintf` takes the arguments as one structure.
fn call_vprintf(module: &Module, call: Value) {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let Some((&format, values)) = arguments.split_first() else { return };
    let ty = Type::structure(&values.iter().map(|value| value.ty()).collect::<Vec<Type>>());
    let packed = if values.is_empty() { Value::null() } else { builder.local(ty).aligned(8) };
    for (index, &value) in values.iter().enumerate() {
        builder.store(value, builder.offset_by(packed, module.offset_of(ty, index) as i64));
    }
    call.replace_and_erase(builder.call_named(module, "vprintf", call.ty(), &[format, packed]));
}

fn move_to_shared_space(module: &Module, global: Value) {
    let moved = module.add_global("gw.shared", global.global_type(), SHARED_SPACE).aligned(global.alignment());
    let is_sized_by_launch = global.name() == neutral::LAUNCH_SHARED;
    global.replace_all_uses(moved.constant_generic_address());
    global.erase_global();
    if is_sized_by_launch {
        moved.set_name(neutral::LAUNCH_SHARED);
    } else {
        moved.set_initialiser(Some(moved.global_type().undef()));
        moved.internalise();
    }
}

fn mark_kernel(kernel: Function, settings: &Settings) {
    kernel.set_calling_convention(KERNEL_CONVENTION);
    let bytes: u64 = kernel.property(neutral::KERNEL_ATTRIBUTE).and_then(|size| size.parse().ok()).unwrap_or(0);
    let block = Position::Parameter(0);
    if bytes <= MAX_DIRECT_PARAMETER_BYTES {
        kernel.add_type_attribute(block, "byval", Type::i8().array(bytes));
        kernel.add_parameter_property(0, "nvvm.grid_constant");
    }
    // No thread writes the block, so its fields stay in registers across stores and barriers.
    kernel.add_attribute(block, "noalias", 0);
    kernel.add_attribute(block, "readonly", 0);
    kernel.add_attribute(block, "align", 16);
    kernel.add_attribute(block, "dereferenceable", bytes.max(1));
    let most = kernel.property(neutral::MOST_REGISTERS_ATTRIBUTE).and_then(|most| most.parse().ok());
    if let Some(registers) = settings.max_registers.into_iter().chain(most).min() {
        kernel.set_property("nvvm.maxnreg", &registers.to_string());
    }
}

/// Line tables would make `ptxas` compile for a debugger; bare line directives do not.
fn keep_wanted_lines(module: Module, settings: &Settings) -> Outcome<Module> {
    if !settings.line_info {
        module.strip_debug_info();
        return Ok(module);
    }
    module.keep_only_line_tables();
    let text = module.text().replace("emissionKind: LineTablesOnly", "emissionKind: DebugDirectivesOnly");
    Module::parse(text.as_bytes()).map_err(internal)
}

fn define_global_table(module: &Module, count: usize) {
    if count > 0 {
        define_for_runtime(module, GLOBAL_TABLE, Type::ptr_in(GLOBAL_SPACE).array(count as u64));
    }
}

/// A constant that the runtime sets before a launch.
fn define_for_runtime(module: &Module, name: &str, ty: Type) {
    let constant = module.add_global("", ty, CONSTANT_SPACE).aligned(8);
    constant.set_initialiser(Some(ty.zero()));
    constant.set_externally_initialised();
    if let Some(declared) = module.global(name) {
        declared.replace_all_uses(constant);
        declared.erase_global();
    }
    constant.set_name(name);
}

/// The host can pass only addresses of global memory. The optimiser would fold these casts away, so they come last.
fn mark_global_pointers(kernel: Function) {
    let block = kernel.parameters();
    for load in kernel.instructions() {
        if load.is_load() && load.ty() == Type::ptr() && load.operand(0).underlying_objects() == block {
            let builder = Builder::after(load);
            let global = builder.cast(Opcode::LLVMAddrSpaceCast, load, Type::ptr_in(GLOBAL_SPACE));
            let generic = builder.cast(Opcode::LLVMAddrSpaceCast, global, Type::ptr());
            load.replace_uses_if(generic, |user| user != global);
        }
    }
}

/// Gives [`gangway_abi::kernel::Image::stack_margin`].
fn guard_stack(module: &Module, machine: &TargetMachine) -> Outcome<u64> {
    if !stack::guard(module) {
        return Ok(0);
    }
    let earlier = graph::definitions(module);
    stack::link_helpers(module, machine)?;
    bind_primitives(module)?;
    graph::definitions(module)
        .into_iter()
        .filter(|each| !earlier.contains(each))
        .for_each(|each| each.value().internalise());
    define_for_runtime(module, STACK_BYTES, Type::i64());
    machine.run_passes(module, "always-inline,globaldce").map_err(internal)?;
    let routines = graph::definitions(module).into_iter().filter(|function| !graph::is_kernel(*function));
    Ok(LIBRARY_STACK_BYTES + routines.map(|routine| stack::frame_bytes(module, routine)).sum::<u64>())
}
