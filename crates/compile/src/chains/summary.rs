//! What an object carries for the link step's chains: its stages, their bodies, and the host's code that leads to launches.

use crate::{Optimisation, Settings};
use gangway_abi::UnitOptions;
use gangway_codegen::gpu::chain::BODY;
use gangway_directives::Span;
use gangway_ir::Region;
use gangway_ir::chain::{Candidate, Chain};
use gangway_lift::describe::host::traces;
use gangway_llvm::{Function, Linkage, Module, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};

/// Where a stage's construct is.
#[derive(Serialize, Deserialize)]
pub struct Place {
    file: String,
    line: u32,
    function: String,
    directive: String,
}

impl Place {
    pub fn of(Region { span, function, name, .. }: &Region) -> Self {
        Self { file: span.file.to_string(), line: span.line, function: function.clone(), directive: name.clone() }
    }

    pub fn region(&self) -> Region {
        let (span, function, name) =
            (Span::new(self.file.as_str(), self.line), self.function.clone(), self.directive.clone());
        Region { span, function, name, data: Vec::new(), kernels: Vec::new(), notes: Vec::new() }
    }
}

/// A chain's stages with their fields, and how many of those it keeps on chip.
pub type Outline = (Vec<(usize, Vec<usize>)>, usize);

pub fn outline(chain: &Chain) -> Outline {
    let links = chain.links.iter().map(|link| (link.kernel, link.fields.clone()));
    (links.collect(), chain.fields.iter().filter(|field| field.is_work).count())
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub unit_key: String,
    pub devices: u32,
    pub options: UnitOptions,
    pub shares_divisions: bool,
    pub candidates: Vec<Candidate>,
    pub places: BTreeMap<usize, Place>,
    /// The chains that the file has made itself.
    pub chains: Vec<Outline>,
}

/// A copy of a module that has only these definitions, and no debug info.
fn excerpt(module: &Module, kept: &HashSet<Value>) -> Module {
    let copy = module.duplicate_defining(kept);
    copy.strip_debug_info();
    // LLVM verifies what it reads if that claims to have debug info, and an event may name values that do not reach it.
    copy.set_flag("Debug Info Version", 0);
    let everything = copy.functions().into_iter().map(Function::value).chain(copy.globals());
    everything.filter(|each| each.is_declaration() && !each.is_used()).for_each(Value::erase_global);
    copy
}

/// `None` if no trace would go through the file.
pub fn host_code(module: &Module) -> Option<Vec<u8>> {
    let kept = traces::of_interest(module);
    (!kept.is_empty()).then(|| excerpt(module, &kept).bitcode())
}

/// The bitcode of a file with no directives, with its summary. It may still have a program's time loop.
pub fn summarise(bitcode: Vec<u8>) -> Result<Vec<u8>, String> {
    let module = Module::parse(&bitcode)?;
    let Some(host_code) = host_code(&module) else { return Ok(bitcode) };
    let summary = Summary::default().encode(host_code, &module, &[]);
    gangway_link::summaries::attach(&module, summary, "", &Default::default());
    Ok(module.bitcode())
}

impl Summary {
    pub fn new(
        settings: &Settings,
        candidates: Vec<Candidate>,
        places: BTreeMap<usize, Place>,
        chains: &[Chain],
    ) -> Self {
        let (Settings { unit_key, devices, options, disabled, .. }, chains) =
            (settings.clone(), chains.iter().map(outline).collect());
        Self {
            unit_key,
            devices,
            options,
            shares_divisions: !disabled.contains(&Optimisation::Divide),
            candidates,
            places,
            chains,
        }
    }

    pub fn body_name(&self, number: usize) -> String {
        format!("{BODY}.{}.{number}", self.unit_key)
    }

    /// Three counted pieces: this, the host's code and the bodies, which have their stages' numbers.
    pub fn encode(&self, host_code: Vec<u8>, module: &Module, bodies: &[(usize, Function)]) -> Vec<u8> {
        bodies.iter().for_each(|&(number, body)| body.value().set_name(&self.body_name(number)));
        let mut kept: HashSet<Value> = bodies.iter().map(|(_, body)| body.value()).collect();
        let mut pending: Vec<Value> =
            bodies.iter().flat_map(|(_, body)| body.instructions()).flat_map(Value::operands).collect();
        while let Some(value) = pending.pop() {
            if value.is_constant() && (!value.is_global() || value.is_known_constant() && kept.insert(value)) {
                pending.extend(value.operands());
            }
        }
        let code = (!bodies.is_empty()).then(|| {
            let copy = excerpt(module, &kept);
            copy.globals().into_iter().filter(|each| !each.is_declaration()).for_each(Value::internalise);
            let defined = copy.functions().into_iter().filter(|each| !each.is_declaration());
            defined.for_each(|body| body.value().set_linkage(Linkage::LLVMExternalLinkage));
            copy.bitcode()
        });
        let pieces = [serde_json::to_vec(self).unwrap_or_default(), host_code, code.unwrap_or_default()];
        pieces.into_iter().flat_map(|piece| (piece.len() as u64).to_le_bytes().into_iter().chain(piece)).collect()
    }

    /// With the host's code and the bodies.
    pub fn decode(mut bytes: &[u8]) -> Option<(Self, &[u8], &[u8])> {
        let mut next = || gangway_link::summaries::take_counted(&mut bytes);
        Some((serde_json::from_slice(next()?).ok()?, next()?, next()?))
    }
}
