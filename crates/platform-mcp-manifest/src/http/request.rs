//! Builds a request in which a caller's text stays text.

use platform_hosting::Principal;
use platform_mcp::ToolError;
use reqwest::{
    Method, Request, Url,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    multipart::Form,
};
use serde_json::{Map, Value};

use super::{Api, Style, encode};
use crate::{
    parameters::{Parameter, Place},
    template::{Template, as_items, as_text},
};

/// Where one parameter goes, and how it is written there.
pub(crate) struct Slot {
    key: String,
    pub(crate) name: String,
    /// What the model calls it, for messages.
    shown: String,
    pub(crate) place: Place,
    style: Style,
    explode: bool,
    pub(crate) slashes: bool,
}

#[derive(Clone)]
pub(crate) enum BodyKind {
    /// An object of the body parameters. `always` sends it even when it is empty.
    Json {
        media_type: String,
        always: bool,
    },
    Form,
    /// A form with no file in it, for an API that takes no other kind.
    Multipart,
    /// The one body parameter, as JSON or else as plain text.
    Whole {
        media_type: String,
        json: bool,
    },
}

pub(crate) struct Plan {
    pub(crate) method: Method,
    pub(crate) path: Template,
    /// Written after a `?` in the path.
    pub(crate) query: String,
    pub(crate) slots: Vec<Slot>,
    pub(crate) body: BodyKind,
    /// Where arguments go that only a schema with an open root lets through.
    pub(crate) elsewhere: Place,
}

impl Slot {
    pub(crate) fn new(parameter: &Parameter, place: Place, style: Style, explode: bool) -> Self {
        let shown = parameter.shown().unwrap_or(&parameter.name).to_owned();
        Self {
            key: parameter.key(),
            name: parameter.name.clone(),
            shown,
            place,
            style,
            explode,
            slashes: false,
        }
    }

    fn refusal(&self, rule: &str) -> ToolError {
        ToolError::invalid_arguments(format!("`{}` {rule}", self.shown))
    }

    fn in_path(&self, value: Option<&Value>) -> Result<String, ToolError> {
        let value =
            value.filter(|value| !value.is_null()).ok_or_else(|| self.refusal("is required"))?;
        let texts: Vec<_> = match value {
            Value::Array(items) => items.iter().map(as_text).collect(),
            Value::Object(members) => {
                members.iter().flat_map(|(key, member)| [key.into(), as_text(member)]).collect()
            }
            single => vec![as_text(single)],
        };
        // Some servers decode a path before they resolve it, and some take `\` for `/`.
        if texts
            .iter()
            .flat_map(|text| text.split(['/', '\\']))
            .any(|segment| segment == "." || segment == "..")
        {
            return Err(self.refusal("must not have a `.` or `..` segment"));
        }
        if !self.slashes && texts.iter().any(|text| text.contains('/')) {
            return Err(self.refusal("must not hold `/`"));
        }
        if texts.is_empty() || texts.iter().any(|text| text.split('/').any(str::is_empty)) {
            return Err(self.refusal("must not be empty, or have an empty segment"));
        }
        let by_segment = |text: &str| text.split('/').map(encode).collect::<Vec<_>>().join("/");
        Ok(self.style.inline(&self.name, value, self.explode, by_segment))
    }
}

impl Plan {
    pub(super) fn request(
        &self,
        api: &Api,
        caller: &Principal,
        values: Map<String, Value>,
    ) -> Result<Request, ToolError> {
        let path = self.path.fill(|name| {
            let slot =
                self.slots.iter().find(|slot| slot.place == Place::Path && slot.name == name);
            slot.expect("startup gives every placeholder a slot")
                .in_path(slot.and_then(|slot| values.get(&slot.key)))
                .map(Into::into)
        })?;
        let mut query = Vec::from_iter(Some(self.query.clone()).filter(|query| !query.is_empty()));
        let (mut headers, mut form, mut body) = (HeaderMap::new(), Vec::new(), Map::new());

        let undeclared =
            values.keys().filter(|key| self.slots.iter().all(|slot| slot.key != **key));
        let undeclared = undeclared.map(|key| {
            Slot::new(
                &Parameter::new(key, None, false, Value::Null),
                self.elsewhere,
                Style::Form,
                true,
            )
        });
        let undeclared: Vec<Slot> = undeclared.collect();
        for (slot, value) in self
            .slots
            .iter()
            .chain(&undeclared)
            .filter_map(|slot| Some((slot, values.get(&slot.key)?)))
        {
            match (slot.place, &self.body) {
                (Place::Path, _) => {}
                (Place::Query, _) => query.extend(self.pairs(slot, value, api)?),
                (Place::Body, BodyKind::Form) => form.extend(self.pairs(slot, value, api)?),
                (Place::Body, BodyKind::Whole { .. }) if names_any(value, &api.fixed) => {
                    return Err(slot.refusal("has a member that is set by the server"));
                }
                (Place::Body, _) => drop(body.insert(slot.name.clone(), value.clone())),
                (Place::Header, _) if value.is_null() => {}
                (Place::Header, _) => {
                    let text = slot.style.inline(&slot.name, value, slot.explode, str::to_owned);
                    let value = HeaderValue::try_from(text)
                        .map_err(|_| slot.refusal("must not hold control characters"))?;
                    headers.insert(HeaderName::try_from(&slot.name)?, value);
                }
            }
        }
        query.extend(api.query.iter().map(|(name, value)| {
            format!("{}={}", encode(name), encode(&value.for_caller(caller)))
        }));

        let separator = if query.is_empty() { "" } else { "?" };
        let url = Url::parse(&format!("{}{path}{separator}{}", api.base_url, query.join("&")))?;
        // The builder moves a user and password in the URL to a header.
        let mut builder = api.client(&self.method)?.request(self.method.clone(), url);
        if let BodyKind::Multipart = self.body {
            builder = builder.multipart(multipart(&body));
        }
        let mut request = builder.build().map_err(reqwest::Error::without_url)?;
        match self.content(body, &form) {
            Some((media_type, content)) => {
                headers.insert(CONTENT_TYPE, HeaderValue::try_from(media_type)?);
                *request.body_mut() = Some(content.into());
            }
            None if request.body().is_none()
                && [Method::POST, Method::PUT, Method::PATCH].contains(&self.method) =>
            {
                headers.insert(CONTENT_LENGTH, 0.into());
            }
            None => {}
        }
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.8"));
        for (name, value) in &api.headers {
            headers.insert(name, configured_header(value, caller)?);
        }
        request.headers_mut().extend(headers);
        Ok(request)
    }

