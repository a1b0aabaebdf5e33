//! Kernels, their images and their launches.
//!
//! A kernel is right for every launch shape that [`Kernel`] allows, so trip counts only tune the shape.
//! On a GPU a gang is a block, `x` counts vector lanes and `y` counts workers. The vector length is a power of two.
//! With more lanes than a warp there is one worker; otherwise lanes times workers is whole warps, or exactly 1.

use crate::ABSENT;
use crate::Site;
use crate::chain::Stage;
use crate::footprint::{Footprint, Member};
use std::ffi::c_char;
use std::ptr::null;

/// Levels of parallelism, as bits.
pub mod level {
    pub const GANG: u32 = 1;
    pub const WORKER: u32 = 2;
    pub const VECTOR: u32 = 4;
}

/// Bits of [`Kernel::flags`].
pub mod flag {
    /// Each gang ends by combining a reduction, so few long-lived gangs are best.
    pub const REDUCES: u32 = 1;
    /// Iterations differ in cost, so a CPU should hand out many small gangs as threads fall free.
    pub const IRREGULAR: u32 = 2;
    /// The kernel is one loop nest and nothing else, so the number of gangs cannot be observed.
    pub const SINGLE_NEST: u32 = 4;
    /// The gang loop is a nest of several dimensions, whose neighbouring rows tend to share data.
    pub const GRID: u32 = 8;
    /// A gang has at most [`super::Kernel::block`] threads.
    pub const BOUNDED_BLOCK: u32 = 16;
    /// A gang has exactly that many.
    pub const FIXED_BLOCK: u32 = 32;
    /// On a GPU, the sizes that the user asked for are only hints.
    pub const RELAXED: u32 = 64;
    /// It is part of a `kernels` construct, whose gangs share nothing but its loops.
    pub const AUTOMATIC: u32 = 1 << 15;
    /// The record is the start of a [`crate::described::Described`].
    pub const DESCRIBED: u32 = 1 << 16;
}

/// Bits of what [`crate::entry::GPU_TRAITS`] gives.
pub mod traits {
    pub const MULTIPROCESSORS: u64 = 0xffff;
    pub const MATRIX_UNITS: u64 = 0x1_0000;

    /// Whether the matrix units of this architecture, 90 for `sm_90`, outrun its other arithmetic on doubles.
    pub fn has_matrix_units(architecture: u64) -> bool {
        matches!(architecture, 90 | 100)
    }
}

/// Parameter blocks up to this size are the GPU kernel's one by-value parameter. Larger ones are copied to the
/// device, and the parameter is their address.
pub const MAX_DIRECT_PARAMETER_BYTES: u64 = 4096;

/// The start of every parameter block, filled in by the runtime. Scratch memory is aligned to 16 bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// [`Launch::scratch`]`[0]` bytes for each gang, then likewise for each worker and each lane of the launch.
    pub scratch: [*mut u8; 3],
    /// Zero when the kernel starts, and left zero by it. No two running kernels share one.
    pub finished_gangs: *mut u32,
}

/// Which gang a call of a CPU kernel is.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Gang {
    pub index: [u64; 3],
    pub count: [u64; 3],
    /// Zeros for its even share of a nest. Otherwise its first iteration in the nest's order, and the one after its last.
    pub iterations: [u64; 2],
}

#[repr(C)]
#[derive(Debug)]
pub struct Kernel {
    pub site: *const Site,
    /// `function_line_gpu`: the entry's name in the image.
    pub name: *const c_char,
    /// Null if the file was compiled for CPUs alone.
    pub image: *const Image,
    /// Runs one gang on a CPU core, with one worker of one lane.
    pub run_gang: unsafe extern "C" fn(parameters: *const Header, gang: *const Gang),
    /// Null, or called once after all CPU gangs have finished, with `index` zero. Combines reductions.
    pub finish: Option<unsafe extern "C" fn(parameters: *const Header, gang: *const Gang)>,
    pub parameter_bytes: u64,
    /// The [`level`]s that any loop or called routine uses on a GPU. The others have size 1, though `num_gangs`
    /// is always obeyed.
    pub levels: u32,
    /// The levels that the gang loop is spread over on a GPU.
    pub outer_levels: u32,
    /// The most workers that the kernel's shared memory has room for; 0 for no limit.
    pub max_workers: u32,
    /// How many dimensions of gangs the GPU loops use, 0 to 3.
    pub gang_dimensions: u32,
    /// Likewise for the CPU loops.
    pub cpu_gang_dimensions: u32,
    pub flags: u32,
    /// The usual number of threads in a gang on a GPU.
    pub block: u32,
}

/// What is known when a kernel is launched.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// What the user asked for, or [`crate::ABSENT`].
    pub gangs: [i64; 3],
    pub workers: i64,
    pub vector_length: i64,
    /// Estimated work items of the GPU's gang loop, of a worker loop inside it and of a vector loop inside those;
    /// [`crate::ABSENT`] if unknown.
    pub trips: [i64; 3],
    /// Null, or a device address in an array that the vector loop walks once over the whole launch. Its mapped
    /// size over `walked_stride` estimates the total of the vector loop's trips.
    pub walked: *const u8,
    pub walked_stride: i64,
    /// Estimated iterations of the CPU's gang loop, and simple operations in the whole kernel; or [`crate::ABSENT`].
    pub cpu_trips: i64,
    pub cpu_work: i64,
    /// Bytes of scratch memory for each gang, worker and lane on a GPU; multiples of 16.
    pub scratch: [u64; 3],
    /// Bytes of scratch memory for each gang on a CPU; a multiple of 16.
    pub cpu_scratch: u64,
    /// Not zero if a run-time dependence test failed: one gang of one lane runs the kernel.
    pub in_order: u64,
    /// One for each pointer that the kernel follows into a clause's data; none if it is not described.
    pub footprints: *const Footprint,
    pub footprint_count: u64,
    /// Null unless all that the kernel does is to copy its first footprint's block to its second's. Then a GPU kernel
    /// whose parameters are an [`crate::footprint::Exchange`].
    pub exchange: *const Kernel,
    /// Null unless the kernel is in some chain.
    pub stage: *const Stage,
    pub members: *const Member,
    pub member_count: u64,
}

