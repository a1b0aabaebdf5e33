//! The addresses that a CPU kernel may touch, as arithmetic that the runtime works out for a launch.

#[repr(C)]
#[derive(Debug)]
pub struct Subscripts {
    /// Each comes after its operands.
    pub terms: *const Term,
    pub term_count: u64,
    pub accesses: *const Access,
    pub access_count: u64,
    /// The [`Operation::Counter`]s of the nest that gangs share out, in the order in which they number its iterations.
    /// None if the kernel cannot be run in parts.
    pub nest: *const u64,
    pub nest_depth: u64,
    /// Not zero if a large launch writes its array without reading it into the caches.
    pub streams: u64,
}

/// An integer or an address. It stands for its signed value, and a truth value for 0 or 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub operation: Operation,
    /// A result that does not fit in so many may be anything that does.
    pub bits: u32,
    /// The numbers of other terms, unless the operation says otherwise.
    pub operands: [i64; 3],
}

#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Unknown,
    /// The first operand itself.
    Constant,
    /// What the parameter block has at the offset that the first operand is.
    Parameter,
    /// What is at an address. The second operand is true if that can be read.
    Load,
    /// From 0 up to below the first operand. The second is the loop's number itself.
    Counter,
    Same,
    /// The first operand, whose bits the second is itself, taken as unsigned.
    Unsigned,
    Add,
    Subtract,
    Multiply,
    /// Rounded towards zero.
    Quotient,
    Remainder,
    /// The bits that both have.
    Mask,
    Minimum,
    Maximum,
    Less,
    Equal,
    /// The second operand if the first is true, and otherwise the third.
    Select,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// Terms: where it is, how long it is, and whether it is made.
    pub address: u64,
    pub bytes: u64,
    pub is_made: u64,
    pub writes: u64,
    /// Accesses with the same number are in one object.
    pub object: u64,
    /// Where the parameter block has the object's address, if the kernel would not notice a copy in its place.
    /// Otherwise [`crate::ABSENT`].
    pub parameter: i64,
}
