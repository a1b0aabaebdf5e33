//! The sizes and pointers that a kernel reads from structures on the device, which the runtime can look up for it.

use super::alias::Aliases;
use super::footprints::touches_behind;
use crate::Unit;
use crate::code::effects::Touch;
use crate::code::memory::{Uses, constant_offset, is_or_zeros, roots_of};
use crate::code::model::{Body, Footprint, Input, Kernel, Member, input_calls};
use crate::code::reduction::ACCUMULATOR;
use gangway_llvm::{Cfg, Function, Module, Opcode, Type, Value};
use std::collections::{BTreeMap, HashMap};

/// From the address of a Fortran array's data in its descriptor, to the stride of its first dimension.
const FIRST_STRIDE: i64 = 40;

/// The values of a function that are its inputs and members, with their numbers.
type Numbers = HashMap<Value, usize>;

fn inputs(function: Function) -> Numbers {
    input_calls(function).into_iter().map(|(index, call)| (call, index)).collect()
}

/// As [`constant_offset`]. A load that has been moved out of a loop reads zeros where its value is of no use.
fn origin(module: &Module, address: Value) -> (Value, i64) {
    let (root, offset) = constant_offset(module, address);
    if is_or_zeros(root) || root.is(Opcode::LLVMSelect) && root.operand(2).is_zero() {
        let (outer, start) = origin(module, root.operand(1));
        return (outer, start + offset);
    }
    (root, offset)
}

/// The holder and the offset of a load that may be a member.
fn place(module: &Module, numbers: &Numbers, load: Value) -> Option<(usize, i64)> {
    let is_plain = load.is_load() && !load.is_atomic() && !load.is_volatile();
    let is_word = |ty: Type| (ty.is_pointer() || ty.is_int() || ty.is_float()) && module.size_of(ty) <= 8;
    let (root, offset) = (is_plain && is_word(load.ty())).then(|| origin(module, load.operand(0)))?;
    Some((*numbers.get(&root)?, offset))
}

fn position(members: &[Member], place: (usize, i64), ty: Type) -> Option<usize> {
    members.iter().position(|each| ((each.holder, each.offset), each.input.value.ty()) == (place, ty))
}

/// What a kernel reads from the structures that hold pointers, or that hold sizes and no array.
pub fn find(unit: &Unit, body: &Body) -> Vec<Member> {
    let (module, first, mut numbers, mut members) = (unit.module, body.inputs.len(), inputs(body.function), Vec::new());
    let (instructions, mut holder) = (body.function.instructions(), 0);
    let mut values: BTreeMap<usize, Vec<Value>> = BTreeMap::new();
    for (index, call) in body.used_inputs().into_iter().filter(|(index, _)| body.inputs[*index].lent.is_none()) {
        values.entry(index).or_default().push(call);
    }
    while let Some((&next, own)) = values.range(holder..).next() {
        holder = next + 1;
        let uses: Vec<Uses> = own.iter().filter(|each| each.ty().is_pointer()).map(|&each| Uses::of(each)).collect();
        if uses.iter().any(Uses::may_be_written) {
            continue;
        }
        let reads: Vec<Value> = uses.into_iter().flat_map(|each| each.reads).collect();
        let fixed: HashMap<Value, (usize, i64)> =
            reads.iter().filter_map(|&load| Some((load, place(module, &numbers, load)?))).collect();
        let has = |kind: fn(Type) -> bool| fixed.keys().any(|load| kind(load.ty()));
        if !(has(Type::is_pointer) || has(Type::is_int) && fixed.len() == reads.len()) {
            continue;
        }
        for (&load, &(holder, offset)) in instructions.iter().filter_map(|each| fixed.get_key_value(each)) {
            let index = position(&members, (holder, offset), load.ty()).unwrap_or_else(|| {
                let name = Aliases { unit, body: Some(body) }.name(load).map(|holder| format!("part of {holder}"));
                members.push(Member { holder, offset, input: Input { name, ..Input::of(load.ty().poison()) } });
                members.len() - 1
            });
            numbers.insert(load, first + index);
            values.entry(first + index).or_default().push(load);
        }
    }
    let holds_data = |(index, each): (usize, &Member)| {
        let accesses = values[&(first + index)].iter().flat_map(|&load| Uses::of(load).all().collect::<Vec<_>>());
        let (_, ty) = accesses.filter_map(Value::accessed).next().filter(|_| unit.is_fortran())?;
        Some((position(&members, (each.holder, each.offset + FIRST_STRIDE), Type::i64())?, module.size_of(ty) as i64))
    };
    let pointers = members.iter().enumerate().filter(|(_, each)| each.input.value.ty().is_pointer());
    for (stride, bytes) in pointers.filter_map(holds_data).collect::<Vec<_>>() {
        members[stride].input.likely = Some(bytes);
    }
    members
}

