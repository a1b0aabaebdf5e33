//! Answers whether a routine stores through an argument, following its calls from file to file.

use gangway_abi::stores::{READS_BACK, REPEATS, STORES, Table};
use std::slice;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Question {
    table: *const Table,
    argument: u64,
    depths: u64,
    /// `None` once the address itself is known to vary.
    varying: Option<u64>,
    is_read_by_caller: bool,
}

#[unsafe(no_mangle)]
extern "C" fn __gw_stores(table: *const Table, argument: u64, depths: u64, varying: u64) -> u64 {
    let mut asked = vec![Question { table, argument, depths, varying: Some(varying), is_read_by_caller: false }];
    let (mut answer, mut next) = (0, 0);
    while let Some(&question) = asked.get(next) {
        next += 1;
        // SAFETY: the compiler wrote the table, and all that it points to, as constants.
        let rows = unsafe {
            let table = question.table.as_ref().filter(|table| table.start != table.end);
            table.map_or(&[][..], |table| {
                slice::from_raw_parts(table.start, table.end.offset_from_unsigned(table.start))
            })
        };
        for row in rows.iter().filter(|row| row.argument == question.argument) {
            let (depths, is_read) = (question.depths >> row.depth, question.is_read_by_caller || row.is_read != 0);
            let varying = question.varying.map(|all| all & !(1 << row.argument)).filter(|all| all & row.follows == 0);
            // SAFETY: as above.
            if let Some(call) = unsafe { row.call.as_ref() } {
                // SAFETY: as above.
                let follows = unsafe { slice::from_raw_parts(call.follows, call.count as usize) };
                let there = |all: u64| follows.iter().zip(0..).map(|(own, bit)| u64::from(own & all != 0) << bit).sum();
                let (table, argument, depths) = (call.table, call.argument, depths << call.depth);
                let further =
                    Question { table, argument, depths, varying: varying.map(there), is_read_by_caller: is_read };
                if depths != 0 && !asked.contains(&further) {
                    asked.push(further);
                }
            } else if depths & 1 != 0 {
                answer |= STORES | (u64::from(is_read) * READS_BACK) | (u64::from(varying.is_some()) * REPEATS);
            }
        }
    }
    answer
}
