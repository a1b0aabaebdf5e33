//! Removes what the host compiler assumed about the processor and about there being one thread.

use crate::{graph, neutral};
use gangway_llvm::{Function, Module, Position};

const HOST_PROPERTIES: &[&str] = &[
    "target-cpu",
    "target-features",
    "tune-cpu",
    "frame-pointer",
    "min-legal-vector-width",
    "prefer-vector-width",
    "probe-stack",
    "stack-protector-buffer-size",
    "denormal-fp-math",
    "denormal-fp-math-f32",
    "no-builtins",
    "no-jump-tables",
    "instrument-function-entry-inlined",
];

const HOST_ATTRIBUTES: &[&str] = &[
    "ssp",
    "sspstrong",
    "sspreq",
    "uwtable",
    "optsize",
    "minsize",
    "sanitize_address",
    "sanitize_thread",
    "sanitize_memory",
];

pub fn make_portable(module: &Module) {
    for function in module.functions().into_iter().filter(|function| !function.is_intrinsic()) {
        HOST_PROPERTIES.iter().for_each(|key| function.remove_property(key));
        HOST_ATTRIBUTES.iter().for_each(|name| function.remove_attribute(Position::Function, name));
        // Clang's `-O0` says nothing about how fast a kernel should be.
        if function.has_attribute(Position::Function, "optnone") {
            function.remove_attribute(Position::Function, "optnone");
            function.remove_attribute(Position::Function, "noinline");
        }
        function.add_attribute(Position::Function, "nounwind", 0);
        function.value().set_section("");
    }
    for name in graph::WAITS.into_iter().chain([neutral::ACTIVE_LANES, neutral::MATCH, neutral::BALLOT]) {
        module.function(name).into_iter().for_each(expect_other_lanes);
    }
    graph::synchronising(module).into_iter().for_each(expect_other_lanes);
}

/// Other lanes write memory while this function waits, and all must wait at the same call.
fn expect_other_lanes(function: Function) {
    function.add_attribute(Position::Function, "convergent", 0);
    let parameters = (0..function.parameters().len()).map(Position::Parameter);
    let claims = [(Position::Function, "memory"), (Position::Function, "nosync")];
    let calls = function.call_sites();
    for (position, claim) in claims.into_iter().chain(parameters.map(|parameter| (parameter, "noalias"))) {
        function.remove_attribute(position, claim);
        calls.iter().for_each(|call| call.remove_call_attribute(position, claim));
    }
    for call in calls {
        call.set_metadata("noalias", None);
    }
}
