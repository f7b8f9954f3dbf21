//! The three ways in: an issuer, a key that is marked for the console, and the one-time link.

use std::time::{Duration, SystemTime};

use http::StatusCode;
use maud::html;
use platform_hosting::{
    AuthenticationError, Principal,
    sign_in::{CodeFlow, Ticket},
    web::Body,
};
use serde::{Deserialize, Serialize};

use crate::{
    context::Console,
    layout,
    link::random_text,
    names::PATH,
    response::{self, Answer, Problem},
    session::{FLOWS, LEFT, SESSION},
    text::{prose, shown},
    visit::{Fields, Visit},
};

/// The whole ticket of whoever used the one-time link.
const LOCAL: &str = "local";
const MAX_NEXT_BYTES: usize = 2000;

/// What the browser keeps while it is at the issuer.
#[derive(Serialize, Deserialize)]
struct Underway {
    issuer: String,
    state: String,
    verifier: String,
    next: String,
}

/// What the cookie holds.
struct SignedIn {
    /// When it began, in milliseconds, a dot, and random text. It is what signing out ends.
    id: String,
    ticket: String,
}

impl SignedIn {
    fn began(&self) -> SystemTime {
        let millis = self.id.split_once('.').and_then(|(millis, _)| millis.parse().ok());
        SystemTime::UNIX_EPOCH + Duration::from_millis(millis.unwrap_or_default())
    }
}

fn signed_in(console: &Console, visit: &Visit) -> Option<SignedIn> {
    let text = console.sessions.read(SESSION, visit)?;
    let (id, ticket) = text.split_once(' ')?;
    Some(SignedIn { id: id.to_owned(), ticket: ticket.to_owned() })
}

pub(crate) async fn person(console: &Console, visit: &Visit) -> Result<Option<Principal>, Problem> {
    let Some(signed_in) = signed_in(console, visit) else { return Ok(None) };
    let has_ended = console.sign_outs.has(&signed_in.id).await.map_err(|error| {
        tracing::warn!(%error, "cannot tell whether a sign-in to the console has ended");
        Problem::unavailable("Your sign-in cannot be checked")
    })?;
    if has_ended {
        return Ok(None);
    }
    if signed_in.ticket == LOCAL {
        return Ok(console.sessions.is_local.then(Principal::local));
    }
    let person = console.sign_ins.resume(&signed_in.ticket).await.map_err(|error| {
        tracing::warn!(%error, "cannot resume a sign-in to the console");
        Problem::unavailable("Your sign-in cannot be checked")
    })?;
    let suspensions = console.suspensions().await?;
    Ok(person.filter(|person| !suspensions.has_ended(person, signed_in.began())))
}

/// The page to go on to. Only one of the console's own will do.
fn next(fields: &Fields) -> &str {
    let is_own = |page: &&str| {
        let name = page.split(['/', '?']).next().unwrap_or_default();
        ["approvals", "access", "trail", "accounts", "callers", "me"].contains(&name)
            && page.len() <= MAX_NEXT_BYTES
            && page.bytes().all(|byte| byte.is_ascii_graphic())
    };
    fields.get("next").filter(is_own).unwrap_or_default()
}

async fn admit(console: &Console, visit: &Visit, ticket: &Ticket, next: &str) -> Answer {
    let mut response = response::redirect(&visit.link(next))?;
    let began = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let signed_in = format!("{began}.{} {}", random_text(), ticket.text());
    console.sessions.write(SESSION, visit, &signed_in, ticket.expires(), &mut response)?;
    if console.sessions.read(LEFT, visit).is_some() {
        console.sessions.clear(LEFT, visit, &mut response);
    }
    let person = console.sign_ins.resume(ticket.text()).await.ok().flatten();
    tracing::info!(person = %person.unwrap_or_else(Principal::local), "signed in to the console");
    Ok(response)
}

