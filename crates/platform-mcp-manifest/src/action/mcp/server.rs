//! An entry of `servers`: how the server is reached, and its pin.

use std::{collections::BTreeMap, path::Path, process::Command, sync::Arc, time::Duration};

use platform_hosting::diagnostics::{Diagnostic, Location};
use platform_upstream::{Endpoint, Pin, Upstream};

use super::{
    ManifestServer,
    local::Local,
    remote::{self, Credentials},
};
use crate::{document, format::ServerEntry, reader::Reader, reply::Settings};

const LONGEST_IDLE: Duration = Duration::from_secs(7 * 24 * 3600);

pub(crate) type Servers = BTreeMap<String, DescribedServer>;

pub(crate) struct DescribedServer {
    pub(crate) listed: ManifestServer,
    /// `None` if its pin cannot be read, which is already reported.
    pub(super) upstream: Option<Arc<Upstream>>,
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
        let pinned_file = reader.file(&entry.pinned);
        let pin = pin(name, &pinned_file, at.child("pinned"));
        let (mut local, mut credentials) = (Local::default(), Credentials::default());
        refuse_foreign_keys(entry, at, reader);
        let endpoint = match (&entry.command, &entry.url) {
            (Some(command), None) => {
                let endpoint;
                (endpoint, local) = Local::read(name, command, entry.sandbox.as_ref(), at, reader);
                Some(endpoint)
            }
            (None, Some(url)) => {
                let issuer = pin.as_ref().ok().and_then(Pin::issuer);
                let endpoint;
                (endpoint, credentials) = remote::read(name, url, entry, issuer, at, reader);
                endpoint.map(Endpoint::http)
            }
            _ => {
                let message = "a server needs exactly one of `command` and `url`";
                reader.fault(at.clone().key(), message, "say how it is reached");
                None
            }
        };
        let mask = reader.mask.clone();
        let endpoint = endpoint
            .filter(|_| reader.problems.len() + reader.unset == obstacles_before)
            .map(|endpoint| endpoint.masking(move |text| mask.text(text)))
            .map(|endpoint| {
                if entry.questions == Some(false) { endpoint.without_questions() } else { endpoint }
            });

        // What `pin` mends is reported only now, since it must not keep the server from being reached.
        let pin = pin.map_err(|problem| reader.problems.push(problem)).ok();
        let account = entry.auth.as_ref().and_then(|auth| auth.account.as_ref());
        let is_discovered =
            account.is_some_and(|account| account.paste.is_none() && account.token_url.is_none());
        if is_discovered && pin.as_ref().is_some_and(|pin| pin.issuer().is_none()) {
            let help = format!("run `platform pin {name}`, and review the `issuer` that it writes");
            reader.fault(
                at.child("pinned"),
                "the pin does not say where people connect their accounts",
                help,
            );
        }
        let bounds = bounds(entry, &credentials, at, reader);
        // Startup fails before a server with no endpoint could be started.
        let reached = endpoint.clone().unwrap_or_else(|| Endpoint::command(Command::new("")));
        let upstream = pin.clone().map(|pin| {
            reader.settings.add(pin.to_text());
            reader.settings.add(format!("{bounds:?} {:?}", entry.questions));
            reader.kept.get_or_make(&reader.settings, || match bounds {
                Some((idle, max)) => Upstream::new(name, reached, pin).bounded(idle, max),
                None => Upstream::new(name, reached, pin).shared(),
            })
        });
        Self {
            upstream,
            listed: ManifestServer {
                name: name.to_owned(),
                endpoint: endpoint.filter(|_| document::is_json(&pinned_file)),
                pinned_file,
                pin: pin.map(Arc::new),
                credentials,
                local,
            },
            reply: Settings::default().with(&entry.reply, &at.child("reply"), &mut reader.problems),
        }
    }
}

/// How long each caller's own child or session may be idle, and how many there may be. `None` if all share one.
fn bounds(
    entry: &ServerEntry,
    credentials: &Credentials,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<(Duration, usize)> {
    if entry.shared {
        let given =
            [("idle", entry.idle.is_some()), ("max_instances", entry.max_instances.is_some())];
        for (key, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
            let message = format!(
                "`{key}` is for each caller's own child or session, and all share this one"
            );
            reader.fault(at.child(key).key(), message, "remove it, or remove `shared`");
        }
        if credentials.are_of_each_caller() {
            let message =
                "a server that is told who calls, by `auth` or `headers`, cannot be shared";
            reader.fault(at.child("shared").key(), message, "remove `shared`");
        }
        return None;
    }
    let idle = match entry.idle.as_deref().map(humantime::parse_duration) {
        None => Upstream::USUAL_IDLE,
        Some(Ok(idle)) if !idle.is_zero() && idle <= LONGEST_IDLE => idle,
        Some(_) => {
            let message = "`idle` is not a duration above zero and up to 7d";
            reader.fault(at.child("idle"), message, "write it like 30s or 10m");
            LONGEST_IDLE
        }
    };
    Some((idle, entry.max_instances.unwrap_or(Upstream::USUAL_INSTANCES)))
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

/// Those that belong to the other way of reaching a server.
fn refuse_foreign_keys(entry: &ServerEntry, at: &Location, reader: &mut Reader<'_, '_>) {
    if entry.command.is_none() && entry.sandbox.is_some() {
        reader.fault(
            at.child("sandbox").key(),
            "`sandbox` is for a server with a `command`",
            "remove it",
        );
    }
    let given = [
        ("headers", !entry.headers.is_empty()),
        ("tls", entry.tls.is_some()),
        ("auth", entry.auth.is_some()),
    ];
    for (key, _) in given.into_iter().filter(|(_, is_given)| *is_given && entry.url.is_none()) {
        let message = format!("`{key}` is for a server with a `url`");
        reader.fault(at.child(key).key(), message, "give a program its credentials in `env`");
    }
}
