//! One source file to one object:
//!
//! ```text
//! preprocess ─ mark ─ host compiler ─ codegen ─┬─ host object ───┬─ ld -r
//!                                              └─ device object ─┘
//! ```

use crate::driver::Session;
use crate::flags::{Dump, Goal, Options};
use crate::fortran::Adaptation;
use crate::host::{Host, NO_FLANG_PASSES};
use crate::source::Source;
use crate::{
    bounds, cache, chains, crash, dependencies, fortran, hlfir, host_messages, imports, report, shims,
    stray_characters, tools,
};
use anyhow::{Context, Result, anyhow, bail};
use gangway_abi::UnitOptions;
use gangway_compile::Compiled;
use gangway_directives::Language;
use gangway_front::Marked;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// The starts of flags that work through Clang's passes. With one of these, Clang makes the host's object.
const INSTRUMENTING: [&str; 2] = ["-fsanitize=address", "-fprofile-generate"];
/// These would need the runtime instrumented too, or the user's own file.
const NOT_INSTRUMENTING: [&str; 4] = ["-fsanitize=thread", "-fsanitize=memory", "-fprofile-arcs", "--coverage"];

pub struct Job<'a> {
    pub source: Source<'a>,
    /// For this file's temporaries.
    pub folder: &'a Path,
    /// What a make rule calls the object.
    pub rule_target: &'a Path,
}

