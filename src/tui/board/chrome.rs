//! What surrounds every screen: the header, the tabs, the status line and a replay's timeline.

use std::time::Duration;

use indicatif::DecimalBytes;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::desk::Source;
use super::live::Live;
use super::player::Player;
use super::{Board, Overlay, Pick, SCREENS};
use crate::data::Kind;
use crate::session::{Event, Mode, Moment, Phase, State, Task};
use crate::tui::input::Target;
use crate::tui::keys::{Action, RULES};
use crate::tui::paint::{Page, Text, cells, figures, span, take_bottom, take_left, take_top, wrap};

/// How long good news may hide the progress of a task.
const NOTICE: Duration = Duration::from_secs(3);

/// The change that an event has just made to `state`, in words.
pub fn change(event: &Event, state: &State) -> Option<String> {
    match (event, &state.history.last()?.moment) {
        (Event::Changed { .. } | Event::Undone | Event::Redone, Moment::Change { summary, .. }) => {
            Some(summary.clone())
        }
        _ => None,
    }
}

/// Joins parts, leaving out those of the highest rank until the rest fit.
fn fitted(mut parts: Vec<(u8, Span<'static>)>, room: u16) -> Text {
    parts.retain(|part| part.1.width() > 0);
    while parts.iter().map(|part| part.1.width() + 2).sum::<usize>() > usize::from(room) + 2
        && let Some(least) = (0..parts.len()).filter(|&at| parts[at].0 > 0).max_by_key(|&at| parts[at].0)
    {
        parts.remove(least);
    }
    parts.into_iter().flat_map(|part| ["  ".into(), part.1]).skip(1).collect()
}

impl Board {
    pub fn draw(&mut self, page: &mut Page, mut area: Rect) {
        let row = |area: Rect| area.inner(Margin::new(1, 0));
        self.header(page, row(take_top(&mut area, 1)));
        self.tabs(page, take_top(&mut area, 1));
        if let Source::Replay(player) = &self.desk.source {
            timeline(page, row(take_bottom(&mut area, 1)), player, &self.desk.state);
        }
        let status = wrap(self.status(page, area.width - 2), area.width - 2);
        let mut foot = row(take_bottom(&mut area, cells(status.len()).min(3)));
        if let Some(Overlay::Filter(field)) = &mut self.overlay {
            page.line(take_left(&mut foot, 2), span("/", page.theme.key));
            field.draw(page, foot, "filter", true);
        } else {
            page.lines(&mut foot, status);
        }
        self.screens.shown().draw(page, area, &self.desk);
        if let Some(overlay) = &mut self.overlay {
            overlay.draw(page, area, &self.desk);
        }
    }

    /// The hint for an action where the table's own would mislead; empty to leave it out.
    pub fn hint(&self, action: Action) -> Option<&'static str> {
        let pick = self.screens.rules.selected().filter(|_| self.screen_place() == RULES);
        Some(match (action, &self.overlay) {
            (Action::Pause, _) if self.desk.is_paused() => "resume",
            (Action::Play, _) if !self.desk.is_paused() => "pause",
            (Action::Pin | Action::Edit | Action::Veto | Action::Move | Action::Weigh, _)
                if self.desk.is_prompted() && self.screen_place() != RULES =>
            {
                ""
            }
            (Action::Pin, _) if matches!(pick, Some(Pick::Rule(rule)) if rule.pinned) => "unpin",
            (Action::Veto, _) if matches!(pick, Some(Pick::Vetoed(..))) => "allow",
            (Action::Confirm, Some(Overlay::Dialog(_))) => "commit",
            (Action::Confirm, None) => "done",
            (Action::Link, _) if self.desk.state.settings.task == Kind::Entity => "",
            (Action::Back, Some(Overlay::Dialog(_))) => "cancel",
            (Action::Back, None) if self.desk.filter.is_empty() && !self.is_trying() => "",
            (Action::Complete, None | Some(Overlay::Export(..) | Overlay::Filter(_))) => "",
            _ => return None,
        })
    }

    fn header(&self, page: &mut Page, mut area: Rect) {
        let (theme, state, live) = (page.theme, &self.desk.state, self.desk.live());
        let (mode, style) = match (live, &state.phase) {
            _ if self.is_leaving() => ("CLOSING", theme.caution),
            (None, _) => ("REPLAY", theme.human),
            (Some(live), _) if live.is_pausing => ("pausing", theme.caution),
            (Some(live), _) if live.status.mode == Mode::Running => ("RUNNING", theme.good),
            (Some(live), _) if live.status.mode == Mode::Stepping => ("STEPPING", theme.good),
            (_, Phase::Review(_)) => ("REVIEW", theme.human),
            (_, Phase::Finished) => ("FINISHED", theme.focus),
            _ => ("PAUSED", theme.caution),
        };
        let rate = live.and_then(Live::rate).map(|rate| format!("{rate} tok/s"));
        let tokens = live.map_or(state.tokens, |live| live.status.tokens);
        let progress = vec![
            (0, page.badge(mode, style)),
            (0, format!("iteration {}", state.iteration).into()),
            (1, format!("read {}/{}", state.read, state.supply.sentences).into()),
            (3, page.faint(rate.unwrap_or_default())),
            (4, page.faint(format!("{} tokens", indicatif::HumanCount(tokens)))),
            (2, page.faint(figures::clock(live.map_or(state.ms, Live::ms)))),
        ];
        let right = page.right(area, fitted(progress, area.width - 24));
        area.width = (right.x - area.x).saturating_sub(2);
        let identity = vec![
            (0, span("bcl", theme.key)),
            (0, span(&state.settings.name, theme.title)),
            (1, page.faint(state.model.short().trim_end_matches("-Instruct"))),
            (2, page.faint(&state.engine)),
        ];
        page.line(area, fitted(identity, area.width));
    }

    fn tabs(&self, page: &mut Page, mut area: Rect) {
        let (theme, desk) = (page.theme, &self.desk);
        for (at, (action, _, name)) in SCREENS.into_iter().enumerate() {
            let style = if at == self.screens.shown { theme.key.underlined() } else { theme.faint };
            let tab =
                Line::from(vec![page.faint(format!(" {} ", page.keys.first(action))), span(name, style)]);
            let place = take_left(&mut area, cells(tab.width()) + 1);
            page.line(place, tab);
            page.targets.push((place, Target::Action(action)));
        }
        let filter = (!desk.filter.is_empty()).then(|| format!("/{}", desk.filter));
        let review = desk.live().filter(|live| live.status.review).map(|_| "review on");
        let dev = desk.state.standing.map(|dev| format!("tuned F1 {:.1} ± {:.1}", dev.f1, dev.interval));
        let test =
            desk.state.tested.as_ref().map(|t| format!("test {:.1} ± {:.1}", t.counts.f1(), t.interval));
        let parts = vec![
            (0, span(filter.unwrap_or_default(), theme.caution)),
            (1, span(review.unwrap_or_default(), theme.human)),
            (2, span(dev.unwrap_or_default(), theme.title)),
            (4, page.faint(desk.baseline().map_or(String::new(), |f1| format!("names alone {f1:.1}")))),
            (3, span(test.unwrap_or_default(), theme.title)),
        ];
        area.width = area.width.saturating_sub(1);
        page.right(area, fitted(parts, area.width));
    }

    fn status(&self, page: &mut Page, room: u16) -> Text {
        let (theme, state) = (page.theme, &self.desk.state);
        let task = self.desk.live().and_then(|live| Some((live, live.status.task.as_ref()?)));
        let is_busy = task.is_some() || !self.desk.is_paused();
        // The header's clock goes on, and its "pausing" ends, whatever is shown here.
        page.is_moving |= is_busy || self.desk.live().is_some_and(|live| live.is_pausing);
        let notice = self.notice.as_ref().filter(|n| !n.is_good || !is_busy || n.since.elapsed() < NOTICE);
        if let Some(notice) = notice {
            return Line::from(vec![theme.verdict(notice.is_good), format!(" {}", notice.text).into()]);
        }
        match (&self.desk.source, task) {
            _ if self.exporting.is_some() => page.waiting("exporting"),
            _ if self.is_leaving() => page.waiting("closing the session; quit again to stop waiting"),
            (_, Some((live, task))) => progress(page, room, live, task),
            _ if !self.committing.is_empty() => page.waiting("committing"),
            (Source::Live(_), _) if is_busy => page.waiting("going on"),
            (Source::Live(_), _) if self.overlay.is_some() || self.is_trying() => Line::default(),
            (Source::Live(_), _) => idle(page, state),
            (Source::Replay(player), _) => narration(page, &player.entries[state.entries - 1].event, state),
        }
    }
}

