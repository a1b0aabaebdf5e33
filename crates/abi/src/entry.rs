//! The runtime's entry points, with their C signatures. `queue` is an `async` argument or [`crate::ASYNC_SYNC`].
//! None of them unwinds, and a failure stops the program with the site's line.

/// `void (const Unit *)`. Touches no device.
pub const REGISTER: &str = "__gw_register";
/// `void (const Unit *)`
pub const UNREGISTER: &str = "__gw_unregister";

/// `void (const Site *, const char *buffer)`: precedes a call of the MPI routine that the site has for its construct.
pub const MPI_CALLER: &str = "__gw_mpi_caller";

/// `void *(void *host, const bool *is_moved)`: the address that a lambda inside `host_data` sees.
pub const DEVICE_ADDRESS: &str = "__gw_device_address";

/// The copies that Fortran's defined assignments get, on the host and on the device.
pub mod right_side {
    /// `bool ()`: starts a statement or construct. False if Flang's own copies will do.
    pub const OPEN: &str = "__gw_open_right_sides";
    /// `void *(const Descriptor *, u64 form)`: the address of a deep copy.
    pub const COPY: &str = "__gw_copy_right_side";
    /// `void ()`: frees the copies that were made since [`OPEN`].
    pub const CLOSE: &str = "__gw_close_right_sides";

    /// In `form`: the result is a table with an address for each element.
    pub const ELEMENTS: u64 = 1;
    /// In `form`: each address is that of a descriptor.
    pub const DESCRIBED: u64 = 2;
}

/// `Scope *(const Site *, Item *, u64 count, i64 queue, u64 mode)`: starts a structured construct and sets each
/// item's `device`. `mode` holds [`mode`] bits.
pub const ENTER: &str = "__gw_enter";
/// `void (Scope *)`: ends the construct. Unless it is asynchronous, its work is complete on return.
pub const EXIT: &str = "__gw_exit";

pub mod mode {
    /// An `if` clause is false or a `self` clause true: nothing is mapped, `device` is `base`, and kernels run on
    /// the calling thread.
    pub const LOCAL: u64 = 1;
    /// A compute construct, as opposed to `data`, `host_data` or `declare`.
    pub const COMPUTE: u64 = 2;
    /// The thread keeps the rule of [`super::resident`] from the end of this compute construct, whose kernels reach
    /// only the data of its items. So the runtime may leave some of its work undone until a guard asks.
    pub const DEFER: u64 = 1 << 8;
    /// With [`DEFER`]: that includes the wait for its kernels.
    pub const UNFINISHED: u64 = 1 << 9;
    /// With [`DEFER`]: it includes their launches. If the construct is asynchronous, the host goes straight to another
    /// such construct or to [`super::resident::FLUSH`].
    pub const HOLD: u64 = 1 << 10;
    /// In place of [`DEFER`]: its kernels reach only the data of its items and members, but no guard follows. The other
    /// two bits then count only in a program that calls [`super::CLOCKS_ASK`].
    pub const DESCRIBED: u64 = 1 << 11;
    /// The thread keeps the rule of [`super::resident`] from the end of this compute construct, for all that its kernels'
    /// [`crate::subscripts`] name. So CPU cores may put off its launches until a guard asks.
    pub const GUARDED: u64 = 1 << 12;
}

/// `void (Scope *, const Kernel *, Header *parameters, const Launch *)`: queues a kernel. The parameter block is
/// copied before the call returns.
pub const LAUNCH: &str = "__gw_launch";

/// `u64 (Scope *)`: the [`crate::kernel::traits`] of the construct's device, by which a launch chooses among the
/// versions of a kernel; 0 for a CPU.
pub const GPU_TRAITS: &str = "__gw_gpu_traits";

/// `u64 (Scope *, const Operand *, u64 count)`: whether it is certain that none of these [`crate::kernel::Operand`]s
/// that is written leads to the same data as another. 0 for a CPU.
pub const DISTINCT: &str = "__gw_distinct";

/// `void (Scope *, void *device, i64 reach[2])`: narrows a range of offsets from an item's device address to the data
/// that is present there.
pub const NARROW: &str = "__gw_narrow";

