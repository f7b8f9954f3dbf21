//! Statements that are sent together.

use std::io;

use bytes::BytesMut;
use postgres_protocol::{
    IsNull,
    message::frontend::{self, BindError},
};

use super::{Error, Oid};

/// What has this name does not stay in the session.
const UNNAMED: &str = "";
const TEXT: i16 = 0;
const BINARY: i16 = 1;

/// Statements that take one round trip together. After one has failed, the server runs none of the rest.
#[derive(Default)]
pub struct Pipeline(BytesMut);

/// A value for one of `$1`, `$2` and so on.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// With 0, the server infers it from the statement.
    pub type_oid: Oid,
    /// As the server reads that type. `None` is null.
    pub text: Option<String>,
}

/// How a statement's rows come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// As psql would print their values.
    Text,
    /// After their columns, whose types say how to read them.
    Binary,
}

impl Pipeline {
    /// Parses a statement, in place of any of this name. With the empty name it is good for the next
    /// [`execute`](Self::execute) alone. With another it stays, which no pooler can be trusted with.
    pub fn parse(
        &mut self,
        name: &str,
        statement: &str,
        arguments: &[Argument],
    ) -> Result<(), Error> {
        if name != UNNAMED {
            frontend::close(b'S', name, &mut self.0)?;
        }
        let types = arguments.iter().map(|argument| argument.type_oid);
        Ok(frontend::parse(name, statement, types, &mut self.0)?)
    }

    /// Runs the statement of this name.
    pub fn execute(&mut self, name: &str, arguments: &[Argument], form: Form) -> Result<(), Error> {
        let write = |argument: &Argument, buffer: &mut BytesMut| {
            let Some(text) = &argument.text else { return Ok(IsNull::Yes) };
            buffer.extend_from_slice(text.as_bytes());
            Ok(IsNull::No)
        };
        let results = if form == Form::Binary { BINARY } else { TEXT };
        let bound = frontend::bind(UNNAMED, name, [TEXT], arguments, write, [results], &mut self.0);
        bound.map_err(|error| match error {
            BindError::Conversion(error) => io::Error::other(error),
            BindError::Serialization(error) => error,
        })?;
        if form == Form::Binary {
            frontend::describe(b'P', UNNAMED, &mut self.0)?;
        }
        Ok(frontend::execute(UNNAMED, 0, &mut self.0)?)
    }

    /// Asks for a statement's parameters and columns, and does not run it.
    pub fn describe(&mut self, statement: &str, types: &[Oid]) -> Result<(), Error> {
        frontend::parse(UNNAMED, statement, types.iter().copied(), &mut self.0)?;
        Ok(frontend::describe(b'S', UNNAMED, &mut self.0)?)
    }

    /// Has the server send its answers so far before it goes on.
    pub fn flush(&mut self) {
        frontend::flush(&mut self.0);
    }

    pub(super) fn finish(mut self) -> BytesMut {
        frontend::sync(&mut self.0);
        self.0
    }
}
