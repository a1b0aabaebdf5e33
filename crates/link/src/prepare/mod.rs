//! Makes a neutral module legal and complete, in the same way for both targets.
//!
//! Afterwards it holds only what its kernels reach, every call is direct, no `x86_fp80` is left, and it calls
//! nothing outside but primitives, LLVM's intrinsics, `printf` and the functions of [`gangway_ir::library::real_function`].

mod attributes;
mod check;
mod dispatch;
mod globals;
mod heap;
mod indirect;
mod library_calls;
mod long_double;
mod shared_arrays;

pub use check::maths_function;
pub use globals::{HostGlobals, replace_by_call, shared_globals};
pub use heap::ALLOCATE;

use crate::source::{internal, report};
use crate::{Outcome, graph, modules, stack};
use gangway_directives::Diagnostic;
use gangway_llvm::{Linkage, Module, Opcode};

/// `noreturn void (ptr where, ptr what, ptr detail)`: prints three strings and stops the program.
pub const FAIL: &str = "gw.fail";

pub struct Prepared {
    pub module: Module,
    pub globals: HostGlobals,
    pub has_fortran_output: bool,
    /// The functions and types of other files may be among the targets of its calls.
    pub is_open: bool,
    pub warnings: Vec<Diagnostic>,
    /// An error for each call of a function that another file would have to supply.
    pub missing: Vec<Diagnostic>,
}

pub fn prepare(module: Module) -> Outcome<Prepared> {
    let machine = modules::host_machine()?;
    let run = |module: &Module, passes: &str| machine.run_passes(module, passes).map_err(internal);

    module.dissolve_aliases();
    remove_exception_handling(&module);
    run(&module, "function(sroa,instsimplify)")?;
    let is_open = dispatch::Targets::read(&module).apply(&module);
    // The library is yet to call these.
    let kept = dispatch::LIBRARY_CALLS.map(|name| module.function(name));
    modules::internalise(&module);
    kept.into_iter().flatten().for_each(|function| function.value().set_linkage(Linkage::LLVMExternalLinkage));
    run(&module, "function(dce),globaldce")?;
    library_calls::rewrite_stops(&module);
    // Addresses that only dead code takes must not become candidates for indirect calls.
    run(&module, "function(sroa),globaldce")?;
    indirect::make_direct(&module);
    let has_fortran_output = module.functions().iter().any(|each| each.name().starts_with("_FortranAioBeginExternal"));
    library_calls::bind(&module)?;
    // Before any inlining, which would turn `noalias` into metadata.
    attributes::make_portable(&module);
    // Folding `acc_on_device` removes what only the host runs, so that it is not refused.
    run(&module, "always-inline,function(sroa,instsimplify,simplifycfg),globaldce")?;
    shared_arrays::define(&module);
    heap::prefer_stack(&module);

    let (module, warning) = long_double::lower(module)?;
    globals::drop_type_information(&module);
    run(&module, "function(simplifycfg),globaldce")?;
    let lacks_targets = indirect::stop_at_unfit_targets(&module);
    if lacks_targets {
        run(&module, "function(simplifycfg),globaldce")?;
    }
    let findings = check::examine(&module);
    report(findings.refused)?;
    let globals = globals::use_table(&module)?;
    stack::note_places(&module);
    Ok(Prepared {
        module,
        globals,
        has_fortran_output,
        is_open: is_open || lacks_targets,
        warnings: warning.into_iter().collect(),
        missing: findings.missing,
    })
}

/// A throw stops the program, so no handler ever runs.
fn remove_exception_handling(module: &Module) {
    for function in graph::definitions(module) {
        for instruction in function.instructions() {
            if instruction.is(Opcode::LLVMInvoke) {
                instruction.invoke_to_call();
            }
        }
        function.remove_unreachable_blocks();
        function.set_personality(None);
    }
}
