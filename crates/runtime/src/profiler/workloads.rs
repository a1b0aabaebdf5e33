//! What each launch is given, so that `gangway profile` can put it into the kernel's description.

use super::lengths;
use crate::context::Context;
use crate::data::Environment;
use crate::device::{Kind, Request, host_bytes};
use crate::error::{Result, bail, c_text};
use crate::shape::{self, Limits, Shape};
use crate::sync::lock;
use crate::{registry, settings};
use gangway_abi::UnitOptions;
use gangway_abi::described::Described;
use gangway_abi::kernel::{Kernel, flag};
use gangway_abi::ptx::USAGE_COMMENT;
use gangway_profile::GPU_VARIABLE;
use gangway_profile::chip::{self, Chip};
use gangway_profile::record::{Extent, Peaks, Resources, Workload};
use std::ffi::c_void;
use std::sync::OnceLock;

/// For a kernel that the compiler did not assemble.
const USUAL_REGISTERS: u64 = 40;

/// Set if a profile is being written.
static EMULATED_GPU: OnceLock<(Peaks, Chip)> = OnceLock::new();

/// What tells a launch's work from that of others.
#[derive(PartialEq, Eq, Hash)]
pub struct Launch {
    pub kernel: usize,
    device: Kind,
    bytes: Option<usize>,
    /// Without its description and its resources.
    pub workload: Workload,
}

pub fn start() -> Result {
    let name = settings::text(&[GPU_VARIABLE]).map_or(chip::USUAL.into(), |(_, name)| name);
    let Some(gpu) = chip::named(&name) else {
        bail!("{GPU_VARIABLE} is `{name}`, but must be one of {}", chip::names().join(", "));
    };
    EMULATED_GPU.get_or_init(|| gpu);
    Ok(())
}

/// The GPU that `emu` stands for, while a profile is being written.
pub fn emulated_gpu() -> Option<&'static (Peaks, Chip)> {
    EMULATED_GPU.get()
}

fn described(kernel: &'static Kernel) -> Option<&'static Described> {
    // SAFETY: the flag says that the record goes on.
    (kernel.flags & flag::DESCRIBED != 0).then(|| unsafe { &*std::ptr::from_ref(kernel).cast::<Described>() })
}

/// Gives its number in the profile, if one is being written.
pub fn workload(context: &Context, request: &Request, shape: Shape, bytes: Option<usize>) -> Option<usize> {
    let (recorder, (_, chip)) = super::recorder().zip(emulated_gpu())?;
    let (kernel, device) = (described(request.kernel), context.id.kind);
    let shape = if device == Kind::Emu { shape_on(chip, request) } else { shape };
    let Shape { workers, lanes, .. } = shape;
    let mut workload = Workload { gangs: shape.gang_count(), workers, lanes, ..Workload::default() };
    if let Some(kernel) = kernel {
        let environment = context.free_environment();
        workload.values = values(kernel, request, environment.as_deref());
        let extent = |address: &Option<i64>| {
            let (range, _) = environment.as_ref()?.data_around((*address)? as usize)?;
            Some(Extent { start: range.start as u64, bytes: range.len() as u64 })
        };
        let arrays = &workload.values[..kernel.array_count as usize];
        workload.extents = arrays.iter().map(extent).collect();
        // The checker would take the reads for the program's.
        if let Some(environment) =
            environment.as_deref().filter(|_| !device.is_cpu() && !registry::has_option(UnitOptions::SANITIZE))
        {
            let sums = lengths::sums(kernel, request, arrays, (&*context.device, environment));
            workload.values.extend(sums);
        }
    }
    // SAFETY: the description is a constant of the program.
    let description = kernel.map(|it| unsafe { host_bytes(it.description as usize, it.description_bytes as usize) });
    let launch = Launch { kernel: std::ptr::from_ref(request.kernel) as usize, device, bytes, workload };
    let known = lock(recorder).known_workload(&launch);
    Some(known.unwrap_or_else(|| {
        let resources = match context.device.as_cuda() {
            Some(cuda) => {
                cuda.resources(request, workers * lanes).map(|it| with_spills(it, request)).unwrap_or_default()
            }
            None if device == Kind::Emu => resources_on(chip, request, workers * lanes),
            None => Resources::default(),
        };
        let mut recorder = lock(recorder);
        recorder.add_peaks(context);
        recorder.add_workload(launch, description, resources)
    }))
}

struct Loader<'a> {
    environment: Option<&'a Environment>,
    /// What a load gives if the host has no copy of its place.
    stand_in: i64,
    has_failed: bool,
}

