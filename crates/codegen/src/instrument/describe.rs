//! Telling the runtime the type and the subscripts of each clause's variable.

use super::roots::{self, Root};
use gangway_abi::check::{Axis, DESCRIBE, Layout};
use gangway_inspect::Unit;
use gangway_inspect::code::memory::or_zeros;
use gangway_inspect::code::model::{Clause, Directive, Kernel, Work};
use gangway_inspect::code::names::local_name;
use gangway_inspect::code::shape::{Number, Shape, Ty, descriptor};
use gangway_inspect::source::variables::Variables;
use gangway_llvm::{Builder, Cfg, Function, NodeFacts, Type, Value};

pub fn clauses(unit: &Unit, function: Function, variables: &Variables, directives: &[Directive]) {
    let cfg = Cfg::new(function);
    for directive in directives {
        for clause in &directive.clauses {
            let place = clause.place.unwrap_or(directive.begin);
            Describer { unit, variables, cfg: &cfg, place, at: Builder::before(place) }.clause(clause);
        }
        if let Some(Work::Sequence { kernels, .. }) = &directive.work {
            kernels.iter().for_each(|kernel| describe_lent(unit, kernel));
        }
    }
}

struct Describer<'a> {
    unit: &'a Unit<'a>,
    variables: &'a Variables,
    cfg: &'a Cfg,
    place: Value,
    at: Builder,
}

impl Describer<'_> {
    fn clause(&self, clause: &Clause) {
        let Some(root) = roots::find(self.unit, self.variables, clause.base) else { return };
        let is_own = root.start == clause.base && root.handle.is_some();
        let name = if is_own && !clause.text.starts_with("this[") { stem(&clause.text) } else { &root.name };
        let start = self.known(root.start).unwrap_or(clause.base);
        if let Some((axes, element)) = self.axes(&root) {
            let layout = layout(element, self.unit.is_fortran(), true);
            let is_storage =
                root.handle.is_none() && (start.is_alloca() || start.is_global_variable() && !start.is_declaration());
            let bytes = Value::i64(root.ty.bytes().filter(|_| is_storage && start == root.start).unwrap_or(0) as i64);
            describe(self.unit, &self.at, [&clause.text, name], &layout, [clause.base, start, bytes], &axes);
        }
    }

    fn known(&self, value: Value) -> Option<Value> {
        (!value.is_undefined() && self.cfg.is_available(value, self.place)).then_some(value)
    }

    /// The lower bound and the stride of each subscript, the longest stride first, and the type that they lead to.
    fn axes(&self, root: &Root) -> Option<(Vec<[Value; 2]>, Ty)> {
        let at = &self.at;
        let variable = |node| Some(at.sext(self.known(self.variables.extent(node, root.start)?)?, Type::i64()));
        let lower = |range: &NodeFacts| range.lower.map(Value::i64).or_else(|| variable(range.lower_variable?));
        if let (Shape::Descriptor { element, rank }, Some(handle)) = (root.ty.shape(), root.handle) {
            let handle = or_zeros(self.unit.module, at, self.known(handle)?);
            let field = |offset: i64| at.load(Type::i64(), at.offset_by(handle, offset));
            let ranges = root.ty.ranges();
            let axis = |dimension: usize| {
                let stated = ranges.get(dimension).and_then(lower);
                [
                    stated.unwrap_or_else(|| field(descriptor::extent(dimension) - 8)),
                    field(descriptor::stride(dimension)),
                ]
            };
            return Some(((0..rank).rev().map(axis).collect(), element));
        }
        let (mut element, mut ranges) = (root.ty, Vec::new());
        while let Shape::Array { element: inner, ranges: own } = element.shape() {
            ranges.extend(own);
            element = inner;
        }
        if !self.unit.is_fortran() {
            ranges.reverse();
        }
        let first = Value::i64(self.unit.is_fortran().into());
        let (mut axes, mut stride) = (Vec::new(), Some(Value::i64(element.bytes()? as i64)));
        for range in &ranges {
            axes.insert(0, [lower(range).unwrap_or(first), stride?]);
            let count = range.count.map(|count| Value::i64(count as i64)).or_else(|| variable(range.count_variable?));
            stride = stride.zip(count).map(|(stride, count)| at.mul(stride, count));
        }
        if root.is_indexed {
            axes.insert(0, [first, stride?]);
        }
        Some((axes, element))
    }
}

