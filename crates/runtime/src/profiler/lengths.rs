//! Samples of the lengths of loops that depend on the data, as `do k = 1, levels(i)` does.
//!
//! Kernels often compute such limits, so they are read from the device. That takes a wait, and so is done only in a
//! kernel's first, second, fourth, eighth ... launch on the same arrays.

use crate::data::Environment;
use crate::device::{Device, Queue, Request, Span};
use crate::sync::lock;
use gangway_abi::described::Described;
use gangway_profile::description::SAMPLES;
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::sync::Mutex;

/// A longer one was read from memory that queued work has yet to write.
const LONGEST_LOOP: i64 = 1 << 28;
const MOST_REMEMBERED: usize = 4096;

/// The addresses of a kernel and of its arrays.
type Key = (usize, Vec<Option<i64>>);

static HISTORIES: Mutex<BTreeMap<Key, History>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct History {
    launches: u64,
    sums: Vec<Option<i64>>,
}

struct Loader<'a> {
    device: &'a dyn Device,
    environment: &'a Environment,
    known: HashMap<(usize, u64), Option<i64>>,
    has_failed: bool,
}

unsafe extern "C" fn load(state: *mut c_void, address: usize, bytes: u64) -> i64 {
    // SAFETY: compiled code passes on what `sample` gave it.
    let Loader { device, environment, known, has_failed } = unsafe { &mut *state.cast::<Loader>() };
    let value = *known.entry((address, bytes)).or_insert_with(|| {
        environment.data_around(address).filter(|(range, _)| address + bytes as usize <= range.end)?;
        let mut word = [0; 8];
        device.read(Span::contiguous(word.as_mut_ptr() as usize, address, bytes as usize), Queue::Sync).ok()?;
        Some(i64::from_le_bytes(word))
    });
    *has_failed |= value.is_none();
    value.unwrap_or(0)
}

/// For each such loop, the sum of its lengths in [`SAMPLES`] iterations of those around it.
pub fn sums(
    kernel: &Described,
    request: &Request,
    arrays: &[Option<i64>],
    (device, environment): (&dyn Device, &Environment),
) -> Vec<Option<i64>> {
    if kernel.sample.is_none() {
        return Vec::new();
    }
    let mut histories = lock(&HISTORIES);
    if histories.len() == MOST_REMEMBERED {
        histories.clear();
    }
    let history = histories.entry((std::ptr::from_ref(kernel) as usize, arrays.to_vec())).or_default();
    history.launches += 1;
    if history.launches.is_power_of_two() && matches!(device.is_recording(), Ok(false)) {
        history.sums =
            sample(kernel, request, Loader { device, environment, known: HashMap::new(), has_failed: false });
    }
    history.sums.clone()
}

/// The same iterations are picked each time, so that launches on the same data look alike.
fn sample(kernel: &Described, request: &Request, mut loader: Loader) -> Vec<Option<i64>> {
    let Some(sample) = kernel.sample else { return Vec::new() };
    let (mut sums, mut random) = (vec![Some(0); kernel.length_count as usize], fastrand::Rng::with_seed(0));
    for _ in 0..SAMPLES {
        let mut lengths = vec![random.i64(..); sums.len()];
        // SAFETY: the block is the kernel's, and there is room for all its lengths.
        unsafe { sample(request.parameters, lengths.as_mut_ptr(), load, (&raw mut loader).cast()) };
        if loader.has_failed {
            return Vec::new();
        }
        for (sum, length) in sums.iter_mut().zip(lengths) {
            *sum = sum.filter(|_| (0..LONGEST_LOOP).contains(&length)).map(|sum| sum + length);
        }
    }
    sums
}
