//! Prints the demo as a dialogue or, with `--json`, as the sidecar's responses alone.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Result;

use crate::cli::display::{Fields, STRONG, json, output, paint};

const SPEAKER_WIDTH: usize = 9;
/// Lets a reader see each scene arrive.
const PAUSE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy)]
pub struct Narrator {
    pub json: bool,
    /// Someone is watching, and types the requester's answer.
    pub interactive: bool,
}

impl Narrator {
    pub fn new(json: bool) -> Self {
        Self { json, interactive: !json && output::can_ask() && io::stdout().is_terminal() }
    }

    pub fn line(self, text: &str) -> Result<()> {
        if self.json { Ok(()) } else { output::print(text) }
    }

    pub async fn scene(self, title: &str) -> Result<()> {
        if self.interactive {
            tokio::time::sleep(PAUSE).await;
        }
        self.line(&format!("\n{}", paint(STRONG, title)))
    }

    pub fn say(self, speaker: &str, text: &str) -> Result<()> {
        self.line(&Fields::new(SPEAKER_WIDTH).prose(speaker, text).render())
    }

    pub fn quote(self, lines: &str) -> Result<()> {
        self.line(&Fields::new(SPEAKER_WIDTH).exact("", lines).render())
    }

    pub fn answer(self, response: &impl prost::Name, summary: &str) -> Result<()> {
        if self.json { output::print(&json::line(response)?) } else { self.say("sayso", summary) }
    }

    /// What the reader types in the speaker's place. `None` at the end of input.
    pub async fn ask(self, speaker: &str) -> Result<Option<String>> {
        let prompt = format!("  {speaker:SPEAKER_WIDTH$}{} ", paint(STRONG, ">"));
        tokio::task::spawn_blocking(move || output::ask(&prompt)).await?
    }
}
