//! A launch that has been put off, and the constant records that say what it may be part of.

use super::structures::Value;
use crate::context::Work;
use crate::device::{Request, host_bytes};
use crate::error::Result;
use crate::registry::records;
use gangway_abi::chain::{AXES, Chain, Chains, Field, Kind, Link, Stage, Use, View, Word};
use gangway_abi::kernel::{Header, Kernel, Launch};
use std::ops::Range;
use std::sync::Arc;

/// One of a launch's pointers.
#[derive(Clone, PartialEq, Eq)]
pub struct Argument {
    /// Where it is in the parameter block.
    pub parameter: u64,
    /// The device copy that it leads into; empty for a reduction's result that has none.
    pub array: Range<usize>,
    pub is_written: bool,
    /// What it is, if the kernel reads it from a structure.
    pub member: Option<Value>,
}

#[derive(Clone)]
pub struct Held {
    pub stage: &'static Stage,
    pub arguments: Vec<Argument>,
    pub parameters: Vec<u128>,
    /// What each of its reductions starts from, if they are all in memory that the host has lent.
    starts: Option<Vec<u64>>,
    kernel: &'static Kernel,
    launch: Launch,
    walked: Option<u64>,
    globals: Option<Arc<[usize]>>,
}

impl Held {
    pub fn of(stage: &'static Stage, request: &Request, members: &[Value], arguments: Vec<Argument>) -> Self {
        let Request { kernel, walked, .. } = *request;
        let parameters = block(request, members);
        let (launch, globals) =
            (Launch { footprint_count: 0, member_count: 0, ..*request.launch }, request.globals.clone());
        let mut held = Self { stage, arguments, parameters, starts: None, kernel, launch, walked, globals };
        let start = |result: &Word| {
            let is_mapped = held.arguments.iter().any(|each| each.parameter == result.offset && !each.array.is_empty());
            let mut value = 0;
            (!is_mapped).then_some(())?;
            // SAFETY: a result with no device copy has been lent, so the host can reach it.
            unsafe { copy_result(result, &raw mut value as usize, held.word(result.offset) as usize) };
            Some(value)
        };
        held.starts = results(stage).iter().map(start).collect();
        held
    }

    pub fn has_lent_results(&self) -> bool {
        self.starts.is_some()
    }

    /// Whether the two do the same, and give the same results wherever those go.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same = |word: &Word| (self.word(word.offset) ^ other.word(word.offset)) & word.mask == 0;
        std::ptr::eq(self.stage, other.stage)
            && (&self.starts, &self.arguments) == (&other.starts, &other.arguments)
            && words(self.stage).iter().all(is_same)
            && self.describe() == other.describe()
    }

    /// Has its reductions go to other places, and start there as they would have.
    ///
    /// # Safety
    /// The host must be able to write a word at each place.
    pub unsafe fn reduce_into(&mut self, places: &mut impl Iterator<Item = usize>) {
        for ((result, start), place) in
            results(self.stage).iter().zip(self.starts.clone().unwrap_or_default()).zip(places)
        {
            // SAFETY: the caller's promise, and a result gives the offset of a pointer in the block.
            unsafe {
                (place as *mut u64).write(start);
                self.block().byte_add(result.offset as usize).cast::<usize>().write(place);
            }
        }
    }

    /// # Safety
    /// The host must be able to reach the results of both, which are of one stage.
    pub unsafe fn take_results(&self, from: &Self) {
        for result in results(self.stage) {
            // SAFETY: the caller's promise.
            unsafe { copy_result(result, self.word(result.offset) as usize, from.word(result.offset) as usize) };
        }
    }

    pub fn array(&self, parameter: u64) -> Option<&Range<usize>> {
        self.arguments.iter().find(|each| each.parameter == parameter).map(|each| &each.array)
    }

    pub fn word(&self, offset: u64) -> u64 {
        (self.parameters[offset as usize / 16] >> (offset % 16 * 8)) as u64
    }

    pub fn block(&mut self) -> *mut Header {
        self.parameters.as_mut_ptr().cast()
    }

    pub fn describe(&self) -> ([i64; AXES], Vec<View>) {
        // SAFETY: the block is that of the stage's kernel.
        unsafe { describe(self.stage, &self.parameters) }
    }

    pub fn cells(&self) -> usize {
        // SAFETY: likewise.
        unsafe { cells(self.stage, &self.parameters) }
    }

    pub fn submit(mut self, work: &Work) -> Result {
        let block = self.block();
        let request = work.request(self.kernel, block, &self.launch);
        work.submit(&Request { walked: self.walked, globals: self.globals.clone(), ..request }, None)
    }
}

