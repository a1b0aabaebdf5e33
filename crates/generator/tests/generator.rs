//! The generator's own promises, checked with the host compilers alone.

use gangway_generator::{Check, Feature, Features, Language, source};

fn host_check(language: Language, compiler: &str, flags: &[&str]) -> Check {
    let flags = flags.iter().map(|&flag| flag.to_owned()).collect();
    Check { flags, devices: vec!["host".to_owned()], ..Check::new(language, compiler) }
}

#[test]
fn c_programs_have_no_undefined_behaviour() {
    let check = host_check(Language::C, "clang-22", &["-O1", "-fsanitize=undefined", "-fsanitize-trap=all"]);
    assert_eq!(check.batch(0..20).unwrap(), []);
}

#[test]
fn fortran_programs_agree_between_compilers() {
    let check = Check {
        reference_flags: vec!["-fcheck=bounds".to_owned(), "-std=f2018".to_owned()],
        ..host_check(Language::Fortran, "flang-22", &["-O0"])
    };
    assert_eq!(check.batch(0..12).unwrap(), []);
}

#[test]
fn a_wrong_result_and_a_failed_build_name_their_seeds() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("miscompile.sh");
    let text = r#"sed '/void program2(/,/^}/s/checksum = 0/checksum = 1/' "$2" | clang-22 "$1" -xc - -o "$4" -lm"#;
    std::fs::write(&script, text).unwrap();
    let failures = host_check(Language::C, "sh", &[script.to_str().unwrap()]).batch(0..4).unwrap();
    assert_eq!(failures.iter().map(|each| (each.seeds.start, &*each.stage)).collect::<Vec<_>>(), [(2, "host")]);

    let failures = host_check(Language::C, "clang-22", &["-Dbody2=1"]).batch(0..4).unwrap();
    assert_eq!(failures.iter().map(|each| (each.seeds.start, &*each.stage)).collect::<Vec<_>>(), [(2, "build")]);
}

#[test]
fn a_program_does_not_depend_on_its_batch() {
    let body = |seeds| {
        let text = source(Language::C, seeds, Features::default());
        text[text.find("void body7(").unwrap()..text.find("void program7(").unwrap()].to_owned()
    };
    assert_eq!(body(7..8), body(0..10));
}

#[test]
fn each_feature_is_used_and_can_be_left_out() {
    let generate =
        |features| [Language::C, Language::Fortran].map(|language| source(language, 0..150, features)).concat();
    let everything = generate(Features::default());
    let mut none = Features::default();
    for &(feature, name, _) in Feature::ALL {
        assert!(generate(Features::default().without(feature)) != everything, "{name} changes nothing");
        none = none.without(feature);
    }
    let plain = generate(none);
    for word in [
        "kernels",
        "serial",
        "auto",
        "gang",
        "collapse",
        "tile(",
        "reduction",
        "atomic",
        "acc routine",
        "async",
        "update",
    ] {
        assert!(everything.contains(word) && !plain.contains(word), "{word}");
    }
}
