//! Swagger 2.0 and OpenAPI 3: only the operations that a manifest uses are ever interpreted.

mod body;
mod keywords;
mod operation;
mod schema;

use std::path::Path;

use percent_encoding::percent_decode_str;
use platform_hosting::diagnostics::Diagnostic;
use serde_json::Value;

pub(crate) use operation::{Operation, Projection};

use crate::document::{self, RepeatedKeys};

const METHODS: [&str; 7] = ["get", "head", "post", "put", "patch", "delete", "options"];
const MAX_HOPS: usize = 32;

pub(crate) struct Document {
    pub(crate) root: Value,
    is_swagger: bool,
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let source = document::read(path)?;
        let root = document::parse(&source, RepeatedKeys::LastWins)?;
        // Unquoted in YAML, the version is a number.
        let is = |key: &str, major: &str| {
            crate::template::as_text(&root[key]).split('.').next() == Some(major)
        };
        let is_swagger = is("swagger", "2");
        if !is_swagger && !is("openapi", "3") {
            let unknown = Diagnostic::new(format!(
                "{} is not Swagger 2.0, OpenAPI 3.0 or OpenAPI 3.1",
                path.display()
            ));
            return Err(unknown.help(
                "it needs a top-level `swagger` or `openapi` key with one of those versions",
            ));
        }
        Ok(Self { root, is_swagger })
    }

    pub(crate) fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        let paths = self.root["paths"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(path, _)| !path.starts_with("x-"));
        paths.flat_map(move |(path, item)| {
            let item = self.follow(item).unwrap_or(item);
            let methods = item.as_object().into_iter().flatten();
            let methods = methods
                .filter(|(method, spec)| METHODS.contains(&method.as_str()) && spec.is_object());
            methods.map(move |(method, spec)| Operation {
                document: self,
                method,
                path,
                item,
                spec,
            })
        })
    }

    /// The operation with this operationId, or this method and path.
    pub(crate) fn find(&self, wanted: &str) -> Result<Operation<'_>, Diagnostic> {
        let mut found = self.operations().filter(|operation| operation.answers_to(wanted));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => {
                Err(Diagnostic::new(format!("more than one operation is called `{wanted}`"))
                    .help(format!("write \"{}\" or \"{}\"", first.route(), second.route())))
            }
            (None, _) => {
                let names = self.operations().flat_map(|operation| {
                    [operation.id().map(str::to_owned), Some(operation.route())]
                });
                let names: Vec<String> = names.flatten().collect();
                Err(Diagnostic::new(format!("the API has no operation `{wanted}`"))
                    .suggest(wanted, names.iter().map(String::as_str))
                    .help("give an operationId, or a method and path such as \"GET /pets/{id}\""))
            }
        }
    }

    /// Each of the document's ways to authenticate.
    pub(crate) fn security_schemes(&self) -> impl Iterator<Item = &Value> {
        let schemes = if self.is_swagger {
            &self.root["securityDefinitions"]
        } else {
            &self.root["components"]["securitySchemes"]
        };
        schemes.as_object().into_iter().flatten().filter_map(|(_, scheme)| self.follow(scheme).ok())
    }

    fn target(&self, reference: &str) -> Result<&Value, String> {
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!(
                "it refers to another document (`{reference}`); bundle the API into one file"
            ));
        };
        let found = self
            .root
            .pointer(pointer)
            .or_else(|| self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
        found.ok_or_else(|| format!("it refers to `{reference}`, which the document lacks"))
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
