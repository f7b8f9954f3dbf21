#![doc = include_str!("../README.md")]

mod repository;
mod tools;

use std::process::ExitCode;

use platform_cli::Cli;
use platform_mcp_manifest::Manifest;

use repository::Repository;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let repository = match Repository::around_working_directory() {
        Ok(repository) => repository,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    };
    Cli::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
        .about("Offers this git repository to AI clients")
        .built_in_config(include_str!("../platform.toml"))
        .permission("repo.write", "Change the repository")
        // Read as if it lay at the repository's root, so that its commands run there.
        .producer(Manifest::embedded(
            repository.root().join("tools.yaml"),
            include_str!("../tools.yaml"),
        ))
        .producer(tools::table(repository))
        .run()
}
