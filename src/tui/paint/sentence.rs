//! Sentences with their mentions marked, and the lines that tell what happened to a mention.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span as Piece};

use super::{Column, Page, Table, Text, cells, span, width, wrap};
use crate::data::{Kind, Record, Slicer, Span};
use crate::filter::{Label, NONE, RuleSet};
use crate::session::{Effect, Flip, Preview};
use crate::tui::input::{Cursor, Pane};
use crate::tui::theme::Theme;

/// A range to put in brackets, with a tag before the closing one.
#[derive(Clone)]
pub struct Mark<'a> {
    pub span: Span,
    pub style: Style,
    pub tag: &'a str,
}

/// The part of `text` from code point `from` on. Marks may nest.
pub fn marked(text: &str, from: usize, mut marks: Vec<Mark>, plain: Style) -> Text {
    marks.retain(|mark| !mark.span.is_empty());
    marks.sort_by_key(|mark| (mark.span.start, std::cmp::Reverse(mark.span.end)));
    let mut edges: Vec<_> = marks.iter().flat_map(|mark| [mark.span.start, mark.span.end]).collect();
    edges.push(text.chars().count());
    edges.sort();
    edges.dedup();

    let (slicer, mut line, mut start) = (Slicer::new(text), Line::default(), from);
    let (mut waiting, mut open) = (marks.iter().peekable(), Vec::<&Mark>::new());
    for end in edges {
        line.push_span(span(slicer.slice(Span { start, end }), open.last().map_or(plain, |mark| mark.style)));
        while let Some(at) = open.iter().rposition(|mark| mark.span.end == end) {
            let Mark { style, tag, .. } = open.remove(at);
            line.push_span(span(if tag.is_empty() { "]".to_owned() } else { format!("·{tag}]") }, *style));
        }
        while let Some(mark) = waiting.next_if(|mark| mark.span.start == end) {
            line.push_span(span("[", mark.style));
            open.push(mark);
        }
        start = end;
    }
    line
}

/// A mention, or `head → tail`.
pub fn mention(text: &str, [head, tail]: [Span; 2]) -> String {
    if head == tail { head.of(text).to_owned() } else { format!("{} → {}", head.of(text), tail.of(text)) }
}

/// A record's entities, and then its relations.
pub fn annotations(record: &Record) -> Vec<(Kind, [Span; 2], &str)> {
    let of = |kind| record.marks(kind).map(move |(ends, label)| (kind, ends, label));
    of(Kind::Entity).chain(of(Kind::Relation)).collect()
}

/// What a relation joins and in which direction, such as `PER → ORG`.
pub fn arguments(label: &Label) -> String {
    let arrow = if label.symmetric { "↔" } else { "→" };
    let pairs: Vec<_> = label.arguments.iter().map(|[head, tail]| format!("{head} {arrow} {tail}")).collect();
    pairs.join(", ")
}

pub fn names(labels: &[String]) -> String {
    if labels.is_empty() { NONE.to_owned() } else { labels.join("+") }
}

