//! What each OpenACC directive and clause becomes in the table.

use gangway_abi::data::{Action, flag};
use gangway_abi::{ABSENT, ASYNC_DEFAULT_QUEUE};
use gangway_directives::constant::{Names, evaluate};
use gangway_directives::{Clause, ClauseKind as C, Diagnostic, Directive, DirectiveKind as D, Language, Level};

use super::device::{self, CPU, GPU};
use super::{AtomicForm, Draft, Governs, LOCAL_INIT, MAX_COLLAPSE, Value};
use crate::table::{Bind, Compute, DefaultData, Kind, Loop, LoopClauses, LoopMode, Meaning, Name, Role, Routine};

pub(super) fn lower(directive: &Directive, names: Names) -> Result<(Vec<Draft>, Governs), Diagnostic> {
    let clauses = device::apply(directive);
    let mut drafts = Vec::new();
    let mut governs = match directive.kind {
        D::Parallel | D::Serial | D::Kernels | D::Data | D::HostData => Governs::Block,
        D::Atomic => Governs::Atomic(atomic_form(directive)),
        _ => Governs::Nothing,
    };
    if directive.kind != D::Loop {
        let mut draft = Draft::new(directive, kind(directive)?);
        for &(clause, devices) in &clauses {
            add_operands(&mut draft, clause, devices);
            let on_loop = directive.kind.has_loop() && is_for_loop(clause);
            if let Some(role) = role(directive, clause).filter(|_| !on_loop) {
                draft.add_items(clause, role);
            }
        }
        drafts.push(draft);
    }
    if directive.kind.has_loop() {
        let gpu = loop_clauses(directive, &clauses, GPU, names)?;
        let cpu = loop_clauses(directive, &clauses, CPU, names)?;
        governs = Governs::Loops { depth: gpu.depth.max(cpu.depth), force: gpu.force || cpu.force };
        let mut draft = Draft::new(directive, Kind::Loop(Loop { gpu, cpu, ..Loop::default() }));
        for &(clause, devices) in &clauses {
            match role(directive, clause).filter(|_| is_for_loop(clause)) {
                Some(role) => draft.add_items(clause, role),
                None => add_size(directive, clause, devices, drafts.first_mut(), &mut draft),
            }
        }
        drafts.push(draft);
    }
    Ok((drafts, governs))
}

fn is_for_loop(clause: &Clause) -> bool {
    matches!(clause.kind, C::Private | C::Reduction(_)) || clause.name == LOCAL_INIT
}

fn kind(directive: &Directive) -> Result<Kind, Diagnostic> {
    let default = directive
        .clause(C::Default)
        .map(|clause| if clause.modifiers == ["none"] { DefaultData::None } else { DefaultData::Present });
    let device_types = directive.clauses.iter().filter(|clause| clause.kind == C::DeviceType);
    let devices =
        device_types.flat_map(|clause| &clause.arguments).fold(0, |set, name| set | device::named(&name.text));
    let error = |message: &str| Err(Diagnostic::error(directive.span.at_word(directive.name()), message));
    Ok(match directive.kind.compute().unwrap_or(directive.kind) {
        D::Parallel => Kind::Compute { kind: Compute::Parallel, default },
        D::Serial => Kind::Compute { kind: Compute::Serial, default },
        D::Kernels => Kind::Compute { kind: Compute::Kernels, default },
        D::Data => Kind::Data { default },
        D::HostData => Kind::HostData,
        D::EnterData => Kind::EnterData,
        D::ExitData => Kind::ExitData,
        D::Update => Kind::Update,
        D::Wait => Kind::Wait,
        D::Init => Kind::Init(devices),
        D::Shutdown => Kind::Shutdown(devices),
        D::Set if devices.count_ones() > 1 => return error("`set` takes one device type"),
        D::Set => Kind::Set(devices),
        D::Atomic => Kind::Atomic,
        D::Cache => Kind::Cache,
        D::Declare => Kind::Declare,
        _ => return error(&format!("`{}` is not allowed here", directive.name())),
    })
}

pub(super) fn atomic_form(directive: &Directive) -> AtomicForm {
    [(C::Capture, AtomicForm::Capture), (C::Read, AtomicForm::Read), (C::Write, AtomicForm::Write)]
        .into_iter()
        .find_map(|(clause, form)| directive.has(clause).then_some(form))
        .unwrap_or(AtomicForm::Update)
}

