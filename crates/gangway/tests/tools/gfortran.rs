use crate::Workspace;

/// Has the sources in `gfortran`, and what gfortran makes of the library.
fn library() -> Workspace {
    let here = Workspace::with(&[]);
    here.run("cp \"$REPOSITORY\"/crates/gangway/tests/tools/gfortran/* . && gfortran -O2 -c library.f90");
    here
}

#[test]
fn a_library_of_gfortrans_is_called_as_gfortran_would() {
    let here = library();
    here.run("gwfortran -c user.f90");
    assert_eq!(here.run("gwfortran -O0 -g main.f90 user.o library.o && ./a.out"), "ok\n");
    // A module that passes the library's on is enough, as it is for gfortran.
    assert_eq!(here.run("rm library.mod && gwfortran -acc=emu main.f90 user.o library.o && ./a.out"), "ok\n");
}

#[test]
fn what_cannot_be_translated_is_refused_where_it_is_used() {
    let here = library();
    for (statement, reason) in [("type(growing) :: g", "an allocatable component"), ("call bump(c)", "polymorphic")] {
        let refusal = here.refusal(&format!(
            "printf 'use library\\ntype(counter) c\\n{statement}\\nend' > a.f90; gwfortran -c a.f90"
        ));
        let ours = refusal.lines().find(|line| line.starts_with("a.f90:3: error: "));
        assert!(ours.is_some_and(|line| line.contains(reason)), "{refusal}");
    }
}

#[test]
fn an_unreadable_module_file_gets_one_message() {
    let here = library();
    here.run("head -c 300 library.mod > cut.mod && printf 'V34 :0x24 other' > other.mod");
    here.run("printf 'module old\\nuse openacc\\nend' > old.f90 && gwfortran -fsyntax-only old.f90");
    here.run("sed -i 's/ [0-9a-f]* n openacc/ 0123456789abcdef n openacc/' old.mod");
    for (name, reason) in [
        ("cut", "it is damaged"),
        ("other", "is from neither Gangway, Flang nor gfortran"),
        ("old", "another version of Gangway; rebuild it"),
        ("absent", "there is no `absent.mod`"),
    ] {
        let refusal = here.refusal(&format!("printf 'use {name}\\nend' > a.f90; gwfortran -c a.f90"));
        assert!(refusal.starts_with("a.f90:1: error: ") && refusal.contains(reason), "{refusal}");
        assert_eq!(refusal.matches("error").count(), 1, "{refusal}");
    }
}

#[test]
fn the_systems_hdf5_and_netcdf_work() {
    let hdf5 = "-I/usr/include/hdf5/serial -lhdf5_serial_fortran";
    assert_eq!(library().run(&format!("gwfortran files.f90 {hdf5} -I/usr/include -lnetcdff && ./a.out")), "ok\n");
}
