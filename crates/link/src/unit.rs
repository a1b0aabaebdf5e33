//! Compile time: from one file's device module to its object.

use crate::record::{self, Record};
use crate::source::internal;
use crate::{Outcome, Settings, graph, image, modules, neutral, prepare};
use gangway_directives::Diagnostic;
use gangway_llvm::{Function, Module, Output, Value};

#[derive(Clone, Debug)]
pub struct Finished {
    /// A host object, to be linked with the file's own. Emulated kernels need the runtime and the maths library.
    pub object: Vec<u8>,
    /// `None` without a GPU target, without kernels, and where the image waits for the link step.
    pub ptx: Option<String>,
    /// The kernels call routines of other files, so only [`crate::resolve`] can make the image.
    pub lacks_image: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Works in the calling thread's LLVM context, on bitcode or its text.
pub fn finish_unit(device_bitcode: &[u8], unit_key: &str, settings: &Settings) -> Outcome<Finished> {
    let device = Module::parse(device_bitcode).map_err(internal)?;
    device.verify().map_err(internal)?;
    let routines: Vec<String> =
        graph::definitions(&device).into_iter().filter(|each| is_exported(*each)).map(Function::name).collect();
    let (mut warnings, mut lacks_image, mut is_open, mut image) = (Vec::new(), false, false, None);
    if !graph::kernels(&device).is_empty() {
        let mut prepared = prepare::prepare(device)?;
        warnings = std::mem::take(&mut prepared.warnings);
        (lacks_image, is_open) = (!prepared.missing.is_empty(), prepared.is_open);
        image = (!lacks_image).then(|| image::build(prepared, unit_key, settings)).transpose()?;
    }
    let (module, ptx) = match image {
        Some(image) => (image.module, image.ptx),
        None => (image::empty_module()?, None),
    };
    if lacks_image || is_open || !routines.is_empty() {
        let (unit_key, settings, bitcode) = (unit_key.into(), settings.clone(), device_bitcode.to_vec());
        let record = Record { unit_key, settings, lacks_image: lacks_image || is_open, routines, bitcode };
        let carried = module.add_constant("gw.record", Value::bytes(&record.encode())).aligned(1);
        carried.set_section(record::SECTION);
        carried.exclude_from_programs();
    }
    let object = modules::host_machine()?.emit(&module, Output::Object).map_err(internal)?;
    Ok(Finished { object, ptx, lacks_image, warnings })
}

pub fn is_exported(function: Function) -> bool {
    function.property(neutral::ROUTINE_ATTRIBUTE).is_some() && !function.value().is_local_to_file()
}
