//! A record as it is stored, which is also what is sealed.

use platform_hosting::{AuditRecord, state};
use platform_store::{
    StoreError,
    sql::{self, Column},
};
use serde_json::{Map, Value};

use crate::{
    database::Database,
    sealing::{Entry, sha256},
};

/// In the order in which they were added. Format 1 has only the first nine.
pub(crate) const COLUMNS: [Column; 20] = [
    Column::Text("id"),
    Column::Time("time"),
    Column::Text("correlation"),
    Column::Text("issuer"),
    Column::Text("subject"),
    Column::Text("action"),
    Column::Text("target"),
    Column::Text("outcome"),
    Column::Integer("duration_ms"),
    Column::Text("arguments"),
    Column::Text("tenant"),
    Column::Text("trace"),
    Column::Text("grant"),
    Column::Text("policy"),
    Column::Text("approval"),
    Column::Text("approver"),
    Column::Text("chain"),
    Column::Integer("seal"),
    Column::Text("reason"),
    Column::Text("groups"),
];
/// These two say where a record's seal is. All other columns are its fields.
const CHAIN: usize = 16;
const SEAL: usize = 17;
const REASON: usize = 18;

/// The columns that this store has.
pub(crate) fn columns(database: &Database) -> &'static [Column] {
    if database.has_groups() {
        &COLUMNS
    } else if database.has_reasons() {
        &COLUMNS[..=REASON]
    } else if database.has_additions() {
        &COLUMNS[..=SEAL]
    } else {
        &COLUMNS[..9]
    }
}

/// The text of each column, from the first on.
pub(crate) struct Row(Vec<Option<String>>);

impl Row {
    pub(crate) fn parse(text: &str) -> Result<Self, StoreError> {
        serde_json::from_str(text).map(Self).map_err(StoreError::new)
    }

    /// The rows of these ids, in no order.
    pub(crate) async fn look_up<'a>(
        database: &mut Database,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<Self>, StoreError> {
        let row = database.dialect().row(columns(database));
        let wanted = database.dialect().is_among("id", "$1");
        let sql = format!("SELECT {row} FROM audit_records WHERE {wanted}");
        let rows = database.rows(&sql, &[&sql::list(ids)]).await?;
        rows.iter().map(|row| Self::parse(row)).collect()
    }

    fn get(&self, index: usize) -> Option<&str> {
        self.0.get(index)?.as_deref()
    }

    pub(crate) fn id(&self) -> &str {
        self.get(0).unwrap_or_default()
    }

    /// The chain that it says its seal is in.
    pub(crate) fn chain(&self) -> Option<&str> {
        self.get(CHAIN)
    }

    /// The number of that seal.
    pub(crate) fn seal(&self) -> Option<i64> {
        self.get(SEAL)?.parse().ok()
    }

    /// What a seal says of it.
    pub(crate) fn entry(&self) -> Entry {
        let time = self.get(1).unwrap_or_default().to_owned();
        Entry { id: self.id().to_owned(), time, digest: self.digest() }
    }

    /// A null adds nothing, so a field that a later release adds leaves old digests as they are.
    pub(crate) fn digest(&self) -> String {
        let mut text = String::with_capacity(512);
        for (column, value) in self.fields() {
            text.extend([column.name(), ":", &value.len().to_string(), ":", value, "\n"]);
        }
        sha256(&text)
    }

    /// Those that are not null.
    fn fields(&self) -> impl Iterator<Item = (Column, &str)> {
        let indexes = (0..CHAIN).chain(SEAL + 1..COLUMNS.len());
        indexes.filter_map(|index| Some((COLUMNS[index], self.get(index)?)))
    }

    pub(crate) fn into_record(self) -> Result<AuditRecord, StoreError> {
        let id = self.id().to_owned();
        self.decode().map_err(|error| {
            StoreError::new(format!("the record `{}` is damaged: {error}", id.escape_debug()))
        })
    }

