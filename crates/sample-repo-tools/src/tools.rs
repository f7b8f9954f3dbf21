//! The tools that are written in code.

use std::num::NonZeroU32;

use platform_mcp::{Structured, Tool, ToolCall, ToolError, ToolTable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::repository::Repository;

const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_TEXT_BYTES: usize = 256 << 10;

pub(crate) fn table(repository: Repository) -> ToolTable {
    ToolTable::new("repository")
        .tool(
            Tool::builder(
                "list_files",
                "List the tracked files of the repository, or of one folder.",
            )
            .permission("repo.read")
            .read_only(true)
            .handler_with(repository.clone(), list_files),
        )
        .tool(
            Tool::builder(
                "read_file",
                "Read a tracked text file as it is now, or some lines of it.",
            )
            .permission("repo.read")
            .read_only(true)
            .handler_with(repository.clone(), read_file),
        )
        .tool(
            Tool::builder("create_tag", "Tag the current commit.")
                .permission("repo.write")
                .destructive(false)
                .handler_with(repository, create_tag),
        )
}

#[derive(Deserialize, JsonSchema)]
struct ListFiles {
    /// A folder, relative to the repository's root.
    #[serde(default)]
    path: String,
}

#[derive(Serialize, JsonSchema)]
struct Files {
    /// At most 2,000 of them.
    files: Vec<String>,
    /// How many there are in all.
    total: usize,
}

async fn list_files(
    repository: Repository,
    _: ToolCall,
    ListFiles { path }: ListFiles,
) -> Result<Structured<Files>, ToolError> {
    let mut files = repository.tracked(&path).await?;
    let total = files.len();
    files.truncate(MAX_FILES);
    Ok(Structured(Files { files, total }))
}

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    /// The file, relative to the repository's root.
    path: String,
    /// The line to start at, counted from 1.
    first_line: Option<NonZeroU32>,
    /// How many lines to read. By default, all.
    line_count: Option<NonZeroU32>,
}

async fn read_file(
    repository: Repository,
    _: ToolCall,
    arguments: ReadFile,
) -> Result<String, ToolError> {
    let file = repository.file(&arguments.path).await?;
    if tokio::fs::metadata(&file).await?.len() > MAX_FILE_BYTES {
        return Err(ToolError::new("The file is larger than 8 MiB. Search it with `git_search`."));
    }
    let text = String::from_utf8(tokio::fs::read(file).await?)
        .map_err(|_| ToolError::new("The file is not UTF-8 text."))?;
    let skipped = arguments.first_line.map_or(0, |line| line.get() as usize - 1);
    let count = arguments.line_count.map_or(usize::MAX, |count| count.get() as usize);
    let mut lines: String = text.split_inclusive('\n').skip(skipped).take(count).collect();
    if lines.len() > MAX_TEXT_BYTES {
        lines.truncate(lines.floor_char_boundary(MAX_TEXT_BYTES));
        lines += "\n[Cut at 256 KiB. Read on with `first_line`.]";
    }
    Ok(lines)
}

#[derive(Deserialize, JsonSchema)]
struct CreateTag {
    /// The name of the tag, such as v1.2.0.
    #[schemars(regex(pattern = "^[A-Za-z0-9][A-Za-z0-9._/-]*$"))]
    name: String,
}

async fn create_tag(
    repository: Repository,
    _: ToolCall,
    CreateTag { name }: CreateTag,
) -> Result<(), ToolError> {
    let created = repository.git(&["tag", "--", &name]).await?;
    created.map(drop).ok_or_else(|| ToolError::new("Git refused the tag. The name may be taken."))
}
