//! The routines that deal in device addresses.

use super::{SYNC, routines};
use crate::context::Work;
use crate::data::{Mapper, Section};
use crate::device::{Queue, Span};
use crate::error::{Origin, Result, bail, guard};
use crate::events::{Data, What};
use crate::select;
use gangway_abi::UnitOptions;

pub fn with_table<T>(origin: Origin, call: impl FnOnce(&mut Mapper) -> Result<T>) -> Result<T> {
    select::context()?.work(origin, Queue::Sync).complete(call)
}

/// Runs one copy between two addresses, and waits for it unless it is asynchronous.
fn copy(origin: Origin, ends: [usize; 2], bytes: usize, queue: i32, start: impl FnOnce(&Work) -> Result) -> Result {
    let mut work = select::context()?.work(origin, select::queue(queue.into())?);
    if bytes == 0 || ends[0] == ends[1] {
        return Ok(());
    }
    if ends.contains(&0) {
        bail!("one of the addresses is null");
    }
    start(&work)?;
    work.in_flight = true;
    work.finish()
}

pub fn upload(origin: Origin, device: usize, host: usize, bytes: usize, queue: i32) -> Result {
    copy(origin, [device, host], bytes, queue, |work| {
        let data = Data { variable: "", host, device, bytes };
        work.report(|| What::UploadStart(data));
        work.device().upload(Span::contiguous(host, device, bytes), work.queue)?;
        work.report(|| What::Upload(data));
        Ok(())
    })
}

pub fn download(origin: Origin, host: usize, device: usize, bytes: usize, queue: i32) -> Result {
    copy(origin, [host, device], bytes, queue, |work| {
        let data = Data { variable: "", host, device, bytes };
        work.report(|| What::DownloadStart(data));
        work.device().download(Span::contiguous(host, device, bytes), work.queue)?;
        work.report(|| What::Download(data));
        Ok(())
    })
}

pub fn within_device(origin: Origin, to: usize, from: usize, bytes: usize, queue: i32) -> Result {
    copy(origin, [to, from], bytes, queue, |work| work.device().copy(to, from, bytes, work.queue))
}

/// Copies between the device copies of two host variables, each given with its device's number.
pub fn between_devices(origin: Origin, to: (usize, i32), from: (usize, i32), bytes: usize, queue: i32) -> Result {
    if bytes == 0 {
        return Ok(());
    }
    let find = |(host, number): (usize, i32), queue: Queue| -> Result<(Work, usize)> {
        let mut work = select::context_numbered(Some(number.into()))?.work(origin, queue);
        let address = work.with_table(|mapper| mapper.require_device_address(Section::contiguous(host, bytes)))?;
        work.in_flight = true;
        Ok((work, address))
    };
    let ((mut target, to), (mut source, from)) = (find(to, Queue::Sync)?, find(from, select::queue(queue.into())?)?);
    if source.context.id == target.context.id {
        source.settled_device()?.copy(to, from, bytes, source.queue)?;
        return source.finish();
    }
    let mut buffer = vec![0_u8; bytes];
    source.settled_device()?.read(Span::contiguous(buffer.as_mut_ptr() as usize, from, bytes), source.queue)?;
    target.device().write(to, &buffer, Queue::Sync)?;
    target.finish()?;
    select::context()?.device.make_current()
}

#[unsafe(no_mangle)]
extern "C" fn __gw_device_address(host: usize, is_moved: &bool) -> usize {
    let origin = Origin::Routine("host_data");
    if *is_moved { guard(origin, || with_table(origin, |mapper| mapper.pointer_on_device(host))) } else { host }
}

routines! { origin;
    fn acc_malloc(bytes: usize) -> usize {
        if bytes == 0 {
            return Ok(0);
        }
        let context = select::context()?;
        let Some(address) = context.allocate(bytes)? else { return Ok(0) };
        if crate::registry::has_option(UnitOptions::ZERO_INIT) {
            context.device.zero(address, bytes, Queue::Sync).and_then(|()| context.device.wait_all())?;
        }
        Ok(address)
    }

    fn acc_free(address: usize) {
        if address == 0 {
            return Ok(());
        }
        // Nothing tells which queues have used the memory.
        let device = &select::context()?.device;
        device.wait_all().and_then(|()| device.free(address, Queue::Sync))
    }

    fn acc_map_data(host: usize, device: usize, bytes: usize) {
        if host == 0 || device == 0 || bytes == 0 {
            bail!("an address is null, or the size is zero");
        }
        with_table(origin, |mapper| mapper.map_onto(Section::contiguous(host, bytes).range(), device))
    }

    fn acc_unmap_data(host: usize) { with_table(origin, |mapper| mapper.unmap(host)) }
    fn acc_deviceptr(host: usize) -> usize { with_table(origin, |mapper| mapper.device_pointer(host)) }
    fn acc_hostptr(device: usize) -> usize { with_table(origin, |mapper| Ok(mapper.host_address(device).unwrap_or(0))) }

    fn acc_is_present(host: usize, bytes: usize) -> i32 {
        with_table(origin, |mapper| Ok(mapper.device_address(Section::contiguous(host, bytes).range()).is_some().into()))
    }

    fn acc_memcpy_to_device(to: usize, from: usize, bytes: usize) { upload(origin, to, from, bytes, SYNC) }
    fn acc_memcpy_from_device(to: usize, from: usize, bytes: usize) { download(origin, to, from, bytes, SYNC) }
    fn acc_memcpy_device(to: usize, from: usize, bytes: usize) { within_device(origin, to, from, bytes, SYNC) }

    fn acc_memcpy_to_device_async(to: usize, from: usize, bytes: usize, queue: i32) {
        upload(origin, to, from, bytes, queue)
    }

    fn acc_memcpy_from_device_async(to: usize, from: usize, bytes: usize, queue: i32) {
        download(origin, to, from, bytes, queue)
    }

    fn acc_memcpy_device_async(to: usize, from: usize, bytes: usize, queue: i32) {
        within_device(origin, to, from, bytes, queue)
    }

    fn acc_memcpy_d2d(to: usize, from: usize, bytes: usize, to_device: i32, from_device: i32) {
        between_devices(origin, (to, to_device), (from, from_device), bytes, SYNC)
    }

    fn acc_memcpy_d2d_async(to: usize, from: usize, bytes: usize, to_device: i32, from_device: i32, queue: i32) {
        between_devices(origin, (to, to_device), (from, from_device), bytes, queue)
    }
}
