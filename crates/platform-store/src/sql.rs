//! Where the two databases differ. Parameters are text, and rows are one text each.

use std::time::{Duration, SystemTime};

/// The last second of the year 9999, beyond which RFC 3339 cannot write a time.
const END_OF_TIME: Duration = Duration::from_secs(253_402_300_799);

/// A time as a parameter, and as SQLite keeps it.
pub fn written(time: SystemTime) -> String {
    let time = time.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + END_OF_TIME);
    humantime::format_rfc3339_millis(time).to_string()
}

/// A parameter for [`Dialect::is_among`].
pub fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    serde_json::to_string(&Vec::from_iter(items)).expect("text is plain JSON")
}

/// A column, by its type and its name.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    /// Any text.
    Text(&'static str),
    /// A moment, to the millisecond.
    Time(&'static str),
    /// One of 64 bits.
    Integer(&'static str),
}

impl Column {
    /// What the table calls it.
    pub fn name(self) -> &'static str {
        let (Self::Text(name) | Self::Time(name) | Self::Integer(name)) = self;
        name
    }
}

/// The SQL of one database.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// That of SQLite.
    Sqlite,
    /// That of PostgreSQL.
    Postgres,
}

impl Dialect {
    /// A JSON array of the text of these columns. Different values never have the same text.
    pub fn row(self, columns: &[Column]) -> String {
        let values = Vec::from_iter(columns.iter().map(|column| self.text_of(*column))).join(", ");
        match self {
            Self::Sqlite => format!("json_array({values})"),
            Self::Postgres => format!("array_to_json(ARRAY[{values}])::text"),
        }
    }

    fn text_of(self, column: Column) -> String {
        let name = format!("\"{}\"", column.name());
        match (self, column) {
            // Any column takes a blob, which no search for the same text would find.
            (Self::Sqlite, _) => format!(
                "iif(typeof({name}) = 'blob', 'blob ' || hex({name}), CAST({name} AS TEXT))"
            ),
            (Self::Postgres, Column::Time(_)) => format!(
                r#"to_char({name} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') || CASE
                    WHEN {name} >= '0001-01-01T00:00Z' AND {name} = date_trunc('milliseconds', {name})
                    THEN '' ELSE ' ' || extract(epoch FROM {name}) END"#
            ),
            (Self::Postgres, _) => format!("{name}::text"),
        }
    }

    /// Inserts the rows in `parameter`, which is a JSON array of arrays. A short one ends in nulls.
    pub fn insert(self, table: &str, columns: &[Column], parameter: &str) -> String {
        let names = Vec::from_iter(columns.iter().map(|column| format!("\"{}\"", column.name())));
        let mut values = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            values.push(match (self, column) {
                (Self::Postgres, Column::Time(_)) => format!("(value ->> {index})::timestamptz"),
                (_, Column::Integer(_)) => format!("CAST(value ->> {index} AS BIGINT)"),
                _ => format!("value ->> {index}"),
            });
        }
        let rows = match self {
            Self::Sqlite => format!("jsonb_each({parameter})"),
            Self::Postgres => format!("jsonb_array_elements({parameter}::jsonb)"),
        };
        // Without a `WHERE`, SQLite would take a following `ON CONFLICT` for part of a join.
        let (names, values) = (names.join(", "), values.join(", "));
        format!("INSERT INTO {table} ({names}) SELECT {values} FROM {rows} WHERE true")
    }

    /// Whether a column's value is in the [`list`] that `parameter` holds.
    pub fn is_among(self, column: &str, parameter: &str) -> String {
        match self {
            Self::Sqlite => format!("{column} IN (SELECT value FROM json_each({parameter}))"),
            Self::Postgres => {
                format!("{column} = ANY(ARRAY(SELECT json_array_elements_text({parameter}::json)))")
            }
        }
    }

    /// Whether a chain and the number in `column` are among the pairs in the JSON of `parameter`.
    pub fn is_at(self, column: &str, parameter: &str) -> String {
        let pairs = match self {
            Self::Sqlite => format!("json_each({parameter})"),
            Self::Postgres => format!("json_array_elements({parameter}::json)"),
        };
        format!(
            "(chain, {column}) IN (SELECT value ->> 0, CAST(value ->> 1 AS BIGINT) FROM {pairs})"
        )
    }

    /// Whether one text holds another. Unlike in `LIKE`, no character is special.
    pub fn contains(self, whole: &str, part: &str) -> String {
        let function = if self == Self::Sqlite { "instr" } else { "strpos" };
        format!("{function}({whole}, {part}) > 0")
    }
}
