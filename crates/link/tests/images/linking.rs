//! Routines across objects and archives.

use crate::harness::*;
use gangway_link::{Settings, finish_unit, resolve};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

/// Compiles one part of `routines.c`. The caller's key is `unit`.
fn object(folder: &TempDir, part: &str) -> PathBuf {
    object_with(folder, part, &settings())
}

fn object_with(folder: &TempDir, part: &str, settings: &Settings) -> PathBuf {
    let key = if part == "CALLER" { "unit" } else { part };
    let finished = finish_unit(&module("routines.c", &[&format!("-D{part}")]), key, settings).expect("it compiles");
    assert!(finished.ptx.is_none());
    let path = folder.path().join(format!("{part}.o"));
    std::fs::write(&path, finished.object).expect("the folder is writable");
    path
}

fn combine(folder: &TempDir, command: &[&str], output: &str, parts: &[&str]) -> PathBuf {
    let path = folder.path().join(output);
    succeed(
        Command::new(command[0]).args(&command[1..]).arg(&path).args(parts.iter().map(|part| object(folder, part))),
    );
    path
}

fn folder() -> TempDir {
    tempfile::tempdir().expect("there is a temporary folder")
}

#[test]
fn routines_come_from_objects_archives_and_relocatable_links() {
    let folder = folder();
    let joined = combine(&folder, &["ld", "-r", "-o"], "joined.o", &["CALLER", "OUTER"]);
    for flags in ["rc", "rcT"] {
        let archive = combine(&folder, &["ar", flags], &format!("{flags}.a"), &["UNUSED", "INNER"]);
        let images = resolve(&[&joined, &archive], &settings()).expect("all is there").expect("an image is lacking");
        assert_eq!(run(&[&images], &[]), "41\n");

        let done = folder.path().join("images.o");
        std::fs::write(&done, images).expect("the folder is writable");
        assert_eq!(resolve(&[&joined, &archive, &done], &settings()), Ok(None));
    }
}

#[test]
fn a_routine_that_is_compiled_not_to_fuse_is_not_fused_in_another_files_kernel() {
    let folder = folder();
    for fma in [true, false] {
        let objects = [object(&folder, "REAL_CALLER"), object_with(&folder, "REAL", &Settings { fma, ..settings() })];
        let images = resolve(&objects, &settings()).expect("all is there").expect("an image is lacking");
        assert_eq!(String::from_utf8_lossy(&images).contains("fma.rn.f64"), fma);
    }
}

#[test]
fn a_missing_routine_is_named_with_its_call_and_its_directive() {
    let folder = folder();
    let errors =
        resolve(&[object(&folder, "CALLER"), object(&folder, "OUTER")], &settings()).expect_err("one is missing");
    let line = line_of("routines.c", "return inner_seq(x)");
    let message = "'inner_seq' is called in device code, but no file has device code for it";
    assert_eq!(lines(&errors), [format!("routines.c:{line}: {message}")]);
    assert!(errors[0].help.as_ref().is_some_and(|help| help.contains("#pragma acc routine seq")));
}

#[test]
fn a_routine_of_another_level_is_an_error() {
    let folder = folder();
    let inner = gangway_llvm::Module::parse(&module("routines.c", &["-DINNER"])).expect("it is bitcode");
    inner
        .function("inner_seq")
        .expect("it is defined")
        .set_property(gangway_link::neutral::ROUTINE_ATTRIBUTE, "vector");
    let path = folder.path().join("vector.o");
    std::fs::write(&path, finish_unit(&inner.bitcode(), "v", &settings()).expect("it compiles").object)
        .expect("writable");
    let errors =
        resolve(&[object(&folder, "CALLER"), object(&folder, "OUTER"), path], &settings()).expect_err("levels differ");
    let line = line_of("routines.c", "return inner_seq(x)");
    let message = "'inner_seq' is called as a seq routine, but is defined as a vector routine";
    assert_eq!(lines(&errors), [format!("routines.c:{line}: {message}")]);
}
