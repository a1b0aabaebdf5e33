//! Chains: which runs of launches get a fused kernel, and how it is tiled.
//!
//! Everything here is a guess from a trace of what the host is likely to do. A wrong one costs time and nothing else,
//! since the runtime compares it with the launches that really come.

mod cost;
mod grid;
pub mod patch;
mod pipeline;
pub mod stage;

use gangway_ir::chain::{Candidate, Chain, Event, Harmless, Kind, Stage, Trace};
use gangway_ir::remark::{ChainAccount, Links};
use gangway_ir::{Note, Remark};
use gangway_target::gpu::MEMORY_BYTES_PER_CYCLE;
use grid::{Grid, Member};
use std::collections::BTreeMap;

/// The most iterations of a loop that one pass makes.
pub const MOST_STEPS: usize = 8;
/// A trace shows what becomes of the longest chain's arrays.
pub const TRACED_STEPS: usize = MOST_STEPS + 3;
const MOST_LINKS: usize = 24;
const MOST_PATCHES: usize = 48;
const MOST_WRAPS: usize = 128;
/// The places in a step from which it is tried as a whole.
const MOST_ROTATIONS: usize = 4;
/// A chain must be likely to take no more than this share of its links' time.
const MOST_SHARE: f64 = 0.72;
/// A longer chain holds more launches back and leaves more over, so it must be this much better than a shorter.
const LONGER_SHARE: f64 = 0.95;
/// Likewise for chains with wraps, which the runtime may well turn down, and so come on top of those without.
const WRAPPED_SHARE: f64 = 0.85;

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
    takes_wraps: bool,
    discount: f64,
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

/// A fused kernel is taken to cost `discount` times what the model says.
pub fn choose(kernels: &[Candidate], traces: &[Trace], discount: f64) -> Vec<Chain> {
    let mut chains: Vec<Chain> = Vec::new();
    // Inner loops first, whose chains serve the loops around them too.
    let mut traces: Vec<Trace> = traces.iter().map(|trace| by_stages(kernels, trace)).collect();
    traces.sort_by_key(|trace| (trace.len() == 1, trace.first().map(Vec::len)));
    for trace in &traces {
        let mut planner =
            Planner { kernels, trace, events: trace.iter().flatten().collect(), takes_wraps: false, discount };
        let (mut chosen, time) = planner.plan();
        planner.takes_wraps = true;
        if (0..planner.step()).any(|event| planner.kind(event) == Some(Kind::Wrap)) {
            let (wrapped, shorter) = planner.plan();
            chosen.extend(wrapped.into_iter().filter(|each| each.has_ghosts() && shorter < WRAPPED_SHARE * time));
        }
        let is_left_out = |each: Member| {
            kernels[each.kernel].alternates && !chosen.iter().flat_map(Choice::kernels).any(|it| it == each.kernel)
        };
        let is_copy = |event: &&Event| matches!(event, Event::Launch { kernel, .. } if kernels[*kernel].alternates);
        let mut copies = (0..planner.step()).filter(|&event| is_copy(&planner.events[event]));
        if copies.any(|event| planner.member(event).is_none_or(is_left_out)) {
            continue;
        }
        let known: Vec<usize> = chains.iter().flat_map(|chain| &chain.links).map(|link| link.kernel).collect();
        chosen.retain(|choice| choice.kernels().any(|kernel| !known.contains(&kernel)));
        for chain in chosen.into_iter().flat_map(|choice| choice.chains) {
            if !chains.iter().any(|known| (&known.links, known.is_probe) == (&chain.links, chain.is_probe)) {
                chains.push(chain);
            }
        }
    }
    chains.sort_by_key(|chain| std::cmp::Reverse(chain.links.len()));
    chains
}

fn writes_fields(stage: &Stage) -> bool {
    stage.views.iter().any(|view| view.write.is_some())
}

impl<'a> Planner<'a> {
    fn member(&self, event: usize) -> Option<Member<'a>> {
        let Event::Launch { kernel, arguments, .. } = self.events.get(event)? else { return None };
        let stage =
            self.kernels[*kernel].stage.as_ref().filter(|stage| self.takes_wraps || stage.kind != Kind::Wrap)?;
        Some(Member { kernel: *kernel, stage, arguments })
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
                kind => kind == Some(Kind::Nest),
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

