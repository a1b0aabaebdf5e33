//! The command lines of Clang and Flang.

use crate::flags::{Options, SourceForm};
use crate::source::Source;
use crate::{cuda, macros, mpi, resources, tools};
use anyhow::Result;
use gangway_directives::Language;
use std::path::{Path, PathBuf};
use std::process::Command;

/// nvc's `__builtin_is_device_code()`, which needs no header: `acc_on_device(acc_device_not_host)`.
const IS_DEVICE_CODE: &str =
    "(__extension__({ extern int __gw_on_device(int) __asm__(\"acc_on_device\"); __gw_on_device(3) != 0; }))";

/// Old C that nvc accepts: calls without prototypes, loose pointer types, and variables defined in headers.
const OLD_C: [&str; 7] = [
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
    "-Wno-error=return-mismatch",
    "-fcommon",
];

/// C++ that GCC and nvc++ accept, and that Clang makes an error unless it is told not to.
const LOOSE_CXX: [&str; 7] = [
    "-Wno-error=missing-template-arg-list-after-template-kw",
    "-Wno-error=c++11-narrowing",
    "-Wno-error=register",
    "-Wno-error=reserved-user-defined-literal",
    "-Wno-error=dynamic-exception-spec",
    "-Wno-error=elaborated-enum-base",
    "-Wno-error=invalid-constexpr",
];

/// Clang keeps quiet about these inside macros, and marked text no longer shows what came from a macro.
const EXPANDED_MACRO_WARNINGS: [&str; 6] = [
    "-Wno-parentheses-equality",
    "-Wno-self-assign",
    "-Wno-tautological-compare",
    "-Wno-unused-value",
    "-Wno-constant-logical-operand",
    "-Wno-gnu-line-marker",
];

// Lift needs IR that no pass has touched, yet with the alias facts of `-O2` and with full debug information.
const RAW_CLANG_IR: [&str; 5] = ["-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fstandalone-debug"];
const RAW_FLANG_IR: [&str; 3] = ["-O2", "-g", "-fno-version-loops-for-stride"];
pub const NO_FLANG_PASSES: [&str; 4] = ["-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false"];

const INCLUDE_LINES: [&str; 2] = ["-Xflang", "-fpreprocess-include-lines"];

/// Rewritten text is preprocessed already, and has a whole statement on each line.
const REWRITTEN_FORTRAN: [&str; 4] = ["-ffixed-line-length=none", "-x", "f95", "-nocpp"];

/// The host compiler of one source file.
pub struct Host<'a> {
    options: &'a Options,
    source: Source<'a>,
    /// What the preprocessor reads in place of the source.
    pub copy: Option<PathBuf>,
    compiler: PathBuf,
    /// The folders given with `-I`, in order.
    includes: Vec<PathBuf>,
    /// Those given with `-isystem`. Flang has no such flag.
    system_includes: Vec<PathBuf>,
    /// For a machine with no CUDA toolkit.
    stand_in_headers: PathBuf,
}

impl<'a> Host<'a> {
    pub fn new(options: &'a Options, source: Source<'a>) -> Result<Self> {
        let compiler = tools::host_compiler(source.language)?;
        let mut includes = options.host.include_directories.clone();
        let mut system_includes = options.host.system_include_directories.clone();
        system_includes.push(resources::headers()?);
        if source.language == Language::Cxx && options.directives.do_concurrent {
            system_includes.push(resources::headers()?.join("stdpar"));
        }
        if source.language == Language::Fortran {
            includes.append(&mut system_includes);
            includes.splice(0..0, mpi::fortran_headers(&includes)?);
            // Before Gangway's modules, since many programs bring their own `nvtx`.
            includes.extend(options.host.module_directory.clone());
            // Marked text is compiled from elsewhere, and must find the modules that the source would.
            includes.extend(source.path.parent().filter(|folder| *folder != Path::new("")).map(Path::to_path_buf));
            includes.extend([resources::fortran_modules()?, resources::fortran_sources()?]);
            includes.push(resources::place_of_cuda_modules()?);
            // Flang looks there for `omp_lib.mod`, but not for `omp_lib.h`.
            includes.push(resources::openmp_header(&compiler)?);
        }
        Ok(Self {
            options,
            source,
            copy: None,
            compiler,
            includes,
            system_includes,
            stand_in_headers: resources::headers()?.join("stand-ins"),
        })
    }

