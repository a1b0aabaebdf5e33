//! The constant records of [`gangway_abi::chain`], field by field in its order.

use super::launch::idle_gang;
use super::records::{Records, constant_list as list, word};
use crate::gpu::chain::{Body, Fused};
use crate::parameters::Layout;
use gangway_abi::footprint::Exchange;
use gangway_abi::kernel::flag::FIXED_BLOCK;
use gangway_abi::kernel::level::{GANG, VECTOR};
use gangway_ir::Region;
use gangway_ir::chain::{AXES, Cell, Chain, Kind, Reach, Rim, Stage};
use gangway_llvm::{Function, Linkage, Module, Type, Value};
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

/// The symbols of a stage's record and of the chains that the link step makes from it.
fn symbols(unit_key: &str, number: usize) -> [String; 2] {
    ["stage", "chains"].map(|kind| format!("__gw_{kind}.{unit_key}.{number}"))
}

/// The record of another object's stage.
pub fn imported_stage(records: &Records, unit_key: &str, number: usize) -> Value {
    records.hidden(&symbols(unit_key, number)[0])
}

/// Gives another object's stage the chains that start with it.
pub fn link_chains(module: &Module, (unit_key, number): (&str, usize), chains: &[Value]) {
    export(module.add_constant("gw.chains", Value::structure(&list(module, chains))), &symbols(unit_key, number)[1]);
}

fn export(global: Value, symbol: &str) {
    global.set_name(symbol);
    global.set_linkage(Linkage::LLVMExternalLinkage);
    global.hide();
}

impl StageRecord {
    pub fn start(module: &Module, stage: &Stage, body: &Body, layout: &Layout) -> Self {
        let views = numbers(stage.views.iter().map(|view| layout.offset(view.input)));
        let word = |(offset, mask): (i64, u64)| Type::i64().array_of(&numbers([offset, mask as i64]));
        let mask = |bytes: i64| u64::MAX >> (64 - 8 * bytes);
        let results = stage.frame.totals.iter().map(|each| word((layout.offset(each.input), mask(each.bytes.into()))));
        let others = numbers(stage.others.iter().map(|&input| layout.offset(input)));
        let lists = [views, others, results.collect(), body.words.iter().copied().map(word).collect()];
        let fields = [&[body.describe.value()], lists.map(|it| list(module, &it)).as_flattened()].concat();
        let is_counted =
            |axis: usize| body.counted_axes[axis] || stage.views.iter().any(|view| view.rims[axis].turned(0).is_some());
        let counted_axes = (0..AXES).map(|axis| i64::from(is_counted(axis)) << axis).sum();
        let kind = numbers([stage.kind as i64, counted_axes, stage.has_unsigned_subscripts.into()]);
        let blank = Value::structure(&[&fields[..], &list(module, &[]), &[Value::null(); 2], &kind].concat());
        Self { address: module.add_constant("gw.stage", blank), fields, kind }
    }

    /// `exported` is the file's key and the stage's number, if the link step may use it.
    pub fn finish(
        &self,
        (module, records): (&Module, &Records),
        chains: &[Value],
        next: Option<&Self>,
        exported: Option<(&str, usize)>,
    ) {
        let linked = exported.map_or(Value::null(), |(unit_key, number)| {
            let [own, chains] = symbols(unit_key, number);
            export(self.address, &own);
            records.hidden(&chains).set_linkage(Linkage::LLVMExternalWeakLinkage);
            records.hidden(&chains)
        });
        let rest = [&[linked, next.map_or(Value::null(), |next| next.address)], &self.kind[..]].concat();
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
    let (mut links, has_wraps) = (Vec::new(), stages.iter().any(|(stage, _)| stage.kind == Kind::Wrap));
    for (index, (link, &(stage, record))) in chain.links.iter().zip(stages).enumerate() {
        let mut uses = Vec::new();
        for (view, each) in stage.views.iter().enumerate() {
            let Reach { low, high } = each.reach.moved(chain.distance(index, view, Cell::default()));
            let wraps = (0..AXES).map(|axis| i64::from(each.rims[axis] == Rim::Wrapped) << axis).sum();
            let words =
                [link.fields[view] as i64, each.write.is_some().into(), wraps].into_iter().chain(low).chain(high);
            let read = |&cell: &Cell| {
                let distance = chain.distance(index, view, cell);
                Type::i64().array_of(&numbers(
                    (0..AXES).map(|axis| if each.rims[axis] == Rim::Open { distance[axis] } else { 0 }),
                ))
            };
            let reads: Vec<Value> = each.reads.iter().filter(|_| has_wraps).map(read).collect();
            let words = numbers(words.chain([link.ghosts.contains(&view).into()]));
            uses.push(Value::structure(&[&words[..], &list(module, &reads)].concat()));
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
        kernel(fused.function, fused.parameter_bytes, [AXES as u32, FIXED_BLOCK, warp() * chain.tiling.warps as u32]),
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
        fused.deals_tiles.into(),
        if chain.tiling.warps > 1 { chain.resident_gangs } else { 0 },
    ]);
    let lists = [list(module, &links), list(module, &fields.collect::<Vec<_>>())];
    records.record("gw.chain", &[&kernels, lists.as_flattened(), &rest].concat())
}