fn progress(page: &mut Page, room: u16, live: &Live, task: &Task) -> Text {
    let mut line = Line::from(vec![page.spinner(), format!("{:<22} ", task.what).into()]);
    if task.total > 0 {
        let [done, left] =
            figures::track(task.done as f32 / task.total as f32, room.saturating_sub(60).clamp(4, 60));
        let count = match task.is_bytes {
            true => format!(" {}/{}", DecimalBytes(task.done), DecimalBytes(task.total)),
            false => format!(" {}/{}", task.done, task.total),
        };
        let time = live.ms_left().map(|ms| format!("  {} left", figures::clock(ms + 999)));
        let time = page.faint(time.unwrap_or_default());
        line.extend([span(done, page.theme.bar), span(left, page.theme.border), count.into(), time]);
    }
    line
}

/// What the state is, and what the user might do next.
fn idle(page: &Page, state: &State) -> Text {
    let (words, invitations): (_, &[_]) = match state.phase {
        Phase::Review(_) => {
            ("Resampling waits.", &[(Action::Pause, "go ahead"), (Action::Step, "go to the next review")])
        }
        Phase::Finished => (
            "Finished; still yours to curate.",
            &[
                (Action::Mistakes, "see mistakes"),
                (Action::Export, "export"),
                (Action::MoreData, "more data"),
            ],
        ),
        _ => ("Paused.", &[(Action::Pause, "resume"), (Action::Step, "run to the next review")]),
    };
    let invitations = invitations.iter().flat_map(|&(action, what)| page.invite(&[action], what));
    std::iter::once(format!("{words}  ").into()).chain(invitations).collect()
}

