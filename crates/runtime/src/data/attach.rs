//! Making the device copies of pointers and descriptors point to device memory, and back.

use super::piece::POINTER_BYTES;
use super::present::Attachment;
use super::{Mapper, Piece};
use crate::device::host_bytes;
use crate::error::Result;
use crate::heap;
use gangway_abi::data::{Action, flag};

impl Mapper<'_> {
    /// Attaches the piece's handle if both it and its target are present, and says whether they were.
    pub(super) fn attach(&mut self, piece: &Piece) -> Result<bool> {
        let Some(container) = self.table().at(piece.handle) else { return Ok(false) };
        let is_transient = container.dynamic == 0 && container.structured == 1;
        let is_assigned = piece.has(flag::RETARGETED) && piece.action == Action::Attach;
        if is_assigned && (!is_transient || self.table().attachments.contains_key(&piece.handle)) {
            return Ok(false);
        }
        // SAFETY: the handle is a pointer or descriptor that the program named; both start with the address.
        let pointer = unsafe { (piece.handle as *const usize).read_unaligned() };
        let target = match piece.counted {
            Some(start) => self.table().at(start),
            None if piece.section.is_empty() => self.table().pointed_to(pointer),
            None => None,
        };
        match target {
            Some(target) if pointer != 0 => self.point(piece.handle, piece.handle_bytes(), target.translate(pointer)),
            // A copy of the container is right as it is, unless the pointer has changed since.
            None if (heap::is_managed(pointer) || self.is_device_data(pointer)) && !self.shares_memory() => {
                self.point(piece.handle, piece.handle_bytes(), pointer)
            }
            // The construct is about to assign it, in a copy that goes back to the host at its end.
            _ if is_assigned => self.point(piece.handle, piece.handle_bytes(), pointer),
            _ => Ok(false),
        }
    }

    /// Gives the device copy of a handle the host's contents, but with `target` for its address.
    pub(super) fn point(&mut self, handle: usize, bytes: usize, target: usize) -> Result<bool> {
        let table = &mut self.environment.table;
        let Some(container) = table.holding_mut(handle..handle + bytes) else { return Ok(false) };
        container.queues |= self.work.queue.bit();
        let device = container.translate(handle);
        // SAFETY: the handle is a pointer or descriptor of that size that the program named.
        let (address, bounds) = (target.to_ne_bytes(), &unsafe { host_bytes(handle, bytes) }[POINTER_BYTES..]);
        let mut count = 1;
        if let Some(attachment) = table.attachments.get_mut(&handle)
            && attachment.image.starts_with(&address)
        {
            attachment.count += 1;
            if attachment.image[POINTER_BYTES..] == *bounds {
                return Ok(true);
            }
            count = attachment.count;
        }
        let image: Box<[u8]> = [&address, bounds].concat().into();
        self.work.in_flight = true;
        self.work.settled_device()?.write(device, &image, self.work.queue)?;
        table.attachments.insert(handle, Attachment { count, image });
        Ok(true)
    }

    pub(super) fn detach(&mut self, piece: &Piece) -> Result {
        let (handle, table) = (piece.handle, &mut self.environment.table);
        let Some(attachment) = table.attachments.get_mut(&handle) else { return Ok(()) };
        // A declared allocatable stays attached for as long as it is allocated.
        let least = u64::from(self.environment.declared.follows(handle));
        attachment.count = if piece.has(flag::FINALIZE) { least } else { (attachment.count - 1).max(least) };
        if attachment.count > 0 {
            return Ok(());
        }
        let bytes = attachment.image.len();
        table.attachments.remove(&handle);
        let Some(container) = table.at_mut(handle) else { return Ok(()) };
        container.queues |= self.work.queue.bit();
        self.work.in_flight = true;
        // SAFETY: the handle lies in mapped data, and had this size when it was attached.
        self.work.settled_device()?.write(
            container.translate(handle),
            unsafe { host_bytes(handle, bytes) },
            self.work.queue,
        )
    }
}
