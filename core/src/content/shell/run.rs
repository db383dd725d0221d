//! Judges one simple command by its program's entry, and follows it into whatever it runs.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use super::{
    Input, Judge, WorkingFolders, find,
    invocation::Invocation,
    words::{Word, regex},
};
use crate::content::{
    Command, Kind,
    paths::Access,
    programs::{Pattern, Program, Role},
    sql, urls,
};

/// A program in one of these is the one that its bare name stands for.
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin"];
/// What these run may be a `cd` that moves the shell itself.
const RUN_IN_THE_SHELL: [&str; 5] = ["command", "builtin", "eval", "source", "."];
/// BSD's sed takes the word after `-i` for a suffix, and so a file's name for its script. A name that matches this
/// could then reach a file outside the working folder.
static REACHES_OUT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?s)(^|[^a-zA-Z])[rw]\s|(^|^[^a-rt-vx-z].*|[;\n].*)w(\s*(/|(?i:\.git))|.*(\.\.|(?i:/\.git)))")
});

impl Judge<'_> {
    pub(super) fn run(&mut self, words: &[Word], input: Input<'_>) {
        let Some((first, args)) = words.split_first() else { return };
        let size = words.iter().map(|word| word.text.len() + 16).sum();
        if !self.content.has_room(size) {
            return;
        }
        let (folder, name) =
            first.text.rsplit_once('/').map_or((None, &*first.text), |(folder, name)| (Some(folder), name));
        let is_the_usual_one = folder.is_none_or(|folder| SYSTEM_FOLDERS.contains(&folder));
        let program = if is_the_usual_one { name } else { &first.text }.to_owned();
        self.content.commands.push(Command { program, args: args.iter().map(|word| word.text.clone()).collect() });
        if first.exact().is_none() {
            return self.run_unknown_code("the program's name is filled in at run time");
        }
        let programs = self.programs;
        let known = programs.get(&first.text).map(|own| (own, true));
        let known = known.or_else(|| programs.get(name).map(|program| (program, is_the_usual_one)));
        let Some((program, is_certain)) = known else {
            if matches!(input, Input::Text(_)) {
                self.content.note_vagueness();
            }
            return self.note_unknown_program(if is_the_usual_one { name } else { &first.text }, args);
        };
        let mut invocation = Invocation::new(name, program, args);
        let before = self.cwd.clone();
        let has_a_phrase = self.invoke(&mut invocation, input);
        let mut after = std::mem::replace(&mut self.cwd, before);
        // `./rm` is not known to be `rm`, but it may well be as harmful.
        if !is_certain {
            self.note_unknown_program(&first.text, if has_a_phrase { &[] } else { args });
        }
        if RUN_IN_THE_SHELL.contains(&name) {
            after.join(&self.cwd);
            self.cwd = after;
        } else if folder.is_none() && invocation.program.operands.all().any(|role| role == Role::Cd) {
            // `/usr/bin/cd` is a process of its own, which moves nothing.
            self.cwd = after;
        }
    }

    /// Returns whether the command has a phrase of its own.
    fn invoke(&mut self, invocation: &mut Invocation<'_>, input: Input<'_>) -> bool {
        if invocation.only_asks_for_help() {
            return false;
        }
        let program = invocation.program;
        self.may_be_posix |= program.posix_shell;
        let roles: Vec<_> = invocation.roles().collect();
        self.check_operands(invocation, &roles);
        let mut given = Vec::new();
        for flag in &invocation.flags {
            match flag.roles {
                [Role::Exec] => given.push((Role::Exec, flag.values.iter().collect())),
                roles => given.extend(roles.iter().zip(&flag.values).map(|(role, value)| (*role, vec![value]))),
            }
        }
        let mut operands = invocation.operands.iter().copied().zip(&roles);
        while let Some((word, (role, repeats))) = operands.next() {
            let Some(role) = *role else { continue };
            let takes_the_rest = matches!(role, Role::Command | Role::RemoteCommand | Role::CommandWithInput)
                || (*repeats && matches!(role, Role::Shell | Role::RemoteShell | Role::Condition));
            let rest = operands.by_ref().take(if takes_the_rest { usize::MAX } else { 0 }).map(|(word, _)| word);
            given.push((role, [word].into_iter().chain(rest).collect::<Vec<_>>()));
        }
        // A flag such as `git -C` moves every path, wherever it stands.
        given.sort_by_key(|(role, _)| *role != Role::Folder);
        let placeholder = invocation.flags.iter().find(|flag| flag.roles == [Role::Placeholder]);
        let placeholder = placeholder.map(|flag| flag.values.first().map_or("{}", |value| &value.text));
        let earlier = program.dialect.map(|_| std::mem::take(&mut self.content.effects));
        let mut is_safe = true;
        for (role, words) in &given {
            is_safe &= self.take(*role, words, invocation, placeholder, input);
        }
        let has = |wanted: fn(Role) -> bool| given.iter().any(|(role, _)| wanted(*role));
        let runs_its_input = !has(is_something_to_run) && !invocation.has_any_of(&program.stdin_unless);
        if let Some(role) = program.stdin.filter(|_| runs_its_input) {
            self.run_input(role, program, input);
        }
        if let Some(earlier) = earlier {
            let changes = self.content.effects.values().any(|kind| *kind > Kind::Read);
            let database = if changes { self.database(invocation) } else { String::new() };
            self.content.qualify_since(earlier, &database);
        }
        if program.operands.all().any(|role| role == Role::Cd) && !has(|role| role == Role::Cd) {
            self.enter(&Word::literal("~"));
        }
        let has_a_path =
            roles.iter().any(|(role, _)| matches!(role, Some(Role::Read | Role::Search | Role::SearchAll)));
        if !has_a_path && (program.reads_cwd || invocation.cases().any(|case| case.reads_cwd)) {
            let access = match invocation.operand_roles().repeated {
                Some(Role::Search) => Access::Search,
                Some(Role::SearchAll) => Access::SearchAll,
                _ => Access::Read,
            };
            self.path(access, &Word::literal("."));
        }
        let runs_code = has(|role| matches!(role, Role::Code | Role::CodeFile));
        // Only code, and a program that takes any words at all, are taken to work on local paths. A client's may be remote.
        let takes_any =
            (program.any_flags && program.kind == Kind::Unknown) || invocation.cases().any(|case| case.any_flags);
        if runs_code || takes_any {
            let with_a_role = given.iter().filter(|(role, _)| *role != Role::Text).flat_map(|(_, words)| words);
            let with_a_role: HashSet<_> = with_a_role.map(|word| word.text.as_str()).collect();
            let are_shown = program.effect.as_deref().is_some_and(|effect| effect.contains("{operands}"));
            self.note_given_paths(
                invocation.words.iter().filter(|word| !with_a_role.contains(word.text.as_str())),
                are_shown,
            );
        }
        if !is_safe {
            invocation.note_surprise(|| "with words that Sayso cannot vouch for".into());
        }
        self.note_effects(invocation, runs_code)
    }

    /// Notes operands that have no role, or whose number decides which role they have.
    fn check_operands(&self, invocation: &mut Invocation<'_>, roles: &[(Option<Role>, bool)]) {
        let operands = invocation.operand_roles();
        let is_passed_on = |(role, _): &(Option<Role>, bool)| role.is_some_and(Role::ends_flags);
        let own = roles.iter().position(is_passed_on).unwrap_or(roles.len());
        if roles[..own].iter().any(|(role, _)| role.is_none()) {
            invocation.note_surprise(|| "with operands that Sayso does not know".into());
        }
        let shifts = |(word, (role, repeats)): (&&Word, &(Option<Role>, bool))| {
            word.may_be_many() && !repeats && (*role != operands.repeated || !operands.last.is_empty())
        };
        if invocation.operands.iter().zip(&roles[..own]).any(shifts) || invocation.is_undecided() {
            invocation.note_variable_word();
        }
    }

    /// Acts on words in one role. False where they are not known to be safe in it.
    fn take(
        &mut self,
        role: Role,
        words: &[&Word],
        invocation: &Invocation<'_>,
        placeholder: Option<&str>,
        input: Input<'_>,
    ) -> bool {
        let Some(&word) = words.first() else { return false };
        let program = invocation.program;
        let owned = || words.iter().map(|word| (*word).clone()).collect::<Vec<_>>();
        match role {
            Role::Text | Role::Pattern => {}
            Role::Placeholder => return word.exact().is_some_and(|text| !text.is_empty()),
            Role::Read | Role::Search | Role::SearchAll | Role::PatternFile | Role::Location if word.text == "-" => {}
            Role::Read | Role::PatternFile => self.path(Access::Read, word),
            Role::Search => self.path(Access::Search, word),
            Role::SearchAll => self.path(Access::SearchAll, word),
            Role::Write => self.path(Access::Write, word),
            Role::WriteOrScript => {
                self.path(Access::Write, word);
                return !REACHES_OUT.is_match(&word.text) || is_a_safe_script(word, program);
            }
            Role::Delete => self.path(Access::Delete, word),
            Role::DeleteFound => self.delete_found(word, invocation),
            Role::Folder | Role::Cd => self.enter(word),
            Role::Address => self.connect(word, Kind::Confirm),
            Role::Server => self.connect(word, Kind::Unknown),
            Role::Location if may_name_a_host(word) => self.connect(word, Kind::Unknown),
            Role::Location => {
                self.path(Access::Read, word);
                // A wildcard could match a file whose name holds a colon.
                return !word.is_pattern || word.text[..word.fixed].contains('/');
            }
            Role::Script => return is_a_safe_script(word, program),
            Role::Condition => return is_a_safe_condition(words),
            Role::CodeFile | Role::ShellFile if matches!(word.text.as_str(), "-" | "/dev/stdin") => {
                let input = if word.exact().is_some() { input } else { Input::Unknown };
                self.run_input(if role == Role::CodeFile { Role::Code } else { Role::Shell }, program, input);
                return role == Role::CodeFile;
            }
            Role::CodeFile | Role::ShellFile | Role::Code if word.is_variable && word.fixed == 0 => {
                self.run_unknown_code("the code that it runs is filled in at run time");
            }
            Role::CodeFile | Role::ShellFile => {
                self.path(Access::Read, word);
                return role == Role::CodeFile && word.exact().is_some_and(|path| self.is_in_project(path));
            }
            Role::Code => {}
            Role::Sql => match (word.exact(), program.dialect) {
                (Some(text), Some(dialect)) => self.run_sql(text, dialect),
                _ => self.content.note_opaque("its SQL is filled in at run time"),
            },
            Role::Shell => self.run_shell(words),
            Role::RemoteShell => self.remotely(|judge| judge.run_remote_shell(words, input)),
            Role::Command => self.nested(|judge| judge.run(&owned(), input)),
            Role::RemoteCommand => self.remotely(|judge| judge.nested(|judge| judge.run(&owned(), input))),
            Role::CommandWithInput => {
                let mut command = filled_in(&owned(), placeholder.unwrap_or_default(), "");
                // A later flag can turn the placeholder off, and the input then goes at the end after all.
                command.push(Word { splits: true, ..Word::variable("$input", 0) });
                self.nested(|judge| judge.run(&command, Input::Unknown));
            }
            Role::Exec => {
                let owned = owned();
                let Some((end, command)) = owned.split_last() else { return false };
                // What find puts in begins with a folder that it was given, and so never with a dash.
                let mut command = filled_in(command, "{}", "./");
                command.last_mut().into_iter().for_each(|last| last.is_pattern |= end.text == "+");
                self.nested(|judge| judge.run(&command, Input::Unknown));
                return matches!(end.exact(), Some(";" | "+"));
            }
            Role::Variable => self.set_shell_variable(&word.text, None),
            Role::Assignment => match word.text[..word.fixed].split_once('=') {
                Some((name, _)) => self.set_environment_variable(name, &word.from(name.len() + 1)),
                None => return false,
            },
        }
        true
    }

    /// Searching the whole project for one kind of file deletes only a part of it.
    fn delete_found(&mut self, folder: &Word, invocation: &Invocation<'_>) {
        let is_the_project = |cwd: &Option<String>| {
            folder
                .exact()
                .is_some_and(|text| self.folders.is_the_top(Some(&self.folders.resolve(cwd.as_deref(), text))))
        };
        match find::deleted_name(invocation).filter(|_| self.cwd.0.iter().all(is_the_project)) {
            Some(name) => self.path(Access::Delete, &Word { text: format!("{}/{}", folder.text, name.text), ..name }),
            None => self.path(Access::Delete, folder),
        }
    }

    fn enter(&mut self, word: &Word) {
        let target = word.exact().filter(|text| *text != "-" && text.len() < 1024);
        for from in self.cwd.0.iter().filter(|_| target.is_some()) {
            self.folders.note_process_link(self.content, from.as_deref(), word.as_path());
        }
        let enter = |from: &Option<String>| {
            let folder = self.folders.resolve(from.as_deref(), target?);
            Some(folder).filter(|folder| folder.len() < 4096 && !folder.starts_with('~'))
        };
        let mut entered = WorkingFolders(Vec::new());
        entered.join(&WorkingFolders(self.cwd.0.iter().map(enter).collect()));
        self.is_lost |= entered.0.contains(&None);
        self.cwd = entered;
    }

    fn connect(&mut self, word: &Word, kind: Kind) {
        self.has_downloaded = true;
        let start = &word.text[..word.fixed];
        let host_is_fixed = start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
        if word.exact().is_some() || (host_is_fixed && !word.splits) {
            urls::note_address(self.content, start, kind);
        } else {
            self.content.note_opaque("an address is filled in at run time");
        }
    }

    /// Paths on another machine, or in a container, start in a folder that is not known, and are in no project.
    fn remotely(&mut self, judge: impl FnOnce(&mut Judge<'_>)) {
        let folders = Default::default();
        let earlier = std::mem::take(&mut self.content.effects);
        let mut remote = Judge::new(self.content, &folders, self.programs);
        remote.depth = self.depth;
        std::mem::swap(&mut remote.budget, &mut self.budget);
        judge(&mut remote);
        std::mem::swap(&mut remote.budget, &mut self.budget);
        self.content.qualify_since(earlier, ", remotely");
    }

    /// One plain command is given the input, as in `ssh host bash <<EOF`.
    fn run_remote_shell(&mut self, words: &[&Word], input: Input<'_>) {
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" _./-".contains(&byte));
        if matches!(input, Input::Text(_)) && words.iter().all(|word| word.exact().is_some_and(is_plain)) {
            let command: Vec<_> =
                words.iter().flat_map(|word| word.text.split_whitespace()).map(Word::literal).collect();
            self.nested(|judge| judge.run(&command, input));
        } else {
            self.run_shell(words);
        }
    }

    /// Runs words as one script, joined by spaces, as `eval` and `ssh` do.
    fn run_shell(&mut self, words: &[&Word]) {
        if words.iter().any(|word| word.exact().is_none()) {
            self.run_unknown_code("the commands that it runs are filled in at run time");
        }
        self.script(&words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "));
    }

    fn run_sql(&mut self, text: &str, dialect: sql::Dialect) {
        // Database clients act on a backslash themselves, before the server sees anything.
        if text.contains('\\') {
            self.content.note_opaque("its SQL holds a backslash, which the client may act on");
        }
        match self.budget.charge(text.len(), 0) {
            Ok(()) => sql::judge(self.content, text, dialect),
            Err(why) => self.content.note_opaque(why),
        }
    }

    /// The program runs its standard input, in this role.
    fn run_input(&mut self, role: Role, program: &Program, input: Input<'_>) {
        match (role, input, program.dialect) {
            (Role::RemoteShell, ..) => self.remotely(|judge| judge.run_input(Role::Shell, program, input)),
            (Role::Shell, Input::Text(text), _) => {
                // A command that reads its input takes a part of the next lines, and the shell runs what is left.
                if text.trim_end().contains('\n') {
                    self.content.note(Kind::Unknown, "run a script from its input".into());
                    self.content.note_vagueness();
                }
                self.script(text);
            }
            (Role::Sql, Input::Text(text), Some(dialect)) => self.run_sql(text, dialect),
            (Role::Code, Input::Text(_) | Input::File, _) => {}
            _ => self.run_unknown_code("it runs whatever its input holds"),
        }
    }

    pub(super) fn run_unknown_code(&mut self, why: &str) {
        self.content.note_opaque(why);
        if self.has_downloaded {
            self.content.note(Kind::Destructive, "run downloaded code".into());
        }
    }
}

