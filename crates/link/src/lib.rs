//! Turns device IR into GPU and emulator images.
//!
//! [`finish_unit`] takes a file's [`neutral`] device module through `prepare`, which makes it legal and complete for
//! both targets, then through `nvptx` and `emu` side by side, and gives a host object that defines the file's image.
//! Where kernels call routines of other files the object carries the module instead, and [`resolve`] takes the same
//! steps at link time.

mod division;
mod emu;
mod graph;
mod image;
mod inputs;
pub mod modules;
pub mod neutral;
mod nvptx;
mod prepare;
mod record;
mod resolve;
mod settings;
mod source;
pub mod sources;
mod stack;
pub mod summaries;
mod unit;

pub use division::is_division;
pub use gangway_ir::library::is_pure_library_function;
pub use graph::is_indirect;
pub use inputs::Symbols;
pub use resolve::{in_parallel, resolve};
pub use settings::Settings;
pub use unit::{Finished, finish_unit};

type Outcome<T> = Result<T, Vec<gangway_directives::Diagnostic>>;
