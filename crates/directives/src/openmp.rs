//! OpenMP's `target` directives and those that may stand inside them, and which clause goes where.

use crate::clause::{self, ONE, Rule, Syntax, VARIABLES, rule};
use crate::cursor::{self, Cursor, suggest};
use crate::iterators;
use crate::selectors::{self, Place};
use crate::{ClauseKind as C, Diagnostic, Dialect, Directive, DirectiveKind, Language, ReductionOp, Span};

/// The simple directives that combined ones are made of, as bits.
pub mod leaf {
    pub const TARGET: u32 = 1;
    pub const TEAMS: u32 = 1 << 1;
    pub const DISTRIBUTE: u32 = 1 << 2;
    pub const PARALLEL: u32 = 1 << 3;
    /// `do` in Fortran.
    pub const FOR: u32 = 1 << 4;
    pub const SIMD: u32 = 1 << 5;
    pub const LOOP: u32 = 1 << 6;
    pub const DATA: u32 = 1 << 7;
    pub const ENTER_DATA: u32 = 1 << 8;
    pub const EXIT_DATA: u32 = 1 << 9;
    pub const UPDATE: u32 = 1 << 10;
    pub const DECLARE_TARGET: u32 = 1 << 11;
    pub const ATOMIC: u32 = 1 << 12;
    pub const BARRIER: u32 = 1 << 13;
    pub const SINGLE: u32 = 1 << 14;
    pub const MASTER: u32 = 1 << 15;
    pub const ALLOCATE: u32 = 1 << 16;
    pub const DECLARE_MAPPER: u32 = 1 << 17;
    pub const REQUIRES: u32 = 1 << 18;
    pub const DECLARE_REDUCTION: u32 = 1 << 19;
    pub const DECLARE_VARIANT: u32 = 1 << 20;
    pub const CRITICAL: u32 = 1 << 21;
    pub const FLUSH: u32 = 1 << 22;
    pub const TASK: u32 = 1 << 23;
    pub const TASKLOOP: u32 = 1 << 24;
    pub const SECTIONS: u32 = 1 << 25;
    pub const SCOPE: u32 = 1 << 26;
    /// It asks nothing of its statements where tasks run at once, and ordered loops in order.
    pub const IDLE_BLOCK: u32 = 1 << 27;
    /// Likewise, and it has no statements.
    pub const IDLE: u32 = 1 << 28;
    pub const ANY_LOOP: u32 = DISTRIBUTE | FOR | SIMD | LOOP | TASKLOOP;
}
use leaf::*;

/// Each is read as the leaves that its words name.
const COMBINED: &[&str] = &[
    "target",
    "target simd",
    "target loop",
    "target parallel",
    "target parallel loop",
    "target parallel for",
    "target parallel for simd",
    "target parallel do",
    "target parallel do simd",
    "target teams",
    "target teams loop",
    "target teams distribute",
    "target teams distribute simd",
    "target teams distribute parallel for",
    "target teams distribute parallel for simd",
    "target teams distribute parallel do",
    "target teams distribute parallel do simd",
    "parallel sections",
    "parallel workshare",
    "parallel master",
    "parallel masked",
    "parallel master taskloop",
    "parallel masked taskloop",
    "parallel master taskloop simd",
    "parallel masked taskloop simd",
];

const SIMPLE: &[(&str, u32)] = &[
    ("target data", DATA),
    ("target enter data", ENTER_DATA),
    ("target exit data", EXIT_DATA),
    ("target update", UPDATE),
    ("declare target", DECLARE_TARGET),
    ("begin declare target", DECLARE_TARGET),
    ("declare mapper", DECLARE_MAPPER),
    ("requires", REQUIRES),
    ("allocate", ALLOCATE),
    ("atomic", ATOMIC),
    ("barrier", BARRIER),
    ("single", SINGLE),
    ("declare reduction", DECLARE_REDUCTION),
    ("declare variant", DECLARE_VARIANT),
    ("critical", CRITICAL),
    ("flush", FLUSH),
    ("task", TASK),
    ("scope", SCOPE),
    ("taskgroup", IDLE_BLOCK),
    ("ordered", IDLE_BLOCK),
    ("assume", IDLE_BLOCK),
    ("section", IDLE),
    ("scan", IDLE),
    ("taskwait", IDLE),
    ("taskyield", IDLE),
    ("nothing", IDLE),
];

const MOVES: u32 = TARGET | DATA | ENTER_DATA | EXIT_DATA | UPDATE;
const TARGET_TASK: u32 = MOVES & !DATA;
const TASKS: u32 = TASK | TASKLOOP;
/// These have copies for the thread that runs them.
const BLOCKS: u32 = SINGLE | SECTIONS | SCOPE | TASK;
const SHARING: u32 = TEAMS | PARALLEL | ANY_LOOP;

