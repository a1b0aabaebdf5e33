//! C files that stand between a program and its libraries. They are compiled on the user's machine, against its
//! headers, and the linker's `--wrap` sends the program's calls to them.

use crate::driver::Session;
use crate::flags::{Goal, Options};
use crate::tools::{self, Runner};
use crate::{cache, pipeline};
use anyhow::{Result, bail};
use gangway_abi::{UnitOptions, VERSION};
use gangway_directives::Language;
use gangway_link::Symbols;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../shims/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &files!(
    "api_only.c",
    "cuda_launch.c",
    "clocks.c",
    "default_units.c",
    "faults.c",
    "heap.h",
    "heap.c",
    "heap_new.c",
    "mpi_staging.h",
    "mpi_staging.c",
    "mpi_wrap.h",
    "mpi_calls.c",
    "mpi_completion.c",
    "nvtx.c",
    "subnormals.c"
);

/// Objects compiled with each option leave its symbol undefined, so that the link needs no flag.
const HEAP_MARKS: [(UnitOptions, &str); 2] =
    [(UnitOptions::MANAGED, "__gw_wants_managed"), (UnitOptions::PINNED, "__gw_wants_pinned")];

/// The object of one of the files. `depends_on` stands for whatever it includes from elsewhere.
pub fn compile(name: &str, flags: &[String], depends_on: impl Hash) -> Result<PathBuf> {
    const OBJECT: &str = "shim.o";
    let clang = tools::host_compiler(Language::C)?;
    let folder = cache::folder("shim", (FILES, name, flags, depends_on, cache::identity(&clang)), |folder| {
        FILES.iter().try_for_each(|(name, text)| pipeline::write(&folder.join(name), text.as_bytes()))?;
        let mut command = Command::new(&clang);
        command.args(["-c", "-O2", "-fPIC", "-fno-builtin", "-w"]).args(flags);
        let output = Runner::default().attempt(command.arg("-o").arg(folder.join(OBJECT)).arg(folder.join(name)))?;
        if !output.status.success() {
            bail!("cannot compile {name}:\n{}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(())
    })?;
    Ok(folder.join(OBJECT))
}

/// Adds the objects to a link, with a `--wrap` for each function that they wrap.
pub fn add(command: &mut Command, objects: &[PathBuf]) {
    let symbols = Symbols::of(objects);
    let wrapped = symbols.defined.iter().filter_map(|name| name.strip_prefix("__wrap_"));
    command.args(objects).args(wrapped.map(|name| format!("-Wl,--wrap={name}")));
}

/// For an object with no directives that calls the API: what tells the runtime the devices that it was compiled for.
pub fn registration(options: &Options, object: &Path) -> Result<Option<PathBuf>> {
    let is_api = |name: &String| {
        name.contains("acc_")
            || name.starts_with("omp_target_")
            || ["_device", "__gw_cuda_", "_QMcudafor"].iter().any(|it| name.contains(it))
    };
    let bits = (options.runtime_options | UnitOptions::API_ONLY).bits();
    let flags =
        [format!("-DVERSION={VERSION}"), format!("-DDEVICES={}", options.devices()), format!("-DOPTIONS={bits}")];
    Symbols::of(&[object]).undefined.iter().any(is_api).then(|| compile("api_only.c", &flags, ())).transpose()
}

/// The flags with which `ld -r` marks an object.
pub fn heap_marks(options: UnitOptions) -> impl Iterator<Item = String> {
    HEAP_MARKS.into_iter().filter(move |&(bit, _)| options.contains(bit)).map(|(_, mark)| format!("--undefined={mark}"))
}

/// What a program needs for `-gpu=managed` or `-gpu=pinned`, given at the link or to any file with kernels.
pub fn heap(options: UnitOptions, program: &Symbols) -> Result<Vec<PathBuf>> {
    let is_asked_for = |&(bit, mark): &(UnitOptions, &str)| options.contains(bit) || program.undefined.contains(mark);
    // CUDA Fortran places its data itself, and needs only `free`.
    let places_data =
        || program.undefined.iter().any(|name| name.starts_with("__gw_cuda_") || name.starts_with("_QMcudafor"));
    let option = HEAP_MARKS.into_iter().find(is_asked_for).map(|(option, _)| option);
    let Some(option) = option.or_else(|| places_data().then(UnitOptions::empty)) else { return Ok(Vec::new()) };
    // A program's own `operator new` stays, and gets the heap through `malloc`.
    let is_new = |name: &String| (name.starts_with("_Znwm") || name.starts_with("_Znam")) && !name.ends_with("Pv");
    let wraps_new = program.undefined.iter().any(is_new) && !program.defined.iter().any(is_new);
    let names = std::iter::once("heap.c").chain(wraps_new.then_some("heap_new.c"));
    names.map(|name| compile(name, &[format!("-DOPTIONS={}", option.bits())], ())).collect()
}

/// What stands in for NVTX's library, or None if the program needs more of that than its ranges.
pub fn nvtx(program: &Symbols) -> Result<Option<Vec<PathBuf>>> {
    let missing: Vec<&String> =
        program.undefined.difference(&program.defined).filter(|name| name.starts_with("nvtx")).collect();
    if missing.iter().any(|name| !["nvtxRangePushA", "nvtxRangePushEx", "nvtxRangePop"].contains(&name.as_str())) {
        return Ok(None);
    }
    missing.first().map(|_| compile("nvtx.c", &[], ())).into_iter().collect::<Result<_>>().map(Some)
}

/// What reports the faults that `-Mbounds` and `-Ktrap` find on the host, so that the link needs neither flag.
pub fn faults(program: &Symbols) -> Result<Option<PathBuf>> {
    let is_report = |name: &String| name.starts_with("__gw_fault_") || name == "__ubsan_handle_out_of_bounds_abort";
    program.undefined.iter().any(is_report).then(|| compile("faults.c", &[], ())).transpose()
}

/// What lets CUDA Fortran launch a kernel that nvcc compiled.
pub fn cuda_launch(program: &Symbols) -> Result<Vec<PathBuf>> {
    let has_both =
        ["__gw_cuda_configure", "__cudaPopCallConfiguration"].iter().all(|it| program.undefined.contains(*it));
    has_both.then(|| compile("cuda_launch.c", &[], ())).into_iter().collect()
}

/// The bits of the processor's control register that the flags set.
pub fn subnormal_mode(options: &Options) -> u32 {
    u32::from(options.flushes_results) << 15 | u32::from(options.flushes_operands) << 6
}

/// As with nvc, `-Mflushz` and `-Mdaz` act where the main program is compiled with them.
pub fn choose_subnormals(session: &Session, bits: u32, object: &Path, folder: &Path) -> Result<()> {
    if bits == 0 || session.options.goal < Goal::Object || !Symbols::of(&[object]).defined.contains("main") {
        return Ok(());
    }
    join(session, object, &compile("subnormals.c", &[format!("-DBITS={bits}")], ())?, folder)
}

/// `-Mdefaultunit`, for an object that opens files.
pub fn guard_default_units(session: &Session, object: &Path, folder: &Path) -> Result<()> {
    let opens = || Symbols::of(&[object]).undefined.contains("_FortranAioBeginOpenUnit");
    if !session.options.keeps_default_units || session.options.goal < Goal::Object || !opens() {
        return Ok(());
    }
    join(session, object, &compile("default_units.c", &[], ())?, folder)
}

/// Makes a shim a part of an object, whose calls then go to its wrappers.
pub fn join(session: &Session, object: &Path, shim: &Path, folder: &Path) -> Result<()> {
    let part = folder.join("own.part");
    std::fs::copy(object, &part)?;
    let symbols = Symbols::of(&[shim]);
    let wraps = symbols.defined.iter().filter_map(|name| Some(format!("--wrap={}", name.strip_prefix("__wrap_")?)));
    session.runner.run(Command::new("ld").args(wraps).args(["-r", "-o"]).args([object, &part, shim]))
}
