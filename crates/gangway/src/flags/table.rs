//! Every flag: its spellings, its line in the manual and its effect.
//!
//! A spelling also gives the flag's syntax; see [`super::Shape`].

use super::{Goal, Input, Options, Relaxation, SourceForm, Use, lists, refusal, unknown};
use Action::{C, Fortran, Ignore, Nothing, Parse, Refuse, Set, Take, Undo};
use anyhow::{Result, bail, ensure};
use gangway_abi::UnitOptions;
use gangway_directives::Language;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Set(fn(&mut Options)),
    Take(fn(&mut Options, &Use)),
    Parse(fn(&mut Options, &Use) -> Result<()>),
    /// Becomes these flags of Flang's.
    Fortran(&'static [&'static str]),
    /// Becomes these flags of Clang's.
    C(&'static [&'static str]),
    /// Takes back these flags of Clang's or Flang's.
    Undo(&'static [&'static str]),
    /// Asks for what Gangway does anyway.
    Nothing,
    /// Has no effect, and is named in the one warning.
    Ignore,
    /// Changes meaning in a way that Gangway cannot.
    Refuse,
}

pub(super) struct Flag {
    pub spellings: &'static [&'static str],
    pub help: &'static str,
    pub action: Action,
}

pub(super) struct Group {
    pub title: &'static str,
    pub flags: &'static [Flag],
}

const fn flag(spellings: &'static [&'static str], help: &'static str, action: Action) -> Flag {
    Flag { spellings, help, action }
}

pub(super) const GROUPS: &[Group] = &[
    Group { title: "Directives", flags: DIRECTIVES },
    Group { title: "Files and messages", flags: FILES },
    Group { title: "Code generation", flags: CODE },
    Group { title: "Preprocessor", flags: PREPROCESSOR },
    Group { title: "C and C++", flags: C_AND_CXX },
    Group { title: "Fortran", flags: FORTRAN },
    Group { title: "Linking", flags: LINKING },
    Group { title: "Other flags", flags: OTHER },
];

#[rustfmt::skip]
const DIRECTIVES: &[Flag] = &[
    flag(&["-acc[=LIST]", "-fopenacc"], "Honour OpenACC directives, for the devices listed: `gpu,multicore` by default. With `sync` in the list, `async` waits for its queue and then runs at once.", Parse(lists::acc)),
    flag(&["-noacc", "-fno-openacc"], "Ignore OpenACC directives. This is the default.", Set(|o| o.directives.openacc = false)),
    flag(&["-gpu=LIST"], "Set options of the GPU code.", Parse(lists::gpu)),
    flag(&["-ta[=]LIST"], "The older form of `-acc` and `-gpu`: `tesla`, `nvidia`, `multicore` or `host`, each with `:OPTION`s.", Parse(lists::target_accelerator)),
    flag(&["-target[=]LIST"], "Choose the devices for every kind of directive. With `gpu` or `emu`, `-mp` means `-mp=gpu`.", Parse(lists::target)),
    flag(&["-mp[=LIST]", "-fopenmp[=LIBRARY]"], "Honour host OpenMP; with `-mp=gpu`, target regions too.", Parse(lists::openmp)),
    flag(&["-fopenmp-targets=LIST", "--offload-arch=LIST", "-foffload=LIST"], "Clang's and GCC's ways to make `-fopenmp` mean `-mp=gpu`. `disable` builds for `host`.", Parse(lists::offload)),
    flag(&["-Xopenmp-target[=TARGET]"], "Of the flag that follows, only `-march=sm_NN` has an effect.", Parse(|o, u| lists::offload(o, &Use { value: u.value.trim_start_matches("-march="), ..*u }))),
    flag(&["-fopenmp-force-usm"], "The same as `-gpu=unified`.", Parse(|o, u| lists::gpu(o, &Use { value: "unified", ..*u }))),
    flag(&["-nomp", "-Mnoopenmp", "-fno-openmp"], "Ignore OpenMP directives. This is the default.", Set(|o| (o.host_openmp, o.directives.openmp_target) = (false, false))),
    flag(&["-stdpar[=LIST]"], "Run Fortran's `do concurrent` and C++'s parallel algorithms on the devices listed. For the latter, or with neither `-acc` nor `-mp=gpu`, it implies `-gpu=managed`.", Parse(lists::standard_parallelism)),
    flag(&["-nostdpar"], "Undo `-stdpar`.", Set(|o| o.directives.do_concurrent = false)),
    flag(&["-Minfo[=LIST]"], "Print each region's schedule and data movement, if the list is empty or has `accel` or `all`.", Take(feedback)),
    flag(&["-fsanitize=LIST"], "`acc` builds for `emu` with checks for stale data, races and stray accesses. The others are passed to Clang.", Take(sanitize)),
    flag(&["--emit=LIST"], "Print stages: `marked`, `regions`, `plan`, `llvm`, `device`, `ptx`. Builds nothing without `-c` or `-o`.", Parse(lists::dumps)),
];

