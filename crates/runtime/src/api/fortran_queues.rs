//! Fortran's routines that take queues, each under two symbols.
//!
//! The interfaces of `fortran/openacc_lib.h` take queues of any kind by descriptor, and their names end in `_q`. The plain
//! names take a default integer. Programs call those if they have no interface, or were linked with an earlier release.

use super::fortran::{Address, Argument, act, byte_count, forward, section};
use super::memory::between_devices;
use super::{devices, memory, queues, routines};
use crate::data::descriptor::Descriptor;
use crate::error::{Error, Result};
use crate::select;
use gangway_abi::data::Action::*;
use gangway_abi::data::flag::FINALIZE;

impl Argument<i32> for Descriptor {
    fn for_c(self) -> Result<i32> {
        self.integer().map(select::narrow_queue).ok_or_else(|| Error::new("a queue must be an integer"))
    }
}

/// An array of queues.
trait List {
    /// Its address, and the bytes of an element.
    fn layout(self) -> (usize, usize);
}

impl List for Descriptor {
    fn layout(self) -> (usize, usize) {
        (self.base(), self.element_bytes())
    }
}

impl List for *const i32 {
    fn layout(self) -> (usize, usize) {
        (self as usize, size_of::<i32>())
    }
}

fn queue_list(count: i32, array: impl List) -> Vec<i32> {
    let (start, bytes) = array.layout();
    let element = |index: usize| {
        let address = start + index * bytes;
        // SAFETY: the program passes that many integers, with no gaps.
        unsafe { if bytes == 8 { *(address as *const i64) } else { (*(address as *const i32)).into() } }
    };
    (0..count.max(0) as usize).map(element).map(select::narrow_queue).collect()
}

/// Fortran counts from 1.
fn position(index: i32) -> i32 {
    if index < 0 { index } else { index + 1 }
}

/// The two forms of each data routine: with and without a byte count.
macro_rules! data_routines {
    ($Queue:ty, $suffix:literal; $($action:ident, $flags:expr => $whole:ident $sized:ident;)*) => {$(
        routines! { origin, $suffix;
            fn $whole(data: Descriptor, queue: $Queue) {
                act(origin, $action, $flags, section(data, None)?, queue.for_c()?)
            }
            fn $sized(data: Descriptor, bytes: Descriptor, queue: $Queue) {
                act(origin, $action, $flags, section(data, Some(bytes))?, queue.for_c()?)
            }
        }
    )*};
}

macro_rules! queue_routines {
    ($Queue:ty, $List:ty, $suffix:literal) => {
        data_routines! { $Queue, $suffix;
            CopyIn, 0 => acc_copyin_async_a_ acc_copyin_async_n_;
            Create, 0 => acc_create_async_a_ acc_create_async_n_;
            CopyOut, 0 => acc_copyout_async_a_ acc_copyout_async_n_;
            Delete, 0 => acc_delete_async_a_ acc_delete_async_n_;
            CopyOut, FINALIZE => acc_copyout_finalize_async_a_ acc_copyout_finalize_async_n_;
            Delete, FINALIZE => acc_delete_finalize_async_a_ acc_delete_finalize_async_n_;
            UpdateDevice, 0 => acc_update_device_async_a_ acc_update_device_async_n_;
            UpdateSelf, 0 => acc_update_self_async_a_ acc_update_self_async_n_;
        }

        forward! { $suffix;
            acc_get_cuda_stream_(queue: $Queue) -> usize = devices::acc_get_cuda_stream;
            acc_set_cuda_stream_(queue: $Queue, stream: &usize) -> i32 = devices::acc_set_cuda_stream;
            acc_async_test_(queue: $Queue) -> i32 = queues::acc_async_test;
            acc_async_test_device_(queue: $Queue, number: &i32) -> i32 = queues::acc_async_test_device;
            acc_wait_(awaited: $Queue) = queues::acc_wait;
            acc_async_wait_(awaited: $Queue) = queues::acc_wait;
            acc_wait_device_(awaited: $Queue, number: &i32) = queues::acc_wait_device;
            acc_wait_async_(awaited: $Queue, queue: $Queue) = queues::acc_wait_async;
            acc_wait_device_async_(awaited: $Queue, queue: $Queue, number: &i32) = queues::acc_wait_device_async;
            acc_wait_all_async_(queue: $Queue) = queues::acc_wait_all_async;
            acc_wait_all_device_async_(queue: $Queue, number: &i32) = queues::acc_wait_all_device_async;
            acc_set_default_async_(queue: $Queue) = queues::acc_set_default_async;
            acc_memcpy_to_device_async_(to: &usize, from: Address, bytes: Descriptor, queue: $Queue)
                = memory::acc_memcpy_to_device_async;
            acc_memcpy_from_device_async_(to: Address, from: &usize, bytes: Descriptor, queue: $Queue)
                = memory::acc_memcpy_from_device_async;
            acc_memcpy_device_async_(to: &usize, from: &usize, bytes: Descriptor, queue: $Queue)
                = memory::acc_memcpy_device_async;
        }

        routines! { origin, $suffix;
            fn acc_memcpy_d2d_async_(
                to: Descriptor, from: Descriptor, bytes: Descriptor, to_device: &i32, from_device: &i32, queue: $Queue
            ) {
                between_devices(origin, (to.base(), *to_device), (from.base(), *from_device), byte_count(bytes)?, queue.for_c()?)
            }

            fn acc_wait_any_(count: &i32, queues: $List) -> i32 {
                // SAFETY: the list has that many queues.
                Ok(position(unsafe { queues::acc_wait_any(*count, queue_list(*count, queues).as_ptr()) }))
            }

            fn acc_wait_any_device_(count: &i32, queues: $List, number: &i32) -> i32 {
                let list = queue_list(*count, queues);
                // SAFETY: the list has that many queues.
                Ok(position(unsafe { queues::acc_wait_any_device(*count, list.as_ptr(), *number) }))
            }
        }
    };
}

mod of_any_kind {
    use super::*;
    queue_routines!(Descriptor, Descriptor, "q_");
}

mod of_default_kind {
    use super::*;
    queue_routines!(&i32, *const i32, "");
}
