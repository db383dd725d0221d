//! The phrases for one command. Two commands that a person would tell apart must not have the same ones.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Judge,
    invocation::{GivenFlag, Invocation},
    words::{SECRET_NAME, Word, regex},
};
use crate::content::{
    Kind,
    paths::Access,
    phrases::{quoted, shortened},
    programs::Role,
};

/// A variable's earlier value, or the working folder.
static OWN_VALUE_OR_FOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\$\(pwd\)|\$(\w+)|\$\{(\w+)\}"));
/// The path of a script that runs a project's tests, by the usual names.
static TEST_RUNNER: LazyLock<Regex> = LazyLock::new(|| regex(r"/(run[-_]?)?tests?(\.\w+)?$"));
/// How a script's name ends, and the interpreter that it is for.
const INTERPRETERS: [(&str, &str); 4] = [(".py", "python"), (".js", "node"), (".mjs", "node"), (".rb", "ruby")];

impl Judge<'_> {
    /// Returns whether the command is more than a read, apart from its paths and what it runs.
    pub(super) fn note_effects(&mut self, invocation: &Invocation<'_>, runs_code: bool) -> bool {
        let program = invocation.program;
        let own = (program.kind, program.effect.as_deref());
        let cases = invocation.cases().map(|case| (case.kind, case.effect.as_deref().or(own.1)));
        let mut found: Vec<_> = [own].into_iter().chain(cases).collect();
        let highest = found.iter().map(|(kind, _)| *kind).max().unwrap_or(Kind::Read);
        // What is merely unknown about a command must not hide what is known of it.
        found.retain(|(kind, _)| {
            *kind > Kind::Read && (highest == Kind::Unknown || [highest, Kind::Credential].contains(kind))
        });
        let mut surprise = invocation.surprise();
        if runs_code && highest < Kind::Unknown {
            surprise.get_or_insert("with code that Sayso does not read");
        }
        for (kind, template) in found {
            let template = template.unwrap_or("run {command}");
            match self.phrase(template, invocation) {
                Some(phrase) => {
                    let shows_words = template.contains("{operands}") || template.contains("{-");
                    self.note_here(kind, &phrase, &phrase, shows_words);
                }
                None => self.note_whole(kind, "", invocation),
            }
            // A phrase that lists the operands looks complete, so it must not hide a flag such as `--image`.
            if kind == Kind::Unknown && template.contains("{operands}") && hides_a_flag(template, invocation) {
                surprise.get_or_insert("");
            }
        }
        if let Some(surprise) = surprise.filter(|_| highest <= Kind::Unknown) {
            self.note_whole(Kind::Unknown, surprise, invocation);
        }
        highest > Kind::Read || surprise.is_some()
    }

    /// Notes a command with all its words, since its entry does not say which of them matter.
    fn note_whole(&mut self, kind: Kind, surprise: &str, invocation: &Invocation<'_>) {
        let name = &invocation.name;
        let program = name.split(' ').next().unwrap_or_default();
        let effect = format!("run {program} {}", self.show(invocation.words));
        self.note_here(kind, format!("run {name} {surprise}").trim_end(), effect.trim_end(), true);
    }

    /// Notes a program that no entry describes. A script in the project is the same with or without its interpreter's name.
    pub(super) fn note_unknown_program(&mut self, name: &str, args: &[Word]) {
        let is_the_projects = name.contains('/') && self.is_in_project(name);
        let interpreter = INTERPRETERS.iter().find(|(ending, _)| is_the_projects && name.ends_with(ending));
        // A test runner's words only choose the tests.
        let runs_tests = is_the_projects && TEST_RUNNER.is_match(name);
        self.note_given_paths(args.iter(), interpreter.is_none() && !runs_tests);
        if let Some((_, interpreter)) = interpreter {
            let effect = format!("run {interpreter}");
            return self.note_here(Kind::Unknown, &effect, &effect, false);
        }
        let args = if runs_tests { &[] } else { args };
        let summary = format!("run {}", quoted(name));
        let effect = format!("{summary} {}", self.show(args));
        let is_relative = name.contains('/') && !name.starts_with(['/', '~']);
        self.note_here(Kind::Unknown, &summary, effect.trim_end(), is_relative || !args.is_empty());
    }

    /// Notes the paths among the words of a program that may do anything with them. They count as read. Where the
    /// program's phrase leaves its words out, one that lies outside the project gets a phrase of its own.
    pub(super) fn note_given_paths<'w>(&mut self, words: impl Iterator<Item = &'w Word>, are_shown: bool) {
        for word in words.filter(|word| !word.is_variable) {
            let value = word.text.find('=').filter(|at| word.text.starts_with('-') && *at < word.fixed);
            let word = word.from(value.map_or(0, |at| at + 1));
            let text = &word.text;
            let is_a_path = text.starts_with(['/', '~', '.']) || (text.contains('/') && !text.starts_with('-'));
            if !is_a_path || text.contains("://") || text.contains(char::is_whitespace) {
                continue;
            }
            self.path(Access::Read, &word);
            let may_leave = text.starts_with(['/', '~']) || text.contains("..");
            if !are_shown && may_leave && !text.starts_with("/dev/") && !self.is_in_project(text) {
                let effect = format!("run a program on {}", quoted(text));
                self.note_here(Kind::Unknown, &effect, &effect, true);
            }
        }
    }

    /// `value` is `None` where the shell finds it at run time.
    pub(super) fn note_variable(&mut self, name: &str, value: Option<&Word>) {
        let summary = format!("set {}", quoted(name));
        let Some(value) = value.filter(|_| !SECRET_NAME.is_match(name)) else {
            self.content.note_vagueness();
            return self.content.note(Kind::Unknown, summary);
        };
        // `PATH=$PATH:$PWD/bin` is the same each time, since whatever else sets either variable leaves a phrase.
        let is_steady = |found: regex::Captures<'_>| {
            let used = found.get(1).or(found.get(2)).map_or("PWD", |used| used.as_str());
            used == "PWD" || (used == name && name.contains(|c: char| c.is_ascii_uppercase()))
        };
        let rest = OWN_VALUE_OR_FOLDER.replace_all(&value.text, "");
        let is_settled = !rest.contains(['$', '`', '{', '*', '?', '['])
            && value.text[value.fixed..].starts_with('$')
            && OWN_VALUE_OR_FOLDER.captures_iter(&value.text).all(is_steady);
        if value.exact().is_none() && !is_settled {
            self.content.note_vagueness();
        }
        self.note_here(Kind::Unknown, &summary, &format!("{summary}={}", quoted(&value.text)), true);
    }

    /// Says where the command runs, if that is outside the project. Within it, the folder matters only to an unknown
    /// command whose phrase `shows_words`, which may be relative paths or a folder's own tasks.
    fn note_here(&mut self, kind: Kind, summary: &str, effect: &str, shows_words: bool) {
        self.note_if_lost();
        let effect = shortened(effect.to_owned());
        for folder in &self.cwd.0 {
            let is_local = folder.as_deref().is_some_and(|folder| self.folders.is_local(folder));
            let is_left_out =
                self.folders.is_the_top(folder.as_deref()) || (is_local && !(shows_words && kind == Kind::Unknown));
            let effect = match folder {
                Some(folder) if !is_left_out => format!("{effect}, in {}", quoted(folder)),
                _ => effect.clone(),
            };
            self.content.note_as(kind, summary, effect);
        }
    }

    /// No phrase can name a working folder that is not known.
    pub(super) fn note_if_lost(&mut self) {
        let is_open = |folder: &Option<String>| !folder.as_deref().is_some_and(|folder| folder.starts_with('/'));
        if (self.is_lost || self.folders.cwd.is_some()) && self.cwd.0.iter().any(is_open) {
            self.content.note_vagueness();
        }
    }

    /// What ends the phrases of a database client's SQL: the words that may say which database it is.
    pub(super) fn database(&mut self, invocation: &Invocation<'_>) -> String {
        let values = invocation.flags.iter().filter(|flag| names_a_database(flag)).flat_map(|flag| &flag.values);
        let operands = invocation.operands.iter().zip(invocation.roles());
        let operands = operands.filter(|(_, (role, _))| *role != Some(Role::Sql)).map(|(word, _)| *word);
        // A URI or a list of settings may hold a password.
        let (hidden, shown): (Vec<_>, Vec<_>) =
            values.chain(operands).partition(|word| word.text.contains(['=', '@', '?']));
        if !hidden.is_empty() {
            self.content.note_vagueness();
        }
        match self.show(shown) {
            words if words.is_empty() => words,
            words => shortened(format!(", in {words}")),
        }
    }

    /// Fills in `{command}`, `{operands}`, and `{-n}` for the values of the flag `-n`. A part in square brackets is
    /// left out where a flag in it is not given. `None` where any other part lacks one.
    fn phrase(&mut self, template: &str, invocation: &Invocation<'_>) -> Option<String> {
        let mut phrase = String::new();
        for (at, part) in template.split(['[', ']']).enumerate() {
            let pieces = part.split(['{', '}']).enumerate();
            let fill = |(at, piece): (usize, &str)| match at % 2 {
                0 => Some(piece.to_owned()),
                _ => self.placeholder(piece, invocation),
            };
            match pieces.map(fill).collect::<Option<String>>() {
                Some(filled) => phrase.push_str(&filled),
                None if at % 2 == 1 => {}
                None => return None,
            }
        }
        Some(phrase.trim_end().to_owned()).filter(|phrase| !phrase.is_empty())
    }

    fn placeholder(&mut self, name: &str, invocation: &Invocation<'_>) -> Option<String> {
        match name {
            "command" => Some(invocation.name.clone()),
            "operands" => {
                // Without the `--`, an operand that begins with a dash would look like a flag.
                let has_double_dash = invocation.flags.iter().any(|flag| flag.name == "--");
                let looks_like_a_flag = invocation.operands.iter().any(|word| word.text.starts_with('-'));
                let mark = if has_double_dash && looks_like_a_flag { "-- " } else { "" };
                Some(format!("{mark}{}", self.show(invocation.operands.iter().copied())))
            }
            flags => {
                let is_named = |flag: &&GivenFlag<'_>| flags.split(' ').any(|name| name == flag.name);
                let given = invocation.flags.iter().filter(is_named).filter(|flag| !flag.values.is_empty());
                let values: Vec<_> = given.map(|flag| self.show(&flag.values)).collect();
                (!values.is_empty()).then(|| values.join(" and "))
            }
        }
    }

    fn show<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) -> String {
        let mut shown = Vec::new();
        for word in words {
            // A dash stands for the command's input, which no phrase shows.
            if word.exact().is_none_or(|text| matches!(text, "-" | "/dev/stdin")) {
                self.content.note_vagueness();
            }
            shown.push(quoted(&word.text));
        }
        shown.join(" ")
    }
}

fn names_a_database(flag: &GivenFlag<'_>) -> bool {
    matches!(flag.name.as_str(), "-d" | "--dbname" | "-D" | "--database")
}

/// Whether some flag is not listed, or has a value that neither a phrase shows nor a case looks at.
fn hides_a_flag(template: &str, invocation: &Invocation<'_>) -> bool {
    let is_shown = |name: &String| template.split(['{', '}', ' ']).any(|word| word == name);
    let in_cases: Vec<_> = invocation.cases().flat_map(|case| &case.flags).collect();
    let mut open = invocation.flags.iter().filter(|flag| !flag.is_listed || flag.roles.contains(&Role::Text));
    open.any(|flag| !is_shown(&flag.name) && !in_cases.contains(&&flag.name))
}
