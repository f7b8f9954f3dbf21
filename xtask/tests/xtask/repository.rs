//! Checks on this repository.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::{append, relock, root, xtask};

/// The repository's own files, without what builds and installs leave.
fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let own = entries
        .filter(|path| !["target", "node_modules", ".git"].iter().any(|name| path.ends_with(name)));
    own.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn this_workspace_passes_check_graph() {
    let (code, output) = xtask(root(), &["check-graph"]);
    assert_eq!(code, 0, "{output}");
}

#[test]
fn a_violation_of_each_rule_is_caught_in_a_copy_of_this_workspace() {
    // This also fetches the crates of other platforms, which the copy then finds offline.
    xtask(root(), &["graph"]);
    let copy = tempfile::tempdir().unwrap();
    for file in files(root()) {
        let destination = copy.path().join(file.strip_prefix(root()).unwrap());
        fs::create_dir_all(destination.parent().unwrap()).unwrap();
        fs::copy(file, destination).unwrap();
    }
    let plant = |file: &str, text: &str| append(&copy.path().join("crates").join(file), text);
    plant(
        "platform-identity/Cargo.toml",
        "[build-dependencies]\nplatform-audit.workspace = true\n",
    );
    plant(
        "platform-audit/Cargo.toml",
        "[target.'cfg(windows)'.dependencies]\nrmcp.workspace = true\n",
    );
    plant(
        "platform-mcp/src/protocol/sdk/handler.rs",
        "impl crate::McpHandle { pub fn leak(&self) -> Option<Tool> { None } }\n",
    );
    plant("platform-hosting/src/lib.rs", "pub fn leak(_: uuid::Uuid) {}\n");
    relock(copy.path());
    let (code, output) = xtask(copy.path(), &["check-graph"]);
    assert_eq!(code, 1);
    for expected in [
        "error[roles]: module `platform-identity` depends on module `platform-audit`",
        "chain: platform-cli -> platform-audit (optional) -> rmcp (cfg(windows))",
        "error[sdk-in-api]: `crate::McpHandle::leak` of `platform-mcp` names `Tool`",
        "error[foreign-in-api]: `leak` of `platform-hosting` names `uuid::Uuid`",
    ] {
        assert!(output.contains(expected), "{expected} is not in:\n{output}");
    }
}

#[test]
fn the_architecture_page_shows_the_real_graph() {
    let page =
        fs::read_to_string(root().join("design/architecture.md")).unwrap().replace("\r\n", "\n");
    let drawn = page.split("```mermaid\n").nth(1).and_then(|rest| rest.split("```").next());
    assert_eq!(
        drawn,
        Some(xtask(root(), &["graph"]).1.as_str()),
        "paste the output of `cargo xtask graph`"
    );
}

#[test]
fn the_contract_names_tests_that_exist() {
    let sources = files(root())
        .into_iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    let code = String::from_iter(sources.map(|file| fs::read_to_string(file).unwrap()));
    let contract = fs::read_to_string(root().join("design/contract.md")).unwrap();
    let rows = Vec::from_iter(contract.lines().filter(|line| line.starts_with("| C")));
    assert_eq!(rows.len(), 20);
    for row in rows {
        let named = Vec::from_iter(row.split('|').nth(3).unwrap().split('`').skip(1).step_by(2));
        assert!(
            !named.is_empty() && named.iter().all(|test| code.contains(&format!("fn {test}("))),
            "{row}"
        );
    }
}

#[test]
fn the_version_of_rust_that_is_claimed_is_the_one_that_ci_builds_with() {
    let version = env!("CARGO_PKG_RUST_VERSION");
    for (file, claim) in [
        ("README.md", format!("Rust ({version} or newer)")),
        (".github/workflows/ci.yml", format!("rustup default {version}")),
        ("Dockerfile", format!("FROM rust:{version}-")),
    ] {
        let text = fs::read_to_string(root().join(file)).unwrap();
        assert!(text.contains(&claim), "{file} does not say `{claim}`");
    }
}

fn anchors(page: &Path) -> BTreeSet<String> {
    let text = fs::read_to_string(page).unwrap_or_default();
    let headings = text
        .lines()
        .filter(|line| line.starts_with('#'))
        .map(|line| line.trim_start_matches('#').trim().to_lowercase());
    headings
        .map(|heading| {
            heading
                .replace(' ', "-")
                .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        })
        .collect()
}

/// The links of a page that lead nowhere. Those to the web are not followed.
fn broken_links(page: &Path, text: &str) -> Vec<String> {
    let links = Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    });
    let broken = links.filter(|link| !link.starts_with("https://")).filter(|link| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        !target.exists() || !anchor.is_empty() && !anchors(&target).contains(anchor)
    });
    broken.collect()
}

#[test]
fn links_in_the_markdown_lead_somewhere() {
    let planted = "[a](missing.md) [b](README.md#no-such-heading) [c](LICENSE)";
    assert_eq!(
        broken_links(&root().join("README.md"), planted),
        ["missing.md", "README.md#no-such-heading"]
    );
    for page in files(root())
        .iter()
        .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
    {
        assert_eq!(
            broken_links(page, &fs::read_to_string(page).unwrap()),
            [""; 0],
            "in {}",
            page.display()
        );
    }
}