/// `void *(Scope *, u64 bytes)`: device memory that lasts until [`RELEASE`] or the end of the construct.
pub const TEMPORARY: &str = "__gw_temporary";
/// `void (Scope *, void *device)`: gives a temporary back, in queue order.
pub const RELEASE: &str = "__gw_release";
/// `void *(Scope *, void *host, u64 bytes)`: lends a small host object to the next kernel and returns the address
/// for it to use.
pub const LEND: &str = "__gw_lend";
/// `void (Scope *)`: waits for the construct's kernels and copies back everything lent.
pub const RECLAIM: &str = "__gw_reclaim";
/// `void (Scope *, void *device, const void *host, u64 bytes)`: a small write in queue order; `host` is read at once.
pub const WRITE: &str = "__gw_write";
/// `void (Scope *, void *host, const void *device, u64 bytes)`: a small read in queue order, which it waits for.
pub const READ: &str = "__gw_read";
/// `u64 (Scope *, const RowSet *, u64 count, u64 pointwise)`: whether no row overlaps another, or an array, where
/// either is written. With `pointwise`, tables may have the same row in the same place. Reads the tables as [`READ`] does.
pub const ROWS_APART: &str = "__gw_rows_apart";

/// `void (const Site *, Item *, u64 count, i64 queue)`
pub const ENTER_DATA: &str = "__gw_enter_data";
/// As [`ENTER_DATA`].
pub const EXIT_DATA: &str = "__gw_exit_data";
/// As [`ENTER_DATA`].
pub const UPDATE: &str = "__gw_update";
/// `void (const Item *, u64 count)`: the items of a `declare mapper`, for the element that the runtime asked about.
pub const MAP_MEMBERS: &str = "__gw_map_members";
/// `void (void *local, u64 bytes)`: a local variable ends, and with it the device copies that `enter data` left.
pub const FORGET: &str = "__gw_forget";
/// `void (const char *place, const char *reason)`: stops the program, unless `reason` is null.
pub const REFUSE: &str = "__gw_refuse";
/// `u64 (const Table *, u64 argument, u64 depths, u64 varying)`: what a routine does to an argument at a set of depths,
/// as bits of [`crate::stores`]. The table may be null.
pub const STORES: &str = "__gw_stores";
/// `void (const Site *, Item *, u64 count)`: a `declare` of globals, called from a constructor. The items are
/// recorded, and mapped on each device when it starts. An item with a descriptor for a handle is a Fortran
/// allocatable or pointer: the descriptor is mapped, and the device copy of its data follows its allocation.
pub const DECLARE: &str = "__gw_declare";

/// `void (const Site *, i64 awaited, i64 queue, i64 device_number)`: makes `queue`, or the host, wait for the
/// queue `awaited`. An absent `awaited` means all queues, an absent device the current one.
pub const WAIT: &str = "__gw_wait";
/// `void (const Site *, u64 device_set, i64 device_number)`; an empty set means the current type.
pub const INIT: &str = "__gw_init";
/// As [`INIT`].
pub const SHUTDOWN: &str = "__gw_shutdown";
/// `void (const Site *, u64 device_set, i64 device_number, i64 default_queue)`
pub const SET: &str = "__gw_set";
/// `void (i64 number)`: OpenMP's `device` clause, or [`crate::ABSENT`], for the thread's next [`ENTER`], [`ENTER_DATA`],
/// [`EXIT_DATA`] or [`UPDATE`] alone.
pub const NEXT_DEVICE: &str = "__gw_next_device";
/// `u64 (void)`: the [`crate::device`] bit of the current device, to choose among `device_type` clauses.
pub const CURRENT_DEVICE: &str = "__gw_current_device";
/// `const Gang *(void)`: the gang that this CPU thread is running; the only gang of one outside a kernel.
pub const CURRENT_GANG: &str = "__gw_current_gang";

