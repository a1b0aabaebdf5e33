//! Deep copy: the data that the elements of a variable own, at any depth, as pieces of their own.

mod derived_type;
mod owned;

use super::descriptor::Descriptor;
use super::{Mapper, Piece, Section};
use crate::error::{Result, bail, text};
use crate::heap;
use crate::registry::records;
use derived_type::Component;
pub use derived_type::DerivedTypes;
use gangway_abi::data::{Action, Item, flag};
use gangway_abi::deep::{self, Contents, DeepClause, DefaultMapper, Holder, Part};
use std::cell::RefCell;
use std::collections::HashSet;

/// The modifiers of a clause that hold for all that its variable owns.
const INHERITED: u32 = flag::IMPLICIT
    | flag::ALWAYS_IN
    | flag::ALWAYS_OUT
    | flag::FINALIZE
    | flag::IF_PRESENT
    | flag::FORTRAN
    | flag::OPENMP;

/// The elements of a piece with [`flag::DEEP`].
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// See [`DeepClause::defaults`] and [`DeepClause::follows_pointers`].
    defaults: &'static [DefaultMapper],
    follows_pointers: bool,
    ty: Type,
    mapper: Option<deep::Mapper>,
}

#[derive(Clone, Copy, Debug)]
enum Type {
    Class(&'static Contents),
    /// The address of Flang's description.
    Derived(usize),
}

impl Elements {
    /// `None` for a Fortran item that is of no derived type.
    ///
    /// # Safety
    /// The item must have [`flag::DEEP`], and be as [`Item`] describes.
    pub unsafe fn of(item: &Item) -> Option<Self> {
        // SAFETY: the flag says what the clause is, and a Fortran item's shape is a descriptor.
        unsafe {
            let clause: &DeepClause = &*item.clause.cast();
            let ty = match clause.contents.as_ref() {
                Some(contents) => Type::Class(contents),
                None if item.shape.is_null() => return None,
                None => Type::Derived(Descriptor::at(item.shape as usize).derived_type()?),
            };
            let defaults = records(clause.defaults, clause.default_count.into());
            Some(Self { defaults, follows_pointers: clause.follows_pointers != 0, ty, mapper: clause.mapper })
        }
    }

    /// The object of which a section is the one base, if its class is known.
    fn complete_object(self, base: Section) -> Option<(Section, Self)> {
        const OFFSET_TO_TOP: usize = 2 * size_of::<usize>();
        let Type::Class(contents) = self.ty else { return None };
        (contents.class_count > 0 && base.start != 0 && base.range().len() == contents.bytes as usize).then_some(())?;
        let start = base.start.wrapping_add(word_at(word_at(base.start) - OFFSET_TO_TOP));
        // SAFETY: the record has that many classes, each with its own record.
        let contents: &'static Contents = unsafe {
            let classes = records(contents.classes, contents.class_count);
            &*classes.iter().find(|class| class.virtual_table as usize == word_at(start))?.contents
        };
        Some((Section::contiguous(start, contents.bytes as usize), Self { ty: Type::Class(contents), ..self }))
    }

    /// Whether a section is the one base of an object of another class than its own. A kernel's file knows the sizes of
    /// only the classes that it constructs.
    fn is_part_of_unknown(self, base: Section) -> bool {
        let Type::Class(contents) = self.ty else { return false };
        if contents.class_name.is_null() || base.start == 0 || base.range().len() != contents.bytes as usize {
            return false;
        }
        // The word ahead of a virtual table's functions leads to the `type_info`, whose second is the mangled name.
        let type_info = word_at(word_at(base.start) - size_of::<usize>());
        let name = || text(word_at(type_info + size_of::<usize>()) as *const _);
        self.complete_object(base).is_none() && (type_info == 0 || plain_name(&name()) != text(contents.class_name))
    }

    /// Those of a descriptor, with no mappers.
    pub(super) fn with_allocatables(descriptor: Descriptor) -> Option<Self> {
        let ty = Type::Derived(descriptor.derived_type()?);
        Some(Self { defaults: &[], follows_pointers: false, ty, mapper: None })
    }
}

