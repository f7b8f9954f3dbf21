//! What a program may reach, as its operator lists it.

use std::{fmt, path::PathBuf, str::FromStr};

use http::uri::Authority;

/// All that a program has, beside the system's programs and libraries, its own installation, and a
/// private home and temporary folder.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sandbox {
    /// Files and folders that it may read and run.
    pub read: Vec<PathBuf>,
    /// Those that it may also change, and the Unix sockets that it may connect to.
    pub write: Vec<PathBuf>,
    /// Whom it may talk to.
    pub network: Network,
}

/// Whom a program in a [`Sandbox`] may talk to.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Network {
    /// Nobody, not even on this machine.
    #[default]
    None,
    /// These alone, through a proxy that its variables name.
    Hosts(Vec<Host>),
    /// Anybody, over TCP and UDP.
    Any,
}

/// A name or an address, with a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// In lower case. An IPv6 address has its brackets.
    name: String,
    port: u16,
}

/// Why a text is no [`Host`].
#[derive(Debug, thiserror::Error)]
#[error("it is not a host with a port")]
pub struct InvalidHost;

impl FromStr for Host {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
        if text.len() > 300 || !text.chars().all(is_plain) {
            return Err(InvalidHost);
        }
        let authority = Authority::from_str(text).map_err(|_| InvalidHost)?;
        match (authority.host(), authority.port_u16()) {
            ("", _) | (_, None | Some(0)) => Err(InvalidHost),
            (name, Some(port)) => Ok(Self { name: name.to_ascii_lowercase(), port }),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_needs_a_port_and_has_nothing_else() {
        for (text, read) in
            [("API.example.com:443", "api.example.com:443"), ("[::1]:80", "[::1]:80")]
        {
            assert_eq!(text.parse::<Host>().unwrap().to_string(), read);
        }
        for text in
            ["a.example", "https://a.example:443", "*.a.example:443", "u@a.example:1", ":1", "a:0"]
        {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }
}
