//! Where the warps of a gang hand each other the cells at their borders, through shared memory.

use super::grid::{Grid, Member};
use super::pipeline::reads;
use gangway_ir::chain::{ALONG, Border, DEEP, Meeting, Pipeline, Tiling};
use gangway_target::gpu::{SHARED_BUDGET, warp};
use std::collections::BTreeSet;

/// As few as can be. `None` if shared memory has no room for what one link reads.
pub fn of(grid: &Grid, members: &[Member], pipeline: &Pipeline, tiling: Tiling) -> Option<Vec<Meeting>> {
    let generation = |border: &Border| &pipeline.generations[border.generation];
    let cells = tiling.warps * i64::from(warp()) * tiling.across;
    let bytes = |border: &Border| cells * i64::from(grid.fields[generation(border).field].bytes);
    let mut meetings: Vec<Meeting> = Vec::new();
    for (link, (task, member)) in pipeline.tasks.iter().zip(members).enumerate().filter(|it| it.1.0.needed.is_some()) {
        let mut borders = BTreeSet::new();
        for (input, distance) in reads(grid, member, link, task) {
            let age = task.lag - distance[ALONG] - pipeline.generations[input].lag;
            let foreign = (distance[DEEP]..tiling.deep + distance[DEEP]).filter(|it| !(0..tiling.deep).contains(it));
            borders.extend(foreign.map(|deep| Border { generation: input, age, deep: deep.rem_euclid(tiling.deep) }));
        }
        let serves = |meeting: &Meeting| {
            let is_made = |each: &Border| each.age > 0 || generation(each).producer.is_none_or(|it| it < meeting.link);
            let added: i64 = borders.iter().filter(|each| !meeting.borders.contains_key(each)).map(bytes).sum();
            borders.iter().all(is_made) && meeting.bytes + added <= SHARED_BUDGET as i64
        };
        if !borders.is_empty() && !meetings.last().is_some_and(serves) {
            meetings.push(Meeting { link, ..Meeting::default() });
        }
        let Some(meeting) = meetings.last_mut() else { continue };
        for border in borders {
            meeting.borders.entry(border).or_insert_with(|| {
                meeting.bytes += bytes(&border);
                meeting.bytes - bytes(&border)
            });
        }
    }
    meetings.iter().all(|meeting| meeting.bytes <= SHARED_BUDGET as i64).then_some(meetings)
}