thread_local!(static MAPPED_MEMBERS: RefCell<Vec<Piece>> = const { RefCell::new(Vec::new()) });

/// Takes the pieces that a mapper's function gives.
pub fn receive_members(pieces: Vec<Piece>) {
    MAPPED_MEMBERS.with_borrow_mut(|members| members.extend(pieces));
}

struct Walk<'a> {
    pieces: &'a mut Vec<Piece>,
    /// Those with elements that are still to be looked into.
    pending: Vec<Piece>,
    /// The pointers and descriptors whose data a clause names itself.
    stated: HashSet<usize>,
    /// Those of them whose clause the compiler has added, and which has no walk of its own.
    implied: HashSet<usize>,
    /// The addresses and types that have been looked into, and for which action. Pointers may form a cycle.
    visited: HashSet<(usize, usize, usize, Action)>,
    derived_types: DerivedTypes,
    /// The directive makes device copies.
    is_entry: bool,
    /// The elements were on the device before the construct, so their plain pointers are the program's to set there.
    keeps_pointers: bool,
}

impl Mapper<'_> {
    /// Replaces each piece with [`flag::DEEP`] by what its elements own.
    pub fn expand_owned(&mut self, pieces: &mut Vec<Piece>, is_entry: bool) -> Result {
        if !pieces.iter().any(|piece| piece.has(flag::DEEP)) {
            return Ok(());
        }
        let pending = pieces.extract_if(.., |piece| piece.has(flag::DEEP)).collect();
        let stated = pieces.iter().filter(|piece| names_target(piece)).map(|piece| piece.handle).collect();
        let implied =
            pieces.iter().filter(|it| names_target(it) && it.has(flag::IMPLICIT)).map(|it| it.handle).collect();
        let (visited, derived_types) = Default::default();
        let mut walk =
            Walk { pieces, pending, stated, implied, visited, derived_types, is_entry, keeps_pointers: false };
        while let Some(piece) = walk.pending.pop() {
            walk.keeps_pointers = piece.has(flag::IMPLICIT) && self.table().at(piece.section.start).is_some();
            // Kernels follow the pointers in managed memory as they are.
            let is_skipped = self.shares_memory()
                || heap::is_shared(piece.section.start)
                || self.is_device_data(piece.section.start)
                || self.is_attached(&piece);
            if let Some(elements) =
                piece.elements.filter(|_| !(is_skipped || piece.section.is_open || piece.holds_rows))
            {
                self.ready_for_host(piece.section.range(), false)?;
                if is_entry
                    && piece.has(flag::IMPLICIT)
                    && !walk.keeps_pointers
                    && elements.is_part_of_unknown(piece.section.clone())
                {
                    bail!(
                        "the class of `{}` is constructed only in another file, so its size is not known here; put the object on the device there, with `enter data copyin`",
                        piece.name().trim_end_matches(".*")
                    );
                }
                match elements.complete_object(piece.section.clone()).filter(|(whole, _)| *whole != piece.section) {
                    Some((whole, elements)) => walk.add(owned(&piece, 0, whole), Some(elements), true, false),
                    None => walk.look_into(&piece, elements)?,
                }
            }
        }
        Ok(())
    }

    /// Whoever attached the members of an array has mapped them, and a walk that no clause asks for would slow down
    /// every launch.
    fn is_attached(&self, piece: &Piece) -> bool {
        let Some(Elements { ty: Type::Class(contents), .. }) = piece.elements else { return false };
        // SAFETY: the record has that many parts.
        let parts = unsafe { records(contents.parts, contents.part_count) };
        let has_only_pointers = || parts.iter().all(|part| part.holder == Holder::Pointer);
        piece.has(flag::IMPLICIT)
            && piece.section.named_bytes() > contents.bytes as usize
            && (self.table().attached_in(piece.section.range()).next().is_some()
                || has_only_pointers() && self.table().at(piece.section.start).is_some())
    }
}