#[rustfmt::skip]
const FILES: &[Flag] = &[
    flag(&["-o FILE"], "Name the output.", Take(|o, u| o.output = Some(u.value.into()))),
    flag(&["-c"], "Compile to objects and do not link.", Set(|o| o.stop_at(Goal::Object))),
    flag(&["-S"], "Compile a file without directives to assembly.", Set(|o| o.stop_at(Goal::Assembly))),
    flag(&["-E"], "Only preprocess.", Set(|o| o.stop_at(Goal::Preprocessed))),
    flag(&["-F"], "Only preprocess, to `NAME.f` or `NAME.i`.", Set(|o| { o.stop_at(Goal::Preprocessed); (o.keeps_preprocessed, o.preprocess_fortran) = (true, Some(true)) })),
    flag(&["-fsyntax-only"], "Only check the source and the syntax of its directives.", Set(|o| o.stop_at(Goal::SyntaxCheck))),
    flag(&["-x LANGUAGE"], "Read the files that follow as `c`, `c++`, `f95` or `f95-cpp-input`; `none` goes by suffix.", Parse(language)),
    flag(&["-noswitcherror"], "Name unknown flags in the one warning, and go on.", Nothing),
    flag(&["-w", "-silent", "--no_warnings"], "Print no warnings.", Set(silence)),
    flag(&["-Minform=LEVEL"], "`severe` and `fatal` print no warnings.", Take(|o, u| if matches!(u.value, "severe" | "fatal") { silence(o) })),
    flag(&["-Werror"], "Make warnings errors.", Set(|o| { o.warnings_are_errors = true; o.host.all.push("-Werror".into()) })),
    flag(&["-v", "-#"], "Print each command that is run.", Set(|o| o.verbose = true)),
    flag(&["--flagcheck", "-flagcheck", "-dryrun", "-###", "-drystdinc"], "Check the flags and do nothing else.", Set(|o| o.stop_at(Goal::Nothing))),
    flag(&["--version", "-show"], "Print the version.", Set(|o| o.stop_at(Goal::Version))),
    flag(&["-V*"], "Alone, print the version. Choosing one of nvc's, as in `-V24.7`, has no effect.", Take(|o, u| if u.value.is_empty() { o.stop_at(Goal::Version) } else { o.ignored.push(u.words[0].clone()) })),
    flag(&["--help", "-help[=GROUP]", "-flags"], "Print the flags.", Set(|o| o.stop_at(Goal::Help))),
    flag(&["-dumpmachine", "-dumpversion", "-print-*", "--print-*"], "Ask the host compiler.", Take(|o, u| { o.stop_at(Goal::Query); pass_on(o, u) })),
];

