use platform_hosting::notice::EventKind;
use serde_json::{Value, json};

use crate::notice::Notice;

/// Standard Webhooks asks for a body of under 20 kB.
const MAX_FOLDED_BYTES: usize = 16 << 10;

/// How many of them, from the first on, one message has room for.
pub(super) fn room_for(kind: EventKind, notices: &[Notice]) -> usize {
    let mut bytes = 0;
    let fitting = notices.iter().take_while(|notice| {
        bytes += event(kind, notice).to_string().len();
        bytes <= MAX_FOLDED_BYTES
    });
    fitting.count().max(1)
}

pub(super) fn body(kind: EventKind, notices: &[Notice]) -> Value {
    if let [only @ Notice { data: Some(_), .. }] = notices {
        return event(kind, only);
    }
    let whole = notices.iter().take(room_for(kind, notices)).filter(|notice| notice.data.is_some());
    let events = Vec::from_iter(whole.map(|notice| event(kind, notice)));
    let count: u64 = notices.iter().map(|notice| notice.count).sum();
    let timestamp = notices.last().map(|notice| &notice.timestamp);
    json!({ "type": "folded", "timestamp": timestamp, "data": { "type": kind, "count": count, "events": events } })
}

fn event(kind: EventKind, notice: &Notice) -> Value {
    json!({ "type": kind, "timestamp": notice.timestamp, "data": notice.data })
}
