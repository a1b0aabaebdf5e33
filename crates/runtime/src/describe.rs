//! The types and subscripts of the program's variables, so that a message can name an element.

use crate::data::Piece;
use crate::data::descriptor::Descriptor;
use crate::error::text;
use crate::registry::records;
use crate::sync::lock;
use gangway_abi::check::{Axis, Layout, Variable};
use gangway_abi::data::flag;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

#[derive(Clone, Debug)]
pub struct Description {
    name: String,
    /// The address of the element with the lowest subscripts.
    start: usize,
    /// The size of the whole variable; 0 if it is not known.
    bytes: usize,
    axes: Vec<Axis>,
    element: Arc<Layout>,
    pub is_fortran: bool,
}

/// A clause's text, and what it was last known to mean.
struct Entry {
    text: String,
    description: Arc<Description>,
    age: u64,
}

#[derive(Default)]
struct Known {
    /// By the address that subscripts count from.
    entries: BTreeMap<usize, Vec<Entry>>,
    layouts: HashMap<String, Arc<Layout>>,
    clock: u64,
}

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);

impl Known {
    fn add(&mut self, base: usize, text: &str, description: Description) {
        self.clock += 1;
        let entries = self.entries.entry(base).or_default();
        entries.retain(|entry| entry.text != text);
        entries.push(Entry { text: text.to_owned(), description: description.into(), age: self.clock });
    }

