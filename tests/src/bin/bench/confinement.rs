//! What confinement adds to the start of a command.

use std::{process::Command, sync::Arc, time::Instant};

use platform_hosting::{FilesRead, Protection};
use platform_process::{Confinement, Network, Program, Sandbox};
use serde_json::{Map, Value};

use crate::{Result, median, rounded};

const WARM_UP_STARTS: usize = 50;
const STARTS: usize = 500;

/// Runs `true` to its end in each way, in turns, and gives the median of how much longer each took than with none.
pub(crate) async fn added_milliseconds() -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let files = FilesRead::default();
    for name in ["platform.toml", "tools.yaml", "audit.key", "state.key", "keys.toml", "audit.db"] {
        std::fs::write(folder.path().join(name), "")?;
        let is_open = ["platform.toml", "tools.yaml"].contains(&name);
        files.protect(
            &folder.path().join(name),
            if is_open { Protection::ReadOnly } else { Protection::Secret },
        );
    }
    let hosts = Network::Hosts(vec!["example.invalid:443".parse()?]);
    let ways = [
        ("default", None),
        ("sandbox", Some(Sandbox::default())),
        ("sandbox_with_hosts", Some(Sandbox { network: hosts, ..Sandbox::default() })),
    ];
    let ways = ways.map(|(name, sandbox)| (name, Arc::new(Confinement::new(sandbox, &files))));
    let mut added = ways.each_ref().map(|_| Vec::new());
    for number in 0..WARM_UP_STARTS + STARTS {
        let bare = milliseconds(None).await?;
        for ((_, confinement), added) in ways.iter().zip(&mut added) {
            let confined = milliseconds(Some(confinement)).await?;
            if number >= WARM_UP_STARTS {
                added.push(confined - bare);
            }
        }
    }
    let figures = ways
        .iter()
        .zip(added)
        .map(|((name, _), added)| ((*name).to_owned(), rounded(median(added))));
    Ok(Map::from_iter(figures).into())
}

async fn milliseconds(confinement: Option<&Arc<Confinement>>) -> Result<f64> {
    let began = Instant::now();
    let mut program = Program::new(Command::new("/bin/true"));
    if let Some(confinement) = confinement {
        program = program.confined(confinement.clone());
    }
    if !program.start()?.wait().await?.success() {
        return Err("`true` has failed".into());
    }
    Ok(began.elapsed().as_secs_f64() * 1000.0)
}
