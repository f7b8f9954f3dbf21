//! From one server in a client's file to its entry in the manifest, and the way to reach it now.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header::AUTHORIZATION};
use percent_encoding::percent_decode_str;
use platform_upstream::{Endpoint, HttpEndpoint};
use serde_json::{Value, json};
use url::Url;

use super::{
    file::{Listed, Workspace},
    variables::{Place, Variables},
};
use crate::{
    action::{mcp::Launch, program::resolve},
    template::as_text,
};

/// The protocol decides these.
const OWN_HEADERS: [&str; 2] = ["accept", "content-type"];

pub(super) struct Drafted {
    /// What the client's file calls it.
    pub(super) written: String,
    pub(super) name: String,
    /// As the client's file has it.
    pub(super) server: Value,
    pub(super) entry: Value,
    /// With the values that the file has.
    pub(super) reach: Reach,
    /// Its URL and its headers, if it has a URL and no credential of its own.
    pub(super) open_url: Option<(String, HeaderMap)>,
}

pub(super) enum Reach {
    Program(Launch),
    Url(Endpoint),
}

pub(super) fn pinned_file(server: &str) -> String {
    format!("{server}.tools.json")
}

/// `folder` is the manifest's. The error says why the server is left out.
pub(super) fn draft(
    Listed { written, server, workspace }: &Listed,
    name: String,
    folder: &Path,
    variables: &mut Variables<'_>,
) -> Result<Drafted, String> {
    if server["disabled"] == true || server["enabled"] == false {
        return Err("it is disabled".to_owned());
    }
    if server["type"] == "sse" || server["transport"] == "sse" {
        return Err(
            "it uses the retired HTTP+SSE transport; give its Streamable HTTP URL".to_owned()
        );
    }
    variables.begin(written, &name, &workspace.folder);
    let mut open_url = None;
    let (mut entry, reach) = match (server["command"].as_str(), server["url"].as_str()) {
        (Some(command), None) => of_command(command, server, workspace, folder, variables)?,
        (None, Some(url)) => {
            let (entry, url, headers) = of_url(url, server, variables)?;
            if !headers.contains_key(AUTHORIZATION) {
                open_url = Some((url.to_string(), headers.clone()));
            }
            (entry, Reach::Url(Endpoint::http(HttpEndpoint::new(url).headers(headers))))
        }
        (Some(_), Some(_)) => return Err("it has both a `command` and a `url`".to_owned()),
        (None, None) if server["settings"].is_object() || server["source"] == "extension" => {
            return Err("an extension of its client starts it; write its `command`".to_owned());
        }
        (None, None) => return Err("it has neither a `command` nor a `url`".to_owned()),
    };
    entry["pinned"] = pinned_file(&name).into();
    Ok(Drafted {
        written: written.to_owned(),
        name,
        server: server.clone(),
        entry,
        reach,
        open_url,
    })
}

fn of_command(
    line: &str,
    server: &Value,
    workspace: &Workspace,
    folder: &Path,
    variables: &mut Variables<'_>,
) -> Result<(Value, Reach), String> {
    let words = words(line, server)?;
    let (program, arguments) = words.split_first().ok_or("its `command` is empty")?;
    let dir = match server["cwd"].as_str() {
        Some(cwd) => variables.path(cwd)?,
        // `npm run`, `python -m` and their like need the project's folder without naming a file in it.
        None if workspace.is_project || words.iter().any(|word| is_in(&workspace.folder, word)) => {
            workspace.folder.clone()
        }
        None => folder.to_owned(),
    };
    if dir != folder && !dir.is_dir() {
        return Err(format!("its folder {} is not there", dir.display()));
    }
    let mut program = variables.setting(Place::Path, program)?;
    let resolved = resolve(&program.value, &dir);
    if resolved != Path::new(&program.value) {
        program.draft = relative(&resolved, folder, "./");
    }
    // The manifest's own folder may not be there yet.
    let start_in = if dir == folder && !dir.exists() { &workspace.folder } else { &dir };
    let mut launch =
        Launch { program: resolved, args: Vec::new(), env: Vec::new(), dir: start_in.clone() };
    let mut entry = json!({ "program": program.draft });

    let environment = environment(server, variables)?;
    let literal = environment.iter().filter(|(name, text)| !text.contains(&format!("${{{name}")));
    variables.leave_to_program(literal.map(|(name, _)| name.clone()).collect());
    let mut drafted = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let setting = super::arguments::setting(index, &words[index], argument, variables)?;
        launch.args.push(setting.value);
        drafted.push(setting.draft);
    }
    if !drafted.is_empty() {
        entry["args"] = drafted.into();
    }
    variables.leave_to_program(BTreeSet::new());
    for (name, text) in environment {
        let setting = variables.setting(Place::Variable(&name), &text)?;
        launch.env.push((name.clone(), setting.value));
        entry["env"][name] = setting.draft.into();
    }
    if dir != folder {
        entry["dir"] = way_to(&dir, folder, workspace).into();
    }
    Ok((json!({ "command": entry }), Reach::Program(launch)))
}

