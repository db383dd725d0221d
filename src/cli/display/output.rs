//! The standard streams. Unlike `println!`, nothing here panics when a reader has gone.

use std::io::{self, BufRead, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};

use crate::client::escape;

/// Prints a line at once. A closed stdout is no error, so the exit status stays the answer's.
pub fn print(line: &str) -> Result<()> {
    print_if_read(line).map(drop)
}

pub fn print_json(value: &serde_json::Value) -> Result<()> {
    print(&escape::text(&value.to_string()))
}

/// Like [`print`], but false once stdout is closed, so that a stream can stop.
pub fn print_if_read(line: &str) -> Result<bool> {
    let mut stdout = anstream::stdout().lock();
    match writeln!(stdout, "{line}").and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(error).context("cannot write to stdout"),
    }
}

/// Prints a line to stderr. If that fails there is nowhere left to say so.
pub fn note(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Asks on stderr and reads one line. `None` at the end of input.
pub fn ask(prompt: &str) -> Result<Option<String>> {
    write!(anstream::stderr(), "{prompt}").context("cannot write to the terminal")?;
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line).context("cannot read the answer")?;
    if !line.ends_with(b"\n") {
        note("");
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&line).trim().to_owned()))
}

/// Whether someone is there to see a question and answer it.
pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}
