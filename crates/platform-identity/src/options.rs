//! The `[identity]` section.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::key_options::ApiKeyOptions;

/// Who may call over HTTP. With any entry here, nobody is anonymous.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IdentityOptions {
    /// API keys, as `key new` prints them. A client sends one as `Authorization: Bearer KEY`.
    ///
    /// Only the hash is kept. It is a fast one, so use generated keys and never chosen ones. To rotate a key, add a
    /// second entry with the same subject, and later remove the first.
    #[serde(default)]
    pub(crate) api_keys: Vec<ApiKeyOptions>,
    /// A TOML file of further `[[api_keys]]`. A change to it counts within 5 s, with no restart. A faulty entry is
    /// then dropped, and a file that is missing or unreadable for 5 s has no keys. At startup each of those is a
    /// fault.
    pub(crate) api_keys_file: Option<PathBuf>,
    /// Identity providers whose access tokens are accepted.
    ///
    /// - A token must be a JWT that is signed with RS, PS, ES256, ES384 or EdDSA. It needs `iss`, `exp` and the
    ///   audience. Clocks may differ by 5 s.
    /// - Opaque tokens, tokens that are bound to a key, and those marked as ID or logout tokens are refused. An ID
    ///   token need have no such mark, so where `audience` is a client's id, name a `scope` in each grant.
    /// - Scopes come from `scope` or `scp`. Groups and scopes are read on every request. A token is not checked for
    ///   revocation.
    /// - The provider's keys are fetched at the start, every 5 minutes, and when a token names an unknown one.
    ///   While the provider is down, the last keys stay in use.
    /// - The reason for a 401 is in the audit trail and in the log.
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
    /// The claim that lists the caller's groups. The default is "groups". "realm_access.roles" names a nested
    /// claim.
    pub(crate) groups_claim: Option<String>,
    /// For each `{caller.NAME}`, the claim that holds it, such as `tenant = "org_id"`. Use only claims that a
    /// person cannot edit.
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
