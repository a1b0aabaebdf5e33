//! Transfers by assignment, and `cudaMemcpy` and its kin. An address tells which side it is on.

use super::memory::Memory;
use super::{INVALID_VALUE, SUCCESS, Status, fail, streams};
use crate::api::{download, upload, within_device};
use crate::data::descriptor::Descriptor;
use crate::device::{Queue, Span, host_bytes, move_bytes};
use crate::error::{Origin, Result, bail, guard};
use crate::events::{Data, What};
use crate::{heap, interop, select};
use std::ffi::c_char;

/// A fill uploads this much, and then doubles it on the device.
const PATTERN_BYTES: usize = 32 << 10;

fn is_on_device(address: usize) -> bool {
    interop::owner(address).is_some()
}

/// The ends are the target and the source.
pub fn copy_bytes(origin: Origin, [to, from]: [usize; 2], bytes: usize, queue: Queue) -> Result {
    // The device copies managed memory in a queue's order.
    let is_reached = |address| is_on_device(address) || queue != Queue::Sync && heap::is_managed(address);
    let (owners, number) = ([to, from].map(interop::owner), queue.number() as i32);
    match (is_reached(to), is_reached(from)) {
        (true, true) if matches!(owners, [Some(one), Some(other)] if one.id != other.id) => {
            let mut buffer = vec![0_u8; bytes];
            owners[1].iter().try_for_each(|source| source.device.wait_all())?;
            let span = |device, host: *mut u8| Span::contiguous(host as usize, device, bytes);
            owners[1].iter().try_for_each(|source| source.device.read(span(from, buffer.as_mut_ptr()), Queue::Sync))?;
            owners[0]
                .iter()
                .try_for_each(|target| target.device.write(to, &buffer, Queue::Sync).and(target.device.wait_all()))?;
            select::context()?.device.make_current()
        }
        (true, true) => within_device(origin, to, from, bytes, number),
        (true, false) => upload(origin, to, from, bytes, number),
        (false, true) => download(origin, to, from, bytes, number),
        (false, false) => {
            select::context()?.device.wait(queue)?;
            // SAFETY: the program named both ranges, and neither is a device's.
            unsafe { move_bytes(to, from, bytes) };
            Ok(())
        }
    }
}

fn copy_rows(origin: Origin, ends: [usize; 2], pitches: [usize; 2], bytes: usize, rows: usize, queue: Queue) -> Result {
    if rows <= 1 || bytes == 0 || pitches == [bytes; 2] {
        return copy_bytes(origin, ends, bytes * rows, queue);
    }
    let mut work = select::context()?.work(origin, queue);
    let fits = pitches.iter().all(|pitch| (bytes..=i32::MAX as usize).contains(pitch));
    let Some(cuda) = work.settled_device()?.as_cuda().filter(|_| fits) else {
        return (0..rows)
            .try_for_each(|row| copy_bytes(origin, [0, 1].map(|it| ends[it] + row * pitches[it]), bytes, queue));
    };
    work.in_flight = true;
    cuda.copy_rows(ends, pitches, bytes, rows, queue).and_then(|()| work.finish())
}

/// Repeats `value` over `bytes` bytes.
fn fill(origin: Origin, to: usize, bytes: usize, value: &[u8], queue: Queue) -> Result {
    let mut work = select::context()?.work(origin, queue);
    let device = work.settled_device()?;
    if bytes == 0 {
        return Ok(());
    } else if !is_on_device(to) {
        device.wait(queue)?;
        // SAFETY: the program named the range.
        (to..to + bytes)
            .step_by(value.len())
            .for_each(|to| unsafe { move_bytes(to, value.as_ptr() as usize, value.len()) });
        return Ok(());
    }
    work.in_flight = true;
    let pattern = value.repeat((bytes.min(PATTERN_BYTES) / value.len()).max(1));
    let mut done = pattern.len();
    if value.iter().all(|&byte| byte == 0) && device.checker().is_none() {
        return device.zero(to, bytes, queue).and_then(|()| work.finish());
    }
    device.assign(to, &pattern, queue)?;
    while done < bytes {
        device.copy(to + done, to, done.min(bytes - done), queue)?;
        done *= 2;
    }
    work.finish()
}