    /// For one step's events from the first, takes the run that saves most, and goes on behind it.
    fn within_step(&self, first: usize) -> Vec<Choice> {
        let (mut chosen, mut start, stop) = (Vec::new(), first, first + self.step());
        while start < stop {
            let last =
                if self.may_start(start) { stop.min(start + MOST_LINKS + MOST_PATCHES + MOST_WRAPS) } else { start };
            let ends = (start + 2..=last).take_while(|&end| self.member(end - 1).is_some());
            let ends = ends.filter(|&end| self.is_between_launches(end) && self.kind(end - 1) != Some(Kind::Wrap));
            let choices = ends.filter_map(|end| Some((end, self.fuse(start, end, 1)?)));
            let best = choices.max_by(|(_, a), (_, b)| a.gain().total_cmp(&b.gain()));
            start = best.as_ref().map_or(start + 1, |&(end, _)| end);
            chosen.extend(best.map(|(_, choice)| choice));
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
        if self.kernels[member.kernel].alternates { 0.0 } else { cost::apart(member.stage) }
    }

    /// The fewest launches after which these come again as they were, so that they can be foreseen.
    fn period(&self, start: usize, end: usize) -> Option<usize> {
        let key = |event: usize| {
            let (member, Event::Launch { scalars, .. }) = (self.member(event)?, self.events[event]) else {
                return None;
            };
            let inputs = member.stage.views.iter().map(|view| view.input).chain(member.stage.others.iter().copied());
            Some((member.kernel, scalars, inputs.map(|input| member.array(input)).collect::<Vec<_>>()))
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
        let cost::Estimate { tiling, cycles, bytes } = cost::fused(&grid, members, &pipeline)?;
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

    /// A work array is overwritten by the chain's next pass, and until then nothing uses it or changes what it is made from.
    fn find_work_arrays(&self, grid: &mut Grid, members: &[Member], end: usize) {
        let is_again = |&event: &usize| self.member(event).is_some_and(|each| each.kernel == members[0].kernel);
        let Some(again) = (end..self.events.len()).find(is_again) else { return };
        let fields = || grid.fields.iter().zip(grid.arrays.iter().copied());
        let others = members.iter().flat_map(|each| each.stage.others.iter().filter_map(|&input| each.array(input)));
        let sources: Vec<usize> = fields().filter(|(it, _)| !it.is_written).map(|it| it.1).chain(others).collect();
        let mut used = Vec::new();
        for event in &self.events[end..again] {
            match event {
                Event::Break { observes: true, .. } => return,
                Event::Break { .. } => {}
                Event::Launch { arguments, .. } => {
                    if arguments.iter().any(|each| each.is_written && sources.contains(&each.array)) {
                        return;
                    }
                    used.extend(arguments.iter().map(|each| each.array));
                }
            }
        }
        // Whether each array's next use is an overwrite.
        let mut next: BTreeMap<usize, bool> = used.into_iter().map(|array| (array, false)).collect();
        for member in (again..).map_while(|event| self.member(event)).take(members.len()) {
            for argument in member.arguments {
                let mut views =
                    member.stage.views.iter().filter(|view| member.array(view.input) == Some(argument.array));
                next.entry(argument.array).or_insert(
                    argument.is_written && !member.stage.is_thin() && views.all(|view| view.reads.is_empty()),
                );
            }
        }
        for (field, array) in grid.fields.iter_mut().zip(&grid.arrays) {
            field.is_work = !field.is_loaded && next.get(array) == Some(&true);
        }
    }

    fn reason_to_end(&self, members: &[Member], end: usize) -> Option<(u32, &'static str)> {
        let last = members.last()?.stage;
        Some(match self.events.get(end)? {
            _ if last.reduces => (last.line, "the host waits for its reduction"),
            Event::Break { line, observes: true } => (*line, "the device's data may be used"),
            Event::Break { line, .. } => (*line, "the host may wait or read a clock"),
            Event::Launch { kernel, .. } if *kernel == members[0].kernel => return None,
            Event::Launch { kernel, .. } => match &self.kernels[*kernel] {
                Candidate { line, stage: None, .. } => (*line, "the loop is no stencil over the grid"),
                Candidate { line, .. } => (*line, "the loop does not fit in, or would gain nothing"),
            },
        })
    }
}

/// What `-Minfo` says of a chain, at the line of its first link.
pub fn note(kernels: &[Candidate], chain: &Chain) -> Note {
    let mut lines = Vec::new();
    for line in chain.links.iter().map(|link| kernels[link.kernel].line) {
        lines.extend((!lines.contains(&line)).then_some(line));
    }
    Note { line: lines[0], remark: Remark::Chain(Links::Lines(lines), account(kernels, chain)) }
}

pub fn account(kernels: &[Candidate], chain: &Chain) -> ChainAccount {
    if let Some(last) = chain.links.last().filter(|_| chain.is_probe) {
        return ChainAccount::Probe(kernels[last.kernel].line);
    }
    let mut on_chip = Vec::from_iter(chain.fields.iter().filter(|it| it.is_work).map(|it| it.name.clone()));
    on_chip.dedup();
    let end = chain.end.filter(|&(line, _)| line != 0);
    ChainAccount::Pass { steps: chain.steps, runs_ahead: chain.period > 0, bytes: chain.bytes, on_chip, end }
}