#[rustfmt::skip]
const CODE: &[Flag] = &[
    flag(&["-O*"], "Optimise: `0` to `4`, `s`, `z`, `g` or `fast`. The default is 2, or 0 with `-g` and no directives.", Parse(optimise)),
    flag(&["-fast", "-fastsse"], "The same as `-O3`.", Set(|o| o.optimisation = Some("3".into()))),
    flag(&["-g", "-g1", "-g2", "-g3", "-ggdb*", "-gdwarf*", "-gline-tables-only", "-Mdwarf*"], "Keep debug information.", Set(|o| o.debug = true)),
    flag(&["-gopt"], "Keep debug information and still optimise.", Set(|o| { o.debug = true; o.optimisation.get_or_insert("2".into()); })),
    flag(&["-g0"], "Keep no debug information.", Set(|o| o.debug = false)),
    flag(&["-tp[=]CPU", "-march=CPU", "-mcpu=CPU"], "Use this processor's instructions. The default is the build machine's; `px` runs anywhere.", Take(processor)),
    flag(&["-ffast-math", "-Mfprelaxed[=LIST]"], "Allow inexact floating-point rewrites on the host and the GPU. A list without `order` allows no reordering. NaNs and infinities are kept, unless `-ffinite-math-only` is given.", Take(|o, u| relax(o, u.value))),
    flag(&["-Kieee", "-Mnofprelaxed", "-fno-fast-math"], "Undo `-ffast-math` and `-gpu=fastmath`.", Set(|o| (o.gpu.fast_math, o.relaxation) = (false, Relaxation::None))),
    flag(&["-Mflushz", "-Mnoflushz"], "On the main program: whether the host's subnormal results become zero. By default they do not.", Take(|o, u| o.flushes_results = u.name == "-Mflushz")),
    flag(&["-Mdaz", "-Mnodaz"], "Likewise for subnormal operands.", Take(|o, u| o.flushes_operands = u.name == "-Mdaz")),
    flag(&["-Mfma"], "Fuse multiplies with adds in all C and C++. Without this or `-O2` and up, only kernels do.", Set(|o| o.host_fma = true)),
    flag(&["-Mnofma", "-ffp-contract=off"], "Fuse no multiply with an add, on the host or the GPU.", Set(|o| { o.gpu.no_fma = true; o.host.all.push("-ffp-contract=off".into()) })),
    flag(&["-Msafeptr[=LIST]"], "Promise that different pointers in a region never overlap. A list without `all` has no effect.", Take(lists::safe_pointers)),
    flag(&["-Mnosafeptr"], "Undo `-Msafeptr`.", Set(|o| o.safe_pointers = false)),
    flag(&["-Mbounds", "-fbounds-check"], "Stop at a subscript that is outside its array, on the host and in kernels. In C and C++, only arrays of known size are checked.", Set(|o| o.checks_bounds = true)),
    flag(&["-C"], "For Fortran, `-Mbounds`. For C and C++, keep comments when preprocessing.", Set(|o| { o.checks_fortran_bounds = true; o.host.c_preprocessor.push("-C".into()) })),
    flag(&["-Mnobounds"], "Undo `-Mbounds`.", Set(|o| (o.checks_bounds, o.checks_fortran_bounds) = (false, false))),
    flag(&["-fcheck=LIST"], "`bounds` and `all` mean `-Mbounds`. The others have no effect.", Take(lists::checks)),
    flag(&["-Ktrap=LIST", "-ffpe-trap=LIST"], "In a build for `emu`, stop at an operation that is invalid (`inv`), divides by zero (`divz`) or overflows (`ovf`). `fp` is all three.", Take(lists::traps)),
    flag(&["-mcmodel=MODEL"], "`medium` allows more than 2 GiB of static data. Give it to the link too.", Take(pass_on)),
    flag(&["-Kpic", "-KPIC"], "The same as `-fPIC`, which is the default.", Nothing),
];

#[rustfmt::skip]
const PREPROCESSOR: &[Flag] = &[
    flag(&["-D NAME", "-U NAME"], "Define or undefine a macro.", Take(|o, u| o.host.macros.push(format!("{}{}", u.name, u.value)))),
    flag(&["-I DIRECTORY"], "Search here for headers and modules.", Take(|o, u| o.host.include_directories.push(u.value.into()))),
    flag(&["-isystem DIRECTORY"], "Search here after the `-I` directories, without warnings.", Take(|o, u| o.host.system_include_directories.push(u.value.into()))),
    flag(&["-include FILE", "-imacros FILE", "-iquote DIRECTORY", "-idirafter DIRECTORY", "-Wp,*", "-Xpreprocessor FLAG", "-nostdinc*", "-undef", "-H"],
        "Passed to Clang's preprocessor.", Take(|o, u| o.host.c_preprocessor.extend_from_slice(u.words))),
    flag(&["--preinclude[=]FILE"], "The same as `-include`.", Take(|o, u| o.host.c_preprocessor.extend(["-include".into(), u.value.into()]))),
    flag(&["-Mnostdinc"], "The same as `-nostdinc`.", Set(|o| o.host.c_preprocessor.push("-nostdinc".into()))),
    flag(&["-M", "-MM"], "Print a make rule and compile nothing.", Take(|o, u| { o.stop_at(Goal::Preprocessed); o.dependencies.alone = Some(u.name.into()) })),
    flag(&["-MD*", "-MMD*"], "Write a make rule while compiling, to the file that is joined on or else beside the object.", Take(dependencies)),
    flag(&["-MF FILE"], "Write the rule here.", Take(|o, u| o.dependencies.file = Some(u.value.into()))),
    flag(&["-MT TARGET", "-MQ TARGET"], "Name the rule's target.", Take(|o, u| o.dependencies.targets.push((u.name, u.value.into())))),
    flag(&["-MP"], "Add an empty rule for each header.", Set(|o| o.dependencies.phony = true)),
];

