//! Takes over the terminal, runs the one loop, and gives the terminal back however that ends.

use std::backtrace::Backtrace;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, EventStream,
};
use crossterm::terminal::{
    Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};
use futures_util::{Stream, StreamExt};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::app::BEAT;
use super::{App, Background, Config, Opening};
use crate::data::printable;

/// News from other threads is drawn no more often than this.
const FRAME: Duration = Duration::from_millis(16);
const PLEA: &str = "This is a bug in bcl. Please report it with the log, which `bcl --help` locates.";

/// While the terminal is taken, what threads say as they panic waits here: the alternate screen
/// would swallow it.
fn panics() -> MutexGuard<'static, Option<Vec<String>>> {
    static PANICS: Mutex<Option<Vec<String>>> = Mutex::new(None);
    PANICS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Possession;

impl Possession {
    fn take(mouse: bool) -> Result<Self> {
        let earlier = std::panic::take_hook();
        *panics() = Some(Vec::new());
        std::panic::set_hook(Box::new(move |panic| match &mut *panics() {
            Some(reports) => {
                tracing::error!("{panic}\n{}", Backtrace::force_capture());
                reports.push(format!("bcl {panic}\n{PLEA}"));
            }
            None => earlier(panic),
        }));
        // NO_COLOR has chosen the theme already, and `--theme` may overrule it.
        crossterm::style::force_color_output(true);
        let possession = Self;
        enable_raw_mode()?;
        // Frames draw only what differs from a blank screen, and not every terminal has a second one.
        execute!(stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)?;
        if mouse {
            execute!(stdout(), EnableMouseCapture)?;
        }
        Ok(possession)
    }
}

impl Drop for Possession {
    fn drop(&mut self) {
        // The terminal may be gone, and then there is nothing to restore.
        let _ = execute!(
            stdout(),
            DisableMouseCapture,
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = disable_raw_mode();
        let reports = panics().take();
        for report in reports.into_iter().flatten() {
            let _ = report.lines().try_for_each(|line| writeln!(stderr(), "{}", printable(line)));
        }
    }
}

#[cfg(unix)]
fn signals() -> Result<impl Stream<Item = ()> + Unpin> {
    use tokio::signal::unix::{SignalKind as Kind, signal};
    let mut streams = Vec::new();
    for kind in [Kind::terminate(), Kind::interrupt(), Kind::hangup(), Kind::quit()] {
        let mut signal = signal(kind)?;
        streams.push(futures_util::stream::poll_fn(move |context| signal.poll_recv(context)));
    }
    Ok(futures_util::stream::select_all(streams))
}

#[cfg(windows)]
fn signals() -> Result<impl Stream<Item = ()> + Unpin> {
    let mut signal = tokio::signal::windows::ctrl_break()?;
    Ok(futures_util::stream::poll_fn(move |context| signal.poll_recv(context)))
}

/// Shows the dashboard until the user quits, and then says how to resume.
pub fn show(config: Config, opening: Opening) -> Result<()> {
    ensure!(stdout().is_terminal(), "the dashboard needs a terminal");
    let (news, mouse) = (Arc::new(Notify::new()), config.mouse);
    let notify = news.clone();
    let mut app = App::new(config, Background::threads(move || notify.notify_one()), opening);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(attend(&mut app, &news, mouse));
    for path in app.sessions() {
        let path = path.display().to_string();
        writeln!(stdout(), "To go on: bcl resume {}", printable(&shell_words::quote(&path)))?;
    }
    result
}

async fn attend(app: &mut App, news: &Notify, mouse: bool) -> Result<()> {
    let mut signals = signals()?;
    let _possession = Possession::take(mouse).context("cannot take over the terminal")?;
    let (mut terminal, mut events) = (Terminal::new(CrosstermBackend::new(stdout()))?, EventStream::new());
    loop {
        if let Some(ending) = app.refresh() {
            return ending;
        }
        let mut is_moving = false;
        terminal.draw(|frame| is_moving = app.draw(frame.buffer_mut()))?;
        let drawn = Instant::now();
        loop {
            tokio::select! {
                biased;
                _ = signals.next() => app.interrupt(),
                event = events.next() => if !app.handle(event.context("the terminal has closed")??) {
                    continue;
                },
                () = async { sleep_until(drawn + FRAME).await; news.notified().await } => {}
                () = sleep_until(drawn + BEAT), if is_moving => {}
            }
            break;
        }
    }
}