pub(crate) async fn page(console: &Console, visit: &Visit) -> Answer {
    let next = next(&visit.query);
    if visit.query.get("link").is_some_and(|token| console.link.redeem(token)) {
        return admit(console, visit, &Ticket::new(LOCAL), next).await;
    }
    // Signing in anew is the way out of a sign-in that cannot be checked.
    if let Ok(Some(_)) = person(console, visit).await {
        return response::redirect(&visit.link(next));
    }
    match visit.query.get("link") {
        Some(_) => refuse(
            console,
            visit,
            next,
            "That link has been used, or is from an earlier run of the server.",
        ),
        None => form(console, visit, next, StatusCode::OK, None),
    }
}

/// For a decision that was sent after its sender's sign-in had ended.
pub(crate) async fn after_lost_decision(console: &Console, visit: &Visit, body: Body) -> Answer {
    let mut why =
        "Nothing was decided, since your sign-in has ended. Sign in, and decide again.".to_owned();
    if let Some(reason) = Fields::of_form(body).await?.get("reason") {
        why += &format!(" Your reason was: {reason}");
    }
    refuse(console, visit, next(&Fields::default().with("next", &visit.page())), &why)
}

fn refuse(console: &Console, visit: &Visit, next: &str, why: &str) -> Answer {
    form(console, visit, next, StatusCode::UNAUTHORIZED, Some(why))
}

fn form(
    console: &Console,
    visit: &Visit,
    next: &str,
    status: StatusCode,
    error: Option<&str>,
) -> Answer {
    let takes_keys = console.sign_ins.takes_keys();
    let content = html! {
        section.card.door {
            h1 { "Sign in" }
            @if let Some(error) = error {
                p.notice.bad role="alert" { (prose(error)) }
            } @else if next.starts_with("approvals/") {
                p.quiet { "Then you will see the request that your link leads to." }
            }
            @for client in &console.clients {
                @let query = Fields::default().with("next", next).with("issuer", &client.issuer);
                a.button.primary href=(visit.link(&query.after("authorize"))) {
                    span { "Continue with " (shown(&client.issuer)) }
                }
            }
            @if takes_keys {
                form method="post" action=(visit.link("sign-in")) {
                    input type="hidden" name="next" value=(next);
                    label { "Console key" input type="password" name="key" required autocomplete="current-password"; }
                    button.primary[console.clients.is_empty()] { "Sign in with a key" }
                }
                p.quiet { (prose("A key that an AI client uses does not open the console. An operator makes one that does, with `key new NAME --console`.")) }
            } @else if console.sessions.is_local {
                p { (prose("Open the link that `serve` printed when it started. It works once. For a new one, restart the server.")) }
            } @else if console.clients.is_empty() {
                p { (prose("No way to sign in is set up. An operator can add a key from `key new NAME --console`, or set `issuer` under `[console]`.")) }
            }
        }
    };
    Ok(response::page(status, layout::frame(visit, None, None, "Sign in", content)))
}

pub(crate) async fn with_key(console: &Console, visit: &Visit, body: Body) -> Answer {
    let fields = Fields::of_form(body).await?;
    let next = next(&fields);
    match console.sign_ins.with_key(fields.get("key").unwrap_or_default().trim()).await {
        Ok(ticket) => admit(console, visit, &ticket, next).await,
        Err(error) if error.is_unavailable() => {
            Err(Problem::unavailable("The key cannot be checked"))
        }
        Err(_) => refuse(
            console,
            visit,
            next,
            "That key is unknown, has expired, or is not marked `console = true`. Or its holder is suspended.",
        ),
    }
}

fn flow(console: &Console, visit: &Visit, underway: &Underway) -> Result<CodeFlow, Problem> {
    let client = console.clients.iter().find(|client| client.issuer == underway.issuer);
    let mut flow = client.ok_or_else(Problem::no_page)?.clone();
    flow.resource = format!("{}/mcp", visit.site.url());
    flow.redirect_uri = format!("{}{PATH}/callback", visit.site.url());
    flow.state.clone_from(&underway.state);
    flow.verifier.clone_from(&underway.verifier);
    Ok(flow)
}

