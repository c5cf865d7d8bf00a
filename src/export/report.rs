//! What the page and the guidelines say about a session, for their templates to lay out.

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use serde::Serialize;

use super::chart::{self, Band, Plot};
use crate::data::{Counts, Kind, Score, Span, printable};
use crate::filter::{Finding, Label, Origin, Rule};
use crate::session::{Case, Evidence, Moment, State};

/// The right cases shown for a rule, and the wrong ones.
const CASES: usize = 6;
/// Code points kept on either side of a mention.
const CONTEXT: usize = 200;

#[derive(Serialize)]
struct Figure {
    f1: f32,
    interval: f32,
    precision: f32,
    recall: f32,
    gold: u32,
}

impl Figure {
    fn new(counts: Counts, interval: f32) -> Self {
        let (precision, recall) = (counts.precision(), counts.recall());
        Self { f1: counts.f1(), interval, precision, recall, gold: counts.gold }
    }

    fn of(score: &Score, label: Option<&str>) -> Option<Self> {
        let counts = label.map_or(Some(&score.total), |label| score.labels.get(label))?;
        Some(Self::new(*counts, score.interval(label)))
    }
}

#[derive(Serialize)]
struct Piece {
    text: String,
    /// `head`, `tail`, or nothing for the words around them.
    role: Option<&'static str>,
}

#[derive(Serialize)]
struct Quote<'a> {
    pieces: Vec<Piece>,
    head: &'a str,
    tail: &'a str,
    gold: &'a [String],
    is_right: bool,
}

impl<'a> Quote<'a> {
    fn new(state: &'a State, case: &'a Case) -> Self {
        let (text, [head, tail]) = (state.dev[case.passage].text.as_str(), case.ends);
        let (length, both) = (text.chars().count(), head.cover(tail));
        let shown = Span { start: both.start.saturating_sub(CONTEXT), end: length.min(both.end + CONTEXT) };
        let mut cuts = [shown.start, head.start, head.end, tail.start, tail.end, shown.end];
        cuts.sort();
        let spans = cuts.windows(2).map(|cut| Span { start: cut[0], end: cut[1] });
        let piece = |span: Span| {
            let role = [(head, "head"), (tail, "tail")].into_iter().find(|(end, _)| end.contains(span));
            Piece { text: span.of(text).to_owned(), role: role.map(|(_, role)| role) }
        };
        let ellipsis = |is_cut: bool| is_cut.then(|| Piece { text: "…".to_owned(), role: None });
        let pieces = ellipsis(shown.start > 0)
            .into_iter()
            .chain(spans.filter(|span| !span.is_empty()).map(piece))
            .chain(ellipsis(shown.end < length))
            .collect();
        Self { pieces, head: head.of(text), tail: tail.of(text), gold: &case.gold, is_right: case.is_right }
    }
}

#[derive(Serialize)]
struct RuleReport<'a> {
    text: &'a str,
    weight: f32,
    pinned: bool,
    origin: Origin,
    parent: Option<&'a str>,
    right: usize,
    wrong: usize,
    fixes: usize,
    breaks: usize,
    quotes: Vec<Quote<'a>>,
}

impl<'a> RuleReport<'a> {
    fn new(state: &'a State, rule: &'a Rule, evidence: &'a Evidence) -> Self {
        let some = |is_right| evidence.cases.iter().filter(move |case| case.is_right == is_right).take(CASES);
        Self {
            text: &rule.text,
            weight: state.rules.weight(rule),
            pinned: rule.pinned,
            origin: rule.origin,
            parent: rule.parent.and_then(|id| state.lineage.get(&id)).map(|parent| &*parent.text),
            right: evidence.right(),
            wrong: evidence.wrong(),
            fixes: evidence.fixes,
            breaks: evidence.breaks,
            quotes: some(true).chain(some(false)).map(|case| Quote::new(state, case)).collect(),
        }
    }
}

