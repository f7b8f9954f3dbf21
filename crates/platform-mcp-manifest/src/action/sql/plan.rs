//! From a tool's `sql` to its action.

use std::sync::LazyLock;

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location, closest},
};
use platform_mcp::schema::SchemaTypes;
use regex::Regex;

use super::{
    Databases, Sql, Statement,
    declared::Declared,
    lexer::{Dialect, Flaw, Lexed, Term, lex},
    outline::Outline,
};
use crate::{
    action::{Inherited, Planned, source},
    format::{SqlEntry, ToolEntry},
    parameters::{Parameter, Supply},
    pattern::pattern,
    reader::Reader,
    template::{CALLER, Piece, attribute_in},
};

const DEFAULT_MAX_ROWS: usize = 100;

static QUOTED_CALLER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"'[^'\n]*\{caller\.[\w-]+\}[^'\n]*'"));
static BEFORE_LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bin\s*\(\s*$"));
static BEFORE_ORDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\border\s+by\s*$"));
static AFTER_ORDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s*(?:$|[,)]|(?:asc|desc|nulls|limit)\b)"));

pub(crate) fn plan(
    tool: &ToolEntry,
    entry: &SqlEntry,
    databases: &Databases,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let planned = Planned::by_hand(tool, &Inherited::default(), at, reader);
    let of_tool = at.clone();
    let at = at.child("sql");
    let kind = ("database", "databases");
    let Some(described) = source(databases, &entry.database, kind, at.child("database"), reader)
    else {
        return planned;
    };
    let (dialect, lexed) = match lexed(&entry.statement, described.dialect) {
        Ok(lexed) => lexed,
        Err(Flaw(message, help)) => {
            reader.fault(at.child("statement"), message, help);
            return planned;
        }
    };
    let read_only = tool.annotations.read_only == Some(true);
    let names = names(&lexed);
    check_names(&lexed, &names, &planned.parameters, &at.child("statement"), reader);
    check_places(&lexed, &planned.parameters, &at.child("statement"), reader);
    check_verb(&lexed, entry, read_only, &at, reader);
    check_redaction(tool, &lexed, &of_tool, reader);
    let encoded = planned
        .parameters
        .iter()
        .filter(|parameter| parameter.schema["contentEncoding"] == "base64");
    let query = described.database.add(Statement {
        tool: tool.name.clone(),
        dialect,
        lexed,
        declared: declared(&names, &planned),
        names,
        encoded: encoded.map(|parameter| parameter.name.clone()).collect(),
        read_only,
        max_rows: entry.max_rows.unwrap_or(DEFAULT_MAX_ROWS),
        max_affected: entry.max_affected,
    });
    let action = Sql { database: described.database.clone(), query };
    Planned { action: Some(Box::new(action)), reply: described.reply.clone(), ..planned }
}

/// While the dialect is not known, only what neither takes is a flaw.
fn lexed(statement: &str, dialect: Option<Dialect>) -> Result<(Dialect, Lexed), Flaw> {
    let read_as = |dialect| lex(statement, dialect).map(|lexed| (dialect, lexed));
    match dialect {
        Some(dialect) => read_as(dialect),
        None => read_as(Dialect::Postgres).or_else(|flaw| read_as(Dialect::Sqlite).or(Err(flaw))),
    }
}

fn names(lexed: &Lexed) -> Vec<String> {
    let mut names = Vec::new();
    for piece in &lexed.pieces {
        if let Piece::Placeholder(name) = piece
            && !names.contains(name)
        {
            names.push(name.clone());
        }
    }
    names
}

fn declared(names: &[String], planned: &Planned) -> Vec<Declared> {
    let schema = SchemaTypes::new(&planned.declarations);
    let each = names.iter().map(|name| {
        let parameter = planned.parameters.iter().find(|parameter| parameter.name == *name);
        parameter.map(|parameter| Declared::of(parameter, &schema)).unwrap_or_default()
    });
    each.collect()
}

fn check_names(
    lexed: &Lexed,
    names: &[String],
    parameters: &[Parameter],
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let known = Vec::from_iter(parameters.iter().map(|parameter| &*parameter.name).chain(CALLER));
    for name in
        names.iter().filter(|name| !known.contains(&name.as_str()) && attribute_in(name).is_none())
    {
        let unknown = Diagnostic::new(format!("unknown placeholder `{{{name}}}`"))
            .at(at.clone())
            .suggest(name, known.iter().copied())
            .help("declare the parameter in `input_schema` or in `fixed`, or write caller.NAME for an attribute");
        reader.problems.push(unknown);
    }
    if lexed
        .pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Text(text) if QUOTED_CALLER.is_match(text)))
    {
        let quoted =
            Diagnostic::new("inside quotes `{caller.…}` is plain text, and nothing fills it")
                .at(at.clone())
                .help("leave the quotes out: `tenant = {caller.tenant}`");
        reader.report(Finding::fault("doubtful_placeholder", quoted));
    }
    // A rule on such a parameter would seem to close something, and would not.
    for Parameter { name, supply, .. } in parameters {
        if !names.contains(name) && !matches!(supply, Supply::Nobody) && reader.problems.is_empty()
        {
            let unused =
                Diagnostic::new(format!("the statement does not use the parameter `{name}`"))
                    .at(at.clone())
                    .help(format!(
                        "inside quotes `{{{name}}}` is plain text: write `'%' || {{{name}}} || '%'`"
                    ));
            let is_quoted = lexed.pieces.iter().any(
                |piece| matches!(piece, Piece::Text(text) if text.contains(&format!("{{{name}}}"))),
            );
            reader.report(if is_quoted {
                Finding::fault("unused_parameter", unused)
            } else {
                Finding::warning("unused_parameter", unused)
            });
        }
    }
}

