//! `[host] tls`: the certificate that the listener presents.

#[cfg(feature = "tls")]
mod certificate;
#[cfg(not(feature = "tls"))]
#[path = "absent.rs"]
mod certificate;
mod options;

pub(crate) use certificate::Certificate;
pub(crate) use options::TlsOptions;