    fn exact(&self, base: usize, text: &str) -> Option<Arc<Description>> {
        self.entries.get(&base)?.iter().find(|entry| entry.text == text).map(|entry| entry.description.clone())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __gw_describe(
    variable: &Variable,
    base: usize,
    start: usize,
    axes: *const Axis,
    rank: u64,
    bytes: usize,
) {
    let (mut known, layout) = (lock(&KNOWN), text(variable.layout));
    if !known.layouts.contains_key(&*layout) {
        let parsed = Layout::parse(&mut layout.split(' ')).unwrap_or(Layout::Other(1));
        known.layouts.insert(layout.to_string(), parsed.into());
    }
    // SAFETY: the ABI's contract.
    let axes = unsafe { records(axes, rank) }.to_vec();
    let (name, element) = (text(variable.name).into_owned(), known.layouts[&*layout].clone());
    known.add(
        base,
        &text(variable.text),
        Description { name, start, bytes, axes, element, is_fortran: variable.is_fortran != 0 },
    );
}

/// Describes the pieces that only the runtime finds: the rows of a `T **`, and Fortran components.
pub fn derive(pieces: &[Piece]) {
    let mut known = lock(&KNOWN);
    let mut holders: Vec<(Range<usize>, Arc<Description>)> = Vec::new();
    for piece in pieces.iter().filter(|piece| !piece.section.is_empty()) {
        let name = piece.name();
        let derived = match piece.item {
            None if piece.handle == 0 => None,
            // SAFETY: the handle of a Fortran piece is a descriptor.
            None if piece.has(flag::FORTRAN) => Some(of_descriptor(&name, unsafe { Descriptor::at(piece.handle) })),
            None => {
                holders.iter().rfind(|(rows, _)| rows.contains(&piece.handle)).and_then(|(_, rows)| rows.row(piece))
            }
            Some(_) => None,
        };
        derived.into_iter().for_each(|description| known.add(piece.base, &name, description));
        if piece.holds_rows {
            holders.extend(known.exact(piece.base, &name).map(|description| (piece.section.range(), description)));
        }
    }
}

fn of_descriptor(text: &str, descriptor: Descriptor) -> Description {
    let (axes, element) = descriptor.layout();
    let name = text.strip_suffix(')').and_then(|rest| rest.rsplit_once("(:")).map_or(text, |(name, _)| name);
    Description {
        name: name.to_owned(),
        start: descriptor.base(),
        bytes: 0,
        axes,
        element: element.into(),
        is_fortran: true,
    }
}

/// What the clause `text` said of the data at `base`, or else the latest that any clause said of data in `range`.
pub fn find(base: usize, text: &str, range: Range<usize>) -> Option<Arc<Description>> {
    let known = lock(&KNOWN);
    known.exact(base, text).or_else(|| {
        let near = known.entries.range(range).map(|(_, entries)| entries).chain(known.entries.get(&base));
        near.flatten().max_by_key(|entry| entry.age).map(|entry| entry.description.clone())
    })
}

/// The storage of the variable that a clause has named, if that is known.
pub fn storage(base: usize, text: &str) -> Option<Range<usize>> {
    let description = lock(&KNOWN).exact(base, text).filter(|each| each.bytes > 0)?;
    Some(description.start..description.start + description.bytes)
}

impl Description {
    fn row(&self, piece: &Piece) -> Option<Self> {
        let Layout::Pointer(element) = &*self.element else { return None };
        let axes = vec![Axis { lower: 0, stride: element.bytes() as i64 }];
        let element = Arc::new((**element).clone());
        Some(Self { name: self.element(piece.handle), start: piece.base, bytes: 0, axes, element, is_fortran: false })
    }

    /// The element at an address as the source would spell it: `cells[3].u`.
    pub fn element(&self, address: usize) -> String {
        let mut path = Some(self.name.clone());
        self.locate(address, &mut path);
        path.unwrap_or_default().replacen("this.", "this->", 1)
    }

    /// The number or pointer that holds an address, and where it starts; `None` for padding.
    pub fn leaf(&self, address: usize) -> Option<(&Layout, usize)> {
        self.locate(address, &mut None)
    }

    /// The size of the numbers in the variable, or of the smallest.
    pub fn grain(&self) -> usize {
        fn grain(layout: &Layout) -> u64 {
            match layout {
                Layout::Array(_, _, element) => grain(element),
                Layout::Record(_, members) => members.iter().map(|(.., member)| grain(member)).min().unwrap_or(1),
                leaf => leaf.bytes(),
            }
        }
        1 << grain(&self.element).trailing_zeros().min(3)
    }

    fn locate(&self, address: usize, path: &mut Option<String>) -> Option<(&Layout, usize)> {
        let mut offset = self.subscript(address.wrapping_sub(self.start) as i64, &self.axes, path);
        let mut layout = &*self.element;
        loop {
            match layout {
                _ if !(0..layout.bytes() as i64).contains(&offset) => return None,
                Layout::Array(_, axes, element) => (offset, layout) = (self.subscript(offset, axes, path), element),
                Layout::Record(_, members) => {
                    let holds = |(_, at, member): &&(String, u64, Layout)| {
                        (*at..at + member.bytes()).contains(&(offset as u64))
                    };
                    // An empty base class shares its byte with the member that follows.
                    let (name, at, member) = members.iter().rfind(holds)?;
                    if let Some(path) = path.as_mut().filter(|_| !name.is_empty()) {
                        *path += if self.is_fortran { "%" } else { "." };
                        *path += name;
                    }
                    (offset, layout) = (offset - *at as i64, member);
                }
                leaf => return Some((leaf, address - offset as usize)),
            }
        }
    }

    /// Gives what is left of the offset.
    fn subscript(&self, mut offset: i64, axes: &[Axis], path: &mut Option<String>) -> i64 {
        // Just before an array, it is the fastest subscript that is out of bounds.
        let is_near = axes.last().is_some_and(|axis| offset < 0 && -offset <= 2 * axis.stride);
        let mut subscripts = Vec::new();
        for (index, axis) in axes.iter().enumerate() {
            let steps = if is_near && index + 1 < axes.len() { None } else { offset.checked_div_euclid(axis.stride) };
            offset -= steps.unwrap_or(0) * axis.stride;
            subscripts.extend(path.is_some().then(|| (axis.lower + steps.unwrap_or(0)).to_string()));
        }
        if let Some(path) = path.as_mut().filter(|_| !axes.is_empty()) {
            if self.is_fortran {
                subscripts.reverse();
                _ = write!(path, "({})", subscripts.join(","));
            } else {
                _ = write!(path, "[{}]", subscripts.join("]["));
            }
        }
        offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(axes: &[(i64, i64)], layout: &str, is_fortran: bool) -> Description {
        let axes = axes.iter().map(|&(lower, stride)| Axis { lower, stride }).collect();
        let element = Layout::parse(&mut layout.split(' ')).unwrap().into();
        Description { name: "a".into(), start: 1000, bytes: 0, axes, element, is_fortran }
    }

    #[test]
    fn fortran_subscripts_count_from_their_lower_bounds() {
        let grid = described(&[(2, 40), (0, 4)], "real 4", true);
        assert_eq!([1000, 1093, 996].map(|address| grid.element(address)), ["a(0,2)", "a(3,4)", "a(-1,2)"]);
    }

    #[test]
    fn members_are_named_and_padding_is_no_leaf() {
        let cells = described(&[(0, 24)], "record 24 2 .tag 0 signed 1 .u 8 array 16 1 0 8 real 8", false);
        assert_eq!(cells.element(1067), "a[2].u[1]");
        assert_eq!(cells.leaf(1067), Some((&Layout::Real(8), 1064)));
        assert_eq!(cells.leaf(1050), None);
    }
}
