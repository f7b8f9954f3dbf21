//! An operation's body as parameters: one for each property of an object, or else one for it all.

use serde_json::{Map, Value, json};

use super::{Document, Operation, Projection, operation::style};
use crate::{
    http::{BodyKind, Style},
    parameters::Place,
    template::as_items,
};

const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
const HAS_FILE: &str = "its body is a multipart/form-data upload, and a file cannot be sent";
/// How many subschemas flattening looks at before it offers the body as one argument.
const FUEL: usize = 500;

/// The media types that can be sent. Of those that an operation takes, the earliest here is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Media {
    Json,
    OtherJson,
    /// Listed beside others, it shares a schema that was written for them.
    JsonPatch,
    Form,
    Text,
    Multipart,
}

impl Media {
    fn of(media_type: &str) -> Option<Self> {
        Some(match media_type.split(';').next().unwrap_or_default().trim() {
            "application/json" => Self::Json,
            "application/json-patch+json" => Self::JsonPatch,
            other if other.ends_with("/json") || other.ends_with("+json") || other == "*/*" => {
                Self::OtherJson
            }
            FORM => Self::Form,
            other if other.starts_with("text/") => Self::Text,
            MULTIPART => Self::Multipart,
            _ => return None,
        })
    }
}

pub(super) fn project(
    operation: &Operation<'_>,
    declared: &[&Value],
    projection: &mut Projection,
) -> Result<(), String> {
    let Operation { document, spec, .. } = *operation;
    let body = if document.is_swagger {
        let consumes = spec["consumes"].as_array().or(document.root["consumes"].as_array());
        let consumes: Vec<&str> =
            consumes.into_iter().flatten().filter_map(Value::as_str).collect();
        let fields: Vec<&Value> =
            declared.iter().copied().filter(|spec| spec["in"] == "formData").collect();
        if !fields.is_empty() {
            return swagger_form(document, &fields, &consumes, projection);
        }
        let Some(body) = declared.iter().find(|spec| spec["in"] == "body") else { return Ok(()) };
        let media_types = if consumes.is_empty() { vec!["application/json"] } else { consumes };
        let content = media_types
            .into_iter()
            .map(|media_type| (media_type.to_owned(), json!({ "schema": body["schema"] })));
        &json!({ "required": body["required"], "description": body["description"], "content": Map::from_iter(content) })
    } else {
        document.follow(&spec["requestBody"])?
    };
    let Some(content) = body["content"].as_object().filter(|content| !content.is_empty()) else {
        return Ok(());
    };

    let sendable = content
        .iter()
        .filter_map(|(media_type, media)| Some((Media::of(media_type)?, media_type, media)));
    let Some((kind, media_type, media)) = sendable.min_by_key(|(kind, ..)| *kind) else {
        let media_types = Vec::from_iter(content.keys().map(String::as_str)).join(" or ");
        return Err(format!(
            "its body is {media_types}, and only JSON, a form or text can be sent"
        ));
    };
    let json = matches!(kind, Media::Json | Media::OtherJson | Media::JsonPatch);
    let (form, multipart) = (kind == Media::Form, kind == Media::Multipart);
    let general = if json { "application/json" } else { "text/plain" };
    let media_type = if media_type.contains('*') { general.to_owned() } else { media_type.clone() };
    let needed = body["required"] == true;

    let fields = Fields::of(document, &media["schema"], &[], &mut { FUEL })?
        .filter(|fields| !fields.properties.is_empty());
    let is_text =
        |fields: &Fields| !fields.properties.values().any(|field| holds_file(document, field, 0));
    if multipart && !fields.as_ref().is_some_and(is_text) {
        return Err(HAS_FILE.to_owned());
    }
    match fields.filter(|_| json || form || multipart) {
        Some(Fields { mut properties, required }) => {
            // Documents seldom mark the body of a write as required, though it is.
            let always = needed || matches!(operation.method, "post" | "put" | "patch");
            for name in &required {
                properties.entry(name).or_insert(json!({}));
            }
            for (name, schema) in
                properties.into_iter().filter(|(_, schema)| !document.is_read_only(schema))
            {
                let encoding = &media["encoding"][&name];
                let unstyled = encoding.get("style").is_none() && encoding.get("explode").is_none();
                let as_json = unstyled && document.follow(&schema)?["type"] == "object";
                let style = if as_json {
                    (Style::Json, false)
                } else {
                    style(encoding, Place::Body, false)
                };
                projection.add(
                    &name,
                    Place::Body,
                    always && required.contains(&name),
                    schema,
                    style,
                );
            }
            projection.body = match (form, multipart) {
                (true, _) => BodyKind::Form,
                (_, true) => BodyKind::Multipart,
                _ => BodyKind::Json { media_type, always },
            };
        }
        None => {
            let mut schema = match &media["schema"] {
                written @ Value::Object(_) if json || form => written.clone(),
                _ if json => json!({}),
                _ => json!({ "type": if form { "object" } else { "string" } }),
            };
            if let Some(description) = body["description"].as_str() {
                schema["description"] = description.into();
            }
            projection.add("body", Place::Body, needed, schema, (Style::Form, true));
            projection.body =
                if form { BodyKind::Form } else { BodyKind::Whole { media_type, json } };
        }
    }
    Ok(())
}

