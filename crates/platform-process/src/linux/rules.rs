//! Which files and ports a child has, as rules of Landlock.
//!
//! Landlock only allows, and a right on a folder holds for all below it. So a folder that leads to
//! a file of the gate gets no right that this file must not have, and its other entries get theirs
//! one by one. A rule is on an inode, so a file that later takes the place of a key has none.

use std::{
    collections::HashMap,
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope, make_bitflags,
};
use platform_config::Protection;

use super::system;
use crate::{
    Sandbox,
    guarded::{Guarded, Way},
};

type Rights = BitFlags<AccessFs>;
/// A device and an inode.
type Id = (u64, u64);

const READING: Rights = make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute});
/// A device that it made could be the disk.
const NEVER: Rights = make_bitflags!(AccessFs::{MakeBlock | MakeChar});
/// A folder's time may be this coarse, so a change so soon after another may not show in it.
const TICK: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct Rules {
    ruleset: RulesetCreated,
    granted: HashMap<Id, Rights>,
    guarded: Guarded,
    /// The folders whose entries were gone through, each with its time, if that can be trusted.
    listed: Vec<(PathBuf, Option<(Id, SystemTime)>)>,
}

struct Builder<'a> {
    ruleset: RulesetCreated,
    granted: HashMap<Id, Rights>,
    guarded: &'a Guarded,
    /// The same files and folders, under whichever name a hard link or a mount gives them.
    guarded_ids: HashMap<Id, Protection>,
    listed: Vec<(PathBuf, Option<(Id, SystemTime)>)>,
}

impl Rules {
    /// Everything that is not the gate's.
    pub(crate) fn all_but(guarded: Guarded) -> io::Result<Self> {
        let handled = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
        let ruleset = Ruleset::default().handle_access(handled);
        let ruleset = ruleset.and_then(|ruleset| ruleset.scope(Scope::Signal)?.create());
        let with_system = with_the_kernels_own(&guarded);
        let mut builder = Builder::new(ruleset.map_err(io::Error::other)?, &with_system);
        builder.allow(Path::new("/"), handled & !NEVER);
        // Many systems let nobody list the folder that holds these.
        for folder in std::env::home_dir().into_iter().chain([std::env::temp_dir()]) {
            let real = Way::to(&folder).real;
            if builder.listed.iter().all(|(listed, _)| *listed != real) {
                builder.allow(&real, handled & !NEVER);
            }
        }
        let Builder { ruleset, granted, listed, .. } = builder;
        Ok(Self { ruleset, granted, guarded, listed })
    }

    /// What `sandbox` lists and the system's own, as far as it is not the gate's. With a `proxy`, no other port.
    pub(crate) fn only(
        sandbox: &Sandbox,
        proxy: Option<u16>,
        guarded: Guarded,
    ) -> io::Result<Self> {
        let handled = AccessFs::from_all(ABI::V9);
        let create = || {
            let ruleset =
                Ruleset::default().handle_access(handled)?.scope(Scope::from_all(ABI::V6))?;
            let Some(port) = proxy else { return ruleset.create() };
            let ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?.create()?;
            ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))
        };
        let mut builder = Builder::new(create().map_err(io::Error::other)?, &guarded);
        let listed = system::OF_RUNTIMES.iter().chain(&sandbox.read).map(Path::new);
        for path in system::READ.iter().map(Path::new).chain(listed) {
            builder.allow_listed(path, READING);
        }
        for path in system::WRITE.iter().map(Path::new).chain(sandbox.write.iter().map(Path::new)) {
            builder.allow_listed(path, handled & !NEVER);
        }
        let Builder { ruleset, granted, listed, .. } = builder;
        Ok(Self { ruleset, granted, guarded, listed })
    }

    pub(super) fn bind_this_thread(&self) -> io::Result<()> {
        let status = self.ruleset.try_clone()?.restrict_self().map_err(io::Error::other)?;
        if status.ruleset == RulesetStatus::NotEnforced {
            return Err(io::Error::other("Landlock is not enforced"));
        }
        Ok(())
    }

    /// Whether they let a child write this file or folder. A device is nobody's to change.
    pub(super) fn let_change(&self, real: &Path, about: &Metadata) -> bool {
        let is_writable = |about: &Metadata| {
            self.granted.get(&id(about)).is_some_and(|rights| rights.contains(AccessFs::WriteFile))
        };
        let mut above =
            real.ancestors().skip(1).filter_map(|folder| folder.symlink_metadata().ok());
        // One of another mount namespace has a path that means something else here. One that is removed has none.
        let is_there = about.nlink() == 0
            || real.symlink_metadata().is_ok_and(|there| id(&there) == id(about));
        is_there
            && !about.file_type().is_char_device()
            && (is_writable(about) || above.any(|folder| is_writable(&folder)))
    }

    /// Whether this has no right only because it came after they were made.
    pub(crate) fn predate(&self, entry: &Path) -> bool {
        let is_listed = self.listed.iter().any(|(folder, _)| entry.parent() == Some(folder));
        is_listed && entry.metadata().is_ok_and(|about| !self.granted.contains_key(&id(&about)))
    }

    /// Whether they would be the same if they were made now.
    pub(crate) fn are_current(&self, guarded: &Guarded) -> bool {
        self.guarded == *guarded
            && self.listed.iter().all(|(folder, then)| then.is_some() && stamp(folder) == *then)
            && !self.reach_into(guarded)
    }

    /// Whether something that they allow has since become one of these.
    pub(crate) fn reach_into(&self, guarded: &Guarded) -> bool {
        guarded.files.iter().chain(&guarded.folders).any(|(path, protection)| {
            let granted = path.metadata().ok().and_then(|about| self.granted.get(&id(&about)));
            granted.is_some_and(|rights| !harmless(*protection).contains(*rights))
        })
    }
}