const fn labelled(labels: &'static [&'static str]) -> Syntax {
    Syntax::Expressions { optional: false, most: 1, labels }
}

const IF: Syntax = labelled(&[
    "target",
    "target data",
    "target enter data",
    "target exit data",
    "target update",
    "parallel",
    "simd",
    "task",
    "taskloop",
]);
const SCHEDULE: Syntax =
    Syntax::Expressions { optional: false, most: 3, labels: &["monotonic", "nonmonotonic", "simd"] };
/// They only advise. A team's variables are in its shared memory anyway, where they fit.
const ALLOCATORS: &[&str] = &[
    "allocator",
    "omp_default_mem_alloc",
    "omp_large_cap_mem_alloc",
    "omp_const_mem_alloc",
    "omp_high_bw_mem_alloc",
    "omp_low_lat_mem_alloc",
    "omp_cgroup_mem_alloc",
    "omp_pteam_mem_alloc",
    "omp_thread_mem_alloc",
];
const ALLOCATE_RULE: Rule = rule("allocate", C::Hint, Syntax::Variables(ALLOCATORS), TARGET | SHARING | BLOCKS);
const LIST_RULE: Rule = rule("to", C::CopyIn, VARIABLES, DECLARE_TARGET);

const CLAUSES: &[Rule] = &[
    rule(
        "map",
        C::Map,
        Syntax::Variables(&["to", "from", "tofrom", "alloc", "always", "close", "present", "mapper"]),
        TARGET | DATA | DECLARE_MAPPER,
    ),
    rule("map", C::Map, Syntax::Variables(&["to", "alloc", "always", "close", "present", "mapper"]), ENTER_DATA),
    rule(
        "map",
        C::Map,
        Syntax::Variables(&["from", "release", "delete", "always", "close", "present", "mapper"]),
        EXIT_DATA,
    ),
    rule("to", C::UpdateDevice, Syntax::Variables(&["present", "mapper"]), UPDATE),
    rule("from", C::UpdateSelf, Syntax::Variables(&["present", "mapper"]), UPDATE),
    LIST_RULE,
    rule("enter", C::CopyIn, VARIABLES, DECLARE_TARGET),
    rule("link", C::Link, VARIABLES, DECLARE_TARGET),
    rule("device_type", C::Hint, Syntax::Word(&["any", "nohost", "host"]), DECLARE_TARGET),
    rule(
        "defaultmap",
        C::Default,
        labelled(&["tofrom", "to", "from", "alloc", "firstprivate", "default", "none", "present"]),
        TARGET,
    ),
    rule("if", C::If, IF, MOVES | PARALLEL | SIMD | TASKS),
    rule("device", C::DeviceNum, labelled(&["device_num"]), MOVES),
    rule("is_device_ptr", C::DevicePtr, VARIABLES, TARGET),
    rule("has_device_addr", C::DevicePtr, VARIABLES, TARGET),
    rule("use_device_ptr", C::UseDevice, VARIABLES, DATA),
    rule("use_device_addr", C::UseDevice, VARIABLES, DATA),
    rule("nowait", C::Hint, Syntax::Bare, TARGET_TASK | FOR | BLOCKS | IDLE),
    rule("depend", C::Depend, Syntax::Unread, TARGET_TASK | TASK | IDLE | IDLE_BLOCK),
    rule("num_teams", C::NumGangs, ONE, TEAMS),
    rule("thread_limit", C::VectorLength, ONE, TARGET | TEAMS),
    rule("num_threads", C::VectorLength, ONE, PARALLEL),
    rule("private", C::Private, VARIABLES, TARGET | SHARING | BLOCKS),
    rule("firstprivate", C::FirstPrivate, VARIABLES, TARGET | TEAMS | DISTRIBUTE | PARALLEL | FOR | BLOCKS | TASKLOOP),
    rule("lastprivate", C::LastPrivate, Syntax::Variables(&["conditional"]), ANY_LOOP | SECTIONS),
    rule("reduction", C::Reduction(ReductionOp::Add), Syntax::NamedReduction, SHARING & !DISTRIBUTE | SECTIONS | SCOPE),
    rule("in_reduction", C::Hint, Syntax::NamedReduction, TASKS),
    rule("task_reduction", C::Hint, Syntax::Unread, IDLE_BLOCK),
    rule("initializer", C::Hint, Syntax::Text, DECLARE_REDUCTION),
    rule("match", C::Hint, Syntax::Text, DECLARE_VARIANT),
    rule("filter", C::Hint, ONE, MASTER),
    rule("ordered", C::Hint, Syntax::Unread, FOR),
    rule("doacross", C::Depend, Syntax::Unread, IDLE_BLOCK),
    rule("threads", C::Hint, Syntax::Bare, IDLE_BLOCK),
    rule("inclusive", C::Hint, Syntax::Unread, IDLE),
    rule("exclusive", C::Hint, Syntax::Unread, IDLE),
    rule("indirect", C::Hint, Syntax::Unread, DECLARE_TARGET),
    rule("untied", C::Hint, Syntax::Bare, TASKS),
    rule("mergeable", C::Hint, Syntax::Bare, TASKS),
    rule("final", C::Hint, Syntax::Unread, TASKS),
    rule("priority", C::Hint, Syntax::Unread, TASKS),
    rule("affinity", C::Hint, Syntax::Unread, TASK),
    rule("grainsize", C::Hint, Syntax::Unread, TASKLOOP),
    rule("num_tasks", C::Hint, Syntax::Unread, TASKLOOP),
    rule("nogroup", C::Hint, Syntax::Bare, TASKLOOP),
    ALLOCATE_RULE,
    rule("allocator", C::Hint, Syntax::Word(ALLOCATORS), ALLOCATE),
    rule("uses_allocators", C::Hint, Syntax::Unread, TARGET),
    rule("shared", C::Hint, VARIABLES, TEAMS | PARALLEL | TASKS),
    rule("default", C::Hint, Syntax::Word(&["shared", "none", "private", "firstprivate"]), TEAMS | PARALLEL | TASKS),
    rule("collapse", C::Collapse, ONE, ANY_LOOP),
    rule("dist_schedule", C::Gang, Syntax::Expressions { optional: false, most: 2, labels: &[] }, DISTRIBUTE),
    rule("schedule", C::Hint, SCHEDULE, FOR),
    rule("order", C::Hint, Syntax::Unread, ANY_LOOP),
    rule("bind", C::Bind, Syntax::Word(&["teams", "parallel", "thread"]), LOOP),
    rule("proc_bind", C::Hint, Syntax::Unread, PARALLEL),
    rule("safelen", C::SafeLength, ONE, SIMD),
    rule("simdlen", C::Hint, ONE, SIMD),
    rule("aligned", C::Hint, Syntax::Unread, SIMD),
    rule("nontemporal", C::Hint, Syntax::Unread, SIMD),
    rule("unified_shared_memory", C::Hint, Syntax::Bare, REQUIRES),
    rule("unified_address", C::Hint, Syntax::Bare, REQUIRES),
    rule("dynamic_allocators", C::Hint, Syntax::Bare, REQUIRES),
    rule("atomic_default_mem_order", C::Hint, Syntax::Word(&["seq_cst", "acq_rel", "relaxed"]), REQUIRES),
    rule("read", C::Read, Syntax::Bare, ATOMIC),
    rule("write", C::Write, Syntax::Bare, ATOMIC),
    rule("update", C::Update, Syntax::Bare, ATOMIC),
    rule("capture", C::Capture, Syntax::Bare, ATOMIC),
    rule("compare", C::Hint, Syntax::Bare, ATOMIC),
    rule("weak", C::Hint, Syntax::Bare, ATOMIC),
    rule("relaxed", C::Hint, Syntax::Bare, ATOMIC),
    rule("seq_cst", C::Hint, Syntax::Bare, ATOMIC | FLUSH),
    rule("acq_rel", C::Hint, Syntax::Bare, ATOMIC | FLUSH),
    rule("acquire", C::Hint, Syntax::Bare, ATOMIC | FLUSH),
    rule("release", C::Hint, Syntax::Bare, ATOMIC | FLUSH),
    rule("fail", C::Hint, Syntax::Unread, ATOMIC),
    rule("hint", C::Hint, ONE, ATOMIC | CRITICAL),
];

