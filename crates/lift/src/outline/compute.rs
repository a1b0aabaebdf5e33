//! What a compute construct has that a routine has not: ends, clauses of its own, and a host function around it.

use super::directives::Site;
use super::extract;
use super::openmp::Threads;
use super::privatise::{Holder, Privatiser, names_variable, place_before};
use crate::Unit;
use crate::code::markers::{self, Fragment, Marks};
use crate::code::memory::Uses;
use crate::code::model::{Clause, Directive, Extent};
use crate::code::names::name_local;
use crate::code::routines::check_levels;
use crate::code::shape::Shape;
use crate::flang::do_variables;
use crate::source::declarations::mark_declarations;
use crate::source::items;
use crate::source::liveness::is_loaded_after;
use crate::source::objects::Life;
use crate::source::variables::{Origin, Variables};
use gangway_abi::data::{Action, flag};
use gangway_directives::{Diagnostic, Dialect, Level};
use gangway_front::table::{Compute, DefaultData, Kind, Role};
use gangway_llvm::{Builder, Cfg, Function, Value};
use std::collections::HashSet;

pub struct ComputeConstruct<'a> {
    pub kind: Compute,
    pub dialect: Dialect,
    pub default: Option<DefaultData>,
    pub directive: &'a mut Directive,
    pub site: Site<'a>,
    cfg: &'a Cfg,
    /// Ends a block ahead of all others, which takes what the construct's own clauses set up.
    prologue: Value,
    /// All but that block.
    pub code: Fragment,
    pub threads: Threads,
    /// The scalars that are private, and start with the host's values.
    pub by_value: HashSet<Value>,
    /// The variables that must outlive it.
    pub results: HashSet<Value>,
}

impl<'a> ComputeConstruct<'a> {
    /// Gives the construct blocks of its own, from which no value is used later, and the directives inside them.
    pub fn isolate(
        unit: &Unit,
        variables: &mut Variables,
        cfg: &'a Cfg,
        site: Site<'a>,
        directive: &'a mut Directive,
    ) -> Result<(Self, Fragment, Vec<Marks>), Diagnostic> {
        let construct = &unit.table.constructs[directive.construct];
        let Kind::Compute { kind, default } = construct.kind else { unreachable!("only compute constructs get here") };
        let fragment = Fragment::between(directive.begin, directive.ends.first().copied());
        fragment.forbid_unwinding();
        if !extract::isolate(fragment) || !extract::seal(unit.module, fragment) {
            let message = format!("control may enter and leave a `{}` construct only at its ends", construct.name);
            return Err(Diagnostic::error(construct.span.clone(), message));
        }
        variables.forget_inner_associations(&fragment.scope());
        let inner = markers::gather(&fragment.scope().blocks);
        let inner: Vec<Marks> = inner.iter().filter_map(|marks| site.devices.remove(&marks.construct)).collect();
        if kind != Compute::Serial {
            check_levels(unit, &inner, Level::Gang)?;
        }
        let prologue = Builder::before(fragment.entry.first_non_phi()).freeze(Value::null());
        let code = Fragment { entry: Fragment::between(prologue, None).entry, ..fragment };
        let (threads, by_value, results) = Default::default();
        let (dialect, default) = (construct.dialect, default.or(site.visible.default));
        Ok((
            Self { kind, dialect, default, directive, site, cfg, prologue, code, threads, by_value, results },
            fragment,
            inner,
        ))
    }

    /// Applies the clauses of the construct itself. Leaves in `inner` the loops that need no numbered threads.
    pub fn apply_clauses(&mut self, privatiser: &mut Privatiser, inner: &mut Vec<Marks>) -> Result<(), Diagnostic> {
        let (unit, cfg, code) = (privatiser.unit, self.cfg, &self.code);
        let (site, directive) = (&mut self.site, &mut *self.directive);
        self.results.extend(reduction_clauses(unit, privatiser.variables, cfg, inner, site, directive, self.kind)?);
        mark_declarations(unit, privatiser.variables, &code.scope());
        self.threads = Threads::fork(privatiser, directive, *code, inner)?;
        self.by_value = own_clauses(privatiser, cfg, *code, self.prologue, site, directive)?;
        if unit.is_fortran() {
            let is_wanted =
                |address| directive.ends.iter().any(|&end| is_loaded_after(privatiser.variables, address, end));
            self.by_value
                .extend(do_variables::of_inner_loops(*code).into_iter().filter(|&address| !is_wanted(address)));
        }
        Ok(())
    }

    /// What `firstprivate` copies own goes to the device for this construct alone, as their own bytes do.
    pub fn pass_owned_storage(&mut self, text: String, (base, bytes): (Value, Value)) {
        self.site.named.insert(base, self.directive.clauses.len());
        let kind = (Action::FirstPrivate, 0);
        self.directive.clauses.push(Clause::implicit(text, kind, base, Extent::Bytes(bytes)));
    }

    /// Whether it starts by copying `firstprivate` arrays.
    pub fn copies_arrays(&self) -> bool {
        self.prologue.block().instructions().into_iter().any(crate::code::memory::is_block_copy)
    }
}

