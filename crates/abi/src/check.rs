//! What programs that are built with `-fsanitize=acc` or `-gpu=autocompare` tell the runtime.

use std::ffi::c_char;
use std::fmt;
use std::sync::atomic::AtomicU32;

/// `void (const Variable *, void *base, void *start, const Axis *, u64 rank, u64 bytes)`: precedes a directive, for the
/// item with this `base`. That lies in an array of `rank` axes whose first element is at `start`. `bytes` is the size of
/// the whole variable, or 0 if that is not known.
pub const DESCRIBE: &str = "__gw_describe";
/// `void (const void *address, u64 bytes, Point *)`: an event in host code. It precedes a read and follows a write.
pub const HOST: &str = "__gw_check_host";
/// `void (const void *address, u64 bytes, Point *, const void *new)`: takes the place of
/// [`crate::entry::emu::ACCESS`]. `new` is null or what a write is about to store.
pub const DEVICE: &str = "__gw_check_device";
/// `void (Point *, u64 trips)`: starts a loop that was declared parallel. The point's `kind` holds its
/// [`crate::kernel::level`]s above [`kind::LEVEL_SHIFT`], and its `name` is null or the `reduction` that it lacks.
pub const LOOP: &str = "__gw_check_loop";
/// `void (void)`: starts an iteration of the innermost such loop.
pub const ITERATION: &str = "__gw_check_iteration";
/// `void (void)`
pub const LOOP_END: &str = "__gw_check_loop_end";
/// `void (void *address, u64 bytes, Point *)`: a kernel's local starts its life or, with no bytes, ends it.
pub const LOCAL: &str = "__gw_check_local";

/// `void (Point *)`: precedes a construct in which the compiler has found a fault. The point's `name` is the message, a
/// tab, and the fix. In device code the point is null where the fault turns out not to happen.
pub const MISUSE: &str = "__gw_check_misuse";

/// A place in the source. It is writable, for the sake of `number`.
#[repr(C)]
#[derive(Debug)]
pub struct Point {
    pub file: *const c_char,
    /// The variable as the source spells it there, or null.
    pub name: *const c_char,
    pub line: u32,
    pub kind: u32,
    /// Both start as zero, and are the runtime's.
    pub number: AtomicU32,
    pub hint: AtomicU32,
}

/// Bits of [`Point::kind`], which start with those of [`crate::kernel::access`].
pub mod kind {
    pub use crate::kernel::access::{ATOMIC, READ, WRITE};
    /// A read that only moves bytes, so some of them may have no value.
    pub const COPY: u32 = 1 << 3;
    /// A read that the compiler added, and whose value does not matter.
    pub const IDLE: u32 = 1 << 4;
    pub const FORTRAN: u32 = 1 << 5;
    /// The address is that of a Flang descriptor, which says which bytes are meant.
    pub const DESCRIBED: u32 = 1 << 6;
    /// The bytes end at the first zero.
    pub const STRING: u32 = 1 << 7;
    /// The access is made by a library that may take device addresses too.
    pub const LIBRARY: u32 = 1 << 8;
    /// The memory now holds a new object.
    pub const FRESH: u32 = 1 << 9;
    /// The allocation at the address is about to be freed.
    pub const FREE: u32 = 1 << 10;
    /// Code that may have no checks was given the address.
    pub const ESCAPE: u32 = 1 << 11;
    /// With `ESCAPE`: that code may fill memory from the address on.
    pub const FILL: u32 = 1 << 12;
    /// With `FRESH`: the memory is a whole block of the heap.
    pub const HEAP: u32 = 1 << 13;
    /// The access takes a lock that is free, or gives it back.
    pub const LOCK: u32 = 1 << 14;
    /// The line is in a system header. With no other bit, it is the user's, and calls a function of such a header.
    pub const SYSTEM: u32 = 1 << 15;
    pub const LEVEL_SHIFT: u32 = 16;
}