impl Launch {
    /// One that asks for nothing and tells nothing.
    pub const PLAIN: Self = Self {
        gangs: [ABSENT; 3],
        workers: ABSENT,
        vector_length: ABSENT,
        trips: [ABSENT; 3],
        walked: null(),
        walked_stride: 0,
        cpu_trips: ABSENT,
        cpu_work: ABSENT,
        scratch: [0; 3],
        cpu_scratch: 0,
        in_order: 0,
        footprints: null(),
        footprint_count: 0,
        exchange: null(),
        stage: null(),
        members: null(),
        member_count: 0,
    };
}

/// The block of a CUDA Fortran launch, which is packed into its [`Launch::vector_length`]. Such a kernel has no parallel
/// loop: every thread runs all of it, on any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExactBlock {
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

impl ExactBlock {
    /// The most that any GPU has.
    pub const MOST_SHARED_BYTES: u32 = 227 << 10;
    /// The top byte, which no size that a clause asks for has.
    const TAG: i64 = -0x3b;
    const SIZE_BITS: usize = 12;

    pub fn pack(self) -> i64 {
        let sizes = self
            .threads
            .iter()
            .rev()
            .fold(i64::from(self.shared_bytes), |all, &size| all << Self::SIZE_BITS | i64::from(size));
        Self::TAG << 56 | sizes
    }

    #[inline]
    pub fn of(launch: &Launch) -> Option<Self> {
        let field =
            |index: usize, bits: usize| (launch.vector_length >> (index * Self::SIZE_BITS)) as u32 & ((1 << bits) - 1);
        (launch.vector_length >> 56 == Self::TAG)
            .then(|| Self { threads: [0, 1, 2].map(|axis| field(axis, Self::SIZE_BITS)), shared_bytes: field(3, 20) })
    }
}

/// The device code of one source file.
#[repr(C)]
#[derive(Debug)]
pub struct Image {
    /// Text ending in a zero byte, or null.
    pub ptx: *const c_char,
    /// Of those for one architecture, at most one lists a kernel. The driver compiles a kernel that none lists.
    pub cubins: *const Cubin,
    pub cubin_count: u64,
    pub emu_kernels: *const EmuKernel,
    pub emu_kernel_count: u64,
    /// The [`crate::Global::key`]s of the host globals that routines in the image use. Before a launch the runtime
    /// gives the image their device addresses (null if absent), in this order: in the PTX array [`GLOBAL_TABLE`],
    /// or through [`crate::entry::emu::GLOBAL`].
    pub globals: *const *const c_char,
    pub global_count: u64,
    /// Which of those globals each kernel can reach: an absent one stops that kernel's launch.
    pub global_uses: *const GlobalUse,
    pub global_use_count: u64,
    /// The address ranges of the image's own constants, which emulated kernels may read.
    pub emu_constants: *const Extent,
    pub emu_constant_count: u64,
    /// Zero unless kernels have recursion or run-time-sized arrays. Then a lane's stack needs the kernel's own frame,
    /// the bytes that the runtime puts in the PTX variable [`STACK_BYTES`], and this much for calls beyond those.
    pub stack_margin: u64,
    /// Not zero if kernels call `malloc`.
    pub uses_heap: u64,
    /// If kernels have Fortran's `print` and the host does too: Flang's function that writes out what the host has
    /// printed. It takes no unit's lock, so it may be called during a statement. The argument is a file and a line.
    pub flush_fortran: Option<unsafe extern "C" fn(place: *const [usize; 2])>,
}

pub const GLOBAL_TABLE: &str = "__gw_globals";
pub const STACK_BYTES: &str = "__gw_stack_bytes";

#[repr(C)]
#[derive(Debug)]
pub struct GlobalUse {
    pub kernel: *const c_char,
    /// An index into [`Image::globals`].
    pub global: u64,
}

#[repr(C)]
#[derive(Debug)]
pub struct Extent {
    pub start: *const u8,
    pub bytes: u64,
}

#[repr(C)]
#[derive(Debug)]
pub struct Cubin {
    /// 90 for `sm_90`.
    pub architecture: u64,
    pub code: *const u8,
    pub bytes: u64,
    /// Their names, with spaces between.
    pub kernels: *const c_char,
}

#[repr(C)]
#[derive(Debug)]
pub struct EmuKernel {
    pub name: *const c_char,
    /// Runs one lane.
    pub run_lane: unsafe extern "C" fn(parameters: *const Header),
    pub shared_bytes: u64,
    /// No less than the local variables of fixed size in any chain of calls without recursion.
    pub frame_bytes: u64,
}

/// A memory access in emulated device code.
#[repr(C)]
#[derive(Debug)]
pub struct Access {
    pub file: *const c_char,
    pub line: u32,
    /// [`access`] bits.
    pub kind: u32,
}

pub mod access {
    pub const READ: u32 = 1;
    pub const WRITE: u32 = 2;
    pub const ATOMIC: u32 = 4;
}

/// A pointer that a kernel is given.
#[repr(C)]
pub struct Operand {
    pub device: usize,
    pub is_written: u64,
}
