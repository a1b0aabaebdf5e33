//! The memory accesses of a region, as a nest for the plan's analysis.

use super::covers::cover;
use super::region::Region;
use super::symbolic::Symbolic;
use crate::code::effects::Touch;
use gangway_llvm::{Block, Value};
use gangway_plan::analysis::{Access, AccessId, Base, LoopId, Verdict, carried_except};
use std::collections::HashMap;

pub struct Accesses<'a> {
    pub symbolic: Symbolic<'a>,
    /// By [`AccessId`].
    touches: Vec<Touch>,
    /// By [`Base`].
    pub bases: Vec<Value>,
    by_base: HashMap<Base, Vec<Touch>>,
    /// The arrays whose accesses may meet each other in any order.
    pub commuting: Vec<Base>,
}

impl<'a> Accesses<'a> {
    pub fn new(region: &'a Region<'a>, touches: Vec<Touch>) -> Self {
        let mut accesses = Self {
            symbolic: Symbolic::new(region),
            touches: Vec::new(),
            bases: Vec::new(),
            by_base: HashMap::new(),
            commuting: Vec::new(),
        };
        // An access that both branches of a condition make is made for certain.
        let mut places: HashMap<Access, Vec<Block>> = HashMap::new();
        for touch in &touches {
            let access = accesses.describe(touch);
            accesses.by_base.entry(access.base).or_default().push(*touch);
            places.entry(access.clone()).or_default().push(touch.instruction.block());
            accesses.symbolic.nest.add_access(access);
        }
        let is_certain = |blocks: &[Block]| region.is_certain(blocks, region.loop_around(blocks[0]));
        let certain: HashMap<&Access, bool> = places.iter().map(|(access, at)| (access, is_certain(at))).collect();
        for access in &mut accesses.symbolic.nest.accesses {
            access.conditional = !certain[&*access];
        }
        Self { touches, ..accesses }
    }

    fn describe(&mut self, touch: &Touch) -> Access {
        let symbolic = &mut self.symbolic;
        let mut within = symbolic.region.loop_around(touch.instruction.block()).map(LoopId);
        let (base, mut offset) = symbolic.address(touch.address);
        let fixed = touch.count.as_int().and_then(|count| u32::try_from(touch.bytes.checked_mul(count as u64)?).ok());
        let fixed = fixed.filter(|&bytes| bytes > 0);
        if fixed.is_none() {
            // A block copy is a loop over its bytes.
            let length = symbolic.number(touch.count, false).filter(|length| symbolic.is_known_in(length, within));
            offset = offset.filter(|_| length.is_some());
            let bytes = symbolic.add_loop(within, length);
            (within, offset) = (Some(bytes), offset.map(|start| start + symbolic.nest.loops[bytes.0].counter));
        }
        let index = self.bases.iter().position(|&known| known == base).unwrap_or_else(|| {
            self.bases.push(base);
            self.bases.len() - 1
        });
        let (base, bytes) = (Base(index as u32), fixed.unwrap_or(1));
        Access { base, offset, bytes, write: touch.write, within, conditional: false }
    }

    /// Gives the analysis [covers](super::covers) for the accesses that need them. False if there are none.
    pub fn add_covers(&mut self) -> bool {
        let symbolic = &mut self.symbolic;
        for (index, touch) in self.touches.iter().enumerate() {
            let access = symbolic.nest.accesses[index].clone();
            let is_whole = touch.count.as_int().is_some_and(|count| count > 0);
            if is_whole
                && !symbolic.nest.covers.contains_key(&AccessId(index))
                && let Some((offset, within)) = cover(symbolic, touch.address, access.within)
                && within != access.within
            {
                let cover = Access { offset: Some(offset), within, conditional: true, ..access };
                symbolic.nest.covers.insert(AccessId(index), cover);
            }
        }
        !symbolic.nest.covers.is_empty()
    }

    pub fn touch(&self, access: AccessId) -> &Touch {
        &self.touches[access.0]
    }

    pub fn touches_of(&self, base: Base) -> impl Iterator<Item = &Touch> {
        self.by_base.get(&base).into_iter().flatten()
    }

    pub fn may_alias(&self, a: Base, b: Base) -> bool {
        let aliases = self.symbolic.region.aliases;
        let clash = |ours: &Touch, theirs: &Touch| (ours.write || theirs.write) && !aliases.separate(ours, theirs);
        self.touches_of(a).any(|ours| self.touches_of(b).any(|theirs| clash(ours, theirs)))
    }

    /// Whether the iterations of the region's loop with this header are independent.
    pub fn verdict(&self, header: Block, may_alias: &dyn Fn(Base, Base) -> bool) -> Verdict {
        let tested = self.symbolic.region.loop_with_header(header).expect("the region holds the tested loop");
        carried_except(&self.symbolic.nest, LoopId(tested), may_alias, &self.commuting)
    }
}
