//! The text of `-Minfo=accel`.

use crate::schedule::{Group, Layout, Schedule};
use crate::tree::{DataClause, Kernel, Reduction, Region};
use gangway_abi::data::Action;
use gangway_abi::kernel::level::{GANG, VECTOR, WORKER};
use gangway_directives::Language;
use std::fmt::Write;

/// A kernel's schedules, for the kinds of device that it is compiled for.
#[derive(Clone, Debug, Default)]
pub struct Schedules {
    pub gpu: Option<Schedule>,
    pub cpu: Option<Schedule>,
}

/// `regions` pairs each region with the schedules of its kernels.
pub fn render(language: Language, regions: &[(&Region, Vec<Schedules>)]) -> String {
    let mut sorted: Vec<_> = regions.iter().collect();
    sorted.sort_by_key(|(region, _)| (&region.span.file, region.span.line));
    let (mut text, mut function) = (String::new(), None);
    for (region, schedules) in sorted {
        let mut lines: Vec<(u32, String)> =
            region.data.iter().filter_map(|clause| Some((region.span.line, data_line(region, clause)?))).collect();
        for (kernel, schedules) in region.kernels.iter().zip(schedules) {
            kernel_lines(language, kernel, schedules, &mut lines);
        }
        lines.extend(region.notes.iter().map(|note| (note.line, note.text.clone())));
        lines.sort_by_key(|&(line, _)| line);
        lines.dedup();
        if !lines.is_empty() && function.replace(&region.function) != Some(&region.function) {
            let _ = writeln!(text, "{}:", region.function);
        }
        let mut previous = None;
        for (line, message) in lines {
            let _ = match previous.replace(line) == Some(line) {
                true => writeln!(text, "         {message}"),
                false => writeln!(text, "{line:7}, {message}"),
            };
        }
    }
    text
}

fn data_line(region: &Region, clause: &DataClause) -> Option<String> {
    let (name, conditional) = match clause.action {
        Action::Copy => ("copy", true),
        Action::CopyIn => ("copyin", true),
        Action::CopyOut => ("copyout", true),
        Action::Create => ("create", true),
        Action::Present => ("present", false),
        Action::NoCreate if !clause.implicit => ("no_create", false),
        Action::Attach if !clause.implicit => ("attach", false),
        Action::Detach => ("detach", false),
        Action::Delete => ("delete", false),
        Action::UpdateSelf => ("self", false),
        Action::UpdateDevice => ("device", false),
        Action::DeviceResident => ("device_resident", false),
        Action::Link => ("link", false),
        _ => return None,
    };
    let standalone = ["enter data", "exit data", "update"].iter().find(|name| region.name.ends_with(*name));
    let prefix =
        standalone.copied().or(clause.implicit.then_some("implicit")).map_or(String::new(), |word| format!("{word} "));
    let suffix = if conditional && standalone.is_none() { " [if not already present]" } else { "" };
    Some(format!("Generating {prefix}{name}({}){suffix}", clause.text))
}