fn add_operands(draft: &mut Draft, clause: &Clause, devices: u32) {
    let queues = clause.arguments.iter().filter(|argument| argument.label.is_none()).count();
    for (position, argument) in clause.arguments.iter().enumerate() {
        let meaning = match clause.kind {
            // An atomic operation is right whether or not its condition asks for one.
            C::If if matches!(draft.construct.kind, Kind::Atomic) => continue,
            C::If => Meaning::If,
            C::OnSelf => Meaning::OnSelf,
            C::Async => Meaning::Async,
            C::Wait if argument.label.is_some() => Meaning::WaitDevice,
            C::Wait => Meaning::Wait,
            C::NumGangs => Meaning::NumGangs(position as u8),
            C::NumWorkers => Meaning::NumWorkers,
            C::VectorLength => Meaning::VectorLength,
            C::DeviceNum => Meaning::DeviceNum,
            C::DefaultAsync => Meaning::DefaultAsync,
            _ => continue,
        };
        let value = if matches!(meaning, Meaning::If | Meaning::OnSelf) { Value::Condition } else { Value::Integer };
        draft.add_operand(meaning, value(argument.text.clone()), devices);
    }
    match clause.kind {
        C::OnSelf if queues == 0 => draft.add_operand(Meaning::OnSelf, Value::Constant(1), devices),
        C::Async if queues == 0 => draft.add_operand(Meaning::Async, Value::Constant(ASYNC_DEFAULT_QUEUE), devices),
        C::Wait if queues == 0 => draft.add_operand(Meaning::Wait, Value::Constant(ABSENT), devices),
        _ => {}
    }
}

/// Adds the size in `gang(n)`, `worker(n)` or `vector(n)`. On `parallel loop` it sizes the whole construct.
fn add_size(directive: &Directive, clause: &Clause, devices: u32, compute: Option<&mut Draft>, nest: &mut Draft) {
    let (meaning, whole) = match clause.kind {
        C::Gang => (Meaning::NumGangs(0), C::NumGangs),
        C::Worker => (Meaning::NumWorkers, C::NumWorkers),
        C::Vector => (Meaning::VectorLength, C::VectorLength),
        _ => return,
    };
    let Some(size) = clause.arguments.iter().find(|argument| !matches!(argument.label, Some("dim" | "static"))) else {
        return;
    };
    let owner = compute.filter(|_| directive.kind == D::ParallelLoop && !directive.has(whole)).unwrap_or(nest);
    owner.add_operand(meaning, Value::Integer(size.text.clone()), devices);
}

fn role(directive: &Directive, clause: &Clause) -> Option<Role> {
    let action = match clause.kind {
        C::Private => return Some(Role::Private),
        C::FirstPrivate => return Some(Role::FirstPrivate),
        C::Reduction(operator) => return Some(Role::Reduction(operator)),
        C::Cache => return Some(Role::Cache),
        C::Copy => Action::Copy,
        C::CopyIn => Action::CopyIn,
        C::CopyOut => Action::CopyOut,
        C::Create => Action::Create,
        C::Present => Action::Present,
        C::NoCreate => Action::NoCreate,
        C::DevicePtr => Action::DevicePtr,
        C::Attach => Action::Attach,
        C::Detach => Action::Detach,
        C::Delete => Action::Delete,
        C::UpdateSelf => Action::UpdateSelf,
        C::UpdateDevice => Action::UpdateDevice,
        C::DeviceResident => Action::DeviceResident,
        C::Link => Action::Link,
        C::UseDevice => Action::UseDevice,
        _ => return None,
    };
    let mut flags = clause.modifiers.iter().fold(0, |flags, modifier| flags | modifier_flags(modifier, action));
    if matches!(directive.kind, D::ExitData) && directive.has(C::Finalize) {
        flags |= flag::FINALIZE;
    }
    if matches!(directive.kind, D::Update | D::HostData) && directive.has(C::IfPresent) {
        flags |= flag::IF_PRESENT;
    }
    Some(Role::Data(action, flags))
}

pub(super) fn modifier_flags(modifier: &str, action: Action) -> u32 {
    match (modifier, action) {
        ("zero", _) => flag::ZERO,
        ("capture", _) => flag::CAPTURE,
        ("alwaysin", _) | ("always", Action::CopyIn) => flag::ALWAYS_IN,
        ("alwaysout", _) | ("always", Action::CopyOut) => flag::ALWAYS_OUT,
        ("always", Action::Copy) => flag::ALWAYS_IN | flag::ALWAYS_OUT,
        _ => 0,
    }
}

