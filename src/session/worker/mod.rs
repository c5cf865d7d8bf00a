//! The thread that owns the model and the journal.
//!
//! All long work can be interrupted between model batches and begun again from the top: the
//! reader remembers every answer, so what was done costs nothing the second time. What to do next
//! follows from the state alone, which is why a resumed run goes on as it would have.

mod dev;
mod learning;
mod link;
mod mutants;
mod paper;
mod prompted;
mod steering;
mod training;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::Result;

use super::command::{Command, Mode, Query, Update};
use super::event::Event;
use super::folder::Session;
use super::state::{Phase, State};
use crate::data;
use crate::engine::{Device, Hardware, Model, ModelId};
use crate::reader::prompt::{Identity, LanguageModel, Server};
use crate::reader::{Memo, Reader};
use link::{Interrupted, Link};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub device: Device,
    /// Where the session's model lies now, if it has moved.
    pub model: Option<ModelId>,
    pub review: bool,
    pub paused: bool,
    /// The session was created for this worker, and is removed if it fails before its first particles.
    pub is_new: bool,
    /// Fits a lost finder or gate again at once. Otherwise that waits until something needs it.
    pub mend: bool,
    /// For a session whose model is a server's. It comes from the command line, never from a file.
    pub server: Option<Server>,
}

/// The sending end of a worker. Dropping it ends the worker, as `Quit` does.
pub struct Handle(mpsc::Sender<Command>);

impl Handle {
    /// Starts a worker, which first carries out `commands`.
    pub fn spawn(
        session: Session,
        options: Options,
        commands: Vec<Command>,
        sink: impl Fn(Update) + Send + Sync + 'static,
    ) -> Self {
        let (sender, inbox) = mpsc::channel();
        let (handle, sink) = (Self(sender), Arc::new(sink));
        commands.into_iter().for_each(|command| handle.send(command));
        let is_in_review = options.review && matches!(session.state.phase, Phase::Review(_));
        let mode = if options.paused || is_in_review || session.state.phase == Phase::Finished {
            Mode::Paused
        } else {
            Mode::Running
        };
        let link = Link::new(inbox, sink.clone(), mode, options.review, &session.state);
        std::thread::spawn(move || {
            let worker = Worker {
                prompted: prompted::Prompted::new(&session.state),
                session,
                options,
                link,
                reader: None,
                training: Default::default(),
                dev: Default::default(),
                queries: Vec::new(),
                testing: None,
            };
            let result = std::panic::catch_unwind(AssertUnwindSafe(|| worker.run()));
            let result = result.unwrap_or_else(|_| {
                Err(anyhow::anyhow!("the worker crashed; everything confirmed is saved"))
            });
            sink(Update::Ended(result.err().map(|error| format!("{error:#}"))));
        });
        handle
    }

    pub fn send(&self, command: Command) {
        // A worker that has ended has said so.
        let _ = self.0.send(command);
    }
}

struct Worker {
    session: Session,
    options: Options,
    link: Link,
    /// Loaded when first needed, so that a finished session opens, and can be curated, without it.
    reader: Option<Reader>,
    training: training::Training,
    dev: dev::Dev,
    prompted: prompted::Prompted,
    queries: Vec<Query>,
    testing: Option<steering::Testing>,
}

/// What a piece of model work needs at hand.
struct Bench<'a> {
    reader: &'a mut Reader,
    link: &'a mut Link,
}

impl Bench<'_> {
    /// Reports progress between model batches, and gives way if a command is waiting.
    fn tick(&mut self, what: &'static str, done: usize, total: usize) -> Result<()> {
        self.reader.model.forget();
        self.link.tokens_run = self.reader.model.tokens_run();
        self.link.tick(what, done, total)
    }
}

