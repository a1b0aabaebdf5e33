//! Reading and editing instructions.

use crate::context::counted_text;
use crate::{AtomicOp, Block, Function, IntPredicate, Module, Opcode, Ordering, RealPredicate, Type, Value, shim};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};
use llvm_sys::prelude::*;
use std::ffi::c_void;

/// Bits for [`Value::add_fast_math`].
pub mod fast_math {
    pub const REASSOCIATE: u32 = 1;
    pub const NO_NANS: u32 = 1 << 1;
    pub const NO_SIGNED_ZEROS: u32 = 1 << 3;
    pub const RECIPROCAL: u32 = 1 << 4;
    pub const CONTRACT: u32 = 1 << 5;
    pub const APPROXIMATE: u32 = 1 << 6;
}

/// The bytes that a `getelementptr` adds: `constant` plus each sign-extended index times its scale.
pub struct OffsetTerms {
    pub constant: i64,
    pub scaled: Vec<(Value, i64)>,
}

impl Value {
    /// Of an instruction or constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            Some(ffi!(LLVMGetInstructionOpcode(self.0)))
        } else {
            self.is_constant_expression().then(|| ffi!(LLVMGetConstOpcode(self.0)))
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn is_gep(self) -> bool {
        self.is(Opcode::LLVMGetElementPtr)
    }

    pub fn is_call(self) -> bool {
        self.is(Opcode::LLVMCall) || self.is(Opcode::LLVMInvoke)
    }

    /// The block of an instruction.
    pub fn block(self) -> Block {
        assert!(self.is_instruction(), "{self:?} is in no block");
        Block(ffi!(LLVMGetInstructionParent(self.0)))
    }

    /// The block of an instruction; `None` for other values.
    pub fn defining_block(self) -> Option<Block> {
        self.is_instruction().then(|| self.block())
    }

    pub fn next(self) -> Option<Value> {
        Self::optional(ffi!(LLVMGetNextInstruction(self.0)))
    }

    pub fn previous(self) -> Option<Value> {
        Self::optional(ffi!(LLVMGetPreviousInstruction(self.0)))
    }

    /// For two instructions of one block.
    pub fn comes_before(self, other: Value) -> bool {
        ffi!(shim::gwComesBefore(self.0, other.0))
    }

    /// Erases an instruction; any remaining use becomes poison.
    pub fn erase(self) {
        if self.is_used() {
            self.replace_all_uses(self.ty().poison());
        }
        ffi!(LLVMInstructionEraseFromParent(self.0));
    }

    pub fn replace_and_erase(self, new: Value) {
        self.replace_all_uses(new);
        self.erase();
    }

    pub fn move_before(self, place: Value) {
        ffi!(shim::gwMoveBefore(self.0, place.0));
    }

    /// Moves this instruction and all after it to a new block, which the old one then branches to.
    pub fn split_before(self) -> Block {
        Block(ffi!(shim::gwSplitBefore(self.0)))
    }

    /// Keeps this instruction's value in a new alloca, which it returns.
    pub fn demote_to_stack(self) -> Option<Value> {
        self.is_used().then(|| Self(ffi!(shim::gwDemoteToStack(self.0))))
    }

    pub fn may_write(self) -> bool {
        ffi!(shim::gwMayWrite(self.0))
    }

    pub fn may_read(self) -> bool {
        ffi!(shim::gwMayRead(self.0))
    }

    /// Whether running it where it was not asked for can do no harm.
    pub fn is_speculatable(self) -> bool {
        ffi!(shim::gwIsSpeculatable(self.0))
    }

    pub fn is_trivially_dead(self) -> bool {
        ffi!(shim::gwIsTriviallyDead(self.0))
    }

    pub fn drop_poison_flags(self) {
        ffi!(shim::gwDropPoisonFlags(self.0));
    }

    fn can_wrap(self) -> bool {
        use Opcode::*;
        self.is_instruction() && matches!(self.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl))
    }

    pub fn has_no_signed_wrap(self) -> bool {
        self.can_wrap() && ffi!(LLVMGetNSW(self.0)) != 0
    }

    /// Marks an addition, subtraction or product; does nothing to one that was folded to a constant.
    pub fn with_no_signed_wrap(self, set: bool) -> Self {
        if self.can_wrap() {
            ffi!(LLVMSetNSW(self.0, set.into()));
        }
        self
    }

    pub fn allow_unsigned_wrap(self) {
        if self.can_wrap() {
            ffi!(LLVMSetNUW(self.0, 0));
        }
    }

    /// Does nothing unless this is a floating-point operation.
    pub fn add_fast_math(self, flags: u32) {
        if self.is_instruction() && ffi!(LLVMCanValueUseFastMathFlags(self.0)) != 0 {
            ffi!(LLVMSetFastMathFlags(self.0, LLVMGetFastMathFlags(self.0) | flags));
        }
    }

    pub fn int_predicate(self) -> Option<IntPredicate> {
        self.is(Opcode::LLVMICmp).then(|| ffi!(LLVMGetICmpPredicate(self.0)))
    }

    pub fn real_predicate(self) -> Option<RealPredicate> {
        self.is(Opcode::LLVMFCmp).then(|| ffi!(LLVMGetFCmpPredicate(self.0)))
    }

    pub fn allocated_type(self) -> Type {
        Type(ffi!(LLVMGetAllocatedType(self.0)))
    }

    /// The type that a `getelementptr` indexes.
    pub fn indexed_type(self) -> Type {
        Type(ffi!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// A constant address plus some bytes.
    pub fn constant_plus(self, bytes: i64) -> Value {
        Self(ffi!(LLVMConstGEP2(Type::i8().0, self.0, &mut Value::i64(bytes).0, 1)))
    }

    /// The indices of an `insertvalue` or `extractvalue`.
    pub fn indices(self) -> Vec<u32> {
        ffi!(std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize)).to_vec()
    }

    pub fn offset_terms(self, module: &Module) -> Option<OffsetTerms> {
        extern "C" fn term(state: *mut c_void, index: LLVMValueRef, scale: i64) {
            shim::push(state, (Value(index), scale));
        }
        let mut terms = OffsetTerms { constant: 0, scaled: Vec::new() };
        let state = (&raw mut terms.scaled).cast();
        (self.is_gep() && ffi!(shim::gwOffsetTerms(self.0, module.0, &mut terms.constant, term, state)))
            .then_some(terms)
    }

    /// The address that a load, store or atomic instruction accesses, and the type it has there.
    pub fn accessed(self) -> Option<(Value, Type)> {
        match self.opcode()? {
            Opcode::LLVMLoad => Some((self.operand(0), self.ty())),
            Opcode::LLVMStore => Some((self.operand(1), self.operand(0).ty())),
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => Some((self.operand(0), self.operand(1).ty())),
            _ => None,
        }
    }

    pub fn is_atomic(self) -> bool {
        match self.opcode() {
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => true,
            Some(Opcode::LLVMLoad | Opcode::LLVMStore) => {
                ffi!(LLVMGetOrdering(self.0)) != Ordering::LLVMAtomicOrderingNotAtomic
            }
            _ => false,
        }
    }

    /// Makes a load or store a relaxed atomic one.
    pub fn relaxed(self) -> Self {
        ffi!(LLVMSetOrdering(self.0, Ordering::LLVMAtomicOrderingMonotonic));
        self
    }

    pub fn atomic_op(self) -> Option<AtomicOp> {
        self.is(Opcode::LLVMAtomicRMW).then(|| ffi!(LLVMGetAtomicRMWBinOp(self.0)))
    }

    pub fn is_volatile(self) -> bool {
        (self.is_load() || self.is_store()) && ffi!(LLVMGetVolatile(self.0)) != 0
    }

    pub fn volatile(self) -> Self {
        ffi!(LLVMSetVolatile(self.0, 1));
        self
    }

    /// The source line of an instruction, function or global; 0 if it has none.
    pub fn line(self) -> u32 {
        ffi!(LLVMGetDebugLocLine(self.0))
    }

    pub fn file(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetDebugLocFilename(self.0, &mut length));
        counted_text(start, length as usize)
    }

    pub fn copy_location_from(self, other: Value) {
        ffi!(LLVMInstructionSetDebugLoc(self.0, LLVMInstructionGetDebugLoc(other.0)));
    }
}