/// Parses the text after `#pragma omp` or `!$omp`, which is spelt as for [`crate::parse`].
///
/// Outside a target region, a directive that has nothing to do with devices gives `None`: it is the host compiler's.
pub fn parse(text: &str, language: Language, span: Span, in_target: bool) -> Result<Option<Directive>, Diagnostic> {
    let letters = cursor::squeeze(text, language, false).to_ascii_lowercase();
    let name = letters.trim_start_matches("end").trim_start_matches("begin");
    // Gangway chooses its own tiles and unrolling.
    let only_advises = name.starts_with("unroll") || name.starts_with("tile");
    if only_advises || name.starts_with("metadirective") && letters.starts_with("end") {
        return if in_target { parse("nothing", language, span, true) } else { Ok(None) };
    } else if name.starts_with("metadirective") && (in_target || name.contains("target")) {
        let place = if in_target { Place::Device } else { Place::Host };
        let chosen = cursor::read(text, language, &span, |cursor| selectors::choose(cursor, place))?;
        return parse(&chosen, language, span, in_target);
    }
    let is_for_device = ["kind(", "arch(", "{target"].iter().any(|word| name.contains(word));
    if name.starts_with("declarevariant") && is_for_device && letters.starts_with("begin") {
        let error = Diagnostic::error(span, "`begin declare variant` for a kind of device is not supported");
        return Err(error.with_help("give the variant a name of its own, and name that in `declare variant`"));
    } else if name.starts_with("requires") && name.contains("reverse_offload") {
        return Err(Diagnostic::error(span, "`reverse_offload` is not supported"));
    } else if name.starts_with("declarereduction") {
        // It may be for the host alone, whose compiler will say what is wrong with it.
        return Ok(cursor::read(text, language, &span, directive).ok());
    }
    let concerns_devices =
        ["target", "declaretarget", "declaremapper", "requires"].iter().any(|it| name.starts_with(it))
            || name.starts_with("declarevariant") && is_for_device;
    let sections = concerns_devices.then(|| iterators::as_sections(text, language)).flatten();
    let text = sections.as_deref().unwrap_or(text);
    (in_target || concerns_devices).then(|| cursor::read(text, language, &span, directive)).transpose()
}

