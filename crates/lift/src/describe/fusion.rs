//! Describing neighbouring nests of one construct to [`gangway_plan::fusion`].

use crate::accesses::alias::Aliases;
use crate::accesses::nest::Accesses;
use crate::accesses::region::Region;
use crate::code::counted::CountedLoop;
use crate::code::effects::{Touch, calls_exactly, has_effect, touches};
use crate::code::hoist::Hoister;
use crate::code::markers::Scope;
use crate::code::memory::{base_of, is_private};
use crate::code::reduction::ACCUMULATOR;
use crate::normalise::loops::{Forest, Found};
use crate::outline::privatise::Clauses;
use gangway_front::table::{Kind, LoopClauses};
use gangway_llvm::{Block, Value};
use gangway_plan::analysis::LoopId;
use gangway_plan::fusion;

pub struct Neighbours<'a> {
    pub aliases: Aliases<'a>,
    pub hoister: &'a Hoister<'a>,
    pub clauses: &'a Clauses,
}

pub struct Fusion {
    pub first: PerfectNest,
    pub second: PerfectNest,
    pub between: Between,
}

/// A perfect nest of parallel loops with no other loop in it.
pub struct PerfectNest {
    /// In the forest, outermost first.
    pub members: Vec<usize>,
    pub shapes: Vec<CountedLoop>,
    touches: Vec<Touch>,
}

impl PerfectNest {
    fn innermost(&self) -> CountedLoop {
        self.shapes[self.shapes.len() - 1]
    }

    fn only_copies(&self) -> bool {
        matches!(self.touches[..], [from, to] if to.instruction.is_store() && to.instruction.operand(0) == from.instruction)
    }
}

/// The code between two nests, by where it goes when they are fused.
#[derive(Default)]
pub struct Between {
    pub ahead: Vec<Value>,
    pub behind: Vec<Value>,
}

