//! What both kinds of import check first, and print afterwards.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use platform_mcp_manifest::{ImportedTool, LeftOut};
use serde_json::json;

use crate::output::{Failure, Outcome, print};

pub(super) fn refuse_to_overwrite(file: &Path, out: &Path) -> Outcome {
    if out.canonicalize().is_ok_and(|out| file.canonicalize().is_ok_and(|file| file == out)) {
        return Err(Failure::Usage(
            "`--out` names the document itself; choose another file".to_owned(),
        ));
    }
    Ok(())
}

pub(super) fn print_left_out(all: &[LeftOut], how_many: &str) -> Outcome {
    if !all.is_empty() {
        print(format_args!("\nLeft out {how_many}:"))?;
    }
    for left in all {
        print(format_args!("  {}: {}", left.operation(), left.reason()))?;
    }
    Ok(())
}

pub(super) fn next_steps(config: &Path, tools: &[ImportedTool], out: PathBuf) -> Outcome {
    // The example is often pasted as it is.
    let of_administrators = tools.iter().filter(|tool| tool.is_for_administrators());
    let avoided = BTreeSet::from_iter(of_administrators.map(ImportedTool::permission));
    let mut tools = Vec::from_iter(tools.iter().filter(|tool| !tool.is_for_administrators()));
    tools.sort_by_key(|tool| {
        (!tool.permission().ends_with(".read"), avoided.contains(tool.permission()))
    });
    tools.truncate(3);
    let names = Vec::from_iter(tools.iter().map(|tool| tool.name()));
    let permissions = BTreeSet::from_iter(tools.iter().map(|tool| tool.permission()));
    let folder = config.parent().unwrap_or("".as_ref());
    let from_config = out
        .strip_prefix(folder)
        .map_or_else(|_| std::path::absolute(&out).unwrap_or(out.clone()), PathBuf::from);
    let (file, names) = (json!(from_config.display().to_string()), json!(names));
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