/// `void (void)`: the thread is about to read a clock, so the launches and waits that it has put off must be made.
pub const CLOCK: &str = "__gw_clock";
/// `void (const void *start, const void *end)`: the code between these calls [`CLOCK`] ahead of each of [`CLOCKS`].
pub const CLOCKS_ASK: &str = "__gw_clocks_ask";
/// The functions that read clocks, or that programs call to make a time fair. The child of `fork` could not wait.
pub const CLOCKS: &str = "clock clock_gettime gettimeofday time times timespec_get getrusage ftime omp_get_wtime \
    omp_get_wtime_ MPI_Wtime mpi_wtime_ mpi_wtime_f08_ _ZNSt6chrono3_V212steady_clock3nowEv \
    _ZNSt6chrono3_V212system_clock3nowEv _ZNSt3__16chrono12steady_clock3nowEv _ZNSt3__16chrono12system_clock3nowEv \
    _FortranACpuTime _FortranASystemClockCount _FortranADateAndTime _gfortran_system_clock_4 _gfortran_system_clock_8 \
    _gfortran_cpu_time_4 _gfortran_cpu_time_8 cudaEventRecord cudaDeviceSynchronize fork";

/// Automatic residency. From the end of a construct with a [`crate::data::flag::RESIDENT`] clause, the thread calls
/// [`resident::TOUCH`] before it reads, writes or frees memory that the clause may name, and writes all memory in that
/// sense before it changes devices, signals to another thread or runs code that does not keep this rule. Directives
/// settle the data that they name by themselves.
pub mod resident {
    /// `u64 (const void *address, u64 bytes, u64 writes)`: makes the copies out that these bytes wait for, and if
    /// `writes` is not 0 drops their device copies. Null and `u64::MAX` mean all memory. Returns 0 if the thread has
    /// nothing resident any more.
    pub const TOUCH: &str = "__gw_touch";
    /// `u64 (const void *descriptor, u64 writes)`: as [`TOUCH`], for the data of a Flang descriptor, which may be null.
    pub const TOUCH_DESCRIBED: &str = "__gw_touch_described";
    /// `u64 (FILE *)`: as [`TOUCH`], before output. A stream that is no file's may write any memory.
    pub const TOUCH_STREAM: &str = "__gw_touch_stream";
    /// `void (void)`: hands the launches that are held back to the current device.
    pub const FLUSH: &str = "__gw_flush";
    /// `void (void)`: tells the function that is called next that its caller keeps the rule.
    pub const GUARDED_CALL: &str = "__gw_guarded_call";
    /// `u64 (void)`: whether [`GUARDED_CALL`] was called since this was last.
    pub const CALLER_GUARDS: &str = "__gw_caller_guards";
}

/// What emulated kernels call. Axes count from 0 for `x`; a warp is consecutive lanes, `x` varying fastest.
pub mod emu {
    /// `const u32 *(void)`: the running lane's thread index, block size, block index and grid size, three axes each.
    /// The pointer and what it points to stay the same for the life of the lane.
    pub const POSITION: &str = "__gw_emu_position";
    /// `void (void)`
    pub const BLOCK_BARRIER: &str = "__gw_emu_block_barrier";
    /// `void (u64 mask)`
    pub const WARP_BARRIER: &str = "__gw_emu_warp_barrier";
    /// `u32 (u64 mask, u32 value, u32 source_lane)`
    pub const SHUFFLE: &str = "__gw_emu_shuffle";
    /// `void *(void)`: the block's shared memory, aligned to 16 bytes.
    pub const SHARED: &str = "__gw_emu_shared";
    /// `void *(u64 index)`: the device address of one of the image's globals.
    pub const GLOBAL: &str = "__gw_emu_global";
    /// `void *(void *address, u64 bytes, const Access *)`: called before each access that may leave the lane's own
    /// stack. Other lanes may run first. Stops the program unless the address is device memory, and returns
    /// its [`BACKING`].
    pub const ACCESS: &str = "__gw_emu_access";
    /// `void *(void *address)`: where the bytes of a device address really are. The address itself faults.
    pub const BACKING: &str = "__gw_emu_backing";
    /// `u32 (u64 bytes, u64 spare)`: whether the lane's stack has room for both. It then counts the first.
    pub const CLAIM_STACK: &str = "__gw_emu_claim_stack";
    /// `void *(u64 bytes)`
    pub const MALLOC: &str = "__gw_emu_malloc";
    /// `void (void *)`
    pub const FREE: &str = "__gw_emu_free";
    /// `noreturn void (void)`: the kernel has printed why it stops.
    pub const TRAP: &str = "__gw_emu_trap";
}
