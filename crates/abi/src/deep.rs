//! Deep copy: what the elements of an item own, so that the runtime can map that too.

use crate::data::{Action, Clause};
use std::ffi::c_char;

/// The function that a `declare mapper` becomes. It hands the items for one element to [`crate::entry::MAP_MEMBERS`].
pub type Mapper = unsafe extern "C" fn(element: *mut u8);

/// The clause of an item with [`crate::data::flag::DEEP`].
#[repr(C)]
#[derive(Debug)]
pub struct DeepClause {
    pub clause: Clause,
    /// Of a C or C++ element. Null in Fortran, where the item's descriptor leads to Flang's description of the type.
    pub contents: *const Contents,
    /// Takes the place of the elements' own contents.
    pub mapper: Option<Mapper>,
    /// Fortran: the default mappers that are in scope, for components.
    pub defaults: *const DefaultMapper,
    pub default_count: u32,
    /// Fortran: not zero if pointer components are followed like allocatable ones.
    pub follows_pointers: u32,
}

#[repr(C)]
#[derive(Debug)]
pub struct DefaultMapper {
    /// In lower case.
    pub type_name: *const c_char,
    pub mapper: Mapper,
}

/// A C or C++ type. A type that holds itself makes a cycle of these.
#[repr(C)]
#[derive(Debug)]
pub struct Contents {
    pub bytes: u64,
    pub mapper: Option<Mapper>,
    pub parts: *const Part,
    pub part_count: u64,
    /// The classes that an object of this type may turn out to be of, if that matters.
    pub classes: *const Class,
    pub class_count: u64,
    /// Null unless the type has virtual functions. With no namespace or template arguments.
    pub class_name: *const c_char,
}

/// A class with virtual functions.
#[repr(C)]
#[derive(Debug)]
pub struct Class {
    /// The first word of its objects.
    pub virtual_table: *const u8,
    pub contents: *const Contents,
}

/// A member that leads to more elements.
#[repr(C)]
#[derive(Debug)]
pub struct Part {
    pub holder: Holder,
    /// Not zero if the construct only reads those elements.
    pub is_read_only: u32,
    /// Of the pointer, or of the elements themselves.
    pub offset: u64,
    pub length: i64,
    pub element: *const Contents,
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// [`Part::length`] elements lie in the object itself.
    Inline = 0,
    /// Pointers to the first element, past the last one, and past the storage, [`Part::length`] bytes apart. Further
    /// apart than their size, they are those of a `vector<bool>`, whose last word may be in use.
    Vector = 1,
    /// A pointer, with the count of its elements [`Part::length`] bytes further on.
    Counted = 2,
    /// A pointer to [`Part::length`] elements.
    Fixed = 3,
    /// A pointer to data of unknown size, which is attached if that data is present. Where its element has
    /// [`Contents::classes`], it owns one object.
    Pointer = 4,
}

/// The offset of the pointer that ends the elements of a [`Holder::Vector`] with this [`Part::length`].
pub fn vector_end(step: i64) -> i64 {
    if step == size_of::<usize>() as i64 { step } else { 2 * step }
}

impl Action {
    /// What a mapper's clause does when a directive's clause `outer` brings it in; `None` for nothing at all.
    pub fn within(self, outer: Self) -> Option<Self> {
        use Action::*;
        let (goes_in, goes_out) = (matches!(self, Copy | CopyIn | Present), matches!(self, Copy | CopyOut | Present));
        Some(match outer {
            UpdateDevice => return goes_in.then_some(outer),
            UpdateSelf => return goes_out.then_some(outer),
            Delete => Delete,
            _ if self == Present => Present,
            _ => match (goes_in && matches!(outer, Copy | CopyIn), goes_out && matches!(outer, Copy | CopyOut)) {
                (true, true) => Copy,
                (true, false) => CopyIn,
                (false, true) => CopyOut,
                (false, false) => Create,
            },
        })
    }
}
