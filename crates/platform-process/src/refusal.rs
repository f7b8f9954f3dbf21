//! Tells a program that has failed for its confinement from one that has just failed.
//!
//! The kernel tells only root what it has refused, so this goes by what the program says.

use std::{
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
};

use platform_config::FilesRead;
use tokio_util::sync::CancellationToken;

use crate::{
    Host, Network, Sandbox,
    guarded::{Guarded, Way},
    kernel::{self, Rules},
    proxy::RefusedHost,
};

/// How the C library, Node, Python, Go and Java word it, in lower case.
const OF_ACCESS: [&str; 6] = [
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "accessdenied",
    "invalid cross-device link",
];
const OF_NETWORK: [&str; 7] = [
    "resolve host",
    "name resolution",
    "eai_again",
    "fetch failed",
    "couldn't connect",
    "failed to connect",
    "connection attempts failed",
];
/// Only so much of the end of what it says is looked at, and so many words of that.
const MAX_BYTES: usize = 16 << 10;
const MAX_WORDS: usize = 64;

/// What a confinement has kept a program from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Refusal {
    /// Reading or changing one of the gate's files, or its process.
    OfTheGate,
    /// Making, renaming or removing something directly in this folder.
    InFolder(PathBuf),
    /// Something that has come directly into this folder since the program started.
    Newer(PathBuf),
    /// A file or a socket that its sandbox does not list.
    Unlisted,
    /// Any connection but through the proxy.
    Network,
    /// This host, through the proxy.
    Host(Host),
}

impl Refusal {
    /// With the remedy. It has nothing that a caller could have chosen.
    #[doc(hidden)]
    pub fn for_log(&self) -> String {
        match self {
            Self::OfTheGate => "no program may read the gate's secrets, store or process, or change its files".to_owned(),
            Self::InFolder(folder) => format!(
                "no program may make or remove a file directly in {}, since a file of the gate is in or below it; have it use a subfolder or `TMPDIR`, or move the gate's files",
                folder.display()
            ),
            Self::Newer(folder) => format!(
                "a running program gets nothing new that is directly in {}, since a file of the gate is in or below it; move the gate's files, and it need not be started anew",
                folder.display()
            ),
Self::Unlisted => "it needs something that its `sandbox` does not list under `read`, `write` or `network`".to_owned(),
            Self::Network => "it needs a connection that its `sandbox` does not list under `network`, or it ignores `HTTPS_PROXY`".to_owned(),
            Self::Host(_) => "it needs a host that its `sandbox` does not list under `network`; the call's result names it".to_owned(),
        }
    }

    /// A sentence for the call's result.
    pub fn for_caller(&self) -> String {
        match self {
            Self::OfTheGate => "Its sandbox keeps it from the gate's own files.".to_owned(),
            Self::InFolder(_) => "Its sandbox lets it make or remove no file directly in a folder that holds, or is above, a file of the gate.".to_owned(),
            Self::Newer(_) => "That file is newer than its sandbox. It gets a new one, so call again.".to_owned(),
Self::Unlisted => "Its sandbox has refused it something.".to_owned(),
            Self::Network => "Its sandbox has refused it a connection.".to_owned(),
            Self::Host(host) => format!("Its sandbox has refused it the host {host}."),
        }
    }
}

/// Knows how one child is confined, and outlives it. The default is that of one which is not.
#[derive(Clone, Debug, Default)]
pub struct Witness(Option<Circumstances>);

#[derive(Clone, Debug)]
struct Circumstances {
    files: FilesRead,
    sandbox: Option<Sandbox>,
    rules: Option<Arc<Rules>>,
    dir: PathBuf,
    refused_host: RefusedHost,
    /// It has failed for something that it would have if it were started now.
    outdated: CancellationToken,
}

impl Witness {
    pub(crate) fn new(
        files: FilesRead,
        sandbox: Option<Sandbox>,
        rules: Option<Arc<Rules>>,
        dir: PathBuf,
        refused_host: RefusedHost,
    ) -> Self {
        Self(Some(Circumstances {
            files,
            sandbox,
            rules,
            dir,
            refused_host,
            outdated: CancellationToken::new(),
        }))
    }

    pub(crate) fn outdated(&self) -> CancellationToken {
        self.0.as_ref().map(|known| known.outdated.clone()).unwrap_or_default()
    }

    /// Whether it has ended as a 32-bit program does, whose system calls no filter of ours can judge.
    #[doc(hidden)]
    pub fn has_ended_for_its_architecture(&self, status: ExitStatus) -> bool {
        self.0.is_some() && kernel::has_ended(status)
    }