unsafe extern "C" fn load(state: *mut c_void, address: usize, bytes: u64) -> i64 {
    // SAFETY: compiled code passes on what `values` gave it.
    let loader = unsafe { &mut *state.cast::<Loader>() };
    let read = |environment: &Environment| {
        let (_, host) = environment.data_around(address).filter(|(range, _)| address + bytes as usize <= range.end)?;
        let mut word = [0; 8];
        // SAFETY: the host's copy of data that is present is allocated.
        word[..bytes as usize].copy_from_slice(unsafe { host_bytes(host, bytes as usize) });
        Some(environment.attached_value(usize::from_le_bytes(word)) as i64)
    };
    let value = loader.environment.and_then(read);
    loader.has_failed |= value.is_none();
    value.unwrap_or(loader.stand_in)
}

/// Those that depend on a load which failed are the ones that change with its stand-in.
fn values(kernel: &Described, request: &Request, environment: Option<&Environment>) -> Vec<Option<i64>> {
    let evaluate = |stand_in: i64| {
        let mut loader = Loader { environment, stand_in, has_failed: false };
        let mut values = vec![0; kernel.value_count as usize];
        // SAFETY: the block is the kernel's, and there is room for all its values.
        unsafe { (kernel.evaluate)(request.parameters, values.as_mut_ptr(), load, (&raw mut loader).cast()) };
        (values, loader.has_failed)
    };
    match evaluate(3) {
        (values, false) => values.into_iter().map(Some).collect(),
        (values, true) => values.into_iter().zip(evaluate(100).0).map(|(a, b)| (a == b).then_some(a)).collect(),
    }
}

/// The registers, and the bytes of stack, of spills and of shared memory, that the assembler gave a kernel.
fn assembled(request: &Request) -> Option<[u64; 4]> {
    let ptx = request.image.map(|image| image.ptx).filter(|ptx| !ptx.is_null())?;
    let comments = c_text(ptx).to_bytes().split(|&byte| byte == b'\n');
    let mut lines =
        comments.map_while(|line| std::str::from_utf8(line).ok()?.strip_prefix(USAGE_COMMENT)?.split_once(' '));
    let (_, numbers) = lines.find(|(name, _)| name.as_bytes() == c_text(request.kernel.name).to_bytes())?;
    Vec::from_iter(numbers.split(' ').filter_map(|number| number.parse().ok())).try_into().ok()
}

/// The driver does not tell of spills. The assembler's figure holds if it is of the same code.
fn with_spills(resources: Resources, request: &Request) -> Resources {
    let same = assembled(request).filter(|&[registers, ..]| registers == resources.registers);
    Resources { spilled_bytes: same.map(|[_, _, spilled, _]| spilled), ..resources }
}

fn resources_on(chip: &Chip, request: &Request, threads: u64) -> Resources {
    let Some([registers, local_bytes, spilled_bytes, shared_bytes]) = assembled(request) else {
        return Resources { resident_gangs: chip.resident_blocks(threads, USUAL_REGISTERS, 0), ..Resources::default() };
    };
    let resident_gangs = chip.resident_blocks(threads, registers, shared_bytes);
    Resources { registers, local_bytes, spilled_bytes: Some(spilled_bytes), resident_gangs }
}

fn shape_on(chip: &Chip, request: &Request) -> Shape {
    let block = u64::from(request.kernel.block);
    let resident_threads = chip.multiprocessors * resources_on(chip, request, block).resident_gangs * block;
    let limits = Limits::of_gpu(chip.multiprocessors, 1024, resident_threads);
    shape::for_gpu(request.kernel, request.launch, request.walked, &limits)
}
