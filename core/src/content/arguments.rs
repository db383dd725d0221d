//! Which of a tool's arguments say what a call to it does.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Content, Dialect, Kind, Programs, ResolvedPaths,
    paths::{Access, Folders, Written},
    shell::Judge,
    sql, urls,
};
use crate::call::{Json, Labels, Level};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ContentArguments {
    pub shell: Option<String>,
    pub argv: Option<Argv>,
    pub sql: Option<Sql>,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    pub urls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Argv {
    /// Holds a list of words, or a line to split.
    pub argument: String,
    /// The program that is given them. Without it, the first word is the program.
    #[serde(default)]
    pub program: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// Holds the statements.
    pub argument: String,
    /// The database's.
    pub dialect: Dialect,
}

impl ContentArguments {
    /// The arguments that it names.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let programs = self.shell.iter().chain(self.argv.as_ref().map(|argv| &argv.argument));
        programs
            .chain(self.sql.as_ref().map(|sql| &sql.argument))
            .chain(&self.reads)
            .chain(&self.writes)
            .chain(&self.urls)
    }

    /// `None` where it names no argument.
    pub fn if_any(self) -> Option<Arc<Self>> {
        let names_any = self.names().next().is_some();
        names_any.then(|| Arc::new(self))
    }

    /// Whether the content decides the level. Paths and URLs alone leave it to the entry.
    pub fn takes_a_program(&self) -> bool {
        self.shell.is_some() || self.argv.is_some() || self.sql.is_some()
    }

    pub fn level(&self, content: &Content, listed: Level) -> Level {
        match self.takes_a_program() {
            true => content.level(listed),
            false if content.opaque || content.credential => listed.max(Level::Confirm),
            false => listed,
        }
    }

    /// `resolved` is what the host has found the call's paths to lead to.
    pub fn read(
        &self,
        args: &Json<'_>,
        labels: &Labels,
        resolved: Option<&ResolvedPaths>,
        programs: &Programs,
    ) -> Content {
        let folders = Folders::new(labels);
        let mut content = Content::default();
        let mut judged = vec![folders.cwd.as_deref().unwrap_or_default()];
        if let Some(name) = &self.shell {
            let scripts = texts(&mut content, args, name);
            Judge::new(&mut content, &folders, programs).scripts(&scripts);
            judged.extend(scripts);
        }
        if let Some(Argv { argument, program }) = &self.argv {
            match member(args, argument) {
                Some(Json::String(line)) => {
                    Judge::new(&mut content, &folders, programs).line(program.as_deref(), line);
                    judged.push(line);
                }
                _ => {
                    let words = texts(&mut content, args, argument);
                    judged.extend(&words);
                    let words = program.as_deref().into_iter().chain(words);
                    Judge::new(&mut content, &folders, programs).words(words);
                }
            }
        }
        if let Some(Sql { argument, dialect }) = &self.sql
            && let Some(query) = text(&mut content, args, argument)
        {
            sql::judge(&mut content, query, *dialect);
            judged.push(query);
        }
        for (names, access) in [(&self.reads, Access::Read), (&self.writes, Access::Write)] {
            for name in names {
                for path in texts(&mut content, args, name) {
                    note_path(&mut content, &folders, access, path);
                }
            }
        }
        for name in &self.urls {
            for url in texts(&mut content, args, name) {
                urls::note_url(&mut content, url, Kind::Confirm);
            }
        }
        for found in resolved.iter().flat_map(|resolved| &resolved.paths) {
            folders.note(&mut content, found.access, None, Written::Exact(&found.path));
        }
        if resolved.is_some_and(|resolved| resolved.incomplete) {
            content.note_opaque("its paths lead to too many files to list");
        }
        content.tie_to(&judged);
        content
    }
}

fn note_path(content: &mut Content, folders: &Folders, access: Access, path: &str) {
    // Some tools would stop at the NUL, and others open a URL.
    if path.contains('\0') || path.contains("://") {
        content.note_opaque("a path holds a NUL or is a URL");
    }
    let path = path.strip_prefix("file://").unwrap_or(path);
    folders.note(content, access, folders.cwd.as_deref(), Written::Exact(path));
    // Some tools expand wildcards themselves.
    if path.contains('*') {
        folders.list(content, access, folders.cwd.as_deref(), Written::Pattern(path));
    }
}

fn member<'a>(args: &'a Json<'a>, name: &str) -> Option<&'a Json<'a>> {
    let Json::Object(members) = args else { return None };
    members.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
}

fn as_text<'a>(value: &'a Json<'a>) -> Option<&'a str> {
    if let Json::String(text) = value { Some(text) } else { None }
}

fn text<'a>(content: &mut Content, args: &'a Json<'a>, name: &str) -> Option<&'a str> {
    let text = member(args, name).and_then(as_text);
    if text.is_none() {
        content.note_opaque(format_args!("the argument `{name}` is missing, or is not text"));
    }
    text
}

/// One text, or a list of them.
fn texts<'a>(content: &mut Content, args: &'a Json<'a>, name: &str) -> Vec<&'a str> {
    /// Nobody could read the card of a call with more.
    const MOST: usize = 4096;
    let items = match member(args, name) {
        Some(Json::Array(items)) => &items[..],
        Some(one) => std::slice::from_ref(one),
        None => &[Json::Null],
    };
    let texts: Vec<_> = items.iter().take(MOST).filter_map(as_text).collect();
    if texts.len() < items.len() {
        content.note_opaque(format_args!("the argument `{name}` is missing, or is not text or a list of up to {MOST}"));
    }
    texts
}