fn holds_file(document: &Document, schema: &Value, depth: usize) -> bool {
    let schema = document.follow(schema).unwrap_or(schema);
    let branches = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema[keyword].as_array())
        .flatten();
    schema["type"] == "file"
        || schema["format"] == "binary"
        || schema.get("contentMediaType").is_some()
        // In 3.1, a part with no type is raw bytes.
        || schema.as_object().is_some_and(|keywords| keywords.keys().all(|keyword| keyword == "description"))
        || depth < 3 && branches.chain(schema.get("items")).any(|inner| holds_file(document, inner, depth + 1))
}

fn swagger_form(
    document: &Document,
    fields: &[&Value],
    consumes: &[&str],
    projection: &mut Projection,
) -> Result<(), String> {
    let takes = |wanted: &str| consumes.iter().any(|media_type| media_type.starts_with(wanted));
    let multipart = takes(MULTIPART) && !takes(FORM);
    let mut files = fields.iter().filter(|field| field["type"] == "file");
    if files.any(|file| multipart || file["required"] == true || fields.len() == 1) {
        return Err(HAS_FILE.to_owned());
    }
    for field in fields.iter().filter(|field| field["type"] != "file") {
        projection.add_declared(
            document,
            field["name"].as_str().unwrap_or_default(),
            Place::Body,
            field,
        );
    }
    projection.body = if multipart { BodyKind::Multipart } else { BodyKind::Form };
    Ok(())
}

/// The properties of an object, gathered through references and combinators.
#[derive(Default)]
struct Fields {
    properties: Map<String, Value>,
    required: Vec<String>,
}

impl Fields {
    /// `None` if the schema also admits something other than an object or null.
    fn of(
        document: &Document,
        schema: &Value,
        open: &[&Value],
        fuel: &mut usize,
    ) -> Result<Option<Self>, String> {
        // A parent that lists its children, each of which extends it, adds nothing the second time.
        if open.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return Ok(Some(Self::default()));
        }
        let open = &[open, &[schema]].concat();
        let types = as_items(&schema["type"]);
        if *fuel == 0
            || types.iter().any(|kind| kind.is_string() && kind != "object" && kind != "null")
        {
            return Ok(None);
        }
        *fuel -= 1;
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        let listed = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        // Draft 3 wrote `required: true` on the property, and documents still do.
        let flagged = properties
            .iter()
            .filter(|(_, property)| property["required"] == true)
            .map(|(name, _)| name.as_str());
        let mut fields =
            Self { required: listed.chain(flagged).map(str::to_owned).collect(), properties };

        let referred =
            schema["$ref"].as_str().map(|reference| document.target(reference)).transpose()?;
        for part in referred.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
            let Some(part) = Self::of(document, part, open, fuel)? else { return Ok(None) };
            fields.required.extend(part.required);
            fields.join(part.properties, "allOf");
        }
        for branches in
            ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array())
        {
            let is_null =
                |branch: &Value| branch["type"] == "null" || super::schema::is_null(branch);
            let (mut any, mut in_all) = (Self::default(), None::<Vec<String>>);
            for branch in branches.iter().filter(|branch| !is_null(branch)) {
                let Some(branch) = Self::of(document, branch, open, fuel)? else { return Ok(None) };
                in_all
                    .get_or_insert_with(|| branch.required.clone())
                    .retain(|name| branch.required.contains(name));
                any.join(branch.properties, "anyOf");
            }
            fields.required.extend(in_all.unwrap_or_default());
            // A branch's word on a shared property holds only in that branch.
            any.properties.retain(|name, _| !fields.properties.contains_key(name));
            fields.properties.extend(any.properties);
        }
        Ok(Some(fields))
    }

    fn join(&mut self, properties: Map<String, Value>, combinator: &str) {
        for (name, schema) in properties {
            match self.properties.get_mut(&name) {
                None => drop(self.properties.insert(name, schema)),
                Some(known) if *known == schema => {}
                Some(known) => {
                    let joined_before =
                        known.as_object().is_some_and(|keywords| keywords.len() == 1);
                    match known
                        .get_mut(combinator)
                        .and_then(Value::as_array_mut)
                        .filter(|_| joined_before)
                    {
                        Some(parts) => parts.extend((!parts.contains(&schema)).then_some(schema)),
                        None => *known = json!({ combinator: [known.take(), schema] }),
                    }
                }
            }
        }
    }
}
