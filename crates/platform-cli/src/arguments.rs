//! The command line. These comments are its help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::{caller::Impersonation, commands::SchemaOf, output::Format};

/// Offers tools to AI clients over the Model Context Protocol
#[derive(Parser)]
pub(crate) struct Arguments {
    /// The configuration [default: platform.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a working configuration, a manifest and policy tests
    Init {
        /// Where to write them
        dir: Option<PathBuf>,
    },
    /// Run every startup check, with no secret, database or network
    Check {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Fail on warnings too
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Serve the exposed tools. SIGHUP reloads the configuration
    Serve {
        /// Serve one client on standard input and output, and not HTTP
        #[arg(long, conflicts_with = "listen")]
        stdio: bool,
        /// The address to listen on, in place of `[host] listen`
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        /// Also reload when a file that was read changes
        #[arg(long)]
        watch: bool,
        /// Serve only this one of `[mcp.views]`
        #[arg(long, value_name = "NAME")]
        view: Option<String>,
    },
    /// List the exposed tools, resources and prompts
    Tools {
        /// Also list the tools that are registered and not exposed
        #[arg(long)]
        #[arg(conflicts_with_all = ["caller", "view"])]
        all: bool,
        /// List only what this one of `[mcp.views]` has
        #[arg(long, value_name = "NAME")]
        view: Option<String>,
        #[command(flatten)]
        caller: Impersonation,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Show who may call what, under which conditions
    Access {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Run policy tests. No tool runs, and nothing is recorded
    Test {
        /// YAML or JSON files of cases
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Call one tool as `local`, through the whole pipeline
    Call {
        /// The tool, or `resource:NAME` or `prompt:NAME`
        name: String,
        /// Its arguments as a JSON object, or `-` to read them from standard input
        json: Option<String>,
        /// Only say what would be decided and sent
        #[arg(long)]
        dry_run: bool,
        /// With --dry-run: a call that the caller makes first; may be repeated
        #[arg(long, value_name = "NAME[=JSON]", requires = "dry_run")]
        after: Vec<String>,
        #[command(flatten)]
        caller: Impersonation,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Write a manifest for a Swagger or OpenAPI file, or for the servers of an MCP client
    #[cfg(feature = "manifest")]
    Import(crate::commands::import::Arguments),
    /// Write the pinned definitions of the manifests' servers anew, and show what changed
    #[cfg(feature = "servers")]
    Pin {
        /// Only this one
        server: Option<String>,
        /// Where you must sign in: the port of the redirect, http://127.0.0.1:PORT/callback. By default any that is free
        #[arg(long, value_name = "PORT", default_value_t = 0, hide_default_value = true)]
        redirect_port: u16,
    },
    /// Write the exposed tools and the rules to a lock file, so that any change fails startup
    Lock,
    /// List and decide the calls that are held for a person, as `local`
    #[command(subcommand)]
    Approvals(crate::commands::approvals::Command),
    /// Show who is signed in, suspended or marked; suspend one, or clear their marks
    #[command(subcommand)]
    Callers(crate::commands::callers::Command),
    /// Make, list and revoke API keys
    #[cfg(feature = "identity")]
    #[command(subcommand)]
    Key(crate::commands::key::Command),
    /// Read, verify or prune the audit trail
    #[cfg(feature = "audit")]
    #[command(subcommand)]
    Audit(crate::commands::audit::Command),
    /// Print a JSON Schema for editors
    Schema {
        /// Which file it describes
        file: SchemaOf,
    },
    /// Print a script with which a shell completes these commands
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}
