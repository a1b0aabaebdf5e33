//! What programs are built with: headers, Fortran modules and the runtime.

use crate::tools::{self, Runner};
use crate::{cache, cublas, libraries, pipeline};
use anyhow::{Context, Result, ensure};
use gangway_directives::Language;
use gangway_gfortran::DESCRIPTORS_SOURCE;
use gangway_link::Symbols;
use std::ffi::OsStr;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

// `FILES`, by their paths in the repository, and `FILES_HASH`.
include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub const RUNTIME_LIBRARY: &str = "gangway_rt";
/// The procedures and type descriptions of the Fortran modules, in [`fortran_modules`].
pub const MODULES_LIBRARY: &str = "gangway_fortran";

const INTRINSICS: (&str, &str) = (
    "cuda_fortran.c",
    concat!(include_str!("../../../devlib/cuda_fortran.c"), include_str!("../../../devlib/cuda_random.c")),
);

fn unpacked() -> Result<PathBuf> {
    cache::folder("files", FILES_HASH, |folder| {
        for (name, bytes) in FILES.iter().filter(|(name, _)| !name.starts_with("lib/")) {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    })
}

pub fn headers() -> Result<PathBuf> {
    Ok(unpacked()?.join("include"))
}

/// Holds the files that Fortran code may `include`.
pub fn fortran_sources() -> Result<PathBuf> {
    Ok(unpacked()?.join("fortran"))
}

/// Holds Flang's `omp_lib.h` alone, since the modules beside that must be found as intrinsic ones.
pub fn openmp_header(flang: &Path) -> Result<PathBuf> {
    let header = tools::include_directory(flang)?.join("flang/omp_lib.h");
    let fill = |folder: &Path| {
        Ok(header.is_file().then(|| fs::copy(&header, folder.join("omp_lib.h"))).transpose().map(drop)?)
    };
    cache::folder("openmp", cache::identity(&header), fill)
}

/// The folder that holds the runtime's shared library.
pub fn runtime() -> Result<PathBuf> {
    let library = format!("lib{RUNTIME_LIBRARY}.so");
    if let Some((_, bytes)) = FILES.iter().find(|(name, _)| name.ends_with(&library)) {
        return cache::lasting_folder("runtime", FILES_HASH, |folder| pipeline::write(&folder.join(&library), bytes));
    }
    let program = std::env::current_exe()?;
    let beside = program.parent().unwrap_or(&program);
    // In a build tree, the copy in `deps` is the one that Cargo always refreshes. A package has `lib` beside `bin`.
    let places = [beside.join("deps"), beside.into(), beside.with_file_name("lib")];
    let found = places.into_iter().find(|place| place.join(&library).is_file());
    found.with_context(|| format!("cannot find {library} beside {}: build or install Gangway again", program.display()))
}

/// The folder of compiled modules. Module files belong to one Flang, so they are compiled on the user's machine.
pub fn fortran_modules() -> Result<PathBuf> {
    let flang = tools::host_compiler(Language::Fortran)?;
    cache::folder("modules", (FILES_HASH, DESCRIPTORS_SOURCE, cache::identity(&flang)), |folder| {
        let sources = MODULE_SOURCES.iter().filter(|(name, _)| !is_for_cuda(name));
        let files = compile_modules(&flang, sources.collect(), &["-c", "-O2", "-fPIC"].map(OsStr::new), folder)?;
        let objects = files.into_iter().map(|file| file.with_extension("o"));
        let descriptors = compile_c(&flang, ("descriptors.c", DESCRIPTORS_SOURCE), folder)?;
        let archive = folder.join(format!("lib{MODULES_LIBRARY}.a"));
        Runner::default().run(Command::new("ar").arg("rcs").arg(archive).args(objects).arg(descriptors))
    })
}

const CUDA_MODULES: &str = "cuda-modules";

fn cuda_modules_key() -> Result<impl Hash> {
    static SOURCES: LazyLock<String> = LazyLock::new(|| cache::hash(&*MODULE_SOURCES));
    Ok((fortran_modules()?, &*SOURCES))
}

/// Where [`cuda_modules`] puts them.
pub fn place_of_cuda_modules() -> Result<PathBuf> {
    Ok(cache::place(&cache::root()?, CUDA_MODULES, cuda_modules_key()?))
}

/// The folder of the modules of CUDA Fortran and of CUDA's libraries. They take seconds, and few programs use them.
pub fn cuda_modules() -> Result<PathBuf> {
    let (flang, others) = (tools::host_compiler(Language::Fortran)?, fortran_modules()?);
    cache::folder(CUDA_MODULES, cuda_modules_key()?, |folder| {
        let sources = MODULE_SOURCES.iter().filter(|(name, _)| is_for_cuda(name));
        let flags = ["-fsyntax-only".as_ref(), "-I".as_ref(), others.as_os_str()];
        compile_modules(&flang, sources.collect(), &flags, folder).map(drop)
    })
}

pub fn is_cuda_module(name: &str) -> bool {
    MODULE_SOURCES.iter().any(|(file, text)| is_for_cuda(file) && names_after("module ", text).any(|it| it == name))
}

/// The name that follows a keyword, in each line of Gangway's own Fortran that starts with that.
fn names_after<'a>(keyword: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| line.trim_start().strip_prefix(keyword)?.split([',', ' ']).next())
}

