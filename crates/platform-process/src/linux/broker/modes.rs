//! Landlock does not see a change of a file's mode, owner or attributes, by which a sandbox could
//! open a key to every user. So a mode is changed here, and only where the child may write.

use std::{
    ffi::{CStr, OsStr},
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsRawFd,
        unix::{
            ffi::OsStrExt,
            fs::{FileExt, OpenOptionsExt, PermissionsExt},
        },
    },
    path::{Path, PathBuf},
};

use libc::c_long;
use rustix::{
    io::Errno,
    process::{getegid, geteuid},
};

use super::{Call, Rules};

const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
/// An access list is such an attribute. Programs go on where a file system has none.
const OF_ATTRIBUTES: [c_long; 8] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
];
/// All but set-user-ID and set-group-ID.
const PLAIN_MODE: u32 = 0o1777;

pub(super) fn calls() -> Vec<c_long> {
    let mut calls =
        vec![libc::SYS_fchmod, libc::SYS_fchmodat, FCHMODAT2, libc::SYS_fchown, libc::SYS_fchownat];
    #[cfg(target_arch = "x86_64")]
    calls.extend([libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]);
    calls.extend(OF_ATTRIBUTES);
    calls
}

pub(super) fn answer(call: Call<'_>, rules: Option<&Rules>) {
    let change = |file: io::Result<File>, mode| change_mode(&file?, call.argument(mode), rules);
    let result = match call.number() {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => change(named(&call, libc::AT_FDCWD, 0, 0), 1),
        libc::SYS_fchmod => change(open(&start_of(&call, call.argument(0)), 0), 1),
        libc::SYS_fchmodat => change(named(&call, call.argument(0), 1, 0), 2),
        FCHMODAT2 => change(named(&call, call.argument(0), 1, call.argument(3)), 2),
        libc::SYS_fchownat => keep_owner(&call, 2),
        number if OF_ATTRIBUTES.contains(&number) => Err(Errno::NOTSUP.into()),
        _ => keep_owner(&call, 1),
    };
    call.end(result.map(|()| 0));
}

/// A copy is often given the owner that it has anyway. That succeeds, and changes nothing.
fn keep_owner(call: &Call<'_>, place: usize) -> io::Result<()> {
    let is_own = |place, own: u32| [-1, own.cast_signed()].contains(&call.argument(place));
    if is_own(place, geteuid().as_raw()) && is_own(place + 1, getegid().as_raw()) {
        return Ok(());
    }
    Err(Errno::PERM.into())
}

/// What is judged is the open file, so no path can lead elsewhere meanwhile.
fn change_mode(file: &File, mode: i32, rules: Option<&Rules>) -> io::Result<()> {
    let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let (real, about) = (handle.read_link()?, file.metadata()?);
    if about.is_symlink() {
        return Err(Errno::NOTSUP.into());
    }
    if !rules.is_some_and(|rules| rules.let_change(&real, &about)) {
        return Err(Errno::PERM.into());
    }
    fs::set_permissions(handle, Permissions::from_mode(mode.cast_unsigned() & PLAIN_MODE))
}

/// The file whose path is the argument at `place`, from the child's descriptor `folder`.
fn named(call: &Call<'_>, folder: i32, place: usize, flags: i32) -> io::Result<File> {
    let mut bytes = [0; libc::PATH_MAX as usize];
    let memory = File::open(of_child(call).join("mem")).map_err(|_| Errno::PERM)?;
    let length = memory.read_at(&mut bytes, call.made.data.args[place])?;
    let path = CStr::from_bytes_until_nul(&bytes[..length]).map_err(|_| Errno::NAMETOOLONG)?;
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    // Here these would name the gate.
    let own = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")]
        .into_iter()
        .find_map(|(prefix, folder)| Some(Path::new(folder).join(path.strip_prefix(prefix).ok()?)));
    match own {
        Some(own) => open(&of_child(call).join(own), flags),
        None if !path.as_os_str().is_empty() => open(&start_of(call, folder).join(path), flags),
        None if flags & libc::AT_EMPTY_PATH != 0 => open(&start_of(call, folder), 0),
        None => Err(Errno::NOENT.into()),
    }
}

fn of_child(call: &Call<'_>) -> PathBuf {
    format!("/proc/{}", call.thread()).into()
}

fn start_of(call: &Call<'_>, descriptor: i32) -> PathBuf {
    match descriptor {
        libc::AT_FDCWD => of_child(call).join("cwd"),
        _ => of_child(call).join(format!("fd/{descriptor}")),
    }
}

fn open(path: &Path, flags: i32) -> io::Result<File> {
    let link = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { 0 } else { libc::O_NOFOLLOW };
    File::options().read(true).custom_flags(libc::O_PATH | link).open(path)
}
