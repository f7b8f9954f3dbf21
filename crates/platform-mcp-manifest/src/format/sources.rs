//! The entries of `apis`, `servers` and `databases`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{SandboxEntry, Scalar, SharedReplyEntry};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiEntry {
    /// The URL that every path is appended to.
    pub(crate) base_url: String,
    /// Headers sent with every request. Credentials go here.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Scalar>,
    /// Query parameters sent with every request.
    #[serde(default)]
    pub(crate) query: BTreeMap<String, Scalar>,
    /// A Swagger 2.0 or OpenAPI 3 file, relative to the manifest.
    pub(crate) openapi: Option<String>,
    /// Values filled on the server, for each tool of this API that has such a parameter.
    #[serde(default)]
    pub(crate) fixed: Map<String, Value>,
    /// The certificates to trust, and one to present.
    ///
    /// Each is a PEM file, or PEM text from a variable. `ca` may hold the server's own self-signed certificate.
    /// Verification cannot be turned off.
    pub(crate) tls: Option<TlsEntry>,
    /// How to get a token for each request: the service's, or one that stands for the caller.
    ///
    /// A token is kept until shortly before it expires, or for 5 minutes if the endpoint does not say.
    ///
    /// | What happens | The call | Its outcome |
    /// |---|---|---|
    /// | The token endpoint is down, or refuses the gate's request | Is not sent. The log has the cause | `unavailable` |
    /// | The caller has no token to exchange, or the endpoint refuses theirs | Is not sent | `denied` |
    /// | The API answers 401 | Is not repeated. The next call gets a new token | `failed` |
    pub(crate) auth: Option<AuthEntry>,
    /// The labels of what results may hold, for each tool of this API that has no `reads`.
    #[serde(rename = "reads")]
    _reads: Option<Vec<String>>,
    /// The labels of where arguments may end up, for each that has no `writes`.
    #[serde(rename = "writes")]
    _writes: Option<Vec<String>>,
    /// What the model gets of the replies, for each tool of this API.
    #[serde(default)]
    pub(crate) reply: SharedReplyEntry,
}

/// Each is a PEM file, relative to the manifest, or PEM text from a variable.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsEntry {
    /// The certificates to trust, in place of the system's.
    pub(crate) ca: Option<String>,
    /// The certificate to present, followed by its intermediates.
    pub(crate) cert: Option<String>,
    /// The private key of `cert`.
    pub(crate) key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthEntry {
    /// A token for the service itself, whoever calls.
    ///
    /// `token_exchange` and `on_behalf_of` take the same keys. Entra ID wants a scope such as
    /// `api://billing/.default`, and Auth0 always needs `audience`.
    pub(crate) client_credentials: Option<GrantEntry>,
    /// A token for the caller, in exchange for the caller's own (RFC 8693).
    pub(crate) token_exchange: Option<GrantEntry>,
    /// A token for the caller, in the form that Entra ID has for an exchange. With `[oauth]`, list a scope of the
    /// gate's own API there, written `CLIENT_ID/SCOPE`.
    pub(crate) on_behalf_of: Option<GrantEntry>,
    /// Each caller's own account, which they connect in the console.
    ///
    /// For an MCP server every key may be left out. The gate then finds its authorization server, which must be the
    /// one in the pin, and registers itself there. If that takes no registrations, give `client_id`, register
    /// `http://127.0.0.1:PORT/callback` too, and run `pin --redirect-port PORT`.
    ///
    /// | What happens | The call |
    /// |---|---|
    /// | The caller has not connected, or their refresh is refused | Is not sent. They get a link, and the outcome is `account_required` |
    /// | The service answers 401 | Is sent once more if there is a new token. Then they get the link |
    /// | A refresh fails for a moment | Uses the old token if that still lasts |
    /// | The URL, the token endpoint, the issuer or `client_id` has changed | Is not sent, so no token reaches the new place. They get the link |
    pub(crate) account: Option<AccountEntry>,
}

