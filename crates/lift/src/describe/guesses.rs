//! The values that a file's own constants suggest for a number that is known only at run time, such as a width that
//! `main` passes down or the default of an option. Control flow is ignored, so a guess is only ever tested, never trusted.

use crate::code::memory::{constant_offset, is_block_copy};
use crate::code::model::{Body, input_index};
use gangway_ir::Guess;
use gangway_llvm::{Function, Module, Opcode, Type, Value};
use std::collections::HashSet;

/// The values that one guess may look at.
const MOST_STEPS: usize = 3_000;
const DEEPEST: usize = 100;
/// In a Fortran descriptor, where each dimension has a lower bound, an extent and a stride.
const FIRST_DIMENSION: i64 = 24;
const DIMENSION_BYTES: i64 = 24;

/// `bodies` are the functions whose inputs the value may come through.
pub fn guess(module: &Module, bodies: &[&Body], value: Value) -> Guess {
    Guesser { module, bodies, calls: Vec::new(), path: HashSet::new(), steps: 0 }.part(value, 0)
}

struct Guesser<'a> {
    module: &'a Module,
    bodies: &'a [&'a Body],
    /// The calls whose callees are being looked into, innermost last.
    calls: Vec<Value>,
    path: HashSet<(Question, Value, i64)>,
    steps: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Part,
    Contents,
    Written,
}

fn defined(call: Value) -> Option<Function> {
    call.callee().filter(|callee| !callee.is_declaration())
}

/// Whether a constant is a Fortran descriptor with no data, whose bounds mean nothing.
fn is_unallocated(constant: Value) -> bool {
    let has_dimensions = constant.ty().is_struct() && constant.ty().fields().get(7).is_some_and(|it| it.is_array());
    has_dimensions && constant.constant_element(0).is_some_and(|base| base.ty().is_pointer() && base.is_zero())
}

fn field_offset(module: &Module, ty: Type, index: usize) -> (Type, i64) {
    match ty.elements() {
        Some((element, _)) => (element, (module.size_of(element) * index as u64) as i64),
        None => (ty.fields()[index], module.offset_of(ty, index) as i64),
    }
}

