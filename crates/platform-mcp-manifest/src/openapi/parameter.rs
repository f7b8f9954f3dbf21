//! An operation's path, query and header parameters.

use http::HeaderName;
use serde_json::{Value, json};

use super::{
    Document, Operation, Projection,
    encoding::{FORM, field_encoding, styled},
    fields::Fields,
};
use crate::{
    media::MediaType,
    parameters::Place,
    request::{Encoding, Style},
};

/// These belong to the client or to the API's own `headers`, whatever a document says.
const NEVER_OFFERED: &str = "accept accept-encoding authorization connection content-length content-type cookie \
    expect host proxy-authorization te transfer-encoding upgrade x-http-method-override";

pub(super) fn project(
    operation: &Operation<'_>,
    declared: &[&Value],
    supplied: &impl Fn(Place, &str) -> bool,
    projection: &mut Projection<'_>,
) -> Result<(), String> {
    let document = operation.document;
    for name in projection.path.clone().placeholders() {
        // Documents forget to declare path parameters.
        let spec = declared.iter().find(|spec| spec["in"] == "path" && spec["name"] == name);
        add(
            document,
            name,
            Place::Path,
            spec.copied().unwrap_or(&json!({ "type": "string" })),
            projection,
        );
    }
    let own_schemes = Vec::from_iter(
        operation.security().into_iter().flatten().flatten().map(|needed| needed.scheme),
    );
    for spec in declared {
        let name = spec["name"].as_str().unwrap_or_default();
        let location = spec["in"].as_str().unwrap_or_default();
        let is_this = |scheme: &Value| {
            scheme["in"] == location
                && scheme["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        let place = match location {
            "path" | "body" | "formData" => continue,
            _ if own_schemes.iter().any(|scheme| is_this(scheme)) => continue,
            "header"
                if NEVER_OFFERED.split_whitespace().any(|own| own.eq_ignore_ascii_case(name)) =>
            {
                continue;
            }
            "cookie" if supplied(Place::Header, "cookie") => continue,
            "querystring" => {
                whole_query(document, spec, supplied, projection)?;
                continue;
            }
            "query" if !name.is_empty() => Place::Query,
            "header" if HeaderName::try_from(name).is_ok() => Place::Header,
            "query" => continue,
            _ if spec["required"] == true => {
                return Err(format!(
                    "it needs the {location} parameter `{name}`, which cannot be sent"
                ));
            }
            _ => {
                projection.unsent.push(format!("the {location} parameter `{name}`"));
                continue;
            }
        };
        if !supplied(place, name) {
            add(document, name, place, spec, projection);
            if spec["required"] != true
                && document.security_schemes().any(|(_, scheme)| is_this(scheme))
            {
                projection.offer_only_if_harmless(place, name);
            }
        }
    }
    Ok(())
}

pub(super) fn add(
    document: &Document,
    name: &str,
    place: Place,
    spec: &Value,
    projection: &mut Projection<'_>,
) {
    let content = spec["content"].as_object().and_then(|content| content.iter().next());
    let in_content = content.map(|(_, media)| &document.follow(media).unwrap_or(media)["schema"]);
    // Swagger writes a parameter's schema among its other keys.
    let mut schema = spec.get("schema").or(in_content).unwrap_or(spec).clone();
    if let (Value::Object(keywords), Some(description)) = (&mut schema, spec.get("description")) {
        keywords.insert("description".into(), description.clone());
    }
    let mut encoding = match content {
        Some((media_type, _)) if media_type.contains("json") => {
            Encoding::styled(Style::Json, false)
        }
        _ => styled(spec, place, document.is_swagger),
    };
    if let Encoding::Styled { allow_reserved, .. } = &mut encoding {
        *allow_reserved &= place != Place::Path || document.is_at_least("3.2");
    }
    projection.add(name, place, place == Place::Path || spec["required"] == true, schema, encoding);
}

/// OpenAPI 3.2's `querystring`: a form's fields, or else one value.
fn whole_query(
    document: &Document,
    spec: &Value,
    supplied: &impl Fn(Place, &str) -> bool,
    projection: &mut Projection<'_>,
) -> Result<(), String> {
    let content = spec["content"].as_object().and_then(|content| content.iter().next());
    let (media_type, media) = content.ok_or("its `querystring` parameter has no `content`")?;
    let media_type = MediaType::of(media_type);
    let media = document.follow(media)?;
    let needed = spec["required"] == true;
    let is_form = media_type.as_str() == FORM;
    let Some(Fields { properties, required }) =
        Fields::of(document, &media["schema"])?.filter(|_| is_form)
    else {
        let encoding = if is_form {
            Encoding::styled(Style::Form, true)
        } else {
            Encoding::WholeQuery { json: media_type.is_json() }
        };
        projection.add(
            spec["name"].as_str().unwrap_or("query"),
            Place::Query,
            needed,
            media["schema"].clone(),
            encoding,
        );
        return Ok(());
    };
    for (name, schema) in properties.into_iter().filter(|(name, _)| !supplied(Place::Query, name)) {
        let encoding = field_encoding(&media["encoding"][&name]);
        projection.add(&name, Place::Query, needed && required.contains(&name), schema, encoding);
    }
    Ok(())
}
