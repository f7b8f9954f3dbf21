//! One connection, on which one request is answered at a time.

use bytes::BytesMut;
use postgres_protocol::message::{backend::Message, frontend};

use super::{Error, Event, Pipeline, Row, login::log_in, url::PostgresUrl, wire::Wire};

/// A connection to PostgreSQL, or to a pooler in front of it. Dropping it closes it.
pub struct Session {
    wire: Wire,
    process_id: i32,
    /// The answer to the last request has not been read to its end.
    is_answering: bool,
}

impl Session {
    /// Connects and logs in. Certificates and passwords are read each time, so that renewed ones count.
    pub async fn open(url: &PostgresUrl) -> Result<Self, Error> {
        let destination = url.destination();
        let mut wire = Wire::new(destination.connect(&url.tls()).await?);
        let process_id = log_in(&mut wire, &destination).await?;
        Ok(Self { wire, process_id, is_answering: false })
    }

    /// What `pg_backend_pid()` gives, unless the other side is a pooler, which makes one up.
    #[doc(hidden)]
    pub fn claimed_process_id(&self) -> i32 {
        self.process_id
    }

    /// Sends a pipeline, whose answer [`next`](Self::next) then gives.
    pub async fn send(&mut self, pipeline: Pipeline) -> Result<(), Error> {
        self.request(pipeline.finish()).await
    }

    /// Sends statements with `;` between them, whose rows then come as text.
    #[doc(hidden)]
    pub async fn send_script(&mut self, script: &str) -> Result<(), Error> {
        let mut message = BytesMut::new();
        frontend::query(script, &mut message)?;
        self.request(message).await
    }

    /// Runs statements with `;` between them, and gives the rows of all, as text.
    pub async fn script(&mut self, script: &str) -> Result<Vec<Row>, Error> {
        self.send_script(script).await?;
        let mut rows = Vec::new();
        while let Some(event) = self.next().await? {
            if let Event::Row(row) = event {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// The next part of the answer, or `None` at its end.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        while self.is_answering {
            match self.wire.receive().await? {
                Message::ReadyForQuery(_) => self.is_answering = false,
                message => {
                    if let Some(event) = Event::of(message)? {
                        return Ok(Some(event));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Says goodbye, so that the server logs no broken connection.
    pub async fn close(mut self) {
        frontend::terminate(&mut self.wire.unsent);
        let _ = self.wire.flush().await;
    }

    async fn request(&mut self, messages: BytesMut) -> Result<(), Error> {
        // What is left of an answer that failed, or that nobody waited for.
        while self.is_answering {
            self.wire.flush().await?;
            match self.next().await {
                Ok(_) | Err(Error::Refused { .. }) => {}
                Err(broken) => return Err(broken),
            }
        }
        self.wire.unsent = messages;
        self.is_answering = true;
        self.wire.flush().await
    }
}
