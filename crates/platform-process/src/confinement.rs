//! How the children of one program, or of several, are kept from the gate.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use platform_config::{FilesRead, Protection};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::watch,
    task::block_in_place,
    time::timeout,
};

use crate::{
    Network, Sandbox, Witness,
    guarded::{Guarded, Way},
    installation,
    kernel::{self, Rules},
    proxy::{Proxy, RefusedHost},
    scratch::{Scratch, ScratchArea},
};

/// How often a running child's rights are compared with where the gate's files are.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Where any sandbox of this process may write. A symbolic link there may be a program's, made to widen a sandbox.
static WRITABLE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Keeps a [`Program`](crate::Program) from the gate's process, and from the files that it
/// [protects](FilesRead::protect).
#[derive(Debug)]
pub struct Confinement {
    /// With none, a child keeps the rest of its user's access.
    sandbox: Option<Sandbox>,
    files: watch::Sender<FilesRead>,
    is_optional: Mutex<bool>,
    area: ScratchArea,
    /// Without a sandbox, each child gets the same, and they take long to make.
    latest: Mutex<Option<Arc<Rules>>>,
}

/// A path of a [`Sandbox`] through which a program would reach a file of the gate.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Overreach {
    /// Whether it is listed under `write`.
    pub writes: bool,
    /// Its place in that list.
    pub index: usize,
    /// The file.
    pub file: PathBuf,
}

/// What one child is started with.
pub(crate) struct Cell {
    pub(crate) confinement: Arc<Confinement>,
    pub(crate) rules: Arc<Rules>,
    /// `None` if a child with no sandbox cannot be given one, as on a read-only file system.
    pub(crate) scratch: Option<Scratch>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) witness: Witness,
}

impl Confinement {
    /// `files` are looked at anew for each child, so more may be noted there until then.
    pub fn new(sandbox: Option<Sandbox>, files: &FilesRead) -> Self {
        let writable = sandbox.iter().flat_map(|sandbox| &sandbox.write);
        WRITABLE.lock().extend(writable.map(|path| Way::to(path).real));
        Self {
            sandbox,
            files: watch::Sender::new(files.clone()),
            is_optional: Mutex::new(false),
            area: ScratchArea::default(),
            latest: Mutex::new(None),
        }
    }

