//! The words for each [`Remark`].

use gangway_directives::Language;
use gangway_ir::remark::{
    ChainAccount, CopyCause, Effect, Handover, HostUse, Links, Meeting, Mention, Name, Obstacle, Remark, Tested,
};

const DECLARE_INDEPENDENT: &str = "If the iterations are independent, say so with `loop independent`";
const DECLARE_PRIVATE: &str = "If it is a temporary or a total, name it in a `private` or `reduction` clause";

/// The remark, and what would mend its cause.
pub fn lines(remark: &Remark, language: Language) -> Vec<String> {
    let text = match remark {
        Remark::Sequential(obstacle) => {
            let remedy = remedy(obstacle, language).map(String::from);
            return [format!("Loop is sequential: {}", reason(obstacle))].into_iter().chain(remedy).collect();
        }
        Remark::SequentialAsAsked => "Loop is sequential, as its directive asks".into(),
        Remark::SeqAsHint => "`seq` is taken as a hint, since no order of the iterations could show".into(),
        Remark::Parallel(None) => "Loop is parallelizable".into(),
        Remark::Parallel(Some(test)) => {
            format!("Loop is parallelizable if {}, which is tested at run time", tested(test))
        }
        Remark::ImplicitAtomics(name) => format!("Generating implicit atomic updates of {}", array(name)),
        Remark::LevelsInKernel => {
            "Each iteration of its nest keeps to its own column, so one launch runs this whole loop".into()
        }
        Remark::InOrderIfScratch(name) => {
            format!(
                "Loop runs in order if a routine may use its part of {name} as scratch space; shared({name}) rules that out"
            )
        }
        Remark::DirectCalls(names) => format!("Calling {} directly [if the object's type binds it]", names.join(", ")),
        Remark::SumSunk => "Loop only adds up terms, so it changes places with the innermost".into(),
        Remark::Fused(line) => format!("Loop fused with that of line {line}"),
        Remark::OneGang(routine) => {
            format!("One gang runs, because the gang routine {routine} returns a result; num_gangs overrides this")
        }
        Remark::Resident(names) => {
            format!("Keeping {} on the device between regions [if not already present]", names.join(", "))
        }
        Remark::CopiedInLoop { names, cause } => {
            format!("Copies of {} stay in the loop: {}", names.join(", "), copy_cause(cause))
        }
        Remark::Batched { is_async: true } => "Long runs of launches are batched [if the data is present]".into(),
        Remark::Batched { is_async: false } => {
            "Not waiting until the host could notice; long runs of launches are batched [if the data is present]".into()
        }
        Remark::CopyLeftOut { source, target } => format!(
            "Leaving out this copy whenever the next kernel overwrites {source}: {source} and {target} change places"
        ),
        Remark::Chain(links, account) => chain(links, account),
    };
    vec![text]
}

pub fn chain(links: &Links, account: &ChainAccount) -> String {
    let mut text = match links {
        Links::Lines(lines) => {
            format!("Chain of lines {}", Vec::from_iter(lines.iter().map(u32::to_string)).join(", "))
        }
        Links::Functions(names) => format!("Chain of {}", names.join(", ")),
    };
    match account {
        ChainAccount::Probe(line) => text += &format!(" gives the reduction of line {line}, and stores nothing"),
        ChainAccount::Pass { steps, runs_ahead, bytes: [apart, fused], on_chip, end } => {
            text.extend((*steps > 1).then(|| format!(", {steps} steps in a pass")));
            text.extend(runs_ahead.then_some(", ahead of the host"));
            text += &format!(": {fused} bytes for each cell, not {apart} [if the grid is large]");
            text.extend((!on_chip.is_empty()).then(|| format!("; kept on chip: {}", on_chip.join(", "))));
            text.extend(end.map(|(line, reason)| format!("; ends at line {line}, where {reason}")));
        }
    }
    text
}

/// To follow "because".
pub fn reason(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::NoDirective => "it has no directive".into(),
        Obstacle::InSerial => "it is in a `serial` construct".into(),
        Obstacle::Race => "its iterations would race".into(),
        Obstacle::EarlyExit => "it can be left early".into(),
        Obstacle::UnknownTrips => "the number of its iterations is not known when it starts".into(),
        Obstacle::Effect(line, Effect::InputOutput) => format!("line {line} does I/O"),
        Obstacle::Effect(line, Effect::Allocation) => format!("line {line} allocates memory"),
        Obstacle::Effect(line, Effect::Call(name)) => {
            format!("line {line} calls `{name}`, whose effects are not known")
        }
        Obstacle::Effect(line, Effect::IndirectCall) => format!("line {line} calls a function through a pointer"),
        Obstacle::Effect(line, Effect::Volatile) => format!("line {line} uses volatile data"),
        Obstacle::Scalar(name, handover) => handed_over(&quoted(name, "a scalar"), *handover),
        Obstacle::Accesses(accesses, meeting) => met(accesses, *meeting),
        Obstacle::Untested(test) => {
            format!("its iterations are independent only if {}, which only `kernels` can test", tested(test))
        }
        Obstacle::TooShort => "it is too short to gain from more threads".into(),
        Obstacle::WorseLanes(line) => format!("the loop at line {line} makes better use of the lanes"),
    }
}

