//! The queries and mappings that only the API offers.

use super::present::Mapping;
use super::{Environment, Mapper, Piece, Section};
use crate::error::{Result, bail};
use gangway_abi::data::Action;
use std::ops::Range;

impl Environment {
    /// The directive and the variable of the mapping that has this device address.
    pub fn names_at_device(&self, device: usize) -> Option<(String, String)> {
        self.table.at_device(device).map(|mapping| (mapping.place.to_string(), mapping.variable.to_string()))
    }
}

impl Mapper<'_> {
    /// Notes that the program gets the device address of this data, which from then on must always be there in full.
    pub fn expose(&mut self, host: usize) -> Result {
        let start = self.table().pointed_to(host).filter(|mapping| !mapping.is_exposed).map(|mapping| mapping.start);
        let Some(mapping) = start.and_then(|start| self.environment.table.at_mut(start)) else { return Ok(()) };
        mapping.is_exposed = true;
        let range = mapping.range();
        let has_pointers = self.table().attached_in(range).next().is_some();
        if has_pointers { crate::deferred::expose_all() } else { crate::deferred::expose() }
    }

    pub fn is_exposed(&self, device: usize) -> bool {
        self.table().at_device(device).is_some_and(|mapping| mapping.is_exposed || mapping.is_borrowed)
    }

    /// The whole device copy that has a device address, unless the program may be using that without the runtime.
    pub fn hidden_copy(&self, device: usize) -> Option<Range<usize>> {
        let mapping =
            self.table().at_device(device).filter(|it| !(it.is_exposed || it.is_borrowed || it.is_retargeted))?;
        Some(mapping.device..mapping.translate(mapping.end))
    }

    /// Whether a device address is the base of a section that starts further on.
    pub fn is_base_outside(&self, device: usize) -> bool {
        self.table().apart_from_bases().any(|mapping| mapping.translate(mapping.base) == device)
    }

    /// The device address of a host address, for the program; null if it is not present.
    pub fn device_pointer(&mut self, host: usize) -> Result<usize> {
        self.expose(host).map(|()| self.device_address(host..host).unwrap_or(0))
    }

    /// As [`Self::device_pointer`], also for the base of a section. What is not present keeps its address.
    pub fn pointer_on_device(&mut self, host: usize) -> Result<usize> {
        self.expose(host).map(|()| self.environment.attached_value(host))
    }

    /// The parts of `range` that have device copies, in order, each with its device address.
    pub fn present_parts(&mut self, range: Range<usize>) -> Result<Vec<(Range<usize>, usize)>> {
        let part = |mapping: &Mapping| {
            let start = mapping.start.max(range.start);
            (start..mapping.end.min(range.end), mapping.translate(start))
        };
        let mut parts: Vec<_> = self.table().overlapping(range.clone()).map(part).collect();
        parts.sort_by_key(|(part, _)| part.start);
        parts.iter().try_for_each(|(part, _)| self.expose(part.start)).map(|()| parts)
    }

    /// The device address of `range`, if all of it is present. An empty range stands for its address.
    pub fn device_address(&self, range: Range<usize>) -> Option<usize> {
        let mapping = if range.is_empty() { self.table().at(range.start) } else { self.table().holding(range.clone()) };
        mapping.map(|mapping| mapping.translate(range.start)).or(self.in_place(range.start))
    }

    pub fn require_device_address(&self, section: Section) -> Result<usize> {
        self.device_address(section.range()).ok_or_else(|| self.not_present(&Piece::new(Action::Present, 0, section)))
    }

    pub fn host_address(&self, device: usize) -> Option<usize> {
        let mapping = self.table().at_device(device);
        mapping.map(|mapping| device.wrapping_sub(mapping.offset())).or(self.in_place(device))
    }

    /// `acc_map_data`. The mapping counts as structured, so that only `acc_unmap_data` ends it.
    pub fn map_onto(&mut self, range: Range<usize>, device: usize) -> Result {
        if let Some(mapped) = self.table().overlapping(range.clone()).next() {
            bail!("the {} bytes at {:#x} overlap data that {} mapped", range.len(), range.start, mapped.place);
        }
        self.work.context.expect_copies();
        self.environment.table.insert(Mapping {
            start: range.start,
            end: range.end,
            base: range.start,
            device,
            structured: 1,
            is_borrowed: true,
            place: self.work.origin.to_string().into(),
            ..Mapping::default()
        });
        self.note_mapped(range.start, false)
    }

    /// `acc_unmap_data`
    pub fn unmap(&mut self, host: usize) -> Result {
        match self.table().at(host).filter(|mapping| mapping.is_borrowed && mapping.start == host) {
            Some(mapping) if mapping.structured == 1 => self.remove(host),
            Some(_) => bail!("the data at {host:#x} is still in use by a data or compute construct"),
            None => bail!("{host:#x} is not an address that acc_map_data mapped"),
        }
    }
}