impl Theme {
    pub fn name(&self, rules: &RuleSet, label: usize) -> Piece<'static> {
        match rules.labels.get(label) {
            Some(own) if !own.is_none() => span(&own.name, self.label(label)),
            _ => span(NONE, self.faint),
        }
    }

    pub fn named(&self, rules: &RuleSet, kind: Kind, name: &str) -> Piece<'static> {
        rules.label(kind, name).map_or_else(|| span(name, self.text), |label| self.name(rules, label))
    }

    /// A record with every mention tagged, in no more than `height` lines, which include the selection.
    pub fn reading(
        &self,
        rules: &RuleSet,
        record: &Record,
        selected: Option<[Span; 2]>,
        width: u16,
        height: u16,
    ) -> Vec<Text> {
        let marks = record.entities.iter().map(|entity| {
            let style = self.named(rules, Kind::Entity, &entity.label).style.bold();
            let is_selected = selected.is_some_and(|ends| ends.contains(&entity.span));
            Mark {
                span: entity.span,
                style: if is_selected { style.reversed() } else { style },
                tag: &entity.label,
            }
        });
        let lines = wrap(marked(&record.text, 0, marks.collect(), self.text), width);
        let row = lines.iter().position(|line| line.iter().any(|part| part.style == part.style.reversed()));
        lines
            .into_iter()
            .skip((row.unwrap_or(0) + 1).saturating_sub(height.into()))
            .take(height.into())
            .collect()
    }

    pub fn ends(&self, [head, tail]: [Span; 2]) -> Vec<Mark<'static>> {
        let mark = |span| Mark { span, style: self.mention, tag: "" };
        if head == tail { vec![mark(head)] } else { vec![mark(head), mark(tail)] }
    }

    /// One line on a mention or a pair, with as much of its sentence as fits in `room`.
    pub fn snippet(&self, text: &str, ends: [Span; 2], room: u16) -> Text {
        let (cover, is_pair) = (ends[0].cover(ends[1]), ends[0] != ends[1]);
        let lead = if is_pair { mention(text, ends) + "  " } else { String::new() };
        let spare = usize::from(room).saturating_sub(width(&lead) + width(cover.of(text)) + 4);
        let after = width(Span { start: cover.end, end: cover.end + spare }.of(text));
        let (mut before, mut from) = (spare - after.min(spare / 2), cover.start);
        for c in (Span { start: 0, end: cover.start }).of(text).chars().rev() {
            let Some(left) = before.checked_sub(width(c.encode_utf8(&mut [0; 4]))) else { break };
            (before, from) = (left, from - 1);
        }
        let mut line = if is_pair {
            marked(text, from, Vec::new(), self.faint)
        } else {
            marked(text, from, self.ends(ends), self.text)
        };
        line.spans
            .splice(0..0, [span(lead, self.mention), span(if from > 0 { "…" } else { "" }, self.faint)]);
        line
    }

    pub fn verdict(&self, is_right: bool) -> Piece<'static> {
        if is_right { span("✓", self.good) } else { span("✗", self.bad) }
    }

    /// `F1 +0.9, 7 fixed, 3 broken`.
    pub fn effect(&self, preview: &Preview) -> Vec<Piece<'static>> {
        let gain = preview.after.f1 - preview.before.f1;
        let count = |effect, word, style| {
            let count = preview.flips.iter().filter(|flip| flip.effect == effect).count();
            span(format!("{count} {word}"), if count > 0 { style } else { self.faint })
        };
        vec![
            span(super::figures::gain(gain), self.gain(gain)),
            ", ".into(),
            count(Effect::Fixed, "fixed", self.good),
            ", ".into(),
            count(Effect::Broken, "broken", self.bad),
        ]
    }

    /// `F1 76.0 → 76.9  +0.9, 7 fixed, 3 broken`.
    pub fn comparison(&self, preview: &Preview) -> Text {
        let f1 = span(format!("Dev F1 {:.1} → {:.1}  ", preview.before.f1, preview.after.f1), self.title);
        std::iter::once(f1).chain(self.effect(preview)).collect()
    }
}

impl Page<'_> {
    /// The mentions and pairs whose labels change.
    pub fn flips(&mut self, area: Rect, dev: &[Record], flips: &[Flip], cursor: &mut Cursor, focus: Pane) {
        let theme = self.theme;
        let change = |flip: &Flip| format!("{} → {}", names(&flip.before), names(&flip.after));
        let widest = flips.iter().take(200).map(|flip| width(&change(flip))).max().unwrap_or(0);
        let columns = [
            Column::left("", 1),
            Column::wide("", 12),
            Column::left("", cells(widest).min(area.width * 9 / 20)),
        ];
        let table = Table { pane: Pane::Flips, columns: &columns, len: flips.len(), cursor, focus };
        self.rows(area, table, |row, widths| {
            let flip = &flips[row];
            let mark = match flip.effect {
                Effect::Neither => span("~", theme.caution),
                effect => theme.verdict(effect == Effect::Fixed),
            };
            let (text, style) = (&dev[flip.passage].text, mark.style);
            vec![mark.into(), theme.snippet(text, flip.ends, widths[1]), span(change(flip), style).into()]
        });
    }
}
