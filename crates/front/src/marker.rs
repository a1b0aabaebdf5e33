//! The calls that stand in for directives. They are never defined: Lift reads and deletes them.
//!
//! `id` indexes [`crate::table::Table::constructs`]. All integers are 64 bits wide and passed by value, and `id`,
//! `index` and `depth` are constants. The names are the symbols in the IR, in every language. No marker unwinds.
//!
//! A construct is written as
//!
//! ```text
//! OPEN(id)  OPERAND(id, ..)*  item markers*  BEGIN(id)  [ statements  END(id) ]
//! ```
//!
//! Standalone directives, OpenACC's loops and `declare` have no `END`. A combined construct is two constructs, and
//! everything up to the loop's `BEGIN` comes before the compute construct's `BEGIN`, so the host evaluates it.
//! The markers of a data clause's item may be skipped at run time (for a section of an absent optional, or under a
//! false `if`), and the item is then empty. All other markers always run.
//!
//! A `declare` of globals is put in a procedure of its own with no arguments, which must reach the IR. Lift makes
//! it a constructor.

/// `(id)`
pub const OPEN: &str = "__gw_mark_open";
/// `(id, index, value)`: the value of [`crate::table::Construct::operands`]`[index]`; 0 or 1 for a condition.
pub const OPERAND: &str = "__gw_mark_operand";
/// `(id)`
pub const BEGIN: &str = "__gw_mark_begin";
/// `(id)`
pub const END: &str = "__gw_mark_end";
/// C++: `(id)`, where an exception leaves a `data` construct.
pub const UNWIND: &str = "__gw_mark_unwind";

/// C and C++: `(id, index, witness, bytes)`, for an item `base[..][..]` whose `base` is all that precedes its
/// first range. `witness` is the address of a fresh local variable initialised to `&(base)`, whose debug type tells
/// Lift what `base` is. `bytes` is `sizeof(base)`, but may be 0 if the item has a range with a count.
/// For `this`, with or without a range, `base` is `*this`.
pub const ITEM: &str = "__gw_mark_item";
/// C and C++: `(id, index, first, lower, count, stride)`, once for each range, outermost first, after [`ITEM`].
/// `first` is `&(base)[0]` for the first range and null for the others. `stride` is the size of one element of
/// this dimension. An omitted count is computed from the array's extent. A bare array parameter gets the range of
/// its declared extent.
pub const RANGE: &str = "__gw_mark_range";

/// C++: `(id, index, make, destroy)`, after the [`ITEM`] of a `private`, `firstprivate` or `lastprivate` item with no range. Both
/// are `void (void *copies, const void *originals, size_t bytes)`, or null where the bytes are all that there is.
pub const OBJECT: &str = "__gw_mark_object";

/// Fortran: an elemental function of two arguments, of whose result only the shape is used.
pub const EITHER: &str = "gw__either_";

/// Fortran: `(id, index, descriptor)` of the item without its last subscripts: `g%u` for `g%u(1:n)`. The dummy is
/// `class(*), dimension(..), optional`, or the like.
pub const WHOLE: &str = "__gw_mark_whole";
/// Fortran: `(id, index, descriptor)` of the item as written, after [`WHOLE`], if it ends in subscripts.
pub const SECTION: &str = "__gw_mark_section";

/// `(id, depth, variable)`: the first statement in the body of each loop that a loop construct governs, with
/// `depth` 0 for the outermost. `variable` is the address of a Fortran DO variable (`type(*)`), else null.
/// For `do concurrent` there is one for each index, the first index having the greatest depth.
///
/// A C or C++ loop is rewritten so that its trip count and step are evaluated once, after `BEGIN`:
///
/// ```text
/// T next = lower;
/// for (u64 k = 0; k < trips; ++k, next += step) { BODY(id, depth, 0); T i = next; statement }
/// ```
///
/// That is for integers and pointers. An iterator is `first + k * step`. A `seq` loop, or an `auto` loop of another
/// form, keeps its header and only gains the marker.
pub const BODY: &str = "__gw_mark_body";

/// `(id, x, bytes)`, in place of `OPEN` and `BEGIN` for an atomic construct, whose statements follow up to `END`.
/// `x` is the address of the atomic variable (`type(*)` in Fortran, where `bytes` is 0). Between the two markers
/// the variable is reached only through a pointer or associate name that holds this address. All other operands,
/// and the address of a captured value, are evaluated before, so that the statements can be repeated.
pub const ATOMIC: &str = "__gw_mark_atomic";

/// A C or C++ function under an unnamed `routine` directive has `annotate("gw.routine.N")`, where `N` indexes
/// [`crate::table::Table::routines`].
pub const ROUTINE_ANNOTATION: &str = "gw.routine.";
/// A function that comes from another file has such an `N` as this property.
pub const ROUTINE_PROPERTY: &str = "gw-routine-directive";
