use gangway_directives::{
    ClauseKind, Diagnostic, Directive, DirectiveKind, Language, MAX_DIRECTIVE_BYTES, ReductionOp, Span, Subscript,
    constant, leaf, parse, parse_openmp,
};

fn acc(text: &str, language: Language) -> Result<Directive, Diagnostic> {
    parse(text, language, Span::new("t", 1))
}

fn omp(text: &str, language: Language, in_target: bool) -> Result<Option<Directive>, Diagnostic> {
    parse_openmp(text, language, Span::new("t", 1), in_target)
}

fn range(lower: &str, limit: &str) -> Subscript {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    Subscript::Range { lower: given(lower), limit: given(limit), stride: None }
}

#[test]
fn c_variables_split_into_base_and_subscripts() {
    let directive = acc("data pcopyin(readonly: s -> a[i].b [k][ : c ? 1 : ns::n], ::ns::x)", Language::Cxx).unwrap();
    let clause = &directive.clauses[0];
    assert_eq!((clause.kind, &clause.modifiers[..]), (ClauseKind::CopyIn, &["readonly"][..]));
    let [member, global] = &clause.variables[..] else { panic!("{clause:?}") };
    assert_eq!((&member.root[..], &member.base[..], &global.root[..]), ("s", "s->a[i].b", "x"));
    assert_eq!(member.subscripts, [Subscript::Index("k".into()), range("", "c?1:ns::n")]);
}

#[test]
fn fortran_spellings_agree() {
    let read = |text| acc(text, Language::Fortran).unwrap();
    let plain = read("parallel loop gang copy(G%u(1:n,:),/c/) reduction(.or.:x)");
    assert_eq!(plain.clauses[1].variables[0].root, "g");
    assert_eq!(plain.clauses[1].variables[0].subscripts, [range("1", "n"), range("", "")]);
    assert!(plain.clauses[1].variables[1].common);
    assert_eq!(plain.clauses[2].kind, ClauseKind::Reduction(ReductionOp::Or));
    assert_eq!(read("PARALLEL LOOP GANG, COPY(G % u(1:n, :), / c /) REDUCTION(.OR. : x) ! it's ("), plain);
    assert_eq!(read("paral lelloopgangco py(G%u(1:n,:),/c/)reduction(.or.:x)"), plain);
    let end = read("endkernels loop");
    assert_eq!((end.end, end.kind), (true, DirectiveKind::KernelsLoop));
}

#[test]
fn clauses_remember_their_device_type() {
    let directive = acc("loop gang dtype(NVIDIA, radeon) vector(length:64) device_type(*) seq", Language::C).unwrap();
    let groups: Vec<_> = directive.clauses.iter().map(|clause| clause.device_types.join(" ")).collect();
    assert_eq!(groups, ["", "nvidia radeon", "*"]);
}

#[test]
fn errors_name_the_word_and_suggest() {
    for (text, word, complaint) in [
        ("paralel loop", "paralel", "did you mean `parallel`"),
        ("parallel loop reducton(+:x)", "reducton", "did you mean `reduction`"),
        ("serial num_gangs(2)", "num_gangs", "not allowed on `serial`"),
        ("loop seq vector", "vector", "together with `seq`"),
        ("routine gang worker", "worker", "together with `gang`"),
        ("parallel async(1) async(2)", "async", "twice"),
        ("data copyout(zeor: a)", "zeor", "did you mean `zero`"),
        ("data copy(a[0:n].x)", "a", "selects from a range"),
        ("data copy(a + 1)", "a", "not a variable"),
        ("loop reduction(/:x)", "reduction", "not a reduction operator"),
        ("update async", "update", "needs a `self`"),
        ("end parallel", "end", "unknown OpenACC directive"),
    ] {
        let error = acc(text, Language::C).unwrap_err();
        assert_eq!(error.span.word.as_deref(), Some(word), "{text}");
        assert!(format!("{} {:?}", error.message, error.help).contains(complaint), "{error:?}");
    }
}

#[test]
fn size_is_limited() {
    let long = "data ".to_owned() + &"copy(a) ".repeat(MAX_DIRECTIVE_BYTES / 8);
    for text in [long, format!("wait({}", "(".repeat(1000))] {
        assert!(acc(&text, Language::C).unwrap_err().message.contains("limit"));
    }
}

#[test]
fn constants_are_evaluated() {
    let names = |name: &str| (name == "n").then_some(3);
    assert_eq!(constant::evaluate("(1 << n) - 2u * -0x2 / 1_8", &names), Some(12));
    for unknown in ["m", "1 / 0", "1 +", "2 2"] {
        assert_eq!(constant::evaluate(unknown, &names), None);
    }
}

#[test]
fn openmp_is_read_only_for_devices() {
    assert_eq!(omp("parallel for linear(i)", Language::C, false), Ok(None));
    assert!(omp("parallel for linear(i)", Language::C, true).unwrap_err().message.contains("`linear`"));
    assert!(omp("cancel for", Language::C, true).unwrap_err().message.contains("not supported"));
    let combined = omp("TARGETTEAMS DISTRIBUTE map(always, to: a) if(target: c)", Language::Fortran, false);
    assert_eq!(combined.unwrap().unwrap().kind.leaves(), leaf::TARGET | leaf::TEAMS | leaf::DISTRIBUTE);
    assert!(omp("target enter data map(from: a)", Language::C, false).is_err());
}

#[test]
fn random_text_never_panics() {
    let words = "parallel loop data wait routine cache end target teams declare map copy gang reduction device_type \
                 collapse if devnum queues force a n 1 é ( ( ( ) ) ) [ ] : : :: , , ? + * . % / -> < > ' \" \\ !";
    let words: Vec<_> = words.split(' ').collect();
    let starts = ["", "data copy(", "wait(", "loop gang(", "target map(", "routine(", "loop reduction("];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..10_000 {
        let start = random.choice(starts).unwrap();
        let middle: Vec<_> = (0..random.usize(..7)).map(|_| *random.choice(&words).unwrap()).collect();
        let text =
            [start, &middle.join(random.choice(["", " "]).unwrap()), if start.is_empty() { "" } else { ")" }].concat();
        let language = random.choice([Language::C, Language::Cxx, Language::Fortran]).unwrap();
        accepted += usize::from(acc(&text, language).is_ok()) + usize::from(omp(&text, language, true).is_ok());
        constant::evaluate(&text, &|_| Some(1));
    }
    assert!(accepted > 500, "only {accepted} were valid, so the parser was hardly reached");
}