impl Guesser<'_> {
    fn ask(&mut self, key: (Question, Value, i64), answer: impl FnOnce(&mut Self) -> Guess) -> Guess {
        self.steps += 1;
        if self.steps > MOST_STEPS || self.path.len() > DEEPEST || !self.path.insert(key) {
            return Guess::unknown();
        }
        let guess = answer(self);
        self.path.remove(&key);
        guess
    }

    fn inside(&mut self, call: Value, answer: impl FnOnce(&mut Self) -> Guess) -> Guess {
        self.calls.push(call);
        let guess = answer(self);
        self.calls.pop();
        guess
    }

    /// Asks about each value that this one is a copy of, if it is one.
    fn sources(&mut self, value: Value, answer: &dyn Fn(&mut Self, Value) -> Guess) -> Option<Guess> {
        if let Some(index) = input_index(value) {
            let body = self.bodies.iter().find(|body| body.function == value.block().function())?;
            return Some(answer(self, body.inputs[index].value));
        }
        if let Some((function, index)) = value.as_parameter() {
            let passed = |call: Value| call.arguments().get(index).copied();
            let Some(call) = self.calls.pop_if(|call| call.callee() == Some(function)) else {
                let all = function.call_sites().into_iter().filter_map(passed);
                let guess = all.map(|each| answer(self, each)).reduce(Guess::or)?;
                return Some(guess);
            };
            let guess = passed(call).map(|each| answer(self, each));
            self.calls.push(call);
            return guess;
        }
        let choices: Vec<Value> = match value.opcode()? {
            Opcode::LLVMPHI | Opcode::LLVMFreeze => value.operands().collect(),
            Opcode::LLVMSelect => value.operands().skip(1).collect(),
            _ if value.calls("llvm.smax.") || value.calls("llvm.smin.") => value.arguments(),
            _ if value.is_call() => {
                let returns = defined(value)?.blocks().into_iter().map(|block| block.terminator());
                let results = returns.filter(|it| it.is(Opcode::LLVMRet)).flat_map(Value::operands);
                return results.map(|each| self.inside(value, |it| answer(it, each))).reduce(Guess::or);
            }
            _ => return None,
        };
        choices.into_iter().map(|each| answer(self, each)).reduce(Guess::or)
    }

    /// The integer that lies this many bytes into a value.
    fn part(&mut self, value: Value, offset: i64) -> Guess {
        self.ask((Question::Part, value, offset), |it| {
            let copied = it.sources(value, &|it, source| it.part(source, offset));
            copied.or_else(|| it.computed(value, offset)).unwrap_or_else(Guess::unknown)
        })
    }

    fn computed(&mut self, value: Value, offset: i64) -> Option<Guess> {
        use Opcode::*;
        let module = self.module;
        let place = |aggregate: Value| {
            let step = |(ty, start): (Type, i64), index: u32| {
                let (field, offset) = field_offset(module, ty, index as usize);
                (field, start + offset)
            };
            value.indices().into_iter().fold((aggregate.ty(), 0), step)
        };
        let holds = |(ty, start): (Type, i64)| (start..start + module.size_of(ty) as i64).contains(&offset);
        if value.is_constant() && is_unallocated(value) {
            return Some(Guess::default());
        }
        if value.is_constant() {
            let ty = value.ty();
            let index = match ty.elements() {
                Some((element, _)) => offset.checked_div(module.size_of(element) as i64).map(|it| it as usize),
                None if ty.is_struct() => (0..ty.fields().len()).find(|&it| holds(field_offset(module, ty, it))),
                None => None,
            };
            return Some(match index.and_then(|it| Some((it, value.constant_element(it.try_into().ok()?)?))) {
                Some((index, field)) => self.part(field, offset - field_offset(module, ty, index).1),
                None => value.as_int().map_or_else(Guess::default, Guess::of),
            });
        }
        let operation: fn(i64, i64) -> Option<i64> = match value.opcode()? {
            LLVMSExt | LLVMZExt | LLVMTrunc => return Some(self.part(value.operand(0), 0)),
            LLVMLoad => return Some(self.contents(value.operand(0), offset)),
            LLVMExtractValue => return Some(self.part(value.operand(0), offset + place(value.operand(0)).1)),
            LLVMInsertValue if holds(place(value)) => {
                return Some(self.part(value.operand(1), offset - place(value).1));
            }
            LLVMInsertValue => return Some(self.part(value.operand(0), offset)),
            LLVMAdd => i64::checked_add,
            LLVMSub => i64::checked_sub,
            LLVMMul => i64::checked_mul,
            LLVMSDiv | LLVMUDiv => i64::checked_div,
            _ => return None,
        };
        Some(self.part(value.operand(0), 0).combine(&self.part(value.operand(1), 0), operation))
    }

    /// What is stored this many bytes beyond an address, through it or through the pointers that it was made from.
    fn contents(&mut self, address: Value, offset: i64) -> Guess {
        let (root, start) = constant_offset(self.module, address);
        self.ask((Question::Contents, root, start + offset), |it| {
            let further = |it: &mut Self, source: Value| it.contents(source, start + offset);
            if root.is_load() {
                let stores = root.operand(0).users().into_iter().filter(|user| user.is_store());
                let pointers = stores.filter(|store| store.operand(1) == root.operand(0));
                let guesses = pointers.map(|store| further(it, store.operand(0)));
                return guesses.reduce(Guess::or).unwrap_or_else(Guess::unknown);
            }
            it.sources(root, &further).filter(|guess| !guess.values.is_empty()).unwrap_or_else(|| {
                let first = root.is_global_variable().then(|| root.initialiser()).flatten();
                let first = first.map_or_else(Guess::default, |value| it.part(value, start + offset));
                // A variable that starts as zero is set later, perhaps by another file.
                let first = if first == Guess::of(0) { Guess::default() } else { first };
                let stored = first.or(it.written(root, start + offset));
                if stored.values.is_empty() { Guess::unknown() } else { stored }
            })
        })
    }

    /// What is stored through a pointer, and through those that are made from it.
    fn written(&mut self, pointer: Value, offset: i64) -> Guess {
        self.ask((Question::Written, pointer, offset), |it| {
            let guesses = pointer.users().into_iter().filter_map(|user| it.written_by(user, pointer, offset));
            guesses.fold(Guess::default(), Guess::or)
        })
    }

    /// Flang leaves an `allocate` with `stat=` or `mold=`, or of a derived type, to its library.
    fn bound_set_by(&mut self, call: Value, offset: i64) -> Option<Guess> {
        if call.callee()?.name().ends_with("ApplyMold") && offset >= FIRST_DIMENSION {
            return Some(self.contents(call.operand(1), offset));
        }
        let [_, dimension, lower, upper] = call.arguments()[..] else { return None };
        let sets_bounds = call.callee()?.name().ends_with("SetBounds");
        let extent = |upper: i64, lower: i64| upper.checked_sub(lower)?.checked_add(1);
        match offset - FIRST_DIMENSION - dimension.as_int().filter(|_| sets_bounds)? * DIMENSION_BYTES {
            0 => Some(self.part(lower, 0)),
            8 => Some(self.part(upper, 0).combine(&self.part(lower, 0), extent)),
            _ => None,
        }
    }

    fn written_by(&mut self, user: Value, pointer: Value, offset: i64) -> Option<Guess> {
        if let Some(terms) = user.offset_terms(self.module) {
            return (terms.scaled.is_empty() && terms.constant <= offset)
                .then(|| self.written(user, offset - terms.constant));
        }
        if user.is_store() && user.operand(1) == pointer {
            return (offset < self.module.size_of(user.operand(0).ty()) as i64)
                .then(|| self.part(user.operand(0), offset));
        }
        if user.is_store() {
            let loads = user.operand(1).users().into_iter().filter(|each| each.is_load());
            return loads.map(|load| self.written(load, offset)).reduce(Guess::or);
        }
        if is_block_copy(user) {
            let is_covered = user.operand(0) == pointer && offset < user.operand(2).as_int()?;
            return is_covered.then(|| self.contents(user.operand(1), offset));
        }
        if ["_FortranAAllocatable", "_FortranAPointer"].iter().any(|&prefix| user.calls(prefix)) {
            return (user.operand(0) == pointer).then(|| self.bound_set_by(user, offset))?;
        }
        let index = user.is_call().then(|| user.arguments().iter().position(|&each| each == pointer))??;
        match defined(user) {
            Some(callee) => {
                let parameter = *callee.parameters().get(index)?;
                Some(self.inside(user, |it| it.written(parameter, offset)))
            }
            // A library may read a value into it.
            None => (!user.calls("llvm.") && !user.calls("gw.") && !user.calls("__gw_")).then(Guess::unknown),
        }
    }
}
