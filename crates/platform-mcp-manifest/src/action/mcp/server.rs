//! An entry of `servers`: how the server is reached, and its pin.

use std::{collections::BTreeMap, path::Path, process::Command, sync::Arc};

use http::{HeaderMap, HeaderValue, Uri, header::AUTHORIZATION};
use platform_hosting::diagnostics::{Diagnostic, Location};
use platform_outbound::Tokens;
use platform_upstream::{Endpoint, HttpEndpoint, Pin, Upstream};
use url::Url;

use super::ManifestServer;
use crate::{
    action::{credentials, http::api, program},
    document,
    format::{ServerCommandEntry, ServerEntry},
    reader::Reader,
    reply::Settings,
    template::Piece,
};

const SHORTEST_TOKEN_IN_URL: usize = 16;

pub(crate) type Servers = BTreeMap<String, DescribedServer>;

pub(crate) struct DescribedServer {
    pub(crate) listed: ManifestServer,
    /// `None` if its pin cannot be read, which is already reported.
    pub(super) upstream: Option<Arc<Upstream>>,
    pub(super) tokens: Option<Arc<Tokens>>,
    /// What its tools begin with.
    pub(super) reply: Settings,
}

impl DescribedServer {
    pub(crate) fn read(
        name: &str,
        entry: &ServerEntry,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        let obstacles_before = reader.problems.len() + reader.unset;
        reader.begin_settings(at);
        let mut tokens = None;
        let endpoint = match (&entry.command, &entry.url) {
            (Some(command), None) => {
                refuse_keys_of_http(entry, at, reader);
                Some(Endpoint::command(self::command(command, &at.child("command"), reader)))
            }
            (None, Some(url)) => over_http(url, entry, &mut tokens, at, reader).map(Endpoint::http),
            _ => {
                let message = "a server needs exactly one of `command` and `url`";
                reader.fault(at.clone().key(), message, "say how it is reached");
                None
            }
        };
        let mask = reader.mask.clone();
        let endpoint = endpoint
            .filter(|_| reader.problems.len() + reader.unset == obstacles_before)
            .map(|endpoint| endpoint.masking(move |text| mask.text(text)));

        let pinned_file = reader.file(&entry.pinned);
        let pin = pin(name, &pinned_file, at.child("pinned"))
            .map_err(|problem| reader.problems.push(problem))
            .ok();
        // Startup fails before a server with no endpoint could be started.
        let reached = endpoint.clone().unwrap_or_else(|| Endpoint::command(Command::new("")));
        let upstream = pin.clone().map(|pin| {
            reader.settings.add(pin.to_text());
            reader.kept.get_or_make(&reader.settings, || Upstream::new(name, reached, pin))
        });
        Self {
            upstream,
            listed: ManifestServer {
                name: name.to_owned(),
                endpoint: endpoint.filter(|_| document::is_json(&pinned_file)),
                pinned_file,
                pin: pin.map(Arc::new),
            },
            tokens,
            reply: Settings::default().with(&entry.reply, &at.child("reply"), &mut reader.problems),
        }
    }
}

fn pin(server: &str, file: &Path, at: Location) -> Result<Pin, Diagnostic> {
    if !document::is_json(file) {
        let misnamed = Diagnostic::new("`pinned` does not name a JSON file").at(at);
        return Err(misnamed.help(format!("write `pinned: {server}.tools.json`")));
    }
    let remedy = format!("run `platform pin {server}`, and review the file that it writes");
    let (value, _) = document::read_value(file).map_err(|problem| match problem.location() {
        Some(_) => problem.help(&remedy),
        None => problem.at(at.clone()).help(&remedy),
    })?;
    Pin::from_json(value).map_err(|why| {
        Diagnostic::new(format!("{} is no pin: {why}", file.display())).at(at).help(remedy)
    })
}

fn refuse_keys_of_http(entry: &ServerEntry, at: &Location, reader: &mut Reader<'_, '_>) {
    let given = [
        ("headers", !entry.headers.is_empty()),
        ("tls", entry.tls.is_some()),
        ("auth", entry.auth.is_some()),
    ];
    for (key, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
        let message = format!("`{key}` is for a server with a `url`");
        reader.fault(at.child(key).key(), message, "give a program its credentials in `env`");
    }
}

