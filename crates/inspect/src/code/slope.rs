//! How a value moves from one iteration of a loop to the next. Only speed depends on the answers.

use super::counted::CountedLoop;
use super::markers::Scope;
use super::model::{Input, input_index};
pub use gangway_ir::{NEAR, Stride as Slope};
use gangway_llvm::{Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

pub struct Slopes<'a> {
    module: &'a Module,
    inputs: &'a [Input],
    varying: HashSet<Value>,
    known: HashMap<Value, Slope>,
    is_rough: bool,
    stays_in_row: bool,
}

/// The instructions of a scope that are computed from any of `seeds`, and the seeds.
pub fn dependents(scope: &Scope, seeds: impl IntoIterator<Item = Value>) -> HashSet<Value> {
    let mut pending: Vec<Value> = seeds.into_iter().collect();
    let mut found: HashSet<Value> = pending.iter().copied().collect();
    while let Some(value) = pending.pop() {
        pending.extend(value.users().into_iter().filter(|&user| scope.holds(user) && found.insert(user)));
    }
    found
}

impl<'a> Slopes<'a> {
    pub fn along(module: &'a Module, inputs: &'a [Input], counted: CountedLoop) -> Self {
        let inductions = counted.inductions();
        let varying = dependents(&counted.scope(), inductions.iter().map(|induction| induction.phi));
        let known =
            inductions.iter().map(|each| (each.phi, each.step.as_int().map_or(Slope::Even, Slope::Constant))).collect();
        Self { module, inputs, varying, known, is_rough: false, stays_in_row: false }
    }

    /// Takes a choice between values, such as an upwind or clamped subscript, to move as they mostly do.
    pub fn roughly(self) -> Self {
        Self { is_rough: true, ..self }
    }

    /// Takes a counter that is split into a row and a column to move along the row.
    pub fn along_rows(self) -> Self {
        Self { stays_in_row: true, ..self }
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    pub fn of(&mut self, value: Value) -> Slope {
        if !self.varies(value) {
            return Slope::Constant(0);
        }
        if let Some(&slope) = self.known.get(&value) {
            return slope;
        }
        self.known.insert(value, Slope::Irregular);
        let slope = self.compute(value).unwrap_or(Slope::Irregular);
        self.known.insert(value, slope);
        slope
    }

    fn factor(&self, value: Value) -> Option<i64> {
        value.as_int().or_else(|| self.inputs.get(input_index(value)?)?.likely)
    }

    fn compute(&mut self, value: Value) -> Option<Slope> {
        use Opcode::*;
        let operand = |index: usize| value.operand(index);
        Some(match value.opcode()? {
            LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFreeze => self.of(operand(0)),
            LLVMAdd => sum(self.of(operand(0)), self.of(operand(1))),
            LLVMSub => sum(self.of(operand(0)), scale(self.of(operand(1)), Some(-1))),
            LLVMShl => scale(self.of(operand(0)), 1i64.checked_shl(operand(1).as_int()? as u32)),
            LLVMMul => {
                let fixed = (0..2).find(|&side| !self.varies(operand(side)))?;
                scale(self.of(operand(1 - fixed)), self.factor(operand(fixed)))
            }
            LLVMGetElementPtr => {
                let (terms, base) = (value.offset_terms(self.module)?, self.of(operand(0)));
                terms
                    .scaled
                    .into_iter()
                    .fold(base, |total, (index, bytes)| sum(total, scale(self.of(index), Some(bytes))))
            }
            LLVMURem if self.stays_in_row && !self.varies(operand(1)) => self.of(operand(0)),
            LLVMUDiv if self.stays_in_row && !self.varies(operand(1)) => Slope::Constant(0),
            LLVMSRem | LLVMURem | LLVMAnd if self.is_rough && !self.varies(operand(1)) => self.of(operand(0)),
            LLVMSDiv | LLVMUDiv | LLVMAShr | LLVMLShr if self.is_rough && !self.varies(operand(1)) => {
                Some(self.of(operand(0))).filter(|slope| matches!(slope, Slope::Constant(-1..=1)))?
            }
            LLVMPHI if self.is_rough => self.among(value.operands())?,
            LLVMSelect if self.is_rough => self.among(value.operands().skip(1))?,
            _ if self.is_rough && (value.calls("llvm.smin") || value.calls("llvm.smax")) => {
                self.among(value.arguments().into_iter())?
            }
            _ => return None,
        })
    }

    /// The one slope of those choices that move.
    fn among(&mut self, choices: impl Iterator<Item = Value>) -> Option<Slope> {
        let mut moving: Vec<Slope> =
            choices.map(|choice| self.of(choice)).filter(|&slope| slope != Slope::Constant(0)).collect();
        moving.dedup();
        (moving.len() == 1).then(|| moving[0])
    }
}

fn sum(left: Slope, right: Slope) -> Slope {
    match (left, right) {
        (Slope::Constant(left), Slope::Constant(right)) => left.checked_add(right).map_or(Slope::Even, Slope::Constant),
        (Slope::Irregular, _) | (_, Slope::Irregular) => Slope::Irregular,
        _ => Slope::Even,
    }
}

fn scale(slope: Slope, factor: Option<i64>) -> Slope {
    match slope {
        Slope::Constant(0) | Slope::Irregular => slope,
        Slope::Constant(step) => {
            factor.and_then(|factor| step.checked_mul(factor)).map_or(Slope::Even, Slope::Constant)
        }
        Slope::Even => Slope::Even,
    }
}
