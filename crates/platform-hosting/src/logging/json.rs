//! Lines as JSON. The JSON format of `tracing-subscriber` has no way to redact a field.

use std::{
    fmt::{self, Debug},
    sync::Arc,
    time::SystemTime,
};

use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    span::Record,
};
use tracing_subscriber::{
    field::RecordFields,
    fmt::{FmtContext, FormatEvent, FormatFields, FormattedFields, format::Writer},
    registry::LookupSpan,
};

use super::secret_fields::{REDACTED, SecretFields};

/// Writes one flat object for each event. The fields of its spans are in it, and its own come last.
#[derive(Clone)]
pub(super) struct Json(pub(super) Arc<SecretFields>);

impl Json {
    fn add(&self, fields: impl RecordFields, members: &mut Map<String, Value>) {
        fields.record(&mut Members { members, secret_fields: &self.0 });
    }
}

/// A span keeps its fields as the text of an object.
impl<'w> FormatFields<'w> for Json {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        let mut members = Map::new();
        self.add(fields, &mut members);
        write!(writer, "{}", Value::Object(members))
    }

    fn add_fields(&self, kept: &'w mut FormattedFields<Self>, fields: &Record<'_>) -> fmt::Result {
        let mut members = members_of(kept);
        self.add(fields, &mut members);
        kept.fields = Value::Object(members).to_string();
        Ok(())
    }
}

fn members_of(kept: &FormattedFields<Json>) -> Map<String, Value> {
    serde_json::from_str(&kept.fields).unwrap_or_default()
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, Json> for Json {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, Json>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut line = Map::new();
        let time = humantime::format_rfc3339_micros(SystemTime::now());
        line.insert("timestamp".into(), time.to_string().into());
        line.insert("level".into(), event.metadata().level().as_str().into());
        // Not `target`, which is a field of an audit record.
        line.insert("logger".into(), event.metadata().target().into());
        for span in context.event_scope().into_iter().flat_map(|scope| scope.from_root()) {
            if let Some(kept) = span.extensions().get::<FormattedFields<Json>>() {
                line.extend(members_of(kept));
            }
        }
        self.add(event, &mut line);

        // JSON lets DEL and the C1 controls stand as they are, and a terminal obeys them.
        for character in Value::Object(line).to_string().chars() {
            if character.is_control() {
                write!(writer, "\\u{:04x}", u32::from(character))?;
            } else {
                writer.write_char(character)?;
            }
        }
        writeln!(writer)
    }
}

struct Members<'a> {
    members: &'a mut Map<String, Value>,
    secret_fields: &'a SecretFields,
}

impl Members<'_> {
    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        let is_secret = field.name() != "message" && self.secret_fields.contains(field.name());
        let value = if is_secret { REDACTED.into() } else { value.into() };
        self.members.insert(field.name().to_owned(), value);
    }
}

impl Visit for Members<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field, format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }
}
