//! A launch that is held back, with its own copy of all that the host may change unnoticed.

use super::machine;
use super::reach::{self, Array, Object, Reach, Track, covers, overlap};
use crate::context::Context;
use crate::device::cpu::{self, CacheLine};
use crate::device::{Queue, Request, host_bytes};
use crate::error::Result;
use crate::{residency, shape};
use gangway_abi::kernel::{Gang, Header, Kernel, Launch};
use gangway_abi::subscripts::Subscripts;
use std::ops::Range;

/// Sizes, coefficients and the pointers in a structure are copied, so that the host may go on to change them.
const MOST_COPIED_BYTES: usize = 4 << 10;
/// The host's accesses to small variables and to Fortran's descriptors have no guards. All those are shorter than this.
const LEAST_GUARDED_BYTES: usize = 512;
/// Each part has results of its own.
const MOST_REDUCED_BYTES: u64 = 256;
const PAGE_BYTES: usize = 4 << 10;

pub struct Sweep {
    pub kernel: &'static Kernel,
    pub context: &'static Context,
    /// Its lists are gone, and a CPU needs none of them.
    launch: Launch,
    parameters: *mut Header,
    /// The parameter block, the copies that it points to, and scratch memory.
    storage: Vec<Vec<CacheLine>>,
    /// Its rows, the columns of each, and the iterations in each of those. One of each if it runs as a whole.
    pub extents: [u64; 3],
    pub is_whole: bool,
    /// It has too little work for a second thread.
    pub is_tiny: bool,
    pub streams: bool,
    pub tracks: Vec<Track>,
    /// The same for whole rows.
    pub row_tracks: Vec<Track>,
    pub arrays: Vec<Array>,
    /// Parts of objects that are too large to go without guards.
    guarded: Vec<Range<usize>>,
    /// The host could notice if it had not run by the end of its construct.
    pub is_urgent: bool,
}

// SAFETY: the threads of a pass only read the parameter block.
unsafe impl Sync for Sweep {}

