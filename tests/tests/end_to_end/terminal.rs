//! What only a person at a terminal gets.

use platform_audit::AuditStore;
use platform_hosting::Principal;

use crate::harness::*;

#[test]
fn each_shell_gets_a_script_under_the_products_name() {
    let project = Project::of("fixture");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_has(&project.run(&["completions", shell]).success(), &["fixture", "dry-run"]);
    }
}

fn sealed_trail() -> Project {
    let project = Project::of("platform");
    project.run(&["init"]).success();
    let project = project.configured("[audit]\n").sealed();
    for _ in 0..3 {
        project.run(&["call", "greet"]).success();
    }
    project
}

#[tokio::test]
async fn a_store_counts_the_records_that_it_gets_through() {
    let project = sealed_trail();
    let config = platform_hosting::Config::load(project.path("platform.toml")).unwrap();
    let mut store = AuditStore::open(&config).await.unwrap();
    let (sender, counts) = std::sync::mpsc::channel();
    store.on_progress(move |count| sender.send(count).unwrap());
    let keys = platform_audit::PublicKey::all_in_pem(&project.read("audit.key.pub")).unwrap();
    store.verify(&keys, &[]).await.unwrap();
    assert_eq!(counts.try_iter().last(), Some(3));
    store.prune(std::time::SystemTime::now(), &Principal::local()).await.unwrap();
    assert_eq!(counts.try_iter().last(), Some(3));
}

mod heavy {
    use super::*;

    #[test]
    #[ignore = "needs bash"]
    fn bash_completes_commands_and_their_flags() {
        let project = Project::of("platform");
        project.write("completions", &project.run(&["completions", "bash"]).success());
        let script = "source completions
        COMP_WORDS=(platform audit ver) COMP_CWORD=2; _platform platform ver audit; echo $COMPREPLY
        COMP_WORDS=(platform key new --app) COMP_CWORD=3; _platform platform --app new; echo $COMPREPLY";
        assert_eq!(
            project.run_by("bash".into()).run(&["-c", script]).success(),
            "verify\n--append\n"
        );
    }

    #[test]
    #[ignore = "needs util-linux"]
    fn work_shows_progress_on_a_terminal_and_nowhere_else() {
        let document = r#"{"openapi": "3.0.0", "paths": {"/a": {"get": {"operationId": "a"}}}}"#;
        let project = sealed_trail().with("api.json", document);
        let terminal = project.run_by("script".into()).env("TERM", "xterm");
        for (command, shown) in [
            ("audit verify --key audit.key.pub", "Verifying: "),
            ("audit prune --before 2020-01-01", "Pruning: "),
            ("import api.json --out api.yaml --force", "Drafting tools from api.json"),
        ] {
            let line = format!("stty cols 80 rows 24; {} {command}", binary("platform").display());
            assert_has(&terminal.run(&["-qec", &line, "/dev/null"]).success(), &[shown]);
            assert_eq!(project.run(&Vec::from_iter(command.split(' '))).stderr, "");
        }
    }
}
