//! What OpenMP's target directives become in the table.
//!
//! Teams are gangs and threads are vector lanes. `threads` has the constructs that share work among them.

mod blocks;
pub mod mappers;
pub mod reducers;
mod threads;

use gangway_abi::TASK_QUEUE;
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, flag};
use gangway_directives::constant::Names;
use gangway_directives::leaf::*;
use gangway_directives::{
    Argument, Clause, ClauseKind as C, Diagnostic, Dialect, Directive, DirectiveKind, Language, Place, Variable,
};

use super::device::{CPU, GPU};
use super::openacc::modifier_flags;
use super::{Builder, Draft, Governs, Value};
use crate::table::{Compute, Construct, DefaultData, Kind, Meaning, Role};

const ALL: u32 = GPU | CPU;

/// Gives `target` what the `teams` directive that is its whole body says of the launch. A writer calls this before
/// it opens `target`, and then opens `teams` as usual.
pub fn absorb_teams(target: &mut Directive, teams: &Directive) {
    let inner = teams.kind.leaves();
    if let DirectiveKind::OpenMp { leaves: leaves @ TARGET, .. } = &mut target.kind
        && inner & (TARGET | TEAMS) == TEAMS
    {
        *leaves |= TEAMS;
        let sizes_launch = |clause: &&Clause| matches!(clause.kind, C::NumGangs | C::VectorLength);
        let holds_for_teams = |clause: &&Clause| inner == TEAMS || clause.kind == C::FirstPrivate;
        target.clauses.extend(teams.clauses.iter().filter(|c| sizes_launch(c) || holds_for_teams(c)).cloned());
    }
}

/// The `routine` and `declare` directives that a `declare target` directive amounts to. One with no list gives a
/// `routine` with no name.
pub fn declare_target(directive: &Directive, is_procedure: &dyn Fn(&Variable) -> bool) -> Vec<Directive> {
    let like = |kind, subject, clauses| Directive { kind, subject, clauses, ..directive.clone() };
    let mut lists: Vec<_> = directive.clauses.iter().filter(|clause| !clause.variables.is_empty()).cloned().collect();
    if lists.is_empty() {
        return vec![like(DirectiveKind::Routine, None, Vec::new())];
    }
    let procedures = lists.iter_mut().flat_map(|list| list.variables.extract_if(.., |entry| is_procedure(entry)));
    let mut directives: Vec<_> =
        procedures.map(|entry| like(DirectiveKind::Routine, Some(entry.root), Vec::new())).collect();
    lists.retain(|list| !list.variables.is_empty());
    directives.extend((!lists.is_empty()).then(|| like(DirectiveKind::Declare, None, lists)));
    directives
}

/// Tells the runtime which rules hold for the globals of a `declare target`.
pub(super) fn flag_declared(construct: &mut Construct) {
    for item in construct.items.iter_mut().filter(|_| construct.dialect == Dialect::OpenMp) {
        if let Role::Data(_, flags) = &mut item.role {
            *flags |= flag::OPENMP;
        }
    }
}

fn has_nowait(directive: &Directive) -> bool {
    directive.clauses.iter().any(|clause| clause.name == "nowait")
}

fn error(directive: &Directive, complaint: &str) -> Diagnostic {
    Diagnostic::error(directive.span.at_word(directive.name()), format!("`{}` {complaint}", directive.name()))
}

impl Builder {
    pub fn require(&mut self, directive: &Directive) {
        if directive.clauses.iter().any(|clause| clause.name == "unified_shared_memory") {
            self.table.required_options |= UnitOptions::MANAGED | UnitOptions::UNIFIED;
        }
        self.orders_atomics |=
            directive.clauses.iter().any(|clause| matches!(clause.modifiers[..], ["seq_cst" | "acq_rel"]));
    }

    pub(super) fn order_atomic(&self, directive: &Directive, drafts: &mut [Draft]) {
        let has = |names: &[&str]| directive.clauses.iter().any(|clause| names.contains(&clause.name));
        let is_ordered =
            has(&["seq_cst", "acq_rel", "acquire", "release"]) || self.orders_atomics && !has(&["relaxed"]);
        if directive.dialect == Dialect::OpenMp && directive.kind == DirectiveKind::Atomic && is_ordered {
            drafts[0].add_operand(Meaning::Ordered, Value::Constant(1), ALL);
        }
    }

