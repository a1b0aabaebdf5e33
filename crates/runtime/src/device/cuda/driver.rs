//! The part of CUDA's driver API that the runtime uses, loaded when it is first needed.
//!
//! The names are those of the library's symbols. Where a `_v2` exists, the plain name is a relic with 32-bit sizes.
#![allow(non_snake_case)]

use crate::error::{Error, Result, print_line, text};
use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

pub type Status = c_int;
/// An opaque context, stream, event, module or function.
pub type Handle = usize;

pub const SUCCESS: Status = 0;
pub const OUT_OF_MEMORY: Status = 2;
pub const DEINITIALIZED: Status = 4;
const STUB_LIBRARY: Status = 34;
const NO_DEVICE: Status = 100;
pub const INVALID_CONTEXT: Status = 201;
pub const NOT_READY: Status = 600;
pub const CONTEXT_IS_DESTROYED: Status = 709;

pub const CAPTURE_MODE_RELAXED: c_int = 2;
/// The oldest GPU that runs the PTX of any program.
const OLDEST_ARCHITECTURE: u64 = 70;

/// The legacy default stream, which CUDA's libraries use unless told otherwise.
pub const DEFAULT_STREAM: Handle = 0;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const HOST_ALLOC_PORTABLE_AND_MAPPED: c_uint = 1 | 2;
const HOST_REGISTER_PORTABLE: c_uint = 1;
pub const HUGE_PAGE_BYTES: usize = 2 << 20;
pub const MEMORY_TYPE_HOST: c_uint = 1;
pub const MEMORY_TYPE_DEVICE: c_uint = 2;
pub const MEMORY_TYPE_UNIFIED: c_uint = 4;
pub const POINTER_MEMORY_TYPE: c_int = 2;
pub const DEVICE_MULTIPROCESSOR_COUNT: c_int = 16;
pub const DEVICE_CAPABILITY_MAJOR: c_int = 75;
pub const DEVICE_CAPABILITY_MINOR: c_int = 76;
pub const DEVICE_PAGEABLE_MEMORY_ACCESS: c_int = 88;
pub const FUNCTION_MAX_THREADS_PER_BLOCK: c_int = 0;
pub const FUNCTION_LOCAL_SIZE_BYTES: c_int = 3;
pub const LIMIT_STACK_SIZE: c_int = 0;
pub const LIMIT_MALLOC_HEAP_SIZE: c_int = 2;
pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE: c_int = 6;

/// The source or the destination in a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Default)]
pub struct Side {
    pub x: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub device: usize,
    pub array: Handle,
    pub pitch: usize,
}

#[repr(C)]
pub struct Copy2D {
    pub from: Side,
    pub to: Side,
    pub width: usize,
    pub height: usize,
}

/// A `CUDA_KERNEL_NODE_PARAMS_v1`, which the functions without `_v2` take.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut usize,
    pub extra: *mut usize,
}

/// A `CUgraphEdgeData`.
pub type Edge = [u8; 8];
/// The second kernel may start once all of the first's blocks have allowed that.
pub const EARLY_START: Edge = [1, 0, 1, 0, 0, 0, 0, 0];

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct Driver {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
            /// Only from CUDA 12.0 on.
            pub context_id: Option<unsafe extern "C" fn(Handle, *mut u64) -> Status>,
            /// Only from CUDA 12.3 on.
            pub add_edges: Option<unsafe extern "C" fn(Handle, &Handle, &Handle, &Edge, usize) -> Status>,
            /// The GPUs that can run kernels, in the order of their numbers.
            pub devices: Vec<c_int>,
            library: Library,
        }

        impl Driver {
            fn bind(library: Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of `cuda.h`, and the library is kept.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                        context_id: library.get(b"cuCtxGetId").ok().map(|function| *function),
                        add_edges: library.get(b"cuGraphAddDependencies_v2").ok().map(|function| *function),
                        devices: Vec::new(),
                        library,
                    })
                }
            }
        }
    };
}

