//! The members through which a C or C++ type leads to more data, and the records that tell the runtime of them.

use super::classes::{self, is_polymorphic};
use super::containers::Container;
use crate::code::shape::{Shape, Ty};
use gangway_abi::deep::Holder;
use gangway_llvm::{DebugNode, Function, Module, Type, Value};
use std::collections::HashMap;

/// A [`gangway_abi::deep::Part`].
#[derive(Clone)]
pub struct Part {
    pub holder: Holder,
    pub offset: i64,
    pub length: i64,
    pub element: Ty,
    /// The parts of an inline element.
    pub inner: Vec<Part>,
}

impl Part {
    /// Whether it leads to data of a size that can be found: a plain pointer has no element.
    pub fn is_sized(&self) -> bool {
        self.holder != Holder::Pointer || is_polymorphic(self.element)
    }
}

/// The pointer in a class of the standard library that is one array's owner or view.
pub fn library_part(ty: Ty) -> Option<Part> {
    let (name, Shape::Record { members, .. }) = (ty.name(), ty.shape()) else { return None };
    let offset_of = |wanted: &str| members.iter().find(|member| member.name == wanted).map(|member| member.offset);
    let (holder, offset, length) = match name.split_once('<')?.0 {
        _ if let Some((Container::Vector, _)) = Container::of(ty) => (Holder::Vector, 0, 8),
        "vector" if name.starts_with("vector<bool,") && ty.bytes() == Some(40) => (Holder::Vector, 0, 16),
        "initializer_list" => (Holder::Counted, offset_of("_M_array")?, offset_of("_M_len")? - offset_of("_M_array")?),
        "basic_string_view" => (Holder::Counted, offset_of("_M_str")?, offset_of("_M_len")? - offset_of("_M_str")?),
        "shared_ptr" if !name.contains("[]") => (Holder::Fixed, 0, 1),
        "span" if ty.bytes() == Some(16) => {
            (Holder::Counted, offset_of("_M_ptr")?, offset_of("_M_extent")? - offset_of("_M_ptr")?)
        }
        "span" => {
            let extent = name.rsplit(' ').next()?.trim_end_matches(|letter: char| !letter.is_ascii_digit());
            (Holder::Fixed, offset_of("_M_ptr")?, extent.parse().ok()?)
        }
        "valarray" => (Holder::Counted, offset_of("_M_data")?, offset_of("_M_size")? - offset_of("_M_data")?),
        "unique_ptr" if ty.bytes() == Some(8) => {
            let is_one = name.contains("default_delete<") && !name.ends_with("[]> >");
            (if is_one { Holder::Fixed } else { Holder::Pointer }, 0, 1)
        }
        _ => return None,
    };
    let Shape::Pointer(element) = ty.handle_at(offset, ".")?.1.shape() else { return None };
    let is_sized = match name.split_once('<')?.0 {
        "unique_ptr" => is_whole_object(element),
        // One to a number usually holds an array, with a deleter to suit.
        "shared_ptr" => is_whole_object(element) && matches!(element.shape(), Shape::Record { .. }),
        _ => element.bytes().is_some(),
    };
    Some(Part { holder: if is_sized { holder } else { Holder::Pointer }, offset, length, element, inner: Vec::new() })
}

/// An object with virtual functions may be of a larger, derived class.
fn is_whole_object(ty: Ty) -> bool {
    ty.bytes().is_some() && !is_polymorphic(ty)
}

/// Which members count.
pub struct Rules<'a> {
    /// Containers, and plain pointers.
    pub follows_pointers: bool,
    pub mapper: &'a dyn Fn(Ty) -> Option<Function>,
}