impl Neighbours<'_> {
    /// `None` unless the nests with these roots may and should be fused.
    pub fn examine(&self, forest: &Forest, roots: [usize; 2]) -> Option<Fusion> {
        let (first, second) = (self.perfect_nest(forest, roots[0])?, self.perfect_nest(forest, roots[1])?);
        let levels = |perfect_nest: &PerfectNest| -> Option<Vec<_>> {
            perfect_nest.members.iter().map(|&index| self.levels(&forest.loops[index])).collect()
        };
        let size = |perfect_nest: &PerfectNest| perfect_nest.innermost().scope().instructions().len();
        (levels(&first)? == levels(&second)? && fusion::may_pay(size(&first) + size(&second), first.only_copies()))
            .then_some(())?;
        let between = self.between(&forest.loops[roots[0]], &first, &second)?;
        self.may_and_should_fuse(&first, &second).then_some(())?;

        Some(Fusion { first, second, between })
    }

    /// What a loop's directive says of its schedule; `None` if it asks for sizes of its own.
    fn levels(&self, found: &Found) -> Option<[LoopClauses; 2]> {
        let named = |clauses: &LoopClauses| LoopClauses { mode: None, depth: 0, ..clauses.clone() };
        let Some((construct, _)) = found.directive else { return Some([(); 2].map(|()| named(&Default::default()))) };
        let Kind::Loop(each) = &self.aliases.unit.table.constructs[construct].kind else { return None };
        let is_plain = each.gpu.mode == each.cpu.mode && self.clauses.sizes.get(&construct).is_none_or(Vec::is_empty);
        is_plain.then(|| [named(&each.gpu), named(&each.cpu)])
    }

    fn perfect_nest(&self, forest: &Forest, root: usize) -> Option<PerfectNest> {
        let scope = forest.loops[root].shape.scope();
        let members: Vec<usize> =
            (root..forest.loops.len()).filter(|&index| scope.has(forest.loops[index].shape.header)).collect();
        let shapes: Vec<CountedLoop> = members.iter().map(|&index| forest.loops[index].shape).collect();
        let is_perfect = |pair: &[CountedLoop]| {
            let (before, after) =
                (straight_code(pair[0].body(), pair[1].header), straight_code(pair[1].exit(), pair[0].header));
            before.zip(after).is_some_and(|(before, after)| {
                before.iter().all(|&each| !has_effect(each) && !each.is_alloca())
                    && after.iter().all(|each| !each.is_call() && !each.may_write())
            })
        };
        let is_plain = members.iter().all(|&index| forest.loops[index].in_order.is_none())
            && shapes.windows(2).all(is_perfect)
            && Region::new(self.aliases, self.hoister, scope.clone()).loops.len() == shapes.len();
        let touches = is_plain.then(|| self.touches(&scope.instructions()))??;
        Some(PerfectNest { members, shapes, touches })
    }

    fn touches(&self, instructions: &[Value]) -> Option<Vec<Touch>> {
        let is_ordered = |each: &Value| each.is_alloca() || each.calls("llvm.stack");
        let of = |each: &Value| touches(self.aliases.unit.module, *each).filter(|_| !is_ordered(each));
        Some(instructions.iter().map(of).collect::<Option<Vec<_>>>()?.concat())
    }

    fn clashes(&self, touch: &Touch, others: &[Touch]) -> bool {
        others.iter().any(|other| (touch.write || other.write) && !self.aliases.separate(touch, other))
    }

    /// `None` if some of it must stay between them.
    fn between(&self, root: &Found, first: &PerfectNest, second: &PerfectNest) -> Option<Between> {
        // A reduction's target is written when its loop ends.
        let results = self.touches(&root.accumulators.iter().map(|each| each.private).collect::<Vec<_>>())?;
        let (mut passed, mut between) = ([&first.touches[..], &results].concat(), Between::default());
        let (later, mut later_touches) = (second.shapes[0].scope(), second.touches.clone());
        if second.touches.iter().any(|touch| self.clashes(touch, &results)) {
            return None;
        }
        let code = straight_code(first.shapes[0].exit(), second.shapes[0].header)?;
        later_touches.extend(self.touches(&code)?.into_iter().filter(|touch| touch.instruction.calls(ACCUMULATOR)));
        for each in code {
            let own = self.touches(&[each])?;
            let stays = own.iter().any(|touch| self.clashes(touch, &passed))
                || each.operands().any(|operand| between.behind.contains(&operand));
            if !stays {
                between.ahead.push(each);
                continue;
            }
            let is_needed = each.users().into_iter().any(|user| later.holds(user));
            if is_needed || own.iter().any(|touch| self.clashes(touch, &later_touches)) {
                return None;
            }
            passed.extend(own);
            between.behind.push(each);
        }
        Some(between)
    }

    fn may_and_should_fuse(&self, first: &PerfectNest, second: &PerfectNest) -> bool {
        // A temporary's address is fixed only in a region that starts after its allocation.
        let ahead = first.shapes[0].preheader().instructions();
        if let Some(next) = ahead.into_iter().rfind(|&each| calls_exactly(each, "malloc")).and_then(Value::next) {
            next.split_before();
        }
        let scope = Scope::reached(first.shapes[0].preheader(), &[second.shapes[0].exit()]);
        let region = Region::new(self.aliases, self.hoister, scope);
        let id = |shape: &CountedLoop| region.loop_with_header(shape.header).map(LoopId);
        let pairs = first.shapes.iter().zip(&second.shapes).map(|(kept, gone)| id(kept).zip(id(gone)));
        let Some(pairs) = pairs.collect::<Option<Vec<_>>>() else { return false };

        let shared = |perfect_nest: &PerfectNest| -> Vec<Touch> {
            perfect_nest.touches.iter().copied().filter(|touch| !is_private(base_of(touch.address))).collect()
        };
        let count = shared(first).len();
        let all = Accesses::new(&region, [shared(first), shared(second)].concat());
        if !fusion::shares_elements(&all.symbolic.nest, count, &pairs) {
            return false;
        }

        let mut contested = Vec::new();
        for (own, other) in [(first, second), (second, first)] {
            let body = own.innermost().scope();
            for touch in own.touches.iter().filter(|touch| self.clashes(touch, &other.touches)) {
                if !body.holds(touch.instruction) {
                    return false;
                }
                contested.push(*touch);
            }
        }
        let accesses = Accesses::new(&region, contested);
        accesses.symbolic.needs.is_empty()
            && fusion::is_legal(&accesses.symbolic.nest, &pairs, &|a, b| accesses.may_alias(a, b))
    }
}

/// The instructions from the start of a block up to a loop's header, if there is one way there and no other way in.
pub fn straight_code(mut block: Block, header: Block) -> Option<Vec<Value>> {
    let mut code = Vec::new();
    while block != header {
        let (&[next], 1, true) = (&block.successors()[..], block.predecessors().len(), block.phis().is_empty()) else {
            return None;
        };
        code.extend(block.instructions().into_iter().filter(|each| !each.is_terminator()));
        block = next;
    }
    Some(code)
}
