//! Pointers and descriptors. They go in by value, with a device address in them, and come back if they are assigned.

use super::{Binder, Pointer};
use crate::code::markers::{Fragment, Scope, is_marker};
use crate::code::memory::{Uses, is_block_copy, written_address};
use crate::code::model::{Clause, Extent, Input};
use crate::code::shape::{Shape, descriptor};
use crate::outline::directives::device_address;
use crate::source::references::{self, Reference};
use crate::source::variables::{Origin, Variable};
use crate::span_of;
use gangway_abi::data::{Action, flag};
use gangway_directives::{Diagnostic, Dialect};
use gangway_front::marker;
use gangway_front::table::Compute;
use gangway_llvm::{Builder, Cfg, NaturalLoop, Type, Value};

impl Binder<'_> {
    /// Whether a clause maps a C pointer itself from the device, and a construct assigns it there.
    pub(super) fn is_pointer_result(&self, scope: &Scope, address: Value) -> bool {
        let returns = |&index: &usize| self.directive.clauses[index].returns_pointer();
        self.visible.assigned_pointers.contains(&address)
            || self.named.get(&address).is_some_and(returns)
                && Uses::of(address).writes.iter().any(|&write| scope.holds(write))
    }

    /// Maps a C pointer that another name may reach, like a structure with that one member.
    pub(super) fn share_pointer(&mut self, scope: &Scope, variable: Variable) {
        // Clauses that name the variable mean its target, so this must be another address to them.
        let host = self.before_entry().freeze(variable.address);
        let (origin, address) = (Origin::Direct(host), variable.address);
        let variable = Some(Variable { address: host, ..variable });
        let stand_in = self.stand_in(Pointer { host, origin, variable, descriptor: None, result: false });
        scope.replace_uses(address, stand_in);
    }

    /// Gives the construct's own copy.
    pub(super) fn pass_handle(&mut self, scope: &Scope, inside: &Builder, reference: &Reference, bytes: u64) -> Value {
        let mut words = references::handle_words(self.unit.module, &self.before_entry(), reference.value, bytes);
        self.loads.extend(&words);
        let element = reference.variable.as_ref().and_then(|variable| match variable.ty.shape() {
            Shape::Descriptor { element, .. } | Shape::Array { element, .. } => element.bytes(),
            _ => None,
        });
        for (&word, offset) in words.iter().zip((0..).step_by(8)).skip(1) {
            let likely = element.filter(|_| offset == descriptor::stride(0)).map(|bytes| bytes as i64);
            self.known.insert(word, Input { likely, ..Input::of(word) });
        }
        if !reference.variable.as_ref().is_some_and(|variable| variable.ty.points_to_code()) {
            let descriptor = reference.is_descriptor().then_some(reference.value);
            words[0] = self.stand_in(Pointer {
                host: words[0],
                origin: reference.origin,
                variable: reference.variable.clone(),
                descriptor,
                result: false,
            });
        }
        let copy = references::local_of_words(inside, &words);
        references::substitute(self.unit, scope, inside, reference.value, copy);
        copy
    }

    /// C's pointers are `firstprivate` outside `kernels`, and OpenMP leaves every pointer as it was.
    pub(super) fn may_retarget(&self) -> bool {
        self.dialect() != Dialect::OpenMp && (self.kind == Compute::Kernels || self.unit.is_fortran())
    }

    /// Whether the construct may assign a variable in a way that the host should see. What the iterations of a
    /// `parallel` construct's loops assign is their own.
    pub(super) fn retargets(
        &self,
        fragment: Fragment,
        scope: &Scope,
        reference: &Reference,
    ) -> Result<bool, Diagnostic> {
        let is_own = |it: &&Variable| it.address == reference.value && (it.ty.0.is_none() || it.ty.can_be_retargeted());
        let Some(variable) = reference.variable.as_ref().filter(is_own) else { return Ok(false) };
        let uses = Uses::of(variable.address);
        let may_assign = |call: &Value| {
            let entry = call.callee().and_then(|callee| Some(callee.name().strip_prefix("_FortranA")?.to_owned()));
            let assigns = |entry: String| {
                ["Pointer", "Allocatable", "MoveAlloc"].iter().any(|it| entry.starts_with(it))
                    && !entry.starts_with("PointerIs")
            };
            call.is_call() && !is_marker(*call) && entry.is_none_or(assigns)
                || call.is_store()
                    && !self.unit.is_fortran()
                    && !self.variables.witnesses.contains_key(&call.operand(1))
        };
        let mut writes: Vec<Value> =
            uses.writes.into_iter().chain(uses.escapes.into_iter().filter(may_assign)).collect();
        writes.retain(|&write| scope.holds(write));
        if !writes.is_empty() && self.kind == Compute::Parallel {
            let (cfg, mut bodies) = (Cfg::between(fragment.entry, fragment.exit), scope.instructions());
            bodies.retain(|each| each.calls(marker::BODY));
            // What just one iteration of `do concurrent` assigns is there afterwards.
            let is_own = |write: &Value, natural: &NaturalLoop| {
                natural.blocks.contains(&write.block())
                    && (self.dialect() != Dialect::Standard
                        || !is_block_copy(*write)
                        || natural.latches.iter().all(|&latch| cfg.dominates(write.block(), latch)))
            };
            let is_in_parallel_loop = cfg.loops().into_iter().any(|each| {
                writes.iter().any(|it| is_own(it, &each))
                    && bodies.iter().any(|body| each.blocks.contains(&body.block()))
            });
            if is_in_parallel_loop {
                return Ok(false);
            }
        }
        if writes.is_empty() || !self.unit.is_fortran() {
            return Ok(!writes.is_empty());
        }
        self.keeps_allocation(scope, variable)
    }

    /// False if the construct allocates a Fortran variable and frees it again. Device code cannot free the host's
    /// memory, nor leave the host any.
    fn keeps_allocation(&self, scope: &Scope, variable: &Variable) -> Result<bool, Diagnostic> {
        let (module, own) = (self.unit.module, Origin::Held(variable.address));
        let is_heap = |value: Value| self.variables.descriptor_data(value).is_some_and(|data| data.calls("malloc"));
        let allocates = |each: Value| {
            let name = each.callee()?.name();
            let is_given = || self.variables.handle_origin(module, each.operand(0)) == own;
            match &name[..] {
                "free" => (self.variables.data_origin(module, each.operand(0)) == own).then_some(false),
                _ if !name.starts_with("_Fortran") => {
                    (written_address(each)? == variable.address && is_heap(each.operand(1))).then_some(true)
                }
                _ if name.contains("Deallocate") => is_given().then_some(false),
                _ => (name.contains("Allocate") && is_given()).then_some(true),
            }
        };
        let steps: Vec<(Value, bool)> =
            scope.instructions().into_iter().filter_map(|each| Some((each, allocates(each)?))).collect();
        let (place, verb) = match steps[..] {
            [] => return Ok(true),
            [(first, false), ..] => (first, "deallocate"),
            [.., (last, true)] => (last, "allocate"),
            _ => return Ok(false),
        };
        let message = format!("a compute construct cannot {verb} `{}`, which belongs to the host", variable.name);
        Err(Diagnostic::error(span_of(place, &self.directive.plan.span), message)
            .with_help("move the statement out of the construct, or name the variable in a `private` clause"))
    }

    /// Makes the construct end by storing its copy of a variable where the runtime hands it to the host.
    pub(super) fn return_handle(&mut self, fragment: Fragment, variable: &Variable, copy: Value, bytes: u64) {
        let (module, address) = (self.unit.module, variable.address);
        // Only a derived type's descriptor is sure to go on past its dimensions.
        let bytes = match variable.ty.shape() {
            Shape::Descriptor { element, rank } if !matches!(element.shape(), Shape::Record { .. }) => {
                descriptor::bytes(rank)
            }
            Shape::Pointer(element) if !matches!(element.shape(), Shape::Record { .. }) => {
                bytes.min(descriptor::bytes(0))
            }
            _ => bytes,
        };
        let (action, flags) =
            if self.is_device_address(address) { (Action::Copy, 0) } else { (Action::FirstPrivate, flag::RETARGETED) };
        let mut clause = Clause::implicit(
            variable.name.clone(),
            (action, flags | flag::IMPLICIT),
            address,
            Extent::Bytes(Value::i64(bytes as i64)),
        );
        let target = device_address(module, &self.after_entry(), self.directive.begin, &mut clause, address);
        self.directive.clauses.push(clause);
        let places: Vec<Value> = match self.dialect() {
            Dialect::Standard => {
                Uses::of(copy).writes.into_iter().filter(|&it| is_block_copy(it)).filter_map(Value::next).collect()
            }
            _ => fragment.exit.iter().flat_map(|exit| exit.predecessors()).map(|last| last.terminator()).collect(),
        };
        for place in places {
            let at = Builder::before(place);
            let may_be_absent = self.unit.is_fortran() && address.is_argument();
            at.when(if may_be_absent { at.is_nonzero(target) } else { Value::bool(true) }, || {
                for offset in (0..bytes as i64).step_by(8) {
                    let word = at.load(if offset == 0 { Type::ptr() } else { Type::i64() }, at.offset_by(copy, offset));
                    at.store(word, at.offset_by(target, offset));
                }
            });
        }
    }
}
