use clap::ValueEnum;
use platform_hosting::Config;

use crate::{
    Cli,
    output::{Outcome, print},
};

pub(crate) fn run(cli: Cli, file: SchemaOf) -> Outcome {
    let schema = match file {
        SchemaOf::Config => cli.into_host(Config::parse("")?).0.into_json_schema(),
        #[cfg(feature = "manifest")]
        SchemaOf::Manifest => platform_mcp_manifest::Manifest::file_schema(),
        SchemaOf::Test => super::test::schema(),
    };
    print(format_args!("{schema:#}"))
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SchemaOf {
    Config,
    #[cfg(feature = "manifest")]
    Manifest,
    #[value(alias = "tests")]
    Test,
}