/// The file name and the text of each.
static MODULE_SOURCES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let own = FILES.iter().filter_map(|(path, text)| Some((path.strip_prefix("fortran/")?, text)));
    let own = own.filter(|(name, _)| name.to_lowercase().ends_with(".f90"));
    let written = libraries::modules().chain([("cublas", cublas::modules())]);
    own.map(|(name, text)| (name.into(), String::from_utf8_lossy(text).into()))
        .chain(written.map(|(name, text)| (format!("{name}.f90"), text)))
        .collect()
});

fn is_for_cuda(file: &str) -> bool {
    ["cu", "gangway_cu", "nccl", "cooperative_groups", "openacc_curand"].iter().any(|start| file.starts_with(start))
}

/// The object of each of CUDA's modules whose procedures a program may call, and that of the device intrinsics. Each is
/// compiled when a link first needs it.
pub fn cuda_objects(program: &Symbols) -> Result<Vec<PathBuf>> {
    let (flang, modules) = (tools::host_compiler(Language::Fortran)?, fortran_modules()?);
    let mut sources: Vec<String> = MODULE_SOURCES.iter().map(|(name, _)| name.clone()).collect();
    sources.retain(|name| is_for_cuda(name));
    sources.push(INTRINSICS.0.into());
    let (mut objects, mut wanted) = (Vec::new(), program.undefined.clone());
    let defines = |source: &str, symbol: &str| match source.split_once('.') {
        Some((_, "c")) => symbol.starts_with("__gw_cuda_"),
        Some((module, _)) => symbol
            .strip_prefix("_QM")
            .and_then(|it| it.strip_prefix(module))
            .is_some_and(|it| it.starts_with(char::is_uppercase)),
        None => false,
    };
    while let Some(index) = sources.iter().position(|source| wanted.iter().any(|symbol| defines(source, symbol))) {
        let source = sources.swap_remove(index);
        let folder = cache::folder("cuda", (cuda_modules_key()?, &source, INTRINSICS), |folder| {
            if source == INTRINSICS.0 {
                return compile_c(&flang, INTRINSICS, folder).map(drop);
            }
            let (mut command, own) = (Command::new(&flang), cuda_modules()?);
            command.args(["-c", "-O1", "-fPIC", "-w", "-I"]).arg(&modules).arg("-I").arg(&own).arg(own.join(&source));
            Runner::default().run(command.current_dir(folder))
        })?;
        let object = folder.join(source).with_extension("o");
        wanted.extend(Symbols::of(&[&object]).undefined);
        objects.push(object);
    }
    Ok(objects)
}

fn compile_c(flang: &Path, (name, text): (&str, &str), folder: &Path) -> Result<PathBuf> {
    let source = folder.join(name);
    fs::write(&source, text)?;
    let mut command = Command::new(tools::host_compiler(Language::C)?);
    command
        .args(["-c", "-O2", "-fPIC", "-fvisibility=hidden", "-DON_HOST", "-I"])
        .arg(tools::include_directory(flang)?);
    Runner::default().run(command.arg(&source).current_dir(folder))?;
    Ok(source.with_extension("o"))
}

/// Writes the module files of `source`, which has only declarations, into `folder`.
pub fn declare_module<'a>(
    flang: &Path,
    source: &str,
    includes: impl Iterator<Item = &'a Path>,
    folder: &Path,
) -> Result<()> {
    fs::write(folder.join("module.f90"), source)?;
    let mut command = Command::new(flang);
    command.args(["-fsyntax-only", "-w", "module.f90"]).args(includes.flat_map(|each| [Path::new("-I"), each]));
    let output = Runner::default().attempt(command.current_dir(folder))?;
    let first_lines = || String::from_utf8_lossy(&output.stderr).lines().take(8).collect::<Vec<_>>().join("\n");
    ensure!(output.status.success(), first_lines());
    Ok(())
}

/// Writes each source into `folder`, and compiles it after those whose modules it uses. Gives the files.
fn compile_modules(
    flang: &Path,
    mut waiting: Vec<&(String, String)>,
    flags: &[&OsStr],
    folder: &Path,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |(own, text): &&(String, String)| {
            let others = waiting.iter().filter(|(name, _)| name != own);
            let missing = Vec::from_iter(others.flat_map(|(_, text)| names_after("module ", text)));
            !names_after("use ", text).any(|used| missing.contains(&used))
        };
        let (name, text) = waiting.remove(waiting.iter().position(is_ready).unwrap_or(0));
        let file = files.push_mut(folder.join(name));
        fs::write(&file, text)?;
        let mut command = Command::new(flang);
        command.args(flags).args(["-w", "-I.", "-I"]).arg(fortran_sources()?).arg(file).current_dir(folder);
        let output = Runner::default().attempt(&mut command)?;
        let messages = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{} cannot compile {name}:\n{messages}", flang.display());
    }
    Ok(files)
}
