//! `import --servers`.

use serde_json::{Value, json};

use crate::harness::*;

const IMPORT: [&str; 5] = ["import", "--servers", "client.json", "--out", "tools.yaml"];

fn mock() -> Value {
    json!({ "command": binary("upstream"), "args": ["handshake"] })
}

/// The configuration that the import has printed.
pub(crate) fn printed_configuration(output: &str) -> &str {
    &output[output.find("[manifest]").unwrap()..]
}

#[test]
fn a_clients_file_becomes_a_served_tool_and_no_credential_is_in_the_draft() {
    let mut server = mock();
    server["args"] =
        json!(["handshake", "--api-key", "SECRET-1", "postgres://ann:SECRET-2@db.invalid/a"]);
    server["env"] = json!({ "GITHUB_TOKEN": "SECRET-3", "LEVEL": "debug" });
    let file = json!({ "mcpServers": {
        "My Files": server,
        "off": { "command": "nothing", "disabled": true },
        "old": { "type": "sse", "url": "http://a.invalid/sse" },
        "gone": { "command": "no-such-program" },
    } });
    let project = Project::of("platform").with("client.json", &file.to_string());
    let ran = project.run(&IMPORT);
    let all = format!(
        "{}{}{}{}",
        ran.stdout,
        ran.stderr,
        project.read("tools.yaml"),
        project.read("my_files.tools.json")
    );
    assert!(!all.contains("SECRET-"), "{all}");
    let output = ran.success();
    assert_has(
        &output,
        &[
            "Wrote 13 tools",
            "`off`: it is disabled",
            "HTTP+SSE",
            "cannot run no-such-program",
            "Nothing is exposed yet",
            "GITHUB_TOKEN: the value in `env.GITHUB_TOKEN` of `My Files`",
            "MY_FILES_API_KEY: the value in argument 3",
        ],
    );
    assert_has(
        &project.read("tools.yaml"),
        &["LEVEL: debug", "omit: [api_key]", "permission: my_files.read"],
    );

    let project = project.with("platform.toml", printed_configuration(&output));
    assert_eq!(project.codes("faults"), [""; 0]);
    project.replace("platform.toml", "exposed = [", "exposed = ['echo', ");
    let unset = project.run(&["pin"]);
    assert_eq!(unset.code, 1);
    assert_has(&unset.stderr, &["GITHUB_TOKEN", "`my_files` is not pinned"]);
    let project = project
        .env("GITHUB_TOKEN", "a1b2c")
        .env("MY_FILES_API_KEY", "d3e4f")
        .env("MY_FILES_SECRET", "g5h6i");
    project.run(&["check", "--deny-warnings"]).success();
    assert_eq!(
        ok(project.stdio(LATEST).call("echo", json!({ "value": "d3e4f" }))),
        r#"{"value":"[redacted]"}"#
    );

    let again = project.run(&IMPORT);
    assert_eq!(again.code, 1);
    assert_has(&again.stderr, &["add `--force`"]);
}

#[test]
fn each_clients_file_gives_the_same_draft_however_it_is_saved() {
    let server = mock();
    let in_one_line = json!({ "type": "stdio", "command": format!("'{}' handshake", binary("upstream").display()) });
    let drafts = [
        json!({ "mcpServers": { "m": server } }).to_string(),
        format!("\u{feff}{{\r\n  // Mine\r\n  \"inputs\": [],\r\n  \"servers\": {{ \"m\": {server}, }},\r\n}}\r\n"),
        json!({ "editor.tabSize": 2, "mcp": { "servers": { "m": in_one_line } } }).to_string(),
    ]
    .map(|file| {
        let project = Project::of("platform").with("client.json", &file);
        project.run(&IMPORT).success();
        project.read("tools.yaml")
    });
    assert!(drafts.iter().all(|draft| *draft == drafts[0]), "{drafts:#?}");
}

