//! Functions and their attributes.

use crate::context::{context, counted_text};
use crate::{Block, Type, Value, shim};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) Value);

/// What an attribute is on.
#[derive(Clone, Copy, Debug)]
pub enum Position {
    Function,
    Result,
    Parameter(usize),
}

impl Position {
    fn index(self) -> u32 {
        match self {
            Self::Function => u32::MAX,
            Self::Result => 0,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

fn attribute_kind(name: &str) -> u32 {
    let kind = ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
    assert!(kind != 0, "LLVM has no attribute {name}");
    kind
}

impl Function {
    pub fn value(self) -> Value {
        self.0
    }

    pub(crate) fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    pub fn name(self) -> String {
        self.0.name()
    }

    pub fn ty(self) -> Type {
        self.0.global_type()
    }

    pub fn result_type(self) -> Type {
        Type(ffi!(LLVMGetReturnType(self.ty().0)))
    }

    pub fn is_variadic(self) -> bool {
        ffi!(LLVMIsFunctionVarArg(self.ty().0)) != 0
    }

    pub fn is_declaration(self) -> bool {
        self.0.is_declaration()
    }

    pub fn is_intrinsic(self) -> bool {
        ffi!(LLVMGetIntrinsicID(self.raw())) != 0
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..ffi!(LLVMCountParams(self.raw()))).map(|index| Value(ffi!(LLVMGetParam(self.raw(), index)))).collect()
    }

    /// [`crate::Module::verify`] says what is wrong if it is not.
    pub fn is_valid(self) -> bool {
        use llvm_sys::analysis::{LLVMVerifierFailureAction::LLVMReturnStatusAction, LLVMVerifyFunction};
        ffi!(LLVMVerifyFunction(self.raw(), LLVMReturnStatusAction)) == 0
    }

    pub fn blocks(self) -> Vec<Block> {
        let optional = |raw: LLVMBasicBlockRef| (!raw.is_null()).then_some(Block(raw));
        let first = optional(ffi!(LLVMGetFirstBasicBlock(self.raw())));
        std::iter::successors(first, |block| optional(ffi!(LLVMGetNextBasicBlock(block.0)))).collect()
    }

    pub fn entry(self) -> Block {
        assert!(!self.is_declaration(), "{} has no body", self.name());
        Block(ffi!(LLVMGetEntryBasicBlock(self.raw())))
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The instructions that call this function.
    pub fn call_sites(self) -> Vec<Value> {
        self.0.users().into_iter().filter(|user| user.callee() == Some(self)).collect()
    }

    pub fn append_block(self) -> Block {
        Block(ffi!(LLVMAppendBasicBlockInContext(context(), self.raw(), c"".as_ptr())))
    }

    /// A copy in the same module, and the copy of each parameter, instruction and block (as [`Block::value`]).
    pub fn duplicate(self, name: &str) -> (Function, HashMap<Value, Value>) {
        let copy = Self(Value(ffi!(shim::gwCloneFunction(self.raw()))));
        copy.0.set_name(name);
        let parts = |function: Function| {
            let blocks = function.blocks().into_iter().map(Block::value);
            function.parameters().into_iter().chain(blocks).chain(function.instructions())
        };
        (copy, parts(self).zip(parts(copy)).collect())
    }

    pub fn delete_body(self) {
        ffi!(shim::gwDeleteBody(self.raw()));
        self.0.leave_comdat();
    }

    /// Also folds branches on constants, and calls that cannot unwind or return.
    pub fn remove_unreachable_blocks(self) {
        ffi!(shim::gwRemoveUnreachableBlocks(self.raw()));
    }

    /// Erases unused instructions without side effects, and leaves the blocks as they are.
    pub fn remove_dead_instructions(self) {
        loop {
            let mut changed = false;
            for instruction in self.instructions().into_iter().rev() {
                if instruction.is_trivially_dead() {
                    instruction.erase();
                    changed = true;
                }
            }
            if !changed {
                break;
            }
        }
    }

    /// Repairs debug info after code from `origin` was moved here. Only lines remain.
    pub fn adopt_lines(self, origin: Function, line: u32) {
        ffi!(shim::gwAdoptLines(self.raw(), origin.raw(), line));
    }

    pub fn set_calling_convention(self, convention: u32) {
        ffi!(LLVMSetFunctionCallConv(self.raw(), convention));
    }

    pub fn personality(self) -> Option<Value> {
        (ffi!(LLVMHasPersonalityFn(self.raw())) != 0).then(|| Value(ffi!(LLVMGetPersonalityFn(self.raw()))))
    }

    pub fn set_personality(self, personality: Option<Value>) {
        ffi!(LLVMSetPersonalityFn(self.raw(), personality.map_or(std::ptr::null_mut(), |value| value.0)));
    }

    pub fn has_attribute(self, position: Position, name: &str) -> bool {
        !ffi!(LLVMGetEnumAttributeAtIndex(self.raw(), position.index(), attribute_kind(name))).is_null()
    }

    /// Adds an attribute such as `nounwind`, or one such as `align` with its number.
    pub fn add_attribute(self, position: Position, name: &str, number: u64) {
        let attribute = ffi!(LLVMCreateEnumAttribute(context(), attribute_kind(name), number));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), position.index(), attribute));
    }

