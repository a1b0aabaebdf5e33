//! Chains: which runs of launches get a fused kernel, and how it is tiled.
//!
//! Everything here is a guess from a trace of what the host is likely to do. A wrong one costs time and nothing else,
//! since the runtime compares it with the launches that really come.

pub mod components;
mod cost;
mod grid;
mod meetings;
pub mod patch;
mod pipeline;
mod roles;
pub mod stage;
mod words;
mod work;

use gangway_ir::chain::{Candidate, Cause, Chain, Event, Harmless, Kind, Paths, Stage, Trace};
use gangway_target::gpu::MEMORY_BYTES_PER_CYCLE;
use grid::{Grid, Member};
use roles::Roles;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
pub use words::{account, note, show};

/// The most iterations of a loop that one pass makes.
pub const MOST_STEPS: usize = 8;
/// A trace shows what becomes of the longest chain's arrays.
pub const TRACED_STEPS: usize = MOST_STEPS + 3;
/// For a file, or a link. Each takes a second or so to compile.
const MOST_CHAINS: usize = 24;
const MOST_LINKS: usize = 24;
const MOST_PATCHES: usize = 48;
const MOST_WRAPS: usize = 128;
/// The places in a step from which it is tried as a whole.
const MOST_ROTATIONS: usize = 4;
/// A chain must be likely to take no more than this share of its links' time.
const MOST_SHARE: f64 = 0.72;
/// A longer chain holds more launches back and leaves more over, so it must be this much better than a shorter.
const LONGER_SHARE: f64 = 0.95;
/// Likewise for a bold planner's chains, which come on top of the others.
const BOLD_SHARE: f64 = 0.85;

/// For each multiprocessor: the cells that keep it busy, and what a step must move for the cache not to hold its arrays.
const FEWEST_CELLS: u32 = 12 << 10;
const FEWEST_STEP_BYTES: u32 = 640 << 10;
/// A pass that ends early tests every cell, which makes it this much slower.
const EARLY_END_FACTOR: f64 = 1.5;

/// A chain, after the probes that answer the reductions in it.
struct Choice {
    chains: Vec<Chain>,
    apart: f64,
    fused: f64,
}

impl Choice {
    /// For each step.
    fn gain(&self) -> f64 {
        (self.apart - self.fused) / self.chains.last().map_or(1, |chain| chain.steps) as f64
    }

    fn has_ghosts(&self) -> bool {
        self.chains.iter().any(Chain::has_ghosts)
    }

    fn kernels(&self) -> impl Iterator<Item = usize> {
        self.chains.iter().flat_map(|chain| &chain.links).map(|link| link.kernel)
    }
}

struct Planner<'a> {
    kernels: &'a [Candidate],
    trace: &'a Trace,
    events: Vec<&'a Event>,
    roles: &'a Roles,
    /// It takes in wraps and the walls of components, which the runtime may well turn down.
    is_bold: bool,
    discount: f64,
    /// By the ends of a run of events within a step.
    gains: RefCell<BTreeMap<(usize, usize), Option<f64>>>,
}

/// The same trace, with an event for each stage of a launch.
fn by_stages(kernels: &[Candidate], trace: &Trace) -> Trace {
    let next = |event: &Event| {
        let Event::Launch { kernel, arguments, scalars } = event.clone() else { return None };
        Some(Event::Launch { kernel: kernels[kernel].next?, arguments, scalars })
    };
    let stages = |event: &Event| std::iter::successors(Some(event.clone()), next);
    trace.iter().map(|step| step.iter().flat_map(stages).collect()).collect()
}

fn kernel_of(event: &Event) -> Option<usize> {
    if let Event::Launch { kernel, .. } = event { Some(*kernel) } else { None }
}

/// The same from its second step too, if that has other launches than the first, as where sweeps take turns.
fn with_other_steps(trace: Trace) -> impl Iterator<Item = Trace> {
    let differs =
        matches!(&trace[..], [a, b, _, ..] if a.iter().filter_map(kernel_of).ne(b.iter().filter_map(kernel_of)));
    let later = differs.then(|| trace[1..].to_vec());
    std::iter::once(trace).chain(later)
}

