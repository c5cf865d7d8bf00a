//! Greedy generation of many sequences at once, each under its caller's constraint.

use anyhow::Result;

use super::{Model, Token};

/// What may come next in a sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Any,
    /// The likeliest of these. A single token costs no step of its own, and none at all ends the sequence.
    /// To let the model choose to end, include [`Model::end_tokens`].
    Among(Vec<Token>),
    Stop,
}

impl Model {
    /// Continues each prompt by at most `limit` tokens, or as many as fit the model. `constraint` gets a
    /// prompt's index and what has been generated for it, once for each token. A sequence ends at an
    /// end token, which is left out.
    ///
    /// All sequences stay in memory until [`Model::forget`], so pass some tens of prompts at a time.
    pub fn generate(
        &mut self,
        prompts: &[&[Token]],
        limit: usize,
        mut constraint: impl FnMut(usize, &[Token]) -> Next,
    ) -> Result<Vec<Vec<Token>>> {
        let (ends, longest) = (self.end_tokens().to_vec(), self.max_positions());
        let mut paths: Vec<Vec<Token>> = prompts.iter().map(|prompt| prompt.to_vec()).collect();
        let mut open: Vec<usize> = (0..prompts.len()).collect();
        while !open.is_empty() {
            let mut asked: Vec<(usize, Option<Vec<Token>>)> = Vec::new();
            for index in open.drain(..) {
                let (path, start) = (&mut paths[index], prompts[index].len());
                // A prompt that is too long must reach the model, to be refused there.
                while path.len() - start < limit && (path.len() <= longest || path.len() == start) {
                    match constraint(index, &path[start..]) {
                        Next::Any => asked.push((index, None)),
                        Next::Among(tokens) if tokens.len() > 1 => asked.push((index, Some(tokens))),
                        Next::Among(tokens) if tokens.iter().any(|token| !ends.contains(token)) => {
                            path.extend(tokens);
                            continue;
                        }
                        Next::Among(_) | Next::Stop => {}
                    }
                    break;
                }
            }

            let states =
                self.last_states(&asked.iter().map(|(index, _)| &*paths[*index]).collect::<Vec<_>>())?;
            // Only a free choice needs the output head.
            let free = states.iter().zip(&asked).filter(|(_, (_, allowed))| allowed.is_none());
            let mut summaries =
                self.summarise(&free.map(|(state, _)| &**state).collect::<Vec<_>>())?.into_iter();
            for (state, (index, allowed)) in states.iter().zip(asked) {
                let best = match allowed {
                    None => summaries.next().and_then(|summary| summary.likely.first().map(|best| best.0)),
                    Some(tokens) => self.likeliest(state, &tokens)?,
                };
                if let Some(token) = best.filter(|token| !ends.contains(token)) {
                    paths[index].push(token);
                    open.push(index);
                }
            }
        }
        Ok(paths.into_iter().zip(prompts).map(|(mut path, prompt)| path.split_off(prompt.len())).collect())
    }

    fn likeliest(&self, state: &[f32], tokens: &[Token]) -> Result<Option<Token>> {
        let logit = |&token: &Token| self.logit(state, token).map(|logit| (logit, token));
        let logits: Vec<_> = tokens.iter().map(logit).collect::<Result<_>>()?;
        Ok(logits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map(|best| best.1))
    }
}
