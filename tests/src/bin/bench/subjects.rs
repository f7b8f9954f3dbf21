//! Starts each server that is measured, on a core that the load does not use.

use std::{
    cell::Cell,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::{
    Result,
    servers::{DESCRIPTION, PERMISSIONS},
};

const SERVER_CORE: &str = "0";
pub(crate) const LOAD_CORE: &str = "1";
/// Each caller holds this many of the permissions, so a listing has something to filter out.
pub(crate) const HELD: usize = 8;
/// So many tools give a caller ten.
pub(crate) const USUAL_TOOLS: usize = 10 * PERMISSIONS / HELD;

pub(crate) struct Lab {
    /// Beside the binaries, since the temporary folder may be in memory, where a sync is free.
    scratch: TempDir,
    folders: Cell<usize>,
    binary: PathBuf,
}

pub(crate) struct Subject {
    child: Child,
    pub(crate) address: String,
    pub(crate) startup: Duration,
}

pub(crate) fn input_schema() -> Value {
    let term = |description| json!({ "description": description, "type": "integer" });
    let properties = json!({ "a": term("The first term."), "b": term("The second term.") });
    json!({ "type": "object", "properties": properties, "required": ["a", "b"], "additionalProperties": false })
}

/// All keys are of one length.
pub(crate) fn key(caller: usize) -> String {
    format!("platform_bench-bench-bench-bench-bench-bench-b{caller:06}")
}

pub(crate) fn configuration(tools: usize, callers: usize, store: &str) -> String {
    let exposed = json!(Vec::from_iter((0..tools).map(|index| format!("add_{index}"))));
    let held = json!(Vec::from_iter((0..HELD).map(|index| format!("p{index}"))));
    // The rate limiter runs, with a limit that is never reached.
    let mut configuration = format!(
        "[host]\nlisten = '127.0.0.1:0'\n[audit]\nstore = '{store}'\n\
         [mcp]\nexposed = {exposed}\nlimits.calls_per_second = 10000000\n\
         limits.lists_per_second = 10000000\nlimits.concurrent_calls_per_caller = 256\n"
    );
    for caller in 0..callers {
        configuration += &format!(
            "[[identity.api_keys]]\nsubject = 'bench-{caller}'\nsha256 = '{}'\n\
             [[permissions.grants]]\nissuer = 'api-key'\nsubject = 'bench-{caller}'\npermissions = {held}\n",
            hex::encode(Sha256::digest(key(caller))),
        );
    }
    configuration
}

pub(crate) fn manifest_tools(tools: usize) -> String {
    let entries = String::from_iter((0..tools).map(|index| {
        format!(
            "  - name: add_{index}\n    description: {DESCRIPTION}\n    permission: p{}\n    input_schema: {}\n    \
             command: {{ program: expr, args: ['{{a}}', +, '{{b}}'] }}\n",
            index % HELD,
            input_schema(),
        )
    }));
    format!("tools:\n{entries}")
}

/// The manifest has `body` below its permissions.
fn project(body: &str, configuration: String) -> Vec<(&'static str, String)> {
    let permissions = String::from_iter((0..PERMISSIONS).map(|index| format!("  p{index}: Add\n")));
    vec![
        ("tools.yaml", format!("version: 1\npermissions:\n{permissions}{body}")),
        ("platform.toml", configuration + "[manifest]\nfiles = ['tools.yaml']\n"),
    ]
}

impl Lab {
    pub(crate) fn new() -> Result<Self> {
        let binary = std::env::current_exe()?;
        Ok(Self {
            scratch: TempDir::new_in(binary.with_file_name(""))?,
            folders: Cell::new(0),
            binary,
        })
    }

    pub(crate) fn bare_sdk(&self, tools: usize) -> Result<Subject> {
        self.bare_sdk_on(SERVER_CORE, tools)
    }

    /// The bare SDK for a proxy to call. As PostgreSQL does, it leaves the proxy's core to the proxy.
    pub(crate) fn upstream(&self) -> Result<Subject> {
        self.bare_sdk_on(LOAD_CORE, 10)
    }

    fn bare_sdk_on(&self, core: &str, tools: usize) -> Result<Subject> {
        let tool = |index| {
            let annotations = json!({ "readOnlyHint": true });
            json!({ "name": format!("add_{index}"), "description": DESCRIPTION, "inputSchema": input_schema(), "annotations": annotations })
        };
        let tools = Value::from_iter((0..tools).map(tool)).to_string();
        self.start_on(
            core,
            &self.binary.with_file_name("examples/bare_sdk"),
            &["tools.json"],
            &[("tools.json", tools)],
        )
    }

    /// A product with code tools, of which each caller may use at least `visible`.
    pub(crate) fn product(&self, visible: usize, callers: usize, store: &str) -> Result<Subject> {
        let tools = visible * PERMISSIONS / HELD;
        let configuration = configuration(tools, callers, store);
        self.start(
            &self.binary,
            &["--serve", &tools.to_string()],
            &[("platform.toml", configuration)],
        )
    }

    /// One tool, under a grant with a list, a bound and the caller's tenant, and under a `never` rule.
    pub(crate) fn ruled_product(&self) -> Result<Subject> {
        let rules = "where = { b = [10, 100, 1000], a = { minimum = 0 }, account = '{caller.tenant}' }\n\
            [[permissions.never]]\nname = 'no negative term'\ntools = ['add_0']\nwhere = { a = { exclusiveMaximum = 0 } }\n";
        let configuration = configuration(1, 1, "log")
            .replace("sha256", "attributes.tenant = 'acme'\nsha256")
            + rules;
        self.start(&self.binary, &["--serve", "ruled"], &[("platform.toml", configuration)])
    }

    /// One tool that reports its progress once.
    pub(crate) fn reporting_product(&self) -> Result<Subject> {
        let files = [("platform.toml", configuration(1, 1, "log"))];
        self.start(&self.binary, &["--serve", "reporting"], &files)
    }

    /// As the product with a SQLite trail, but a call with a negative term must be confirmed.
    pub(crate) fn confirming_product(&self) -> Result<Subject> {
        let rules = "where = { a = { minimum = 0 } }\n\
            [[permissions.grants]]\nissuer = 'api-key'\neveryone = true\npermissions = ['p0']\nconfirm = true\n";
        self.usual_product(configuration(USUAL_TOOLS, 1, "audit.db") + rules)
    }

    /// One tool that writes, with a SQLite trail. If it `remembers`, each call is judged by a flow rule,
    /// makes a mark, and is charged to a budget.
    pub(crate) fn writing_product(&self, callers: usize, remembers: bool) -> Result<Subject> {
        let mut configuration = configuration(1, callers, "audit.db");
        if remembers {
            configuration += "[[permissions.flows]]\nname = 'no leak'\nfrom = ['untrusted', 'private']\nto = 'outside'\n\
                [[permissions.budgets]]\nname = 'terms'\ntools = ['add_0']\nsum = 'b'\nlimit = 1e15\nwithin = '24h'\n";
        }
        self.start(&self.binary, &["--serve", "writing"], &[("platform.toml", configuration)])
    }

    /// As the product with a SQLite trail, but sealed, and with one recorded argument.
    pub(crate) fn sealed_product(&self) -> Result<Subject> {
        let configuration = configuration(USUAL_TOOLS, 1, "audit.db")
            .replace("[audit]", "[audit]\nsigning_key = '${file:audit.key}'");
        let key = platform_audit::SigningKey::generate()?.expose_pem();
        let files = [("platform.toml", configuration), ("audit.key", key)];
        self.start(&self.binary, &["--serve", "recording"], &files)
    }

    /// As the product with no store, and with this under `[telemetry]`.
    pub(crate) fn observed_product(&self, telemetry: &str) -> Result<Subject> {
        self.usual_product(configuration(USUAL_TOOLS, 1, "log") + "[telemetry]\n" + telemetry)
    }

    pub(crate) fn usual_product(&self, configuration: String) -> Result<Subject> {
        let arguments = ["--serve", &USUAL_TOOLS.to_string()];
        self.start(&self.binary, &arguments, &[("platform.toml", configuration)])
    }

    /// The `platform` program, with a manifest of this many tools.
    pub(crate) fn platform(&self, tools: usize) -> Result<Subject> {
        self.manifest(&manifest_tools(tools), configuration(tools, 1, "audit.db"), &[])
    }

    /// How long the `platform` program takes for `command`, with such a manifest.
    pub(crate) fn seconds_for(
        &self,
        command: &str,
        body: &str,
        configuration: String,
    ) -> Result<f64> {
        let folder = self.folder_with(&project(body, configuration))?;
        let began = Instant::now();
        let program = self.binary.with_file_name("platform");
        let ran = Command::new(program).arg(command).current_dir(folder).output()?;
        if !ran.status.success() {
            return Err(format!("{command}: {:.2000}", String::from_utf8_lossy(&ran.stderr)).into());
        }
        Ok(began.elapsed().as_secs_f64())
    }

    /// The `platform` program, with a manifest that has `body` below its permissions.
    pub(crate) fn manifest(
        &self,
        body: &str,
        configuration: String,
        more_files: &[(&str, String)],
    ) -> Result<Subject> {
        let mut files = project(body, configuration);
        files.extend_from_slice(more_files);
        self.start(&self.binary.with_file_name("platform"), &["serve"], &files)
    }

    pub(crate) fn echo(&self) -> Result<Subject> {
        self.start(&self.binary, &["--serve", "echo"], &[])
    }

    pub(crate) fn peer(
        &self,
        interpreter: &Path,
        script: &str,
        arguments: &[&str],
    ) -> Result<Subject> {
        let script = format!("{}/interop/{script}", env!("CARGO_MANIFEST_DIR"));
        self.start(interpreter, &[&[script.as_str()], arguments].concat(), &[])
    }

    fn folder_with(&self, files: &[(&str, String)]) -> Result<PathBuf> {
        let folder =
            self.scratch.path().join(self.folders.replace(self.folders.get() + 1).to_string());
        fs::create_dir(&folder)?;
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        Ok(folder)
    }

    fn start(
        &self,
        program: &Path,
        arguments: &[&str],
        files: &[(&str, String)],
    ) -> Result<Subject> {
        self.start_on(SERVER_CORE, program, arguments, files)
    }

    fn start_on(
        &self,
        core: &str,
        program: &Path,
        arguments: &[&str],
        files: &[(&str, String)],
    ) -> Result<Subject> {
        let folder = self.folder_with(files)?;
        let began = Instant::now();
        let mut command = Command::new("taskset");
        command
            .args(["-c", core])
            .arg(program)
            .args(arguments)
            .current_dir(&folder)
            .stdout(Stdio::piped());
        let child = command.stderr(fs::File::create(folder.join("log"))?).spawn()?;
        let (mut subject, mut line) =
            (Subject { child, address: String::new(), startup: Duration::ZERO }, String::new());
        BufReader::new(subject.child.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        let address = line.split("http://").nth(1).and_then(|rest| rest.split('/').next());
        let failed = || {
            format!(
                "{} did not start: {}",
                program.display(),
                fs::read_to_string(folder.join("log")).unwrap_or_default()
            )
        };
        (subject.address, subject.startup) =
            (address.ok_or_else(failed)?.to_owned(), began.elapsed());
        Ok(subject)
    }
}

impl Subject {
    pub(crate) fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub(crate) fn mib(&self, field: &str) -> Result<f64> {
        mib(&self.child, field)
    }
}

/// A memory figure of a process, such as `VmRSS`.
pub(crate) fn mib(process: &Child, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let kib = status
        .lines()
        .find(|line| line.starts_with(field))
        .and_then(|line| line.split_whitespace().nth(1));
    Ok(kib.ok_or("no such figure")?.parse::<f64>()? / 1024.0)
}

impl Drop for Subject {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
