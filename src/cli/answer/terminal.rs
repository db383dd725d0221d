//! The terminal, read a key at a time, in such a way that only a deliberate key counts.

use std::{
    io::{self, Read, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
use textwrap::core::display_width;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::keys::{Decoder, Key};
use crate::cli::display::{FAINT, escape, output, paint};

/// How long the keyboard must be still before a question is asked, and after a key that approves. It is longer than
/// the usual delays before a held key repeats, of which X11's 660 ms is the longest.
const STILLNESS: Duration = Duration::from_millis(700);
/// Asks the terminal to mark what is pasted, and to stop doing so.
const MARK_PASTES: &str = "\x1b[?2004h";
const UNMARK_PASTES: &str = "\x1b[?2004l";
const ERASE_LINE: &str = "\r\x1b[K";

/// One key that a question takes.
#[derive(Clone, Copy)]
pub struct Choice<T> {
    pub key: char,
    pub value: T,
    /// It counts only once no other key has followed it.
    pub approves: bool,
}

/// Dropping it puts the terminal back as it was.
pub struct Terminal {
    original: Termios,
    /// The keys of each read. Several in one were not pressed by themselves.
    reads: mpsc::Receiver<Vec<Key>>,
    /// The cursor is at the end of a prompt.
    is_mid_line: bool,
}

impl Terminal {
    /// Also returns a future that ends at Ctrl-C, or when the terminal closes.
    pub fn open() -> Result<(Self, oneshot::Receiver<()>)> {
        let original = termios::tcgetattr(io::stdin()).context("cannot read the terminal's settings")?;
        let mut by_key = original.clone();
        // Without ISIG, neither Ctrl-Z nor Ctrl-\ can hand the shell a terminal that is still changed.
        by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
        by_key.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(io::stdin(), OptionalActions::Flush, &by_key).context("cannot set up the terminal")?;
        control(MARK_PASTES);

        let (sender, reads) = mpsc::channel(64);
        let terminal = Self { original, reads, is_mid_line: false };
        let (on_close, closed) = oneshot::channel();
        std::thread::Builder::new().spawn(move || {
            read_keys(&sender);
            on_close.send(()).ok();
        })?;
        Ok((terminal, closed))
    }

    pub fn rows() -> usize {
        let rows = termios::tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_row.into());
        if rows == 0 { 24 } else { rows }
    }

    pub fn ring_bell() {
        control("\x07");
    }

    /// Prints lines that are already laid out.
    pub fn show(&mut self, lines: &str) {
        self.end_line();
        output::note(lines);
    }

    /// Prints a sentence, broken between words.
    pub fn say(&mut self, sentence: &str) {
        self.show(&textwrap::fill(sentence, textwrap::termwidth()));
    }

    /// Writes a line that the next prompt replaces.
    pub fn prompt(&mut self, text: &str) {
        self.erase_prompt();
        self.write(text);
    }

    pub fn erase_prompt(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            control(ERASE_LINE);
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            output::note("");
        }
    }

    /// Returns the next key that comes by itself. It may have been pressed before this call.
    pub async fn key(&mut self) -> Key {
        match self.read().await[..] {
            [key] => key,
            _ => Key::Other,
        }
    }

    pub async fn pressed(&mut self, letter: char) {
        while self.key().await != Key::Typed(letter) {}
    }

    /// Drops all that has been typed, and all that follows until the keyboard is still.
    pub async fn settle(&mut self) {
        while timeout(STILLNESS, self.read()).await.is_ok() {}
    }

    /// Asks until one of the keys is pressed on purpose. `prompts` returns the prompt at once, and then at each change.
    pub async fn choose<T: Copy>(&mut self, choices: &[Choice<T>], mut prompts: impl AsyncFnMut() -> String) -> T {
        let mut prompt = prompts().await;
        loop {
            self.settle().await;
            let key = loop {
                self.prompt(&prompt);
                tokio::select! {
                    biased;
                    changed = prompts() => prompt = changed,
                    key = self.key() => break key,
                }
            };
            let is_chosen =
                |choice: &&Choice<T>| matches!(key, Key::Typed(typed) if typed.eq_ignore_ascii_case(&choice.key));
            if let Some(choice) = choices.iter().find(is_chosen) {
                self.write(&choice.key.to_string());
                if !choice.approves || self.stays_still().await {
                    self.end_line();
                    return choice.value;
                }
            }
            self.say(&paint(FAINT, "Ignored. Press one of the keys, once and by itself."));
        }
    }

    /// Reads a line, with Backspace and Ctrl-U. Returns `None` at Escape.
    pub async fn line(&mut self, prompt: &str) -> Option<String> {
        self.prompt(prompt);
        let mut line = String::new();
        loop {
            for key in self.read().await {
                match key {
                    Key::Typed(character) | Key::Pasted(character) => {
                        line.push(character);
                        self.write(&echo(character));
                    }
                    Key::Backspace => line.pop().into_iter().for_each(erase),
                    Key::ClearLine => line.drain(..).for_each(erase),
                    Key::Enter | Key::Escape => {
                        self.end_line();
                        return (key == Key::Enter).then(|| line.trim().to_owned());
                    }
                    Key::Interrupt | Key::Other => {}
                }
            }
        }
    }

    /// Many people press Enter after a key out of habit, so one Enter is let through.
    async fn stays_still(&mut self) -> bool {
        match timeout(STILLNESS, self.key()).await {
            Ok(Key::Enter) => timeout(STILLNESS, self.key()).await.is_err(),
            other => other.is_err(),
        }
    }

    /// Never returns once the terminal has closed, which ends the command by another way.
    async fn read(&mut self) -> Vec<Key> {
        match self.reads.recv().await {
            Some(keys) => keys,
            None => std::future::pending().await,
        }
    }

    fn write(&mut self, text: &str) {
        write!(anstream::stderr(), "{text}").ok();
        self.is_mid_line = true;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.end_line();
        control(UNMARK_PASTES);
        // Flushing keeps keys that were meant for a card from reaching the shell.
        termios::tcsetattr(io::stdin(), OptionalActions::Flush, &self.original).ok();
    }
}

fn read_keys(reads: &mpsc::Sender<Vec<Key>>) {
    let mut decoder = Decoder::default();
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
        let keys = decoder.decode(&buffer[..count]);
        if keys.contains(&Key::Interrupt) || (!keys.is_empty() && reads.blocking_send(keys).is_err()) {
            return;
        }
    }
}

fn echo(character: char) -> String {
    escape::text(&character.to_string()).into_owned()
}

fn erase(character: char) {
    control(&"\x08 \x08".repeat(display_width(&echo(character))));
}

/// Writes past the stream that strips colours, which would strip these too.
fn control(sequence: &str) {
    io::stderr().write_all(sequence.as_bytes()).ok();
}
