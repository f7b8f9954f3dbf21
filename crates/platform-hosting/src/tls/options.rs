use std::path::{Path, PathBuf};

use platform_config::{FilesRead, Protection};

use schemars::JsonSchema;
use serde::Deserialize;

/// Serves HTTPS in place of HTTP. Both files are read again at a reload.
///
/// The listener speaks TLS 1.2 and 1.3. A handshake has 10 s, and when 512 are under way a further one closes the
/// oldest.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsOptions {
    /// A PEM file of the server's certificate, followed by any intermediate ones.
    pub(super) cert: PathBuf,
    /// A PEM file of its private key, unencrypted. It may be the same file.
    pub(super) key: PathBuf,
}

impl TlsOptions {
    /// Whether or not this process serves HTTP, another may.
    pub(crate) fn protect(&self, dir: &Path, files: &FilesRead) {
        files.protect(&dir.join(&self.cert), Protection::ReadOnly);
        files.protect(&dir.join(&self.key), Protection::Secret);
    }
}
