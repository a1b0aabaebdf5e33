//! The routines that act as `enter data`, `exit data` and `update` do.

use super::{SYNC, routines};
use crate::data::{Piece, Section};
use crate::error::{Origin, Result};
use crate::events::Phase;
use crate::select;
use gangway_abi::data::Action::{self, *};
use gangway_abi::data::flag::FINALIZE;

/// Runs a directive of one clause, and returns the device address of its data.
pub fn run(origin: Origin, piece: Piece, queue: i32) -> Result<usize> {
    let mut work = select::context()?.work(origin, select::queue(queue.into())?);
    let mut pieces = [piece];
    let phase = match pieces[0].action {
        CopyOut | Delete | Detach => Phase::ExitData,
        UpdateDevice | UpdateSelf => Phase::Update,
        _ => Phase::EnterData,
    };
    work.in_phase(phase, |work| if work.context.has_copies() { work.move_data(phase, &mut pieces) } else { Ok(()) })?;
    Ok(pieces[0].device)
}

fn enter(origin: Origin, action: Action, host: usize, bytes: usize) -> Result<usize> {
    let device = run(origin, piece(action, 0, host, bytes), SYNC)?;
    if device != host {
        super::memory::with_table(origin, |mapper| mapper.expose(host))?;
    }
    Ok(device)
}

fn act(origin: Origin, action: Action, flags: u32, host: usize, bytes: usize, queue: i32) -> Result {
    run(origin, piece(action, flags, host, bytes), queue).map(drop)
}

fn piece(action: Action, flags: u32, host: usize, bytes: usize) -> Piece {
    Piece::new(action, flags, Section::contiguous(host, if host == 0 { 0 } else { bytes }))
}

fn point(origin: Origin, action: Action, flags: u32, handle: usize, queue: i32) -> Result {
    let mut piece = Piece::new(action, flags, Section::EMPTY);
    piece.handle = handle;
    run(origin, piece, queue).map(drop)
}

routines! { origin;
    fn acc_copyin(host: usize, bytes: usize) -> usize { enter(origin, CopyIn, host, bytes) }
    fn acc_pcopyin(host: usize, bytes: usize) -> usize { enter(origin, CopyIn, host, bytes) }
    fn acc_present_or_copyin(host: usize, bytes: usize) -> usize { enter(origin, CopyIn, host, bytes) }
    fn acc_copyin_async(host: usize, bytes: usize, queue: i32) { act(origin, CopyIn, 0, host, bytes, queue) }

    fn acc_create(host: usize, bytes: usize) -> usize { enter(origin, Create, host, bytes) }
    fn acc_pcreate(host: usize, bytes: usize) -> usize { enter(origin, Create, host, bytes) }
    fn acc_present_or_create(host: usize, bytes: usize) -> usize { enter(origin, Create, host, bytes) }
    fn acc_create_async(host: usize, bytes: usize, queue: i32) { act(origin, Create, 0, host, bytes, queue) }

    fn acc_copyout(host: usize, bytes: usize) { act(origin, CopyOut, 0, host, bytes, SYNC) }
    fn acc_copyout_async(host: usize, bytes: usize, queue: i32) { act(origin, CopyOut, 0, host, bytes, queue) }
    fn acc_copyout_finalize(host: usize, bytes: usize) { act(origin, CopyOut, FINALIZE, host, bytes, SYNC) }

    fn acc_copyout_finalize_async(host: usize, bytes: usize, queue: i32) {
        act(origin, CopyOut, FINALIZE, host, bytes, queue)
    }

    fn acc_delete(host: usize, bytes: usize) { act(origin, Delete, 0, host, bytes, SYNC) }
    fn acc_delete_async(host: usize, bytes: usize, queue: i32) { act(origin, Delete, 0, host, bytes, queue) }
    fn acc_delete_finalize(host: usize, bytes: usize) { act(origin, Delete, FINALIZE, host, bytes, SYNC) }

    fn acc_delete_finalize_async(host: usize, bytes: usize, queue: i32) {
        act(origin, Delete, FINALIZE, host, bytes, queue)
    }

    fn acc_update_device(host: usize, bytes: usize) { act(origin, UpdateDevice, 0, host, bytes, SYNC) }
    fn acc_update_device_async(host: usize, bytes: usize, queue: i32) { act(origin, UpdateDevice, 0, host, bytes, queue) }
    fn acc_update_self(host: usize, bytes: usize) { act(origin, UpdateSelf, 0, host, bytes, SYNC) }
    fn acc_update_self_async(host: usize, bytes: usize, queue: i32) { act(origin, UpdateSelf, 0, host, bytes, queue) }

    fn acc_attach(pointer: usize) { point(origin, Attach, 0, pointer, SYNC) }
    fn acc_attach_async(pointer: usize, queue: i32) { point(origin, Attach, 0, pointer, queue) }
    fn acc_detach(pointer: usize) { point(origin, Detach, 0, pointer, SYNC) }
    fn acc_detach_async(pointer: usize, queue: i32) { point(origin, Detach, 0, pointer, queue) }
    fn acc_detach_finalize(pointer: usize) { point(origin, Detach, FINALIZE, pointer, SYNC) }
    fn acc_detach_finalize_async(pointer: usize, queue: i32) { point(origin, Detach, FINALIZE, pointer, queue) }
}
