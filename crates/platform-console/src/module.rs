//! The `[console]` section, and the module that reads it.

use std::sync::Arc;

use platform_hosting::{
    BoxError, Declare, Finding, HostStartupError, KnownCallers, Module, Prepare, Section, Start,
    StateKey, Tenancy,
    diagnostics::Diagnostic,
    sign_in::{CodeFlow, SignIns},
};
use platform_mcp::{McpHandle, Memories, Suspending};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    OneTimeLink,
    context::Console,
    link::random_text,
    names::{ACCESS, PATH, TRAIL},
    searches::Searches,
    session::Sessions,
    sign_outs::{Remembered, SignOuts},
};

const SECTION: &str = "console";

/// Turns the console on, at /console. It may be empty.
///
/// People approve held calls there, review access and read the trail. Its pages change no configuration, load
/// nothing from another host, and work without scripts.
///
/// | Page | Needs | Shows |
/// |---|---|---|
/// | Approvals | A grant under which you could approve or confirm | Who asks for what, with every argument |
/// | You | Nothing | What you may call, your requests, and your refusals of the last day |
/// | Accounts | Nothing | Your own accounts and signed-in clients |
/// | Callers | Nothing for your own. For others, `console.clear` or a rule's `approved_by` | What each has read and spent |
/// | Access | `console.access`, and `console.suspend` to cut a caller off | Who may call a tool, and what a caller may do |
/// | Trail | `console.trail` | The records, with the filters of `audit list` in its URL |
///
/// Only a grant with no `where`, `confirm` or `approved_by` gives these permissions. A person sees and decides only
/// within their own tenant, and having none is one more tenant. `console.all_tenants` sees across them.
///
/// | People sign in with | Set up | The sign-in ends |
/// |---|---|---|
/// | `[oauth]` | Nothing more | When the provider no longer vouches for them |
/// | An issuer, without `[oauth]` | The keys below, for a confidential client with the authorization code flow | With its access token |
/// | An API key | `key new NAME --console` | With the key |
/// | The link that `serve` prints | Nothing. It is there only with no authenticator, and works once | When an authenticator is configured |
///
/// A sign-in lasts 12 hours at most. Signing out ends it on every replica, and a new `state_key` ends them all.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConsoleOptions {
    /// The `name` of the issuer through which people sign in. With `[oauth]`, they sign in through that.
    issuer: Option<String>,
    /// What the console is registered as there. Its redirect URI is `public_url` followed by "/console/callback".
    client_id: Option<String>,
    /// That client's secret, such as "${file:console.secret}".
    client_secret: Option<String>,
    /// The scopes to ask for. By default, those that clients are told to ask for.
    scopes: Option<Vec<String>>,
}

/// The module that serves the console, if the configuration has a `[console]` section.
pub struct ConsoleModule {
    mcp: McpHandle,
    public_url: Option<String>,
    section: Option<Section<ConsoleOptions>>,
    prepared: Option<Prepared>,
    // These four go on in its successor.
    link: OneTimeLink,
    /// Random. It is in each cookie if a sign-out could not reach another process.
    process: String,
    sign_outs: Remembered,
    searches: Option<Arc<Searches>>,
}

struct Prepared {
    state_key: StateKey,
    sign_ins: SignIns,
    callers: KnownCallers,
    /// The host has no authenticator.
    is_local: bool,
}

impl ConsoleModule {
    /// A console for the tools of this module.
    pub fn new(mcp: McpHandle) -> Self {
        Self {
            mcp,
            link: OneTimeLink::default(),
            public_url: None,
            section: None,
            prepared: None,
            process: random_text(),
            sign_outs: Remembered::default(),
            searches: None,
        }
    }

    /// The way to the link that a product should print once it listens.
    pub fn link(&self) -> OneTimeLink {
        self.link.clone()
    }
}

impl Module for ConsoleModule {
    fn name(&self) -> &str {
        SECTION
    }

    fn successor(&self) -> Option<Self> {
        Some(Self {
            link: self.link.clone(),
            process: self.process.clone(),
            sign_outs: self.sign_outs.clone(),
            searches: self.searches.clone(),
            ..Self::new(self.mcp.clone())
        })
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let section = declare.section::<ConsoleOptions>(SECTION);
        if section.as_ref().is_some_and(|section| !section.is_written()) {
            return;
        }
        declare.permission(ACCESS, "See who may call what, in the console");
        declare.permission(TRAIL, "Read the audit trail, in the console");
        declare.permission(
            Memories::CLEAR,
            "Clear what flow rules remember of other callers, in the console",
        );
        declare.permission(Suspending::PERMISSION, "Suspend and resume callers, in the console");
        declare.permission(Tenancy::ALL_TENANTS, "See and decide for every tenant, in the console");
        declare.hold_page(&format!("{PATH}/approvals/"));
        declare.record_page(&format!("{PATH}/trail?correlation="));
        #[cfg(feature = "oauth")]
        declare.accounts_page(&format!("{PATH}/accounts"));
        if let Some(section) = &section
            && !declare.serves_http()
        {
            return declare.variables_on_demand(section.location().clone());
        }
        declare.reserve_route(PATH);
        self.public_url = declare.public_url().map(str::to_owned);
        self.section = section;
    }

