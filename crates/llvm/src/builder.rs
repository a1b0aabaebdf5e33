//! Making instructions and structured control flow.

use crate::context::context;
use crate::{AtomicOp, Block, Function, IntPredicate, Module, Opcode, Ordering, RealPredicate, Type, Value, shim};
use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use llvm_sys::prelude::*;
use std::cell::Cell;
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

/// Inserts before an instruction, or at the end of an unfinished block. Operations on constants are folded.
pub struct Builder {
    raw: LLVMBuilderRef,
    place: Cell<Option<Value>>,
}

impl Drop for Builder {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}

macro_rules! binary {
    ($($name:ident = $opcode:ident,)*) => {
        $(pub fn $name(&self, left: Value, right: Value) -> Value {
            self.binary(Opcode::$opcode, left, right)
        })*
    };
}

macro_rules! comparisons {
    ($($name:ident = $predicate:ident,)*) => {
        $(pub fn $name(&self, left: Value, right: Value) -> Value {
            self.compare(IntPredicate::$predicate, left, right)
        })*
    };
}

impl Builder {
    fn new() -> Self {
        Self { raw: ffi!(LLVMCreateBuilderInContext(context())), place: Cell::new(None) }
    }

    /// New instructions get the source line of `place`.
    pub fn before(place: Value) -> Self {
        let builder = Self::new();
        builder.move_before(place);
        ffi!(LLVMSetCurrentDebugLocation2(builder.raw, LLVMInstructionGetDebugLoc(place.0)));
        builder
    }

    /// After an instruction that is no terminator, and after any phis that follow it.
    pub fn after(instruction: Value) -> Self {
        let next = instruction.next().expect("the block is finished");
        Self::before(if next.is_phi() { next.block().first_non_phi() } else { next })
    }

    pub fn at_end(block: Block) -> Self {
        let builder = Self::new();
        builder.move_to_end(block);
        builder
    }

    pub fn move_before(&self, place: Value) {
        let location = ffi!(LLVMGetCurrentDebugLocation2(self.raw));
        ffi!(LLVMPositionBuilderBefore(self.raw, place.0));
        ffi!(LLVMSetCurrentDebugLocation2(self.raw, location));
        self.place.set(Some(place));
    }