fn kernel_lines(language: Language, kernel: &Kernel, schedules: &Schedules, lines: &mut Vec<(u32, String)>) {
    let sentinel = if language == Language::Fortran { "!$acc" } else { "#pragma acc" };
    for (schedule, target) in [(&schedules.gpu, "NVIDIA GPU"), (&schedules.cpu, "Multicore")] {
        let Some(schedule) = schedule else { continue };
        let on_gpu = target != "Multicore";
        let mut text = format!("Generating {target} code");
        for reduction in &kernel.reductions {
            let _ = write!(text, "\n             {}", reduction_line(language, reduction));
        }
        for name in kernel.tallies.iter().filter(|_| schedule.tallies) {
            let _ = write!(text, "\n             Atomic updates of {name} go to a table for each gang, if it is small");
        }
        if schedule.shares_divisions {
            text += "\n             Divisions share reciprocals and tests of range, and round as usual";
        }
        if schedule.vector_maths && schedule.levels & VECTOR != 0 {
            text += "\n             Vector loops may call the C library's SIMD maths";
        }
        for (index, each) in kernel.loops.iter().enumerate() {
            let group = schedule.groups.iter().find(|group| group.loops.contains(&index));
            let _ = match group {
                Some(group) if group.loops[0] != index => write!(text, "\n{:11},   collapsed", each.line),
                Some(group) => {
                    write!(text, "\n{:11}, {sentinel} loop {}", each.line, levels_text(kernel, group, on_gpu))
                }
                None => write!(text, "\n{:11}, {sentinel} loop seq", each.line),
            };
            let Some(group) = group else { continue };
            let position = group.loops.iter().position(|&member| member == index).unwrap_or(0);
            if group.order.last() == Some(&position) && position + 1 != group.loops.len() {
                text += "\n             Loop interchanged: it walks contiguous memory, so it gets the vector lanes";
            }
            let has_lanes = on_gpu && group.levels & VECTOR != 0 && group.order.last() == Some(&position);
            let transposes = group.layout == Layout::Patches && !each.body.irregular;
            if let Some(strips) = group.strips.filter(|strips| strips.position == position) {
                let width = strips.width.map_or("that fit the cache".into(), |width| format!("of {width} iterations"));
                let _ = write!(text, "\n             Loop is tiled: the nest runs in strips {width}");
            }
            if has_lanes && !transposes && each.accesses.strided > each.accesses.contiguous {
                text += "\n             Warning: neighbouring lanes stride through memory; if possible, give the vector \
                         lanes to the loop over adjacent elements";
            }
            if group.jam[position] > 1 {
                let _ = write!(
                    text,
                    "\n             Loop unrolled and jammed: {} iterations at a time",
                    group.jam[position]
                );
            }
            let is_last = position + 1 == group.loops.len();
            if schedule.unrolls && each.body.has_search && kernel.children(Some(index)).is_empty() {
                text += "\n             Short inner loops that only compute are unrolled";
            }
            if group.aligns_stores && is_last {
                text += "\n             Stores are aligned for SIMD in long loops";
            }
            match group.layout {
                Layout::Adjacent => text += "\n             Accesses are widened to 16 bytes where they are aligned",
                Layout::Aligned if has_lanes => {
                    text += "\n             Lanes are aligned with cache lines in long rows"
                }
                Layout::Patches if position == 0 && transposes => {
                    text +=
                        "\n             Loops are tiled: the nest transposes, so each warp gets a compact patch of it"
                }
                Layout::Patches if position == 0 => {
                    text += "\n             Iterations differ in length, so each warp gets a compact patch of them"
                }
                Layout::Masked if group.jam[position] > 1 => {
                    text += "\n             Lanes whose inner loops have ended wait for the others"
                }
                Layout::Streamed if position == 0 => {
                    text += "\n             Stores go past the caches if there are many"
                }
                Layout::Prefetched if position == 0 => text += "\n             Arrays are prefetched if they are large",
                _ => {}
            }
            for reduction in each.reductions.iter().filter(|_| position == 0) {
                let _ = write!(text, "\n             {}", reduction_line(language, reduction));
            }
        }
        text.extend(staging_line(kernel, schedule));
        lines.push((kernel.line, text));
    }
}

fn staging_line(kernel: &Kernel, schedule: &Schedule) -> Option<String> {
    let (stream, largest) = (kernel.stream.as_ref()?, schedule.variants.first()?);
    let Layout::Staged(staging) = &largest.layout else { return None };
    let mut names: Vec<&str> = staging.rows.iter().map(|row| &*stream.loads[row.load].name).collect();
    names.sort_unstable();
    names.dedup();
    let sides: Vec<String> =
        staging.tiled.iter().map(|&position| (largest.jam[position] * staging.threads()).to_string()).collect();
    Some(format!(
        "\n{:11}, Loop stages {} in shared memory, for tiles of up to {} iterations if there are enough of them",
        stream.line,
        names.join(", "),
        sides.join(" x ")
    ))
}

fn levels_text(kernel: &Kernel, group: &Group, on_gpu: bool) -> String {
    let clauses = &kernel.loops[group.loops[0]].gpu;
    let mut words = Vec::new();
    if group.levels & GANG != 0 {
        words.push(if group.gang_dimension > 1 {
            format!("gang(dim:{})", group.gang_dimension)
        } else {
            "gang".into()
        });
    }
    // Workers that only stand in for more lanes are no news.
    if group.levels & WORKER != 0 && (clauses.worker || group.levels & VECTOR == 0) {
        words.push("worker".into());
    }
    if group.levels & VECTOR != 0 {
        let reduces = !kernel.reductions.is_empty()
            || !kernel.tallies.is_empty()
            || !kernel.loops[group.loops[0]].reductions.is_empty();
        let default = (group.levels & GANG != 0).then_some(if reduces || group.is_grid(kernel) { 256 } else { 128 });
        words.push(
            kernel
                .vector_length
                .or(default)
                .filter(|_| on_gpu)
                .map_or("vector".into(), |length| format!("vector({length})")),
        );
    }
    let collapse = if group.loops.len() > 1 { format!(" collapse({})", group.loops.len()) } else { String::new() };
    words.join(", ") + &collapse
}

fn reduction_line(language: Language, reduction: &Reduction) -> String {
    let implicit = if reduction.implicit { "implicit " } else { "" };
    format!("Generating {implicit}reduction({}:{})", reduction.op.spelling(language), reduction.name)
}
