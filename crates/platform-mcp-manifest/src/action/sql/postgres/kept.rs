//! The statements that one session has parsed and planned, which is most of the work of a small one.

use std::collections::HashMap;

use platform_store::postgres::{Argument, Error, Form, Pipeline};

/// A session that has so many is replaced, since some are of tools that have changed.
const MAX_KEPT: usize = 256;

/// One statement of a pipeline.
pub(super) struct Step<'a> {
    pub(super) text: &'a str,
    pub(super) arguments: &'a [Argument],
    pub(super) form: Form,
    /// Under which it may be kept. It must change whenever the text or a type does.
    pub(super) key: Option<&'a str>,
}

impl<'a> Step<'a> {
    /// One of our own, whose rows come as text.
    pub(super) fn own(text: &'a str, arguments: &'a [Argument]) -> Self {
        Self { text, arguments, form: Form::Text, key: Some(text) }
    }
}

#[derive(Default)]
pub(super) struct Kept {
    /// By key.
    names: HashMap<String, String>,
    /// Those of the last pipeline, which the server has not reached if an earlier step failed.
    unconfirmed: Vec<String>,
    last_number: usize,
}

impl Kept {
    /// Adds `step` to `pipeline`, and parses it only if the session lacks it.
    pub(super) fn add(&mut self, step: &Step<'_>, pipeline: &mut Pipeline) -> Result<(), Error> {
        let Some(key) = step.key else {
            pipeline.parse("", step.text, step.arguments)?;
            return pipeline.execute("", step.arguments, step.form);
        };
        if !self.names.contains_key(key) {
            self.last_number += 1;
            let name = format!("platform_{}", self.last_number);
            pipeline.parse(&name, step.text, step.arguments)?;
            self.names.insert(key.to_owned(), name);
            self.unconfirmed.push(key.to_owned());
        }
        pipeline.execute(&self.names[key], step.arguments, step.form)
    }

    /// After a pipeline, which `has_run` to its end or else has failed somewhere.
    pub(super) fn settle(&mut self, has_run: bool) {
        for key in self.unconfirmed.drain(..) {
            if !has_run {
                self.names.remove(&key);
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.last_number >= MAX_KEPT
    }
}