#[rustfmt::skip]
const C_AND_CXX: &[Flag] = &[
    flag(&["-std=STANDARD", "--std=STANDARD"], "Choose the standard of the language that it names.", Take(standard)),
    flag(&["-c89", "-c99", "-c11", "-c17", "-c18", "-c1x", "-c2x", "-c23", "-c9x"], "Choose the C standard, with GNU extensions.", Take(|o, u| o.host.c.push(format!("-std=gnu{}", &u.name[2..])))),
    flag(&["--c++*"], "Choose the C++ standard, as in `--c++17`.", Take(|o, u| o.cxx_standard = Some(u.value.into()))),
    flag(&["--gnu_extensions"], "Add GNU extensions to `--c++NN`.", Set(|o| o.gnu_extensions = true)),
    flag(&["--restrict"], "Accept `restrict` in C++. This is the default.", Set(|o| o.no_restrict_keyword = false)),
    flag(&["--no_restrict"], "Leave `restrict` free as a name in C++.", Set(|o| o.no_restrict_keyword = true)),
    flag(&["--no_exceptions"], "Turn C++ exceptions off.", Set(|o| o.host.cxx.push("-fno-exceptions".into()))),
    flag(&["--no_rtti"], "Turn C++'s run-time type information off.", Set(|o| o.host.cxx.push("-fno-rtti".into()))),
    flag(&["--no_alternative_tokens"], "Leave `and`, `or` and their kin free as names.", Set(|o| o.host.cxx.push("-fno-operator-names".into()))),
    flag(&["--exceptions"], "Undo `--no_exceptions`.", Undo(&["-fno-exceptions"])),
    flag(&["--rtti"], "Undo `--no_rtti`.", Undo(&["-fno-rtti"])),
    flag(&["--alternative_tokens"], "Undo `--no_alternative_tokens`.", Undo(&["-fno-operator-names"])),
    flag(&["-Mnobuiltin", "--no_builtin"], "Assume nothing of library functions.", C(&["-fno-builtin"])),
    flag(&["-Muchar"], "Make `char` unsigned.", C(&["-funsigned-char"])),
    flag(&["-Mschar"], "Undo `-Muchar`.", Undo(&["-funsigned-char"])),
    flag(&["-Mfcon"], "Make floating-point constants `float`.", C(&["-cl-single-precision-constant"])),
    flag(&["-Mnofcon"], "Undo `-Mfcon`.", Undo(&["-cl-single-precision-constant"])),
    flag(&["-Mwritable-strings"], "Let string literals be written.", C(&["-fwritable-strings"])),
    flag(&["-Masmkeyword"], "Accept `asm` under any standard.", C(&["-fasm"])),
    flag(&["-Mnoasmkeyword"], "Leave `asm` free as a name.", C(&["-fno-asm"])),
    flag(&["-W*", "-ansi", "-pedantic*", "-Xclang FLAG", "-fstrict-aliasing", "-fno-strict-aliasing", "-fmath-errno", "-fno-math-errno",
            "-fvisibility*", "--pedantic", "-fstack-protector*", "-fno-stack-protector", "-fstack-clash-protection", "-fcf-protection*", "-ffile-prefix-map=MAP",
            "-fdebug-prefix-map=MAP", "-fexceptions", "-fcommon", "-fno-common", "-fcx-limited-range", "-ftrapping-math", "-fno-trapping-math", "-finline*", "-fno-inline*", "-ffunction-sections", "-fdata-sections", "-msse*", "-mavx*", "-mfma",
            "-mno-sse*", "-mno-avx*", "-mno-fma", "-fsigned-char", "-funsigned-char", "-fno-exceptions", "-frtti", "-fno-rtti", "-fdiagnostics-*", "-fzero-initialized-in-bss", "-fno-zero-initialized-in-bss"],
        "Passed to Clang alone.", Take(|o, u| o.host.c_and_cxx.extend_from_slice(u.words))),
];

