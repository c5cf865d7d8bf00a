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

impl Writing<'_> {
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
        Ok(Next::Among(allowed))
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
        | Question::Score { context: text, .. } => Ok([model.start()?, model.encode(text)?].concat()),
    }
}

fn generate(model: &mut Model, questions: &[&Question], prompts: &[&[Token]]) -> Result<Vec<Reply>> {
    let mut writings: Vec<_> = questions
        .iter()
        .map(|question| match question {
            Question::Fill { form, text, .. } => Some(Cursor::new(form, text)),
            _ => None,
        })
        .map(|cursor| Writing { cursor, ways: Vec::new(), start: 0, is_done: false })
        .collect();
    let (vocabulary, mut spellings, mut fault) = (model.vocabulary(), Spellings::new(), Ok(()));
    let answers = model.generate(prompts, FORM_TOKENS, |index, written| {
        writings[index].next(written, &vocabulary, &mut spellings).unwrap_or_else(|error| {
            fault = Err(error);
            Next::Stop
        })
    })?;
    fault?;
    let reply = |(at, answer): (usize, &Vec<Token>)| {
        let (text, is_cut_off) = match (questions[at], &writings[at]) {
            (Question::Fill { form, .. }, Writing { cursor: Some(cursor), is_done, .. }) => {
                (form.write(&cursor.filled), !is_done)
            }
            _ => (model.decode(answer)?, answer.len() >= LINE_TOKENS),
        };
        Ok(Reply { text, is_cut_off, tokens: (prompts[at].len() + answer.len()) as u32, ..Reply::default() })
    };
    answers.iter().enumerate().map(reply).collect()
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
            let replies =
                match asked.iter().map(|question| continuation(question)).collect::<Option<Vec<_>>>() {
                    Some(continuations) => score(self, &continuations, &paths),
                    None => generate(self, &asked, &paths),
                };
            self.forget();
            listen(News::Replies(group.iter().copied().zip(replies?).collect()))?;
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
