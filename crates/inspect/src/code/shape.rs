//! What debug info says a variable's type is.

use gangway_llvm::{DebugNode, NodeFacts};

mod tag {
    pub const ARRAY: u32 = 0x01;
    pub const CLASS: u32 = 0x02;
    pub const ENUMERATION: u32 = 0x04;
    pub const MEMBER: u32 = 0x0d;
    pub const POINTER: u32 = 0x0f;
    pub const REFERENCE: u32 = 0x10;
    pub const STRING: u32 = 0x12;
    pub const STRUCTURE: u32 = 0x13;
    pub const SUBROUTINE: u32 = 0x15;
    pub const TYPEDEF: u32 = 0x16;
    pub const UNION: u32 = 0x17;
    pub const INHERITANCE: u32 = 0x1c;
    pub const BASE: u32 = 0x24;
    pub const CONST: u32 = 0x26;
    pub const VOLATILE: u32 = 0x35;
    pub const RESTRICT: u32 = 0x37;
    pub const RVALUE_REFERENCE: u32 = 0x42;
    pub const ATOMIC: u32 = 0x47;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed,
    Unsigned,
    Boolean,
    Real,
    Complex,
}

/// A type, or `void`.
#[derive(Clone, Copy, Debug)]
pub struct Ty(pub Option<DebugNode>);

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub offset: i64,
    pub bytes: u64,
    pub ty: Ty,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Number(Number, u64),
    Pointer(Ty),
    Reference(Ty),
    Array {
        element: Ty,
        ranges: Vec<NodeFacts>,
    },
    /// A Fortran array or string that is reached through a descriptor.
    Descriptor {
        element: Ty,
        rank: usize,
    },
    Record {
        members: Vec<Member>,
        closure: bool,
    },
    Other,
}

impl Ty {
    /// The type and those that it renames or qualifies, the plain one last.
    fn layers(self) -> Vec<NodeFacts> {
        let is_wrapper = |facts: &NodeFacts| {
            matches!(facts.tag, tag::TYPEDEF | tag::CONST | tag::VOLATILE | tag::RESTRICT | tag::ATOMIC)
        };
        std::iter::successors(self.0.map(DebugNode::facts), |facts| {
            facts.ty.filter(|_| is_wrapper(facts)).map(DebugNode::facts)
        })
        .collect()
    }

    pub fn is_const(self) -> bool {
        self.layers()
            .iter()
            .any(|facts| facts.tag == tag::CONST || (facts.tag == tag::ARRAY && Ty(facts.ty).is_const()))
    }

    pub fn points_to_const(self) -> bool {
        matches!(self.shape(), Shape::Pointer(target) if target.is_const())
    }

    pub fn points_to_code(self) -> bool {
        matches!(self.shape(), Shape::Pointer(Ty(Some(target))) if target.facts().tag == tag::SUBROUTINE)
    }

    pub fn is_restrict(self) -> bool {
        self.layers().iter().any(|facts| facts.tag == tag::RESTRICT)
    }

    pub fn is_allocatable_array(self) -> bool {
        self.layers().last().is_some_and(|facts| facts.is_allocatable)
    }

    pub fn name(self) -> String {
        self.layers().pop().map(|facts| facts.name).unwrap_or_default()
    }

    /// The same for all names of a record.
    pub fn identity(self) -> Option<DebugNode> {
        self.layers().iter().rev().nth(1).map_or(self.0, |wrapper| wrapper.ty)
    }

    pub fn is_union(self) -> bool {
        self.layers().last().is_some_and(|facts| facts.tag == tag::UNION)
    }

    pub fn holds_pointer(self) -> bool {
        match self.shape() {
            Shape::Record { members, .. } => members.iter().any(|member| member.ty.holds_pointer()),
            Shape::Array { element, .. } => element.holds_pointer(),
            shape => matches!(shape, Shape::Pointer(_) | Shape::Reference(_) | Shape::Descriptor { .. }),
        }
    }

    pub fn may_hold_pointer(self) -> bool {
        self.0.is_none() || self.holds_pointer()
    }

    /// Whether a record, or an array's element, holds an address that the language or its library keeps: a
    /// descriptor's, a container's, or that of a virtual table.
    pub fn holds_library_pointer(self) -> bool {
        let is_kept = |member: &Member| match member.ty.shape() {
            Shape::Descriptor { .. } => true,
            Shape::Pointer(_) => member.bytes > 8 || member.name.starts_with("_M_") || member.name.starts_with("_vptr"),
            _ => member.ty.holds_library_pointer(),
        };
        match self.shape() {
            Shape::Record { members, .. } => members.iter().any(is_kept),
            Shape::Array { element, .. } => element.holds_library_pointer(),
            _ => false,
        }
    }

    /// Whether it is that of a Fortran pointer or allocatable, whose descriptor a statement can change.
    pub fn can_be_retargeted(self) -> bool {
        self.layers().last().is_some_and(|facts| facts.is_allocatable || facts.is_pointer || facts.tag == tag::POINTER)
    }

    pub fn is_string(self) -> bool {
        self.layers().last().is_some_and(|facts| facts.tag == tag::STRING)
    }

    pub fn is_c_ptr(self) -> bool {
        self.name() == "__builtin_c_ptr"
    }

    /// For a string whose length is no constant, the variable that holds it and the bytes of a character.
    pub fn string_length(self) -> Option<(DebugNode, i64)> {
        const ASCII: u32 = 0x12;
        let facts = self.layers().pop().filter(|facts| facts.tag == tag::STRING)?;
        Some((facts.count_variable?, if facts.encoding == ASCII { 1 } else { 4 }))
    }

