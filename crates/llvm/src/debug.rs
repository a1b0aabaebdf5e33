//! Reading debug info.

use crate::context::counted_text;
use crate::{Function, Value, shim};
use llvm_sys::debuginfo::LLVMGetSubprogram;
use llvm_sys::prelude::*;
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// A variable, type, member, subrange or subprogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugNode(LLVMMetadataRef);

/// What a node says; fields that do not apply to it are zero or `None`.
#[derive(Clone, Debug)]
pub struct NodeFacts {
    /// A `DW_TAG_*`.
    pub tag: u32,
    pub name: String,
    /// The type of a variable or member, or the type that another is made from.
    pub ty: Option<DebugNode>,
    pub bits: u64,
    pub offset_bits: u64,
    pub alignment_bits: u64,
    /// A `DW_ATE_*`.
    pub encoding: u32,
    /// Members or subranges.
    pub elements: Vec<DebugNode>,
    pub count: Option<u64>,
    /// Holds the count of a subrange, or the length of a string.
    pub count_variable: Option<DebugNode>,
    pub lower: Option<i64>,
    pub lower_variable: Option<DebugNode>,
    /// The data is found through a Fortran descriptor.
    pub has_descriptor: bool,
    pub is_allocatable: bool,
    pub is_pointer: bool,
    pub is_static: bool,
}

/// Says where a local variable is, or what it holds.
#[derive(Clone, Copy, Debug)]
pub struct DebugRecord {
    pub variable: DebugNode,
    pub value: Value,
    /// The instruction that follows the record.
    pub place: Value,
    /// `value` is the variable's address, not its value.
    pub is_address: bool,
    /// The variable's address is stored this far into what `value` points to.
    pub pointer_offset: Option<i64>,
}

impl DebugNode {
    fn optional(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn facts(self) -> NodeFacts {
        let mut raw = MaybeUninit::uninit();
        ffi!(shim::gwDescribeNode(self.0, raw.as_mut_ptr()));
        // SAFETY: the shim assigns the whole record.
        let raw = unsafe { raw.assume_init() };
        NodeFacts {
            tag: raw.tag,
            name: counted_text(raw.name, raw.name_length),
            ty: Self::optional(raw.ty),
            bits: raw.bits,
            offset_bits: raw.offset_bits,
            alignment_bits: raw.alignment_bits,
            encoding: raw.encoding,
            elements: (0..raw.elements)
                .filter_map(|index| Self::optional(ffi!(shim::gwNodeElement(self.0, index))))
                .collect(),
            count: raw.count.try_into().ok(),
            count_variable: Self::optional(raw.count_variable),
            lower: (raw.lower != i64::MIN).then_some(raw.lower),
            lower_variable: Self::optional(raw.lower_variable),
            has_descriptor: raw.has_descriptor,
            is_allocatable: raw.is_allocatable,
            is_pointer: raw.is_pointer,
            is_static: raw.is_static,
        }
    }
}

impl Function {
    pub fn debug_records(self) -> Vec<DebugRecord> {
        extern "C" fn record(
            state: *mut c_void,
            node: LLVMMetadataRef,
            value: LLVMValueRef,
            place: LLVMValueRef,
            is_address: bool,
            offset: i64,
        ) {
            let pointer_offset = (offset >= 0).then_some(offset);
            shim::push(
                state,
                DebugRecord {
                    variable: DebugNode(node),
                    value: Value(value),
                    place: Value(place),
                    is_address,
                    pointer_offset,
                },
            );
        }
        let mut records = Vec::new();
        ffi!(shim::gwDebugRecords(self.raw(), record, (&raw mut records).cast()));
        records
    }

    /// The name in the source, if there is debug info.
    pub fn source_name(self) -> Option<String> {
        self.subprogram().map(|node| node.facts().name)
    }

    pub fn subprogram(self) -> Option<DebugNode> {
        DebugNode::optional(ffi!(LLVMGetSubprogram(self.raw())))
    }
}

impl Value {
    /// The variables that live in a global, with their offsets and scopes: several for a COMMON block.
    pub fn debug_variables(self) -> Vec<(DebugNode, i64, Option<DebugNode>)> {
        extern "C" fn variable(state: *mut c_void, node: LLVMMetadataRef, offset: i64, scope: LLVMMetadataRef) {
            shim::push(state, (DebugNode(node), offset, DebugNode::optional(scope)));
        }
        let mut variables = Vec::new();
        if self.is_global_variable() {
            ffi!(shim::gwGlobalVariables(self.0, variable, (&raw mut variables).cast()));
        }
        variables
    }
}
