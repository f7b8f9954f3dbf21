use platform_hosting::{Config, init_logging_for};

/// The log is the process's own standard error, so the test runs itself again and reads that.
#[test]
fn the_log_redacts_secret_fields_and_escapes_control_characters() {
    if std::env::var_os("WRITE_THE_LOG").is_some() {
        init_logging_for(&Config::parse("host.secret_markers = ['ssn']").unwrap());
        tracing::info!(db_password = "MARK", user_ssn = "MARK", page_token = %"a\nb", "one\n\u{1b}line");
        tracing::warn!(target: "rmcp::service", "MARK");
        return;
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    let output = again
        .args(["the_log_redacts", "--nocapture"])
        .env("WRITE_THE_LOG", "1")
        .env("RUST_LOG", "trace")
        .output()
        .unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        log.ends_with("line db_password=[redacted] user_ssn=[redacted] page_token=a\\nb\n"),
        "{log}"
    );
    assert!(log.lines().count() == 1 && !log.contains('\u{1b}'), "{log}");
}
