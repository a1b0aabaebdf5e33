// What retargeting host IR needs and LLVM's C API lacks. `src/device.rs` declares these functions.
#include "llvm-c/Core.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"
#include "llvm/Transforms/Utils/LowerAtomic.h"

using namespace llvm;

extern "C" {

void gwDissolveAliases(Module *module) {
  for (GlobalAlias &alias : make_early_inc_range(module->aliases())) {
    alias.replaceAllUsesWith(alias.getAliasee());
    alias.eraseFromParent();
  }
  module->setModuleInlineAsm("");
}

void gwSetModuleFlag(Module *module, const char *name, uint32_t value) {
  module->setModuleFlag(Module::Override, name, value);
}

void gwExpandConstantUsers(Constant *constant) { convertUsersOfConstantsToInstructions(constant); }
void gwPromoteCall(CallBase *call, Function *callee) { promoteCallWithIfThenElse(*call, callee); }
void gwAdoptCalleeType(CallBase *call) { call->setCalledFunction(cast<Function>(call->getCalledOperand())); }
Type *gwByValueType(CallBase *call, unsigned argument) { return call->getParamByValType(argument); }

void gwAddParameterProperty(Function *function, unsigned index, const char *key) {
  function->addParamAttr(index, Attribute::get(function->getContext(), key));
}

void gwExcludeFromPrograms(GlobalVariable *global) {
  global->setMetadata(LLVMContext::MD_exclude, MDNode::get(global->getContext(), {}));
}

void gwEachUnderlyingObject(Value *address, void (*object)(void *, const Value *), void *state) {
  SmallVector<const Value *> objects;
  getUnderlyingObjects(address, objects, nullptr, 0);
  for (const Value *each : objects)
    object(state, each);
}

void gwEachSourceLine(Instruction *instruction, void (*line)(void *, const char *, size_t, unsigned), void *state) {
  for (DILocation *place = instruction->getDebugLoc().get(); place; place = place->getInlinedAt())
    line(state, place->getFilename().data(), place->getFilename().size(), place->getLine());
}

// The C API can only add flags.
void gwReplaceFastMath(Instruction *instruction, unsigned flags) {
  instruction->copyFastMathFlags(FastMathFlags());
  LLVMSetFastMathFlags(wrap(instruction), flags);
}

void gwMakePlain(Instruction *atomic, Value *condition) {
  Instruction *plain = atomic;
  if (!isa<Constant>(condition)) {
    Instruction *then, *otherwise;
    SplitBlockAndInsertIfThenElse(condition, atomic->getIterator(), &then, &otherwise);
    BasicBlock *join = atomic->getParent();
    plain = atomic->clone();
    plain->insertBefore(then->getIterator());
    atomic->moveBefore(otherwise->getIterator());
    if (!atomic->use_empty()) {
      PHINode *result = PHINode::Create(atomic->getType(), 2, "", join->begin());
      atomic->replaceAllUsesWith(result);
      result->addIncoming(plain, plain->getParent());
      result->addIncoming(atomic, atomic->getParent());
    }
  } else if (cast<Constant>(condition)->isNullValue()) {
    return;
  }
  if (auto *update = dyn_cast<AtomicRMWInst>(plain))
    lowerAtomicRMWInst(update);
  else if (auto *swap = dyn_cast<AtomicCmpXchgInst>(plain))
    lowerAtomicCmpXchgInst(swap);
  else if (auto *load = dyn_cast<LoadInst>(plain))
    load->setAtomic(AtomicOrdering::NotAtomic);
  else
    cast<StoreInst>(plain)->setAtomic(AtomicOrdering::NotAtomic);
}

bool gwRelaxWithin(Instruction *atomic, const char *scope) {
  constexpr AtomicOrdering relaxed = AtomicOrdering::Monotonic;
  AtomicOrdering old = relaxed;
  auto relax = [&](auto *access) {
    if (access)
      old = access->getOrdering(), access->setOrdering(relaxed);
  };
  relax(dyn_cast<LoadInst>(atomic));
  relax(dyn_cast<StoreInst>(atomic));
  relax(dyn_cast<AtomicRMWInst>(atomic));
  if (auto *swap = dyn_cast<AtomicCmpXchgInst>(atomic)) {
    old = swap->getMergedOrdering();
    swap->setSuccessOrdering(relaxed);
    swap->setFailureOrdering(relaxed);
  }
  setAtomicSyncScopeID(atomic, atomic->getContext().getOrInsertSyncScopeID(scope));
  return isStrongerThanMonotonic(old);
}
}
