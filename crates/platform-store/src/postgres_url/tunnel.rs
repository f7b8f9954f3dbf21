//! TLS to a server that only the authorities of one file may vouch for.
//!
//! The driver always trusts the system's authorities too, and takes no stream from outside. So the
//! TLS is ours, and the driver speaks plain text to it through a socket that no other process can use.

use std::{error::Error, path::Path, process, sync::Arc};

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
use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UnixListener, UnixStream},
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use uuid::Uuid;

/// The protocol's `SSLRequest`: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

type Unusable = Box<dyn Error + Send + Sync>;

pub(crate) struct Files<'a> {
    pub(crate) authorities: &'a Path,
    pub(crate) certificate: Option<&'a Path>,
    pub(crate) key: Option<&'a Path>,
}

pub(crate) async fn connect(
    options: PgConnectOptions,
    files: Files<'_>,
) -> Result<PgConnection, sqlx::Error> {
    let checks_name = matches!(options.get_ssl_mode(), PgSslMode::VerifyFull);
    let config = config(&files, checks_name).map_err(sqlx::Error::Tls)?;
    let server = handshake(&options, config).await?;

    // An abstract socket needs no folder that can be written.
    let name = format!("platform-{}", Uuid::new_v4().simple());
    let is_abstract = cfg!(target_os = "linux");
    let folder =
        if is_abstract { format!("\0{name}").into() } else { Path::new("/tmp").join(name) };
    if !is_abstract {
        std::fs::create_dir(&folder)?;
    }
    let listener = UnixListener::bind(folder.join(format!(".s.PGSQL.{}", options.get_port())))?;
    let relaying = async {
        let driver = accept_own(&listener).await;
        if !is_abstract {
            std::fs::remove_dir_all(&folder)?;
        }
        tokio::spawn(relay(driver?, server));
        Ok(())
    };
    let options = options.socket(&folder).ssl_mode(PgSslMode::Disable);
    let (connection, ()) = tokio::try_join!(options.connect(), relaying)?;
    Ok(connection)
}

fn config(files: &Files<'_>, checks_name: bool) -> Result<ClientConfig, Unusable> {
    let mut roots = RootCertStore::empty();
    for authority in certificates(files.authorities)? {
        roots.add(authority)?;
    }
    let provider = aws_lc_rs::default_provider();
    let verifier =
        Verifier { roots, checks_name, algorithms: provider.signature_verification_algorithms };
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match (files.certificate, files.key) {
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

async fn handshake(
    options: &PgConnectOptions,
    config: ClientConfig,
) -> Result<TlsStream<TcpStream>, sqlx::Error> {
    let host = options.get_host().trim_matches(['[', ']']);
    let name =
        ServerName::try_from(host.to_owned()).map_err(|error| sqlx::Error::Tls(error.into()))?;
    let mut stream = TcpStream::connect((host, options.get_port())).await?;
    stream.set_nodelay(true)?;
    stream.write_all(&SSL_REQUEST).await?;
    if stream.read_u8().await? != b'S' {
        return Err(sqlx::Error::Tls("server does not support TLS".into()));
    }
    Ok(TlsConnector::from(Arc::new(config)).connect(name, stream).await?)
}

/// Another process would get a connection that our certificate has opened.
async fn accept_own(listener: &UnixListener) -> io::Result<UnixStream> {
    loop {
        let (stream, _) = listener.accept().await?;
        if stream.peer_cred()?.pid().map(i32::cast_unsigned) == Some(process::id()) {
            return Ok(stream);
        }
    }
}

/// Ends when either side does, and so closes the other.
async fn relay(mut driver: UnixStream, server: TlsStream<TcpStream>) {
    let (mut from_driver, mut to_driver) = driver.split();
    let (mut from_server, mut to_server) = io::split(server);
    tokio::select! {
        _ = io::copy(&mut from_driver, &mut to_server) => {}
        _ = io::copy(&mut from_server, &mut to_driver) => {}
    }
}

/// That of rustls cannot leave the name out, as `verify-ca` does.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    checks_name: bool,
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
        let own = ParsedCertificate::try_from(own)?;
        verify_server_cert_signed_by_trust_anchor(
            &own,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        )?;
        if self.checks_name {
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
