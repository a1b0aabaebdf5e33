//! What each chain has saved and cost. One that loses, or is not what the program does, rests for longer each time.

use std::collections::BTreeMap;

/// Savings count up to this many passes' worth, so that a change in the program is soon noticed.
const REMEMBERED_PASSES: i64 = 4;
/// As a power of two.
const LONGEST_REST: u32 = 10;

#[derive(Default)]
pub struct Account {
    /// In bytes moved.
    credit: i64,
    has_run: bool,
    failures: u32,
    /// The launches of its first stage that are still to pass it by.
    rest: u32,
    /// By field, for the work arrays that have been asked for.
    habits: BTreeMap<usize, Habit>,
}

/// The debts in a row that were paid, and the passes that are still to store the array for that.
#[derive(Default)]
struct Habit {
    payments: u32,
    thorough_passes: u32,
}

impl Account {
    pub fn is_resting(&self) -> bool {
        self.rest > 0
    }

    pub fn pass_by(&mut self) {
        self.rest = self.rest.saturating_sub(1);
    }

    pub fn fail(&mut self) {
        self.failures = (self.failures + 1).min(LONGEST_REST);
        (self.rest, self.credit) = (2 << self.failures, 0);
    }

    pub fn earn(&mut self, bytes: i64) {
        let most = (REMEMBERED_PASSES * bytes).max(self.credit);
        // The first pass is given credit, since it must fill its second buffers.
        self.credit = if std::mem::replace(&mut self.has_run, true) { (self.credit + bytes).min(most) } else { most };
        if bytes > 0 && self.credit == most {
            self.failures = 0;
        }
    }

    pub fn spend(&mut self, bytes: i64) {
        self.credit -= bytes;
        if self.credit < 0 {
            self.fail();
        }
    }

    /// Whether the next pass is to leave out a work array.
    pub fn may_owe(&mut self, field: usize) -> bool {
        self.habits.get_mut(&field).is_none_or(|habit| {
            let passes = habit.thorough_passes.saturating_sub(1);
            std::mem::replace(&mut habit.thorough_passes, passes) == 0
        })
    }

    pub fn has_paid(&self) -> bool {
        !self.habits.is_empty()
    }

    pub fn note_payment(&mut self, field: usize) {
        let habit = self.habits.entry(field).or_default();
        habit.thorough_passes = if habit.payments == 0 { 0 } else { 4 << habit.payments };
        habit.payments = (habit.payments + 1).min(LONGEST_REST);
    }

    pub fn note_lapse(&mut self, field: usize) {
        self.habits.entry(field).and_modify(|habit| habit.payments = 0);
    }
}
