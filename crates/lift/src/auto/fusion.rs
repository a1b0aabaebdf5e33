//! Fusing neighbouring nests of one construct, so that what they share is read from memory once.
//!
//! Two perfect nests of the same extents become one if the second needs nothing of the first but its own iteration's
//! results, and the reverse. That must be certain at compile time, since a fused nest has no order to fall back on.

use super::accesses::Accesses;
use super::alias::{Aliases, Touch, calls_exactly, touches};
use super::region::Region;
use super::temporaries;
use crate::counted::{CountedLoop, Induction};
use crate::hoist::Hoister;
use crate::loops::{Forest, Found};
use crate::markers::Scope;
use crate::memory::{base_of, has_effect, is_private};
use crate::privatise::Clauses;
use crate::reduction::ACCUMULATOR;
use gangway_front::table::{Kind, LoopClauses};
use gangway_llvm::{Block, Value};
use gangway_plan::analysis::LoopId;
use gangway_plan::fusion;
use gangway_plan::tree::Note;
use std::collections::HashMap;

pub struct Fuser<'a> {
    pub aliases: Aliases<'a>,
    pub hoister: &'a Hoister<'a>,
    pub clauses: &'a Clauses,
}

/// A perfect nest of parallel loops with no other loop in it.
struct Tower {
    /// In the forest, outermost first.
    members: Vec<usize>,
    shapes: Vec<CountedLoop>,
    touches: Vec<Touch>,
}

impl Tower {
    fn innermost(&self) -> CountedLoop {
        self.shapes[self.shapes.len() - 1]
    }

    fn only_copies(&self) -> bool {
        matches!(self.touches[..], [from, to] if to.instruction.is_store() && to.instruction.operand(0) == from.instruction)
    }
}

/// The code between two nests, by where it goes when they are fused.
#[derive(Default)]
struct Between {
    ahead: Vec<Value>,
    behind: Vec<Value>,
}