#[rustfmt::skip]
const FORTRAN: &[Flag] = &[
    flag(&["-module DIRECTORY", "-module-dir DIRECTORY", "-J DIRECTORY"], "Write module files here, and search here too.", Take(|o, u| o.host.module_directory = Some(u.value.into()))),
    flag(&["-Mpreprocess", "-Mcpp", "-cpp"], "Expand macros whatever the file's suffix.", Set(|o| o.preprocess_fortran = Some(true))),
    flag(&["-nocpp"], "Define no macros whatever the file's suffix.", Set(|o| o.preprocess_fortran = Some(false))),
    flag(&["-Mfree", "-Mfreeform", "-ffree-form"], "Read free form.", Set(|o| o.source_form = Some(SourceForm::Free))),
    flag(&["-Mfixed", "-Mnofree", "-Mnofreeform", "-ffixed-form"], "Read fixed form.", Set(|o| o.source_form = Some(SourceForm::Fixed))),
    flag(&["-Mextend"], "Read 132 columns of fixed form.", Fortran(&["-ffixed-line-length=132"])),
    flag(&["-r8", "-Mr8"], "Make the default real 8 bytes wide.", Fortran(&["-fdefault-real-8", "-fdefault-double-8"])),
    flag(&["-r4", "-Mnor8"], "Undo `-r8`.", Undo(&["-fdefault-real-8", "-fdefault-double-8"])),
    flag(&["-Mdefaultunit"], "`*` stays the standard input and output: the program stops if it opens unit 5 or 6.", Set(|o| o.keeps_default_units = true)),
    flag(&["-Mnodefaultunit"], "Undo `-Mdefaultunit`.", Set(|o| o.keeps_default_units = false)),
    flag(&["-Mnor8intrinsics"], "Undo `-Mr8intrinsics`.", Set(|o| o.double_intrinsics = false)),
    flag(&["-Mr8intrinsics[=float]"], "With `-r8`, `real` and `cmplx` give double precision anyway. Without it, a call that this would change is refused.", Set(|o| o.double_intrinsics = true)),
    flag(&["-Minit-real=VALUE", "-finit-real=VALUE"], "NaNs and infinities, which only show up a fault, have no effect. Other values are refused.", Parse(initial_reals)),
    flag(&["-i8"], "Make the default integer and logical 8 bytes wide.", Fortran(&["-fdefault-integer-8"])),
    flag(&["-i4", "-Mi4"], "Undo `-i8`.", Undo(&["-fdefault-integer-8"])),
    flag(&["-Mbyteswapio", "-byteswapio"], "Swap the bytes of unformatted files.", Fortran(&["-fconvert=swap"])),
    flag(&["-Msave"], "Give local variables the `save` attribute.", Fortran(&["-fno-automatic"])),
    flag(&["-Mnosave"], "Undo `-Msave`.", Undo(&["-fno-automatic"])),
    flag(&["-Mdclchk"], "Assume `implicit none`.", Fortran(&["-fimplicit-none"])),
    flag(&["-Mnodclchk"], "Undo `-Mdclchk`.", Undo(&["-fimplicit-none"])),
    flag(&["-Mnobackslash"], "Read backslash escapes in strings.", Fortran(&["-fbackslash"])),
    flag(&["-Mbackslash"], "Undo `-Mnobackslash`.", Undo(&["-fbackslash"])),
    flag(&["-Mdlines"], "Compile lines that have `D` in column 1.", Fortran(&["-fd-lines-as-code"])),
    flag(&["-Mnodlines"], "Undo `-Mdlines`.", Undo(&["-fd-lines-as-code"])),
    flag(&["-Mstack_arrays"], "Put array temporaries on the stack.", Fortran(&["-fstack-arrays"])),
    flag(&["-Mnostack_arrays"], "Undo `-Mstack_arrays`.", Undo(&["-fstack-arrays"])),
    flag(&["-Mallocatable=95"], "Never reallocate on assignment.", Fortran(&["-fno-realloc-lhs"])),
    flag(&["-Mallocatable=03"], "Undo `-Mallocatable=95`.", Undo(&["-fno-realloc-lhs"])),
    flag(&["-Xflang FLAG", "-mmlir FLAG"], "Passed to Flang.", Take(|o, u| o.host.fortran.extend_from_slice(u.words))),
];

