//! Handing long runs of launches to the driver as graphs, which cost a fraction of the launches themselves.

use super::driver::{Driver, EARLY_START, Handle, KernelNode, call, query};
use crate::error::Result;
use std::ptr::null_mut;

/// So many launches since a stream was last used otherwise go out singly: short runs never repay a graph.
const SINGLE_LAUNCHES: usize = 24;
/// A batch ends at the first return to its first kernel after this many, so that a loop gives the same batch each time.
const SHORTEST: usize = 32;
const LONGEST: usize = 128;
/// Making a graph costs about as much as this many of its batches would when launched singly.
const SIGHTINGS_FOR_GRAPH: u32 = 3;
const MOST_SEQUENCES: usize = 16;

#[derive(Clone, PartialEq, Eq)]
pub struct Call {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Vec<u8>,
    /// As [`gangway_abi::ptx::kernels_start_early`].
    pub may_start_early: bool,
}

struct Graph {
    definition: Handle,
    executable: Handle,
    nodes: Vec<Handle>,
}

/// Kernels that have been launched in this order, with the arguments that the graph now has.
struct Sequence {
    calls: Vec<Call>,
    sightings: u32,
    graph: Option<Graph>,
}

#[derive(Default)]
pub struct Batch {
    held: Vec<Call>,
    launches: usize,
    /// The latest last.
    sequences: Vec<Sequence>,
}

const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: usize = 8;

/// `parameter` is the address of the kernel's one parameter, which is read before this returns.
pub fn launch(
    driver: &Driver,
    function: Handle,
    [grid, block]: [[u32; 3]; 2],
    shared_bytes: u32,
    mut parameter: usize,
    stream: Handle,
) -> Result {
    let ([x, y, z], [lanes, workers, depth]) = (grid, block);
    let parameters = &raw mut parameter;
    let attempt = || {
        call!(
            driver,
            cuLaunchKernel(function, x, y, z, lanes, workers, depth, shared_bytes, stream, parameters, null_mut())
        )
    };
    // A kernel must ask once for more than 48 KiB of shared memory.
    let request = [function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, shared_bytes as usize, 0, 0];
    attempt().or_else(|error| match shared_bytes > 0 && driver.call_by_name(c"cuFuncSetAttribute", request)? == 0 {
        true => attempt(),
        false => Err(error),
    })
}

impl Call {
    fn with_node<T>(&self, call: impl FnOnce(&KernelNode) -> T) -> T {
        let mut parameter = self.parameters.as_ptr() as usize;
        let Self { function, grid, block, .. } = *self;
        call(&KernelNode { function, grid, block, shared_bytes: 0, parameters: &raw mut parameter, extra: null_mut() })
    }
}

impl Batch {
    /// Counts a launch that may be held, and says whether to.
    pub fn takes_next(&mut self) -> bool {
        self.launches += 1;
        self.launches > SINGLE_LAUNCHES
    }

    pub fn hold(&mut self, driver: &Driver, call: Call, stream: Handle) -> Result {
        if self.held.len() >= LONGEST || self.held.len() >= SHORTEST && self.held[0].function == call.function {
            self.replay(driver, stream)?;
        }
        self.held.push(call);
        Ok(())
    }

    /// Launches what is held, ahead of other work for the stream.
    #[inline]
    pub fn flush(&mut self, driver: &Driver, stream: Handle) -> Result {
        self.launches = 0;
        self.launch_singly(driver, stream)
    }

    fn launch_singly(&mut self, driver: &Driver, stream: Handle) -> Result {
        let each = |call: Call| {
            launch(driver, call.function, [call.grid, call.block], 0, call.parameters.as_ptr() as usize, stream)
        };
        self.held.drain(..).try_for_each(each)
    }

    fn replay(&mut self, driver: &Driver, stream: Handle) -> Result {
        let functions = |calls: &[Call]| calls.iter().map(|call| call.function).collect::<Vec<_>>();
        let wanted = functions(&self.held);
        let mut sequence = match self.sequences.iter().rposition(|each| functions(&each.calls) == wanted) {
            Some(index) => self.sequences.remove(index),
            None => Sequence { calls: self.held.clone(), sightings: 0, graph: None },
        };
        sequence.sightings = sequence.sightings.saturating_add(1);
        if sequence.sightings == SIGHTINGS_FOR_GRAPH {
            sequence.graph = Some(Graph::new(driver, &sequence.calls)?);
        }
        if let Some(graph) = &sequence.graph {
            // A change to a graph leaves its earlier launches as they were.
            for ((new, old), &node) in self.held.drain(..).zip(&mut sequence.calls).zip(&graph.nodes) {
                if new != *old {
                    new.with_node(|arguments| {
                        call!(driver, cuGraphExecKernelNodeSetParams(graph.executable, node, arguments))
                    })?;
                    *old = new;
                }
            }
            call!(driver, cuGraphLaunch(graph.executable, stream))?;
        }
        self.sequences.push(sequence);
        if self.sequences.len() > MOST_SEQUENCES {
            self.sequences.remove(0).forget(driver)?;
        }
        self.launch_singly(driver, stream)
    }

    /// Ahead of unloading the kernels.
    pub fn forget_graphs(&mut self, driver: &Driver) -> Result {
        self.sequences.drain(..).try_for_each(|sequence| sequence.forget(driver))
    }
}

impl Sequence {
    /// The driver lets a launch that is under way finish first.
    fn forget(self, driver: &Driver) -> Result {
        let Some(graph) = self.graph else { return Ok(()) };
        call!(driver, cuGraphExecDestroy(graph.executable))?;
        call!(driver, cuGraphDestroy(graph.definition))
    }
}

impl Graph {
    fn new(driver: &Driver, calls: &[Call]) -> Result<Self> {
        let (definition, mut nodes) = (query!(driver, cuGraphCreate(0))?, Vec::<Handle>::new());
        for call in calls {
            let early = driver.add_edges.zip(nodes.last()).filter(|_| call.may_start_early);
            let previous = nodes.last().filter(|_| early.is_none());
            let (previous, count) = previous.map_or((std::ptr::null(), 0), |last| (std::ptr::from_ref(last), 1));
            let node = call
                .with_node(|arguments| query!(driver, cuGraphAddKernelNode(definition, previous, count, arguments)))?;
            if let Some((add_edges, last)) = early {
                // SAFETY: both nodes are of this graph.
                let status = unsafe { add_edges(definition, last, &node, &EARLY_START, 1) };
                driver.check("cuGraphAddDependencies", status)?;
            }
            nodes.push(node);
        }
        Ok(Self { definition, executable: query!(driver, cuGraphInstantiateWithFlags(definition, 0))?, nodes })
    }
}
