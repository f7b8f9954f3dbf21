use platform_hosting::{
    BoxError, Declare, HostStartupError, Module, Start, Stop, diagnostics::Diagnostic,
};

use crate::{
    metrics::Metrics,
    options::{self, Destination, TelemetryOptions},
    traces::{Exporting, Service, Traces},
};

const SECTION: &str = "telemetry";

/// The module that offers metrics and sends traces, as `[telemetry]` says.
///
/// It lasts as long as the process, so a change of that section needs a restart.
#[derive(Default)]
pub struct TelemetryModule {
    service: Option<Service>,
    traces: Option<(Traces, Destination)>,
    /// A fault that an unset variable may explain. `check` passes over it, and a server does not.
    deferred: Option<Diagnostic>,
    exporting: Option<Exporting>,
}

impl TelemetryModule {
    /// A module that does nothing until the configuration has a `[telemetry]` section.
    pub fn new() -> Self {
        Self::default()
    }

    /// The `service.name` and `service.version` of its spans, unless `OTEL_*` variables give them.
    #[must_use]
    pub fn service(self, name: impl Into<String>, version: impl Into<String>) -> Self {
        Self { service: Some(Service { name: name.into(), version: version.into() }), ..self }
    }

    fn report(&mut self, problem: Diagnostic, written: Option<&str>, declare: &mut Declare<'_>) {
        if written.is_some_and(|text| text.contains("${")) {
            self.deferred = Some(problem);
        } else {
            declare.fault(HostStartupError::invalid_configuration(problem));
        }
    }
}

impl Module for TelemetryModule {
    fn name(&self) -> &str {
        "telemetry"
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        let Some(section) = declare.section::<TelemetryOptions>(SECTION) else { return };
        if !section.is_written() {
            if let Some(advice) = options::advice_on_variables() {
                declare.report(advice);
            }
            return;
        }
        match options::metrics_address(&section) {
            _ if !declare.serves_http() => {
                declare.variables_on_demand(section.location().child("metrics"))
            }
            Ok(Some(address)) => {
                let metrics = Metrics::new();
                declare.observer(metrics.clone());
                let at = section.location().child("metrics");
                declare.side_route(address, at, "/metrics", move |_| metrics.clone().scrape());
            }
            Ok(None) => {}
            Err(problem) => self.report(problem, section.metrics.as_deref(), declare),
        }
        match Destination::read(&section) {
            Ok(Some(destination)) => {
                let traces = Traces::default();
                declare.observer(traces.clone());
                crate::options::protect_files(declare.files_read());
                self.traces = Some((traces, destination));
            }
            Ok(None) => {}
            Err(problem) => self.report(problem, section.otlp.as_deref(), declare),
        }
    }

    async fn start(&mut self, _: &mut Start<'_>) -> Result<(), BoxError> {
        if let Some(problem) = self.deferred.take() {
            return Err(problem.message().into());
        }
        if let Some((traces, destination)) = self.traces.take() {
            self.exporting = Some(traces.start(destination, self.service.as_ref())?);
        }
        Ok(())
    }

    async fn stop(&mut self, _: &Stop) {
        if let Some(exporting) = self.exporting.take() {
            exporting.stop().await;
        }
    }
}

impl std::fmt::Debug for TelemetryModule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TelemetryModule").field("service", &self.service).finish_non_exhaustive()
    }
}