functions! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxGetLimit(*mut usize, c_int);
    cuCtxSetLimit(c_int, usize);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut usize, usize);
    cuMemFree_v2(usize);
    cuMemAllocManaged(*mut usize, usize, c_uint);
    cuMemFreeHost(usize);
    cuMemHostAlloc(*mut usize, usize, c_uint);
    cuMemHostRegister_v2(usize, usize, c_uint);
    cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_uint, usize);
    cuMemcpyHtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoHAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpy2DAsync_v2(*const Copy2D, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamSynchronize(Handle);
    cuStreamQuery(Handle);
    cuStreamIsCapturing(Handle, *mut c_int);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventSynchronize(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);
    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut usize);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut usize, *mut usize);
    cuGraphCreate(*mut Handle, c_uint);
    cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNode);
    cuGraphLaunch(Handle, Handle);
    cuGraphExecDestroy(Handle);
    cuGraphDestroy(Handle);
    cuLaunchHostFunc(Handle, unsafe extern "C" fn(*mut c_void), *mut c_void);
}

/// Calls the driver for its status.
macro_rules! status {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        // SAFETY: this module's users pass live handles, locals for results, and addresses that a span vouches for.
        unsafe { ($driver.$name)($($argument),*) }
    };
}

/// Calls the driver, and turns a failure into an error.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(stringify!($name), $crate::device::cuda::driver::status!($driver, $name($($argument),*)))
    };
}

/// Likewise for the value that the function stores through its first parameter.
macro_rules! query {
    ($driver:expr, $name:ident($($argument:expr),*)) => {{
        let mut value = Default::default();
        $crate::device::cuda::driver::call!($driver, $name(&raw mut value $(, $argument)*)).map(|()| value)
    }};
}
pub(super) use {call, query, status};

/// Why there is no GPU to use.
enum Lack {
    /// The machine has none for Gangway, so another device may stand in.
    Absent(String),
    Broken(String),
}

static DRIVER: OnceLock<std::result::Result<Driver, Lack>> = OnceLock::new();

/// Whether a driver has been looked for, and is installed but does not work.
pub fn is_broken() -> bool {
    matches!(DRIVER.get(), Some(Err(Lack::Broken(_))))
}

