//! The entries of `[[identity.api_keys]]`, and of the file of keys.

use std::{collections::BTreeMap, time::SystemTime};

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
}

pub(crate) fn add_keys(
    keys: &mut Holders,
    entries: &[ApiKeyOptions],
    at: &Location,
    report: &mut impl Report,
) {
    for (index, entry) in entries.iter().enumerate() {
        let holder = holder(entry, &at.child(index), report);
        let at = at.child(index).child("sha256");
        let mut hash = [0; 32];
        if hex::decode_to_slice(&entry.sha256, &mut hash).is_err() {
            fault(
                report,
                at,
                "`sha256` is not 64 hex digits",
                "give the hash that `key new` prints, never the key itself",
            );
        } else if keys.insert(hash, holder).is_some() {
            fault(report, at, "two entries have the same key", "give each its own, from `key new`");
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
    if expires.is_some_and(|expires| expires <= SystemTime::now()) {
        let advice = Diagnostic::new(format!("the key of `{}` has expired", entry.subject))
            .at(at.child("expires"))
            .help("replace it with one from `key new`, or remove it");
        report.report(Finding::advice("expired_key", advice));
    }
    Holder { caller, expires, is_for_console: entry.console }
}
