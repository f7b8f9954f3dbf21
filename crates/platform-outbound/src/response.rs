//! An answer, whose body is decoded as it is read.
//!
//! reqwest's own decoding knows a coding only in lower case, and silently ends a gzip body at its
//! first member.

use std::{io, pin::Pin};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::CONTENT_ENCODING};
use platform_hosting::diagnostics::causes;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, BufReader};
use tokio_util::io::StreamReader;

use crate::SendError;

pub(crate) const ACCEPTED_CODINGS: &str = "gzip, deflate, br";
const CHUNK_BYTES: usize = 16 << 10;
const MAX_CODINGS: usize = 2;

type Reader = Pin<Box<dyn AsyncBufRead + Send>>;

/// An answer whose body is still to be read. `Debug` shows only its status.
pub struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: Reader,
    /// Those that `body` does not undo yet, in the order in which they were applied.
    codings: Vec<String>,
}

impl Response {
    pub(crate) fn new(mut response: reqwest::Response) -> Self {
        let headers = std::mem::take(response.headers_mut());
        let listed =
            headers.get_all(CONTENT_ENCODING).into_iter().filter_map(|line| line.to_str().ok());
        let codings = listed
            .flat_map(|line| line.split(','))
            .map(|name| name.trim().to_ascii_lowercase())
            .collect();
        let status = response.status();
        let chunks = futures_util::stream::try_unfold(response, async |mut response| {
            let chunk =
                response.chunk().await.map_err(|error| io::Error::other(error.without_url()))?;
            io::Result::Ok(chunk.map(|chunk| (chunk, response)))
        });
        Self { status, headers, body: Box::pin(StreamReader::new(chunks)), codings }
    }

    /// Its status.
    pub fn status(&self) -> StatusCode {
        self.status
    }

    /// Its headers, as they came.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The next piece of the decoded body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, SendError> {
        self.read().await.map_err(|error| SendError::in_answer(causes(&error)))
    }

    /// The decoded body. One that is larger than `max_bytes` is an error.
    pub async fn whole_body(mut self, max_bytes: usize) -> Result<Bytes, SendError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > max_bytes {
                return Err(SendError::in_answer(format!(
                    "the answer is larger than {max_bytes} bytes"
                )));
            }
            body.extend(chunk);
        }
        Ok(body.into())
    }

    async fn read(&mut self) -> io::Result<Option<Bytes>> {
        // An empty body is empty in any coding.
        if !self.codings.is_empty() && !self.body.fill_buf().await?.is_empty() {
            if self.codings.len() > MAX_CODINGS {
                return Err(io::Error::other("the answer has too many codings"));
            }
            while let Some(coding) = self.codings.pop() {
                let encoded = std::mem::replace(&mut self.body, Box::pin(tokio::io::empty()));
                self.body = decoded(&coding, encoded)?;
            }
        }
        let arrived = self.body.fill_buf().await?;
        let chunk = Bytes::copy_from_slice(&arrived[..arrived.len().min(CHUNK_BYTES)]);
        self.body.consume(chunk.len());
        Ok((!chunk.is_empty()).then_some(chunk))
    }
}

fn decoded(coding: &str, encoded: Reader) -> io::Result<Reader> {
    Ok(match coding {
        "gzip" | "x-gzip" => {
            let mut decoder = GzipDecoder::new(encoded);
            decoder.multiple_members(true);
            Box::pin(BufReader::new(decoder))
        }
        "deflate" => Box::pin(BufReader::new(ZlibDecoder::new(encoded))),
        "br" => Box::pin(BufReader::new(BrotliDecoder::new(encoded))),
        "zstd" | "compress" | "x-compress" | "dcb" | "dcz" | "aes128gcm" | "exi"
        | "pack200-gzip" => {
            return Err(io::Error::other(format!(
                "the answer is coded as `{coding}`, which was not asked for"
            )));
        }
        // What is no registered coding means none: servers put `identity`, `none` or a charset here.
        _ => encoded,
    })
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Response").field(&self.status).finish()
    }
}
