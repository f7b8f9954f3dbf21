//! Spans, by OpenTelemetry's conventions for MCP servers and for HTTP clients.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use opentelemetry::{
    Context, InstrumentationScope, Key, KeyValue,
    trace::{
        Span as _, SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId,
        Tracer, TracerProvider,
    },
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    trace::{SdkTracer, SdkTracerProvider, Span},
};
use platform_hosting::{
    BoxError,
    observe::{Attribute, Ended, Observer, Operation, OperationKind, TraceContext, Watch},
};

use crate::{PROMPTS_GET, TOOLS_CALL, collector::Collector, options::Destination, rpc_code};

/// How long a stopping host waits for its last spans to be sent.
const LAST_EXPORT: Duration = Duration::from_secs(1);

/// What the product is called, unless `OTEL_SERVICE_NAME` says otherwise.
#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) version: String,
}

/// It opens no span until it is [started](Self::start).
#[derive(Clone, Default)]
pub(crate) struct Traces(Arc<OnceLock<SdkTracer>>);

pub(crate) struct Exporting(SdkTracerProvider);

impl Traces {
    pub(crate) fn start(
        &self,
        destination: Destination,
        service: Option<&Service>,
    ) -> Result<Exporting, BoxError> {
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(Collector::new(destination.tls, destination.timeout))
            .with_endpoint(destination.url)
            .with_protocol(destination.protocol)
            .with_timeout(destination.timeout)
            .build()?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource(service))
            .with_batch_exporter(exporter)
            .build();
        let scope = InstrumentationScope::builder(env!("CARGO_PKG_NAME"))
            .with_version(env!("CARGO_PKG_VERSION"));
        self.0.get_or_init(|| provider.tracer_with_scope(scope.build()));
        Ok(Exporting(provider))
    }
}

impl Exporting {
    pub(crate) async fn stop(self) {
        let _ =
            tokio::task::spawn_blocking(move || self.0.shutdown_with_timeout(LAST_EXPORT)).await;
    }
}

fn resource(service: Option<&Service>) -> Resource {
    let detected = Resource::builder().build();
    let Some(Service { name, version }) = service else { return detected };
    let is_unset = |key: &'static str| {
        detected
            .get_ref(&Key::new(key))
            .is_none_or(|set| set.as_str().starts_with("unknown_service"))
    };
    let own = [("service.name", name), ("service.version", version)];
    let own = own.into_iter().filter(|(key, _)| is_unset(key));
    Resource::builder()
        .with_attributes(own.map(|(key, value)| KeyValue::new(key, value.clone())))
        .build()
}

impl Observer for Traces {
    fn began(&self, operation: &Operation<'_>) -> Option<Box<dyn Watch>> {
        let tracer = self.0.get()?;
        let method = operation.method();
        let (kind, name) = match (operation.kind(), operation.target()) {
            (OperationKind::Served, Some(target)) => {
                (SpanKind::Server, format!("{method} {target}"))
            }
            (OperationKind::Served, None) => (SpanKind::Server, method.to_owned()),
            _ => match tool_called_by(operation) {
                Some(tool) => (SpanKind::Client, format!("{method} {tool}")),
                None => (SpanKind::Client, method.to_owned()),
            },
        };
        let span = tracer.span_builder(name).with_kind(kind).with_attributes(attributes(operation));
        let span = span.start_with_context(tracer, &context_of(operation.parent()));
        Some(Box::new(Open { span, kind: operation.kind() }))
    }
}

fn tool_called_by<'a>(operation: &Operation<'a>) -> Option<&'a str> {
    operation.attributes().iter().find_map(|attribute| match attribute {
        ("gen_ai.tool.name", Attribute::Text(tool)) => Some(*tool),
        _ => None,
    })
}

fn attributes(operation: &Operation<'_>) -> Vec<KeyValue> {
    let text = |key: &'static str, value: &str| KeyValue::new(key, value.to_owned());
    let mut attributes = Vec::new();
    let method_key = match operation.kind() {
        OperationKind::HttpRequest => "http.request.method",
        OperationKind::Query => "db.operation.name",
        _ => "mcp.method.name",
    };
    attributes.push(text(method_key, operation.method()));
    let is_call = operation.method() == TOOLS_CALL;
    if is_call {
        attributes.push(KeyValue::new("gen_ai.operation.name", "execute_tool"));
    }
    if operation.kind() != OperationKind::Served {
        attributes.extend(operation.target().map(|upstream| text("platform.upstream", upstream)));
    } else if is_call {
        attributes.extend(operation.target().map(|tool| text("gen_ai.tool.name", tool)));
    } else if operation.method() == PROMPTS_GET {
        attributes.extend(operation.target().map(|prompt| text("gen_ai.prompt.name", prompt)));
    }
    for (key, value) in operation.attributes() {
        match *value {
            Attribute::Text(value) => attributes.push(text(key, value)),
            Attribute::Number(value) => attributes.push(KeyValue::new(*key, value)),
            _ => {}
        }
    }
    attributes
}

fn context_of(parent: Option<&TraceContext>) -> Context {
    let Some(parent) = parent else { return Context::new() };
    Context::new().with_remote_span_context(SpanContext::new(
        TraceId::from_bytes(parent.trace_id()),
        SpanId::from_bytes(parent.span_id()),
        TraceFlags::default().with_sampled(parent.is_sampled()),
        true,
        parent.tracestate().and_then(|state| state.parse().ok()).unwrap_or_default(),
    ))
}

struct Open {
    span: Span,
    kind: OperationKind,
}

impl Watch for Open {
    fn trace(&self) -> Option<TraceContext> {
        let own = self.span.span_context();
        let context = TraceContext::new(
            own.trace_id().to_bytes(),
            own.span_id().to_bytes(),
            own.is_sampled(),
        )?;
        Some(context.with_state(&own.trace_state().header()))
    }

    fn ended(mut self: Box<Self>, ended: &Ended<'_>) {
        let (outcome, error) = (ended.outcome(), ended.error_type());
        let span = &mut self.span;
        if self.kind == OperationKind::HttpRequest {
            if let Ok(status) = outcome.parse::<i64>() {
                span.set_attribute(KeyValue::new("http.response.status_code", status));
            }
        } else {
            span.set_attribute(KeyValue::new("platform.outcome", outcome.to_owned()));
            if let Some(code) = rpc_code(error) {
                span.set_attribute(KeyValue::new("rpc.response.status_code", code.to_owned()));
            }
        }
        if let Some(error) = error {
            span.set_attribute(KeyValue::new("error.type", error.to_owned()));
            // An error's own words could quote an argument.
            span.set_status(Status::error(""));
        }
        span.end();
    }
}
