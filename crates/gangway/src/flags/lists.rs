//! Flags whose value is a list: `-acc=`, `-gpu=`, `-ta=` and their kin.

use super::{Dump, Options, Use, refusal, unknown};
use anyhow::{Context, Result, bail, ensure};
use gangway_abi::{UnitOptions, device};
use gangway_compile::{Optimisation, traps};

/// The oldest GPUs that kernels run on: they rely on independent thread scheduling.
const OLDEST_ARCHITECTURE: u32 = 70;
const ALL_ARCHITECTURES: [u32; 8] = [70, 75, 80, 86, 89, 90, 100, 120];

pub(super) const DEVICES: [(&str, u32, &str); 4] = [
    ("gpu", device::NVIDIA, "An NVIDIA GPU."),
    ("multicore", device::MULTICORE, "All CPU cores, sharing the host's memory."),
    ("emu", device::EMU, "A strict emulated GPU with separate memory, for testing."),
    ("host", device::HOST, "The calling thread alone."),
];

/// An item of `-gpu=`.
pub(super) struct GpuOption {
    /// A trailing `*` stands for any text, which is passed to `apply`.
    pub spellings: &'static [&'static str],
    pub help: &'static str,
    /// None if the item has no effect.
    apply: Option<Apply>,
}

/// Returns None if the item's value is malformed.
type Apply = fn(&mut Options, &str) -> Option<()>;

const fn item(spellings: &'static [&'static str], help: &'static str, apply: Apply) -> GpuOption {
    GpuOption { spellings, help, apply: Some(apply) }
}

/// An item without a value.
macro_rules! switch {
    ($spellings:expr, $help:expr, |$options:ident| $effect:expr) => {
        item($spellings, $help, |$options, _| {
            $effect;
            Some(())
        })
    };
}

