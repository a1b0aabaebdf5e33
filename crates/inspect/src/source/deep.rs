//! The clauses that stand for what a variable owns: under `-gpu=deepcopy`, by OpenMP's rule for allocatable
//! components, and through mappers.

use super::contents::{Rules, Writer};
use super::items::Item;
use super::variables::Variables;
use crate::Unit;
use crate::code::model::{Clause, Extent};
use crate::code::shape::{Shape, Ty};
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, flag};
use gangway_directives::{Diagnostic, Dialect};
use gangway_front::marker;
use gangway_front::table::{self, Construct, Kind, Mapper, MapperFunction};
use gangway_llvm::{Builder, Function, Position, Type, Value};

/// The mappers that a construct sees, the innermost first.
pub struct Mappers<'a> {
    unit: &'a Unit<'a>,
    visible: Vec<(&'a Mapper, Function)>,
}

impl<'a> Mappers<'a> {
    pub fn at(unit: &'a Unit, construct: &Construct) -> Self {
        let is_visible = |mapper: &&Mapper| {
            construct.dialect == Dialect::OpenMp
                && mapper.lines.as_ref().is_none_or(|it| it.contains(&construct.span.line))
        };
        let functions =
            |mapper: &'a Mapper| functions_of(unit, mapper).into_iter().map(move |function| (mapper, function));
        Self { unit, visible: unit.table.mappers.iter().rev().filter(is_visible).flat_map(functions).collect() }
    }

    fn find(&self, ty: Ty, identifier: Option<&str>) -> Option<(&'a Mapper, Function)> {
        let fits = |&(mapper, function): &(&Mapper, Function)| match self.unit.is_fortran() {
            true => ty.name().eq_ignore_ascii_case(&mapper.type_name),
            false => ty.0.is_some() && parameter_type(function).identity() == ty.identity(),
        };
        self.visible.iter().copied().filter(|(mapper, _)| mapper.identifier.as_deref() == identifier).find(fits)
    }

    /// The clause for what the elements of `container` own, unless they own nothing. `mapper` is their own.
    fn owned_by(&self, container: &Clause, element: Ty, mapper: Option<Function>, dialect: Dialect) -> Option<Clause> {
        let (module, is_deep) = (self.unit.module, self.unit.options.contains(UnitOptions::DEEP_COPY));
        let (mut contents, mut defaults) = (Value::null(), Vec::new());
        if self.unit.is_fortran() {
            // The type of a polymorphic variable may have more components than its declared one.
            let is_derived =
                matches!(element.shape(), Shape::Record { .. }) && !element.is_c_ptr() || element.0.is_none();
            let is_described = matches!(container.extent, Extent::Descriptor(_));
            if !(is_derived && is_described && (is_deep || dialect == Dialect::OpenMp)) {
                return None;
            }
            let named = self.visible.iter().filter(|(mapper, _)| mapper.identifier.is_none());
            defaults.extend(
                named.map(|(it, function)| Value::structure(&[module.add_string(&it.type_name), function.value()])),
            );
        } else {
            let rules = Rules { follows_pointers: is_deep, mapper: &|ty| self.find(ty, None).map(|(_, it)| it) };
            let is_idle = !is_deep && self.visible.is_empty() || !matches!(element.shape(), Shape::Record { .. });
            if is_idle || mapper.is_none() && rules.parts(element).is_empty() {
                return None;
            }
            contents = Writer { module, rules: &rules, usage: &|_, _, _| Some(true), written: Default::default() }
                .record(element);
        }
        let list = defaults.first().map(|first| module.add_constant("gw.mappers", first.ty().array_of(&defaults)));
        let addresses = [contents, mapper.map_or(Value::null(), Function::value), list.unwrap_or(Value::null())];
        let deep = [&addresses[..], &[defaults.len() as i32, is_deep.into()].map(Value::i32)].concat();
        Some(Clause { deep, ..contents_of(container) })
    }

    /// For a C or C++ variable that a `target` construct maps with no clause.
    pub fn implicit(&self, container: &Clause, element: Ty) -> Option<Clause> {
        let mapper = self.find(element, None).map(|(_, function)| function);
        let owned =
            (!self.visible.is_empty()).then(|| self.owned_by(container, element, mapper, Dialect::OpenMp))??;
        Some(Clause { action: Action::Copy, ..owned })
    }
}

/// A clause with [`flag::DEEP`] for the same elements as `container`, which still lacks its own fields.
pub fn contents_of(container: &Clause) -> Clause {
    let kept = container.flags & !(flag::DESCRIPTOR_HANDLE | flag::RETARGETED | flag::EXACT | flag::ZERO);
    let extent = container.extent.clone();
    let kind = (container.action, kept | flag::DEEP);
    Clause { place: container.place, ..Clause::implicit(container.text.clone(), kind, container.base, extent) }
}

/// A mapper in a template has one function for each instance.
fn functions_of(unit: &Unit, mapper: &Mapper) -> Vec<Function> {
    match &mapper.function {
        MapperFunction::Symbol(symbol) => {
            vec![unit.module.declare(symbol, Type::function(Type::void(), &[Type::ptr()]))]
        }
        &MapperFunction::Holding(id) => {
            let calls = unit.module.function(marker::BEGIN).into_iter().flat_map(Function::call_sites);
            calls
                .filter(|call| call.operand(0).as_int() == Some(id as i64))
                .map(|call| call.block().function())
                .collect()
        }
    }
}