#[rustfmt::skip]
const LINKING: &[Flag] = &[
    flag(&["-l NAME"], "Link a library.", Take(|o, u| o.inputs.push(Input::Library(u.value.into())))),
    flag(&["-L DIRECTORY"], "Search here for libraries.", Take(|o, u| o.library_directories.push(u.value.into()))),
    flag(&["-shared"], "Make a shared library.", Set(|o| o.shared = true)),
    flag(&["-r"], "Join objects into one object.", Set(|o| o.relocatable = true)),
    flag(&["-cudalib[=LIST]", "-Mcudalib[=LIST]"], "Find and link CUDA libraries: `cublas`, `cufft`, `curand`, `cusparse`, `cusolver` and others.", Parse(lists::cuda_libraries)),
    flag(&["-cuda[=LIST]", "-Mcuda[=LIST]"], "Read Fortran as CUDA Fortran, and link the CUDA runtime if the program calls it. The list is as for `-ta`. CUDA C++ needs nvcc.", Parse(lists::cuda)),
    flag(&["-Mscalapack"], "The same as `-lscalapack`.", Take(|o, _| o.inputs.push(Input::Library("scalapack".into())))),
    flag(&["-fortranlibs", "-pgf90libs", "-pgf77libs"], "Link the Fortran runtime.", Set(|o| o.fortran_libraries = true)),
    flag(&["-c++libs", "-pgc++libs"], "Link the C++ runtime.", Set(|o| o.cxx_libraries = true)),
    flag(&["-rpath DIRECTORY", "-R DIRECTORY"], "Search here for shared libraries at run time.", Take(|o, u| o.pass_to_linker(&["-Xlinker", "-rpath", "-Xlinker", u.value]))),
    flag(&["-soname NAME"], "Name a shared library.", Take(|o, u| o.pass_to_linker(&["-Xlinker", "-soname", "-Xlinker", u.value]))),
    flag(&["-g77libs"], "Link gfortran's runtime, as is done for objects that call it.", Take(|o, _| o.inputs.push(Input::Library("gfortran".into())))),
    flag(&["-Bstatic", "-Mnostdlib", "-Mnostartup"], "The same as `-static`, `-nostdlib` and `-nostartfiles`.",
        Take(|o, u| o.pass_to_linker(&[match u.name { "-Bstatic" => "-static", "-Mnostdlib" => "-nostdlib", _ => "-nostartfiles" }]))),
    flag(&["-Wl,*", "-Xlinker FLAG", "-z KEYWORD", "-u SYMBOL", "-s", "-rdynamic", "-pie", "-no-pie", "-static*", "-nostdlib*", "-nostartfiles", "-nodefaultlibs", "-fuse-ld=LINKER"],
        "Passed to the link.", Take(|o, u| o.inputs.extend(u.words.iter().cloned().map(Input::LinkerFlag)))),
];