#[derive(Serialize)]
struct LabelReport<'a> {
    #[serde(flatten)]
    label: &'a Label,
    is_none: bool,
    dev: Option<Figure>,
    rules: Vec<RuleReport<'a>>,
    vetoed: Vec<&'a str>,
    bands: Vec<Band<'a>>,
}

#[derive(Serialize)]
struct ChangeReport<'a> {
    summary: &'a str,
    by_hand: bool,
    iteration: u32,
    before: Option<f32>,
    after: Option<f32>,
}

fn changes(state: &State) -> Vec<ChangeReport<'_>> {
    let (mut changes, mut before) = (Vec::new(), None);
    for point in &state.history {
        let after = point.dev.map(|dev| dev.f1);
        if let Moment::Change { summary, by_hand } = &point.moment {
            changes.push(ChangeReport {
                summary,
                by_hand: *by_hand,
                iteration: point.iteration,
                before,
                after,
            });
        }
        before = after;
    }
    changes
}

#[derive(Serialize)]
struct Report<'a> {
    name: &'a str,
    version: &'static str,
    task: Kind,
    model: &'a str,
    iteration: u32,
    read: usize,
    dev_sentences: usize,
    dev: Option<Figure>,
    names_alone: Option<Figure>,
    test: Option<Figure>,
    is_prompted: bool,
    has_evidence: bool,
    plot: Option<Plot<'a>>,
    labels: Vec<LabelReport<'a>>,
    changes: Vec<ChangeReport<'a>>,
    finding: &'a Finding,
}

/// Fills in a template. Every string passes through `escape` on its way out.
pub fn render(template: &str, state: &State, escape: fn(&str) -> String) -> Result<String> {
    let (rules, outcome, evidence, unknown) =
        (&state.rules, state.outcome(), state.evidence(), Evidence::default());
    let scores = [Kind::Entity, Kind::Relation]
        .map(|kind| outcome.as_ref().map(|outcome| Score::of(&state.dev, &outcome.predicted, kind)));
    let seen = |rule: &Rule| evidence.as_ref().and_then(|all| all.get(&rule.id)).unwrap_or(&unknown);
    let label = |at: usize| {
        let label = &rules.labels[at];
        LabelReport {
            label,
            is_none: label.is_none(),
            dev: scores[label.kind as usize].as_ref().and_then(|score| Figure::of(score, Some(&label.name))),
            rules: rules
                .heaviest(at)
                .into_iter()
                .map(|rule| RuleReport::new(state, rule, seen(rule)))
                .collect(),
            vetoed: rules.vetoed(at).collect(),
            bands: chart::weights(state, at),
        }
    };
    let names_alone = state.baseline().and_then(|baseline| Figure::of(&baseline.score, None));
    let report = Report {
        name: &state.settings.name,
        version: env!("CARGO_PKG_VERSION"),
        task: state.settings.task,
        model: state.model.short(),
        iteration: state.iteration,
        read: state.read,
        dev_sentences: state.dev.len(),
        dev: outcome.as_ref().and_then(|outcome| Figure::of(&outcome.score, None)),
        test: state.tested.as_ref().map(|test| Figure::new(test.counts, test.interval)),
        is_prompted: state.settings.variant.is_prompted(),
        has_evidence: evidence.is_some(),
        plot: chart::f1(state, names_alone.as_ref().map(|figure| figure.f1)),
        names_alone,
        labels: rules.labels_of(Kind::Entity).chain(rules.labels_of(Kind::Relation)).map(label).collect(),
        changes: changes(state),
        finding: &rules.finding,
    };

    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
    environment.add_filter("places", |number: f64, places: usize| format!("{number:.places$}"));
    environment.set_formatter(move |out, _, value| {
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text } else { escape(&printable(&text)) })?)
    });
    Ok(environment.render_str(template, Value::from(Serde(&report)))?)
}

pub fn html(text: &str) -> String {
    minijinja::HtmlEscape(text).to_string()
}

/// For text within a line. A leading `(` or `:` would make a link of a mention in brackets before it.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let is_markup = "\\`*_[]<>&#|~$!".contains(c) || (at == 0 && "(:".contains(c));
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}