fn command(entry: &ServerCommandEntry, at: &Location, reader: &mut Reader<'_, '_>) -> Command {
    let dir = program::folder(entry.dir.as_deref(), at.child("dir"), reader);
    let program = match reader.plain(&entry.program, &at.child("program")) {
        Some(name) => {
            program::find(&name, entry.env.contains_key("PATH"), at.child("program"), reader)
        }
        None => entry.program.clone().into(),
    };
    let mut command = program::clean_command(&program, &dir);
    let mut option = "";
    for (index, argument) in entry.args.iter().enumerate() {
        let at = at.child("args").child(index);
        // The value of `--token`, or what follows `--token=`, is a secret.
        let (key, value) = match argument.0.split_once('=').filter(|(key, _)| key.starts_with('-'))
        {
            Some((key, value)) => (key, value),
            None if argument.0.starts_with('-') => ("", &*argument.0),
            None => (option, &*argument.0),
        };
        let before_value = &argument.0[..argument.0.len() - value.len()];
        command.args(shared(key, value, &at, reader).map(|value| format!("{before_value}{value}")));
        option = if argument.0.starts_with('-') && before_value.is_empty() { value } else { "" };
    }
    for (name, value) in &entry.env {
        let at = at.child("env").child(name);
        program::check_variable(name, &at, reader);
        command.envs(shared(name, &value.0, &at, reader).map(|value| (name, value)));
    }
    // An option's name, as in `--token=…`, is not expanded, and a program is looked for anew.
    let parts = [command.get_program(), dir.as_os_str()].into_iter().chain(command.get_args());
    for part in parts {
        reader.settings.add(part.as_encoded_bytes());
    }
    command
}

/// A setting that is the same for every caller.
fn shared(key: &str, text: &str, at: &Location, reader: &mut Reader<'_, '_>) -> Option<String> {
    if text.contains("{caller.") {
        refuse_caller(at.clone(), reader);
    }
    reader.setting(key, text, at)
}

fn refuse_caller(at: Location, reader: &mut Reader<'_, '_>) {
    let message = "all callers share a server, so nothing of one call can stand here";
    reader.fault(at, message, "send it as an argument, with a tool's `fixed`");
}

fn over_http(
    url: &str,
    entry: &ServerEntry,
    tokens: &mut Option<Arc<Tokens>>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<HttpEndpoint> {
    let mut headers = HeaderMap::new();
    for (name, template) in api::headers(&entry.headers, &at.child("headers"), reader) {
        match &template.0[..] {
            [] => drop(headers.insert(name, HeaderValue::from_static(""))),
            [Piece::Text(text)] => headers.extend(sensitive(text).map(|value| (name, value))),
            _ => refuse_caller(at.child("headers").key(), reader),
        }
    }
    let url = self::url(url, &mut headers, at.child("url"), reader);
    let tls = credentials::tls(entry.tls.as_ref(), &at.child("tls"), reader);
    match &entry.auth {
        Some(auth) if auth.token_exchange.is_some() => reader.fault(
            at.join("/auth/token_exchange").key(),
            "all callers share a server, so it cannot be called with each one's token",
            "use `client_credentials`",
        ),
        Some(_) if headers.contains_key(AUTHORIZATION) => reader.fault(
            at.child("auth").key(),
            "the server has `auth`, and also an `Authorization` header or a user in its URL",
            "keep one of the two",
        ),
        Some(auth) => *tokens = credentials::tokens(auth, &tls, &at.child("auth"), reader),
        None => {}
    }
    let endpoint = HttpEndpoint::new(url?).headers(headers).tls(tls);
    Some(match tokens {
        Some(tokens) => endpoint.tokens(tokens.clone()),
        None => endpoint,
    })
}

/// A user and a password in it become one of `headers`.
fn url(
    written: &str,
    headers: &mut HeaderMap,
    at: Location,
    reader: &mut Reader<'_, '_>,
) -> Option<Uri> {
    let text = shared("", written, &at, reader)?;
    // Where the whole of it is a secret, a part of it is, and the server may quote that alone.
    if reader.mask.has(&text) {
        let after_host = text.splitn(4, '/').nth(3).unwrap_or_default();
        for part in after_host.split(['/', '?', '&', '=']) {
            if part.len() >= SHORTEST_TOKEN_IN_URL {
                reader.mask.add(part);
            }
        }
    }
    if let Some(basic) = reader.mask_url_password(&text) {
        headers.extend(sensitive(&format!("Basic {basic}")).map(|value| (AUTHORIZATION, value)));
    }
    let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let uri = url.and_then(|mut url| {
        url.set_username("").and(url.set_password(None)).ok()?;
        url.as_str().parse().ok()
    });
    if uri.is_none() {
        reader.fault(
            at,
            "`url` is not an http or https URL",
            "write it like https://mcp.example.com/mcp",
        );
    }
    uri
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
