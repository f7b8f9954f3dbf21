//! The charges of rounds that have ended in a server's question.
//!
//! Such a round has run, so it stays charged. Its charge is given back, once, as the next round is
//! charged. An answer that comes to another replica finds no deposit, and both rounds count.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use platform_hosting::memory::Receipt;

const MOST: usize = 4096;

/// By the correlation id of their round.
#[derive(Default)]
pub(super) struct Deposits(Mutex<HashMap<String, (Receipt, Instant)>>);

impl Deposits {
    pub(super) fn keep(&self, round: String, receipt: Receipt, lifetime: Duration) {
        let mut all = self.0.lock();
        all.retain(|_, (_, since)| since.elapsed() < lifetime);
        if all.len() < MOST {
            all.insert(round, (receipt, Instant::now()));
        }
    }

    pub(super) fn take(&self, round: &str) -> Receipt {
        self.0.lock().remove(round).map(|(receipt, _)| receipt).unwrap_or_default()
    }
}