    /// For code that seldom runs: it is compiled as at `-O0`, in a fraction of the time.
    pub fn leave_unoptimised(self) {
        ["noinline", "optnone"].iter().for_each(|name| self.add_attribute(Position::Function, name, 0));
        ["optsize", "minsize"].iter().for_each(|name| self.remove_attribute(Position::Function, name));
    }

    /// Adds an attribute such as `byval`.
    pub fn add_type_attribute(self, position: Position, name: &str, ty: Type) {
        let attribute = ffi!(LLVMCreateTypeAttribute(context(), attribute_kind(name), ty.0));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), position.index(), attribute));
    }

    pub fn remove_attribute(self, position: Position, name: &str) {
        ffi!(LLVMRemoveEnumAttributeAtIndex(self.raw(), position.index(), attribute_kind(name)));
    }

    /// A string attribute of the function itself, such as `target-cpu`.
    pub fn property(self, key: &str) -> Option<String> {
        let attribute =
            ffi!(LLVMGetStringAttributeAtIndex(self.raw(), u32::MAX, key.as_ptr().cast(), key.len() as u32));
        let mut length = 0;
        let start = (!attribute.is_null()).then(|| ffi!(LLVMGetStringAttributeValue(attribute, &mut length)))?;
        Some(counted_text(start, length as usize))
    }

    pub fn set_property(self, key: &str, value: &str) {
        let attribute = string_attribute(key, value);
        ffi!(LLVMAddAttributeAtIndex(self.raw(), u32::MAX, attribute));
    }

    pub fn remove_property(self, key: &str) {
        ffi!(LLVMRemoveStringAttributeAtIndex(self.raw(), u32::MAX, key.as_ptr().cast(), key.len() as u32));
    }
}

/// Attributes of one call.
impl Value {
    /// The function that this is a parameter of, and its place there.
    pub fn as_parameter(self) -> Option<(Function, usize)> {
        let function = self.is_argument().then(|| Function(Value(ffi!(LLVMGetParamParent(self.0)))))?;
        Some((function, function.parameters().into_iter().position(|each| each == self)?))
    }

    pub fn has_call_attribute(self, position: Position, name: &str) -> bool {
        !ffi!(LLVMGetCallSiteEnumAttribute(self.0, position.index(), attribute_kind(name))).is_null()
    }

    pub fn set_call_property(self, key: &str, value: &str) {
        ffi!(LLVMAddCallSiteAttribute(self.0, Position::Function.index(), string_attribute(key, value)));
    }

    pub fn remove_call_attribute(self, position: Position, name: &str) {
        ffi!(LLVMRemoveCallSiteEnumAttribute(self.0, position.index(), attribute_kind(name)));
    }

    pub fn as_block(self) -> Option<Block> {
        (ffi!(LLVMValueIsBasicBlock(self.0)) != 0).then(|| Block(ffi!(LLVMValueAsBasicBlock(self.0))))
    }
}

fn string_attribute(key: &str, value: &str) -> LLVMAttributeRef {
    let (key_length, value_length) = (key.len() as u32, value.len() as u32);
    ffi!(LLVMCreateStringAttribute(context(), key.as_ptr().cast(), key_length, value.as_ptr().cast(), value_length))
}
