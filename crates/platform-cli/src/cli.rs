use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use platform_hosting::{
    Config, Host, HostBuilder, Module, Section, StartupFailure, diagnostics::Location,
};
use platform_mcp::{McpHandle, McpModule, ToolProducer};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub(crate) const CONFIG_FILE: &str = "platform.toml";

/// Reads a section of the product's own, and adds what follows from it.
type Reading = Box<dyn FnOnce(Cli, &mut HostBuilder) -> Cli>;

/// The `platform` commands, for a product that adds tools and modules of its own.
#[must_use]
pub struct Cli {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) about: Option<String>,
    pub(crate) mcp: McpModule,
    #[cfg(feature = "console")]
    pub(crate) console: platform_console::ConsoleModule,
    #[cfg(feature = "servers")]
    pub(crate) servers: platform_mcp_manifest::ManifestServers,
    additions: Vec<Box<dyn FnOnce(HostBuilder) -> HostBuilder>>,
    readings: VecDeque<Reading>,
    pub(crate) built_in_config: Option<String>,
    pub(crate) config_file: Option<PathBuf>,
}

impl Cli {
    /// A product with the modules that this crate's features select. The name and version are
    /// what `--version` prints and what clients are told.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        let (name, version) = (name.into(), version.into());
        let mcp = McpModule::new().server_info(&name, &version);
        #[cfg(feature = "manifest")]
        let manifest = platform_mcp_manifest::Manifest::configured();
        #[cfg(feature = "servers")]
        let servers = manifest.servers();
        #[cfg(feature = "manifest")]
        let mcp = mcp.producer(manifest);
        Self {
            name,
            version,
            about: None,
            #[cfg(feature = "console")]
            console: platform_console::ConsoleModule::new(mcp.handle()),
            mcp,
            #[cfg(feature = "servers")]
            servers,
            additions: Vec::new(),
            readings: VecDeque::new(),
            built_in_config: None,
            config_file: None,
        }
    }

    /// The first line of `--help`.
    pub fn about(self, about: impl Into<String>) -> Self {
        Self { about: Some(about.into()), ..self }
    }

    /// Adds a source of tools.
    pub fn producer(self, producer: impl ToolProducer) -> Self {
        Self { mcp: self.mcp.producer(producer), ..self }
    }

    /// Declares a permission.
    #[track_caller]
    pub fn permission(self, name: impl Into<String>, description: impl Into<String>) -> Self {
        let (name, description, at) = (name.into(), description.into(), Location::caller());
        self.host(move |host| {
            host.declare(move |declare| declare.permission_at(&name, &description, at))
        })
    }

    /// Declares a label, for the product's tools to read and write.
    #[track_caller]
    pub fn label(self, name: impl Into<String>, meaning: impl Into<String>) -> Self {
        let (name, meaning, at) = (name.into(), meaning.into(), Location::caller());
        self.host(move |host| host.declare(move |declare| declare.label(&name, &meaning, at)))
    }

    /// Adds a module. It starts after the audit and identity modules, and before tools are served.
    pub fn module(self, module: impl Module) -> Self {
        self.host(|host| host.module(module))
    }

    /// Adds anything else that a host takes, such as a permission provider.
    pub fn host(mut self, addition: impl FnOnce(HostBuilder) -> HostBuilder + 'static) -> Self {
        self.additions.push(Box::new(addition));
        self
    }

    /// Gives the configuration a section of the product's own, as [`HostBuilder::section`] does. Once
    /// it is read, `then` adds what depends on it, such as tools.
    ///
    /// `check` calls `then` too, so open nothing there: that is for a module's start, or a tool's backend.
    pub fn section<T: DeserializeOwned + JsonSchema>(
        mut self,
        name: impl Into<String>,
        then: impl FnOnce(Self, Section<T>) -> Self + 'static,
    ) -> Self {
        let name = name.into();
        self.readings.push_back(Box::new(move |cli, host| match host.section(&name) {
            Ok(section) => then(cli, section),
            // The host reports it, with all else that is wrong.
            Err(_) => cli,
        }));
        self
    }

    /// Uses this TOML unless `--config` is given, and serves when no command is given. A
    /// `platform.toml` in the working directory is then not read.
    pub fn built_in_config(self, toml: impl Into<String>) -> Self {
        Self { built_in_config: Some(toml.into()), ..self }
    }

    pub(crate) fn config_path(&self) -> &Path {
        self.config_file.as_deref().unwrap_or(CONFIG_FILE.as_ref())
    }

    /// Also sets up the log, as the configuration says.
    pub(crate) fn config(&self) -> Result<Config, StartupFailure> {
        let config = match &self.built_in_config {
            Some(text) if self.config_file.is_none() => Config::parse(text)?,
            _ => Config::load(self.config_path())?,
        };
        platform_hosting::init_logging_for(&config);
        Ok(config)
    }

    /// The host that the commands would run, for a test that calls the product's tools in process.
    pub fn into_host(mut self, config: Config) -> (HostBuilder, McpHandle) {
        let mut host = Host::builder(config);
        while let Some(read) = self.readings.pop_front() {
            self = read(self, &mut host);
        }
        #[cfg(feature = "audit")]
        let host = host.module(platform_audit::AuditModule::new());
        #[cfg(feature = "notify")]
        let host = host.module(platform_notify::NotifyModule::new());
        #[cfg(feature = "oauth")]
        let host = host.module(platform_oauth::OAuthModule::new());
        #[cfg(feature = "identity")]
        let host = host.module(platform_identity::IdentityModule::new());
        let host = self.additions.into_iter().fold(host, |host, add| add(host));
        #[cfg(feature = "console")]
        let host = host.module(self.console);
        #[cfg(feature = "telemetry")]
        let host = host
            .module(platform_telemetry::TelemetryModule::new().service(self.name, self.version));
        let handle = self.mcp.handle();
        (host.module(self.mcp), handle)
    }
}

impl std::fmt::Debug for Cli {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cli").field("name", &self.name).finish_non_exhaustive()
    }
}
