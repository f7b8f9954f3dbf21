//! A timeout for work that seldom has to wait.

use std::{future::poll_fn, pin::Pin, task::Poll, time::Duration};

use tokio::time::{error::Elapsed, timeout};

/// As `tokio::time::timeout`, but work that is done at its first poll costs no timer and no look at the clock.
#[doc(hidden)]
pub async fn lazy_timeout<F: Future>(
    limit: Duration,
    mut work: Pin<&mut F>,
) -> Result<F::Output, TooLate> {
    if let Poll::Ready(done) = poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        return Ok(done);
    }
    timeout(limit, work).await.map_err(|_: Elapsed| TooLate)
}

#[doc(hidden)]
#[derive(Debug, PartialEq)]
pub struct TooLate;

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_work_that_overruns_is_given_up() {
        let second = Duration::from_secs(1);
        assert_eq!(lazy_timeout(Duration::ZERO, pin!(async { 1 })).await, Ok(1));
        assert_eq!(lazy_timeout(2 * second, pin!(sleep(second))).await, Ok(()));
        assert_eq!(lazy_timeout(second, pin!(sleep(2 * second))).await, Err(TooLate));
    }
}
