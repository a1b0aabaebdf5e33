use super::*;
use gangway_abi::{UnitOptions, device};

fn parsed(line: &str) -> Options {
    parse(shlex::split(line).unwrap(), "").unwrap()
}

fn refusal(line: &str) -> String {
    parse(shlex::split(line).unwrap(), "").unwrap_err().to_string()
}

#[test]
fn no_name_is_in_the_table_twice() {
    let mut names: Vec<_> = spellings().map(|(_, name, _)| name).collect();
    names.sort_unstable();
    let repeated: Vec<_> = names.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    assert!(repeated.is_empty(), "{repeated:?}");
}

#[test]
fn devices_default_to_gpu_then_cores() {
    assert!(!parsed("a.c").honours_directives());
    assert_eq!(parsed("-acc").devices(), device::NVIDIA | device::MULTICORE);
    assert_eq!(parsed("-acc=emu,host").devices(), device::EMU | device::HOST);
    assert_eq!(parsed("-acc -target=multicore").devices(), device::MULTICORE);
}

#[test]
fn do_concurrent_gets_managed_memory_unless_directives_can_place_its_data() {
    let is_managed = |line: &str| parsed(line).runtime_options.contains(UnitOptions::MANAGED);
    assert!(is_managed("-stdpar") && is_managed("-stdpar=gpu -mp"));
    for line in ["-stdpar -acc", "-mp=gpu -stdpar", "-gpu=nomanaged -stdpar", "-stdpar=multicore"] {
        assert!(!is_managed(line), "{line}");
    }
}

#[test]
fn the_checkers_turn_off_every_transformation() {
    for flag in ["-gpu=autocompare", "-fsanitize=undefined,acc"] {
        assert_eq!(parsed(flag).gpu.disabled, gangway_compile::Optimisation::ALL, "{flag}");
    }
    assert_eq!(parsed("-fsanitize=acc -acc=gpu").devices(), device::EMU);
    assert!(refusal("-fsanitize=acc -gpu=autocompare").contains("separate builds"));
}

#[test]
fn a_later_option_undoes_an_earlier() {
    assert_eq!(parsed("-gpu=managed,nomanaged").runtime_options, UnitOptions::empty());
    let options = parsed("-r8 -i8 -Msave -Mnobackslash -Muchar -gpu=nojam -r4 -Mnosave -Mbackslash -Mschar -gpu=jam");
    assert_eq!(options.host.fortran, ["-fdefault-integer-8"]);
    assert!(options.host.c_and_cxx.is_empty() && options.gpu.disabled.is_empty());
}

#[test]
fn pgis_other_spellings_are_no_files() {
    let options = parsed("-acc verystrict CUDA_HOME=/opt/cuda -Minform,inform -Msafeptr,all a.c");
    assert_eq!(options.ignored, ["-acc=verystrict", "CUDA_HOME=/opt/cuda"]);
    assert!(options.safe_pointers && options.inputs.len() == 1);
}

#[test]
fn a_list_narrows_its_flag_or_adds_to_it() {
    assert!(parsed("-Msafeptr=all").safe_pointers && !parsed("-Msafeptr=arg").safe_pointers);
    let options = parsed("-Mcuda=cc80,nofma,maxregcount:96,10.1 -stdpar=gpu:acc -V23.7");
    assert!(options.cuda && options.gpu.no_fma && options.gpu.max_registers == Some(96));
    assert_eq!((options.goal, options.ignored), (Goal::Linked, vec!["-Mcuda=10.1".into(), "-V23.7".into()]));
}

#[test]
fn the_old_target_flag_implies_acc_and_takes_both_separators() {
    let options = parsed("-ta=tesla:cc80,maxregcount:64:lineinfo,multicore,time");
    assert!(options.directives.openacc);
    assert_eq!(options.devices(), device::NVIDIA | device::MULTICORE);
    assert_eq!(options.gpu.architectures, [80]);
    assert_eq!(options.gpu.max_registers, Some(64));
    assert_eq!(options.runtime_options, UnitOptions::TIME);
}

#[test]
fn obsolete_and_tuning_flags_are_gathered_for_one_warning() {
    let options = parsed("-Minline=levels:3 -Mipa=fast,inline -gpu=cc35,cuda11.2,cc90 -Mrecursive");
    assert_eq!(options.ignored, ["-Minline=levels:3", "-Mipa=fast,inline", "-gpu=cc35", "-gpu=cuda11.2"]);
    assert_eq!(options.gpu.architectures, [90]);
}

