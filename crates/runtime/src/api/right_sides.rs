//! The copies that Fortran's defined assignments get of their right sides. Each is on the device wherever its original
//! is, and has the values that are there.

use super::memory::{with_table, within_device};
use super::{SYNC, data::run};
use crate::data::descriptor::Descriptor;
use crate::data::{DerivedTypes, Piece, Section};
use crate::error::{Origin, Result, guard};
use crate::{check, context, registry, select};
use gangway_abi::UnitOptions;
use gangway_abi::data::Action;
use gangway_abi::data::flag::{DESCRIPTOR_HANDLE, FORTRAN};
use gangway_abi::entry::right_side;
use std::cell::RefCell;

const ORIGIN: Origin = Origin::Routine("defined assignment");

/// The copies for one statement or construct.
#[derive(Default)]
struct Copies {
    blocks: Vec<Vec<u128>>,
    mapped: Vec<Section>,
    types: DerivedTypes,
}

// An assignment's procedure may have such statements too.
thread_local!(static OPEN: RefCell<Vec<Copies>> = const { RefCell::new(Vec::new()) });

fn copy_bytes(to: usize, from: usize, bytes: usize) {
    // SAFETY: `to` is in a block that was made for these bytes, which a descriptor of the program has or describes.
    unsafe { std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes) }
}

fn descriptor_at(address: usize) -> Descriptor {
    // SAFETY: the type has a descriptor here, or one has just been copied here.
    unsafe { Descriptor::at(address) }
}

fn wait_for_device() -> Result {
    context::settle_chains().and_then(|()| select::context()?.device.wait_all())
}

impl Copies {
    fn allocate(&mut self, bytes: usize) -> usize {
        // A spare word keeps the ends of blocks apart.
        self.blocks.push_mut(vec![0; bytes / size_of::<u128>() + 1]).as_mut_ptr() as usize
    }

    /// Copies the elements side by side, and gives their address.
    fn copy_elements(&mut self, original: Descriptor) -> Result<usize> {
        let (count, size) = (original.element_count(), original.element_bytes());
        let start = self.allocate(count * size);
        let (mut next, mut present) = (start, Vec::new());
        for (from, bytes) in original.runs() {
            copy_bytes(next, from, bytes);
            let parts = with_table(ORIGIN, |mapper| mapper.present_parts(from..from + bytes))?;
            present.extend(parts.into_iter().map(|(part, device)| (next + (part.start - from), device, part.len())));
            next += bytes;
        }
        if let (Some(&(first, ..)), Some(&(last, _, bytes))) = (present.first(), present.last()) {
            let section = Section::contiguous(first, last + bytes - first);
            let device = run(ORIGIN, Piece::new(Action::CopyIn, 0, section.clone()), SYNC)?;
            self.mapped.push(section);
            with_table(ORIGIN, |mapper| mapper.expose(first))?;
            for (host, from, bytes) in present {
                within_device(ORIGIN, device + (host - first), from, bytes, SYNC)?;
            }
        }
        Ok(start)
    }

    /// Makes the descriptor at `address` describe a copy of its data, and of all that this owns.
    fn copy_deeply(&mut self, address: usize) -> Result {
        let mut pending = vec![address];
        while let Some(handle) = pending.pop() {
            let descriptor = descriptor_at(handle);
            if descriptor.base() == 0 {
                continue;
            }
            let (start, count) = (self.copy_elements(descriptor)?, descriptor.element_count());
            // SAFETY: the descriptor is in one of these blocks.
            unsafe { descriptor.pack_at(start) };
            if self
                .mapped
                .last()
                .is_some_and(|it| (start..=start + count * descriptor.element_bytes()).contains(&it.start))
                && with_table(ORIGIN, |mapper| Ok(mapper.device_address(handle..handle).is_some()))?
            {
                let mut piece = Piece::new(Action::Attach, FORTRAN | DESCRIPTOR_HANDLE, Section::EMPTY);
                (piece.handle, piece.base) = (handle, start);
                run(ORIGIN, piece, SYNC)?;
            }
            let offsets = descriptor.derived_type().map(|ty| self.types.allocatables(ty)).unwrap_or_default();
            for offset in offsets {
                pending.extend((0..count).map(|index| descriptor.element(index) + offset));
            }
        }
        Ok(())
    }

    fn add(&mut self, original: Descriptor, form: u64) -> Result<usize> {
        let whole = self.allocate(original.bytes());
        copy_bytes(whole, original.address(), original.bytes());
        self.copy_deeply(whole)?;
        let (copy, is_described) = (descriptor_at(whole), form & right_side::DESCRIBED != 0);
        if form & right_side::ELEMENTS == 0 {
            return Ok(if is_described { whole } else { copy.base() });
        }
        let table = self.allocate(copy.element_count() * size_of::<usize>());
        for index in 0..copy.element_count() {
            let mut argument = copy.element(index);
            if is_described {
                let room = self.allocate(copy.bytes());
                // SAFETY: a scalar's descriptor is no larger than an array's.
                unsafe { copy.describe_element(argument, room) };
                argument = room;
            }
            copy_bytes(table + index * size_of::<usize>(), &raw const argument as usize, size_of::<usize>());
        }
        Ok(table)
    }
}

#[unsafe(no_mangle)]
extern "C" fn __gw_open_right_sides() -> bool {
    let has_copies = context::started().iter().any(|context| context.has_copies() && !context.id.kind.is_cpu());
    // Flang's own copy is in managed memory, as its original is.
    let is_needed = has_copies && !registry::has_option(UnitOptions::MANAGED);
    if is_needed {
        guard(ORIGIN, wait_for_device);
        OPEN.with_borrow_mut(|open| open.push(Copies::default()));
    }
    is_needed
}

#[unsafe(no_mangle)]
extern "C" fn __gw_copy_right_side(original: Descriptor, form: u64) -> usize {
    guard(ORIGIN, || {
        wait_for_device()?;
        OPEN.with_borrow_mut(|open| open.last_mut().expect("the statement has begun").add(original, form))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_close_right_sides() {
    let copies = OPEN.with_borrow_mut(Vec::pop).unwrap_or_default();
    let delete = |section: &Section| run(ORIGIN, Piece::new(Action::Delete, 0, section.clone()), SYNC).map(drop);
    if !copies.mapped.is_empty() {
        guard(ORIGIN, || wait_for_device().and_then(|()| copies.mapped.iter().try_for_each(delete)));
        copies.mapped.iter().for_each(|section| check::note_freed(section.range()));
    }
}
