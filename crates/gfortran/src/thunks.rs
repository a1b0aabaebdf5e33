//! Points Flang's code at a library's variables and procedures.

use crate::index::{Index, Link, Returned};
use gangway_llvm::{Builder, Function, Module, Type, Value};

/// The C that converts descriptors, which a program with thunks must be linked with.
pub const DESCRIPTORS_SOURCE: &str = include_str!("descriptors.c");
/// The size of its `Converted`.
const CONVERTED_WORDS: u64 = 51;

/// `module` is Flang's IR for a file that uses the translated modules of `indices`.
pub fn connect<'a>(module: &Module, indices: impl Iterator<Item = &'a Index> + Clone) {
    let values = module.functions().into_iter().map(Function::value).chain(module.globals());
    for value in values.filter(|value| value.is_declaration()).collect::<Vec<_>>() {
        let name = value.name();
        let Some(link) = indices.clone().find_map(|index| index.links.get(&name)) else { continue };
        let existing = module.function(&link.symbol).map(Function::value).or_else(|| module.global(&link.symbol));
        let thunk = value.as_function().filter(|_| link.needs_thunk()).map(|called| thunk(module, called.ty(), link));
        match thunk.or(existing) {
            Some(replacement) => {
                value.replace_all_uses(replacement);
                value.erase_global();
            }
            None => value.set_name(&link.symbol),
        }
    }
}

/// A function of Flang's type `ty` that calls the library's.
fn thunk(module: &Module, ty: Type, link: &Link) -> Value {
    let thunk = module.add_function(&format!("{}.thunk", link.symbol), ty);
    let builder = Builder::at_end(thunk.append_block());
    let mut parameters = thunk.parameters().into_iter();
    let mut next = || parameters.next().expect("Flang declares what the translation says");
    let (mut arguments, mut lengths, mut converted) = (Vec::new(), Vec::new(), Vec::new());
    let storage = || builder.alloca(Type::i64().array(CONVERTED_WORDS), Value::i32(1));
    let mut convert = |descriptor: Value, is_deferred: bool| {
        let operands = [descriptor, storage(), Value::i32(is_deferred.into())];
        converted.push(operands);
        builder.call_named(module, "__gw_to_gfortran", Type::ptr(), &operands)
    };

    let vector_at = |address| builder.call_named(module, "__gw_gfortran_vector", Type::ptr(), &[address, storage()]);
    let mut result_address = None;
    match &link.result {
        Returned::Directly => {}
        Returned::InMemory(count) => arguments.extend((0..*count).map(|_| next())),
        Returned::Deferred { .. } => {
            result_address = Some(next());
            arguments.push(vector_at(Value::null()));
        }
        Returned::Vector => arguments.push(vector_at(next())),
        Returned::InRegisters { .. } => result_address = Some(next()),
    }
    let given: Vec<Value> = link.arguments.iter().map(|_| next()).collect();
    for (passed, value) in link.arguments.iter().zip(given) {
        arguments.push(if passed.has_descriptor { convert(value, passed.is_deferred) } else { value });
        if passed.is_string && passed.has_descriptor {
            lengths.push(builder.call_named(module, "__gw_string_length", Type::i64(), &[value]));
        } else if passed.is_string {
            lengths.push(next());
        }
    }
    arguments.append(&mut lengths);

    let result_type = match &link.result {
        Returned::Directly => thunk.result_type(),
        Returned::InRegisters { are_real, .. } => Type::structure(
            &are_real.iter().map(|&real| if real { Type::f64() } else { Type::i64() }).collect::<Vec<_>>(),
        ),
        _ => Type::void(),
    };
    let ty = Type::function(result_type, &arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>());
    let result = builder.call_pointer(ty, module.declare(&link.symbol, ty).value(), &arguments);
    for operands in converted {
        builder.call_named(module, "__gw_from_gfortran", Type::void(), &operands);
    }
    if let (Some(descriptor), &Returned::Deferred { rank, is_pointer }) = (result_address, &link.result) {
        let operands = [descriptor, arguments[0], Value::i32(rank), Value::i32(is_pointer.into())];
        builder.call_named(module, "__gw_result_from_gfortran", Type::void(), &operands);
    }
    if let (Some(address), Returned::InRegisters { bytes, .. }) = (result_address, &link.result) {
        let registers = builder.alloca(result_type, Value::i32(1));
        builder.store(result, registers);
        builder.copy_bytes(address, registers, Value::i64(*bytes as i64), 1);
    }
    // Flang declares that a string's address and length are returned, and does not use them.
    let returned = if link.result == Returned::Directly { result } else { Value::null() };
    builder.ret(match thunk.result_type() {
        ty if ty.is_void() => None,
        ty => Some(if ty == returned.ty() { returned } else { ty.zero() }),
    });
    thunk.value().internalise();
    thunk.value()
}
