//! The link step: finish device code that spans files, then let the host compiler link it all with the runtime.

use crate::driver::Session;
use crate::flags::{Input, Options};
use crate::{chains, clocks, cuda, imports, mpi, pipeline, resources, shims, tools};
use anyhow::Result;
use gangway_directives::Language;
use gangway_link::Symbols;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The starts of the host compilers' flags that also choose libraries.
const FLAGS_THAT_LINK: [&str; 8] =
    ["-fsanitize", "-fprofile", "--coverage", "-pg", "-pthread", "-stdlib=", "--sysroot", "--gcc-"];

const NVTX_LIBRARIES: [&str; 2] = ["nvToolsExt", "nvhpcwrapnvtx"];

/// nvc finds these with no `-L`.
const TOOLKIT_LIBRARIES: [&str; 6] = ["cudart", "cublas", "cufft", "curand", "cusparse", "cusolver"];

/// The runtime looks for this function of `acc_prof.h` in the program.
const PROFILING_HOOK: &str = "acc_register_library";

/// `languages` are those whose runtimes the program needs.
pub fn link(session: &Session, inputs: &[Input], languages: &[Language], output: &Path) -> Result<()> {
    let options = session.options;
    let has_fortran = options.fortran_libraries || languages.contains(&Language::Fortran);
    let has_cxx = options.cxx_libraries || languages.contains(&Language::Cxx);
    // Flang's own driver refuses common link flags, such as `-s` and `-z`, so Clang links Fortran too.
    let compiler = tools::host_compiler(if has_cxx { Language::Cxx } else { Language::C })?;
    let mut command = Command::new(&compiler);
    command.arg("-Qunused-arguments").args(options.verbose.then_some("-v"));
    command.args(options.host.all.iter().filter(|flag| FLAGS_THAT_LINK.iter().any(|start| flag.starts_with(start))));
    command.arg("-o").arg(output);
    for directory in &options.library_directories {
        command.arg(flag_with("-L", directory));
    }
    if options.relocatable {
        return session.runner.run(command.arg("-r").args(inputs.iter().map(argument)));
    }

    command.args(options.shared.then_some("-shared")).args(options.host_openmp.then_some("-fopenmp"));
    if options.host.all.iter().any(|flag| ["-mcmodel=medium", "-mcmodel=large"].contains(&flag.as_str())) {
        // LLVM puts a large COMMON among the small data, which the linker then takes to be within 2 GiB of the code.
        command.arg("-Wl,--no-relax");
    }
    let inputs = &imports::link(session, inputs)?;
    let files = objects_and_archives(options, inputs);
    let resolved = gangway_link::resolve(&files, &session.device_settings);
    if let Some(images) = session.reporter.check(resolved)? {
        let file = session.scratch.join("images.o");
        pipeline::write(&file, &images)?;
        command.arg(file);
    }
    let symbols = Symbols::of(&files);
    let wrappers = mpi::wrappers(options, &symbols).unwrap_or_else(|error| {
        session.reporter.warn(&format!("device pointers in MPI calls will need a GPU-aware library: {error:#}"));
        Vec::new()
    });
    shims::add(&mut command, &[shims::heap(options.runtime_options, &symbols)?, wrappers].concat());
    shims::add(&mut command, &shims::cuda_launch(&symbols)?);
    let chains = chains::link(session, &files)?;
    shims::add(command.args(&chains), &clocks::wrappers(options, &symbols, !chains.is_empty())?);
    if symbols.defined.contains(PROFILING_HOOK) {
        command.arg(format!("-Wl,--export-dynamic-symbol={PROFILING_HOOK}"));
    }
    command.args(shims::faults(&symbols)?);
    let nvtx = shims::nvtx(&symbols)?;
    let is_from_toolkit = |name: &&str| {
        options.inputs.contains(&Input::Library((*name).into()))
            && [*name, &format!(":lib{name}.so")].iter().all(|file| find_library(options, file).is_none())
    };
    let from_toolkit: Vec<&str> = TOOLKIT_LIBRARIES.into_iter().filter(is_from_toolkit).collect();
    let replaced: Vec<&str> = from_toolkit.iter().chain(nvtx.iter().flat_map(|_| &NVTX_LIBRARIES)).copied().collect();
    let is_replaced = |input: &&Input| matches!(input, Input::Library(name) if replaced.contains(&&**name));
    command.args(nvtx.iter().flatten()).args(inputs.iter().filter(|input| !is_replaced(input)).map(argument));
    command.arg("-Wl,--as-needed");
    if has_fortran {
        command.args(resources::cuda_objects(&symbols)?);
        command.arg(flag_with("-L", &resources::fortran_modules()?)).arg(format!("-l{}", resources::MODULES_LIBRARY));
        command.args(["-lflang_rt.runtime", "-latomic"]);
    }
    if symbols.undefined.iter().any(|name| name.starts_with("_gfortran_")) {
        command.arg("-lgfortran");
    }
    let cuda_libraries: Vec<&str> = options.cuda_libraries.iter().map(String::as_str).chain(from_toolkit).collect();
    let not_found = add_cuda_libraries(&mut command, &cuda_libraries, &symbols);
    add_libraries(&mut command, options, &compiler)?;
    session.runner.run(&mut command).inspect_err(|_| {
        if !not_found.is_empty() {
            let names = not_found.join(", ");
            session.reporter.warn(&format!("no CUDA toolkit with {names} was found; set CUDA_HOME to its folder"));
        }
    })
}

