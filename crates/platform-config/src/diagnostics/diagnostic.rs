use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Location, excerpt::Excerpt};

/// What is wrong, where, and how to mend it. `Display` gives all of that on one line.
#[derive(Clone, Debug)]
pub struct Diagnostic(Box<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    message: String,
    location: Option<Location>,
    notes: Vec<String>,
    help: Vec<String>,
}

impl Diagnostic {
    /// Says what is wrong. Keep values out of it: they may be secrets.
    pub fn new(message: impl AsRef<str>) -> Self {
        let message = printable(message.as_ref());
        Self(Box::new(Parts { message, location: None, notes: Vec::new(), help: Vec::new() }))
    }

    /// Says where.
    #[must_use]
    pub fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
        self
    }

    /// Adds a line of detail.
    #[must_use]
    pub fn note(mut self, note: impl AsRef<str>) -> Self {
        self.0.notes.push(printable(note.as_ref()));
        self
    }

    /// Adds a remedy.
    #[must_use]
    pub fn help(mut self, help: impl AsRef<str>) -> Self {
        self.0.help.push(printable(help.as_ref()));
        self
    }

    /// Adds "did you mean" if one of `known` is spelt much like `given`.
    #[must_use]
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(given, known) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// What is wrong, without place or remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where, if that is known.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    pub(crate) fn order(&self) -> impl Ord + use<> {
        let place = self.location().map(|at| (at.file().to_owned(), at.line_and_column()));
        (place, self.0.message.clone())
    }

    /// The long form, with the line quoted and underlined.
    pub(crate) fn render(&self, level: Level<'_>, code: &str) -> String {
        let mut group = Group::with_title(level.primary_title(self.message()).id(code));
        if let Some(location) = self.location() {
            group = match Excerpt::of(location) {
                Some(Excerpt { line, text, underline }) => group.element(
                    Snippet::source(text)
                        .path(location.file())
                        .line_start(line)
                        .annotation(AnnotationKind::Primary.span(underline)),
                ),
                None => {
                    let (line, column) = location.line_and_column();
                    group.element(Origin::path(location.file()).line(line).char_column(column))
                }
            };
        }
        let notes = self.0.notes.iter().map(|note| Level::NOTE.message(note));
        let help = self.0.help.iter().map(|help| Level::HELP.message(help));
        Renderer::plain().render(&[group.elements(notes.chain(help))])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        f.write_str(self.message())?;
        self.0.notes.iter().chain(&self.0.help).try_for_each(|more| write!(f, "; {more}"))
    }
}

/// The name among `known` that `given` is most likely a slip for.
pub fn closest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let given = fold(given);
    let tolerance = (given.len() / 3).clamp(1, 3);
    let scored = known.into_iter().filter_map(|name| {
        let folded = fold(name);
        let near = folded.len().abs_diff(given.len()) <= tolerance;
        near.then(|| (strsim::osa_distance(&given, &folded), name))
    });
    scored.min().filter(|(distance, _)| *distance <= tolerance).map(|(_, name)| name)
}

/// The text with its control characters escaped. Names come from files, and must not drive the terminal that shows them.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
