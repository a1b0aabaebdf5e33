//! Tables and messages. `tests/marked_c.rs` compiles and runs the marked text.

use gangway_abi::data::{Action, flag};
use gangway_abi::device;
use gangway_directives::{Diagnostic, Language};

use super::macros::Macros;
use crate::table::{Kind, LoopMode, Meaning, Role};
use crate::{Marked, Options};

fn mark(text: &str) -> Result<Option<Marked>, Vec<Diagnostic>> {
    let options = Options { openmp_target: true, ..Options::OPENACC };
    super::mark(format!("# 1 \"caf\\303\\251.c\"\n{text}\n").as_bytes(), Language::Cxx, &options)
}

/// A function whose body starts at line 1. `|` ends a line and `@` stands for `#pragma `.
fn function(body: &str) -> String {
    format!("# 0\nvoid f(double open[]) {{\n{}\n}}", body.replace('|', "\n").replace('@', "#pragma "))
}

fn marked(body: &str) -> Marked {
    mark(&function(body)).unwrap().unwrap()
}

/// The levels of each loop on the GPU.
fn schedule(body: &str) -> Vec<String> {
    let describe = |kind: &Kind| {
        let Kind::Loop(nest) = kind else { return None };
        let gpu = &nest.gpu;
        let levels = [gpu.gang.is_some(), gpu.worker, gpu.vector, gpu.mode == Some(LoopMode::Seq)];
        Some(levels.into_iter().zip("gwvs".chars()).filter_map(|(on, letter)| on.then_some(letter)).collect())
    };
    marked(body).table.constructs.iter().filter_map(|construct| describe(&construct.kind)).collect()
}

#[test]
fn files_without_directives_are_left_alone() {
    for text in ["int x;", "char *s = \"#pragma acc loop\";", &function("@omp parallel for|for (;;);")] {
        assert!(mark(text).unwrap().is_none());
    }
}

#[test]
fn a_combined_construct_is_split() {
    let table = marked("@acc parallel loop copyout(zero:a) reduction(+:s) vector(64)|for (i=0; i<n; i++)|s++;").table;
    let [compute, nest] = &table.constructs[..] else { panic!("{table:?}") };
    assert_eq!((&*compute.span.file, compute.span.line, compute.end_line), ("café.c", 1, 3));
    assert_eq!(compute.items[0].role, Role::Data(Action::CopyOut, flag::ZERO));
    assert_eq!((compute.operands[0].meaning, &nest.items[0].variable[..]), (Meaning::VectorLength, "s"));
    assert!(matches!(&nest.kind, Kind::Loop(nest) if nest.combined_with == Some(0) && nest.variables == ["i"]));
}

#[test]
fn device_type_overrides_for_its_devices_alone() {
    let body =
        "@acc parallel loop seq async(1) device_type(nvidia) gang async(2) dtype(radeon) vector|for (i=0; i<n; i++);";
    let table = marked(body).table;
    let queues: Vec<_> = table.constructs[0].operands.iter().map(|o| (&o.text[..], o.devices)).collect();
    assert_eq!(queues, [("1", device::MULTICORE | device::HOST), ("2", device::NVIDIA | device::EMU)]);
    assert_eq!(schedule(body), ["g"]);
    assert!(matches!(&table.constructs[1].kind, Kind::Loop(nest) if nest.cpu.mode == Some(LoopMode::Seq)));
}

#[test]
fn repeated_levels_in_kernels_are_untangled() {
    let body = "@acc kernels loop gang(32) vector(16)|for (i=0; i<n; i++)|@acc loop gang vector|for (j=0; j<n; j++);";
    assert_eq!(schedule(body), ["g", "v"]);
    assert_eq!(marked(body).warnings.len(), 1);
}

#[test]
fn a_triangular_nest_is_not_collapsed() {
    let marked = marked("@acc parallel loop collapse(2)|for (i=0; i<n; i++)|for (j=0; j<i; j++);");
    assert!(matches!(&marked.table.constructs[1].kind, Kind::Loop(nest) if nest.gpu.depth == 1));
    assert_eq!(marked.warnings[0].span.line, 3);
}

#[test]
fn a_bound_lambda_is_kept_and_named() {
    let marked = mark("#pragma acc routine vector bind(fast)\nauto slow = [](int) {};\nauto fast = [](int) {};")
        .unwrap()
        .unwrap();
    let names: Vec<_> =
        marked.table.routines.iter().map(|routine| routine.name.as_ref().map(|name| &name.name[..])).collect();
    assert_eq!(names, [None, Some("fast")]);
    let text = String::from_utf8_lossy(&marked.text);
    assert!(text[text.find("auto fast").unwrap()..].contains("__used__") && text.contains("gw.routine.1"));
}

#[test]
fn openmp_loops_take_levels() {
    let nest = |pragmas: &[&str]| {
        let loops = pragmas.iter().zip('i'..).map(|(pragma, v)| format!("@omp {pragma}|for ({v}=0; {v}<n; {v}++)|"));
        schedule(&(loops.collect::<String>() + ";"))
    };
    assert_eq!(nest(&["target teams distribute parallel for", "parallel for"]), ["gv", ""]);
    assert_eq!(nest(&["target teams distribute", "parallel for", "simd"]), ["g", "w", "v"]);
    assert_eq!(nest(&["target parallel for simd", "simd"]), ["v", "s"]);
    assert_eq!(nest(&["target teams loop", "loop", "loop bind(thread)"]), ["", "", "s"]);
    assert_eq!(nest(&["target|@omp parallel|@omp for", "simd safelen(4)"]), ["v", "", "s"]);
}

