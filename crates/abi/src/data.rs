//! The variables of data clauses.

use std::ffi::c_char;

/// What a clause does with a variable. The entry point that receives it says which counter is meant.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Action {
    Copy = 0,
    CopyIn = 1,
    CopyOut = 2,
    Create = 3,
    Present = 4,
    NoCreate = 5,
    /// Already a device address: [`Item::device`] is [`Item::base`].
    DevicePtr = 6,
    /// Attaches [`Item::handle`]; a structured construct detaches it at its end.
    Attach = 7,
    Detach = 8,
    Delete = 9,
    UpdateSelf = 10,
    UpdateDevice = 11,
    DeviceResident = 12,
    Link = 13,
    /// `host_data use_device`: looks the data up and counts nothing.
    UseDevice = 14,
    /// A pointer that a compute construct uses with no clause of its own. Looks up [`Item::base`]: in the data
    /// that holds it, else in a section that was mapped through that same base, else in data that ends there.
    /// Null, device and managed addresses pass unchanged. Anything else stops the program, naming the clause
    /// to add, unless [`flag::IF_PRESENT`] is set.
    Translate = 15,
    /// A device copy for this construct alone, outside the present table. With shared memory, the data itself.
    FirstPrivate = 16,
}

/// Bits of [`Clause::flags`].
pub mod flag {
    /// The compiler added the clause. Where part of the data is present already, that part is used as it is.
    pub const IMPLICIT: u32 = 1;
    pub const ZERO: u32 = 1 << 1;
    pub const ALWAYS_IN: u32 = 1 << 2;
    pub const ALWAYS_OUT: u32 = 1 << 3;
    pub const CAPTURE: u32 = 1 << 4;
    pub const FINALIZE: u32 = 1 << 5;
    /// Absent data is no error. With `Attach`, an absent pointer or target means that nothing is done.
    pub const IF_PRESENT: u32 = 1 << 6;
    /// The kernel touches it only to combine a reduction's result, so if it is absent it needs no entry in the
    /// present table and may live in host memory that the device can reach.
    pub const RESULT: u32 = 1 << 7;
    /// [`super::Item::shape`] is a Flang descriptor (`CFI_cdesc_t`) of the section.
    pub const DESCRIPTOR_SHAPE: u32 = 1 << 8;
    /// [`super::Item::handle`] is a Flang descriptor, all of which is copied when it is attached.
    pub const DESCRIPTOR_HANDLE: u32 = 1 << 9;
    /// A C pointer named with no section: [`super::Item::base`] is its value, [`super::Item::handle`] its address.
    /// `Present`, `NoCreate`, `UseDevice`, `Delete` and `CopyOut` on exit mean the data it points to (all of that
    /// mapping), unless the pointer itself was mapped on its own. The other actions mean the pointer itself.
    pub const BARE_POINTER: u32 = 1 << 10;
    /// Messages use Fortran's spelling.
    pub const FORTRAN: u32 = 1 << 11;
    /// The item stands for what its elements own, and not for themselves. Its clause is a
    /// [`crate::deep::DeepClause`].
    pub const DEEP: u32 = 1 << 12;
    /// The runtime sets this on the data that a [`DEEP`] item stands for. With [`COMPONENTS`], the item stands for
    /// the allocatables of those components' dynamic types, at any depth, unless the components are present.
    pub const OWNED: u32 = 1 << 13;
    /// The item stands for the Fortran components at the end of a path from [`super::Item::base`]. Each
    /// [`super::Dimension`] of its shape is a step: add `lower` bytes, then go on from each of `count` places that lie
    /// `stride` bytes apart or, with `indirect`, from each element of the descriptor there. The last is `indirect`.
    pub const COMPONENTS: u32 = 1 << 15;
    /// The device copy may outlast its synchronous construct, and the copy out may wait. See
    /// [`crate::entry::resident`] for what the compiled code then owes the runtime.
    pub const RESIDENT: u32 = 1 << 16;
    /// The construct changes the data neither through this clause's device address, nor through any address that no
    /// clause stands for. The clauses of the constructs inside it speak for themselves.
    pub const READ_ONLY: u32 = 1 << 17;
    /// The compiler worked out the one range from the subscripts. Memory that the device reaches already is left
    /// where it is, and with a negative count the action is [`super::Action::Translate`].
    pub const INFERRED: u32 = 1 << 14;
    /// The kernel reads or writes through the pointer, so data that merely ends at it belongs to a neighbour.
    pub const FOLLOWED: u32 = 1 << 18;
    /// The construct may write through this clause. Where that reaches the data of an implicit `copyin`, the data is
    /// copied out after all.
    pub const WRITTEN: u32 = 1 << 19;
    /// The construct may assign the pointers or descriptors in the data. They go back with host addresses in them.
    /// With [`super::Action::FirstPrivate`] the data is one such variable.
    pub const RETARGETED: u32 = 1 << 20;
    /// With [`IMPLICIT`]: the construct uses both ends of the section, so a part that is present is not enough.
    pub const EXACT: u32 = 1 << 21;
    /// With [`COMPONENTS`]: only a routine could follow them, so those of a present structure are the program's to map.
    pub const UNSEEN: u32 = 1 << 22;
    /// The construct surely touches the first and the last byte of [`super::Item::used`].
    pub const USES_ENDS: u32 = 1 << 23;
    /// OpenMP's rules: `exit data` lowers the count of an enclosing construct too, and the data of a declared
    /// allocatable is on the device only once it is mapped.
    pub const OPENMP: u32 = 1 << 24;
}

/// Data of up to this many bytes never stays on the device under [`flag::RESIDENT`], so scalars need no guards.
pub const LARGEST_TRANSIENT: usize = 16;

/// What is known of a clause's variable at compile time.
#[repr(C)]
#[derive(Debug)]
pub struct Clause {
    /// As the user wrote it: `a[0:n]`.
    pub text: *const c_char,
    pub action: Action,
    pub flags: u32,
}

/// One subscript range of a C section, outermost first.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    pub lower: i64,
    pub count: i64,
    /// Bytes from one element of this dimension to the next.
    pub stride: i64,
    /// Not zero if the elements are pointers that the next dimension subscripts, as in `T **`.
    pub indirect: i64,
}

/// One variable of a clause at run time. The items of a directive come in one array, in source order; the runtime
/// maps containers before it attaches their members, and merges the actions of data that is named twice.
///
/// An item with a null `base` or no elements (an absent optional, an unallocated array) maps nothing. Its `device`
/// is that of present data at `base` if there is any, else `base` itself.
#[repr(C)]
#[derive(Debug)]
pub struct Item {
    pub clause: *const Clause,
    /// The address that subscripts count from: of the object, of `a[0]`, or of a Fortran array's first element.
    pub base: *mut u8,
    /// The pointer or descriptor that holds `base`, or null. It is attached if it lies in present data.
    pub handle: *mut u8,
    /// `rank` [`Dimension`]s, or a descriptor under [`flag::DESCRIPTOR_SHAPE`]. Read only during the call.
    pub shape: *const u8,
    pub rank: u64,
    /// The size of the object at `base`, when there is no shape.
    pub bytes: u64,
    /// Where known, the part of an implicit clause's data that the construct uses. If only some of the data is present,
    /// this part stands for it.
    pub used: *mut u8,
    pub used_bytes: u64,
    /// Set by the runtime on entry to a construct: the device address that corresponds to `base`.
    pub device: *mut u8,
}
