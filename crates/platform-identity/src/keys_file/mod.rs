//! `[identity] api_keys_file`: keys that come and go while the server runs.

mod follow;
mod revoke;

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

use platform_hosting::{
    Config, HostStartupError, StartupFailure,
    diagnostics::{Decoder, Outline, Source},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    api_key::Holders,
    key_options::{ApiKeyOptions, add_keys},
    mistakes::Report,
    options::IdentityOptions,
};
pub(crate) use follow::Follower;

const MAX_MIB: u64 = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Contents {
    /// Each is written under its own `[[api_keys]]` heading.
    #[serde(default)]
    api_keys: Vec<Value>,
}

/// A TOML file of `[[api_keys]]`, which a running server follows.
#[derive(Clone, Debug)]
pub struct ApiKeysFile {
    path: PathBuf,
}

impl ApiKeysFile {
    /// The one at this path, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The one that `[identity] api_keys_file` names, if any.
    pub fn configured(config: &Config) -> Result<Option<Self>, StartupFailure> {
        let config = config.clone().without("identity", "api_keys").without("identity", "issuers");
        let section = config.section::<IdentityOptions>("identity")?;
        Ok(section.api_keys_file.as_ref().map(|path| Self::new(section.path(path))))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds entries, as TOML, after all that is there, and creates the file if need be. If a server
    /// would then refuse the file, nothing is added and the error says why.
    pub fn append(&self, entries: &str) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).open(&self.path)?;
        file.lock()?;
        let before = self.text()?;
        let gap = match before.as_str() {
            "" => "",
            text if text.ends_with('\n') => "\n",
            _ => "\n\n",
        };
        let addition = [gap, entries].concat();
        if file.metadata()?.len() + addition.len() as u64 > MAX_MIB << 20 {
            return Err(io::Error::other(format!("it would pass the limit of {MAX_MIB} MiB")));
        }
        let mut faults = Vec::<HostStartupError>::new();
        self.add_keys(&(before + &addition), &mut Holders::new(), &mut faults);
        if let Some(fault) = faults.first() {
            return Err(io::Error::other(fault.diagnostic().to_string()));
        }
        file.write_all(addition.as_bytes())?;
        file.sync_all()
    }

    pub(crate) fn text(&self) -> io::Result<String> {
        Ok(Source::read(&self.path, MAX_MIB, |_| Outline::default())?.text().to_owned())
    }

    /// Adds the keys of the sound entries in this text of the file to `holders`. False if the text
    /// cannot be read as a whole.
    pub(crate) fn add_keys(
        &self,
        text: &str,
        holders: &mut Holders,
        report: &mut impl Report,
    ) -> bool {
        let file =
            match Config::parse_file(&self.path, text).and_then(|file| file.whole::<Contents>()) {
                Ok(file) => file,
                Err(failure) => {
                    for fault in failure.faults() {
                        report.fault(fault.clone());
                    }
                    return false;
                }
            };
        let list_at = file.location().child("api_keys");
        let decoder = Decoder::<ApiKeyOptions>::new();
        let mut entries = Vec::new();
        for (index, written) in file.into_inner().api_keys.into_iter().enumerate() {
            let at = list_at.child(index);
            let mut problems = Vec::new();
            // Without its misspelt key, such as `expirse`, an entry would give more than it says.
            if let Some(entry) = decoder.decode(written, &at, &mut problems)
                && problems.is_empty()
            {
                entries.push((entry, at));
            }
            for problem in problems {
                report.fault(HostStartupError::invalid_configuration(problem));
            }
        }
        add_keys(holders, entries.iter().map(|(entry, at)| (entry, at.clone())), report);
        true
    }
}
