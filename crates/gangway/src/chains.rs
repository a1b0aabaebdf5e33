//! The driver's share in chains that span files: a summary in each object, and one more object at the link step.

use crate::driver::Session;
use crate::flags::{Goal, Options};
use crate::{cache, clocks, pipeline};
use anyhow::{Result, anyhow};
use std::path::PathBuf;

/// The starts of flags under which the host compiler must get from the source to the object in one run.
const ONE_RUN: [&str; 8] =
    ["-flto", "-fprofile", "--coverage", "-ftest-coverage", "-fsanitize", "-gsplit", "-save-temps", "-ftime"];

/// Whether a file with no directives is to tell the link step what it calls.
pub fn wants_summary(options: &Options, settings: &gangway_compile::Settings) -> bool {
    let is_usual = options.goal >= Goal::Object && options.last_host_flag(&ONE_RUN).is_none();
    is_usual && options.honours_directives() && settings.savings().chains
}

/// The objects that add such chains to a program.
pub fn link(session: &Session, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let options = session.options;
    let is_allowed = clocks::can_wrap(options) && !options.gpu.disabled.contains(&gangway_compile::Optimisation::Chain);
    let gathered = is_allowed.then(|| gangway_link::summaries::gather(files, &session.device_settings)).flatten();
    let Some((settings, summaries)) = gathered else { return Ok(Vec::new()) };
    let (key, internal) =
        (cache::hash(&summaries), |why: String| anyhow!("internal error in the chains across files: {why}"));
    let Some(compiled) = gangway_compile::link_chains(&summaries, &key).map_err(internal)? else {
        return Ok(Vec::new());
    };
    if options.feedback {
        eprint!("{}", compiled.feedback);
    }
    let device = compiled.device.map(|bitcode| gangway_link::finish_unit(&bitcode, &key, &settings)).transpose();
    let mut objects = Vec::new();
    for object in [compiled.host.into_object().map_err(internal)?]
        .into_iter()
        .chain(session.reporter.check(device)?.map(|it| it.object))
    {
        let file = session.scratch.join(format!("chains{}.o", objects.len()));
        pipeline::write(&file, &object)?;
        objects.push(file);
    }
    Ok(objects)
}
