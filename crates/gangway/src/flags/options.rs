//! What a command line asks for, once parsed.

use anyhow::{Result, ensure};
use gangway_abi::{UnitOptions, device};
use gangway_compile::Optimisation;
use gangway_directives::Language;
use std::path::{Path, PathBuf};

/// Where the work stops. Of several, the earliest wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    Help,
    Version,
    Nothing,
    /// A question for the host compiler, such as `-dumpmachine`.
    Query,
    Preprocessed,
    SyntaxCheck,
    Assembly,
    Object,
    #[default]
    Linked,
}

/// A stage that `--emit` can print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dump {
    Marked,
    Regions,
    Plan,
    Llvm,
    Device,
    Ptx,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceForm {
    Free,
    Fixed,
}

/// How far floating-point code may be rewritten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Relaxation {
    #[default]
    None,
    /// Less exact division, roots and maths functions.
    Precision,
    /// Reordering too.
    Order,
}

impl Relaxation {
    /// None promises that there are no NaNs or infinities, which would delete a program's tests for them. Nor that zeros
    /// have no sign, with which LLVM takes `x - x` for zero.
    pub fn flags(self, language: Language) -> Vec<&'static str> {
        let to_front_end = if language == Language::Fortran { "-Xflang" } else { "-Xclang" };
        match self {
            Self::None => Vec::new(),
            Self::Precision => vec!["-fapprox-func", "-freciprocal-math"],
            Self::Order => {
                vec![
                    "-ffast-math",
                    "-fhonor-nans",
                    "-fhonor-infinities",
                    "-fsigned-zeros",
                    to_front_end,
                    "-mreassociate",
                ]
            }
        }
    }
}

/// An argument whose place in the order matters to the linker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A file, with the language that `-x` gave it.
    File(PathBuf, Option<Language>),
    /// `-lNAME`
    Library(String),
    LinkerFlag(String),
}

/// Flags for Clang and Flang, by who gets them.
#[derive(Debug, Default)]
pub struct HostFlags {
    /// Every compile and the link.
    pub all: Vec<String>,
    /// `-D` and `-U`, in every language.
    pub macros: Vec<String>,
    pub include_directories: Vec<PathBuf>,
    pub system_include_directories: Vec<PathBuf>,
    pub c_preprocessor: Vec<String>,
    pub c_and_cxx: Vec<String>,
    pub c: Vec<String>,
    pub cxx: Vec<String>,
    pub fortran: Vec<String>,
    pub module_directory: Option<PathBuf>,
}

/// `-MD` and its kin.
#[derive(Debug, Default)]
pub struct Dependencies {
    /// The flag that asked for a file beside the object: `-MD` or `-MMD`.
    pub beside_object: Option<String>,
    /// The flag that asked for the rule alone: `-M` or `-MM`.
    pub alone: Option<String>,
    pub file: Option<PathBuf>,
    /// Pairs of `-MT` or `-MQ` and a target.
    pub targets: Vec<(&'static str, String)>,
    pub phony: bool,
}

/// The settings of `-gpu=`.
#[derive(Debug, Default)]
pub struct Gpu {
    /// 90 for `cc90`.
    pub architectures: Vec<u32>,
    pub native_architecture: bool,
    pub fast_math: bool,
    pub flushes: bool,
    pub no_fma: bool,
    pub line_info: bool,
    pub max_registers: Option<u32>,
    pub ptx_info: bool,
    pub keep: bool,
    pub separate: bool,
    pub disabled: Vec<Optimisation>,
}

#[derive(Debug, Default)]
pub struct Options {
    pub goal: Goal,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    /// The language of the files that follow, from `-x`.
    pub language: Option<Language>,
    /// `-F`: preprocessed text goes to a file beside the objects.
    pub keeps_preprocessed: bool,
    pub verbose: bool,
    pub dumps: Vec<Dump>,
    pub feedback: bool,
    pub no_warnings: bool,
    pub warnings_are_errors: bool,

    pub directives: gangway_front::Options,
    /// The [`device`] set that was named, if any was.
    pub named_devices: u32,
    /// [`gangway_abi::option`] bits.
    pub runtime_options: UnitOptions,
    pub gpu: Gpu,
    pub host_openmp: bool,
    /// `-target` named a GPU, real or emulated.
    pub targets_gpu: bool,
    /// `-mp=multicore`
    pub openmp_stays_on_host: bool,
    /// `-cuda`, under which all Fortran is CUDA Fortran.
    pub cuda: bool,

    /// What follows `-O`.
    pub optimisation: Option<String>,
    pub host_fma: bool,
    pub relaxation: Relaxation,
    /// `-Mflushz`
    pub flushes_results: bool,
    /// `-Mdaz`
    pub flushes_operands: bool,
    pub debug: bool,
    pub processor: Option<String>,
    pub safe_pointers: bool,
    /// `-Mbounds`
    pub checks_bounds: bool,
    /// `-C`
    pub checks_fortran_bounds: bool,
    /// [`gangway_compile::traps`] bits.
    pub traps: u8,
    pub no_restrict_keyword: bool,
    pub cxx_standard: Option<String>,
    pub gnu_extensions: bool,
    /// `-Mdefaultunit`
    pub keeps_default_units: bool,
    /// `-Mr8intrinsics`
    pub double_intrinsics: bool,
    pub source_form: Option<SourceForm>,
    pub preprocess_fortran: Option<bool>,
    pub host: HostFlags,
    pub dependencies: Dependencies,

