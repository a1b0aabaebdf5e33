//! The emulated GPU under `-fsanitize=acc`. Work is done as soon as it is queued, and the checker keeps the queues.

use super::Emu;
use crate::check::{self, Writer};
use crate::device::{Device, Queue, Request, Span, no_room_for_scratch};
use crate::error::Result;
use crate::shape::Shape;
use crate::sync::lock;
use std::ops::Range;

pub struct Checked {
    pub emu: Emu,
    pub checker: &'static check::Shared,
}

impl Checked {
    /// The checker reads the device's side of an operation, so that must be allocated.
    fn require(&self, device: usize, bytes: usize) -> Result<Range<usize>> {
        lock(&self.emu.state).memory.check(device, bytes).map(|_| device..device + bytes)
    }

    fn transfer(&self, span: Span, queue: Queue, is_upload: bool) -> Result {
        self.require(span.device, span.extent())?;
        let mut checker = self.checker.lock();
        checker.expect_copy(span, queue);
        let ends =
            |row: Span| if is_upload { (row.device, row.host, row.bytes) } else { (row.host, row.device, row.bytes) };
        let run = || if is_upload { self.emu.upload(span, Queue::Sync) } else { self.emu.download(span, Queue::Sync) };
        checker.copy(span.each_row().map(ends), queue, run)
    }

    fn write_as(&self, writer: Writer, device: usize, bytes: &[u8], queue: Queue) -> Result {
        let range = self.require(device, bytes.len())?;
        self.checker.lock().write(range, Some(bytes), writer, queue);
        self.emu.write(device, bytes, Queue::Sync)
    }

    fn allocate_as(&self, bytes: usize, is_set: bool) -> Result<Option<usize>> {
        let address = self.emu.allocate(bytes, Queue::Sync)?;
        Ok(address.inspect(|&address| self.checker.lock().allocated(address..address + bytes, is_set)))
    }
}

impl Device for Checked {
    fn allocate(&self, bytes: usize, _: Queue) -> Result<Option<usize>> {
        self.allocate_as(bytes, false)
    }

    fn allocate_slot(&self, bytes: usize) -> Result<usize> {
        self.allocate_as(bytes, true)?.ok_or_else(|| no_room_for_scratch(bytes))
    }

    fn free(&self, address: usize, _: Queue) -> Result {
        let block = lock(&self.emu.state).memory.holding(address, 0);
        block.into_iter().for_each(|block| self.checker.lock().freed(block));
        self.emu.free(address, Queue::Sync)
    }

    fn free_memory(&self) -> Result<usize> {
        self.emu.free_memory()
    }

    fn reaches(&self, address: usize) -> bool {
        self.emu.reaches(address)
    }

    fn upload(&self, span: Span, queue: Queue) -> Result {
        self.transfer(span, queue, true)
    }

    fn download(&self, span: Span, queue: Queue) -> Result {
        self.transfer(span, queue, false)
    }

    fn write(&self, device: usize, bytes: &[u8], queue: Queue) -> Result {
        self.write_as(Writer::Runtime, device, bytes, queue)
    }

    fn assign(&self, device: usize, bytes: &[u8], queue: Queue) -> Result {
        self.write_as(Writer::Program, device, bytes, queue)
    }

    fn read(&self, span: Span, queue: Queue) -> Result {
        let range = self.require(span.device, span.extent())?;
        self.checker.lock().read(range, queue);
        self.emu.download(span, Queue::Sync)?;
        self.wait(queue)
    }

    fn copy(&self, to: usize, from: usize, bytes: usize, queue: Queue) -> Result {
        self.require(to, bytes).and(self.require(from, bytes))?;
        self.checker.lock().copy([(to, from, bytes)].into_iter(), queue, || self.emu.copy(to, from, bytes, Queue::Sync))
    }

    fn zero(&self, device: usize, bytes: usize, queue: Queue) -> Result {
        let range = self.require(device, bytes)?;
        self.checker.lock().write(range, None, Writer::Runtime, queue);
        self.emu.zero(device, bytes, Queue::Sync)
    }

    fn load(&self, request: &Request) -> Result<Shape> {
        Ok(check::kernel::shape(request, self.emu.load(request)?))
    }

    fn traits(&self) -> u64 {
        self.emu.traits()
    }

    fn launch(&self, request: &Request) -> Result<Shape> {
        let mut grid = super::Grid::new(request, self.emu.warp)?;
        grid.reshape(request, check::kernel::shape(request, grid.shape));
        let shape = grid.shape;
        self.checker.lock().launch(request, || self.emu.submit(super::Operation::Kernel(grid), &[], Queue::Sync))?;
        Ok(shape)
    }

    fn queues(&self) -> Vec<u64> {
        self.checker.lock().queues()
    }

    fn wait(&self, queue: Queue) -> Result {
        if let Queue::Async(queue) = queue {
            self.checker.lock().wait(queue, Queue::Sync);
        }
        Ok(())
    }

    /// A program that has seen a queue idle may rely on that.
    fn is_idle(&self, queue: u64) -> Result<bool> {
        self.wait(Queue::Async(queue)).map(|()| true)
    }

    fn join(&self, awaited: u64, queue: u64) -> Result {
        self.checker.lock().wait(awaited, Queue::Async(queue));
        Ok(())
    }

    fn release_idle_memory(&self) -> Result {
        self.emu.release_idle_memory()
    }

    fn checker(&self) -> Option<&'static check::Shared> {
        Some(self.checker)
    }
}