/// The value of an argument that must be a constant from 1 to `most`.
pub(super) fn count(
    directive: &Directive,
    clause: &Clause,
    text: &str,
    most: usize,
    names: Names,
) -> Result<usize, Diagnostic> {
    let value = evaluate(text, names).and_then(|value| usize::try_from(value).ok());
    value.filter(|value| (1..=most).contains(value)).ok_or_else(|| {
        let message = format!("`{text}` in `{}` must be an integer constant from 1 to {most}", clause.name);
        Diagnostic::error(directive.span.at_word(clause.name), message)
    })
}

fn gang_dimension(directive: &Directive, gang: &Clause, names: Names) -> Result<u8, Diagnostic> {
    let dimension = gang.arguments.iter().find(|argument| argument.label == Some("dim"));
    dimension.map_or(Ok(1), |argument| count(directive, gang, &argument.text, 3, names).map(|value| value as u8))
}

fn loop_clauses(
    directive: &Directive,
    clauses: &[(&Clause, u32)],
    class: u32,
    names: Names,
) -> Result<LoopClauses, Diagnostic> {
    let size = |text: &str| evaluate(text, names).and_then(|size| u64::try_from(size).ok()).filter(|&size| size > 0);
    let mut result = LoopClauses { depth: 1, ..LoopClauses::default() };
    for &(clause, _) in clauses.iter().filter(|&&(_, devices)| devices & class != 0) {
        match clause.kind {
            C::Seq => result.mode = Some(LoopMode::Seq),
            C::Independent => result.mode = Some(LoopMode::Independent),
            C::Auto => result.mode = Some(LoopMode::Auto),
            C::Worker => result.worker = true,
            C::Vector => result.vector = true,
            C::Gang => {
                result.gang = Some(gang_dimension(directive, clause, names)?);
                let chunk = clause.arguments.iter().find(|argument| argument.label == Some("static"));
                result.gang_chunk = chunk.map(|chunk| size(&chunk.text).unwrap_or(0));
            }
            C::Collapse => {
                let argument = &clause.arguments[0];
                result.depth = result.depth.max(count(directive, clause, &argument.text, MAX_COLLAPSE, names)?);
                result.force = argument.label.is_some();
            }
            C::Tile => {
                result.tile = clause.arguments.iter().map(|argument| size(&argument.text)).collect();
                result.depth = result.depth.max(result.tile.len());
            }
            _ => {}
        }
    }
    Ok(result)
}

pub(super) fn check_global(directive: &Directive) -> Result<(), Diagnostic> {
    match directive.clauses.iter().find(|clause| matches!(clause.kind, C::Copy | C::CopyOut | C::Present)) {
        None => Ok(()),
        Some(Clause { name, .. }) => {
            let message = format!("`{name}` is not allowed in a `declare` outside a procedure");
            let help = "global data takes `create`, `copyin`, `deviceptr`, `device_resident` or `link`";
            Err(Diagnostic::error(directive.span.at_word(name), message).with_help(help))
        }
    }
}

pub(super) fn routine(
    directive: &Directive,
    name: Option<Name>,
    language: Language,
    names: Names,
) -> Result<Routine, Diagnostic> {
    let span = directive.span.clone();
    let mut routine = Routine { span, name, level: Level::Seq, gang_dimension: 1, bind: None, nohost: false };
    let mut clauses = device::apply(directive);
    clauses.retain(|&(_, devices)| devices & GPU != 0);
    // The level for a device type comes later in the directive than the general one, and so replaces it.
    for (clause, _) in clauses {
        match clause.kind {
            C::Gang => {
                (routine.level, routine.gang_dimension) = (Level::Gang, gang_dimension(directive, clause, names)?)
            }
            C::Worker => routine.level = Level::Worker,
            C::Vector => routine.level = Level::Vector,
            C::Seq => routine.level = Level::Seq,
            C::NoHost => routine.nohost = true,
            C::Bind => routine.bind = Some(bind(&clause.arguments[0].text, language)),
            _ => {}
        }
    }
    Ok(routine)
}

fn bind(text: &str, language: Language) -> Bind {
    match text.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\''])) {
        Some(symbol) => Bind::Symbol(symbol.to_owned()),
        None if language == Language::Fortran => Bind::Identifier(text.to_ascii_lowercase()),
        None => Bind::Identifier(text.to_owned()),
    }
}