    pub(super) fn lower_openmp(
        &mut self,
        directive: &Directive,
        names: Names,
    ) -> Result<(Vec<Draft>, Governs), Diagnostic> {
        let leaves = directive.kind.leaves();
        let alone = |kind, governs| Ok((vec![moving(directive, kind)?], governs));
        match leaves {
            DATA => data(directive),
            ENTER_DATA => alone(Kind::EnterData, Governs::Nothing),
            EXIT_DATA => alone(Kind::ExitData, Governs::Nothing),
            UPDATE => alone(Kind::Update, Governs::Nothing),
            BARRIER => alone(Kind::Barrier, Governs::Nothing),
            FLUSH => Ok((vec![Draft::new(directive, Kind::Fence)], Governs::Nothing)),
            IDLE_BLOCK if !directive.has(C::Depend) => Ok((Vec::new(), Governs::Block)),
            IDLE | IDLE_BLOCK => Ok((Vec::new(), Governs::Nothing)),
            _ if leaves & (SINGLE | MASTER | SECTIONS | SCOPE | CRITICAL | TASK | TASKLOOP) != 0 => {
                self.blocks(directive, names)
            }
            DECLARE_MAPPER => alone(Kind::Mapper(directive.subject.clone().unwrap_or_default()), Governs::Nothing),
            ALLOCATE => Ok((Vec::new(), Governs::Nothing)),
            DECLARE_TARGET | DECLARE_REDUCTION | DECLARE_VARIANT | REQUIRES => {
                Err(error(directive, "is not allowed here"))
            }
            _ => self.region(directive, leaves, names),
        }
    }

    fn region(
        &mut self,
        directive: &Directive,
        leaves: u32,
        names: Names,
    ) -> Result<(Vec<Draft>, Governs), Diagnostic> {
        let has = |leaf| leaves & leaf != 0;
        if has(TEAMS | DISTRIBUTE) && !has(TARGET) && !self.directly_in_teams() {
            let place =
                if has(TEAMS) { "be all of the body of a `target` construct" } else { "be directly inside `teams`" };
            return Err(error(directive, &format!("must {place}")));
        }
        let mut drafts = Vec::new();
        if has(TARGET) {
            drafts.push(target(directive, leaves, self.table.language)?);
        }
        drafts.extend(has(TARGET).then(|| blocks::of_teams(directive)).flatten());
        if !has(PARALLEL | ANY_LOOP) {
            return Ok((drafts, Governs::Block));
        }
        let (work, governs) = self.shared_or_ordered_work(directive, names)?;
        drafts.extend(work);
        Ok((drafts, governs))
    }

    /// The innermost construct that says who runs the current statement.
    fn innermost_sharing(&self) -> Option<&Construct> {
        self.enclosing().find(|outer| !matches!(outer.kind, Kind::Block(_)))
    }

    /// A `target` that has no teams asks for one gang.
    fn directly_in_teams(&self) -> bool {
        self.innermost_sharing().is_some_and(|outer| {
            let one_team = outer.operands.iter().any(|o| o.meaning == Meaning::NumGangs(0) && o.text.is_empty());
            matches!(outer.kind, Kind::Compute { .. }) && !one_team
        })
    }
}

fn target(directive: &Directive, leaves: u32, language: Language) -> Result<Draft, Diagnostic> {
    let mut draft = moving(directive, Kind::Compute { kind: Compute::Parallel, default: default_map(directive)? })?;
    match directive.clause(C::NumGangs) {
        Some(teams) => draft.add_operand(Meaning::NumGangs(0), Value::Integer(teams.arguments[0].text.clone()), ALL),
        None if leaves & (TEAMS | LOOP) == 0 => draft.add_operand(Meaning::NumGangs(0), Value::Constant(1), ALL),
        None => {}
    }
    if let Some(size) = thread_count(directive, language) {
        draft.add_operand(Meaning::VectorLength, size, ALL);
    }
    if let Some(limit) = directive.clauses.iter().rfind(|clause| clause.name == "thread_limit") {
        draft.add_operand(Meaning::ThreadLimit, Value::Integer(limit.arguments[0].text.clone()), ALL);
    }
    let is_innermost = leaves & (PARALLEL | ANY_LOOP) == 0;
    let mut own = directive.clone();
    own.clauses.iter_mut().for_each(|clause| clause.variables.retain(|variable| !is_last_private(directive, variable)));
    own.clauses.retain(|clause| !reducers::is_declared(clause));
    add_sharing(&mut draft, &own, |role| is_innermost || role == Role::FirstPrivate);
    // Results leave the device without a `map` clause. A reduction says so itself.
    let is_plain = |clause: &Clause| threads::is_in_order(directive) || reducers::is_declared(clause);
    let is_result = |it: &&Clause| it.kind == C::LastPrivate || matches!(it.kind, C::Reduction(_)) && is_plain(it);
    for clause in directive.clauses.iter().filter(is_result) {
        let mut unmapped = Clause { arguments: Vec::new(), ..clause.clone() };
        unmapped.variables.retain(|variable| draft.items.iter().all(|item| item.root != variable.root));
        draft.add_items(&unmapped, Role::Data(Action::Copy, 0));
    }
    Ok(draft)
}

