//! Finding the operations of a document.

use platform_hosting::diagnostics::Diagnostic;
use serde_json::Value;

use super::{Document, Operation, Unreadable, methods_of};

impl Document {
    pub(crate) fn operations(&self) -> impl Iterator<Item = Operation<'_>> {
        self.entries().into_iter().flatten()
    }

    pub(crate) fn unreadable(&self) -> impl Iterator<Item = Unreadable> {
        self.entries().into_iter().filter_map(Result::err)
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
            (None, _) => Err(self.lacks(wanted)),
        }
    }

    fn lacks(&self, wanted: &str) -> Diagnostic {
        let names = self
            .operations()
            .flat_map(|operation| [operation.id().map(str::to_owned), Some(operation.route())]);
        let names: Vec<String> = names.flatten().collect();
        let mut lacking = Diagnostic::new(format!("the API has no operation `{wanted}`"));
        for Unreadable { place, why } in self.unreadable().take(3) {
            lacking = lacking.note(format!("it may be under `{place}`, but {why}"));
        }
        lacking
            .suggest(wanted, names.iter().map(String::as_str))
            .help("give an operationId, or a method and path such as \"GET /pets/{id}\"")
    }

    fn entries(&self) -> Vec<Result<Operation<'_>, Unreadable>> {
        let paths = match self.follow(&self.root["paths"]) {
            Ok(paths) => paths.as_object().into_iter().flatten(),
            Err(why) => return vec![Err(Unreadable { place: "paths".to_owned(), why })],
        };
        let mut entries = Vec::new();
        for (path, written) in paths.filter(|(path, _)| !path.starts_with("x-")) {
            // What stands beside a path's reference counts too.
            let items = match self.follow(written) {
                Ok(_) if written.get("$ref").is_none() => [&Value::Null, written],
                Ok(referred) => [referred, written],
                Err(why) => {
                    entries.push(Err(Unreadable { place: path.clone(), why }));
                    continue;
                }
            };
            for (method, spec) in items.into_iter().flat_map(methods_of) {
                entries.push(match self.follow(spec) {
                    Ok(spec) => Ok(Operation { document: self, method, path, items, spec }),
                    Err(why) => Err(Unreadable {
                        place: format!("{} {path}", method.to_ascii_uppercase()),
                        why,
                    }),
                });
            }
        }
        entries
    }
}
