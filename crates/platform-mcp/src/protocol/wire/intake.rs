//! Bounds a message before it is parsed, which in the SDK takes about a kibibyte for each JSON value.

use std::sync::Arc;

use platform_hosting::{Principal, Slot, Slots};
use platform_schema::{
    census::{Census, RESERVED_KEY},
    number,
};

use crate::{options::Limits, rpc::RpcError};

/// In a message, `params` has `arguments`, which has the values.
const DEPTH_OF_ARGUMENTS: usize = 3;
/// Messages up to this size are too small to matter to the memory budgets.
pub(crate) const SMALL: usize = 16 << 10;
/// For large messages that are parsed and not yet answered.
const PARSED_KIB: usize = 320 << 10;
/// One caller's part of that leaves room for another's largest message.
const PARSED_KIB_FOR_EACH_CALLER: usize = 200 << 10;
/// For large HTTP bodies that are arriving or waiting their turn.
const RAW_BYTES: usize = 320 << 20;
/// How much of that one caller must leave to the others.
const RAW_BYTES_FOR_OTHERS: usize = 32 << 20;
/// It is taken in blocks of this size.
pub(crate) const BLOCK: usize = 64 << 10;

pub(crate) enum Refusal {
    ReservedKey,
    TooLarge,
    TooManyValues,
    TooSlow,
    NotJson,
    Busy,
}

/// A share of the budget. It travels with the request, and returns when that is answered.
#[derive(Clone)]
pub(crate) struct Reservation(#[expect(dead_code, reason = "held for its drop")] Arc<Slot>);

/// The message with a mark for each argument that parsing would round, if it has one.
pub(crate) fn without_rounding(message: &[u8]) -> Option<Vec<u8>> {
    number::marked(message, DEPTH_OF_ARGUMENTS)
}

pub(crate) struct Intake {
    pub(crate) limits: Limits,
    parsed: Arc<Slots>,
    raw: Arc<Slots>,
}

impl Intake {
    /// It goes on with the budgets of the one `before`, where they are of the same size.
    pub(crate) fn new(limits: Limits, before: Option<&Self>) -> Self {
        let blocks_for = |limits: Limits| {
            (RAW_BYTES - RAW_BYTES_FOR_OTHERS).max(limits.message_bytes).div_ceil(BLOCK)
        };
        let blocks = blocks_for(limits);
        let parsed = match before {
            Some(before) => before.parsed.clone(),
            None => Arc::new(Slots::new(PARSED_KIB, PARSED_KIB_FOR_EACH_CALLER)),
        };
        let raw = match before {
            Some(before) if blocks_for(before.limits) == blocks => before.raw.clone(),
            _ => Arc::new(Slots::new(blocks + RAW_BYTES_FOR_OTHERS / BLOCK, blocks)),
        };
        Self { limits, parsed, raw }
    }

    /// Room for one more [`BLOCK`] of a large body that is arriving.
    pub(crate) fn take_block(&self, caller: &Principal) -> Result<Slot, Refusal> {
        self.raw.try_take(caller, 1).ok_or(Refusal::Busy)
    }

    /// Waits until there is room to parse `message`.
    pub(crate) async fn admit(
        &self,
        caller: &Principal,
        message: &[u8],
    ) -> Result<Option<Reservation>, Refusal> {
        let small = message.len() <= SMALL.min(self.limits.message_values);
        // Without an escape, the reserved key cannot be written without its `$`.
        if small && !message.contains(&b'$') && !message.contains(&b'\\') {
            return Ok(None);
        }
        let census = Census::of(message);
        if census.has_reserved_key {
            return Err(Refusal::ReservedKey);
        }
        if census.values > self.limits.message_values {
            return Err(Refusal::TooManyValues);
        }
        if !census.is_well_formed {
            return Err(Refusal::NotJson);
        }
        if small {
            return Ok(None);
        }
        let kib = (census.values + message.len() * 4 / 1024).min(PARSED_KIB_FOR_EACH_CALLER);
        let room = self.parsed.take(caller, kib as u32);
        let room = tokio::time::timeout(self.limits.read_timeout, room).await;
        Ok(Some(Reservation(Arc::new(room.map_err(|_| Refusal::Busy)?))))
    }

    pub(crate) fn error(&self, refusal: &Refusal) -> RpcError {
        let Limits { message_bytes, message_values, read_timeout, .. } = self.limits;
        let invalid = |message: String| RpcError::new(RpcError::INVALID_REQUEST, message);
        match refusal {
            Refusal::TooLarge => invalid(format!(
                "The message is larger than the limit of {message_bytes} bytes. Send less."
            )),
            Refusal::TooManyValues => invalid(format!(
                "The message holds more than the limit of {message_values} JSON values. Send fewer."
            )),
            Refusal::TooSlow => invalid(format!(
                "The message did not arrive within {}.",
                humantime::format_duration(read_timeout)
            )),
            Refusal::ReservedKey => {
                invalid(format!("The key `{RESERVED_KEY}` is reserved. Use another."))
            }
            Refusal::NotJson => RpcError::new(
                RpcError::NOT_JSON,
                "Parse error: the message is not JSON in UTF-8, or nests deeper than 127 levels.",
            ),
            Refusal::Busy => RpcError::new(
                RpcError::INTERNAL,
                "The server is busy with other large messages. Retry shortly.",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_caller_who_takes_all_they_can_leaves_room_for_another() {
        let minute = Duration::from_secs(60);
        let intake = Intake::new(
            Limits {
                timeout: minute,
                calls_per_second: None,
                lists_per_second: None,
                concurrent_calls: 1,
                concurrent_calls_per_caller: None,
                message_bytes: 4 << 20,
                message_values: 100_000,
                read_timeout: minute,
                write_timeout: minute,
                approval_timeout: minute,
            },
            None,
        );
        let greedy = Principal::new("tests", "greedy");
        let other = Principal::new("tests", "other");
        let message = format!("{:?}", vec![0; 20_000]);
        let admit = |caller| intake.admit(caller, message.as_bytes()).now_or_never()?.ok();
        let parsed = Vec::from_iter(std::iter::from_fn(|| admit(&greedy)));
        let arriving = Vec::from_iter(std::iter::from_fn(|| intake.take_block(&greedy).ok()));
        assert_eq!((parsed.len(), arriving.len() * BLOCK), (10, 288 << 20));
        assert!(admit(&other).is_some() && intake.take_block(&other).is_ok());
    }
}
