//! Follows each chain from its start.
//!
//! A seal hashes the one before it, so one signature vouches for all the seals that lead up to it. The
//! others are checked only to name the seal that is wrong.

use super::Flaw;
use crate::{
    PublicKey,
    sealing::{Marks, NO_SEAL, Seal, Signed, StoredSeal},
};

pub(super) struct Links<'a> {
    keys: &'a [PublicKey],
    last: Option<Seal>,
    chains: u64,
}

/// The first seal of a page that is wrong.
pub(super) struct Broken {
    pub(super) index: usize,
    pub(super) flaw: Flaw,
}

impl<'a> Links<'a> {
    pub(super) fn new(keys: &'a [PublicKey]) -> Self {
        Self { keys, last: None, chains: 0 }
    }

    /// The last seal that was found sound.
    pub(super) fn last(&self) -> Option<&Seal> {
        self.last.as_ref()
    }

    pub(super) fn chains(&self) -> u64 {
        self.chains
    }

    /// Takes the next seals, in the order of chain and number.
    pub(super) fn follow(&mut self, page: &[StoredSeal], marks: &Marks) -> Result<(), Broken> {
        let mut passed = 0;
        for run in page.chunk_by(|one, next| one.seal.chain == next.seal.chain) {
            self.follow_one_chain(run, marks)
                .map_err(|Broken { index, flaw }| Broken { index: passed + index, flaw })?;
            passed += run.len();
        }
        Ok(())
    }

    fn follow_one_chain(&mut self, run: &[StoredSeal], marks: &Marks) -> Result<(), Broken> {
        let chain = &run[0].seal.chain;
        let (mut number, mut hash) = match (&self.last, marks.last_cut(chain)) {
            (Some(last), _) if last.chain == *chain => (last.number, last.hash()),
            (_, cut) => {
                self.chains += 1;
                cut.map_or((0, NO_SEAL.to_owned()), |cut| (cut.number, cut.hash()))
            }
        };
        for (index, StoredSeal { seal, .. }) in run.iter().enumerate() {
            let expected = number.saturating_add(1);
            let flaw = if seal.number > expected {
                Flaw::missing_seals(expected, seal)
            } else if seal.number < expected || seal.previous != hash {
                Flaw::misplaced_seal(seal)
            } else {
                (number, hash) = (seal.number, seal.hash());
                continue;
            };
            return Err(self.first_unsigned(&run[..=index]).unwrap_or(Broken { index, flaw }));
        }
        let head = &run[run.len() - 1].seal;
        if head.check(self.keys).is_err()
            && let Some(broken) = self.first_unsigned(run)
        {
            return Err(broken);
        }
        self.last = Some(head.clone());
        Ok(())
    }

    fn first_unsigned(&self, run: &[StoredSeal]) -> Option<Broken> {
        run.iter().enumerate().find_map(|(index, StoredSeal { seal, .. })| {
            let why = seal.check(self.keys).err()?;
            Some(Broken { index, flaw: Flaw::unsigned_seal(seal, &why) })
        })
    }
}
