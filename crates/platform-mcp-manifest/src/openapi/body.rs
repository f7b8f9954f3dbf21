//! An operation's body as parameters: one for each property of an object, or else one for it all.

use serde_json::{Map, Value, json};

use super::{
    Document, Operation, Projection,
    encoding::{FORM, by_content_type, field_encoding},
    fields::Fields,
    parameter,
    upload::{self, Files},
};
use crate::{
    media::MediaType,
    parameters::Place,
    request::{Body, Encoding, Format, Style},
};

const MULTIPART: &str = "multipart/form-data";

/// Of the kinds of body that an operation takes, the earliest here is chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Json,
    OtherJson,
    /// Listed beside others, it shares a schema that was written for them.
    JsonPatch,
    Form,
    Text,
    Multipart,
    /// Text whose type is not `text`, such as XML.
    OtherText,
    Bytes,
    OtherMultipart,
}

impl Kind {
    fn of(written: &str, schema: &Value) -> Self {
        let media_type = MediaType::of(written);
        let is_encoded = ["byte", "base64"].iter().any(|format| schema["format"] == *format)
            || schema.get("contentEncoding").is_some();
        match media_type.as_str() {
            "application/json" => Self::Json,
            "application/json-patch+json" => Self::JsonPatch,
            FORM => Self::Form,
            MULTIPART => Self::Multipart,
            "*/*" | "application/*" if upload::is_binary(schema) => Self::Bytes,
            "*/*" | "application/*" => Self::OtherJson,
            _ if media_type.is_json() => Self::OtherJson,
            _ if media_type.kind() == "text" => Self::Text,
            _ if media_type.kind() == "multipart" => Self::OtherMultipart,
            _ if media_type.is_text() || is_encoded => Self::OtherText,
            "application/octet-stream" => Self::Bytes,
            _ if schema["type"] == "string"
                && !upload::is_binary(schema)
                && !media_type.is_binary() =>
            {
                Self::OtherText
            }
            _ => Self::Bytes,
        }
    }

    fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::OtherJson | Self::JsonPatch)
    }
}

/// One of the media types that a body may have.
struct Choice<'v> {
    kind: Kind,
    media_type: &'v str,
    media: &'v Value,
}

impl Choice<'_> {
    /// The type to send. A range such as `*/*` is none.
    fn concrete_type(&self) -> String {
        match self.kind {
            Kind::Form => FORM.to_owned(),
            Kind::Multipart => MULTIPART.to_owned(),
            Kind::OtherMultipart if self.media_type.contains('*') => "multipart/mixed".to_owned(),
            Kind::OtherMultipart => MediaType::of(self.media_type).as_str().to_owned(),
            _ if !self.media_type.contains('*') => self.media_type.to_owned(),
            kind if kind.is_json() => "application/json".to_owned(),
            _ => "text/plain".to_owned(),
        }
    }
}

pub(super) fn project(
    operation: &Operation<'_>,
    declared: &[&Value],
    projection: &mut Projection<'_>,
) -> Result<(), String> {
    let document = operation.document;
    let body = if document.is_swagger {
        let consumes =
            operation.spec["consumes"].as_array().or(document.root["consumes"].as_array());
        let consumes = Vec::from_iter(consumes.into_iter().flatten().filter_map(Value::as_str));
        let fields =
            Vec::from_iter(declared.iter().copied().filter(|spec| spec["in"] == "formData"));
        if !fields.is_empty() {
            swagger_form(document, &fields, &consumes, projection);
            return Ok(());
        }
        &swagger_body(declared, &consumes)
    } else {
        document.follow(&operation.spec["requestBody"])?
    };
    let mut choices = Vec::new();
    for (media_type, media) in body["content"].as_object().into_iter().flatten() {
        let media = document.follow(media)?;
        let schema = document.follow(&media["schema"]).unwrap_or(&Value::Null);
        choices.push(Choice { kind: Kind::of(media_type, schema), media_type, media });
    }
    let Some(chosen) = choices.iter().min_by_key(|choice| choice.kind) else { return Ok(()) };
    let has_fields = chosen.kind.is_json()
        || matches!(chosen.kind, Kind::Form | Kind::Multipart | Kind::OtherMultipart);
    let fields = if has_fields { Fields::of(document, &chosen.media["schema"])? } else { None };
    match fields {
        Some(fields) => by_fields(operation, body, chosen, fields, projection),
        None if chosen.kind == Kind::Bytes => {
            as_bytes(body, &choices, projection);
            Ok(())
        }
        None => as_one(document, body, chosen, projection),
    }
}

