//! Modules: reading, writing, linking, and their globals.

use crate::context::{borrowed_text, c_string, context, reported_errors, take_buffer, take_message};
use crate::{Function, Linkage, Type, Value, shim};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::*;
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::null_mut;

pub struct Module(pub(crate) LLVMModuleRef);

impl Drop for Module {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.0));
    }
}

fn buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr()))
}

fn chain(first: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> Vec<Value> {
    std::iter::successors(Value::optional(first), |each| Value::optional(ffi!(next(each.0)))).collect()
}

impl Module {
    pub fn new(name: &str) -> Self {
        Self(ffi!(LLVMModuleCreateWithNameInContext(c_string(name).as_ptr(), context())))
    }

    /// Reads bitcode or text.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let (mut module, mut message, source) = (null_mut(), null_mut(), buffer(bytes));
        let failed = ffi!(llvm_sys::ir_reader::LLVMParseIRInContext2(context(), source, &mut module, &mut message));
        ffi!(LLVMDisposeMemoryBuffer(source));
        if failed == 0 { Ok(Self(module)) } else { Err(take_message(message)) }
    }

    /// Reads bitcode, but a function's body only when linking asks for it.
    pub fn parse_lazily(bitcode: &[u8]) -> Result<Self, String> {
        let mut module = null_mut();
        ffi!(llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2(context(), buffer(bitcode), &mut module));
        reported_errors()?;
        if module.is_null() { Err("unreadable bitcode".into()) } else { Ok(Self(module)) }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_buffer(ffi!(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.0)))
    }

    pub fn text(&self) -> String {
        take_message(ffi!(LLVMPrintModuleToString(self.0)))
    }

    pub fn duplicate(&self) -> Self {
        Self(ffi!(LLVMCloneModule(self.0)))
    }

    /// A copy in which only these globals keep their definitions.
    pub fn duplicate_defining(&self, kept: &HashSet<Value>) -> Self {
        extern "C" fn keep(state: *mut c_void, global: LLVMValueRef) -> bool {
            // SAFETY: `state` is the set that `duplicate_defining` borrows for the whole call.
            unsafe { &*state.cast::<HashSet<Value>>() }.contains(&Value(global))
        }
        Self(ffi!(shim::gwCloneModule(self.0, keep, std::ptr::from_ref(kept) as *mut c_void)))
    }

    pub fn link(&self, other: Module) -> Result<(), String> {
        let other = std::mem::ManuallyDrop::new(other);
        ffi!(llvm_sys::linker::LLVMLinkModules2(self.0, other.0));
        reported_errors()
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let failed = ffi!(LLVMVerifyModule(self.0, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message));
        let message = take_message(message);
        if failed == 0 { Ok(()) } else { Err(message) }
    }

    pub fn triple(&self) -> String {
        borrowed_text(ffi!(LLVMGetTarget(self.0)))
    }

    pub fn strip_debug_info(&self) {
        ffi!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.0));
    }

    /// Gives the debug info this file in place of the one that was compiled.
    pub fn name_source(&self, name: &str) {
        ffi!(shim::gwNameSource(self.0, c_string(name).as_ptr()));
    }

    pub fn keep_only_line_tables(&self) {
        ffi!(shim::gwKeepOnlyLineTables(self.0));
    }

    pub fn functions(&self) -> Vec<Function> {
        chain(ffi!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction).into_iter().map(Function).collect()
    }

    pub fn globals(&self) -> Vec<Value> {
        chain(ffi!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal)
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        Value::optional(ffi!(LLVMGetNamedFunction(self.0, c_string(name).as_ptr()))).map(Function)
    }

    pub fn global(&self, name: &str) -> Option<Value> {
        Value::optional(ffi!(LLVMGetNamedGlobal(self.0, c_string(name).as_ptr())))
    }

    /// A new function; LLVM changes the name if it is taken.
    pub fn add_function(&self, name: &str, ty: Type) -> Function {
        Function(Value(ffi!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0))))
    }

    /// The function of this name, declared if need be.
    pub fn declare(&self, name: &str, ty: Type) -> Function {
        self.function(name).unwrap_or_else(|| self.add_function(name, ty))
    }

    /// An intrinsic such as `llvm.maxnum`, for these overloaded types.
    pub fn intrinsic(&self, name: &str, overloads: &[Type]) -> Function {
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "LLVM has no intrinsic {name}");
        Function(Value(ffi!(LLVMGetIntrinsicDeclaration(self.0, id, overloads.as_ptr() as *mut _, overloads.len()))))
    }

    pub fn add_global(&self, name: &str, ty: Type, address_space: u32) -> Value {
        Value(ffi!(LLVMAddGlobalInAddressSpace(self.0, ty.0, c_string(name).as_ptr(), address_space)))
    }

    /// The address of a new private constant.
    pub fn add_constant(&self, name: &str, contents: Value) -> Value {
        let global = self.add_global(name, contents.ty(), 0);
        global.set_initialiser(Some(contents));
        global.set_constant(true);
        global.set_linkage(Linkage::LLVMPrivateLinkage);
        global
    }

    /// The address of a C string.
    pub fn add_string(&self, text: &str) -> Value {
        let global = self.add_constant("gw.text", Value::bytes(c_string(text).as_bytes_with_nul()));
        global.set_address_insignificant();
        global.aligned(1)
    }

    pub fn add_constructor(&self, function: Function, priority: i32) {
        ffi!(shim::gwAddConstructor(self.0, function.raw(), priority, false));
    }

    /// Keeps a declaration that nothing calls yet, for a pass that may.
    pub fn keep_until_emitted(&self, function: Function) {
        ffi!(shim::gwKeepUntilEmitted(self.0, function.raw()));
    }

    pub fn add_destructor(&self, function: Function, priority: i32) {
        ffi!(shim::gwAddConstructor(self.0, function.raw(), priority, true));
    }

    /// The bytes between array elements of this type.
    pub fn size_of(&self, ty: Type) -> u64 {
        ffi!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    /// The bytes that a store of this type writes.
    pub fn stored_size_of(&self, ty: Type) -> u64 {
        ffi!(LLVMStoreSizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    pub fn alignment_of(&self, ty: Type) -> u32 {
        ffi!(LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    pub fn offset_of(&self, structure: Type, field: usize) -> u64 {
        ffi!(LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), structure.0, field as u32))
    }
}