#[rustfmt::skip]
pub(super) const GPU_OPTIONS: &[GpuOption] = &[
    item(&["cc*", "sm_*"], "Add machine code for a compute capability, as in `cc90`. Other GPUs compile the PTX when the program starts.", architecture),
    switch!(&["ccnative"], "Add machine code for this machine's GPUs.", |o| o.gpu.native_architecture = true),
    switch!(&["ccall", "ccall-major"], "Add machine code for every generation from `cc70` to `cc120`.", |o| o.gpu.architectures.extend(ALL_ARCHITECTURES)),
    switch!(&["fastmath"], "Use faster, less exact division, roots and maths functions in kernels.", |o| o.gpu.fast_math = true),
    switch!(&["nofastmath"], "Undo `fastmath`.", |o| o.gpu.fast_math = false),
    switch!(&["flushz"], "On a GPU, take single-precision subnormals for zero.", |o| o.gpu.flushes = true),
    switch!(&["noflushz"], "Undo `flushz`.", |o| o.gpu.flushes = false),
    switch!(&["nofma"], "Fuse no multiply with an add in kernels.", |o| o.gpu.no_fma = true),
    switch!(&["fma"], "Undo `nofma`.", |o| o.gpu.no_fma = false),
    switch!(&["lineinfo", "debug"], "Keep source lines for NVIDIA's tools.", |o| o.gpu.line_info = true),
    switch!(&["nolineinfo", "nodebug"], "Undo `lineinfo`.", |o| o.gpu.line_info = false),
    item(&["maxregcount:*"], "Limit the registers of each thread.", |o, count| { o.gpu.max_registers = Some(count.parse().ok()?); Some(()) }),
    switch!(&["maxregcount", "maxregcount:"], "Undo that limit.", |o| o.gpu.max_registers = None),
    switch!(&["ptxinfo"], "Print each kernel's use of registers and memory.", |o| o.gpu.ptx_info = true),
    switch!(&["keep", "keepptx", "keepgpu"], "Write each file's PTX to `NAME.ptx`.", |o| o.gpu.keep = true),
    switch!(&["managed", "mem:managed", "managed:intercept", "managed:nointercept"], "Give `malloc`, `new` and `allocate` memory that kernels use in place, with no data clauses.", |o| o.runtime_options |= UnitOptions::MANAGED),
    switch!(&["unified", "mem:unified*"], "As `managed`, and kernels use locals and globals in place too, where the driver can.", |o| o.runtime_options |= UnitOptions::MANAGED | UnitOptions::UNIFIED),
    switch!(&["nomanaged", "nounified", "mem:separate"], "Undo `managed` and `unified`, also where `-stdpar` implies the former.", |o| { o.runtime_options &= !(UnitOptions::MANAGED | UnitOptions::UNIFIED); o.gpu.separate = true }),
    switch!(&["deepcopy"], "Make data clauses cover what their variables own: allocatable and pointer components, and the elements of containers.", |o| o.runtime_options |= UnitOptions::DEEP_COPY),
    switch!(&["nodeepcopy"], "Undo `deepcopy`.", |o| o.runtime_options &= !UnitOptions::DEEP_COPY),
    switch!(&["zeroinit"], "Fill new device memory with zeros, from data clauses and `acc_malloc` alike.", |o| o.runtime_options |= UnitOptions::ZERO_INIT),
    switch!(&["nozeroinit"], "Undo `zeroinit`.", |o| o.runtime_options &= !UnitOptions::ZERO_INIT),
    switch!(&["implicitsections"], "In a data clause or an `update`, take `a(n)` for `a(:n)` and `a[n]` for `a[:n]`.", |o| o.directives.has_implicit_sections = true),
    switch!(&["noimplicitsections"], "Undo `implicitsections`.", |o| o.directives.has_implicit_sections = false),
    switch!(&["pinned", "pin", "mem:separate:pinnedalloc"], "Give `malloc`, `new` and `allocate` pinned memory, which is quicker to copy.", |o| o.runtime_options |= UnitOptions::PINNED),
    switch!(&["nopinned", "mem:separate:nopinnedalloc"], "Undo `pinned`.", |o| o.runtime_options &= !UnitOptions::PINNED),
    switch!(&["autocompare"], "Run each kernel on the host too, and report the first result that differs.", |o| o.runtime_options |= UnitOptions::AUTOCOMPARE),
    switch!(&["noautocompare"], "Undo `autocompare`.", |o| o.runtime_options &= !UnitOptions::AUTOCOMPARE),
    switch!(&["time"], "Print a table of times when the program ends.", |o| o.runtime_options |= UnitOptions::TIME),
    GpuOption {
        spellings: &["cuda*", "rdc", "nordc", "llvm", "nollvm", "loadcache:*", "O*", "safecache",
            "nvlamath", "tripcount:*", "fermi*", "kepler*", "maxwell", "pascal", "volta",
            "gvmode", "nogvmode", "math_uniform", "nomath_uniform", "stacklimit:*", "nostacklimit", "lto", "nolto", "keepbin", "keepllvm", "nosafecache", "notripcount",
            "noptxinfo", "nokeep", "noredundant", "beta", "nobeta", "required", "norequired", "charstring", "madconst", "tesla*", "cachedir:*", "llc", "interceptdeallocations", "nointerceptdeallocations"],
        help: "No effect, like capabilities below `cc70`. One warning names them.",
        apply: None,
    },
];

fn architecture(options: &mut Options, number: &str) -> Option<()> {
    // `cc3x` names a family, and `cc90a` a variant.
    let architecture: u32 = number.trim_end_matches(['a', '+']).replace('x', "0").parse().ok()?;
    if architecture < OLDEST_ARCHITECTURE {
        options.ignored.push(format!("-gpu=cc{number}"));
    } else {
        options.gpu.architectures.push(architecture);
    }
    Some(())
}

fn items<'a>(used: &Use<'a>) -> impl Iterator<Item = &'a str> {
    used.value.split(',').filter(|item| !item.is_empty())
}

