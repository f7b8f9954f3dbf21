//! Where to connect and as whom, with libpq's variables and defaults for what a URL leaves out.

use std::path::{Path, PathBuf};

use tokio::net::TcpStream;

use super::{Error, passwords, tls::Tls, wire::Stream};

const DEFAULT_PORT: &str = "5432";
/// Where builds of libpq look for a server's socket.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/private/tmp", "/tmp"];
/// Variables that libpq turns into settings of the session.
const SESSION_VARIABLES: [(&str, &str); 2] = [("PGTZ", "timezone"), ("PGDATESTYLE", "datestyle")];

pub(super) struct Destination {
    /// A name, an address, or the folder of a socket.
    pub(super) host: String,
    /// To connect to in place of `host`, which a certificate must still name.
    address: Option<String>,
    pub(super) port: String,
    pub(super) user: String,
    pub(super) database: String,
    pub(super) password: Option<String>,
    /// Where that was found, if in a file.
    pub(super) password_file: Option<PathBuf>,
    settings: Vec<(&'static str, String)>,
}

impl Destination {
    /// `key` reads the URL, and `variable` the environment.
    pub(super) fn new(
        key: impl Fn(&str) -> Option<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let setting = |name: &str, variable_name: &str| {
            key(name).or_else(|| variable(variable_name)).filter(|value| !value.is_empty())
        };
        let address = setting("hostaddr", "PGHOSTADDR");
        let port = setting("port", "PGPORT").unwrap_or(DEFAULT_PORT.to_owned());
        let host = setting("host", "PGHOST").or(address.clone());
        let host = host.unwrap_or_else(|| default_host(&port));
        let user = setting("user", "PGUSER").or_else(|| whoami::username().ok());
        let user = user.unwrap_or_default();
        let database = setting("dbname", "PGDATABASE").unwrap_or(user.clone());

        let mut password_file = None;
        let password = setting("password", "PGPASSWORD").or_else(|| {
            let in_home = || Some(Path::new(&variable("HOME")?).join(".pgpass"));
            let file = variable("PGPASSFILE").map(PathBuf::from).or_else(in_home)?;
            let host = if SOCKET_FOLDERS.contains(&&*host) { "localhost" } else { &host };
            let found = passwords::look_up(&file, [host, &port, &database, &user])?;
            password_file = Some(file);
            Some(found)
        });

        let mut settings = Vec::new();
        for (name, variable_name) in [("application_name", "PGAPPNAME"), ("options", "PGOPTIONS")] {
            settings.extend(setting(name, variable_name).map(|value| (name, value)));
        }
        for (variable_name, name) in SESSION_VARIABLES {
            let value = variable(variable_name);
            let value = value.filter(|value| !value.eq_ignore_ascii_case("default"));
            settings.extend(value.map(|value| (name, value)));
        }
        Self { host, address, port, user, database, password, password_file, settings }
    }

    /// All else, such as the time zone, is left to the database and the role.
    pub(super) fn startup_parameters(&self) -> Vec<(&str, &str)> {
        let mut all =
            vec![("user", &*self.user), ("database", &self.database), ("client_encoding", "UTF8")];
        all.extend(self.settings.iter().map(|(name, value)| (*name, value.as_str())));
        all
    }

    pub(super) async fn connect(&self, tls: &Tls) -> Result<Box<dyn Stream>, Error> {
        #[cfg(unix)]
        if self.address.is_none() && self.host.starts_with('/') {
            if tls.is_required() {
                let remedy = "a Unix socket has no TLS; write `sslmode=disable`";
                return Err(Error::Settings(remedy.to_owned()));
            }
            let socket = socket_in(&self.host, &self.port);
            return Ok(Box::new(tokio::net::UnixStream::connect(socket).await?));
        }
        let port: u16 =
            self.port.parse().map_err(|_| Error::Settings("PGPORT is not a port".to_owned()))?;
        let stream =
            TcpStream::connect((self.address.as_deref().unwrap_or(&self.host), port)).await?;
        stream.set_nodelay(true)?;
        tls.negotiate(stream, &self.host).await
    }
}

fn socket_in(folder: &str, port: &str) -> PathBuf {
    Path::new(folder).join(format!(".s.PGSQL.{port}"))
}

fn default_host(port: &str) -> String {
    let folder = SOCKET_FOLDERS.into_iter().find(|folder| socket_in(folder, port).exists());
    folder.unwrap_or("localhost").to_owned()
}
