//! One mistake in full: its sentence, the rules that voted, and the model's own words.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::Mistakes;
use crate::data::{Kind, MistakeClass};
use crate::filter::{Contest, Rule, RuleSet};
use crate::reader::Description;
use crate::session::Answer;
use crate::tui::board::{Analysis, Desk, Slip};
use crate::tui::input::Pane;
use crate::tui::keys::Action;
use crate::tui::paint::sentence::{marked, mention};
use crate::tui::paint::{Column, Page, Table, cells, figures, span, take_left, take_top, width, wrap};

const VOTERS: usize = 12;

#[derive(Default)]
pub struct Inquest {
    /// The largest votes, as shares of the whole.
    pub votes: Vec<(Arc<Rule>, f32)>,
    /// Why the mistake is not the rules' doing, if it is not.
    excuse: Option<String>,
    /// The finder's settings may mend it.
    is_of_finding: bool,
}

impl Inquest {
    pub fn of(Analysis { state, outcome, .. }: &Analysis, slip: &Slip) -> Self {
        let excused = |why: &str, is_of_finding| Self {
            excuse: Some(why.to_owned()),
            is_of_finding,
            votes: Vec::new(),
        };
        let (rules, kind, passage) = (&state.rules, slip.kind, slip.mistake.record);
        let Some(ends) = slip.ends() else { return excused("This gold has no place in the text.", false) };
        let (Some(ballot), Some(slate)) = (state.ballot(rules), &state.slate) else {
            return Self::default();
        };
        let Some(candidate) = (0..slate.count(kind)).find(|&at| slate.place(kind, at) == (passage, ends))
        else {
            return excused("The finder did not offer it, so no rule voted.", kind == Kind::Entity);
        };
        let contest = ballot.contest(kind, candidate, &outcome.verdicts.spans);
        let Contest { ref open, confidence, least } = contest;
        if open.is_empty() {
            return match kind {
                Kind::Entity => excused("It is listed as never a mention.", true),
                Kind::Relation => {
                    excused("Its mentions were not both found with labels that a relation joins.", false)
                }
            };
        }
        let whole =
            open.iter().map(|&label| ballot.total(label, candidate)).sum::<f32>().max(f32::MIN_POSITIVE);
        let votes = open.iter().flat_map(|&label| ballot.votes(label, candidate));
        let mut votes: Vec<_> = votes.map(|(rule, vote)| (rule.clone(), vote / whole)).collect();
        votes.sort_by(|a, b| b.1.total_cmp(&a.1));
        votes.truncate(VOTERS);
        let (_, score) = ballot.leaders(&contest, |label| ballot.total(label, candidate));
        let [confident, scored, needed] = [confidence, score, least].map(figures::share);
        let excuse = match slip.mistake.class {
            _ if confidence < least => {
                Some(format!("The finder's confidence is {confident}, and {needed} is needed."))
            }
            _ if score < least => {
                Some(format!("The vote is split: it scores {scored}, and {needed} is needed."))
            }
            MistakeClass::Boundary => Some("The finder chose its ends.".to_owned()),
            _ => None,
        };
        Self { votes, is_of_finding: excuse.is_some(), excuse }
    }
}

impl Mistakes {
    pub(super) fn findings(&self) -> Option<&Inquest> {
        let (slip, inquest) = self.inquest.latest()?;
        (slip == self.slip()?.1).then_some(inquest)
    }

    fn descriptions(&self) -> &[Description] {
        match self.described.answer.as_deref() {
            Some(Answer::Described(descriptions)) => descriptions,
            _ => &[],
        }
    }

    /// The selected phrase; or, while the user is elsewhere, the first that is no rule yet.
    pub(super) fn phrase(&self, rules: &RuleSet) -> Option<Arc<str>> {
        let (kind, mut texts) =
            (self.slip()?.1.kind, self.descriptions().iter().map(|phrase| phrase.0.clone()));
        match self.focus {
            Pane::Phrases => texts.nth(self.phrases.at),
            _ => texts.find(|text| rules.twin(kind, text).is_none()),
        }
    }