fn parameter_type(function: Function) -> Ty {
    let first = function.debug_records().first().map(|record| Ty(record.variable.facts().ty).shape());
    if let Some(Shape::Pointer(ty)) = first { ty } else { Ty(None) }
}

/// The runtime calls a mapper without the variables of the procedure that it is in, which it must not use.
/// This erases instructions, so it comes before anything that keeps them.
pub fn detach_mappers(unit: &Unit) -> Result<(), Diagnostic> {
    for mapper in &unit.table.mappers {
        let MapperFunction::Holding(id) = mapper.function else { continue };
        functions_of(unit, mapper).into_iter().try_for_each(|it| detach_from_host(it, &unit.table.constructs[id]))?;
    }
    Ok(())
}

fn detach_from_host(function: Function, construct: &Construct) -> Result<(), Diagnostic> {
    let is_chain = |&index: &usize| function.has_attribute(Position::Parameter(index), "nest");
    let Some(chain) = (0..function.parameters().len()).find(is_chain).map(|it| function.parameters()[it]) else {
        return Ok(());
    };
    function.remove_dead_instructions();
    if crate::code::memory::Uses::of(chain).reads.iter().any(|read| read.is_used()) {
        let message = "a mapper may use only its own variable, constants and the variables of modules";
        return Err(Diagnostic::error(construct.span.clone(), message));
    }
    chain.replace_all_uses(Builder::before(function.entry().first_non_phi()).local(Type::ptr()));
    Ok(())
}

pub fn innermost_element(mut ty: Ty) -> Ty {
    while let Shape::Array { element, .. } | Shape::Descriptor { element, .. } | Shape::Pointer(element) = ty.shape() {
        ty = element;
    }
    ty
}

/// The type of the elements that an item names; `Ty(None)` if it is not known.
fn element_of(unit: &Unit, variables: &Variables, source: &table::Item, item: &Item) -> Ty {
    if !unit.is_fortran() {
        let mut ranges = if let Extent::Ranges(ranges) = &item.extent { ranges.len() } else { 0 };
        let mut ty = item.ty;
        loop {
            (ty, ranges) = match ty.shape() {
                Shape::Array { element, ranges: own } => (element, ranges.saturating_sub(own.len().max(1))),
                Shape::Pointer(element) if ranges > 0 => (element, ranges - 1),
                _ => return ty,
            };
        }
    }
    let mut depth = 0;
    let outside_brackets = source.text.chars().filter(|&letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && letter != ')'
    });
    let path: String = outside_brackets.collect();
    let root = variables.path(unit.module, item.origin.address()).0;
    let global = || variables.global_holding(unit.module, root).map(|variable| variable.ty);
    let whole = variables.named(&source.variable).or_else(global).filter(|_| item.ty.0.is_none() || path.contains('%'));
    whole
        .and_then(|ty| path.split('%').skip(1).try_fold(ty, component))
        .map_or(innermost_element(item.ty), innermost_element)
}

fn component(ty: Ty, name: &str) -> Option<Ty> {
    let Shape::Record { members, .. } = innermost_element(ty).shape() else { return None };
    let own = members.iter().find(|member| member.name.eq_ignore_ascii_case(name)).map(|member| member.ty);
    // An extension starts with its parent.
    own.or_else(|| component(members.first()?.ty, name))
}

/// What a stated item comes to. `clause` has the action as it was written.
pub struct Stated {
    /// `None` if the clause for the variable's own bytes is not wanted.
    pub action: Option<Action>,
    pub owned: Option<Clause>,
}

pub fn stated(
    unit: &Unit,
    variables: &Variables,
    (construct, source): (&Construct, &table::Item),
    (item, clause): (&Item, &Clause),
) -> Result<Stated, Diagnostic> {
    use Action::*;
    let plain = Stated { action: Some(clause.action), owned: None };
    let may_own = construct.dialect == Dialect::OpenMp || unit.options.contains(UnitOptions::DEEP_COPY);
    let moves = matches!(clause.action, Copy | CopyIn | CopyOut | Create | Delete | UpdateSelf | UpdateDevice);
    if !may_own || !moves || item.bare_pointer || matches!(construct.kind, Kind::DeclareGlobal) {
        return Ok(plain);
    }
    let (mappers, element) = (Mappers::at(unit, construct), element_of(unit, variables, source, item));
    let is_own_variable =
        matches!(&construct.kind, Kind::Mapper(variable) if source.text.eq_ignore_ascii_case(variable));
    let mapper =
        mappers.find(element, source.identifier.as_deref()).filter(|_| !is_own_variable || source.identifier.is_some());
    if let (Some(identifier), None) = (&source.identifier, mapper) {
        let message = format!("there is no mapper `{identifier}` for the type of `{}`", source.text);
        return Err(Diagnostic::error(source.span.clone(), message));
    }
    let action = match mapper {
        _ if is_own_variable && source.role == table::Role::Data(Copy, 0) => None,
        // The mapper's own items move the members that it wants moved.
        Some((mapper, _)) if !mapper.copies_whole => Create.within(clause.action),
        _ => plain.action,
    };
    Ok(Stated { action, owned: mappers.owned_by(clause, element, mapper.map(|(_, it)| it), construct.dialect) })
}
