//! What is said of chains.

use gangway_ir::chain::{Candidate, Chain, Event, Paths};
use gangway_ir::remark::{ChainAccount, Links};
use gangway_ir::{Note, Remark};

/// The first step of each trace: the lines of its launches, their arrays, and a `!` for those that are written.
pub fn show(kernels: &[Candidate], traces: &[Paths]) -> String {
    let event = |event: &Event| match event {
        Event::Break { line, cause } => format!(" {cause:?}:{line}"),
        Event::Launch { kernel, arguments, .. } => {
            let arrays =
                arguments.iter().map(|each| format!("{}{}", each.array, if each.is_written { "!" } else { "" }));
            let Candidate { line, stage, .. } = &kernels[*kernel];
            let kind = stage.as_ref().map_or("Other".into(), |stage| format!("{:?}", stage.kind));
            format!(" {kind}:{line}({})", Vec::from_iter(arrays).join(" "))
        }
    };
    let steps = traces.iter().flatten().filter_map(|trace| Some((trace.len(), trace.first()?)));
    steps.map(|(count, step)| format!("{count} of{}\n", String::from_iter(step.iter().map(event)))).collect()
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