    fn draw_sentence(&self, page: &mut Page, area: Rect, desk: &Desk, (analysis, slip): (&Analysis, &Slip)) {
        let (theme, text) = (page.theme, &analysis.state.dev[slip.mistake.record].text);
        let mut title = Line::default();
        // The brackets show a mention's place, but not a pair's direction.
        let mut shown = slip.ends().filter(|_| slip.kind == Kind::Entity);
        for (side, word) in [(&slip.gold, "gold "), (&slip.predicted, "  predicted ")] {
            title.push_span(page.faint(word));
            let Some((ends, label)) = side else {
                title.push_span("nothing");
                continue;
            };
            let is_marked = shown == Some(*ends);
            shown = shown.or(Some(*ends));
            title.extend((!is_marked).then(|| format!("{} ", mention(text, *ends)).into()));
            title.push_span(theme.named(&analysis.state.rules, slip.kind, label));
        }
        let mut inner = page.panel(area, title);
        let lines = wrap(
            marked(text, 0, slip.ends().map_or(Vec::new(), |ends| theme.ends(ends)), theme.text),
            inner.width,
        );
        match slip.ends().filter(|_| lines.len() > inner.height.into()) {
            Some(ends) => {
                let snippet = theme.snippet(text, ends, inner.width.saturating_sub(12) * inner.height);
                page.paragraph(&mut inner, snippet);
            }
            None => page.lines(&mut inner, lines),
        }
        if let Some(Inquest { excuse: Some(excuse), is_of_finding, .. }) = self.findings() {
            let mut note = Line::from(span(format!("{excuse} "), theme.caution));
            if *is_of_finding && desk.live().is_some() {
                note.extend(page.invite(&[Action::Finding], "finding"));
            }
            page.footnote(area, note);
        }
    }

    pub(super) fn draw_inquest(&mut self, page: &mut Page, mut area: Rect, desk: &Desk) {
        let Some((analysis, slip)) = self.slip() else {
            page.panel(area, "");
            return;
        };
        let (theme, rules, height) = (page.theme, &desk.state.rules, if area.height > 14 { 6 } else { 4 });
        self.draw_sentence(page, take_top(&mut area, height), desk, (analysis, slip));

        let (mut voter, mut phrase, focus, half) = (self.votes, self.phrases, self.focus, area.width / 2);
        let votes = self.findings().map_or(&[][..], |inquest| &inquest.votes);
        let longest =
            rules.labels_of(slip.kind).map(|label| width(&rules.labels[label].name)).max().unwrap_or(0);
        let label = Column::left("", cells(longest).min(half / 3));
        let columns =
            [Column::wide("", 12), label, Column::left("", half / 7).spare(1), Column::right("", 3)];
        let row = |text: &str, label: Option<usize>, share: f32, width| {
            let name = label.map_or(span("", theme.faint), |label| theme.name(rules, label));
            let bar = span(figures::bar(share, width), name.style);
            vec![text.to_owned().into(), name.into(), bar.into(), figures::share(share).into()]
        };
        let table =
            Table { pane: Pane::Votes, columns: &columns, len: votes.len(), cursor: &mut voter, focus };
        let mut rest = page.table(take_left(&mut area, half), "Rules that voted", table, |at, widths| {
            row(&votes[at].0.text, Some(votes[at].0.label), votes[at].1, widths[2])
        });
        if desk.is_prompted() {
            page.paragraph(&mut rest, page.faint("None: they are read together in a prompt."));
        }

        let phrases = self.descriptions();
        if let Some(offered) = self.phrase(rules) {
            phrase.at = phrases.iter().position(|phrase| phrase.0 == offered).unwrap_or(0);
        }
        let table =
            Table { pane: Pane::Phrases, columns: &columns, len: phrases.len(), cursor: &mut phrase, focus };
        let mut rest = page.table(area, "The model would say", table, |at, widths| {
            let (text, probability) = &phrases[at];
            row(text, rules.twin(slip.kind, text).map(|rule| rule.label), *probability, widths[2])
        });
        let remark = match (self.described.refusal(), desk.live()) {
            _ if self.described.is_pending => page.waiting("asking the model"),
            (Some(why), _) => page.faint(why).into(),
            (_, None) => page.faint("A replay has no model to ask.").into(),
            _ => Line::default(),
        };
        page.paragraph(&mut rest, remark);
        (self.votes, self.phrases) = (voter, phrase);
    }
}
