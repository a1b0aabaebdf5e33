//! One run of a compiler: each source in turn, then the link.

use crate::flags::{self, Goal, Input, Options};
use crate::macros::NVC_VERSION;
use crate::pipeline::{self, Job};
use crate::report::{self, Reporter};
use crate::scratch::Scratch;
use crate::source::Source;
use crate::tools::{self, Runner};
use crate::{VERSION, crash, cuda, link, shims};
use anyhow::{Context, Result, bail};
use gangway_directives::Language;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What all the steps of one run share.
pub struct Session<'a> {
    pub options: &'a Options,
    pub reporter: Reporter<'a>,
    pub runner: Runner,
    pub device_settings: gangway_link::Settings,
    /// Removed when the run ends.
    pub scratch: &'a Path,
}

/// `invoked` is the name that `program` was run by. `added` are the flags from the environment.
pub fn run(program: &str, invoked: &str, language: Language, arguments: Vec<String>, added: &str) -> Result<()> {
    let mut options = flags::parse(arguments, added)?;
    let drops_gpu = options.choose_warp(&std::env::var("GW_EMU_WARP").unwrap_or_default())?;
    let options = &options;
    let (reporter, runner) = (Reporter { program, options }, Runner { verbose: options.verbose });
    let mut version = format!("{program} (Gangway) {VERSION}\nOpenACC 3.4 for NVIDIA GPUs and CPU cores\n");
    if invoked != program {
        // Configure scripts choose their flags by a line that starts so, or that names a vendor.
        version += &format!("{invoked} {NVC_VERSION} is what it stands in for, with NVIDIA's and PGI's flags\n");
    }
    match options.goal {
        Goal::Help => return report::print(flags::manual::help(program)),
        Goal::Version => return report::print(version),
        Goal::Nothing => return Ok(()),
        Goal::Query => return runner.run(Command::new(tools::host_compiler(language)?).args(&options.host.all)),
        _ if options.inputs.is_empty() && options.verbose => return report::print(version),
        _ if options.inputs.is_empty() => bail!("no input files; `{program} --help` lists the flags"),
        _ => {}
    }
    if !options.ignored.is_empty() {
        reporter.warn(&format!("these flags have no effect: {}", options.ignored.join(" ")));
    }
    if drops_gpu {
        reporter.warn("GW_EMU_WARP asks for warps that no NVIDIA GPU has, so there will be no code for one");
    }
    let scratch = Scratch::new()?;
    // The stages' own temporaries are swept with the rest.
    let _ = tempfile::env::override_temp_dir(scratch.path());
    let device_settings = cuda::link_settings(options, &reporter);
    build(&Session { options, reporter, runner, device_settings, scratch: scratch.path() }, language)
}

fn build(session: &Session, compiler: Language) -> Result<()> {
    let options = session.options;
    let mut sources = Vec::new();
    for (index, input) in options.inputs.iter().enumerate() {
        let Input::File(path, named) = input else { continue };
        if path != Path::new("-") {
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        }
        sources.extend(Source::classify(path, *named, compiler)?.map(|source| (index, source)));
    }
    let only_dumps = !options.dumps.is_empty() && options.output.is_none() && options.goal == Goal::Linked;
    let program = options.output.clone().unwrap_or_else(|| "a.out".into());
    match options.goal {
        Goal::Linked if only_dumps => {}
        Goal::Linked => clear_output(options, &program)?,
        _ if sources.is_empty() => bail!("no source files: none of the inputs has a suffix of C, C++ or Fortran"),
        _ if sources.len() > 1 && options.output.is_some() => {
            bail!("`-o` names one file, but there are several sources")
        }
        _ => {}
    }

    let (mut inputs, mut failure) = (options.inputs.clone(), None);
    for &(index, source) in &sources {
        let folder = session.scratch.join(index.to_string());
        fs::create_dir(&folder)?;
        let object = folder.join(source.output("o"));
        crash::working_on(&source.name());
        // As with other compilers, one bad file does not hide the errors of the next.
        match compile(session, source, &folder, &object) {
            Err(error) if error.is::<report::Reported>() => failure = Some(error),
            outcome => outcome?,
        }
        inputs[index] = Input::File(object, None);
    }
    crash::working_on("");
    failure.map_or(Ok(()), Err)?;
    if options.goal == Goal::Linked && !only_dumps {
        let languages: Vec<Language> = sources.iter().map(|(_, source)| source.language).chain([compiler]).collect();
        link::link(session, &inputs, &languages, &program)?;
    }
    Ok(())
}

/// Takes one source as far as the goal. `temporary` is where an object that will be linked goes.
fn compile(session: &Session, source: Source, folder: &Path, temporary: &Path) -> Result<()> {
    let options = session.options;
    let named = |suffix: &str| options.output.clone().unwrap_or_else(|| source.output(suffix));
    let output: Option<PathBuf> = match options.goal {
        Goal::Object => Some(named("o")),
        Goal::Assembly => Some(named("s")),
        Goal::Preprocessed if options.keeps_preprocessed => {
            Some(named(if source.language == Language::Fortran { "f" } else { "i" }))
        }
        Goal::Preprocessed => options.output.clone(),
        _ => None,
    };
    if let Some(output) = &output {
        clear_output(options, output)?;
    }
    let copy_of_input = folder.join("stdin");
    let source = if source.path == Path::new("-") {
        std::io::copy(&mut std::io::stdin(), &mut fs::File::create(&copy_of_input)?)?;
        Source { path: &copy_of_input, ..source }
    } else {
        source
    };
    let rule_target = if options.goal == Goal::Preprocessed { source.output("o") } else { named("o") };
    let job = Job { source, folder, rule_target: &rule_target };
    if options.goal == Goal::Preprocessed {
        return pipeline::preprocess_only(session, &job, output.as_deref());
    }
    let object = output.as_deref().unwrap_or(temporary);
    pipeline::compile(session, &job, object)?;
    shims::guard_default_units(session, object, folder)?;
    shims::choose_subnormals(session, shims::subnormal_mode(options), object, folder)
}

/// Removes what an earlier build left, so that a failure or a crash leaves no output. It is only written last.
fn clear_output(options: &Options, output: &Path) -> Result<()> {
    let Ok(existing) = output.canonicalize() else { return Ok(()) };
    if options.files().any(|(input, _)| input.canonicalize().is_ok_and(|input| input == existing)) {
        bail!("the output {} is also an input", output.display());
    }
    // Devices and links to them, such as /dev/stdout, stay.
    if output.is_file() && !output.is_symlink() {
        fs::remove_file(output).with_context(|| format!("cannot replace {}", output.display()))?;
    }
    Ok(())
}
