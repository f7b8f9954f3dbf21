use std::path::Path;

use platform_hosting::{Config, Protection};
use platform_mcp_manifest::ServerImport;

use super::{
    arguments::Arguments,
    report::{next_steps, print_left_out, refuse_to_overwrite},
};
use crate::{
    Cli,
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
        print(format_args!("Pinned {} in {}", counted(pin.tools().len(), "tool"), path.display()))?;
    }
    write(out, imported.text())?;
    print(format_args!(
        "Wrote {} to {}\nRead the pinned descriptions: they are what the model will be told.",
        counted(imported.tools().len(), "tool"),
        out.display()
    ))?;
    print_left_out(imported.left_out(), &imported.left_out().len().to_string())?;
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
