//! The `platform` program: every module, and tools from manifests alone.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    platform_cli::Cli::new("platform", env!("CARGO_PKG_VERSION")).run()
}
