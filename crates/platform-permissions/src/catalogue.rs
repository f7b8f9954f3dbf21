use std::collections::{BTreeMap, btree_map::Entry};

use crate::Permission;

#[derive(Clone, Debug)]
struct Declaration {
    description: String,
    source: String,
}

/// Collects declarations until it is frozen into a [`PermissionCatalogue`].
#[derive(Debug, Default)]
pub struct PermissionCatalogueBuilder(BTreeMap<Permission, Declaration>);

impl PermissionCatalogueBuilder {
    /// Declares a permission. `source` says who declares it, for the message of a later clash.
    pub fn declare(
        &mut self,
        permission: Permission,
        description: impl Into<String>,
        source: impl Into<String>,
    ) -> Result<(), DuplicatePermission> {
        match self.0.entry(permission) {
            Entry::Vacant(entry) => {
                entry
                    .insert(Declaration { description: description.into(), source: source.into() });
                Ok(())
            }
            Entry::Occupied(entry) => {
                let mut sources = [entry.get().source.clone(), source.into()];
                sources.sort();
                Err(DuplicatePermission { permission: entry.key().clone(), sources })
            }
        }
    }

    /// Ends declaring.
    pub fn freeze(self) -> PermissionCatalogue {
        PermissionCatalogue(self.0)
    }
}

/// Every permission that exists. Nothing can be added to it.
#[derive(Clone, Debug)]
pub struct PermissionCatalogue(BTreeMap<Permission, Declaration>);

impl PermissionCatalogue {
    /// Starts an empty catalogue.
    pub fn builder() -> PermissionCatalogueBuilder {
        PermissionCatalogueBuilder::default()
    }

    /// The declared permission of exactly this name.
    pub fn get(&self, name: &str) -> Option<&Permission> {
        self.0.get_key_value(name).map(|(permission, _)| permission)
    }

    /// What a declared permission allows, in its author's words.
    pub fn description(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|declaration| declaration.description.as_str())
    }

    /// The declared permissions, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &Permission> {
        self.0.keys()
    }
}

/// One name declared twice. The message names both sources, whichever came first.
#[derive(Clone, Debug, thiserror::Error)]
#[error("permission `{permission}` is declared twice: by {} and by {}", sources[0], sources[1])]
pub struct DuplicatePermission {
    permission: Permission,
    sources: [String; 2],
}
