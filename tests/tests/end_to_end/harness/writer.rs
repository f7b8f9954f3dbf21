//! A host in this process that stores whatever records a test makes up, as a wrong clock would.

use platform_audit::AuditModule;
use platform_hosting::{AuditRecord, AuditTrail, BoxError, Config, Host, Module, Start};
use serde_json::json;
use tokio::{runtime::Runtime, sync::oneshot, task::JoinSet};

use super::Project;

/// One chain, if the project is sealed.
pub(crate) struct Writer {
    runtime: Runtime,
    host: Option<Host>,
    trail: AuditTrail,
}

struct Lend(Option<oneshot::Sender<AuditTrail>>);

impl Module for Lend {
    fn name(&self) -> &str {
        "lend"
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        self.0.take().unwrap().send(start.audit_trail().clone()).unwrap();
        Ok(())
    }
}

impl Project {
    /// Only its `[audit]` section, for a host or a store in this process.
    pub(crate) fn audit_config(&self) -> Config {
        let whole = self.read("platform.toml");
        let section = whole.split("[audit]").nth(1).unwrap().split("\n[").next().unwrap();
        let mut config = Config::parse(&format!("[audit]{section}")).unwrap();
        for (name, value) in &self.environment {
            config = config.variable(name, value);
        }
        config.relative_to(self.path(""))
    }

    pub(crate) fn writer(&self) -> Writer {
        // On one thread, records that are offered together are committed together.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (lend, lent) = oneshot::channel();
        let host = Host::builder(self.audit_config()).module(AuditModule::new());
        let host = runtime.block_on(host.module(Lend(Some(lend))).start()).unwrap();
        Writer { runtime, host: Some(host), trail: lent.blocking_recv().unwrap() }
    }
}

impl Writer {
    /// A record with every field, of the first moment of this year. Its id ends in `number`.
    pub(crate) fn record(year: u64, number: u64) -> AuditRecord {
        let time = format!("{year}-01-01T00:00:00.000Z");
        let since_epoch =
            humantime::parse_rfc3339(&time).unwrap().duration_since(std::time::UNIX_EPOCH);
        let millis = since_epoch.unwrap().as_millis();
        let id = format!("{:08x}-{:04x}-7000-8000-{number:012}", millis >> 16, millis & 0xffff);
        serde_json::from_value(json!({
            "id": id, "time": time, "correlation": id, "issuer": "corp", "subject": format!("änn's {number}"),
            "action": "tool.call", "target": "close", "outcome": "succeeded", "duration_ms": number,
            "arguments": { "ticket": number, "note": "a \"b\"\n\0" }, "tenant": "acme", "trace": format!("{number:032x}"),
            "grant": "grant 1", "policy": "0123", "approval": "4567", "approver": "corp:bo",
        }))
        .unwrap()
    }

    /// Stores a [`record`](Self::record) for each year and number, in one commit.
    pub(crate) fn commit(&self, records: impl IntoIterator<Item = (u64, u64)>) {
        self.runtime.block_on(async {
            let mut storing = JoinSet::new();
            for (year, number) in records {
                let trail = self.trail.clone();
                storing
                    .spawn(async move { trail.record(&Self::record(year, number)).await.unwrap() });
            }
            storing.join_all().await;
        });
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.runtime.block_on(self.host.take().unwrap().shutdown());
    }
}