fn gpu_option(options: &mut Options, word: &str) -> Result<()> {
    ensure!(word != "redundant", refusal(&format!("-gpu={word}")));
    let named = |name: &str| Optimisation::ALL.into_iter().find(|each| each.name() == name);
    if let Some(optimisation) = word.strip_prefix("no").and_then(named) {
        options.gpu.disabled.push(optimisation);
        return Ok(());
    } else if let Some(optimisation) = named(word) {
        options.gpu.disabled.retain(|&each| each != optimisation);
        return Ok(());
    }
    let spellings = || GPU_OPTIONS.iter().flat_map(|option| option.spellings.iter().map(move |&name| (option, name)));
    let exact = spellings().find(|&(_, name)| name == word).map(|(option, _)| (option, ""));
    let prefixed =
        || spellings().find_map(|(option, name)| Some((option, word.strip_prefix(name.strip_suffix('*')?)?)));
    let Some((option, value)) = exact.or_else(prefixed) else {
        let switches = Optimisation::ALL.into_iter().map(|each| format!("no{}", each.name()));
        return Err(unknown("GPU option", word, spellings().map(|(_, name)| name.replace('*', "")).chain(switches)));
    };
    match option.apply {
        Some(apply) => {
            apply(options, value).with_context(|| format!("the GPU option `{word}` must end in a number"))?
        }
        None => options.ignored.push(format!("-gpu={word}")),
    }
    Ok(())
}

fn name_device(options: &mut Options, word: &str) -> Result<()> {
    let name = if matches!(word, "tesla" | "nvidia") { "gpu" } else { word };
    let found = DEVICES.iter().find(|(known, ..)| *known == name);
    options.named_devices |= found.ok_or_else(|| unknown("device", word, DEVICES.iter().map(|(name, ..)| name)))?.1;
    Ok(())
}

pub(super) fn gpu(options: &mut Options, used: &Use) -> Result<()> {
    items(used).try_for_each(|word| gpu_option(options, word))
}

pub(super) fn acc(options: &mut Options, used: &Use) -> Result<()> {
    options.directives.openacc = true;
    for word in items(used) {
        match word {
            "autopar" | "noautopar" => gpu_option(options, word)?,
            "sync" => options.directives.is_synchronous = true,
            "routineseq" | "noroutineseq" | "routinepar" | "noroutinepar" | "legacy" | "strict" | "verystrict"
            | "wait" | "nowait" | "required" | "norequired" | "defnone" | "defpresent" => {
                options.ignored.push(format!("-acc={word}"))
            }
            _ => name_device(options, word)?,
        }
    }
    Ok(())
}

pub(super) fn target(options: &mut Options, used: &Use) -> Result<()> {
    options.targets_gpu |= items(used).any(|word| !matches!(word, "multicore" | "host"));
    items(used).try_for_each(|word| name_device(options, word))
}

/// `-ta=tesla:cc70,maxregcount:64,multicore`: commas and colons both part the items.
pub(super) fn target_accelerator(options: &mut Options, used: &Use) -> Result<()> {
    options.directives.openacc = true;
    devices_and_options(options, used)
}

pub(super) fn cuda(options: &mut Options, used: &Use) -> Result<()> {
    options.cuda = true;
    options.cuda_libraries.push("cudart".into());
    devices_and_options(options, used)
}

fn devices_and_options(options: &mut Options, used: &Use) -> Result<()> {
    let mut words = items(used).flat_map(|item| item.split(':'));
    while let Some(word) = words.next() {
        match word {
            "tesla" | "nvidia" | "gpu" | "multicore" | "emu" | "host" => name_device(options, word)?,
            "maxregcount" | "loadcache" | "tripcount" | "mem" | "stacklimit" => {
                gpu_option(options, &format!("{word}:{}", words.next().unwrap_or_default()))?
            }
            // A CUDA version, as in `-ta=nvidia:5.5`.
            _ if word.parse::<f32>().is_ok() => options.ignored.push(format!("{}={word}", used.name)),
            _ => gpu_option(options, word)?,
        }
    }
    Ok(())
}

pub(super) fn openmp(options: &mut Options, used: &Use) -> Result<()> {
    options.host_openmp = true;
    for word in items(used).filter(|_| used.name == "-mp") {
        match word {
            "gpu" => options.directives.openmp_target = true,
            "multicore" => options.openmp_stays_on_host = true,
            "align" | "noalign" | "numa" | "nonuma" | "bind" | "allcores" | "autopar" | "noautopar" | "ompt"
            | "simd" | "nosimd" => options.ignored.push(format!("-mp={word}")),
            _ => return Err(unknown("OpenMP option", word, ["gpu", "multicore"].iter())),
        }
    }
    Ok(())
}

