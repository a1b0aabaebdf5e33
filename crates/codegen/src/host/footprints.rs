//! Telling the runtime what a kernel does through its pointers.

use super::launch::{Built, list};
use super::records::{Records, word};
use gangway_abi::footprint::{Block, Exchange};
use gangway_abi::kernel::level::{GANG, VECTOR};
use gangway_ir::Region;
use gangway_lift::code::model::Footprint;
use gangway_lift::code::recompute::Recomputer;
use gangway_llvm::{Builder, Value};
use gangway_target::gpu::BLOCK;

impl Built<'_> {
    /// The fields of a [`gangway_abi::kernel::Launch`] from `footprints` to `exchange`.
    pub(super) fn footprints(
        &self,
        records: &Records,
        region: &Region,
        at: &Builder,
        exact: &mut Recomputer,
    ) -> [Value; 3] {
        if !self.is_whole {
            return [Value::null(), Value::i64(0), Value::null()];
        }
        let fields = |each: &Footprint| {
            let place = [self.layout.offset(each.input), each.item as i64, each.writes.into()].map(Value::i64).to_vec();
            let block = each.block.as_ref().and_then(|block| block.iter().map(|&value| exact.value(value)).collect());
            [place, block.unwrap_or_else(|| vec![Value::i64(0); size_of::<Block>() / 8])].concat()
        };
        let words: Vec<Value> = self.kernel.footprints.iter().flat_map(fields).collect();
        let exchange = if self.kernel.only_copies { self.exchange_record(records, region) } else { Value::null() };
        [list(at, &words), Value::i64(self.kernel.footprints.len() as i64), exchange]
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
