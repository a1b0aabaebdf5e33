use gangway_directives::Level;

use super::*;
use crate::table::Bind;

fn routines(marked: &Marked) -> Vec<String> {
    let names = marked.table.routines.iter().filter_map(|routine| routine.name.as_ref());
    names.map(|name| format!("{}:{}", name.module.as_deref().unwrap_or(""), name.name)).collect()
}

const LIBRARY: &str = "module lib\nreal, allocatable, private :: table(:)\n!$acc declare create(table)\n\
    interface\nsubroutine ext\n!$acc routine gang(dim:2) bind('Ext_Dev') nohost\nend\nend interface\n\
    contains\nreal function f(x)\n!$acc routine vector\nend function\nend module";

/// Stands in for a module file, which is Fortran without directives.
fn compiled(source: &str) -> String {
    String::from_utf8(marked(source).text).unwrap()
}

#[test]
fn routine_names_the_procedure_and_its_module() {
    assert_eq!(routines(&marked(LIBRARY)), [":ext", "lib:f"]);
    let source = "module m\n!$acc routine(later)\ncontains\nsubroutine later\nreal g\n!$acc routine(g)\nend\nend";
    assert_eq!(routines(&marked(source)), ["m:later", ":g"]);
    assert_refused("module m\n!$acc routine seq\nend", 2, "names no procedure");
    assert_eq!(routines(&marked("!$acc routine seq\nsubroutine s\nend")), [":s"]);
}

#[test]
fn routine_and_declare_reach_other_files_through_renames() {
    let modules = [("lib", &*compiled(LIBRARY)), ("between", "module between\nuse lib,only:g=>f\nend")];
    let user = mark_with("use between, h => g\n!$acc routine(h) vector\nend", OPENACC, &modules).unwrap().unwrap();
    assert_eq!(routines(&user), [":ext", "lib:f", "lib:f"]);
    let ext = &user.table.routines[0];
    assert_eq!((ext.level, ext.gang_dimension, ext.nohost, ext.span.line), (Level::Gang, 2, true, 6));
    assert_eq!(ext.bind, Some(Bind::Symbol("Ext_Dev".into())));
    assert_eq!(user.table.declared, marked(LIBRARY).table.declared);
    assert_eq!(user.table.declared[0].name, "table");
}

#[test]
fn records_of_another_version_are_refused() {
    let stale = compiled(LIBRARY).replace("\"1,", "\"0,");
    let errors = mark_with("program p\nuse lib\n!$acc wait\nend", OPENACC, &[("lib", &stale)]).unwrap_err();
    assert_eq!(errors, ["t.f90:1: module `lib` was compiled by another version of Gangway"]);
}

#[test]
fn a_submodule_that_defines_a_routine_is_marked() {
    let parent = compiled("module m\ninterface\nmodule subroutine s\n!$acc routine\nend\nend interface\nend");
    let define = |name| format!("submodule (m) sub\ncontains\nmodule procedure {name}\nend procedure\nend");
    assert_eq!(routines(&mark_with(&define("s"), OPENACC, &[("m", &parent)]).unwrap().unwrap()), ["m:s"]);
    assert!(mark_with(&define("other"), OPENACC, &[("m", &parent)]).unwrap().is_none());
}

#[test]
fn declare_in_a_module_gets_a_private_procedure() {
    assert_marks(
        "module m\nreal a\n!$acc declare create(a)\nend module",
        "private :: declare_0; character(*), parameter, private :: record_1 = \"1,declare,m,a\"; contains; \
         pure subroutine declare_0(); open(0); whole(0, 0, a); begin(0); end subroutine; end module",
    );
}

#[test]
fn declare_in_a_procedure_starts_after_the_statement_functions() {
    let source = "subroutine s(a)\nuse m\n!$acc declare copy(a)\nreal a(9)\nf(x) = x\n1 b(i) = 0\nend";
    let result = mark_with(source, OPENACC, &[("m", "module m\nreal(4)::b(1_8:3_8)\nend")]).unwrap().unwrap();
    assert!(brief(&result).contains("f(x) = x; open(0); whole(0, 0, a); begin(0); 1 b(i) = 0"), "{}", brief(&result));
    assert_refused("subroutine s(a)\na = 1\n!$acc declare copy(a)\nend", 3, "before the executable statements");
    assert_refused("subroutine s(a)\n!$acc declare copy(a)\nentry e(a)\nend", 2, "`entry`");
}

#[test]
fn saved_and_common_variables_are_declared_as_globals() {
    let source = "subroutine s(n)\nreal kept(2), automatic(n)\ncommon /b/ c\nsave\n\
        !$acc declare create(kept, automatic, /b/)\nend";
    let constructs = marked(source).table.constructs;
    let variables = |id: usize| constructs[id].items.iter().map(|item| item.variable.as_str()).collect::<Vec<_>>();
    assert!(matches!((&constructs[0].kind, &constructs[1].kind), (Kind::DeclareGlobal, Kind::Declare)));
    assert_eq!((variables(0), variables(1)), (vec!["kept", "c"], vec!["automatic"]));
}
