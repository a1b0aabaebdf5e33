use gangway_directives::{Dialect, ReductionOp};

use super::*;
use crate::table::{LoopMode, Role};

#[test]
fn a_combined_construct_is_evaluated_before_it_begins() {
    assert_marks(
        "!$acc parallel loop copy(g%u(1:n)) async(q) private(t)\ndo i = 1, n\nend do\n!$acc end parallel loop\nend",
        "open(0); operand(0, 0, 0 + (q)); whole(0, 0, g%u); section(0, 0, g%u(1:n)); open(1); whole(1, 0, t); \
         begin(0); begin(1); do i = 1, n; body(1, 0, i); end do; end(0); end",
    );
}

#[test]
fn parts_of_what_may_be_missing_are_guarded() {
    let source = "subroutine s(o, p)\noptional o\ntype(t), pointer :: p\n!$acc update self(o, o(:2), p%u) if(c)\nend";
    assert_marks(
        source,
        "whole(0, 0, o); if (if /= 0) then; if (present(o)) then; whole(0, 1, o); section(0, 1, o(:2))",
    );
    assert_marks(source, "if (associated(p)) then; whole(0, 2, p%u); end if; end if; end associate");
}

#[test]
fn an_associate_name_hides_the_attributes_of_the_outer_one() {
    let source = "subroutine s(o)\noptional o\nselect type (o)\ntype is (t)\n!$acc update self(o%u)\nend select\nend";
    assert_marks(source, "open(0); whole(0, 0, o%u); begin(0)");
}

#[test]
fn common_blocks_are_expanded_and_constants_dropped() {
    let source = "parameter (n = 2)\ncommon x /b/ y(n), z /c/ w\n!$acc update self(/B/, n, w)\nend";
    assert_marks(source, "open(0); whole(0, 0, y); whole(0, 1, z); whole(0, 2, w); begin(0)");
    assert_refused("!$acc update self(/b/)\nend", 1, "no common block `/b/`");
    assert_refused("integer v(2)\n!$acc update self(a(v))\nend", 2, "vector subscript `v`");
}

#[test]
fn loops_that_share_a_terminal_end_one_by_one() {
    assert_marks(
        "do 10 j=1,2\nif (c) go to 10\n!$acc kernels loop\n5 do 10, i=1,3\nif (d) goto 10\n10 x = 1\n!$acc end kernels\nend",
        "do j=1,2; if(c)goto 99999; 5 continue; open(0); open(1); begin(0); begin(1); do i=1,3; body(1, 0, i); \
         if (d) goto 10; 10 x = 1; end do; end(0); 99999 end do; end",
    );
}

#[test]
fn collapse_takes_named_constants_and_checks_the_nest() {
    let nest = |clause, between| {
        format!("parameter (m = 1, n = m + 1)\n!$acc loop {clause}\ndo j=1,2\n{between}\ndo i=1,2\nend do\nend do\nend")
    };
    assert_eq!(loops(&marked(&nest("collapse(N)", "!dir$ ivdep")))[0].variables, ["j", "i"]);
    assert_marks(&nest("collapse(force:2)", "x = 1"), "body(0, 0, j); x = 1; do i=1,2; body(0, 1, i)");
    assert_refused(&nest("collapse(2)", "x = 1"), 2, "tightly nested");
    assert_refused(&nest("collapse(3)", ""), 2, "holds 0 loops");
    assert_refused(&nest("collapse(2)", "!$acc loop seq"), 4, "already joined");
    assert_refused("!$acc parallel loop\nx = 1\n!$acc end parallel loop\nend", 1, "followed by a DO loop");
}

#[test]
fn an_uncounted_loop_is_sequential() {
    let result = marked("!$acc kernels loop gang\ndo while (x < 1)\nend do\nend");
    let clauses = &loops(&result)[0].gpu;
    assert_eq!((clauses.mode, clauses.gang, result.warnings.len()), (Some(LoopMode::Seq), None, 1));
}

#[test]
fn end_directives_must_match() {
    assert_refused("x = 1\n!$acc kernels\nx = 2\nend", 2, "no `end kernels`");
    assert_refused("!$acc data\n!$acc serial\n!$acc end data\nend", 2, "no `end serial`");
    assert_refused("if (c) then\n!$acc data\nelse\n!$acc end data\nend if\nend", 2, "no `end data`");
    assert_refused("!$acc data\ndo i=1,2\n!$acc end data\nend do\nend", 3, "is inside a DO");
    assert_refused("!$acc kernels loop\ndo i=1,2\nend do\nx = 1\n!$acc end kernels loop\nend", 5, "does not end any");
    assert_refused("!$acc wait\nreal x\nend", 1, "among the executable statements");
}

#[test]
fn control_may_not_cross_a_construct() {
    let around = |jump| format!("o: do k=1,2\n!$acc parallel loop\ndo i=1,2\n{jump}\n8 end do\n9 end do o\nend");
    for jump in
        ["exit", "if (c) cycle o", "return", "go to (8, 9) k", "if (x) 8, 8, 9", "read(1, *, end=9) x", "call f(*9)"]
    {
        assert_refused(&around(jump), 4, "branches out of the `parallel loop` construct at line 2");
    }
    for jump in ["cycle", "goto 8", "stop", "do; exit; end do", "b: block; exit b; end block b", "exit = 1"] {
        assert!(marked(&around(jump)).warnings.is_empty(), "{jump}");
    }
    assert_refused("goto 1\n!$acc data\n1 continue\n!$acc end data\nend", 1, "branches into");
}

