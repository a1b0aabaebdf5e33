//! The macros that say which compiler this is, and what it is building for.

use crate::flags::Options;
use gangway_abi::{UnitOptions, device};

/// OpenACC 3.4.
const OPENACC_MACRO: &str = "-D_OPENACC=202506";

/// As [`crate::tools::FLANG_OPENMP`] defines it.
pub const OPENMP_MACRO: &str = "-D_OPENMP=202011";

/// As [`IDENTITY_MACROS`] have it.
pub const NVC_VERSION: &str = "25.7";

/// Build systems give OpenACC flags only to compilers that they know, and the flags that Gangway takes are nvc's.
const IDENTITY_MACROS: [&str; 9] = [
    "-D__GANGWAY__=1",
    "-D__NVCOMPILER=1",
    "-D__NVCOMPILER_MAJOR__=25",
    "-D__NVCOMPILER_MINOR__=7",
    "-D__NVCOMPILER_PATCHLEVEL__=0",
    "-D__PGI=1",
    "-D__PGIC__=25",
    "-D__PGIC_MINOR__=7",
    "-D__PGIC_PATCHLEVEL__=0",
];

pub fn flags(options: &Options) -> Vec<String> {
    let mut flags = Vec::from(IDENTITY_MACROS.map(String::from));
    if options.directives.openacc {
        // Flang's own older value gives way only to an `-U`.
        flags.extend(["-U_OPENACC", OPENACC_MACRO].map(String::from));
    }
    flags.extend(targets(options).map(|name| format!("-D__NVCOMPILER_{name}=1")));
    flags
}

/// nvc's names for each kind of parallelism on each device, and for the GPU's kind of memory.
fn targets(options: &Options) -> impl Iterator<Item = &'static str> {
    let is_for = |devices: u32| options.devices() & devices != 0;
    let (gpu, cores) = (is_for(device::NVIDIA | device::EMU), is_for(device::MULTICORE));
    let (directives, has) = (options.directives, |bit| options.runtime_options.contains(bit));
    let has_memory = gpu && (options.honours_directives() || options.cuda);
    let names = [
        ("OPENACC_GPU", directives.openacc && gpu),
        ("OPENACC_MULTICORE", directives.openacc && cores),
        ("OPENACC_HOST", directives.openacc && is_for(device::HOST)),
        ("OPENMP_GPU", directives.openmp_target && gpu),
        ("OPENMP_MULTICORE", options.host_openmp),
        ("STDPAR_GPU", directives.do_concurrent && gpu),
        ("STDPAR_MULTICORE", directives.do_concurrent && cores),
        ("GPU_SEPARATE_MEM", has_memory && !has(UnitOptions::MANAGED)),
        ("GPU_MANAGED_MEM", has_memory && has(UnitOptions::MANAGED)),
        ("GPU_UNIFIED_MEM", has_memory && has(UnitOptions::UNIFIED)),
    ];
    names.into_iter().filter_map(|(name, holds)| holds.then_some(name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn macros_follow_the_devices_and_the_memory() {
        let names = |line: &str| {
            let options = crate::flags::parse(shlex::split(line).unwrap(), "").unwrap();
            super::targets(&options).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names("-gpu=managed"), "");
        assert_eq!(names("-acc=multicore,host -mp"), "OPENACC_MULTICORE OPENACC_HOST OPENMP_MULTICORE");
        assert_eq!(names("-acc=emu"), "OPENACC_GPU GPU_SEPARATE_MEM");
        assert_eq!(names("-stdpar=gpu"), "STDPAR_GPU GPU_MANAGED_MEM");
        assert_eq!(names("-mp=gpu -gpu=mem:unified"), "OPENMP_GPU OPENMP_MULTICORE GPU_MANAGED_MEM GPU_UNIFIED_MEM");
    }
}
