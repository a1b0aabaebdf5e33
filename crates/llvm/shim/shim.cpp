// What LLVM's C API lacks. `src/shim.rs` declares these functions.
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

extern "C" {

Value *gwCloneFunction(Function *function) {
  ValueToValueMapTy map;
  return CloneFunction(function, map);
}

// A copy of the module in which only the globals that `keep` accepts are defined.
Module *gwCloneModule(Module *module, bool (*keep)(void *, const Value *), void *state) {
  ValueToValueMapTy map;
  return CloneModule(*module, map, [&](const GlobalValue *global) { return keep(state, global); }).release();
}

bool gwInlineCall(CallBase *call) {
  InlineFunctionInfo info;
  return InlineFunction(*call, info).isSuccess();
}

void gwInvokeToCall(InvokeInst *invoke) { changeToCall(invoke); }
void gwRemoveUnreachableBlocks(Function *function) { removeUnreachableBlocks(*function); }
BasicBlock *gwSplitBefore(Instruction *first) { return first->getParent()->splitBasicBlock(first); }
void gwMoveBefore(Instruction *moved, Instruction *place) { moved->moveBefore(place->getIterator()); }
void gwDropReferences(BasicBlock *block) { block->dropAllReferences(); }
void gwSetIncomingBlock(PHINode *phi, unsigned index, BasicBlock *block) { phi->setIncomingBlock(index, block); }
void gwRemoveIncoming(PHINode *phi, unsigned index) { phi->removeIncomingValue(index, false); }
Value *gwAsInstruction(ConstantExpr *expression) { return expression->getAsInstruction(); }
Value *gwDemoteToStack(Instruction *value) { return DemoteRegToStack(*value); }
bool gwMayWrite(Instruction *instruction) { return instruction->mayWriteToMemory(); }
bool gwMayRead(Instruction *instruction) { return instruction->mayReadFromMemory(); }
bool gwIsSpeculatable(Instruction *instruction) { return isSafeToSpeculativelyExecute(instruction); }
bool gwIsTriviallyDead(Instruction *instruction) { return isInstructionTriviallyDead(instruction); }
bool gwComesBefore(Instruction *first, Instruction *second) { return first->comesBefore(second); }
void gwDropPoisonFlags(Instruction *instruction) { instruction->dropPoisonGeneratingAnnotations(); }
void gwDeleteBody(Function *function) { function->deleteBody(); }
void gwRemoveDeadConstantUsers(Constant *constant) { constant->removeDeadConstantUsers(); }
void gwNameSource(Module *module, const char *name) {
  for (DICompileUnit *unit : module->debug_compile_units())
    unit->getFile()->replaceOperandWith(0, MDString::get(module->getContext(), name));
}

void gwKeepOnlyLineTables(Module *module) { stripNonLineTableDebugInfo(*module); }

void gwFollowCodeModel(TargetMachine *machine, Module *module) {
  if (auto model = module->getCodeModel()) machine->setCodeModel(*model);
  if (auto bytes = module->getLargeDataThreshold()) machine->setLargeDataThreshold(*bytes);
}

void gwMoveBlock(BasicBlock *block, Function *function) {
  function->splice(function->end(), block->getParent(), block->getIterator());
}

void gwAddConstructor(Module *module, Function *function, int priority, bool destructor) {
  (destructor ? appendToGlobalDtors : appendToGlobalCtors)(*module, function, priority, nullptr);
}

void gwKeepUntilEmitted(Module *module, Function *function) { appendToCompilerUsed(*module, {function}); }

// Calls `term` with each variable index and its scale in bytes, and stores the constant part.
bool gwOffsetTerms(GEPOperator *address, Module *module, int64_t *constant, void (*term)(void *, Value *, int64_t),
                   void *state) {
  SmallMapVector<Value *, APInt, 4> terms;
  APInt offset(64, 0);
  if (!address->collectOffset(module->getDataLayout(), 64, terms, offset))
    return false;
  *constant = offset.getSExtValue();
  for (auto &[index, scale] : terms)
    term(state, index, scale.getSExtValue());
  return true;
}

// A distinct node. With `self_reference` its first operand is itself, as loop identifiers need.
Metadata *gwDistinctNode(LLVMContext *context, Metadata **operands, size_t count, bool self_reference) {
  SmallVector<Metadata *> all(self_reference, nullptr);
  all.append(operands, operands + count);
  MDNode *node = MDNode::getDistinct(*context, all);
  if (self_reference)
    node->replaceOperandWith(0, node);
  return node;
}

char *gwDemangle(const char *symbol, bool base_name_only) {
  ItaniumPartialDemangler demangler;
  if (demangler.partialDemangle(symbol))
    return nullptr;
  return base_name_only ? demangler.getFunctionBaseName(nullptr, nullptr) : demangler.finishDemangle(nullptr, nullptr);
}

// Gives a function whose code came from elsewhere a subprogram of its own, and keeps only each instruction's line.
void gwAdoptLines(Function *function, Function *origin, unsigned line) {
  DISubprogram *parent = origin->getSubprogram();
  if (!parent) {
    stripDebugInfo(*function);
    return;
  }
  LLVMContext &context = function->getContext();
  DIBuilder builder(*function->getParent(), false, parent->getUnit());
  DISubprogram *scope = builder.createFunction(
      parent->getFile(), function->getName(), "", parent->getFile(), line,
      builder.createSubroutineType(builder.getOrCreateTypeArray({})), line, DINode::FlagArtificial,
      DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized | DISubprogram::SPFlagLocalToUnit);
  builder.finalizeSubprogram(scope);
  function->setSubprogram(scope);
  for (BasicBlock &block : *function)
    for (Instruction &instruction : block) {
      instruction.dropDbgRecords();
      instruction.setMetadata(LLVMContext::MD_DIAssignID, nullptr);
      updateLoopMetadataDebugLocations(instruction,
                                       [](Metadata *node) { return isa_and_nonnull<DILocation>(node) ? nullptr : node; });
      DILocation *old = instruction.getDebugLoc().get();
      DILocalScope *in_file = scope;
      if (old && old->getFile() != scope->getFile())
        in_file = DILexicalBlockFile::get(context, scope, old->getFile(), 0);
      instruction.setDebugLoc(DILocation::get(context, old ? old->getLine() : line, 0, in_file));
    }
}

// The offset of the pointer that an expression follows, or -1 if it does anything else.
static int64_t pointerOffset(ArrayRef<uint64_t> steps) {
  bool adds = steps.size() == 3 && steps[0] == dwarf::DW_OP_plus_uconst;
  return (adds || steps.size() == 1) && steps.back() == dwarf::DW_OP_deref ? (adds ? steps[1] : 0) : -1;
}

// Calls `record` with each debug record's variable, value, following instruction, whether the value is an address,
// and its `pointerOffset`.
void gwDebugRecords(Function *function, void (*record)(void *, Metadata *, Value *, Value *, bool, int64_t),
                    void *state) {
  for (BasicBlock &block : *function)
    for (Instruction &instruction : block)
      for (DbgVariableRecord &each : filterDbgVars(instruction.getDbgRecordRange()))
        if (!each.hasArgList() && !each.isKillLocation())
          record(state, each.getVariable(), each.getVariableLocationOp(0), &instruction, each.isDbgDeclare(),
                 pointerOffset(each.getExpression()->getElements()));
}

// Calls `variable` with each variable that lives in the global, its offset there, and the scope that declares it.
void gwGlobalVariables(GlobalVariable *global, void (*variable)(void *, Metadata *, int64_t, Metadata *), void *state) {
  SmallVector<DIGlobalVariableExpression *> all;
  global->getDebugInfo(all);
  for (DIGlobalVariableExpression *each : all) {
    int64_t offset = 0;
    each->getExpression()->extractIfOffset(offset);
    DIScope *scope = each->getVariable()->getScope();
    variable(state, each->getVariable(), offset, isa_and_present<DICommonBlock>(scope) ? scope->getScope() : scope);
  }
}

struct GwDebugNode {
  const char *name;
  size_t name_length;
  Metadata *type;
  // A subrange's count: a constant, else a variable.
  int64_t count;
  Metadata *count_variable;
  // Likewise its lower bound; the constant is INT64_MIN if there is none.
  int64_t lower;
  Metadata *lower_variable;
  uint64_t bits, offset_bits, alignment_bits;
  unsigned tag, encoding, elements;
  bool has_descriptor, is_allocatable, is_pointer, is_static;
};

void gwDescribeNode(DINode *node, GwDebugNode *out) {
  *out = {};
  out->tag = node->getTag();
  out->count = -1;
  out->lower = INT64_MIN;
  StringRef name;
  if (auto *variable = dyn_cast<DIVariable>(node))
    name = variable->getName(), out->type = variable->getType();
  if (auto *subprogram = dyn_cast<DISubprogram>(node))
    name = subprogram->getName();
  if (auto *type = dyn_cast<DIType>(node)) {
    name = type->getName();
    out->bits = type->getSizeInBits();
    out->offset_bits = type->getOffsetInBits();
    out->alignment_bits = type->getAlignInBits();
    out->is_static = type->isStaticMember();
  }
  if (auto *basic = dyn_cast<DIBasicType>(node))
    out->encoding = basic->getEncoding();
  if (auto *derived = dyn_cast<DIDerivedType>(node))
    out->type = derived->getBaseType();
  if (auto *string = dyn_cast<DIStringType>(node)) {
    out->has_descriptor = string->getStringLocationExp();
    out->count_variable = string->getStringLength();
    out->encoding = string->getEncoding();
  }
  if (auto *composite = dyn_cast<DICompositeType>(node)) {
    out->type = composite->getBaseType();
    out->elements = composite->getElements().size();
    out->has_descriptor = composite->getRawDataLocation();
    out->is_allocatable = composite->getRawAllocated();
    out->is_pointer = composite->getRawAssociated();
  }
  if (auto *range = dyn_cast<DISubrange>(node)) {
    if (auto *count = dyn_cast_if_present<ConstantInt *>(range->getCount()))
      out->count = count->getSExtValue();
    out->count_variable = dyn_cast_if_present<DIVariable *>(range->getCount());
    if (auto *lower = dyn_cast_if_present<ConstantInt *>(range->getLowerBound()))
      out->lower = lower->getSExtValue();
    out->lower_variable = dyn_cast_if_present<DIVariable *>(range->getLowerBound());
  }
  out->name = name.data(), out->name_length = name.size();
}

Metadata *gwNodeElement(DICompositeType *type, unsigned index) { return type->getElements()[index]; }
}
