//! Automatic residency: which constructs of a function leave their data on the device, and which of the host's
//! accesses must then be guarded.
//!
//! A *site* is a construct that can leave data behind and take it up again, or a call of a function that has one. A
//! *guard* tells the runtime what the host is about to touch. Any choice of sites is safe, given its guards.

use std::collections::BTreeSet;

/// What the runtime may put off until the host needs it.
#[derive(Clone, Copy)]
pub struct Savings {
    /// Copies between the host and the device.
    pub keeps_data: bool,
    /// Waits and launches.
    pub batches: bool,
    /// Copies from one array to another.
    pub alternates: bool,
    /// Launches that may be fused with later ones.
    pub chains: bool,
    /// Launches on CPU cores, which may run with later ones a few rows at a time.
    pub tiles: bool,
}

/// Sites and guards are numbered by the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Start(usize),
    End(usize),
    /// The guard of an access to some memory, or of a read of any.
    Touch(usize),
    /// The guard of something that may write any memory, so that nothing stays on the device.
    Release(usize),
    /// A release, unless the caller guards its own accesses.
    Return(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub steps: Vec<Step>,
    pub successors: Vec<usize>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub sites: BTreeSet<usize>,
    pub guards: BTreeSet<usize>,
}

/// Chooses the sites that another can follow or precede with no release between. The function starts at the first
/// block. `is_shared` says that a caller may hand it data and take data back.
pub fn choose(blocks: &[Block], is_shared: bool) -> Choice {
    let mut choice = Choice::default();
    for step in steps_while_holding(blocks, is_shared, |_| true) {
        if let Step::Start(site) = step {
            choice.sites.insert(site);
        }
    }
    choice.sites.extend(sites_with_a_sequel(blocks, is_shared));
    for step in steps_while_holding(blocks, is_shared, |site| choice.sites.contains(&site)) {
        if let Step::Touch(guard) | Step::Release(guard) | Step::Return(guard) = step {
            choice.guards.insert(guard);
        }
    }
    choice
}

/// A function, and for each of its sites the function that it calls, if it is a call.
pub struct Function<'a> {
    pub blocks: &'a [Block],
    pub callees: Vec<Option<usize>>,
}

/// The choice for each function, and the functions that share resident data with a caller.
pub fn choose_all(functions: &[Function]) -> (Vec<Choice>, BTreeSet<usize>) {
    let mut shared = BTreeSet::new();
    loop {
        let each =
            functions.iter().enumerate().map(|(index, function)| choose(function.blocks, shared.contains(&index)));
        let (choices, known): (Vec<Choice>, _) = (each.collect(), shared.len());
        for (function, choice) in functions.iter().zip(&choices) {
            shared.extend(choice.sites.iter().filter_map(|&site| function.callees[site]));
        }
        if shared.len() == known {
            return (choices, shared);
        }
    }
}

/// The steps before which data may be on the device, if the sites that `keeps` accepts leave theirs there.
fn steps_while_holding(blocks: &[Block], is_shared: bool, keeps: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut pending: Vec<(usize, bool)> = (0..blocks.len()).map(|block| (block, block == 0 && is_shared)).collect();
    let (mut entered_holding, mut found) = (BTreeSet::new(), Vec::new());
    while let Some((block, mut holds)) = pending.pop() {
        for &step in &blocks[block].steps {
            found.extend(holds.then_some(step));
            holds = match step {
                Step::End(site) => holds || keeps(site),
                Step::Release(_) => false,
                _ => holds,
            };
        }
        let reached = blocks[block].successors.iter().filter(|&&next| holds && entered_holding.insert(next));
        pending.extend(reached.map(|&next| (next, true)));
    }
    found
}

/// The sites whose data something can take up: the same walk, backwards.
fn sites_with_a_sequel(blocks: &[Block], is_shared: bool) -> Vec<usize> {
    let mirror = |step: &Step| match *step {
        Step::Start(site) => Step::End(site),
        Step::End(site) => Step::Start(site),
        Step::Return(_) if is_shared => Step::End(usize::MAX),
        other => other,
    };
    let turned =
        |block: &Block| Block { steps: block.steps.iter().rev().map(mirror).collect(), successors: Vec::new() };
    let mut reversed: Vec<Block> = blocks.iter().map(turned).collect();
    for (index, block) in blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| reversed[next].successors.push(index));
    }
    let steps = steps_while_holding(&reversed, false, |_| true).into_iter();
    steps.filter_map(|step| if let Step::Start(site) = step { Some(site) } else { None }).collect()
}

#[cfg(test)]
mod tests {
    use super::Step::*;
    use super::*;

    fn block(steps: &[Step], successors: &[usize]) -> Block {
        Block { steps: steps.to_vec(), successors: successors.to_vec() }
    }

    fn choice(sites: &[usize], guards: &[usize]) -> Choice {
        Choice { sites: sites.iter().copied().collect(), guards: guards.iter().copied().collect() }
    }

    #[test]
    fn a_site_in_a_loop_is_guarded_up_to_the_first_release() {
        let body = block(&[Touch(1), Start(0), End(0)], &[1, 2]);
        let blocks = [block(&[Touch(0)], &[1]), body, block(&[Release(2), Touch(3), Return(4)], &[])];
        assert_eq!(choose(&blocks, false), choice(&[0], &[1, 2]));
    }

    #[test]
    fn a_release_on_every_path_leaves_a_loop_alone() {
        let body = block(&[Start(0), End(0), Release(0)], &[1, 2]);
        assert_eq!(choose(&[block(&[], &[1]), body, block(&[Return(1)], &[])], false), Choice::default());
    }

    #[test]
    fn a_lone_site_keeps_its_data_only_for_a_caller() {
        let blocks = [block(&[Touch(0), Start(0), End(0), Return(1)], &[])];
        assert_eq!(choose(&blocks, false), Choice::default());
        assert_eq!(choose(&blocks, true), choice(&[0], &[0, 1]));
    }
}