/// `Circle` for `N6shapes6CircleIdEE`.
fn plain_name(mangled: &str) -> &str {
    let (mut rest, mut name) = (mangled.trim_start_matches(|letter: char| !letter.is_ascii_digit()), "");
    loop {
        let digits = rest.len() - rest.trim_start_matches(|letter: char| letter.is_ascii_digit()).len();
        let Some(next) = rest[..digits].parse().ok().and_then(|length| rest[digits..].split_at_checked(length)) else {
            return name;
        };
        (name, rest) = next;
    }
}

fn names_target(piece: &Piece) -> bool {
    piece.handle != 0 && !matches!(piece.action, Action::Attach | Action::Detach)
}

fn word_at(address: usize) -> usize {
    // SAFETY: the walk follows the type of data that the program named, which has a pointer or a count here.
    unsafe { (address as *const usize).read_unaligned() }
}

impl Walk<'_> {
    fn look_into(&mut self, owner: &Piece, elements: Elements) -> Result {
        let (bytes, identity) = match elements.ty {
            Type::Class(contents) => (contents.bytes as usize, std::ptr::from_ref(contents) as usize),
            Type::Derived(description) => (self.derived_types.get(description).bytes, description),
        };
        let identity = elements.mapper.map_or(identity, |mapper| mapper as usize);
        if bytes == 0 || !self.visited.insert((owner.section.start, owner.section.end, identity, owner.action)) {
            return Ok(());
        }
        owner.section.for_each_span(0, &mut |span| {
            for row in span.each_row() {
                (0..row.bytes / bytes).for_each(|index| self.element(owner, elements, row.host + index * bytes));
            }
            Ok(())
        })
    }

    fn element(&mut self, owner: &Piece, elements: Elements, address: usize) {
        match (elements.mapper, elements.ty) {
            (Some(mapper), _) => self.ask_mapper(owner, mapper, address),
            (None, Type::Class(contents)) => {
                // SAFETY: the record has that many parts.
                for part in unsafe { records(contents.parts, contents.part_count) } {
                    self.member(owner, elements, part, address + part.offset as usize);
                }
            }
            (None, Type::Derived(description)) => {
                for component in &self.derived_types.get(description).components {
                    self.component(owner, elements, component, address + component.offset);
                }
            }
        }
    }

    fn ask_mapper(&mut self, owner: &Piece, mapper: deep::Mapper, address: usize) {
        // SAFETY: the mapper is for the type of the element.
        unsafe { mapper(address as *mut u8) };
        for mut piece in MAPPED_MEMBERS.take() {
            let Some(action) = piece.action.within(owner.action) else { continue };
            piece.action = if action == Action::Present && !self.is_entry { Action::Delete } else { action };
            piece.flags |= owner.flags & INHERITED | flag::OWNED;
            piece.item = None;
            if piece.has(flag::DEEP) {
                self.pending.push(piece);
            } else {
                self.stated.extend(names_target(&piece).then_some(piece.handle));
                self.push(piece);
            }
        }
    }

    fn member(&mut self, owner: &Piece, outer: Elements, part: &Part, address: usize) {
        // SAFETY: every part has the record of its elements.
        let contents: &'static Contents = unsafe { &*part.element };
        let elements = Elements { ty: Type::Class(contents), mapper: contents.mapper, ..outer };
        let stride = contents.bytes as usize;
        let base = (part.holder == Holder::Pointer).then(|| Section::contiguous(word_at(address), stride));
        if let Some((whole, elements)) = base.and_then(|base| elements.complete_object(base)) {
            let piece = Piece { base: word_at(address), ..owned(owner, address, whole) };
            return self.add(piece, Some(elements), true, part.is_read_only != 0);
        }
        let bytes = match part.holder {
            Holder::Inline => {
                return (0..part.length as usize).for_each(|it| self.element(owner, elements, address + it * stride));
            }
            Holder::Vector => word_at(address + deep::vector_end(part.length) as usize).wrapping_sub(word_at(address)),
            Holder::Counted => word_at(address.wrapping_add_signed(part.length as isize)).saturating_mul(stride),
            Holder::Fixed => part.length as usize * stride,
            Holder::Pointer if self.keeps_pointers => return,
            Holder::Pointer => 0,
        };
        let mut piece = owned(owner, address, Section::contiguous(word_at(address), bytes));
        piece.vector_step = if part.holder == Holder::Vector { part.length as u8 } else { 0 };
        piece.action = match owner.action {
            Action::UpdateSelf | Action::UpdateDevice => owner.action,
            _ if part.holder == Holder::Pointer => {
                if self.is_entry {
                    Action::Attach
                } else {
                    Action::Detach
                }
            }
            action => action,
        };
        if part.holder == Holder::Pointer {
            piece.flags |= flag::IF_PRESENT | if part.is_read_only == 0 { flag::WRITTEN } else { 0 };
        }
        let has_contents = contents.part_count > 0;
        let elements = (has_contents || elements.mapper.is_some()).then_some(elements);
        self.add(piece, elements, has_contents, part.is_read_only != 0);
    }

    fn component(&mut self, owner: &Piece, outer: Elements, component: &Component, address: usize) {
        if let Some((count, description)) = component.inline {
            let (Some(elements), stride) =
                (self.derived(outer, description), self.derived_types.get(description).bytes)
            else {
                return;
            };
            return (0..count).for_each(|index| self.element(owner, elements, address + index * stride));
        }
        // SAFETY: the type has a descriptor here.
        let descriptor = unsafe { Descriptor::at(address) };
        let is_followed = !component.is_pointer || outer.follows_pointers;
        let Some(section) = is_followed.then(|| descriptor.section()).flatten() else { return };
        let mut piece = owned(owner, address, section);
        (piece.base, piece.device) = (descriptor.base(), descriptor.base());
        piece.flags |= flag::DESCRIPTOR_HANDLE;
        let description = descriptor.derived_type().filter(|_| piece.base != 0);
        let has_contents = description.is_some_and(|it| self.derived_types.has_descriptors(it));
        let elements = description.and_then(|description| self.derived(outer, description));
        self.add(piece, elements, has_contents, false);
    }

    /// `None` if there is nothing to find in elements of that type.
    fn derived(&mut self, outer: Elements, description: usize) -> Option<Elements> {
        let ty = self.derived_types.get(description);
        let mapper = outer.defaults.iter().find(|it| crate::error::text(it.type_name) == ty.name).map(|it| it.mapper);
        (mapper.is_some() || !ty.components.is_empty()).then_some(Elements {
            ty: Type::Derived(description),
            mapper,
            ..outer
        })
    }

    fn add(&mut self, mut piece: Piece, elements: Option<Elements>, has_contents: bool, is_read_only: bool) {
        // A stated clause has a walk of its own, but one that the compiler added has not.
        let is_stated = self.stated.contains(&piece.handle);
        if piece.base == 0 || is_stated && !piece.has(flag::IMPLICIT) && !self.implied.contains(&piece.handle) {
            return;
        }
        if elements.is_some() && !piece.section.is_empty() {
            self.pending.push(Piece { elements, ..piece.clone() });
        }
        // Elements that hold descriptors or containers are no objects without them.
        piece.action = match piece.action {
            Action::Copy if is_read_only => Action::CopyIn,
            Action::CopyOut if has_contents && self.is_entry => Action::Copy,
            Action::Create if has_contents => Action::CopyIn,
            action => action,
        };
        if !is_stated && self.visited.insert((piece.handle, piece.base, 0, piece.action)) {
            self.push(piece);
        }
    }

    fn push(&mut self, mut piece: Piece) {
        piece.flags &= !(if piece.copies_in() { 0 } else { flag::ALWAYS_IN });
        piece.flags &= !(if piece.copies_out() { 0 } else { flag::ALWAYS_OUT });
        self.pieces.push(piece);
    }
}

fn owned(owner: &Piece, handle: usize, section: Section) -> Piece {
    Piece { text: owner.text, handle, ..Piece::new(owner.action, owner.flags & INHERITED | flag::OWNED, section) }
}