/// Every directive's name. What may follow `target`, `teams`, `distribute` or `parallel` may also stand alone.
fn names() -> impl Iterator<Item = &'static str> {
    let tails = |name: &'static str| std::iter::successors(Some(name), |name| Some(name.split_once(' ')?.1));
    COMBINED.iter().copied().flat_map(tails).chain(SIMPLE.iter().map(|&(name, _)| name))
}

fn leaves(name: &str) -> u32 {
    let of_word = |word| match word {
        "target" => TARGET,
        "teams" => TEAMS,
        "distribute" => DISTRIBUTE,
        "parallel" => PARALLEL,
        "simd" => SIMD,
        "loop" => LOOP,
        "master" | "masked" => MASTER,
        "taskloop" => TASKLOOP,
        "sections" | "workshare" => SECTIONS,
        _ => FOR,
    };
    let simple = SIMPLE.iter().find(|&&(simple, _)| simple == name);
    simple.map_or_else(|| name.split(' ').map(of_word).sum(), |&(_, leaf)| leaf)
}

fn directive(mut cursor: Cursor) -> Result<Directive, Diagnostic> {
    let end = cursor.eat("end");
    let word = cursor.peek();
    let Some(name) = cursor.eat_longest(names()) else {
        let error = cursor.error(word, format!("the OpenMP directive `{word}` is not supported in a target region"));
        return Err(suggest(error, word, names()));
    };
    let leaves = leaves(name);
    let mut directive = Directive {
        dialect: Dialect::OpenMp,
        kind: if leaves == ATOMIC { DirectiveKind::Atomic } else { DirectiveKind::OpenMp { name, leaves } },
        end,
        subject: None,
        clauses: Vec::new(),
        span: cursor.span.clone(),
        warnings: Vec::new(),
    };
    if end && cursor.language != Language::Fortran && leaves != DECLARE_TARGET {
        return Err(cursor.error("end", format!("`{name}` has no end directive in C and C++")));
    }
    if leaves == DECLARE_TARGET && cursor.peek() == "(" {
        directive.clauses.push(clause::arguments(&mut cursor, &LIST_RULE)?);
    }
    if leaves & (DECLARE_MAPPER | DECLARE_REDUCTION | DECLARE_VARIANT | CRITICAL | FLUSH) != 0 {
        directive.subject = cursor.group().map(str::to_owned);
    }
    if name == "assume" {
        return Ok(directive);
    }
    if leaves == ALLOCATE {
        directive.clauses.push(clause::arguments(&mut cursor, &ALLOCATE_RULE)?);
    }
    while cursor.has_more() {
        let word = cursor.peek();
        let is_unsupported = ["linear", "copyin", "copyprivate", "detach"].iter().any(|it| cursor.same_word(word, it));
        if is_unsupported || leaves & TARGET != 0 && cursor.same_word(word, "in_reduction") {
            return Err(cursor.error(word, format!("the `{word}` clause is not supported on `{name}` for a device")));
        }
        directive.clauses.push(clause::next(&mut cursor, CLAUSES, leaves, name)?);
    }
    let moves_nothing = directive.clauses.iter().all(|clause| clause.variables.is_empty());
    if !end && leaves & (MOVES & !TARGET) != 0 && moves_nothing {
        return Err(cursor.error("target", format!("`{name}` needs a clause that names data")));
    }
    Ok(directive)
}
