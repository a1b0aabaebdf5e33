//! What each chain has saved and cost. One that loses, or is not what the program does, rests for longer each time.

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
    /// The debts in a row that were paid, and the passes that are still to store their work arrays for that.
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

    /// Whether the next pass is to leave out its work arrays.
    pub fn may_owe(&mut self) -> bool {
        let may_owe = self.thorough_passes == 0;
        self.thorough_passes = self.thorough_passes.saturating_sub(1);
        may_owe
    }

    pub fn note_payment(&mut self) {
        self.thorough_passes = if self.payments == 0 { 0 } else { 2 << self.payments };
        self.payments = (self.payments + 1).min(LONGEST_REST);
    }

    pub fn note_lapse(&mut self) {
        self.payments = 0;
    }
}
