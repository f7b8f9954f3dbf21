//! An empty audit store of either kind, which a test can take away and bring back.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Runs each of these functions of a store as two tests.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&super::Store::sqlite()) })*
        }
        mod postgres {
            $(#[test] #[ignore = "needs PostgreSQL: see tests/README.md"] fn $test() { super::$test(&super::Store::postgres()) })*
        }
    };
}
pub(crate) use on_both_stores;

/// The connections through a relay, or `None` while it refuses them.
type Relayed = Arc<Mutex<Option<Vec<Link>>>>;

pub(crate) struct Link {
    client: TcpStream,
    /// It stays open and passes nothing on, as after a firewall has forgotten it.
    silent: Arc<AtomicBool>,
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, silent: &AtomicBool) {
    let mut buffer = [0; 16 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if !silent.load(Ordering::SeqCst) && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}

pub(crate) enum Store {
    Sqlite(TempDir),
    Postgres { url: Url, relayed: Relayed },
}

pub(super) fn execute<C: Connection>(options: &C::Options, sql: &str)
where
    for<'c> &'c mut C: Executor<'c>,
{
    Runtime::new().unwrap().block_on(async {
        let mut connection = C::connect_with(options).await.unwrap();
        connection.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await.unwrap();
    });
}

impl Store {
    pub(crate) fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    /// A new database on the server that `PLATFORM_TEST_POSTGRES` names.
    /// Another, of the same kind.
    pub(crate) fn like(other: &Self) -> Self {
        if matches!(other, Self::Sqlite(_)) { Self::sqlite() } else { Self::postgres() }
    }

    pub(crate) fn postgres() -> Self {
        Self::postgres_with("")
    }

    pub(crate) fn postgres_with(options: &str) -> Self {
        static DATABASES: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("PLATFORM_TEST_POSTGRES")
            .expect("set PLATFORM_TEST_POSTGRES to the URL of a scratch server");
        let name = format!(
            "platform_test_{}_{}",
            std::process::id(),
            DATABASES.fetch_add(1, Ordering::Relaxed)
        );
        execute::<PgConnection>(
            &server.parse().unwrap(),
            &format!("DROP DATABASE IF EXISTS {name}"),
        );
        execute::<PgConnection>(
            &server.parse().unwrap(),
            &format!("CREATE DATABASE {name} {options}"),
        );

        let (mut url, relay) =
            (Url::parse(&server).unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let upstream = url.socket_addrs(|| Some(5432)).unwrap();
        url.set_path(&name);
        url.set_ip_host(relay.local_addr().unwrap().ip()).unwrap();
        url.set_port(Some(relay.local_addr().unwrap().port())).unwrap();
        let relayed: Relayed = Arc::new(Mutex::new(Some(Vec::new())));
        let open = relayed.clone();
        std::thread::spawn(move || {
            for client in relay.incoming().flatten() {
                let Some(open) = &mut *open.lock().unwrap() else { continue };
                let server = TcpStream::connect(&*upstream).unwrap();
                let silent = Arc::<AtomicBool>::default();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let [from, to] = [from, to].map(|stream| stream.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    let silent = silent.clone();
                    std::thread::spawn(move || pass_on(from, to, &silent));
                }
                open.push(Link { client, silent });
            }
        });
        Self::Postgres { url, relayed }
    }

    /// What `[audit] store` is set to.
    pub(crate) fn address(&self) -> String {
        match self {
            Self::Sqlite(dir) => dir.path().join("audit.db").display().to_string(),
            Self::Postgres { url, .. } => url.to_string(),
        }
    }

    fn url(&self) -> String {
        match self {
            Self::Sqlite(_) => format!("sqlite://{}?mode=rwc", self.address()),
            Self::Postgres { .. } => self.address(),
        }
    }

    pub(crate) fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(_) => execute::<SqliteConnection>(&self.url().parse().unwrap(), sql),
            Self::Postgres { .. } => execute::<PgConnection>(&self.url().parse().unwrap(), sql),
        }
    }

    /// How many rows follow from these words after `FROM`.
    pub(crate) fn count(&self, from: &str) -> i64 {
        self.texts("COUNT(*)", from)[0].parse().unwrap()
    }

    /// The text of one expression, for each row that follows from these words after `FROM`.
    pub(crate) fn texts(&self, expression: &str, from: &str) -> Vec<String> {
        let sql = AssertSqlSafe(format!("SELECT CAST({expression} AS TEXT) AS shown FROM {from}"));
        let url = self.url();
        let read = Runtime::new().unwrap().block_on(async {
            match self {
                Self::Sqlite(_) => {
                    sqlx::query_scalar(sql)
                        .fetch_all(&mut SqliteConnection::connect(&url).await?)
                        .await
                }
                Self::Postgres { .. } => {
                    sqlx::query_scalar(sql).fetch_all(&mut PgConnection::connect(&url).await?).await
                }
            }
        });
        read.unwrap()
    }

    /// Runs `sql` in a PostgreSQL session that lasts until the result is dropped.
    pub(crate) fn hold(&self, sql: &'static str) -> impl Sized {
        let runtime = Runtime::new().unwrap();
        let mut session = runtime.block_on(PgConnection::connect(&self.url())).unwrap();
        runtime.block_on(session.execute(sqlx::raw_sql(sql))).unwrap();
        (session, runtime)
    }

    /// The connections that are open now never get another answer. New ones work.
    pub(crate) fn silence_connections(&self) {
        let Self::Postgres { relayed, .. } = self else { panic!("a file has no connections") };
        for link in relayed.lock().unwrap().iter().flatten() {
            link.silent.store(true, Ordering::SeqCst);
        }
    }

    pub(crate) fn set_reachable(&self, reachable: bool) {
        match self {
            Self::Sqlite(dir) => {
                let (here, away) = (dir.path(), &*dir.path().with_extension("away"));
                if reachable { std::fs::rename(away, here) } else { std::fs::rename(here, away) }
                    .unwrap();
            }
            Self::Postgres { relayed, .. } => {
                let before =
                    std::mem::replace(&mut *relayed.lock().unwrap(), reachable.then(Vec::new));
                for link in before.iter().flatten() {
                    let _ = link.client.shutdown(Shutdown::Both);
                }
            }
        }
    }
}
