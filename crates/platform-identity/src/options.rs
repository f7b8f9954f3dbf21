//! The `[identity]` section.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::key_options::ApiKeyOptions;

/// Who may call over HTTP. With any entry here, nobody is anonymous.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IdentityOptions {
    /// Each is written under its own `[[identity.api_keys]]` heading, as `key new` prints it.
    #[serde(default)]
    pub(crate) api_keys: Vec<ApiKeyOptions>,
    /// A TOML file of further `[[api_keys]]`. A change to it counts within 5 s, with no restart.
    pub(crate) api_keys_file: Option<PathBuf>,
    /// OAuth authorization servers, each under its own `[[identity.issuers]]` heading.
    #[serde(default)]
    pub(crate) issuers: Vec<IssuerOptions>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IssuerOptions {
    /// What grants and the audit trail call this issuer.
    #[schemars(length(min = 1))]
    pub(crate) name: String,
    /// The `iss` of its tokens, exactly.
    pub(crate) url: String,
    /// Where its keys are. By default they are discovered from `url`.
    pub(crate) jwks_url: Option<String>,
    /// A PEM file of the certificates to trust when keys are fetched, in place of the system's.
    pub(crate) ca: Option<PathBuf>,
    /// What a token's audience must hold: one text, or any of a list. The default is `public_url`
    /// followed by `/mcp`.
    #[serde(default)]
    #[schemars(schema_with = "Audience::schema")]
    pub(crate) audience: Option<Audience>,
    /// The claim that holds the audience. The default is "aud".
    #[schemars(length(min = 1))]
    pub(crate) audience_claim: Option<String>,
    /// The scopes that clients are told to ask for. By default, those that this issuer's grants name.
    pub(crate) scopes: Option<Vec<String>>,
    /// The claim that names the caller. The default is "sub".
    pub(crate) subject_claim: Option<String>,
    /// The claim that lists the caller's groups. The default is "groups".
    pub(crate) groups_claim: Option<String>,
    /// For each `{caller.NAME}`, the claim that holds it, such as `tenant = "org_id"`.
    #[serde(default)]
    pub(crate) attributes: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Audience {
    One(String),
    Any(Vec<String>),
}

impl Audience {
    /// Not the derived `anyOf`, of which a fault could only say that nothing fits.
    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array", "null"], "items": { "type": "string" } })
    }
}
