mod arguments;
mod report;
#[cfg(feature = "servers")]
mod servers;

use std::path::Path;

use platform_mcp_manifest::{ChangeKind, Import, Imported};

use crate::{
    Cli,
    files::write,
    output::{Failure, Outcome, counted, print},
    progress::Progress,
};
pub(crate) use arguments::Arguments;
use report::{next_steps, print_left_out, refuse_to_overwrite};

pub(crate) async fn run(cli: Cli, arguments: Arguments) -> Outcome {
    #[cfg(feature = "servers")]
    if let Some(file) = &arguments.servers {
        return servers::run(cli, file, &arguments).await;
    }
    let file = arguments.file.as_deref().expect("the parser requires one of the two");
    let out = &arguments.out;
    refuse_to_overwrite(file, out)?;
    if !arguments.update && !arguments.force && out.symlink_metadata().is_ok() {
        let remedy = "add `--update` to bring it up to the document, or `--force` to overwrite it";
        return Err(format!("{} is already there; {remedy}", out.display()).into());
    }
    let import = configured(&cli, file, &arguments)?;
    let progress = Progress::of(&format!("Drafting tools from {}", file.display()));
    let imported = if arguments.update { import.update() } else { import.run() };
    drop(progress);
    let imported = imported.map_err(|error| error.to_string())?;
    write(out, imported.text())?;
    write(imported.record_path(), imported.record())?;

    if arguments.update {
        print_changes(&imported, out)?;
    } else {
        print(format_args!(
            "Wrote {} to {}",
            counted(imported.tools().len(), "tool"),
            out.display()
        ))?;
        print(format_args!(
            "Keep {} beside it, for `import --update`.",
            imported.record_path().display()
        ))?;
    }
    print_left_out(imported.left_out(), &counted(imported.left_out().len(), "operation"))?;
    for advice in imported.advice() {
        print(format_args!("\n{advice}"))?;
    }
    if arguments.update {
        Ok(())
    } else {
        next_steps(cli.config_path(), imported.tools(), out.clone())
    }
}

fn configured(cli: &Cli, file: &Path, arguments: &Arguments) -> Result<Import, Failure> {
    let mut import = Import::new(file, &arguments.out);
    if let Some(url) = &arguments.base_url {
        import = import.base_url(url);
    }
    if let Some(prefix) = &arguments.prefix {
        import = import.prefix(prefix);
    }
    for tag in &arguments.tag {
        import = import.tag(tag);
    }
    for operation in &arguments.operation {
        import = import.operation(operation);
    }
    // The configuration may come later, but if it is there its markers will judge the manifest.
    if cli.config_path().exists() {
        import = import.secret_markers(cli.config()?.secret_markers());
    }
    Ok(import)
}

fn print_changes(imported: &Imported, out: &Path) -> Outcome {
    if imported.changes().is_empty() {
        return print(format_args!("{} is up to date", out.display()));
    }
    print(format_args!("Updated {}", out.display()))?;
    for (kind, heading) in [
        (ChangeKind::New, "New, and not exposed until `[mcp] exposed` lists them"),
        (ChangeKind::Gone, "Gone, and to be taken out of `[mcp] exposed`"),
        (ChangeKind::Changed, "Changed"),
        (ChangeKind::NeedsEdit, "For you to edit"),
    ] {
        let changes =
            Vec::from_iter(imported.changes().iter().filter(|change| change.kind() == kind));
        if !changes.is_empty() {
            print(format_args!("\n{heading}:"))?;
        }
        for change in changes {
            print(format_args!("  {}: {}", change.tool(), change.detail()))?;
        }
    }
    Ok(())
}
