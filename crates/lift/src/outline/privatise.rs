//! `private`, `firstprivate` and `reduction`, applied while variables are still in memory.

mod copies;
mod redirect;

use crate::Unit;
use crate::code::counted::{self, loop_scope};
use crate::code::markers::{self, Fragment, Marks, Scope};
use crate::code::memory::{Uses, is_null_test, storage};
use crate::code::model::Extent;
use crate::code::reduction::{self, ACCUMULATOR, Accumulator, Recipe};
use crate::code::shape::Shape;
use crate::code::slope::dependents;
use crate::code::unset;
use crate::flang::do_variables;
use crate::source::items::{self, Item};
use crate::source::objects::{Life, Object, Source};
use crate::source::references::{self, Reference};
use crate::source::variables::{Origin, Variable, Variables};
use gangway_abi::UnitOptions;
use gangway_directives::{Diagnostic, Dialect, ReductionOp};
use gangway_front::marker;
use gangway_front::table::{self, Kind, LoopMode, Meaning, Role};
use gangway_ir as ir;
use gangway_llvm::{Block, Builder, Cfg, NaturalLoop, Opcode, Type, Value};
use std::collections::HashMap;

const SMALL_ARRAY_BYTES: u64 = 512;

/// Private storage, the first byte of what it stands for, and their size.
pub type Copy = (Value, Value, Value);

/// What the clauses of a function's or region's loops leave for later.
#[derive(Default)]
pub struct Clauses {
    /// By the key of each accumulator: its construct and its recipe.
    pub recipes: Vec<(usize, Recipe)>,
    /// The constant sizes that loops ask for, by construct.
    pub sizes: HashMap<usize, Vec<(Meaning, Value)>>,
    /// Variables that an outermost loop reduces into, and which therefore outlive the construct.
    pub results: Vec<Origin>,
    /// The copies to set up after inlining.
    pub objects: Vec<Object>,
    /// The host's bytes that `firstprivate` members start from, with their names.
    pub members: Vec<(String, Source)>,
}

pub struct Privatiser<'a> {
    pub unit: &'a Unit<'a>,
    pub variables: &'a mut Variables,
    pub clauses: Clauses,
    /// The compute construct's start on the host, and its code. A routine has neither.
    pub region: Option<(Value, Fragment)>,
}

/// The code that has a private copy.
pub struct Holder<'a> {
    pub marks: &'a Marks,
    pub scope: &'a Scope,
    /// Ahead of the scope.
    pub at: &'a Builder,
    pub life: &'a Life,
}

/// Whether an item is a variable or a section of one, and no member.
pub fn names_variable(source: &table::Item) -> bool {
    let mut depth = 0;
    let outside_brackets = source.text.chars().filter(|&letter| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        depth == 0 && !")]".contains(letter)
    });
    outside_brackets.collect::<String>().eq_ignore_ascii_case(&source.variable)
}

