//! The functions of `shim/shim.cpp`.

use llvm_sys::prelude::*;
use std::ffi::{c_char, c_int, c_uint, c_void};

#[repr(C)]
pub struct RawDebugNode {
    pub name: *const c_char,
    pub name_length: usize,
    pub ty: LLVMMetadataRef,
    pub count: i64,
    pub count_variable: LLVMMetadataRef,
    pub lower: i64,
    pub lower_variable: LLVMMetadataRef,
    pub bits: u64,
    pub offset_bits: u64,
    pub alignment_bits: u64,
    pub tag: c_uint,
    pub encoding: c_uint,
    pub elements: c_uint,
    pub has_descriptor: bool,
    pub is_allocatable: bool,
    pub is_pointer: bool,
    pub is_static: bool,
}

type State = *mut c_void;

unsafe extern "C" {
    pub fn gwCloneFunction(function: LLVMValueRef) -> LLVMValueRef;
    pub fn gwCloneModule(
        module: LLVMModuleRef,
        keep: extern "C" fn(State, LLVMValueRef) -> bool,
        state: State,
    ) -> LLVMModuleRef;
    pub fn gwInlineCall(call: LLVMValueRef) -> bool;
    pub fn gwInvokeToCall(invoke: LLVMValueRef);
    pub fn gwRemoveUnreachableBlocks(function: LLVMValueRef);
    pub fn gwSplitBefore(first: LLVMValueRef) -> LLVMBasicBlockRef;
    pub fn gwMoveBefore(moved: LLVMValueRef, place: LLVMValueRef);
    pub fn gwDropReferences(block: LLVMBasicBlockRef);
    pub fn gwSetIncomingBlock(phi: LLVMValueRef, index: c_uint, block: LLVMBasicBlockRef);
    pub fn gwRemoveIncoming(phi: LLVMValueRef, index: c_uint);
    pub fn gwAsInstruction(expression: LLVMValueRef) -> LLVMValueRef;
    pub fn gwDemoteToStack(value: LLVMValueRef) -> LLVMValueRef;
    pub fn gwMayWrite(instruction: LLVMValueRef) -> bool;
    pub fn gwMayRead(instruction: LLVMValueRef) -> bool;
    pub fn gwIsSpeculatable(instruction: LLVMValueRef) -> bool;
    pub fn gwIsTriviallyDead(instruction: LLVMValueRef) -> bool;
    pub fn gwComesBefore(first: LLVMValueRef, second: LLVMValueRef) -> bool;
    pub fn gwDropPoisonFlags(instruction: LLVMValueRef);
    pub fn gwDeleteBody(function: LLVMValueRef);
    pub fn gwRemoveDeadConstantUsers(constant: LLVMValueRef);
    pub fn gwNameSource(module: LLVMModuleRef, name: *const c_char);
    pub fn gwKeepOnlyLineTables(module: LLVMModuleRef);
    pub fn gwFollowCodeModel(machine: llvm_sys::target_machine::LLVMTargetMachineRef, module: LLVMModuleRef);
    pub fn gwMoveBlock(block: LLVMBasicBlockRef, function: LLVMValueRef);
    pub fn gwAddConstructor(module: LLVMModuleRef, function: LLVMValueRef, priority: c_int, destructor: bool);
    pub fn gwKeepUntilEmitted(module: LLVMModuleRef, function: LLVMValueRef);
    pub fn gwOffsetTerms(
        address: LLVMValueRef,
        module: LLVMModuleRef,
        constant: *mut i64,
        term: extern "C" fn(State, LLVMValueRef, i64),
        state: State,
    ) -> bool;
    pub fn gwDistinctNode(
        context: LLVMContextRef,
        operands: *const LLVMMetadataRef,
        count: usize,
        self_reference: bool,
    ) -> LLVMMetadataRef;
    pub fn gwDemangle(symbol: *const c_char, base_name_only: bool) -> *mut c_char;
    pub fn gwAdoptLines(function: LLVMValueRef, origin: LLVMValueRef, line: c_uint);
    pub fn gwDebugRecords(
        function: LLVMValueRef,
        record: extern "C" fn(State, LLVMMetadataRef, LLVMValueRef, LLVMValueRef, bool, i64),
        state: State,
    );
    pub fn gwGlobalVariables(
        global: LLVMValueRef,
        variable: extern "C" fn(State, LLVMMetadataRef, i64, LLVMMetadataRef),
        state: State,
    );
    pub fn gwDescribeNode(node: LLVMMetadataRef, out: *mut RawDebugNode);
    pub fn gwNodeElement(ty: LLVMMetadataRef, index: c_uint) -> LLVMMetadataRef;
}

/// Adds to the vector that a caller passed to the shim as its callback's state.
pub fn push<T>(state: State, item: T) {
    // SAFETY: each caller passes a `&mut Vec<T>` that it does not touch until the shim returns.
    unsafe { &mut *state.cast::<Vec<T>>() }.push(item);
}
