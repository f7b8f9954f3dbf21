use std::{collections::BTreeMap, time::SystemTime};

use platform_identity::ApiKey;
use serde_json::json;

use crate::output::{Failure, Outcome, print};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new API key, once, and its configuration entry
    New {
        /// Who will hold it, for grants and the audit trail
        subject: String,
        /// A group that its holder is in; may be repeated
        #[arg(long, value_name = "G")]
        group: Vec<String>,
        /// An attribute of its holder, such as tenant=acme; may be repeated
        #[arg(long, value_name = "K=V", value_parser = crate::caller::attribute)]
        attribute: Vec<(String, String)>,
        /// When it stops working: a date such as 2027-03-01, or an RFC 3339 time
        #[arg(long, value_name = "DATE", value_parser = in_the_future)]
        expires: Option<String>,
        /// Make it a person's key for the console, which `/mcp` refuses
        #[arg(long)]
        console: bool,
    },
}

fn in_the_future(text: &str) -> Result<String, &'static str> {
    match ApiKey::parse_expiry(text) {
        Some(moment) if moment > SystemTime::now() => Ok(text.to_owned()),
        Some(_) => Err("that has already passed"),
        None => Err("write it like 2027-03-01 or 2027-03-01T12:00:00Z"),
    }
}

/// Without control characters, a JSON string is a TOML one.
fn quoted(text: &str) -> String {
    json!(text.replace("${", "$${")).to_string()
}

pub(super) fn run(
    Command::New { subject, group, attribute, expires, console }: Command,
) -> Outcome {
    let names =
        [&subject].into_iter().chain(&group).chain(attribute.iter().map(|(_, value)| value));
    if names.into_iter().any(|name| name.is_empty() || name.contains(char::is_control)) {
        return Err(Failure::Usage(
            "the subject, a group or an attribute must be a name, with no control characters"
                .to_owned(),
        ));
    }
    let key = ApiKey::generate().map_err(|error| format!("cannot generate a key: {error}"))?;
    let subject = quoted(&subject);
    let mut more = String::new();
    if !group.is_empty() {
        more += &format!(
            "groups = [{}]\n",
            Vec::from_iter(group.iter().map(|name| quoted(name))).join(", ")
        );
    }
    if !attribute.is_empty() {
        let each = BTreeMap::from_iter(attribute)
            .into_iter()
            .map(|(name, value)| format!("{name} = {}", quoted(&value)));
        more += &format!("attributes = {{ {} }}\n", Vec::from_iter(each).join(", "));
    }
    if let Some(expires) = expires {
        more += &format!("expires = {}\n", quoted(&expires));
    }
    let mut usage = "Send it as `Authorization: Bearer KEY`.";
    if console {
        more += "console = true\n";
        usage = "Sign in to the console with it, and give it to no AI client.";
    }
    print(format_args!(
        "The key, which is not stored and cannot be shown again. {usage}\n\n\
         {}\n\n\
         Add this to the configuration, and list what the key may do:\n\n\
         [[identity.api_keys]]\nsubject = {subject}\nsha256 = \"{}\"\n{more}\n\
         [[permissions.grants]]\nissuer = \"api-key\"\nsubject = {subject}\npermissions = []",
        key.expose_secret(),
        key.sha256(),
    ))
}
