//! Reading a host function's directives as sites, and its instructions as guards.

use super::callees::{Callees, Summary};
use super::effects::{self, Access, Effect, Reach};
use super::objects::Objects;
use super::outline::{File, Guard, Site};
use crate::Unit;
use crate::code::markers::{Scope, is_marker};
use crate::code::model::{Clause, Directive, Extent};
use gangway_abi::data::{Action, flag};
use gangway_front::table::{Kind, Meaning};
use gangway_llvm::{Block, Builder, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// Clauses that make transfers, or separate copies, of data that is present.
const IRREGULAR: u32 = flag::ALWAYS_IN | flag::ALWAYS_OUT | flag::CAPTURE;

fn has_operand(unit: &Unit, directive: &Directive, meanings: &[Meaning]) -> bool {
    meanings.iter().any(|&meaning| unit.table.constructs[directive.construct].has_operand(meaning))
}

fn is_movable(clause: &Clause) -> bool {
    let is_scalar = matches!(clause.extent, Extent::Bytes(bytes)
        if bytes.as_int().is_some_and(|bytes| bytes <= gangway_abi::data::LARGEST_TRANSIENT as i64));
    matches!(clause.action, Action::Copy | Action::CopyIn | Action::CopyOut)
        && clause.flags & (IRREGULAR | flag::DEEP | flag::ZERO | flag::RESULT | flag::BARE_POINTER) == 0
        && !is_scalar
}

pub fn has_movable_copies(unit: &Unit, directive: &Directive) -> bool {
    matches!(unit.table.constructs[directive.construct].kind, Kind::Compute { .. } | Kind::Data { .. })
        && !has_operand(unit, directive, &[Meaning::Async, Meaning::DeviceNum])
        && directive.clauses.iter().any(is_movable)
}

pub struct Reader<'a, 'b> {
    file: File<'a, 'a>,
    callees: &'a mut Callees<'b>,
    /// The function's directives.
    own: Vec<usize>,
    /// What the runtime does for a directive that it does not settle by itself, by marker.
    by_directives: HashMap<Value, Vec<Access>>,
}

impl<'a, 'b> Reader<'a, 'b> {
    pub fn new(file: File<'a, 'a>, callees: &'a mut Callees<'b>, own: Vec<usize>) -> Self {
        let mut reader = Self { file, callees, own, by_directives: HashMap::new() };
        reader.note_directive_accesses();
        reader
    }

    fn kind(&self, index: usize) -> &Kind {
        &self.file.unit.table.constructs[self.file.directives[index].construct].kind
    }

    pub fn is_site_call(&self, instruction: Value) -> bool {
        let callee = instruction.is_call().then(|| instruction.called_value().as_function()).flatten();
        callee.is_some_and(|callee| self.file.keepers.contains(&callee))
    }

    fn note_directive_accesses(&mut self) {
        for &index in &self.own {
            let directive = &self.file.directives[index];
            if matches!(self.kind(index), Kind::Init(_) | Kind::Shutdown(_) | Kind::Set(_))
                || has_operand(self.file.unit, directive, &[Meaning::DeviceNum])
            {
                let markers = directive.ends.iter().chain([&directive.begin]);
                self.by_directives.extend(markers.map(|&marker| (marker, vec![Access::unknown(marker)])));
                continue;
            }
            for clause in &directive.clauses {
                let place = clause.place.unwrap_or(directive.begin);
                self.by_directives.entry(place).or_default().extend(row_pointers(clause, place));
            }
        }
    }

    /// The constructs that are sites.
    pub fn constructs(&mut self, objects: &Objects) -> Vec<Site> {
        let directives = self.file.directives;
        let region = |&index: &usize| {
            let Directive { begin, ends, .. } = &directives[index];
            let exits: Vec<Block> = ends.iter().map(|end| end.block()).collect();
            matches!(self.kind(index), Kind::Data { .. }).then(|| (index, Scope::reached(begin.block(), &exits)))
        };
        let regions: HashMap<usize, Scope> = self.own.iter().filter_map(region).collect();
        let mut sites = Vec::new();
        for index in self.own.clone() {
            let directive = &directives[index];
            let around = regions.iter().filter(|&(&outer, scope)| outer != index && scope.holds(directive.begin));
            let present: HashSet<&str> =
                around.flat_map(|(&outer, _)| &directives[outer].clauses).map(variable).collect();
            let moves = |clause: &Clause| is_movable(clause) && !present.contains(variable(clause));
            let mut clauses: Vec<usize> =
                (0..directive.clauses.len()).filter(|&each| moves(&directive.clauses[each])).collect();
            if !self.file.keeps_data || !has_movable_copies(self.file.unit, directive) {
                clauses.clear();
            }
            if clauses.is_empty() && directive.deferral == 0 {
                continue;
            }
            let inside = regions.get(&index).map(|scope| self.read_region(objects, index, scope, &mut clauses));
            let (begin, ends) = (directive.begin, directive.ends.clone());
            sites.push(Site::Construct { directive: index, clauses, begin, ends, inside: inside.unwrap_or_default() });
        }
        sites
    }

    /// What the host does inside a `data` construct. Drops the clauses whose data its kernels may change unnoticed.
    fn read_region(&mut self, objects: &Objects, index: usize, scope: &Scope, clauses: &mut Vec<usize>) -> Vec<Access> {
        let File { directives, traced, .. } = self.file;
        let nested =
            || self.own.iter().copied().filter(|&other| other != index && scope.holds(directives[other].begin));
        if let Some(other) = nested().find(|&other| !self.is_orderly(other)) {
            return vec![Access::unknown(directives[other].begin)];
        }
        if nested().any(|other| directives[other].work.is_some() && !traced.contains(&other)) {
            clauses.retain(|&each| directives[index].clauses[each].action != Action::CopyIn);
        }
        self.summarise(objects, scope, directives[index].begin)
    }

    /// Whether a directive leaves the host's copy of present data alone, and its counts as they were.
    fn is_orderly(&self, index: usize) -> bool {
        let directive = &self.file.directives[index];
        let is_regular = |clause: &Clause| clause.flags & IRREGULAR == 0 && clause.action != Action::FirstPrivate;
        matches!(self.kind(index), Kind::Compute { .. } | Kind::Data { .. } | Kind::Wait)
            && !has_operand(self.file.unit, directive, &[Meaning::If, Meaning::OnSelf])
            && directive.clauses.iter().all(is_regular)
    }

    pub fn guard(&mut self, objects: &Objects, instruction: Value) -> Option<Guard> {
        if instruction.is(Opcode::LLVMRet) {
            let dies = |&local: &Value| {
                let reach = objects.around(local, instruction)?;
                Some(Access { reach, pointer: Some(local), ..Access::unknown(instruction) })
            };
            // Those with lifetime markers have had their guards.
            let outermost = objects.exposed.iter().filter(|&&local| !has_lifetime_end(local));
            return Some(Guard::Return(instruction, outermost.filter_map(dies).collect()));
        }
        let accesses = match effects::of(objects, instruction) {
            Effect::Accesses(_) if is_marker(instruction) => self.by_directives.get(&instruction)?.clone(),
            Effect::Accesses(accesses) => accesses,
            Effect::Calls(callee) => match self.callees.summary(callee) {
                Summary::Quiet => return None,
                Summary::Guardable => return Some(Guard::Inside(instruction)),
                Summary::Unknown => vec![Access::unknown(instruction)],
            },
        };
        (!accesses.is_empty()).then_some(Guard::Before(instruction, accesses))
    }

    /// What covers all that the host does in `scope`, in terms that hold at `place`.
    pub fn summarise(&mut self, objects: &Objects, scope: &Scope, place: Value) -> Vec<Access> {
        let (mut summary, mut seen) = (Vec::new(), HashSet::new());
        for instruction in scope.instructions() {
            let accesses = match self.guard(objects, instruction) {
                None => continue,
                Some(Guard::Before(_, accesses)) => accesses,
                Some(_) => vec![Access::unknown(instruction)],
            };
            for access in accesses.into_iter().filter_map(|access| objects.hoist(access, scope, place)) {
                if access.releases_all() {
                    return vec![access];
                }
                summary.extend(seen.insert((access.reach, access.writes)).then_some(access));
            }
        }
        summary
    }
}

fn has_lifetime_end(local: Value) -> bool {
    local.users().into_iter().any(|user| user.calls("llvm.lifetime.end"))
}

/// The runtime reads the row pointers of a `T **` section from the host's memory.
fn row_pointers(clause: &Clause, place: Value) -> Option<Access> {
    let Extent::Ranges(ranges) = &clause.extent else { return None };
    if clause.flags & flag::COMPONENTS != 0 {
        // Kernels never change a descriptor, so the host's are always current.
        return None;
    }
    let reach = match ranges.iter().rposition(|[.., indirect]| !indirect.is_zero())? {
        0 => {
            let (at, [lower, count, stride, _]) = (Builder::before(place), ranges[0]);
            Reach::Bytes { address: at.offset(clause.base, at.mul(lower, stride)), count: at.mul(count, stride) }
        }
        _ => Reach::Anything,
    };
    Some(Access { reach, writes: false, cause: place, pointer: None })
}

/// What a clause names, without its subscripts.
pub fn variable(clause: &Clause) -> &str {
    clause.text.split(['[', '(']).next().unwrap_or_default()
}