impl Fuser<'_> {
    pub fn fuse_all(&self, forest: &mut Forest, notes: &mut Vec<Note>) {
        let mut first = 0;
        while let Some(second) = (first + 1..forest.loops.len()).find(|&index| forest.loops[index].parent.is_none()) {
            let lines = [first, second].map(|root| forest.loops[root].line);
            match self.fuse(forest, [first, second]) {
                Some(()) => {
                    notes.push(Note { line: lines[1], text: format!("Loop fused with that of line {}", lines[0]) })
                }
                None => first = second,
            }
        }
    }

    fn fuse(&self, forest: &mut Forest, roots: [usize; 2]) -> Option<()> {
        let (first, second) = (self.tower(forest, roots[0])?, self.tower(forest, roots[1])?);
        let levels = |tower: &Tower| -> Option<Vec<_>> {
            tower.members.iter().map(|&index| self.levels(&forest.loops[index])).collect()
        };
        let size = |tower: &Tower| tower.innermost().scope().instructions().len();
        (levels(&first)? == levels(&second)? && fusion::may_pay(size(&first) + size(&second), first.only_copies()))
            .then_some(())?;
        let between = self.between(&forest.loops[roots[0]], &first, &second)?;
        self.may_and_should_fuse(&first, &second).then_some(())?;

        between.ahead.iter().for_each(|each| each.move_before(first.shapes[0].preheader().terminator()));
        let after = second.shapes[0].exit().first_non_phi();
        between.behind.iter().for_each(|each| each.move_before(after));
        splice(&first.shapes, &second.shapes);
        temporaries::contract(&Region::new(self.aliases, self.hoister, first.shapes[0].scope()));
        for (&kept, &gone) in first.members.iter().zip(&second.members) {
            let accumulators = std::mem::take(&mut forest.loops[gone].accumulators);
            forest.loops[kept].accumulators.extend(accumulators);
        }
        let others: Vec<usize> = (0..forest.loops.len()).filter(|index| !second.members.contains(index)).collect();
        forest.loops = forest.only(&others);
        Some(())
    }

    /// What a loop's directive says of its schedule; `None` if it asks for sizes of its own.
    fn levels(&self, found: &Found) -> Option<[LoopClauses; 2]> {
        let named = |clauses: &LoopClauses| LoopClauses { mode: None, depth: 0, ..clauses.clone() };
        let Some((construct, _)) = found.directive else { return Some([(); 2].map(|()| named(&Default::default()))) };
        let Kind::Loop(each) = &self.aliases.unit.table.constructs[construct].kind else { return None };
        let is_plain = each.gpu.mode == each.cpu.mode && self.clauses.sizes.get(&construct).is_none_or(Vec::is_empty);
        is_plain.then(|| [named(&each.gpu), named(&each.cpu)])
    }

    fn tower(&self, forest: &Forest, root: usize) -> Option<Tower> {
        let scope = forest.loops[root].shape.scope();
        let members: Vec<usize> =
            (root..forest.loops.len()).filter(|&index| scope.has(forest.loops[index].shape.header)).collect();
        let shapes: Vec<CountedLoop> = members.iter().map(|&index| forest.loops[index].shape).collect();
        let is_perfect = |pair: &[CountedLoop]| {
            let (before, after) = (run(pair[0].body(), pair[1].header), run(pair[1].exit(), pair[0].header));
            before.zip(after).is_some_and(|(before, after)| {
                before.iter().all(|&each| !has_effect(each) && !each.is_alloca())
                    && after.iter().all(|each| !each.is_call() && !each.may_write())
            })
        };
        let is_plain = members.iter().all(|&index| forest.loops[index].in_order.is_none())
            && shapes.windows(2).all(is_perfect)
            && Region::new(self.aliases, self.hoister, scope.clone()).loops.len() == shapes.len();
        let touches = is_plain.then(|| self.touches(&scope.instructions()))??;
        Some(Tower { members, shapes, touches })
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
    fn between(&self, root: &Found, first: &Tower, second: &Tower) -> Option<Between> {
        // A reduction's target is written when its loop ends.
        let results = self.touches(&root.accumulators.iter().map(|each| each.private).collect::<Vec<_>>())?;
        let (mut passed, mut between) = ([&first.touches[..], &results].concat(), Between::default());
        let (later, mut later_touches) = (second.shapes[0].scope(), second.touches.clone());
        if second.touches.iter().any(|touch| self.clashes(touch, &results)) {
            return None;
        }
        let code = run(first.shapes[0].exit(), second.shapes[0].header)?;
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

    fn may_and_should_fuse(&self, first: &Tower, second: &Tower) -> bool {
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

        let shared = |tower: &Tower| -> Vec<Touch> {
            tower.touches.iter().copied().filter(|touch| !is_private(base_of(touch.address))).collect()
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
fn run(mut block: Block, header: Block) -> Option<Vec<Value>> {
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

/// Makes each iteration of the first nest go on to the same one of the second, whose loops disappear.
fn splice(kept: &[CountedLoop], gone: &[CountedLoop]) {
    let (last, old_blocks) = (gone.len() - 1, gone[0].scope().blocks);
    let (preheader, exit) = (gone[0].preheader(), gone[0].exit());
    let inductions: Vec<_> = gone.iter().map(|shape| shape.inductions()).collect();
    for depth in 0..last {
        let code = run(gone[depth].body(), gone[depth + 1].header).unwrap_or_default();
        code.into_iter().for_each(|each| each.move_before(kept[depth + 1].preheader().terminator()));
    }
    let end = gone[last].latch().terminator().split_before();
    let body = Scope::reached(gone[last].body(), &[end]);
    let mut replaced = HashMap::new();
    for (shape, inductions) in kept.iter().zip(inductions) {
        for old in inductions {
            // An outer induction that this one starts from has been replaced by now.
            let [start, step] = [old.start, old.step].map(|value| *replaced.get(&value).unwrap_or(&value));
            let same = shape.inductions().into_iter().find(|own| (own.start, own.step) == (start, step));
            let same = same.filter(|own| own.no_wrap <= old.no_wrap);
            let phi = same.map_or_else(|| shape.add_induction(Induction { start, step, ..old }), |own| own.phi);
            old.phi.replace_all_uses(phi);
            replaced.insert(old.phi, phi);
        }
    }
    let (shape, latch) = (kept[last], kept[last].latch());
    let steps = shape.header.phis().into_iter().filter_map(|phi| phi.incoming_from(latch)).collect::<Vec<_>>();
    let new_latch = latch.terminator().split_before();
    let is_only_stepped = |next: &Value| next.users().into_iter().all(|user| user.block() == shape.header);
    steps.into_iter().filter(is_only_stepped).for_each(|next| next.move_before(new_latch.terminator()));
    latch.jump_to(body.blocks[0]);
    end.predecessors().into_iter().for_each(|from| from.redirect(end, new_latch));
    preheader.jump_to(exit);
    let dead: Vec<Block> = old_blocks.into_iter().chain([end]).filter(|&block| !body.has(block)).collect();
    Block::erase_all(&dead);
}
