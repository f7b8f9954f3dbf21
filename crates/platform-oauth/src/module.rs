use std::sync::Arc;

use platform_hosting::{
    BoxError, Declare, Finding, Module, Prepare, Start,
    diagnostics::{Diagnostic, Location},
};
use platform_outbound::Issuers;

use crate::{
    server::{AccessTokens, ConsoleSignIn, Server, Started, reserve_routes, serve_routes},
    settings::{OAuthOptions, Settings},
};

const SECTION: &str = "oauth";

/// The module that makes the host an authorization server, if the configuration has an `[oauth]` section.
///
/// The host also needs the modules of `platform-identity`, for the issuer, and `platform-audit`, for the store.
#[derive(Default)]
pub struct OAuthModule {
    declared: Option<(Settings, Location)>,
    serves_http: bool,
    server: Started,
}

impl OAuthModule {
    /// A module that does nothing until the configuration has its section.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Module for OAuthModule {
    fn name(&self) -> &str {
        SECTION
    }

    fn successor(&self) -> Option<Self> {
        Some(Self::new())
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let section = declare.section::<OAuthOptions>(SECTION);
        let Some(section) = section.filter(|section| section.is_written()) else { return };
        let settings = Settings::read(&section, declare);
        self.serves_http = declare.serves_http();
        if self.serves_http {
            reserve_routes(&settings.url, declare);
        } else {
            declare.variables_on_demand(section.location().clone());
        }
        declare.authenticator(AccessTokens::new(
            self.server.clone(),
            &settings.url,
            &settings.issuer,
        ));
        declare.sign_in(ConsoleSignIn {
            server: self.server.clone(),
            issuer: settings.issuer.clone(),
            asks_provider: self.serves_http,
        });
        self.declared = Some((settings, section.location().clone()));
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        let Some((settings, at)) = &mut self.declared else { return };
        prepare.will_keep_state("`[oauth]`", &at.clone().key());
        let callers = prepare.rules().grants().map(|grant| grant.callers());
        let named = callers
            .filter(|callers| callers.issuer() == settings.issuer)
            .filter_map(|callers| callers.scope());
        let mut named = Vec::from_iter(named.map(str::to_owned));
        named.sort();
        named.dedup();
        let registration = &mut settings.registration;
        named.retain(|scope| !registration.scopes.contains(scope));
        if registration.adds_usual_scopes {
            return registration.scopes.extend(named);
        }
        for scope in named {
            let unasked = Diagnostic::new(format!(
                "a grant needs the scope `{scope}`, and the provider is not asked for it"
            ))
            .at(at.child("scopes"))
            .help("add it, if people who sign in here are to get that grant");
            prepare.report(Finding::advice("unrequested_scope", unasked));
        }
    }

    /// A provider that is down does not stop startup: it is first asked when somebody signs in.
    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let Some((settings, _)) = self.declared.take() else { return Ok(()) };
        let issuer = start.shared::<Issuers>().and_then(|issuers| issuers.get(&settings.issuer));
        let issuer = issuer.ok_or("`oauth.issuer` is no entry of `[[identity.issuers]]`")?;
        let state = start.state().ok_or("there is no store")?.clone();
        let server = Arc::new(Server::new(settings, issuer, state, start.suspensions().clone()));
        self.server.fill(server.clone());
        if self.serves_http {
            serve_routes(server, start);
        }
        Ok(())
    }
}

impl std::fmt::Debug for OAuthModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OAuthModule").finish_non_exhaustive()
    }
}
