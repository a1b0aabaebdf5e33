//! Making the device copies of pointers and descriptors point to device memory, and back.

use super::batch::{Move, Place, Source};
use super::piece::POINTER_BYTES;
use super::present::Attachment;
use super::transfer::Direction;
use super::{Mapper, Piece};
use crate::device::{Span, host_bytes};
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
            Some(target) if pointer != 0 => {
                let offset = target.offset();
                piece.handles().try_fold(false, |_, handle| {
                    // SAFETY: as above.
                    let pointer = unsafe { (handle as *const usize).read_unaligned() };
                    self.point(handle, piece.handle_bytes(), pointer.wrapping_add(offset))
                })
            }
            // A copy of the container is right as it is, unless the pointer has changed since.
            None if (heap::is_shared(pointer) || self.is_device_data(pointer))
                && !self.shares_memory()
                && piece.vector_step == 0 =>
            {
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
        if container.is_exposed {
            crate::deferred::expose_all()?;
        }
        let place = Place { allocation: container.allocation, device: container.translate(handle) };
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
        self.write_handle(place, &image)?;
        self.environment.table.attachments.insert(handle, Attachment { count, image });
        Ok(true)
    }

    fn write_handle(&mut self, Place { allocation, device }: Place, bytes: &[u8]) -> Result {
        if let Some(batch) = &mut self.batch {
            let (span, source) = (Span::contiguous(0, device, bytes.len()), Source::Handle(bytes.into()));
            batch.moves.push(Move { span, direction: Direction::ToDevice, allocation, source });
            return Ok(());
        }
        self.work.in_flight = true;
        self.work.settled_device()?.write(device, bytes, self.work.queue)
    }

    pub(super) fn detach_all(&mut self, pieces: &[Piece], chosen: impl Fn(&Piece) -> bool) -> Result {
        self.in_batch(self.is_worth_a_batch(pieces.iter())?, |mapper| {
            let mut chosen = pieces.iter().filter(|piece| chosen(piece));
            chosen.try_for_each(|piece| piece.handles().try_for_each(|handle| mapper.detach(piece, handle)))
        })
    }

    fn detach(&mut self, piece: &Piece, handle: usize) -> Result {
        let table = &mut self.environment.table;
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
        let place = Place { allocation: container.allocation, device: container.translate(handle) };
        // SAFETY: the handle lies in mapped data, and had this size when it was attached.
        self.write_handle(place, unsafe { host_bytes(handle, bytes) })
    }
}
