//! Flang's array descriptors (`CFI_cdesc_t`).

use super::section::{Axis, Section};
use crate::device::host_bytes;
use gangway_abi::check::{self, Layout};

const POINTER_ATTRIBUTE: u8 = 1;
const HAS_ADDENDUM: u8 = 1;
const DERIVED_TYPE: i8 = 42;
const ASSUMED_SIZE: isize = -1;
/// The codes from `CFI_type_signed_char` to `CFI_type_ptrdiff_t`.
const INTEGER_TYPES: std::ops::RangeInclusive<i8> = 1..=24;
/// `CFI_type_float` and `CFI_type_double`, then their complex kinds.
const REAL_TYPES: [i8; 2] = [27, 28];
const COMPLEX_TYPES: [i8; 2] = [34, 35];

/// The fixed part, which `rank` dimensions follow in memory.
#[repr(C)]
struct Header {
    base: usize,
    element_bytes: usize,
    version: i32,
    rank: u8,
    type_code: i8,
    attribute: u8,
    extra: u8,
}

#[repr(C)]
struct Dimension {
    lower: isize,
    extent: isize,
    stride: isize,
}

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Descriptor(*const Header);

impl Descriptor {
    /// # Safety
    /// A whole descriptor must be at `address` for as long as the result is used.
    pub unsafe fn at(address: usize) -> Self {
        Self(address as *const Header)
    }

    fn header(&self) -> &Header {
        // SAFETY: the promise made to `at`, or by Flang to a routine that takes a descriptor.
        unsafe { &*self.0 }
    }

