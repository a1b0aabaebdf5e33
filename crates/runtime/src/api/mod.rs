//! The routines of `openacc.h` and of Fortran's `openacc` module, which the OpenACC specification documents.
//!
//! The program vouches for the addresses that it passes. They arrive here as integers, which the C ABI allows.

mod data;
mod devices;
mod extensions;
mod fortran;
mod fortran_queues;
mod memory;
mod openmp;
mod queues;
mod right_sides;

pub use memory::{download, upload, within_device};
pub use queues::wait;

use gangway_abi::ASYNC_SYNC;

/// The `async` argument of the routines that have none.
const SYNC: i32 = ASYNC_SYNC as i32;

/// The name that users know: without Flang's underscore, or the letter that tells a generic's procedures apart.
const fn public_name(symbol: &str) -> &str {
    let suffix = match symbol.as_bytes() {
        [.., b'_', b'a' | b'n', b'_'] => 3,
        [.., b'_'] => 1,
        _ => 0,
    };
    symbol.split_at(symbol.len() - suffix).0
}

/// Defines exported routines. Each body may use `?`, and sees its routine as the origin that is named first. A literal
/// after that name ends each symbol.
macro_rules! routines {
    ($origin:ident; $($all:tt)*) => { $crate::api::routines! { $origin, ""; $($all)* } };
    ($origin:ident, $suffix:literal;
        $($(#[$note:meta])* fn $name:ident($($parameter:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$note])*
        #[unsafe(export_name = concat!(stringify!($name), $suffix))]
        pub unsafe extern "C" fn $name($($parameter: $type),*) $(-> $result)? {
            let $origin = $crate::error::Origin::Routine(const { $crate::api::public_name(stringify!($name)) });
            $crate::error::guard($origin, || $body)
        }
    )*};
}
use routines;
