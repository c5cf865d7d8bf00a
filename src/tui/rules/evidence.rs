//! Where the selected rule came from, and the dev mentions that it decides.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::Rules;
use crate::filter::{Origin, Rule};
use crate::session::{Case, Evidence, State};
use crate::tui::board::{Desk, Pick};
use crate::tui::input::Pane;
use crate::tui::paint::sentence::names;
use crate::tui::paint::{Column, Page, Table, cells, span, take_top, width};

pub fn origin(rule: &Rule) -> &'static str {
    match rule.origin {
        Origin::Name => "the label's name",
        Origin::Described => "the model's word",
        Origin::Refined => "refined",
        Origin::Generalised => "generalised",
        Origin::Fitted => "fitted to a mistake",
        Origin::Typed => "typed",
        Origin::Edited => "edited",
        Origin::Imported => "imported",
    }
}

pub fn provenance(state: &State, rule: &Rule) -> String {
    let parent = rule.parent.and_then(|parent| state.lineage.get(&parent));
    parent.map_or(String::new(), |parent| format!("from \"{}\", ", parent.text)) + origin(rule)
}

/// The wrong ones first, since those are what a curator is after.
pub fn cases(evidence: &Evidence) -> Vec<&Case> {
    let mut cases: Vec<_> = evidence.cases.iter().collect();
    cases.sort_by_key(|case| case.is_right);
    cases
}

impl Rules {
    pub(super) fn draw_evidence(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let (theme, state) = (page.theme, &desk.state);
        if state.standing.is_none() {
            let mut inner = page.panel(area, "Getting ready");
            page.paragraph(&mut inner, "Scores and evidence follow once dev has been read.");
            return desk.notes.iter().for_each(|note| page.paragraph(&mut inner, page.faint(note)));
        }
        let Some(pick) = self.selected() else {
            page.panel(area, "Evidence");
            return;
        };
        let mut title = Line::from(format!("\"{}\"", pick.text()));
        let absence =
            self.absence.latest().filter(|(id, _)| matches!(pick, Pick::Rule(rule) if rule.id == *id));
        if let Some((_, Some(preview))) = absence {
            let mut effect = Line::from(page.faint("without it: "));
            match preview.flips.is_empty() {
                true => effect.push_span(page.faint("no change")),
                false => effect.extend(std::iter::once("F1 ".into()).chain(theme.effect(preview))),
            }
            if title.width() + effect.width() + 5 > area.width.into() {
                title = effect;
            } else {
                title.extend(std::iter::once(" ".into()).chain(effect));
            }
        }
        let mut inner = page.frame(area, title, self.focus == Pane::Cases);
        let mut prose = inner.inner(Margin::new(1, 0));
        let Some(rule) = pick.rule() else {
            return page
                .paragraph(&mut prose, page.faint("Vetoed: never proposed or exported for this label."));
        };
        let evidence = self.evidence(rule);
        let tally = evidence.map(|e| format!("{} of {} right · ", e.right(), e.cases.len()));
        page.footnote(area, page.faint(tally.unwrap_or_default() + &provenance(state, rule)));
        if let Some(vetoed) = state.rules.flag(rule) {
            page.line(
                take_top(&mut prose, 1),
                span(format!("⚑ contains the vetoed \"{vetoed}\""), theme.caution),
            );
            take_top(&mut inner, 1);
        }
        let cases = evidence.map_or(Vec::new(), cases);
        if cases.is_empty() {
            let words = match evidence {
                Some(_) => page.faint("It casts the largest vote on nothing in dev.").into(),
                None if desk.is_prompted() => page
                    .faint("The rules are read together in a prompt, so none has evidence of its own.")
                    .into(),
                None if self.evidence.current().is_some() => {
                    page.faint("It has not been scored on dev.").into()
                }
                None => page.waiting("gathering evidence"),
            };
            return page.paragraph(&mut prose, words);
        }
        let truth =
            |case: &Case| if case.is_right { String::new() } else { format!("is {}", names(&case.gold)) };
        let widest = cases.iter().take_while(|case| !case.is_right).map(|case| width(&truth(case))).max();
        let truths = Column::left("", cells(widest.unwrap_or(0)).min(inner.width / 3));
        let (columns, mut cursor) = ([Column::left("", 1), Column::wide("", 10), truths], self.case);
        let table = Table {
            pane: Pane::Cases,
            columns: &columns,
            len: cases.len(),
            cursor: &mut cursor,
            focus: self.focus,
        };
        page.rows(inner, table, |row, widths| {
            let case = cases[row];
            let sentence = theme.snippet(&state.dev[case.passage].text, case.ends, widths[1]);
            vec![theme.verdict(case.is_right).into(), sentence, span(truth(case), theme.bad).into()]
        });
        self.case = cursor;
    }
}