fn is_last_private(directive: &Directive, variable: &Variable) -> bool {
    directive.clauses.iter().any(|clause| clause.kind == C::LastPrivate && clause.variables.contains(variable))
}

/// The behaviour and the category of each `defaultmap` clause.
fn default_maps(directive: &Directive) -> Vec<(String, String)> {
    let arguments = directive.clauses.iter().filter(|clause| clause.kind == C::Default).flat_map(|c| &c.arguments);
    let pair = |argument: &Argument| match (argument.label, argument.text.to_ascii_lowercase()) {
        (Some(behaviour), category) => (behaviour.to_owned(), category),
        (None, behaviour) => (behaviour, "all".to_owned()),
    };
    arguments.map(pair).collect()
}

fn default_map(directive: &Directive) -> Result<Option<DefaultData>, Diagnostic> {
    const CATEGORIES: [&str; 4] = ["scalar", "aggregate", "allocatable", "pointer"];
    let (mut actions, clauses) = ([None; 4], default_maps(directive));
    for (behaviour, category) in &clauses {
        let refusal = || {
            let message = format!("`defaultmap({behaviour}:{category})` is not supported here");
            let error = Diagnostic::error(directive.span.at_word("defaultmap"), message);
            error.with_help("name the variables in `map` or `firstprivate` clauses")
        };
        let action = match &behaviour[..] {
            _ if category != "all" && !CATEGORIES.contains(&&category[..]) => return Err(refusal()),
            "tofrom" => Action::Copy,
            "to" => Action::CopyIn,
            "from" => Action::CopyOut,
            "alloc" => Action::Create,
            "present" => Action::Present,
            "default" | "none" => continue,
            // The copies that `blocks::of_teams` asks for are of all categories.
            "firstprivate" if clauses.len() == 1 || matches!(&category[..], "scalar" | "pointer") => continue,
            _ => return Err(refusal()),
        };
        let chosen = actions.iter_mut().zip(CATEGORIES).filter(|(_, name)| category == "all" || category == name);
        chosen.for_each(|(slot, _)| *slot = Some(action));
    }
    Ok(actions.iter().any(Option::is_some).then_some(DefaultData::Map(actions)))
}

/// The least of `thread_limit` and `num_threads`.
fn thread_count(directive: &Directive, language: Language) -> Option<Value> {
    let limits = directive.clauses.iter().filter(|clause| clause.kind == C::VectorLength).take(3);
    let least = limits.map(|clause| clause.arguments[0].text.clone()).reduce(|a, b| match language {
        Language::Fortran => format!("min({a}, {b})"),
        Language::C | Language::Cxx => format!("({a}) < ({b}) ? ({a}) : ({b})"),
    });
    least.map(Value::Integer)
}

fn add_sharing(draft: &mut Draft, directive: &Directive, wanted: impl Fn(Role) -> bool) {
    for clause in &directive.clauses {
        let role = match clause.kind {
            C::Private => Role::Private,
            C::FirstPrivate => Role::FirstPrivate,
            C::LastPrivate => Role::LastPrivate,
            C::Reduction(operator) => Role::Reduction(operator),
            _ => continue,
        };
        if wanted(role) {
            draft.add_items(clause, role);
        }
    }
}

/// `target data` is a data construct, and a `host_data` construct inside it if it has a `use_device` clause.
fn data(directive: &Directive) -> Result<(Vec<Draft>, Governs), Diagnostic> {
    let mut drafts = vec![moving(directive, Kind::Data { default: None })?];
    if directive.has(C::UseDevice) {
        let mut host_data = Draft::new(directive, Kind::HostData);
        add_conditions(&mut host_data, directive);
        for clause in directive.clauses.iter().filter(|clause| clause.kind == C::UseDevice) {
            host_data.add_items(clause, Role::Data(Action::UseDevice, flag::IF_PRESENT));
        }
        drafts.push(host_data);
    }
    Ok((drafts, Governs::Block))
}