/// Where the data is whose variable has this address, which may only stand for it.
fn locate(origin: Origin, address: usize) -> Result<usize> {
    let find = |mapper: &mut crate::data::Mapper| mapper.device_pointer(address);
    let found = if is_on_device(address) { 0 } else { select::context()?.work(origin, Queue::Sync).complete(find)? };
    Ok(if found == 0 { address } else { found })
}

/// One side of an assignment.
struct Side {
    array: Descriptor,
    /// From the descriptor's addresses to the data's.
    offset: usize,
}

impl Side {
    fn new(origin: Origin, array: Descriptor, memory: Memory) -> Result<Self> {
        let data = if memory == Memory::Device { locate(origin, array.base())? } else { array.base() };
        Ok(Self { array, offset: data.wrapping_sub(array.base()) })
    }

    fn start(&self) -> usize {
        self.array.base().wrapping_add(self.offset)
    }

    /// Lets `visit` see the data on the host, at this distance from the descriptor's addresses. Only the pages of the
    /// named elements are touched, however wide the gaps.
    fn on_host(&self, origin: Origin, is_written: bool, visit: impl FnOnce(usize) -> Result) -> Result {
        let Some(section) = self.array.section().filter(|_| is_on_device(self.start())) else {
            return visit(self.offset);
        };
        let mut mirror = vec![0_u8; section.range().len()];
        let shift = (mirror.as_mut_ptr() as usize).wrapping_sub(section.start);
        let mut work = select::context()?.work(origin, Queue::Sync);
        let mut transfer = || {
            let (device, host) = (work.settled_device()?, section.start.wrapping_add(shift));
            let data = Data { variable: "", host, device: self.start(), bytes: section.named_bytes() };
            work.report(|| if is_written { What::UploadStart(data) } else { What::DownloadStart(data) });
            section.for_each_span(self.offset, &mut |span| {
                let span = Span { host: span.host.wrapping_add(shift), ..span };
                if is_written { device.upload(span, Queue::Sync) } else { device.download(span, Queue::Sync) }
            })?;
            work.report(|| if is_written { What::Upload(data) } else { What::Download(data) });
            work.wait()
        };
        if is_written { visit(shift).and_then(|()| transfer()) } else { transfer().and_then(|()| visit(shift)) }
    }
}

/// Two sections of one shape, as planes of evenly spaced rows. Each pair is for the target and the source.
struct Planes<'a> {
    sides: [&'a Side; 2],
    row_elements: usize,
    rows: usize,
    pitches: [usize; 2],
}

impl<'a> Planes<'a> {
    /// `None` unless both are on the device, have no byte in common, and run forwards.
    fn within_device(to: &'a Side, from: &'a Side) -> Option<Self> {
        let (sides, arrays) = ([to, from], [to.array, from.array]);
        let is_apart = to.array.section()?.misses(&from.array.section()?);
        let row_elements = to.array.run_length().min(from.array.run_length());
        // The rows are along the first dimension that a row does not cover.
        let mut covered = 1;
        let rows = to.array.extents().find(|extent| {
            covered *= extent;
            covered > row_elements
        })?;
        let [target, source] = arrays.map(|array| array.element(row_elements).checked_sub(array.base()));
        (is_apart && sides.iter().all(|side| is_on_device(side.start()))).then_some(Self {
            sides,
            row_elements,
            rows,
            pitches: [target?, source?],
        })
    }

    fn copy(&self, origin: Origin) -> Result {
        let array = self.sides[0].array;
        (0..array.element_count()).step_by(self.row_elements * self.rows).try_for_each(|first| {
            let ends = self.sides.map(|side| side.array.element(first).wrapping_add(side.offset));
            copy_rows(origin, ends, self.pitches, self.row_elements * array.element_bytes(), self.rows, Queue::Sync)
        })
    }
}

