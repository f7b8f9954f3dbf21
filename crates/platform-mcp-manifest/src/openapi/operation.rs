//! One operation as a flat list of parameters, a schema and a request.

use reqwest::{Method, header::HeaderName};
use serde_json::{Map, Value, json};

use super::{Document, body, schema};
use crate::{
    format::Annotations,
    http::{BodyKind, Plan, Slot, Style},
    parameters::{self, Parameter, Place, Supply},
    template::Template,
};

/// These belong to the client or to the API's own `headers`, whatever a document says.
const NEVER_OFFERED: &str = "accept accept-encoding authorization connection content-length content-type cookie \
    expect host proxy-authorization te transfer-encoding upgrade x-http-method-override";
const MAX_DESCRIPTION: usize = 2000;

#[derive(Clone, Copy)]
pub(crate) struct Operation<'d> {
    pub(super) document: &'d Document,
    pub(super) method: &'d str,
    pub(super) path: &'d str,
    pub(super) item: &'d Value,
    pub(super) spec: &'d Value,
}

pub(crate) struct Projection {
    pub(crate) parameters: Vec<Parameter>,
    /// For each parameter: its style, and whether it is exploded.
    pub(super) styles: Vec<(Style, bool)>,
    pub(super) body: BodyKind,
    method: Method,
    path: Template,
    query: String,
}

impl<'d> Operation<'d> {
    pub(crate) fn id(&self) -> Option<&'d str> {
        self.spec["operationId"].as_str().filter(|id| !id.trim().is_empty())
    }

    pub(crate) fn route(&self) -> String {
        format!("{} {}", self.method.to_ascii_uppercase(), self.path)
    }

    pub(crate) fn tags(&self) -> impl Iterator<Item = &'d str> {
        self.spec["tags"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub(crate) fn answers_to(&self, wanted: &str) -> bool {
        self.id() == Some(wanted)
            || wanted.split_once(' ').is_some_and(|(method, path)| {
                method.eq_ignore_ascii_case(self.method) && path.trim() == self.path
            })
    }

    pub(crate) fn description(&self) -> String {
        let [summary, detail] = ["summary", "description"]
            .map(|key| self.spec[key].as_str().unwrap_or_default().trim());
        let mut text = if detail.starts_with(summary) {
            detail.to_owned()
        } else {
            format!("{summary}\n\n{detail}")
        };
        if text.len() > MAX_DESCRIPTION {
            text.truncate(text.floor_char_boundary(MAX_DESCRIPTION));
            text.push('…');
        }
        Some(text.trim())
            .filter(|text| !text.is_empty())
            .map_or_else(|| self.route(), str::to_owned)
    }

    pub(crate) fn reads(&self) -> bool {
        matches!(self.method, "get" | "head" | "options")
    }

    pub(crate) fn annotations(&self) -> Annotations {
        Annotations {
            read_only: Some(self.reads()),
            destructive: matches!(self.method, "put" | "patch" | "delete").then_some(true),
            idempotent: (self.reads() || matches!(self.method, "put" | "delete")).then_some(true),
            open_world: None,
        }
    }

    /// `supplied` says whether the API's own `headers` or `query` set a parameter. The error says
    /// why the operation cannot be sent.
    pub(crate) fn project(
        &self,
        supplied: impl Fn(Place, &str) -> bool,
    ) -> Result<Projection, String> {
        let route = self.path.split('#').next().unwrap_or_default();
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        let path = Template::parse(path).filter(|_| path.starts_with('/') && !query.contains('{'));
        let path = path.ok_or("its path is malformed")?;
        let mut projection = Projection {
            parameters: Vec::new(),
            styles: Vec::new(),
            body: BodyKind::Json { media_type: "application/json".into(), always: false },
            method: self
                .method
                .to_ascii_uppercase()
                .parse()
                .map_err(|_| "its method is unknown")?,
            path: path.clone(),
            query: query.to_owned(),
        };
        let declared = self.declared()?;
        for name in path.placeholders() {
            // Documents forget to declare path parameters.
            let spec = declared.iter().find(|spec| spec["in"] == "path" && spec["name"] == name);
            projection.add_declared(
                self.document,
                name,
                Place::Path,
                spec.copied().unwrap_or(&json!({ "type": "string" })),
            );
        }
        for spec in &declared {
            let (name, location) = (
                spec["name"].as_str().unwrap_or_default(),
                spec["in"].as_str().unwrap_or_default(),
            );
            let place = match location {
                "query" => Place::Query,
                "header"
                    if NEVER_OFFERED
                        .split_whitespace()
                        .any(|own| own.eq_ignore_ascii_case(name)) =>
                {
                    continue;
                }
                "header" if HeaderName::try_from(name).is_ok() => Place::Header,
                "path" | "body" | "formData" => continue,
                "cookie" if supplied(Place::Header, "cookie") => continue,
                _ if spec["required"] == true => {
                    return Err(format!(
                        "it needs the {location} parameter `{name}`, which cannot be sent"
                    ));
                }
                _ => continue,
            };
            let mut schemes = self.document.security_schemes();
            let is_credential = schemes.any(|scheme| {
                scheme["in"] == location
                    && scheme["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
            });
            if !name.is_empty() && !is_credential && !supplied(place, name) {
                projection.add_declared(self.document, name, place, spec);
            }
        }
        body::project(self, &declared, &mut projection)?;
        // A fixed value needs its type, and before 3.1 whatever stands beside `$ref` is void.
        for Parameter { schema, .. } in
            projection.parameters.iter_mut().filter(|one| one.schema["$ref"].is_string())
        {
            schema["type"] = self
                .document
                .follow(schema)
                .map(|target| target["type"].clone())
                .unwrap_or_default();
        }
        Ok(projection)
    }

    /// The operation's parameters, and those of its path that it does not override.
    fn declared(&self) -> Result<Vec<&'d Value>, String> {
        let mut all: Vec<&Value> = Vec::new();
        for written in [self.item, self.spec]
            .into_iter()
            .filter_map(|holder| holder["parameters"].as_array())
            .flatten()
        {
            let spec = self.document.follow(written)?;
            all.retain(|other| (&other["name"], &other["in"]) != (&spec["name"], &spec["in"]));
            all.push(spec);
        }
        Ok(all)
    }
}

