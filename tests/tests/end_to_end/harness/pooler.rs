//! A real PgBouncer on loopback, in front of one test's database.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};

use sqlx::PgConnection;
use tempfile::TempDir;

use super::{NOBODY, Process, Store, eventually, store::execute};

pub(crate) struct Pooler {
    _process: Process,
    pub(crate) folder: TempDir,
    pub(crate) port: u16,
    pub(crate) url: String,
}

impl Pooler {
    /// Beside `settings`, it is at its defaults.
    pub(crate) fn start(store: &Store, settings: &str) -> Self {
        Self::start_in(TempDir::new().unwrap(), store, "", settings)
    }

    /// A pool of transactions with one session, in which it first runs `connect_query`.
    pub(crate) fn of_one_session(store: &Store, connect_query: &str) -> Self {
        let of_database = format!("connect_query='{}'", connect_query.replace('\'', "''"));
        let settings = "pool_mode = transaction\ndefault_pool_size = 1";
        Self::start_in(TempDir::new().unwrap(), store, &of_database, settings)
    }

    /// One that knows only `ann`, asks for her password by `method`, and has a socket in its folder.
    pub(crate) fn with_password(store: &Store, method: &str, password: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("users"), format!("\"ann\" \"{password}\"\n")).unwrap();
        let settings = format!(
            "auth_type = {method}\nauth_file = users\nunix_socket_dir = {}",
            folder.path().display()
        );
        Self::start_in(folder, store, "", &settings)
    }

    /// One that takes only connections with TLS.
    pub(crate) fn with_tls(store: &Store, key: &str, certificate: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("key"), key).unwrap();
        fs::write(folder.path().join("certificate"), certificate).unwrap();
        let settings = "client_tls_sslmode = require\nclient_tls_key_file = key\nclient_tls_cert_file = certificate";
        Self::start_in(folder, store, "", settings)
    }

    fn start_in(folder: TempDir, store: &Store, of_database: &str, settings: &str) -> Self {
        let Store::Postgres { url, .. } = store else { panic!("only PostgreSQL has a pooler") };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let database = format!(
            "host=127.0.0.1 port={} dbname={} user={} {} {of_database}",
            url.port().unwrap(),
            url.path().trim_start_matches('/'),
            url.username(),
            url.password().map(|password| format!("password={password}")).unwrap_or_default(),
        );
        let configuration = format!(
            "[databases]\naudit = {database}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\n{settings}\n"
        );
        fs::write(folder.path().join("pgbouncer.ini"), configuration).unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let mut command = Command::new("pgbouncer");
        command.arg("pgbouncer.ini").current_dir(&folder);
        // It refuses to run as root.
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        let process = Process::start(command);
        eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self {
            _process: process,
            folder,
            port,
            url: format!("postgres://anyone@127.0.0.1:{port}/audit"),
        }
    }

    /// As another client of the pool.
    pub(crate) fn execute(&self, sql: &str) {
        let options: sqlx::postgres::PgConnectOptions = self.url.parse().unwrap();
        execute::<PgConnection>(&options.extra_float_digits(None), sql);
    }
}