    pub library_directories: Vec<PathBuf>,
    /// Libraries of the CUDA toolkit, without `lib`.
    pub cuda_libraries: Vec<String>,
    pub fortran_libraries: bool,
    pub cxx_libraries: bool,
    pub shared: bool,
    /// `-r`
    pub relocatable: bool,

    /// Flags that were accepted and do nothing, for the one warning.
    pub ignored: Vec<String>,
}

impl Options {
    pub fn stop_at(&mut self, goal: Goal) {
        self.goal = self.goal.min(goal);
    }

    pub fn honours_directives(&self) -> bool {
        self.directives.openacc || self.directives.openmp_target || self.directives.do_concurrent
    }

    pub fn is_checked(&self) -> bool {
        self.runtime_options.contains(UnitOptions::SANITIZE)
    }

    /// The checkers report on loops and copies as the source has them, so nothing may merge, move or drop one.
    pub(super) fn prepare_checks(&mut self) -> Result<()> {
        let compares = self.runtime_options.contains(UnitOptions::AUTOCOMPARE);
        ensure!(!(compares && self.is_checked()), "`-fsanitize=acc` and `-gpu=autocompare` need separate builds");
        if self.is_checked() {
            self.directives.openacc |= !self.honours_directives();
            self.named_devices = device::EMU;
        }
        // Production builds ask for traps too, expecting them to cost nothing.
        if self.traps != 0 && self.devices() & device::EMU == 0 {
            self.traps = 0;
            self.ignored.push("-Ktrap (without -acc=emu)".into());
        }
        if compares || self.is_checked() || self.traps != 0 {
            self.gpu.disabled = Optimisation::ALL.into();
        }
        Ok(())
    }

    pub fn devices(&self) -> u32 {
        if self.named_devices != 0 { self.named_devices } else { device::NVIDIA | device::MULTICORE }
    }

    /// Follows `GW_EMU_WARP`, if `emu` is a target. True if the GPU then stops being one.
    pub fn choose_warp(&mut self, lanes: &str) -> anyhow::Result<bool> {
        use gangway_target::gpu::{NARROW_WARP, WIDE_WARP, widen_warps};
        let (devices, lanes) = (self.devices(), lanes.trim());
        if devices & device::EMU == 0 || lanes.is_empty() || lanes.parse() == Ok(NARROW_WARP) {
            return Ok(false);
        }
        anyhow::ensure!(
            lanes.parse() == Ok(WIDE_WARP),
            "GW_EMU_WARP is `{lanes}`, but must be {NARROW_WARP} or {WIDE_WARP}"
        );
        widen_warps();
        self.runtime_options |= UnitOptions::WIDE_WARPS;
        self.named_devices = devices & !device::NVIDIA;
        Ok(devices & device::NVIDIA != 0)
    }

    pub(super) fn choose_openmp_device(&mut self) {
        self.directives.openmp_target |= self.host_openmp && self.targets_gpu && !self.openmp_stays_on_host;
        if self.directives.openmp_target {
            self.runtime_options |= UnitOptions::OPENMP;
        }
    }

    pub(super) fn note_cuda(&mut self) {
        if self.cuda || self.files().any(|(path, _)| crate::source::has_cuda_suffix(path)) {
            self.runtime_options |= UnitOptions::CUDA;
        }
    }

    /// With no directives to place its data, a program would copy its arrays in every call from another file.
    pub(super) fn imply_managed_memory(&mut self) {
        let is_alone = self.directives.do_concurrent && !self.directives.openacc && !self.directives.openmp_target;
        if is_alone && self.may_imply_managed_memory() {
            self.runtime_options |= UnitOptions::MANAGED;
        }
    }

    pub fn may_imply_managed_memory(&self) -> bool {
        !self.gpu.separate
            && !self.runtime_options.intersects(UnitOptions::PINNED | UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE)
            && self.devices() & (device::NVIDIA | device::EMU) != 0
    }

    /// What follows `-O`. As with nvc, `-g` alone turns optimisation off, except where there are directives.
    pub fn optimisation(&self) -> &str {
        let default = if self.debug && !self.honours_directives() { "0" } else { "2" };
        self.optimisation.as_deref().unwrap_or(default)
    }

    /// Whether C and C++ outside kernels may fuse a multiply with an add. As with GCC this takes `-O2`, so that an
    /// ordinary build's serial results do not depend on the processor that it was built on.
    pub fn fuses_on_host(&self) -> bool {
        self.host_fma || (self.optimisation.is_some() && self.optimisation_level() >= 2)
    }

    pub fn optimisation_level(&self) -> u8 {
        match self.optimisation() {
            "g" => 1,
            level => level.parse().unwrap_or(2),
        }
    }

    /// The last of the host compilers' flags that starts in one of these ways.
    pub fn last_host_flag(&self, starts: &[&str]) -> Option<&str> {
        let flags = self.host.fortran.iter().chain(&self.host.all);
        flags.map(String::as_str).rfind(|flag| starts.iter().any(|start| flag.starts_with(start)))
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, Option<Language>)> {
        self.inputs.iter().filter_map(|input| match input {
            Input::File(path, language) => Some((path.as_path(), *language)),
            _ => None,
        })
    }

    /// Takes back flags that earlier ones gave the host compilers.
    pub(super) fn withdraw(&mut self, flags: &[&str]) {
        let HostFlags { c_and_cxx, cxx, fortran, .. } = &mut self.host;
        [c_and_cxx, cxx, fortran].into_iter().for_each(|list| list.retain(|flag| !flags.contains(&flag.as_str())));
    }

    pub fn pass_to_linker(&mut self, flags: &[&str]) {
        self.inputs.extend(flags.iter().map(|&flag| Input::LinkerFlag(flag.into())));
    }
}
