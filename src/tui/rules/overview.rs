//! All labels at once, as cards.

use ratatui::layout::Rect;

use super::population::{name, weight_bar};
use super::{Rules, rows};
use crate::tui::board::{Desk, Pick};
use crate::tui::input::{Pane, Target};
use crate::tui::paint::sentence::arguments;
use crate::tui::paint::{Page, cells, take_left, take_top};

const NARROWEST: u16 = 26;
const WIDEST: u16 = 44;

impl Rules {
    /// How many cards go side by side, and how many rows of cards there are.
    fn grid(&self, width: u16) -> (usize, usize) {
        let count = self.labels.len().max(1);
        let down = count.div_ceil(usize::from(width / NARROWEST).max(1));
        (count.div_ceil(down), down)
    }

    pub(super) fn overview_height(&self, width: u16, desk: &Desk) -> u16 {
        let tallest = self.labels.iter().map(|&label| desk.state.rules.of(label).len()).max().unwrap_or(0);
        cells(self.grid(width - 2).1 * (tallest.max(12) + 1) + 2)
    }

    pub(super) fn draw_overview(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let inner = page.frame(area, "All labels", self.is_overview);
        let (across, down) = self.grid(inner.width);
        let shown = down.min(usize::from(inner.height / 6).max(1));
        let (width, height) = ((inner.width / cells(across)).min(WIDEST), inner.height / cells(shown));
        let first = self.label.at / (across * shown) * across * shown;
        for (place, at) in (first..self.labels.len()).take(across * shown).enumerate() {
            let (x, y) = (inner.x + cells(place % across) * width, inner.y + cells(place / across) * height);
            self.draw_card(page, Rect { x, y, width: width.saturating_sub(width / 12), height }, at, desk);
        }
        if shown < down {
            let last = (first + across * shown).min(self.labels.len());
            page.footnote(area, page.faint(format!("labels {}–{last} of {}", first + 1, self.labels.len())));
        }
        if self.is_overview {
            self.row.window(self.rows.len(), height.into());
        }
    }

    fn draw_card(&self, page: &mut Page, mut area: Rect, at: usize, desk: &Desk) {
        let (theme, state, label) = (page.theme, &desk.state, self.labels[at]);
        let (own, is_selected) = (&state.rules.labels[label], at == self.label.at);
        page.targets.push((area, Target::Cell(Pane::Rules, 0, at)));
        let mut head = take_top(&mut area, 1);
        let counts =
            desk.analysis().and_then(|analysis| analysis.tally(own.kind).score.labels.get(&own.name));
        head.width -=
            page.right(head, counts.map_or(String::new(), |counts| format!(" {:.1}", counts.f1()))).width;
        let mut title = theme.name(&state.rules, label);
        title.style = if is_selected { title.style.bold().underlined() } else { title.style.bold() };
        page.line(head, vec![" ".into(), title, page.faint(format!(" {}", arguments(own)))]);

        let picks = rows(desk, label);
        let is_cut = picks.len() > area.height.into();
        let room = usize::from(area.height).saturating_sub(is_cut.into());
        let first = if is_selected { (self.row.at + 1).saturating_sub(room) } else { 0 };
        for (row, pick) in picks.iter().enumerate().skip(first).take(room) {
            let line = take_top(&mut area, 1);
            let mut rest = line;
            take_left(&mut rest, 1);
            page.line(take_left(&mut rest, line.width * 3 / 4 - 1), name(theme, state, pick));
            take_left(&mut rest, 1);
            if let Pick::Rule(rule) = pick {
                page.line(rest, weight_bar(theme, state, rule, rest.width));
            }
            if is_selected && row == self.row.at {
                page.select(line, self.is_overview);
            }
            page.targets.push((line, Target::Cell(Pane::Rules, row, at)));
        }
        if is_cut {
            page.line(area, page.faint(format!("   and {} more", picks.len() - room)));
        }
    }
}
