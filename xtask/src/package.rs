//! Uses the crates as a stranger would: from their packages, and from a git URL.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};

use crate::process::{Run, built_outside, cargo_outside, command, root, target_dir};

const PUBLISHED: [&str; 18] = [
    "platform-check-graph",
    "platform-permissions",
    "platform-config",
    "platform-schema",
    "platform-store",
    "platform-process",
    "platform-hosting",
    "platform-outbound",
    "platform-mcp",
    "platform-oauth",
    "platform-upstream",
    "platform-mcp-manifest",
    "platform-identity",
    "platform-audit",
    "platform-notify",
    "platform-telemetry",
    "platform-console",
    "platform-cli",
];
/// A product with code tools alone compiles no SQL driver, HTTP client, YAML parser, exporter or template engine.
const HEAVY: [&str; 10] = [
    "maud",
    "opentelemetry",
    "postgres",
    "prometheus",
    "sqlx",
    "sqlite",
    "reqwest",
    "rustls",
    "saphyr",
    "yaml",
];
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run() -> Result<()> {
    let (outside, target) = (tempfile::tempdir()?, target_dir()?);
    let outside = outside.path();
    // Installing from the packages below is a stricter test than the build that this skips.
    command("cargo package --locked --allow-dirty --no-verify")
        .args(PUBLISHED.iter().flat_map(|name| ["-p", name]))
        .run()?;
    let mut patch = "[patch.crates-io]\n".to_owned();
    for name in PUBLISHED {
        command("tar -xzmf")
            .arg(target.join(format!("package/{name}-{VERSION}.crate")))
            .current_dir(outside)
            .run()?;
        patch +=
            &format!("{name} = {{ path = {:?} }}\n", outside.join(format!("{name}-{VERSION}")));
    }
    fs::write(outside.join("patch.toml"), patch)?;

    // Cargo would take what it built from an earlier commit's checkout for this one's.
    cargo_outside("cargo clean --quiet")?
        .args(PUBLISHED.iter().flat_map(|name| ["-p", name]))
        .run()?;

    cargo_outside("cargo install --quiet --debug --root . --path")?
        .arg(format!("platform-check-graph-{VERSION}"))
        .current_dir(outside)
        .run()?;

    let url = format!("file://{}", root().display());
    let packaged = outside.join(format!("platform-cli-{VERSION}")).display().to_string();
    let sources = [
        (
            "packages",
            vec!["--config", "../patch.toml"],
            vec!["--path", &packaged],
            format!("{VERSION:?}"),
        ),
        (
            "git",
            vec![],
            vec!["--locked", "--git", &url, "platform-cli"],
            format!("{{ git = {url:?} }}"),
        ),
    ];
    for (name, configuration, install, dependency) in sources {
        eprintln!("From {name}:");
        let dir = outside.join(name);
        fs::create_dir(&dir)?;
        let cargo = |line: &str| -> Result<Command> {
            let mut cargo = cargo_outside(line)?;
            cargo.args(&configuration).current_dir(&dir);
            Ok(cargo)
        };
        cargo("cargo install --quiet --debug --root .")?.args(install).run()?;
        Command::new(dir.join("bin/platform"))
            .args(["init", "installed"])
            .current_dir(&dir)
            .stdout(Stdio::null())
            .run()?;
        let mut serve = Command::new(dir.join("bin/platform"));
        let reply = call(
            serve.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(dir.join("installed")),
            "greet",
            "{}",
        )?;
        ensure!(reply.contains("Hello, world!"), "the installed `platform` answered: {reply}");

        write_products(&dir, &dependency)?;
        cargo("cargo build --quiet")?.run()?;
        let tree = cargo(
            "cargo tree --package readme-example --edges normal,build --prefix none --format {lib}",
        )?
        .read()?;
        ensure!(tree.contains("platform_mcp"), "cannot read the dependency tree: {tree}");
        if let Some(heavy) = tree.lines().find(|line| HEAVY.iter().any(|name| line.contains(name)))
        {
            bail!("a product with code tools alone compiles {heavy}");
        }
        check_graph(&dir, &outside.join("bin"))?;
        for product in ["readme-example", "mounted"] {
            let mut serve = Command::new(built_outside(product)?);
            let reply = call(serve.current_dir(&dir), "add", r#"{"a":2,"b":3}"#)?;
            ensure!(reply.contains(r#""text":"5""#), "`{product}` answered: {reply}");
        }
    }
    println!(
        "From packages and from git alike, `platform` installs and serves, and both products build and serve."
    );
    Ok(())
}

/// The installed subcommand passes the products, with the policy from its README.
fn check_graph(dir: &Path, installed_in: &Path) -> Result<()> {
    let readme = fs::read_to_string(root().join("crates/platform-check-graph/README.md"))?;
    let patch = fs::read_to_string(dir.join("../patch.toml"))?;
    let manifest = fs::read_to_string(dir.join("Cargo.toml"))?;
    let is_packaged = dir.ends_with("packages");
    let patch = if is_packaged { patch.as_str() } else { "" };
    fs::write(dir.join("Cargo.toml"), manifest + &block(&readme, "toml", 1)? + patch)?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([installed_in.to_owned()].into_iter().chain(env::split_paths(&path)))?;
    command("cargo check-graph").env("PATH", path).current_dir(dir).run()
}

/// The code of a page's block in this language. The first has the number 1.
fn block(page: &str, language: &str, number: usize) -> Result<String> {
    let fenced = page
        .split(&format!("```{language}"))
        .nth(number)
        .and_then(|rest| rest.split("```").next()?.split_once('\n'));
    fenced
        .map(|(_, code)| code.to_owned())
        .with_context(|| format!("the page has no {language} block"))
}

/// The README's example, and the manual's example of mounting, each as a crate of its own.
fn write_products(dir: &Path, dependency: &str) -> Result<()> {
    let readme = fs::read_to_string(root().join("README.md"))?;
    let (_, example) =
        readme.split_once("## Tools from code").context("the README lacks its example")?;
    let block = |language, number| block(example, language, number);
    let key_grant =
        "[[permissions.grants]]\nissuer = \"app\"\neveryone = true\npermissions = [\"math.use\"]\n";
    fs::write(
        dir.join("platform.toml"),
        format!("[host]\nlisten = \"127.0.0.1:0\"\n{}{key_grant}", block("toml", 2)?),
    )?;
    fs::write(
        dir.join("Cargo.toml"),
        "[workspace]\nresolver = \"3\"\nmembers = [\"readme-example\", \"mounted\"]\n",
    )?;
    let mounted = fs::read_to_string(root().join("crates/platform-mcp/examples/mounted.rs"))?;
    let dependencies = block("toml", 1)?;
    let dependencies = dependencies.lines().map(|line| match line.split_once(" = { path") {
        Some((name, _)) => format!("{name} = {dependency}\n"),
        None => format!("{line}\n"),
    });
    let dependencies = String::from_iter(dependencies);
    for (name, source, more) in
        [("readme-example", block("rust", 1)?, ""), ("mounted", mounted, "axum = \"0.8\"\n")]
    {
        fs::create_dir_all(dir.join(name).join("src"))?;
        fs::write(dir.join(name).join("src/main.rs"), source)?;
        let manifest =
            format!("[package]\nname = {name:?}\nedition = \"2024\"\n{dependencies}{more}");
        fs::write(dir.join(name).join("Cargo.toml"), manifest)?;
    }
    Ok(())
}

/// Starts a server that prints its URL, calls one tool, and returns the HTTP response.
fn call(server: &mut Command, tool: &str, arguments: &str) -> Result<String> {
    let mut child = server
        .env("APP_TOKEN", "example")
        .env("APP_ADDRESS", "127.0.0.1:0")
        .stdout(Stdio::piped())
        .spawn()?;
    let mut output = BufReader::new(child.stdout.take().context("no output")?);
    let mut exchange = || {
        let mut line = String::new();
        output.read_line(&mut line)?;
        let address = line
            .split("http://")
            .nth(1)
            .and_then(|rest| rest.split('/').next())
            .context("the server printed no URL")?;
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
        );
        let (mut stream, mut response) = (TcpStream::connect(address)?, String::new());
        write!(
            stream,
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nAuthorization: Bearer example\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        stream.read_to_string(&mut response)?;
        Ok(response)
    };
    let response = exchange();
    child.kill()?;
    child.wait()?;
    response
}
