//! One exposed tool, checked and ready to be called.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use platform_hosting::Principal;
use platform_schema::{Validator, form::Form, loose::is_same_name};

use crate::{
    ToolDefinition, ToolPlan,
    tool::{Authorize, Completer, DynAccount, Explanations, Handler},
    uri::UriTemplate,
};

pub(crate) struct Entry {
    pub(crate) definition: ToolDefinition,
    pub(crate) uri: Option<UriTemplate>,
    pub(crate) has_header_parameters: bool,
    pub(crate) input: Validator,
    /// If text is coerced: how many values the texts of one call may become.
    pub(crate) coercion: Option<usize>,
    /// Somebody else wrote its input schema, which requires a property that has a default.
    pub(crate) fills_defaults: bool,
    pub(crate) output: Option<Validator>,
    /// Somebody else promised its output schema, so a result that breaks it is no fault of ours.
    pub(crate) has_foreign_output: bool,
    pub(crate) handler: Handler,
    pub(crate) timeout: Option<Duration>,
    pub(crate) records_intent: bool,
    /// The parameters whose values its records hold.
    pub(crate) recorded: Vec<String>,
    /// The tool whose result is shown with a held call of this one.
    pub(crate) preview: Option<String>,
    /// The parameters that it fills itself, each with a digest of its value.
    pub(crate) fixed: BTreeMap<String, [u8; 32]>,
    /// Those that a caller must have.
    pub(crate) attributes: Vec<String>,
    /// For each parameter that stands for another, the name of that one.
    pub(crate) twins: BTreeMap<String, String>,
    /// Who is sent the caller's subject, and not their issuer.
    pub(crate) names_caller_to: Option<String>,
    pub(crate) authorize: Vec<Authorize>,
    pub(crate) explanations: Explanations,
    /// By key.
    pub(crate) questions: BTreeMap<&'static str, Form>,
    /// It passes on questions that are not its own.
    pub(crate) relays: bool,
    pub(crate) completer: Option<Completer>,
    pub(crate) plan: Option<Arc<dyn ToolPlan>>,
    pub(crate) account: Option<Arc<dyn DynAccount>>,
}

impl Entry {
    /// Whether these are two parameters that whoever is called may take for one.
    pub(crate) fn are_twins(&self, one: &str, other: &str) -> bool {
        let [first, second] =
            [one, other].map(|name| self.twins.get(name).map_or(name, String::as_str));
        one != other && is_same_name(first, second)
    }

    pub(crate) fn lacking_attribute(&self, caller: &Principal) -> Option<&str> {
        self.attributes.iter().map(String::as_str).find(|name| caller.attribute(name).is_none())
    }
}
