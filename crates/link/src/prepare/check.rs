//! Finds what a GPU cannot run, before LLVM's back end can abort on it, and what other files must supply.

use crate::source::{is_fortran, span, spelling};
use crate::{graph, neutral};
use gangway_directives::Diagnostic;
use gangway_ir::library;
use gangway_llvm::{Function, Module, Opcode, Type, TypeKind, Value};

/// The most static shared memory that a block can have.
const MAX_SHARED_BYTES: u64 = 48 << 10;

/// The starts of intrinsics' names, after `llvm.`, and what the user wrote to get them.
const REFUSED_INTRINSICS: &[(&str, &str)] = &[
    ("x86.", "an x86 intrinsic"),
    ("va_", "a variable argument list"),
    ("threadlocal.", "a thread-local variable"),
    ("eh.", "setjmp or exception handling"),
    ("frameaddress", "the address of a stack frame"),
    ("returnaddress", "a return address"),
    ("read_register", "a named register"),
    ("init.trampoline", "an internal procedure as an argument"),
    ("experimental.constrained.", "the floating-point environment"),
    ("get.rounding", "the floating-point environment"),
    ("set.rounding", "the floating-point environment"),
    ("get.fp", "the floating-point environment"),
    ("set.fp", "the floating-point environment"),
    ("reset.fp", "the floating-point environment"),
];

const WIDE_ATOMIC: &str = "an atomic operation on more than 8 bytes, or on a misaligned value";

#[derive(Default)]
pub struct Findings {
    pub refused: Vec<Diagnostic>,
    pub missing: Vec<Diagnostic>,
}

pub fn examine(module: &Module) -> Findings {
    let mut findings = Findings::default();
    for instruction in graph::instructions(module) {
        if let Some(message) = objection(module, instruction) {
            // Another file may have a target.
            let errors = if graph::is_indirect(instruction) { &mut findings.missing } else { &mut findings.refused };
            errors.push(Diagnostic::error(span(instruction), message));
        }
    }
    for function in graph::declarations(module).into_iter().filter(|function| !is_supplied(*function)) {
        for call in function.call_sites() {
            match host_library_error(function, call) {
                Some(error) => findings.refused.push(error),
                None => findings.missing.push(missing_routine(function, call)),
            }
        }
    }
    findings.refused.extend(module.globals().into_iter().filter_map(cyclic_constant));
    findings.refused.extend(excess_shared_memory(module));
    findings
}

pub fn is_missing(function: Function) -> bool {
    function.is_declaration() && !is_supplied(function)
}

pub fn unfit_instructions(module: &Module) -> Vec<Value> {
    let is_unfit = |&each: &Value| objection(module, each).is_some() || each.callee().is_some_and(is_missing);
    graph::instructions(module).into_iter().filter(is_unfit).collect()
}

/// The `double` spelling of a function of `<math.h>`, if `function` has its name and its type.
pub fn maths_function(function: Function) -> Option<&'static str> {
    let name = function.name();
    let stem = library::real_function(&name).filter(|_| function.is_declaration())?;
    let real = match &name[stem.len()..] {
        "f" => Type::f32(),
        "l" => Type::f80(),
        _ => Type::f64(),
    };
    let type_of = |letter: char| match letter {
        'r' => real,
        'i' => Type::i32(),
        'l' => Type::i64(),
        'p' => Type::ptr(),
        _ => Type::void(),
    };
    let types: Vec<Type> = library::signature(stem).chars().map(type_of).collect();
    (function.ty() == Type::function(types[0], &types[1..])).then_some(stem)
}

fn is_supplied(function: Function) -> bool {
    let name = function.name();
    function.is_intrinsic() || name.starts_with("gw.") || name == "printf" || maths_function(function).is_some()
}

fn is_native_atomic(module: &Module, atomic: Value) -> bool {
    atomic.accessed().is_some_and(|(_, ty)| module.size_of(ty) <= atomic.alignment().min(8).into())
}