fn remedy(obstacle: &Obstacle, language: Language) -> Option<&'static str> {
    Some(match obstacle {
        Obstacle::Effect(_, Effect::InputOutput) => return None,
        Obstacle::Scalar(_, Handover::InexactSelection) => {
            "Write it as `if (x > best)`, with `x` of the type of `best`, and set `best` there"
        }
        Obstacle::Scalar(_, Handover::LastValue) => "If its last value is not needed, name it in a `private` clause",
        Obstacle::Scalar(_, Handover::EarlierValue) | Obstacle::Accesses(_, Meeting::SameElement) => DECLARE_PRIVATE,
        Obstacle::Accesses([first, _], Meeting::Distance(_)) => {
            return (!first.writes).then_some("Write the results to a second array");
        }
        Obstacle::Accesses(_, Meeting::Overlap) if language != Language::Fortran => {
            "Declare the pointers `restrict`, or add `loop independent`"
        }
        Obstacle::Effect(..) | Obstacle::Accesses(..) | Obstacle::Untested(_) => DECLARE_INDEPENDENT,
        _ => return None,
    })
}

fn handed_over(name: &str, handover: Handover) -> String {
    match handover {
        Handover::InexactSelection => format!("with a NaN or a rounded value, {name} would depend on the order"),
        Handover::LastValue => format!("only some iterations set {name}, which is read after the loop"),
        Handover::EarlierValue => format!("an iteration may read {name} as an earlier one left it"),
        Handover::Recurrence => format!("each iteration computes {name} from its value in the one before"),
    }
}

fn met([first, second]: &[Mention; 2], meeting: Meeting) -> String {
    let (name, early, late, does) = (array(&first.array), first.line, second.line, verb(second.writes));
    let (did, done) = if first.writes { ("wrote", "written") } else { ("read", "read") };
    match meeting {
        Meeting::SameElement => {
            let writer = if first.writes { early } else { late };
            format!("every iteration uses the same element of {name}, which line {writer} writes")
        }
        Meeting::Distance(distance) => {
            let iterations = if distance == 1 { "iteration" } else { "iterations" };
            format!("line {late} {does} the element of {name} that line {early} {did} {distance} {iterations} earlier")
        }
        Meeting::Possible => {
            format!("line {late} {does} elements of {name} that line {early} may have {done} in another iteration")
        }
        Meeting::UnknownSubscript => {
            format!(
                "{name} is written, and which of its elements line {early} {} cannot be worked out",
                verb(first.writes)
            )
        }
        Meeting::Overlap => {
            let other = array(&second.array);
            format!("{name} (line {early}) may overlap {other} (line {late}), and no test at run time can tell")
        }
    }
}

/// To follow "if".
fn tested(Tested { arrays, rows }: &Tested) -> String {
    let mut names: Vec<String> = arrays.iter().map(array).collect();
    names.sort();
    names.dedup();
    match names.split_last() {
        None => "its bounds and strides keep the iterations apart".to_owned(),
        Some(_) if *rows => format!("the rows of {} do not overlap", names.join(" and ")),
        Some((only, [])) => format!("the parts of {only} do not overlap"),
        Some((last, others)) => format!("{} and {last} do not overlap", others.join(", ")),
    }
}

fn copy_cause(cause: &CopyCause) -> String {
    let CopyCause::Host { line, how, writes, is_conditional } = cause else {
        return "the construct may change them, and does not copy them out".into();
    };
    let does = verb(*writes);
    let text = match how {
        HostUse::Named(name) => format!("the host {does} {name} at line {line}"),
        HostUse::Through(name) => format!("the host {does} through {name} at line {line}, which may point into them"),
        HostUse::Directive => format!("the directive at line {line} may use them on the host"),
        HostUse::FortranLibrary => format!("the statement at line {line} calls Fortran's library, which may use them"),
        HostUse::Call(name) => format!("the call of {name} at line {line} may use them"),
        HostUse::Other => format!("the host code at line {line} may use them"),
    };
    text + if *is_conditional { " (only when that line runs)" } else { "" }
}

fn quoted(name: &Name, otherwise: &str) -> String {
    name.as_ref().map_or(otherwise.to_owned(), |name| format!("`{name}`"))
}

fn array(name: &Name) -> String {
    quoted(name, "an array")
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}
