//! Finds a model's files: in a folder, in the standard cache, or on the Hugging Face hub.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::{HFClient, HFError};
use serde::{Deserialize, Serialize};
use tokio::runtime::{Builder, Runtime};

pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// Requests run here, so that one can be given up whatever it is waiting for: the hub's client has
/// no timeout, and takes none for its first request about a file.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a thread can be started")
});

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
        // A link keeps its own name: in the hub's cache, that is where `.gguf` is.
        let is_file = Path::new(name).is_file();
        let path = if is_file { std::path::absolute(name) } else { Path::new(name).canonicalize() }.ok();
        Self { name: path.map_or(name.to_owned(), |path| path.display().to_string()), revision: None }
    }

    /// The name without its owner or folder.
    pub fn short(&self) -> &str {
        self.name.rsplit(['/', '\\']).next().unwrap_or(&self.name)
    }
}

/// Told the bytes done and in all while a large file downloads.
pub type Download = Arc<dyn Fn(u64, u64) + Send + Sync>;

enum News {
    Progress(u64, u64),
    Done(Result<PathBuf, HFError>),
}

struct Reporter(mpsc::Sender<News>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let tell = |done, total| _ = self.0.send(News::Progress(done, total));
        match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| tell(file.bytes_completed, file.total_bytes));
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed,
                total_bytes,
                ..
            }) => tell(*bytes_completed, *total_bytes),
            _ => {}
        }
    }
}

/// The place that a model's files come from.
pub struct Source {
    pub id: ModelId,
    download: Download,
    /// Made on first use, since a folder needs none.
    client: Option<HFClient>,
}

impl Source {
    pub fn new(id: &ModelId, download: Download) -> Self {
        Self { id: id.clone(), download, client: None }
    }

    fn is_local(&self) -> bool {
        let name = &self.id.name;
        Path::new(name).is_absolute()
            || name.starts_with('.')
            || (self.is_gguf() && name.split('/').count() < 3)
    }

    fn is_gguf(&self) -> bool {
        self.id.name.to_lowercase().ends_with(".gguf")
    }

    /// The file to open, if the model is a GGUF file: a path, or `owner/repository/file` on the hub.
    pub fn gguf_name(&self) -> Option<String> {
        let name = if self.is_local() { self.id.short() } else { self.id.name.splitn(3, '/').last()? };
        self.is_gguf().then(|| name.to_owned())
    }

    /// The folder or repository that holds the files.
    fn home(&self) -> &str {
        let name = &self.id.name;
        &name[..name.len() - self.gguf_name().map_or(0, |file| file.len())]
    }

    /// The path of one of the model's files. The first file from the hub fixes the revision.
    pub fn file(&mut self, name: &str) -> Result<PathBuf> {
        if let Some(path) = self.optional(name)? {
            return Ok(path);
        }
        let model = &self.id.name;
        match self.is_local() {
            true if self.is_gguf() => bail!("there is no model file {}{name}", self.home()),
            true => bail!("the model folder {model} has no {name}"),
            false if is_offline() => {
                bail!(
                    "{name} of the model {model} is not in the cache, and HF_HUB_OFFLINE forbids a download"
                )
            }
            false if self.id.revision.is_some() => bail!("the hub has no {name} for the model {model}"),
            false => {
                bail!("unknown model {model}: it is no path here, and the hub has no {name} under that name")
            }
        }
    }

    /// Whether a file can be had without the network.
    pub fn is_at_hand(&mut self, name: &str) -> bool {
        if self.is_local() {
            Path::new(self.home()).join(name).is_file()
        } else {
            self.request(name, true).is_ok()
        }
    }

    pub fn optional(&mut self, name: &str) -> Result<Option<PathBuf>> {
        if self.is_local() {
            let folder = Path::new(self.home());
            ensure!(self.is_gguf() || folder.is_dir(), "there is no model folder {}", folder.display());
            return Ok(Some(folder.join(name)).filter(|path| path.is_file()));
        }
        let mut found = self.request(name, true);
        if matches!(found, Err(HFError::LocalEntryNotFound { .. })) && !is_offline() {
            found = self.request(name, false);
        }
        // Another run is downloading the same file, and the client waits only ten seconds for that.
        while matches!(found, Err(HFError::CacheLockTimeout { .. })) {
            found = self.request(name, false);
        }
        let model = &self.id.name;
        match found {
            Ok(path) => {
                let snapshot = path.ancestors().nth(name.split('/').count()).and_then(Path::file_name);
                self.id.revision = snapshot.map(|commit| commit.to_string_lossy().into_owned());
                Ok(Some(path))
            }
            Err(
                HFError::RepoNotFound { .. }
                | HFError::EntryNotFound { .. }
                | HFError::LocalEntryNotFound { .. },
            ) => Ok(None),
            Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => bail!(
                "the hub refuses the model {model}: check the name; if it is gated or private, \
                 accept its terms on huggingface.co and set HF_TOKEN"
            ),
            Err(error) => Err(anyhow!(error)).with_context(|| {
                format!("cannot download the model {model}: check the network, or pass a folder with --model")
            }),
        }
    }

    fn request(&mut self, file: &str, from_cache: bool) -> Result<PathBuf, HFError> {
        let client = match &self.client {
            Some(client) => client.clone(),
            None => self.client.insert(HFClient::builder().retry_max_attempts(2).build()?).clone(),
        };
        let (owner, name) = hf_hub::split_id(self.home().trim_end_matches('/'));
        let (repository, file, revision) =
            (client.model(owner, name), file.to_owned(), self.id.revision.clone());
        let (sender, news) = mpsc::channel();
        let task = RUNTIME.spawn(async move {
            let request = repository.download_file().filename(file).maybe_revision(revision);
            let request =
                request.local_files_only(from_cache).progress(Progress::new(Reporter(sender.clone())));
            let _ = sender.send(News::Done(request.send().await));
        });
        let patience = if from_cache { Duration::MAX } else { patience() };
        while let Ok(news) = news.recv_timeout(patience) {
            match news {
                News::Progress(done, total) => (self.download)(done, total),
                News::Done(result) => return result,
            }
        }
        task.abort();
        Err(HFError::Other(format!("nothing has arrived for {} s", patience.as_secs())))
    }
}

/// How long a download may stand still.
fn patience() -> Duration {
    let seconds = std::env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(60))
}

fn is_offline() -> bool {
    let setting = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
    matches!(setting.as_str(), "1" | "true" | "yes" | "on")
}
