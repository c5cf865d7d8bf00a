//! The flags that say what is learned, and from which sentences.

use std::path::PathBuf;

use crate::data::Kind;
use crate::session::{Data, Request};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Task {
    Entities,
    Relations,
}

#[derive(clap::Args)]
#[group(id = "sample flags")]
pub struct Args {
    /// Sentences that guide stopping and curation [default: held out from TRAIN]
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,
    /// [default: relations, if the data has any]
    #[arg(long, value_enum)]
    task: Option<Task>,
    /// The most training sentences to read
    #[arg(long, value_name = "N", default_value_t = Request::MAX_TRAIN)]
    max_train: usize,
    /// The most dev sentences to read
    #[arg(long, value_name = "N", default_value_t = Request::MAX_DEV)]
    max_dev: usize,
    /// Relations whose direction does not matter
    #[arg(long, value_name = "LABEL,…", value_delimiter = ',')]
    symmetric: Vec<String>,
}

impl Args {
    pub fn request(&self, train: Data) -> Request {
        let task = match self.task {
            Some(Task::Entities) => Some(Kind::Entity),
            Some(Task::Relations) => Some(Kind::Relation),
            None => (train == Data::Demo).then_some(Kind::Entity),
        };
        Request {
            dev: self.dev.clone(),
            task,
            max_train: self.max_train,
            max_dev: self.max_dev,
            symmetric: self.symmetric.clone(),
            ..Request::new(train)
        }
    }
}
