//! Builds and runs generated programs, and compares them with their serial results.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fmt, fs, io};

use itertools::Itertools;

use crate::command::{self, complaint, limited};
use crate::{Features, Files, Language};

/// Seconds before a program counts as hung.
const RUN_LIMIT: u32 = 60;

#[derive(Clone, Debug)]
pub struct Check {
    pub language: Language,
    pub features: Features,
    /// The programs are time loops, which have no features.
    pub has_steps: bool,
    /// How many variants of each time loop are run.
    pub variants: u32,
    /// The compiler under test, and its flags.
    pub compiler: PathBuf,
    pub flags: Vec<String>,
    /// The compiler that gives the serial results, and its flags.
    pub reference: PathBuf,
    pub reference_flags: Vec<String>,
    /// Values of `ACC_DEVICE_TYPE` to run with.
    pub devices: Vec<String>,
    /// Where to leave each batch's program, its source and its `.expected` output.
    pub keep: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub seeds: Range<u32>,
    /// A device, or `build`.
    pub stage: String,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seeds, stage, message } = self;
        match seeds.len() {
            1 => write!(formatter, "seed {}: {stage}: {message}", seeds.start),
            _ => write!(formatter, "seeds {seeds:?}, only together: {stage}: {message}"),
        }
    }
}

impl Check {
    pub fn new(language: Language, compiler: impl Into<PathBuf>) -> Self {
        let words = |text: &str| text.split(' ').map(str::to_owned).collect();
        Self {
            language,
            features: Features::default(),
            has_steps: false,
            variants: 1,
            compiler: compiler.into(),
            flags: words("-O2 -acc=gpu,emu,multicore"),
            reference: if language == Language::C { "clang-22" } else { "gfortran" }.into(),
            reference_flags: words("-O0"),
            devices: words("emu multicore"),
            keep: None,
        }
    }

    pub fn of_steps(language: Language, compiler: impl Into<PathBuf>) -> Self {
        let mut check = Self { has_steps: true, variants: 4, ..Self::new(language, compiler) };
        check.reference_flags.extend((language == Language::Fortran).then(|| "-ffree-line-length-none".into()));
        check
    }

    /// Each file's name and text.
    pub fn files(&self, seeds: Range<u32>) -> Vec<(String, String)> {
        if self.has_steps {
            return crate::steps::files(self.language, seeds);
        }
        let (Files { library, main }, extension) =
            (crate::files(self.language, seeds, self.features), self.language.extension());
        vec![(format!("library.{extension}"), library), (format!("main.{extension}"), main)]
    }

    /// The same check with `-fsanitize=acc`, which must find nothing to report.
    pub fn sanitized(&self) -> Self {
        let flags = vec!["-O1".to_owned(), "-fsanitize=acc".to_owned()];
        Self { flags, devices: vec!["emu".to_owned()], keep: None, ..self.clone() }
    }

    /// Checks `seeds` as one program. An error means that the check itself could not be made.
    pub fn batch(&self, seeds: Range<u32>) -> io::Result<Vec<Failure>> {
        let folder = tempfile::tempdir()?;
        let program = folder.path().join(format!("{}-{}-{}", self.language.extension(), seeds.start, seeds.end));
        let mut sources = Vec::new();
        for (name, text) in self.files(seeds.clone()) {
            fs::write(sources.push_mut(program.with_added_extension(name)), text)?;
        }

        let built = build(&self.compiler, &self.flags, &sources, &program)?;
        if !built.status.success() {
            return self.narrow(seeds, &built);
        }
        let expected = self.serial_results(&sources, seeds.len())?;
        if let Some(keep) = &self.keep {
            fs::create_dir_all(keep)?;
            let answers = program.with_extension("expected");
            fs::write(&answers, &expected)?;
            for file in sources.iter().chain([&program, &answers]) {
                fs::copy(file, keep.join(file.file_name().unwrap_or_default()))?;
            }
            if self.has_steps {
                fs::write(keep.join("run.sh"), include_str!("steps/run.sh"))?;
            }
        }
        let mut failures = Vec::new();
        for device in &self.devices {
            // Chains on CPU cores cut a grid in another way for each.
            let cores: &[u32] = if self.has_steps && device == "multicore" { &[1, 2, 3, 4] } else { &[2] };
            for &cores in cores {
                failures.extend(compare(&program, (device, cores), (self.variants, seeds.clone()), &expected)?);
            }
        }
        Ok(failures)
    }

