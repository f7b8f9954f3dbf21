use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use platform_hosting::{KnownCallers, Principal, Rules};
use platform_permissions::Callers;
use serde_json::Value;

use super::{DryRun, Rehearsal};
use crate::{
    Account, CallError, Proof, ToolCatalogue, ToolDefinition, ToolKind, ToolView,
    policy::{Gate, one_of},
};

/// Who may call what, and what a call would do. No tool runs through it, and nothing is recorded.
///
/// It answers for any caller that it is given, so it is for the operator and for tests. Cheap to clone.
#[derive(Clone)]
pub struct Review {
    pub(crate) gate: Arc<Gate>,
    pub(crate) instructions: Option<Arc<str>>,
    /// Sorted by name.
    pub(crate) views: Arc<[Arc<ToolView>]>,
    pub(crate) known_callers: KnownCallers,
    /// That of its lock, once somebody has asked for it.
    pub(crate) digest: Arc<OnceLock<Arc<str>>>,
    /// The names of all attributes that a rule or a tool needs, likewise.
    pub(crate) attributes: Arc<OnceLock<BTreeSet<String>>>,
}

impl Review {
    /// The exposed tools.
    pub fn catalogue(&self) -> &ToolCatalogue {
        &self.gate.catalogue
    }

    /// Those of `[mcp.views]`, sorted by name.
    pub fn views(&self) -> impl Iterator<Item = &ToolView> {
        self.views.iter().map(|view| &**view)
    }

    /// The one of this name.
    pub fn view(&self, name: &str) -> Option<&ToolView> {
        self.views().find(|view| view.name() == name)
    }

    /// The [accounts](crate::ToolBuilder::account) of this type that exposed tools have, sorted by name.
    pub fn accounts<A: Account>(&self) -> Vec<Arc<A>> {
        let catalogue = self.catalogue();
        let mut by_name = BTreeMap::new();
        for entry in catalogue.entries().chain(catalogue.others()) {
            let Some(account) = entry.account.clone() else { continue };
            let account: Arc<dyn Any + Send + Sync> = account;
            if let Ok(account) = account.downcast::<A>() {
                by_name.insert(account.name().to_owned(), account);
            }
        }
        by_name.into_values().collect()
    }

    /// The roles, grants, labels and other rules.
    pub fn rules(&self) -> &Rules {
        &self.gate.rules.written
    }

    /// What startup found out about the `never` rule of this name.
    pub fn proof_of(&self, rule: &str) -> Option<Proof> {
        self.gate.rules.proof_of(rule)
    }

    /// The numbers of the first few grants of which that rule could not be proved. The first grant is 1.
    #[doc(hidden)]
    pub fn grants_in_doubt(&self, rule: &str) -> &[usize] {
        self.gate.rules.grants_in_doubt(rule)
    }

    /// The callers that are known in advance, such as the holders of API keys, with their groups and attributes.
    /// Those of a file of keys are the ones of this moment.
    pub fn known_callers(&self) -> Vec<Principal> {
        self.known_callers.list()
    }

    /// The issuers that a caller can have. `None` if some authenticator does not name its own.
    pub fn issuers(&self) -> Option<Vec<String>> {
        self.known_callers.issuers()
    }

    /// A typical one of `callers`, who has each attribute that anything needs, as the text `{caller.NAME}`.
    pub fn stand_in(&self, callers: &Callers) -> Principal {
        self.with_attributes(one_of(callers, "{caller.subject}"))
    }

    /// Those that they have stay.
    pub(crate) fn with_attributes(&self, mut caller: Principal) -> Principal {
        let needed = self.attributes.get_or_init(|| {
            let of_tools = self.gate.catalogue.entries().flat_map(|tool| &tool.attributes);
            self.gate.rules.placeholders().chain(of_tools).cloned().collect()
        });
        for name in needed {
            if Principal::is_attribute_name(name) && caller.attribute(name).is_none() {
                caller = caller.with_attribute(name, format!("{{caller.{name}}}"));
            }
        }
        caller
    }

    /// What `tools/list` would give this caller, followed by their prompts and resources.
    pub async fn list(&self, caller: &Principal) -> Result<Vec<ToolDefinition>, CallError> {
        let tools = self.gate.tools_of(caller, None).await.map_err(|_| CallError::Unavailable)?;
        let mut all = Vec::from_iter(tools.definitions());
        for kind in [ToolKind::Prompt, ToolKind::Resource] {
            all.extend(
                self.gate
                    .others_of(kind, caller, None)
                    .await
                    .map_err(|_| CallError::Unavailable)?,
            );
        }
        Ok(all)
    }

    /// How many tools this caller's list has, and how many bytes as JSON. It does not make the list.
    #[doc(hidden)]
    pub async fn list_size(&self, caller: &Principal) -> Result<(usize, usize), CallError> {
        let tools = self.gate.tools_of(caller, None).await.map_err(|_| CallError::Unavailable)?;
        // Each is counted with a comma before it, and the first has a bracket there.
        Ok((tools.places().len(), tools.listed_bytes().max(1) + 1))
    }

    /// Takes a call of this [qualified name](ToolKind) as far as the rules. Permission providers are asked. A tool's own
    /// [`authorize`](crate::ToolBuilder::authorize) is not, since it may need the product's data. The caller has no past.
    pub async fn dry_run(&self, caller: &Principal, name: &str, arguments: Value) -> DryRun {
        self.rehearsal(caller).call(name, arguments).await
    }

    /// For several dry runs, of which flow rules and budgets remember the earlier.
    pub fn rehearsal(&self, caller: &Principal) -> Rehearsal {
        Rehearsal { gate: self.gate.clone(), caller: caller.clone(), past: Default::default() }
    }
}

impl std::fmt::Debug for Review {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Review").field(self.catalogue()).finish()
    }
}
