//! What `check` says of faulty files.

use serde_json::json;

use crate::harness::*;

fn tool(rest: &str) -> Project {
    Project::manifest(&format!(
        "apis: {{ a: {{ base_url: 'http://127.0.0.1:1' }} }}\ntools: [{{ name: t, description: d, permission: use, {rest} }}]"
    ))
}

fn schema(schema: &str) -> Project {
    tool(&format!("command: {{ program: x }}, input_schema: {schema}"))
}

#[test]
fn faults_read_like_a_compilers_and_are_the_same_with_crlf_and_a_mark() {
    let config = "[manifest]\nfiles = [\"tools.yaml\"]\n\n[mcp]\nexposed = [\"gret\"] # é\nlimits.timout = \"1s\"\n";
    let manifest = "version: 1\npermissions:\n  use: Use\ntools:\n  - name: greet\n    description: Grüße\n    permission: usr\n    command: { program: echo, args: [\"{who}\"] }\n";
    let expected = r#"error[unknown_exposed_tool]: `exposed` names `gret`, and no such tool is registered
 --> platform.toml:5:12
  |
5 | exposed = ["gret"] 
  |            ^^^^^^
  |
  = help: did you mean `greet`?
  = help: list each tool by its exact name; there is no wildcard

error[invalid_configuration]: unknown key `timout` in `mcp.limits`
 --> platform.toml:6:8
  |
6 | limits.timout = "**"
  |        ^^^^^^
  |
  = help: did you mean `timeout`?

error[unregistered_permission]: tool `greet` names the permission `usr`, which nobody declares
 --> tools.yaml:7:17
  |
7 |     permission: usr
  |                 ^^^
  |
  = help: did you mean `use`?
  = help: declare it under `permissions` in a manifest, or with `.permission(…)` on the host

error[invalid_manifest]: unknown placeholder `{who}`
 --> tools.yaml:8:38
  |
8 |     command: { program: echo, args: ["{who}"] }
  |                                      ^^^^^^^
  |
  = help: declare the parameter in `input_schema`, or in `fixed`
  = help: write `{{` and `}}` for literal braces

4 faults found
The command `explain CODE` gives the cause and the remedy of each.
"#;
    for save in [
        |text: &str| text.to_owned(),
        |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let project = Project::of("platform")
            .with("platform.toml", &save(config))
            .with("tools.yaml", &save(manifest));
        assert_eq!(
            project.run(&["check"]).stderr.replace(" \n", "\n"),
            expected.replace(" \n", "\n")
        );
    }
}

#[test]
fn a_faulty_configuration_names_its_cause() {
    for (text, code, says) in [
        ("[mcpp]", "invalid_configuration", "did you mean `mcp`?"),
        (
            "[mcp]\nexposed = []\nexposed = []",
            "invalid_configuration",
            "platform.toml:3:1: not valid TOML: duplicate key `exposed`",
        ),
        ("[mcp]\nexposed =\u{a0}[]", "invalid_configuration", "here is a no-break space"),
        ("[mcp]\nexposed = 'a'", "invalid_configuration", "`mcp.exposed` must be a list, not text"),
        ("[mcp.limits]\ntimeout = 'soon'", "invalid_configuration", "not a duration"),
        ("[mcp.limits]\nconcurrent_calls = 0", "invalid_configuration", "minimum of 1"),
        (
            "[mcp.limits]\ncalls_per_second = 99999999999",
            "invalid_configuration",
            "`mcp.limits.calls_per_second`",
        ),
        ("[host]\nlisten = '8080'", "invalid_configuration", "127.0.0.1:8080"),
        ("[host]\nlisten = '${'", "invalid_configuration", "does not name a variable"),
        ("[host]\nallowed_origins = ['*']", "invalid_configuration", "no wildcard"),
        ("[audit]\nstore = 'mysql://x'", "invalid_configuration", "not a store"),
        (
            "[[permissions.grants]]\nissuer = 'api-key'",
            "invalid_configuration",
            "`everyone = true`",
        ),
        (
            "[[permissions.grants]]\nissuer = 'local'\nroles = ['x']",
            "invalid_configuration",
            "role `x`",
        ),
        ("[permissions.roles]\nr = ['x']", "unregistered_permission", "role `r`"),
        (
            "[manifest]\nfiles = ['gone.yaml']\n[mcp]\nexposed = ['t']",
            "invalid_manifest",
            "cannot read gone.yaml",
        ),
    ] {
        let project = Project::of("platform").with("platform.toml", text);
        assert_eq!(project.codes("faults"), [code], "{text}");
        assert_has(project.check()["faults"][0]["message"].as_str().unwrap(), &[says]);
    }
}

