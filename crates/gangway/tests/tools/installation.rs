use crate::{SUM_C, SUM_FORTRAN, Workspace, programs};

/// Builds and runs a program in each language with the compilers in `bin`, and a cache that starts empty and that
/// the programs outlive.
fn check_compilers(here: &Workspace, bin: &str) {
    let script = format!(
        "export XDG_CACHE_HOME=$PWD/cache XDG_DATA_HOME=$PWD/data
         {bin}/gwcc -acc sum.c && ./a.out
         {bin}/gwc++ -acc sum.c && ./a.out
         {bin}/gwfortran -acc sum.f90 && rm -r cache && ./a.out"
    );
    assert_eq!(here.run(&script), "5050\n5050\n5050\n");
    let libraries = here.run("ldd a.out");
    assert!(libraries.contains(&format!("libgangway_rt.so => {}", here.folder.path().display())), "{libraries}");
    assert!(!libraries.contains("LLVM"), "{libraries}");
}

#[test]
fn the_package_works_wherever_it_is_unpacked() {
    let here = Workspace::with(&[("sum.c", SUM_C), ("sum.f90", SUM_FORTRAN)]);
    here.run(&format!("tar xf \"$(\"$REPOSITORY/x\" package '{}' .)\" --strip-components=1", programs().display()));
    check_compilers(&here, "bin");
}

#[test]
fn cargo_install_works_with_the_checkout_deleted() {
    let here = Workspace::with(&[("sum.c", SUM_C), ("sum.f90", SUM_FORTRAN)]);
    // Cargo's own checkout goes in a private home, which borrows the downloaded crates. Optimising would take minutes.
    here.run(
        r#"mkdir source home
           cp -r "$REPOSITORY"/{Cargo.toml,Cargo.lock,crates,devlib,fortran,include} source
           git -C source init -q && git -C source add . && git -C source -c user.name=test -c user.email= commit -qm test
           ln -s "${CARGO_HOME:-$HOME/.cargo}"/{registry,config.toml} home
           env -u GANGWAY_RUNTIME_BESIDE -u CARGO_TARGET_DIR CARGO_HOME=$PWD/home CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
               cargo install --locked --git "file://$PWD/source" --root installed gangway-acc
           rm -rf source home"#,
    );
    check_compilers(&here, "installed/bin");
}

#[test]
fn a_file_that_is_missing_from_the_cache_is_made_again() {
    let here = Workspace::with(&[("openacc.c", "#include <openacc.h>\n")]);
    here.run(
        "export XDG_CACHE_HOME=$PWD; gwcc -c openacc.c && rm gangway/files-*/include/openacc.h && gwcc -c openacc.c",
    );
}

#[test]
fn a_compile_that_is_killed_leaves_no_temporary_folder() {
    // The compile waits for its source for as long as the pipe is open.
    let script = "mkdir tmp && mkfifo source && exec 3<>source
         TMPDIR=$PWD/tmp gwcc -c - <source &
         until compgen -G 'tmp/*/0/stdin' >/dev/null; do sleep 0.05; done
         kill -KILL $!
         for _ in $(seq 200); do rmdir tmp 2>/dev/null && exit; sleep 0.05; done; exit 1";
    Workspace::with(&[]).run(script);
}