fn narration(page: &Page, event: &Event, state: &State) -> Text {
    if let Some(change) = change(event, state) {
        let who =
            if matches!(event, Event::Changed { by_hand: false, .. }) { "The run" } else { "◆ The user" };
        return span(format!("{who} {change}"), page.theme.human).into();
    }
    let words = match (&state.phase, state.standing) {
        (Phase::Starting, _) => "The model reads the first sentences".to_owned(),
        (_, None) => "The first rules are the model's own words. Now it reads on, and then dev".to_owned(),
        (Phase::Observed, _) => format!("Observe: {} sentences have been read", state.read),
        (Phase::Weighed, _) => "Update: rules that vote for the right label gain weight".to_owned(),
        (Phase::Review(_), _) => "Review: mutants challenge the rules that would be least missed".to_owned(),
        (Phase::Resampled, _) => format!("Iteration {} is done", state.iteration),
        (Phase::Finished, _) => "Finished".to_owned(),
    };
    page.faint(words).into()
}

fn timeline(page: &mut Page, mut area: Rect, player: &Player, state: &State) {
    let theme = page.theme;
    let button = take_left(&mut area, 8);
    page.line(
        button,
        span(format!("{} {}×", if player.is_playing() { "▶" } else { "‖" }, player.speed()), theme.key),
    );
    page.targets.push((button, Target::Action(Action::Play)));
    let all = player.entries.len().to_string();
    area.width -= page.right(area, page.faint(format!(" {:>1$}/{all}", state.entries, all.len()))).width;
    let [done, left] = figures::track(player.progress(), area.width);
    page.line(area, vec![span(done, theme.bar), span(left, theme.border)]);
    let marks = player.human_changes().map(|along| (along, "◆", theme.human));
    for (along, mark, style) in marks.chain([(player.progress(), "●", theme.key)]) {
        let x = area.x + (along.min(1.0) * f32::from(area.width - 1)).ceil() as u16;
        page.buffer[(x, area.y)].set_symbol(mark).set_style(style);
    }
    page.slider(area);
}
