//! Loading images and finding their kernels, each when it is first launched.

use super::driver::{self, Driver, Handle, call, query};
use crate::device::{Allowance, Request};
use crate::error::{Error, Result, bail, c_text};
use crate::registry::records;
use crate::shape::Limits;
use gangway_abi::kernel::{Cubin, GLOBAL_TABLE, Image, Kernel, STACK_BYTES};
use gangway_abi::ptx;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

/// What `devlib/team_storage.c` may keep of the heap.
const KEPT_BYTES: usize = 128 << 20;
/// Private arrays may take one part in this many of a large GPU's memory, so that it can be filled with threads.
const SCRATCH_SHARE: u64 = 32;

#[derive(Clone, Copy)]
pub struct Function {
    pub handle: Handle,
    pub limits: Limits,
    pub may_start_early: bool,
    /// The key of its module.
    module: usize,
}

/// The kernels of an image that are loaded together.
#[derive(Clone, Copy)]
enum Part<'a> {
    Assembled(&'a Cubin),
    /// One that the cubins for this GPU leave out.
    Lone(&'a Kernel),
    /// No cubin suits this GPU.
    Whole,
}

impl<'a> Part<'a> {
    /// A cubin runs on GPUs of its own major version and no lower minor version.
    fn with(kernel: &'a Kernel, image: &'a Image, architecture: u64) -> Self {
        // SAFETY: the image lists that many cubins.
        let cubins = unsafe { records(image.cubins, image.cubin_count) };
        let runs = |cubin: &&Cubin| cubin.architecture / 10 == architecture / 10 && cubin.architecture <= architecture;
        let name = c_text(kernel.name).to_string_lossy();
        let holding = cubins.iter().filter(runs).filter(|cubin| Self::Assembled(cubin).has(&name));
        match holding.max_by_key(|cubin| cubin.architecture) {
            Some(cubin) => Self::Assembled(cubin),
            None if cubins.iter().any(|cubin| runs(&cubin)) => Self::Lone(kernel),
            None => Self::Whole,
        }
    }

    fn has(self, kernel: &str) -> bool {
        let names = match self {
            Self::Assembled(cubin) => cubin.kernels,
            Self::Lone(kernel) => kernel.name,
            Self::Whole => return true,
        };
        c_text(names).to_string_lossy().split(' ').any(|name| name == kernel)
    }

    fn key(self, image: &Image) -> usize {
        match self {
            Self::Assembled(cubin) => key(cubin),
            Self::Lone(kernel) => key(kernel),
            Self::Whole => key(image),
        }
    }
}

struct Module {
    handle: Handle,
    /// What the image's table of globals holds.
    globals: Arc<[usize]>,
}

pub struct Modules {
    driver: &'static Driver,
    /// 90 for `sm_90`.
    architecture: u64,
    processors: u64,
    memory_bytes: u64,
    allowance: Allowance,
    /// By the keys of the part and of the kernel.
    modules: BTreeMap<usize, Module>,
    functions: BTreeMap<usize, Function>,
    /// Whether any loaded kernel may print.
    pub prints: bool,
}

fn key<T>(record: &T) -> usize {
    std::ptr::from_ref(record) as usize
}

impl Modules {
    pub fn new(
        driver: &'static Driver,
        architecture: u64,
        processors: u64,
        memory_bytes: u64,
        allowance: Allowance,
    ) -> Self {
        let (modules, functions) = Default::default();
        Self { driver, architecture, processors, memory_bytes, allowance, modules, functions, prints: false }
    }

    pub fn without_any(&self) -> Self {
        Self::new(self.driver, self.architecture, self.processors, self.memory_bytes, self.allowance)
    }

    /// The request's kernel, ready to launch.
    #[inline]
    pub fn function(&mut self, request: &Request) -> Result<Function> {
        let function = match self.functions.get(&key(request.kernel)) {
            Some(&function) => function,
            None => self.load_function(request)?,
        };
        if let Some(globals) = &request.globals {
            self.set_globals(function.module, globals)?;
        }
        Ok(function)
    }

    #[cold]
    fn load_function(&mut self, request: &Request) -> Result<Function> {
        let Some(image) = request.image.filter(|image| !image.ptx.is_null() || image.cubin_count > 0) else {
            bail!("this file was not compiled for the nvidia device; add `gpu` to its -acc=LIST");
        };
        let (driver, part) = (self.driver, Part::with(request.kernel, image, self.architecture));
        let module = match self.modules.entry(part.key(image)) {
            Entry::Occupied(module) => module.get().handle,
            Entry::Vacant(place) => {
                self.prints |= image.ptx.is_null() || c_text(image.ptx).to_string_lossy().contains("vprintf");
                let handle = load_part(driver, image, part, self.architecture, self.allowance)?;
                place.insert(Module { handle, globals: Arc::new([]) }).handle
            }
        };
        let handle = query!(driver, cuModuleGetFunction(module, request.kernel.name))?;
        let block_threads = query!(driver, cuFuncGetAttribute(driver::FUNCTION_MAX_THREADS_PER_BLOCK, handle))?;
        let block = (request.kernel.block as i32).min(block_threads);
        let blocks = query!(driver, cuOccupancyMaxActiveBlocksPerMultiprocessor(handle, block, 0))?;
        if image.stack_margin > 0 {
            let frames = query!(driver, cuFuncGetAttribute(driver::FUNCTION_LOCAL_SIZE_BYTES, handle))?;
            let bytes = frames as usize + self.allowance.stack_bytes + image.stack_margin as usize;
            raise_limit(driver, driver::LIMIT_STACK_SIZE, bytes).map_err(|error| {
                Error::new(format!(
                    "the GPU cannot give every lane {bytes} bytes of stack; lower GW_STACK_SIZE ({})",
                    error.message
                ))
            })?;
        }
        let resident_threads = self.processors * (blocks.max(1) * block) as u64;
        let limits = Limits::of_gpu(self.processors, block_threads as u64, resident_threads);
        let limits = Limits { scratch_bytes: limits.scratch_bytes.max(self.memory_bytes / SCRATCH_SHARE), ..limits };
        let (may_start_early, module) = (ptx::kernels_start_early(self.architecture), part.key(image));
        Ok(*self.functions.entry(key(request.kernel)).or_insert(Function { handle, limits, may_start_early, module }))
    }

    /// Entries that running kernels use cannot change, so the table is written without waiting for other queues.
    fn set_globals(&mut self, module: usize, globals: &Arc<[usize]>) -> Result {
        let Some(module) = self.modules.get_mut(&module).filter(|module| module.globals != *globals) else {
            return Ok(());
        };
        set_constant(self.driver, module.handle, GLOBAL_TABLE, globals)?;
        module.globals = Arc::clone(globals);
        Ok(())
    }

    pub fn unload_all(&mut self) -> Result {
        self.functions.clear();
        let mut modules = std::mem::take(&mut self.modules).into_values();
        modules.try_for_each(|module| call!(self.driver, cuModuleUnload(module.handle)))
    }
}

fn set_constant(driver: &Driver, module: Handle, name: &str, words: &[usize]) -> Result {
    let (name, mut room, stream) = (CString::new(name).unwrap_or_default(), 0, driver::DEFAULT_STREAM);
    let constant = query!(driver, cuModuleGetGlobal_v2(&raw mut room, module, name.as_ptr()))?;
    call!(driver, cuMemcpyHtoDAsync_v2(constant, words.as_ptr() as usize, size_of_val(words).min(room), stream))?;
    call!(driver, cuStreamSynchronize(stream))
}

fn raise_limit(driver: &Driver, limit: i32, bytes: usize) -> Result {
    if query!(driver, cuCtxGetLimit(limit))? < bytes { call!(driver, cuCtxSetLimit(limit, bytes)) } else { Ok(()) }
}

fn load_part(driver: &Driver, image: &Image, part: Part, architecture: u64, allowance: Allowance) -> Result<Handle> {
    if image.uses_heap != 0 {
        // This fails once any kernel has used the heap, and the heap then keeps the size that it has.
        let _ = raise_limit(driver, driver::LIMIT_MALLOC_HEAP_SIZE, allowance.heap_bytes + KEPT_BYTES);
    }
    let cubin = if let Part::Assembled(cubin) = part { Some(cubin) } else { None };
    let from_cubin = cubin.map(|cubin| {
        // The driver reads ELF headers in place, so they must be aligned.
        let mut aligned = vec![0_u64; (cubin.bytes as usize).div_ceil(size_of::<u64>())];
        // SAFETY: both have at least that many bytes.
        unsafe { cubin.code.copy_to_nonoverlapping(aligned.as_mut_ptr().cast(), cubin.bytes as usize) };
        // With lazy loading the driver may go back to the code later.
        load(driver, aligned.leak().as_ptr().cast())
    });
    let module = match from_cubin {
        Some(Ok(module)) => Ok(module),
        _ if !image.ptx.is_null() => {
            let text = ptx::with_kernels(&c_text(image.ptx).to_string_lossy(), |name| part.has(name));
            load(driver, (ptx::specialised(&text, architecture).unwrap_or(text) + "\0").leak().as_ptr().cast())
        }
        Some(failure) => failure,
        None => bail!("this file has no code for this GPU; compile it with -gpu=cc{architecture}"),
    }?;
    if image.stack_margin > 0 {
        set_constant(driver, module, STACK_BYTES, &[allowance.stack_bytes])?;
    }
    Ok(module)
}

fn load(driver: &Driver, code: *const c_void) -> Result<Handle> {
    let mut log = vec![0_u8; 8192];
    let mut options = [driver::JIT_ERROR_LOG_BUFFER, driver::JIT_ERROR_LOG_BUFFER_SIZE];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    query!(driver, cuModuleLoadDataEx(code, 2, options.as_mut_ptr(), values.as_mut_ptr())).map_err(|error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        Error::new(format!("the GPU cannot load this file's code: {}\n{log}", error.message).trim_end())
    })
}
