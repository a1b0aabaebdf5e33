//! Makes the system's MPI serve: headers that Flang can read, and wrappers that take device pointers.

use crate::flags::{Input, Options};
use crate::{cache, shims};
use anyhow::{Context, Result};
use gangway_link::Symbols;
use std::fs;
use std::path::{Path, PathBuf};

const SYSTEM_LIBRARIES: [&str; 4] = ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/// The objects that stage and time MPI calls, for a program that uses both MPI and OpenACC.
pub fn wrappers(options: &Options, program: &Symbols) -> Result<Vec<PathBuf>> {
    let calls = |start: &str| program.undefined.iter().any(|name| name.starts_with(start));
    // A serial build's stand-in for MPI has too little of it.
    let defines = |name: &str| program.defined.contains(name);
    let has_stubs = (defines("MPI_Comm_rank") || defines("mpi_comm_rank_")) && !defines("PMPI_Comm_rank");
    let uses_mpi = calls("MPI_") || calls("mpi_");
    let libraries = libraries(options);
    if !uses_mpi || has_stubs || libraries.is_empty() || !(calls("__gw_") || calls("acc_")) {
        return Ok(Vec::new());
    }
    let folder = header_folder(options, &libraries).context("cannot find mpi.h; give the link its folder with `-I`")?;
    let is_archive = libraries.iter().all(|(_, file)| file.extension().is_some_and(|suffix| suffix == "a"));
    let compile = |(name, is_large): (&str, bool)| {
        let (large, archive) =
            (format!("-DLARGE={}", u8::from(is_large)), format!("-DARCHIVE={}", u8::from(is_archive)));
        shims::compile(
            name,
            &[format!("-I{}", folder.display()), large, archive],
            cache::identity(&folder.join("mpi.h")),
        )
    };
    [("mpi_calls.c", false), ("mpi_calls.c", true), ("mpi_completion.c", false), ("mpi_staging.c", false)]
        .into_iter()
        .map(compile)
        .collect()
}

/// The name and file of each of MPI's libraries that the link names: `mpi`, `mpi_abi`, `mpi_gnu`, `mpich` and so on.
fn libraries(options: &Options) -> Vec<(&str, PathBuf)> {
    let is_mpi = |name: &&str| *name == "mpi" || name.starts_with("mpi_") || name.starts_with("mpich");
    let from_environment = std::env::var_os("LIBRARY_PATH").unwrap_or_default();
    let mut folders = options.library_directories.clone();
    folders.extend(std::env::split_paths(&from_environment).chain(SYSTEM_LIBRARIES.map(PathBuf::from)));
    let search = |name: &str| {
        let files =
            folders.iter().flat_map(|folder| ["so", "a"].map(|suffix| folder.join(format!("lib{name}.{suffix}"))));
        files.into_iter().find(|file| file.is_file())
    };
    let found = options.inputs.iter().filter_map(|input| match input {
        Input::Library(name) => Some(name.as_str()).filter(is_mpi).and_then(|name| Some((name, search(name)?))),
        Input::File(path, _) => {
            let name = path.file_name()?.to_str()?.strip_prefix("lib")?.split('.').next();
            Some((name.filter(is_mpi)?, path.clone()))
        }
        Input::LinkerFlag(_) => None,
    });
    found.collect()
}

/// CMake gives the link no folder of headers, so the libraries' places must tell.
fn header_folder(options: &Options, libraries: &[(&str, PathBuf)]) -> Option<PathBuf> {
    let named = options.host.include_directories.iter().chain(&options.host.system_include_directories).cloned();
    let beside = libraries
        .iter()
        .filter_map(|(_, file)| file.parent())
        .chain(options.host.include_directories.iter().map(PathBuf::as_path));
    let debian = libraries.iter().map(|(name, _)| Path::new("/usr/include/x86_64-linux-gnu").join(name));
    let mut folders = named.chain(beside.map(|folder| folder.join("../include"))).chain(debian);
    folders.find(|folder| folder.join("mpi.h").is_file())?.canonicalize().ok()
}

/// A folder to search before `includes`, if they hold Open MPI's `mpif.h`. That includes `mpif-sizeof.h`, whose
/// interfaces need `real(16)`, so the folder has the other headers beside an empty one.
pub fn fortran_headers(includes: &[PathBuf]) -> Result<Option<PathBuf>> {
    const SIZES: &str = "mpif-sizeof.h";
    let Some(folder) = includes.iter().find(|folder| folder.join("mpif.h").is_file()) else { return Ok(None) };
    let header = folder.join("mpif.h").canonicalize()?;
    if !header.with_file_name(SIZES).is_file() {
        return Ok(None);
    }
    let fill = |folder: &Path| {
        for entry in fs::read_dir(header.parent().unwrap_or(&header))? {
            let entry = entry?;
            let name = entry.file_name();
            if name.to_string_lossy().starts_with("mpif") && name != SIZES {
                std::os::unix::fs::symlink(entry.path(), folder.join(name))?;
            }
        }
        Ok(fs::write(folder.join(SIZES), "")?)
    };
    cache::folder("mpi", cache::identity(&header), fill).map(Some)
}
