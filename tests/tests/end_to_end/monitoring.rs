//! Prometheus itself, with the alert rules and the dashboard that are shipped.

use std::{net::TcpListener, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    harness::*,
    telemetry::{METRICS, api, project},
};

fn shipped(file: &str) -> PathBuf {
    repository().join("crates/platform-telemetry/monitoring").join(file)
}

#[test]
#[ignore = "needs Prometheus: see tests/README.md"]
fn promtool_accepts_the_alert_rules_and_each_fires_when_it_should() {
    let promtool =
        |words: &[&str], file| Ran::of(Command::new("promtool").args(words).arg(shipped(file)));
    assert_has(
        &promtool(&["check", "rules", "--lint-fatal"], "alerts.yaml").success(),
        &["SUCCESS"],
    );
    assert_has(&promtool(&["test", "rules"], "alerts.test.yaml").success(), &["SUCCESS"]);
}

#[test]
#[ignore = "needs Prometheus: see tests/README.md"]
fn prometheus_scrapes_us_raises_alerts_and_answers_each_query_of_the_dashboard() {
    let (api, store) = (api(), Store::sqlite());
    let project = project(&api, METRICS)
        .configured(&api_key("a", &["read"]))
        .configured(&format!("[audit]\nstore = '{}'\n", store.address()));
    let server = project.serve();
    let configuration = json!({
        "global": { "scrape_interval": "250ms", "evaluation_interval": "250ms" },
        "rule_files": [shipped("alerts.yaml")],
        "scrape_configs": [{ "job_name": "platform", "static_configs": [{ "targets": [server.metrics_address()] }] }],
    });
    project.write("prometheus.yaml", &configuration.to_string());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let listen = format!("--web.listen-address={address}");
    let flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", &listen];
    let _prometheus = Process::start(project.run_by("prometheus".into()).command(&flags));

    let mut client = server.client().bearer("key-of-a");
    let http = client.http.clone();
    let samples = |query: &str| {
        let asked = http.post(format!("http://{address}/api/v1/query")).form(&[("query", query)]);
        let Ok(Ok(answer)) =
            asked.send().and_then(|answer| answer.text()).map(|text| text.parse::<Value>())
        else {
            return Vec::new();
        };
        assert_eq!(answer["status"], "success", "{query}: {answer}");
        answer["data"]["result"].as_array().unwrap().clone()
    };
    let alerted = |name: &str| !samples(&format!("ALERTS{{alertname='{name}'}}")).is_empty();
    eventually(|| !samples("up == 1").is_empty());
    assert_eq!(samples("ALERTS").len(), 0);

    eventually(|| {
        client.reply_to_call("ungranted", json!({}));
        client.call("fetch", json!({ "status": 503 }));
        server.client().bearer("guess").status();
        ["PlatformDenialBurst", "PlatformApiFailing", "PlatformCredentialsRefused"]
            .into_iter()
            .all(alerted)
    });
    store.set_reachable(false);
    client.call("whoami", json!({}));
    eventually(|| alerted("PlatformAuditBehind"));
    store.set_reachable(true);

    project.write("scraped", &server.metrics());
    let scraped = std::fs::File::open(project.path("scraped")).unwrap();
    Ran::of(Command::new("promtool").args(["check", "metrics"]).stdin(scraped)).success();

    let dashboard: Value =
        std::fs::read_to_string(shipped("dashboard.json")).unwrap().parse().unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets =
        Vec::from_iter(panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()));
    assert!(targets.len() >= 8);
    for target in targets {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$job", ".+")
            .replace("$__rate_interval", "1m");
        println!("{query}");
        eventually(|| {
            client.reply_to_call("ungranted", json!({}));
            samples(&query).first().is_some_and(|sample| sample["value"][1] != "NaN")
        });
    }
}