impl<'a> Builder<'a> {
    fn new(ruleset: RulesetCreated, guarded: &'a Guarded) -> Self {
        let mut guarded_ids = HashMap::<Id, Protection>::new();
        for (path, protection) in guarded.files.iter().chain(&guarded.folders) {
            if let Ok(about) = path.metadata() {
                let known = guarded_ids.entry(id(&about)).or_insert(*protection);
                *known = (*protection).max(*known);
            }
        }
        Self { ruleset, granted: HashMap::new(), guarded, guarded_ids, listed: Vec::new() }
    }

    fn allow_listed(&mut self, path: &Path, rights: Rights) {
        self.allow(&Way::to(path).real, rights);
    }

    /// What is not there, or takes no rule, stays out of reach.
    fn allow(&mut self, real: &Path, rights: Rights) {
        let opened =
            File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(real);
        let Ok(file) = opened else { return };
        let Ok(about) = file.metadata() else { return };
        if about.is_symlink() || about.file_type().is_block_device() {
            return;
        }
        let mut own = rights;
        if let Some(protection) = self.protection_of(real, &about) {
            own &= harmless(protection);
        }
        if !about.is_dir() {
            own &= AccessFs::from_file(ABI::V9);
        }
        if !own.is_empty() && (&mut self.ruleset).add_rule(PathBeneath::new(&file, own)).is_ok() {
            *self.granted.entry(id(&about)).or_default() |= own;
        }
        drop(file);
        if own != rights && self.guarded.folders.contains_key(real) {
            self.allow_entries(real, rights & !own);
        }
    }

    fn allow_entries(&mut self, folder: &Path, rights: Rights) {
        let is_settled =
            |(_, changed): &(Id, SystemTime)| changed.elapsed().map_or(true, |age| age > TICK);
        self.listed.push((folder.to_owned(), stamp(folder).filter(is_settled)));
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            self.allow(&entry.path(), rights);
        }
    }

    fn protection_of(&self, real: &Path, about: &Metadata) -> Option<Protection> {
        let by_id = self.guarded_ids.get(&id(about)).copied();
        if !about.is_dir() {
            return by_id.max(self.guarded.protection_of(real));
        }
        // A child could have made its id unreadable for a moment.
        let by_id = by_id.max(self.guarded.folders.get(real).copied());
        // Kubernetes fills `..2027_01_01` before it makes that the mounted Secret.
        let is_staged =
            real.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".."));
        let of_parent = real.parent().and_then(|parent| self.guarded.folders.get(parent));
        if is_staged { by_id.max(of_parent.copied()) } else { by_id }
    }
}

/// Root needs no capability to read a disk, or to have the kernel run a program of its choice.
fn with_the_kernels_own(guarded: &Guarded) -> Guarded {
    let mut all = Guarded { files: guarded.files.clone(), folders: guarded.folders.clone() };
    if rustix::process::geteuid().is_root() {
        all.add("/proc".into(), Protection::ReadOnly);
        all.add("/sys".into(), Protection::ReadOnly);
        all.add("/dev/mem".into(), Protection::Secret);
    }
    all
}

/// The rights that a guarded file, and each folder above it, may have.
fn harmless(protection: Protection) -> Rights {
    match protection {
        Protection::ReadOnly => READING,
        Protection::Secret => AccessFs::ReadDir.into(),
    }
}

fn id(about: &Metadata) -> Id {
    (about.dev(), about.ino())
}

fn stamp(folder: &Path) -> Option<(Id, SystemTime)> {
    let about = folder.metadata().ok()?;
    Some((id(&about), about.modified().ok()?))
}
