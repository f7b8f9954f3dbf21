//! A build without the feature `tls` can have no certificate.

use std::{io, path::Path};

use platform_config::{FilesRead, Findings};
use tokio::net::TcpStream;

use super::TlsOptions;
use crate::{
    HostStartupError,
    diagnostics::{Diagnostic, Location},
};

#[derive(Clone, Debug)]
pub(crate) enum Certificate {}

impl Certificate {
    pub(crate) fn read(
        _: &TlsOptions,
        _: &Path,
        at: &Location,
        _: Option<&str>,
        _: &FilesRead,
        findings: &mut Findings,
    ) -> Option<Self> {
        let lacking = Diagnostic::new("this product is built without TLS")
            .at(at.clone().key())
            .help("build it with the feature `tls` of platform-cli or platform-hosting");
        findings.fault(HostStartupError::invalid_configuration(lacking));
        None
    }

    pub(crate) async fn accept(&self, _: TcpStream) -> io::Result<TcpStream> {
        match *self {}
    }
}