/// For a server it may be empty: its authorization server is then discovered, and the gate registers itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AccountEntry {
    /// Where a person is sent to allow access. It may have a query.
    pub(crate) authorize_url: Option<String>,
    /// The authorization server's token endpoint.
    pub(crate) token_url: Option<String>,
    /// Where a token is ended when its owner disconnects (RFC 7009).
    pub(crate) revoke_url: Option<String>,
    /// What the gate is registered as. Its redirect URI is `public_url` followed by "/console/accounts/NAME/callback".
    pub(crate) client_id: Option<Scalar>,
    /// Its secret, such as "${file:secret}".
    pub(crate) client_secret: Option<Scalar>,
    /// Where the id and the secret go. The default is `basic`, unless metadata says otherwise.
    pub(crate) client_auth: Option<ClientAuth>,
    /// The scopes to ask for. By default none, or those that a server suggests.
    pub(crate) scopes: Option<Vec<String>>,
    /// The API's URL, for an authorization server that takes resource indicators (RFC 8707).
    pub(crate) resource: Option<String>,
    /// In place of OAuth: each person pastes a personal token.
    pub(crate) paste: Option<PasteEntry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PasteEntry {
    /// The header that carries the token. The default is "Authorization".
    pub(crate) header: Option<String>,
    /// What stands before it. The default is "Bearer " in "Authorization", and otherwise nothing.
    pub(crate) prefix: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GrantEntry {
    /// The authorization server's token endpoint.
    pub(crate) token_url: String,
    /// What the authorization server calls this service.
    pub(crate) client_id: Scalar,
    /// Its secret, such as "${file:secret}".
    pub(crate) client_secret: Scalar,
    /// Where the id and the secret go. The default is `basic`.
    pub(crate) client_auth: Option<ClientAuth>,
    /// The scopes to ask for.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
    /// What the authorization server calls the API.
    pub(crate) audience: Option<String>,
    /// The API's URL, for a server that takes resource indicators (RFC 8707).
    pub(crate) resource: Option<String>,
    /// For `token_exchange` and `on_behalf_of`: the `name` of the issuer whose tokens are exchanged.
    pub(crate) issuer: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClientAuth {
    Basic,
    Body,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServerEntry {
    /// A program that speaks MCP on its standard streams.
    pub(crate) command: Option<ServerCommandEntry>,
    /// With `command`: all that the program may reach, or `none`. Absent, it has its user's access, except to the gate.
    pub(crate) sandbox: Option<SandboxEntry>,
    /// Where a server speaks Streamable HTTP.
    pub(crate) url: Option<String>,
    /// With `url`: headers sent with every request. Credentials go here, and "{caller.subject}" and its like may.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Scalar>,
    /// With `url`: the certificates to trust, and one to present.
    pub(crate) tls: Option<TlsEntry>,
    /// With `url`: how to get a token: the service's, or one that stands for the caller.
    pub(crate) auth: Option<AuthEntry>,
    /// For a server that remembers nothing: all callers use one child or session. By default each has their own.
    #[serde(default)]
    pub(crate) shared: bool,
    /// `false` tells the server that nobody can be asked. By default its questions reach the caller.
    pub(crate) questions: Option<bool>,
    /// How long a caller's own child or session lasts with no call. The default is "10m".
    pub(crate) idle: Option<String>,
    /// How many of those there may be. Past that the longest idle one ends. The default is 32.
    #[schemars(range(min = 1, max = 10000))]
    pub(crate) max_instances: Option<usize>,
    /// The JSON file of its reviewed definitions, relative to the manifest. `platform pin` writes it.
    pub(crate) pinned: String,
    /// The labels of what results may hold, for each tool of this server that has no `reads`.
    #[serde(rename = "reads")]
    _reads: Option<Vec<String>>,
    /// The labels of where arguments may end up, for each that has no `writes`.
    #[serde(rename = "writes")]
    _writes: Option<Vec<String>>,
    /// What the model gets of the results, for each tool of this server.
    #[serde(default)]
    pub(crate) reply: SharedReplyEntry,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServerCommandEntry {
    /// A name on `PATH`, or a path relative to the manifest. No shell is involved.
    pub(crate) program: String,
    /// One element is one argument.
    #[serde(default)]
    pub(crate) args: Vec<Scalar>,
    /// The program's environment, beside `PATH` and `HOME`.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Scalar>,
    /// The working directory, relative to the manifest.
    pub(crate) dir: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatabaseEntry {
    /// `postgres://…`, or `sqlite:PATH` with a path relative to the manifest. A PostgreSQL URL is read as that of
    /// `[audit] store` is. A SQLite file is never created.
    pub(crate) url: String,
    /// How many statements may run at once. The default is 10. One caller may have three quarters of them.
    #[schemars(range(min = 1, max = 256))]
    pub(crate) max_connections: Option<usize>,
    /// The labels of what results may hold, for each tool of this database that has no `reads`.
    #[serde(rename = "reads")]
    _reads: Option<Vec<String>>,
    /// The labels of where arguments may end up, for each that has no `writes`.
    #[serde(rename = "writes")]
    _writes: Option<Vec<String>>,
    /// What the model gets of the results, for each tool of this database.
    #[serde(default)]
    pub(crate) reply: SharedReplyEntry,
}