impl<'a> Job<'a> {
    fn host(&self, options: &'a Options) -> Result<Host<'a>> {
        let copy = stray_characters::tidied_copy(options, self.source, self.rewritten_file())?;
        Ok(Host::new(options, self.source)?.preprocessing(copy))
    }

    /// Flang takes some names for its messages from the file that it reads, so this has the user's name.
    fn rewritten_file(&self) -> PathBuf {
        self.folder.join(self.source.path.file_name().unwrap_or_default())
    }
}

pub fn compile(session: &Session, job: &Job, output: &Path) -> Result<()> {
    let options = session.options;
    let mut host = job.host(options)?;
    let (marked, adaptation) = mark(session, job, &mut host)?;
    session.reporter.show(adaptation.warnings())?;
    let Some(marked) = marked else {
        adaptation.explain(session, compile_without_directives(session, job, &host, &adaptation, output))?;
        return register_api_calls(session, job, output);
    };
    session.reporter.show(&marked.warnings)?;
    dump(session, Dump::Marked, || &marked.text)?;
    if options.goal == Goal::Assembly {
        bail!("`-S` cannot show a file with directives; use `--emit=llvm,ptx`");
    }
    if let Some(flag) = options.last_host_flag(&NOT_INSTRUMENTING) {
        session.reporter.warn(&format!("`{flag}` does not instrument {}, which has directives", job.source.name()));
    }

    let text = adaptation.text().unwrap_or(&marked.text);
    let bitcode = adaptation.explain(session, compile_marked(session, job, &host, &adaptation, text))?;
    if options.goal == Goal::SyntaxCheck {
        return Ok(());
    }
    let bitcode = adaptation.edit(bitcode)?;

    let mut settings = codegen_settings(session, job.source, &marked.text);
    settings.options |= marked.table.required_options;
    // No directive can place the data of a parallel algorithm.
    if marked.table.has_algorithms && options.may_imply_managed_memory() {
        settings.options |= UnitOptions::MANAGED;
    }
    let compiled =
        session.reporter.check(gangway_compile::compile(&bitcode, &marked.table, &settings, crash::working_on))?;
    session.reporter.show(&compiled.warnings)?;
    if options.feedback {
        eprint!("{}", compiled.feedback);
    }
    dump(session, Dump::Regions, || &compiled.regions)?;
    dump(session, Dump::Plan, || &compiled.plan)?;
    dump(session, Dump::Llvm, || compiled.host.text())?;
    dump(session, Dump::Device, || compiled.device_text())?;
    if options.last_host_flag(&INSTRUMENTING).is_none() {
        imports::attach(session, &compiled, &bitcode)?;
    }
    emit(session, job, compiled, &settings, output)
}

/// Gives the bitcode.
fn compile_marked(session: &Session, job: &Job, host: &Host, adaptation: &Adaptation, text: &[u8]) -> Result<Vec<u8>> {
    write(&job.rewritten_file(), text)?;
    let mut command = with_edits(session, job, adaptation, host.compile_marked(&job.rewritten_file()))?;
    let output = session.runner.attempt(&mut command)?;
    eprint!("{}", host_messages::retell(&String::from_utf8_lossy(&output.stderr)));
    tools::check(&command, output.status).map(|()| output.stdout)
}

/// Adds `-Mbounds`, and direct calls of defined assignments, to a complete command that reads Fortran.
fn with_edits(session: &Session, job: &Job, adaptation: &Adaptation, command: Command) -> Result<Command> {
    let options = session.options;
    let is_checked =
        (options.checks_bounds || options.checks_fortran_bounds) && job.source.language == Language::Fortran;
    let has_devices = options.honours_directives() || job.source.is_cuda_fortran(options);
    let has_assignments = has_devices && adaptation.may_have_defined_assignments();
    if options.goal <= Goal::SyntaxCheck || !is_checked && !has_assignments {
        return Ok(command);
    }
    hlfir::edited(session, job.folder, command, |text| {
        let direct = has_assignments.then(|| hlfir::assignments::pass_right_sides(text)).flatten();
        if is_checked { Some(bounds::add_checks(direct.as_deref().unwrap_or(text))) } else { direct }
    })
}

/// `-E`, `-M` and `-MM`.
pub fn preprocess_only(session: &Session, job: &Job, output: Option<&Path>) -> Result<()> {
    let options = session.options;
    let host = job.host(options)?;
    let preprocessed = preprocess(session, job, &host, &mut host.preprocess_for_later())?;
    eprint!("{}", String::from_utf8_lossy(&preprocessed.stderr));
    let (mut text, mut output) = (preprocessed.stdout, output);
    if job.source.language == Language::Fortran && options.dependencies.alone.is_some() {
        text = dependencies::fortran_rule(options, job.source, job.rule_target, &text).into_bytes();
        output = options.dependencies.file.as_deref().or(output);
    } else if job.source.language == Language::Fortran {
        text = gangway_front::fortran::as_source(&text, fortran::reading(options, job.source));
    }
    match output.filter(|&path| path != Path::new("-")) {
        Some(path) => write(path, &text),
        None => report::print(text),
    }
}

/// Also writes the make rule, if one was asked for.
fn preprocess(session: &Session, job: &Job, host: &Host, command: &mut Command) -> Result<Output> {
    let options = session.options;
    if job.source.language != Language::Fortran {
        return session.runner.capture(command.args(dependencies::clang_flags(options, job.rule_target)));
    }
    let mut output = session.runner.capture(command)?;
    if let Some(copy) = &host.copy {
        output.stdout = stray_characters::renamed(&output.stdout, copy, job.source);
    }
    if let Some(file) = dependencies::file(options, job.rule_target) {
        write(&file, dependencies::fortran_rule(options, job.source, job.rule_target, &output.stdout).as_bytes())?;
    }
    Ok(output)
}

/// Fortran is read even without directives, to see what Flang needs help with.
fn mark(session: &Session, job: &Job, host: &mut Host) -> Result<(Option<Marked>, Adaptation)> {
    let (options, source) = (session.options, job.source);
    let is_fortran = source.language == Language::Fortran;
    if source.is_assembly || !(options.honours_directives() || is_fortran) {
        return Ok(Default::default());
    }
    let preprocessed = preprocess(session, job, host, host.preprocess().args((!is_fortran).then_some("-dD")))?;
    let outcome = if is_fortran {
        fortran::mark(options, source, host, &preprocessed.stdout)
    } else {
        let marked = gangway_front::c::mark(&preprocessed.stdout, source.language, &options.directives);
        marked.map(|marked| (marked, Adaptation::default()))
    };
    // A file that is not rewritten is preprocessed again, which repeats these warnings.
    if !matches!(&outcome, Ok((None, adaptation)) if adaptation.text().is_none()) {
        eprint!("{}", String::from_utf8_lossy(&preprocessed.stderr));
    }
    session.reporter.check(outcome)
}

fn compile_without_directives(
    session: &Session,
    job: &Job,
    host: &Host,
    adaptation: &Adaptation,
    output: &Path,
) -> Result<()> {
    let options = session.options;
    let mut command = match adaptation.text() {
        Some(text) => {
            write(&job.rewritten_file(), text).map(|()| host.compile_instead(&job.rewritten_file(), false))?
        }
        None => host.compile_source(),
    };
    if job.source.language != Language::Fortran {
        command.args(dependencies::clang_flags(options, job.rule_target));
    }
    if (options.is_checked() || options.traps != 0) && options.goal >= Goal::Object && !job.source.is_assembly {
        // The file may still read and write data that other files have mapped, or make a NaN.
        host.ask_for_raw_ir(&mut command);
        let bitcode = session.runner.output(&mut with_edits(session, job, adaptation, command)?)?;
        let bitcode = adaptation.edit(bitcode)?;
        let table = gangway_front::table::Table { language: job.source.language, ..Default::default() };
        let settings = codegen_settings(session, job.source, &bitcode);
        let compiled =
            session.reporter.check(gangway_compile::compile(&bitcode, &table, &settings, crash::working_on))?;
        return emit(session, job, compiled, &settings, output);
    }
    let is_summarised =
        !job.source.is_assembly && chains::wants_summary(options, &codegen_settings(session, job.source, &[]));
    let is_edited = is_summarised || adaptation.edits_bitcode() && options.goal > Goal::SyntaxCheck;
    if is_edited {
        let no_passes = if job.source.language == Language::Fortran {
            &NO_FLANG_PASSES[..]
        } else {
            &["-Xclang", "-disable-llvm-passes"]
        };
        command.args(no_passes).args(["-c", "-emit-llvm", "-o", "-"]);
        let bitcode = session.runner.output(&mut with_edits(session, job, adaptation, command)?)?;
        let file = job.folder.join("repaired.bc");
        let bitcode = adaptation.edit(bitcode)?;
        write(
            &file,
            &if is_summarised { gangway_compile::summarise(bitcode).map_err(|why| anyhow!(why))? } else { bitcode },
        )?;
        command = host.compile_instead(&file, true);
    }
    match options.goal {
        Goal::SyntaxCheck => command.arg("-fsyntax-only"),
        Goal::Assembly => command.args(["-S", "-o"]).arg(output),
        _ => command.args(["-c", "-o"]).arg(output),
    };
    session.runner.run(&mut if is_edited { command } else { with_edits(session, job, adaptation, command)? })
}

fn register_api_calls(session: &Session, job: &Job, object: &Path) -> Result<()> {
    if !(session.options.honours_directives() || job.source.is_cuda_fortran(session.options))
        || session.options.goal < Goal::Object
        || !object.is_file()
    {
        return Ok(());
    }
    let Some(registration) = shims::registration(session.options, object)? else { return Ok(()) };
    shims::join(session, object, &registration, job.folder)
}

fn codegen_settings(session: &Session, source: Source, text: &[u8]) -> gangway_compile::Settings {
    let options = session.options;
    let path = std::path::absolute(source.path).unwrap_or_else(|_| source.path.into());
    gangway_compile::Settings {
        file: source.name(),
        unit_key: cache::hash((path, format!("{options:?}"), text)),
        devices: options.devices(),
        options: options.runtime_options,
        optimise: options.optimisation_level(),
        debug: options.debug,
        fast_math: options.gpu.fast_math,
        fma: !options.gpu.no_fma,
        safe_pointers: options.safe_pointers,
        traps: options.traps,
        disabled: options.gpu.disabled.clone(),
    }
}

/// Makes the host's and the device's objects side by side, and joins them.
fn emit(
    session: &Session,
    job: &Job,
    mut compiled: Compiled,
    unit: &gangway_compile::Settings,
    output: &Path,
) -> Result<()> {
    let unit_key = &unit.unit_key;
    compiled.attach_summary(unit_key, &session.device_settings);
    let Compiled { host, device, .. } = compiled;
    let settings = &session.device_settings;
    let (host_object, finished) = std::thread::scope(|scope| {
        let finish =
            |bitcode: Vec<u8>| crash::spawn(scope, move || gangway_link::finish_unit(&bitcode, unit_key, settings));
        let finishing = device.map(finish).transpose()?;
        let host_object = match session.options.last_host_flag(&INSTRUMENTING) {
            Some(_) => instrument(session, job, &host.text()),
            None => host.into_object().map_err(|why| anyhow!("internal error in {}: {why}", job.source.name())),
        };
        anyhow::Ok((host_object, finishing.map(crash::join).transpose()?))
    })?;
    let finished = session.reporter.check(finished.transpose())?;
    let host_object = host_object?;
    if let Some(finished) = &finished {
        session.reporter.show(&finished.warnings)?;
        finished.ptx.iter().try_for_each(|ptx| show_ptx(session, job, ptx))?;
    }
    join(session, job.folder, (&host_object, finished.as_ref().map(|it| &it.object[..])), unit.options, output)
}

/// Makes one object of the host's and the device's. `options` are the runtime's.
pub fn join(
    session: &Session,
    folder: &Path,
    (host, device): (&[u8], Option<&[u8]>),
    options: UnitOptions,
    output: &Path,
) -> Result<()> {
    let Some(device) = device else { return write(output, host) };
    let parts = [folder.join("host.part"), folder.join("device.part")];
    write(&parts[0], host)?;
    write(&parts[1], device)?;
    session.runner.run(Command::new("ld").args(shims::heap_marks(options)).args(["-r", "-o"]).arg(output).args(parts))
}

fn instrument(session: &Session, job: &Job, host_ir: &str) -> Result<Vec<u8>> {
    let file = job.folder.join("host.ll");
    write(&file, host_ir.as_bytes())?;
    session.runner.output(Host::new(session.options, job.source)?.compile_instead(&file, true).args(["-c", "-o", "-"]))
}

/// `--emit=ptx`, `-gpu=keep` and `-gpu=ptxinfo`.
fn show_ptx(session: &Session, job: &Job, ptx: &str) -> Result<()> {
    let (gpu, settings) = (&session.options.gpu, &session.device_settings);
    dump(session, Dump::Ptx, || ptx)?;
    if gpu.keep {
        write(&job.source.output("ptx"), ptx.as_bytes())?;
    }
    if gpu.ptx_info {
        let ptxas = settings.ptxas.as_ref().context("`-gpu=ptxinfo` needs ptxas; see `gangway doctor`")?;
        let file = job.folder.join("kernels.ptx");
        let architecture = settings.architectures.last().copied().unwrap_or(90);
        write(&file, gangway_abi::ptx::specialised(ptx, architecture.into()).as_deref().unwrap_or(ptx).as_bytes())?;
        let mut command = Command::new(ptxas);
        command.arg("--verbose").arg(format!("-arch=sm_{architecture}"));
        command.args(gpu.max_registers.map(|count| format!("--maxrregcount={count}")));
        session.runner.run(command.arg("-o").arg(file.with_extension("cubin")).arg(file))?;
    }
    Ok(())
}

fn dump<T: AsRef<[u8]>>(session: &Session, stage: Dump, text: impl FnOnce() -> T) -> Result<()> {
    if session.options.dumps.contains(&stage) { report::print(text()) } else { Ok(()) }
}

/// Leaves no part of a file behind if it fails.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = fs::write(path, bytes);
    if written.is_err() && path.is_file() {
        let _ = fs::remove_file(path);
    }
    written.with_context(|| format!("cannot write {}", path.display()))
}
