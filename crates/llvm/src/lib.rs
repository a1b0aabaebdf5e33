//! Safe wrapper over LLVM.
//!
//! Each thread has one context, which lives as long as the thread, and handles cannot leave their thread. A handle
//! is a plain copyable pointer: it must not be used after what it names is erased or its [`Module`] is dropped.
//! Running passes may erase any instruction or block of the functions that they visit.

/// Calls LLVM's C API or the shim.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: every pointer passed is a live handle of this thread's context (see the crate's invariant), or
        // points into a slice or string that outlives the call.
        unsafe { $call }
    }};
}

mod block;
mod builder;
mod cfg;
mod context;
mod debug;
mod device;
mod function;
mod instruction;
mod metadata;
mod module;
mod points;
mod shim;
mod target;
pub mod type_descriptions;
mod types;
mod value;

pub use block::Block;
pub use builder::Builder;
pub use cfg::{Cfg, NaturalLoop};
pub use context::{demangle, demangled_base_name, on_fatal_error};
pub use debug::{DebugNode, DebugRecord, NodeFacts};
pub use function::{Function, Position};
pub use instruction::{OffsetTerms, fast_math};
pub use llvm_sys::{
    LLVMAtomicOrdering as Ordering, LLVMAtomicRMWBinOp as AtomicOp, LLVMIntPredicate as IntPredicate,
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate, LLVMTypeKind as TypeKind,
};
pub use metadata::Metadata;
pub use module::Module;
pub use points::{IDLE_LOAD, LOCKING, Points, VARIABLE_NAMES, is_system_header};
pub use target::{Output, TargetMachine};
pub use types::Type;
pub use value::Value;
