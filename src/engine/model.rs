//! A loaded model: its tokenizer, and the scheduling of token paths into batches.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Token;
use super::chat::{Chat, Message};
use super::checkpoint::Weight;
use super::config::Config;
use super::decoder::Layers;
use super::hardware::Engine;
use super::hub::ModelId;
use super::outlook::{Direction, Outlook, Summary};
use super::tree::{NodeId, Tree};
use super::vector::dot;
use super::vocabulary::Vocabulary;

/// Logits take far more memory than anything else that a token needs.
const HEAD_ROWS: usize = 512;

pub struct Model {
    pub(super) id: ModelId,
    pub(super) engine: Engine,
    pub(super) fingerprint: u64,
    pub(super) config: Config,
    pub(super) vocabulary: Arc<Vocabulary>,
    pub(super) chat: Chat,
    pub(super) embeddings: Weight,
    pub(super) head: Weight,
    pub(super) layers: Box<dyn Layers>,
    pub(super) tree: Tree,
    pub(super) tokens_run: u64,
}

impl Model {
    pub fn id(&self) -> &ModelId {
        &self.id
    }

    /// The device and its arithmetic, such as `cpu int8`.
    pub fn engine(&self) -> &str {
        &self.engine.name
    }

    /// Differs between models with different weights.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Tokens that have gone through the model, in full or in part.
    pub fn tokens_run(&self) -> u64 {
        self.tokens_run
    }

    /// The number of tokens that this device reads efficiently at once.
    pub fn batch_size(&self) -> usize {
        self.engine.batch_size()
    }

    /// The length of one token's states in [`Self::states`].
    pub fn state_width(&self) -> usize {
        2 * self.config.width
    }

    /// The tokens that the model expects at the start of any text.
    pub fn start(&self) -> Vec<Token> {
        self.vocabulary.start.clone()
    }

