use std::time::SystemTime;

use platform_audit::AuditStore;
use platform_hosting::Principal;

use super::words::records;
use crate::{
    output::{Outcome, print},
    progress::Progress,
};

pub(crate) async fn run(store: &mut AuditStore, before: SystemTime, dry_run: bool) -> Outcome {
    if dry_run {
        return print(format_args!("Would drop {}", records(store.count_before(before).await?)));
    }
    let progress = Progress::through(store, "Pruning");
    let dropped = store.prune(before, &Principal::local()).await?;
    drop(progress);
    print(format_args!("Dropped {}", records(dropped)))
}