fn choices(kernels: &[Candidate], trace: &Trace, discount: f64) -> Vec<Choice> {
    let roles = &Roles::of(kernels, trace);
    let planner = |is_bold: bool| {
        let events = trace.iter().flatten().collect();
        Planner { kernels, trace, events, roles, is_bold, discount, gains: RefCell::default() }
    };
    let ((mut chosen, time), planner) = (planner(false).plan(), planner(true));
    let is_doubtful = |stage: &Stage| stage.kind == Kind::Wrap || stage.among_like[1] > 1;
    if (0..planner.step()).filter_map(|event| planner.member(event)).any(|each| is_doubtful(each.stage)) {
        let has_doubts = |choice: &Choice| choice.kernels().flat_map(|it| &kernels[it].stage).any(is_doubtful);
        let (bold, shorter) = planner.plan();
        chosen.extend(bold.into_iter().filter(|each| has_doubts(each) && shorter < BOLD_SHARE * time));
    }
    // A copy in no chain can be left out only while no array is in a second buffer.
    let is_left_out = |each: &Member| {
        roles.free_copies.contains(&each.kernel) && !chosen.iter().flat_map(Choice::kernels).any(|it| it == each.kernel)
    };
    let copies = (0..planner.step()).filter_map(|event| planner.member(event)).filter(is_left_out);
    let lost: f64 = copies.map(|each| cost::apart(each.stage)).sum();
    if lost > chosen.iter().map(Choice::gain).sum() { Vec::new() } else { chosen }
}

/// A fused kernel is taken to cost `discount` times what the model says.
pub fn choose(kernels: &[Candidate], traces: &[Paths], discount: f64) -> Vec<Chain> {
    let mut chains: Vec<Chain> = Vec::new();
    // Inner loops first, whose chains serve the loops around them too.
    let mut traces = Vec::from_iter(traces);
    traces.sort_by_key(|paths| paths.iter().map(|trace| (trace.len() <= 1, trace.first().map(Vec::len))).min());
    for paths in traces {
        let known: BTreeSet<usize> = chains.iter().flat_map(|chain| &chain.links).map(|link| link.kernel).collect();
        for trace in paths.iter().map(|trace| by_stages(kernels, trace)).flat_map(with_other_steps) {
            let mut chosen = if chains.len() < MOST_CHAINS { choices(kernels, &trace, discount) } else { break };
            chosen.retain(|choice| choice.kernels().any(|kernel| !known.contains(&kernel)));
            for chain in chosen.into_iter().flat_map(|choice| choice.chains) {
                match chains.iter_mut().find(|known| (&known.links, known.is_probe) == (&chain.links, chain.is_probe)) {
                    Some(known) if chain.bytes[1] < known.bytes[1] && chain.steps == known.steps => *known = chain,
                    Some(_) => {}
                    None => chains.push(chain),
                }
            }
        }
    }
    chains.truncate(MOST_CHAINS);
    chains.sort_by_key(|chain| std::cmp::Reverse(chain.links.len()));
    chains
}

fn writes_fields(stage: &Stage) -> bool {
    stage.views.iter().any(|view| view.write.is_some())
}