impl Projection {
    pub(super) fn add(
        &mut self,
        name: &str,
        place: Place,
        needed: bool,
        schema: Value,
        style: (Style, bool),
    ) {
        if !self.parameters.iter().any(|other| other.name == name && other.place == Some(place)) {
            self.parameters.push(Parameter::new(name, Some(place), needed, schema));
            self.styles.push(style);
        }
    }

    pub(super) fn add_declared(
        &mut self,
        document: &Document,
        name: &str,
        place: Place,
        spec: &Value,
    ) {
        let content = spec["content"].as_object().and_then(|content| content.iter().next());
        // Swagger writes a parameter's schema among its other keys.
        let mut schema = spec
            .get("schema")
            .or(content.map(|(_, media)| &media["schema"]))
            .unwrap_or(spec)
            .clone();
        if let (Value::Object(keywords), Some(description)) = (&mut schema, spec.get("description"))
        {
            keywords.insert("description".into(), description.clone());
        }
        let style = match content {
            Some((media_type, _)) if media_type.contains("json") => (Style::Json, false),
            _ => style(spec, place, document.is_swagger),
        };
        self.add(name, place, place == Place::Path || spec["required"] == true, schema, style);
    }

    /// The schema of what the model supplies, once the parameters are shaped.
    pub(crate) fn input_schema(
        &self,
        document: &Document,
        omitted_anywhere: &[String],
    ) -> Result<Value, String> {
        let offered: Vec<_> = (self.parameters.iter())
            .filter_map(|parameter| match &parameter.supply {
                Supply::Caller { shown, narrow } => Some((parameter, shown, narrow)),
                _ => None,
            })
            .collect();
        let written: Vec<&Value> =
            offered.iter().map(|(parameter, ..)| &parameter.schema).collect();
        let (converted, definitions) = schema::convert(document, &written)?;
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for ((parameter, shown, narrowings), mut schema) in offered.into_iter().zip(converted) {
            narrowings
                .iter()
                .for_each(|keywords| parameters::schema::narrow(&mut schema, keywords));
            properties.insert(shown.clone(), schema);
            required.extend(parameter.needed.then_some(shown));
        }
        let mut root = json!({ "type": "object", "properties": properties });
        if !required.is_empty() {
            root["required"] = json!(required);
        }
        if !definitions.is_empty() {
            root["$defs"] = definitions.into();
        }
        parameters::schema::omit_anywhere(&mut root, omitted_anywhere);
        Ok(root)
    }

    pub(crate) fn plan(&self) -> Plan {
        let slots =
            self.parameters.iter().zip(&self.styles).filter_map(|(parameter, (style, explode))| {
                Some(Slot::new(parameter, parameter.place?, *style, *explode))
            });
        let Self { method, path, query, body, .. } = self;
        let slots = slots.collect();
        Plan {
            method: method.clone(),
            path: path.clone(),
            query: query.clone(),
            slots,
            body: body.clone(),
            elsewhere: Place::Query,
        }
    }
}

pub(super) fn style(spec: &Value, place: Place, is_swagger: bool) -> (Style, bool) {
    let usual =
        if matches!(place, Place::Query | Place::Body) { Style::Form } else { Style::Simple };
    let style = match spec[if is_swagger { "collectionFormat" } else { "style" }].as_str() {
        Some("ssv" | "spaceDelimited") => Style::Delimited(" "),
        Some("pipes" | "pipeDelimited") => Style::Delimited("|"),
        Some("tsv") => Style::Delimited("\t"),
        Some("deepObject") => Style::DeepObject,
        Some("label") if place == Place::Path => Style::Label,
        Some("matrix") if place == Place::Path => Style::Matrix,
        _ => usual,
    };
    let explode = match is_swagger {
        true => spec["collectionFormat"] == "multi",
        false => spec["explode"].as_bool().unwrap_or(style == Style::Form),
    };
    (style, explode)
}