/// Calls.
impl Value {
    pub fn called_value(self) -> Value {
        Self(ffi!(LLVMGetCalledValue(self.0)))
    }

    /// The function that a direct call calls, seen through an alias; `None` for anything else.
    pub fn callee(self) -> Option<Function> {
        let called = self.is_call().then(|| self.called_value())?;
        if called.is_alias() { called.operand(0).as_function() } else { called.as_function() }
    }

    pub fn set_callee(self, function: Function) {
        self.set_operand(self.operand_count() - 1, function.value());
    }

    /// Whether this is a direct call of a function whose name starts so.
    pub fn calls(self, prefix: &str) -> bool {
        self.callee().is_some_and(|callee| callee.value().name_starts_with(prefix))
    }

    pub fn called_type(self) -> Type {
        Type(ffi!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> Vec<Value> {
        self.operands().take(ffi!(LLVMGetNumArgOperands(self.0)) as usize).collect()
    }

    /// Replaces a call by its callee's body. False if that cannot be done.
    pub fn inline(self) -> bool {
        ffi!(shim::gwInlineCall(self.0))
    }

    pub fn invoke_to_call(self) {
        ffi!(shim::gwInvokeToCall(self.0));
    }
}

/// Phis.
impl Value {
    pub fn incoming(self) -> Vec<(Value, Block)> {
        self.operands()
            .zip(0..)
            .map(|(value, index)| (value, Block(ffi!(LLVMGetIncomingBlock(self.0, index)))))
            .collect()
    }

    pub fn incoming_from(self, block: Block) -> Option<Value> {
        self.incoming().into_iter().find(|&(_, from)| from == block).map(|(value, _)| value)
    }

    pub fn add_incoming(self, mut value: Value, mut block: Block) {
        ffi!(LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1));
    }

    pub fn set_incoming_from(self, block: Block, value: Value) {
        for (index, (_, from)) in self.incoming().into_iter().enumerate() {
            if from == block {
                self.set_operand(index, value);
            }
        }
    }

    pub fn remove_incoming_from(self, block: Block) {
        for (index, (_, from)) in self.incoming().into_iter().enumerate().rev() {
            if from == block {
                ffi!(shim::gwRemoveIncoming(self.0, index as u32));
            }
        }
    }

    pub fn map_incoming_blocks(self, map: impl Fn(Block) -> Block) {
        for (index, (_, from)) in self.incoming().into_iter().enumerate() {
            ffi!(shim::gwSetIncomingBlock(self.0, index as u32, map(from).0));
        }
    }
}

/// The condition of a conditional branch or switch.
impl Value {
    pub fn branch_condition(self) -> Option<Value> {
        match self.opcode()? {
            Opcode::LLVMBr if ffi!(LLVMIsConditional(self.0)) != 0 => Some(Self(ffi!(LLVMGetCondition(self.0)))),
            Opcode::LLVMSwitch => Some(self.operand(0)),
            _ => None,
        }
    }

    /// The value that leads a switch to one of its successors. `None` for the first, which is its default.
    pub fn case_value(self, successor: usize) -> Option<i64> {
        (successor > 0).then(|| Self(ffi!(LLVMGetSwitchCaseValue(self.0, successor as u32))))?.as_int()
    }
}
