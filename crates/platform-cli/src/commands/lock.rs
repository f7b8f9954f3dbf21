use std::io::ErrorKind;

use platform_mcp::McpOptions;

use crate::{
    Cli,
    output::{Outcome, for_terminal, print},
};

pub(crate) async fn run(mut cli: Cli) -> Outcome {
    let config = cli.config()?;
    cli.mcp = cli.mcp.relocking();
    let (review, _) = super::reviewed(cli).await?;
    let options = config.without("mcp", "limits").section::<McpOptions>("mcp")?;
    let path = options.path(options.lock().unwrap_or(McpOptions::DEFAULT_LOCK.as_ref()));
    let existing = match std::fs::read_to_string(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidData) => None,
        read => Some(read.map_err(|error| format!("cannot read {}: {error}", path.display()))?),
    };
    let lock = review.lock(existing.as_deref()).map_err(|error| error.to_string())?;
    std::fs::write(&path, lock.text())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    print(format_args!(
        "Locked {} in {}",
        super::exposed_in_words(review.catalogue()),
        path.display()
    ))?;
    for change in lock.changes() {
        print(format_args!("  {}", for_terminal(change.summary())))?;
        for detail in change.details() {
            print(format_args!("    {}", for_terminal(detail)))?;
        }
    }
    Ok(())
}