impl Privatiser<'_> {
    /// Applies the clauses of these constructs, outermost first, and leaves only their `BODY` markers.
    /// With `keeps_results`, outermost loops reduce straight into their variables.
    pub fn loops(&mut self, code: Fragment, constructs: &[Marks], keeps_results: bool) -> Result<(), Diagnostic> {
        let cfg = Cfg::between(code.entry, code.exit);
        let naturals = cfg.loops();
        let mut parallel_scopes: Vec<Scope> = Vec::new();
        for marks in constructs {
            let construct = &self.unit.table.constructs[marks.construct];
            if let (Kind::Loop(clauses), Some(begin), Some(&body)) =
                (&construct.kind, marks.begin, marks.bodies.get(&0))
            {
                let natural =
                    counted::innermost(&naturals, body.block()).filter(|each| !each.blocks.contains(&begin.block()));
                let scope = loop_scope(&cfg, natural, body.block());
                let outermost = !parallel_scopes.iter().any(|outer| outer.has(body.block()));
                let sequential = natural.is_none()
                    || [&clauses.gpu, &clauses.cpu].iter().all(|each| each.mode == Some(LoopMode::Seq));
                let mut nest: Vec<&NaturalLoop> = natural.into_iter().collect();
                nest.extend(
                    marks.bodies.values().skip(1).filter_map(|body| counted::innermost(&naturals, body.block())),
                );
                self.loop_items(marks, &scope, &nest, !sequential, outermost && keeps_results)?;
                do_variables::privatise(marks, &cfg, &naturals);
                let sizes = construct
                    .operands
                    .iter()
                    .enumerate()
                    .filter_map(|(index, operand)| Some((operand.meaning, marks.operands.get(&index)?.operand(2))));
                self.clauses.sizes.insert(marks.construct, sizes.filter(|(_, size)| size.as_int().is_some()).collect());
                parallel_scopes.extend((!sequential).then_some(scope));
            }
            Marks { bodies: Default::default(), ..marks.clone() }.erase();
        }
        if let Some(body) = self.unit.module.function(marker::BODY) {
            markers::touch_no_program_memory(body);
        }
        Ok(())
    }

    /// `nest` are the loops that the construct joins, outermost first.
    fn loop_items(
        &mut self,
        marks: &Marks,
        scope: &Scope,
        nest: &[&NaturalLoop],
        is_parallel: bool,
        is_result: bool,
    ) -> Result<(), Diagnostic> {
        let (unit, Some(begin), Some(&body)) = (self.unit, marks.begin, marks.bodies.get(&0)) else { return Ok(()) };
        let (at, parallel) = (Builder::before(begin), nest.first().copied().filter(|_| is_parallel));
        for (&index, calls) in &marks.items {
            let source = &unit.table.constructs[marks.construct].items[index];
            let item = items::read(unit, self.variables, source, calls)?;
            let is_own_counter = marks.bodies.values().any(|body| body.operand(2) == item.origin.address());
            match source.role {
                Role::Private if is_own_counter || self.is_only_read(scope, &item) => {}
                Role::FirstPrivate if unit.table.constructs[marks.construct].dialect != Dialect::OpenMp => {
                    let life = self.iteration(marks, scope, nest, &item);
                    let holder = Holder { marks, scope, at: &at, life: &life };
                    let private = self.copy(&holder, Some(index), source, &item)?.0;
                    Builder::after(body).call(unit.module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[private]);
                }
                Role::Private => {
                    let life = match parallel {
                        Some(_) => self.iteration(marks, scope, nest, &item),
                        None => {
                            let exit = nest.first().and_then(|natural| sole_exit(natural));
                            let start = Builder::after(begin).freeze(Value::null());
                            Life {
                                start,
                                ends: exit.map(|exit| place_before(exit.first_non_phi())).into_iter().collect(),
                            }
                        }
                    };
                    // Each joined loop that holds all the uses has the copy for its own, as `auto` must see.
                    let own_body = marks.bodies.values().copied().rfind(|each| each.block() == life.start.block());
                    let body = own_body.unwrap_or(body);
                    let private =
                        self.copy(&Holder { marks, scope, at: &at, life: &life }, Some(index), source, &item)?.0;
                    let start = if parallel.is_some() { Builder::after(body) } else { Builder::before(begin) };
                    start.call(unit.module.intrinsic("llvm.lifetime.start", &[Type::ptr()]), &[private]);
                    parallel.inspect(|_| self.leave_unset(&start, private, source, &item));
                }
                Role::Reduction(op) => {
                    self.clauses.results.extend(is_result.then_some(item.origin));
                    if let Some(natural) = parallel {
                        let exit = sole_exit(natural).filter(|_| !is_result);
                        let life = self.iteration(marks, scope, nest, &item);
                        self.reduction(&Holder { marks, scope, at: &at, life: &life }, (source, op), &item, exit)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// An iteration does not get a scalar's value from the one before. The checker looks for uses of what it gets.
    pub fn leave_unset(&self, start: &Builder, private: Value, source: &table::Item, item: &Item) {
        let is_checked = self.unit.options.contains(UnitOptions::SANITIZE);
        let is_element = is_checked && source.text.ends_with(']') && !source.text.contains(':');
        let ty = match item.ty.shape() {
            Shape::Pointer(element) | Shape::Array { element, .. } if is_element => element,
            Shape::Number(..) => item.ty,
            _ if source.text.eq_ignore_ascii_case(&source.variable) => item.ty,
            _ => return,
        };
        if is_checked {
            return unset::fill(self.unit, start, private, ty, &source.text);
        }
        if let (Shape::Number(..), Some([leaf])) = (ty.shape(), reduction::leaves(ty, 0).as_deref()) {
            start.store(leaf.ty.undef(), private);
        }
    }

    /// Whether an item is a member or a section of one. That of `this` may have a plain name.
    pub fn is_member(&self, source: &table::Item, item: &Item) -> bool {
        let is_element = matches!(item.extent, Extent::Bytes(_)) && source.text.ends_with(']');
        let is_unnamed = || self.variables.at(self.unit.module, item.origin.address()).is_none();
        !names_variable(source) || !self.unit.is_fortran() && !is_element && is_unnamed()
    }

    /// One iteration of the innermost of the joined loops that holds every use of an item.
    fn iteration(&self, marks: &Marks, scope: &Scope, nest: &[&NaturalLoop], item: &Item) -> Life {
        let references = references::collect(self.unit, self.variables, scope);
        let own = references.iter().filter(|each| each.origin.address() == item.origin.address());
        // Addresses are worked out in the header, and count only where they are used.
        let (mut users, mut pending) = (Vec::new(), own.map(|each| each.value).collect::<Vec<_>>());
        while let Some(address) = pending.pop() {
            for user in address.users().into_iter().filter(|&user| scope.holds(user)) {
                let only_computes = user.is_gep() || user.is_cast() || user.is(Opcode::LLVMInsertValue);
                if only_computes { &mut pending } else { &mut users }.push(user);
            }
        }
        let holds_all = |(natural, _): &(&&NaturalLoop, &Value)| {
            let is_outside = |block: Block| nest[0].blocks.contains(&block) && !natural.blocks.contains(&block);
            !users.iter().any(|user| is_outside(user.block()) || user.block() == natural.header)
        };
        match nest.iter().zip(marks.bodies.values()).rev().find(holds_all) {
            Some((natural, &body)) => Life {
                start: Builder::after(body).freeze(Value::null()),
                ends: natural.latches.iter().map(|latch| place_before(latch.terminator())).collect(),
            },
            None => Life {
                start: place_before(
                    scope.blocks[0]
                        .predecessors()
                        .into_iter()
                        .find(|&it| !scope.has(it))
                        .map_or(item.place, Block::terminator),
                ),
                ends: Vec::new(),
            },
        }
    }

    /// Whether a scalar is never set in a scope, like an outer loop's variable. A private copy would have no value,
    /// so `private` can only mean the one that it has.
    pub fn is_only_read(&self, scope: &Scope, item: &Item) -> bool {
        let (Origin::Direct(address), false) = (item.origin, scope.blocks.is_empty()) else { return false };
        let is_counter_copy = address.is_alloca() && item.ty.0.is_none() && address.allocated_type().is_int();
        let is_scalar = self.variables.at(self.unit.module, address).is_some_and(|variable| {
            variable.address == address && matches!(variable.ty.shape(), Shape::Number(..)) && !address.is_constant()
        });
        let is_direct = |each: &Reference| each.origin.address() != address || each.value == address;
        (is_counter_copy || is_scalar)
            && references::collect(self.unit, self.variables, scope).iter().all(is_direct)
            && {
                let uses = Uses::of(address);
                !uses.writes.iter().chain(&uses.escapes).any(|&user| scope.holds(user))
            }
    }

    /// Gives a scope storage of its own for an item's data. Returns it, the original's first byte and the size.
    pub fn private(&mut self, holder: &Holder, source: &table::Item, item: &Item) -> Result<Copy, Diagnostic> {
        let (first, bytes) = self.extent(holder.at, source, item)?;
        let private = storage(holder.at, bytes);
        self.redirect(holder, source, item, (first, bytes), private)?;
        Ok((private, first, bytes))
    }

    /// With `exit`, a scalar is reduced into a temporary and combined there, so that it can stay in a register.
    pub fn reduction(
        &mut self,
        holder: &Holder,
        (source, op): (&table::Item, ReductionOp),
        item: &Item,
        exit: Option<Block>,
    ) -> Result<(), Diagnostic> {
        let (construct, scope, at) = (holder.marks.construct, holder.scope, holder.at);
        let extent = self.extent(at, source, item)?;
        let target = self.stand_in_if_absent(scope, source, item).map_or(extent, |target| (target, extent.1));
        let accumulator = self.accumulator(construct, scope, at, (source, op), (item, target), exit)?;
        self.redirect(holder, source, item, extent, accumulator.private)
    }

    /// For an optional scalar, a variable that is the argument or else a local. The scope can still ask for the former.
    fn stand_in_if_absent(&mut self, scope: &Scope, source: &table::Item, item: &Item) -> Option<Value> {
        let address = item.origin.address();
        let variable = self.variables.at(self.unit.module, address).filter(|_| source.is_optional)?;
        let (Shape::Number(_, bytes), true) = (variable.ty.shape(), address.is_argument()) else { return None };
        let host = Builder::before(self.region?.0);
        let is_present = host.is_nonzero(address);
        for test in address.users().into_iter().filter(|&user| scope.holds(user) && is_null_test(user)) {
            let at = Builder::before(test);
            test.replace_operand(address, at.reinterpret(at.zext(is_present, Type::i64()), Type::ptr()));
        }
        let address = host.select(is_present, address, storage(&host, Value::i64(bytes as i64)));
        self.variables.add(Variable { address, ..variable });
        self.clauses.results.push(Origin::Direct(address));
        Some(address)
    }

    /// The accumulator that a construct's loop will have for an item.
    pub fn accumulator(
        &mut self,
        construct: usize,
        scope: &Scope,
        at: &Builder,
        (source, op): (&table::Item, ReductionOp),
        (item, (first, bytes)): (&Item, (Value, Value)),
        exit: Option<Block>,
    ) -> Result<Accumulator, Diagnostic> {
        let module = self.unit.module;
        let element = reduction::element_type(item.ty);
        let leaves = reduction::leaves(element, 0)
            .filter(|leaves| !item.bare_pointer && leaves.iter().all(|leaf| leaf.accepts(op)));
        if item.ty.0.is_none() && !names_variable(source) {
            let message =
                format!("`{}` is no whole component of a plain variable, so it cannot be reduced", source.text);
            return Err(
                Diagnostic::error(source.span.clone(), message).with_help("copy it to a local variable and name that")
            );
        }
        let Some((leaves, element_bytes)) = leaves.zip(element.bytes()) else {
            let spelling = op.spelling(self.unit.table.language);
            return Err(Diagnostic::error(
                source.span.clone(),
                format!("the type of `{}` does not allow a `{spelling}` reduction", source.text),
            ));
        };
        let plan = ir::Reduction { op, name: source.text.clone(), implicit: false };
        let recipe = Recipe { plan, leaves, element_bytes: element_bytes as i64 }.skipping_nan(skips_nan(
            self.variables,
            scope,
            item,
        ));
        let count = at.udiv(bytes, Value::i64(element_bytes as i64));
        let is_register =
            matches!((&recipe.leaves[..], item.ty.shape()), ([leaf], Shape::Number(..)) if !leaf.ty.is_struct());
        let partial =
            exit.filter(|_| is_register && !first.calls(ACCUMULATOR)).map(|exit| (exit, at.local(recipe.leaves[0].ty)));
        if let Some((exit, partial)) = partial {
            recipe.initialise(at, partial, count);
            let (after, leaf) = (Builder::before(exit.first_non_phi()), recipe.leaves[0]);
            recipe.fold(module, &after, leaf, first, after.load(leaf.ty, partial));
        }
        let target = partial.map_or(first, |(_, partial)| partial);
        let accumulator = Accumulator::insert(module, at, target, count, self.clauses.recipes.len(), recipe.clone());
        self.clauses.recipes.push((construct, recipe));
        Ok(accumulator)
    }

    /// The address of an item's first byte, and its size.
    pub fn extent(&self, at: &Builder, source: &table::Item, item: &Item) -> Result<(Value, Value), Diagnostic> {
        if item.bare_pointer {
            return Ok((item.origin.address(), Value::i64(8)));
        }
        let is_whole = source.text.eq_ignore_ascii_case(&source.variable) && item.origin == Origin::Direct(item.base);
        // A size that is known now can go in registers, so a section of a small array gets all of it.
        let is_part =
            source.role == Role::Private && names_variable(source) && item.origin == Origin::Direct(item.base);
        if let Some(bytes) = item.ty.bytes().filter(|&bytes| is_whole || is_part && bytes <= SMALL_ARRAY_BYTES) {
            return Ok((item.base, Value::i64(bytes as i64)));
        }
        let variable = self.variables.at(self.unit.module, item.origin.address());
        let size = |variable| self.variables.size(self.unit.module, &Builder::before(item.place), &variable);
        if let Some(bytes) = variable.filter(|_| is_whole && self.unit.is_fortran()).and_then(size) {
            return Ok((item.base, bytes));
        }
        if let (Shape::Pointer(target), true) = (item.ty.shape(), self.unit.is_fortran())
            && let Shape::Number(_, bytes) = target.shape()
        {
            return Ok((item.base, Value::i64(bytes as i64)));
        }
        let refusal = || {
            Diagnostic::error(
                source.span.clone(),
                format!("`{}` has rows behind pointers, so it cannot have private copies", source.text),
            )
        };
        // Where the item's descriptor was made, which may be on the host.
        let there = Builder::before(item.place);
        let (start, bytes) = match item.extent {
            Extent::Descriptor(handle) if item.origin == Origin::Held(handle) => {
                items::described_span(&there, item.base, handle, item.ty.rank())
            }
            _ => items::span(self.unit, &there, item.base, &item.extent).ok_or_else(refusal)?,
        };
        let starts_at_base = source.text.eq_ignore_ascii_case(&source.variable) && item.ty.is_allocatable_array();
        Ok((if starts_at_base { item.base } else { at.offset(item.base, start) }, bytes))
    }
}

/// An instruction that only keeps a place.
pub fn place_before(instruction: Value) -> Value {
    Builder::before(instruction).freeze(Value::null())
}

/// Whether a scope changes an item by nothing but `fmax` or `fmin`.
fn skips_nan(variables: &Variables, scope: &Scope, item: &Item) -> bool {
    let Origin::Direct(address) = item.origin else { return false };
    let uses = Uses::of(address);
    let steps = dependents(scope, uses.reads.iter().copied().filter(|&read| scope.holds(read)));
    let is_step =
        |store: Value| steps.contains(&store.operand(0)) || variables.witnesses.contains_key(&store.operand(1));
    let is_harmless = |&user: &Value| !scope.holds(user) || user.is_store() && is_step(user);
    uses.writes.iter().chain(&uses.escapes).all(is_harmless) && reduction::steps_skip_nan(&steps)
}

/// The block that the header's test leaves to, if nothing else leads there.
fn sole_exit(natural: &NaturalLoop) -> Option<Block> {
    natural
        .header
        .successors()
        .into_iter()
        .find(|block| !natural.blocks.contains(block))
        .filter(|exit| exit.predecessors().len() == 1)
}
