//! What Prometheus scrapes. Every label is a word of ours, a status, or a name from the configuration.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use platform_hosting::{
    observe::{self, CredentialRefusal, Ended, Observer, Operation, OperationKind, Watch},
    web::Body,
};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Registry, Unit},
};
use tokio::{sync::Mutex, time::timeout};

use crate::{PROMPTS_GET, TOOLS_CALL, prefix_of_call, rpc_code};

/// In seconds, as OpenTelemetry's conventions for MCP give them.
const BUCKETS: [f64; 14] =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];

const COUNT_TIMEOUT: Duration = Duration::from_secs(1);

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
pub(crate) struct Metrics {
    series: Arc<Series>,
    /// Locked while it is encoded, so that many scrapers keep only one core busy.
    registry: Arc<Mutex<Registry>>,
}

struct Series {
    calls: Family<Labels, Counter>,
    mistaken_calls: Family<Labels, Counter>,
    rule_stops: Family<Labels, Counter>,
    running: Gauge,
    held: Gauge,
    /// `None` until the host has started.
    generation: ArcSwapOption<observe::Serving>,
    policy: Family<Labels, Gauge>,
    reloads: Family<Labels, Counter>,
    reload_failed: Gauge,
    duration: Family<Labels, Histogram, fn() -> Histogram>,
    refused_credentials: Family<Labels, Counter>,
    upstream_requests: Family<Labels, Counter>,
    waiting: Gauge,
    owed: Gauge,
    given_up: Counter,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let series = Series {
            calls: Family::default(),
            mistaken_calls: Family::default(),
            rule_stops: Family::default(),
            running: Gauge::default(),
            held: Gauge::default(),
            generation: ArcSwapOption::empty(),
            policy: Family::default(),
            reloads: Family::default(),
            reload_failed: Gauge::default(),
            duration: Family::new_with_constructor(|| Histogram::new(BUCKETS)),
            refused_credentials: Family::default(),
            upstream_requests: Family::default(),
            waiting: Gauge::default(),
            owed: Gauge::default(),
            given_up: Counter::default(),
        };
        // Prometheus sees no increase in a series that begins above zero.
        for reason in ["missing", "invalid", "unchecked"] {
            series.refused_credentials.get_or_create_owned(&labels([("reason", Some(reason))]));
        }
        for outcome in ["succeeded", "failed"] {
            series.reloads.get_or_create_owned(&labels([("outcome", Some(outcome))]));
        }
        let registry = Arc::new(Mutex::new(series.registry()));
        Self { series: Arc::new(series), registry }
    }

    pub(crate) async fn scrape(self) -> Response<Body> {
        let registry = self.registry.lock_owned().await;
        let generation = self.series.generation.load_full();
        self.series.policy.clear();
        if let Some(digest) = generation.as_ref().and_then(|serving| serving.policy.as_deref()) {
            self.series.policy.get_or_create(&labels([("policy", Some(digest))])).set(1);
        }
        let backlog =
            generation.as_ref().map(|serving| serving.trail.backlog()).unwrap_or_default();
        self.series.waiting.set(backlog.waiting as i64);
        self.series.owed.set(backlog.owed as i64);
        self.series.given_up.inner().store(backlog.given_up, Ordering::Relaxed);
        // While the store is away, the last count stands.
        if let Some(holds) = generation.as_ref().and_then(|serving| serving.holds.as_ref()) {
            if let Ok(Ok(count)) = timeout(COUNT_TIMEOUT, holds.count_waiting()).await {
                self.series.held.set(count as i64);
            }
        } else {
            self.series.held.set(0);
        }

        let encoding = tokio::task::spawn_blocking(move || {
            let mut text = String::new();
            prometheus_text::encode(&mut text, &registry).map(|()| text)
        });
        let mut response = Response::new(Body::default());
        if let Ok(Ok(text)) = encoding.await {
            *response.body_mut() = text.into();
            let media_type = HeaderValue::from_static(prometheus_text::CONTENT_TYPE);
            response.headers_mut().insert(CONTENT_TYPE, media_type);
        } else {
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
        }
        response
    }
}

