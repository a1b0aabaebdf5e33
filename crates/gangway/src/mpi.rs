//! Makes the system's MPI serve: headers that Flang can read, and wrappers that take device pointers.

use crate::flags::{Input, Options};
use crate::{cache, shims};
use anyhow::{Context, Result};
use gangway_link::Symbols;
use std::fs;
use std::path::{Path, PathBuf};

/// The objects that stage and time MPI calls, for a program that uses both MPI and OpenACC.
pub fn wrappers(options: &Options, program: &Symbols) -> Result<Vec<PathBuf>> {
    let calls = |start: &str| program.undefined.iter().any(|name| name.starts_with(start));
    let (from_c, from_fortran) = (calls("MPI_"), calls("mpi_"));
    // A serial build's stand-in for MPI has too little of it.
    let defines = |name: &str| program.defined.contains(name);
    let has_stubs = (defines("MPI_Comm_rank") || defines("mpi_comm_rank_")) && !defines("PMPI_Comm_rank");
    let libraries = library_folders(options);
    if !(from_c || from_fortran) || has_stubs || libraries.is_empty() || !(calls("__gw_") || calls("acc_")) {
        return Ok(Vec::new());
    }
    let named = options.host.include_directories.iter().chain(&options.host.system_include_directories).cloned();
    let beside = libraries.iter().chain(&options.host.include_directories).map(|folder| folder.join("../include"));
    let folder = named.chain(beside).find(|folder| folder.join("mpi.h").is_file());
    let folder = folder.context("cannot find mpi.h; give the link its folder with `-I`")?.canonicalize()?;
    let header = folder.join("mpi.h");
    let compile = |name: &str, is_fortran: bool| {
        let flags = [format!("-I{}", folder.display()), format!("-DFORTRAN={}", u8::from(is_fortran))];
        shims::compile(name, &flags, cache::identity(&header))
    };
    let languages = [from_c.then_some(false), from_fortran.then_some(true)].into_iter().flatten();
    languages.map(|is_fortran| compile("mpi_calls.c", is_fortran)).chain([compile("mpi_staging.c", false)]).collect()
}

/// Where the link may find MPI's library for C, if it names that.
fn library_folders(options: &Options) -> Vec<PathBuf> {
    let is_mpi = |name: &str| matches!(name, "mpi" | "mpich" | "mpi_cray" | "mpi_ibm" | "mpi_nvidia");
    let folders = |input: &Input| match input {
        Input::Library(name) if is_mpi(name) => [&options.library_directories[..], &["/usr/lib".into()]].concat(),
        Input::File(path, _) => {
            let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix("lib")?.split('.').next());
            path.parent().filter(|_| name.is_some_and(is_mpi)).map(Path::to_path_buf).into_iter().collect()
        }
        _ => Vec::new(),
    };
    options.inputs.iter().flat_map(folders).collect()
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
