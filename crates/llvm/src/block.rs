//! Basic blocks.

use crate::{Builder, Function, Value, shim};
use llvm_sys::core::*;
use llvm_sys::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) LLVMBasicBlockRef);

impl Block {
    /// The block as branches' operands name it.
    pub fn value(self) -> Value {
        Value(ffi!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn function(self) -> Function {
        Function(Value(ffi!(LLVMGetBasicBlockParent(self.0))))
    }

    pub fn instructions(self) -> Vec<Value> {
        std::iter::successors(Value::optional(ffi!(LLVMGetFirstInstruction(self.0))), |each| each.next()).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        let first = Value::optional(ffi!(LLVMGetFirstInstruction(self.0)));
        std::iter::successors(first, |each| each.next()).take_while(|each| each.is_phi()).collect()
    }

    /// The first instruction after the phis of a finished block.
    pub fn first_non_phi(self) -> Value {
        let first = Value::optional(ffi!(LLVMGetFirstInstruction(self.0)));
        std::iter::successors(first, |each| each.next()).find(|each| !each.is_phi()).expect("the block is finished")
    }

    pub fn terminator(self) -> Value {
        Value::optional(ffi!(LLVMGetBasicBlockTerminator(self.0))).expect("the block is finished")
    }

    pub fn successors(self) -> Vec<Block> {
        let terminator = self.terminator().0;
        (0..ffi!(LLVMGetNumSuccessors(terminator)))
            .map(|index| Self(ffi!(LLVMGetSuccessor(terminator, index))))
            .collect()
    }

    /// One entry for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        self.value().users().into_iter().filter(|user| user.is_terminator()).map(Value::block).collect()
    }

    /// Makes this block's edges to `old` lead to `new`. Phis are left to the caller.
    pub fn redirect(self, old: Block, new: Block) {
        self.terminator().replace_operand(old.value(), new.value());
    }

    /// Replaces the terminator by a branch. Phis are left to the caller.
    pub fn jump_to(self, target: Block) {
        let old = self.terminator();
        Builder::before(old).jump(target);
        old.erase();
    }

    /// Tells the phis of this block that what came from `old` now comes from `new`.
    pub fn rename_predecessor(self, old: Block, new: Block) {
        for phi in self.phis() {
            phi.map_incoming_blocks(|block| if block == old { new } else { block });
        }
    }

    pub fn move_to(self, function: Function) {
        ffi!(shim::gwMoveBlock(self.0, function.0.0));
    }

    /// Erases blocks that only each other branch to.
    pub fn erase_all(blocks: &[Block]) {
        for block in blocks {
            ffi!(shim::gwDropReferences(block.0));
        }
        for block in blocks {
            // Erased one by one, they would leave debug records that LLVM gives to the next block at this address.
            let used = block.instructions().into_iter().filter(|each| each.is_used());
            used.for_each(|each| each.replace_all_uses(each.ty().poison()));
            ffi!(LLVMDeleteBasicBlock(block.0));
        }
    }
}
