//! Plays a recording: the same fold as the live view, at any speed and in either direction.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use crate::session::{Entry, Event, Moment, Recording, State};
use crate::tui::input::{Input, Target};
use crate::tui::keys::Action;

/// A seek folds at most this many entries onto a stored state.
const STRIDE: usize = 256;
const SPEEDS: [f64; 8] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0];
const NORMAL_SPEED: usize = 2;
/// A long wait for the model is cut to this many milliseconds.
const LONGEST_WAIT: u64 = 1200;

pub struct Player {
    pub entries: Arc<Vec<Entry>>,
    pub folder: Option<PathBuf>,
    /// The state after the first entry, and after every stride from there.
    snapshots: Vec<State>,
    /// When each entry is shown at normal speed, in milliseconds.
    schedule: Vec<u64>,
    /// The entry counts at which an iteration ends or a change is made, and whether by a person.
    points: Vec<(usize, bool)>,
    /// How many entries are to be shown.
    count: usize,
    clock: f64,
    speed: usize,
    /// When the clock was last advanced, if it is playing.
    ticked: Option<Instant>,
}

/// Whether an event changes anything that a screen works out from the state.
pub fn is_visible(event: &Event) -> bool {
    !matches!(event, Event::Scored { .. } | Event::Loaded { .. } | Event::Observed { .. })
}

/// How long an event stays on screen. The journal's clock stands still while a person thinks.
fn dwell(event: &Event) -> u64 {
    match event {
        Event::Changed { .. } | Event::Undone | Event::Redone => 2500,
        Event::Proposed { .. } => 700,
        _ => 0,
    }
}

/// A recording holds only entries that have been folded once.
fn advance(state: &mut State, entries: &[Entry]) {
    entries.iter().for_each(|entry| state.apply(entry).expect("a recording is sound"));
}

impl Player {
    /// Begins to play at the first rules, and gives the state there.
    pub fn new(Recording { entries, state: last, .. }: Recording, folder: Option<PathBuf>) -> (Self, State) {
        let mut state = State::start(&entries[0]).expect("a recording is sound");
        let mut snapshots = vec![state.clone()];
        for stride in entries[1..].chunks_exact(STRIDE) {
            advance(&mut state, stride);
            snapshots.push(state.clone());
        }
        let mut schedule = vec![0];
        for pair in entries.windows(2) {
            let wait = pair[1].ms.saturating_sub(pair[0].ms).min(LONGEST_WAIT);
            schedule.push(schedule[schedule.len() - 1] + wait.max(dwell(&pair[0].event)).max(1));
        }
        let by_hand = |moment: &Moment| matches!(moment, Moment::Change { by_hand: true, .. });
        let points = last.history.iter().map(|point| (point.entries, by_hand(&point.moment))).collect();
        let first = entries.iter().position(|entry| matches!(entry.event, Event::Initialised { .. }));
        let (entries, speed) = (Arc::new(entries), NORMAL_SPEED);
        let mut player =
            Self { entries, folder, snapshots, schedule, points, count: 1, clock: 0.0, speed, ticked: None };
        player.seek(first.unwrap_or(0) + 1);
        player.ticked = Some(Instant::now());
        player.show(&mut state);
        (player, state)
    }

    fn seek(&mut self, count: usize) {
        self.count = count.clamp(1, self.entries.len());
        (self.clock, self.ticked) = (self.schedule[self.count - 1] as f64, None);
    }

    fn count_at(&self, clock: f64) -> usize {
        self.schedule.partition_point(|&shown| shown as f64 <= clock)
    }

    fn length(&self) -> f64 {
        self.schedule[self.entries.len() - 1].max(1) as f64
    }

    /// Advances the clock, and brings `state` to where it points.
    pub fn show(&mut self, state: &mut State) {
        if let Some(ticked) = self.ticked.as_mut().map(|ticked| std::mem::replace(ticked, Instant::now())) {
            self.clock += ticked.elapsed().as_secs_f64() * 1e3 * self.speed();
            self.count = self.count_at(self.clock);
            if self.is_at_end() {
                self.seek(self.count);
            }
        }
        let snapshot = &self.snapshots[(self.count - 1) / STRIDE];
        if !(snapshot.entries..=self.count).contains(&state.entries) {
            *state = snapshot.clone();
        }
        advance(state, &self.entries[state.entries..self.count]);
    }

    /// Says whether the input was for the player.
    pub fn take(&mut self, input: &Input) -> bool {
        let (now, all) = (self.count, self.entries.len());
        let stops = |count: &usize| is_visible(&self.entries[count - 1].event);
        let point = || self.points.iter().map(|point| point.0);
        match input {
            Input::Action(Action::Play) if self.is_playing() => self.ticked = None,
            Input::Action(Action::Play) => {
                if self.is_at_end() {
                    self.seek(1);
                }
                self.ticked = Some(Instant::now());
            }
            Input::Action(Action::Faster) => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            Input::Action(Action::Slower) => self.speed = self.speed.saturating_sub(1),
            Input::Action(Action::Forward) => self.seek((now + 1..=all).find(stops).unwrap_or(all)),
            Input::Action(Action::Backward) => self.seek((1..now).rfind(stops).unwrap_or(1)),
            Input::Action(Action::Later) => self.seek(point().find(|&count| count > now).unwrap_or(all)),
            Input::Action(Action::Earlier) => self.seek(point().rfind(|&count| count < now).unwrap_or(1)),
            Input::Action(Action::Rewind) => self.seek(1),
            Input::Action(Action::Wind) => self.seek(all),
            Input::Click(Target::Along(along)) => self.seek(self.count_at(f64::from(*along) * self.length())),
            _ => return false,
        }
        true
    }

    pub fn is_playing(&self) -> bool {
        self.ticked.is_some()
    }

    fn is_at_end(&self) -> bool {
        self.count == self.entries.len()
    }

    pub fn speed(&self) -> f64 {
        SPEEDS[self.speed]
    }

    /// How far along the timeline it is, from 0 to 1.
    pub fn progress(&self) -> f32 {
        (self.clock / self.length()) as f32
    }

    /// The same for each human change.
    pub fn human_changes(&self) -> impl Iterator<Item = f32> {
        let human = self.points.iter().filter(|point| point.1);
        human.map(|point| (self.schedule[point.0 - 1] as f64 / self.length()) as f32)
    }
}