/// The program and its arguments. Cursor also takes them all in `command`.
fn words(line: &str, server: &Value) -> Result<Vec<String>, String> {
    let arguments = match &server["args"] {
        Value::Array(arguments) => &arguments[..],
        Value::Null => &[],
        _ => return Err("its `args` are no list".to_owned()),
    };
    let mut words = if Path::new(line).exists() || line.contains('\\') {
        vec![line.to_owned()]
    } else {
        shlex::split(line).ok_or("its `command` has a quote that is never closed")?
    };
    words.extend(arguments.iter().map(|argument| as_text(argument).into_owned()));
    Ok(words)
}

fn environment(
    server: &Value,
    variables: &mut Variables<'_>,
) -> Result<Vec<(String, String)>, String> {
    let mut all = Vec::new();
    if let Some(file) = server["envFile"].as_str() {
        let file = variables.path(file)?;
        let text = std::fs::read_to_string(&file)
            .map_err(|error| format!("its `envFile` cannot be read: {error}"))?;
        // The parser's own error would quote the line.
        let lines = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes());
        all = lines
            .collect::<Result<_, _>>()
            .map_err(|_| "its `envFile` has a line that is no NAME=VALUE")?;
    }
    let own = server["env"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    for (name, value) in own {
        all.retain(|(other, _)| other != name);
        all.push((name.clone(), as_text(value).into_owned()));
    }
    Ok(all)
}

fn is_in(folder: &Path, word: &str) -> bool {
    !word.is_empty() && Path::new(word).is_relative() && folder.join(word).exists()
}

/// Within one project it is relative, so that the project can be checked out anywhere.
fn way_to(dir: &Path, folder: &Path, workspace: &Workspace) -> String {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let is_inside = |path: &&Path| path.starts_with(&workspace.folder);
    if workspace.is_project
        && [dir, folder].iter().all(is_inside)
        && !dir.starts_with(folder)
        && (folder.exists() || real(&workspace.folder) == workspace.folder)
        && let Some(way) = pathdiff::diff_paths(real(dir), real(folder))
    {
        return way.display().to_string();
    }
    relative(dir, folder, "")
}

/// A path below `folder` as one from there, and any other in full.
pub(super) fn relative(path: &Path, folder: &Path, lead: &str) -> String {
    let path = PathBuf::from_iter(path.components());
    match path.strip_prefix(folder) {
        Ok(below) => format!("{lead}{}", below.display()),
        Err(_) => path.display().to_string(),
    }
}

fn of_url(
    written: &str,
    server: &Value,
    variables: &mut Variables<'_>,
) -> Result<(Value, Uri, HeaderMap), String> {
    let setting = variables.setting(Place::Url, written)?;
    let mut entry = json!({ "url": setting.draft });
    let invalid = "its `url` is not an http or https URL";
    let mut url = Url::parse(&setting.value).map_err(|_| invalid)?;
    let mut headers = HeaderMap::new();
    if let Some(password) = url.password() {
        let login = format!("{}:{password}", url.username());
        let basic = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        headers.insert(AUTHORIZATION, format!("Basic {basic}").parse().map_err(|_| invalid)?);
        url.set_username("").and(url.set_password(None)).map_err(|()| invalid)?;
    }
    for (name, value) in server["headers"].as_object().into_iter().flatten() {
        if OWN_HEADERS.contains(&&*name.to_lowercase()) {
            continue;
        }
        let setting = variables.setting(Place::Header(name), &as_text(value))?;
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(setting.value).ok());
        let (key, value) = header.ok_or_else(|| format!("its `{name}` cannot be a header"))?;
        headers.insert(key, value);
        entry["headers"][name] = setting.draft.into();
    }
    let uri = url.as_str().parse().ok().filter(|_| matches!(url.scheme(), "http" | "https"));
    Ok((entry, uri.ok_or(invalid)?, headers))
}
