//! Profiles. The runtime writes [`record`]s, one file for each process. A [`Profile`] merges such files, and the other
//! modules present it. Nothing here does I/O of its own.
//!
//! Times are nanoseconds. Every name in a profile is the user's text, and is escaped wherever it is written.

pub mod advice;
pub mod comparison;
mod feedback;
mod json;
mod profile;
mod ranks;
pub mod record;
pub mod regions;
pub mod report;
pub mod summary;
mod table;
#[cfg(test)]
mod tests;
mod timeline;
pub mod trace;
mod units;

pub use profile::Profile;

/// The variable that names the folder for a program's profile files.
pub const FOLDER_VARIABLE: &str = "GW_PROFILE";
pub const FILE_EXTENSION: &str = "gwprof";
