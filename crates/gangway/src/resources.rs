//! What programs are built with: headers, Fortran modules and the runtime.

use crate::tools::{self, Runner};
use crate::{cache, cublas, libraries, pipeline};
use anyhow::{Context, Result, bail, ensure};
use gangway_directives::Language;
use gangway_gfortran::DESCRIPTORS_SOURCE;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

// `FILES`, by their paths in the repository, and `FILES_HASH`.
include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub const RUNTIME_LIBRARY: &str = "gangway_rt";
/// The procedures and type descriptions of the Fortran modules, in [`fortran_modules`].
pub const MODULES_LIBRARY: &str = "gangway_fortran";

const CUDA_INTRINSICS: &str = include_str!("../../../devlib/cuda_fortran.c");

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
    let is_module = |name: &&str| name.starts_with("fortran/") && name.to_lowercase().ends_with(".f90");
    let sources = unpacked()?;
    let written: Vec<_> = libraries::modules().chain([("cublas", cublas::modules())]).collect();
    cache::folder("modules", (FILES_HASH, &written, DESCRIPTORS_SOURCE, CUDA_INTRINSICS, cache::identity(&flang)), |folder| {
        let file = |name: &str| folder.join(name).with_extension("f90");
        written.iter().try_for_each(|(name, text)| fs::write(file(name), text))?;
        let written = written.iter().map(|(name, _)| file(name));
        let modules = FILES.iter().map(|(name, _)| *name).filter(is_module).map(|name| sources.join(name));
        let mut objects = compile_modules(&flang, modules.chain(written).collect(), folder)?;
        objects.push(compile_c(&flang, ("descriptors.c", DESCRIPTORS_SOURCE), folder)?);
        objects.push(compile_c(&flang, ("cuda_fortran.c", CUDA_INTRINSICS), folder)?);
        let archive = folder.join(format!("lib{MODULES_LIBRARY}.a"));
        Runner::default().run(Command::new("ar").arg("rcs").arg(archive).args(objects))
    })
}

fn compile_c(flang: &Path, (name, text): (&str, &str), folder: &Path) -> Result<PathBuf> {
    let source = folder.join(name);
    fs::write(&source, text)?;
    let mut command = Command::new(tools::host_compiler(Language::C)?);
    command.args(["-c", "-O2", "-fPIC", "-fvisibility=hidden", "-DON_HOST", "-I"]).arg(tools::include_directory(flang)?);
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

/// Compiles in rounds, so that a module may use others whatever their order. Gives the objects.
fn compile_modules(flang: &Path, mut waiting: Vec<PathBuf>, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut objects = Vec::new();
    while !waiting.is_empty() {
        let (round, mut messages) = (std::mem::take(&mut waiting), Vec::new());
        for source in &round {
            let object = folder.join(source.file_name().unwrap_or_default()).with_extension("o");
            let mut command = Command::new(flang);
            command.args(["-c", "-O2", "-fPIC", "-w", "-I.", "-o"]).arg(&object).arg(source).current_dir(folder);
            let output = Runner::default().attempt(&mut command)?;
            if output.status.success() {
                objects.push(object);
            } else {
                waiting.push(source.clone());
                messages.extend(output.stderr);
            }
        }
        if waiting.len() == round.len() {
            bail!(
                "{} cannot compile {}:\n{}",
                flang.display(),
                waiting[0].display(),
                String::from_utf8_lossy(&messages)
            );
        }
    }
    Ok(objects)
}
