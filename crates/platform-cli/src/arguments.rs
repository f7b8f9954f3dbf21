//! The command line. These comments are its help.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::{caller::Impersonation, commands::SchemaOf, output::Format};

/// Offers tools to AI clients over the Model Context Protocol
///
/// A command exits 0 when all is well, 1 when faults were found or the call failed, and 2 on bad usage. It needs
/// only the variables that it uses. Wherever it takes a tool's name, it takes `resource:NAME` and `prompt:NAME`
/// too.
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
    ///
    /// It overwrites nothing.
    Init {
        /// Where to write them
        dir: Option<PathBuf>,
    },
    /// Run every startup check, with no secret, database or network
    ///
    /// As JSON it prints `{"faults": […], "warnings": […], "advice": […]}`. Each has `code` and `message`, and
    /// where they apply `tool`, `parameter`, `file`, `line` and `column`.
    Check {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Fail on warnings too
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Print the cause and the remedy of a fault, a warning or a piece of advice
    Explain {
        /// Its code, as in `error[rule_violated]`. Without one, all codes are listed
        code: Option<String>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Serve the exposed tools. SIGHUP reloads the configuration
    ///
    /// With `--watch` it looks at its files four times a second, and reloads once they have stood still for half a
    /// second. As process 1 of a container it needs no init process.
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
    ///
    /// As JSON it prints `{"tools": […]}` as `tools/list` does, with any `resources`, `resourceTemplates`,
    /// `prompts` and `unexposed`.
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
    ///
    /// It also shows how large each list of tools is, whether each `never` rule is proved, each path of a flow
    /// rule, and the budgets.
    Access {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Run policy tests. No tool runs, and nothing is recorded
    ///
    /// It exits 1 if a case fails. As JSON it prints `passed`, `failed` and `cases`.
    Test {
        /// YAML or JSON files of cases
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Call one tool as `local`, through the whole pipeline
    ///
    /// As JSON it prints the MCP result. Unlike a client, you are told whether a tool is unknown, not exposed or
    /// not granted.
    ///
    /// A dry run reads the caller's marks and charges from the store, and exits 1 unless the call is allowed. As
    /// JSON it prints `decision`, `reason`, `message` and `sends`.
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
    ///
    /// It exposes nothing, and prints what is left for you to do. Whatever it cannot use, it names with the reason.
    ///
    /// With `--update`, a new operation is added, and one that is gone is commented out. A tool follows its
    /// operation to a new path or method. Any other change is listed for you, and your edits and comments stay.
    /// Commit `MANIFEST.imported` with the manifest: that is how an update knows what has changed.
    ///
    /// With `--servers`, each program is given a sandbox that is drafted from the paths and URLs in its command.
    /// None is drafted for `docker`, `sh` and other launchers, so import only a file that you would let your client
    /// load. Each credential becomes a variable. A short secret that stands alone as an argument cannot be told
    /// from a setting, so read the draft.
    #[cfg(feature = "manifest")]
    Import(crate::commands::import::Arguments),
    /// Write the pinned definitions of the manifests' servers anew, and show what changed
    ///
    /// It also installs the `npx` and `uvx` packages of sandboxed servers into `.packages`, beside the manifest.
    /// Run it on each machine that serves, or copy that folder to the same path.
    #[cfg(feature = "servers")]
    Pin {
        /// Only this one
        server: Option<String>,
        /// Where you must sign in: the port of the redirect, http://127.0.0.1:PORT/callback. By default any that is free
        #[arg(long, value_name = "PORT", default_value_t = 0, hide_default_value = true)]
        redirect_port: u16,
    },
    /// Write the exposed tools and the rules to a lock file, so that any change fails startup
    ///
    /// It holds each exposed tool's definition and what a manifest has it do, and the roles, grants, rules, labels
    /// and views. It is the same on every machine: variables stay unexpanded, and a literal secret is left out.
    ///
    /// It does not hold API keys, who is in a group, the values of variables, or what a tool or a permission
    /// provider in code does.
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