#[rustfmt::skip]
const OTHER: &[Flag] = &[
    flag(&["-f*", "-m*", "-mllvm FLAG", "-Wa,*", "-Rpass*", "-pthread", "-pg", "-P", "-dM", "-dD", "-stdlib=LIBRARY", "--coverage", "--sysroot[=]DIRECTORY", "--gcc-*"],
        "Passed to Clang or Flang.", Take(pass_on)),
    flag(&["-Knoieee", "-Mrecursive", "-Mreentrant", "-Mnomain", "-Mlarge_arrays", 
            "-Mllvm[=VERSION]", "-Bdynamic", "-pipe", "-Mneginfo[=LIST]", "-Mnoinfo", "-acclibs",
            "-ffree-line-length-*", "-fallow-argument-mismatch", "-fno-second-underscore", "-frecursive", "-fallow-invalid-boz", "-fcray-pointer", "-fdollar-ok",
            "-fall-intrinsics", "-Mcray[=pointer]", "-Munixlogical", "-Mnoupcase", "-Mnoonetrip",
            "-Mnosecond_underscore", "-Miomutex", "-Mdepchk", "-Mbuiltin", "-Msignextend", "-Mm128", "-Msingle", "-Mrpath", "-Mnolist", "-Mnoinstrument",
            "-Muniform", "-Mvarargs", "-Mstride0", "-Mnostride0", "-notraceback", "-switcherror", "--bool", "--using_std", "--builtin", "-fopenmp-offload-mandatory",
            "-Meh_frame", "-Mlfs", "-Melf", "-Mint128", "-Mdalign", "-Mllalign", "-Mnovarargs", "-Mnostandard", "-Mnopcast", "-Mnochkptr", "-Mnochkstk", "-Mnoanno", "--llalign", "--long_long", "--wchar_t_keyword", "--m128", "--no_implicit_include", "--optk_allow_dollar_in_id_chars", "-cudaforlibs", "-defaultoptions", "-nodefaultoptions", "-Xa"],
        "Accepted silently: Gangway does this anyway.", Nothing),
    flag(&["-Minline[=LIST]", "-Mnoinline", "-Mautoinline[=LIST]", "-Mnoautoinline", "-Mipa[=LIST]", "-Mnoipa", "-Mvect[=LIST]", "-Mnovect", "-Munroll[=LIST]", "-Mnounroll",
            "-Mlre[=LIST]", "-Mnolre", "-Mpre[=LIST]", "-Mprefetch[=LIST]", "-Mnoprefetch", "-Mcache_align", "-Msmart", "-Msmartalloc[=LIST]", "-Mscalarsse", "-Mconcur[=LIST]",
            "-Mfpapprox[=LIST]", "-Mframe", "-Mnoframe", "-Mprof[=LIST]", "-Mlist", "-Manno", "-Mstandard", "-Mnouniform", "-nvmalloc", "-nonvmalloc", "-static-nvidia", "-Bstatic_pgi", "-alias=KIND", "-flto[=KIND]",
            "-Mextract[=LIST]", "-Mpfi[=LIST]", "-Mpfo[=LIST]", "-Mnodepchk", "-Mdse", "-Mnodse", "-Midiom", "-Mnoidiom", "-Mnopre", "-Mnofpapprox", "-Mfpmisalign", "-Mnofpmisalign", "-Mfunc32", "-Mloop32",
            "-Mmovnt", "-Mnomovnt", "-Mnontemporal", "-Mnosmart", "-Mnosmartalloc", "-Mnoscalarsse", "-Mnoconcur", "-Mpropcond", "-Mnovintr", "-Mzerotrip", "-Mnozerotrip", "-Msafe_lastval", 
            "-Mnolarge_arrays", "-Mnorecursive", "-Mnoreentrant", "-Mnoiomutex", "-Mnounixlogical", "-Mref_externals", "-Mnoref_externals", "-Mnorpath", "-Mnodwarf", "-Mkeepasm", "-Mkeepobj", "-Munlink_module",
            "-Minstrument[=LIST]", "-time", "-pc[=]BITS", "--pch*", "--create_pch[=]FILE", "--use_pch[=]FILE", "--zc_eh", "--gnu_version[=]VERSION", "--pending_instantiations[=]COUNT",
            "-foffload-options=FLAGS", "-foffload-lto*", "-fopenacc-dim=SIZES", "-fopenmp-cuda-*", "-fopenmp-assume-*", "-fopenmp-target-*", "--cuda-path=DIRECTORY", "-fopt-info*", "-ffat-lto-objects", "-fmax-stack-var-size=BYTES",
            "-Mcontiguous", "-Mfactor", "-Mnofactor", "-Mquad", "-Mvintr", "-Mnopropcond", "-Mnoloop32", "-Mnofunc32", "-Mnocache_align", "-Mnonontemporal", "-nontemporal", "-Mnodalign", "-Mnollalign", "-Mlongbranch", "-Mnolongbranch", "-Mnoeh_frame", "-Mnom128", "-Mhugetlb", "-Mstabs", "-Mcoff", "-Mpgicoff", "-Mnopgicoff", "-Mwritable-constants", "-Minstrument-exclude-*", "-finstrument-functions-exclude-*", "-Mnvpl[=LIST]", "-Mmpi=KIND", "-Mx,*", "-Mq,*", "-My,*", "-Hx,*", "-Hy,*", "-W0,*", "-Y*", "-qp", "-rc FILE", "-echo[=WHEN]", "-Xs", "-Xc", "-Xt", "--no_zc_eh", "--no_pch_messages", "--no_using_std", "--no_llalign", "--compress_names", "--implicit_include", "--max_cost_constexpr_call[=]COUNT", "--max_depth_constexpr_call[=]COUNT"],
        "Tuning flags. They have no effect, and one warning names them.", Ignore),
    flag(&["-Mchkptr", "-Mchkstk", "-traceback", "--diag_suppress[=]LIST", "--display_error_number",
            "-fbacktrace", "-fno-range-check", "-Mchkfpstk", "-Mstack_frame_trace", "-ferror-limit=COUNT", "-Mpcast", "-Minit-msg", "-fmax-errors=COUNT",
            "--diag_error[=]LIST", "--diag_warning[=]LIST", "--diag_remark[=]LIST", "-ffpe-summary=LIST", "-fsignaling-nans",
            "-A", "-a", "-b", "-b3", "-dI", "-dN", "--brief_diagnostics", "--remarks", "--promote_warnings", "--error_limit[=]COUNT", "--no_display_error_number", "--deprecated", "--no_deprecated"],
        "Checks and message controls that Clang and Flang lack. They have no effect, and the same warning names them.", Ignore),
    flag(&["-i2", "-Mnoi4", "-Mupcase", "-Monetrip", "-Msecond_underscore", "-fsecond-underscore", "-Mdollar*", "-Mnosingle", "-Mnosignextend", "-Mnostddef",
            "-Minit-integer=VALUE", "-Minit-logical=VALUE", "-Minit-character=VALUE", "-Minit-local-zero", "-finit-local-zero", "-finit-integer=VALUE", "-finit-logical=VALUE", "-finit-character=VALUE",
            "-i8storage", "--no_bool", "--no_long_long", "--no_wchar_t_keyword"],
        "Refused, since they change what a program means. So is `-gpu=redundant`.", Refuse),
];

