//! The local engine as a [`LanguageModel`]. Questions go through the token tree together, so what
//! their prompts share is read once.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::cursor::{Cursor, Way};
use super::question::{Identity, LINE_TOKENS, LanguageModel, News, Prompt, Question, Reply};
use crate::engine::{Model, Next, Token, Vocabulary};

/// A form is finite, so this only stops a model that lists half of a long passage's words.
const FORM_TOKENS: usize = 1024;
/// Questions answered together, at most, and the batches of prompt that they may fill. These bound
/// memory, and the wait for a pause.
const QUESTIONS: usize = 48;
const BATCHES: usize = 12;
/// A long answer gives way to a command after this many tokens.
const HEARTBEAT: usize = 32;

/// One answer in the making.
struct Writing<'a> {
    /// None for a line of free text.
    cursor: Option<Cursor<'a>>,
    /// The ways on that agree with the tokens since `start`.
    ways: Vec<(Rc<[Token]>, Way)>,
    start: usize,
    is_done: bool,
}

type Spellings = HashMap<String, Rc<[Token]>>;
/// Takes replies, each with its place among the questions of one group.
type Tell<'a> = &'a mut dyn FnMut(Vec<(usize, Reply)>) -> Result<()>;

impl<'a> Writing<'a> {
    fn new(question: &'a Question) -> Self {
        let cursor = match question {
            Question::Fill { form, text, .. } => Some(Cursor::new(form, text)),
            _ => None,
        };
        Self { cursor, ways: Vec::new(), start: 0, is_done: false }
    }

    fn reply(self, prompt: &[Token], written: &[Token], vocabulary: &Vocabulary) -> Result<Reply> {
        let (text, is_cut_off) = match self.cursor {
            Some(cursor) => (cursor.form.write(&cursor.filled), !self.is_done),
            None => (vocabulary.decode(written)?, written.len() >= LINE_TOKENS),
        };
        Ok(Reply { text, is_cut_off, tokens: (prompt.len() + written.len()) as u32, ..Reply::default() })
    }

    fn next(
        &mut self,
        written: &[Token],
        vocabulary: &Vocabulary,
        spellings: &mut Spellings,
    ) -> Result<Next> {
        let Some(cursor) = &mut self.cursor else {
            self.is_done = written.len() >= LINE_TOKENS || vocabulary.decode(written)?.contains('\n');
            return Ok(if self.is_done { Next::Stop } else { Next::Any });
        };
        self.ways.retain(|(tokens, _)| tokens.starts_with(&written[self.start..]));
        let finished = self.ways.iter().position(|(tokens, _)| self.start + tokens.len() == written.len());
        if finished.is_some() || written.is_empty() {
            finished.into_iter().for_each(|at| cursor.go(self.ways.swap_remove(at).1));
            (self.start, self.ways) = (written.len(), Vec::new());
            for way in cursor.ways() {
                if !spellings.contains_key(&way.text) {
                    spellings.insert(way.text.clone(), vocabulary.encode(&way.text)?.into());
                }
                self.ways.push((spellings[&way.text].clone(), way));
            }
        }
        let at = written.len() - self.start;
        let mut allowed: Vec<_> =
            self.ways.iter().filter_map(|(tokens, _)| tokens.get(at).copied()).collect();
        allowed.sort_unstable();
        allowed.dedup();
        self.is_done = allowed.is_empty();
        Ok(if self.is_done { Next::Stop } else { Next::Among(allowed) })
    }
}