/// Clang's and GCC's names for a target or its architecture, which may end in `=FLAGS` for that target's compiler.
pub(super) fn offload(options: &mut Options, used: &Use) -> Result<()> {
    for word in used.value.split('=').next().unwrap_or_default().split(',') {
        match word {
            "disable" => options.named_devices = device::HOST,
            "native" => gpu_option(options, "ccnative")?,
            _ if word.starts_with("sm_") => gpu_option(options, word)?,
            _ if word.starts_with("nvptx") || word == "default" => {}
            _ if word.starts_with('-') => continue,
            _ => bail!("`{}` asks for `{word}`, and Gangway has only NVIDIA's GPUs", used.words[0]),
        }
        options.targets_gpu = word != "disable";
    }
    Ok(())
}

pub(super) fn standard_parallelism(options: &mut Options, used: &Use) -> Result<()> {
    options.directives.do_concurrent = true;
    // `:acc` and `:omp` choose the runtime, of which Gangway has one.
    items(used).try_for_each(|word| name_device(options, word.trim_end_matches(":acc").trim_end_matches(":omp")))
}

/// A promise about only some pointers cannot be used.
pub(super) fn safe_pointers(options: &mut Options, used: &Use) {
    options.safe_pointers = used.value.is_empty() || items(used).any(|word| word == "all");
    options.ignored.extend((!options.safe_pointers).then(|| used.words[0].clone()));
}

pub(super) fn checks(options: &mut Options, used: &Use) {
    for word in items(used) {
        match word {
            "bounds" | "all" => options.checks_bounds = true,
            _ => options.ignored.push(format!("-fcheck={word}")),
        }
    }
}

pub(super) fn traps(options: &mut Options, used: &Use) {
    for word in items(used) {
        match word {
            "fp" => options.traps |= traps::INVALID | traps::DIVISION_BY_ZERO | traps::OVERFLOW,
            "inv" | "invalid" => options.traps |= traps::INVALID,
            "divz" | "zero" => options.traps |= traps::DIVISION_BY_ZERO,
            "ovf" | "overflow" => options.traps |= traps::OVERFLOW,
            "none" => options.traps = 0,
            _ => options.ignored.push(format!("{}={word}", used.name)),
        }
    }
}

pub(super) fn dumps(options: &mut Options, used: &Use) -> Result<()> {
    let stages = [
        ("marked", Dump::Marked),
        ("regions", Dump::Regions),
        ("plan", Dump::Plan),
        ("llvm", Dump::Llvm),
        ("device", Dump::Device),
        ("ptx", Dump::Ptx),
    ];
    for word in items(used) {
        let found = stages.iter().find(|(name, _)| *name == word);
        options.dumps.push(found.ok_or_else(|| unknown("stage", word, stages.iter().map(|(name, _)| name)))?.1);
    }
    Ok(())
}

pub(super) fn cuda_libraries(options: &mut Options, used: &Use) -> Result<()> {
    const COMMON: [&str; 5] = ["cublas", "cufft", "curand", "cusparse", "cusolver"];
    const OTHERS: [&str; 12] = [
        "cublasLt",
        "cublasmp",
        "cudnn",
        "cufftMp",
        "cufftw",
        "cupti",
        "cusolverMp",
        "cutensor",
        "nccl",
        "nvblas",
        "nvlamath",
        "nvshmem",
    ];
    if used.value.is_empty() {
        options.cuda_libraries.extend(COMMON.map(String::from));
    }
    // NVTX 3 is a header with no library.
    for word in items(used).filter(|word| !word.starts_with("nvtx")).map(|word| word.trim_end_matches(":callback")) {
        let known = || COMMON.into_iter().chain(OTHERS);
        let found = known().find(|name| name.eq_ignore_ascii_case(word));
        options.cuda_libraries.push(found.ok_or_else(|| unknown("CUDA library", word, known()))?.into());
    }
    options.cuda_libraries.push("cudart".into());
    Ok(())
}
