//! What a machine is, and every threshold that was tuned for one. Only speed depends on a threshold.

pub mod cpu;
pub mod gpu;
