//! Bounds a message before the SDK parses it, which takes about a kibibyte for each JSON value.

use std::{fmt, sync::Arc};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::options::Limits;

/// Messages up to this size are too small to matter to the memory budgets.
pub(super) const SMALL: usize = 16 << 10;
/// For large messages that are parsed and not yet answered.
const PARSED_KIB: usize = 320 << 10;
/// For large HTTP bodies that are arriving or waiting their turn.
const RAW_BYTES: usize = 320 << 20;

/// With its `raw_value` feature, which other crates turn on, `serde_json` parses the text under this
/// key as JSON. That text would escape the count of values, and reach the tool as something else.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

pub(super) enum Refusal {
    ReservedKey,
    TooLarge,
    TooManyValues,
    TooSlow,
    NotJson,
    Busy,
}

/// A share of the budget. It travels with the request, and returns when that is answered.
#[derive(Clone)]
pub(super) struct Reservation(
    #[expect(dead_code, reason = "held for its drop")] Arc<OwnedSemaphorePermit>,
);

pub(super) struct Intake {
    pub(super) limits: Limits,
    parsed: Arc<Semaphore>,
    pub(super) raw: Semaphore,
}

impl Intake {
    pub(super) fn new(limits: Limits) -> Self {
        let raw = Semaphore::new(RAW_BYTES.max(limits.message_bytes).min(Semaphore::MAX_PERMITS));
        Self { limits, parsed: Arc::new(Semaphore::new(PARSED_KIB)), raw }
    }

    /// Waits until there is room to parse `message`.
    pub(super) async fn admit(&self, message: &[u8]) -> Result<Option<Reservation>, Refusal> {
        let small = message.len() <= SMALL.min(self.limits.message_values);
        // Without an escape, the reserved key cannot be written without its `$`.
        if small && !message.contains(&b'$') && !message.contains(&b'\\') {
            return Ok(None);
        }
        let (census, well_formed) = Census::of(message);
        if census.has_reserved_key {
            return Err(Refusal::ReservedKey);
        }
        if census.values > self.limits.message_values {
            return Err(Refusal::TooManyValues);
        }
        if !well_formed {
            return Err(Refusal::NotJson);
        }
        if small {
            return Ok(None);
        }
        let kib = (census.values + message.len() * 4 / 1024).min(PARSED_KIB) as u32;
        match tokio::time::timeout(
            self.limits.read_timeout,
            self.parsed.clone().acquire_many_owned(kib),
        )
        .await
        {
            Ok(Ok(permit)) => Ok(Some(Reservation(Arc::new(permit)))),
            _ => Err(Refusal::Busy),
        }
    }

    /// The JSON-RPC error for a refused message, with its id if the part that arrived shows one.
    pub(super) fn error(&self, refusal: &Refusal, arrived: &[u8]) -> Value {
        let Limits { message_bytes, message_values, read_timeout, .. } = self.limits;
        let (code, message) = match refusal {
            Refusal::TooLarge => (
                -32600,
                format!(
                    "The message is larger than the limit of {message_bytes} bytes. Send less."
                ),
            ),
            Refusal::TooManyValues => (
                -32600,
                format!(
                    "The message holds more than the limit of {message_values} JSON values. Send fewer."
                ),
            ),
            Refusal::TooSlow => (
                -32600,
                format!(
                    "The message did not arrive within {}.",
                    humantime::format_duration(read_timeout)
                ),
            ),
            Refusal::NotJson => (
                -32700,
                "Parse error: the message is not JSON in UTF-8, or nests deeper than 127 levels."
                    .to_owned(),
            ),
            Refusal::ReservedKey => {
                (-32600, format!("The key `{RESERVED_KEY}` is reserved. Use another."))
            }
            Refusal::Busy => {
                (-32603, "The server is busy with other large messages. Retry shortly.".to_owned())
            }
        };
        error_reply(code, &message, arrived)
    }
}

pub(super) fn error_reply(code: i32, message: &str, arrived: &[u8]) -> Value {
    json!({ "jsonrpc": "2.0", "id": Census::of(arrived).0.id, "error": { "code": code, "message": message } })
}

/// One pass over a message that keeps nothing of it but its id.
#[derive(Default)]
struct Census {
    values: usize,
    id: Value,
    has_reserved_key: bool,
    depth: usize,
    /// The next value is that of the top-level key `id`.
    at_id: bool,
}

impl Census {
    fn of(message: &[u8]) -> (Self, bool) {
        let (mut census, mut parser) =
            (Self::default(), serde_json::Deserializer::from_slice(message));
        let well_formed = census.deserialize(&mut parser).and_then(|()| parser.end()).is_ok();
        (census, well_formed)
    }

    fn scalar<E>(&mut self, value: impl FnOnce() -> Value) -> Result<(), E> {
        if std::mem::take(&mut self.at_id) {
            self.id = value();
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Census {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        self.values += 1;
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Census {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Value::default)
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.scalar(Value::default)
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.scalar(Value::default)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.scalar(|| number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.scalar(|| number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.scalar(|| Some(text).filter(|id| id.len() <= 256).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        (self.at_id, self.depth) = (false, self.depth + 1);
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.depth -= 1;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        (self.at_id, self.depth) = (false, self.depth + 1);
        while let Some(key) = members.next_key::<String>()? {
            self.at_id = self.depth == 1 && key == "id";
            self.has_reserved_key |= key == RESERVED_KEY;
            members.next_value_seed(&mut *self)?;
        }
        self.depth -= 1;
        Ok(())
    }
}
