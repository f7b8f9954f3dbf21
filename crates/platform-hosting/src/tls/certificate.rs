//! Reads and checks a certificate and its key, and shakes hands with them.

use std::{
    io,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use humantime::format_rfc3339_seconds;
use platform_config::{FilesRead, Findings};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use x509_cert::der::Decode;

use super::TlsOptions;
use crate::{
    Finding, HostStartupError,
    diagnostics::{Diagnostic, Location, Outline, Source},
};

const MAX_MIB: u64 = 1;
/// A warning is given once less is left than this, and than a tenth of the certificate's life.
const SOON: Duration = Duration::from_secs(14 * 24 * 60 * 60);
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
/// The first byte of every handshake.
const HANDSHAKE: u8 = 22;
const USE_HTTPS: &[u8] =
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\ncontent-length: 43\r\n\
    connection: close\r\n\r\nThis port serves TLS. Begin with https://.\n";

/// Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Certificate(Arc<ServerConfig>);

/// One of the two files.
struct PemFile {
    /// What messages call it.
    name: String,
    text: String,
    at: Location,
}

impl Certificate {
    /// Paths are relative to `dir`. Clients are to know the host by `public_host`. `None` is reported.
    pub(crate) fn read(
        options: &TlsOptions,
        dir: &Path,
        at: &Location,
        public_host: Option<&str>,
        files: &FilesRead,
        findings: &mut Findings,
    ) -> Option<Self> {
        let cert = reported(PemFile::read(dir, &options.cert, at.child("cert"), files), findings);
        let key = reported(PemFile::read(dir, &options.key, at.child("key"), files), findings);
        let (cert, key) = (cert?, key?);
        let chain = reported(cert.chain(), findings)?;
        let ending = reported(cert.check_dates(&chain), findings)?;
        let other_name = public_host.and_then(|host| cert.doubt_about_name(&chain[0], host));
        for warning in ending.into_iter().chain(other_name) {
            findings.report(warning);
        }
        reported(Self::of(chain, &cert, &key), findings)
    }

    fn of(
        chain: Vec<CertificateDer<'static>>,
        cert: &PemFile,
        key: &PemFile,
    ) -> Result<Self, Diagnostic> {
        let private = PrivateKeyDer::from_pem_slice(key.text.as_bytes()).map_err(|_| {
            key.problem("has no private key in PEM form, or it is encrypted")
                .help("give the unencrypted key; `openssl pkey -in FILE` prints it")
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider has suites for the default versions");
        let built = builder.with_no_client_auth().with_single_cert(chain, private);
        let mut configuration = built.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => key
                .problem(&format!("is not the key of the first certificate in {}", cert.name))
                .help("give the two files that were made together, with the server's own certificate first"),
            rustls::Error::InvalidCertificate(_) => cert.malformed(),
            _ => key
                .problem("has a key that is malformed, or of a kind that is not supported")
                .help("use ECDSA, Ed25519, or RSA of 2048 bits or more"),
        })?;
        configuration.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(Arc::new(configuration)))
    }

    /// It has no limit of time.
    pub(crate) async fn accept(&self, mut stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let mut start = [0; 4096];
        if stream.peek(&mut start[..1]).await? == 1 && start[0] != HANDSHAKE {
            // A socket that is closed with bytes unread is reset, and the answer may be lost.
            let _ = stream.read(&mut start).await?;
            stream.write_all(USE_HTTPS).await?;
            return Err(io::Error::other("the client does not speak TLS"));
        }
        TlsAcceptor::from(self.0.clone()).accept(stream).await
    }
}

fn reported<T>(result: Result<T, Diagnostic>, findings: &mut Findings) -> Option<T> {
    result
        .map_err(|problem| findings.fault(HostStartupError::custom("invalid_tls", None, problem)))
        .ok()
}

