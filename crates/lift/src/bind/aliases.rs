//! What variables and clauses say of the data behind a construct's pointers.

use super::{Binder, Pointer};
use crate::accesses::alias::Aliases;
use crate::accesses::bounds::{self, Inferred, Ranges};
use crate::accesses::region::Region;
use crate::code::hoist::Hoister;
use crate::code::markers::Scope;
use crate::code::memory::{base_of, or_zeros};
use crate::code::model::{Body, Clause, Extent, Input, Owner, Ownership};
use crate::source::items;
use crate::source::variables::{Origin, Variable, sole_store};
use gangway_abi::UnitOptions;
use gangway_abi::data::{Action, flag};
use gangway_directives::Dialect;
use gangway_llvm::{Cfg, Value};

const EVERYWHERE: i64 = 1 << 62;

impl Pointer {
    pub(super) fn owner(&self) -> Option<Owner> {
        let (variable, address) = (self.variable.as_ref()?, self.origin.address());
        let holds_argument = || sole_store(address).is_some_and(|store| store.operand(0).is_argument());
        let (address, kind) = match (self.origin, base_of(address)) {
            (Origin::Direct(_), whole) if whole.is_alloca() || whole.is_global_variable() => {
                (whole, Ownership::Storage)
            }
            (Origin::Held(_), _) if variable.ty.is_restrict() => (address, Ownership::Restricted),
            (Origin::Held(_), _) if self.descriptor.is_none() && holds_argument() => (address, Ownership::Parameter),
            _ => (address, Ownership::Unknown),
        };
        Some(Owner { address, kind })
    }
}

