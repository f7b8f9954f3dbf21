//! The manual's generated pages and the published schemas are what the program says of itself.
//!
//! With `PLATFORM_UPDATE=1` these tests write them anew.

mod keys;

use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use serde_json::Value;

use crate::harness::*;

fn printed(arguments: &[&str]) -> String {
    Project::of("platform").run(arguments).success()
}

fn explanations() -> Value {
    serde_json::from_str(&printed(&["explain", "--format", "json"])).unwrap()
}

#[track_caller]
fn assert_current(file: &str, text: &str) {
    let path = repository().join(file);
    if std::env::var_os("PLATFORM_UPDATE").is_some() {
        fs::write(&path, text).unwrap();
    }
    let saved = fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
    assert!(
        saved == text,
        "{file} is out of date: run `PLATFORM_UPDATE=1 cargo test --workspace reference::`"
    );
}

#[track_caller]
fn assert_page(name: &str, title: &str, source: &str, body: &str) {
    let notice =
        format!("<!-- Generated from `{source}`. tests/README.md says how to update it. -->");
    assert_current(
        &format!("manual/reference/{name}.md"),
        &format!("{notice}\n\n# {title}\n\n{}\n", body.trim_end()),
    );
}

#[test]
fn the_pages_of_keys_are_current() {
    for (file, page, title, syntax) in [
        ("config", "configuration", "Configuration", keys::Syntax::Toml),
        ("manifest", "manifest", "The manifest", keys::Syntax::Yaml),
        ("test", "policy-tests", "Policy tests", keys::Syntax::Yaml),
    ] {
        let schema = printed(&["schema", file]);
        assert_current(&format!("crates/platform-cli/schemas/{file}.json"), &schema);
        let body = keys::page(&serde_json::from_str(&schema).unwrap(), syntax);
        assert_page(page, title, &format!("platform schema {file}"), &body);
    }
}

/// The help of this command and of each below it.
fn add_help(words: &[&str], page: &mut String) {
    let help = printed(&[words, &["--help"]].concat());
    let (about, usage) = help.split_once("Usage:").unwrap();
    let below = usage.split_once("Commands:\n").map_or("", |(_, rest)| rest);
    let below = below.lines().map_while(|line| line.split_whitespace().next());
    let below = Vec::from_iter(below.filter(|name| *name != "help"));
    if !words.is_empty() {
        *page += &format!("## `platform {}`\n\n", words.join(" "));
    }
    *page += about;
    if words.is_empty() || below.is_empty() {
        // The short form has one line for each option.
        let short = printed(&[words, &["-h"]].concat());
        let is_everywhere = |line: &str| {
            !words.is_empty() && (line.contains("--config <") || line.contains("-h, --help"))
        };
        let lines =
            short[short.find("Usage:").unwrap()..].lines().filter(|line| !is_everywhere(line));
        let usage = Vec::from_iter(lines.map(str::trim_end)).join("\n");
        *page += &format!("```text\n{}\n```\n\n", usage.trim_end_matches("Options:").trim_end());
    }
    for name in below {
        add_help(&[words, &[name]].concat(), page);
    }
}

#[test]
fn the_page_of_commands_is_current() {
    let mut body = String::new();
    add_help(&[], &mut body);
    assert_page("commands", "Commands", "platform --help", &body);
}

#[test]
fn the_page_of_findings_is_current() {
    let mut body = "\
Every check of `platform check`, of a start and of a reload ends in *findings*. Each has a code, which `platform explain CODE` looks up.

| Level | Means | Effect |
|---|---|---|
| Fault | The files do something other than they say, or a protection that they ask for would not hold | It stops a start or a reload |
| Warning | They do what they say, and that is probably not meant | It fails `check --deny-warnings` |
| Advice | They could be tidier | None |
"
    .to_owned();
    for (code, one) in explanations().as_object().unwrap() {
        let levels =
            Vec::from_iter(one["levels"].as_array().unwrap().iter().filter_map(Value::as_str));
        let [cause, remedy] = ["cause", "remedy"].map(|key| one[key].as_str().unwrap());
        body += &format!(
            "\n## `{code}`\n\n**Cause** ({})**:** {cause}\n\n**Remedy:** {remedy}\n",
            levels.join(" or ")
        );
    }
    assert_page("findings", "Findings", "platform explain", &body);
}

fn sources(folder: &Path) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    String::from_iter(paths.map(|path| match path.extension() {
        _ if path.is_dir() && !path.ends_with("tests") => sources(&path),
        Some(extension) if extension == "rs" => {
            let code = fs::read_to_string(&path).unwrap();
            code.split("\nmod tests {").next().unwrap().to_owned()
        }
        _ => String::new(),
    }))
}

#[test]
fn each_code_in_the_crates_is_explained_at_its_level_and_no_other() {
    let code = sources(&repository().join("crates"));
    let explained = explanations();
    let made = Regex::new(
        r#"(?:Finding::(fault|warning|advice)|HostStartupError::custom)\(\s*"([a-z_]+)""#,
    )
    .unwrap();
    let mut found = BTreeSet::new();
    for captures in made.captures_iter(&code) {
        let level = captures.get(1).map_or("fault", |level| level.as_str());
        let levels = explained[&captures[2]]["levels"].as_array();
        assert!(levels.is_some_and(|all| all.contains(&level.into())), "{level} {}", &captures[2]);
        found.insert(captures[2].to_owned());
    }
    assert!(found.len() > 50, "the pattern no longer finds them");
    for name in explained.as_object().unwrap().keys() {
        assert!(code.contains(&format!("\"{name}\"")), "nothing reports {name}");
    }
}

#[test]
fn explain_takes_a_code_as_it_is_printed_and_suggests_a_spelling() {
    let explained = printed(&["explain", "error[rule_violated]:"]);
    assert_has(&explained, &["rule_violated (fault)", "Cause: A grant admits", "Remedy: Narrow"]);
    let ran = Project::of("platform").run(&["explain", "rule_violatd"]);
    assert_eq!(ran.code, 1);
    assert_has(&ran.stderr, &["did you mean `rule_violated`?"]);
}