impl<'a> Planner<'a> {
    fn member(&self, event: usize) -> Option<Member<'a>> {
        let Event::Launch { kernel, arguments, scalars } = self.events.get(event)? else { return None };
        let stage = self.kernels[*kernel].stage.as_ref().filter(|stage| self.is_bold || stage.kind != Kind::Wrap)?;
        let (levels, may_guess) = (&self.roles.levels, self.is_bold);
        let member = Member { kernel: *kernel, stage, arguments, scalars, levels, may_guess };
        (!self.roles.faces.contains(kernel)).then_some(member)
    }

    fn kind(&self, event: usize) -> Option<Kind> {
        self.member(event).map(|member| member.stage.kind)
    }

    /// The number of events in the first step.
    fn step(&self) -> usize {
        self.trace.first().map_or(0, Vec::len)
    }

    /// Whether an event is the first of its launch, or there is none.
    fn is_between_launches(&self, event: usize) -> bool {
        let earlier = event.checked_sub(1).and_then(|earlier| self.events.get(earlier));
        !matches!(earlier, Some(Event::Launch { kernel, .. }) if self.kernels[*kernel].next.is_some())
    }

    fn may_start(&self, event: usize) -> bool {
        let earlier = || (0..event).rev().map(|earlier| self.kind(earlier)).find(|&kind| kind != Some(Kind::Patch));
        self.is_between_launches(event)
            && match self.kind(event) {
                Some(Kind::Wrap) => earlier() != Some(Some(Kind::Wrap)),
                kind => matches!(kind, Some(Kind::Nest | Kind::Linear)),
            }
    }

    /// Gives the chains, and the time that is left of a step's stages.
    fn plan(&self) -> (Vec<Choice>, f64) {
        let apart: f64 = (0..self.step()).filter_map(|event| self.member(event)).map(|it| self.apart(&it)).sum();
        let left = |choices: &[Choice]| apart - choices.iter().map(Choice::gain).sum::<f64>();
        // What follows a step's last reduction or other loop may go well with the start of the next step.
        let ends_chains = |&event: &usize| self.member(event).is_none_or(|member| member.stage.reduces);
        let cuts = (0..self.step().saturating_sub(1)).filter(|_| self.trace.len() > 2).filter(ends_chains);
        let mut chosen = self.within_step(0);
        for cut in cuts.filter(|&cut| self.member(cut + 1).is_some()).take(MOST_ROTATIONS) {
            let rotated = self.within_step(cut + 1);
            if left(&rotated) < LONGER_SHARE * left(&chosen) {
                chosen = rotated;
            }
        }
        let mut longer = self.across_steps(left(&chosen) / apart);
        let time = longer.last().map_or(left(&chosen), |best| apart - best.gain());
        // A chain with ghosts cannot end early, so a short one is kept for the steps that are left over.
        let kept = usize::from(longer.len() > 1 && longer[0].has_ghosts() && !chosen.iter().any(Choice::has_ghosts));
        longer.drain(kept..longer.len().saturating_sub(1));
        chosen.extend(longer);
        (chosen, time)
    }

    /// Where a run from this event may end. Walls and halos that follow each other stay together.
    fn ends(&self, start: usize, stop: usize) -> impl Iterator<Item = usize> {
        let last = if self.may_start(start) { stop.min(start + MOST_LINKS + MOST_PATCHES + MOST_WRAPS) } else { start };
        let is_patch = |event: usize| self.kind(event) == Some(Kind::Patch);
        (start + 2..=last)
            .take_while(|&end| self.member(end - 1).is_some())
            .filter(|&end| self.is_between_launches(end) && self.kind(end - 1) != Some(Kind::Wrap))
            .filter(move |&end| end == last || !(is_patch(end - 1) && is_patch(end)))
    }

    /// Cuts one step's events from the first into the runs that save most together.
    fn within_step(&self, first: usize) -> Vec<Choice> {
        let stop = first + self.step();
        // By event: what is saved from there on, and the end of the run that starts there.
        let mut best = BTreeMap::from([(stop, (0.0, None))]);
        for start in (first..stop).rev() {
            let total = |end: usize| {
                let gain = *self
                    .gains
                    .borrow_mut()
                    .entry((start, end))
                    .or_insert_with(|| Some(self.fuse(start, end, 1)?.gain()));
                Some((gain? + best[&end].0, Some(end)))
            };
            let skipped = (best[&(start + 1)].0, None);
            let own = self.ends(start, stop).filter_map(total).fold(skipped, |a, b| if b.0 >= a.0 { b } else { a });
            best.insert(start, own);
        }
        let (mut chosen, mut start) = (Vec::new(), first);
        while start < stop {
            let end = best[&start].1;
            chosen.extend(end.and_then(|end| self.fuse(start, end, 1)));
            start = end.unwrap_or(start + 1);
        }
        chosen
    }

    /// Chains of several whole steps, each of which takes a smaller share of its links' time than the one before.
    fn across_steps(&self, mut share: f64) -> Vec<Choice> {
        let (mut found, mut end) = (Vec::new(), self.step());
        let starts = || (0..end).filter(|&event| self.may_start(event));
        let start = starts().find(|&event| self.kind(event) == Some(Kind::Wrap)).or(starts().next());
        let Some(start) = start.filter(|_| (0..end).all(|event| self.member(event).is_some())) else { return found };
        for steps in 2..=MOST_STEPS.min(self.trace.len() - 1) {
            end += self.trace[steps - 1].len();
            let repeats =
                self.member(start + end).map(|next| next.kernel) == self.member(start).map(|first| first.kernel);
            let choice = repeats.then(|| self.fuse(start, start + end, steps)).flatten();
            if let Some(choice) = choice.filter(|choice| choice.fused / choice.apart < share * LONGER_SHARE) {
                share = choice.fused / choice.apart;
                found.push(choice);
            }
        }
        found
    }

    fn apart(&self, member: &Member) -> f64 {
        if self.roles.free_copies.contains(&member.kernel) { 0.0 } else { cost::apart(member.stage) }
    }

    /// The fewest launches after which these come again as they were, so that they can be foreseen.
    fn period(&self, start: usize, end: usize) -> Option<usize> {
        let key = |event: usize| {
            let member = self.member(event)?;
            let inputs = member.stage.views.iter().map(|view| view.input).chain(member.stage.others.iter().copied());
            Some((member.kernel, member.scalars, inputs.map(|input| member.array(input)).collect::<Vec<_>>()))
        };
        let repeats = |period: usize| (start..end).all(|event| key(event) == key(event + period));
        (1..=end - start).find(|&period| (end - start).is_multiple_of(period) && repeats(period))
    }

    /// `None` unless these events can be fused, and are likely to gain by it.
    fn fuse(&self, start: usize, end: usize, steps: usize) -> Option<Choice> {
        let (mut members, mut choice) = (Vec::new(), Choice { chains: Vec::new(), apart: 0.0, fused: 0.0 });
        let [patches, wraps] =
            [Kind::Patch, Kind::Wrap].map(|kind| (start..end).filter(|&it| self.kind(it) == Some(kind)).count());
        let is_one_launch = (start + 1..end).all(|event| !self.is_between_launches(event));
        let fits = patches <= MOST_PATCHES
            && wraps <= MOST_WRAPS
            && (2..=MOST_LINKS).contains(&(end - start - patches - wraps));
        (fits && !is_one_launch).then_some(())?;
        let reduces = (start..end).any(|event| self.member(event).is_some_and(|each| each.stage.reduces));
        let period = if steps > 1 && reduces { self.period(start, end)? } else { 0 };
        for event in start..end {
            let member = self.member(event)?;
            choice.apart += self.apart(&member);
            members.push(member);
            (period == 0 || member.stage.harmless > Harmless::AsWritten).then_some(())?;
            // The host waits for a reduction, which a probe can give it while the links before it stay held.
            if member.stage.reduces && event + 1 < end && period == 0 {
                (event > start && !writes_fields(member.stage)).then_some(())?;
                self.add_chain(&mut choice, grid::lay_out(&members)?, &members, true)?;
                members.pop();
            }
        }
        let mut grid = grid::lay_out(&members)?;
        self.find_work_arrays(&mut grid, &members, end);
        self.add_chain(&mut choice, grid, &members, false)?;
        let bytes = (start..end).filter_map(|event| self.member(event)).map(|each| cost::bytes_apart(each.stage)).sum();
        let moved = choice.chains.iter().map(|chain| chain.bytes[1]).sum();
        let chain = choice.chains.last_mut()?;
        (chain.steps, chain.bytes, chain.period) = (steps, [bytes, moved], period);
        let fewest_cells = FEWEST_CELLS.max(FEWEST_STEP_BYTES * steps as u32 / u32::max(bytes, 1));
        choice.chains.iter_mut().for_each(|chain| chain.fewest_cells = fewest_cells);
        let chain = choice.chains.last_mut()?;
        let work_bytes: u32 = chain.fields.iter().filter(|field| field.is_work).map(|field| field.bytes).sum();
        let (early_cost, mut apart) = (EARLY_END_FACTOR * f64::from(chain.cost + work_bytes), 0.0);
        for (member, gain) in members.iter().zip(&mut chain.gains) {
            apart += self.apart(member) * MEMORY_BYTES_PER_CYCLE;
            *gain =
                if self.kernels[member.kernel].next.is_some() || wraps > 0 { 0 } else { (apart - early_cost) as u32 };
        }
        chain.gains[members.len() - 1] = (((choice.apart - choice.fused) * MEMORY_BYTES_PER_CYCLE) as u32).max(1);
        chain.end = self.reason_to_end(&members, end).filter(|_| steps == 1);
        (choice.fused <= MOST_SHARE * choice.apart).then_some(choice)
    }

    fn add_chain(&self, choice: &mut Choice, mut grid: Grid, members: &[Member], is_probe: bool) -> Option<()> {
        grid.links.iter_mut().filter(|_| is_probe).for_each(|link| link.ghosts.clear());
        let pipeline = pipeline::of(&grid, members, is_probe);
        let cost::Estimate { tiling, meetings, resident_gangs, cycles, bytes } =
            cost::fused(&grid, members, &pipeline)?;
        let (Grid { links, fields, rank, .. }, bytes) = (grid, [0, bytes]);
        choice.fused += self.discount * cycles;
        let (cost, gains) = ((cycles * MEMORY_BYTES_PER_CYCLE) as u32, vec![0; links.len()]);
        let (steps, period, fewest_cells, end) = (1, 0, 0, None);
        choice.chains.push(Chain {
            links,
            fields,
            rank,
            is_probe,
            pipeline,
            tiling,
            meetings,
            resident_gangs,
            steps,
            bytes,
            period,
            cost,
            gains,
            fewest_cells,
            end,
        });
        Some(())
    }

    fn reason_to_end(&self, members: &[Member], end: usize) -> Option<(u32, &'static str)> {
        let last = members.last()?.stage;
        Some(match self.events.get(end)? {
            _ if last.reduces => (last.line, "the host waits for its reduction"),
            Event::Break { line, cause: Cause::Wait } => (*line, "the host may wait or read a clock"),
            Event::Break { line, .. } => (*line, "the device's data may be used"),
            Event::Launch { kernel, .. } if *kernel == members[0].kernel => return None,
            Event::Launch { kernel, .. } => match &self.kernels[*kernel] {
                Candidate { line, stage: None, .. } => (*line, "the loop is no stencil over the grid"),
                Candidate { line, .. } => (*line, "the loop does not fit in, or would gain nothing"),
            },
        })
    }
}
