//! A change in the making: a form above, and below it what the change would do on dev.

mod annotator;
mod forms;
mod steering;

use anyhow::Result;
use ratatui::layout::Rect;

use super::background::Deferred;
use super::board::{Desk, Reply};
use super::input::{Cursor, Input, Pane};
use super::keys::{Action, DIALOG, EDITOR, Place};
use super::paint::{Page, cells, span, take_top, wrap};
use crate::session::{Answer, Change, Preview, Query, State};
pub use annotator::Annotator;
pub use steering::{add, bulk, finding, steer};

pub trait Form {
    fn change(&self) -> Change;

    fn place(&self) -> Place {
        DIALOG
    }

    /// The rows that it would like.
    fn height(&self) -> u16 {
        0
    }

    fn refresh(&mut self, _: &mut Desk) {}

    /// Says whether the input was of use to it.
    fn take(&mut self, _: &Input) -> bool {
        false
    }

    fn draw(&mut self, _: &mut Page, _: Rect, _: &State) {}
}

impl Form for Change {
    fn change(&self) -> Change {
        self.clone()
    }
}

/// What the stored scores say of a change, or why it cannot be made.
type Judgement = Result<Option<Preview>, String>;

pub struct Dialog {
    title: String,
    note: String,
    form: Box<dyn Form>,
    /// The change as the dialog opened.
    original: Change,
    /// Its key also commits.
    opener: Option<Action>,
    judgement: Deferred<(Change, usize), (Change, Judgement)>,
    /// From the model, where the stored scores cannot tell.
    reply: Reply,
    /// The worker's refusal, or a warning, until the next key.
    objection: Option<String>,
    is_warned: bool,
    flips: Cursor,
}

impl Dialog {
    pub fn new(title: impl ToString, note: impl ToString, form: impl Form + 'static) -> Self {
        Self {
            title: title.to_string(),
            note: note.to_string(),
            original: form.change(),
            form: Box::new(form),
            opener: None,
            judgement: Deferred::default(),
            reply: Reply::default(),
            objection: None,
            is_warned: false,
            flips: Cursor::default(),
        }
    }

    /// For a change with nothing to fill in. It fails if the change cannot be made.
    pub fn plain(opener: Action, change: Change, title: impl ToString, state: &State) -> Result<Self> {
        let (summary, _) = state.plan(&change)?;
        let note = match change {
            Change::Undo | Change::Redo => &summary,
            Change::Pin { pinned: true, .. } => "Resampling will never remove it. Its weight still learns.",
            Change::Pin { .. } => "Resampling may remove it, and its weight learns.",
            Change::Veto { .. } => "It goes now, and is never proposed for this label again.",
            Change::Unveto { .. } => "It may be proposed for this label again.",
            Change::Restore { .. } => "Every human change is kept.",
            _ => "It is scored and pinned.",
        };
        Ok(Self { opener: Some(opener), ..Self::new(title, note, change) })
    }

    pub fn refused(self, why: String) -> Self {
        Self { objection: Some(why), ..self }
    }

    pub fn place(&self) -> Place {
        self.form.place()
    }

    pub fn change(&self) -> Change {
        self.form.change()
    }

    /// The judgement on the form as it stands, though perhaps from a moment ago in the run.
    fn judged(&self) -> Option<&Judgement> {
        let (change, judgement) = self.judgement.latest()?;
        (*change == self.change()).then_some(judgement)
    }

    pub fn refresh(&mut self, desk: &mut Desk) {
        self.form.refresh(desk);
        let change = self.change();
        self.judgement.want(&desk.background, (change.clone(), desk.revision), || {
            let (state, change) = (desk.state.clone(), change.clone());
            move || {
                let judgement = state.preview(&change).map_err(|error| format!("{error:#}"));
                (change, judgement)
            }
        });
        let needs_model = matches!(self.judged(), Some(Ok(None))) && desk.state.standing.is_some();
        self.reply =
            if needs_model { desk.ask(Query::Preview(change), Reply::TYPING) } else { Reply::default() };
    }

