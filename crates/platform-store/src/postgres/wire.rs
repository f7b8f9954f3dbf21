//! Messages over one stream.

use std::io;

use bytes::BytesMut;
use postgres_protocol::message::backend::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Error;

const READ_BYTES: usize = 8 << 10;
/// A buffer that one long message has made larger than this is not kept.
const KEPT_BYTES: usize = 256 << 10;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

/// Either future may be dropped: the next goes on where it stopped.
pub(super) struct Wire {
    stream: Box<dyn Stream>,
    /// What [`flush`](Self::flush) sends.
    pub(super) unsent: BytesMut,
    received: BytesMut,
}

impl Wire {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, unsent: BytesMut::new(), received: BytesMut::new() }
    }

    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        self.stream.write_all_buf(&mut self.unsent).await?;
        self.unsent = BytesMut::new();
        Ok(self.stream.flush().await?)
    }

    /// Passes over what the server may say at any time. A refusal is an error.
    pub(super) async fn receive(&mut self) -> Result<Message, Error> {
        loop {
            match Message::parse(&mut self.received)? {
                Some(
                    Message::NoticeResponse(_)
                    | Message::NotificationResponse(_)
                    | Message::ParameterStatus(_),
                ) => {}
                Some(Message::ErrorResponse(refusal)) => return Err(Error::refusal(&refusal)),
                Some(message) => return Ok(message),
                None => self.read().await?,
            }
        }
    }

    async fn read(&mut self) -> io::Result<()> {
        if self.received.is_empty() && self.received.try_reclaim(KEPT_BYTES) {
            self.received = BytesMut::new();
        }
        self.received.reserve(READ_BYTES);
        match self.stream.read_buf(&mut self.received).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection")),
            _ => Ok(()),
        }
    }
}
