use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use platform_hosting::{
    BoxError, Declare, HostStartupError, Protection,
    diagnostics::{Decoder, Location, Source},
};
use platform_mcp::{ToolProducer, ToolProducerName, ToolRegistration};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

#[cfg(feature = "servers")]
use crate::action::mcp::ManifestServers;
use crate::{
    document::{self, folder_of},
    format::{ManifestFile, PromptEntry, ResourceEntry, ToolEntry},
    kept::{Fingerprint, Kept},
    mask::Mask,
    plan,
    reader::Reader,
    tool::ManifestTool,
};

/// The manifests to read tools from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ManifestOptions {
    /// YAML or JSON files, relative to the configuration.
    #[serde(default)]
    files: Vec<PathBuf>,
}

#[derive(Clone)]
enum Origin {
    Configuration,
    File(PathBuf),
    Text { name: String, text: String, dir: PathBuf },
}

/// The producer of the tools, resources, prompts and permissions in manifests. They are read when the host starts, and at each reload.
#[must_use]
pub struct Manifest {
    origin: Origin,
    tools: Vec<ManifestTool>,
    mask: Mask,
    kept: Kept,
    #[cfg(feature = "servers")]
    servers: ManifestServers,
}

impl Manifest {
    /// One file: JSON if its name ends in `.json`, and otherwise YAML.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::from(Origin::File(path.into()))
    }

    /// The files that `[manifest] files` lists in the configuration.
    pub fn configured() -> Self {
        Self::from(Origin::Configuration)
    }

    /// A manifest that is built into the product, read as if it were the file at `path`. That
    /// gives it its format, its name in messages, and the folder that its commands run in.
    pub fn embedded(path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        let path = path.as_ref();
        Self::from(Origin::Text {
            name: path.display().to_string(),
            text: text.into(),
            dir: folder_of(path),
        })
    }

    /// The JSON Schema of a manifest, for editors.
    pub fn file_schema() -> Value {
        Decoder::<ManifestFile<ToolEntry, ResourceEntry, PromptEntry>>::new().schema().clone()
    }

    /// The way to its servers, in order to pin them.
    #[cfg(feature = "servers")]
    pub fn servers(&self) -> ManifestServers {
        self.servers.clone()
    }

    fn from(origin: Origin) -> Self {
        Self {
            origin,
            tools: Vec::new(),
            mask: Mask::default(),
            kept: Kept::default(),
            #[cfg(feature = "servers")]
            servers: ManifestServers::default(),
        }
    }

    fn read(&mut self, path: &Path, named_at: Option<Location>, declare: &mut Declare<'_>) {
        declare.files_read().note(path);
        match document::read(path) {
            Ok(source) => match declare.files_read().check_whole(path, &source) {
                Ok(()) => {
                    self.load(&source, folder_of(path), declare);
                    if self.mask.text(source.text()) != source.text() {
                        declare.files_read().protect(path, Protection::Secret);
                    }
                }
                Err(cut) => declare.unreadable(HostStartupError::invalid_manifest(None, cut)),
            },
            Err(problem) => {
                let problem = match named_at {
                    Some(at) => problem.at(at).help("paths are relative to this file"),
                    None => problem,
                };
                declare.unreadable(HostStartupError::invalid_manifest(None, problem));
            }
        }
    }

    fn load(&mut self, source: &Source, dir: PathBuf, declare: &mut Declare<'_>) {
        let mut reader = Reader {
            declare,
            mask: &mut self.mask,
            dir,
            tool: None,
            problems: Vec::new(),
            unset: 0,
            kept: &self.kept,
            settings: Fingerprint::default(),
            usual_confinement: None,
        };
        #[cfg_attr(not(feature = "servers"), expect(unused_variables))]
        let (tools, sources) = plan::manifest(source, &mut reader);
        self.tools.extend(tools);
        #[cfg(feature = "servers")]
        self.servers.list().extend(sources.servers.into_values().map(|server| server.listed));
    }
}

impl ToolProducer for Manifest {
    fn name(&self) -> ToolProducerName {
        match &self.origin {
            Origin::Configuration => "manifest".into(),
            Origin::File(path) => path.display().to_string().into(),
            Origin::Text { name, .. } => name.clone().into(),
        }
    }

    fn successor(&self) -> Option<Self> {
        Some(Self { kept: self.kept.clone(), ..Self::from(self.origin.clone()) })
    }

    fn declare(&mut self, declare: &mut Declare<'_>) {
        match &self.origin {
            Origin::File(path) => self.read(&path.clone(), None, declare),
            Origin::Text { name, text, dir } => {
                self.load(&document::embedded(name, text), dir.clone(), declare)
            }
            Origin::Configuration => {
                let Some(section) = declare.section::<ManifestOptions>("manifest") else { return };
                for (index, file) in section.files.iter().enumerate() {
                    self.read(
                        &section.path(file),
                        Some(section.location().child("files").child(index)),
                        declare,
                    );
                }
            }
        }
    }

    async fn produce(self, registration: &mut ToolRegistration) -> Result<(), BoxError> {
        // Thousands of tools take a while, and at a reload the runtime's threads are serving.
        let finishing = tokio::task::spawn_blocking(move || {
            let mask = Arc::new(self.mask);
            Vec::from_iter(self.tools.into_iter().map(|tool| tool.finish(mask.clone())))
        });
        for tool in finishing.await? {
            registration.register(tool);
        }
        Ok(())
    }
}

impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Manifest").field(&self.name()).finish()
    }
}
