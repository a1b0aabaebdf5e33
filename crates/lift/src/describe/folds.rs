//! Subscripts that follow a loop's counter but stay within its range, as `(i + 1) % n` and `max(i - 1, 0)` do.

mod wrapping;

use super::{Polynomials, SideTable};
use crate::code::counted::CountedLoop;
use crate::code::window::holds;
use gangway_ir::chain::{Fold, Rim};
use gangway_ir::nest::LoopId;
use gangway_ir::{Poly, Symbol};
use gangway_llvm::{IntPredicate, Module, Opcode, Value};

/// Finds them among the symbols of a described kernel, all of whose loops are counted.
pub fn of(module: &Module, table: &SideTable, symbol: Symbol) -> Option<Fold> {
    let mut polynomials = Polynomials::new(module);
    polynomials.symbols.clone_from(&table.symbols);
    let shapes: Vec<CountedLoop> = table.loops.iter().copied().collect::<Option<_>>()?;
    let counters: Vec<Symbol> = shapes.iter().map(|&shape| polynomials.add_loop(shape)).collect();
    let fold = shapes.iter().zip(counters).enumerate().find_map(|(index, (shape, counter))| {
        let trips = polynomials.trips(shape.trips());
        let mut folder = Folder { polynomials: &mut polynomials, along: LoopId(index), counter, trips };
        folder.clamped(table.symbol(symbol)).or_else(|| folder.wrapped(table.symbol(symbol)))
    })?;
    let is_known = fold.inside.symbols().all(|each| (each.0 as usize) < table.symbols.len());
    (is_known && !fold.inside.is_unknown()).then_some(fold)
}

struct Folder<'a, 'm> {
    polynomials: &'a mut Polynomials<'m>,
    along: LoopId,
    counter: Symbol,
    trips: Poly,
}

impl Folder<'_, '_> {
    fn clamped(&mut self, value: Value) -> Option<Fold> {
        use IntPredicate::*;
        let operands = |first: usize| [value.operand(first), value.operand(first + 1)];
        match value.opcode()? {
            Opcode::LLVMSelect => {
                let test = value.operand(0);
                self.choice(test.int_predicate()?, [test.operand(0), test.operand(1)], operands(1))
            }
            Opcode::LLVMCall if value.calls("llvm.smin.") => self.choice(LLVMIntSLT, operands(0), operands(0)),
            Opcode::LLVMCall if value.calls("llvm.smax.") => self.choice(LLVMIntSGT, operands(0), operands(0)),
            _ => None,
        }
    }

    /// The test must single out the first or the last iteration.
    fn choice(&mut self, predicate: IntPredicate, compared: [Value; 2], arms: [Value; 2]) -> Option<Fold> {
        compared[0].ty().bits().filter(|&bits| bits > 1)?;
        let [left, right] = compared.map(|each| self.polynomials.number(each));
        let (difference, arms) = (left - right, arms.map(|each| self.polynomials.number(each)));
        let slope = difference.slope(self.counter)?.as_constant().filter(|slope| slope.abs() == 1)?;
        [(Poly::default(), -1), (&self.trips - 1, 1)].into_iter().find_map(|(end, distance)| {
            let at_end = |poly: &Poly| poly.substitute(self.counter, &end);
            let truth =
                |inwards: i64| holds(predicate, at_end(&difference).as_constant()? - slope * distance * inwards);
            let (outer, next) = (truth(0)?, truth(1)?);
            // Both arms of `max(i - 1, 0)` are the same where it changes sides, which may be an iteration further in.
            let agree =
                |inwards: i64| (&arms[0] - &arms[1]).substitute(self.counter, &(&end - distance * inwards)).is_zero();
            let inner = if outer != next { next } else { truth(2).filter(|&third| third != next && agree(1))? };
            (truth(2)? == inner && truth(3)? == inner).then_some(())?;
            let (inside, outside) = (arms[usize::from(!inner)].clone(), &arms[usize::from(!outer)]);
            let step_back = (at_end(&inside) - at_end(outside)) * distance;
            let rim = match step_back.as_constant()? {
                1 => Rim::Clamped,
                2 => Rim::Mirrored,
                _ => return None,
            };
            (inside.slope(self.counter)?.as_constant() == Some(1)).then_some(Fold {
                along: self.along,
                inside,
                distance,
                rim,
            })
        })
    }
}
