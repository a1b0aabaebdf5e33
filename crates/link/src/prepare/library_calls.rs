//! Binds calls of the C, C++ and Fortran libraries to the device library.

use super::FAIL;
use crate::{Outcome, graph, modules, source};
use gangway_llvm::{Builder, Function, Module, Position, Type, Value};

/// As in `devlib/devlib.h`.
const AT_PREFIX: &str = "__gw_at_";
const ROOM_PREFIX: &str = "__gw_room_";
const ROOM_BYTES: u64 = 512;

/// Replaces a call, and all that follows it, by stopping the program with its line.
pub fn stop_at(module: &Module, call: Value, message: &str) {
    let arguments = [place_of(module, call), module.add_string(message), module.add_string("")];
    let fail = module.declare(FAIL, Type::function(Type::void(), &[Type::ptr(); 3]));
    fail.add_attribute(Position::Function, "noreturn", 0);
    Builder::before(call).call(fail, &arguments);
    call.erase();
}

fn place_of(module: &Module, call: Value) -> Value {
    module.add_string(&source::span(call).to_string())
}

fn reason_to_stop(name: &str) -> Option<String> {
    let reason = match name {
        "abort" | "_FortranAAbort" => "device code called abort",
        "exit" | "_exit" | "_Exit" | "quick_exit" | "_FortranAExit" => "device code called exit",
        "__cxa_allocate_exception" | "__cxa_throw" | "__cxa_rethrow" | "__cxa_throw_bad_array_new_length" => {
            "device code threw an exception"
        }
        "_ZSt9terminatev" => "device code called std::terminate",
        "__cxa_pure_virtual" => "device code called a pure virtual function",
        "llvm.trap" | "llvm.debugtrap" | "llvm.ubsantrap" => "device code trapped",
        _ if let Some(check) = name.strip_prefix("__ubsan_handle_") => {
            let check = check.trim_end_matches("_abort").trim_end_matches("_v1").replace('_', " ");
            return Some(format!("undefined behaviour in device code: {check}"));
        }
        _ => {
            let base_name = gangway_llvm::demangled_base_name(name).filter(|_| name.starts_with("_ZSt"))?;
            return Some(format!("device code threw an exception ({})", base_name.strip_prefix("__throw_")?));
        }
    };
    Some(reason.into())
}

pub fn rewrite_stops(module: &Module) {
    for function in graph::declarations(module) {
        if let Some(reason) = reason_to_stop(&function.name()) {
            function.call_sites().into_iter().for_each(|call| stop_at(module, call, &reason));
        }
    }
    graph::definitions(module).into_iter().for_each(Function::remove_unreachable_blocks);
}

pub fn bind(module: &Module) -> Outcome<()> {
    // Making calls direct may have found more that stop.
    rewrite_stops(module);
    for function in module.functions() {
        let name = function.name();
        for call in function.call_sites() {
            if call.called_type() != function.ty() && accepts(function, &call.arguments(), call.ty()) {
                // C without prototypes calls everything as variadic.
                call.adopt_callee_type();
            } else if function.is_declaration() {
                simplify(module, &name, call);
            }
        }
    }
    graph::calls_of(module, "printf").into_iter().for_each(|call| rewrite_format(module, call));

    let library = modules::device_library()?;
    for function in graph::declarations(module) {
        add_leading_arguments(module, &library, function);
    }
    // A program's own function of the same name, with other parameters, is not the library's.
    let fits = |offered: Function| module.function(&offered.name()).is_none_or(|wanted| wanted.ty() == offered.ty());
    modules::link_needed(module, library, fits)?;
    modules::internalise(module);
    Ok(())
}

fn accepts(function: Function, arguments: &[Value], result: Type) -> bool {
    let parameters = function.parameters();
    !function.is_variadic()
        && function.result_type() == result
        && parameters.iter().map(|parameter| parameter.ty()).eq(arguments.iter().map(|argument| argument.ty()))
}

