//! Target machines: running passes and emitting code.

use crate::context::{borrowed_text, c_string, reported_errors, take_buffer, take_message};
use crate::{Function, Module};
use llvm_sys::core::LLVMSetTarget;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use std::ptr::null_mut;
use std::sync::Once;

pub struct TargetMachine(LLVMTargetMachineRef);

#[derive(Clone, Copy, Debug)]
pub enum Output {
    Assembly,
    Object,
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0));
    }
}

fn initialise_targets() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for initialise in [
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter,
            LLVMInitializeX86AsmParser,
            LLVMInitializeNVPTXTargetInfo,
            LLVMInitializeNVPTXTarget,
            LLVMInitializeNVPTXTargetMC,
            LLVMInitializeNVPTXAsmPrinter,
        ] {
            ffi!(initialise());
        }
    });
}

/// Runs passes with the vectorisers on, as Clang has them at `-O2`.
fn with_pass_options(run: impl FnOnce(LLVMPassBuilderOptionsRef) -> LLVMErrorRef) -> Result<(), String> {
    let options = ffi!(LLVMCreatePassBuilderOptions());
    ffi!(LLVMPassBuilderOptionsSetSLPVectorization(options, 1));
    let error = run(options);
    ffi!(LLVMDisposePassBuilderOptions(options));
    if error.is_null() {
        return reported_errors();
    }
    let message = ffi!(LLVMGetErrorMessage(error));
    let text = borrowed_text(message);
    ffi!(LLVMDisposeErrorMessage(message));
    Err(text)
}

impl TargetMachine {
    /// Makes position-independent code, with constructors in `.init_array`. `optimise` runs from 0 to 3.
    pub fn new(triple: &str, cpu: &str, features: &str, optimise: u8) -> Result<Self, String> {
        use LLVMCodeGenOptLevel::*;
        initialise_targets();
        let triple = c_string(triple);
        let (mut target, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(take_message(message));
        }
        let level = match optimise {
            0 => LLVMCodeGenLevelNone,
            1 => LLVMCodeGenLevelLess,
            2 => LLVMCodeGenLevelDefault,
            _ => LLVMCodeGenLevelAggressive,
        };
        Ok(Self(ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            c_string(cpu).as_ptr(),
            c_string(features).as_ptr(),
            level,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ))))
    }

    /// Gives the module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let triple = take_message(ffi!(LLVMGetTargetMachineTriple(self.0)));
        ffi!(LLVMSetTarget(module.0, c_string(&triple).as_ptr()));
        let layout = ffi!(LLVMCreateTargetDataLayout(self.0));
        ffi!(LLVMSetModuleDataLayout(module.0, layout));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// Takes the `-mcmodel` that a module was compiled with.
    pub fn follow_code_model(&self, module: &Module) {
        ffi!(crate::shim::gwFollowCodeModel(self.0, module.0));
    }

    /// Runs a pipeline as `opt -passes` spells it.
    pub fn run_passes(&self, module: &Module, passes: &str) -> Result<(), String> {
        with_pass_options(|options| ffi!(LLVMRunPasses(module.0, c_string(passes).as_ptr(), self.0, options)))
    }

    pub fn run_function_passes(&self, function: Function, passes: &str) -> Result<(), String> {
        with_pass_options(|options| {
            ffi!(LLVMRunPassesOnFunction(function.raw(), c_string(passes).as_ptr(), self.0, options))
        })
    }

    pub fn emit(&self, module: &Module, output: Output) -> Result<Vec<u8>, String> {
        let kind = match output {
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, &mut message, &mut buffer)) != 0 {
            return Err(take_message(message));
        }
        let bytes = take_buffer(buffer);
        reported_errors().map(|()| bytes)
    }
}
