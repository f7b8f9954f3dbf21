//! Calls into another crate's code, which is not trusted to end or to keep from panicking.

use std::{panic::AssertUnwindSafe, pin::pin, time::Duration};

use futures_util::FutureExt;

use crate::{BoxError, lazy_timeout};

const TIMEOUT: Duration = Duration::from_secs(15);

/// `who` is what an error calls that code.
pub(crate) fn guarded<T>(
    who: &str,
    work: impl Future<Output = T>,
) -> impl Future<Output = Result<T, BoxError>> {
    guarded_within(TIMEOUT, who, work)
}

/// For code that has a limit of its own.
#[doc(hidden)]
pub async fn guarded_within<T>(
    limit: Duration,
    who: &str,
    work: impl Future<Output = T>,
) -> Result<T, BoxError> {
    let ended = lazy_timeout(limit, pin!(AssertUnwindSafe(work).catch_unwind())).await;
    let ended = ended.map_err(|_| format!("{who} did not answer in time"))?;
    Ok(ended.map_err(|_| format!("{who} panicked"))?)
}