/// Finds placeholders that the database takes, and that do not do what they seem to.
fn check_places(
    lexed: &Lexed,
    parameters: &[Parameter],
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let mut leading = lexed.terms.windows(2).filter(|pair| pair[1] == Term::Placeholder);
    for around in lexed.pieces.windows(3) {
        let [Piece::Text(before), Piece::Placeholder(name), Piece::Text(after)] = around else {
            continue;
        };
        let word_before = leading.next().map(|pair| &pair[0]);
        let is_list =
            |parameter: &Parameter| parameter.name == *name && parameter.schema["type"] == "array";
        let (message, help) = if BEFORE_LIST.is_match(before) && parameters.iter().any(is_list) {
            (
                format!("`in ({{{name}}})` compares with the list as one value, and finds nothing"),
                format!(
                    "write `= any({{{name}}})` on PostgreSQL, or `in (select value from json_each({{{name}}}))` on SQLite"
                ),
            )
        } else if BEFORE_ORDER.is_match(before) && AFTER_ORDER.is_match(after) {
            (
                format!("`{{{name}}}` is a value and cannot name a column, so this sorts nothing"),
                format!("write `order by case {{{name}}} when 'name' then name end`"),
            )
        } else if let Some(Term::Word(word)) = word_before
            && ["interval", "timestamp"].contains(&word.as_str())
        {
            (
                format!("`{word}` takes only a literal, and `{{{name}}}` is none"),
                format!("write `{{{name}}}::{word}`"),
            )
        } else {
            continue;
        };
        reader.report(Finding::fault(
            "doubtful_placeholder",
            Diagnostic::new(message).at(at.clone()).help(help),
        ));
    }
}

/// A field that is no column may be a key within one, unless it is all but the name of a column.
fn check_redaction(tool: &ToolEntry, lexed: &Lexed, at: &Location, reader: &mut Reader<'_, '_>) {
    if tool.reply.shared.redact.fields.is_empty() {
        return;
    }
    let outline = Outline::of(&lexed.terms);
    let columns =
        Vec::from_iter(outline.columns.iter().filter_map(|column| column.name.as_deref()));
    let fields =
        Vec::from_iter(tool.reply.shared.redact.fields.iter().map(|field| field.to_lowercase()));
    for (index, field) in fields.iter().enumerate() {
        let is_named = lexed.terms.iter().any(|term| term.name() == Some(field));
        let shown =
            columns.iter().copied().filter(|column| !fields.iter().any(|field| field == column));
        if !is_named
            && !field.contains(['.', '/'])
            && let Some(meant) = closest(field, shown)
        {
            let misspelt = Diagnostic::new(format!(
                "the statement has no column `{field}`, so `{meant}` would be shown"
            ))
            .at(at.join("/reply/redact/fields").child(index))
            .help(format!("write `{meant}`; for a key within a column, write `**/{field}`"));
            reader.report(Finding::fault("unknown_redaction", misspelt));
        }
    }
}

fn check_verb(
    lexed: &Lexed,
    entry: &SqlEntry,
    read_only: bool,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    if entry.max_affected.is_some() && (!lexed.writes() || lexed.writes_within) {
        reader.fault(
            at.child("max_affected").key(),
            "`max_affected` cannot count what this statement changes",
            "make its one write the main statement, outside `WITH` and outside a function",
        );
    }
    let writes = lexed.writes() || lexed.writes_within;
    let about =
        |message: &str, help: &str| Diagnostic::new(message).at(at.child("statement")).help(help);
    if read_only && writes {
        let refused = about(
            "the tool is `read_only`, so the database will refuse this write",
            "remove `read_only` from its `annotations`",
        );
        reader.report(Finding::fault("sql_read_only", refused));
    } else if !read_only && !writes && lexed.reads() {
        let unmarked = about(
            "this query may write through a function, and runs to its last row",
            "if it only reads, add `annotations: { read_only: true }`, which the database enforces",
        );
        reader.report(Finding::advice("sql_read_only", unmarked));
    }
}