/// Adds the `copy` that a reduction on the construct, or on the loop combined with it, implies for an array or
/// section. Gives the scalars, which need only be known as results.
fn reduction_clauses(
    unit: &Unit,
    variables: &Variables,
    cfg: &Cfg,
    inner: &[Marks],
    site: &mut Site,
    directive: &mut Directive,
    kind: Compute,
) -> Result<Vec<Value>, Diagnostic> {
    let is_combined = |marks: &&Marks| matches!(&unit.table.constructs[marks.construct].kind, Kind::Loop(each) if each.combined_with == Some(directive.construct));
    let holders: Vec<&Marks> =
        inner.iter().filter(|marks| kind == Compute::Serial || is_combined(marks)).chain([site.marks]).collect();
    let mut scalars = Vec::new();
    for marks in holders {
        for (&index, calls) in &marks.items {
            let source = &unit.table.constructs[marks.construct].items[index];
            if !matches!(source.role, Role::Reduction(_)) {
                continue;
            }
            let item = items::read(unit, variables, source, calls)?;
            // Other members go with their structure.
            if !names_variable(source) && matches!(item.origin, Origin::Direct(_)) {
                continue;
            }
            let address = item.origin.address();
            if matches!(item.ty.shape(), Shape::Number(..)) {
                scalars.push(address);
            } else if !site.named.contains_key(&address)
                && (marks.construct == directive.construct || is_combined(&marks))
            {
                site.named.insert(address, directive.clauses.len());
                let clause = item.clause(unit, cfg, &source.text, Action::Copy, flag::IMPLICIT);
                directive.clauses.push(Clause { place: None, ..clause });
            }
        }
    }
    Ok(scalars)
}

/// Applies the construct's own `private`, `firstprivate` and `reduction`. Gives the scalars to pass by value.
fn own_clauses(
    privatiser: &mut Privatiser,
    cfg: &Cfg,
    code: Fragment,
    prologue: Value,
    site: &mut Site,
    directive: &mut Directive,
) -> Result<HashSet<Value>, Diagnostic> {
    let (unit, mut by_value) = (privatiser.unit, HashSet::new());
    let at = Builder::before(place_before(prologue));
    let ends = code.exit.iter().flat_map(|exit| exit.predecessors()).map(|last| place_before(last.terminator()));
    let life = Life { start: prologue, ends: ends.collect() };
    for (&index, calls) in &site.marks.items {
        let source = &unit.table.constructs[directive.construct].items[index];
        if matches!(source.role, Role::Data(..) | Role::Cache) {
            continue;
        }
        let holder = Holder { marks: site.marks, scope: &code.scope(), at: &at, life: &life };
        let item = items::read(unit, privatiser.variables, source, calls)?;
        let is_number = matches!(item.ty.shape(), Shape::Number(..));
        match source.role {
            Role::Private if privatiser.is_only_read(&code.scope(), &item) => {
                _ = by_value.insert(item.origin.address())
            }
            Role::Private => {
                let (private, _) = privatiser.copy(&holder, Some(index), source, &item)?;
                if matches!(item.ty.shape(), Shape::Array { .. }) {
                    name_local(private, &source.variable);
                } else if is_number && unit.options.contains(gangway_abi::UnitOptions::SANITIZE) {
                    privatiser.leave_unset(&at, private, source, &item);
                }
            }
            Role::Reduction(op) => privatiser.reduction(&holder, (source, op), &item, None)?,
            Role::FirstPrivate if item.bare_pointer || is_number && !privatiser.is_member(source, &item) => {
                _ = by_value.insert(item.origin.address())
            }
            Role::FirstPrivate => {
                if !privatiser.copy(&holder, Some(index), source, &item)?.1 {
                    continue;
                }
                site.named.insert(item.origin.address(), directive.clauses.len());
                directive
                    .clauses
                    .push(Clause { handle: None, ..item.clause(unit, cfg, &source.text, Action::FirstPrivate, 0) });
            }
            _ => {}
        }
    }
    Ok(by_value)
}

/// Lets gangs share the construct's one copy of a `firstprivate` array that none of them writes.
pub fn drop_unwritten_copies(function: Function) {
    for copy in function.entry().instructions().into_iter().filter(|&each| crate::code::memory::is_block_copy(each)) {
        let (private, source) = (copy.operand(0), copy.operand(1));
        let (uses, of_source) = (Uses::of(private), Uses::of(crate::code::memory::base_of(source)));
        let used_earlier = uses.all().any(|user| user.block() == copy.block() && user.comes_before(copy));
        if private.is_alloca()
            && uses.writes == [copy]
            && uses.escapes.is_empty()
            && !of_source.may_be_written()
            && !used_earlier
            && !crate::code::memory::base_of(source).is_alloca()
        {
            uses.others
                .into_iter()
                .filter(|&each| crate::code::memory::is_lifetime_marker(each))
                .for_each(Value::erase);
            uses.reads.iter().filter(|each| each.is_load()).for_each(|load| _ = load.aligned(load.alignment().min(4)));
            copy.erase();
            private.replace_and_erase(source);
        }
    }
}
