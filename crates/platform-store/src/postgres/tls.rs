//! TLS to the server, as `sslmode` asks for it.

use std::{
    error,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use super::{Error, wire::Stream};

/// The protocol's `SSLRequest`: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

type Unusable = Box<dyn error::Error + Send + Sync>;

/// The values of `sslmode`, from the weakest on.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    pub(super) fn named(name: &str) -> Option<Self> {
        // `allow` differs only in which of the two is tried first.
        if name.eq_ignore_ascii_case("allow") {
            return Some(Self::Prefer);
        }
        let all = [Self::Disable, Self::Prefer, Self::Require, Self::VerifyCa, Self::VerifyFull];
        all.into_iter().find(|mode| name.eq_ignore_ascii_case(mode.name()))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Disable => "disable",
            Self::Prefer => "prefer",
            Self::Require => "require",
            Self::VerifyCa => "verify-ca",
            Self::VerifyFull => "verify-full",
        }
    }
}

pub(super) struct Tls {
    pub(super) mode: Mode,
    /// The only ones to trust. Without it, those of the system are.
    pub(super) authorities: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

impl Tls {
    pub(super) fn is_required(&self) -> bool {
        self.mode >= Mode::Require
    }

    pub(super) async fn negotiate(
        &self,
        mut stream: TcpStream,
        host: &str,
    ) -> Result<Box<dyn Stream>, Error> {
        if self.mode == Mode::Disable {
            return Ok(Box::new(stream));
        }
        stream.write_all(&SSL_REQUEST).await?;
        match stream.read_u8().await? {
            b'S' => {}
            b'N' if self.is_required() => {
                return Err(Error::Settings("the server does not support TLS".to_owned()));
            }
            b'N' => return Ok(Box::new(stream)),
            _ => return Err(Error::unexpected()),
        }
        let config = config(self).map_err(|why| Error::Settings(why.to_string()))?;
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::Settings("the host has no name that TLS can check".to_owned()))?;
        Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, stream).await?))
    }
}

fn config(tls: &Tls) -> Result<ClientConfig, Unusable> {
    let mut roots = RootCertStore::empty();
    if let Some(file) = &tls.authorities {
        for authority in certificates(file)? {
            roots.add(authority)?;
        }
    } else if tls.mode >= Mode::VerifyCa {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let provider = aws_lc_rs::default_provider();
    let verifier =
        Verifier { roots, mode: tls.mode, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match (&tls.certificate, &tls.key) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|error| format!("cannot read the key {}: {error}", key.display()))?;
            Ok(builder.with_client_auth_cert(certificates(certificate)?, key)?)
        }
        _ => Err("`sslcert` and `sslkey` must be given together".into()),
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Unusable> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    match all {
        Ok(all) if all.is_empty() => {
            Err(format!("{} has no certificate in PEM", file.display()).into())
        }
        Ok(all) => Ok(all),
        Err(error) => {
            Err(format!("cannot read the certificates {}: {error}", file.display()).into())
        }
    }
}

/// That of rustls cannot check less than all, as the weaker modes do.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    mode: Mode,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode < Mode::VerifyCa {
            return Ok(ServerCertVerified::assertion());
        }
        let own = ParsedCertificate::try_from(own)?;
        verify_server_cert_signed_by_trust_anchor(
            &own,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.mode == Mode::VerifyFull {
            verify_server_name(&own, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