    fn dimensions(&self) -> &[Dimension] {
        // SAFETY: as in `header`.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast(), self.header().rank.into()) }
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn base(self) -> usize {
        self.header().base
    }

    pub fn is_pointer(self) -> bool {
        self.header().attribute == POINTER_ATTRIBUTE
    }

    /// The descriptor's own size, with the address of its derived type if it has one.
    pub fn bytes(self) -> usize {
        let addendum = if self.header().extra & HAS_ADDENDUM != 0 { size_of::<usize>() } else { 0 };
        size_of::<Header>() + size_of_val(self.dimensions()) + addendum
    }

    /// The address of the description of its elements' type, if that is a derived one.
    pub fn derived_type(self) -> Option<usize> {
        let header = self.header();
        let addendum = self.dimensions().as_ptr_range().end.cast::<usize>();
        // SAFETY: the header says that there is an addendum.
        let description = (header.extra & HAS_ADDENDUM != 0).then(|| unsafe { addendum.read() });
        description.filter(|&address| address != 0 && header.type_code == DERIVED_TYPE)
    }

    /// The elements described; `None` if they leave the address space.
    pub fn section(self) -> Option<Section> {
        let dimensions = self.dimensions();
        if self.base() == 0 {
            return Some(Section::EMPTY);
        }
        if dimensions.last().is_some_and(|last| last.extent == ASSUMED_SIZE) {
            return Some(Section::open(self.base()));
        }
        let axes = dimensions.iter().map(|each| Axis { count: each.extent.max(0) as usize, stride: each.stride });
        Section::strided(self.base(), self.header().element_bytes, axes)
    }

    /// The subscripts, the last one first, and what is known of the elements.
    pub fn layout(self) -> (Vec<check::Axis>, Layout) {
        let axis = |each: &Dimension| check::Axis { lower: each.lower as i64, stride: each.stride as i64 };
        let bytes = self.header().element_bytes as u64;
        let element = match self.header().type_code {
            code if INTEGER_TYPES.contains(&code) => Layout::Signed(bytes),
            code if REAL_TYPES.contains(&code) => Layout::Real(bytes),
            code if COMPLEX_TYPES.contains(&code) => Layout::complex(bytes),
            _ => Layout::Other(bytes),
        };
        (self.dimensions().iter().rev().map(axis).collect(), element)
    }

    /// # Safety
    /// The descriptor must have rank 1, and be the program's to change.
    pub unsafe fn aim_at(self, base: usize, count: usize) {
        let dimension = Dimension { lower: 1, extent: count as isize, stride: self.element_bytes() as isize };
        // SAFETY: the caller's promise.
        unsafe {
            (*self.0.cast_mut()).base = base;
            self.0.cast_mut().add(1).cast::<Dimension>().write(dimension);
        }
    }

    /// Describes elements of the same bounds that lie side by side from `base`.
    ///
    /// # Safety
    /// The descriptor must be the caller's to change.
    pub unsafe fn pack_at(self, base: usize) {
        let (rank, mut stride) = (self.dimensions().len(), self.element_bytes() as isize);
        // SAFETY: the caller's promise.
        let dimensions = unsafe {
            (*self.0.cast_mut()).base = base;
            std::slice::from_raw_parts_mut(self.0.cast_mut().add(1).cast::<Dimension>(), rank)
        };
        for dimension in dimensions {
            dimension.stride = stride;
            stride *= dimension.extent.max(0);
        }
    }

    /// Writes the descriptor of one of its elements to `room`.
    ///
    /// # Safety
    /// `room` must have space for it.
    pub unsafe fn describe_element(self, base: usize, room: usize) {
        let (header, addendum) = (room as *mut Header, self.dimensions().as_ptr_range().end.cast::<u8>());
        // SAFETY: the caller's promise, and the addendum is the rest of this descriptor.
        unsafe {
            header.write(Header { base, rank: 0, attribute: 0, ..*self.header() });
            addendum.copy_to(header.add(1).cast(), self.address() + self.bytes() - addendum as usize);
        }
    }

    pub fn element_bytes(self) -> usize {
        self.header().element_bytes
    }

    /// Derived types are told apart only by their size.
    pub fn has_type_of(self, other: Self) -> bool {
        self.header().type_code == other.header().type_code && self.element_bytes() == other.element_bytes()
    }

    pub fn extents(&self) -> impl ExactSizeIterator<Item = usize> {
        self.dimensions().iter().map(|each| each.extent.max(0) as usize)
    }

    /// How many elements lie side by side, in order, from the first.
    pub fn run_length(self) -> usize {
        let extend = |count: usize, each: &Dimension| {
            let continues = each.extent == 1 || each.stride == (count * self.element_bytes()) as isize;
            if continues { Ok(count * each.extent.max(0) as usize) } else { Err(count) }
        };
        self.dimensions().iter().try_fold(1, extend).unwrap_or_else(|count| count)
    }

    pub fn is_contiguous(self) -> bool {
        self.run_length() == self.element_count()
    }

    /// The start and the bytes of each run of elements, in Fortran's order.
    pub fn runs(self) -> impl Iterator<Item = (usize, usize)> {
        let length = self.run_length().max(1);
        (0..self.element_count()).step_by(length).map(move |first| (self.element(first), length * self.element_bytes()))
    }

    pub fn element_count(self) -> usize {
        self.dimensions().iter().map(|each| each.extent.max(0) as usize).product()
    }

    /// The address of an element, counted from 0 in Fortran's order.
    pub fn element(self, mut index: usize) -> usize {
        self.dimensions().iter().fold(self.base(), |address, each| {
            let position = index % each.extent as usize;
            index /= each.extent as usize;
            address.wrapping_add_signed(position as isize * each.stride)
        })
    }

    /// The value of a scalar integer of any kind.
    pub fn integer(self) -> Option<i64> {
        let header = self.header();
        if header.rank != 0 || !INTEGER_TYPES.contains(&header.type_code) {
            return None;
        }
        // SAFETY: the descriptor describes one element.
        match unsafe { host_bytes(header.base, header.element_bytes) } {
            &[a] => Some((a as i8).into()),
            &[a, b] => Some(i16::from_ne_bytes([a, b]).into()),
            &[a, b, c, d] => Some(i32::from_ne_bytes([a, b, c, d]).into()),
            bytes => bytes.try_into().ok().map(i64::from_ne_bytes),
        }
    }
}
