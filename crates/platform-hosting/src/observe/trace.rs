use std::sync::Arc;

use http::HeaderMap;

/// W3C Trace Context lets a longer `tracestate` be dropped.
const MAX_STATE_BYTES: usize = 512;

/// A place in a distributed trace, as W3C Trace Context has it. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceContext {
    trace_id: [u8; 16],
    span_id: [u8; 8],
    is_sampled: bool,
    state: Option<Arc<str>>,
}

impl TraceContext {
    /// `None` if either id is all zeros, which stands for no id.
    pub fn new(trace_id: [u8; 16], span_id: [u8; 8], is_sampled: bool) -> Option<Self> {
        let is_valid = trace_id != [0; 16] && span_id != [0; 8];
        is_valid.then_some(Self { trace_id, span_id, is_sampled, state: None })
    }

    /// Reads a `traceparent`. `None` if it is not valid.
    pub fn parse(traceparent: &str) -> Option<Self> {
        let mut parts = traceparent.split('-');
        let [version] = lower_hex(parts.next()?)?;
        let trace_id = lower_hex(parts.next()?)?;
        let span_id = lower_hex(parts.next()?)?;
        let [flags] = lower_hex(parts.next()?)?;
        // A later version may have more parts.
        if version == 0xff || version == 0 && parts.next().is_some() {
            return None;
        }
        Self::new(trace_id, span_id, flags & 1 == 1)
    }

    /// Reads the `traceparent` and `tracestate` of an HTTP request.
    pub fn from_headers(headers: &HeaderMap) -> Option<Self> {
        let text = |name| headers.get(name)?.to_str().ok();
        let context = Self::parse(text("traceparent")?)?;
        Some(context.with_state(text("tracestate").unwrap_or_default()))
    }

    /// Sets the `tracestate`. One that is over 512 bytes, or is not printable ASCII, is dropped.
    #[must_use]
    pub fn with_state(self, tracestate: &str) -> Self {
        let is_fit = (1..=MAX_STATE_BYTES).contains(&tracestate.len())
            && tracestate.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        Self { state: is_fit.then(|| tracestate.into()), ..self }
    }

    /// The id of the whole trace.
    pub fn trace_id(&self) -> [u8; 16] {
        self.trace_id
    }

    /// The id of the span that further work is a child of.
    pub fn span_id(&self) -> [u8; 8] {
        self.span_id
    }

    /// Whether the trace is being kept.
    pub fn is_sampled(&self) -> bool {
        self.is_sampled
    }

    /// The value of a `traceparent` header, for a request that is made from here.
    pub fn traceparent(&self) -> String {
        let flags = u8::from(self.is_sampled);
        format!("00-{}-{}-{flags:02x}", hex::encode(self.trace_id), hex::encode(self.span_id))
    }

    /// The value of a `tracestate` header, to go with it.
    pub fn tracestate(&self) -> Option<&str> {
        self.state.as_deref()
    }
}

fn lower_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text, &mut bytes).ok()?;
    (!text.bytes().any(|digit| digit.is_ascii_uppercase())).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "0123456789abcdef0123456789abcdef-00000000000000a1";

    #[test]
    fn only_a_valid_traceparent_is_read() {
        let read = |text: &str| TraceContext::parse(text).map(|context| context.traceparent());
        assert_eq!(read(&format!("00-{IDS}-01")), Some(format!("00-{IDS}-01")));
        assert_eq!(read(&format!("01-{IDS}-02-more")), Some(format!("00-{IDS}-00")));
        for invalid in [
            format!("00-{IDS}-01-more"),
            format!("ff-{IDS}-01"),
            format!("00-{IDS}"),
            format!("00-{IDS}-01").to_uppercase(),
            format!("00-{IDS}-01").replace("a1", "00"),
            format!("00-{IDS}-01\r\nx: y"),
        ] {
            assert_eq!(read(&invalid), None, "{invalid}");
        }
    }

    #[test]
    fn a_state_that_no_header_should_carry_is_dropped() {
        let context = TraceContext::parse(&format!("00-{IDS}-01")).unwrap();
        assert_eq!(context.clone().with_state("a=1, b=2").tracestate(), Some("a=1, b=2"));
        for unfit in ["a=1\r\nx: y".to_owned(), "a".repeat(MAX_STATE_BYTES + 1), String::new()] {
            assert_eq!(context.clone().with_state(&unfit).tracestate(), None);
        }
    }
}
