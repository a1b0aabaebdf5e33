//! Choosing among the versions of a kernel for a GPU, at each launch.

use crate::transform::split;
use crate::{Instance, closed, gpu, guards, likely};
use gangway_inspect::code::model::Input;
use gangway_ir::{Condition, Poly, Schedule};
use gangway_llvm::{Builder, Function, Value};
use gangway_plan::gpu::split::Split;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A lowered copy of `source`, whose inputs are not yet bound.
pub struct GpuForm {
    pub source: Rc<Instance>,
    pub schedule: Schedule,
    pub function: Function,
    pub lowered: gpu::Lowered,
}

#[derive(Clone)]
pub enum Guard {
    /// The inputs of this function have their likely values.
    Likely(Function),
    /// The run-time tests of the kernel's loops have passed.
    Independent,
    /// None of these inputs that is written, as its flag says, leads to the same array as another.
    Distinct(BTreeMap<usize, bool>),
    /// A condition on the symbols of this instance.
    Holds(Rc<Instance>, Condition),
    /// This instance's loop is worth cutting into parts.
    Splits(Rc<Instance>, Split),
}

/// What a launch runs if the guards hold: one form, or the two of a split.
pub struct GpuVersion {
    pub guards: Vec<Guard>,
    pub forms: Vec<GpuForm>,
}

/// What is found out once for each launch.
#[derive(Clone, Copy)]
pub struct Traits {
    /// Both are zero on a CPU, and where the kernel must run in order.
    pub multiprocessors: Value,
    pub has_matrix_units: Value,
    pub in_order: Value,
    /// The answer to the kernel's [`Guard::Distinct`].
    pub are_distinct: Value,
}

impl GpuVersion {
    pub fn needs_traits(&self) -> bool {
        self.guards.iter().any(|guard| match guard {
            Guard::Likely(_) | Guard::Independent | Guard::Distinct(_) => false,
            Guard::Holds(_, condition) => {
                matches!(condition, Condition::Fills(_) | Condition::Starves(_) | Condition::MatrixUnits)
            }
            Guard::Splits(..) => true,
        })
    }

    pub fn holds(&self, at: &Builder, inputs: &[Input], traits: Traits) -> Value {
        let (mut exact, zero) = (closed::on_host(at, inputs), Value::i64(0));
        let mut test = |guard: &Guard| -> Option<Value> {
            let (instance, condition) = match guard {
                Guard::Likely(function) => return Some(likely::hold(at, *function, inputs)),
                Guard::Independent => return Some(at.not(traits.in_order)),
                Guard::Distinct(_) => return Some(traits.are_distinct),
                Guard::Holds(instance, condition) => (instance, condition),
                Guard::Splits(instance, split) => {
                    let mut value = |poly: &Poly| guards::evaluate(at, &instance.table, poly, &mut exact);
                    let parts = split::parts(at, split, traits.multiprocessors, &mut value);
                    return Some(at.sge(parts, Value::i64(Split::FEWEST_PARTS)));
                }
            };
            let mut value = |poly: &Poly| guards::try_evaluate(at, &instance.table, poly, &mut exact);
            Some(match condition {
                Condition::NotNegative(poly) => at.sge(value(poly)?, zero),
                Condition::Zero(poly) => at.eq(value(poly)?, zero),
                Condition::MultipleOf(poly, unit) => {
                    at.eq(at.urem(value(poly)?, at.smax(value(unit)?, Value::i64(1))), zero)
                }
                Condition::MatrixUnits => traits.has_matrix_units,
                &Condition::Fills(share) | &Condition::Starves(share) => {
                    let form = &self.forms[0];
                    let items = gpu::work_items(at, &form.source, form.schedule.gang_group()?, &mut exact)?;
                    let fills =
                        at.sge(at.mul(items, Value::i64(100)), at.mul(traits.multiprocessors, Value::i64(share)));
                    at.and(
                        at.is_nonzero(traits.multiprocessors),
                        at.eq(fills, Value::bool(matches!(condition, Condition::Fills(_)))),
                    )
                }
            })
        };
        self.guards.iter().fold(Value::bool(true), |all, guard| at.and(all, test(guard).unwrap_or(Value::bool(false))))
    }
}