    pub fn move_to_end(&self, block: Block) {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.0));
        self.place.set(None);
    }

    pub fn block(&self) -> Block {
        self.place.get().map_or_else(|| Block(ffi!(LLVMGetInsertBlock(self.raw))), Value::block)
    }

    pub fn function(&self) -> Function {
        self.block().function()
    }

    /// The builder itself, after following its place to the block that now holds it.
    fn here(&self) -> LLVMBuilderRef {
        if let Some(place) = self.place.get() {
            self.move_before(place);
        }
        self.raw
    }

    binary! {
        add = LLVMAdd, sub = LLVMSub, mul = LLVMMul, udiv = LLVMUDiv, urem = LLVMURem, sdiv = LLVMSDiv,
        and = LLVMAnd, or = LLVMOr, xor = LLVMXor, shl = LLVMShl, lshr = LLVMLShr,
        fadd = LLVMFAdd, fsub = LLVMFSub, fmul = LLVMFMul, fdiv = LLVMFDiv,
    }

    comparisons! {
        eq = LLVMIntEQ, ne = LLVMIntNE, ult = LLVMIntULT, ule = LLVMIntULE, ugt = LLVMIntUGT,
        slt = LLVMIntSLT, sgt = LLVMIntSGT, sge = LLVMIntSGE,
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        assert!(left.ty() == right.ty(), "{opcode:?} of {left:?} and {right:?}");
        Value(ffi!(LLVMBuildBinOp(self.here(), opcode, left.0, right.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        assert!(left.ty() == right.ty(), "comparison of {left:?} and {right:?}");
        Value(ffi!(LLVMBuildICmp(self.here(), predicate, left.0, right.0, UNNAMED)))
    }

    pub fn compare_reals(&self, predicate: RealPredicate, left: Value, right: Value) -> Value {
        Value(ffi!(LLVMBuildFCmp(self.here(), predicate, left.0, right.0, UNNAMED)))
    }

    pub fn is_nonzero(&self, value: Value) -> Value {
        if value.ty().is_float() {
            self.compare_reals(RealPredicate::LLVMRealUNE, value, value.ty().zero())
        } else {
            self.ne(value, value.ty().zero())
        }
    }

    pub fn not(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildNot(self.here(), value.0, UNNAMED)))
    }

    pub fn negate(&self, real: Value) -> Value {
        Value(ffi!(LLVMBuildFNeg(self.here(), real.0, UNNAMED)))
    }

    pub fn select(&self, condition: Value, chosen: Value, otherwise: Value) -> Value {
        match condition.as_int() {
            Some(0) => otherwise,
            Some(_) => chosen,
            None => Value(ffi!(LLVMBuildSelect(self.here(), condition.0, chosen.0, otherwise.0, UNNAMED))),
        }
    }

    pub fn smax(&self, left: Value, right: Value) -> Value {
        self.select(self.sgt(left, right), left, right)
    }

    pub fn umin(&self, left: Value, right: Value) -> Value {
        self.select(self.ult(left, right), left, right)
    }

    /// Unsigned division, rounding up.
    pub fn div_ceil(&self, value: Value, divisor: Value) -> Value {
        self.udiv(self.add(value, self.sub(divisor, divisor.ty().constant(1))), divisor)
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFreeze(self.here(), value.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        Value(ffi!(LLVMBuildCast(self.here(), opcode, value.0, ty.0, UNNAMED)))
    }

    /// Sign-extends or truncates.
    pub fn sext(&self, value: Value, ty: Type) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.here(), value.0, ty.0, 1, UNNAMED)))
    }

    /// Zero-extends or truncates.
    pub fn zext(&self, value: Value, ty: Type) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.here(), value.0, ty.0, 0, UNNAMED)))
    }

    /// The same bits as another type of the same size; one of the two may be a pointer if the other is an integer.
    pub fn reinterpret(&self, value: Value, ty: Type) -> Value {
        let opcode = match (value.ty().is_pointer(), ty.is_pointer()) {
            (true, false) => Opcode::LLVMPtrToInt,
            (false, true) => Opcode::LLVMIntToPtr,
            _ => Opcode::LLVMBitCast,
        };
        self.cast(opcode, value, ty)
    }

    pub fn extract(&self, aggregate: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildExtractValue(self.here(), aggregate.0, index, UNNAMED)))
    }

    pub fn insert(&self, aggregate: Value, element: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildInsertValue(self.here(), aggregate.0, element.0, index, UNNAMED)))
    }

    pub fn extract_lane(&self, vector: Value, lane: u32) -> Value {
        Value(ffi!(LLVMBuildExtractElement(self.here(), vector.0, Value::i32(lane as i32).0, UNNAMED)))
    }

    pub fn insert_lane(&self, vector: Value, element: Value, lane: u32) -> Value {
        Value(ffi!(LLVMBuildInsertElement(self.here(), vector.0, element.0, Value::i32(lane as i32).0, UNNAMED)))
    }

    /// An alloca at the start of the function.
    pub fn local(&self, ty: Type) -> Value {
        let entry = self.function().entry();
        let builder = match Value::optional(ffi!(LLVMGetFirstInstruction(entry.0))) {
            Some(first) => Self::before(first),
            None => Self::at_end(entry),
        };
        Value(ffi!(LLVMBuildAlloca(builder.raw, ty.0, UNNAMED)))
    }

    /// An alloca of `count` elements, here.
    pub fn alloca(&self, ty: Type, count: Value) -> Value {
        Value(ffi!(LLVMBuildArrayAlloca(self.here(), ty.0, count.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(ffi!(LLVMBuildLoad2(self.here(), ty.0, address.0, UNNAMED)))
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(ffi!(LLVMBuildStore(self.here(), value.0, address.0)))
    }

    /// The address of element `index` of an array of `ty`.
    pub fn element(&self, ty: Type, address: Value, mut index: Value) -> Value {
        if index.is_zero() {
            return address;
        }
        Value(ffi!(LLVMBuildGEP2(self.here(), ty.0, address.0, &mut index.0, 1, UNNAMED)))
    }

    pub fn offset(&self, address: Value, bytes: Value) -> Value {
        self.element(Type::i8(), address, bytes)
    }

    pub fn offset_by(&self, address: Value, bytes: i64) -> Value {
        self.offset(address, Value::i64(bytes))
    }

    /// The bytes from `origin` up to `address`.
    pub fn distance(&self, address: Value, origin: Value) -> Value {
        if address == origin {
            return Value::i64(0);
        }
        self.sub(self.reinterpret(address, Type::i64()), self.reinterpret(origin, Type::i64()))
    }

    pub fn copy_bytes(&self, to: Value, from: Value, bytes: Value, alignment: u32) -> Value {
        Value(ffi!(LLVMBuildMemCpy(self.here(), to.0, alignment, from.0, alignment, bytes.0)))
    }

    pub fn zero_bytes(&self, address: Value, bytes: Value, alignment: u32) -> Value {
        Value(ffi!(LLVMBuildMemSet(self.here(), address.0, Type::i8().zero().0, bytes.0, alignment)))
    }

    /// A relaxed read-modify-write; gives the old value.
    pub fn atomic(&self, op: AtomicOp, address: Value, operand: Value) -> Value {
        Value(ffi!(LLVMBuildAtomicRMW(self.here(), op, address.0, operand.0, Ordering::LLVMAtomicOrderingMonotonic, 0)))
    }

    /// Orders all the accesses before it with all those after it, for every thread.
    pub fn fence(&self) -> Value {
        Value(ffi!(LLVMBuildFence(self.here(), Ordering::LLVMAtomicOrderingSequentiallyConsistent, 0, c"".as_ptr())))
    }

    /// A relaxed compare-and-swap; gives the old value and whether it was replaced.
    pub fn compare_and_swap(&self, address: Value, expected: Value, new: Value) -> Value {
        let relaxed = Ordering::LLVMAtomicOrderingMonotonic;
        Value(ffi!(LLVMBuildAtomicCmpXchg(self.here(), address.0, expected.0, new.0, relaxed, relaxed, 0)))
    }

    pub fn call(&self, function: Function, arguments: &[Value]) -> Value {
        self.call_pointer(function.ty(), function.value(), arguments)
    }

    pub fn call_pointer(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let count = arguments.len() as u32;
        Value(ffi!(LLVMBuildCall2(self.here(), ty.0, callee.0, arguments.as_ptr() as *mut _, count, UNNAMED)))
    }

    /// Calls the function of this name, declaring it from the arguments' types as one that never unwinds.
    pub fn call_named(&self, module: &Module, name: &str, result: Type, arguments: &[Value]) -> Value {
        let parameters: Vec<Type> = arguments.iter().map(|argument| argument.ty()).collect();
        let ty = Type::function(result, &parameters);
        let function = module.declare(name, ty);
        function.add_attribute(crate::Position::Function, "nounwind", 0);
        self.call_pointer(ty, function.value(), arguments)
    }

    /// Inserts a copy of an instruction, or a constant expression as an instruction, with the same operands.
    pub fn copy(&self, original: Value) -> Value {
        let is_instruction = original.is_instruction();
        let copy = if is_instruction {
            ffi!(LLVMInstructionClone(original.0))
        } else {
            ffi!(shim::gwAsInstruction(original.0))
        };
        ffi!(LLVMInsertIntoBuilder(self.here(), copy));
        if is_instruction && original.block().function() == self.function() {
            Value(copy).copy_location_from(original);
        }
        Value(copy)
    }

    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        // A phi may not come after the debug records of the instruction that follows it.
        if let Some(place) = self.place.get() {
            ffi!(LLVMPositionBuilderBeforeInstrAndDbgRecords(self.raw, place.0));
        }
        let phi = Value(ffi!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)));
        for &(value, block) in incoming {
            phi.add_incoming(value, block);
        }
        phi
    }

    pub fn jump(&self, target: Block) -> Value {
        Value(ffi!(LLVMBuildBr(self.here(), target.0)))
    }

    pub fn branch(&self, condition: Value, taken: Block, otherwise: Block) -> Value {
        Value(ffi!(LLVMBuildCondBr(self.here(), condition.0, taken.0, otherwise.0)))
    }

    pub fn ret(&self, value: Option<Value>) -> Value {
        Value(
            value.map_or_else(|| ffi!(LLVMBuildRetVoid(self.here())), |value| ffi!(LLVMBuildRet(self.here(), value.0))),
        )
    }

    pub fn unreachable(&self) -> Value {
        Value(ffi!(LLVMBuildUnreachable(self.here())))
    }

    /// Builds new blocks at this point. `build` starts at the end of an unfinished block and must end in one.
    pub fn with_control_flow<T>(&self, build: impl FnOnce() -> T) -> T {
        let Some(place) = self.place.get() else { return build() };
        let start = place.block();
        let rest = place.split_before();
        start.terminator().erase();
        self.move_to_end(start);
        let result = build();
        self.jump(rest);
        self.move_before(place);
        result
    }

    pub fn when(&self, condition: Value, then: impl FnOnce()) {
        self.either(condition, then, || {});
    }

    pub fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let then = || {
            then();
            None
        };
        let otherwise = || {
            otherwise();
            None
        };
        self.choose_optional(condition, then, otherwise);
    }

    /// Runs one of two pieces of code and gives its value.
    pub fn choose(&self, condition: Value, then: impl FnOnce() -> Value, otherwise: impl FnOnce() -> Value) -> Value {
        self.choose_optional(condition, || Some(then()), || Some(otherwise())).expect("both sides have a value")
    }

    fn choose_optional(
        &self,
        condition: Value,
        then: impl FnOnce() -> Option<Value>,
        otherwise: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        if let Some(constant) = condition.as_int() {
            return if constant != 0 { then() } else { otherwise() };
        }
        self.with_control_flow(|| {
            let [first, second, join] = [(); 3].map(|()| self.function().append_block());
            self.branch(condition, first, second);
            self.move_to_end(first);
            let from_first = then().map(|value| (value, self.block()));
            self.jump(join);
            self.move_to_end(second);
            let from_second = otherwise().map(|value| (value, self.block()));
            self.jump(join);
            self.move_to_end(join);
            from_first.zip(from_second).map(|(first, second)| self.phi(first.0.ty(), &[first, second]))
        })
    }

    /// `while (test(state)) state = step(state)`; gives the last state.
    pub fn iterate<const N: usize>(
        &self,
        initial: [Value; N],
        test: impl FnOnce([Value; N]) -> Value,
        step: impl FnOnce([Value; N]) -> [Value; N],
    ) -> [Value; N] {
        let fixed = |state: &[Value]| std::array::from_fn(|index| state[index]);
        fixed(&self.iterate_over(&initial, |state| test(fixed(state)), |state| step(fixed(state)).into()))
    }

    /// As [`Self::iterate`], for a state of any length.
    pub fn iterate_over(
        &self,
        initial: &[Value],
        test: impl FnOnce(&[Value]) -> Value,
        step: impl FnOnce(&[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        self.with_control_flow(|| {
            let [header, body, exit] = [(); 3].map(|()| self.function().append_block());
            let before = self.block();
            self.jump(header);
            self.move_to_end(header);
            let state: Vec<Value> = initial.iter().map(|&value| self.phi(value.ty(), &[(value, before)])).collect();
            self.branch(test(&state), body, exit);
            self.move_to_end(body);
            for (phi, next) in state.iter().zip(step(&state)) {
                phi.add_incoming(next, self.block());
            }
            self.jump(header);
            self.move_to_end(exit);
            state
        })
    }

    /// `for (i = start; i < end; i += step) body(i)`, unsigned.
    pub fn for_range(&self, start: Value, end: Value, step: Value, body: impl FnOnce(Value)) {
        if start.is_zero() && end.as_int() == Some(1) {
            return body(start);
        }
        let next = |[index]: [Value; 1]| {
            body(index);
            [self.add(index, step)]
        };
        self.iterate([start], |[index]| self.ult(index, end), next);
    }
}
