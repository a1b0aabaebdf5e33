//! `-gpu=autocompare`: runs each kernel on the host too, and compares what the two runs leave.
//!
//! The host's run works on a copy of the data, so it changes nothing that the program sees. It starts from the
//! device's values, so that rounding cannot build up from kernel to kernel. Where the host has written an element
//! and the device has not been told, it starts from the host's value, as a run on CPU cores would.

mod differences;
mod reach;
mod stage;
mod tolerance;

use super::{Construct, Mapper};
use crate::context::Work;
use crate::describe::{self, Description};
use crate::device::{POISON, Queue, Request, Span, cpu, host_bytes};
use crate::error::{Result, print_line};
use crate::{context, registry};
use gangway_abi::UnitOptions;
use gangway_abi::kernel::Header;
use reach::{Block, Reach};
use stage::Stage;
use std::ops::Range;
use std::sync::Arc;
use tolerance::Policy;
pub use tolerance::print_summary;

/// Both copies of a mapping, as they were when the device's was last seen to change.
pub(super) struct History {
    host: Vec<u8>,
    device: Vec<u8>,
}

/// The bytes of one block before and after a run.
#[derive(Default)]
struct Run {
    before: Vec<u8>,
    after: Vec<u8>,
}

/// A block that a kernel can reach.
struct Subject {
    block: Block,
    description: Option<Arc<Description>>,
    on_device: Run,
    on_host: Run,
}

impl Subject {
    fn grain(&self) -> usize {
        self.description.as_ref().map_or(8, |description| description.grain())
    }
}

/// Calls `launch`, waits for the kernel, and reports how its results differ from the host's.
pub fn launch(mut work: Work, construct: &Construct, request: &Request, launch: impl FnOnce() -> Result) -> Result {
    let (policy, device) = (Policy::get()?, work.device());
    if policy.is_off() || !work.with_table_as_is(|mapper| Ok(mapper.compares()))? {
        return launch();
    }
    device.wait_all()?;
    // SAFETY: compiled code passes a block of the kernel's size.
    let parameters =
        unsafe { host_bytes(request.parameters as usize, request.kernel.parameter_bytes as usize) }.to_vec();
    let mut reach = work.with_table_as_is(|mapper| Ok(Reach::new(mapper, construct, request)))?;
    if let Some(piece) = reach.foreign(device, construct) {
        if policy.is_first_skip(request.kernel) {
            let (place, name) = (request.origin(), piece.name());
            print_line(format!("{place}: warning: not compared, because Gangway did not allocate `{name}`"));
        }
        return launch();
    }
    let mut subjects = work.with_table_as_is(|mapper| mapper.subjects(&mut reach, &parameters))?;
    launch()?;
    device.wait_all()?;
    let host = context::start(cpu::CALLING_THREAD)?;
    let run = |parameters| host.device.launch(&Request { parameters, globals: None, queue: Queue::Sync, ..*request });
    // The table's lock keeps other threads' launches away from the globals, which hold the host's run for a while.
    work.with_table_as_is(|mapper| {
        for subject in &mut subjects {
            subject.on_device.after = mapper.fetch(&subject.block)?;
        }
        Stage::new(&reach, &subjects)?.run(&mut subjects, &parameters, run)?;
        subjects.iter().for_each(|subject| mapper.extend_history(subject));
        Ok(())
    })?;
    policy.compare(request.origin(), work.context.id, &subjects)
}

impl Mapper<'_> {
    pub(super) fn compares(&self) -> bool {
        registry::has_option(UnitOptions::AUTOCOMPARE)
            && !self.shares_memory()
            && self.work.device().checker().is_none()
    }

    pub(super) fn start_history(&mut self, host: Range<usize>, device: usize, is_filled: bool) -> Result {
        // SAFETY: the program has just named the data.
        let current = || unsafe { host_bytes(host.start, host.len()) }.to_vec();
        let bytes = if is_filled { current() } else { vec![POISON; host.len()] };
        if !is_filled {
            // Until a kernel writes it, the host's data then counts as the newer.
            self.work.in_flight = true;
            self.work.device().write(device, &bytes, self.work.queue)?;
        }
        self.environment.histories.insert(host.start, History { device: bytes.clone(), host: bytes });
        Ok(())
    }

    /// All that a kernel can reach, as each run is to find it.
    fn subjects(&self, reach: &mut Reach, parameters: &[u8]) -> Result<Vec<Subject>> {
        reach.follow(&parameters[size_of::<Header>()..]);
        let mut subjects = Vec::new();
        while let Some(block) = reach.next() {
            let mut subject = self.subject(block)?;
            subject.on_host.before = self.host_input(&subject);
            reach.follow(&subject.on_host.before[subject.block.skew()..]);
            subjects.push(subject);
        }
        Ok(subjects)
    }

    fn fetch(&self, block: &Block) -> Result<Vec<u8>> {
        if block.home == Some(block.device.start) {
            // SAFETY: the block is a slot or managed memory, which both sides reach.
            return Ok(unsafe { host_bytes(block.device.start, block.device.len()) }.to_vec());
        }
        let mut bytes = vec![0; block.device.len()];
        let span = Span::contiguous(bytes.as_mut_ptr() as usize, block.device.start, bytes.len());
        self.work.device().read(span, Queue::Sync).map(|()| bytes)
    }

    fn subject(&self, block: Block) -> Result<Subject> {
        let named = block.named..block.named + block.device.len();
        let description = match self.table().at(block.named).filter(|_| block.named != block.device.start) {
            Some(mapping) => describe::find(mapping.base, &mapping.variable, named),
            None => describe::find(block.named, "", named).filter(|_| block.is_visible),
        };
        let on_device = Run { before: self.fetch(&block)?, after: Vec::new() };
        Ok(Subject { block, description, on_device, on_host: Run::default() })
    }

    /// The device's bytes, except where only the host's copy has changed.
    fn host_input(&self, subject: &Subject) -> Vec<u8> {
        let (mut input, start) = (subject.on_device.before.clone(), subject.block.named);
        let Some(history) = self.environment.histories.get(&start) else { return input };
        // SAFETY: the data is mapped.
        let host = unsafe { host_bytes(start, input.len()) };
        for part in differences::between(host, &history.host, subject.grain()) {
            let is_attached = || self.table().attached_in(start + part.start..start + part.end).next().is_some();
            if input[part.clone()] == history.device[part.clone()] && !is_attached() {
                input[part.clone()].copy_from_slice(&host[part]);
            }
        }
        input
    }

    fn extend_history(&mut self, subject: &Subject) {
        let Subject { block, on_device, on_host, .. } = subject;
        let Some(history) = self.environment.histories.get_mut(&block.named) else { return };
        // SAFETY: the data is mapped.
        let host = unsafe { host_bytes(block.named, block.device.len()) };
        let changed: Vec<_> = differences::between(&on_device.after, &history.device, subject.grain()).collect();
        for part in changed.into_iter().chain(differences::between(&on_host.before, &on_host.after, subject.grain())) {
            history.host[part.clone()].copy_from_slice(&host[part.clone()]);
            history.device[part.clone()].copy_from_slice(&on_device.after[part]);
        }
    }
}