#[test]
fn a_workspaces_variables_and_files_are_followed() {
    let mut server = mock();
    server["cwd"] = "${workspaceFolder}/work".into();
    server["envFile"] = "${workspaceFolder}/.env".into();
    server["env"] = json!({ "API_KEY": "${input:the-key}" });
    let project = Project::of("platform")
        .with(".vscode/mcp.json", &json!({ "servers": { "a": server, "b": mock() } }).to_string())
        .with(".env", "# Mine\r\nDB_PASSWORD='SECRET-1'\r\n")
        .with("work/mode", "");
    project
        .run(&[
            "import",
            "--servers",
            ".vscode/mcp.json",
            "--out",
            "gate/tools.json",
            "--without-sandbox",
        ])
        .success();
    let draft: Value = serde_json::from_str(&project.read("gate/tools.json")).unwrap();
    let command = &draft["servers"]["a"]["command"];
    assert_eq!(command["env"], json!({ "DB_PASSWORD": "${DB_PASSWORD}", "API_KEY": "${THE_KEY}" }));
    assert!(command["dir"].as_str().unwrap().ends_with("/work"));
    assert_ne!(project.read("work/started"), "");
    assert_has(&draft["tools"].to_string(), &[r#""a_echo""#, r#""b_echo""#]);
}

#[test]
fn a_variable_means_one_thing_and_a_programs_own_is_left_to_it() {
    let with = |key: &str, value: Value| {
        let mut server = mock();
        server[key] = value;
        server
    };
    let mut remote = with("env", json!({ "AUTH_HEADER": "Bearer SECRET-2" }));
    remote["args"] = json!(["handshake", "--header", "Authorization:${AUTH_HEADER}"]);
    let file = json!({ "servers": {
        "a": with("env", json!({ "API_KEY": "SECRET-1" })),
        "b": with("env", json!({ "TOKEN": "${input:api-key}" })),
        "remote": remote,
    } });
    let project = Project::of("platform").with("client.json", &file.to_string());
    let output = project.run(&IMPORT).success();
    assert_has(
        &project.read("tools.yaml"),
        &["${A_API_KEY}", "${API_KEY}", "Authorization:$${AUTH_HEADER}"],
    );
    assert_has(
        &output,
        &["  API_KEY: the input", "the value after `Bearer ` in `env.AUTH_HEADER`"],
    );
    assert!(!output.contains("  AUTH_HEADER"), "{output}");
}

#[test]
fn a_file_that_gives_nothing_writes_nothing_and_is_not_quoted() {
    for (file, words) in [
        (
            r#"{ "mcpServers": { "a": { "env": { "K": "SECRET-1" } "command": "a" } } }"#,
            "client.json:1:",
        ),
        (r#"{ "mcpServers": {} }"#, "lists no server"),
        (
            r#"{ "servers": { "a": { "command": "a", "args": ["${command:pick}"] } } }"#,
            "only its client can fill in",
        ),
    ] {
        let project = Project::of("platform").with("client.json", file);
        let ran = project.run(&IMPORT);
        assert_eq!((ran.code, project.path("tools.yaml").exists()), (1, false));
        assert_has(&ran.stderr, &[words]);
        assert!(!ran.stderr.contains("SECRET-"));
    }
}

#[test]
fn zeds_codexs_and_geminis_files_give_what_claudes_gives() {
    let program = json!(binary("upstream"));
    let api = Api::mcp(|_| None);
    let url = json!(api.url);
    let (args, env) = (json!(["handshake"]), json!({ "LEVEL": "debug", "HOST": "${HOST}" }));
    let local = json!({ "command": program, "args": args, "env": env });
    let headers =
        json!({ "X-Team": "blue", "X-Site": "${HOST}", "Authorization": "Bearer ${WEB_TOKEN}" });
    let remote = json!({ "url": url, "headers": headers });
    let gemini =
        json!({ "mcpServers": { "m": local, "web": { "httpUrl": url, "headers": headers } } });
    let old_zed =
        json!({ "command": { "path": program, "args": args, "env": env }, "settings": {} });
    let codex = format!(
        "\u{feff}# Mine\r\n[mcp_servers.m]\r\ncommand = {program}\r\nargs = {args}\r\nenv_vars = ['HOST']\r\nenv.LEVEL = 'debug'\r\n\
         [mcp_servers.web]\r\nurl = {url}\r\nbearer_token_env_var = 'WEB_TOKEN'\r\n\
         http_headers.X-Team = 'blue'\r\nenv_http_headers.X-Site = 'HOST'\r\n"
    );
    let drafts = [
        (".mcp.json", json!({ "mcpServers": { "m": local, "web": remote } }).to_string()),
        (
            ".zed/settings.json",
            json!({ "context_servers": { "m": local, "web": remote } }).to_string(),
        ),
        (
            ".zed/settings.json",
            json!({ "context_servers": { "m": old_zed, "web": remote } }).to_string(),
        ),
        (
            ".gemini/settings.json",
            gemini.to_string().replace("${HOST}", "$HOST").replace("${WEB_TOKEN}", "$WEB_TOKEN"),
        ),
        (".codex/config.toml", codex),
    ]
    .map(|(name, text)| {
        let project = Project::of("platform").with(name, &text).env("WEB_TOKEN", "s3cret");
        project.run(&["import", "--servers", name, "--out", "tools.yaml"]).success();
        assert_eq!(api.last().headers["authorization"], "Bearer s3cret");
        project.read("tools.yaml")
    });
    assert!(drafts.iter().all(|draft| *draft == drafts[0]), "{drafts:#?}");

    let broken = Project::of("platform").with("c.toml", "[mcp_servers.a]\nenv.K = SECRET-1");
    let ran = broken.run(&["import", "--servers", "c.toml", "--out", "tools.yaml"]);
    assert!(ran.stderr.contains("c.toml:2:") && !ran.stderr.contains("SECRET-"), "{}", ran.stderr);
}

#[test]
fn each_projects_server_runs_in_its_own_folder_wherever_the_manifest_is() {
    let project = Project::of("platform").with("shop/mode", "").with("blog/mode", "");
    let mut few = mock();
    few["includeTools"] = json!(["echo", "hang"]);
    few["excludeTools"] = json!(["hang"]);
    let mut projects = json!({});
    for name in ["shop", "blog", "gone"] {
        projects[project.path(name).display().to_string()] = json!({ "mcpServers": { "m": few } });
    }
    project.write(".claude.json", &json!({ "projects": projects }).to_string());
    let printed = project
        .run(&[
            "import",
            "--servers",
            ".claude.json",
            "--out",
            "shop/gate/tools.yaml",
            "--without-sandbox",
        ])
        .success();
    assert_has(
        &printed,
        &[
            "Wrote 2 tools",
            "`m in gone`: its folder",
            "`hang` of `m`: the client's file turns it off",
        ],
    );
    assert_has(&project.read("shop/gate/tools.yaml"), &["dir: \"..\"", "m_in_blog"]);

    project.write("platform.toml", printed_configuration(&printed));
    for (tool, folder) in [("m_echo", "shop"), ("m_in_blog_echo", "blog")] {
        project.write(&format!("{folder}/started"), "");
        ok(project.call(tool, json!({})));
        assert_ne!(project.read(&format!("{folder}/started")), "");
    }
}

#[test]
fn geminis_timeout_is_kept_and_a_server_that_it_excludes_is_not_started() {
    let mut slow = mock();
    slow["timeout"] = 600_000.into();
    let file = json!({ "mcp": { "excluded": ["x"] }, "mcpServers": { "m": slow, "x": mock() } });
    let project = Project::of("platform").with(".gemini/settings.json", &file.to_string());
    let printed = project
        .run(&["import", "--servers", ".gemini/settings.json", "--out", "tools.yaml"])
        .success();
    assert_has(&printed, &["Wrote 13 tools", "`x`: it is disabled"]);
    assert_eq!(project.read("tools.yaml").matches("timeout: \"600s\"").count(), 13);
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandbox_is_drafted_from_what_the_command_names_and_the_pin_is_made_in_it() {
    let project = Project::of("platform")
        .with("notes/mode", "")
        .with("app/package.json", "{}")
        .with("app/dist/main.js", "");
    let with = |more: Value| {
        let mut server = mock();
        server["args"].as_array_mut().unwrap().extend(more.as_array().unwrap().clone());
        server
    };
    let [notes, script, whole] =
        ["notes", "app/dist/main.js", ""].map(|name| project.path(name).display().to_string());
    let mut watched = with(json!([]));
    watched["cwd"] = "notes".into();
    let file = json!({ "mcpServers": {
        "files": with(json!([script, format!("--root={notes}"), "https://api.invalid/v1"])),
        "database": with(json!(["postgres://db.invalid/a"])),
        "wide": with(json!([whole])),
        "watched": watched,
    } });
    project.write("client.json", &file.to_string());
    let printed =
        project.run(&["import", "--servers", "client.json", "--out", "tools.json"]).success();
    let servers =
        serde_json::from_str::<Value>(&project.read("tools.json")).unwrap()["servers"].take();
    assert_eq!(
        servers["files"]["sandbox"],
        json!({ "read": ["app"], "write": [notes], "network": ["api.invalid:443"] })
    );
    assert_eq!(servers["database"]["sandbox"], json!({ "read": [], "write": [], "network": true }));
    assert_eq!(
        servers["watched"]["sandbox"],
        json!({ "read": ["notes"], "write": [], "network": false })
    );
    assert!(!project.path("notes/started").exists());
    assert_eq!(servers["wide"]["sandbox"], Value::Null);
    assert_has(
        &printed,
        &["`wide` has no `sandbox`", "platform-audit.db", "`watched` has no network"],
    );
}

#[test]
fn a_drafted_sandbox_leaves_out_the_clients_file_and_no_uri_is_drafted_twice() {
    let project =
        Project::of("platform").with("app/package.json", "{}").with("app/dist/main.js", "");
    let server = json!({ "command": binary("library"), "args": ["stateless", project.path("app/dist/main.js")] });
    project.write(
        "app/.mcp.json",
        &json!({ "mcpServers": { "one": server, "two": server } }).to_string(),
    );
    let printed =
        project.run(&["import", "--servers", "app/.mcp.json", "--out", "tools.json"]).success();
    let draft: Value = serde_json::from_str(&project.read("tools.json")).unwrap();
    assert_eq!(draft["servers"]["one"]["sandbox"]["read"], json!(["app/dist", "app/package.json"]));
    assert!(
        draft["resources"].as_array().unwrap().iter().all(|entry| entry["mcp"]["server"] == "one")
    );
    assert_has(&printed, &["another server has its URI"]);
}

#[test]
fn a_package_with_no_fixed_version_is_a_warning() {
    let manifest = "servers: { s: { command: { program: npx, args: [-y, '@acme/notes@latest'] }, pinned: s.json } }";
    let project = Project::manifest(manifest).with("s.json", r#"{ "tools": [] }"#);
    assert!(project.codes("warnings").contains(&"unfixed_version".to_owned()));
    assert_has(&project.run(&["check"]).stderr, &["`@acme/notes@1.2.3`"]);
    project.replace("tools.yaml", "latest", "2.0.1");
    assert!(!project.codes("warnings").contains(&"unfixed_version".to_owned()));
    project.replace("tools.yaml", "[-y,", "[-y, --novel,");
    assert_has(&project.run(&["check"]).stderr, &["not known which package is run"]);
}
