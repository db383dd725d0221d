//! What a bash command line does. `parse` makes a tree of it, `walk` finds every command in the tree, `words` works
//! out their arguments, and `run` judges each by what `programs` knows. `effects` puts that into phrases.

mod effects;
mod find;
mod invocation;
mod parse;
mod run;
#[cfg(test)]
mod tests;
mod variables;
mod walk;
mod words;

use self::{parse::Budget, words::Word};
use super::{
    Content, LONGEST, Programs,
    paths::{Access, Folders},
};

/// How deeply commands may run other commands, through substitutions, `sh -c`, `xargs` and the like.
const MOST_DEPTH: usize = 12;
/// With more possible working folders than this, the folder counts as unknown.
const MOST_FOLDERS: usize = 4;
/// A plain POSIX shell accepts these, and takes them for something else. A continued line could hide any of them.
const BASH_ONLY: [&str; 6] = ["&>", "[[", "$'", "$[", "((", "\\\n"];

pub struct Judge<'a> {
    content: &'a mut Content,
    folders: &'a Folders,
    programs: &'a Programs,
    budget: Budget,
    depth: usize,
    cwd: WorkingFolders,
    /// An earlier command has fetched something from a server.
    has_downloaded: bool,
    /// Some script in the call may be run by a plain POSIX shell.
    may_be_posix: bool,
    /// Some `cd` has led to a folder that is not known.
    is_lost: bool,
    /// The variables of the `for` loops around this command.
    loop_variables: Vec<String>,
}

/// Where a command may be running, since a `cd` before it may have failed. `None` is a folder that is not known.
#[derive(Clone, PartialEq, Eq)]
struct WorkingFolders(Vec<Option<String>>);

impl WorkingFolders {
    fn unknown() -> Self {
        Self(vec![None])
    }

    fn join(&mut self, other: &Self) {
        for folder in &other.0 {
            if !self.0.contains(folder) {
                self.0.push(folder.clone());
            }
        }
        if self.0.len() > MOST_FOLDERS {
            self.0.truncate(MOST_FOLDERS - 1);
            self.join(&Self::unknown());
        }
    }
}

/// What a command reads from its standard input.
#[derive(Clone, Copy)]
enum Input<'a> {
    /// A here-document or here-string that holds no expansion.
    Text(&'a str),
    File,
    /// A pipe, or whatever the call is given.
    Unknown,
}

impl<'a> Judge<'a> {
    pub fn new(content: &'a mut Content, folders: &'a Folders, programs: &'a Programs) -> Self {
        let cwd = WorkingFolders(vec![folders.cwd.clone()]);
        Self {
            content,
            folders,
            programs,
            budget: Budget::default(),
            depth: 0,
            cwd,
            has_downloaded: false,
            may_be_posix: false,
            is_lost: false,
            loop_variables: Vec::new(),
        }
    }

    /// Scripts that run in turn, in one shell or each in its own.
    pub fn scripts(&mut self, texts: &[&str]) {
        if texts.is_empty() || texts.iter().map(|text| text.len()).sum::<usize>() > LONGEST {
            return self.content.note_opaque("there is no command, or it is over 128 KiB long");
        }
        for text in texts {
            let before = self.cwd.clone();
            self.script(text);
            self.cwd.join(&before);
        }
    }

    pub fn script(&mut self, text: &str) {
        if self.may_be_posix && BASH_ONLY.iter().any(|syntax| text.contains(syntax)) {
            self.content.note_opaque("it gives bash's own syntax to a shell that may read it otherwise");
        }
        self.nested(|judge| match parse::program(text, &mut judge.budget) {
            Ok(program) => program.complete_commands.iter().for_each(|list| judge.list(list)),
            Err(why) => judge.content.note_opaque(why),
        });
    }

    /// One command, already split into words.
    pub fn words<'w>(&mut self, words: impl Iterator<Item = &'w str>) {
        let words: Vec<_> = words.map(Word::literal).collect();
        let length: usize = words.iter().map(|word| word.text.len()).sum();
        if words.is_empty() || length > LONGEST || words.iter().any(|word| word.text.contains('\0')) {
            return self.content.note_opaque("the command is empty, is over 128 KiB long, or holds a NUL");
        }
        self.run(&words, Input::Unknown);
    }

    /// The arguments of one command, on a line. The tool may give the line to a shell or only split it, so anything
    /// that a shell would do with it counts, and makes it opaque.
    pub fn line(&mut self, program: Option<&str>, line: &str) {
        let text = program.map_or_else(|| line.to_owned(), |program| format!("{program} {line}"));
        if !parse::is_only_words(&text, &mut self.budget) {
            self.content.note_opaque("the arguments are more than plain words");
        }
        self.script(&text);
    }

    /// Judges commands that another command runs.
    fn nested(&mut self, judge: impl FnOnce(&mut Self)) {
        if self.depth >= MOST_DEPTH {
            return self.content.note_opaque(format_args!("its commands nest over {MOST_DEPTH} deep"));
        }
        if !self.content.is_full() {
            self.depth += 1;
            judge(self);
            self.depth -= 1;
        }
    }

    /// Judges commands that run in a process of their own, whose working folder goes with it.
    fn apart(&mut self, judge: impl FnOnce(&mut Self)) {
        let cwd = self.cwd.clone();
        judge(self);
        self.cwd = cwd;
    }

    /// Whether a path is in the project, wherever the command may be running.
    fn is_in_project(&self, path: &str) -> bool {
        self.cwd.0.iter().all(|cwd| self.folders.is_local(&self.folders.resolve(cwd.as_deref(), path)))
    }

    fn path(&mut self, access: Access, word: &Word) {
        for cwd in &self.cwd.0 {
            self.folders.note(self.content, access, cwd.as_deref(), word.as_path());
        }
        if !access.only_reads() && !word.text.starts_with(['/', '~']) {
            self.note_if_lost();
        }
    }
}