    /// Text as tokens, none of them a control token.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        self.vocabulary.encode(text)
    }

    pub fn decode(&self, tokens: &[Token]) -> Result<String> {
        self.vocabulary.decode(tokens)
    }

    /// A conversation in the model's own template, from its start token to where its answer begins.
    /// Control tokens inside a message stay text.
    pub fn chat(&self, messages: &[Message]) -> Result<Vec<Token>> {
        self.chat.tokens(&self.vocabulary, messages)
    }

    /// For encoding and decoding while the model is busy generating.
    pub fn vocabulary(&self) -> Arc<Vocabulary> {
        self.vocabulary.clone()
    }

    /// The tokens with which the model ends its turn.
    pub fn end_tokens(&self) -> &[Token] {
        &self.chat.ends
    }

    /// The length of the longest path that the model can read.
    pub fn max_positions(&self) -> usize {
        self.config.max_positions
    }

    pub fn direction(&self, token: Token) -> Result<Direction> {
        Ok(Direction(self.head.read(token as usize..token as usize + 1)?))
    }

    /// A token's logit after a final state, free of the output head's rounding.
    pub(super) fn logit(&self, state: &[f32], token: Token) -> Result<f32> {
        Ok(dot(state, &self.direction(token)?.0))
    }

    /// Keeps a path's keys and values for later calls, within a bound on memory.
    pub fn hold(&mut self, path: &[Token]) {
        self.tree.hold(path, self.engine.held_limit(&self.config));
    }

    /// Forgets all but the held paths. Callers do so between jobs, which is what bounds memory.
    pub fn forget(&mut self) {
        self.tree.prune();
    }

    /// For each path, two middle-layer states of every token after the first `skip`.
    /// The upper layers are not run.
    pub fn states(&mut self, paths: &[&[Token]], skip: usize) -> Result<Vec<Vec<f32>>> {
        let paths = self.insert(paths)?;
        let read: HashSet<NodeId> = paths.iter().flat_map(|path| &path[skip..]).copied().collect();
        self.run_lower(&paths, &read)?;
        let taps = |&id: &NodeId| self.tree.nodes[id as usize].taps.as_deref().unwrap_or_default();
        Ok(paths.iter().map(|path| path[skip..].iter().map(taps).collect::<Vec<_>>().concat()).collect())
    }

    /// What the model expects after each path.
    pub fn outlooks(&mut self, paths: &[&[Token]]) -> Result<Vec<Outlook>> {
        let states = self.last_states(paths)?;
        let summaries = self.summarise(&states.iter().map(|state| &**state).collect::<Vec<_>>())?;
        Ok(states.into_iter().zip(summaries).map(|(state, summary)| Outlook { state, summary }).collect())
    }

    pub(super) fn summarise(&mut self, states: &[&[f32]]) -> Result<Vec<Summary>> {
        let mut summaries = Vec::new();
        for states in batches(states, self.batch_size().min(HEAD_ROWS)) {
            let rough = self.pass(|layers| layers.head(states.concat()))?;
            for (state, summary) in states.iter().zip(rough) {
                summaries.push(summary.refined(|token| self.logit(state, token))?);
            }
        }
        Ok(summaries)
    }

    /// The state that the output head would read after each path.
    pub(super) fn last_states(&mut self, paths: &[&[Token]]) -> Result<Vec<Box<[f32]>>> {
        let paths = self.insert(paths)?;
        let ends: Vec<NodeId> = paths.iter().filter_map(|path| path.last().copied()).collect();
        let wanted: HashSet<NodeId> = ends.iter().copied().collect();
        let due = due(&paths, |id| wanted.contains(&id) || !self.tree.nodes[id as usize].upper);
        self.run_lower(&paths, &due.iter().copied().collect())?;

        let mut found: HashMap<NodeId, Box<[f32]>> = HashMap::new();
        for nodes in batches(&due, self.batch_size()) {
            let taps = nodes.iter().flat_map(|&id| &self.tree.nodes[id as usize].taps);
            let states = taps.map(|taps| &taps[self.config.width..]).collect::<Vec<_>>().concat();
            let (rows, ids): (Vec<u32>, Vec<NodeId>) =
                (0..).zip(nodes).filter(|(_, id)| wanted.contains(id)).unzip();
            let batch = self.tree.batch(nodes);
            let states = self.pass(|layers| layers.upper(&batch, states, &rows))?;
            found.extend(ids.into_iter().zip(states.chunks(self.config.width).map(Box::from)));
            nodes.iter().for_each(|&id| self.tree.node(id).upper = true);
        }
        Ok(ends.iter().map(|end| found[end].clone()).collect())
    }

    fn insert(&mut self, paths: &[&[Token]]) -> Result<Vec<Vec<NodeId>>> {
        let limit = self.config.max_positions;
        for path in paths {
            ensure!(
                (1..=limit).contains(&path.len()),
                "the model reads 1 to {limit} tokens, not {}",
                path.len()
            );
        }
        Ok(paths.iter().map(|path| self.tree.insert(path)).collect())
    }

    /// Runs the lower layers for new nodes, and again for those in `read` whose states were dropped.
    fn run_lower(&mut self, paths: &[Vec<NodeId>], read: &HashSet<NodeId>) -> Result<()> {
        let due = due(paths, |id| {
            let node = &self.tree.nodes[id as usize];
            !node.lower || (node.taps.is_none() && read.contains(&id))
        });
        for nodes in batches(&due, self.batch_size()) {
            let tokens = nodes.iter().map(|&id| self.tree.nodes[id as usize].token as usize);
            let embeddings = tokens.map(|token| self.embeddings.read(token..token + 1));
            let embeddings = embeddings.collect::<Result<Vec<_>>>()?.concat();
            let (batch, width) = (self.tree.batch(nodes), self.config.width);
            let [first, second] = self.pass(|layers| layers.lower(&batch, embeddings))?;
            for (&id, (first, second)) in nodes.iter().zip(first.chunks(width).zip(second.chunks(width))) {
                let node = self.tree.node(id);
                (node.lower, node.taps) = (true, Some([first, second].concat().into()));
            }
            self.tokens_run += nodes.len() as u64;
        }
        Ok(())
    }

    /// Runs inside the thread pool: from outside, each of a pass's hundreds of parallel steps would
    /// cost a sleep and a wake.
    fn pass<T: Send>(&mut self, work: impl FnOnce(&mut dyn Layers) -> Result<T> + Send) -> Result<T> {
        let layers = &mut *self.layers;
        rayon::scope(|_| work(layers)).map_err(|error| self.engine.explain(error))
    }
}

/// Batches of equal size: a small last one would cost a whole pass over the weights.
fn batches<T>(items: &[T], limit: usize) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(items.len().div_ceil(limit).max(1)).max(1))
}

/// The nodes that need work, once each, ancestors first.
fn due(paths: &[Vec<NodeId>], needs_work: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
    let mut seen = HashSet::new();
    paths.iter().flatten().copied().filter(|&id| needs_work(id) && seen.insert(id)).collect()
}