#[test]
fn a_faulty_manifest_names_its_cause() {
    let properties = "input_schema: { properties: { id: {}, other: {} } }";
    for (project, says) in [
        (tool("name: again"), "duplicate"),
        (tool("title: é, timeout: @"), "not valid YAML"),
        (tool("timeout: 1s"), "exactly one of `command`, `http`, `mcp` and `sql`"),
        (tool("comand: { program: x }"), "did you mean `command`?"),
        (tool("command: { program: x, args: [1.10] }"), "put it in quotes"),
        (tool("command: { program: x, args: ['${HOME}'] }"), "variables expand only in"),
        (tool("command: { program: x, args: ['{caller.subject}'] }"), "unknown placeholder"),
        (
            tool("command: { program: x, env: { A: '{caller.subjet}' } }"),
            "did you mean `caller.subject`?",
        ),
        (tool(&format!("{properties}, command: {{ program: '{{id}}' }}")), "plain name or path"),
        (tool("http: { api: b, path: /x }"), "no API is called `b`"),
        (tool("http: { api: a, path: '@elsewhere/x' }"), "starts with `/`"),
        (tool("http: { api: a, operation: x }"), "no `openapi` file"),
        (
            tool(&format!("{properties}, http: {{ api: a, path: /x }}, omit: [othr]")),
            "did you mean `other`?",
        ),
        (
            tool(&format!("{properties}, http: {{ api: a, path: '/{{id}}' }}, omit: [id]")),
            "the path needs `id`",
        ),
        (
            tool(&format!(
                "{properties}, http: {{ api: a, path: /x }}, narrow: {{ id: {{ enums: [1] }} }}"
            )),
            "did you mean `enum`?",
        ),
        (
            tool(&format!("{properties}, http: {{ api: a, path: /x }}, rename: {{ id: other }}")),
            "would both be called",
        ),
    ] {
        assert_eq!(project.codes("faults"), ["invalid_manifest"], "{says}");
        assert_has(
            project.check()["faults"][0]["message"].as_str().unwrap(),
            &["tools.yaml:4:", says],
        );
    }
}

#[test]
fn json_manifests_take_comments_and_refuse_repeated_keys() {
    let project = Project::of("platform").with("platform.toml", "manifest.files = ['m.json']");
    project.write("m.json", "\u{feff}{\r\n\t// a comment\r\n\t\"version\": 1,\r\n}");
    assert_eq!(project.codes("faults"), [""; 0]);
    project.write("m.json", "{\"version\": 1,\n \"version\": 1}");
    assert_has(&project.check().to_string(), &["m.json:2:2: duplicate key `version`"]);
    let commented = Project::manifest(&format!("tools:\n{}", "# a comment\n".repeat(500)));
    assert_eq!(commented.codes("faults"), [""; 0]);
}

#[test]
fn clashes_name_both_sources() {
    let project = tool("command: { program: x }");
    project.write("again.yaml", &project.read("tools.yaml"));
    project.replace("platform.toml", "'tools.yaml'", "'tools.yaml', 'again.yaml'");
    assert_eq!(project.codes("faults"), ["duplicate_permission", "duplicate_tool"]);
    for fault in project.check()["faults"].as_array().unwrap() {
        assert_has(fault["message"].as_str().unwrap(), &["tools.yaml", "again.yaml"]);
    }
}

#[test]
fn no_message_quotes_a_secret() {
    let configurations = [
        "[audit]\nstor = 'postgres://u:MARK@h/db'",
        "[audit]\nstore = postgres://u:MARK@h/db",
        "[audit]\nstore = ['MARK']",
        "audit = { store = 'u:MARK@h' } # MARK",
        "[audit]\nstore = 'MARK'\nstore = 'MARK'",
        "[[identity.api_keys]]\nsubject = 'a'\nsha256 = 'MARK'",
        "[[identity.api_keys]]\nsubject = 'a'\nkey = 'MARK'",
        "[identity]\napi_keys = 'MARK'",
        "[host]\npublic_url = 'https://u:MARK@h'",
        "[host]\nlisten = '${ADDRESS}'",
    ];
    let apis = [
        "{ base_url: 'ftp://u:MARK@h', headers: { X-A: MARK } }",
        "{ base_url: 'http://h', header: { X-A: MARK } }",
        "{ base_url: 'http://h', headers: { X-A: [MARK] } }",
        "{ base_url: 'http://h', headers: { X-A: 'a{MARK}' } }",
        "{ base_url: 'http://h', headers: { X-A: MARK, X-A: MARK } }",
        "{ base_url: 'http://h', headers: { X-A: \"MARK } }",
        "{ base_url: 'http://h', headers: { X-A: *MARK } }",
        "{ base_url: 'http://h', headers: { X-A: '${ADDRESS}' } }",
    ];
    let configurations =
        configurations.map(|text| Project::of("platform").with("platform.toml", text));
    for project in configurations
        .into_iter()
        .chain(apis.map(|api| Project::manifest(&format!("apis:\n  a: {api}"))))
    {
        let project = project.env("ADDRESS", "MARK\n");
        let (text, json) = (project.run(&["check"]), project.check());
        assert!(
            text.code == 1 && !format!("{}{json}", text.stderr).contains("MARK"),
            "{}",
            text.stderr
        );
    }
}