/// Redirects calls to the library's `AT` or `ROOM` form of a function.
fn add_leading_arguments(module: &Module, library: &Module, function: Function) {
    for prefix in [AT_PREFIX, ROOM_PREFIX] {
        let name = format!("{prefix}{}", function.name());
        let Some(offered) = library.function(&name) else { continue };
        for call in function.call_sites() {
            let builder = Builder::before(call);
            let mut arguments = vec![place_of(module, call)];
            arguments.extend((prefix == ROOM_PREFIX).then(|| builder.local(Type::i8().array(ROOM_BYTES)).aligned(16)));
            arguments.extend(call.arguments());
            if accepts(offered, &arguments, call.ty()) {
                call.replace_and_erase(builder.call(module.declare(&name, offered.ty()), &arguments));
            }
        }
    }
}

/// Rewrites a call in terms of functions that both targets have.
fn simplify(module: &Module, name: &str, call: Value) {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let print = |first: usize| {
        let printf = module.declare("printf", Type::variadic_function(Type::i32(), &[Type::ptr()]));
        builder.call(printf, &arguments[first..])
    };
    let pair = |first: Value, second: Value| builder.insert(builder.insert(call.ty().poison(), first, 0), second, 1);
    let libm = |stem: &str, arguments: &[Value]| {
        let real = arguments[0].ty();
        let suffix = if real == Type::f32() {
            "f"
        } else if real == Type::f80() {
            "l"
        } else {
            ""
        };
        builder.call_named(module, &format!("{stem}{suffix}"), real, arguments)
    };
    let is_scalar = arguments.first().is_some_and(|x| [Type::f32(), Type::f64(), Type::f80()].contains(&x.ty()));
    let intrinsic = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next());
    let replacement = match (name, intrinsic) {
        ("__printf_chk", _) => print(1),
        ("fprintf", _) if is_terminal(&arguments) => print(1),
        ("__fprintf_chk", _) if is_terminal(&arguments) => print(2),
        ("fflush", _) if is_terminal(&arguments) => Value::i32(0),
        (_, Some("prefetch")) => return call.erase(),
        (_, Some("sincos")) if is_scalar => pair(libm("sin", &arguments), libm("cos", &arguments)),
        (_, Some(stem @ ("frexp" | "modf"))) if is_scalar => {
            let second = call.ty().fields()[1];
            let slot = builder.local(second);
            pair(libm(stem, &[arguments[0], slot]), builder.load(second, slot))
        }
        // The back ends multiply out constant powers.
        (_, Some("powi")) if is_scalar && arguments[1].as_int().is_none() && call.ty() != Type::f80() => {
            let helper = if call.ty() == Type::f32() { "__powisf2" } else { "__powidf2" };
            builder.call_named(module, helper, call.ty(), &[arguments[0], builder.sext(arguments[1], Type::i32())])
        }
        _ => return,
    };
    call.replace_and_erase(replacement);
}

fn is_terminal(arguments: &[Value]) -> bool {
    arguments
        .first()
        .is_some_and(|stream| stream.is_load() && ["stdout", "stderr"].contains(&&*stream.operand(0).name()))
}

fn rewrite_format(module: &Module, call: Value) {
    let Some(format) = call.arguments().first().and_then(|format| format.initialiser()?.as_bytes()) else { return };
    let portable = portable_format(&format);
    if portable != format {
        call.set_operand(0, module.add_constant("gw.format", Value::bytes(&portable)));
    }
}

/// A GPU's `printf` knows only the sizes `h`, `l` and `ll`, and is given `long double` values as `double`.
fn portable_format(format: &[u8]) -> Vec<u8> {
    let mut in_conversion = false;
    let rewrite = |&byte: &u8| match byte {
        b'L' | b'z' | b't' | b'j' if in_conversion => b'l',
        _ => {
            in_conversion = if in_conversion { b"0123456789.-+ #*hl".contains(&byte) } else { byte == b'%' };
            byte
        }
    };
    format.iter().map(rewrite).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_sizes_in_conversions_change() {
        assert_eq!(super::portable_format(b"z%5zu 100%%z %.3Lf %dt"), b"z%5lu 100%%z %.3lf %dt");
    }
}