impl Driver {
    /// The initialised driver, or why the machine has no usable GPU.
    pub fn get() -> Result<&'static Self> {
        DRIVER.get_or_init(Self::load).as_ref().map_err(|lack| match lack {
            Lack::Absent(reason) => Error::new(format!("there is no usable NVIDIA GPU ({reason})")),
            Lack::Broken(reason) => Error::new(format!(
                "NVIDIA's driver is installed but does not work ({reason}); mend it, or ask for the CPU with \
                 ACC_DEVICE_TYPE=multicore"
            )),
        })
    }

    fn load() -> std::result::Result<Self, Lack> {
        // SAFETY: loading the driver runs only its own constructors.
        let library = unsafe { Library::new("libcuda.so.1") }.map_err(|error| Lack::Absent(error.to_string()))?;
        let mut driver = Self::bind(library).map_err(|error| {
            print_line("gangway: warning: passing over the GPUs, whose driver is older than CUDA 11.4".to_owned());
            Lack::Absent(format!("the driver is too old: {error}"))
        })?;
        match status!(driver, cuInit(0)) {
            SUCCESS => {}
            status @ (NO_DEVICE | STUB_LIBRARY) => return Err(Lack::Absent(driver.error("cuInit", status).message)),
            status => return Err(Lack::Broken(driver.error("cuInit", status).message)),
        }
        driver.devices = driver.find_devices().map_err(|error| Lack::Broken(error.message))?;
        if driver.devices.is_empty() {
            return Err(Lack::Absent(format!("the driver finds none of cc{OLDEST_ARCHITECTURE} or later")));
        }
        Ok(driver)
    }

    fn find_devices(&self) -> Result<Vec<c_int>> {
        let mut devices = Vec::new();
        for ordinal in 0..query!(self, cuDeviceGetCount())? {
            let device = query!(self, cuDeviceGet(ordinal))?;
            match self.architecture(device)? {
                OLDEST_ARCHITECTURE.. => devices.push(device),
                old => print_line(format!(
                    "gangway: warning: passing over CUDA's device {ordinal}, {}: it is cc{old}, and kernels need \
                     cc{OLDEST_ARCHITECTURE} or later",
                    self.name(device)?
                )),
            }
        }
        Ok(devices)
    }

    /// 90 for `sm_90`.
    pub fn architecture(&self, device: c_int) -> Result<u64> {
        let major = query!(self, cuDeviceGetAttribute(DEVICE_CAPABILITY_MAJOR, device))?;
        let minor = query!(self, cuDeviceGetAttribute(DEVICE_CAPABILITY_MINOR, device))?;
        Ok((major * 10 + minor) as u64)
    }

    pub fn name(&self, device: c_int) -> Result<String> {
        let mut name = [0; 256];
        call!(self, cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int - 1, device))?;
        Ok(text(name.as_ptr()).into_owned())
    }

    /// Whether the driver has shut down, as it does while the process ends.
    pub fn has_gone(&self) -> bool {
        status!(self, cuCtxGetCurrent(&mut 0)) == DEINITIALIZED
    }

    #[inline]
    pub fn check(&self, function: &str, status: Status) -> Result {
        if status == SUCCESS { Ok(()) } else { Err(self.error(function, status)) }
    }

    #[cold]
    fn error(&self, function: &str, status: Status) -> Box<Error> {
        if status == DEINITIALIZED {
            return Error::new(
                "the program has ended and CUDA has shut down; use the GPU before that, or in a destructor or exit \
                 handler of the executable itself",
            );
        }
        let (mut name, mut meaning) = (std::ptr::null(), std::ptr::null());
        status!(self, cuGetErrorName(status, &mut name));
        status!(self, cuGetErrorString(status, &mut meaning));
        let function = function.trim_end_matches("_v2");
        let note =
            if text(name).ends_with("ILLEGAL_ADDRESS") { crate::data::absent_data_note() } else { String::new() };
        Error::new(format!("{function} failed with {} ({status}): {}{note}", text(name), text(meaning)))
    }

    /// Whether the driver allocated or pinned the memory at this address.
    pub fn knows(&self, address: usize) -> bool {
        // Unlike its singular twin, this call takes an unknown address for no error, which NVIDIA's tools would report.
        let mut memory_type = 0;
        let answer = &raw mut memory_type;
        status!(self, cuPointerGetAttributes(1, &POINTER_MEMORY_TYPE, &answer, address)) == SUCCESS && memory_type != 0
    }

    pub fn allocate_pinned(&self, bytes: usize) -> Result<usize> {
        query!(self, cuMemHostAlloc(bytes, HOST_ALLOC_PORTABLE_AND_MAPPED))
    }

    /// Pinned memory for copies alone, in whole huge pages, which are far quicker to pin. It is never freed.
    pub fn allocate_staging(&self, bytes: usize) -> Result<usize> {
        let mut memory = std::ptr::null_mut();
        // SAFETY: the advice is for the block itself, which is freed only if the driver has not taken it.
        unsafe {
            if libc::posix_memalign(&mut memory, HUGE_PAGE_BYTES, bytes) == 0 {
                libc::madvise(memory, bytes, libc::MADV_HUGEPAGE);
                memory.write_bytes(0, bytes);
                if (self.cuMemHostRegister_v2)(memory as usize, bytes, HOST_REGISTER_PORTABLE) == SUCCESS {
                    // After a fork, a write could otherwise move the parent's pages away from the GPU's.
                    libc::madvise(memory, bytes, libc::MADV_DONTFORK);
                    return Ok(memory as usize);
                }
                libc::free(memory);
            }
        }
        self.allocate_pinned(bytes)
    }

    /// Makes `context` the thread's own. It is asked each time, since the program may call `cudaSetDevice`.
    #[inline]
    pub fn bind_context(&self, context: Handle) -> Result {
        let mut current = 0;
        status!(self, cuCtxGetCurrent(&mut current));
        if current == context { Ok(()) } else { call!(self, cuCtxSetCurrent(context)) }
    }
}

impl Driver {
    pub fn call_by_name(&self, name: &std::ffi::CStr, [a, b, c, d, e]: [usize; 5]) -> Result<Status> {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> Status;
        // SAFETY: the caller vouches for the arguments, and the C ABI lets a function ignore the last ones.
        let status = unsafe { self.library.get::<Function>(name.to_bytes_with_nul()).map(|it| it(a, b, c, d, e)) };
        status.map_err(|_| Error::new(format!("the GPU's driver has no {}", name.to_string_lossy())))
    }
}
