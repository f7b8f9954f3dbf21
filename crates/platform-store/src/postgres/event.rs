//! What the server answers to a pipeline.

use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{DataRowBody, Message};

use super::{Error, Oid};

/// One part of an answer.
pub enum Event {
    /// The types of a described statement's parameters.
    Parameters(Vec<Oid>),
    /// Those of the rows that follow. There are none if the statement gives no rows.
    Columns(Vec<Column>),
    /// One row.
    Row(Row),
    /// A statement has run.
    Done {
        /// How many rows it has given or changed.
        rows: u64,
    },
}

/// A column of a result.
#[derive(Clone, Debug)]
pub struct Column {
    /// As the statement calls it.
    pub name: String,
    /// For a domain, its base type.
    pub type_oid: Oid,
}

/// A row of a result.
pub struct Row(DataRowBody);

impl Event {
    /// `None` for a message that only acknowledges.
    pub(super) fn of(message: Message) -> Result<Option<Self>, Error> {
        Ok(Some(match message {
            Message::ParseComplete | Message::BindComplete | Message::CloseComplete => {
                return Ok(None);
            }
            Message::ParameterDescription(types) => Self::Parameters(types.parameters().collect()?),
            Message::NoData => Self::Columns(Vec::new()),
            Message::RowDescription(row) => {
                let columns = row.fields().map(|field| {
                    Ok(Column { name: field.name().to_owned(), type_oid: field.type_oid() })
                });
                Self::Columns(columns.collect()?)
            }
            Message::DataRow(row) => Self::Row(Row(row)),
            Message::CommandComplete(done) => {
                let last_word = done.tag()?.rsplit(' ').next().unwrap_or_default();
                Self::Done { rows: last_word.parse().unwrap_or(0) }
            }
            Message::EmptyQueryResponse => Self::Done { rows: 0 },
            _ => return Err(Error::unexpected()),
        }))
    }
}

impl Row {
    /// The bytes of each value. `None` is null.
    pub fn values(&self) -> Result<Vec<Option<&[u8]>>, Error> {
        let buffer = self.0.buffer();
        Ok(self.0.ranges().map(|range| Ok(range.map(|range| &buffer[range]))).collect()?)
    }

    /// The values of a row that came as text. Null is empty.
    pub fn texts(&self) -> Result<Vec<String>, Error> {
        let text = |value: Option<&[u8]>| {
            let text = str::from_utf8(value.unwrap_or_default()).map_err(io::Error::other)?;
            Ok(text.to_owned())
        };
        self.values()?.into_iter().map(text).collect()
    }
}