    pub fn preprocessing(mut self, copy: Option<PathBuf>) -> Self {
        // Included files are first looked for beside the source.
        self.includes.splice(0..0, copy.as_ref().map(|_| Path::new(".").join(self.source.path).with_file_name("")));
        Self { copy, ..self }
    }

    /// The file that Flang would read for `use name`. If that is one of Gangway's for CUDA, it is made now.
    pub fn find_module(&self, name: &str) -> Option<PathBuf> {
        let (file, folders) = (format!("{name}.mod"), self.includes.iter().map(PathBuf::as_path));
        let found = [Path::new(".")].into_iter().chain(folders).map(|it| it.join(&file)).find(|it| it.is_file());
        let is_ours = |found: &PathBuf| resources::place_of_cuda_modules().is_ok_and(|it| found.starts_with(it));
        if !(found.as_ref().is_none_or(is_ours) && resources::is_cuda_module(name)) {
            return found;
        }
        // Flang goes on to say that the module is missing.
        resources::cuda_modules().inspect_err(|error| eprintln!("{error:#}")).ok().map(|folder| folder.join(file))
    }

    /// Whether Flang may find a module that [`Self::find_module`] does not.
    pub fn may_be_intrinsic(&self, name: &str) -> bool {
        let mut flags = self.options.host.fortran.iter().chain(&self.options.host.all);
        let file = tools::include_directory(&self.compiler).map(|folder| folder.join(format!("flang/{name}.mod")));
        file.is_ok_and(|file| file.is_file() || !file.with_file_name("iso_c_binding.mod").is_file())
            || flags.any(|flag| flag == "-Xflang" || flag.starts_with("-fintrinsic-modules-path"))
    }

    pub fn add_includes(&mut self, folders: impl Iterator<Item = PathBuf>) {
        self.includes.extend(folders);
    }

    /// Preprocesses the user's file, keeping directives and included files.
    pub fn preprocess(&self) -> Command {
        let mut command = self.source_flags();
        if self.source.is_cuda_fortran(self.options) {
            // Flang would otherwise drop CUDA's lines as comments.
            command.args(["--offload-host-only", "-x", "cuda"]);
        }
        command.arg("-E").arg(self.copy.as_deref().unwrap_or(self.source.path));
        if self.source.language == Language::Fortran {
            command.args(INCLUDE_LINES);
            command.args(self.options.directives.openacc.then_some("-fopenacc"));
        }
        command
    }

    /// Likewise for `-E`, whose text may be compiled with other flags. Flang keeps every kind of directive only if it
    /// is asked for none.
    pub fn preprocess_for_later(&self) -> Command {
        if self.source.language != Language::Fortran {
            return self.preprocess();
        }
        let mut command = self.source_flags();
        command.args(self.options.host_openmp.then_some(["-fno-openmp", macros::OPENMP_MACRO]).into_iter().flatten());
        command.arg("-E").arg(self.copy.as_deref().unwrap_or(self.source.path)).args(INCLUDE_LINES);
        command
    }

    /// Reads the user's file, ignoring its directives. The caller says what to make of it.
    pub fn compile_source(&self) -> Command {
        let mut command = self.source_flags();
        command.arg(self.source.path);
        command
    }

    fn source_flags(&self) -> Command {
        let (options, mut command) = (self.options, self.optimising());
        command.args(macros::flags(options));
        command.args(self.source.is_cuda_fortran(options).then_some("-D_CUDA=1"));
        let defines_restrict = options.host.macros.iter().any(|flag| flag.starts_with("-Drestrict"));
        match self.source.language {
            _ if self.source.is_assembly => &mut command,
            Language::C => command.args(["-x", "c"]),
            Language::Cxx if options.no_restrict_keyword || defines_restrict => command.args(["-x", "c++"]),
            Language::Cxx => command.args(["-x", "c++", "-Drestrict=__restrict", "-Wno-macro-redefined"]),
            Language::Fortran if self.source.has_macros(options) => command.args(["-x", "f95-cpp-input", "-cpp"]),
            Language::Fortran => command.args(["-x", "f95", "-nocpp"]),
        };
        if self.source.language != Language::Fortran {
            let is_device_code = if options.honours_directives() { IS_DEVICE_CODE } else { "0" };
            command.arg(format!("-D__builtin_is_device_code()={is_device_code}"));
            command.args(&options.host.c_preprocessor);
            // Last of all, since a toolkit's folder may be the system's own.
            let uses_cuda = options.honours_directives() || !options.cuda_libraries.is_empty();
            for directory in uses_cuda.then(cuda::include_directories).unwrap_or_default() {
                command.arg("-idirafter").arg(directory);
            }
            command.arg("-idirafter").arg(&self.stand_in_headers);
        }
        // Flang expands macros in all CUDA Fortran.
        if !self.source.is_cuda_fortran(options) || self.source.has_macros(options) {
            command.args(&options.host.macros);
        }
        command
    }

