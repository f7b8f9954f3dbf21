//! Builds an HTTP request in which a caller's text stays text. Nothing here sends one.

mod body;
mod filled;
mod multipart;
mod slot;
mod style;

use http::{HeaderMap, HeaderName, HeaderValue, Method, header::ACCEPT};
use platform_hosting::Principal;
use platform_mcp::ToolError;
use serde_json::{Map, Value};

use crate::{
    parameters::{Parameter, Place},
    template::{CORRELATION, Template, as_items, value_of},
};
pub(crate) use body::{Body, Content, Format};
use filled::Filled;
pub(crate) use slot::{Encoding, Slashes, Slot};
pub(crate) use style::Style;
use style::encode;

/// What every request to one API carries, whatever its caller says.
#[derive(Default)]
pub(crate) struct ApiConstants {
    pub(crate) headers: Vec<(HeaderName, Template)>,
    pub(crate) query: Vec<(String, Template)>,
    pub(crate) fixed: Map<String, Value>,
}

impl ApiConstants {
    /// Whether a header or a query parameter of this name is among it.
    pub(crate) fn sets(&self, place: Place, name: &str) -> bool {
        match place {
            Place::Header => {
                self.headers.iter().any(|(own, _)| own.as_str().eq_ignore_ascii_case(name))
            }
            Place::Query => self.query.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)),
            Place::Path | Place::Body => false,
        }
    }
}

/// A tool's request, with a slot for each value.
pub(crate) struct Blueprint {
    pub(crate) method: Method,
    pub(crate) path: Template,
    /// Written after a `?` in the path.
    pub(crate) query: String,
    pub(crate) slots: Vec<Slot>,
    pub(crate) body: Body,
    /// Where arguments go that only a schema with an open root lets through.
    pub(crate) elsewhere: Place,
}

/// One call's request.
pub(crate) struct Outgoing {
    pub(crate) method: Method,
    /// The path and the query, to follow the API's base URL.
    pub(crate) target: String,
    pub(crate) headers: HeaderMap,
    pub(crate) content: Option<Content>,
}

impl Blueprint {
    /// Whether its method is one that reads. Unlike [`Method::is_safe`], this leaves out TRACE.
    pub(crate) fn reads(&self) -> bool {
        [Method::GET, Method::HEAD, Method::OPTIONS].contains(&self.method)
            || self.method == "QUERY"
    }

    pub(crate) fn fill(
        &self,
        constants: &ApiConstants,
        caller: &Principal,
        correlation: &str,
        values: &Map<String, Value>,
    ) -> Result<Outgoing, ToolError> {
        let undeclared = self.undeclared(values);
        let slots = self.slots.iter().chain(&undeclared);
        let filled = Vec::from_iter(
            slots.filter_map(|slot| Some(Filled { slot, value: values.get(&slot.key)? })),
        );
        for &one in &filled {
            self.check_names(one, constants)?;
        }
        let at =
            |place| Vec::from_iter(filled.iter().copied().filter(|one| one.slot.place == place));
        Ok(Outgoing {
            method: self.method.clone(),
            target: self.path(values)? + &self.query(&at(Place::Query), constants, caller),
            headers: headers(&at(Place::Header), constants, caller, correlation)?,
            content: self.content(&at(Place::Body))?,
        })
    }

    fn undeclared(&self, values: &Map<String, Value>) -> Vec<Slot> {
        let keys = values.keys().filter(|key| self.slots.iter().all(|slot| slot.key != **key));
        let parameters = keys.map(|key| Parameter::new(key, None, false, Value::Null));
        parameters
            .map(|parameter| {
                Slot::new(&parameter, self.elsewhere, Encoding::styled(Style::Form, true))
            })
            .collect()
    }

    /// A caller's keys must not stand in for what the server sets, or for another parameter.
    fn check_names(
        &self,
        Filled { slot, value }: Filled<'_>,
        constants: &ApiConstants,
    ) -> Result<(), ToolError> {
        let is_whole_json = match slot.place {
            Place::Body => self.body.format == Format::Json,
            _ => slot.encoding == Encoding::WholeQuery { json: true },
        };
        if is_whole_json && names_any(value, &constants.fixed) {
            return Err(slot.refusal("has a member that is set by the server"));
        }
        if slot.place == Place::Query && constants.sets(Place::Query, &slot.name) {
            return Err(slot.refusal("is set by the server"));
        }
        let is_in_form = slot.place == Place::Body
            && matches!(self.body.format, Format::Form | Format::Multipart);
        if (is_in_form || slot.place == Place::Query)
            && slot.spreads()
            && value.as_object().is_some_and(|members| {
                members.keys().any(|key| self.is_taken(key, slot, constants))
            })
        {
            return Err(slot.refusal("has a key that is the name of another parameter"));
        }
        Ok(())
    }

