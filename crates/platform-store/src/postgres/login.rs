//! From an open stream to a session that is ready.

use fallible_iterator::FallibleIterator;
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::{backend::Message, frontend},
};

use super::{Error, destination::Destination, wire::Wire};

/// Gives the id that the other side claims for its process.
pub(super) async fn log_in(wire: &mut Wire, destination: &Destination) -> Result<i32, Error> {
    frontend::startup_message(destination.startup_parameters(), &mut wire.unsent)?;
    let mut process_id = 0;
    loop {
        wire.flush().await?;
        match wire.receive().await? {
            Message::AuthenticationOk => {}
            Message::AuthenticationCleartextPassword => {
                frontend::password_message(password(destination)?, &mut wire.unsent)?;
            }
            Message::AuthenticationMd5Password(request) => {
                let user = destination.user.as_bytes();
                let hash = md5_hash(user, password(destination)?, request.salt());
                frontend::password_message(hash.as_bytes(), &mut wire.unsent)?;
            }
            Message::AuthenticationSasl(offer)
                if offer.mechanisms().any(|name| Ok(name == SCRAM_SHA_256))? =>
            {
                scram(wire, password(destination)?).await?;
            }
            Message::BackendKeyData(key) => process_id = key.process_id(),
            Message::ReadyForQuery(_) => return Ok(process_id),
            _ => {
                let supported = "a password, a client certificate or the peer's user";
                return Err(Error::Settings(format!(
                    "the server asks for another way to log in than by {supported}"
                )));
            }
        }
    }
}

fn password(destination: &Destination) -> Result<&[u8], Error> {
    let lacking = "password authentication failed: neither the URL nor PGPASSWORD has a password";
    destination.password.as_deref().map(str::as_bytes).ok_or(Error::Settings(lacking.to_owned()))
}

async fn scram(wire: &mut Wire, password: &[u8]) -> Result<(), Error> {
    let mut scram = ScramSha256::new(password, ChannelBinding::unsupported());
    frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut wire.unsent)?;
    wire.flush().await?;
    let Message::AuthenticationSaslContinue(challenge) = wire.receive().await? else {
        return Err(Error::unexpected());
    };
    scram.update(challenge.data())?;
    frontend::sasl_response(scram.message(), &mut wire.unsent)?;
    wire.flush().await?;
    let Message::AuthenticationSaslFinal(proof) = wire.receive().await? else {
        return Err(Error::unexpected());
    };
    Ok(scram.finish(proof.data())?)
}