impl Binder<'_> {
    /// The section that the construct touches behind a pointer of unknown extent. OpenMP maps nothing for one, unless
    /// clauses pass through it, or the program asks for unified memory, which a driver may lack.
    pub(super) fn infer_bounds(&self, body: &Body, variable: &Variable, call: Value) -> Option<Inferred> {
        let leads_to_mapped = self.is_passed_through(&variable.name, variable.ty);
        (self.dialect() != Dialect::OpenMp || leads_to_mapped || self.unit.options.contains(UnitOptions::UNIFIED))
            .then_some(())?;
        self.with_ranges(body, |ranges| bounds::infer(ranges, call, variable, leads_to_mapped))
    }

    /// Whether the host has the value of an input that the construct will see.
    pub(super) fn is_current(&self, input: &Input) -> bool {
        let scalar = self.scalars.iter().find(|scalar| scalar.value == input.value);
        let address = scalar.map(|scalar| scalar.variable.address).or(input.object);
        address.and_then(|address| self.visible.actions.get(&address)).is_none_or(|&it| it == Action::CopyIn)
    }

    /// Lends what works out, on entry, the bytes that the construct touches.
    pub(super) fn with_ranges<T>(&self, body: &Body, work: impl FnOnce(&Ranges) -> T) -> T {
        let is_current = |input: &Input| self.is_current(input);
        let (hoister, aliases) =
            (Hoister::for_body(self.unit.module, body), Aliases { unit: self.unit, body: Some(body) });
        let region = Region::new(aliases, &hoister, Scope::reached(body.function.entry(), &[]));
        let (at, reduced_bytes) = (&self.before_entry(), &self.reduced_bytes[..]);
        work(&Ranges { region: &region, body, at, is_current: &is_current, reduced_bytes })
    }

    /// Notes how far the data of an input reaches, where a clause of the construct or of one around it says so.
    pub(super) fn note_reach(&self, body: &mut Body, index: usize, pointer: &Pointer, is_tally: bool) {
        let address = pointer.origin.address();
        let is_sized = |clause: &&Clause| match clause.extent {
            Extent::Bytes(_) => {
                clause.base == pointer.host
                    && clause.flags & flag::BARE_POINTER == 0
                    && clause.action != Action::Translate
            }
            Extent::Ranges(_) => true,
            Extent::Descriptor(_) => false,
        };
        let reach = match self.named.get(&address).map(|&index| &self.directive.clauses[index]).filter(is_sized) {
            Some(clause) => self.span(clause.base, &clause.extent),
            None => self.visible.sections.contains_key(&address).then(|| self.visible_reach(pointer.host)).flatten(),
        };
        // A launch narrows what nothing here bounds.
        let of_tally = || self.described_reach(pointer).unwrap_or([-EVERYWHERE, EVERYWHERE].map(Value::i64));
        if let Some(reach) = reach.or_else(|| is_tally.then(of_tally)) {
            body.inputs[index].reach = Some([0, 1].map(|end| body.inputs.len() + end));
            body.inputs.extend(reach.map(Input::of));
        }
    }

    /// That of a whole Fortran array.
    fn described_reach(&self, pointer: &Pointer) -> Option<[Value; 2]> {
        let (at, ty) = (self.before_entry(), pointer.variable.as_ref().filter(|_| self.unit.is_fortran())?.ty);
        let (low, bytes) = match self.extent_of(pointer) {
            (base, Some(Extent::Bytes(bytes))) => (at.distance(base, pointer.host), bytes),
            (_, Some(Extent::Descriptor(descriptor))) if ty.rank() > 0 => {
                items::described_span(&at, pointer.host, or_zeros(self.unit.module, &at, descriptor), ty.rank())
            }
            _ => return None,
        };
        Some([low, at.add(low, bytes)])
    }

    /// Pointers may have been swapped since the data construct began, so its sections are told apart at run time.
    fn visible_reach(&self, host: Value) -> Option<[Value; 2]> {
        let at = self.before_entry();
        let in_order = self.directive.begin.block().function().instructions();
        let mut sections: Vec<&(Value, Extent)> = self.visible.sections.values().collect();
        sections.sort_by_cached_key(|(base, _)| in_order.iter().position(|each| each == base));
        let spans: Vec<(Value, [Value; 2])> = sections
            .into_iter()
            .map(|(base, extent)| Some((*base, self.span(*base, extent)?)))
            .collect::<Option<_>>()?;
        // Several sections may start from one address, so the reach is the hull of those that do.
        let (mut low, mut high) = (Value::i64(EVERYWHERE), Value::i64(-EVERYWHERE));
        for (base, [first, end]) in spans {
            let is_this = at.eq(base, host);
            low = at.select(at.and(is_this, at.slt(first, low)), first, low);
            high = at.select(is_this, at.smax(end, high), high);
        }
        let is_unknown = at.sgt(low, high);
        Some([at.select(is_unknown, high, low), at.select(is_unknown, low, high)])
    }

    /// The offsets of an extent's first byte and of the one after its last, if they are known on entry.
    pub(super) fn span(&self, base: Value, extent: &Extent) -> Option<[Value; 2]> {
        let (begin, at) = (self.directive.begin, self.before_entry());
        // Of a section with rows behind pointers, only the table is at `base`.
        let extent = &match extent {
            Extent::Ranges(ranges) if let Some(last) = ranges.iter().position(|range| !range[3].is_zero()) => {
                let direct = |&[lower, count, stride, _]: &[Value; 4]| [lower, count, stride, Value::i64(0)];
                Extent::Ranges(ranges[..=last].iter().map(direct).collect())
            }
            other => other.clone(),
        };
        let parts = match extent {
            Extent::Bytes(bytes) => std::slice::from_ref(bytes),
            Extent::Ranges(ranges) => ranges.as_flattened(),
            Extent::Descriptor(_) => return None,
        };
        let is_available = |&part: &Value| self.host_cfg().is_available(part, begin);
        let (low, bytes) =
            parts.iter().chain([&base]).all(is_available).then(|| items::span(self.unit, &at, base, extent))??;
        Some([low, at.add(low, bytes)])
    }

    fn host_cfg(&self) -> &Cfg {
        self.cfg.get_or_init(|| Cfg::new(self.directive.begin.block().function()))
    }
}
