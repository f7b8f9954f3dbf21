//! Every person's own page: their accounts elsewhere, and the clients that act as them.

mod view;

use http::StatusCode;
use platform_hosting::{
    BoxError,
    state::State,
    web::{Body, json_response},
};
use platform_oauth::{Account, AccountError, Answer as Returned, Connected, SignedInClient};

use crate::{
    context::{Console, Viewer},
    names::PATH,
    response::{self, Answer, Problem, Response},
    visit::{Fields, Visit, page_with},
};
use view::Notice;

fn url_of(visit: &Visit, account: &Account, page: &str) -> String {
    format!("{}{PATH}/accounts/{}/{page}", visit.site.url(), account.name())
}

fn named<'a>(console: &'a Console, name: &str) -> Option<&'a Account> {
    console.accounts.iter().map(|account| &**account).find(|account| account.name() == name)
}

fn store_is_away(error: BoxError) -> Problem {
    tracing::warn!(%error, "cannot read or change a person's accounts");
    Problem::unavailable("Your accounts cannot be reached")
}

/// An authorization server fetches this, so it needs no sign-in.
pub(crate) fn client_document(console: &Console, visit: &Visit, path: &str) -> Option<Response> {
    let name = path.strip_prefix("accounts/")?.strip_suffix("/client.json")?;
    let account = named(console, name).filter(|account| !account.is_pasted())?;
    let [redirect, own] = ["callback", "client.json"].map(|page| url_of(visit, account, page));
    Some(json_response(StatusCode::OK, &Account::client_document(&redirect, &own)))
}

/// `form` is the body of a POST.
pub(crate) async fn route(viewer: &Viewer<'_>, below: &[&str], form: Option<Body>) -> Answer {
    let Some(state) = &viewer.console.state else {
        return if below.is_empty() {
            Ok(view::page(viewer, &[], &[], None))
        } else {
            Err(Problem::no_page())
        };
    };
    let account = |name| named(viewer.console, name).ok_or_else(Problem::no_page);
    match (below, form) {
        ([], None) => {
            page(viewer, state, viewer.visit.query.get("connected").map(Notice::Connected)).await
        }
        ([], Some(form)) => disconnect(viewer, state, &Fields::of_form(form).await?).await,
        ([name, "connect"], Some(form)) => {
            connect(viewer, state, account(name)?, &Fields::of_form(form).await?).await
        }
        ([name, "callback"], None) => {
            let (account, query) = (account(name)?, &viewer.visit.query);
            let returned = Returned {
                state: query.get("state"),
                code: query.get("code"),
                error: query.get("error"),
                iss: query.get("iss"),
            };
            conclude(viewer, state, account, account.finish(state, &viewer.person, returned).await)
                .await
        }
        _ => Err(Problem::no_page()),
    }
}

async fn page(viewer: &Viewer<'_>, state: &State, notice: Option<Notice<'_>>) -> Answer {
    let connected = Connected::all_of(state, &viewer.person).await.map_err(store_is_away)?;
    let suspensions = viewer.console.suspensions().await?;
    let clients =
        SignedInClient::all_of(state, &viewer.person, &suspensions).await.map_err(store_is_away)?;
    Ok(view::page(viewer, &connected, &clients, notice))
}

async fn connect(viewer: &Viewer<'_>, state: &State, account: &Account, form: &Fields) -> Answer {
    if account.is_pasted() {
        let pasted =
            account.paste(state, &viewer.person, form.get("token").unwrap_or_default()).await;
        return conclude(viewer, state, account, pasted).await;
    }
    let [redirect, document] =
        ["callback", "client.json"].map(|page| url_of(viewer.visit, account, page));
    match account.begin(state, &viewer.person, &redirect, &document).await {
        Ok(url) => response::redirect(&url),
        Err(error) => conclude(viewer, state, account, Err(error)).await,
    }
}

async fn conclude(
    viewer: &Viewer<'_>,
    state: &State,
    account: &Account,
    ended: Result<(), AccountError>,
) -> Answer {
    let Err(error) = ended else {
        return response::redirect(&viewer.link(&page_with(
            "accounts",
            "connected",
            account.name(),
        )));
    };
    tracing::warn!(account = account.name(), person = %viewer.person, %error, "an account was not connected");
    let mut response =
        page(viewer, state, Some(Notice::NotConnected(account.name(), &error))).await?;
    *response.status_mut() = StatusCode::BAD_REQUEST;
    Ok(response)
}

async fn disconnect(viewer: &Viewer<'_>, state: &State, form: &Fields) -> Answer {
    if let Some(name) = form.get("account") {
        Connected::end(state, &viewer.person, name, &viewer.console.accounts)
            .await
            .map_err(store_is_away)?;
    }
    if let Some(id) = form.get("client") {
        SignedInClient::end(state, &viewer.person, id).await.map_err(store_is_away)?;
    }
    response::redirect(&viewer.link("accounts"))
}