fn initial_reals(options: &mut Options, used: &Use) -> Result<()> {
    ensure!(used.value.ends_with("nan") || used.value.ends_with("inf"), refusal(&used.words[0]));
    options.ignored.push(used.words[0].clone());
    Ok(())
}

fn pass_on(options: &mut Options, used: &Use) {
    match used.words[0].as_str() {
        // nvc's flag for a link map.
        "-m" => options.pass_to_linker(&["-Wl,-M"]),
        _ => options.host.all.extend_from_slice(used.words),
    }
}

fn silence(options: &mut Options) {
    options.no_warnings = true;
    options.host.all.push("-w".into());
}

fn relax(options: &mut Options, list: &str) {
    let reorders = list.split(',').any(|item| matches!(item, "" | "order"));
    options.gpu.fast_math = true;
    options.relaxation = if reorders { Relaxation::Order } else { Relaxation::Precision };
}

fn feedback(options: &mut Options, used: &Use) {
    options.feedback |=
        used.value.split(',').any(|topic| matches!(topic, "" | "accel" | "acc" | "all" | "mp" | "stdpar"));
}

fn sanitize(options: &mut Options, used: &Use) {
    for check in used.value.split(',') {
        if check == "acc" {
            options.runtime_options |= UnitOptions::SANITIZE;
        } else {
            options.host.all.push(format!("-fsanitize={check}"));
        }
    }
}

fn language(options: &mut Options, used: &Use) -> Result<()> {
    options.language = match used.value {
        "c" | "cpp-output" => Some(Language::C),
        "c++" | "c++-cpp-output" => Some(Language::Cxx),
        "f95" | "f95-cpp-input" => Some(Language::Fortran),
        "none" => None,
        other => return Err(unknown("language", other, ["c", "c++", "f95", "f95-cpp-input", "none"].iter())),
    };
    if used.value == "f95-cpp-input" {
        options.preprocess_fortran = Some(true);
    }
    Ok(())
}

fn optimise(options: &mut Options, used: &Use) -> Result<()> {
    let level = match used.value {
        "" => "2",
        "4" => "3",
        "fast" => {
            relax(options, "");
            "3"
        }
        level @ ("0" | "1" | "2" | "3" | "s" | "z" | "g") => level,
        other => bail!("unknown optimisation level `-O{other}`; use `-O0` to `-O4`, `-Os`, `-Oz`, `-Og` or `-Ofast`"),
    };
    options.optimisation = Some(level.into());
    Ok(())
}

/// Turns nvc's names of processors into LLVM's. Of a list, the first is taken.
fn processor(options: &mut Options, used: &Use) {
    let first = used.value.split(',').next().unwrap_or_default();
    let name = if first == "x86-64" { first } else { first.trim_end_matches("-64") };
    let name = match name {
        "px" | "x64" | "p7" => "x86-64",
        "host" => "native",
        "skylake" if used.name == "-tp" => "skylake-avx512",
        "icelake" => "icelake-server",
        "bulldozer" => "bdver1",
        "piledriver" => "bdver2",
        "istanbul" | "shanghai" => "barcelona",
        "zen" => "znver1",
        other => other,
    };
    options.processor = Some(name.strip_prefix("zen").map_or(name.into(), |generation| format!("znver{generation}")));
}

fn dependencies(options: &mut Options, used: &Use) {
    options.dependencies.beside_object = Some(used.name.into());
    if !used.value.is_empty() {
        options.dependencies.file = Some(used.value.into());
    }
}

fn standard(options: &mut Options, used: &Use) {
    let flag = format!("-std={}", used.value);
    if used.value.contains("++") {
        options.host.cxx.push(flag);
    } else if used.value.starts_with('f') || matches!(used.value, "legacy" | "gnu") {
        // Flang reads every Fortran standard at once.
        options.ignored.push(flag);
    } else {
        options.host.c.push(flag);
    }
}