fn add_conditions(draft: &mut Draft, directive: &Directive) {
    for clause in &directive.clauses {
        match (clause.kind, clause.arguments.first()) {
            (C::If, Some(condition)) if condition.label.is_none_or(|label| label.starts_with("target")) => {
                draft.add_operand(Meaning::If, Value::Condition(condition.text.clone()), ALL);
            }
            (C::DeviceNum, Some(device)) => {
                draft.add_operand(Meaning::DeviceNum, Value::Integer(device.text.clone()), ALL)
            }
            _ => {}
        }
    }
}

/// A construct with the clauses that choose a device and move data.
fn moving(directive: &Directive, kind: Kind) -> Result<Draft, Diagnostic> {
    let mut draft = Draft::new(directive, kind);
    add_conditions(&mut draft, directive);
    if directive.has(C::Depend) {
        draft.add_operand(Meaning::Depends, Value::Constant(1), ALL);
    }
    // The host waits for the queue of the default device only.
    if has_nowait(directive) && !directive.has(C::DeviceNum) {
        draft.add_operand(Meaning::Async, Value::Constant(TASK_QUEUE), ALL);
    }
    for clause in &directive.clauses {
        let if_present = if clause.modifiers.contains(&"present") { 0 } else { flag::IF_PRESENT };
        let role = match clause.kind {
            C::Map => map(directive, clause)?,
            C::DevicePtr => Role::Data(Action::DevicePtr, 0),
            C::UpdateDevice => Role::Data(Action::UpdateDevice, if_present),
            C::UpdateSelf => Role::Data(Action::UpdateSelf, if_present),
            _ => continue,
        };
        draft.add_items(clause, role);
    }
    Ok(draft)
}

fn map(directive: &Directive, clause: &Clause) -> Result<Role, Diagnostic> {
    let has = |modifier| clause.modifiers.contains(&modifier);
    let mut types = clause.modifiers.iter().filter(|word| !matches!(**word, "always" | "close" | "present"));
    let (action, flags) = match (types.next().copied(), directive.kind.leaves()) {
        _ if types.next().is_some() => return Err(error(directive, "has a `map` clause with two map types")),
        _ if has("present") && !has("always") && directive.kind.leaves() != EXIT_DATA => (Action::Present, 0),
        (Some("to"), _) | (None, ENTER_DATA) => (Action::CopyIn, 0),
        (Some("from"), _) | (None, EXIT_DATA) => (Action::CopyOut, 0),
        (Some("alloc"), _) => (Action::Create, 0),
        (Some("release"), _) => (Action::Delete, 0),
        (Some("delete"), _) => (Action::Delete, flag::FINALIZE),
        _ => (Action::Copy, 0),
    };
    let flags = flags | if directive.kind.leaves() == EXIT_DATA { flag::OPENMP } else { 0 };
    Ok(Role::Data(action, flags | if has("always") { modifier_flags("always", action) } else { 0 }))
}

/// The `routine` directive with a `bind` clause that makes device code follow a `declare variant` for `base`, if that
/// tells the device from the host. True if the host compiler still needs the directive.
pub fn declare_variant(
    directive: &Directive,
    base: &str,
    language: Language,
) -> Result<(Option<Directive>, bool), Diagnostic> {
    let selector = directive.clauses.first().map_or("", |clause| &clause.arguments[0].text);
    let variant =
        directive.subject.as_deref().and_then(|subject| subject.rsplit(':').next()).unwrap_or_default().trim();
    let holds = |place| {
        let refusal = |undecided| error(directive, &format!("for a device cannot depend on `{undecided}`"));
        gangway_directives::holds(selector, place, language).map_err(refusal)
    };
    let (called, instead) = match (holds(Place::Host)?, holds(Place::Device)?) {
        (false, true) => (base, variant),
        // The host compiler puts the variant into every call.
        (true, false) => (variant, base),
        (on_host, _) => return Ok((None, on_host)),
    };
    let routine =
        gangway_directives::parse(&format!("routine({called}) seq bind({instead})"), language, directive.span.clone())?;
    Ok((Some(routine), called == variant))
}
