//! Saying why a loop stays sequential, and what would mend it.

use super::Test;
use super::rows::Rows;
use super::updates::Update;
use crate::accesses::alias::Aliases;
use crate::accesses::nest::Accesses;
use crate::code::effects::Touch;
use crate::code::names::source_name;
use gangway_llvm::Value;
use gangway_plan::analysis::{Dependence, Reason};

pub const DECLARE_INDEPENDENT: &str = "If the iterations are independent, say so with `loop independent`";

pub struct Obstacle {
    pub reason: String,
    pub remedy: Option<String>,
}

impl Obstacle {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), remedy: None }
    }

    pub fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }

    pub fn into_notes(self) -> Vec<String> {
        [format!("Loop is sequential: {}", self.reason)].into_iter().chain(self.remedy).collect()
    }

    pub fn of_effect(instruction: Value) -> Self {
        let line = instruction.line();
        let reason = match instruction.callee().map(|callee| source_name(&callee.name())) {
            Some(name) if name.starts_with("_FortranAio") => return Self::new(format!("line {line} does I/O")),
            Some(name) if name == "malloc" => format!("line {line} allocates memory"),
            Some(name) => format!("line {line} calls `{name}`, whose effects are not known"),
            None if instruction.is_call() => format!("line {line} calls a function through a pointer"),
            None => format!("line {line} uses volatile data"),
        };
        Self::new(reason).mended_by(DECLARE_INDEPENDENT)
    }

    pub fn of_dependence(accesses: &Accesses, dependence: &Dependence) -> Self {
        let aliases = accesses.symbolic.region.aliases;
        let (first, second) = (accesses.touch(dependence.first), accesses.touch(dependence.second));
        let (name, [early, late]) = (subject(aliases, first.address), [first, second].map(line));
        let (does, did) = (present(second), if first.write { "wrote" } else { "read" });
        match (dependence.reason, dependence.distance) {
            (Reason::SameLocation, _) => {
                let writer = if first.write { early } else { late };
                Self::new(format!("every iteration uses the same element of {name}, which line {writer} writes"))
                    .mended_by("If it is a temporary or a total, name it in a `private` or `reduction` clause")
            }
            (_, Some(distance)) => {
                let iterations = if distance == 1 { "iteration" } else { "iterations" };
                let reason = format!(
                    "line {late} {does} the element of {name} that line {early} {did} {distance} {iterations} earlier"
                );
                let obstacle = Self::new(reason);
                if first.write { obstacle } else { obstacle.mended_by("Write the results to a second array") }
            }
            (Reason::Overlap, None) => Self::new(format!(
                "line {late} {does} elements of {name} that line {early} may have {} in another iteration",
                if first.write { "written" } else { "read" }
            ))
            .mended_by(DECLARE_INDEPENDENT),
            (Reason::UnknownSubscript, None) => Self::new(format!(
                "{name} is written, and which of its elements line {early} {} cannot be worked out",
                present(first)
            ))
            .mended_by(DECLARE_INDEPENDENT),
            (Reason::MayAlias, None) => Self::of_overlap(aliases, first, second),
        }
    }

    pub fn of_overlap(aliases: Aliases, first: &Touch, second: &Touch) -> Self {
        let [one, other] =
            [first, second].map(|touch| format!("{} (line {})", subject(aliases, touch.address), line(touch)));
        let obstacle = Self::new(format!("{one} may overlap {other}, and no test at run time can tell"));
        match aliases.unit.is_fortran() {
            true => obstacle.mended_by(DECLARE_INDEPENDENT),
            false => obstacle.mended_by("Declare the pointers `restrict`, or add `loop independent`"),
        }
    }
}

/// What to say of a loop that is parallel, if `tested` holds and with some updates made atomic.
pub fn parallel(aliases: Aliases, tested: Option<String>, scattered: &[Update]) -> Vec<String> {
    let condition = tested.map(|tested| format!(" if {tested}, which is tested at run time")).unwrap_or_default();
    let atomic = |each: &Update| format!("Generating implicit atomic updates of {}", subject(aliases, each.address()));
    [format!("Loop is parallelizable{condition}")].into_iter().chain(scattered.iter().map(atomic)).collect()
}

/// What a run-time test finds out, to follow "if".
pub fn tested(accesses: &Accesses, Test { conditions, rows }: &Test) -> String {
    let aliases = accesses.symbolic.region.aliases;
    let mut names: Vec<String> = Vec::new();
    let arrays = conditions.apart.iter().flat_map(|apart| apart.bases).map(|base| accesses.bases[base.0 as usize]);
    for base in arrays.chain(rows.iter().flat_map(Rows::bases)) {
        let name = subject(aliases, base);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.sort();
    match names.split_last() {
        None => "its bounds and strides keep the iterations apart".to_owned(),
        Some(_) if rows.is_some() => format!("the rows of {} do not overlap", names.join(" and ")),
        Some((only, [])) => format!("the parts of {only} do not overlap"),
        Some((last, others)) => format!("{} and {last} do not overlap", others.join(", ")),
    }
}

fn subject(aliases: Aliases, address: Value) -> String {
    aliases.name(address).map_or("an array".to_owned(), |name| format!("`{name}`"))
}

fn line(touch: &Touch) -> u32 {
    touch.instruction.line()
}

fn present(touch: &Touch) -> &'static str {
    if touch.write { "writes" } else { "reads" }
}