fn by_fields(
    operation: &Operation<'_>,
    body: &Value,
    chosen: &Choice<'_>,
    mut fields: Fields,
    projection: &mut Projection<'_>,
) -> Result<(), String> {
    let document = operation.document;
    // Documents seldom mark the body of a write as required, though it is.
    let always =
        body["required"].as_bool().unwrap_or(operation.is_any_of(&["post", "put", "patch"]));
    for name in &fields.required {
        fields.properties.entry(name).or_insert(true.into());
    }
    for name in fields.add_children(document, &chosen.media["schema"])? {
        projection.offer_only_if_harmless(Place::Body, &name);
    }
    let format = match chosen.kind {
        Kind::Form => Format::Form,
        Kind::Multipart | Kind::OtherMultipart => Format::Multipart,
        _ => Format::JsonObject,
    };
    // Before 3.1, a multipart body's fields have no styles.
    let has_styles = format == Format::Form || document.is_at_least("3.1");
    let Fields { properties, required } = fields;
    let names = Vec::from_iter(properties.keys().cloned());
    for (name, schema) in
        properties.into_iter().filter(|(_, schema)| !document.is_read_only(schema))
    {
        let needed = always && required.contains(&name);
        let written = &chosen.media["encoding"][&name];
        match Files::of(document, &schema).filter(|_| format == Format::Multipart) {
            Some(files) => files.add(
                &name,
                needed,
                &schema,
                written["contentType"].as_str(),
                &names,
                projection,
            ),
            None => {
                let encoding =
                    if has_styles { field_encoding(written) } else { by_content_type(written) };
                projection.add(&name, Place::Body, needed, schema, encoding);
            }
        }
    }
    let required_if_sent = if body["required"] == false { required } else { Vec::new() };
    let always = always || format != Format::JsonObject && body["required"] != false;
    projection.body = Body { format, media_type: chosen.concrete_type(), always, required_if_sent };
    Ok(())
}

fn as_one(
    document: &Document,
    body: &Value,
    chosen: &Choice<'_>,
    projection: &mut Projection<'_>,
) -> Result<(), String> {
    let written = &chosen.media["schema"];
    let or = |otherwise: Value| if written.is_object() { written.clone() } else { otherwise };
    let is_object = || document.follow(written).is_ok_and(|schema| schema["type"] == "object");
    let (format, mut schema) = match chosen.kind {
        kind if kind.is_json() => (Format::Json, or(json!({}))),
        Kind::Form => (Format::Form, or(json!({ "type": "object" }))),
        Kind::Multipart if is_object() => (Format::Multipart, written.clone()),
        Kind::Multipart | Kind::OtherMultipart => {
            return Err(format!(
                "its body is {}, and the document names none of its parts",
                chosen.media_type
            ));
        }
        _ => (Format::Text, json!({ "type": "string" })),
    };
    if format == Format::Text
        && let Ok(Some(fields)) = Fields::of(document, written)
    {
        projection.inside_text.extend(fields.properties.into_iter().map(|(name, _)| name));
    }
    if chosen.kind == Kind::OtherText {
        schema["description"] = upload::described(
            &body["description"],
            &format!("The body as it is sent, which is {}.", chosen.media_type),
        )
        .into();
    } else if let Some(description) = body["description"].as_str() {
        schema["description"] = description.into();
    }
    projection.add(
        "body",
        Place::Body,
        body["required"] == true,
        schema,
        Encoding::styled(Style::Form, true),
    );
    projection.body = Body {
        format,
        media_type: chosen.concrete_type(),
        ..Body::json_object(body["required"] != false)
    };
    Ok(())
}

fn as_bytes(body: &Value, choices: &[Choice<'_>], projection: &mut Projection<'_>) {
    let needed = body["required"] == true;
    let schema = json!({ "type": "string", "description": upload::described(&body["description"], "The body's bytes, as base64.") });
    projection.add("body", Place::Body, needed, schema, Encoding::Content(None));
    let ranges = Vec::from_iter(
        choices.iter().filter(|choice| choice.kind == Kind::Bytes).map(|choice| choice.media_type),
    );
    let media_type = upload::choose_media_type(&ranges, needed, projection);
    projection.body = Body { format: Format::Bytes, media_type, ..Body::json_object(false) };
}

/// Swagger's `body` parameter, as OpenAPI 3 would write it.
fn swagger_body(declared: &[&Value], consumes: &[&str]) -> Value {
    let Some(body) = declared.iter().find(|spec| spec["in"] == "body") else { return Value::Null };
    let media_types = if consumes.is_empty() { &["application/json"] } else { consumes };
    let content = media_types
        .iter()
        .map(|media_type| ((*media_type).to_owned(), json!({ "schema": body["schema"] })));
    json!({ "required": body["required"], "description": body["description"], "content": Map::from_iter(content) })
}

fn swagger_form(
    document: &Document,
    fields: &[&Value],
    consumes: &[&str],
    projection: &mut Projection<'_>,
) {
    let takes = |wanted: &str| consumes.iter().any(|media_type| media_type.starts_with(wanted));
    let names = Vec::from_iter(
        fields.iter().map(|field| field["name"].as_str().unwrap_or_default().to_owned()),
    );
    let mut is_multipart = takes(MULTIPART) && !takes(FORM);
    for (field, name) in fields.iter().zip(&names) {
        match Files::of(document, field) {
            Some(files) => {
                is_multipart = true;
                files.add(name, field["required"] == true, field, None, &names, projection);
            }
            None => parameter::add(document, name, Place::Body, field, projection),
        }
    }
    let (format, media_type) =
        if is_multipart { (Format::Multipart, MULTIPART) } else { (Format::Form, FORM) };
    projection.body = Body { format, media_type: media_type.to_owned(), ..Body::json_object(true) };
}
