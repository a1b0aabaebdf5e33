//! Values in general, constants and globals.

use crate::context::{borrowed_text, c_string, context, counted_bytes, counted_text, take_message};
use crate::{Function, Linkage, Type, shim};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMUnnamedAddr, LLVMVisibility};
use std::fmt;

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) LLVMValueRef);

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(take_message(ffi!(LLVMPrintValueToString(self.0))).trim())
    }
}

macro_rules! tests {
    ($($name:ident = $test:ident,)*) => {
        $(pub fn $name(self) -> bool {
            !ffi!($test(self.0)).is_null()
        })*
    };
}

impl Value {
    tests! {
        is_instruction = LLVMIsAInstruction,
        is_argument = LLVMIsAArgument,
        is_constant = LLVMIsAConstant,
        is_constant_expression = LLVMIsAConstantExpr,
        is_global = LLVMIsAGlobalValue,
        is_global_variable = LLVMIsAGlobalVariable,
        is_alias = LLVMIsAGlobalAlias,
        is_undefined = LLVMIsAUndefValue,
        is_inline_assembly = LLVMIsAInlineAsm,
        is_alloca = LLVMIsAAllocaInst,
        is_load = LLVMIsALoadInst,
        is_store = LLVMIsAStoreInst,
        is_phi = LLVMIsAPHINode,
        is_cast = LLVMIsACastInst,
        is_terminator = LLVMIsATerminatorInst,
    }

    pub(crate) fn optional(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn i64(value: i64) -> Self {
        Type::i64().constant(value)
    }

    pub fn i32(value: i32) -> Self {
        Type::i32().constant(value.into())
    }

    pub fn bool(value: bool) -> Self {
        Type::i1().constant(value.into())
    }

    pub fn null() -> Self {
        Type::ptr().zero()
    }

    pub fn structure(fields: &[Value]) -> Self {
        Self(ffi!(LLVMConstStructInContext(context(), fields.as_ptr() as *mut _, fields.len() as u32, 0)))
    }

    /// A constant array of exactly these bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(ffi!(LLVMConstStringInContext2(context(), bytes.as_ptr().cast(), bytes.len(), 1)))
    }

    pub fn ty(self) -> Type {
        Type(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.0, &mut length));
        counted_text(start, length)
    }

    pub(crate) fn name_starts_with(self, prefix: &str) -> bool {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.0, &mut length));
        // SAFETY: the name has that many bytes, and nothing changes it meanwhile.
        unsafe { std::slice::from_raw_parts(start.cast(), length) }.starts_with(prefix.as_bytes())
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn as_function(self) -> Option<Function> {
        Self::optional(ffi!(LLVMIsAFunction(self.0))).map(Function)
    }

    /// The sign-extended value of an integer constant of up to 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let fits = !ffi!(LLVMIsAConstantInt(self.0)).is_null() && self.ty().bits().is_some_and(|bits| bits <= 64);
        fits.then(|| ffi!(LLVMConstIntGetSExtValue(self.0)))
    }

    pub fn as_real(self) -> Option<f64> {
        let mut lossy = 0;
        (!ffi!(LLVMIsAConstantFP(self.0)).is_null()).then(|| ffi!(LLVMConstRealGetDouble(self.0, &mut lossy)))
    }

    /// The contents of a constant array of bytes.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        if ffi!(LLVMIsAConstantDataSequential(self.0)).is_null() || ffi!(LLVMIsConstantString(self.0)) == 0 {
            return None;
        }
        let mut length = 0;
        let start = ffi!(LLVMGetAsString(self.0, &mut length));
        Some(counted_bytes(start, length))
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.0)) != 0
    }

    /// One entry for each use, so a user may appear twice. Plain constants have no use lists.
    pub fn users(self) -> Vec<Value> {
        if self.is_constant() && !self.is_global() && self.operand_count() == 0 {
            return Vec::new();
        }
        let mut users = Vec::new();
        let mut next = ffi!(LLVMGetFirstUse(self.0));
        while !next.is_null() {
            users.push(Self(ffi!(LLVMGetUser(next))));
            next = ffi!(LLVMGetNextUse(next));
        }
        users
    }

    /// Whether an instruction, argument or global has any use.
    pub fn is_used(self) -> bool {
        !ffi!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn replace_all_uses(self, new: Value) {
        if self != new {
            ffi!(LLVMReplaceAllUsesWith(self.0, new.0));
        }
    }

    /// Replaces the uses in those instructions that `chosen` accepts.
    pub fn replace_uses_if(self, new: Value, mut chosen: impl FnMut(Value) -> bool) {
        for user in self.users() {
            if user.is_instruction() && chosen(user) {
                user.replace_operand(self, new);
            }
        }
    }

    pub fn operand_count(self) -> usize {
        if ffi!(LLVMIsAUser(self.0)).is_null() { 0 } else { ffi!(LLVMGetNumOperands(self.0)) as usize }
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "no operand {index} in {self:?}");
        Self(ffi!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..self.operand_count()).map(move |index| Self(ffi!(LLVMGetOperand(self.0, index as u32))))
    }

    pub fn set_operand(self, index: usize, value: Value) {
        ffi!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    pub fn replace_operand(self, old: Value, new: Value) {
        self.map_operands(|operand| if operand == old { new } else { operand });
    }

    pub fn map_operands(self, mut map: impl FnMut(Value) -> Value) {
        for (index, operand) in self.operands().enumerate() {
            let new = map(operand);
            if new != operand {
                self.set_operand(index, new);
            }
        }
    }

    /// Of a global, alloca, load, store or atomic.
    pub fn alignment(self) -> u32 {
        ffi!(LLVMGetAlignment(self.0))
    }

    pub fn aligned(self, bytes: u32) -> Self {
        ffi!(LLVMSetAlignment(self.0, bytes));
        self
    }
}

