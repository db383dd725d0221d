//! A command that a test reads from, and types to, while it runs.

use std::fs::File;
use std::io::{Read, Write, pipe};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::fs::{Mode, OFlags, open};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{wait_for, wait_until};

/// Killed when dropped.
pub struct Running {
    pub process: Child,
    keyboard: Option<File>,
    printed: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Running {
    /// With stdout and stderr on one pipe.
    pub fn piped(mut command: Command) -> Self {
        let (screen, output) = pipe().unwrap();
        command.stdout(output.try_clone().unwrap()).stderr(output);
        Self::start(command, screen, None)
    }

    /// With all three streams on a pseudo-terminal.
    pub fn on_terminal(mut command: Command) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&master, FdFlags::CLOEXEC).unwrap();
        grantpt(&master).unwrap();
        unlockpt(&master).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = open(ptsname(&master, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
        command.stdin(terminal.try_clone().unwrap()).stdout(terminal.try_clone().unwrap()).stderr(terminal);
        command.env("NO_COLOR", "1");
        let master = File::from(master);
        Self::start(command, master.try_clone().unwrap(), Some(master))
    }

    fn start(mut command: Command, mut screen: impl Read + Send + 'static, keyboard: Option<File>) -> Self {
        let printed = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&printed);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { process: command.spawn().unwrap(), keyboard, printed, reader }
    }

    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.printed.lock().unwrap()).replace("\r\n", "\n")
    }

    #[track_caller]
    pub fn shows(&self, part: &str) -> &Self {
        wait_until(part, || self.reader.is_finished() || self.printed().contains(part));
        assert!(self.printed().contains(part), "no {part:?} in: {}", self.printed());
        self
    }

    pub fn types(&self, keys: &str) -> &Self {
        self.keyboard.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for the exit. Returns its code and all that was printed.
    pub fn finish(mut self) -> (i32, String) {
        let status = wait_for("the command to exit", || self.process.try_wait().unwrap());
        wait_until("the end of its output", || self.reader.is_finished());
        (status.code().unwrap(), self.printed())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
