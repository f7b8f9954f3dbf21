use platform_hosting::diagnostics::closest;
use platform_identity::{ApiKeysFile, KeyList};

use crate::{
    Cli,
    output::{Outcome, counted, for_terminal, print},
};

pub(crate) fn run(cli: &Cli, written: &str) -> Outcome {
    let config = cli.config()?;
    let keys = KeyList::of(&config)?.keys;
    let is_known = |subject: &str| keys.iter().any(|key| key.holder.subject() == subject);
    // The trail prints a caller with their issuer.
    let subject =
        written.strip_prefix("api-key:").filter(|_| !is_known(written)).unwrap_or(written);

    let mut count = 0;
    if let Some(file) = ApiKeysFile::configured(&config)? {
        let path = file.path().display();
        count = file
            .revoke(subject)
            .map_err(|error| format!("no key is revoked in {path}: {error}"))?;
        if count > 0 {
            let revoked = counted(count, "key");
            print(for_terminal(&format!(
                "Revoked {revoked} of `{subject}` in {path}. Servers that read it follow within 5 s."
            )))?;
        }
    }

    let keys = KeyList::of(&config)?.keys;
    if let Some(left) = keys.iter().find(|key| key.holder.subject() == subject && !key.is_revoked) {
        let (place, remedy) = match &left.file {
            Some(file) => (file.as_path(), "add `revoked = true` to its entry"),
            None => (cli.config_path(), "add `revoked = true` to its entry, and restart"),
        };
        return Err(format!(
            "`{subject}` has a key in {} that is not revoked; {remedy}",
            place.display()
        )
        .into());
    }
    if count == 0 && !is_known(subject) {
        let meant = closest(subject, keys.iter().map(|key| key.holder.subject()));
        let help = meant.map_or("`key list` shows them all".to_owned(), |meant| {
            format!("did you mean `{meant}`?")
        });
        return Err(format!("no key has the subject `{subject}`; {help}").into());
    }
    Ok(())
}
