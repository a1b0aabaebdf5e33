//! Globals: the host's, which go through the image's table, and the shared ones.

use crate::source::{self, report};
use crate::{Outcome, graph, neutral};
use gangway_directives::Diagnostic;
use gangway_llvm::{Builder, Module, Type, Value};
use std::collections::HashMap;

/// `ptr (i64 index)`: the device address of an entry of the table.
const GLOBAL_ADDRESS: &str = "gw.global";

#[derive(Default)]
pub struct HostGlobals {
    pub keys: Vec<String>,
    /// A kernel's name, and the index of a key that it can reach.
    pub uses: Vec<(String, usize)>,
}

pub fn shared_globals(module: &Module) -> Vec<Value> {
    module.globals().into_iter().filter(|global| global.section() == neutral::SHARED_SECTION).collect()
}

/// Makes each function that uses a global get its address from `primitive(argument)` instead.
pub fn replace_by_call(module: &Module, global: Value, primitive: &str, argument: u64) {
    global.expand_constant_users();
    let mut addresses = HashMap::new();
    for user in global.users().into_iter().filter(|user| user.is_instruction()) {
        let address = *addresses.entry(user.block().function()).or_insert_with_key(|function| {
            let builder = Builder::before(function.entry().first_non_phi());
            builder.call_named(module, primitive, Type::ptr(), &[Value::i64(argument as i64)])
        });
        user.replace_operand(global, address);
    }
}

pub fn use_table(module: &Module) -> Outcome<HostGlobals> {
    let (mut table, mut errors, kernels) = (HostGlobals::default(), Vec::new(), graph::kernels(module));
    for global in module.globals() {
        if global.section() == neutral::SHARED_SECTION {
            continue;
        } else if !global.is_declaration() {
            global.set_section("");
            continue;
        }
        let (index, key) = (table.keys.len(), global.name());
        // An identity that no file has registered equals no address.
        let is_needed = !key.starts_with(gangway_abi::IDENTITY_PREFIX);
        let reaching = graph::reaching(graph::instructions_using(global).into_iter().filter(|_| is_needed));
        table
            .uses
            .extend(kernels.iter().filter(|kernel| reaching.contains(kernel)).map(|kernel| (kernel.name(), index)));
        replace_by_call(module, global, GLOBAL_ADDRESS, index as u64);
        if let Some(span) = graph::instructions_using(global).first().map(|user| source::span(*user)) {
            let name = source::spelling(&key, &span);
            let message = format!("device code uses a constant that holds the host's address of '{name}'");
            errors.push(Diagnostic::error(span, message).with_help(format!("name '{name}' in the device code itself")));
        }
        global.erase_global();
        table.keys.push(key);
    }
    report(errors).map(|()| table)
}

/// C++'s virtual tables point to type information, which points into the host's library.
pub fn drop_type_information(module: &Module) {
    for global in module.globals() {
        let (name, is_only_in_tables) = (global.name(), !global.users().iter().any(|user| user.is_instruction()));
        if name.starts_with("_ZTVN10__cxxabiv1") || (name.starts_with("_ZTI") && is_only_in_tables) {
            global.replace_all_uses(Value::null());
        }
    }
}
