//! The constant records of [`gangway_abi::chain`], field by field in its order.

use super::launch::idle_gang;
use super::records::{Records, word};
use crate::gpu::chain::{Body, Fused};
use crate::parameters::Layout;
use gangway_abi::footprint::Exchange;
use gangway_abi::kernel::flag::FIXED_BLOCK;
use gangway_abi::kernel::level::{GANG, VECTOR};
use gangway_ir::Region;
use gangway_ir::chain::{AXES, Cell, Chain, Reach, Rim, Stage};
use gangway_llvm::{Function, Module, Type, Value};
use gangway_target::gpu::{BLOCK, warp};

/// A stage's record, which is finished once its chains have theirs.
pub struct StageRecord {
    pub address: Value,
    fields: Vec<Value>,
    kind: Vec<Value>,
}

fn numbers(values: impl IntoIterator<Item = i64>) -> Vec<Value> {
    values.into_iter().map(Value::i64).collect()
}

/// Its address and its length.
fn list(module: &Module, elements: &[Value]) -> [Value; 2] {
    let address = elements.first().map(|first| module.add_constant("gw.list", first.ty().array_of(elements)));
    [address.unwrap_or(Value::null()), Value::i64(elements.len() as i64)]
}

impl StageRecord {
    pub fn start(module: &Module, stage: &Stage, body: &Body, layout: &Layout) -> Self {
        let views = numbers(stage.views.iter().map(|view| layout.offset(view.input)));
        let word = |(offset, mask): (i64, u64)| Type::i64().array_of(&numbers([offset, mask as i64]));
        let mask = |bytes: i64| u64::MAX >> (64 - 8 * bytes);
        let results =
            body.reductions.iter().map(|each| word((layout.offset(each.input), mask(each.recipe.element_bytes))));
        let others = numbers(stage.others.iter().map(|&input| layout.offset(input)));
        let lists = [views, others, results.collect(), body.words.iter().copied().map(word).collect()];
        let fields = [&[body.describe.value()], lists.map(|it| list(module, &it)).as_flattened()].concat();
        let kind = numbers([stage.is_patch.into(), stage.is_linear.into()]);
        let blank = Value::structure(&[&fields[..], &list(module, &[]), &[Value::null()], &kind].concat());
        Self { address: module.add_constant("gw.stage", blank), fields, kind }
    }

    pub fn finish(&self, module: &Module, chains: &[Value], next: Option<&Self>) {
        let rest = [&[next.map_or(Value::null(), |next| next.address)], &self.kind[..]].concat();
        self.address
            .set_initialiser(Some(Value::structure(&[&self.fields[..], &list(module, chains), &rest].concat())));
    }
}

/// `stages` are those of the links, with their records. `region` is that of the first.
pub fn chain_record(
    (module, records): (&Module, &Records),
    region: &Region,
    chain: &Chain,
    stages: &[(&Stage, Value)],
    (fused, exchange): (&Fused, Function),
) -> Value {
    let kernel = |function: Function, bytes: u64, [dimensions, flags, block]: [u32; 3]| {
        let (site, name) = (records.site(region, stages[0].0.line, stages[0].0.line), records.string(&function.name()));
        let fields = [site, name, records.image(), idle_gang(module).value(), Value::null(), Value::i64(bytes as i64)];
        let numbers = [GANG | VECTOR, GANG | VECTOR, 0, dimensions, 0, flags, block].map(word);
        records.record("gw.kernel_record", &[&fields[..], &numbers].concat())
    };
    let mut links = Vec::new();
    for (index, (link, &(stage, record))) in chain.links.iter().zip(stages).enumerate() {
        let mut uses = Vec::new();
        for (view, each) in stage.views.iter().enumerate() {
            let Reach { low, high } = each.reach.moved(chain.distance(index, view, Cell::default()));
            let wraps = (0..AXES).map(|axis| i64::from(each.rims[axis] == Rim::Wrapped) << axis).sum();
            let words =
                [link.fields[view] as i64, each.write.is_some().into(), wraps].into_iter().chain(low).chain(high);
            uses.push(Type::i64().array_of(&numbers(words)));
        }
        let words = numbers(link.start.unwrap_or_default().into_iter().chain([chain.gains[index].into()]));
        links.push(Value::structure(&[&[record], &words[..], &list(module, &uses)[..1]].concat()));
    }
    let fields = chain.fields.iter().map(|field| {
        let words =
            [field.bytes.into()].into_iter().chain(field.corner).chain([field.is_loaded.into(), field.is_work.into()]);
        Type::i64().array_of(&numbers(words))
    });
    let kernels = [
        kernel(fused.function, fused.parameter_bytes, [AXES as u32, FIXED_BLOCK, warp()]),
        kernel(exchange, size_of::<Exchange>() as u64, [1, 0, BLOCK]),
    ];
    let ([width, deep], [first, last]) = (fused.tile, chain.pipeline.turns);
    let halo = (0..AXES).map(|axis| chain.pipeline.halo.spread(axis)).fold(0, i64::max);
    let rest = numbers([
        width,
        deep,
        last - first,
        fused.scratch_bytes as i64,
        chain.is_probe.into(),
        chain.period as i64,
        chain.cost.into(),
        chain.fewest_cells.into(),
        halo,
    ]);
    let lists = [list(module, &links), list(module, &fields.collect::<Vec<_>>())];
    records.record("gw.chain", &[&kernels, lists.as_flattened(), &rest].concat())
}
