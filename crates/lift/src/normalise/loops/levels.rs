//! Choosing the sequential loops of `kernels` that run inside the kernel of the nest that they hold.

use super::Finder;
use crate::code::hoist::Hoister;
use crate::code::model::Body;
use gangway_ir::remark::Remark;
use gangway_llvm::Cfg;

impl Finder<'_> {
    pub fn take_in_level_loops(&mut self, hoister: &Hoister, body: &Body) {
        let mut naturals = Cfg::new(self.function).loops();
        for root in 0..self.forest.loops.len() {
            let (loops, header) = (&self.forest.loops, self.forest.loops[root].shape.header);
            let around = naturals.iter().rfind(|each| each.header != header && each.blocks.contains(&header));
            let Some(around) = around.filter(|_| loops[root].parent.is_none()) else { continue };
            let nest = Vec::from_iter((0..loops.len()).filter(|&it| around.blocks.contains(&loops[it].shape.header)));
            let is_chain = nest[0] == root && nest.windows(2).all(|pair| loops[pair[1]].parent == Some(pair[0]));
            if !is_chain || nest.iter().any(|&it| !loops[it].accumulators.is_empty() || loops[it].tests_rows) {
                continue;
            }
            let (shapes, line) = (Vec::from_iter(nest.iter().map(|&it| loops[it].shape)), self.line_of(around));
            if let Some(columns) = self.analysis(hoister, Some(body), around.header, None).find_columns(around, &shapes)
            {
                nest.iter().for_each(|&it| self.forest.loops[it].in_order = columns.in_order);
                self.forest.loops[root].levels = Some(columns.shape);
                self.note(line, Remark::LevelsInKernel);
            }
            naturals = Cfg::new(self.function).loops();
        }
    }
}
