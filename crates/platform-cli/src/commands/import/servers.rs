use std::path::Path;

use platform_hosting::{Config, Protection};
use platform_mcp::{ToolKind, visible};
use platform_mcp_manifest::ServerImport;
use serde_json::json;

use super::{
    arguments::Arguments,
    report::{next_steps, print_left_out, refuse_to_overwrite},
};
use crate::{
    Cli,
    commands::pin::{contents_in_words, listed},
    files::write,
    output::{Outcome, counted, for_terminal, print, tell},
    progress::Progress,
};

pub(crate) async fn run(cli: Cli, file: &Path, arguments: &Arguments) -> Outcome {
    let out = &arguments.out;
    let refuse_existing = |path: &Path| match path.symlink_metadata() {
        Ok(_) if !arguments.force => {
            Err(format!("{} is already there; add `--force` to overwrite it", path.display()))
        }
        _ => Ok(()),
    };
    refuse_to_overwrite(file, out)?;
    refuse_existing(out)?;
    let mut import = ServerImport::new(file, out);
    #[cfg(feature = "oauth")]
    {
        import = import.signing_in(crate::commands::sign_in::show);
    }
    if let Some(prefix) = &arguments.prefix {
        import = import.prefix(prefix);
    }
    if arguments.without_sandbox {
        import = import.without_sandboxes();
    }
    let config_path = cli.config_path().to_owned();
    let config =
        if config_path.exists() { cli.config()? } else { Config::parse_file(&config_path, "")? };
    import = import.secret_markers(config.secret_markers());
    let files = config.files_read().clone();
    files.protect(&config_path, Protection::ReadOnly);
    // Whatever faults it has, its modules have named their files by then.
    drop(cli.into_host(config).0.prepare().await);
    import = import.protecting(&files);
    tell(format_args!("Starting the servers in {}, to read their tools", file.display()));
    let progress = Progress::of("Waiting for their lists");
    let imported = import.run().await.map_err(|error| error.to_string())?;
    drop(progress);
    // Such a pin may be the reviewed one of another manifest.
    for (path, _) in imported.pins() {
        refuse_existing(path)?;
    }
    for (path, pin) in imported.pins() {
        write(path, &pin.to_text())?;
        print(format_args!("Pinned {} in {}", contents_in_words(pin), path.display()))?;
    }
    write(out, imported.text())?;
    let names_of = |kind| {
        Vec::from_iter(
            imported.offers().iter().filter(|offer| offer.kind() == kind).map(|offer| offer.name()),
        )
    };
    let others = [ToolKind::Resource, ToolKind::Prompt].map(|kind| (kind, names_of(kind)));
    let others = Vec::from_iter(others.into_iter().filter(|(_, names)| !names.is_empty()));
    let mut written = vec![counted(imported.tools().len(), "tool")];
    written.extend(others.iter().map(|(kind, names)| counted(names.len(), kind.as_str())));
    print(format_args!(
        "Wrote {} to {}\nRead the pinned descriptions: they are what the model will be told.",
        listed(written),
        out.display()
    ))?;
    print_left_out(imported.left_out(), &imported.left_out().len().to_string())?;
    for (path, pin) in imported.pins() {
        let Some(instructions) = pin.instructions().filter(|text| !text.trim().is_empty()) else {
            continue;
        };
        print(format_args!(
            "\nThe server of {} has instructions, which no model is shown. Copy what you agree with to `[mcp] instructions`:",
            path.display()
        ))?;
        for line in instructions.trim().lines() {
            print(format_args!("  | {}", visible(line)))?;
        }
    }
    for (kind, names) in &others {
        print(format_args!(
            "\nA {} is exposed by `[mcp] {}`, such as {}.",
            kind.as_str(),
            kind.exposed_by(),
            json!(names[..1])
        ))?;
    }
    if !imported.notes().is_empty() {
        print("\nRead each server's `sandbox`: it is all that the program can reach.")?;
    }
    for note in imported.notes() {
        print(for_terminal(&format!("  {note}")))?;
    }
    if imported.variables().len() > 0 {
        print("\nSet these variables before you serve:")?;
    }
    for (name, origin) in imported.variables() {
        print(for_terminal(&format!("  {name}: {origin}")))?;
    }
    if imported.pins().any(|(_, pin)| pin.issuer().is_some()) {
        print(
            "\nA server with `account` is called as each person, who connects their own account in the console.\n\
             That needs `[console]` and `[host] state_key` in the configuration.",
        )?;
    }
    next_steps(&config_path, imported.tools(), out.clone())
}