/// Globals: variables, functions and aliases.
impl Value {
    /// The type of what a global holds.
    pub fn global_type(self) -> Type {
        Type(ffi!(LLVMGlobalGetValueType(self.0)))
    }

    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn linkage(self) -> Linkage {
        ffi!(LLVMGetLinkage(self.0))
    }

    pub fn is_local_to_file(self) -> bool {
        matches!(self.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage)
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetLinkage(self.0, linkage));
    }

    /// Makes a function or variable local to its module.
    pub fn internalise(self) {
        ffi!(LLVMSetVisibility(self.0, LLVMVisibility::LLVMDefaultVisibility));
        self.leave_comdat();
        self.set_linkage(Linkage::LLVMInternalLinkage);
    }

    pub fn leave_comdat(self) {
        ffi!(llvm_sys::comdat::LLVMSetComdat(self.0, std::ptr::null_mut()));
    }

    pub fn hide(self) {
        ffi!(LLVMSetVisibility(self.0, LLVMVisibility::LLVMHiddenVisibility));
    }

    pub fn section(self) -> String {
        borrowed_text(ffi!(LLVMGetSection(self.0)))
    }

    pub fn set_section(self, section: &str) {
        ffi!(LLVMSetSection(self.0, c_string(section).as_ptr()));
    }

    pub fn initialiser(self) -> Option<Value> {
        self.is_global_variable().then(|| Self::optional(ffi!(LLVMGetInitializer(self.0))))?
    }

    /// A field or an element of a constant.
    pub fn constant_element(self, index: u32) -> Option<Value> {
        Value::optional(ffi!(LLVMGetAggregateElement(self.0, index)))
    }

    pub fn set_initialiser(self, value: Option<Value>) {
        ffi!(LLVMSetInitializer(self.0, value.map_or(std::ptr::null_mut(), |value| value.0)));
    }

    /// Whether this is a global variable that is constant and whose contents are known here.
    pub fn is_known_constant(self) -> bool {
        self.initialiser().is_some() && ffi!(LLVMIsGlobalConstant(self.0)) != 0
    }

    pub fn set_constant(self, constant: bool) {
        ffi!(LLVMSetGlobalConstant(self.0, constant.into()));
    }

    pub fn set_address_insignificant(self) {
        ffi!(LLVMSetUnnamedAddress(self.0, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr));
    }

    pub fn is_thread_local(self) -> bool {
        self.is_global_variable() && ffi!(LLVMIsThreadLocal(self.0)) != 0
    }

    /// Erases a global variable, function or alias; any remaining use becomes poison.
    pub fn erase_global(self) {
        ffi!(shim::gwRemoveDeadConstantUsers(self.0));
        self.replace_all_uses(self.ty().poison());
        if self.is_global_variable() {
            ffi!(LLVMDeleteGlobal(self.0));
        } else if self.as_function().is_some() {
            ffi!(LLVMDeleteFunction(self.0));
        }
    }
}
