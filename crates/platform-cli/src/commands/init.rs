use std::{fs, io::Write, path::PathBuf};

use crate::{
    Cli,
    cli::CONFIG_FILE,
    output::{Outcome, print},
};

const WITH_MANIFEST: &str = include_str!("../../templates/platform.toml");
const CODE_ONLY: &str = include_str!("../../templates/code-only.toml");
const MANIFEST: &str = include_str!("../../templates/tools.yaml");
const TESTS: &str = include_str!("../../templates/policy.yaml");

/// In a template, what is about the console is on lines that name it.
fn for_this_build(template: &str) -> String {
    let lines = template.split_inclusive('\n');
    let kept = lines.filter(|line| cfg!(feature = "console") || !line.contains("console"));
    String::from_iter(kept).replace("\n\n\n", "\n\n")
}

pub(crate) fn run(cli: &Cli, dir: Option<PathBuf>) -> Outcome {
    let config = dir.unwrap_or_default().join(cli.config_path());
    let [with_manifest, code_only] = [WITH_MANIFEST, CODE_ONLY].map(for_this_build);
    let files = match &cli.built_in_config {
        Some(built_in) => vec![(config.clone(), built_in.as_str())],
        None if cfg!(feature = "manifest") => {
            vec![
                (config.clone(), &*with_manifest),
                (config.with_file_name("tools.yaml"), MANIFEST),
                (config.with_file_name("policy.yaml"), TESTS),
            ]
        }
        None => vec![(config.clone(), &*code_only)],
    };
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(format!(
            "{} is already there, so nothing was written; name another folder",
            path.display()
        )
        .into());
    }
    for (path, text) in &files {
        let written = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| fs::File::create_new(path)?.write_all(text.as_bytes()));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        print(format_args!("Wrote {}", path.display()))?;
    }
    let found_unaided = config.as_os_str() == CONFIG_FILE && cli.built_in_config.is_none();
    let flag =
        if found_unaided { String::new() } else { format!(" --config {}", config.display()) };
    print(format_args!("\nNext:\n  {0} tools{flag}\n  {0} serve{flag}", cli.name))
}