#[test]
fn the_longest_name_wins() {
    let options = parsed(
        "-mp -mtune=native -Werror all-warnings -module mods -r8 -rdynamic -fast -fno-builtin -undef -MD -MF x.d",
    );
    assert!(options.host_openmp && !options.relocatable);
    assert_eq!(options.host.all, ["-mtune=native", "-Werror", "-fno-builtin"]);
    assert_eq!(options.host.fortran, ["-fdefault-real-8", "-fdefault-double-8"]);
    assert_eq!(options.inputs, [Input::LinkerFlag("-rdynamic".into())]);
    assert_eq!(options.optimisation(), "3");
    assert_eq!(options.host.module_directory, Some("mods".into()));
    assert_eq!(options.dependencies.file, Some("x.d".into()));
}

#[test]
fn processors_get_llvm_names() {
    for (flag, name) in
        [("-tp px", "x86-64"), ("-tp=zen3", "znver3"), ("-tp=haswell-64", "haswell"), ("-march=x86-64", "x86-64")]
    {
        assert_eq!(parsed(flag).processor.as_deref(), Some(name));
    }
}

#[test]
fn misspellings_get_a_suggestion() {
    assert_eq!(refusal("-Minof=accel"), "unknown flag `-Minof`; did you mean `-Minfo`?");
    assert_eq!(refusal("-gpu=fastmaht"), "unknown GPU option `fastmaht`; did you mean `fastmath`?");
    assert_eq!(refusal("-acc=multicor"), "unknown device `multicor`; did you mean `multicore`?");
    assert_eq!(refusal("-qqqqqqqq"), "unknown flag `-qqqqqqqq`; `--help` lists them");
    assert_eq!(refusal("-gpu=maxregcount:many"), "the GPU option `maxregcount:many` must end in a number");
    assert_eq!(refusal("a.c -o"), "`-o` needs a value");
}

#[test]
fn response_files_nest_but_do_not_loop() {
    let directory = tempfile::tempdir().unwrap();
    let (outer, inner) = (directory.path().join("outer"), directory.path().join("inner"));
    std::fs::write(&outer, format!("-acc\r\n@{}\n", inner.display())).unwrap();
    std::fs::write(&inner, "\"a file.c\"").unwrap();
    assert_eq!(parsed(&format!("@{}", outer.display())).inputs, [Input::File("a file.c".into(), None)]);
    std::fs::write(&inner, format!("@{}", outer.display())).unwrap();
    assert!(refusal(&format!("@{}", outer.display())).ends_with("includes itself"));
}

#[test]
fn the_target_flag_moves_openmp_to_a_gpu_unless_mp_names_its_device() {
    for (line, offloads) in [
        ("-mp -target=gpu", true),
        ("-target=emu -fopenmp", true),
        ("-mp=multicore -target=gpu", false),
        ("-mp -target=multicore", false),
        ("-mp -acc=gpu -stdpar=gpu", false),
        ("-target=gpu", false),
    ] {
        assert_eq!(parsed(line).directives.openmp_target, offloads, "{line}");
    }
}

#[test]
fn flags_from_the_environment_come_last_and_replace_the_devices() {
    let with = |added| parse(vec!["-acc=gpu".into(), "-O3".into()], added).unwrap();
    assert_eq!((with("-acc=emu").devices(), with("-O0").devices()), (device::EMU, device::NVIDIA));
    assert_eq!(with("-O0").optimisation(), "0");
}

#[test]
fn a_flag_that_changes_meaning_is_refused_even_when_unknown_ones_are_not() {
    assert_eq!(parsed("-Mqqq -noswitcherror -Minit-real=snan").ignored, ["-Mqqq", "-Minit-real=snan"]);
    for line in ["-noswitcherror -Mupcase", "-Minit-real=zero", "-gpu=redundant", "-finit-local-zero"] {
        assert!(refusal(line).contains("cannot honour"), "{line}");
    }
}

#[test]
fn clangs_and_gccs_offload_flags_choose_the_gpu() {
    for line in [
        "-fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target -march=sm_80",
        "--offload-arch=sm_80 -fopenmp",
        "-fopenmp -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 -gpu=cc80",
    ] {
        let options = parsed(line);
        assert!(options.directives.openmp_target && options.processor.is_none(), "{line}");
        assert_eq!(options.gpu.architectures, [80], "{line}");
    }
    assert_eq!(parsed("-fopenacc -foffload=disable").devices(), device::HOST);
    assert!(refusal("--offload-arch=gfx90a").contains("only NVIDIA"));
}