    /// What the child was refused, by what it has `said` of a failure.
    pub fn refusal(&self, said: &str) -> Option<Refusal> {
        let Circumstances { files, sandbox, rules, dir, refused_host, outdated } =
            self.0.as_ref()?;
        if let Some(host) = refused_host.lock().take() {
            return Some(Refusal::Host(host));
        }
        let said = &said[said.ceil_char_boundary(said.len().saturating_sub(MAX_BYTES))..];
        let has_any = |text: &str, signs: &[&str]| {
            let text = text.to_ascii_lowercase();
            signs.iter().any(|sign| text.contains(sign))
        };
        let mut denials = said.lines().filter(|line| has_any(line, &OF_ACCESS)).peekable();
        match sandbox {
            Some(_) if denials.peek().is_some() => Some(Refusal::Unlisted),
            Some(sandbox) if sandbox.network != Network::Any && has_any(said, &OF_NETWORK) => {
                Some(Refusal::Network)
            }
            Some(_) => None,
            None => {
                // Landlock refuses no file in those words.
                let of_files = denials.filter(|line| !has_any(line, &["not permitted", "eperm"]));
                let paths = of_files.flat_map(paths_in).take(MAX_WORDS);
                let refusal = by_path(paths, dir, &Guarded::of(files), rules.as_deref());
                if matches!(refusal, Some(Refusal::Newer(_))) {
                    outdated.cancel();
                }
                refusal
            }
        }
    }
}

/// What may be a path: a word in quotes, one with a slash, or one that a colon follows. A line
/// begins with the program's own name.
fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 5] = ['\'', '"', '`', '‘', '’'];
    line.split_whitespace().skip(1).filter_map(|word| {
        let bare = word.trim_end_matches([':', ',']).trim_matches(QUOTES);
        let is_marked = word.starts_with(QUOTES) || word.ends_with(':') || word.contains('/');
        // As in `EACCES:`, `Error:` and a line's number.
        let is_label = !word.starts_with(QUOTES)
            && (bare.parse::<u32>().is_ok()
                || bare.ends_with("rror")
                || ["EACCES", "denied"].contains(&bare));
        (is_marked && !is_label && !bare.is_empty() && !bare.contains('@')).then_some(bare)
    })
}

fn by_path<'a>(
    words: impl Iterator<Item = &'a str>,
    dir: &Path,
    guarded: &Guarded,
    rules: Option<&Rules>,
) -> Option<Refusal> {
    let own_process = Path::new("/proc").join(std::process::id().to_string());
    let mut in_folder = None;
    for word in words {
        let real = Way::to(&dir.join(word)).real;
        if guarded.protection_of(&real).is_some() || real.starts_with(&own_process) {
            return Some(Refusal::OfTheGate);
        }
        let is_newer = |entry: &&Path| {
            !guarded.folders.contains_key(*entry) && rules.is_some_and(|rules| rules.predate(entry))
        };
        if let Some(folder) = real.ancestors().find(is_newer).and_then(Path::parent) {
            return Some(Refusal::Newer(folder.to_owned()));
        }
        // The outermost thing that is missing is what it would have had to make.
        let missing = real.ancestors().take_while(|path| !path.exists()).last();
        let folder = missing.unwrap_or(&real).parent();
        if let Some(folder) = folder.filter(|folder| guarded.folders.contains_key(*folder)) {
            in_folder = Some(Refusal::InFolder(folder.to_owned()));
        }
    }
    in_folder
}

#[cfg(test)]
mod tests {
    use platform_config::Protection;

    use super::*;

    #[test]
    fn under_the_default_only_a_denial_that_names_a_guarded_place_counts() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("work")).unwrap();
        let files = FilesRead::default();
        files.protect(&root.join("audit.key"), Protection::Secret);
        let witness = Witness::new(files, None, None, root.clone(), RefusedHost::default());
        let in_root = Some(Refusal::InFolder(root));
        for (said, refusal) in [
            ("cat: audit.key: Permission denied", Some(Refusal::OfTheGate)),
            ("sh: 1: cannot create out.txt: Permission denied", in_root.clone()),
            ("Error: EACCES: permission denied, mkdir 'logs/today'", in_root),
            ("cat: work/private: Permission denied", None),
            ("sh: 1: kill: Operation not permitted", None),
            ("PermissionError: [Errno 13] Permission denied: 'work/x'", None),
            ("git@example.com: Permission denied (publickey).", None),
            ("cat: audit.key: No such file or directory", None),
        ] {
            assert_eq!(witness.refusal(said), refusal, "{said}");
        }
    }
}
