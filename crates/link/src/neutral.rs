//! The device module: what Codegen hands to this crate.
//!
//! It is unoptimised host IR (host triple, line tables) that holds a file's kernels, its exported routines and all
//! that they reach in that file. It speaks of the GPU only through the primitives below and LLVM's atomics.
//! A global that is constant and has an initialiser belongs to the image. Any other global, unless it is in
//! [`SHARED_SECTION`], is declared under its [`gangway_abi::Global::key`] and reached through the image's table.

use gangway_llvm::Value;

/// A function with this attribute is a kernel, `void (ptr parameters)`. The value is the size of the block,
/// which is aligned to 16 bytes and which the kernel never writes.
pub const KERNEL_ATTRIBUTE: &str = "gw-kernel";
/// A function with this attribute is a routine that other files may call. The value is its level: `seq`, `vector`,
/// `worker` or `gang`. On a declaration it is the level that the caller assumed, which must be the definition's.
pub const ROUTINE_ATTRIBUTE: &str = "gw-routine";
/// A kernel or routine with this attribute was compiled with `-fsanitize=acc`.
pub const CHECKED_ATTRIBUTE: &str = "gw-checked";
/// The divisions of a function with this attribute may be compiled together, with the same results.
pub const DIVISION_ATTRIBUTE: &str = "gw-divide";
/// A kernel with this attribute may be given fewer registers than it would like. The value is one of [`registers`].
pub const REGISTERS_ATTRIBUTE: &str = "gw-registers";
/// A kernel with this attribute can be launched only if each thread has no more registers than its value.
pub const MOST_REGISTERS_ATTRIBUTE: &str = "gw-most-registers";
/// A kernel with this attribute is a version that few programs ever launch.
pub const FALLBACK_ATTRIBUTE: &str = "gw-fallback";

/// What a kernel's registers hold: loads in flight, the values of straight code, or much that a loop keeps for later.
pub mod registers {
    pub const NEEDED: &str = "needed";
    pub const STRAIGHT: &str = "straight";
    pub const LOOPING: &str = "looping";
}

/// A global in this section has one uninitialised copy for each block.
pub const SHARED_SECTION: &str = "gw.shared";
/// The shared global of this name has no size of its own, and comes last: a launch says how many bytes follow.
pub const LAUNCH_SHARED: &str = "__gw_launch_shared";

/// `i32 (i32 axis)`, with a constant axis from 0 for `x`; likewise the next three.
pub const THREAD_INDEX: &str = "gw.thread_index";
pub const BLOCK_SIZE: &str = "gw.block_size";
pub const BLOCK_INDEX: &str = "gw.block_index";
pub const GRID_SIZE: &str = "gw.grid_size";
/// `void ()`
pub const BLOCK_BARRIER: &str = "gw.block_barrier";
/// `i1 ()`: true only if all lanes of the warp make this very call at once. They may then use a full mask, which
/// spares the GPU a search for the lanes that hold each partial one.
pub const WARP_IS_TOGETHER: &str = "gw.warp_is_together";
/// `void (i64 mask)`
pub const WARP_BARRIER: &str = "gw.warp_barrier";
/// `i32 (i64 mask, i32 value, i32 source_lane)`
pub const SHUFFLE: &str = "gw.shuffle";
/// `{ f64, f64, f64, f64 } (f64 a0, f64 a1, f64 b0, f64 c0, f64 c1, f64 c2, f64 c3)`, called by a whole warp: A times B
/// plus C, for a 16 by 4 matrix A. Lane `4g + t` has A's elements (g, t) and (g + 8, t), B's element (t, g), and of C
/// and the result the columns 2t and 2t + 1 of the rows g and g + 8.
pub const MULTIPLY_MATRICES: &str = "gw.multiply_matrices";
/// `ptr (i64 bytes, i32 site)` and `void (ptr, i32 site)`: storage for a team. `site` tells a routine's arrays apart.
pub const BORROW: &str = "__gw_borrow";
pub const GIVE_BACK: &str = "__gw_give_back";
/// `i64 (i64 own)`: a mask of lanes that make this very call at once. It has at least the caller's `own` bit.
pub const ACTIVE_LANES: &str = "gw.active_lanes";
/// `i64 (i64 active, i64 value)` and `i64 (i64 active, i1 condition)`: those of such lanes that have the same value,
/// and those for which the condition holds.
pub const MATCH: &str = "gw.match";
pub const BALLOT: &str = "gw.ballot";
/// `void (ptr)`: starts to bring memory into the second-level cache.
pub const PREFETCH: &str = "gw.prefetch";
/// `void ()`: orders this thread's memory accesses for the whole device.
pub const FENCE: &str = "gw.fence";
/// As the entry points of [`gangway_abi::check`], in code for the emulator alone.
pub const CHECK_LOOP: &str = "gw.check_loop";
pub const CHECK_ITERATION: &str = "gw.check_iteration";
pub const CHECK_LOOP_END: &str = "gw.check_loop_end";
pub const CHECK_LOCAL: &str = "gw.check_local";
pub const CHECK_MISUSE: &str = "gw.check_misuse";
/// As `_FortranACopyInAssign`, with the copy where other lanes can reach it.
pub const COPY_IN_FOR_TEAM: &str = "_FortranACopyInAssignForTeam";

/// With the unit's key, the name of an exported function that only holds calls of [`TARGET`].
pub const TARGETS: &str = "gw.targets.";
/// `void (ptr target, ptr identity, ptr steps)`: a function, virtual table or Fortran type whose host address objects
/// may hold. `identity` is a global whose address in the image's table is that host address. `steps` is null, or a
/// function `i1 (i32 step, ptr to, ptr from)` that initialises, destroys and assigns values of the type.
pub const TARGET: &str = "gw.target";

pub fn has_no_procedures(description: Value) -> bool {
    gangway_llvm::type_descriptions::flags(description).ends_with(&[true; 2])
}

/// The [`gangway_abi::kernel::Image`] of the unit with this key is the hidden symbol of this name. A linker that
/// misses it prints the name, so the name says what to do.
pub fn image_symbol(unit_key: &str) -> String {
    format!("__gw_link_with_gwcc_for_device_routines_{unit_key}")
}
