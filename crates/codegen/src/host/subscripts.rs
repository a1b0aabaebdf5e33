//! Writing down what a CPU's kernel may touch, so that the runtime can run it in parts, among those of other kernels.

mod terms;

use super::launch::Built;
use super::records::{Records, constant_list};
use gangway_abi::ABSENT;
use gangway_abi::subscripts::{Access, Term};
use gangway_inspect::code::effects::{Touch, touches};
use gangway_inspect::code::memory::{Uses, base_of, is_null_test, is_private, roots_of};
use gangway_inspect::code::model::{input_calls, input_index};
use gangway_inspect::code::reduction::Accumulator;
use gangway_ir::Layout;
use gangway_llvm::{Module, Opcode, Type, Value};
use gangway_plan::cpu::parts;
use std::collections::{HashMap, HashSet};
use terms::Terms;

/// The runtime works them all out for each launch.
const MOST_TERMS: usize = 8192;

fn is_own(root: &Value) -> bool {
    is_private(*root) || root.is_zero() || root.is_global_variable() && root.is_known_constant()
}

/// Whether all that is done with a pointer is to read through it.
fn is_only_read(pointer: Value) -> bool {
    let uses = Uses::of(pointer);
    let compares = |each: &Value| each.is(Opcode::LLVMICmp) && !is_null_test(*each);
    let is_alone = |read: &Value| read.is_load() && object_of(read.operand(0)) == pointer;
    !uses.may_be_written() && (!uses.merged || uses.reads.iter().all(is_alone)) && !uses.others.iter().any(compares)
}

/// The pointer that an address is an offset from, unless it reads only zeros.
fn object_of(address: Value) -> Value {
    let roots = roots_of(address).into_iter().filter(|root| !is_own(root));
    <[Value; 1]>::try_from(Vec::from_iter(roots)).map_or(base_of(address), |[root]| root)
}

impl Built<'_> {
    /// Gives the kernel its [`gangway_abi::subscripts::Subscripts`]. False if it may touch anything.
    pub fn add_subscripts(&mut self, module: &Module, records: &Records) -> bool {
        self.subscripts = self.subscripts_record(module, records).unwrap_or(Value::null());
        !self.subscripts.is_zero()
    }

    fn subscripts_record(&self, module: &Module, records: &Records) -> Option<Value> {
        let (source, schedule) = (&*self.cpu.source, &self.cpu.schedule);
        let nest = parts::nest(&source.plan, schedule)?;
        let touched = self.touched(module, nest.first().copied())?;
        let shapes = Vec::from_iter(nest.iter().map(|&index| source.nest.loops[index].shape));
        let mut terms = Terms::new(module, self, &touched, shapes.first().copied());
        let counters = Vec::from_iter(shapes.iter().map(|&shape| Value::i64(terms.counter(shape) as i64)));

        let (mut parameters, mut objects) = (HashMap::new(), HashMap::new());
        for (index, call) in input_calls(source.function).into_iter().filter(|(_, call)| call.ty().is_pointer()) {
            *parameters.entry(index).or_insert(self.layout.has(index)) &= is_only_read(call);
        }
        let (mut accesses, mut seen) = (Vec::new(), HashSet::new());
        for touch in &touched {
            let (base, next) = (object_of(touch.address), objects.len() as u64);
            let [address, bytes, is_made] = terms.of_access(touch)?.map(|term| term as u64);
            let parameter = input_index(base).filter(|index| parameters[index]).map(|index| self.layout.offset(index));
            let object = *objects.entry(terms.of(base)).or_insert(next);
            let (writes, parameter) = (touch.write.into(), parameter.unwrap_or(ABSENT));
            let access = Access { address, bytes, is_made, writes, object, parameter };
            accesses.extend(seen.insert(access).then_some(access));
        }
        (terms.all.len() <= MOST_TERMS).then_some(())?;

        let words = |words: &[i64]| Type::i64().array_of(&Vec::from_iter(words.iter().copied().map(Value::i64)));
        let term = |&Term { operation, bits, operands: [first, second, third] }: &Term| {
            words(&[operation as i64 | i64::from(bits) << 32, first, second, third])
        };
        let access = |&Access { address, bytes, is_made, writes, object, parameter }: &Access| {
            words(&[address as i64, bytes as i64, is_made as i64, writes as i64, object as i64, parameter])
        };
        let lists = [terms.all.iter().map(term).collect(), accesses.iter().map(access).collect(), counters];
        let streams = schedule.groups.iter().any(|group| group.layout == Layout::Streamed);
        let fields = lists.iter().flat_map(|list| constant_list(module, list)).chain([Value::i64(streams.into())]);
        Some(records.record("gw.subscripts", &Vec::from_iter(fields)))
    }

    /// What its gangs touch outside their own storage. `None` if they may also signal, stop the program or call it.
    fn touched(&self, module: &Module, outermost: Option<usize>) -> Option<Vec<Touch>> {
        let (source, mut all) = (&*self.cpu.source, Vec::new());
        let of_loop = |index: usize| &source.nest.loops[index].accumulators;
        // Their results are stored once all gangs are done, and the runtime holds nothing back past that.
        let is_final = |accumulator: &Accumulator| {
            let mut of_gangs = source.nest.accumulators.iter().chain(outermost.into_iter().flat_map(of_loop));
            self.cpu.lowered.finish.is_some() && of_gangs.any(|each| each.private == accumulator.private)
        };
        let accumulators = source.nest.accumulators.iter().chain((0..source.nest.loops.len()).flat_map(of_loop));
        let accumulators: HashMap<Value, &Accumulator> = accumulators.map(|each| (each.private, each)).collect();
        for instruction in source.function.instructions() {
            (!instruction.is_atomic() && !instruction.is(Opcode::LLVMUnreachable)).then_some(())?;
            let touched = touches(module, instruction)?;
            match accumulators.get(&instruction) {
                Some(accumulator) if is_final(accumulator) => {}
                Some(accumulator) => {
                    let (bytes, count) = (accumulator.recipe.element_bytes as u64, accumulator.count());
                    all.extend(touched.into_iter().map(|touch| Touch { bytes, count, ..touch }));
                }
                None => all.extend(touched),
            }
        }
        all.retain(|touch| !roots_of(touch.address).iter().all(is_own));
        Some(all)
    }
}