fn is_something_to_run(role: Role) -> bool {
    matches!(
        role,
        Role::Code | Role::CodeFile | Role::Shell | Role::ShellFile | Role::RemoteShell | Role::Sql | Role::Script
    )
}

/// A colon before any slash ends a host's name, and run time can put one there unless a slash comes first.
fn may_name_a_host(word: &Word) -> bool {
    let first_part = word.text.split('/').next().unwrap_or_default();
    let is_open = first_part.len() >= word.fixed && first_part != "~" && (word.is_variable || word.text.contains('{'));
    first_part.contains(':') || (is_open && word.exact().is_none())
}

fn is_a_safe_script(word: &Word, program: &Program) -> bool {
    let Some(text) = word.exact() else { return false };
    let matches =
        |pattern: &Option<Pattern>, absent| pattern.as_ref().map_or(Some(absent), |pattern| pattern.matches(text));
    matches(&program.script, true) == Some(true) && matches(&program.script_unless, false) == Some(false)
}

/// The only harm that `test` can do is to run the subscript in a name that follows `-v` or `-R`.
fn is_a_safe_condition(words: &[&Word]) -> bool {
    let may_run = |pair: &[&Word]| pair[0].exact().is_none() && pair[1].exact().is_none_or(|name| name.contains('['));
    !words.iter().any(|word| word.may_be_many() || matches!(word.exact(), Some("-v" | "-R")))
        && !words.windows(2).any(may_run)
}

/// The words, where those that hold `placeholder` are filled in at run time with text that begins like `start`.
fn filled_in(words: &[Word], placeholder: &str, start: &str) -> Vec<Word> {
    let fill = |word: &Word| match word.text.find(placeholder).filter(|_| !placeholder.is_empty()) {
        Some(0) if word.fixed > 0 => Word {
            is_pattern: word.is_pattern,
            splits: word.splits,
            ..Word::variable(&format!("{start}{}", word.text), start.len())
        },
        Some(at) => Word { fixed: word.fixed.min(at), is_variable: true, ..word.clone() },
        None => word.clone(),
    };
    words.iter().map(fill).collect()
}
