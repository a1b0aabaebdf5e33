//! Globals under `declare`.
//!
//! Fortran's `allocate` is a bare `malloc`, perhaps in a file with no directive, so nothing announces it. Instead each
//! entry to the runtime compares the declared descriptors with what it saw last, and maps and unmaps to match.

use super::descriptor::Descriptor;
use super::enter::Counter;
use super::{Environment, Mapper, Piece, Section};
use crate::context::Context;
use crate::device::{Queue, host_bytes};
use crate::error::{Origin, Result};
use crate::registry;
use gangway_abi::data::{Action, flag};
use gangway_abi::{Site, UnitOptions};
use std::collections::BTreeMap;

/// Globals up to this size keep their initial values under `create`, which programs rely on.
const LARGEST_INITIALISED: usize = 64 << 10;

#[derive(Clone)]
pub struct Declaration {
    pub serial: u64,
    /// The load address of the executable or library that declared it.
    pub library: usize,
    origin: Origin,
    piece: Piece,
}

// SAFETY: the piece's one pointer is to a constant string.
unsafe impl Send for Declaration {}

impl Declaration {
    pub fn new(site: &'static Site, mut piece: Piece) -> Self {
        // Managed data is never mapped, so nothing else would give routines its descriptor.
        if piece.action == Action::Link
            && piece.has(flag::DESCRIPTOR_HANDLE)
            && registry::has_option(UnitOptions::MANAGED)
        {
            piece.action = Action::Create;
        }
        let library = registry::library_of(std::ptr::from_ref(site) as usize);
        Self { serial: 0, library, origin: Origin::Directive(site), piece }
    }

    fn is_allocatable(&self) -> bool {
        self.piece.has(flag::DESCRIPTOR_HANDLE) && self.piece.handle != 0
    }

    /// The global's own storage: for an allocatable, its descriptor.
    fn storage(&self) -> Piece {
        let mut piece = self.piece.clone();
        if self.is_allocatable() {
            piece.section = Section::contiguous(piece.handle, piece.handle_bytes());
            piece.base = std::mem::take(&mut piece.handle);
        }
        if piece.section.range().len() <= LARGEST_INITIALISED {
            piece.action = Action::CopyIn;
        }
        piece
    }
}

struct Allocatable {
    declaration: Declaration,
    /// The descriptor as it was last seen.
    seen: Vec<u8>,
    /// The start of its data's mapping.
    mapped: Option<usize>,
}

impl Allocatable {
    fn descriptor(&self) -> Descriptor {
        // SAFETY: it is a global, and is forgotten before its library is unloaded.
        unsafe { Descriptor::at(self.declaration.piece.handle) }
    }

    fn contents(&self) -> &[u8] {
        // SAFETY: as in `descriptor`.
        unsafe { host_bytes(self.descriptor().address(), self.descriptor().bytes()) }
    }

    fn has_changed(&self) -> bool {
        self.contents() != self.seen
    }
}

#[derive(Default)]
pub(super) struct Declared {
    /// How many of the process's declarations this device has seen.
    seen: u64,
    /// By the descriptor's address.
    allocatables: BTreeMap<usize, Allocatable>,
}

impl Declared {
    pub fn follows(&self, handle: usize) -> bool {
        self.allocatables.contains_key(&handle)
    }
}

impl Environment {
    #[inline]
    pub fn follow_declarations(&mut self, context: &'static Context) -> Result {
        let made = registry::declarations_made();
        let is_current =
            made == self.declared.seen && !self.declared.allocatables.values().any(Allocatable::has_changed);
        if is_current || context.id.kind.is_cpu() { Ok(()) } else { self.catch_up(context, made) }
    }

