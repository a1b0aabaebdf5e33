//! Memory that both the host and the GPU reach, for the program's own allocations.

use super::driver::{self, Driver, Handle, Status, call, query, status};
use crate::error::Result;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{c_int, c_uint};
use std::sync::Mutex;

const ATTACH_GLOBAL: c_uint = 1;
const POINTER_IS_MANAGED: c_int = 8;

/// Any context serves, since such memory is every GPU's. So a thread keeps the one that it has.
fn driver_with_context(number: usize) -> Result<&'static Driver> {
    static RETAINED: Mutex<BTreeMap<usize, Handle>> = Mutex::new(BTreeMap::new());
    let driver = Driver::get()?;
    let current: Handle = query!(driver, cuCtxGetCurrent())?;
    if current == 0 {
        let context = match lock(&RETAINED).entry(number) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(query!(driver, cuDevicePrimaryCtxRetain(driver.devices[number]))?),
        };
        driver.bind_context(context)?;
    }
    Ok(driver)
}

/// Pinned or managed memory, or None if there is no room.
pub fn allocate(number: usize, bytes: usize, is_pinned: bool) -> Result<Option<usize>> {
    let (driver, mut address) = (driver_with_context(number)?, 0);
    let (function, status): (_, Status) = if is_pinned {
        let flags = driver::HOST_ALLOC_PORTABLE_AND_MAPPED;
        ("cuMemHostAlloc", status!(driver, cuMemHostAlloc(&mut address, bytes, flags)))
    } else {
        ("cuMemAllocManaged", status!(driver, cuMemAllocManaged(&mut address, bytes, ATTACH_GLOBAL)))
    };
    match status {
        driver::OUT_OF_MEMORY | driver::DEINITIALIZED => Ok(None),
        status => driver.check(function, status).map(|()| Some(address)),
    }
}

pub fn release(number: usize, address: usize, is_pinned: bool) -> Result {
    let driver = driver_with_context(number)?;
    if is_pinned { call!(driver, cuMemFreeHost(address)) } else { call!(driver, cuMemFree_v2(address)) }
}

impl super::Cuda {
    /// Whether this is GPU memory that the host cannot touch.
    pub fn is_device_only(&self, address: usize) -> bool {
        let (mut memory_type, mut is_managed) = (0, 0);
        let questions = [driver::POINTER_MEMORY_TYPE, POINTER_IS_MANAGED];
        let answers = [&raw mut memory_type, &raw mut is_managed];
        status!(self.driver, cuPointerGetAttributes(2, questions.as_ptr(), answers.as_ptr(), address));
        memory_type == driver::MEMORY_TYPE_DEVICE && is_managed == 0
    }
}
