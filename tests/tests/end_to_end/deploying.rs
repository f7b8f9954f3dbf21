//! The files in `deploy/`, as far as that goes with no container engine and no running systemd.

use std::{fs, process::Command};

use serde_json::json;

use crate::harness::*;

fn shipped(file: &str) -> String {
    fs::read_to_string(repository().join("deploy").join(file)).unwrap()
}

#[test]
fn the_units_reload_command_reloads_the_server() {
    let unit = shipped("platform.service");
    let command = unit.lines().find_map(|line| line.strip_prefix("ExecReload=/bin/")).unwrap();
    let project = Project::fixture(&["echo"], "");
    let server = project.serve();
    assert!(server.process.reload_after(|| {
        let mut shell = Command::new("sh");
        Ran::of(shell.args(["-c", command]).env("MAINPID", server.process.child.id().to_string()))
            .success();
    }));
}

mod only_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn two_replicas_serve_the_shipped_configuration_on_postgres() {
        let store = Store::postgres();
        let project = Project::of("platform")
            .env("DATABASE_URL", &store.address())
            .env("PUBLIC_URL", "https://tools.example.com")
            .env("STATE_KEY", &"k".repeat(32));
        for file in ["platform.toml", "tools.yaml", "keys.toml"] {
            project.write(file, &shipped(&format!("config/{file}")));
        }
        assert_eq!(project.check(), json!({ "faults": [], "warnings": [], "advice": [] }));
        let replicas = [project.serve(), project.serve()];
        let new = project
            .run(&["key", "new", "sam", "--group", "staff", "--append", "--format", "json"])
            .json();
        for replica in &replicas {
            let mut client = replica.client().bearer(new["key"].as_str().unwrap());
            eventually(|| client.status() == 200);
            assert_has(&ok(client.call("whoami", json!({}))), &[r#"{"subject":"sam"}"#]);
        }
        assert_eq!(project.outcomes(&["--tool", "whoami"]), ["succeeded"; 2]);
    }
}

mod heavy {
    use super::*;

    #[test]
    #[ignore = "needs docker-compose"]
    fn compose_accepts_its_file_once_it_has_the_secrets() {
        let project = Project::of("platform").with("compose.yaml", &shipped("compose.yaml"));
        let compose = project.run_by("docker-compose".into());
        assert_has(&compose.run(&["config"]).stderr, &["in .env"]);

        project.write(".env", "POSTGRES_PASSWORD=p\nSTATE_KEY=k\nPUBLIC_URL=https://a.example");
        let services = compose.run(&["config", "--format", "json"]).json()["services"].take();
        assert_eq!(services["one"]["environment"], services["two"]["environment"]);
        let needed = shipped("config/platform.toml");
        for name in needed.split("${").skip(1).map(|rest| rest.split('}').next().unwrap()) {
            assert!(services["one"]["environment"][name].is_string(), "{name}");
        }
    }

    #[test]
    #[ignore = "needs systemd-analyze"]
    fn systemd_accepts_the_unit_and_rates_it_as_confined() {
        let program = binary("platform").display().to_string();
        let unit = shipped("platform.service").replace("/usr/local/bin/platform", &program);
        let project = Project::of("platform");
        let analyze = |unit: &str, words: &[&str]| {
            project.write("platform.service", unit);
            Ran::of(
                Command::new("systemd-analyze").args(words).arg(project.path("platform.service")),
            )
        };
        let verified = analyze(&unit, &["verify"]);
        assert!(
            verified.code == 0 && !verified.stderr.contains("platform.service"),
            "{}",
            verified.stderr
        );
        assert_has(
            &analyze(&unit.replace("PrivateTmp", "PrivatTmp"), &["verify"]).stderr,
            &["PrivatTmp"],
        );

        let rating = ["security", "--offline=true", "--threshold=15"];
        analyze(&unit, &rating).success();
        assert_ne!(analyze(&unit.replace("CapabilityBoundingSet=", ""), &rating).code, 0);
    }
}