/// `function` is the kernel's, or a copy of that.
fn numbers(module: &Module, kernel: &Kernel, function: Function) -> Numbers {
    let mut numbers = inputs(function);
    let blocks = if kernel.members.is_empty() { Vec::new() } else { Cfg::new(function).order };
    for load in blocks.into_iter().flat_map(|block| block.instructions()) {
        let index = place(module, &numbers, load).and_then(|place| position(&kernel.members, place, load.ty()));
        numbers.extend(index.map(|index| (load, kernel.body.inputs.len() + index)));
    }
    numbers
}

/// Has a copy of a kernel's function take its members as inputs.
pub fn promote(module: &Module, kernel: &Kernel, function: Function) -> Body {
    let inputs = kernel.body.inputs.iter().chain(kernel.members.iter().map(|each| &each.input)).cloned().collect();
    let (body, numbers) = (Body { function, inputs }, numbers(module, kernel, function));
    let mut promoted = HashMap::new();
    for load in function.instructions().into_iter().filter(|each| each.is_load()) {
        if let Some(&index) = numbers.get(&load) {
            load.replace_and_erase(*promoted.entry(index).or_insert_with(|| body.read_input(module, index)));
        }
    }
    body
}

/// The inputs and members through which a kernel reaches all its data.
pub struct Pointers {
    numbers: Numbers,
    pub touched: Vec<Touch>,
    /// With whether it writes through each.
    pub followed: BTreeMap<usize, bool>,
}

impl Pointers {
    pub fn of(unit: &Unit, kernel: &Kernel) -> Option<Self> {
        let numbers = numbers(unit.module, kernel, kernel.body.function);
        let (touched, mut followed) =
            (touches_behind(unit, &kernel.body, |root| numbers.contains_key(&root))?, BTreeMap::new());
        for touch in &touched {
            for &number in roots_of(touch.address).iter().filter_map(|root| numbers.get(root)) {
                *followed.entry(number).or_default() |= touch.write;
            }
        }
        Some(Self { numbers, touched, followed })
    }

    /// One with no block. `None` if the kernel may keep the pointer.
    pub fn footprint(&self, (input, item): (usize, usize)) -> Option<Footprint> {
        let values = self.numbers.iter().filter(|&(_, &number)| number == input);
        let is_followed_only = values
            .flat_map(|(&value, _)| Uses::of(value).escapes)
            .all(|user| user.calls(ACCUMULATOR) || user.is(Opcode::LLVMPtrToInt) && is_only_compared(user));
        is_followed_only.then(|| Footprint { input, item, writes: self.followed[&input], block: None })
    }
}

/// Whether nothing but the outcome of tests is made of a number, as where arrays are tested for overlap.
fn is_only_compared(number: Value) -> bool {
    use Opcode::*;
    let (mut pending, mut seen) = (vec![number], std::collections::HashSet::new());
    while let Some(value) = pending.pop() {
        for user in value.users().into_iter().filter(|user| !user.is(LLVMICmp)) {
            if !matches!(user.opcode(), Some(LLVMAdd | LLVMSub | LLVMZExt | LLVMSExt | LLVMSelect)) {
                return false;
            }
            pending.extend(seen.insert(user).then_some(user));
        }
    }
    true
}