    pub fn shape(self) -> Shape {
        let Some(facts) = self.layers().pop() else { return Shape::Other };
        let (inner, bytes) = (Ty(facts.ty), facts.bits / 8);
        match facts.tag {
            tag::BASE => {
                let number = match facts.encoding {
                    2 => Number::Boolean,
                    3 => Number::Complex,
                    4 => Number::Real,
                    5 | 6 => Number::Signed,
                    _ => Number::Unsigned,
                };
                Shape::Number(number, bytes)
            }
            tag::ENUMERATION => Shape::Number(Number::Signed, bytes),
            tag::POINTER => Shape::Pointer(inner),
            tag::REFERENCE | tag::RVALUE_REFERENCE => Shape::Reference(inner),
            tag::ARRAY | tag::STRING if facts.has_descriptor => {
                Shape::Descriptor { element: inner, rank: facts.elements.len() }
            }
            tag::ARRAY => {
                Shape::Array { element: inner, ranges: facts.elements.iter().map(|range| range.facts()).collect() }
            }
            tag::STRUCTURE | tag::CLASS if facts.name.starts_with("complex<") => Shape::Number(Number::Complex, bytes),
            tag::STRUCTURE | tag::CLASS | tag::UNION => {
                let fields = facts.elements.iter().map(|element| element.facts());
                let members =
                    fields.filter(|field| matches!(field.tag, tag::MEMBER | tag::INHERITANCE) && !field.is_static);
                let members = members.map(|field| Member {
                    name: field.name,
                    offset: field.offset_bits as i64 / 8,
                    bytes: field.bits / 8,
                    ty: Ty(field.ty),
                });
                Shape::Record { members: members.collect(), closure: facts.tag == tag::CLASS && facts.name.is_empty() }
            }
            _ => Shape::Other,
        }
    }

    /// The size, where it is a constant. That of a descriptor leaves out the addendum.
    pub fn bytes(self) -> Option<u64> {
        match self.shape() {
            Shape::Pointer(_) | Shape::Reference(_) => Some(8),
            Shape::Descriptor { rank, .. } => Some(descriptor::bytes(rank)),
            Shape::Array { element, ranges } => {
                ranges.iter().try_fold(element.bytes()?, |bytes, range| Some(bytes * range.count?))
            }
            _ => {
                // Flang leaves out the padding at the end of a record.
                let facts = self.layers().pop().filter(|facts| facts.bits >= 8)?;
                let members = facts.elements.iter().map(|each| each.facts()).filter(|each| !each.is_static);
                Some(facts.bits.next_multiple_of(members.map(|each| each.alignment_bits).fold(1, u64::max)) / 8)
            }
        }
    }

    /// The subscripts of an array, with or without a descriptor.
    pub fn ranges(self) -> Vec<NodeFacts> {
        self.layers().pop().into_iter().flat_map(|facts| facts.elements).map(DebugNode::facts).collect()
    }

    pub fn rank(self) -> usize {
        match self.shape() {
            Shape::Array { ranges, .. } => ranges.len(),
            Shape::Descriptor { rank, .. } => rank,
            _ => 0,
        }
    }

    /// What follows the name of a whole Fortran array, as in `a(:,:)`.
    pub fn whole_subscripts(self) -> String {
        let rank = self.rank();
        if rank == 0 { String::new() } else { format!("({})", vec![":"; rank].join(",")) }
    }

    /// The pointer, reference or descriptor at this offset in a record, with its path of member names.
    pub fn handle_at(self, offset: i64, separator: &str) -> Option<(String, Ty)> {
        match self.shape() {
            Shape::Pointer(_) | Shape::Reference(_) | Shape::Descriptor { .. } => {
                (offset == 0).then(|| (String::new(), self))
            }
            Shape::Record { members, .. } => {
                members.iter().rev().filter(|member| member.offset <= offset).find_map(|member| {
                    let (path, ty) = member.ty.handle_at(offset - member.offset, separator)?;
                    Some((if member.name.is_empty() { path } else { format!("{separator}{}{path}", member.name) }, ty))
                })
            }
            Shape::Array { element, .. } if offset < self.bytes()? as i64 => {
                element.handle_at(offset % element.bytes()? as i64, separator)
            }
            _ => None,
        }
    }
}

/// The layout of Flang's descriptors.
pub mod descriptor {
    use gangway_llvm::Type;

    pub const ELEMENT_BYTES: i64 = 8;
    /// The type's description and a length parameter.
    pub const ADDENDUM_BYTES: u64 = 16;

    pub fn bytes(rank: usize) -> u64 {
        24 + 24 * rank as u64
    }

    pub fn extent(dimension: usize) -> i64 {
        32 + 24 * dimension as i64
    }

    pub fn stride(dimension: usize) -> i64 {
        40 + 24 * dimension as i64
    }

    /// The rank, if this is a descriptor's type.
    pub fn rank_of(ty: Type) -> Option<usize> {
        let fields = ty.fields();
        let start = [Type::ptr(), Type::i64(), Type::i32(), Type::i8(), Type::i8(), Type::i8(), Type::i8()];
        let dimensions = fields.get(7).and_then(|field| field.elements()).filter(|(element, _)| element.is_array());
        fields.starts_with(&start).then(|| dimensions.map_or(0, |(_, rank)| rank as usize))
    }
}
