use std::{collections::BTreeMap, path::PathBuf, time::SystemTime};

use platform_identity::{ApiKey, ApiKeysFile};
use serde_json::json;

use crate::{
    Cli,
    output::{Failure, Format, Outcome, print},
};

#[derive(clap::Args)]
pub(crate) struct Holder {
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

impl Holder {
    fn check(&self) -> Outcome {
        let values = self.attribute.iter().map(|(_, value)| value);
        let mut names = [&self.subject].into_iter().chain(&self.group).chain(values);
        if names.any(|name| name.is_empty() || name.contains(char::is_control)) {
            return Err(Failure::Usage(
                "the subject, a group or an attribute must be a name, with no control characters"
                    .to_owned(),
            ));
        }
        Ok(())
    }

    fn attributes(&self) -> BTreeMap<String, String> {
        self.attribute.iter().cloned().collect()
    }

    /// As TOML, under the heading of this table.
    fn entry(&self, table: &str, key: &ApiKey) -> String {
        let mut entry = format!(
            "[[{table}]]\nsubject = {}\nsha256 = \"{}\"\n",
            quoted(&self.subject),
            key.sha256()
        );
        if !self.group.is_empty() {
            let each = Vec::from_iter(self.group.iter().map(|name| quoted(name)));
            entry += &format!("groups = [{}]\n", each.join(", "));
        }
        if !self.attribute.is_empty() {
            let each = self.attributes().into_iter();
            let each = each.map(|(name, value)| format!("{name} = {}", quoted(&value)));
            entry += &format!("attributes = {{ {} }}\n", Vec::from_iter(each).join(", "));
        }
        if let Some(expires) = &self.expires {
            entry += &format!("expires = {}\n", quoted(expires));
        }
        if self.console {
            entry += "console = true\n";
        }
        entry
    }
}

pub(crate) fn run(
    cli: &Cli,
    holder: &Holder,
    append: Option<Option<PathBuf>>,
    format: Format,
) -> Outcome {
    holder.check()?;
    let file = match append {
        Some(Some(path)) => Some(ApiKeysFile::new(path)),
        Some(None) => Some(configured_file(cli)?),
        None => None,
    };
    let key = ApiKey::generate().map_err(|error| format!("cannot generate a key: {error}"))?;
    if let Some(file) = &file {
        file.append(&holder.entry("api_keys", &key))
            .map_err(|error| format!("no key is added to {}: {error}", file.path().display()))?;
    }
    match format {
        Format::Text => print_text(holder, &key, file.as_ref()),
        Format::Json => print(json!({
            "key": key.expose_secret(),
            "subject": holder.subject,
            "sha256": key.sha256(),
            "groups": holder.group,
            "attributes": holder.attributes(),
            "expires": holder.expires,
            "console": holder.console,
            "file": file.map(|file| file.path().display().to_string()),
        })),
    }
}

fn configured_file(cli: &Cli) -> Result<ApiKeysFile, Failure> {
    ApiKeysFile::configured(&cli.config()?)?.ok_or_else(|| {
        let remedy =
            "write `api_keys_file = \"keys.toml\"` under `[identity]`, or give `--append FILE`";
        format!("the configuration names no file of keys; {remedy}").into()
    })
}

fn print_text(holder: &Holder, key: &ApiKey, file: Option<&ApiKeysFile>) -> Outcome {
    let usage = if holder.console {
        "Sign in to the console with it, and give it to no AI client."
    } else {
        "Send it as `Authorization: Bearer KEY`."
    };
    let next = match file {
        Some(file) => format!(
            "Its entry is in {}. Unless a grant covers it already, add one to the configuration:\n",
            file.path().display()
        ),
        None => format!(
            "Add this to the configuration, and list what the key may do:\n\n{}",
            holder.entry("identity.api_keys", key)
        ),
    };
    print(format_args!(
        "The key, which is not stored and cannot be shown again. {usage}\n\n{}\n\n{next}\n\
         [[permissions.grants]]\nissuer = \"api-key\"\nsubject = {}\npermissions = []",
        key.expose_secret(),
        quoted(&holder.subject),
    ))
}
