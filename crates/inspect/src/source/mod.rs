//! The source's variables, as debug info and markers give them, and what their types ask for.

pub mod classes;
pub mod containers;
pub mod contents;
pub mod declarations;
pub mod deep;
pub mod items;
pub mod liveness;
pub mod locals;
pub mod objects;
pub mod ownership;
pub mod references;
pub mod variables;
