//! Fortran's routines, under the names that Flang gives external procedures. Scalars come by reference, and data and
//! byte counts, which may be of any type and kind, by descriptor. `fortran/openacc_lib.h` holds the interfaces.

use super::data::run;
use super::memory::{between_devices, with_table};
use super::{SYNC, devices, memory, queues, routines};
use crate::data::descriptor::Descriptor;
use crate::data::{Piece, Section};
use crate::error::{Error, Origin, Result, bail, c_text};
use crate::select;
use gangway_abi::data::Action::{self, *};
use gangway_abi::data::flag::{FINALIZE, FORTRAN};

pub(super) fn byte_count(bytes: Descriptor) -> Result<usize> {
    match bytes.integer() {
        Some(count @ 0..) => Ok(count as usize),
        Some(count) => bail!("the number of bytes is {count}"),
        None => bail!("the number of bytes must be an integer"),
    }
}

/// The whole of `data`, or so many bytes from its start.
pub(super) fn section(data: Descriptor, bytes: Option<Descriptor>) -> Result<Section> {
    match bytes {
        Some(bytes) if data.base() != 0 => Ok(Section::contiguous(data.base(), byte_count(bytes)?)),
        _ => data.section().ok_or_else(|| Error::new("the array is larger than the address space")),
    }
}

pub(super) fn act(origin: Origin, action: Action, flags: u32, section: Section, queue: i32) -> Result {
    run(origin, Piece::new(action, flags | FORTRAN, section), queue).map(drop)
}

fn is_present(origin: Origin, section: Section) -> Result<i32> {
    with_table(origin, |mapper| Ok(mapper.device_address(section.range()).is_some().into()))
}

/// The two forms of each data routine: with and without a byte count.
macro_rules! data_routines {
    ($($action:ident, $flags:expr => $whole:ident $sized:ident;)*) => {$(
        routines! { origin;
            fn $whole(data: Descriptor) { act(origin, $action, $flags, section(data, None)?, SYNC) }
            fn $sized(data: Descriptor, bytes: Descriptor) {
                act(origin, $action, $flags, section(data, Some(bytes))?, SYNC)
            }
        }
    )*};
}

data_routines! {
    CopyIn, 0 => acc_copyin_a_ acc_copyin_n_;
    Create, 0 => acc_create_a_ acc_create_n_;
    CopyOut, 0 => acc_copyout_a_ acc_copyout_n_;
    Delete, 0 => acc_delete_a_ acc_delete_n_;
    CopyOut, FINALIZE => acc_copyout_finalize_a_ acc_copyout_finalize_n_;
    Delete, FINALIZE => acc_delete_finalize_a_ acc_delete_finalize_n_;
    UpdateDevice, 0 => acc_update_device_a_ acc_update_device_n_;
    UpdateSelf, 0 => acc_update_self_a_ acc_update_self_n_;
}

routines! { origin;
    fn acc_is_present_a_(data: Descriptor) -> i32 { is_present(origin, section(data, None)?) }
    fn acc_is_present_n_(data: Descriptor, bytes: Descriptor) -> i32 { is_present(origin, section(data, Some(bytes))?) }

    fn acc_memcpy_d2d_(to: Descriptor, from: Descriptor, bytes: Descriptor, to_device: &i32, from_device: &i32) {
        between_devices(origin, (to.base(), *to_device), (from.base(), *from_device), byte_count(bytes)?, SYNC)
    }

    /// Flang passes the length of a character argument after the others.
    fn acc_get_property_string_(number: &i32, device_type: &i32, property: &i32, string: *mut u8, length: usize) {
        // SAFETY: the C routine takes plain values, and Flang passes a string of that length.
        let (value, string) = unsafe {
            let value = devices::acc_get_property_string(*number, *device_type, *property);
            (c_text(value).to_bytes(), std::slice::from_raw_parts_mut(string, length))
        };
        string.iter_mut().zip(value.iter().chain(std::iter::repeat(&b' '))).for_each(|(to, from)| *to = *from);
        Ok(())
    }
}

/// How an argument that Flang passes becomes the C routine's.
pub(super) trait Argument<C> {
    fn for_c(self) -> Result<C>;
}