impl Rules<'_> {
    pub const POINTERS: Rules<'static> = Rules { follows_pointers: true, mapper: &|_| None };

    pub fn parts(&self, ty: Ty) -> Vec<Part> {
        let inline = |element: Ty, length: i64| {
            let part = Part { holder: Holder::Inline, offset: 0, length, element, inner: self.parts(element) };
            if part.inner.is_empty() && (self.mapper)(element).is_none() { Vec::new() } else { vec![part] }
        };
        match ty.shape() {
            _ if let Some(part) = library_part(ty) => self.follows_pointers.then_some(part).into_iter().collect(),
            Shape::Reference(element) if self.follows_pointers => {
                let holder = if is_whole_object(element) { Holder::Fixed } else { Holder::Pointer };
                vec![Part { holder, offset: 0, length: 1, element, inner: Vec::new() }]
            }
            Shape::Pointer(_) if self.follows_pointers => {
                vec![Part { holder: Holder::Pointer, offset: 0, length: 0, element: Ty(None), inner: Vec::new() }]
            }
            Shape::Array { element, .. } => match ty.bytes().zip(element.bytes()) {
                Some((bytes, stride)) => inline(element, (bytes / stride.max(1)) as i64),
                None => Vec::new(),
            },
            // Which member of a union is in use cannot be known, nor where a virtual base lies.
            Shape::Record { members, .. } if !ty.is_union() => {
                let placed = members.into_iter().filter(|it| it.offset % 8 == 0 && !it.name.starts_with("_vptr"));
                let of_member = |member: crate::code::shape::Member| {
                    let parts =
                        if (self.mapper)(member.ty).is_some() { inline(member.ty, 1) } else { self.parts(member.ty) };
                    parts.into_iter().map(move |part| Part { offset: member.offset + part.offset, ..part })
                };
                placed.flat_map(of_member).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The part that has a pointer at this offset, and that part's offset in the first element of every inline array.
pub fn part_at(parts: &[Part], offset: i64) -> Option<(i64, &Part)> {
    parts.iter().find_map(|part| {
        let (within, stride) = (offset - part.offset, part.element.bytes().unwrap_or(1) as i64);
        match part.holder {
            Holder::Inline if (0..part.length * stride).contains(&within) => {
                part_at(&part.inner, within % stride).map(|(inner, leaf)| (part.offset + inner, leaf))
            }
            Holder::Inline => None,
            Holder::Vector => [0, part.length, 2 * part.length].contains(&within).then_some((part.offset, part)),
            _ => (within == 0).then_some((part.offset, part)),
        }
    })
}

/// Writes [`gangway_abi::deep::Contents`].
pub struct Writer<'a> {
    pub module: &'a Module,
    pub rules: &'a Rules<'a>,
    /// For a type, its part and an offset from [`part_at`]: whether the data is written, or `None` to leave it out.
    pub usage: &'a dyn Fn(Ty, &Part, i64) -> Option<bool>,
    pub written: HashMap<Option<DebugNode>, Value>,
}

impl Writer<'_> {
    pub fn record(&mut self, ty: Ty) -> Value {
        if let Some(&known) = self.written.get(&ty.identity()) {
            return known;
        }
        let fields = [Type::i64(), Type::ptr(), Type::ptr(), Type::i64(), Type::ptr(), Type::i64(), Type::ptr()];
        let record = self.module.add_global("gw.contents", Type::structure(&fields), 0);
        self.written.insert(ty.identity(), record);
        let classes = if is_polymorphic(ty) { classes::derived_from(self.module, ty) } else { Vec::new() };
        let classes: Vec<Value> =
            classes.iter().map(|class| Value::structure(&[class.virtual_table, self.record(class.ty)])).collect();
        record.set_initialiser(Some(self.contents(ty, (ty, 0), &self.rules.parts(ty), &classes)));
        record.set_constant(true);
        record.internalise();
        record
    }

    /// Of an element that lies `start` bytes into a `whole`.
    fn contents(&mut self, ty: Ty, (whole, start): (Ty, i64), parts: &[Part], classes: &[Value]) -> Value {
        let mut records = Vec::new();
        for part in parts {
            let (element, is_written) = if part.holder == Holder::Inline {
                let contents = self.contents(part.element, (whole, start + part.offset), &part.inner, &[]);
                (self.module.add_constant("gw.contents", contents), true)
            } else if let Some(is_written) = (self.usage)(whole, part, start + part.offset) {
                let element = if part.is_sized() { part.element } else { Ty(None) };
                (self.record(element), is_written && !part.element.is_const())
            } else {
                continue;
            };
            let kind = [part.holder as i32, (!is_written).into()].map(Value::i32);
            records.push(Value::structure(
                &[&kind[..], &[Value::i64(part.offset), Value::i64(part.length), element]].concat(),
            ));
        }
        let list = |entries: &[Value]| {
            let first = entries.first().map(|first| self.module.add_constant("gw.list", first.ty().array_of(entries)));
            [first.unwrap_or(Value::null()), Value::i64(entries.len() as i64)]
        };
        let mapper = (self.rules.mapper)(ty).map_or(Value::null(), Function::value);
        let bytes = Value::i64(ty.bytes().unwrap_or(0) as i64);
        let name = is_polymorphic(ty).then(|| self.module.add_string(ty.name().split('<').next().unwrap_or_default()));
        Value::structure(
            &[&[bytes, mapper][..], &list(&records), &list(classes), &[name.unwrap_or(Value::null())]].concat(),
        )
    }
}