    fn decode(self) -> serde_json::Result<AuditRecord> {
        let mut fields = Map::new();
        for (column, text) in self.fields() {
            let value = match column {
                Column::Integer(_) | Column::Text("arguments" | "groups") => {
                    serde_json::from_str(text)?
                }
                // What follows a space only says that the time is finer than a millisecond.
                Column::Time(_) => text.split_inclusive('Z').next().into(),
                Column::Text(_) => Value::from(text),
            };
            fields.insert(column.name().to_owned(), value);
        }
        serde_json::from_value(fields.into())
    }
}

/// A record that is ready to be stored. Its caller makes it, so that the one writer has less to do.
pub(crate) struct NewRow {
    pub(crate) entry: Entry,
    /// What is stored with it in `audit_state`.
    pub(crate) notices: Vec<state::Entry>,
    /// JSON arrays of the columns before the place of its seal, and of those after it.
    before: String,
    after: String,
}

impl NewRow {
    pub(crate) fn of(record: &AuditRecord) -> Self {
        // PostgreSQL cannot hold NUL, and one such subject would fail everybody's commit.
        let text = |text: &str| text.replace('\0', "\u{fffd}");
        let fields: [Option<String>; COLUMNS.len()] = [
            Some(text(record.id())),
            Some(sql::written(record.time())),
            Some(text(record.correlation())),
            Some(text(record.issuer())),
            Some(text(record.subject())),
            Some(text(record.action())),
            record.target().map(text),
            Some(text(record.outcome().as_str())),
            record.duration_ms().map(|ms| i64::try_from(ms).unwrap_or(i64::MAX).to_string()),
            record.arguments().map(|all| serde_json::to_string(all).expect("it is plain JSON")),
            record.tenant().map(text),
            record.trace().map(text),
            record.grant().map(text),
            record.policy().map(text),
            record.approval().map(text),
            record.approver().map(text),
            None,
            None,
            record.reason().map(text),
            (!record.groups().is_empty()).then(|| Value::from(record.groups()).to_string()),
        ];
        let json =
            |part: &[Option<String>]| serde_json::to_string(part).expect("text is plain JSON");
        let (before, after) = (json(&fields[..CHAIN]), json(&fields[SEAL + 1..]));
        Self {
            entry: Row(fields.into()).entry(),
            notices: record.entries().to_vec(),
            before,
            after,
        }
    }

    /// Adds it to a list of rows for [`Dialect::insert`](sql::Dialect::insert). `place` is the JSON
    /// of the two columns that say where its seal is.
    pub(crate) fn push_to(&self, rows: &mut String, place: &str) {
        let separator = if rows.is_empty() { "" } else { "," };
        rows.extend([
            separator,
            &self.before[..self.before.len() - 1],
            ",",
            place,
            ",",
            &self.after[1..],
        ]);
    }
}

#[cfg(test)]
mod tests {
    use platform_hosting::{AuditOutcome, Principal};

    use super::*;

    #[test]
    fn every_field_of_a_record_is_stored() {
        let caller = Principal::new("corp", "ann").with_attribute("tenant", "acme");
        let record = AuditRecord::new(&caller, "tool.call", AuditOutcome::STARTED)
            .with_target("close")
            .with_duration(std::time::Duration::from_millis(7))
            .with_argument("ticket", &42.into())
            .with_trace("ab")
            .with_grant("grant 1")
            .with_policy("cd")
            .with_approval("ef")
            .with_approver("corp:bo")
            .with_groups(vec!["support".to_owned()])
            .with_reason("never: no refunds");
        let mut row = String::new();
        NewRow::of(&record).push_to(&mut row, "null,null");
        let stored = Row::parse(&row).unwrap().into_record().unwrap();
        assert_eq!(serde_json::json!(stored), serde_json::json!(record));
        assert_eq!(serde_json::json!(record).as_object().unwrap().len(), COLUMNS.len() - 2);
    }

    #[test]
    fn text_cannot_move_between_fields_unseen() {
        let rows = [
            r#"["a", "b", null]"#,
            r#"["a", null, "b"]"#,
            r#"["a", "b", ""]"#,
            r#"["ab", "", null]"#,
            r#"["a\ntime:1:b", null, null]"#,
        ];
        let digests = rows.map(|row| Row::parse(row).unwrap().digest());
        assert_eq!(std::collections::BTreeSet::from(digests).len(), rows.len());
    }
}
