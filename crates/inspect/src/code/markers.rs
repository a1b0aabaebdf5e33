//! Finding each construct's marker calls, and the blocks between them.

use gangway_front::marker;
use gangway_llvm::{Block, Builder, Cfg, Function, Module, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

const PREFIX: &str = "__gw_mark_";

/// The marker calls of one construct in one function.
#[derive(Clone, Default)]
pub struct Marks {
    pub construct: usize,
    pub open: Option<Value>,
    pub begin: Option<Value>,
    pub ends: Vec<Value>,
    pub operands: BTreeMap<usize, Value>,
    /// By item: the `ITEM` or `WHOLE` call, then the `RANGE` or `SECTION` calls.
    pub items: BTreeMap<usize, Vec<Value>>,
    /// By item: the `OBJECT` call.
    pub objects: BTreeMap<usize, Value>,
    /// By depth.
    pub bodies: BTreeMap<usize, Value>,
}

pub fn is_marker(instruction: Value) -> bool {
    instruction.calls(PREFIX)
}

pub fn functions_with_markers(module: &Module) -> Vec<Function> {
    let markers = module.functions().into_iter().filter(|function| function.name().starts_with(PREFIX));
    let callers: HashSet<Function> =
        markers.flat_map(Function::call_sites).map(|call| call.block().function()).collect();
    module.functions().into_iter().filter(|function| callers.contains(function)).collect()
}

/// Flang computes some arrays of which it wants only the shape.
pub fn erase_shape_calls(module: &Module) {
    for call in module.function(marker::EITHER).into_iter().flat_map(Function::call_sites) {
        call.replace_and_erase(call.ty().zero());
    }
}

/// Lets loads and stores be optimised across calls of a function, which stay where they are.
pub fn touch_no_program_memory(function: Function) {
    const INACCESSIBLE_MEMORY_ONLY: u64 = 0b11 << 2;
    function.add_attribute(gangway_llvm::Position::Function, "memory", INACCESSIBLE_MEMORY_ONLY);
}

fn number(call: Value, index: usize) -> usize {
    call.operand(index).as_int().unwrap_or(0) as usize
}

/// The constructs in these blocks, each before those inside it if the blocks are in reverse post-order.
pub fn gather(blocks: &[Block]) -> Vec<Marks> {
    let (mut all, mut positions) = (Vec::<Marks>::new(), HashMap::new());
    let is_own = |each: &Value| is_marker(*each) && !each.calls(marker::UNWIND);
    for call in blocks.iter().flat_map(|block| block.instructions()).filter(is_own) {
        let construct = number(call, 0);
        let position = *positions.entry(construct).or_insert_with(|| {
            all.push(Marks { construct, ..Marks::default() });
            all.len() - 1
        });
        let marks = &mut all[position];
        match call.callee().map(Function::name).unwrap_or_default().as_str() {
            marker::OPEN => marks.open = Some(call),
            marker::BEGIN | marker::ATOMIC => marks.begin = Some(call),
            marker::END => marks.ends.push(call),
            marker::OPERAND => drop(marks.operands.insert(number(call, 1), call)),
            marker::OBJECT => drop(marks.objects.insert(number(call, 1), call)),
            marker::BODY => drop(marks.bodies.insert(number(call, 1), call)),
            _ => marks.items.entry(number(call, 1)).or_default().push(call),
        }
    }
    all
}

impl Marks {
    pub fn item_calls(&self) -> impl Iterator<Item = Value> {
        self.items.values().flatten().chain(self.objects.values()).copied()
    }

    /// Erases every call, with the code that only served the items.
    pub fn erase(&self) {
        let calls = self
            .open
            .iter()
            .chain(&self.begin)
            .chain(&self.ends)
            .chain(self.operands.values())
            .chain(self.bodies.values());
        calls.copied().chain(self.item_calls()).for_each(Value::erase);
    }
}

/// Blocks that are entered only through the first.
#[derive(Clone)]
pub struct Scope {
    pub blocks: Vec<Block>,
    members: HashSet<Block>,
}

impl Scope {
    /// What `entry` reaches without entering one of `exits`.
    pub fn reached(entry: Block, exits: &[Block]) -> Self {
        Self::of(Cfg::reachable(entry, |block| exits.contains(&block)))
    }

    pub fn of(blocks: Vec<Block>) -> Self {
        Self { members: blocks.iter().copied().collect(), blocks }
    }

    pub fn has(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    /// Whether a value is one of the scope's instructions.
    pub fn holds(&self, value: Value) -> bool {
        value.defining_block().is_some_and(|block| self.has(block))
    }

    pub fn instructions(&self) -> Vec<Value> {
        self.blocks.iter().flat_map(|block| block.instructions()).collect()
    }

    /// Whether a value follows from `known` and what is outside the scope, by arithmetic that is harmless anywhere.
    pub fn is_arithmetic_on(&self, known: &[Value], value: Value) -> bool {
        let is_harmless = || !value.is_phi() && value.is_speculatable() && !value.may_read();
        !self.holds(value)
            || known.contains(&value)
            || is_harmless() && value.operands().all(|operand| self.is_arithmetic_on(known, operand))
    }

    /// Appends a copy of these blocks to their function. Gives the copy of each block and instruction. `renamed` are
    /// blocks outside, each with the one that takes its place for the copy.
    pub fn copy(&self, renamed: &[(Block, Block)]) -> (HashMap<Block, Block>, HashMap<Value, Value>) {
        let mut blocks: HashMap<Block, Block> =
            self.blocks.iter().map(|&it| (it, it.function().append_block())).collect();
        let mut copies: HashMap<Value, Value> = HashMap::new();
        for block in &self.blocks {
            let at = Builder::at_end(blocks[block]);
            copies.extend(block.instructions().into_iter().map(|each| (each, at.copy(each))));
        }
        blocks.extend(renamed.iter().copied());
        let targets: HashMap<Value, Value> = blocks.iter().map(|(old, new)| (old.value(), new.value())).collect();
        for copy in self.instructions().iter().map(|each| copies[each]) {
            copy.map_operands(|operand| *copies.get(&operand).or(targets.get(&operand)).unwrap_or(&operand));
            if copy.is_phi() {
                copy.map_incoming_blocks(|from| blocks[&from]);
            }
        }
        (blocks, copies)
    }

    pub fn replace_uses(&self, old: Value, new: Value) {
        if old.is_constant() {
            self.instructions().into_iter().for_each(|user| user.replace_operand(old, new));
        } else {
            old.replace_uses_if(new, |user| self.holds(user));
        }
    }
}

/// The code between two markers, split off into blocks of its own.
#[derive(Clone, Copy)]
pub struct Fragment {
    pub entry: Block,
    /// The block that starts with the end marker, unless that is never reached.
    pub exit: Option<Block>,
}

impl Fragment {
    pub fn between(begin: Value, end: Option<Value>) -> Self {
        let entry = begin.next().expect("a call ends no block").split_before();
        Self { entry, exit: end.map(Value::split_before) }
    }

    pub fn scope(self) -> Scope {
        Scope::reached(self.entry, self.exit.as_slice())
    }

    /// Without the blocks that only exceptions reach.
    pub fn normal_scope(self) -> Scope {
        Scope::of(Cfg::reachable(self.entry, |block| Some(block) == self.exit || is_landing_pad(block)))
    }

    /// Turns each `invoke` into a call, since nothing may unwind out of device code, and drops the cleanups.
    pub fn forbid_unwinding(self) {
        let normal = self.normal_scope();
        let invokes: Vec<Value> =
            normal.blocks.iter().map(|block| block.terminator()).filter(|each| each.is_call()).collect();
        invokes.iter().for_each(|invoke| invoke.invoke_to_call());
        if !invokes.is_empty() {
            erase_unreachable(self.entry.function());
        }
    }
}

fn is_landing_pad(block: Block) -> bool {
    block.first_non_phi().is(gangway_llvm::Opcode::LLVMLandingPad)
}

/// Erases the blocks that cannot run, and changes nothing else.
pub fn erase_unreachable(function: Function) {
    let live = Scope::reached(function.entry(), &[]);
    let dead: Vec<Block> = function.blocks().into_iter().filter(|&block| !live.has(block)).collect();
    for &block in &dead {
        for successor in block.successors().into_iter().filter(|&successor| live.has(successor)) {
            successor.phis().into_iter().for_each(|phi| phi.remove_incoming_from(block));
        }
    }
    Block::erase_all(&dead);
}
