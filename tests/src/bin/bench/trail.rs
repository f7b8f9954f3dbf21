//! `--trail`: what the `audit` commands cost on a large sealed trail.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant, SystemTime},
};

use platform_audit::{AuditModule, SigningKey};
use platform_hosting::{
    AuditOutcome, AuditRecord, AuditTrail, BoxError, Config, Host, Module, Principal, Start,
};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokio::{sync::mpsc, task::JoinSet};

use crate::{Result, median, rounded, subjects::mib};

/// So many callers share each commit.
const CALLERS: u64 = 50;
const CHAINS: u64 = 100_000;
/// The records in the span of time that is listed.
const RANGE: u64 = 1000;

struct Trail {
    folder: TempDir,
    platform: PathBuf,
}

struct Cost {
    seconds: f64,
    mib: f64,
}

struct Lend(mpsc::Sender<AuditTrail>);

impl Module for Lend {
    fn name(&self) -> &str {
        "lend"
    }

    async fn start(&mut self, start: &mut Start<'_>) -> Result<(), BoxError> {
        Ok(self.0.send(start.audit_trail().clone()).await?)
    }
}

/// `store` must be empty. The default is a SQLite file beside the binaries.
pub(crate) async fn measure(shape: &str, store: Option<&String>) -> Result<Value> {
    let trail = Trail::new(store.map_or("audit.db", |store| store))?;
    let mut costs = Vec::new();
    if shape == "chains" {
        for _ in 0..CHAINS {
            trail.write(1, 1).await?;
        }
        costs.push(("verify".to_owned(), trail.verify(&[], CHAINS)?));
        costs.push(("checkpoint".to_owned(), trail.run(&["checkpoint"])?));
        fs::rename(trail.path("output"), trail.path("checkpoint"))?;
        let checked = ["--checkpoint", "checkpoint"];
        costs.push(("verify_with_checkpoint".to_owned(), trail.verify(&checked, CHAINS)?));
        costs.push(("prune".to_owned(), trail.run(&["prune", "--before", "2999-01-01"])?));
        costs.push(("verify_after_prune".to_owned(), trail.verify(&checked, 2)?));
    } else {
        let mut stored = 0;
        for millions in [1, 10] {
            let size = millions * 1_000_000;
            trail.write(size - stored - RANGE, CALLERS).await?;
            let since = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
            trail.write(RANGE, CALLERS).await?;
            stored = size;
            costs.push((format!("range_in_{millions}m"), trail.list(&["--since", &since], RANGE)?));
            costs.push((format!("latest_in_{millions}m"), trail.list(&["--last", "20"], 20)?));
            costs.push((
                format!("search_in_{millions}m"),
                trail.list(&["--argument", "ticket=x"], 0)?,
            ));
            costs.push((format!("verify_{millions}m"), trail.verify(&[], size)?));
        }
    }
    let each = |figure: fn(&Cost) -> f64| {
        Map::from_iter(costs.iter().map(|(name, cost)| (name.clone(), rounded(figure(cost)))))
    };
    Ok(json!({ "seconds": each(|cost| cost.seconds), "peak_mib": each(|cost| cost.mib) }))
}

impl Trail {
    fn new(store: &str) -> Result<Self> {
        let platform = std::env::current_exe()?.with_file_name("platform");
        let trail = Self { folder: TempDir::new_in(platform.with_file_name(""))?, platform };
        let key = SigningKey::generate()?;
        let settings = format!("[audit]\nstore = {}\nsigning_key = '${{file:key}}'", json!(store));
        fs::write(trail.path("platform.toml"), settings)?;
        fs::write(trail.path("key"), key.expose_pem())?;
        fs::write(trail.path("key.pub"), key.public_key().to_pem())?;
        Ok(trail)
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Adds one chain, through the module that a server writes with.
    async fn write(&self, records: u64, callers: u64) -> Result<()> {
        let (lend, mut lent) = mpsc::channel(1);
        let host = Host::builder(Config::load(self.path("platform.toml"))?);
        let host = host.module(AuditModule::new()).module(Lend(lend)).start().await?;
        let trail = lent.recv().await.ok_or("the host did not start")?;
        let mut writing = JoinSet::new();
        for caller in 0..callers {
            let trail = trail.clone();
            let caller = Principal::new("corp", format!("user-{caller}"));
            writing.spawn(async move {
                for ticket in 0..records / callers {
                    let record = AuditRecord::new(&caller, "tool.call", AuditOutcome::SUCCEEDED)
                        .with_target("close_ticket")
                        .with_duration(Duration::from_millis(12))
                        .with_argument("ticket", &ticket.into())
                        .with_grant("grant 1, to group `support` from `corp`")
                        .with_policy("0".repeat(64));
                    trail.record(&record).await?;
                }
                Result::<()>::Ok(())
            });
        }
        writing.join_all().await.into_iter().collect::<Result<()>>()?;
        host.shutdown().await;
        Ok(())
    }

    /// Runs `platform audit`, and leaves what it printed in the file `output`.
    fn run(&self, arguments: &[&str]) -> Result<Cost> {
        let mut command = Command::new(&self.platform);
        command.arg("audit").args(arguments).current_dir(&self.folder).stdin(Stdio::null());
        let began = Instant::now();
        let mut child = command.stdout(fs::File::create(self.path("output"))?).spawn()?;
        let mut peak = 0.0;
        loop {
            match child.try_wait()? {
                Some(status) if status.success() => break,
                Some(_) => return Err(format!("`audit {}` failed", arguments[0]).into()),
                None => peak = mib(&child, "VmHWM").unwrap_or(peak),
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Cost { seconds: began.elapsed().as_secs_f64(), mib: peak })
    }

    fn verify(&self, flags: &[&str], records: u64) -> Result<Cost> {
        let cost = self.run(&[&["verify", "--key", "key.pub"], flags].concat())?;
        let said = fs::read_to_string(self.path("output"))?;
        if said.starts_with(&format!("Verified {records} ")) { Ok(cost) } else { Err(said.into()) }
    }

    fn list(&self, flags: &[&str], records: u64) -> Result<Cost> {
        let arguments = [&["list", "--format", "json"], flags].concat();
        let costs = (0..3).map(|_| self.run(&arguments)).collect::<Result<Vec<_>>>()?;
        if fs::read_to_string(self.path("output"))?.lines().count() as u64 != records {
            return Err(format!("{flags:?} did not list {records} records").into());
        }
        Ok(Cost {
            seconds: median(costs.iter().map(|cost| cost.seconds).collect()),
            mib: costs[0].mib,
        })
    }
}