#[test]
fn target_takes_the_sizes_of_its_teams() {
    let operands = |body| {
        marked(body).table.constructs[0].operands.iter().map(|o| (o.meaning, o.text.clone())).collect::<Vec<_>>()
    };
    assert_eq!(operands("@omp target|{|@omp teams num_teams(n)|g();}"), [(Meaning::NumGangs(0), "n".to_owned())]);
    assert_eq!(operands("@omp target|g();"), [(Meaning::NumGangs(0), String::new())]);
}

#[test]
fn mistakes_are_refused_at_their_line() {
    for (body, line, complaint) in [
        ("@acc parallel loop|for (i=0; i<n; i++) {|if (x) break; }", 3, "`break` cannot leave"),
        ("@acc loop gang|for (i=0; i<n; i++) { switch (i) { case 1: break; }|break; }", 3, "`break` cannot leave"),
        ("@acc data copy(a)|{ goto in; in:|return; }", 3, "`return` cannot leave the `data`"),
        ("@acc kernels|{|goto out; } out:;", 3, "`goto` cannot leave"),
        ("for (;;) {|@acc serial|continue; }", 3, "`continue` cannot leave"),
        ("@acc parallel loop|for (i=1; i<n; i*=2);", 2, "fixed step"),
        ("@acc parallel loop|for (i=0; i<n && ok; i++);", 2, "fixed limit"),
        ("@acc parallel loop|for (i=n; i<n; i--);", 2, "towards its limit"),
        ("@acc parallel loop|for (i=0; i<n; i++)|i += 2;", 3, "changes `i`"),
        ("@acc parallel loop|while (x);", 1, "followed by a `for`"),
        ("@acc loop collapse(2)|for (i=0; i<n; i++) { g(); for (j=0; j<n; j++); }", 1, "tightly nested"),
        ("@acc loop collapse(n)|for (i=0; i<n; i++);", 1, "integer constant"),
        (
            "@acc parallel loop vector|for (i=0; i<n; i++)|@acc loop gang|for (j=0; j<n; j++);",
            3,
            "`vector` loop at line 1",
        ),
        ("@acc parallel|{|@acc update self(a)|}", 3, "inside the `parallel`"),
        ("if (x)|@acc wait|g();", 2, "whole body"),
        ("@acc data copy(a)", 1, "followed by a statement"),
        ("@acc enter data copyin(open)", 1, "no extent"),
        ("@acc atomic|x = y + 1;", 2, "`atomic update`"),
        ("@acc atomic|*p++;", 2, "`atomic update`"),
        ("@acc atomic capture|{ v = x; y++; }", 2, "`atomic capture`"),
        ("@acc routine seq|int x;", 1, "followed by a function"),
        ("@omp target|{|@omp cancel parallel|g(); }", 3, "not supported"),
        ("@omp target|{ g();|@omp teams|g(); }", 3, "all of the body"),
        ("@omp declare target", 1, "no `end declare target`"),
    ] {
        let errors = mark(&function(body)).err().unwrap_or_else(|| panic!("accepted: {body}"));
        assert!(errors[0].span.line == line && errors[0].message.contains(complaint), "{body}: {errors:?}");
    }
}

#[test]
fn macros_expand_as_in_the_preprocessor() {
    let mut macros = Macros::default();
    let definitions =
        ["N 4", "n n+N", "F(x,y) (x)*y", "G F", "S(x) #x", "C(a,b) a##b", "MINUS -", "LOOP LOOP2", "LOOP2 LOOP"];
    let variadic = ["V(a,...) a __VA_OPT__(,) __VA_ARGS__", "W(a,rest...) a, ## rest"];
    definitions.iter().chain(&variadic).for_each(|line| macros.define(line.as_bytes()));
    for (text, expected) in [
        ("F(n,F(1,(2,N)))", "(n+4)*(1)*(2,4)"),
        ("G(1,2) F", "(1)*2 F"),
        ("S(N \"a\") C(N,1) C(,N) C(N,)", "\"N \\\"a\\\"\" N1 4 4"),
        ("-MINUS LOOP __LINE__", "- - LOOP 7"),
        ("V(1) V(1,2,3) W(1) W(1,2)", "1 1 , 2,3 1 1, 2"),
    ] {
        assert_eq!(macros.expand(text.as_bytes(), 7).as_deref(), Ok(expected));
    }
    assert!(macros.expand(b"F(1)", 1).is_err());
}

#[test]
fn limits_are_refused() {
    let doubling: String = (0..40).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect();
    let deep = "@acc data copy(a)|".repeat(200) + ";";
    let braces = format!("@acc serial|{}{}", "{".repeat(9999), "}".repeat(9999));
    for text in [doubling + &function("@acc wait(M0)"), function(&deep), function(&braces)] {
        assert!(mark(&text).unwrap_err()[0].message.contains("limit"));
    }
}

#[test]
fn damaged_programs_never_panic() {
    let programs = [
        include_str!("../../tests/c/generic.cpp"),
        include_str!("../../tests/c/items.c"),
        include_str!("../../tests/c/loops.c"),
    ];
    let pragmas =
        ["acc atomic capture", "acc atomic", "acc loop collapse(force:2)", "acc routine", "acc cache(a)", "omp target"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..400 {
        let program = random.choice(programs).unwrap();
        let mut words: Vec<_> = program.split_inclusive([' ', ';', '(']).map(str::to_owned).collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..words.len()), random.usize(..words.len()));
            match random.u8(..3) {
                0 => words[at] += &format!("\n#pragma {}\n", random.choice(pragmas).unwrap()),
                1 => words[at].retain(|c| "()[]{}\n".contains(c)),
                _ => words.swap(at, other),
            }
        }
        accepted += usize::from(mark(&words.concat()).is_ok());
    }
    assert!(accepted > 40, "only {accepted} were marked, so the writer was hardly reached");
}