    #[cold]
    fn catch_up(&mut self, context: &'static Context, made: u64) -> Result {
        let mut new = registry::declarations_in(std::mem::replace(&mut self.declared.seen, made)..made);
        let mut work = context.work(Origin::Routine("declare"), Queue::Sync);
        let mut mapper = Mapper::new(&mut work, self);
        new.retain(|declaration| declaration.piece.creates());
        // Procedures may declare different parts of a common block, which must get one device copy.
        new.sort_by_cached_key(|declaration| declaration.storage().section.start);
        let mut end = 0;
        let overlap = |first: &Declaration, next: &Declaration| {
            end = end.max(first.storage().section.end);
            next.storage().section.start < end
        };
        for group in new.chunk_by(overlap) {
            let origin = group[0].origin;
            mapper.work.origin = origin;
            mapper.map_globals(group).map_err(|error| error.blame(origin))?;
        }
        let mut allocatables = std::mem::take(&mut mapper.environment.declared.allocatables);
        let mut changed: Vec<&mut Allocatable> = allocatables.values_mut().filter(|each| each.has_changed()).collect();
        // All old data goes first, because a new array may have the memory of another's old one.
        changed.iter_mut().try_for_each(|allocatable| mapper.unmap_allocation(allocatable))?;
        for allocatable in changed {
            let origin = allocatable.declaration.origin;
            mapper.work.origin = origin;
            mapper.map_allocation(allocatable).map_err(|error| error.blame(origin))?;
        }
        self.declared.allocatables = allocatables;
        work.finish()
    }
}

impl Mapper<'_> {
    fn map_declared(&mut self, pieces: &mut [Piece]) -> Result {
        self.map(pieces, Counter::Structured, false, |_| false)?;
        if let Some(mapping) = pieces[0].counted.and_then(|start| self.environment.table.at_mut(start)) {
            mapping.is_declared = true;
        }
        Ok(())
    }

    fn map_globals(&mut self, group: &[Declaration]) -> Result {
        self.map_declared(&mut group.iter().map(Declaration::storage).collect::<Vec<_>>())?;
        for declaration in group.iter().filter(|each| each.is_allocatable() && !each.piece.has(flag::OPENMP)) {
            let allocatable = Allocatable { declaration: declaration.clone(), seen: Vec::new(), mapped: None };
            self.environment.declared.allocatables.entry(declaration.piece.handle).or_insert(allocatable);
        }
        Ok(())
    }

    fn unmap_allocation(&mut self, allocatable: &mut Allocatable) -> Result {
        let Some(start) = allocatable.mapped.take() else { return Ok(()) };
        // Kernels reach the data through its descriptor, so any queue may be using it.
        self.work.device().wait_all()?;
        if let Some(mapping) = self.environment.table.at_mut(start) {
            mapping.structured = mapping.structured.saturating_sub(1);
            // The memory of an allocatable is gone, whatever `enter data` has counted. A pointer's target may live on.
            if !allocatable.descriptor().is_pointer() && mapping.structured == 0 {
                mapping.dynamic = 0;
            }
        }
        self.remove_if_unused(start)
    }

    fn map_allocation(&mut self, allocatable: &mut Allocatable) -> Result {
        let descriptor = allocatable.descriptor();
        allocatable.seen = allocatable.contents().to_vec();
        let mut data = allocatable.declaration.piece.clone();
        data.section = descriptor.section().unwrap_or(Section::EMPTY);
        (data.base, data.device, data.handle) = (descriptor.base(), descriptor.base(), 0);
        // A pointer may have been aimed at data that already has values.
        if descriptor.is_pointer() {
            data.action = Action::CopyIn;
        }
        let mut pieces = [data];
        self.map_declared(&mut pieces)?;
        allocatable.mapped = pieces[0].counted;
        self.point(descriptor.address(), descriptor.bytes(), pieces[0].device).map(drop)
    }

    /// Unmaps the globals that a library declared, and forgets what is known about all images.
    pub fn forget_library(&mut self, declarations: &[Declaration]) -> Result {
        self.environment.images.clear();
        if self.shares_memory() {
            return Ok(());
        }
        for declaration in declarations.iter().filter(|declaration| declaration.piece.creates()) {
            let start = declaration.storage().section.start;
            let allocatables = &mut self.environment.declared.allocatables;
            if allocatables.get(&start).is_some_and(|each| each.declaration.serial == declaration.serial)
                && let Some(mut allocatable) = allocatables.remove(&start)
            {
                self.unmap_allocation(&mut allocatable)?;
            }
            if let Some(mapping) = self.environment.table.at_mut(start) {
                mapping.structured = mapping.structured.saturating_sub(1);
            }
            self.remove_if_unused(start)?;
        }
        Ok(())
    }
}
