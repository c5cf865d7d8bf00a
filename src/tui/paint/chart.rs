//! Dev F1 over the history, with human changes marked and the baseline beneath.

use ratatui::layout::Rect;
use ratatui::symbols::Marker;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{Canvas, Line as Stroke};

use super::{Page, cells, span, take_bottom, take_left};
use crate::session::{Moment, State};

const BASELINE: &str = " names alone ";

impl Page<'_> {
    /// `selected` is a place in the history to point at.
    pub fn chart(&mut self, area: Rect, state: &State, baseline: Option<f32>, selected: Option<usize>) {
        let theme = self.theme;
        let figure =
            state.standing.map_or(String::new(), |dev| format!(" {:.1} ± {:.1}", dev.f1, dev.interval));
        let mut plot = self.panel(area, format!("Dev F1 (tuned){figure}"));
        let scored = state.history.iter().enumerate().filter_map(|(at, point)| Some((at, point.dev?.f1)));
        let points: Vec<_> = scored.collect();
        let (Some(first), Some(last)) = (points.first(), points.last()) else {
            return self.paragraph(&mut plot, self.faint("Appears once dev has been read."));
        };
        let iterations = [first.0, last.0].map(|at| state.history[at].iteration);
        let mut legend = Line::from(self.faint(format!("iterations {}–{}", iterations[0], iterations[1])));
        let is_human = |at: usize| matches!(state.history[at].moment, Moment::Change { by_hand: true, .. });
        if points.iter().any(|point| is_human(point.0)) {
            legend.extend([span(" ◆", theme.human), self.faint(" human")]);
        }
        self.footnote(area, legend);

        let values = || points.iter().map(|point| point.1).chain(baseline);
        let low = (values().fold(100.0, f32::min) - 0.5).floor().max(0.0);
        let high = (values().fold(0.0, f32::max) + 0.5).ceil().min(100.0).max(low + 1.0);
        let mut axis = take_left(&mut plot, if high < 100.0 { 3 } else { 4 });
        if plot.is_empty() {
            return;
        }
        self.line(axis, self.faint(high));
        self.line(take_bottom(&mut axis, 1), self.faint(low));

        // In braille dots, of which a cell has two across and four down.
        let dots = (f64::from(plot.width) * 2.0 - 1.0, f64::from(plot.height) * 4.0 - 1.0);
        let y = |f1: f32| (f64::from((f1 - low) / (high - low)).clamp(0.0, 1.0) * dots.1).round();
        let x = |at: usize| ((at - first.0) as f64 / (last.0 - first.0).max(8) as f64 * dots.0).round();
        let row = |f1: f32| Rect { y: plot.bottom() - 1 - y(f1) as u16 / 4, height: 1, ..plot };
        if let Some(baseline) = baseline {
            self.line(row(baseline), self.faint("┄".repeat(plot.width.into())));
            let text = format!("{BASELINE}{baseline:.1}");
            if cells(text.len()) < plot.width {
                self.right(row(baseline), self.faint(text));
            }
        }
        let color = theme.bar.fg.unwrap_or_default();
        let canvas =
            Canvas::default().marker(Marker::Braille).x_bounds([0.0, dots.0]).y_bounds([0.0, dots.1]);
        let canvas = canvas.paint(|context| {
            for (a, b) in points.iter().zip(points.iter().skip(1).chain([last])) {
                context.draw(&Stroke { x1: x(a.0), y1: y(a.1), x2: x(b.0), y2: y(b.1), color });
            }
        });
        canvas.render(plot, self.buffer);
        for &(at, f1) in points.iter().filter(|point| is_human(point.0) || selected == Some(point.0)) {
            let mark = if selected == Some(at) { span("●", theme.key) } else { span("◆", theme.human) };
            self.line(Rect { x: plot.x + x(at) as u16 / 2, width: 1, ..row(f1) }, mark);
        }
    }
}