fn objection(module: &Module, instruction: Value) -> Option<String> {
    let cannot_use = |what: &str| Some(format!("device code cannot use {what}"));
    let is_quadruple = |value: Value| value.ty().kind() == TypeKind::LLVMFP128TypeKind;
    if is_quadruple(instruction) || instruction.operands().any(is_quadruple) {
        return cannot_use("128-bit floating-point numbers");
    } else if instruction.operands().any(Value::is_inline_assembly) {
        return cannot_use("inline assembly");
    } else if instruction.operands().any(Value::is_thread_local) {
        return cannot_use("a thread-local variable");
    } else if instruction.is_atomic() && !is_native_atomic(module, instruction) {
        return cannot_use(WIDE_ATOMIC);
    }
    match instruction.opcode()? {
        Opcode::LLVMSIToFP | Opcode::LLVMUIToFP | Opcode::LLVMFPToSI | Opcode::LLVMFPToUI
            if [instruction, instruction.operand(0)].iter().any(|value| value.ty().bits() > Some(64)) =>
        {
            cannot_use("a conversion between a real number and a 128-bit integer")
        }
        Opcode::LLVMVAArg => cannot_use("a variable argument list"),
        Opcode::LLVMIndirectBr => cannot_use("a computed goto"),
        Opcode::LLVMCall => {
            let Some(callee) = instruction.callee() else {
                return Some("nothing that this call could reach has a `routine` directive".into());
            };
            let name = callee.name();
            if let Some(intrinsic) = name.strip_prefix("llvm.") {
                cannot_use(REFUSED_INTRINSICS.iter().find(|(start, _)| intrinsic.starts_with(start))?.1)
            } else if !callee.is_declaration() && instruction.called_type() != callee.ty() {
                let name = spelling(&name, &span(instruction));
                Some(format!("this call of '{name}' does not match the arguments and result of its definition"))
            } else {
                None
            }
        }
        _ => None,
    }
}

/// The error for a function that no file of the user's can supply.
fn host_library_error(function: Function, call: Value) -> Option<Diagnostic> {
    let (symbol, span) = (function.name(), span(call));
    let name = spelling(&symbol, &span);
    let message = if symbol.starts_with("_FortranAio") {
        "device code can do no input or output but simple 'print' and 'write' to the terminal".into()
    } else if let Some(entry) = symbol.strip_prefix("_FortranA") {
        format!("this statement needs '{entry}' from Fortran's run-time library, which has no device version")
    } else if symbol.starts_with("__atomic_") {
        format!("device code cannot use {WIDE_ATOMIC}")
    } else if symbol.starts_with("__cxa_guard_") {
        "device code cannot initialise a static local variable".into()
    } else if ["std::", "__cxa_", "__dynamic_cast"].iter().any(|start| name.starts_with(start))
        || ["_ZSt", "_ZNSt", "_ZNKSt"].iter().any(|start| symbol.starts_with(start))
    {
        format!("'{name}' is in the host's C++ library and has no device version")
    } else {
        return None;
    };
    Some(Diagnostic::error(span, message).with_help("move this out of the compute construct and the routines it calls"))
}

fn missing_routine(function: Function, call: Value) -> Diagnostic {
    let span = span(call);
    let name = spelling(&function.name(), &span);
    if name.starts_with("__kmpc_") {
        return Diagnostic::error(span, "an OpenMP directive in a function that device code calls is not supported")
            .with_help("move the directive into the text of the `target` construct");
    }
    if name.starts_with("__gw_") {
        return Diagnostic::error(span, "this directive is for the host, but device code reaches it")
            .with_help("move it to a procedure that only the host calls, or put it under a test of `acc_on_device`");
    }
    if name.starts_with("omp_") {
        return Diagnostic::error(span, format!("'{name}' is not supported in device code"));
    }
    let level = function.property(neutral::ROUTINE_ATTRIBUTE).unwrap_or_else(|| "seq".into());
    let directive = match is_fortran(&span) {
        true => format!("'!$acc routine {level}' inside"),
        false => format!("'#pragma acc routine {level}' before"),
    };
    Diagnostic::error(span, format!("'{name}' is called in device code, but no file has device code for it"))
        .with_help(format!("put {directive} the definition of '{name}', and compile its file with -acc; with OpenMP, use 'declare target'"))
}

fn cyclic_constant(global: Value) -> Option<Diagnostic> {
    let (mut seen, mut pending) = (std::collections::HashSet::new(), global.users());
    while let Some(user) = pending.pop() {
        if user == global {
            let span = span(*graph::instructions_using(global).first()?);
            let name = spelling(&global.name(), &span);
            return Some(Diagnostic::error(
                span,
                format!("device code cannot use '{name}', a constant that points to itself"),
            ));
        } else if !user.is_instruction() && seen.insert(user) {
            pending.extend(user.users());
        }
    }
    None
}

fn excess_shared_memory(module: &Module) -> Vec<Diagnostic> {
    let mut needed = std::collections::HashMap::new();
    for global in super::shared_globals(module) {
        for function in graph::reaching(graph::instructions_using(global)) {
            *needed.entry(function).or_insert(0) += module.size_of(global.global_type());
        }
    }
    needed.retain(|function, bytes| graph::is_kernel(*function) && *bytes > MAX_SHARED_BYTES);
    let error = |(kernel, bytes): (Function, u64)| {
        let message = format!("each gang needs {bytes} bytes of shared memory, and a GPU gives {MAX_SHARED_BYTES}");
        Diagnostic::error(crate::source::function_span(kernel), message).with_help("make gang-private arrays smaller")
    };
    needed.into_iter().map(error).collect()
}
