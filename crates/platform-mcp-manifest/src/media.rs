//! What a media type says of its bytes, for requests and for replies alike.

/// Subtypes, and suffixes after a `+`, of formats that are text though their type is not `text`.
const TEXTUAL: &str = "xml yaml x-yaml toml javascript ecmascript graphql sql csv ndjson x-ndjson jsonl \
    jsonlines x-jsonlines json-seq x-www-form-urlencoded jwt x-pem-file sdp";
/// Parts of the subtypes of binary formats, some of whose values happen to be valid UTF-8.
const BINARY: &str = "proto grpc msgpack cbor bson avro thrift parquet arrow wasm pdf zip wbxml";

/// A media type in lower case, without its parameters.
pub(crate) struct MediaType(String);

impl MediaType {
    pub(crate) fn of(written: &str) -> Self {
        Self(written.split(';').next().unwrap_or_default().trim().to_ascii_lowercase())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// What stands before the `/`.
    pub(crate) fn kind(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// The subtype, or its suffix if it has one: `json` for `application/problem+json`.
    fn syntax(&self) -> &str {
        self.0.rsplit(['/', '+']).next().unwrap_or_default()
    }

    pub(crate) fn is_json(&self) -> bool {
        self.syntax() == "json"
    }

    pub(crate) fn is_text(&self) -> bool {
        self.kind() == "text"
            || self.is_json()
            || TEXTUAL.split_whitespace().any(|known| known == self.syntax())
    }

    /// Whether it is an image or sound. A model does not read their bytes, so those have a bound of their own.
    pub(crate) fn is_media(&self) -> bool {
        ["image", "audio"].contains(&self.kind()) && !self.is_text()
    }

    /// Whether it is known not to be text. Many a type is known to be neither.
    pub(crate) fn is_binary(&self) -> bool {
        let is_media = ["image", "audio", "video", "font"].contains(&self.kind());
        !self.is_text() && (is_media || BINARY.split_whitespace().any(|part| self.0.contains(part)))
    }
}

/// The value of a media type's `charset` parameter.
pub(crate) fn charset(written: &str) -> Option<&str> {
    let mut parameters = written.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
    Some(value.trim().trim_matches('"'))
}
