//! Pins a server at which each person has their own account, as the operator sees it.

use platform_hosting::BoxError;
use platform_oauth::{Account, OAuthSettings};
use platform_outbound::Tls;
use platform_upstream::{Endpoint, Identity, Pin};
use serde_json::json;

use super::entry::Drafted;

/// For a server that has refused a request with no token. It gives the entry its `auth`.
pub(super) async fn pin(
    drafted: &mut Drafted,
    endpoint: &Endpoint,
    show: fn(&str, &str),
) -> Result<Pin, BoxError> {
    let (url, headers) = drafted.open_url.clone().ok_or("it does not take its credential")?;
    let mut settings = OAuthSettings::default();
    settings.headers = headers;
    let account = Account::oauth(&drafted.name, &url, settings, Tls::new());
    let issuer = account.issuer_now().await?.ok_or("it names no authorization server")?;
    let account = account.with_issuer(&issuer)?;
    let sign_in = account.sign_in_operator(0).await?;
    show(&drafted.written, sign_in.url());
    let operator = Identity::default().credential(sign_in.credential().await?);
    let pin = Pin::fetch(&endpoint.with_identity(&operator)).await?;
    drafted.entry["auth"] = json!({ "account": {} });
    Ok(pin.with_issuer(Some(issuer)))
}
