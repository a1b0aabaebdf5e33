//! The loops of C++'s parallel algorithms are in Gangway's `<execution>`, but messages belong at the program's call.

use crate::code::model::Directive;
use gangway_directives::Span;
use gangway_ir::Region;
use gangway_llvm::Function;

const PREFIX: &str = "std::";

fn is_header(file: &str) -> bool {
    file.rsplit('/').nth(1) == Some("stdpar") && file.rsplit('/').nth(2) == Some("include")
}

/// Calls with the same types of arguments share one loop, which is shown at one of them.
pub fn place_at_call(mut function: Function, plan: &mut Region) {
    if !is_header(&plan.span.file) {
        return;
    }
    let name = |function: Function| {
        let name = function.source_name().unwrap_or_default();
        name.split('<').next().unwrap_or_default().to_owned()
    };
    while let Some(call) = function.call_sites().into_iter().rfind(|call| call.block().function() != function) {
        if !is_header(&call.file()) {
            plan.span = Span::new(call.file(), call.line());
            (plan.name, plan.function) = (format!("{PREFIX}{}", name(function)), name(call.block().function()));
            return;
        }
        function = call.block().function();
    }
}

pub fn show_as_call(directive: &mut Directive) {
    let Region { name, span, kernels, .. } = &mut directive.plan;
    for kernel in kernels.iter_mut().filter(|_| name.starts_with(PREFIX)) {
        kernel.loops.iter_mut().take(1).for_each(|outermost| outermost.line = span.line);
    }
}
