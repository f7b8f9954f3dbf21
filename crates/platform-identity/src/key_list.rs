//! Every API key of a configuration, for its operator.

use std::{path::PathBuf, time::SystemTime};

use platform_hosting::{
    Config, HostStartupError, Principal, StartupFailure, diagnostics::Diagnostic,
};

use crate::{ApiKeysFile, api_key::Holders, module::configured_keys, options::IdentityOptions};

/// One entry, without its key.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedKey {
    /// Its subject, groups and attributes.
    pub holder: Principal,
    /// The key's hash, in hex.
    pub sha256: String,
    /// When it stops working.
    pub expires: Option<SystemTime>,
    /// Whether it is a person's key for the console.
    pub is_for_console: bool,
    /// Whether its entry is marked `revoked`.
    pub is_revoked: bool,
    /// The file of keys that it is in. `None` is the configuration itself.
    pub file: Option<PathBuf>,
}

/// The keys in `[[identity.api_keys]]` and in `api_keys_file`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KeyList {
    /// Sorted by subject.
    pub keys: Vec<ListedKey>,
    /// Why other entries give no key.
    pub faults: Vec<HostStartupError>,
}

impl KeyList {
    /// Reads them as a server would. It needs no other part of the configuration.
    pub fn of(config: &Config) -> Result<Self, StartupFailure> {
        let section =
            config.clone().without("identity", "issuers").section::<IdentityOptions>("identity")?;
        let mut list = Self::default();
        let configured = configured_keys(&section, &mut list.faults);
        list.add(configured, None);
        if let Some(path) = &section.api_keys_file {
            let file = ApiKeysFile::new(section.path(path));
            let mut holders = Holders::new();
            match file.text() {
                Ok(text) => drop(file.add_keys(&text, &mut holders, &mut list.faults)),
                Err(error) => {
                    let unreadable =
                        Diagnostic::new(format!("cannot read {}: {error}", file.path().display()));
                    list.faults.push(HostStartupError::invalid_configuration(unreadable));
                }
            }
            list.add(holders, Some(file.path().to_owned()));
        }
        list.keys.sort_by_cached_key(|key| (key.holder.subject().to_owned(), key.sha256.clone()));
        Ok(list)
    }

    fn add(&mut self, holders: Holders, file: Option<PathBuf>) {
        self.keys.extend(holders.into_iter().map(|(hash, holder)| ListedKey {
            holder: holder.caller,
            sha256: hex::encode(hash),
            expires: holder.expires,
            is_for_console: holder.is_for_console,
            is_revoked: holder.is_revoked,
            file: file.clone(),
        }));
    }
}
