//! `/health/live` and `/health/ready`.

use std::{sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, join_all};
use http::{Response, StatusCode};
use serde_json::json;

use super::Route;
use crate::{
    AuditTrail, BoxError,
    diagnostics::causes,
    logging,
    web::{Body, json_response},
};

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(crate) struct HealthCheck {
    pub(crate) name: String,
    pub(crate) check: Arc<dyn Fn() -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>,
}

pub(crate) fn routes() -> [(String, Route); 2] {
    [("/health/live".into(), Route::Liveness), ("/health/ready".into(), Route::Readiness)]
}

/// For a host whose only trail is its log. While that takes no lines, every call fails.
pub(crate) fn of_the_log(trail: AuditTrail) -> HealthCheck {
    let check = move || {
        let is_behind = logging::is_stuck() || trail.backlog().owed > 0;
        let checked =
            if is_behind { Err("standard error takes no more lines".into()) } else { Ok(()) };
        Box::pin(std::future::ready(checked)) as _
    };
    HealthCheck { name: "audit".to_owned(), check: Arc::new(check) }
}

pub(crate) async fn report(checks: &[HealthCheck], draining: bool) -> Response<Body> {
    let results = join_all(checks.iter().map(async |HealthCheck { name, check }| {
        let result =
            tokio::time::timeout(TIMEOUT, check()).await.unwrap_or_else(|late| Err(late.into()));
        if let Err(error) = &result {
            tracing::warn!(check = name, error = %causes(&**error), "not ready");
        }
        (name, result.is_ok())
    }))
    .await;
    let word = |healthy| if healthy { "healthy" } else { "unhealthy" };
    let healthy = !draining && results.iter().all(|(_, healthy)| *healthy);
    let checks =
        results.iter().map(|(name, healthy)| json!({ "name": name, "status": word(*healthy) }));
    let status = if healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    json_response(status, &json!({ "status": word(healthy), "checks": Vec::from_iter(checks) }))
}
