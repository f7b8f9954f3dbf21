//! Statements that are sent together.

use std::io;

use bytes::BytesMut;
use postgres_protocol::{
    IsNull,
    message::frontend::{self, BindError},
};

use super::{Error, Oid};

/// Nothing has a name, so nothing stays in the session, and each statement is planned for its values.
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

impl Pipeline {
    /// Runs one statement with no parameters. Its rows come as text.
    pub fn run(&mut self, statement: &str) -> Result<(), Error> {
        self.bind(statement, &[], TEXT)?;
        Ok(frontend::execute(UNNAMED, 0, &mut self.0)?)
    }

    /// Runs one statement. Its columns come first, and its rows in binary form.
    pub fn query(&mut self, statement: &str, arguments: &[Argument]) -> Result<(), Error> {
        self.bind(statement, arguments, BINARY)?;
        frontend::describe(b'P', UNNAMED, &mut self.0)?;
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

    fn bind(&mut self, statement: &str, arguments: &[Argument], results: i16) -> io::Result<()> {
        let types = arguments.iter().map(|argument| argument.type_oid);
        frontend::parse(UNNAMED, statement, types, &mut self.0)?;
        let write = |argument: &Argument, buffer: &mut BytesMut| {
            let Some(text) = &argument.text else { return Ok(IsNull::Yes) };
            buffer.extend_from_slice(text.as_bytes());
            Ok(IsNull::No)
        };
        let bound =
            frontend::bind(UNNAMED, UNNAMED, [TEXT], arguments, write, [results], &mut self.0);
        bound.map_err(|error| match error {
            BindError::Conversion(error) => io::Error::other(error),
            BindError::Serialization(error) => error,
        })
    }
}
