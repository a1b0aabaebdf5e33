//! Reading Flang's descriptions of derived types, which have the layout of its module `__fortran_type_info`.

use crate::data::descriptor::Descriptor;
use crate::device::host_bytes;
use std::collections::HashMap;
use std::rc::Rc;

/// The offsets of the fields of a type's description, and of a component's.
mod field {
    pub const NAME: usize = 64;
    pub const SIZE: usize = 88;
    pub const COMPONENTS: usize = 232;

    pub const GENRE: usize = 24;
    pub const OFFSET: usize = 32;
    pub const TYPE: usize = 56;
    pub const BOUNDS: usize = 160;
    /// In a bound, after its own genre.
    pub const VALUE: usize = 8;
}

const DATA: u8 = 1;
const POINTER: u8 = 2;
const ALLOCATABLE: u8 = 3;

pub struct DerivedType {
    pub name: String,
    pub bytes: usize,
    /// Only those that have a descriptor or are of a derived type.
    pub components: Vec<Component>,
}

pub struct Component {
    pub offset: usize,
    pub is_pointer: bool,
    /// The number of its elements and their type's description, unless it has a descriptor.
    pub inline: Option<(usize, usize)>,
}

#[derive(Default)]
pub struct DerivedTypes(HashMap<usize, Rc<DerivedType>>);

fn read<T: Copy>(address: usize) -> T {
    // SAFETY: a description is a constant of the program, with a field of this type here.
    unsafe { (address as *const T).read_unaligned() }
}

fn table(address: usize) -> Vec<usize> {
    // SAFETY: the field is a descriptor in a constant of the program.
    let descriptor = unsafe { Descriptor::at(address) };
    let count = if descriptor.base() == 0 { 0 } else { descriptor.element_count() };
    (0..count).map(|index| descriptor.element(index)).collect()
}

fn component(address: usize) -> Option<Component> {
    let (genre, ty): (u8, usize) = (read(address + field::GENRE), read(address + field::TYPE));
    let inline = match genre {
        POINTER | ALLOCATABLE => None,
        DATA if ty != 0 => {
            let bounds: Vec<i64> = table(address + field::BOUNDS).iter().map(|it| read(it + field::VALUE)).collect();
            Some((bounds.chunks(2).map(|pair| (pair[1] - pair[0] + 1).max(0) as usize).product(), ty))
        }
        _ => return None,
    };
    Some(Component { offset: read(address + field::OFFSET), is_pointer: genre == POINTER, inline })
}

impl DerivedTypes {
    pub fn get(&mut self, description: usize) -> Rc<DerivedType> {
        let describe = || {
            // SAFETY: the name is a descriptor, which starts with the address and the length of a constant string.
            let name = unsafe { host_bytes(read(description + field::NAME), read(description + field::NAME + 8)) };
            Rc::new(DerivedType {
                name: String::from_utf8_lossy(name).into_owned(),
                bytes: read(description + field::SIZE),
                components: table(description + field::COMPONENTS).into_iter().filter_map(component).collect(),
            })
        };
        Rc::clone(self.0.entry(description).or_insert_with(describe))
    }

    /// The offsets of the allocatable components in one element, with those of the structures that it holds.
    pub fn allocatables(&mut self, description: usize) -> Vec<usize> {
        let mut offsets = Vec::new();
        for component in self.get(description).components.iter().filter(|each| !each.is_pointer) {
            let Some((count, inner)) = component.inline else {
                offsets.push(component.offset);
                continue;
            };
            let stride = self.get(inner).bytes;
            for offset in self.allocatables(inner) {
                offsets.extend((0..count).map(|index| component.offset + index * stride + offset));
            }
        }
        offsets
    }

    pub fn has_descriptors(&mut self, description: usize) -> bool {
        let ty = self.get(description);
        ty.components.iter().any(|each| each.inline.is_none_or(|(_, inner)| self.has_descriptors(inner)))
    }
}
