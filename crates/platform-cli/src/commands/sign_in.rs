//! Reads the tools of a server at which each caller has a token of their own, as the operator.

use std::io::{self, IsTerminal};

use platform_hosting::BoxError;
use platform_mcp_manifest::ManifestServer;
use platform_outbound::Credential;
use platform_upstream::{Endpoint, Identity, Pin, PinError};

#[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
pub(super) async fn fetch_pin(
    server: &ManifestServer,
    redirect_port: u16,
) -> Result<Pin, BoxError> {
    let endpoint = &server.endpoint().await?;
    #[cfg(feature = "oauth")]
    if let Some(account) = server.account() {
        return through(account, endpoint, redirect_port).await;
    }
    match Pin::fetch(endpoint).await {
        Err(refusal) if refusal.refuses_credential() && server.is_called_as_each_caller() => {
            let token = ask_for_token(server.name())?;
            let credential =
                Credential::bearer(token.trim()).ok_or("the token cannot be a header")?;
            Ok(fetch_with(credential, endpoint).await?)
        }
        fetched => Ok(fetched?),
    }
}

#[cfg(feature = "oauth")]
async fn through(
    account: &platform_oauth::Account,
    endpoint: &Endpoint,
    redirect_port: u16,
) -> Result<Pin, BoxError> {
    if account.is_pasted() {
        let credential = account.credential_for(&ask_for_token(account.name())?)?;
        return Ok(fetch_with(credential, endpoint).await?);
    }
    let issuer = account.issuer_now().await?;
    let with_issuer = issuer.as_ref().map(|issuer| account.with_issuer(issuer)).transpose()?;
    let sign_in = with_issuer.as_ref().unwrap_or(account).sign_in_operator(redirect_port).await?;
    show(account.name(), sign_in.url());
    let credential = sign_in.credential().await?;
    Ok(fetch_with(credential, endpoint).await?.with_issuer(issuer))
}

#[cfg(feature = "oauth")]
pub(super) fn show(server: &str, url: &str) {
    use crate::output::{for_terminal, tell};

    let server = for_terminal(server);
    tell(format_args!(
        "\nTo read the tools of `{server}`, sign in there with a browser on this computer. No token is kept.\n\n  {url}\n"
    ));
}

async fn fetch_with(credential: Credential, endpoint: &Endpoint) -> Result<Pin, PinError> {
    Pin::fetch(&endpoint.with_identity(&Identity::default().credential(credential))).await
}

fn ask_for_token(server: &str) -> Result<String, BoxError> {
    let mut token = String::new();
    if io::stdin().is_terminal() {
        token = rpassword::prompt_password(format!(
            "Paste a token of yours for `{server}`. It is not kept: "
        ))?;
    } else {
        io::stdin().read_line(&mut token)?;
    }
    if token.trim().is_empty() {
        return Err("it needs a token of yours; give one on standard input".into());
    }
    Ok(token)
}
