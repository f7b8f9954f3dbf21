//! Looks for what a checkpoint saw, in a store whose seals and marks are sound.

use std::collections::HashMap;

use super::{Flaw, VerifyError};
use crate::{
    Checkpoint, PublicKey,
    database::Database,
    sealing::{Marks, Seal, Signed, StoredSeal},
};

pub(super) async fn check(
    database: &mut Database,
    keys: &[PublicKey],
    checkpoint: &Checkpoint,
) -> Result<(), VerifyError> {
    if !database.has_additions() {
        return Err(Flaw::missing_chain(&checkpoint.heads[0]).into());
    }
    let wanted = format!("WHERE {}", database.dialect().is_at("number", "$1"));
    for heads in checkpoint.heads.chunks(SEALS_IN_A_PAGE) {
        let stored = StoredSeal::read(database, &wanted, &Seal::places(heads)).await?;
        let stored = HashMap::<(&str, i64), &Seal>::from_iter(
            stored.iter().map(|StoredSeal { seal, .. }| ((&*seal.chain, seal.number), seal)),
        );
        let chains = Vec::from_iter(heads.iter().map(|head| &*head.chain));
        let marks = Marks::of(database, chains).await?;

        for head in heads {
            let found = stored.get(&(&*head.chain, head.number));
            if found == Some(&head) {
                continue;
            }
            head.check(keys).map_err(|why| Flaw::unsigned_head(head, &why))?;
            if found.is_some() {
                return Err(Flaw::rewritten_chain(head).into());
            }
            if !marks.excuse_seal(head) {
                let is_gone =
                    database.count("audit_seals WHERE chain = $1", &[&head.chain]).await? == 0;
                return Err(
                    if is_gone { Flaw::missing_chain(head) } else { Flaw::cut_tail(head) }.into()
                );
            }
        }
    }
    Ok(())
}

pub(super) const SEALS_IN_A_PAGE: usize = 256;
