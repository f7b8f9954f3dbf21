//! Swagger 2.0 and OpenAPI 3: only the operations that a manifest uses are ever interpreted.

mod body;
mod encoding;
mod fields;
mod files;
mod keywords;
mod operation;
mod operations;
mod parameter;
mod project;
mod projection;
mod schema;
mod upload;

use std::path::Path;

use percent_encoding::percent_decode_str;
use platform_hosting::{FilesRead, diagnostics::Diagnostic};
use serde_json::Value;

use crate::{
    document::{self, RepeatedKeys},
    template::as_text,
};
pub(crate) use operation::{Operation, Requirement};
pub(crate) use projection::Projection;

/// The keys of a path that hold an operation. Other methods are under `additionalOperations`.
const METHODS: [&str; 9] =
    ["get", "head", "post", "put", "patch", "delete", "options", "query", "trace"];
const MAX_HOPS: usize = 32;

pub(crate) struct Document {
    pub(crate) root: Value,
    is_swagger: bool,
    others: files::Files,
}

/// A path, or one of its methods, whose reference leads nowhere.
pub(crate) struct Unreadable {
    pub(crate) place: String,
    pub(crate) why: String,
}

impl Document {
    /// Whether it is of this minor version of OpenAPI, or a later one.
    fn is_at_least(&self, version: &str) -> bool {
        !self.is_swagger && *crate::template::as_text(&self.root["openapi"]) >= *version
    }

    pub(crate) fn read(
        path: &Path,
        manifest_folder: &Path,
        noted: &FilesRead,
    ) -> Result<Self, Diagnostic> {
        noted.note(path);
        let source = document::read(path)?;
        let mut root = document::parse(&source, RepeatedKeys::LastWins)?;
        // Unquoted in YAML, the version is a number.
        let is = |key: &str, major: &str| as_text(&root[key]).split('.').next() == Some(major);
        let is_swagger = is("swagger", "2");
        if !is_swagger && !is("openapi", "3") {
            let unknown =
                Diagnostic::new(format!("{} is not Swagger 2.0 or OpenAPI 3", path.display()));
            return Err(unknown.help(
                "it needs a top-level `swagger` or `openapi` key with one of those versions",
            ));
        }
        let others = files::read_referred(path, manifest_folder, &mut root, noted);
        Ok(Self { root, is_swagger, others })
    }

    /// Each of the document's ways to authenticate, by its name.
    pub(crate) fn security_schemes(&self) -> impl Iterator<Item = (&str, &Value)> {
        let pointer =
            if self.is_swagger { "#/securityDefinitions" } else { "#/components/securitySchemes" };
        self.members(pointer).filter_map(|(name, scheme)| Some((name, self.follow(scheme).ok()?)))
    }

    /// Where the document says that the API is. It may be relative.
    pub(crate) fn servers(&self) -> Vec<String> {
        if !self.is_swagger {
            return server_urls(&self.root["servers"]);
        }
        let path = self.root["basePath"].as_str().unwrap_or_default();
        let Some(host) = self.root["host"].as_str() else { return vec![path.to_owned()] };
        let has = |scheme: &str| {
            self.root["schemes"].as_array().is_some_and(|all| all.contains(&scheme.into()))
        };
        vec![format!(
            "{}://{host}{path}",
            if has("http") && !has("https") { "http" } else { "https" }
        )]
    }

    fn schemas_pointer(&self) -> &'static str {
        if self.is_swagger { "#/definitions" } else { "#/components/schemas" }
    }

    /// The members of the object at `reference`, if there is one.
    fn members(&self, reference: &str) -> impl Iterator<Item = (&str, &Value)> + use<'_> {
        let object = self
            .target(reference)
            .and_then(|found| self.follow(found))
            .ok()
            .and_then(Value::as_object);
        object.into_iter().flatten().map(|(name, member)| (name.as_str(), member))
    }

    fn target(&self, reference: &str) -> Result<&Value, String> {
        self.target_within(reference, &mut { MAX_HOPS })
    }

    fn target_within(&self, reference: &str, hops: &mut usize) -> Result<&Value, String> {
        let (file, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let mut value = match self.others.get(file) {
            _ if file.is_empty() => &self.root,
            Some(Ok(content)) => content,
            Some(Err(why)) => {
                return Err(format!("it refers to the file `{file}`, which cannot be read: {why}"));
            }
            None => {
                return Err(format!(
                    "it refers to the URL `{file}`, and nothing is fetched; save that file beside the document, and refer to it by its path"
                ));
            }
        };
        let lacking = || format!("it refers to `{reference}`, which the document lacks");
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err(lacking());
        }
        for step in pointer.split('/').skip(1) {
            // A part such as `components.schemas` may itself be in another file.
            while let (None, Some(further)) = (member(value, step), value["$ref"].as_str()) {
                *hops = hops.checked_sub(1).ok_or_else(lacking)?;
                value = self.target_within(further, hops)?;
            }
            value = member(value, step).ok_or_else(lacking)?;
        }
        Ok(value)
    }

    /// The value itself, or what its chain of `$ref`s ends in.
    fn follow<'d>(&'d self, mut value: &'d Value) -> Result<&'d Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err("its references go round in a circle".to_owned())
    }

    /// Whether the API sets this property itself.
    fn is_read_only(&self, property: &Value) -> bool {
        let parts = property["allOf"].as_array().into_iter().flatten().chain([property]);
        parts
            .flat_map(|part| [part, self.follow(part).unwrap_or(part)])
            .any(|part| part["readOnly"] == true)
    }
}

fn methods_of(item: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let usual =
        item.as_object().into_iter().flatten().filter(|(key, _)| METHODS.contains(&key.as_str()));
    let additional = item["additionalOperations"].as_object().into_iter().flatten();
    usual
        .chain(additional)
        .filter(|(_, spec)| spec.is_object())
        .map(|(method, spec)| (method.as_str(), spec))
}

/// One step of a JSON pointer. Documents differ in whether they percent-encode it.
fn member<'v>(value: &'v Value, step: &str) -> Option<&'v Value> {
    let named = |step: &str| value.pointer(&format!("/{step}"));
    named(step).or_else(|| named(&percent_decode_str(step).decode_utf8_lossy()))
}

/// The URLs of a `servers` list, with each variable at its default.
fn server_urls(servers: &Value) -> Vec<String> {
    let url_of = |server: &Value| {
        let mut url = server["url"].as_str()?.to_owned();
        for (name, variable) in server["variables"].as_object().into_iter().flatten() {
            url = url.replace(&format!("{{{name}}}"), &as_text(&variable["default"]));
        }
        Some(url)
    };
    servers.as_array().into_iter().flatten().filter_map(url_of).collect()
}
