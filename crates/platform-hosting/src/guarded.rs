//! Calls into another crate's code, which is not trusted to end or to keep from panicking.

use std::{panic::AssertUnwindSafe, pin::pin, time::Duration};

use futures_util::FutureExt;

use crate::{BoxError, lazy_timeout};

const TIMEOUT: Duration = Duration::from_secs(15);

/// `who` is what an error calls that code.
pub(crate) async fn guarded<T>(who: &str, work: impl Future<Output = T>) -> Result<T, BoxError> {
    let ended = lazy_timeout(TIMEOUT, pin!(AssertUnwindSafe(work).catch_unwind())).await;
    let ended = ended.map_err(|_| format!("{who} did not answer in time"))?;
    Ok(ended.map_err(|_| format!("{who} panicked"))?)
}
