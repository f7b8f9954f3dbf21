//! Turns the Gitea test on where `gitea` is on `PATH`. Elsewhere it shows as ignored.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(gitea)");
    println!("cargo::rerun-if-env-changed=PATH");
    let path = std::env::var_os("PATH").unwrap_or_default();
    if std::env::split_paths(&path).any(|folder| folder.join("gitea").is_file()) {
        println!("cargo::rustc-cfg=gitea");
    }
}
