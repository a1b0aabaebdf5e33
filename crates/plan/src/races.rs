//! Races between the gangs of a `parallel` construct, which has no barrier between its loops.

use crate::nesting::named_levels;
use gangway_directives::LoopMode;
use gangway_ir::{Kernel, Poly, Reference};

/// A gang loop that reads what other gangs write in another.
pub struct Race {
    pub array: String,
    pub writer_line: u32,
    pub reader_line: u32,
}

/// The outermost loops that several gangs share.
pub fn gang_loops(kernel: &Kernel) -> Vec<usize> {
    let has_gangs = |&root: &usize| {
        let (clauses, named) = (&kernel.loops[root].gpu, named_levels(&kernel.loops[root].gpu));
        (named.has_gangs() || named.is_empty()) && clauses.mode != Some(LoopMode::Seq)
    };
    let has_several = kernel.routine.is_none() && !kernel.has_teams && kernel.has_one_gang != Some(true);
    kernel.children(None).into_iter().filter(has_gangs).filter(|_| has_several).collect()
}

/// Finds a read whose subscript is that of a write in another iteration: shifted by a constant, or reversed.
pub fn between_gang_loops(kernel: &Kernel) -> Option<Race> {
    let (code, roots) = (&kernel.code, gang_loops(kernel));
    let accesses = |root: usize, write: bool| -> Vec<Reference> {
        let is_plain = |each: &Reference| each.is_common() && !each.facts.is_atomic && !each.access.conditional;
        code.references_in(kernel.loops[root].id).filter(|each| each.access.write == write).filter(is_plain).collect()
    };
    let race = |writer: usize, reader: usize| {
        let ids = [writer, reader].map(|root| kernel.loops[root].id);
        let is_elsewhere = |write: &Reference, read: &Reference| {
            let chains = [write, read].map(|each| code.nest.chain(each.access.within));
            let rename = |offset: Poly, (&to, &from)| offset.substitute(code.counter(from), &code.counter(to).into());
            let seen = chains[0].iter().zip(&chains[1]).fold(read.access.offset.clone()?, rename);
            let (step, own_step) = (write.step(ids[0]).filter(|step| !step.is_zero())?, read.step(ids[1])?);
            let gap = seen - write.access.offset.as_ref()?;
            let shift = gap.divide_exactly(&step).and_then(|shift| shift.as_constant());
            let trips = code.constant_trips(ids[0]).unwrap_or(NEAR_ITERATIONS);
            let is_reversed = (&step + &own_step).is_zero() && code.trips(ids[0]) == code.trips(ids[1]) && {
                let mirrored = gap.substitute(code.counter(ids[0]), &Poly::default()).divide_exactly(&step)?;
                Some(&(mirrored + 1)) == code.trips(ids[0])
            };
            Some(is_reversed || shift.is_some_and(|shift| shift != 0 && shift.abs() < trips))
        };
        let (writes, reads) = (accesses(writer, true), accesses(reader, false));
        let meets = |write: &&Reference| {
            reads.iter().any(|read| read.access.base == write.access.base && is_elsewhere(write, read) == Some(true))
        };
        let [writer_line, reader_line] = [writer, reader].map(|root| kernel.loops[root].line);
        writes.iter().find(meets).map(|write| Race { array: write.array.name.clone(), writer_line, reader_line })
    };
    let mut pairs = roots.iter().flat_map(|&writer| roots.iter().map(move |&reader| (writer, reader)));
    pairs.find_map(|(writer, reader)| (writer != reader).then(|| race(writer, reader)).flatten())
}

/// A loop of unknown length is taken to have at least this many iterations.
const NEAR_ITERATIONS: i64 = 8;