#[repr(C)]
#[derive(Debug)]
pub struct Variable {
    /// As [`crate::data::Clause::text`].
    pub text: *const c_char,
    /// What subscripts and members follow.
    pub name: *const c_char,
    /// The text of the elements' [`Layout`].
    pub layout: *const c_char,
    pub is_fortran: u64,
}

/// One subscript of an array. Axes are listed from the one with the longest stride.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub lower: i64,
    pub stride: i64,
}

/// How the bytes of a type are used. As text it is a list of words, each variant's name followed by its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Signed(u64),
    Unsigned(u64),
    Real(u64),
    /// Bytes that are no number.
    Other(u64),
    Pointer(Box<Layout>),
    Array(u64, Vec<Axis>, Box<Layout>),
    /// With the name and offset of each member. A base class has no name.
    Record(u64, Vec<(String, u64, Layout)>),
}

impl Layout {
    pub fn bytes(&self) -> u64 {
        use Layout::*;
        match *self {
            Signed(bytes) | Unsigned(bytes) | Real(bytes) | Other(bytes) | Array(bytes, ..) | Record(bytes, _) => bytes,
            Pointer(_) => size_of::<usize>() as u64,
        }
    }

    pub fn complex(bytes: u64) -> Self {
        let part = |name: &str, offset| (name.to_owned(), offset, Self::Real(bytes / 2));
        Self::Record(bytes, vec![part("re", 0), part("im", bytes / 2)])
    }

    pub fn parse<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        fn number<'a, T: std::str::FromStr>(words: &mut impl Iterator<Item = &'a str>) -> Option<T> {
            words.next()?.parse().ok()
        }
        Some(match words.next()? {
            "signed" => Self::Signed(number(words)?),
            "unsigned" => Self::Unsigned(number(words)?),
            "real" => Self::Real(number(words)?),
            "other" => Self::Other(number(words)?),
            "pointer" => Self::Pointer(Self::parse(words)?.into()),
            "array" => {
                let (bytes, rank): (u64, usize) = (number(words)?, number(words)?);
                let axes = (0..rank).map(|_| Some(Axis { lower: number(words)?, stride: number(words)? }));
                Self::Array(bytes, axes.collect::<Option<_>>()?, Self::parse(words)?.into())
            }
            "record" => {
                let (bytes, count): (u64, usize) = (number(words)?, number(words)?);
                let member =
                    |_| Some((words.next()?.strip_prefix('.')?.to_owned(), number(words)?, Self::parse(words)?));
                Self::Record(bytes, (0..count).map(member).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Signed(bytes) => write!(out, "signed {bytes}"),
            Self::Unsigned(bytes) => write!(out, "unsigned {bytes}"),
            Self::Real(bytes) => write!(out, "real {bytes}"),
            Self::Other(bytes) => write!(out, "other {bytes}"),
            Self::Pointer(target) => write!(out, "pointer {target}"),
            Self::Array(bytes, axes, element) => {
                write!(out, "array {bytes} {}", axes.len())?;
                axes.iter().try_for_each(|Axis { lower, stride }| write!(out, " {lower} {stride}"))?;
                write!(out, " {element}")
            }
            Self::Record(bytes, members) => {
                write!(out, "record {bytes} {}", members.len())?;
                members.iter().try_for_each(|(name, offset, layout)| write!(out, " .{name} {offset} {layout}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_is_read_back_from_its_text() {
        let array = Layout::Array(48, vec![Axis { lower: -1, stride: 16 }], Layout::complex(16).into());
        let pointer = Layout::Pointer(Layout::Signed(4).into());
        let record = Layout::Record(56, vec![(String::new(), 0, array), ("next".into(), 48, pointer)]);
        let text = record.to_string();
        assert_eq!(Layout::parse(&mut text.split(' ')), Some(record));
        assert_eq!(Layout::parse(&mut text.split(' ').take(9)), None);
    }
}
