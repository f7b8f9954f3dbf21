//! The entries of `[[identity.api_keys]]`, and of the file of keys.

use std::collections::{BTreeMap, HashSet};

use platform_hosting::{
    Finding, Principal,
    diagnostics::{Diagnostic, Location},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    ApiKey,
    api_key::{Holder, Holders},
    mistakes::{Report, check_attributes, fault},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiKeyOptions {
    /// Who holds the key, for grants and the audit trail.
    #[schemars(length(min = 1))]
    subject: String,
    /// The SHA-256 of the key's text, in hex.
    sha256: String,
    /// The groups that its holder is in.
    #[serde(default)]
    groups: Vec<String>,
    /// What `{caller.NAME}` stands for, by name.
    #[serde(default)]
    attributes: BTreeMap<String, String>,
    /// When it stops working: at the start of a day in UTC, such as "2027-03-01", or at an RFC 3339 time.
    expires: Option<String>,
    /// Makes it a person's key for the console, which `/mcp` refuses.
    #[serde(default)]
    console: bool,
    /// The key is refused, and its record names this subject. `key revoke` writes it.
    #[serde(default)]
    revoked: bool,
}

/// A faulty entry is reported, and gives no key. Nor does a key that has two entries.
pub(crate) fn add_keys<'e>(
    keys: &mut Holders,
    entries: impl IntoIterator<Item = (&'e ApiKeyOptions, Location)>,
    report: &mut impl Report,
) {
    let mut seen = HashSet::new();
    for (entry, at) in entries {
        let mut found = Vec::new();
        let holder = holder(entry, &at, &mut found);
        let mut hash = [0; 32];
        if hex::decode_to_slice(&entry.sha256, &mut hash).is_err() {
            let help = "give the hash that `key new` prints, never the key itself";
            fault(&mut found, at.child("sha256"), "`sha256` is not 64 hex digits", help);
        } else if !seen.insert(hash) || keys.contains_key(&hash) {
            keys.remove(&hash);
            fault(
                &mut found,
                at.child("sha256"),
                "two entries have the same key",
                "give each its own, from `key new`",
            );
        }
        if found.is_empty() {
            if holder.has_expired() && !holder.is_revoked {
                let expired =
                    Diagnostic::new(format!("the key of `{}` has expired", entry.subject))
                        .at(at.child("expires"))
                        .help("replace it with one from `key new`, or remove it");
                report.report(Finding::advice("expired_key", expired));
            }
            keys.insert(hash, holder);
        }
        for fault in found {
            report.fault(fault);
        }
    }
}

fn holder(entry: &ApiKeyOptions, at: &Location, report: &mut impl Report) -> Holder {
    let mut caller = Principal::new(Principal::API_KEY, &entry.subject).with_groups(&entry.groups);
    check_attributes(&entry.attributes, &at.child("attributes"), report);
    for (name, value) in &entry.attributes {
        caller = caller.with_attribute(name, value);
    }
    let expires = entry.expires.as_deref().and_then(ApiKey::parse_expiry);
    if entry.expires.is_some() && expires.is_none() {
        let help = "write it like \"2027-03-01\" or \"2027-03-01T12:00:00Z\"";
        fault(
            report,
            at.child("expires"),
            "`expires` is neither a date nor a time with its offset",
            help,
        );
    }
    Holder { caller, expires, is_for_console: entry.console, is_revoked: entry.revoked }
}
