//! The one repository that the tools may touch.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use platform_mcp::ToolError;

#[derive(Clone)]
pub(crate) struct Repository {
    root: Arc<Path>,
}

impl Repository {
    pub(crate) fn around_working_directory() -> io::Result<Self> {
        let asked =
            std::process::Command::new("git").args(["rev-parse", "--show-toplevel"]).output();
        let answer = asked.map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
        if !answer.status.success() {
            return Err(io::Error::other(
                "this folder is not in a git repository; start the sample in one",
            ));
        }
        let root = String::from_utf8_lossy(&answer.stdout);
        Ok(Self { root: Path::new(root.trim_end_matches('\n')).canonicalize()?.into() })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// What git prints, or `None` if it refuses.
    pub(crate) async fn git(&self, arguments: &[&str]) -> io::Result<Option<String>> {
        let mut git = tokio::process::Command::new("git");
        git.arg("--literal-pathspecs")
            .args(arguments)
            .current_dir(self.root())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = git.output().await?;
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// The tracked files at or under `path`.
    pub(crate) async fn tracked(&self, path: &str) -> Result<Vec<String>, ToolError> {
        let outside = || ToolError::invalid_arguments("`path` must be inside the repository");
        if path.contains('\0') {
            return Err(outside());
        }
        let listing =
            self.git(&["ls-files", "-z", "--", if path.is_empty() { "." } else { path }]).await?;
        Ok(listing.ok_or_else(outside)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Where a tracked file is. That leaves out `.git` and ignored files, which is where secrets
    /// live, and anything reached through a link, which could lead anywhere.
    pub(crate) async fn file(&self, path: &str) -> Result<PathBuf, ToolError> {
        let wanted = self.root.join(path);
        let tracked = self.tracked(path).await?.iter().any(|file| self.root.join(file) == wanted);
        match tokio::fs::canonicalize(&wanted).await {
            Ok(real) if tracked && real == wanted && real.is_file() => Ok(real),
            _ => Err(ToolError::invalid_arguments(
                "`path` must be a tracked file, and not a link; `list_files` shows them",
            )),
        }
    }
}