/// Gives those that are left for the linker to find. One that is neither found nor called is left out.
fn add_cuda_libraries<'a>(command: &mut Command, libraries: &[&'a str], program: &Symbols) -> Vec<&'a str> {
    let mut not_found = Vec::new();
    for &library in libraries {
        let start = match library {
            "cudart" => "cuda",
            "cufftw" => "fftw",
            "nvblas" => "",
            other => other,
        };
        match cuda::library_directory(library) {
            Some(directory) => add_shared_directory(command, &directory),
            None if program.undefined.iter().any(|name| name.trim_start_matches('_').starts_with(start)) => {
                not_found.push(library)
            }
            None => continue,
        }
        command.arg(format!("-l{library}"));
    }
    // The objects that nvcc makes are C++.
    command.args((!libraries.is_empty()).then_some("-lstdc++"));
    not_found
}

/// Each is linked only if the program uses it, so a link needs no `-acc`, and plain programs gain no dependency.
fn add_libraries(command: &mut Command, options: &Options, compiler: &Path) -> Result<()> {
    let is_static = options.inputs.contains(&Input::LinkerFlag("-static".into()));
    if !is_static {
        // A program that is moved to another machine finds a copy of the runtime beside itself.
        add_shared_directory(command, &resources::runtime()?);
        command.args(["-Wl,-rpath,$ORIGIN", &format!("-l{}", resources::RUNTIME_LIBRARY)]);
    }
    // nvc lets programs call `omp_get_wtime` without `-mp`, and the maths library without `-lm`.
    let llvm_libraries = tools::library_directory(compiler).filter(|folder| folder.join("libomp.so").exists());
    if let Some(directory) = llvm_libraries.filter(|_| !is_static) {
        command.arg(flag_with("-L", &directory)).arg("-lomp");
    }
    command.arg("-lm");
    Ok(())
}

fn add_shared_directory(command: &mut Command, directory: &Path) {
    command.arg(flag_with("-L", directory)).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(directory);
}

fn flag_with(flag: &str, path: &Path) -> String {
    format!("{flag}{}", path.display())
}

fn argument(input: &Input) -> String {
    match input {
        Input::File(path, _) => path.display().to_string(),
        Input::Library(name) => format!("-l{name}"),
        Input::LinkerFlag(flag) => flag.clone(),
    }
}

/// The file that the linker reads for an input, if that may be an object or an archive.
pub fn named_file(options: &Options, input: &Input) -> Option<PathBuf> {
    match input {
        Input::File(path, _) => Some(path.clone()),
        Input::Library(name) if find_library(options, &format!(":lib{name}.so")).is_none() => {
            find_library(options, name)
        }
        _ => None,
    }
}

/// Where `-l` finds an archive, or a file whose name follows a colon.
fn find_library(options: &Options, name: &str) -> Option<PathBuf> {
    let from_environment = std::env::var_os("LIBRARY_PATH").unwrap_or_default();
    let others = std::env::split_paths(&from_environment).chain(["/usr/local/lib".into()]);
    let file = name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from);
    options.library_directories.iter().cloned().chain(others).map(|it| it.join(&file)).find(|path| path.is_file())
}

/// The files that may carry device code: those named, also inside `-Wl,`, and the archives that `-l` may mean.
pub fn objects_and_archives(options: &Options, inputs: &[Input]) -> Vec<PathBuf> {
    let archive = |name: &str| find_library(options, name);
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::File(path, _) => files.push(path.clone()),
            Input::Library(name) => files.extend(archive(name)),
            Input::LinkerFlag(flag) => files.extend(flag.split(',').filter_map(|word| match word.strip_prefix("-l") {
                Some(name) => archive(name),
                None => (word.ends_with(".a") || word.ends_with(".o")).then(|| word.into()),
            })),
        }
    }
    files
}