    async fn prepare(&mut self, prepare: &mut Prepare<'_>) {
        let Some(section) = &self.section else { return };
        if section.is_whole() {
            check_client(section, prepare);
            check_sign_in(section, prepare);
        }
        let is_local = !prepare.authenticates();
        if is_local && self.link.is_too_late() {
            let unprinted = Diagnostic::new(
                "with no authenticator, `[console]` needs a link that is printed only at the start",
            )
            .at(section.location().clone().key())
            .help("restart the server");
            prepare.report(Finding::fault("restart_required", unprinted));
        }
        // Sign-outs are kept with the held calls, if there is a store.
        let _ = prepare.will_hold_calls();
        self.prepared = Some(Prepared {
            state_key: prepare.state_key().clone(),
            sign_ins: prepare.sign_ins().clone(),
            callers: prepare.callers().clone(),
            is_local,
        });
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        let link = self.link.clone();
        let (Some(section), Some(prepared)) = (self.section.take(), self.prepared.take()) else {
            start.on_success(move || link.turn_off());
            return Ok(());
        };
        let Prepared { state_key, sign_ins, callers, is_local } = prepared;
        let (review, approvals) =
            self.mcp.of_generation(start).ok_or("the host does not have its `McpModule`")?;
        if self.searches.is_none() {
            self.searches = start.audit_search().cloned().map(Searches::new).map(Arc::new);
        }
        let process = if start.holds().is_some() { String::new() } else { self.process.clone() };
        let console = Arc::new(Console {
            #[cfg(feature = "oauth")]
            accounts: review.accounts(),
            review,
            approvals,
            authorizer: start.authorizer().clone(),
            search: self.searches.clone(),
            clients: clients(&section, &sign_ins),
            state: start.state().cloned(),
            suspensions: start.suspensions().clone(),
            callers,
            link: link.clone(),
            sessions: Sessions::new(
                state_key,
                self.public_url.as_deref(),
                start.serves_tls(),
                is_local,
                process,
            ),
            sign_ins,
            sign_outs: SignOuts::new(start.holds(), &self.sign_outs),
        });
        start.pages(PATH, move |site, request| {
            let console = console.clone();
            async move { console.answer(site, request).await }
        });
        start.on_success(move || link.start(is_local));
        Ok(())
    }
}

impl std::fmt::Debug for ConsoleModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ConsoleModule").finish_non_exhaustive()
    }
}

/// A registration that the host has anyway takes the place of the console's own at the same issuer.
fn clients(options: &ConsoleOptions, sign_ins: &SignIns) -> Vec<CodeFlow> {
    let mut clients = Vec::new();
    if let Some(issuer) = sign_ins.registered_at() {
        let mut flow = CodeFlow::default();
        flow.issuer = issuer;
        clients.push(flow);
    }
    clients.extend(
        own_client(options).filter(|own| Some(&own.issuer) != sign_ins.registered_at().as_ref()),
    );
    clients
}

fn own_client(options: &ConsoleOptions) -> Option<CodeFlow> {
    let mut flow = CodeFlow::default();
    flow.issuer = options.issuer.clone()?;
    flow.client_id = options.client_id.clone()?;
    flow.client_secret.clone_from(&options.client_secret);
    flow.scopes.clone_from(&options.scopes);
    Some(flow)
}

fn check_client(section: &Section<ConsoleOptions>, prepare: &mut Prepare<'_>) {
    let keys = [
        ("issuer", &section.issuer),
        ("client_id", &section.client_id),
        ("client_secret", &section.client_secret),
    ];
    if section.scopes.is_some() || keys.iter().any(|(_, value)| value.is_some()) {
        for (key, _) in keys.iter().filter(|(_, value)| value.as_deref().is_none_or(str::is_empty))
        {
            let missing = Diagnostic::new(format!(
                "signing in through an issuer needs `console.{key}`"
            ))
            .at(section.location().child(key))
            .help("give `issuer`, `client_id` and `client_secret`, or leave `[console]` empty");
            prepare.fault(HostStartupError::invalid_configuration(missing));
        }
    }
    let known = prepare.sign_ins().issuers();
    if let Some(name) = section.issuer.as_ref().filter(|name| !known.contains(name)) {
        let unknown = Diagnostic::new(format!("no issuer is called `{name}`"))
            .at(section.location().child("issuer"))
            .suggest(name, known.iter().map(String::as_str))
            .help("give the `name` of an entry of `[[identity.issuers]]`");
        prepare.fault(HostStartupError::invalid_configuration(unknown));
    }
}

fn check_sign_in(section: &Section<ConsoleOptions>, prepare: &mut Prepare<'_>) {
    if !prepare.authenticates() {
        return;
    }
    let at = section.location().clone().key();
    let shared = prepare.sign_ins().registered_at();
    if shared.is_some() && shared == section.issuer {
        let unused = Diagnostic::new(
            "the console signs people in through `[oauth]`, so its own client there is not used",
        )
        .at(section.location().child("issuer"))
        .help("leave `[console]` empty");
        prepare.report(Finding::advice("unused_client", unused));
    }
    if section.issuer.is_none() && shared.is_none() && !prepare.sign_ins().takes_keys() {
        let nobody = Diagnostic::new("nobody can sign in to the console")
            .at(at)
            .help("add a key from `key new NAME --console`, or set `[console] issuer`");
        prepare.report(Finding::warning("no_sign_in", nobody));
    } else if !prepare.state_key().is_configured() {
        let random = Diagnostic::new("a sign-in to the console ends at a restart, and works on no other replica")
            .at(at)
            .help("set `[host] state_key = \"${file:state.key}\"`, and make that file with `openssl rand -hex 32`");
        prepare.report(Finding::advice("random_state_key", random));
    }
}
