//! The driver's share in inlining across files: a source in each object, and new objects in their place at the link step.

use crate::driver::Session;
use crate::flags::Input;
use crate::{crash, link, pipeline, shims};
use anyhow::{Result, anyhow};
use gangway_abi::UnitOptions;
use gangway_compile::imports::{self, File, Source};
use gangway_compile::{Compiled, Optimisation};
use gangway_link::Symbols;
use gangway_link::sources::{self, Carrier};
use gangway_link::summaries::take_counted;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Two counted pieces: the source with the file's [`shims::subnormal_mode`], and its bitcode.
pub fn attach(session: &Session, compiled: &Compiled, bitcode: &[u8]) -> Result<()> {
    let Some(source) = &compiled.source else { return Ok(()) };
    let head = serde_json::to_vec(&(source, shims::subnormal_mode(session.options)))?;
    let pieces = [head, source.stored(bitcode).map_err(|why| anyhow!(why))?];
    let bytes = pieces.map(|piece| [&(piece.len() as u64).to_le_bytes(), &piece[..]].concat()).concat();
    compiled.attach_source(bytes, &source.settings.unit_key, &session.device_settings);
    Ok(())
}

struct Object<'a> {
    carrier: &'a Carrier,
    source: Source,
    subnormal_mode: u32,
    bitcode: &'a [u8],
}

impl<'a> Object<'a> {
    /// `None` for one of another release, which is linked as it is.
    fn of(carrier: &'a Carrier) -> Option<Self> {
        let mut bytes = &carrier.source[..];
        let (source, subnormal_mode) = serde_json::from_slice(take_counted(&mut bytes)?).ok()?;
        Some(Self { carrier, source, subnormal_mode, bitcode: take_counted(&mut bytes)? })
    }

    fn file(&self) -> File<'_> {
        (&self.source, self.bitcode)
    }
}

/// The link's inputs, with new objects for those whose kernels call routines of the others.
pub fn link(session: &Session, inputs: &[Input]) -> Result<Vec<Input>> {
    let (options, mut inputs) = (session.options, inputs.to_vec());
    // With these the linker chooses which definition a call gets.
    let redirects = |input: &Input| matches!(input, Input::LinkerFlag(flag) if ["-wrap", "defsym", "multiple-def", "muldefs"].iter().any(|it| flag.contains(it)));
    if options.gpu.disabled.contains(&Optimisation::Inline) || inputs.iter().any(redirects) {
        return Ok(inputs);
    }
    let carriers = sources::gather(&link::objects_and_archives(options, &inputs), &session.device_settings);
    let objects: Vec<Object> = carriers.iter().filter_map(Object::of).collect();
    let mut suppliers = HashMap::new();
    for object in objects.iter().rev() {
        suppliers.extend(object.source.offered.iter().map(|name| (&name[..], object)));
    }
    let is_named = |input: &Input, path: &Path| link::named_file(options, input).is_some_and(|it| it == path);
    let has_wide_warps = |options: UnitOptions| options.contains(UnitOptions::WIDE_WARPS);
    let callers = objects.iter().filter(|Object { carrier, source, .. }| {
        inputs.iter().any(|input| is_named(input, &carrier.path))
            && source.wanted.iter().any(|name| suppliers.contains_key(&name[..]))
            && has_wide_warps(source.settings.options) == has_wide_warps(options.runtime_options)
    });
    let callers: Vec<&Object> = callers.collect();
    let rebuild = |index: usize| {
        let (caller, folder) = (callers[index], session.scratch.join(format!("imports{index}")));
        let is_alike =
            |it: &&&Object| it.source.is_like(&caller.source) && it.carrier.settings == caller.carrier.settings;
        crash::on_deep_stack(|| {
            recompile(session, caller, &folder, |name| suppliers.get(name).filter(is_alike).map(|it| it.file()))
        })
    };
    let mut copies: HashMap<&Path, PathBuf> = HashMap::new();
    for (index, outcome) in session.reporter.check(gangway_link::in_parallel(callers.len(), rebuild))? {
        let (Carrier { path, member, .. }, file) = (callers[index].carrier, &callers[index].source.settings.file);
        let (object, feedback) = match outcome {
            Ok(Some(rebuilt)) => rebuilt,
            Ok(None) => continue,
            Err(why) if options.feedback => {
                eprintln!("{file}: routines of other files are not inlined: {why}");
                continue;
            }
            Err(_) => continue,
        };
        let is_placed = match member {
            Some(member) => replace_member(session, path, member, &object, &mut copies)?,
            None => copies.insert(path, object).is_none(),
        };
        if is_placed && options.feedback {
            eprint!("{feedback}");
        }
    }
    crash::working_on("");
    for (path, copy) in copies {
        inputs.iter_mut().filter(|it| is_named(it, path)).for_each(|it| *it = Input::File(copy.clone(), None));
    }
    Ok(inputs)
}

