//! What is known of programs. It is data: the files in `core/programs/`, and a policy's own `programs`.

mod entry;
mod program;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

pub use self::entry::Entry;
use self::program::Inheritance;
pub(super) use self::program::{Case, Flag, Operands, Pattern, Program, Role};
use super::{Content, paths::Folders, shell::Judge};
use crate::{call::Labels, policy::yaml};

macro_rules! files {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../programs/", $name, ".yaml")))),+] };
}

const FILES: [(&str, &str); 9] =
    files!("shell", "files", "text", "system", "git", "development", "network", "clusters", "clouds");

#[expect(clippy::expect_used, reason = "the files are constants, and the tests load them")]
static BUILT_IN: LazyLock<Programs> = LazyLock::new(|| built_in().expect("the built-in programs are valid"));

/// A policy's own programs, which go before the built-in ones of the same name.
#[derive(Default)]
pub struct Programs(HashMap<String, Arc<Program>>);

fn parse(text: &str) -> Result<BTreeMap<String, Entry>, String> {
    yaml::parse(text, "it needs a program").map_err(|mistake| format!("{}: {}", mistake.line, mistake.problem))
}

fn built_in() -> Result<Programs, String> {
    let mut programs = Programs::default();
    for (file, text) in FILES {
        for (names, entry) in parse(text).map_err(|problem| format!("{file}: {problem}"))? {
            programs.add(&names, &entry).map_err(|problem| format!("{file}: {names}: {problem}"))?;
        }
    }
    Ok(programs)
}

impl Programs {
    /// Reads the built-in ones now, so that no check has to wait for that.
    pub fn prepare() {
        LazyLock::force(&BUILT_IN);
    }

    /// `names` has spaces between them.
    pub fn add(&mut self, names: &str, entry: &Entry) -> Result<(), String> {
        let program = Arc::new(Program::new(entry, &Inheritance::default())?);
        for name in names.split_whitespace() {
            if self.0.insert(name.to_owned(), program.clone()).is_some() {
                return Err(format!("the program `{name}` is listed twice"));
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Option<&Program> {
        self.0.get(name).or_else(|| BUILT_IN.0.get(name)).map(Arc::as_ref)
    }

    /// Says of each of an entry's examples that is not what it is listed as, what it is instead.
    pub fn wrong_examples(&self, entry: &Entry) -> Vec<String> {
        let mut wrong: Vec<_> = entry.commands.values().flat_map(|command| self.wrong_examples(command)).collect();
        for (expected, lines) in &entry.examples {
            for line in lines {
                let Content { kind, cause, .. } = self.judge_example(line);
                if kind != *expected {
                    let because = if cause.is_empty() { cause } else { format!(": {cause}") };
                    wrong.push(format!("the example `{line}` is listed as {expected}, and is {kind}{because}"));
                }
            }
        }
        wrong
    }

    /// Examples run in the project `/home/you/app`.
    pub fn judge_example(&self, line: &str) -> Content {
        let labels = [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];
        let labels: Labels = labels.into_iter().map(|(name, path)| (name.to_owned(), path.to_owned())).collect();
        let mut content = Content::default();
        Judge::new(&mut content, &Folders::new(&labels), self).script(line);
        content.tie_to(&[line]);
        content
    }
}

/// The command lines in all the built-in entries' examples.
#[cfg(test)]
pub(super) fn examples() -> Vec<String> {
    let mut entries: Vec<_> = FILES.iter().flat_map(|(_, text)| parse(text).unwrap().into_values()).collect();
    let mut lines = Vec::new();
    while let Some(entry) = entries.pop() {
        lines.extend(entry.examples.into_values().flatten());
        entries.extend(entry.commands.into_values());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::content::Kind;

    fn kinds_shown(entry: &Entry) -> Vec<Kind> {
        entry.examples.keys().copied().chain(entry.commands.values().flat_map(kinds_shown)).collect()
    }

    fn can_be_a_read(entry: &Entry) -> bool {
        entry.is == Some(Kind::Read) || entry.commands.values().any(can_be_a_read)
    }

    #[test]
    fn every_example_is_what_it_is_listed_as() {
        built_in().unwrap();
        let entries = FILES.iter().flat_map(|(_, text)| parse(text).unwrap().into_values());
        let wrong: Vec<_> = entries.flat_map(|entry| Programs::default().wrong_examples(&entry)).collect();
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn a_wrong_example_is_found_in_a_subcommand_too() {
        let entry = serde_saphyr::from_str("commands: {a: {examples: {read: [ls, rm -r /]}}}").unwrap();
        assert_eq!(Programs::default().wrong_examples(&entry).len(), 1);
    }

    #[test]
    fn every_program_has_examples_and_one_that_is_no_read() {
        for (names, entry) in FILES.iter().flat_map(|(_, text)| parse(text).unwrap()) {
            let shown = kinds_shown(&entry);
            assert!(shown.iter().any(|kind| *kind != Kind::Read), "{names}");
            assert!(!can_be_a_read(&entry) || shown.len() > 1, "{names}");
        }
    }
}