/// False if the two differ in type or shape, or one is not allocated.
fn assign(origin: Origin, to: (Descriptor, Memory), from: (Descriptor, Memory)) -> Result<bool> {
    let (target, source) = (to.0, from.0);
    let is_scalar = source.extents().len() == 0;
    let conforms = is_scalar || target.extents().eq(source.extents());
    if target.base() == 0 || source.base() == 0 || !target.has_type_of(source) || !conforms {
        return Ok(false);
    }
    let (count, bytes) = (target.element_count(), target.element_bytes());
    if count * bytes == 0 {
        return Ok(true);
    }
    streams::finish(streams::DEFAULT)?;
    let (to, from) = (Side::new(origin, target, to.1)?, Side::new(origin, source, from.1)?);
    let overlap = to.start().abs_diff(from.start()) < count * bytes;
    if target.is_contiguous() && source.is_contiguous() && source.element_count() == count && !overlap {
        return copy_bytes(origin, [to.start(), from.start()], count * bytes, Queue::Sync).map(|()| true);
    }
    if !is_scalar && let Some(planes) = Planes::within_device(&to, &from) {
        return planes.copy(origin).map(|()| true);
    }
    // All is read before any is written, since the two may overlap.
    let mut values = Vec::with_capacity(source.element_count() * bytes);
    from.on_host(origin, false, |shift| {
        // SAFETY: the runs are those of the array that the program named, or of its mirror.
        source.runs().for_each(|(start, bytes)| values.extend(unsafe { host_bytes(start.wrapping_add(shift), bytes) }));
        Ok(())
    })?;
    if is_scalar && target.is_contiguous() {
        return fill(origin, to.start(), count * bytes, &values, Queue::Sync).map(|()| true);
    }
    let values = if is_scalar { values.repeat(count) } else { values };
    let scatter = |shift: usize| {
        target.runs().fold(values.as_ptr() as usize, |next, (start, bytes)| {
            // SAFETY: as above, and the two have as many elements.
            unsafe { move_bytes(start.wrapping_add(shift), next, bytes) };
            next + bytes
        });
        Ok(())
    };
    to.on_host(origin, true, scatter).map(|()| true)
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_try_copying(
    to: Descriptor,
    to_memory: Memory,
    from: Descriptor,
    from_memory: Memory,
    line: *const c_char,
) -> Status {
    let origin = interop::routine(line);
    guard(origin, || Ok(if assign(origin, (to, to_memory), (from, from_memory))? { SUCCESS } else { INVALID_VALUE }))
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_copy(
    to: Descriptor,
    to_memory: Memory,
    from: Descriptor,
    from_memory: Memory,
    line: *const c_char,
) {
    let origin = interop::routine(line);
    guard(origin, || {
        let shape = |array: Descriptor| Vec::from_iter(array.extents());
        match assign(origin, (to, to_memory), (from, from_memory))? {
            true => Ok(()),
            false if to.base() == 0 || from.base() == 0 => bail!("the device data here is not allocated"),
            false => bail!("the two sides of this transfer have the shapes {:?} and {:?}", shape(to), shape(from)),
        }
    })
}

/// The queue of a routine that may be asynchronous.
fn queue_of(stream: Option<&usize>) -> Result<Queue> {
    let queue = streams::queue(stream.copied().unwrap_or(streams::DEFAULT))?;
    if stream.is_some() { Ok(queue) } else { streams::finish(streams::DEFAULT).map(|()| Queue::Sync) }
}

/// `rows` rows of `bytes` each. The pitches are in bytes too.
#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_memcpy(
    ends: &[usize; 2],
    pitches: &[usize; 2],
    bytes: i64,
    rows: i64,
    stream: Option<&usize>,
) -> Status {
    let origin = Origin::Routine("cudaMemcpy");
    guard(origin, || {
        if bytes < 0 || rows < 0 || bytes > 0 && ends.contains(&0) {
            return fail(INVALID_VALUE);
        }
        copy_rows(origin, *ends, *pitches, bytes as usize, rows as usize, queue_of(stream)?).map(|()| SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_memset(
    to: usize,
    value: usize,
    value_bytes: usize,
    count: i64,
    stream: Option<&usize>,
) -> Status {
    let origin = Origin::Routine("cudaMemset");
    guard(origin, || {
        if count < 0 || count > 0 && to == 0 {
            return fail(INVALID_VALUE);
        }
        // SAFETY: the contract.
        let value = unsafe { host_bytes(value, value_bytes) };
        fill(origin, to, count as usize * value_bytes, value, queue_of(stream)?).map(|()| SUCCESS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __gw_cuda_address(data: Descriptor) -> usize {
    data.base()
}
