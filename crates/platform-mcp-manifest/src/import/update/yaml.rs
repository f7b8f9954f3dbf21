//! Edits a YAML manifest line by line, so that its comments, anchors and layout stay.

use std::ops::Range;

use platform_hosting::diagnostics::{Location, Source};
use serde_json::Value;

use super::edits::{Edits, Replacement, additions};
use crate::import::{Draft, lines, text};

/// A line keeps its index through every edit: what is added after it becomes part of it.
struct Lines<'a> {
    written: Vec<&'a str>,
    edited: Vec<String>,
}

pub(super) fn edited(
    source: &Source,
    manifest: &Value,
    edits: &Edits,
    draft: &Draft,
) -> Option<String> {
    let root = source.root();
    let written = Vec::from_iter(source.text().split('\n'));
    let mut lines =
        Lines { edited: written.iter().map(|line| (*line).to_owned()).collect(), written };
    // From the right, since several may stand on one line.
    for replacement in edits.replacements.iter().rev() {
        lines.replace(&root, manifest, replacement)?;
    }
    for index in &edits.gone {
        lines.comment_out(&root.child("tools").child(index))?;
    }
    let inline = |section: &str| {
        Vec::from_iter(
            additions(draft)
                .filter(|(key, ..)| *key == section)
                .map(|(_, name, value)| lines::member(&name, &value)),
        )
    };
    let sections = [
        Section {
            key: "permissions",
            as_block: draft.permissions.iter().map(text::permission_line).collect(),
            inline: inline("permissions"),
        },
        Section {
            key: "apis",
            as_block: draft.apis.iter().flat_map(text::api_lines).collect(),
            inline: inline("apis"),
        },
        Section {
            key: "tools",
            as_block: draft.tools.iter().flat_map(text::tool_lines).collect(),
            inline: draft.tools.iter().map(|tool| lines::inline(&text::tool_value(tool))).collect(),
        },
    ];
    for section in sections.iter().filter(|section| !section.inline.is_empty()) {
        let at = manifest.get(section.key).map(|_| root.child(section.key).key());
        lines.add(section, at.as_ref())?;
    }
    Some(lines.edited.join("\n"))
}

/// New entries for one top-level key, in both of YAML's styles.
struct Section {
    key: &'static str,
    as_block: Vec<String>,
    inline: Vec<String>,
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

fn is_item(line: &str) -> bool {
    line.split_whitespace().next() == Some("-")
}

impl Lines<'_> {
    /// The index of the line, and the byte in it.
    fn position(&self, at: &Location) -> Option<(usize, usize)> {
        let (line, column) = at.line_and_column();
        Some((line - 1, self.written.get(line - 1)?.char_indices().nth(column - 1)?.0))
    }

    fn replace(
        &mut self,
        root: &Location,
        manifest: &Value,
        replacement: &Replacement,
    ) -> Option<()> {
        let old = manifest.pointer(&replacement.pointer())?;
        let (line, byte) = self.position(&root.join(&replacement.pointer()))?;
        let bare = old.as_str()?;
        let spellings =
            [old.to_string(), format!("'{}'", bare.replace('\'', "''")), bare.to_owned()];
        let spelt =
            spellings.iter().find(|spelt| self.written[line][byte..].starts_with(*spelt))?;
        self.edited[line].get(byte..byte + spelt.len())?;
        self.edited[line]
            .replace_range(byte..byte + spelt.len(), &lines::scalar(&replacement.text));
        Some(())
    }

    /// The line `first` and all that stand under it, up to the last that has content.
    fn block(&self, first: usize, takes_items: bool) -> Range<usize> {
        let indent = indent_of(self.written[first]);
        // A list may have the indentation of its key.
        let is_inside = |line: &&&str| {
            !has_content(line)
                || indent_of(line) > indent
                || takes_items && indent_of(line) == indent && is_item(line)
        };
        let inside = Vec::from_iter(self.written[first + 1..].iter().take_while(is_inside));
        first
            ..first
                + 1
                + inside.iter().rposition(|line| has_content(line)).map_or(0, |last| last + 1)
    }

    fn comment_out(&mut self, tool: &Location) -> Option<()> {
        let (line, _) = self.position(tool)?;
        let first = (0..=line).rfind(|line| is_item(self.written[*line])).unwrap_or(line);
        let indent = indent_of(self.written[first]);
        let block = self.block(first, false);
        for line in self.edited[block].iter_mut().filter(|line| !line.trim().is_empty()) {
            line.insert_str(indent.min(indent_of(line)), "# ");
        }
        self.edited[first].insert_str(
            0,
            &format!("{}# The document no longer has this operation:\n", " ".repeat(indent)),
        );
        Some(())
    }

    /// `at` is the section's key, if the manifest has it.
    fn add(&mut self, section: &Section, at: Option<&Location>) -> Option<()> {
        let indented = |indent: usize| {
            String::from_iter(
                section.as_block.iter().map(|line| format!("\n{}{line}", " ".repeat(indent))),
            )
        };
        let Some(at) = at else {
            *self.edited.last_mut()? += &format!("\n{}:{}\n", section.key, indented(2));
            return Some(());
        };
        let (line, byte) = self.position(at)?;
        let rest = self.written[line][byte..].split(" #").next().unwrap_or_default();
        if let Some(bracket) = rest.find(['{', '[']) {
            self.edited[line].get(..=byte + bracket)?;
            self.edited[line]
                .insert_str(byte + bracket + 1, &format!(" {},", section.inline.join(", ")));
            return Some(());
        }
        let block = self.block(line, true);
        let first_entry = self.written[block.clone()].iter().skip(1).find(|line| has_content(line));
        let indent =
            first_entry.map_or(indent_of(self.written[line]) + 2, |entry| indent_of(entry));
        // Comments that are indented belong to the last entry.
        let trailing = self.written[block.end..].iter().take_while(|line| {
            !line.trim().is_empty() && !has_content(line) && indent_of(line) > indent
        });
        self.edited[block.end - 1 + trailing.count()] += &indented(indent);
        Some(())
    }
}
