use platform_identity::ApiKey;
use serde_json::json;

use crate::output::{Failure, Outcome, print};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new API key, once, and its configuration entry
    New {
        /// Who will hold it, for grants and the audit trail
        subject: String,
    },
}

pub(super) fn run(Command::New { subject }: Command) -> Outcome {
    if subject.is_empty() || subject.contains(char::is_control) {
        return Err(Failure::Usage(
            "the subject must be a name, with no control characters".to_owned(),
        ));
    }
    let key = ApiKey::generate().map_err(|error| format!("cannot generate a key: {error}"))?;
    // Without control characters, a JSON string is a TOML one.
    let subject = json!(subject.replace("${", "$${"));
    print(format_args!(
        "The key, which is not stored and cannot be shown again. Send it as `Authorization: Bearer KEY`.\n\n\
         {}\n\n\
         Add this to the configuration, and list what the key may do:\n\n\
         [[identity.api_keys]]\nsubject = {subject}\nsha256 = \"{}\"\n\n\
         [[permissions.grants]]\nissuer = \"api-key\"\nsubject = {subject}\npermissions = []",
        key.expose_secret(),
        key.sha256(),
    ))
}
