//! The chains that span files. The link step traces all files' summaries as one, and compiles a file of fused kernels.

use super::summary::{Summary, outline};
use super::{build_chain, choose};
use crate::{Compiled, HostModule, Optimisation, Settings};
use gangway_codegen::gpu::DeviceCode;
use gangway_codegen::host::Records;
use gangway_codegen::host::chains::{imported_stage, link_chains};
use gangway_directives::Language;
use gangway_front::table::Table;
use gangway_inspect::Unit;
use gangway_ir::chain::{Candidate, Chain};
use gangway_ir::remark::Links;
use gangway_lift::describe::host::events;
use gangway_lift::describe::host::traces::{self, Extent};
use gangway_llvm::{Module, TargetMachine, Value};
use gangway_plan::chain as plan;
use gangway_plan::feedback::remarks;
use std::collections::BTreeMap;

/// All files' stages, numbered as one.
#[derive(Default)]
struct Program<'a> {
    candidates: Vec<Candidate>,
    /// By the number of its first candidate, with its bodies.
    files: BTreeMap<usize, (Summary, &'a [u8])>,
}

impl<'a> Program<'a> {
    fn add(&mut self, summary: Summary, bodies: &'a [u8]) {
        let first = self.candidates.len();
        let moved = |each: &Candidate| Candidate { next: each.next.map(|next| next + first), ..each.clone() };
        self.candidates.extend(summary.candidates.iter().map(moved));
        self.files.extend((!summary.candidates.is_empty()).then_some((first, (summary, bodies))));
    }

    /// A candidate's file, and its number there.
    fn origin(&self, number: usize) -> (&Summary, usize) {
        let (first, (summary, _)) = self.files.range(..=number).next_back().expect("the first file starts at zero");
        (summary, number - first)
    }

    /// Whether a chain's file has none as good of its own.
    fn lacks(&self, chain: &Chain) -> bool {
        let ((mut links, kept), (file, number)) = (outline(chain), self.origin(chain.links[0].kernel));
        let first = chain.links[0].kernel - number;
        links.iter_mut().for_each(|(kernel, _)| *kernel = kernel.wrapping_sub(first));
        !file.chains.iter().any(|(own, own_kept)| *own == links && *own_kept >= kept)
    }
}

/// `None` if there are no such chains. Summaries that do not go together are left out, since all this is a guess.
pub fn link(summaries: &[Vec<u8>], unit_key: &str) -> Result<Option<Compiled>, String> {
    if summaries.len() < 2 {
        return Ok(None);
    }
    let (mut program, host) = (Program::default(), Module::new("gangway"));
    for (summary, host_code, bodies) in summaries.iter().filter_map(|bytes| Summary::decode(bytes)) {
        let code = Module::parse(host_code)?;
        events::renumber(&code, program.candidates.len());
        program.add(summary, bodies);
        let _ = host.link(code);
    }
    let mut chains = choose(&program.candidates, &traces::of(&host, Extent::Program, plan::TRACED_STEPS));
    chains.retain(|chain| program.lacks(chain));
    let Some((first, _)) = chains.first().map(|chain| program.origin(chain.links[0].kernel)) else { return Ok(None) };
    let disabled = Vec::from_iter((!first.shares_divisions).then_some(Optimisation::Divide));
    let (file, unit_key, devices, options) = ("chains".into(), unit_key.into(), first.devices, first.options);
    build(&program, &chains, &Settings { file, unit_key, devices, options, disabled, ..Settings::default() }).map(Some)
}

fn build(program: &Program, chains: &[Chain], settings: &Settings) -> Result<Compiled, String> {
    let module = Module::new(&settings.file);
    for (&first, (summary, bodies)) in &program.files {
        let own = first..first + summary.candidates.len();
        if chains.iter().flat_map(|chain| &chain.links).any(|link| own.contains(&link.kernel)) {
            module.link(Module::parse(bodies)?)?;
        }
    }
    let (level, table) = (settings.host_level(), Table { language: Language::C, ..Table::default() });
    let machine = TargetMachine::new(&module.triple(), "x86-64", "", level)?;
    let (records, mut device) = (Records::new(&module, settings), DeviceCode::default());
    let (mut starting, mut feedback) = (BTreeMap::<usize, Vec<Value>>::new(), String::new());
    for chain in chains {
        let stage = |number: usize| {
            let (file, own) = program.origin(number);
            let record = imported_stage(&records, &file.unit_key, own);
            Some((program.candidates[number].stage.as_ref()?, module.function(&file.body_name(own))?, record))
        };
        let stages: Option<Vec<_>> = chain.links.iter().map(|link| stage(link.kernel)).collect();
        let region = |number: usize| {
            let (file, own) = program.origin(number);
            file.places[&own].region()
        };
        let (first, stages) = (chain.links[0].kernel, stages.ok_or("a stage has no body")?);
        starting.entry(first).or_default().push(build_chain(
            (&module, &records, &mut device),
            &region(first),
            chain,
            &stages,
        ));
        let mut functions: Vec<String> = Vec::new();
        for function in chain.links.iter().map(|link| region(link.kernel).function) {
            functions.extend((!functions.contains(&function)).then_some(function));
        }
        let note = remarks::chain(&Links::Functions(functions), &plan::account(&program.candidates, chain));
        feedback += &format!("{}:\n{:7}, {}\n", region(first).function, program.candidates[first].line, note);
    }
    for (number, chains) in starting {
        let (file, own) = program.origin(number);
        link_chains(&module, (&file.unit_key, own), &chains);
    }
    let unit = Unit::new(&module, &table, &machine, false, settings.options);
    let (device, _) = device.separate(&unit, settings).map_err(|error| error.message)?;
    drop(unit);
    records.register(&[], &[]);
    drop(records);
    module.verify()?;
    let (device, host) = (device.map(|module| module.bitcode()), HostModule::new(module, machine, settings));
    Ok(Compiled {
        host,
        device,
        feedback,
        regions: String::new(),
        plan: String::new(),
        warnings: Vec::new(),
        summary: None,
        source: None,
    })
}
