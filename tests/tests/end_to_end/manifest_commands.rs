//! Tools that run a program.

use serde_json::json;

use crate::harness::*;

/// A tool that prints each of its arguments in brackets.
fn printer(args: &str) -> Project {
    Project::manifest(&format!(
        "tools:
          - name: t
            description: d
            permission: use
            input_schema: {{ properties: {{ a: {{}}, b: {{}}, n: {{ type: integer, default: 20 }} }} }}
            command: {{ program: sh, args: [show, {}] }}", &args[1..args.len() - 1]
    ))
    .with("show", "printf '[%s]' \"$@\"\n")
}

fn script(source: &str, more: &str) -> Project {
    Project::manifest(&format!("tools: [{{ name: t, description: d, permission: use, {more} }}]"))
        .with("run.sh", source)
}

#[test]
fn a_value_is_one_argument_and_never_an_option_or_a_shell_word() {
    let dash = Err("must not begin with `-`");
    for (args, arguments, expected) in [
        (
            "['{a}']",
            json!({ "a": "x y; $(id) `id` * {b} ${HOME}" }),
            Ok("[x y; $(id) `id` * {b} ${HOME}]"),
        ),
        ("[x, '--n={n}', '{a}', '{{{n}}}', 007]", json!({}), Ok("[x][--n=20][{20}][007]")),
        ("['{n}', [-b, '{b}'], '{a}']", json!({ "n": 3.0, "b": null, "a": "" }), Ok("[3][]")),
        (
            "['-I{a}', ['--', '{b}']]",
            json!({ "a": [1, true], "b": ["-x", "y"] }),
            Ok("[-I1][-Itrue][--][-x][y]"),
        ),
        ("[x, ['--', '{a}']]", json!({ "a": [] }), Ok("[x]")),
        ("['--a={a}']", json!({ "a": "--b" }), Ok("[--a=--b]")),
        ("['{a}']", json!({ "a": "--help" }), dash),
        ("['{a}']", json!({ "a": ["ok", "-x"] }), dash),
        ("['{n}']", json!({ "n": -1 }), dash),
        ("['{a}{b}']", json!({ "a": "", "b": "-x" }), dash),
        ("['{a}', '--']", json!({ "a": "-x" }), dash),
        ("[['--', '{a}'], '{b}']", json!({ "b": "-x" }), dash),
        ("['-{a}']", json!({ "a": "-help" }), dash),
        ("['{a}']", json!({ "a": "x\u{0}y" }), Err("NUL")),
    ] {
        let project = printer(args);

        match (expected, project.call("t", arguments)) {
            (Ok(line), result) => assert_eq!(ok(result), line),
            (Err(rule), result) => assert_has(&refused(result), &[rule]),
        }
    }
}

#[test]
fn a_program_gets_its_own_environment_folder_and_input() {
    let project = script(
        "basename \"$PWD\"; env | grep -v '^\\(PWD\\|SHLVL\\|_\\|PATH\\|HOME\\|TMPDIR\\)=' | sort; cat",
        "input_schema: { properties: { a: {}, hidden: {} } }, fixed: { hidden: '${PLAIN} for {caller.issuer}' },
         command: { program: sh, args: [../run.sh], dir: '${DIR:-inner}', stdin: json,
                    env: { WHO: '{caller.subject}', SET: '${PLAIN}', LITERAL: '$${PLAIN}', DB_PASSWORD: hunter22 } }",
    )
    .with("inner/.keep", "")
    .env("PLAIN", "{caller.subject} ${OTHER}")
    .env("OTHER", "leaked");
    let expected = "inner\nDB_PASSWORD=[redacted]\nLITERAL=${PLAIN}\nSET={caller.subject} ${OTHER}\nWHO=local\n\
                    {\"a\":1,\"hidden\":\"{caller.subject} ${OTHER} for local\"}\n";
    assert_eq!(ok(project.call("t", json!({ "a": 1 }))), expected);
    assert_has(&refused(project.call("t", json!({ "hidden": "mine" }))), &["not allowed"]);
    let silent = script("", "command: { program: cat }");
    assert_eq!(ok(silent.stdio(LATEST).call("t", json!({}))), "");
}

#[test]
fn a_failure_says_how_the_program_ended() {
    let ends = |source: &str, more: &str| {
        script(source, &format!("command: {{ program: sh, args: [run.sh], {more} }}"))
            .call("t", json!({}))
    };
    assert_eq!(
        refused(ends("echo out; echo why >&2; exit 3", "")),
        "The command failed with exit code 3.\nwhy\nout"
    );
    assert_eq!(ok(ends("echo none; exit 1", "ok_exit_codes: [0, 1]")), "none\n");
    assert_has(&refused(ends("kill -9 $$", "")), &["signal"]);
    assert_has(
        &refused(script("", "command: { program: ./missing }").call("t", json!({}))),
        &["could not be run"],
    );
}

#[test]
fn output_is_cut_on_a_character_and_never_inside_a_secret() {
    let cut = |source: &str| {
        let more = "reply: { max_bytes: 7 }, command: { program: sh, args: [run.sh], env: { TOKEN: abcdefgh } }";
        ok(script(source, more).call("t", json!({})))
    };
    assert!(cut("printf ééééé").starts_with("ééé\n[The reply was cut"));
    assert!(cut("printf xx$TOKEN").starts_with("xx\n[The reply was cut"));
    assert!(cut(r"printf '%s' 'xa\u0062cdefgh'").starts_with("x\n[The reply was cut"));
    assert_eq!(cut("printf 1234567"), "1234567");
}

#[test]
fn a_guess_at_the_cut_shows_nothing_of_a_secret() {
    for ending in ["", ">&2; exit 1", "; exit 1"] {
        let more = "reply: { max_bytes: 7 }, command: { program: sh, args: [run.sh], env: { TOKEN: abcdefgh } }";
        let shown = |guess: &str| {
            text(
                &script(&format!("printf ....{guess}........ {ending}"), more).call("t", json!({})),
            )
        };
        assert_eq!(shown("abc"), shown("xyz").replace("xyz", "abc"));
    }
}

#[test]
fn json_output_is_selected_from_and_held_to_its_schema() {
    let more = "command: { program: sh, args: [run.sh] }, reply: { select: [n] }, output_schema: { properties: { n: { type: integer } } }";
    assert_eq!(
        script(r#"echo '{"n": 1, "x": 2}'"#, more).call("t", json!({}))["structuredContent"],
        json!({ "n": 1 })
    );
    assert_has(
        &refused(script(r#"echo '{"n": "one"}'"#, more).call("t", json!({}))),
        &["did run", "output schema"],
    );
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let project = script(
        "sleep 600 & echo $! > child; wait",
        "timeout: 1s, command: { program: sh, args: [run.sh] }",
    )
    .with("child", "");
    assert_has(&refused(project.call("t", json!({}))), &["timed out"]);
    let child = project.read("child").trim().parse::<u32>().unwrap().to_string();
    let state =
        || Ran::of(std::process::Command::new("ps").args(["-o", "stat=", "-p", &child])).stdout;
    eventually(|| !state().contains('S'));
}