impl Worker {
    fn run(mut self) -> Result<()> {
        let mut needs_mending = self.needs_mending();
        loop {
            let has_errand = needs_mending
                || self.prompted.is_behind
                || !self.queries.is_empty()
                || self.testing.is_some();
            let is_idle = self.link.mode == Mode::Paused && !has_errand;
            let result = match self.link.next_command(is_idle) {
                Some(Command::Quit) => return Ok(()),
                Some(command) => {
                    self.obey(command);
                    Ok(())
                }
                None if needs_mending => {
                    let mended = self.fit_finder().and_then(|()| self.score_dev(&[]));
                    needs_mending = mended.as_ref().is_err_and(|error| error.is::<Interrupted>());
                    mended
                }
                None if !self.queries.is_empty() => self.answer(),
                None if self.prompted.is_behind => self.keep_up(),
                None if self.testing.is_some() => self.test(),
                None if self.is_prompted() => self.advance_paper(),
                None => self.advance(),
            };
            match result {
                Err(error) if error.is::<Interrupted>() => {}
                Err(error) if self.state().phase == Phase::Starting => {
                    if self.options.is_new {
                        self.session.discard();
                    }
                    return Err(error);
                }
                Err(error) => {
                    tracing::error!("{error:#}");
                    (self.link.mode, self.testing) = (Mode::Paused, None);
                    self.link.send(Update::Failed(format!("{error:#}")));
                }
                Ok(()) => {}
            }
        }
    }

    /// A crash in the middle of a change can leave dev with the candidates or the gate of a change that never
    /// came, and a paused or finished run would not look again.
    fn needs_mending(&self) -> bool {
        let state = self.state();
        let gating =
            state.gating.as_ref().filter(|gating| gating.examples == data::fingerprint(&state.examples));
        let is_whole = |gating| {
            self.session.has_gate(gating)
                && Session::finder(self.session.path(), state.supply.generation).is_ok()
        };
        state.rehearsals.is_some()
            && state.slate.is_some()
            && (state.found_by.1 != state.rules.finding.always
                || gating.is_none_or(|gating| self.options.mend && !is_whole(gating)))
    }

    fn obey(&mut self, command: Command) {
        let result = match command {
            Command::Change(change) => self.commit(&change, true),
            Command::Test => self.begin_test(),
            Command::Ask(query) => {
                self.queries.retain(|other| std::mem::discriminant(other) != std::mem::discriminant(&query));
                self.queries.push(query);
                Ok(())
            }
            other => {
                self.link.control(&other);
                Ok(())
            }
        };
        if let Err(error) = result {
            tracing::info!("refused: {error:#}");
            self.link.send(Update::Refused(format!("{error:#}")));
        }
    }

    fn state(&self) -> &State {
        &self.session.state
    }

    fn count_tokens(&mut self) {
        self.link.tokens_run =
            self.reader.as_ref().map_or(self.link.tokens_run, |reader| reader.model.tokens_run());
    }

    fn record(&mut self, event: Event) -> Result<()> {
        self.count_tokens();
        let event = self.state().settings.variant.restrain(&self.state().rules, event);
        let entry = self.session.record(event, self.link.ms(), self.link.tokens())?;
        tracing::info!("recorded line {} after {} ms", self.state().entries + 1, entry.ms);
        self.link.send(Update::Entry(Arc::new(entry)));
        Ok(())
    }

    fn load_model(&self) -> Result<Model> {
        self.link.report("loading the model", 0, 0);
        let state = self.state();
        let hardware = Hardware { device: self.options.device, precision: state.settings.precision };
        let model =
            Model::load(self.options.model.as_ref().unwrap_or(&state.model), hardware, self.link.download())?;
        super::pack::check_model(&model, &state.model, state.fingerprint.unwrap_or(model.fingerprint()))?;
        Ok(model)
    }

    /// Records which model it is, if that is news, and says where its answers are kept.
    fn introduce(&mut self, model: &dyn LanguageModel) -> Result<Option<PathBuf>> {
        let Identity { model, fingerprint, engine } = model.identity();
        let cache = self.session.cache_file(fingerprint, &engine);
        if (&model, &engine) != (&self.state().model, &self.state().engine) {
            self.record(Event::Loaded { model, fingerprint, engine })?;
        }
        Ok(cache)
    }

    fn load(&mut self) -> Result<Reader> {
        let model = self.load_model()?;
        let memo = self.introduce(&model)?.map(|file| Memo::kept_in(&file));
        Reader::new(model, self.state().settings.task, memo.unwrap_or_default())
    }

    /// The model, and the parts of the worker that keep what it has read.
    fn bench(&mut self) -> Result<(Bench<'_>, &mut training::Training, &mut dev::Dev)> {
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.load()?,
        };
        let mut bench = Bench { reader: self.reader.insert(reader), link: &mut self.link };
        self.training.open(&mut bench, &self.session)?;
        Ok((bench, &mut self.training, &mut self.dev))
    }
}
