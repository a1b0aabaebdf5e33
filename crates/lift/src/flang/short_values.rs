//! The calls of Flang's runtime for values as short as a cell's components, which would hide what a kernel touches.
//!
//! The sides of `q(:, 0, j) = q(:, n, j)` may overlap, so all elements are loaded ahead of any store. The result of a
//! structure constructor is initialised even if its type has nothing to initialise.

use super::array_syntax::{describe, field, stored};
use crate::code::effects::calls_exactly;
use crate::code::markers::Scope;
use crate::source::variables::Variables;
use gangway_llvm::type_descriptions::{flags, is_description};
use gangway_llvm::{Builder, Module, Type, Value};

const MOST_ELEMENTS: i64 = 32;
/// The fields of a descriptor that give its rank, whether it is allocatable or a pointer, and its dimensions.
const RANK: u32 = 3;
const ATTRIBUTE: u32 = 5;
const DIMENSIONS: u32 = 7;
/// A scalar has its type's description in place of those.
const TYPE_OF_SCALAR: u32 = DIMENSIONS;

struct Section {
    base: Value,
    /// Each with its stride.
    extents: Vec<(i64, Value)>,
}

impl Section {
    fn of(call: Value, side: usize) -> Option<Self> {
        let (at, descriptor) = (Builder::before(call), stored(call.operand(side), call)?);
        let part = |path: &[u32]| field(&at, descriptor, path);
        let dimension = |each: u32| {
            let extent =
                part(&[DIMENSIONS, each, 1])?.as_int().filter(|extent| (1..=MOST_ELEMENTS).contains(extent))?;
            Some((extent, part(&[DIMENSIONS, each, 2])?))
        };
        let rank =
            part(&[RANK])?.as_int().filter(|&rank| rank > 0 && part(&[ATTRIBUTE]).is_some_and(Value::is_zero))?;
        Some(Self { base: part(&[0])?, extents: (0..rank as u32).map(dimension).collect::<Option<_>>()? })
    }

    fn shape(&self) -> impl Iterator<Item = i64> {
        self.extents.iter().map(|&(extent, _)| extent)
    }

    fn addresses(&self, at: &Builder) -> Vec<Value> {
        self.extents.iter().fold(vec![self.base], |inner, &(extent, stride)| {
            let steps = (0..extent).map(|index| at.mul(Value::i64(index), stride));
            steps.flat_map(|step| inner.iter().map(move |&address| at.offset(address, step))).collect()
        })
    }
}

fn is_idle_initialisation(&call: &Value) -> bool {
    let description = || field(&Builder::before(call), stored(call.operand(0), call)?, &[TYPE_OF_SCALAR]);
    let needs_none = |description: Value| is_description(description) && matches!(flags(description), [_, true, ..]);
    calls_exactly(call, "_FortranAInitialize") && description().is_some_and(needs_none)
}

pub fn expand(module: &Module, variables: &Variables, scope: &Scope) {
    scope.instructions().into_iter().filter(is_idle_initialisation).for_each(Value::erase);
    for call in scope.instructions().into_iter().filter(|&each| calls_exactly(each, "_FortranAAssign")) {
        let [Some(to), Some(from)] = [0, 1].map(|side| Section::of(call, side)) else { continue };
        let [Some(element), Some(other)] = [0, 1].map(|side| describe(module, variables, call.operand(side), call).1)
        else {
            continue;
        };
        if to.shape().ne(from.shape()) || to.shape().fold(1, i64::saturating_mul) > MOST_ELEMENTS || element != other {
            continue;
        }
        let (at, ty) = (Builder::before(call), Type::int(8 * element.bytes));
        let values =
            Vec::from_iter(from.addresses(&at).into_iter().map(|it| at.load(ty, it).aligned(element.alignment)));
        for (value, address) in values.into_iter().zip(to.addresses(&at)) {
            at.store(value, address).aligned(element.alignment);
        }
        call.erase();
    }
}