impl Sweep {
    /// `None` if it cannot join the launches that are held.
    ///
    /// # Safety
    /// The subscripts must be those of the request's kernel.
    pub unsafe fn of(
        (context, threads): (&'static Context, usize),
        request: &Request,
        subscripts: &Subscripts,
        held: &[Self],
    ) -> Option<Self> {
        let (kernel, launch) = (request.kernel, *request.launch);
        let plan = shape::for_cpu(kernel, &launch, threads);
        let is_whole = subscripts.nest_depth == 0 || launch.in_order != 0;
        let is_allowed = match is_whole {
            true => plan.shape.gang_count() == 1 && launch.cpu_scratch == 0 && kernel.finish.is_none(),
            false => launch.cpu_scratch <= MOST_REDUCED_BYTES,
        };
        (is_allowed && gangway_abi::kernel::ExactBlock::of(&launch).is_none()).then_some(())?;
        let is_current = |range: &Range<usize>| !held.iter().any(|each| each.could_change(range));
        let block = request.parameters as usize..request.parameters as usize + kernel.parameter_bytes as usize;
        // SAFETY: compiled code passes a block of the kernel's size, and the caller vouches for the rest.
        let Reach { trips, objects } =
            unsafe { Reach::of(subscripts, host_bytes(block.start, block.len()), &is_current) }?;
        let trips = if is_whole { &[][..] } else { &trips };
        let extent = |axis: usize| trips.get(axis).copied().unwrap_or(1);
        let mut sweep = Self {
            kernel,
            context,
            launch,
            parameters: std::ptr::null_mut(),
            storage: Vec::new(),
            extents: [extent(0), extent(1), trips.iter().skip(2).product()],
            is_whole,
            is_tiny: shape::is_tiny(&launch),
            streams: subscripts.streams != 0,
            tracks: Vec::new(),
            row_tracks: Vec::new(),
            arrays: Vec::new(),
            guarded: Vec::new(),
            is_urgent: kernel.finish.is_some(),
        };
        sweep.parameters = sweep.copy(block) as *mut Header;
        let tracks = objects.iter().flat_map(|each| &each.tracks);
        let written = Vec::from_iter(tracks.filter(|each| each.writes).map(Track::range));
        for object in objects {
            let is_constant = is_current(&object.range) && !written.iter().any(|each| overlap(each, &object.range));
            sweep.adopt(object, is_constant, held)?;
        }
        if is_whole {
            sweep.tracks = sweep.tracks.iter().map(Track::fixed).collect();
        }
        sweep.tracks = reach::merge(std::mem::take(&mut sweep.tracks));
        sweep.row_tracks = reach::merge(sweep.tracks.iter().map(Track::across_rows).collect());
        sweep.arrays = reach::arrays(&sweep.row_tracks);
        Some(sweep)
    }

    fn adopt(&mut self, object: Object, is_constant: bool, held: &[Self]) -> Option<()> {
        let Object { tracks, range, certain, parameter } = object;
        if let Some(offset) = parameter.filter(|_| is_constant && range == certain && range.len() <= MOST_COPIED_BYTES)
        {
            let shift = self.copy(range.clone()).wrapping_sub(range.start);
            // SAFETY: the block is this launch's own, and has a pointer there.
            let pointer = unsafe { &mut *self.parameters.byte_add(offset).cast::<usize>() };
            *pointer = pointer.wrapping_add(shift);
            return Some(());
        }
        let pages = range.start / PAGE_BYTES * PAGE_BYTES..range.end.next_multiple_of(PAGE_BYTES);
        let is_known = held.iter().flat_map(|each| &each.guarded).any(|each| covers(each, &range));
        (is_known || !residency::has_other_names(&pages)).then_some(())?;
        if certain.len() >= LEAST_GUARDED_BYTES {
            self.guarded.push(certain);
        } else {
            self.is_urgent |= !is_known && machine::may_hold_variables(range);
        }
        self.tracks.extend(tracks);
        Some(())
    }

    /// Gives the address of a copy that is aligned as the original is.
    fn copy(&mut self, range: Range<usize>) -> usize {
        let offset = range.start % size_of::<CacheLine>();
        let copy = self.allocate(offset + range.len()) + offset;
        // SAFETY: the kernel reads both ends of the original, which are in one object. The copy is as long.
        unsafe { (range.start as *const u8).copy_to_nonoverlapping(copy as *mut u8, range.len()) };
        copy
    }

    fn allocate(&mut self, bytes: usize) -> usize {
        self.storage.push_mut(Vec::with_capacity(bytes.div_ceil(size_of::<CacheLine>()))).as_mut_ptr() as usize
    }

    pub fn bytes(&self) -> f64 {
        self.arrays.iter().map(Array::touched).sum()
    }

    pub fn could_change(&self, range: &Range<usize>) -> bool {
        self.arrays.iter().any(|each| each.is_written() && overlap(&each.range, range))
    }

    pub fn could_use(&self, range: &Range<usize>) -> bool {
        self.arrays.iter().any(|each| overlap(&each.range, range))
    }

    pub fn request(&self) -> Request<'_> {
        Request::new(self.kernel, self.parameters, &self.launch, Queue::Sync)
    }

    /// As if it had never been held.
    pub fn run_by_itself(&self) -> Result {
        let request = self.request();
        self.context.work(request.origin(), Queue::Sync).submit(&request, None)
    }

    /// Makes room for the results of so many parts.
    pub fn prepare(&mut self, parts: u64) {
        let scratch = self.allocate((self.launch.cpu_scratch * parts) as usize) as *mut u8;
        // SAFETY: the block is this launch's own, and starts with a header.
        unsafe { self.parameters.write(Header { scratch: [scratch; 3], finished_gangs: std::ptr::null_mut() }) };
    }

    /// Runs one of the prepared parts: some iterations in the nest's order.
    pub fn run_part(&self, [number, parts]: [u64; 2], iterations: [u64; 2]) {
        let gang = match self.is_whole {
            true => cpu::ONLY_GANG,
            false => Gang { index: [number, 0, 0], count: [parts, 1, 1], iterations },
        };
        // SAFETY: the function is compiled code, and this is a copy of the block that was passed for it.
        cpu::as_gang(&gang, || unsafe { (self.kernel.run_gang)(self.parameters, &gang) });
    }

    /// Combines the results of all parts, in their order.
    pub fn finish(&self, parts: u64) {
        let gang = Gang { count: [parts, 1, 1], ..cpu::ONLY_GANG };
        // SAFETY: as in `run_part`.
        self.kernel.finish.inspect(|finish| cpu::as_gang(&gang, || unsafe { finish(self.parameters, &gang) }));
    }
}
