//! How far each link runs behind the loads, and how far around a tile it must run.

use super::grid::{Grid, Member};
use gangway_ir::chain::{ALONG, AXES, Cell, Generation, Pipeline, Reach, Task, distance, plus};

/// The generations that a link reads, each with the distance to a cell. What it writes keeps its value outside its region.
pub fn reads(grid: &Grid, member: &Member, link: usize, task: &Task) -> Vec<(usize, Cell)> {
    let mut all = Vec::new();
    for (index, view) in member.stage.views.iter().enumerate() {
        let Some(input) = task.inputs[index] else { continue };
        let cells = view.reads.iter().copied().chain(view.write);
        all.extend(cells.map(|cell| (input, distance(&grid.links[link], &grid.fields, index, cell))));
    }
    all
}

/// Whether a later link seems to read cells of a field that lie before the first that this one writes.
fn is_read_outside(grid: &Grid, members: &[Member], writer: usize, field: usize) -> bool {
    let Some(first) = grid.links[writer].start else { return false };
    grid.links.iter().zip(members).skip(writer + 1).any(|(link, member)| {
        let mut views = member.stage.views.iter().enumerate().filter(|&(index, _)| link.fields[index] == field);
        views.any(|(index, view)| {
            let low = link.start.map(|start| plus(start, distance(link, &grid.fields, index, view.reach.low)));
            low.is_some_and(|low| (0..AXES).any(|axis| low[axis] < first[axis]))
        })
    })
}

/// A probe stores no field.
pub fn of(grid: &Grid, members: &[Member], is_probe: bool) -> Pipeline {
    let mut generations: Vec<Generation> = Vec::new();
    let add = |generations: &mut Vec<Generation>, field: usize, producer: Option<usize>, lag: i64| {
        generations.push(Generation { field, producer, lag, needed: None, kept: 0, is_stored: false, outside: None });
        generations.len() - 1
    };
    let fields = grid.fields.iter().enumerate();
    let mut latest: Vec<Option<usize>> =
        fields.map(|(index, field)| field.is_loaded.then(|| add(&mut generations, index, None, 0))).collect();
    let (mut tasks, mut all_reads) = (Vec::new(), Vec::new());
    for (index, (member, link)) in members.iter().zip(&grid.links).enumerate() {
        // Most tiles of a solid lie at an edge, where a whole gang would wait for a load that is made late.
        for &field in link.fields.iter().filter(|_| grid.rank == AXES) {
            if latest[field].is_none() && is_read_outside(grid, members, index, field) {
                let rim = *latest[field].insert(add(&mut generations, field, None, 0));
                generations[rim].outside = Some(index);
            }
        }
        let mut task = Task { inputs: link.fields.iter().map(|&field| latest[field]).collect(), ..Task::default() };
        let own = reads(grid, member, index, &task);
        task.lag = own.iter().map(|&(input, cell)| generations[input].lag + cell[ALONG]).max().unwrap_or(0);
        for (view, &field) in member.stage.views.iter().zip(&link.fields) {
            let output = view.write.map(|_| add(&mut generations, field, Some(index), task.lag));
            latest[field] = output.or(latest[field]);
            task.outputs.push(output);
        }
        tasks.push(task);
        all_reads.push(own);
    }
    for last in latest.into_iter().flatten().filter(|_| !is_probe) {
        let last = &mut generations[last];
        last.is_stored = last.producer.is_some();
        last.needed = last.is_stored.then(Reach::default);
    }

    // By generation: the lag of each row that is read.
    let mut readers: Vec<Vec<i64>> = vec![Vec::new(); generations.len()];
    for (((task, member), link), own) in tasks.iter_mut().zip(members).zip(&grid.links).zip(all_reads).rev() {
        let outputs = task.outputs.iter().flatten().filter_map(|&output| generations[output].needed);
        task.needed =
            outputs.chain((member.stage.reduces || !link.ghosts.is_empty()).then(Reach::default)).reduce(Reach::hull);
        let Some(needed) = task.needed else { continue };
        for (input, cell) in own {
            let (generation, reach) = (&mut generations[input], needed.moved(cell));
            generation.needed = Some(generation.needed.map_or(reach, |known| known.hull(reach)));
            readers[input].push(task.lag - cell[ALONG]);
        }
    }
    for (generation, readers) in generations.iter_mut().zip(readers) {
        if generation.producer.is_none() {
            generation.lag = readers.iter().copied().min().unwrap_or(0);
        }
        generation.kept = readers.iter().map(|lag| lag - generation.lag).fold(0, i64::max);
    }
    let made = generations.iter().map(|each| (each.needed, each.lag));
    let spans = made.chain(tasks.iter().map(|each| (each.needed, each.lag))).filter_map(|(at, lag)| Some((at?, lag)));
    let halo = spans.clone().map(|(needed, _)| needed).fold(Reach::default(), Reach::hull);
    let turns = spans.map(|(needed, lag)| needed.moved([0, 0, lag])).reduce(Reach::hull).unwrap_or_default();
    Pipeline { turns: [turns.low[ALONG], turns.high[ALONG]], generations, tasks, halo }
}