    /// Reads repaired Fortran, or bitcode, in place of the user's file.
    pub fn compile_instead(&self, file: &Path, is_bitcode: bool) -> Command {
        let mut command = self.optimising();
        command.args(if is_bitcode { &["-x", "ir"][..] } else { &REWRITTEN_FORTRAN }).arg(file);
        command
    }

    /// Makes a command print the unoptimised bitcode that Lift reads.
    pub fn ask_for_raw_ir(&self, command: &mut Command) {
        match self.source.language {
            Language::Fortran => command.args(RAW_FLANG_IR).args(NO_FLANG_PASSES),
            Language::C | Language::Cxx => command.args(RAW_CLANG_IR),
        };
        command.args(["-c", "-emit-llvm", "-o", "-"]);
    }

    /// Prints the unoptimised bitcode of the marked text in the file `marked`.
    pub fn compile_marked(&self, marked: &Path) -> Command {
        let mut command = self.command();
        self.ask_for_raw_ir(&mut command);
        match self.source.language {
            Language::C => command.args(EXPANDED_MACRO_WARNINGS).args(["-x", "cpp-output"]),
            Language::Cxx => command.args(EXPANDED_MACRO_WARNINGS).args(["-x", "c++-cpp-output"]),
            Language::Fortran => command.args(REWRITTEN_FORTRAN),
        };
        command.arg(marked);
        command
    }

    fn optimising(&self) -> Command {
        let mut command = self.command();
        // Flang has only the numbered levels.
        let level = match self.source.language {
            Language::Fortran => self.options.optimisation_level().to_string(),
            Language::C | Language::Cxx => self.options.optimisation().into(),
        };
        command.arg(format!("-O{level}")).args(self.options.debug.then_some("-g"));
        command
    }

    fn command(&self) -> Command {
        let (options, flags) = (self.options, &self.options.host);
        let mut command = Command::new(&self.compiler);
        command.args(["-Qunused-arguments", "-fPIC"]).args(options.host_openmp.then_some("-fopenmp"));
        command.arg(format!("-march={}", options.processor.as_deref().unwrap_or("native")));
        if self.source.language != Language::Fortran && !options.fuses_on_host() {
            command.arg("-ffp-contract=off");
        }
        if self.source.language != Language::Fortran && options.checks_bounds {
            command.args(["-fsanitize=array-bounds", "-fno-sanitize-recover=array-bounds"]);
        }
        match self.source.language {
            Language::C => command.arg("-fno-math-errno").args(OLD_C).args(&flags.c).args(&flags.c_and_cxx),
            Language::Cxx => {
                let dialect = if options.gnu_extensions { "gnu" } else { "c" };
                command.args(options.cxx_standard.iter().map(|year| format!("-std={dialect}++{year}")));
                command.arg("-fno-math-errno").args(LOOSE_CXX).args(&flags.cxx).args(&flags.c_and_cxx)
            }
            Language::Fortran => {
                let form = if self.source.form(options) == SourceForm::Fixed { "-ffixed-form" } else { "-ffree-form" };
                if let Some(directory) = &flags.module_directory {
                    command.arg("-module-dir").arg(directory);
                }
                command.args(options.host_openmp.then_some(tools::FLANG_OPENMP));
                // Each call of `MPI_Bcast` with another type would draw one.
                command.arg("-Wno-incompatible-implicit-interfaces");
                // Flang would then warn of `numeric_storage_size` at every use of `iso_fortran_env`.
                let has_wide_kinds = options.last_host_flag(&["-fdefault-real-8", "-fdefault-integer-8"]).is_some();
                command.args(has_wide_kinds.then_some("-Wno-folding-value-checks")).arg(form).args(&flags.fortran)
            }
        };
        for (flag, directories) in [("-I", &self.includes), ("-isystem", &self.system_includes)] {
            for directory in directories {
                command.arg(flag).arg(directory);
            }
        }
        command.args(options.relaxation.flags(self.source.language)).args(&flags.all);
        command
    }
}
