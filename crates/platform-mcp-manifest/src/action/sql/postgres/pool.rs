//! The connections to one database.
//!
//! A general pool pings at each release, and would hand on a connection whose statement is still
//! running. Here one comes back only when its transaction has ended and its session is clean.

use std::{
    sync::OnceLock,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use platform_store::{
    PostgresUrl,
    postgres::{Error, Session},
};
use tokio::time::timeout;

use super::kept::Kept;
use crate::action::sql::Trouble;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For what any server that is there answers at once.
const PROMPTLY: Duration = Duration::from_secs(3);
/// Has the server look, while a statement runs, whether we have closed the connection.
pub(super) const WATCH_CONNECTION: &str = "SET LOCAL client_connection_check_interval = 100";

/// PgBouncer has this one code for all that it refuses.
const OF_A_POOLER: &str = "08P01";
/// With one of these in it, such a refusal may pass. Any other is about the user, the database or a setting.
const PASSING: [&str; 11] = [
    "no more connections",
    "too many",
    "cannot connect",
    "timeout",
    "has been failing",
    "crashed",
    "disabled",
    "shutting down",
    "starting up",
    "recovery",
    "not yet accepting",
];

pub(super) struct Pool {
    url: PostgresUrl,
    idle: Mutex<Vec<Connection>>,
    /// Whether the server takes [`WATCH_CONNECTION`].
    can_watch: OnceLock<bool>,
}

pub(super) struct Connection {
    pub(super) session: Session,
    /// It leads to a pooler, whose sessions other clients use too.
    pub(super) is_shared: bool,
    /// It stays empty if the session is shared.
    pub(super) kept: Kept,
    pub(super) idle_since: Instant,
}

impl Pool {
    pub(super) fn new(url: PostgresUrl) -> Self {
        Self { url, idle: Mutex::default(), can_watch: OnceLock::new() }
    }

    pub(super) fn can_watch(&self) -> bool {
        self.can_watch.get() == Some(&true)
    }

    pub(super) fn take(&self) -> Option<Connection> {
        self.idle.lock().pop()
    }

    pub(super) fn put(&self, connection: Connection) {
        self.idle.lock().push(Connection { idle_since: Instant::now(), ..connection });
    }

    pub(super) fn take_all(&self) -> Vec<Connection> {
        std::mem::take(&mut self.idle.lock())
    }

    pub(super) async fn connect(&self) -> Result<Connection, Trouble> {
        timeout(CONNECT_TIMEOUT, self.open()).await.map_err(|_| silent())?.map_err(unopened)
    }

    async fn open(&self) -> Result<Connection, Error> {
        let mut session = Session::open(&self.url).await?;
        let claimed = [session.claimed_process_id().to_string()];
        let is_shared = match session.script("SELECT pg_catalog.pg_backend_pid()").await?.first() {
            Some(real) => real.texts()? != claimed,
            None => true,
        };
        if self.can_watch.get().is_none() {
            let can_watch = match session.script(&format!("SELECT 1; {WATCH_CONNECTION}")).await {
                Ok(_) => true,
                Err(error) if !is_outage(&error) => false,
                Err(outage) => return Err(outage),
            };
            if self.can_watch.set(can_watch).is_ok() && !can_watch {
                tracing::warn!(
                    "a PostgreSQL server cannot notice a cancelled call, whose statement runs on to its timeout"
                );
            }
        }
        Ok(Connection { session, is_shared, kept: Kept::default(), idle_since: Instant::now() })
    }

    pub(super) async fn close(&self) {
        let closing = self.take_all().into_iter().map(|connection| connection.session.close());
        let _ = timeout(PROMPTLY, join_all(closing)).await;
    }
}

pub(super) async fn promptly<T>(
    exchange: impl Future<Output = Result<T, Error>>,
) -> Result<T, Trouble> {
    Ok(timeout(PROMPTLY, exchange).await.map_err(|_| silent())??)
}

fn silent() -> Trouble {
    Trouble::Down("it does not answer".to_owned())
}

/// The connection has failed, or the server is shutting down or has no room for it.
fn is_outage(error: &Error) -> bool {
    match error {
        Error::Refused { code, .. } => {
            ["08", "57P", "53300"].iter().any(|class| code.starts_with(class))
        }
        Error::Settings(_) => false,
        Error::Io(_) => true,
    }
}

/// No value has been sent yet, so the server's words may be logged.
fn unopened(error: Error) -> Trouble {
    let may_pass = match &error {
        Error::Refused { code, message } if code == OF_A_POOLER => {
            PASSING.iter().any(|words| message.contains(words))
        }
        other => is_outage(other),
    };
    if may_pass { Trouble::Down(error.to_string()) } else { Trouble::Closed(error.to_string()) }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let is_outage = is_outage(&error);
        match error {
            Error::Refused { code, .. } if is_outage => Self::Down(format!("SQLSTATE {code}")),
            Error::Refused { code, message } => {
                let is_of_values = code.starts_with("22") || code.starts_with("23");
                Self::Failed { code: format!("SQLSTATE {code}"), message, is_of_values }
            }
            other => Self::Down(other.to_string()),
        }
    }
}