    /// The keys of an exploded object become parameters, and must not stand in for real ones.
    fn pairs(&self, slot: &Slot, value: &Value, api: &Api) -> Result<Vec<String>, ToolError> {
        let spread = value
            .as_object()
            .filter(|_| slot.explode && !matches!(slot.style, Style::DeepObject | Style::Json));
        let written =
            |key: &str| self.query.split('&').any(|pair| pair.split('=').next() == Some(key));
        let taken = |key: &String| {
            // Many servers read `owner[]` and `owner.id` as `owner`.
            [key, key.split(['[', '.']).next().unwrap_or(key)].into_iter().any(|key| {
                let others = self
                    .slots
                    .iter()
                    .filter(|other| other.key != slot.key && other.place != Place::Path);
                let mut names = others.map(|other| &other.name).chain(api.fixed.keys());
                api.sends_query(key)
                    || api.sends_header(key)
                    || written(key)
                    || names.any(|name| name.eq_ignore_ascii_case(key))
            })
        };
        if spread.is_some_and(|members| members.keys().any(taken)) {
            return Err(slot.refusal("has a key that is the name of another parameter"));
        }
        if slot.place == Place::Query && api.sends_query(&slot.name) {
            return Err(slot.refusal("is set by the server"));
        }
        Ok(slot.style.pairs(&slot.name, value, slot.explode))
    }

    fn content(&self, members: Map<String, Value>, form: &[String]) -> Option<(&str, String)> {
        match &self.body {
            BodyKind::Json { media_type, always } => (*always || !members.is_empty())
                .then(|| (media_type.as_str(), Value::from(members).to_string())),
            BodyKind::Multipart => None,
            BodyKind::Form => Some(("application/x-www-form-urlencoded", form.join("&"))),
            BodyKind::Whole { media_type, json } => {
                let value = members.values().next()?;
                Some((
                    media_type,
                    if *json { value.to_string() } else { as_text(value).into_owned() },
                ))
            }
        }
    }
}

/// Whether a body that is passed on whole, or an item of it, has one of the `fixed` members.
fn names_any(body: &Value, fixed: &Map<String, Value>) -> bool {
    let objects = as_items(body).iter().filter_map(Value::as_object);
    objects.flat_map(Map::keys).any(|key| fixed.keys().any(|name| name.eq_ignore_ascii_case(key)))
}

fn multipart(members: &Map<String, Value>) -> Form {
    let parts = members.iter().flat_map(|(name, value)| {
        as_items(value)
            .iter()
            .filter(|value| !value.is_null())
            .map(move |value| (name, as_text(value)))
    });
    parts.fold(Form::new(), |form, (name, text)| form.text(name.clone(), text.into_owned()))
}

fn configured_header(template: &Template, caller: &Principal) -> Result<HeaderValue, ToolError> {
    // Servers trim header values, so the subject ` admin` would act as `admin`.
    let trimmed = |claim: &str| !claim.is_empty() && claim.trim() == claim;
    let faithful = template.placeholders().next().is_none()
        || trimmed(caller.subject()) && trimmed(caller.issuer());
    let value = HeaderValue::try_from(template.for_caller(caller)).ok().filter(|_| faithful);
    let mut value = value.ok_or_else(|| {
        ToolError::new("The caller's name cannot be sent in a header. Nothing was sent.")
    })?;
    value.set_sensitive(true);
    Ok(value)
}
