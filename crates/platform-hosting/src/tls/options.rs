use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// Serves HTTPS in place of HTTP. Both files are read again at a reload.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub(crate) struct TlsOptions {
    /// A PEM file of the server's certificate, followed by any intermediate ones.
    pub(super) cert: PathBuf,
    /// A PEM file of its private key, unencrypted. It may be the same file.
    pub(super) key: PathBuf,
}
