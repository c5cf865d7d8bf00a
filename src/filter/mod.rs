//! Rules, how they vote, and the particle filter that learns them: plain arithmetic, with no
//! model and no files.

mod cloud;
mod lifts;
mod observations;
pub mod paper;
mod resample;
mod rules;
mod slate;
mod stopping;
mod vote;
pub mod wording;

pub use cloud::{Weight, fit_newcomers, weigh};
pub use lifts::{Lifts, Phrase};
pub use observations::Observations;
pub use resample::{Proposal, RULES_PER_LABEL, Swap, resample};
pub use rules::{Finding, Label, NONE, Origin, Rule, RuleId, RuleSet, Veto, significant};
pub use slate::{Judgement, PairCandidate, Slate, SpanCandidate, UNLIKE};
pub use stopping::{Standing, best_iteration, has_settled};
pub use vote::{Ballot, Contest, Verdict, Verdicts};

#[cfg(test)]
mod tests;
