//! The scalars of a selection: a maximum or minimum, and its position.

use super::scalars::LAST_VALUE;
use super::{Binder, Pointer, Scalar};
use crate::code::model::Body;
use crate::normalise::selection::{self, Results};
use crate::outline::privatise::Clauses;
use crate::source::variables::Origin;
use gangway_directives::Diagnostic;
use gangway_front::table::Compute;
use gangway_llvm::Value;

impl Binder<'_> {
    /// In `parallel`, scalars that a loop sets only beside a maximum are meant as its results, as a sum is.
    pub fn settle_selections(&mut self, body: &mut Body, mut clauses: Clauses) -> Result<Clauses, Diagnostic> {
        let (unit, construct) = (self.unit, self.directive.construct);
        let span = &unit.table.constructs[construct].span;
        self.reduced_bytes = clauses.recipes.iter().map(|(_, recipe)| recipe.element_bytes).collect();
        match self.kind {
            Compute::Parallel => {
                selection::release(unit, body.function, Some((body, self)), &clauses, span)?;
                selection::hand_out(unit.module, body, (construct, &mut clauses), self);
            }
            Compute::Kernels | Compute::Serial => selection::release(unit, body.function, None, &clauses, span)?,
        }
        Ok(clauses)
    }

    fn scalar_of(&self, last_value: Value) -> &Scalar {
        &self.scalars[last_value.operand(0).as_int().unwrap_or(0) as usize]
    }
}

impl Results for Binder<'_> {
    fn takes_last_value(&self, body: &Body, user: Value, start: Value) -> bool {
        user.calls(LAST_VALUE) && body.input_of(start).is_some_and(|input| input.value == self.scalar_of(user).value)
    }

    fn address_for(&mut self, body: &mut Body, user: Value) -> Value {
        let variable = self.scalar_of(user).variable.clone();
        let (host, variable) = (variable.address, Some(variable));
        let stand_in =
            self.stand_in(Pointer { host, origin: Origin::Direct(host), variable, descriptor: None, result: true });
        body.add_input(self.unit.module, self.describe(stand_in))
    }
}
