//! A host function as its sites and guards, for the plan to choose from.

use super::callees::Callees;
use super::effects::Access;
use super::objects::Objects;
use super::reader::Reader;
use crate::Unit;
use crate::code::markers::{Scope, is_marker};
use crate::code::model::Directive;
use gangway_llvm::{Block, Function, Opcode, Value};
use gangway_plan::residency as plan;
use gangway_plan::residency::Step;
use std::collections::{HashMap, HashSet};

pub enum Site {
    Construct {
        directive: usize,
        /// Those whose data may stay.
        clauses: Vec<usize>,
        begin: Value,
        ends: Vec<Value>,
        /// What the host does inside a `data` construct, in terms that hold at `begin`. Once the construct has begun,
        /// its kernels overwrite what the host is owed. If this may be anything, the site is never chosen.
        inside: Vec<Access>,
    },
    Call(Value),
}

impl Site {
    pub fn place(&self) -> Value {
        let (Self::Construct { begin: place, .. } | Self::Call(place)) = self;
        *place
    }

    pub fn callee(&self) -> Option<Function> {
        if let Self::Call(call) = self { call.callee() } else { None }
    }
}

pub enum Guard {
    Before(Value, Vec<Access>),
    /// A call that is to go to a guarded copy of its function.
    Inside(Value),
    /// A return, with the locals that die there.
    Return(Value, Vec<Access>),
}

/// What is known of the whole file.
#[derive(Clone, Copy)]
pub struct File<'unit, 'a> {
    pub unit: &'unit Unit<'unit>,
    pub directives: &'a [Directive],
    /// The directives whose kernels write only the data of their own clauses.
    pub traced: &'a HashSet<usize>,
    /// The functions that can take over their caller's resident data.
    pub keepers: &'a HashSet<Function>,
    pub keeps_data: bool,
}

pub struct Outline<'a> {
    pub function: Function,
    pub objects: Objects<'a>,
    pub blocks: Vec<plan::Block>,
    pub sites: Vec<Site>,
    pub guards: Vec<Guard>,
}

impl<'a> Outline<'a> {
    pub fn of(file: File<'a, '_>, callees: &mut Callees, function: Function) -> Self {
        let unit = file.unit;
        let own: Vec<usize> = (0..file.directives.len())
            .filter(|&index| file.directives[index].begin.block().function() == function)
            .collect();
        let bases: Vec<Value> =
            own.iter().flat_map(|&index| &file.directives[index].clauses).map(|clause| clause.base).collect();
        let objects = Objects::new(unit.module, function, unit.is_fortran(), &bases);
        let mut outline = Self { function, objects, blocks: Vec::new(), sites: Vec::new(), guards: Vec::new() };
        let mut reader = Reader::new(file, callees, own);
        outline.sites = reader.constructs(&outline.objects);
        outline.walk(&mut reader);
        outline
    }

    fn walk(&mut self, reader: &mut Reader) {
        let mut anchors = HashMap::new();
        for (index, site) in self.sites.iter().enumerate() {
            if let Site::Construct { begin, ends, inside, .. } = site
                && !inside.iter().any(Access::releases_all)
            {
                anchors.insert(*begin, Step::Start(index));
                anchors.extend(ends.iter().map(|&end| (end, Step::End(index))));
            }
        }
        let (mut ahead, covered) = self.guard_plain_loops(reader);
        for block in self.objects.cfg.order.clone() {
            let mut steps = Vec::new();
            for instruction in if covered.contains(&block) { Vec::new() } else { block.instructions() } {
                if reader.is_site_call(instruction) {
                    steps.extend([Step::Start(self.sites.len()), Step::End(self.sites.len())]);
                    self.sites.push(Site::Call(instruction));
                    continue;
                }
                let guard = ahead.remove(&instruction).or_else(|| reader.guard(&self.objects, instruction));
                steps.extend(guard.map(|guard| self.add(guard)));
                steps.extend(anchors.get(&instruction));
            }
            let successors =
                block.successors().into_iter().filter_map(|next| self.objects.cfg.position(next)).collect();
            self.blocks.push(plan::Block { steps, successors });
        }
    }

    fn add(&mut self, guard: Guard) -> Step {
        let step = match &guard {
            Guard::Return(..) => Step::Return,
            Guard::Before(_, accesses) if accesses.iter().any(Access::releases_all) => Step::Release,
            _ => Step::Touch,
        };
        self.guards.push(guard);
        step(self.guards.len() - 1)
    }

    /// A loop with no directive gets one guard ahead of it, so that it runs as fast as ever. Gives those guards by
    /// their places, and the blocks of the loops.
    fn guard_plain_loops(&self, reader: &mut Reader) -> (HashMap<Value, Guard>, HashSet<Block>) {
        let (mut guards, mut covered) = (HashMap::new(), HashSet::new());
        for each in &self.objects.loops {
            let Some(entry) = each.way_in() else { continue };
            if covered.contains(&each.header) || covered.contains(&entry) || !entry.terminator().is(Opcode::LLVMBr) {
                continue;
            }
            let (place, order) = (entry.terminator(), self.objects.cfg.order.iter().copied());
            let scope = Scope::of(order.filter(|block| each.blocks.contains(block)).collect());
            let is_busy = |each: Value| is_marker(each) || reader.is_site_call(each);
            if guards.contains_key(&place) || scope.instructions().into_iter().any(is_busy) {
                continue;
            }
            guards.insert(place, Guard::Before(place, reader.summarise(&self.objects, &scope, place)));
            covered.extend(scope.blocks);
        }
        (guards, covered)
    }
}