#[test]
fn an_unset_variable_is_a_warning_to_check_and_a_fault_to_serve() {
    let project = Project::manifest("apis: { a: { base_url: '${API_URL}/v1' } }\ntools: [{ name: t, description: d, permission: use, http: { api: a, path: /x } }]")
        .configured("[host]\nlisten = '${ADDRESS}'\n");
    assert_eq!(
        (project.codes("faults").len(), project.codes("warnings")),
        (0, vec!["unset_variable".to_owned(); 2])
    );
    assert_eq!(project.run(&["check", "--deny-warnings"]).code, 1);
    assert!(!project.run(&["serve", "--stdio"]).stderr.contains("ADDRESS"));
    let ran = project.run(&["serve"]);
    assert_has(
        &ran.stderr,
        &["[invalid_configuration]", "`ADDRESS`", "[invalid_manifest]", "`API_URL`", "2 faults"],
    );
}

#[test]
fn a_manifest_whose_path_waits_for_a_variable_passes_check_and_is_never_locked_as_empty() {
    let project = tool("command: { program: x }");
    project.replace("platform.toml", "tools.yaml", "${MANIFEST}");
    assert_eq!(
        (project.codes("faults").len(), project.codes("warnings")),
        (0, vec!["unset_variable".to_owned()])
    );
    for command in ["lock", "tools"] {
        let ran = project.run(&[command]);
        assert_eq!(ran.code, 1);
        assert_has(&ran.stderr, &["`MANIFEST`", "tool `t` cannot be read"]);
    }
    assert!(!project.path("platform.lock").exists());
}

#[test]
fn what_clients_refuse_is_a_warning() {
    for (written, says) in [
        ("{ oneOf: [{ required: [a] }, { required: [b] }] }", "`oneOf` at its root"),
        ("{ properties: { a: { type: object } } }", "an object with no `properties`"),
        ("{ properties: { a: { type: array } } }", "an array with no `items`"),
        (
            "{ properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: {} } }",
            "a `$ref` as the parameter `a`",
        ),
        (
            "{ properties: { a: { type: [array, 'null'], items: {} } } }",
            "an array in a list of types",
        ),
        ("{ properties: { a: { format: uint32 } } }", "the format `uint32`"),
        ("{ properties: { 'a[]': {} } }", "the property name `a[]`"),
        ("{ properties: { a: { type: number, x-mcp-header: A } } }", "`x-mcp-header`"),
    ] {
        let report = schema(written).check();
        assert_eq!(
            (&report["faults"], report["warnings"].as_array().unwrap().len()),
            (&json!([]), 1),
            "{report}"
        );
        assert_has(&report["warnings"].to_string(), &["unportable_schema", says]);
    }
    let project = tool(
        "command: { program: x }, input_schema: { properties: { api_key: {} } }, rename: { api_key: ticket }",
    );
    project.replace("tools.yaml", "name: t,", "name: t.t,");
    project.write(
        "platform.toml",
        &format!(
            "manifest.files = ['tools.yaml']\nmcp.exposed = ['t.t']\n{}",
            grant("issuer = 'corp'\neveryone = true", &[])
        ),
    );
    assert_eq!(
        project.codes("warnings"),
        ["unreachable_tool", "unknown_issuer", "unportable_tool_name", "renamed_secret"]
    );
}