    fn is_taken(&self, key: &str, spread: &Slot, constants: &ApiConstants) -> bool {
        // Many servers read `owner[]` and `owner.id` as `owner`.
        let stem = key.split(['[', '.']).next().unwrap_or(key);
        [key, stem].into_iter().any(|key| {
            let others = self
                .slots
                .iter()
                .filter(|other| other.key != spread.key && other.place != Place::Path);
            let mut names = others.map(|other| &other.name).chain(constants.fixed.keys());
            constants.sets(Place::Query, key)
                || constants.sets(Place::Header, key)
                || self.query.split('&').any(|pair| pair.split('=').next() == Some(key))
                || names.any(|name| name.eq_ignore_ascii_case(key))
        })
    }

    fn path(&self, values: &Map<String, Value>) -> Result<String, ToolError> {
        self.path.fill(|name| {
            let slot =
                self.slots.iter().find(|slot| slot.place == Place::Path && slot.name == name);
            let slot = slot.expect("startup gives every placeholder a slot");
            slot.in_path(values.get(&slot.key)).map(Into::into)
        })
    }

    /// With its `?`, unless it is empty.
    fn query(&self, filled: &[Filled<'_>], constants: &ApiConstants, caller: &Principal) -> String {
        let mut pairs = Vec::from_iter((!self.query.is_empty()).then(|| self.query.clone()));
        for Filled { slot, value } in filled {
            pairs.extend(slot.in_query(value));
        }
        for (name, value) in &constants.query {
            pairs.push(format!("{}={}", encode(name), encode(&value.for_caller(caller))));
        }
        if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
    }

    fn content(&self, fields: &[Filled<'_>]) -> Result<Option<Content>, ToolError> {
        let is_missing = |slot: &&Slot| {
            slot.place == Place::Body
                && self.body.required_if_sent.contains(&slot.name)
                && fields.iter().all(|field| field.slot.key != slot.key)
        };
        match self.slots.iter().find(is_missing) {
            Some(missing) if !fields.is_empty() => {
                Err(missing.refusal("is required once any field of the body is sent"))
            }
            _ => self.body.content(fields),
        }
    }
}

fn headers(
    filled: &[Filled<'_>],
    constants: &ApiConstants,
    caller: &Principal,
    correlation: &str,
) -> Result<HeaderMap, ToolError> {
    let mut headers = HeaderMap::new();
    for Filled { slot, value } in filled.iter().filter(|one| !one.value.is_null()) {
        let value = HeaderValue::try_from(slot.inline(value, str::to_owned));
        let value = value.map_err(|_| slot.refusal("must not hold control characters"))?;
        headers.insert(HeaderName::try_from(&slot.name)?, value);
    }
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
    for (name, value) in &constants.headers {
        headers.insert(name, configured_header(value, caller, correlation)?);
    }
    Ok(headers)
}

pub(crate) fn configured_header(
    template: &Template,
    caller: &Principal,
    correlation: &str,
) -> Result<HeaderValue, ToolError> {
    let unsendable =
        || ToolError::new("The caller's name cannot be sent in a header. Nothing was sent.");
    let text = template.fill(|name| {
        let claim = if name == CORRELATION { correlation } else { value_of(name, caller) };
        // Servers trim header values, so the subject ` admin` would act as `admin`.
        let is_faithful = !claim.is_empty() && claim.trim() == claim;
        if is_faithful { Ok(claim.into()) } else { Err(unsendable()) }
    })?;
    let mut value = HeaderValue::try_from(text).map_err(|_| unsendable())?;
    value.set_sensitive(true);
    Ok(value)
}

/// Whether a value that is passed on whole, or an item of it, has one of the `fixed` members.
fn names_any(whole: &Value, fixed: &Map<String, Value>) -> bool {
    let objects = as_items(whole).iter().filter_map(Value::as_object);
    objects.flat_map(Map::keys).any(|key| fixed.keys().any(|name| name.eq_ignore_ascii_case(key)))
}