/// A launch's parameter block, with its members.
pub fn block(request: &Request, members: &[Value]) -> Vec<u128> {
    // SAFETY: the block has that size, which is a multiple of 16.
    let bytes = unsafe { host_bytes(request.parameters as usize, request.kernel.parameter_bytes as usize) };
    let pair = |pair: &[Value]| pair.iter().rev().fold(0, |words, each| words << u64::BITS | u128::from(each.bits));
    bytes.as_chunks().0.iter().copied().map(u128::from_ne_bytes).chain(members.chunks(2).map(pair)).collect()
}

unsafe fn copy_result(result: &Word, to: usize, from: usize) {
    // SAFETY: the caller has checked both addresses.
    unsafe { (to as *mut u8).copy_from(from as *const u8, result.mask.count_ones() as usize / 8) };
}

/// How many launches, from the first, are of the chain's stages.
pub fn agreeing(chain: &Chain, launches: &[Held]) -> usize {
    links(chain).iter().zip(launches).take_while(|(link, launch)| std::ptr::eq(link.stage, launch.stage)).count()
}

/// The trips along each axis, and the views.
///
/// # Safety
/// `parameters` must be a block for the stage's kernel.
unsafe fn describe(stage: &Stage, parameters: &[u128]) -> ([i64; AXES], Vec<View>) {
    let mut words = vec![[0; AXES]; 1 + stage.view_count as usize];
    // SAFETY: the caller's promise, and there is room for what the ABI says is written.
    unsafe { (stage.describe)(parameters.as_ptr().cast(), words.as_mut_ptr().cast()) };
    (words[0], words[1..].iter().map(|&[address, deep, along]| View { address, strides: [deep, along] }).collect())
}

/// About how many cells the grid has.
///
/// # Safety
/// As for [`describe`].
pub unsafe fn cells(stage: &Stage, parameters: &[u128]) -> usize {
    // SAFETY: the caller's promise.
    let (mut trips, views) = unsafe { describe(stage, parameters) };
    if let (Kind::Wrap, [load, store]) = (stage.kind, &views[..]) {
        let span = load.address.abs_diff(store.address) as i64;
        (1..AXES).filter(|axis| store.strides[axis - 1] < span).for_each(|axis| trips[axis] = 1);
        let first = chains(stage).next().map(|chain| &fields(chain)[uses(&links(chain)[0])[0].field as usize]);
        trips[0] = span / first.map_or(1, |field| field.element_bytes as i64);
    }
    trips.into_iter().map(|trips| trips.max(0) as usize).fold(1, usize::saturating_mul)
}

macro_rules! lists {
    ($($name:ident($owner:ty) -> $element:ty = $first:ident, $count:ident;)*) => {$(
        pub fn $name(owner: &$owner) -> &'static [$element] {
            // SAFETY: the record and its lists are constants of the program.
            unsafe { records(owner.$first.cast(), owner.$count) }
        }
    )*};
}

lists! {
    listed(Chains) -> &'static Chain = first, count;
    reads(Use) -> [i64; AXES] = reads, read_count;
    views(Stage) -> u64 = views, view_count;
    others(Stage) -> u64 = others, other_count;
    results(Stage) -> Word = results, result_count;
    words(Stage) -> Word = words, word_count;
    links(Chain) -> Link = links, link_count;
    fields(Chain) -> Field = fields, field_count;
}

/// Those that start with a stage.
pub fn chains(stage: &Stage) -> impl Iterator<Item = &'static Chain> + use<> {
    // SAFETY: it is null or a constant of the program.
    let linked = unsafe { stage.linked.as_ref() }.map(listed).unwrap_or_default();
    linked.iter().chain(listed(&stage.chains)).copied()
}

/// All those of a kernel.
pub fn stages(first: &'static Stage) -> impl Iterator<Item = &'static Stage> {
    // SAFETY: the next is null or a constant of the program.
    std::iter::successors(Some(first), |stage| unsafe { stage.next.as_ref() })
}

pub fn uses(link: &Link) -> &'static [Use] {
    // SAFETY: a link's uses are constants of the program.
    unsafe { records(link.uses, stage(link).view_count) }
}

pub fn stage(link: &Link) -> &'static Stage {
    // SAFETY: it is a constant of the program.
    unsafe { &*link.stage }
}

/// The fused kernel and the one that exchanges.
pub fn kernels(chain: &Chain) -> [&'static Kernel; 2] {
    // SAFETY: they are constants of the program.
    [chain.kernel, chain.exchange].map(|kernel| unsafe { &*kernel })
}