    /// Halves a batch that did not build, to find the seeds at fault and still run the others.
    fn narrow(&self, seeds: Range<u32>, built: &Output) -> io::Result<Vec<Failure>> {
        let middle = seeds.start.midpoint(seeds.end);
        let mut failures = Vec::new();
        if seeds.len() > 1 {
            failures = [self.batch(seeds.start..middle)?, self.batch(middle..seeds.end)?].concat();
        }
        if failures.iter().all(|failure| failure.stage != "build") {
            failures.push(Failure { seeds, stage: "build".to_owned(), message: complaint(built) });
        }
        Ok(failures)
    }

    fn serial_results(&self, sources: &[PathBuf], count: usize) -> io::Result<String> {
        let serial = sources[0].with_extension("serial");
        let mut output = build(&self.reference, &self.reference_flags, sources, &serial)?;
        if output.status.success() {
            output = runner(&serial, self.variants).output()?;
        }
        let results = String::from_utf8_lossy(&output.stdout).into_owned();
        if !output.status.success() || results.lines().count() != count * self.variants as usize {
            return Err(io::Error::other(format!(
                "no serial results for {}: {}",
                serial.display(),
                complaint(&output)
            )));
        }
        Ok(results)
    }
}

fn build(compiler: &Path, flags: &[String], sources: &[PathBuf], program: &Path) -> io::Result<Output> {
    let mut command = command::compiler(compiler, &program.with_file_name(""))?;
    command::attempt(
        command.env("GW_PASSES", "eager-chains").args(flags).args(sources).arg("-o").arg(program).arg("-lm"),
    )
}

fn runner(program: &Path, variants: u32) -> Command {
    let mut command = limited(RUN_LIMIT + variants, program);
    command.env("VARIANTS", format!("0..{variants}"));
    command
}

fn compare(
    program: &Path,
    (device, cores): (&str, u32),
    (variants, seeds): (u32, Range<u32>),
    expected: &str,
) -> io::Result<Vec<Failure>> {
    let run = |seed: Option<u32>| {
        let settings = [("ACC_DEVICE_TYPE", device), ("GW_CHAIN_CELLS", "1"), ("ACC_NUM_CORES", &cores.to_string())];
        runner(program, variants).args(seed.map(|seed| seed.to_string())).envs(settings).output()
    };
    let fault = |output: &Output, expected: &str| {
        let printed = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            return Some(complaint(output));
        }
        let differs = printed.lines().zip(expected.lines()).find(|(a, b)| a != b);
        let (got, wanted) = differs.unwrap_or((printed.trim(), expected.trim()));
        (got != wanted).then(|| format!("printed `{got}`, not `{wanted}`"))
    };
    let failure = |seeds, message| Failure { seeds, stage: device.to_owned(), message };

    let Some(message) = fault(&run(None)?, expected) else { return Ok(Vec::new()) };
    // One crash hides the programs after it, so each gets a run of its own.
    let mut failures = Vec::new();
    for (place, seed) in seeds.clone().enumerate() {
        let lines = expected.lines().skip(place).step_by(seeds.len()).join("\n");
        failures.extend(fault(&run(Some(seed))?, &lines).map(|message| failure(seed..seed + 1, message)));
    }
    Ok(if failures.is_empty() { vec![failure(seeds, message)] } else { failures })
}
