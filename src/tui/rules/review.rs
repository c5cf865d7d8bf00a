//! Who resampling would replace, and by what.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{Rules, swaps};
use crate::session::State;
use crate::tui::paint::{Page, span, take_top};

impl Rules {
    pub(super) fn draw_review(&self, page: &mut Page, area: Rect, state: &State) {
        let theme = page.theme;
        let mut title = Line::from(span("Review ", theme.human));
        title.extend(
            self.resampling.current().into_iter().flatten().flat_map(|preview| theme.effect(preview)),
        );
        let mut inner = page.panel(area, title);
        let mut swaps: Vec<_> = swaps(state).iter().collect();
        // The selected label's come first, since there may not be room for all.
        swaps.sort_by_key(|swap| (Some(swap.label) != self.selected_label(), swap.label));
        if swaps.is_empty() {
            page.paragraph(&mut inner, page.faint("No challenger beats a rule this time."));
        } else if let Some(hidden @ 1..) = swaps.len().checked_sub(inner.height.into()) {
            page.footnote(area, page.faint(format!("and {hidden} more, under labels with *")));
        }
        for swap in swaps.into_iter().take(inner.height.into()) {
            let leaves = swap.leaves.and_then(|id| state.rules.get(id));
            let mut line = Line::from(theme.name(&state.rules, swap.label));
            line.extend(leaves.map(|rule| span(format!(" − {}", rule.text), theme.bad)));
            line.extend(swap.enters.as_ref().map(|rule| span(format!(" + {}", rule.text), theme.good)));
            page.line(take_top(&mut inner, 1), line);
        }
    }
}