fn issuer_is_away(error: &AuthenticationError) -> Problem {
    tracing::warn!(%error, "cannot sign a person in through the issuer");
    Problem::unavailable("The issuer did not answer as it should")
}

pub(crate) async fn go_to_issuer(console: &Console, visit: &Visit) -> Answer {
    let usual = console.clients.first().map(|client| client.issuer.as_str());
    let underway = Underway {
        issuer: visit.query.get("issuer").or(usual).unwrap_or_default().to_owned(),
        state: random_text(),
        verifier: random_text(),
        next: next(&visit.query).to_owned(),
    };
    let url = console.sign_ins.authorization_url(&flow(console, visit, &underway)?).await;
    let mut url = url.map_err(|error| issuer_is_away(&error))?;
    if console.sessions.read(LEFT, visit).is_some() {
        url = asking_anew(&url).unwrap_or(url);
    }
    let mut response = response::redirect(&url)?;
    let free = FLOWS.into_iter().find(|kind| console.sessions.read(*kind, visit).is_none());
    let kept = serde_json::json!(underway).to_string();
    console.sessions.write(free.unwrap_or(FLOWS[0]), visit, &kept, None, &mut response)?;
    Ok(response)
}

/// The issuer still knows whoever has signed out here, and would sign them in unasked. An operator's own `prompt` stays.
fn asking_anew(url: &str) -> Option<String> {
    let mut url = url::Url::parse(url)
        .ok()
        .filter(|url| url.query_pairs().all(|(name, _)| name != "prompt"))?;
    url.query_pairs_mut().append_pair("prompt", "login");
    Some(url.into())
}

pub(crate) async fn come_back(console: &Console, visit: &Visit) -> Answer {
    let own = FLOWS.into_iter().find_map(|kind| {
        let underway: Underway = serde_json::from_str(&console.sessions.read(kind, visit)?).ok()?;
        (visit.query.get("state") == Some(&underway.state)).then_some((kind, underway))
    });
    let Some((kept_as, underway)) = own else {
        let why = "This sign-in took too long, or began in another browser or at another address. Start it again.";
        return refuse(console, visit, "", why);
    };
    let next = &underway.next;
    let Some(code) = visit.query.get("code") else {
        let error = visit.query.get("error").unwrap_or("no code");
        return refuse(
            console,
            visit,
            next,
            &format!("The issuer did not sign you in. It answered `{error:.64}`."),
        );
    };
    let mut flow = flow(console, visit, &underway)?;
    flow.answered_by = visit.query.get("iss").map(str::to_owned);
    let mut response = match console.sign_ins.with_code(&flow, code).await {
        Ok(ticket) => admit(console, visit, &ticket, next).await?,
        Err(error) if error.is_unavailable() => return Err(issuer_is_away(&error)),
        Err(error) => {
            refuse(console, visit, next, &format!("You are not signed in, because {error}."))?
        }
    };
    console.sessions.clear(kept_as, visit, &mut response);
    Ok(response)
}

pub(crate) async fn sign_out(console: &Console, visit: &Visit) -> Answer {
    if let Some(SignedIn { id, ticket }) = signed_in(console, visit) {
        console.sign_outs.add(&id, SystemTime::now() + SESSION.lifetime).await.map_err(
            |error| {
                tracing::warn!(%error, "cannot end a sign-in to the console");
                Problem::unavailable("You are not signed out yet")
            },
        )?;
        if let Err(error) = console.sign_ins.sign_out(&ticket).await {
            tracing::warn!(%error, "a sign-in to the console has ended, and its tokens stay until they expire");
        }
    }
    let mut response = response::redirect(&visit.link("sign-in"))?;
    console.sessions.clear(SESSION, visit, &mut response);
    if !console.clients.is_empty() {
        console.sessions.write(LEFT, visit, "", None, &mut response)?;
    }
    Ok(response)
}
