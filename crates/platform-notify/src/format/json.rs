use platform_hosting::notice::EventKind;
use serde_json::{Value, json};

use crate::notice::Notice;

/// Standard Webhooks asks for a body of under 20 kB.
const MAX_FOLDED_BYTES: usize = 16 << 10;

pub(super) fn body(kind: EventKind, notices: &[Notice]) -> Value {
    if let [only @ Notice { data: Some(_), .. }] = notices {
        return event(kind, only);
    }
    let mut first = Vec::new();
    let mut bytes = 0;
    for notice in notices.iter().filter(|notice| notice.data.is_some()) {
        let one = event(kind, notice);
        bytes += one.to_string().len();
        if bytes > MAX_FOLDED_BYTES {
            break;
        }
        first.push(one);
    }
    let count: u64 = notices.iter().map(|notice| notice.count).sum();
    let timestamp = notices.last().map(|notice| &notice.timestamp);
    json!({ "type": "folded", "timestamp": timestamp, "data": { "type": kind, "count": count, "first": first } })
}

fn event(kind: EventKind, notice: &Notice) -> Value {
    json!({ "type": kind, "timestamp": notice.timestamp, "data": notice.data })
}