/// The new object and its `-Minfo`. The old one is right too, so an error only costs speed.
fn recompile<'a>(
    session: &Session,
    caller: &Object,
    folder: &Path,
    supplier: impl Fn(&str) -> Option<File<'a>>,
) -> Result<Option<(PathBuf, String)>> {
    let (settings, device_settings) = (&caller.source.settings, &caller.carrier.settings);
    let Some(merged) = imports::merge(caller.file(), supplier).map_err(|why| anyhow!(why))? else { return Ok(None) };
    let first = |errors: Vec<gangway_directives::Diagnostic>| anyhow!(errors[0].message.clone());
    let mut compiled =
        gangway_compile::compile(&merged.bitcode, &merged.table, settings, crash::working_on).map_err(first)?;
    compiled.attach_summary(&settings.unit_key, device_settings);
    let finish = |bitcode: &Vec<u8>| gangway_link::finish_unit(bitcode, &settings.unit_key, device_settings);
    let device = compiled.device.as_ref().map(finish).transpose().map_err(first)?;
    let host = compiled.host.into_object().map_err(|why| anyhow!(why))?;

    fs::create_dir(folder)?;
    let object =
        folder.join(caller.carrier.member.as_ref().and_then(|it| it.file_name()).unwrap_or("whole.o".as_ref()));
    pipeline::join(session, folder, (&host, device.as_ref().map(|it| &it.object[..])), settings.options, &object)?;
    shims::choose_subnormals(session, caller.subnormal_mode, &object, folder)?;
    let defined = Symbols::of(&[&object]).defined;
    anyhow::ensure!(caller.carrier.defined.iter().all(|it| defined.contains(it)), "its object holds other code too");
    Ok(Some((object, format!("{}, with {} in view:\n{}", settings.file, merged.names.join(", "), compiled.feedback))))
}

/// Puts an object in a copy of an archive. False if that is thin, or has several members of the name.
fn replace_member<'a>(
    session: &Session,
    archive: &'a Path,
    member: &Path,
    object: &Path,
    copies: &mut HashMap<&'a Path, PathBuf>,
) -> Result<bool> {
    let listed = session.runner.output(Command::new("ar").arg("t").arg(archive))?;
    let count = String::from_utf8_lossy(&listed).lines().filter(|&line| Path::new(line) == member).count();
    let mut magic = [0; 7];
    std::io::Read::read_exact(&mut fs::File::open(archive)?, &mut magic)?;
    if count != 1 || &magic != b"!<arch>" || object.file_name() != Some(member.as_os_str()) {
        return Ok(false);
    }
    if !copies.contains_key(archive) {
        let copy = session.scratch.join(format!("imports{}.a", copies.len()));
        std::io::copy(&mut fs::File::open(archive)?, &mut fs::File::create(&copy)?)?;
        copies.insert(archive, copy);
    }
    session.runner.run(Command::new("ar").arg("rs").arg(&copies[archive]).arg(object)).map(|()| true)
}
