//! What the command line asks of code generation.

use gangway_abi::UnitOptions;
use gangway_abi::device;
use gangway_plan::Optimisation;
use gangway_plan::residency::Savings;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    pub file: String,
    /// Tells this compilation from every other in a program.
    pub unit_key: String,
    /// [`gangway_abi::device`] bits.
    pub devices: u32,
    /// [`gangway_abi::option`] bits.
    pub options: UnitOptions,
    pub optimise: u8,
    pub debug: bool,
    pub fast_math: bool,
    pub fma: bool,
    pub safe_pointers: bool,
    /// [`crate::instrument::traps`] bits.
    pub traps: u8,
    pub disabled: Vec<Optimisation>,
}

impl Settings {
    /// The checkers must see the work that the directives ask for, and the host reaches managed memory unguarded.
    pub fn savings(&self) -> Savings {
        let allows = |each: Optimisation| {
            !self.disabled.contains(&each)
                && !self.options.intersects(UnitOptions::SANITIZE | UnitOptions::AUTOCOMPARE | UnitOptions::MANAGED)
        };
        Savings {
            keeps_data: self.has_gpu() && allows(Optimisation::Residency),
            batches: self.has_gpu() && allows(Optimisation::Batch),
            alternates: allows(Optimisation::Alternate) && self.has_gpu(),
            // A fused kernel also computes values that it throws away, which must not trap.
            chains: allows(Optimisation::Chain) && self.has_gpu() && self.host_level() > 0 && self.traps == 0,
            tiles: allows(Optimisation::Chain) && self.has_multicore() && self.host_level() > 0 && self.traps == 0,
        }
    }

    pub fn is_checked(&self) -> bool {
        self.options.contains(UnitOptions::SANITIZE)
    }

    /// Whether the choice of products to fuse is made ahead of the back end. Without chains too, since the bits must be the same.
    pub fn settles_contractions(&self) -> bool {
        self.fma && self.has_gpu() && self.traps == 0
    }

    pub fn has_gpu(&self) -> bool {
        self.devices & (device::NVIDIA | device::EMU) != 0
    }

    pub fn has_multicore(&self) -> bool {
        self.devices & device::MULTICORE != 0
    }

    /// Otherwise only a false `if` runs a kernel on the CPU.
    pub fn has_cpu(&self) -> bool {
        self.devices & (device::MULTICORE | device::HOST) != 0
    }

    /// Kernels are optimised unless the user asks both for none and for debug info.
    pub fn host_level(&self) -> u8 {
        if self.optimise == 0 && self.debug { 0 } else { self.optimise.clamp(2, 3) }
    }
}
