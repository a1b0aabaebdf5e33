//! What a `private` or `firstprivate` copy is, by the rules of its language.

use super::{Copy, Holder, Privatiser, place_before};
use crate::code::memory::{Uses, base_of, storage};
use crate::code::model::Extent;
use crate::code::reduction::element_type;
use crate::code::shape::{Shape, Ty};
use crate::source::items::Item;
use crate::source::objects::Object;
use crate::source::ownership::{Allocation, Layout, Part};
use crate::source::references::{descriptor_type, handle_bytes};
use crate::source::variables::{Origin, Variable};
use gangway_directives::{Diagnostic, Dialect, Language};
use gangway_front::table::{self, Kind, Role};
use gangway_llvm::{Builder, Type, Value};

impl Privatiser<'_> {
    /// `index` is the item's, if a clause names it. Gives the copy, and whether it starts from the item's own bytes.
    pub fn copy(
        &mut self,
        holder: &Holder,
        index: Option<usize>,
        source: &table::Item,
        item: &Item,
    ) -> Result<(Value, bool), Diagnostic> {
        let (unit, start) = (self.unit, Builder::before(holder.life.start));
        let dialect = unit.table.constructs[holder.marks.construct].dialect;
        let is_on_loop = matches!(unit.table.constructs[holder.marks.construct].kind, Kind::Loop(_));
        let copies_values = source.role == Role::FirstPrivate;
        let layout = self.layout(holder, index, source, item)?;
        if let Some(variable) = self.whole_handle(source, item).filter(|_| !(source.is_pointer && copies_values)) {
            let (private, _) = self.own_descriptor(holder, &variable);
            self.defer_handle(holder, source, (private, &variable), layout);
            return Ok((private, false));
        }
        if let Some(variable) = self.whole_handle(source, item).filter(|_| dialect == Dialect::OpenMp || is_on_loop) {
            // A copy of a pointer has the same target.
            let (private, bytes) = self.own_descriptor(holder, &variable);
            start.copy_bytes(private, variable.address, Value::i64(bytes as i64), 8);
            return Ok((private, false));
        }
        let is_scalar_handle = matches!(item.ty.shape(), Shape::Pointer(_) | Shape::Descriptor { rank: 0, .. });
        if let Origin::Held(address) = item.origin
            && (item.ty.is_allocatable_array() || unit.is_fortran() && source.text.contains('%') && is_scalar_handle)
            && !source.text.ends_with(')')
        {
            let component = Variable { address, name: source.text.clone(), ty: item.ty };
            let bytes = Value::i64(handle_bytes(unit, &component).unwrap_or(0) as i64);
            let (private, member) =
                (storage(holder.at, bytes), Item { origin: Origin::Direct(address), ..item.clone() });
            self.redirect_member(holder.scope, source, &member, (address, bytes), private)?;
            self.defer_handle(holder, source, (private, &component), layout);
            return Ok((private, false));
        }
        let mut copy = self.private(holder, source, item)?;
        let is_on_construct = matches!(unit.table.constructs[holder.marks.construct].kind, Kind::Compute { .. });
        let is_plain = !layout.owns_storage() && !element_type(item.ty).holds_pointer();
        let is_from_host = copies_values && is_on_construct && is_plain && self.is_member(source, item);
        if is_from_host {
            // An address of its own, so that it is not taken for a part of the parent's device copy.
            let there = Builder::before(item.place);
            let (first, bytes) = self.extent(&there, source, item)?;
            copy.1 = there.freeze(first);
            self.clauses.members.push((source.text.clone(), (copy.1, bytes)));
        }
        Ok((copy.0, self.start(holder, index, source, item, copy)? && !is_from_host))
    }

    /// Makes private storage hold objects of the item's type. Says whether they start from the item's own bytes.
    pub fn start(
        &mut self,
        holder: &Holder,
        index: Option<usize>,
        source: &table::Item,
        item: &Item,
        (private, first, bytes): Copy,
    ) -> Result<bool, Diagnostic> {
        let (unit, start) = (self.unit, Builder::before(holder.life.start));
        let dialect = unit.table.constructs[holder.marks.construct].dialect;
        let copies_values = source.role == Role::FirstPrivate;
        let layout = self.layout(holder, index, source, item)?;
        if dialect == Dialect::OpenMp {
            finalise(holder, source, private, bytes, &layout)?;
        }
        let steps = index.and_then(|index| holder.marks.objects.get(&index)).filter(|_| layout.parts.is_empty());
        let [make, destroy] = [2, 3].map(|step| steps.and_then(|call| call.operand(step).as_function()));
        if let Some(make) = make {
            start.call(make, &[private, first, bytes]);
        } else if copies_values || !unit.is_fortran() && layout.owns_storage() && !layout.is_container() {
            start.copy_bytes(private, first, bytes, 1);
        }
        for (destroy, &end) in destroy.iter().flat_map(|destroy| holder.life.ends.iter().map(move |end| (destroy, end)))
        {
            Builder::before(end).call(*destroy, &[private, Value::null(), bytes]);
        }
        if layout.owns_storage() || !layout.parts.is_empty() && !copies_values {
            let count = holder.at.udiv(bytes, Value::i64(layout.bytes));
            let original = if matches!(item.extent, Extent::Bytes(_)) { item.base } else { first };
            let is_flat = Object::is_flat(count, &layout);
            self.defer(holder, source, (private, original), count, layout);
            return Ok(is_flat);
        }
        // A constructor may follow the original's pointers, which lead to device data only in a mapped object.
        Ok(make.is_none() || !element_type(item.ty).holds_pointer())
    }

    fn layout(
        &self,
        holder: &Holder,
        index: Option<usize>,
        source: &table::Item,
        item: &Item,
    ) -> Result<Layout, Diagnostic> {
        let (unit, copies_values) = (self.unit, source.role == Role::FirstPrivate);
        let dialect = unit.table.constructs[holder.marks.construct].dialect;
        let holds_addresses = item.bare_pointer || !unit.is_fortran() && holds_pointers(item);
        let element = if holds_addresses { Ty(None) } else { element_type(item.ty) };
        let marked = index.map_or(Value::null(), |index| holder.marks.items[&index][0].operand(2));
        let layout = match unit.table.language {
            Language::Fortran => Layout::of_derived_type(unit.module, element, marked),
            // OpenMP says that a private object is constructed, and so a vector is empty.
            Language::Cxx if copies_values || dialect != Dialect::OpenMp => Layout::of_class(element, copies_values),
            _ => Ok(Layout::default()),
        };
        layout.map_err(|reason| {
            let message = format!("`{}` {reason}, so it cannot have private copies", source.text);
            Diagnostic::error(source.span.clone(), message).with_help("declare it inside the loop")
        })
    }

    /// A Fortran allocatable or pointer that the item is all of.
    fn whole_handle(&self, source: &table::Item, item: &Item) -> Option<Variable> {
        let Origin::Held(address) = item.origin else { return None };
        let is_whole = self.unit.is_fortran() && source.text.eq_ignore_ascii_case(&source.variable);
        let variable = self.variables.at(self.unit.module, address).filter(|_| is_whole)?;
        let can_be_reaimed = match variable.ty.shape() {
            Shape::Descriptor { rank, .. } => rank == 0 || source.is_pointer || variable.ty.is_allocatable_array(),
            Shape::Pointer(_) => true,
            _ => false,
        };
        can_be_reaimed.then_some(variable)
    }

    /// Gives the scope a descriptor of its own, and says how large that is.
    fn own_descriptor(&mut self, holder: &Holder, variable: &Variable) -> (Value, u64) {
        let bytes = handle_bytes(self.unit, variable).unwrap_or(0);
        let private = holder.at.local(descriptor_type(variable.address).unwrap_or(Type::i64().array(bytes / 8)));
        crate::source::references::collect(self.unit, self.variables, holder.scope);
        holder.scope.replace_uses(variable.address, private);
        self.variables.declarations.insert(private, holder.at.freeze(Type::i1().undef()));
        self.variables.add(Variable { address: private, ..variable.clone() });
        (private, bytes)
    }

    fn defer_handle(
        &mut self,
        holder: &Holder,
        source: &table::Item,
        (private, variable): (Value, &Variable),
        element: Layout,
    ) {
        let (descriptor_bytes, ty) = (handle_bytes(self.unit, variable).unwrap_or(0), element_type(variable.ty));
        let rank = variable.ty.rank();
        let element_bytes = ty.bytes().filter(|_| matches!(ty.shape(), Shape::Number(..)));
        let element = if source.is_pointer && element.owns_storage() { Layout::default() } else { element };
        let allocation = Allocation {
            rank,
            descriptor_bytes,
            element_bytes,
            element,
            is_pointer: source.is_pointer,
            unallocated: Vec::new(),
        };
        let layout = Layout { bytes: descriptor_bytes as i64, parts: vec![(0, Part::Allocation(allocation))] };
        self.defer(holder, source, (private, variable.address), Value::i64(1), layout);
    }

    fn defer(
        &mut self,
        holder: &Holder,
        source: &table::Item,
        (private, original): (Value, Value),
        count: Value,
        layout: Layout,
    ) {
        let construct = &self.unit.table.constructs[holder.marks.construct];
        let copies_values = source.role == Role::FirstPrivate;
        // The values that a loop's copies start from are the device's.
        let may_ask_host =
            Object::is_flat(count, &layout) && (!copies_values || matches!(construct.kind, Kind::Compute { .. }));
        self.clauses.objects.push(Object {
            text: source.text.clone(),
            private,
            original,
            count,
            layout,
            copies_values,
            may_be_absent: source.is_optional,
            starts_empty: construct.dialect == Dialect::Standard && !copies_values,
            ahead: match holder.marks.begin.filter(|_| !matches!(construct.kind, Kind::Compute { .. })) {
                Some(begin) => Builder::before(begin).freeze(original),
                None => holder.at.freeze(original),
            },
            once: holder.at.freeze(Value::null()),
            life: crate::source::objects::Life {
                start: place_before(holder.life.start),
                ends: holder.life.ends.clone(),
            },
            on_host: self.on_host(holder, original).filter(|_| may_ask_host),
        });
    }

    /// Where the host can read a variable as the holder will find it. Then it need not be on the device.
    fn on_host(&self, holder: &Holder, address: Value) -> Option<Value> {
        let (begin, region) = self.region?;
        let region = region.scope();
        let is_inside = region.holds(address)
            || self.variables.is_declared_in(base_of(address), |block| region.has(block)) == Some(true);
        let uses = Uses::of(base_of(address));
        let calls = uses.escapes.iter().filter(|&&user| user.is_call() && !crate::code::markers::is_marker(user));
        let is_changed = uses.writes.iter().chain(calls).any(|&user| region.holds(user) && !holder.scope.holds(user));
        (!is_inside && !is_changed).then_some(begin)
    }
}

/// Calls the final procedures of a copy and of its components when it ends, as OpenMP asks.
fn finalise(
    holder: &Holder,
    source: &table::Item,
    private: Value,
    bytes: Value,
    layout: &Layout,
) -> Result<(), Diagnostic> {
    let is_one = bytes.as_int() == Some(layout.bytes);
    let Some(calls) = layout.final_calls().filter(|calls| calls.is_empty() || is_one) else {
        let message = format!("device code cannot finalise the private copies of `{}`", source.text);
        return Err(
            Diagnostic::error(source.span.clone(), message).with_help("use a scalar that holds no array of that type")
        );
    };
    for at in holder.life.ends.iter().map(|&end| Builder::before(end)) {
        calls.iter().for_each(|&(offset, procedure)| _ = at.call(procedure, &[at.offset_by(private, offset)]));
    }
    Ok(())
}

/// Whether the elements of a C or C++ array or section are pointers.
fn holds_pointers(item: &Item) -> bool {
    let mut ty = if let Shape::Pointer(element) = item.ty.shape() { element } else { item.ty };
    while let Shape::Array { element, .. } = ty.shape() {
        ty = element;
    }
    matches!(ty.shape(), Shape::Pointer(_))
}
