//! Types and their constants.

use crate::context::context;
use crate::{TypeKind, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) LLVMTypeRef);

impl std::fmt::Debug for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::context::take_message(ffi!(LLVMPrintTypeToString(self.0))))
    }
}

impl Type {
    pub fn void() -> Self {
        Self(ffi!(LLVMVoidTypeInContext(context())))
    }

    pub fn int(bits: u32) -> Self {
        Self(ffi!(LLVMIntTypeInContext(context(), bits)))
    }

    pub fn i1() -> Self {
        Self::int(1)
    }

    pub fn i8() -> Self {
        Self::int(8)
    }

    pub fn i32() -> Self {
        Self::int(32)
    }

    pub fn i64() -> Self {
        Self::int(64)
    }

    pub fn f16() -> Self {
        Self(ffi!(LLVMHalfTypeInContext(context())))
    }

    pub fn f32() -> Self {
        Self(ffi!(LLVMFloatTypeInContext(context())))
    }

    pub fn f64() -> Self {
        Self(ffi!(LLVMDoubleTypeInContext(context())))
    }

    pub fn f80() -> Self {
        Self(ffi!(LLVMX86FP80TypeInContext(context())))
    }

    pub fn ptr() -> Self {
        Self::ptr_in(0)
    }

    pub fn ptr_in(address_space: u32) -> Self {
        Self(ffi!(LLVMPointerTypeInContext(context(), address_space)))
    }

    pub fn structure(fields: &[Type]) -> Self {
        Self(ffi!(LLVMStructTypeInContext(context(), fields.as_ptr() as *mut _, fields.len() as u32, 0)))
    }

    pub fn array(self, length: u64) -> Self {
        Self(ffi!(LLVMArrayType2(self.0, length)))
    }

    pub fn vector(self, length: u32) -> Self {
        Self(ffi!(LLVMVectorType(self.0, length)))
    }

    pub fn function(result: Type, parameters: &[Type]) -> Self {
        Self(ffi!(LLVMFunctionType(result.0, parameters.as_ptr() as *mut _, parameters.len() as u32, 0)))
    }

    pub fn variadic_function(result: Type, parameters: &[Type]) -> Self {
        Self(ffi!(LLVMFunctionType(result.0, parameters.as_ptr() as *mut _, parameters.len() as u32, 1)))
    }

    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    pub fn is_int(self) -> bool {
        self.kind() == TypeKind::LLVMIntegerTypeKind
    }

    pub fn is_float(self) -> bool {
        use TypeKind::*;
        matches!(
            self.kind(),
            LLVMHalfTypeKind
                | LLVMBFloatTypeKind
                | LLVMFloatTypeKind
                | LLVMDoubleTypeKind
                | LLVMX86_FP80TypeKind
                | LLVMFP128TypeKind
        )
    }

    pub fn is_struct(self) -> bool {
        self.kind() == TypeKind::LLVMStructTypeKind
    }

    pub fn is_array(self) -> bool {
        self.kind() == TypeKind::LLVMArrayTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == TypeKind::LLVMVectorTypeKind
    }

    pub fn is_sized(self) -> bool {
        ffi!(LLVMTypeIsSized(self.0)) != 0
    }

    /// The width of an integer type.
    pub fn bits(self) -> Option<u32> {
        self.is_int().then(|| ffi!(LLVMGetIntTypeWidth(self.0)))
    }

    /// The fields of a struct; empty for other types.
    pub fn fields(self) -> Vec<Type> {
        let count = if self.is_struct() { ffi!(LLVMCountStructElementTypes(self.0)) } else { 0 };
        (0..count).map(|index| Self(ffi!(LLVMStructGetTypeAtIndex(self.0, index)))).collect()
    }

    /// The element type and length of an array or vector.
    pub fn elements(self) -> Option<(Type, u64)> {
        let length = match self.kind() {
            TypeKind::LLVMArrayTypeKind => ffi!(LLVMGetArrayLength2(self.0)),
            TypeKind::LLVMVectorTypeKind => ffi!(LLVMGetVectorSize(self.0)).into(),
            _ => return None,
        };
        Some((Self(ffi!(LLVMGetElementType(self.0))), length))
    }

    /// An integer constant, truncated or sign-extended to this type.
    pub fn constant(self, value: i64) -> Value {
        let unused = 64u32.saturating_sub(self.bits().unwrap_or(64));
        Value(ffi!(LLVMConstInt(self.0, ((value << unused) >> unused) as u64, 1)))
    }

    pub fn real(self, value: f64) -> Value {
        Value(ffi!(LLVMConstReal(self.0, value)))
    }

    pub fn zero(self) -> Value {
        Value(ffi!(LLVMConstNull(self.0)))
    }

    pub fn undef(self) -> Value {
        Value(ffi!(LLVMGetUndef(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(ffi!(LLVMGetPoison(self.0)))
    }

    /// A constant array with elements of this type.
    pub fn array_of(self, elements: &[Value]) -> Value {
        Value(ffi!(LLVMConstArray2(self.0, elements.as_ptr() as *mut _, elements.len() as u64)))
    }
}
