//! Telling the runtime what a kernel does through its pointers.

use super::launch::{Built, list};
use super::records::{Records, constant_list, word};
use gangway_abi::footprint::{Block, Exchange};
use gangway_abi::kernel::level::{GANG, VECTOR};
use gangway_inspect::code::model::{Footprint, Member};
use gangway_inspect::code::recompute::Recomputer;
use gangway_ir::Region;
use gangway_llvm::{Builder, Module, Type, Value};
use gangway_target::gpu::BLOCK;

impl Built<'_> {
    /// The fields of a [`gangway_abi::kernel::Launch`] from `footprints` to `exchange`.
    pub(super) fn footprints(
        &self,
        (module, records): (&Module, &Records),
        region: &Region,
        at: &Builder,
        exact: &mut Recomputer,
    ) -> [Value; 3] {
        let layout = self.layout.with_members(self.kernel);
        let fields = |each: &Footprint| {
            let place = [layout.offset(each.input), each.item as i64, each.writes.into()].map(Value::i64).to_vec();
            let block = each
                .block
                .as_ref()
                .filter(|_| self.is_whole)
                .and_then(|block| block.iter().map(|&value| exact.value(value)).collect());
            [place, block.unwrap_or_else(|| vec![Value::i64(0); size_of::<Block>() / 8])].concat()
        };
        let words: Vec<Value> = self.kernel.footprints.iter().flat_map(fields).collect();
        let exchange = if self.kernel.only_copies && self.is_whole {
            self.exchange_record(records, region)
        } else {
            Value::null()
        };
        let is_constant = words.iter().all(|word| word.is_constant());
        let address = if is_constant { constant_list(module, &words)[0] } else { list(at, &words) };
        [address, Value::i64(self.kernel.footprints.len() as i64), exchange]
    }

    /// Likewise for `members` and their count.
    pub(super) fn members(&self, module: &Module) -> [Value; 2] {
        let layout = self.layout.with_members(self.kernel);
        let record = |each: &Member| {
            let words = [layout.offset(each.holder), each.offset, module.stored_size_of(each.input.value.ty()) as i64];
            Type::i64().array_of(&words.map(Value::i64))
        };
        constant_list(module, &Vec::from_iter(self.kernel.members.iter().map(record)))
    }

    /// A CPU never runs it.
    fn exchange_record(&self, records: &Records, region: &Region) -> Value {
        let fields = [
            records.site(region, self.line(), self.line()),
            records.string(&self.exchange.unwrap_or(self.cpu.function).name()),
            self.exchange.map_or(Value::null(), |_| records.image()),
            self.cpu.function.value(),
            Value::null(),
            Value::i64(size_of::<Exchange>() as i64),
        ];
        let numbers = [GANG | VECTOR, GANG | VECTOR, 0, 1, 0, 0, BLOCK];
        records.record("gw.kernel_record", &[&fields[..], &numbers.map(word)].concat())
    }
}
