//! How many cores this process should use.

use crate::error::Result;
use crate::settings;

/// Set by MPI launchers to the number of ranks on this node.
const LOCAL_RANKS: [&str; 4] =
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"];

/// The threads of the `multicore` device.
pub fn for_kernels() -> Result<usize> {
    Ok(settings::number(&["ACC_NUM_CORES", "NV_ACC_NUM_CORES"], 1)?.unwrap_or_else(available))
}

/// This process's share of the cores that its affinity and cgroup allow.
pub fn available() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    let own = affinity(0).unwrap_or(allowed);
    // SAFETY: `getppid` has no preconditions.
    let launcher = affinity(unsafe { libc::getppid() }).unwrap_or(own);
    share(allowed, own, launcher, local_ranks().unwrap_or(1))
}

fn local_ranks() -> Option<usize> {
    // Slurm writes a list such as `4(x2),3`.
    let (_, value) = settings::text(&LOCAL_RANKS).or_else(|| settings::text(&["SLURM_STEP_TASKS_PER_NODE"]))?;
    value.split(['(', ',']).next()?.parse().ok().filter(|&ranks| ranks > 0)
}

/// The ranks divide a cgroup's quota if that is the limit, and otherwise the launcher's cores. A rank that is bound
/// to fewer cores than its share keeps to them.
fn share(allowed: usize, own: usize, launcher: usize, ranks: usize) -> usize {
    let node = if allowed < own { allowed } else { own.max(launcher) };
    (node / ranks).clamp(1, allowed)
}

fn affinity(process: libc::pid_t) -> Option<usize> {
    // SAFETY: all zeros is an empty set, and its size is passed with it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(process, size_of_val(&set), &mut set) == 0).then(|| libc::CPU_COUNT(&set) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::share;

    #[test]
    fn ranks_share_a_node_without_oversubscribing_it() {
        assert_eq!(share(16, 16, 16, 1), 16);
        assert_eq!(share(16, 16, 16, 4), 4, "unbound ranks");
        assert_eq!(share(8, 8, 16, 4), 4, "two ranks to a socket");
        assert_eq!(share(1, 1, 16, 2), 1, "bound to a core");
        assert_eq!(share(4, 64, 64, 2), 2, "under a quota");
        assert_eq!(share(2, 2, 2, 4), 1, "more ranks than cores");
    }
}
