//! `-gpu=unified`: kernels use locals and globals where they are, as they do the managed heap.

use crate::device::{Device, DeviceId};
use crate::error::{Result, print_line};
use crate::registry;
use gangway_abi::UnitOptions;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_ON: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// The first device with memory of its own decides for the whole program. The checkers need separate copies.
pub fn decide(id: DeviceId, device: &dyn Device) -> Result {
    static DECIDED: Once = Once::new();
    if id.kind.is_cpu()
        || !registry::has_option(UnitOptions::UNIFIED)
        || registry::has_option(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE)
    {
        return Ok(());
    }
    let is_supported = device.reaches_all_host_memory()?;
    DECIDED.call_once(|| {
        IS_ON.store(is_supported, Ordering::Relaxed);
        if !is_supported {
            print_line(format!(
                "gangway: warning: the program asks for unified memory, but the driver of {id} cannot reach ordinary \
                 host memory, which takes HMM or ATS; the heap is managed, and locals and globals have device copies"
            ));
        }
    });
    Ok(())
}

/// In a program that asks for unified memory, the host may use what `omp_target_alloc` gives.
pub fn allocate(bytes: usize) -> Option<usize> {
    const ALIGNMENT: usize = 256;
    let wanted = registry::has_option(UnitOptions::UNIFIED);
    wanted.then(|| super::__gw_heap_allocate(UnitOptions::MANAGED, bytes, ALIGNMENT)).filter(|&address| address != 0)
}

/// False if [`allocate`] did not give this.
pub fn free(address: usize) -> bool {
    super::is_managed(address).then(|| super::__gw_heap_free(address)).is_some()
}