/// A clause's text without its section.
fn stem(text: &str) -> &str {
    let (mut depth, mut end) = (0, text.len());
    for (index, letter) in text.char_indices().rev() {
        depth += i32::from(")]".contains(letter)) - i32::from("([".contains(letter));
        match letter {
            '(' | '[' if depth == 0 && (letter == '(' || text[index..end].contains(':')) => end = index,
            _ if depth > 0 || letter == ' ' => {}
            _ => break,
        }
    }
    text[..end].trim_end()
}

/// The scalars that `kernels` keeps on the host and lends to a kernel.
fn describe_lent(unit: &Unit, kernel: &Kernel) {
    let Some(at) = kernel.launch().map(Builder::before) else { return };
    for (index, call) in kernel.body.used_inputs() {
        let local = kernel.body.inputs[index].value;
        if kernel.body.inputs[index].lent.is_none() || !local.is_alloca() {
            continue;
        }
        let (ty, mut reduced) = (local.allocated_type(), kernel.nest.loops.iter().flat_map(|each| &each.accumulators));
        let name = reduced.find(|each| each.target() == call).map(|each| each.recipe.plan.name.clone());
        let name = name.or_else(|| local_name(local)).unwrap_or_else(|| "a scalar".to_owned());
        let kind = [(ty.is_float(), Layout::Real as fn(u64) -> Layout), (ty.is_int(), Layout::Signed)];
        let kind = kind.into_iter().find_map(|(is_it, kind)| is_it.then_some(kind)).unwrap_or(Layout::Other);
        describe(unit, &at, [&name, &name], &kind(unit.module.size_of(ty)), [local, local, Value::i64(0)], &[]);
    }
}

fn describe(unit: &Unit, at: &Builder, names: [&str; 2], layout: &Layout, places: [Value; 3], axes: &[[Value; 2]]) {
    let module = unit.module;
    let [text, name, layout] = [names[0], names[1], &layout.to_string()].map(|text| module.add_string(text));
    let fields = [text, name, layout, Value::i64(unit.is_fortran().into())];
    let list = at.local(Type::i64().array(2 * axes.len() as u64));
    for (&value, offset) in axes.iter().flatten().zip((0..).step_by(8)) {
        at.store(value, at.offset_by(list, offset));
    }
    let variable = module.add_constant("gw.variable", Value::structure(&fields));
    at.call_named(
        module,
        DESCRIBE,
        Type::void(),
        &[variable, places[0], places[1], list, Value::i64(axes.len() as i64), places[2]],
    );
}

/// With `has_rows`, pointers say what they point to, for the rows of a `T **`.
fn layout(ty: Ty, is_fortran: bool, has_rows: bool) -> Layout {
    let bytes = ty.bytes().unwrap_or(0);
    match ty.shape() {
        Shape::Number(Number::Signed, _) => Layout::Signed(bytes),
        Shape::Number(Number::Unsigned | Number::Boolean, _) => Layout::Unsigned(bytes),
        Shape::Number(Number::Real, _) => Layout::Real(bytes),
        Shape::Number(Number::Complex, _) => Layout::complex(bytes),
        Shape::Pointer(target) if has_rows => Layout::Pointer(layout(target, is_fortran, true).into()),
        Shape::Array { element, mut ranges } if bytes > 0 => {
            if !is_fortran {
                ranges.reverse();
            }
            let (mut axes, mut stride) = (Vec::new(), element.bytes().unwrap_or(0) as i64);
            for range in ranges {
                axes.insert(0, Axis { lower: range.lower.unwrap_or(is_fortran.into()), stride });
                stride *= range.count.unwrap_or(0) as i64;
            }
            Layout::Array(bytes, axes, layout(element, is_fortran, false).into())
        }
        Shape::Record { members, .. } => {
            let member = |each: gangway_inspect::code::shape::Member| {
                (each.name.replace(' ', "_"), each.offset as u64, layout(each.ty, is_fortran, false))
            };
            Layout::Record(bytes, members.into_iter().map(member).collect())
        }
        _ => Layout::Other(bytes),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stem_keeps_all_but_the_section() {
        let stems = ["a[0:n][:m]", "cells[i].p[lo[0]:n]", "rows[i][0:n]", "g(2)%u(:,1:n)", "x"].map(super::stem);
        assert_eq!(stems, ["a", "cells[i].p", "rows[i]", "g(2)%u", "x"]);
    }
}