impl PemFile {
    fn read(
        dir: &Path,
        written: &Path,
        at: Location,
        files: &FilesRead,
    ) -> Result<Self, Diagnostic> {
        // What is no path must not be quoted as one, since it may be the key.
        let text = written.to_string_lossy();
        let is_base64 =
            text.len() >= 64 && !text.contains(['.', '-', '_']) && !text.starts_with('/');
        if text.contains("-----") || text.contains('\n') || is_base64 {
            at.conceal();
            let misplaced = Diagnostic::new(format!("`{}` is not the path of a file", at.path()));
            return Err(misplaced
                .at(at)
                .help("give the path alone, with no `${file:…}` around it"));
        }
        let path = dir.join(written);
        files.note(&path);
        let name = path.display().to_string();
        match Source::read(&path, MAX_MIB, |_| Outline::default()) {
            Ok(source) => Ok(Self { name, text: source.text().to_owned(), at }),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(Diagnostic::new(format!("{name} is not in PEM form"))
                    .at(at)
                    .help("convert DER with `openssl x509` or `openssl pkey`, and PKCS #12 with `openssl pkcs12`"))
            }
            Err(error) => Err(Diagnostic::new(format!("cannot read {name}: {error}"))
                .at(at)
                .help("give a PEM file that this user may read, relative to this file")),
        }
    }

    fn problem(&self, what: &str) -> Diagnostic {
        Diagnostic::new(format!("{} {what}", self.name)).at(self.at.clone())
    }

    fn malformed(&self) -> Diagnostic {
        self.problem("has a certificate that is malformed, or older than X.509 version 3")
            .help("have it issued again, with a `subjectAltName`")
    }

    /// There is at least one.
    fn chain(&self) -> Result<Vec<CertificateDer<'static>>, Diagnostic> {
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(self.text.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| {
            self.problem("has no certificate in PEM form, or one that breaks off")
                .help("give the server's certificate, followed by any intermediate ones")
        })?;
        // The parser skips one that was appended to a file with no final line break.
        if self.text.matches(BEGIN).count() > chain.len() {
            return Err(self
                .problem("has a certificate that does not begin on a line of its own")
                .help(format!("put a line break before each `{BEGIN}`")));
        }
        Ok(chain)
    }

    /// It gives a warning for each certificate that is about to expire.
    fn check_dates(&self, chain: &[CertificateDer<'_>]) -> Result<Vec<Finding>, Diagnostic> {
        let parse = |der: &CertificateDer<'_>| x509_cert::Certificate::from_der(der);
        let own = parse(&chain[0]).map_err(|_| self.malformed())?;
        let mut warnings = Vec::from_iter(self.check_validity(&own, "a certificate")?);
        // Clients are less strict than this parser about an old authority's certificate.
        for further in chain[1..].iter().flat_map(parse) {
            warnings.extend(self.check_validity(&further, "an intermediate certificate")?);
        }
        Ok(warnings)
    }

    fn check_validity(
        &self,
        parsed: &x509_cert::Certificate,
        called: &str,
    ) -> Result<Option<Finding>, Diagnostic> {
        let validity = parsed.tbs_certificate().validity();
        let from = validity.not_before.to_system_time();
        let until = validity.not_after.to_system_time();
        let now = SystemTime::now();
        let dated = |what: &str, time| {
            self.problem(&format!("has {called} that {what} {}", format_rfc3339_seconds(time)))
        };
        if now < from {
            return Err(dated("is not valid before", from).help("check this machine's clock"));
        }
        let Ok(left) = until.duration_since(now) else {
            return Err(dated("expired at", until).help("renew it"));
        };
        if left >= SOON.min(until.duration_since(from).unwrap_or_default() / 10) {
            return Ok(None);
        }
        Ok(Some(Finding::warning(
            "expiring_certificate",
            dated("expires at", until).help("renew it, and reload"),
        )))
    }

    fn doubt_about_name(&self, own: &CertificateDer<'_>, host: &str) -> Option<Finding> {
        let name = ServerName::try_from(host.trim_matches(['[', ']'])).ok()?;
        rustls::client::verify_server_name(&ParsedCertificate::try_from(own).ok()?, &name).err()?;
        let doubt = self
            .problem(&format!(
                "has a certificate that is not for `{host}`, the host of `public_url`"
            ))
            .help("add that name to its `subjectAltName`, unless clients only reach a proxy");
        Some(Finding::warning("doubtful_public_url", doubt))
    }
}