    /// What it lists, if it does.
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.as_ref()
    }

    /// Protects these from now on. A running child that can reach one [says so](crate::Child::outdated).
    pub fn follow(&self, files: &FilesRead) {
        self.files.send_replace(files.clone());
    }

    /// What this machine lacks to enforce it. No child then starts, unless that is [waived](Self::waive_if_unavailable).
    #[doc(hidden)]
    pub fn obstacle(&self) -> Option<&'static str> {
        kernel::obstacle(self.sandbox.as_ref())
    }

    /// Lets children run unconfined on a machine with an [obstacle](Self::obstacle). A sandbox is never waived.
    pub fn waive_if_unavailable(&self) {
        *self.is_optional.lock() = self.sandbox.is_none();
    }

    /// Where its sandbox lists a secret among `files`, or may write any of them.
    #[doc(hidden)]
    pub fn overreaches(&self, files: &FilesRead) -> Vec<Overreach> {
        let Some(sandbox) = &self.sandbox else { return Vec::new() };
        let guarded = Guarded::of(files);
        let mut found = Vec::new();
        for (writes, paths) in [(false, &sandbox.read), (true, &sandbox.write)] {
            for (index, path) in paths.iter().enumerate() {
                if let Some(file) = reached(&Way::to(path).real, writes, &guarded) {
                    found.push(Overreach { writes, index, file });
                }
            }
        }
        found
    }

    /// `None` if the child is to run unconfined.
    pub(crate) fn cell_for(
        self: &Arc<Self>,
        command: &std::process::Command,
    ) -> io::Result<Option<Cell>> {
        match self.obstacle() {
            Some(_) if *self.is_optional.lock() => return Ok(None),
            Some(why) => return Err(io::Error::other(format!("it cannot be confined: {why}"))),
            None => {}
        }
        let files = self.files.borrow().clone();
        let guarded = Guarded::of(&files);
        let refused_host = RefusedHost::default();
        let (rules, scratch, proxy);
        match &self.sandbox {
            None => {
                scratch = self.area.make_folder().ok();
                proxy = None;
                rules = self.all_but(guarded)?;
            }
            Some(sandbox) => {
                let home = self.area.make_folder()?;
                proxy = match &sandbox.network {
                    Network::Hosts(hosts) => Some(Proxy::open(hosts, refused_host.clone())?),
                    _ => None,
                };
                let mut whole = sandbox.clone();
                sandbox.read.iter().chain(&sandbox.write).try_for_each(|path| check_links(path))?;
                whole.read.extend(installation::of_command(command));
                whole.write.push(home.path().to_owned());
                rules =
                    Arc::new(Rules::only(&whole, proxy.as_ref().map(|proxy| proxy.port), guarded)?);
                scratch = Some(home);
            }
        }
        let dir = command.get_current_dir().unwrap_or(Path::new("")).to_owned();
        let witness =
            Witness::new(files, self.sandbox.clone(), Some(rules.clone()), dir, refused_host);
        Ok(Some(Cell { confinement: self.clone(), rules, scratch, proxy, witness }))
    }

    fn all_but(&self, guarded: Guarded) -> io::Result<Arc<Rules>> {
        let latest = self.latest.try_lock().and_then(|latest| latest.clone());
        if let Some(rules) = latest.filter(|rules| rules.are_current(&guarded)) {
            return Ok(rules);
        }
        // It goes through whole folders, or waits for another start that does.
        let make = || {
            let mut latest = self.latest.lock();
            match latest.clone().filter(|rules| rules.are_current(&guarded)) {
                Some(rules) => Ok(rules),
                None => Ok(latest.insert(Arc::new(Rules::all_but(guarded)?)).clone()),
            }
        };
        match Handle::current().runtime_flavor() {
            RuntimeFlavor::MultiThread => block_in_place(make),
            _ => make(),
        }
    }
}

impl Cell {
    /// Ends once a file of the gate is one on which the child was given a right.
    pub(crate) fn exposure(&self) -> impl Future<Output = ()> + use<> {
        let (confinement, rules) = (self.confinement.clone(), self.rules.clone());
        async move {
            let mut files = confinement.files.subscribe();
            loop {
                let guarded = Guarded::of(&files.borrow_and_update());
                if rules.reach_into(&guarded) {
                    return;
                }
                let _ = timeout(BETWEEN_LOOKS, files.changed()).await;
            }
        }
    }
}

impl std::fmt::Debug for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cell").finish_non_exhaustive()
    }
}

/// Refuses a listed path that a program could have turned to somewhere outside what it may write.
fn check_links(path: &Path) -> io::Result<()> {
    let Way { real, links } = Way::to(path);
    let writable = WRITABLE.lock();
    for link in &links {
        if writable.iter().any(|folder| link.starts_with(folder) && !real.starts_with(folder)) {
            return Err(io::Error::other(format!(
                "its sandbox lists a path through the symbolic link {}, which a program may have made; remove the link, or list where it leads",
                link.display()
            )));
        }
    }
    Ok(())
}

fn reached(real: &Path, writes: bool, guarded: &Guarded) -> Option<PathBuf> {
    let is_forbidden = |protection: Protection| writes || protection == Protection::Secret;
    let below = guarded.files.iter().filter(|(file, _)| file.starts_with(real));
    match below.max_by_key(|(_, protection)| **protection) {
        Some((file, protection)) if is_forbidden(*protection) => Some(file.clone()),
        // It holds a symbolic link to one.
        _ if writes && guarded.folders.contains_key(real) => Some(real.to_owned()),
        _ if real.is_file() && guarded.protection_of(real).is_some_and(is_forbidden) => {
            Some(real.to_owned())
        }
        _ => None,
    }
}
