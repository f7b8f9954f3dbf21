//! Servers that `npx` and `uvx` fetch from their registries.

use std::{env, fs, path::PathBuf};

use serde_json::{Value, json};

use super::imported;
use crate::harness::*;

fn with_uv(project: Project) -> Project {
    let python = PathBuf::from(env::var_os("PLATFORM_TEST_PYTHON").unwrap());
    let path = format!("{}:{}", env::var("PATH").unwrap(), python.parent().unwrap().display());
    project.env("PATH", &path)
}

fn entry(project: &Project) -> Value {
    serde_json::from_str::<Value>(&project.read("tools.json")).unwrap()["servers"]["s"].take()
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_package_of_npx_is_fixed_installed_and_kept_in_its_sandbox() {
    let project = with_uv(Project::of("platform"))
        .with("files/a.txt", "listed")
        .with("other/b.txt", "unlisted");
    let [files, other] = ["files", "other"].map(|name| project.path(name));
    // A range, so that the test does not change with the registry.
    let wanted = "@modelcontextprotocol/server-filesystem@>=2026.8.31 <=2026.8.31";
    let project = imported(project, json!({ "command": "npx", "args": ["-y", wanted, files] }));
    let drafted = entry(&project);
    assert_eq!(drafted["command"]["args"][1], "@modelcontextprotocol/server-filesystem@2026.8.31");
    assert_eq!(drafted["sandbox"], json!({ "read": [], "write": [files], "network": false }));

    // The server itself is told that it may use both, and a new machine has no package.
    let mut manifest: Value = serde_json::from_str(&project.read("tools.json")).unwrap();
    manifest["servers"]["s"]["command"]["args"].as_array_mut().unwrap().push(json!(other));
    project.write("tools.json", &manifest.to_string());
    fs::remove_dir_all(project.path(".packages")).unwrap();
    assert_has(&project.run(&["check"]).stderr, &["run `platform pin s` before serving"]);
    project.run(&["pin"]).success();

    let server = project.serve();
    let read = |file: PathBuf| server.client().call("read_text_file", json!({ "path": file }));
    assert_eq!(ok(read(files.join("a.txt"))), "listed");
    assert_has(&refused(read(other.join("b.txt"))), &["EACCES", "Its sandbox has refused"]);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_package_of_uvx_is_fixed_installed_and_run_with_no_network() {
    let wanted = json!(["--from", "mcp-server-time>=2026.10.19,<=2026.10.19", "mcp-server-time"]);
    let project =
        imported(with_uv(Project::of("platform")), json!({ "command": "uvx", "args": wanted }));
    let drafted = entry(&project);
    assert_eq!(drafted["command"]["args"][1], "mcp-server-time==2026.10.19");
    assert_eq!(drafted["sandbox"]["network"], false);
    let server = project.serve();
    assert_has(
        &ok(server.client().call("get_current_time", json!({ "timezone": "Asia/Tokyo" }))),
        &["+09:00"],
    );
}

/// As under the systemd unit.
#[test]
#[ignore = "run by `cargo xtask interop`"]
fn with_no_sandbox_both_runners_work_from_a_home_that_holds_the_store() {
    let home = tempfile::tempdir().unwrap();
    let of_registries = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]
        .into_iter()
        .filter_map(|name| Some((name, env::var(name).ok()?)));
    let mut variables = Value::from_iter(of_registries);
    variables["NPM_CONFIG_USERCONFIG"] = json!(env::home_dir().unwrap().join(".npmrc"));
    let home = home.path().display().to_string();
    let project = Project::manifest(&format!(
        "servers:
  a: {{ command: {{ program: npx, args: [-y, '@modelcontextprotocol/server-memory@2026.8.31'], env: {variables} }}, pinned: a.json }}
  b: {{ command: {{ program: uvx, args: ['mcp-server-time@2026.10.19'], env: {variables} }}, pinned: b.json }}
tools:
  - {{ name: read_graph, permission: use, mcp: {{ server: a }} }}
  - {{ name: get_current_time, permission: use, mcp: {{ server: b }} }}"
    ))
    .configured(&format!("[audit]\nstore = '{home}/trail.db'\n"))
    .env("HOME", &home);
    let project = with_uv(project);
    project.run(&["pin"]).success();
    assert_has(&ok(project.call("read_graph", json!({}))), &["entities"]);
    assert_has(&ok(project.call("get_current_time", json!({ "timezone": "UTC" }))), &["+00:00"]);
}
