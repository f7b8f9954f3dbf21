use std::{collections::BTreeSet, fs::File, io::Write, path::PathBuf};

use platform_mcp_manifest::{Import, Imported};
use serde_json::json;

use crate::{
    Cli,
    output::{Failure, Outcome, counted, print},
};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A Swagger 2.0, OpenAPI 3.0 or OpenAPI 3.1 file, in JSON or YAML
    file: PathBuf,
    /// The manifest to write: JSON if its name ends in .json, and otherwise YAML
    #[arg(long, value_name = "MANIFEST")]
    out: PathBuf,
    /// Where the API is, in place of the document's first server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Take the operations with this tag; may be repeated
    #[arg(long, value_name = "T")]
    tag: Vec<String>,
    /// Take this operation, by operationId or as "METHOD /path"; may be repeated
    #[arg(long, value_name = "ID")]
    operation: Vec<String>,
    /// Overwrite the manifest if it is there
    #[arg(long)]
    force: bool,
}

pub(super) fn run(cli: &Cli, arguments: Arguments) -> Outcome {
    let Arguments { file, out, base_url, tag, operation, force } = arguments;
    if out.canonicalize().is_ok_and(|out| file.canonicalize().is_ok_and(|file| file == out)) {
        return Err(Failure::Usage(
            "`--out` names the document itself; choose another file".to_owned(),
        ));
    }
    let mut import = base_url.into_iter().fold(Import::new(file, &out), Import::base_url);
    import =
        operation.into_iter().fold(tag.into_iter().fold(import, Import::tag), Import::operation);
    // The configuration may come later, but if it is there its markers will judge the manifest.
    if cli.config_path().exists() {
        import = import.secret_markers(cli.config()?.secret_markers());
    }
    let imported = import.run().map_err(|error| error.to_string())?;

    let created = std::fs::create_dir_all(out.parent().unwrap_or(&out))
        .and_then(|()| if force { File::create(&out) } else { File::create_new(&out) });
    created.and_then(|mut file| file.write_all(imported.text().as_bytes())).map_err(|error| {
        match error.kind() {
            std::io::ErrorKind::AlreadyExists => {
                format!("{} is already there; add `--force` to overwrite it", out.display())
            }
            _ => format!("cannot write {}: {error}", out.display()),
        }
    })?;

    print(format_args!("Wrote {} to {}", counted(imported.tools().len(), "tool"), out.display()))?;
    if !imported.left_out().is_empty() {
        print(format_args!("\nLeft out {}:", counted(imported.left_out().len(), "operation")))?;
    }
    imported
        .left_out()
        .iter()
        .try_for_each(|left| print(format_args!("  {}: {}", left.operation(), left.reason())))?;
    imported.advice().try_for_each(|advice| print(format_args!("\n{advice}")))?;
    next_steps(cli, &imported, out)
}

fn next_steps(cli: &Cli, imported: &Imported, out: PathBuf) -> Outcome {
    let mut tools = Vec::from_iter(imported.tools());
    tools.sort_by_key(|tool| !tool.permission().ends_with(".read"));
    tools.truncate(3);
    let names = Vec::from_iter(tools.iter().map(|tool| tool.name()));
    let permissions = BTreeSet::from_iter(tools.iter().map(|tool| tool.permission()));
    let folder = cli.config_path().parent().unwrap_or("".as_ref());
    let from_config = out
        .strip_prefix(folder)
        .map_or_else(|_| std::path::absolute(&out).unwrap_or(out.clone()), PathBuf::from);
    let (config, file, names) =
        (cli.config_path(), json!(from_config.display().to_string()), json!(names));
    // A second `[manifest]` or `[mcp]` would not be valid TOML.
    let steps = if config.exists() {
        format!(
            "Under [manifest], add {file} to `files`.\nUnder [mcp], add the tools to offer to `exposed`, such as {names}.\nThen append a grant:"
        )
    } else {
        format!("[manifest]\nfiles = [{file}]\n\n[mcp]\nexposed = {names}")
    };
    print(format_args!(
        "\nNothing is exposed yet. To expose tools and grant their permissions, in {}:\n\n{steps}\n\n\
         [[permissions.grants]]\nissuer = \"local\" # or \"anonymous\" for HTTP on loopback\npermissions = {}",
        config.display(),
        json!(permissions),
    ))
}
