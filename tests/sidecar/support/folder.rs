//! A temporary folder, for the commands that work offline.

use std::fs;

use super::{run, sayso};

pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.0.path().join(name), text).unwrap());
        folder
    }

    /// The command's words are split at spaces.
    pub fn run(&self, command: &str) -> (i32, String) {
        run(sayso().args(command.split(' ')).current_dir(&self.0))
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[track_caller]
pub fn json_of((_, text): (i32, String)) -> serde_json::Value {
    serde_json::from_str(&text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}
