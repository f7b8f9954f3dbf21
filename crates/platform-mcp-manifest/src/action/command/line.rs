//! From values to a command line on which each stays one argument, and none becomes an option.

use platform_hosting::diagnostics::{Diagnostic, Location};
use platform_mcp::{
    ToolError,
    schema::{Evasion, climbs},
};
use serde_json::{Map, Value};

use crate::{
    format::Argument,
    parameters::Parameter,
    template::{Piece, Template, as_text},
};

pub(super) struct CommandLine {
    /// Each is kept or dropped whole. A single element is a group of one.
    groups: Vec<Vec<Template>>,
    /// What the model calls each parameter, for messages.
    shown: Vec<(String, String)>,
    /// Fixed parameters with nothing of the caller's in them, which may be options.
    authored: Vec<String>,
}

impl CommandLine {
    pub(super) fn new(
        args: &[Argument],
        parameters: &[Parameter],
        at: &Location,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let known: Vec<&str> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let groups = args.iter().enumerate().map(|(index, argument)| {
            let mut parse = |text: &str, at| Template::checked(text, &known, &at, problems);
            match argument {
                Argument::Single(text) => vec![parse(&text.0, at.child(index))],
                Argument::Group(texts) => texts
                    .iter()
                    .enumerate()
                    .map(|(inner, text)| parse(&text.0, at.child(index).child(inner)))
                    .collect(),
            }
        });
        let shown = parameters
            .iter()
            .filter_map(|parameter| Some((parameter.name.clone(), parameter.shown()?.to_owned())));
        let authored = parameters.iter().filter(|parameter| parameter.is_authored());
        let authored = authored.map(|parameter| parameter.name.clone()).collect();
        Self { groups: groups.collect(), shown: shown.collect(), authored }
    }

    pub(super) fn fill(&self, values: &Map<String, Value>) -> Result<Vec<String>, ToolError> {
        let given = |name: &str| {
            values.get(name).is_some_and(|value| {
                !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
            })
        };
        let kept = self
            .groups
            .iter()
            .filter(|group| group.iter().flat_map(Template::placeholders).all(given));
        let (mut line, mut options_ended) = (Vec::new(), false);
        for element in kept.flatten() {
            let arguments = self.repeated(element, values)?;
            if let Some(name) =
                element.placeholders().find(|name| !self.authored.iter().any(|own| own == name))
            {
                let leads = matches!(element.0[0], Piece::Placeholder(_));
                // In `-{flags}`, the value `-help` would make a long option of a short one.
                let after_dash = element.0[0] == Piece::Text("-".into());
                let is_option = |text: &String| {
                    leads && text.starts_with('-') || after_dash && text.starts_with("--")
                };
                if !options_ended && arguments.iter().any(is_option) {
                    return Err(self.refusal(name, "must not begin with `-`"));
                }
                // In `docs/{name}` the author has chosen the folder.
                let own_text = element.fill(|_| Ok::<_, ToolError>("x".into()))?;
                let has_folder = matches!(&element.0[0], Piece::Text(text) if text.contains('/'))
                    || element.placeholders().count() > 1 && own_text.contains('/');
                let segments =
                    |text: &str| text.split(['/', '\\']).filter(|segment| climbs(segment)).count();
                if has_folder
                    && arguments.iter().any(|argument| segments(argument) > segments(&own_text))
                {
                    return Err(self.refusal(name, Evasion::Climbs.rule()));
                }
                if arguments.iter().any(|argument| argument.contains('\0')) {
                    return Err(self.refusal(name, "must not hold a NUL character"));
                }
            }
            options_ended |= element.0 == [Piece::Text("--".into())];
            line.extend(arguments);
        }
        Ok(line)
    }

    /// The element once, or once for each item of the array that it names.
    fn repeated(
        &self,
        element: &Template,
        values: &Map<String, Value>,
    ) -> Result<Vec<String>, ToolError> {
        let mut arrays =
            element.placeholders().filter_map(|name| Some((name, values[name].as_array()?)));
        let Some((array, items)) = arrays.next() else {
            return Ok(vec![element.fill(|name| Ok::<_, ToolError>(as_text(&values[name])))?]);
        };
        if let Some((other, _)) = arrays.find(|(name, _)| *name != array) {
            return Err(
                self.refusal(other, "cannot be a list when another list fills the same argument")
            );
        }
        items
            .iter()
            .map(|item| {
                element.fill(|name| Ok(as_text(if name == array { item } else { &values[name] })))
            })
            .collect()
    }

    fn refusal(&self, name: &str, rule: &str) -> ToolError {
        let shown = self.shown.iter().find(|(own, _)| own == name).map_or(name, |(_, shown)| shown);
        ToolError::invalid_arguments(format!("`{shown}` {rule}"))
    }
}
