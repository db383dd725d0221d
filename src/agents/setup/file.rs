//! A change to one file, which is shown before it is made.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct Change {
    pub path: PathBuf,
    /// `None` where there is no file.
    pub(super) before: Option<String>,
    pub(super) after: Option<String>,
    /// What is added and removed. Settings hold keys, so these are Sayso's own entries and never the lines around them.
    pub summary: Vec<String>,
}

impl Change {
    pub(super) fn read(path: PathBuf) -> Result<Self> {
        let before = content(&path)?;
        Ok(Self { path, after: before.clone(), before, summary: Vec::new() })
    }

    pub fn new_file(path: PathBuf, text: String, what: &str) -> Self {
        Self { path, before: None, after: Some(text), summary: vec![format!("+ {what}")] }
    }

    pub(super) fn is_needed(&self) -> bool {
        self.before != self.after
    }

    /// Replaces the file in one step. It keeps its permissions, and a link stays a link.
    pub fn make(&self) -> Result<()> {
        let shown = self.path.display();
        ensure!(content(&self.path)? == self.before, "{shown} has changed meanwhile; run this command again");
        let write = || -> Result<()> {
            let Some(text) = &self.after else { return Ok(fs::remove_file(&self.path)?) };
            let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
            let folder = target.parent().context("it has no folder")?;
            fs::create_dir_all(folder)?;
            let mut draft = NamedTempFile::new_in(folder)?;
            draft.write_all(text.as_bytes())?;
            if let Ok(old) = target.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.as_file().sync_all()?;
            draft.persist(target)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {shown}"))
    }
}

fn content(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            ensure!(!path.is_symlink(), "{} is a link to nothing; mend it or remove it", path.display());
            Ok(None)
        }
        read => read.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