impl<T: std::marker::Copy> Argument<T> for &T {
    fn for_c(self) -> Result<T> {
        Ok(*self)
    }
}

impl Argument<usize> for Descriptor {
    fn for_c(self) -> Result<usize> {
        byte_count(self)
    }
}

/// An array by its address alone.
#[repr(transparent)]
pub struct Address(usize);

impl Argument<usize> for Address {
    fn for_c(self) -> Result<usize> {
        Ok(self.0)
    }
}

/// Routines that differ from C's only in how their arguments are passed.
macro_rules! forward {
    ($suffix:literal; $($name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? = $routine:path;)*) => {
        routines! { origin, $suffix; $(
            fn $name($($parameter: $type),*) $(-> $result)? {
                $(let $parameter = $parameter.for_c()?;)*
                // SAFETY: the program's promises are those that it makes to the C routine.
                let result = unsafe { $routine($($parameter),*) };
                Ok(result)
            }
        )*}
    };
}
pub(super) use forward;

forward! { "";
    acc_get_num_devices_(device_type: &i32) -> i32 = devices::acc_get_num_devices;
    acc_set_device_type_(device_type: &i32) = devices::acc_set_device_type;
    acc_get_device_type_() -> i32 = devices::acc_get_device_type;
    acc_set_device_num_(number: &i32, device_type: &i32) = devices::acc_set_device_num;
    acc_get_device_num_(device_type: &i32) -> i32 = devices::acc_get_device_num;
    acc_get_property_(number: &i32, device_type: &i32, property: &i32) -> usize = devices::acc_get_property;
    acc_init_(device_type: &i32) = devices::acc_init;
    acc_init_device_(number: &i32, device_type: &i32) = devices::acc_init_device;
    acc_shutdown_(device_type: &i32) = devices::acc_shutdown;
    acc_shutdown_device_(number: &i32, device_type: &i32) = devices::acc_shutdown_device;
    acc_on_device_(device_type: &i32) -> i32 = devices::acc_on_device;

    acc_async_test_all_() -> i32 = queues::acc_async_test_all;
    acc_async_test_all_device_(number: &i32) -> i32 = queues::acc_async_test_all_device;
    acc_wait_all_() = queues::acc_wait_all;
    acc_async_wait_all_() = queues::acc_wait_all;
    acc_wait_all_device_(number: &i32) = queues::acc_wait_all_device;

    acc_malloc_(bytes: Descriptor) -> usize = memory::acc_malloc;
    acc_free_(device: &usize) = memory::acc_free;
    acc_map_data_(host: Address, device: &usize, bytes: Descriptor) = memory::acc_map_data;
    acc_unmap_data_(host: Address) = memory::acc_unmap_data;
    acc_deviceptr_(host: Address) -> usize = memory::acc_deviceptr;
    acc_hostptr_(device: &usize) -> usize = memory::acc_hostptr;
    acc_memcpy_to_device_(to: &usize, from: Address, bytes: Descriptor) = memory::acc_memcpy_to_device;
    acc_memcpy_from_device_(to: Address, from: &usize, bytes: Descriptor) = memory::acc_memcpy_from_device;
    acc_memcpy_device_(to: &usize, from: &usize, bytes: Descriptor) = memory::acc_memcpy_device;
}

/// Flang passes a copy of the descriptor, so the compiler turns calls into directives. Those that are left, as in a
/// file compiled without `-acc`, work only where there is nothing to attach.
fn refuse_separate_memory() -> Result {
    if select::context()?.has_copies() {
        bail!("Fortran must call this routine by its own name, in a file compiled with `-acc`");
    }
    Ok(())
}

routines! { _origin;
    fn acc_attach_() { refuse_separate_memory() }
    fn acc_attach_async_() { refuse_separate_memory() }
    fn acc_detach_() { refuse_separate_memory() }
    fn acc_detach_async_() { refuse_separate_memory() }
    fn acc_detach_finalize_() { refuse_separate_memory() }
    fn acc_detach_finalize_async_() { refuse_separate_memory() }
}

routines! { origin;
    fn acc_get_default_async_() -> i64 {
        // SAFETY: it takes nothing.
        Ok(unsafe { queues::acc_get_default_async() }.into())
    }
}