    /// Whether the user has backed out. Much typing takes a second key to throw away.
    pub fn is_abandoned(&mut self, input: &Input) -> bool {
        let (is_back, was_warned) = (*input == Input::Action(Action::Back), self.is_warned);
        self.is_warned = is_back && self.place() == EDITOR && self.change() != self.original;
        self.objection = self.is_warned.then(|| "The same key again throws your edits away.".to_owned());
        is_back && (was_warned || !self.is_warned)
    }

    /// Says whether the change is to be committed.
    pub fn take(&mut self, input: &Input) -> bool {
        let is_confirmed = match input {
            Input::Action(action) => matches!(action, Action::Confirm | Action::Save),
            Input::Stray(action) => Some(*action) == self.opener,
            _ => false,
        };
        let is_for_flips = matches!(input, Input::Click(target) if target.pane() == Some(Pane::Flips))
            || matches!(input, Input::Action(Action::PageUp | Action::PageDown));
        if is_for_flips || !self.form.take(input) {
            self.flips.take(input);
        }
        if is_confirmed && let Some(Err(why)) = self.judged() {
            self.objection = Some(why.clone());
        }
        is_confirmed && self.objection.is_none()
    }

    pub fn draw(&mut self, page: &mut Page, area: Rect, desk: &Desk) {
        let width = area.width.min(110);
        let note = wrap(page.faint(&self.note).into(), width - 4);
        let flips = match self.original {
            Change::Pin { .. } | Change::Unveto { .. } | Change::Correct { .. } | Change::Example(_) => 0,
            _ => (area.height / 3).clamp(7, 16),
        };
        // With no form, the flips will not change, and need no room to spare.
        let flips = match self.judged() {
            _ if self.objection.is_some() => flips.max(2),
            Some(Ok(Some(preview))) if self.opener.is_some() => flips.min(cells(preview.flips.len())),
            _ => flips,
        };
        let form = self.form.height().min(area.height);
        let height = 4 + cells(note.len()) + form + u16::from(form > 0) + flips;
        let mut inner = page.popup(area, (width, height), self.title.clone());
        page.lines(&mut inner, note);
        if form > 0 {
            take_top(&mut inner, 1);
            let room = inner.height.saturating_sub(2 + flips.min(if area.height < 30 { 2 } else { 8 }));
            self.form.draw(page, take_top(&mut inner, form.min(room)), &desk.state);
        }
        let rule = span("─".repeat(usize::from(inner.width) - 8), page.theme.border);
        page.line(take_top(&mut inner, 1), vec![page.faint("what if "), rule]);
        self.draw_effect(page, inner, &desk.state);
    }

    fn draw_effect(&mut self, page: &mut Page, mut area: Rect, state: &State) {
        let theme = page.theme;
        let (mut cursor, judged) = (self.flips, self.judged());
        let error = judged.and_then(|judged| judged.as_ref().err()).map(String::as_str);
        if let Some(why) = self.objection.as_deref().or(error).or(self.reply.refusal()) {
            let is_idle = self.objection.is_none() && self.opener.is_none() && self.change() == self.original;
            let why = if is_idle { page.faint(why) } else { span(format!("✗ {why}"), theme.bad) };
            return page.paragraph(&mut area, why);
        }
        let preview = match (judged, self.reply.answer.as_deref()) {
            (Some(Ok(Some(preview))), _) | (_, Some(Answer::Preview(Some(preview)))) => preview,
            (Some(_), _) if !self.reply.is_pending => {
                return page.paragraph(
                    &mut area,
                    page.faint("Dev has not been read yet, so the effect is unknown."),
                );
            }
            _ => {
                let waiting = page.waiting("scoring");
                return page.paragraph(&mut area, waiting);
            }
        };
        let mut line = theme.comparison(preview);
        if self.reply.is_pending {
            line.push_span("  ");
            line.extend(page.waiting(if preview.exact { "updating" } else { "an estimate; refining" }));
        } else if preview.flips.is_empty() {
            line = line.into_iter().take(2).chain([page.faint(", no prediction changes")]).collect();
        }
        page.line(take_top(&mut area, 1), line);
        page.flips(area, &state.dev, &preview.flips, &mut cursor, Pane::Choices);
        self.flips = cursor;
    }
}
