//! What retargeting host IR to a device needs, with the functions of `shim/device.cpp`.

use crate::context::{c_string, counted_text};
use crate::{Function, Module, Type, Value, shim};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use std::ffi::{c_char, c_uint, c_void};

type State = *mut c_void;

unsafe extern "C" {
    fn gwDissolveAliases(module: LLVMModuleRef);
    fn gwSetModuleFlag(module: LLVMModuleRef, name: *const c_char, value: u32);
    fn gwExpandConstantUsers(constant: LLVMValueRef);
    fn gwPromoteCall(call: LLVMValueRef, callee: LLVMValueRef);
    fn gwAdoptCalleeType(call: LLVMValueRef);
    fn gwByValueType(call: LLVMValueRef, argument: c_uint) -> LLVMTypeRef;
    fn gwAddParameterProperty(function: LLVMValueRef, index: c_uint, key: *const c_char);
    fn gwExcludeFromPrograms(global: LLVMValueRef);
    fn gwEachUnderlyingObject(address: LLVMValueRef, object: extern "C" fn(State, LLVMValueRef), state: State);
    fn gwEachSourceLine(
        instruction: LLVMValueRef,
        line: extern "C" fn(State, *const c_char, usize, c_uint),
        state: State,
    );
    fn gwRelaxWithin(atomic: LLVMValueRef, scope: *const c_char) -> bool;
    fn gwMakePlain(atomic: LLVMValueRef, is_needless: LLVMValueRef);
    fn gwReplaceFastMath(instruction: LLVMValueRef, flags: c_uint);
}

impl Module {
    /// Replaces each alias by what it names, and drops file-scope assembly, which may define more.
    pub fn dissolve_aliases(&self) {
        ffi!(gwDissolveAliases(self.0));
    }

    pub fn set_flag(&self, name: &str, value: u32) {
        ffi!(gwSetModuleFlag(self.0, c_string(name).as_ptr(), value));
    }
}

impl Function {
    /// Adds a string attribute with no value.
    pub fn add_parameter_property(self, index: u32, key: &str) {
        ffi!(gwAddParameterProperty(self.raw(), index, c_string(key).as_ptr()));
    }
}

/// Constants and globals.
impl Value {
    /// A constant integer as a pointer.
    pub fn constant_address(self) -> Value {
        Value(ffi!(LLVMConstIntToPtr(self.0, Type::ptr().0)))
    }

    /// The address of a global of any address space, in the generic one.
    pub fn constant_generic_address(self) -> Value {
        Value(ffi!(LLVMConstAddrSpaceCast(self.0, Type::ptr().0)))
    }

    /// Turns the constants through which instructions use this global into instructions.
    pub fn expand_constant_users(self) {
        ffi!(gwExpandConstantUsers(self.0));
    }

    pub fn set_externally_initialised(self) {
        ffi!(LLVMSetExternallyInitialized(self.0, 1));
    }

    /// Makes the variable's section survive a relocatable link, but not a final one.
    pub fn exclude_from_programs(self) {
        ffi!(gwExcludeFromPrograms(self.0));
    }
}

/// Instructions.
impl Value {
    /// Calls `callee` directly where this indirect call's pointer equals it. This call stays, for the other case.
    pub fn promote_call(self, callee: Function) {
        ffi!(gwPromoteCall(self.0, callee.raw()));
    }

    /// Gives a direct call its callee's function type, which its arguments and result must fit.
    pub fn adopt_callee_type(self) {
        ffi!(gwAdoptCalleeType(self.0));
    }

    /// The position and type of each `byval` argument; empty for anything but a call.
    pub fn arguments_by_value(self) -> Vec<(usize, Type)> {
        let count = if self.is_call() { self.arguments().len() } else { 0 };
        let typed = (0..count).map(|index| (index, ffi!(gwByValueType(self.0, index as c_uint))));
        typed.filter(|(_, ty)| !ty.is_null()).map(|(index, ty)| (index, Type(ty))).collect()
    }

    /// What an address may be derived from, seen through offsets, phis and selects.
    pub fn underlying_objects(self) -> Vec<Value> {
        extern "C" fn object(state: State, value: LLVMValueRef) {
            shim::push(state, Value(value));
        }
        let mut objects: Vec<Value> = Vec::new();
        ffi!(gwEachUnderlyingObject(self.0, object, (&raw mut objects).cast()));
        objects
    }

    /// The file and line of an instruction, then of each call through which it was inlined.
    pub fn source_lines(self) -> Vec<(String, u32)> {
        extern "C" fn line(state: State, file: *const c_char, length: usize, line: c_uint) {
            shim::push(state, (counted_text(file, length), line));
        }
        let mut lines: Vec<(String, u32)> = Vec::new();
        ffi!(gwEachSourceLine(self.0, line, (&raw mut lines).cast()));
        lines
    }

    /// Makes an atomic access relaxed, among the threads of this scope. True if it had a stronger ordering.
    pub fn relax_within(self, scope: &str) -> bool {
        ffi!(gwRelaxWithin(self.0, c_string(scope).as_ptr()))
    }

    /// Makes an atomic access with plain loads and stores where the condition holds.
    pub fn make_plain_if(self, condition: Value) {
        ffi!(gwMakePlain(self.0, condition.0));
    }

    /// The [`crate::fast_math`] bits; none unless this is a floating-point operation.
    pub fn fast_math(self) -> u32 {
        if ffi!(LLVMCanValueUseFastMathFlags(self.0)) == 0 { 0 } else { ffi!(LLVMGetFastMathFlags(self.0)) }
    }

    pub fn remove_fast_math(self, flags: u32) {
        if self.fast_math() & flags != 0 {
            ffi!(gwReplaceFastMath(self.0, self.fast_math() & !flags));
        }
    }
}
