//! Finds a model's files: in a folder, in the standard cache, or on the Hugging Face hub.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use serde::{Deserialize, Serialize};

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// A hub name or a path, and once it has been opened, which version it was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelId {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl ModelId {
    /// A local path is made absolute, so that a session can be resumed from anywhere.
    pub fn new(name: &str) -> Self {
        let path = Path::new(name).canonicalize().ok();
        Self { name: path.map_or(name.to_owned(), |path| path.display().to_string()), revision: None }
    }

    /// The name without its owner or folder.
    pub fn short(&self) -> &str {
        self.name.rsplit(['/', '\\']).next().unwrap_or(&self.name)
    }
}

/// Told the bytes done and in all while a large file downloads.
pub type Download = Arc<dyn Fn(u64, u64) + Send + Sync>;

struct Reporter(Download);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.0(file.bytes_completed, file.total_bytes));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => {
                self.0(*bytes_completed, *total_bytes);
            }
            _ => {}
        }
    }
}

/// The place that a model's files come from.
pub struct Source {
    pub id: ModelId,
    download: Download,
}

impl Source {
    pub fn new(id: &ModelId, download: Download) -> Self {
        Self { id: id.clone(), download }
    }

    /// The path of one of the model's files. The first file from the hub fixes the revision.
    pub fn file(&mut self, name: &str) -> Result<PathBuf> {
        let folder = Path::new(&self.id.name);
        if folder.is_absolute() || self.id.name.starts_with('.') {
            anyhow::ensure!(folder.is_dir(), "there is no model folder {}", folder.display());
            let path = folder.join(name);
            anyhow::ensure!(path.is_file(), "the model folder {} has no {name}", folder.display());
            return Ok(path);
        }
        let path = self.fetch(name)?;
        if self.id.revision.is_none() {
            let snapshot = path.parent().and_then(Path::file_name);
            self.id.revision = snapshot.map(|commit| commit.to_string_lossy().into_owned());
        }
        Ok(path)
    }

    fn fetch(&self, file: &str) -> Result<PathBuf> {
        let model = &self.id.name;
        let (owner, name) = hf_hub::split_id(model);
        let client = HFClient::builder().retry_max_attempts(2).build_sync()?;
        let repository = client.model(owner, name);
        let request = || repository.download_file().filename(file).maybe_revision(self.id.revision.clone());
        if let Ok(path) = request().local_files_only(true).send() {
            return Ok(path);
        }
        let offline = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        if matches!(offline.as_str(), "1" | "true" | "yes" | "on") {
            bail!("{file} of the model {model} is not in the cache, and HF_HUB_OFFLINE forbids a download");
        }
        match request().progress(Progress::new(Reporter(self.download.clone()))).send() {
            Ok(path) => Ok(path),
            Err(HFError::RepoNotFound { .. } | HFError::EntryNotFound { .. }) => {
                bail!(
                    "unknown model {model}: it is no folder here, and the hub has no {file} under that name"
                )
            }
            Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => bail!(
                "the hub refuses the model {model}: check the name; if it is gated or private, \
                 accept its terms on huggingface.co and set HF_TOKEN"
            ),
            Err(error) => Err(anyhow!(error)).with_context(|| {
                format!("cannot download the model {model}: check the network, or pass a folder with --model")
            }),
        }
    }
}
