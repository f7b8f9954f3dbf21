use platform_hosting::{Principal, diagnostics::closest};
use platform_mcp::{Review, ToolDefinition, ToolKind, ToolView};
use serde_json::{Value, json};

use crate::{
    Cli,
    caller::Described,
    output::{Format, Outcome, counted, for_terminal, print, tell},
};

struct Row<'a> {
    /// Qualified.
    name: String,
    permission: &'a str,
    description: &'a str,
}

impl<'a> Row<'a> {
    fn of(tool: &'a ToolDefinition) -> Self {
        Self {
            name: tool.qualified_name().to_owned(),
            permission: tool.permission().as_str(),
            description: tool.description(),
        }
    }
}

pub(crate) async fn run(
    cli: Cli,
    all: bool,
    view: Option<String>,
    caller: Option<Described>,
    format: Format,
) -> Outcome {
    let (review, mcp) = super::reviewed(cli).await?;
    let view = view.map(|name| named_view(&review, &name)).transpose()?;
    if view.is_some_and(ToolView::is_searched) {
        tell("A client is sent `find_tools` and `call_tool`, through which it reaches these.");
    }
    if let Some(caller) = caller {
        if let Some(obstacle) = caller.obstacle(&review) {
            return Err(obstacle.into());
        }
        return of_one_caller(&review, &caller.principal(&review), view, format).await;
    }
    let catalogue = review.catalogue();
    if let Some(view) = view {
        let members = catalogue.all().filter(|tool| view.has(tool));
        return match format {
            Format::Json => print(format_args!("{:#}", lists(members))),
            _ => table(&Vec::from_iter(members.map(Row::of))),
        };
    }
    let unexposed = mcp.unexposed();
    let unexposed = Vec::from_iter(unexposed.iter().map(|tool| Row {
        name: tool.kind().qualify(tool.name().as_str()),
        permission: tool.permission().as_str(),
        description: tool.description(),
    }));
    if format == Format::Json {
        let mut listing = lists(catalogue.all());
        if review.views().next().is_some() {
            listing["views"] =
                review.views().map(|view| (view.name(), view_as_json(&review, view))).collect();
        }
        if all {
            let as_json = |row: &Row<'_>| json!({ "name": row.name, "permission": row.permission, "description": row.description });
            listing["unexposed"] = Value::from_iter(unexposed.iter().map(as_json));
        }
        return print(format_args!("{listing:#}"));
    }
    if catalogue.all().next().is_none() {
        tell("No tool is exposed. List the ones to offer in `[mcp] exposed`.");
    }
    table(&Vec::from_iter(catalogue.all().map(Row::of)))?;
    print_views(&review)?;
    if unexposed.is_empty() {
        return Ok(());
    }
    if !all {
        tell(format_args!(
            "Not exposed: {}, which `--all` lists.",
            counted(unexposed.len(), "tool")
        ));
        return Ok(());
    }
    print("\nRegistered, and not exposed:")?;
    table(&unexposed)
}

fn named_view<'r>(review: &'r Review, name: &str) -> Result<&'r ToolView, String> {
    review.view(name).ok_or_else(|| {
        let meant = closest(name, review.views().map(ToolView::name));
        let suggestion = meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default();
        format!("no view is called `{name}`.{suggestion}")
    })
}

fn members<'r>(review: &'r Review, view: &ToolView) -> Vec<&'r str> {
    review
        .catalogue()
        .all()
        .filter(|tool| view.has(tool))
        .map(ToolDefinition::qualified_name)
        .collect()
}

fn view_as_json(review: &Review, view: &ToolView) -> Value {
    json!({ "path": view.path(), "search": view.is_searched(), "has": members(review, view) })
}

fn print_views(review: &Review) -> Outcome {
    let Some(width) = review.views().map(|view| view.path().len()).max() else { return Ok(()) };
    print("\nViews, each of which `--view NAME` lists:")?;
    for view in review.views() {
        let how = if view.is_searched() { ", through `find_tools`" } else { "" };
        print(format_args!(
            "{:width$}  {} of these{how}",
            view.path(),
            members(review, view).len()
        ))?;
    }
    Ok(())
}

async fn of_one_caller(
    review: &Review,
    caller: &Principal,
    view: Option<&ToolView>,
    format: Format,
) -> Outcome {
    let mut tools = review.list(caller).await.map_err(|error| error.to_string())?;
    tools.retain(|tool| view.is_none_or(|view| view.has(tool)));
    if format == Format::Json {
        return print(format_args!("{:#}", lists(tools.iter())));
    }
    if tools.is_empty() {
        tell(format_args!("{caller} may call no tool. `access` shows who may."));
    } else if tools.iter().any(|tool| review.catalogue().get(tool.qualified_name()) != Some(tool)) {
        tell(
            "Rules narrow some of these. `--format json` has the schemas that this caller is shown.",
        );
    }
    table(&Vec::from_iter(tools.iter().map(Row::of)))
}

/// Under the keys that the protocol's lists have them. Only `tools` is there when it is empty.
fn lists<'a>(all: impl Iterator<Item = &'a ToolDefinition>) -> Value {
    let mut lists = json!({ "tools": [] });
    for one in all {
        let key = match one.kind() {
            ToolKind::Resource if one.is_template() => "resourceTemplates",
            ToolKind::Resource => "resources",
            ToolKind::Prompt => "prompts",
            _ => "tools",
        };
        match &mut lists[key] {
            Value::Array(list) => list.push(json!(one)),
            absent => *absent = json!([one]),
        }
    }
    lists
}

fn table(rows: &[Row<'_>]) -> Outcome {
    let names = rows.iter().map(|row| row.name.len()).max().unwrap_or(0);
    let permissions = rows.iter().map(|row| row.permission.len()).max().unwrap_or(0);
    for Row { name, permission, description } in rows {
        let summary = for_terminal(description.trim().lines().next().unwrap_or_default());
        print(format_args!("{name:names$}  {permission:permissions$}  {summary}"))?;
    }
    Ok(())
}
