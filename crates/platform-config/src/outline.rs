//! Where things stand in a TOML file.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::diagnostics::Outline;

pub(super) fn outline(text: &str) -> Outline {
    let mut outline = Outline::default();
    if let Ok(table) = DeTable::parse(text) {
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        visit(&root, None, &mut Vec::new(), &mut outline);
    }
    // An inline table begins with a brace, and one that only dotted keys make with a key.
    outline
        .headings
        .retain(|span| text.get(span.clone()).is_some_and(|text| text.starts_with('[')));
    outline
}

fn visit(
    value: &Spanned<DeValue<'_>>,
    key: Option<Range<usize>>,
    path: &mut Vec<String>,
    outline: &mut Outline,
) {
    let children: Vec<_> = match value.get_ref() {
        DeValue::Table(table) => table
            .iter()
            .map(|(key, child)| (key.get_ref().to_string(), Some(key.span()), child))
            .collect(),
        DeValue::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, child)| (index.to_string(), None, child))
            .collect(),
        _ => return outline.scalar(path, key, value.span()),
    };
    if value.get_ref().is_table() {
        outline.headings.push(value.span());
    }
    outline.container(path, key, value.span());
    for (step, key, child) in children {
        path.push(step);
        visit(child, key, path, outline);
        path.pop();
    }
}
