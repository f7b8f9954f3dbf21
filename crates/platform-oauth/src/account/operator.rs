//! Signs the operator in from a terminal, to read a server's tools. Nothing is kept.

use std::{convert::Infallible, net::Ipv4Addr, sync::Arc, time::Duration};

use http::{Request, Response, StatusCode};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use platform_hosting::web::Body;
use platform_outbound::Credential;
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet, time::timeout};

use super::{
    Account, AccountError, Answer, Endpoints, discovery,
    flow::{Beginning, Flow},
};
use crate::fields::Fields;

const PATH: &str = "/callback";
const TIME_TO_SIGN_IN: Duration = Duration::from_secs(300);
const LONGEST_CONNECTION: Duration = Duration::from_secs(5);
const MAX_CONNECTIONS: usize = 32;

/// A sign-in that waits for the operator's browser on loopback (RFC 8252).
pub struct OperatorSignIn<'a> {
    account: &'a Account,
    listener: TcpListener,
    flow: Arc<Flow>,
    url: String,
}

fn answer_in(fields: &Fields) -> Answer<'_> {
    Answer {
        state: fields.get("state"),
        code: fields.get("code"),
        error: fields.get("error"),
        iss: fields.get("iss"),
    }
}

impl Account {
    /// The authorization server that its MCP server names now. That is the reviewed one, if it is still among them.
    #[doc(hidden)]
    pub async fn issuer_now(&self) -> Result<Option<String>, AccountError> {
        let Ok(settings) = self.oauth_settings() else { return Ok(None) };
        let Endpoints::Discovered { issuer } = &settings.endpoints else { return Ok(None) };
        let discover =
            |reviewed| discovery::discover(&self.http, &self.url, &settings.headers, reviewed);
        let found = match discover(issuer.as_deref()).await {
            Err(_) if issuer.is_some() => discover(None).await,
            found => found,
        };
        Ok(found.map_err(AccountError::new)?.metadata["issuer"].as_str().map(str::to_owned))
    }

    /// The same account with this issuer as the reviewed one. It is an error if the operator's secret,
    /// which is for the earlier one, would then go to another.
    #[doc(hidden)]
    pub fn with_issuer(&self, issuer: &str) -> Result<Self, AccountError> {
        let mut settings = self.oauth_settings()?.clone();
        if let Endpoints::Discovered { issuer: Some(earlier) } = &settings.endpoints
            && earlier != issuer
            && settings.client_id.is_some()
        {
            return Err(AccountError::new(format!(
                "it now names the authorization server {issuer:?}, and `client_id` is for {earlier:?}; if the change is meant, register there, give the new `client_id` and `client_secret`, and remove `issuer` from the pin"
            )));
        }
        settings.endpoints = Endpoints::Discovered { issuer: Some(issuer.to_owned()) };
        Ok(Self {
            http: self.http.clone(),
            ..Self::oauth(&self.name, &self.url, settings, Default::default())
        })
    }

    /// For a token that the operator has pasted.
    #[doc(hidden)]
    pub fn credential_for(&self, pasted: &str) -> Result<Credential, AccountError> {
        self.credential_with(self.pasted_token(pasted)?)
            .ok_or(AccountError::new("the token cannot be a header"))
    }

    /// Begins to listen at `http://127.0.0.1:PORT/callback`. With port 0, any that is free.
    #[doc(hidden)]
    pub async fn sign_in_operator(&self, port: u16) -> Result<OperatorSignIn<'_>, AccountError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener
            .map_err(|error| AccountError::new(format!("cannot listen on loopback: {error}")))?;
        let redirect_uri =
            format!("http://{}{PATH}", listener.local_addr().map_err(AccountError::new)?);
        let beginning = Beginning { redirect_uri: &redirect_uri, document: None, more_scopes: &[] };
        let (flow, url) = self.begin_flow(beginning).await?;
        Ok(OperatorSignIn { account: self, listener, flow: Arc::new(flow), url })
    }
}

impl OperatorSignIn<'_> {
    /// What the operator must open.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits up to five minutes for them to come back.
    pub async fn credential(self) -> Result<Credential, AccountError> {
        let fields = timeout(TIME_TO_SIGN_IN, self.wait()).await;
        let fields =
            fields.map_err(|_| AccountError::new("nobody signed in within five minutes"))??;
        let issued = self.account.finish_flow(&self.flow, answer_in(&fields)).await?;
        Credential::bearer(&issued.access_token)
            .ok_or(AccountError::new("the token cannot be a header"))
    }

    async fn wait(&self) -> Result<Fields, AccountError> {
        let (sender, mut answers) = mpsc::channel(1);
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let (stream, _) = accepted.map_err(AccountError::new)?;
                    let (flow, sender) = (self.flow.clone(), sender.clone());
                    let service = service_fn(move |request| std::future::ready(Ok::<_, Infallible>(take(&request, &flow, &sender))));
                    let serving = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
                    connections.spawn(timeout(LONGEST_CONNECTION, serving));
                }
                // By then the browser has its page.
                Some(_) = connections.join_next() => {
                    if let Ok(fields) = answers.try_recv() {
                        return Ok(fields);
                    }
                }
            }
        }
    }
}

/// Any page can send the browser here, so only the flow's own answer ends the wait.
fn take<B>(request: &Request<B>, flow: &Flow, answers: &mpsc::Sender<Fields>) -> Response<Body> {
    let fields =
        Fields::parse(request.uri().query().unwrap_or_default().as_bytes()).unwrap_or_default();
    let (status, text) = if request.uri().path() == PATH && flow.is_answered_by(answer_in(&fields))
    {
        let _ = answers.try_send(fields);
        (StatusCode::OK, "You can close this page, and go back to the terminal.\n")
    } else {
        (
            StatusCode::BAD_REQUEST,
            "This is not the answer to the sign-in that the terminal has begun.\n",
        )
    };
    let response =
        Response::builder().status(status).header("content-type", "text/plain; charset=utf-8");
    response.body(text.to_owned().into()).expect("its head is valid")
}

impl std::fmt::Debug for OperatorSignIn<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("OperatorSignIn").field(self.account).finish()
    }
}