impl Series {
    fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        registry.register_with_unit(
            "mcp_server_operation_duration",
            "Time from reading an MCP request to its answer",
            Unit::Seconds,
            self.duration.clone(),
        );
        let own = registry.sub_registry_with_prefix("platform");
        own.register("calls", "Tool calls that have ended", self.calls.clone());
        own.register(
            "calls_mistaken",
            "Failed tool calls that their own arguments explain",
            self.mistaken_calls.clone(),
        );
        own.register(
            "rule_refusals",
            "Calls that were denied, or that a flow rule or a budget has held",
            self.rule_stops.clone(),
        );
        own.register("calls_running", "Tool calls under way", self.running.clone());
        own.register(
            "calls_held",
            "Tool calls that wait for a person, on all replicas",
            self.held.clone(),
        );
        own.register(
            "refused_credentials",
            "Requests that were turned away before they had a caller",
            self.refused_credentials.clone(),
        );
        own.register(
            "upstream_requests",
            "Requests to APIs, servers and databases",
            self.upstream_requests.clone(),
        );
        own.register(
            "config_reloads",
            "Attempts to reload the configuration",
            self.reloads.clone(),
        );
        own.register(
            "config_reload_failed",
            "1 if the latest reload was refused",
            self.reload_failed.clone(),
        );
        own.register(
            "policy_info",
            "The digest of the tools and rules in force",
            self.policy.clone(),
        );
        own.register("audit_waiting", "Audit records that are being stored", self.waiting.clone());
        own.register("audit_owed", "Audit records that could not be stored yet", self.owed.clone());
        own.register(
            "audit_given_up",
            "Audit records that only the log has",
            self.given_up.clone(),
        );
        registry
    }
}

/// Those that have a value.
fn labels<const N: usize>(pairs: [(&'static str, Option<&str>); N]) -> Labels {
    pairs.into_iter().filter_map(|(name, value)| Some((name, value?.to_owned()))).collect()
}

impl Observer for Metrics {
    fn began(&self, operation: &Operation<'_>) -> Option<Box<dyn Watch>> {
        let series = self.series.clone();
        let target = operation.target().map(str::to_owned);
        match operation.kind() {
            OperationKind::Served => {
                let method = operation.method().to_owned();
                if prefix_of_call(&method).is_some() {
                    series.running.inc();
                }
                Some(Box::new(Serving { series, method, target, began: Instant::now() }))
            }
            _ => Some(Box::new(Requesting { series, upstream: target })),
        }
    }

    fn stopped_by_rule(&self, stop: &observe::RuleStop<'_>) {
        let of_stop = labels([
            ("reason", Some(stop.reason)),
            ("rule", Some(stop.rule)),
            ("outcome", Some(stop.outcome.as_str())),
        ]);
        self.series.rule_stops.get_or_create(&of_stop).inc();
    }

    fn serving(&self, generation: &observe::Serving) {
        self.series.generation.store(Some(Arc::new(generation.clone())));
    }

    fn reloaded(&self, has_succeeded: bool) {
        let outcome = if has_succeeded { "succeeded" } else { "failed" };
        self.series.reloads.get_or_create(&labels([("outcome", Some(outcome))])).inc();
        self.series.reload_failed.set((!has_succeeded).into());
    }

    fn refused_credential(&self, refusal: CredentialRefusal) {
        let reason = match refusal {
            CredentialRefusal::Missing => "missing",
            CredentialRefusal::Unchecked => "unchecked",
            _ => "invalid",
        };
        self.series.refused_credentials.get_or_create(&labels([("reason", Some(reason))])).inc();
    }
}

struct Serving {
    series: Arc<Series>,
    method: String,
    target: Option<String>,
    began: Instant,
}

impl Watch for Serving {
    fn ended(self: Box<Self>, ended: &Ended<'_>) {
        let (outcome, error) = (ended.outcome(), ended.error_type());
        let is_call = self.method == TOOLS_CALL;
        let tool = self.target.as_deref().filter(|_| is_call);
        let of_duration = labels([
            ("mcp_method_name", Some(&self.method)),
            ("gen_ai_operation_name", is_call.then_some("execute_tool")),
            ("gen_ai_tool_name", tool),
            ("gen_ai_prompt_name", self.target.as_deref().filter(|_| self.method == PROMPTS_GET)),
            ("error_type", error),
            ("rpc_response_status_code", rpc_code(error)),
        ]);
        self.series
            .duration
            .get_or_create(&of_duration)
            .observe(self.began.elapsed().as_secs_f64());
        if let Some(prefix) = prefix_of_call(&self.method) {
            let name = self.target.map(|name| format!("{prefix}{name}")).unwrap_or_default();
            let of_call = labels([("tool", Some(&name)), ("outcome", Some(outcome))]);
            self.series.calls.get_or_create(&of_call).inc();
            if ended.is_callers_mistake() {
                self.series.mistaken_calls.get_or_create(&labels([("tool", Some(&name))])).inc();
            }
            self.series.running.dec();
        }
    }
}

struct Requesting {
    series: Arc<Series>,
    upstream: Option<String>,
}

impl Watch for Requesting {
    fn ended(self: Box<Self>, ended: &Ended<'_>) {
        let labels =
            labels([("upstream", self.upstream.as_deref()), ("status", Some(ended.outcome()))]);
        self.series.upstream_requests.get_or_create(&labels).inc();
    }
}
