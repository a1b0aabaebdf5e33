//! The routines that NVIDIA's compilers add to OpenACC's. Fortran binds to these too.

use super::memory::with_table;
use super::routines;
use crate::error::{self, ErrorRoutine};
use crate::{context, device, select};

routines! { origin;
    fn acc_get_memory() -> usize { Ok(device::properties(select::device()?)?.memory) }

    fn acc_get_free_memory() -> usize { context::settle_chains().and_then(|()| select::context()?.device.free_memory()) }

    fn acc_bytesalloc() -> usize { with_table(origin, |mapper| Ok(mapper.mapped_bytes())) }

    fn acc_present_dump() { with_table(origin, |mapper| Ok(mapper.describe_table())).map(error::print_line) }

    fn acc_clear_freelists() {
        context::settle_chains()?;
        // Queued work may still use what was freed.
        let device = &select::context()?.device;
        device.wait_all().and_then(|()| device.release_idle_memory())
    }

    fn acc_set_error_routine(routine: Option<ErrorRoutine>) {
        error::set_routine(routine);
        Ok(())
    }
}
