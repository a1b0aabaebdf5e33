//! Metadata on instructions.

use crate::context::context;
use crate::{Value, shim};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metadata(pub(crate) LLVMMetadataRef);

impl Metadata {
    /// A hint for a loop.
    pub fn unroll(count: u32) -> Self {
        Self::node(&[Self::text("llvm.loop.unroll.count"), Self::constant(Value::i32(count as i32))])
    }

    pub fn text(text: &str) -> Self {
        Self(ffi!(LLVMMDStringInContext2(context(), text.as_ptr().cast(), text.len())))
    }

    pub fn constant(value: Value) -> Self {
        Self(ffi!(LLVMValueAsMetadata(value.0)))
    }

    pub fn node(operands: &[Metadata]) -> Self {
        Self(ffi!(LLVMMDNodeInContext2(context(), operands.as_ptr() as *mut _, operands.len())))
    }

    /// An empty node that equals no other, such as an access group.
    pub fn distinct() -> Self {
        Self(ffi!(shim::gwDistinctNode(context(), [].as_ptr(), 0, false)))
    }

    /// A node that starts with itself, such as a loop's or an alias scope's.
    pub fn self_referential(operands: &[Metadata]) -> Self {
        Self(ffi!(shim::gwDistinctNode(context(), operands.as_ptr().cast(), operands.len(), true)))
    }
}

fn kind_id(kind: &str) -> u32 {
    ffi!(LLVMGetMDKindIDInContext(context(), kind.as_ptr().cast(), kind.len() as u32))
}

fn operands(node: Value) -> Vec<Option<Value>> {
    let mut operands = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(node.0)) as usize];
    ffi!(LLVMGetMDNodeOperands(node.0, operands.as_mut_ptr()));
    operands.into_iter().map(Value::optional).collect()
}

/// The text that a node starts with.
fn name(node: Value) -> Option<String> {
    let mut length = 0;
    let text = ffi!(LLVMGetMDString(operands(node).first().copied()??.0, &mut length));
    // SAFETY: LLVM gives null, or `length` bytes that live as long as the context.
    let bytes = (!text.is_null()).then(|| unsafe { std::slice::from_raw_parts(text.cast(), length as usize) })?;
    Some(String::from_utf8_lossy(bytes).into_owned())
}

impl Value {
    pub fn metadata(self, kind: &str) -> Option<Metadata> {
        Value::optional(ffi!(LLVMGetMetadata(self.0, kind_id(kind)))).map(Metadata::constant)
    }

    /// The type-based alias type of an access and those that include it, with their names, the root last.
    pub fn access_types(self) -> Vec<(Metadata, String)> {
        // In a tag and in a type alike, the second operand leads on.
        let next =
            |node: &Value| operands(*node).get(1).copied()?.filter(|next| !ffi!(LLVMIsAMDNode(next.0)).is_null());
        let tag = Value::optional(ffi!(LLVMGetMetadata(self.0, kind_id("tbaa"))));
        let types = std::iter::successors(tag, next).skip(1);
        types.map(|node| (Metadata::constant(node), name(node).unwrap_or_default())).collect()
    }

    /// The names of the hints on a loop's latch.
    pub fn loop_hints(self) -> Vec<String> {
        let list = Value::optional(ffi!(LLVMGetMetadata(self.0, kind_id("llvm.loop"))));
        list.into_iter().flat_map(operands).skip(1).flatten().filter_map(name).collect()
    }

    pub fn set_metadata(self, kind: &str, node: Option<Metadata>) {
        let node = node.map_or(std::ptr::null_mut(), |node| ffi!(LLVMMetadataAsValue(context(), node.0)));
        ffi!(LLVMSetMetadata(self.0, kind_id(kind), node));
    }
}
