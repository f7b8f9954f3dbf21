//! One parameter, and where its value comes from.

use serde_json::{Map, Value};

use crate::template::as_items;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Path,
    Query,
    Header,
    Body,
}

impl Place {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Body => "body",
        }
    }
}

/// Something that an API or a command takes.
pub(crate) struct Parameter {
    /// As the API spells it.
    pub(crate) name: String,
    /// Known for an operation, where two parameters can have one name.
    pub(crate) place: Option<Place>,
    /// A request cannot be sent without it.
    pub(crate) needed: bool,
    /// Whoever is called applies its default, so we send none.
    pub(crate) has_default_there: bool,
    /// As it is written, for its `type` and `default`.
    pub(crate) schema: Value,
    pub(crate) supply: Supply,
    /// The name that the model would see, had another parameter not taken it.
    pub(crate) twin_of: Option<String>,
}

pub(crate) enum Supply {
    Caller {
        shown: String,
        narrow: Vec<Map<String, Value>>,
    },
    /// Its strings are templates for the caller's name.
    Fixed(Value),
    Nobody,
}

impl Parameter {
    /// Whether it is fixed, with nothing of the caller's in it.
    pub(crate) fn is_authored(&self) -> bool {
        matches!(&self.supply, Supply::Fixed(value) if !value.to_string().contains("{caller."))
    }

    pub(crate) fn new(name: &str, place: Option<Place>, needed: bool, schema: Value) -> Self {
        let supply = Supply::Caller { shown: String::new(), narrow: Vec::new() };
        Self {
            name: name.to_owned(),
            place,
            needed,
            has_default_there: place.is_some(),
            schema,
            supply,
            twin_of: None,
        }
    }

    /// What a call's values are keyed by. It is unique within a tool.
    pub(crate) fn key(&self) -> String {
        self.place.map_or(self.name.clone(), |place| format!("{}.{}", place.name(), self.name))
    }

    /// `name` means every parameter of that name, and `body.name` only the one in the body.
    pub(crate) fn answers_to(&self, written: &str) -> bool {
        self.name == written
            || self.key() == written
            || self.place == Some(Place::Header) && self.name.eq_ignore_ascii_case(written)
    }

    /// Whether it is a number or a boolean, which a variable can only spell.
    pub(crate) fn is_spelt(&self) -> bool {
        let is_plain =
            |kind: &Value| matches!(kind.as_str(), Some("integer" | "number" | "boolean" | "null"));
        as_items(&self.schema["type"]).iter().all(is_plain)
    }

    pub(crate) fn shown(&self) -> Option<&str> {
        if let Supply::Caller { shown, .. } = &self.supply { Some(shown) } else { None }
    }
}
