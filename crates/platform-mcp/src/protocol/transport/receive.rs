//! Reads the body of a POST, within the limits on its size, its time and everybody's memory.

use std::{pin::pin, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, Response, StatusCode, header};
use http_body_util::BodyExt;
use platform_hosting::{
    Principal, Slot, lazy_timeout,
    web::{Body, json_response},
};
use tokio::time::timeout;

use crate::{
    IdScan,
    protocol::wire::{BLOCK, Intake, Refusal, Reservation, SMALL, without_rounding},
};

/// How long the rest of a refused body is discarded, so that its sender gets to read the refusal.
const LINGER: Duration = Duration::from_secs(5);
/// PowerShell and .NET put one before a body.
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub(crate) struct Received {
    pub(crate) message: Bytes,
    pub(crate) reservation: Option<Reservation>,
}

/// The message, or else the response that refuses it.
pub(crate) async fn receive(
    intake: &Intake,
    caller: &Principal,
    headers: &HeaderMap,
    mut body: Body,
) -> Result<Received, Box<Response<Body>>> {
    let mut arriving = Arriving { intake, caller, message: BytesMut::new(), blocks: Vec::new() };
    match arriving.admit(headers, &mut body).await {
        Ok(reservation) => {
            let message = arriving.message.freeze();
            Ok(Received {
                message: without_rounding(&message).map_or(message, Bytes::from),
                reservation,
            })
        }
        Err(refusal) => Err(Box::new(arriving.refuse(&refusal, headers, body))),
    }
}

struct Arriving<'a> {
    intake: &'a Intake,
    caller: &'a Principal,
    message: BytesMut,
    /// Of the budget for large bodies.
    blocks: Vec<Slot>,
}

impl Arriving<'_> {
    async fn admit(
        &mut self,
        headers: &HeaderMap,
        body: &mut Body,
    ) -> Result<Option<Reservation>, Refusal> {
        let limit = self.intake.limits.read_timeout;
        lazy_timeout(limit, pin!(self.read(headers, body)))
            .await
            .map_err(|_| Refusal::TooSlow)??;
        if self.message.starts_with(BYTE_ORDER_MARK) {
            self.message.advance(BYTE_ORDER_MARK.len());
        }
        self.intake.admit(self.caller, &self.message).await
    }

    async fn read(&mut self, headers: &HeaderMap, body: &mut Body) -> Result<(), Refusal> {
        let limit = self.intake.limits.message_bytes;
        let announced = headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        match announced {
            Some(length) if length > limit => return Err(Refusal::TooLarge),
            length => self.message.reserve(length.unwrap_or(0)),
        }
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Refusal::NotJson)?.into_data() else { continue };
            let length = self.message.len() + data.len();
            if length > limit {
                return Err(Refusal::TooLarge);
            }
            while length > SMALL + self.blocks.len() * BLOCK {
                self.blocks.push(self.intake.take_block(self.caller)?);
            }
            self.message.extend_from_slice(&data);
        }
        Ok(())
    }

    fn refuse(self, refusal: &Refusal, headers: &HeaderMap, mut rest: Body) -> Response<Body> {
        let status = match refusal {
            Refusal::TooLarge | Refusal::TooManyValues => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Refusal::NotJson | Refusal::ReservedKey => StatusCode::BAD_REQUEST,
            Refusal::Busy => StatusCode::SERVICE_UNAVAILABLE,
        };
        // A client that waits for `100 Continue` has sent nothing, and reading would invite it to.
        let invited = !self.message.is_empty() || !headers.contains_key(header::EXPECT);
        if matches!(refusal, Refusal::TooLarge | Refusal::Busy) && invited {
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio::spawn(timeout(LINGER, discard));
        }
        json_response(status, &self.intake.error(refusal).reply_to(IdScan::of(&self.message)))
    }
}