fn shared(a: &[Token], b: &[Token]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn prompt(model: &Model, question: &Question) -> Result<Vec<Token>> {
    match question {
        Question::Fill { prompt: Prompt::Chat(messages), .. } => model.chat(messages),
        Question::Fill { prompt: Prompt::Plain(text), .. }
        | Question::Line(text)
        | Question::Score { context: text, .. } => Ok([model.start(), model.encode(text)?].concat()),
    }
}

/// Tells of each answer as soon as it ends, so that one long answer holds up neither the others
/// nor a pause.
fn generate(model: &mut Model, questions: &[&Question], prompts: &[&[Token]], tell: Tell) -> Result<()> {
    let mut writings: Vec<_> = questions.iter().map(|question| Some(Writing::new(question))).collect();
    let (vocabulary, mut spellings, mut fault) = (model.vocabulary(), Spellings::new(), None);
    let mut step = |at: usize, written: &[Token]| {
        let Some(writing) = &mut writings[at] else { return Ok(Next::Stop) };
        let next = writing.next(written, &vocabulary, &mut spellings)?;
        if let Some(writing) = writings[at].take_if(|_| next == Next::Stop) {
            tell(vec![(at, writing.reply(prompts[at], written, &vocabulary)?)])?;
        } else if written.len() % HEARTBEAT == HEARTBEAT - 1 {
            tell(Vec::new())?;
        }
        anyhow::Ok(next)
    };
    let answers = model.generate(prompts, FORM_TOKENS, |at, written| match fault {
        None => step(at, written).map_err(|error| fault = Some(error)).unwrap_or(Next::Stop),
        Some(_) => Next::Stop,
    })?;
    fault.map_or(Ok(()), Err)?;
    // These were ended by the model itself, or by a limit.
    let rest = writings.into_iter().enumerate().filter_map(|(at, writing)| Some((at, writing?)));
    let reply =
        |(at, writing): (usize, Writing)| Ok((at, writing.reply(prompts[at], &answers[at], &vocabulary)?));
    tell(rest.map(reply).collect::<Result<_>>()?)
}

fn score(model: &mut Model, continuations: &[&str], prompts: &[&[Token]]) -> Result<Vec<Reply>> {
    let whole =
        |(continuation, prompt): (&&str, &&[Token])| Ok([prompt, &model.encode(continuation)?[..]].concat());
    let paths: Vec<Vec<Token>> = continuations.iter().zip(prompts).map(whole).collect::<Result<_>>()?;
    let before = paths
        .iter()
        .zip(prompts)
        .flat_map(|(path, prompt)| (prompt.len()..path.len()).map(|end| &path[..end]));
    let mut outlooks = model.outlooks(&before.collect::<Vec<_>>())?.into_iter();
    let reply = |(path, prompt): (&Vec<Token>, &&[Token])| {
        let mut reply = Reply { tokens: path.len() as u32, ..Reply::default() };
        for (&token, outlook) in path[prompt.len()..].iter().zip(&mut outlooks) {
            reply.log_probability += outlook.log_probability(&model.direction(token)?);
            reply.length += 1;
        }
        Ok(reply)
    };
    paths.iter().zip(prompts).map(reply).collect()
}

fn continuation(question: &Question) -> Option<&str> {
    match question {
        Question::Score { continuation, .. } => Some(continuation),
        _ => None,
    }
}

impl LanguageModel for Model {
    fn reply(&mut self, questions: &[&Question], listen: &mut dyn FnMut(News) -> Result<()>) -> Result<()> {
        let prompts: Vec<_> =
            questions.iter().map(|question| prompt(self, question)).collect::<Result<_>>()?;
        // Prompts that begin alike become neighbours, and so share a batch.
        let mut order: Vec<_> = (0..questions.len()).collect();
        order.sort_by_key(|&at| (continuation(questions[at]).is_some(), &prompts[at]));
        if let [first, .., last] = order[..] {
            self.hold(&prompts[first][..shared(&prompts[first], &prompts[last])]);
        }
        let mut rest = &order[..];
        while let Some(&first) = rest.first() {
            let (is_scored, mut tokens) = (continuation(questions[first]).is_some(), 0);
            let fits = |pair: &&[usize]| {
                tokens += prompts[pair[1]].len() - shared(&prompts[pair[0]], &prompts[pair[1]]);
                tokens <= BATCHES * self.batch_size()
                    && continuation(questions[pair[1]]).is_some() == is_scored
            };
            let most = QUESTIONS.max(self.batch_size() / 16) * if is_scored { 4 } else { 1 };
            let group;
            (group, rest) = rest.split_at(1 + rest.windows(2).take(most - 1).take_while(fits).count());

            let asked: Vec<_> = group.iter().map(|&at| questions[at]).collect();
            let paths: Vec<_> = group.iter().map(|&at| prompts[at].as_slice()).collect();
            let mut tell = |replies: Vec<(usize, Reply)>| {
                listen(News::Replies(replies.into_iter().map(|(at, reply)| (group[at], reply)).collect()))
            };
            let continuations: Option<Vec<_>> = asked.iter().map(|question| continuation(question)).collect();
            let result = match continuations {
                Some(continuations) => score(self, &continuations, &paths)
                    .and_then(|replies| tell(replies.into_iter().enumerate().collect())),
                None => generate(self, &asked, &paths, &mut tell),
            };
            self.forget();
            result?;
        }
        Ok(())
    }

    fn can_score(&self) -> bool {
        true
    }

    fn tokens_run(&self) -> u64 {
        Model::tokens_run(self)
    }

    fn identity(&self) -> Identity {
        Identity {
            model: self.id().clone(),
            fingerprint: self.fingerprint(),
            engine: self.engine().to_owned(),
        }
    }
}
