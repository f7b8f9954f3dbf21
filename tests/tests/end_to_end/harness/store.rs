//! An empty audit store of either kind, which a test can take away and bring back.

use std::{
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use reqwest::Url;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

/// The connections through a relay, or `None` while it refuses them.
type Relayed = Arc<Mutex<Option<Vec<TcpStream>>>>;

pub(crate) enum Store {
    Sqlite(TempDir),
    Postgres { url: Url, relayed: Relayed },
}

fn execute<C: Connection>(url: &str, sql: &str)
where
    for<'c> &'c mut C: sqlx::Executor<'c>,
{
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut C::connect(url).await.unwrap())
            .await
            .unwrap();
    });
}

impl Store {
    pub(crate) fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    /// A new database on the server that `PLATFORM_TEST_POSTGRES` names.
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
        execute::<PgConnection>(&server, &format!("DROP DATABASE IF EXISTS {name}"));
        execute::<PgConnection>(&server, &format!("CREATE DATABASE {name} {options}"));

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
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    std::thread::spawn(move || {
                        (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both))
                    });
                }
                open.push(client);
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

    pub(crate) fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(_) => {
                execute::<SqliteConnection>(&format!("sqlite://{}?mode=rwc", self.address()), sql)
            }
            Self::Postgres { url, .. } => execute::<PgConnection>(url.as_str(), sql),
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
                before.iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
            }
        }
    }
}
