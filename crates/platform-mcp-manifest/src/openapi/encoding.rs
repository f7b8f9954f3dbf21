//! How the parameters and the fields of a form are written.

use serde_json::Value;

use crate::{
    parameters::Place,
    request::{Encoding, Style},
};

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

/// By an Encoding Object: any word on style counts, and otherwise the media type does.
pub(crate) fn field_encoding(written: &Value) -> Encoding {
    if ["style", "explode", "allowReserved"].iter().any(|key| written.get(key).is_some()) {
        styled(written, Place::Body, false)
    } else {
        by_content_type(written)
    }
}

pub(super) fn by_content_type(written: &Value) -> Encoding {
    let listed = written["contentType"].as_str().unwrap_or_default().split(',').map(str::trim);
    Encoding::Content(
        listed
            .into_iter()
            .find(|media_type| media_type.contains('/') && !media_type.contains('*'))
            .map(str::to_owned),
    )
}

pub(super) fn styled(spec: &Value, place: Place, is_swagger: bool) -> Encoding {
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
    let explode = if is_swagger {
        spec["collectionFormat"] == "multi"
    } else {
        spec["explode"].as_bool().unwrap_or(style == Style::Form)
    };
    Encoding::Styled { style, explode, allow_reserved: spec["allowReserved"] == true }
}
