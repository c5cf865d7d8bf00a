//! What the selected choice holds, and what a run would cost, before anything is started.

use anyhow::Result;
use indicatif::HumanCount;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::data::Kind;
use crate::filter::RuleSet;
use crate::session::{Phase, Setup, State};
use crate::tui::paint::sentence::{arguments, mention};
use crate::tui::paint::{Page, Text, cells, figures, span, take_left, take_top, width};

/// Only to turn tokens into a feeling for time. The header shows the true rate once a run is going.
const TOKENS_A_SECOND: u64 = 500;

pub enum Preview {
    Run(Box<Setup>),
    /// With whether it is the recorded demo.
    Session(Box<State>, bool),
    Formats,
}

pub fn draw(page: &mut Page, area: Rect, preview: Option<&Result<Preview>>) {
    let title = match preview {
        Some(Ok(Preview::Run(setup))) => &setup.settings.name,
        Some(Ok(Preview::Session(state, _))) => &state.settings.name,
        _ => "",
    };
    let mut area = page.panel(area, title.to_owned());
    match preview {
        None => {
            let waiting = page.waiting("reading");
            page.line(area, waiting);
        }
        Some(Err(error)) => {
            format!("✗ {error:#}")
                .lines()
                .for_each(|line| page.paragraph(&mut area, span(line, page.theme.bad)));
        }
        Some(Ok(Preview::Run(setup))) => run(page, area, setup),
        Some(Ok(Preview::Session(state, is_demo))) => session(page, area, state, *is_demo),
        Some(Ok(Preview::Formats)) => {
            page.paragraph(&mut area, "A few hundred sentences with their mentions labelled are enough.");
            take_top(&mut area, 1);
            let formats = "The format is recognised from the content: CoNLL tag columns, JSON Lines, spaCy, \
                           Prodigy, doccano, Label Studio, brat, CSV, Parquet and more. You see the data and \
                           the cost before anything runs.";
            page.paragraph(&mut area, page.faint(formats));
        }
    }
}

/// A row for each label, as far as `height` allows.
fn labels(page: &mut Page, area: &mut Rect, rules: &RuleSet, height: u16, describe: impl Fn(usize) -> Text) {
    let mut labels: Vec<_> =
        (0..rules.labels.len()).filter(|&label| !rules.labels[label].is_none()).collect();
    labels.sort_by_key(|&label| rules.labels[label].kind == Kind::Entity);
    let longest = labels.iter().map(|&label| width(&rules.labels[label].name)).max().unwrap_or(0);
    let shown =
        if labels.len() > height.into() { usize::from(height).saturating_sub(1) } else { labels.len() };
    for &label in &labels[..shown] {
        let mut row = take_top(area, 1);
        page.line(take_left(&mut row, cells(longest).min(area.width / 3)), page.theme.name(rules, label));
        take_left(&mut row, 1);
        page.line(row, describe(label));
    }
    if shown < labels.len() {
        page.line(take_top(area, 1), page.faint(format!("and {} more labels", labels.len() - shown)));
    }
}

fn run(page: &mut Page, mut area: Rect, setup: &Setup) {
    let (theme, rules, tokens) = (page.theme, &setup.rules, setup.estimated_tokens());
    let time = figures::clock(tokens * 1000 / TOKENS_A_SECOND);
    let cost = span(format!("About {} model tokens", HumanCount(tokens.div_ceil(1000) * 1000)), theme.title);
    let model = format!("{} is downloaded on first use.", setup.settings.model.short());
    page.paragraph(
        &mut area,
        vec![cost, format!(", or {time} at {TOKENS_A_SECOND} a second. ").into(), page.faint(model)],
    );
    take_top(&mut area, 1);
    setup.notes.iter().for_each(|note| page.paragraph(&mut area, page.faint(note)));
    take_top(&mut area, 1);
    let height = area.height.saturating_sub(3).max(area.height / 2);
    labels(page, &mut area, rules, height, |label| {
        let own = &rules.labels[label];
        let marks =
            setup.train.iter().flat_map(|record| record.marks(own.kind).map(move |mark| (record, mark)));
        let marks: Vec<_> = marks.filter(|(_, mark)| mark.1 == own.name).collect();
        let examples: Vec<_> =
            marks.iter().take(6).map(|(record, mark)| mention(&record.text, mark.0)).collect();
        let described = if own.kind == Kind::Relation { arguments(own) + ": " } else { String::new() };
        Line::from(vec![
            format!("{:>4} ", marks.len()).into(),
            span(described + &examples.join(", "), theme.faint),
        ])
    });
    for record in setup.train.iter().filter(|record| !record.entities.is_empty()).take(area.height.into()) {
        take_top(&mut area, 1);
        let lines = theme.reading(rules, record, None, area.width, area.height);
        page.lines(&mut area, lines);
    }
}

fn session(page: &mut Page, mut area: Rect, state: &State, is_demo: bool) {
    let theme = page.theme;
    if is_demo {
        page.paragraph(
            &mut area,
            "A real run on the demo sentences, steered along the way. It needs no download.",
        );
        take_top(&mut area, 1);
    }
    let stage = if state.phase == Phase::Finished { "Finished after" } else { "Stopped in" };
    let (read, all, model) = (state.read, state.supply.sentences, state.model.short());
    let story =
        format!("{stage} iteration {}, with {read} of {all} sentences read by {model}.", state.iteration);
    page.paragraph(&mut area, page.faint(story));
    if let Some(dev) = state.standing {
        page.paragraph(
            &mut area,
            span(format!("Dev F1 (tuned) {:.1} ± {:.1}", dev.f1, dev.interval), theme.title),
        );
    }
    take_top(&mut area, 1);
    let height = area.height;
    labels(page, &mut area, &state.rules, height, |label| {
        let mut rules = state.rules.of(label).to_vec();
        rules.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        rules.iter().map(|rule| &*rule.text).collect::<Vec<_>>().join(", ").into()
    });
}
