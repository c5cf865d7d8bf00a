//! bcl in a pseudo-terminal.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// The dashboard ends each frame by hiding the cursor.
const END_OF_FRAME: &[u8] = b"\x1b[?25l";

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
}

impl Terminal {
    /// Takes the program, arguments, folder and environment of `command`.
    pub fn open(command: &Command) -> Self {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default()).unwrap();
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            }
        }
        let child = pair.slave.spawn_command(builder).unwrap();
        let (sender, output) = mpsc::channel();
        let mut reader = BufReader::new(pair.master.try_clone_reader().unwrap());
        // Frame by frame, so that a test sees no half of one and misses none, however late it looks.
        std::thread::spawn(move || {
            let mut frame = Vec::new();
            while let Ok(1..) = reader.read_until(b'l', &mut frame) {
                if frame.ends_with(END_OF_FRAME) {
                    let _ = sender.send(std::mem::take(&mut frame));
                }
            }
            let _ = sender.send(frame);
        });
        let keys = pair.master.take_writer().unwrap();
        Self { child, master: pair.master, keys, output, parser: vt100::Parser::default() }
    }

    pub fn text(&self) -> String {
        self.parser.screen().contents()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Says whether bcl is still there. A screen that stands still has nothing more to come.
    #[track_caller]
    fn read(&mut self, began: Instant) -> bool {
        let read = self.output.recv_timeout(PATIENCE);
        let is_stuck = read == Err(RecvTimeoutError::Timeout) || began.elapsed() > 10 * PATIENCE;
        assert!(!is_stuck, "the screen is still:\n{}", self.text());
        read.map(|bytes| self.parser.process(&bytes)).is_ok()
    }

    #[track_caller]
    pub fn until(&mut self, is_done: impl Fn(&str) -> bool) -> &mut Self {
        let began = Instant::now();
        while !is_done(&self.text()) {
            assert!(self.read(began), "bcl has ended:\n{}", self.text());
        }
        self
    }

    #[track_caller]
    pub fn wait(&mut self, words: &str) -> &mut Self {
        self.until(|text| text.contains(words))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.parser.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn terminate(&mut self) -> &mut Self {
        let id = self.child.process_id().unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill {id}")]).status().unwrap().success());
        self
    }

    /// Waits for the end, checks that the terminal is as it was, and gives what is left on it.
    #[track_caller]
    pub fn ended(&mut self, code: u32) -> String {
        let began = Instant::now();
        while self.read(began) {}
        assert_eq!(self.child.wait().unwrap().exit_code(), code, "{}", self.text());
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        let modes = format!("{:?}", self.master.get_termios().unwrap().local_flags);
        assert!(modes.contains("ICANON"), "{modes}");
        self.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().unwrap();
        }
    }
}