#[test]
fn a_rename_does_not_hide_a_password_format_and_markers_can_be_added() {
    let renamed = tool(
        "command: { program: x }, input_schema: { properties: { a: { format: password } } }, rename: { a: b }",
    );
    assert_eq!(renamed.check()["faults"][0]["parameter"], "b");
    let project = schema("{ properties: { customerSSN: {} } }");
    assert_eq!(project.codes("faults"), [""; 0]);
    assert_eq!(
        project.configured("[host]\nsecret_markers = ['ssn']").codes("faults"),
        ["sensitive_tool_parameter"]
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs = String::from_iter(
        (0..30).map(|level| format!("  - &a{} [*a{level}, *a{level}, *a{level}]\n", level + 1)),
    );
    let chain = String::from_iter(
        (0..5000).map(|link| format!("d{link}: {{ $ref: '#/$defs/d{}' }}, ", link + 1)),
    );
    for (project, code, says) in [
        (
            Project::manifest(&format!("tools:\n  - &a0 [x]\n{laughs}")),
            "invalid_manifest",
            "past a limit",
        ),
        (
            Project::manifest(&format!("tools: {}", "[".repeat(100_000))),
            "invalid_manifest",
            "past a limit",
        ),
        (Project::manifest(&"#".repeat(33 << 20)), "invalid_manifest", "32 MiB"),
        (
            Project::of("platform").with("platform.toml", &"#".repeat(5 << 20)),
            "invalid_configuration",
            "4 MiB",
        ),
        (
            schema(&format!("{}{{}}{}", "{ not: ".repeat(110), " }".repeat(110))),
            "invalid_tool_schema",
            "100 levels",
        ),
        (
            schema(&format!("{{ enum: [{}] }}", "1,".repeat(50_001))),
            "invalid_tool_schema",
            "50000 JSON values",
        ),
        (
            schema(&format!("{{ description: {} }}", "x".repeat(1 << 20))),
            "invalid_tool_schema",
            "bytes of text",
        ),
        (
            schema(&format!("{{ $ref: '#/$defs/d0', $defs: {{ {chain} d5000: {{}} }} }}")),
            "invalid_tool_schema",
            "follow each other",
        ),
    ] {
        let faults = project.check()["faults"].take();
        assert_eq!(faults[0]["code"], code, "{says}");
        assert_has(&faults.to_string(), &[says]);
    }
}

#[test]
fn no_excerpt_quotes_a_credential_among_a_commands_arguments() {
    for args in [
        "--password, hunter2",
        r#"-H, "Authorization: Bearer hunter2""#,
        r#"-u, "ann:hunter2""#,
        "-phunter2",
    ] {
        let ran = tool(&format!("command: {{ program: curl, args: [{args}, '{{typo}}'] }}"))
            .run(&["check"]);
        assert_has(&ran.stderr, &["*******", "'{typo}']"]);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}

#[test]
fn thousands_of_stale_names_are_folded_for_people_and_listed_for_programs() {
    let names = Vec::from_iter((0..2000).map(|number| format!("stale_{number}")));
    let project = Project::fixture(&Vec::from_iter(names.iter().map(String::as_str)), "");
    let report = project.run(&["check"]).stderr;
    assert!(report.lines().count() < 60, "{} lines", report.lines().count());
    assert_has(&report, &["`stale_0`", "1995 more of this kind: `stale_5`, ", "2000 faults found"]);
    assert_eq!(project.codes("faults"), ["unknown_exposed_tool"; 2000]);
}

#[test]
fn a_space_that_only_looks_like_one_is_named_where_it_stands() {
    for (file, old, new, named) in [
        ("tools.yaml", "name: greet", "name:\u{a0}greet", "a no-break space (U+00A0)"),
        ("tools.yaml", "version: 1", "version:\u{a0}1", "a no-break space (U+00A0)"),
        ("tools.yaml", "- name: greet", "-\u{2009}name: greet", "a special space (U+2009)"),
        ("platform.toml", "exposed = ", "exposed\u{a0}= ", "a no-break space (U+00A0)"),
        ("platform.toml", "exposed = ", "exposed =\u{200b}", "a zero-width space (U+200B)"),
    ] {
        let project = Project::of("platform");
        project.run(&["init"]).success();
        let line = project.read(file).lines().position(|line| line.contains(old)).unwrap() + 1;
        project.replace(file, old, new);
        let fault = project.check()["faults"][0].take();
        assert_has(fault["message"].as_str().unwrap(), &[named]);
        assert_eq!(fault["line"], line, "{new}");
    }
    let in_a_key = Project::manifest("tools: [{ name: t, permission:\u{a0}use }]");
    assert_has(&in_a_key.run(&["check"]).stderr, &["it has a no-break space (U+00A0)"]);
    for harmless in ["a = \"\\\"b:\u{a0}c\"", "a = 'b\u{a0}: c'", "a = 1 # b:\u{a0}"] {
        let project = Project::of("platform").with("platform.toml", &format!("{harmless}\nd = e"));
        assert_has(&project.run(&["check"]).stderr, &["text needs quotes"]);
    }
}