#[test]
fn exit_makes_a_loop_sequential_unless_a_routine_gives_it_to_gangs() {
    let inner =
        |clause| format!("!$acc parallel loop\ndo j=1,2\n!$acc loop {clause}\ndo i=1,2\nexit\nend do\nend do\nend");
    let result = marked(&inner(""));
    let modes: Vec<_> = loops(&result).iter().map(|nest| nest.gpu.mode).collect();
    assert_eq!((modes, result.warnings.len()), (vec![None, Some(LoopMode::Seq)], 1));
    assert!(marked(&inner("seq")).warnings.is_empty());
    assert_eq!(marked(&inner("vector")).warnings.len(), 1);
    let routine = "subroutine s\n!$acc routine gang\n!$acc loop gang\ndo i=1,2\nexit\nend do\nend";
    assert_refused(routine, 5, "`exit` branches out of the `loop` construct at line 3");
}

#[test]
fn do_concurrent_becomes_a_nest_with_the_last_index_outermost() {
    let source =
        "!$acc parallel loop\nn: do concurrent (i=1:4, j=1:9:2, i/=j) local_init(t) reduce(max:s)\nend do n\nend";
    assert_marks(
        source,
        "do j = 1, 9, 2; body(1, 0, j); n: do i = 1, 4; body(1, 1, i); if (.not. (i/=j)) cycle; \
         end do n; end do; end(0); end block; end block",
    );
    let result = marked(source);
    let roles: Vec<_> = result.table.constructs[1].items.iter().map(|item| item.role).collect();
    assert_eq!((roles, loops(&result)[0].gpu.depth), (vec![Role::FirstPrivate, Role::Reduction(ReductionOp::Max)], 2));
}

#[test]
fn bare_do_concurrent_is_a_construct_with_stdpar_except_in_pure_procedures() {
    let options = Options { do_concurrent: true, ..Options::default() };
    let nest = "subroutine s\ndo concurrent (j=1:2)\ndo concurrent (i=1:2)\nend do\nend do\nend";
    let result = mark_with(nest, options, &[]).unwrap().unwrap();
    assert!(result.table.constructs.iter().all(|c| c.dialect == Dialect::Standard && c.name == "do concurrent"));
    assert_eq!(loops(&result).iter().map(|nest| nest.combined_with).collect::<Vec<_>>(), [Some(0), None]);
    assert!(mark_with(&format!("pure {nest}"), options, &[]).unwrap().is_none());
}

#[test]
fn atomic_operands_are_evaluated_first_and_keep_their_order() {
    for (statement, operands, rewritten) in [
        ("x = x + a - b", "e1 => (a), e2 => (b)", "x+e1-e2"),
        ("x = a - b - x", "e1 => (a-b)", "e1-x"),
        ("x = 1.5e-3*x1 + x", "e1 => (1.5e-3*x1)", "e1+x"),
        ("x = x / (g%x + 1)", "e1 => ((g%x+1))", "x/e1"),
        ("x = a**b**x", "e1 => (a), e2 => (b)", "e1**e2**x"),
        ("x = max(f(a, b), x, 3)", "e1 => (f(a,b))", "max(e1, x, 3)"),
        ("x = x .or. a < b .and. c", "e1 => (a<b.and.c)", "x.or.e1"),
    ] {
        let expected =
            format!("associate (x => x, {operands}); atomic(0, x, 0); x = {rewritten}; end(0); end associate");
        assert_marks(&format!("!$acc atomic\n{statement}\nend"), &expected);
    }
}

#[test]
fn atomic_captures_in_either_order() {
    let capture = |statements| format!("!$acc atomic capture\n{statements}\n!$acc end atomic\nend");
    assert_marks(
        &capture("v(k) = a(i); a( i ) = e"),
        "(x => a(i), v => v(k), e2 => (e)); atomic(0, x, 0); v = x; x = e2;",
    );
    assert_marks(&capture("n = n + 1; v = n"), "(x => n, v => v); atomic(0, x, 0); x = x+1; v = x; end(0)");
    assert_refused(&capture("n = n + 1; v = m"), 1, "must be followed by");
    assert_refused(&capture("n = n + 1; v(n) = n"), 1, "must not depend");
    assert_refused("!$acc atomic\nx = y + 1\nend", 1, "must be followed by an update");
    assert_refused("!$acc atomic\nif (c) x = x + 1\nend", 1, "must be of `x`");
}

#[test]
fn host_openmp_stays_unless_it_shares_a_compute_construct() {
    assert_marks("!$omp parallel\n!$acc wait\n!$omp end parallel\nend", "begin(0); !$omp end parallel");
    let result = marked("!$omp parallel do\n!$acc parallel loop\ndo i=1,2\nend do\n!$omp end parallel do\nend");
    assert!(!brief(&result).contains("!$omp") && result.warnings.len() == 1);
}
