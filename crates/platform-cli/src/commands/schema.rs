use platform_hosting::Config;
use platform_mcp::McpOptions;

use crate::{
    arguments::SchemaOf,
    output::{Outcome, print},
};

pub(super) fn run(file: SchemaOf) -> Outcome {
    let schema = match file {
        SchemaOf::Config => Config::json_schema([
            ("mcp", McpOptions::section_schema()),
            #[cfg(feature = "manifest")]
            ("manifest", platform_mcp_manifest::Manifest::section_schema()),
            #[cfg(feature = "identity")]
            ("identity", platform_identity::IdentityModule::section_schema()),
            #[cfg(feature = "audit")]
            ("audit", platform_audit::AuditModule::section_schema()),
            #[cfg(feature = "console")]
            ("console", platform_console::ConsoleModule::section_schema()),
            #[cfg(feature = "telemetry")]
            ("telemetry", platform_telemetry::TelemetryModule::section_schema()),
        ]),
        #[cfg(feature = "manifest")]
        SchemaOf::Manifest => platform_mcp_manifest::Manifest::file_schema(),
        SchemaOf::Test => super::test::schema(),
    };
    print(format_args!("{schema:#}"))
}
