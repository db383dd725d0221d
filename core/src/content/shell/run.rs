//! Judges one simple command by its program's entry, and follows it into whatever it runs.

use super::{Input, Judge, WorkingFolders, invocation::Invocation, words::Word};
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
        if !known.is_some_and(|(_, is_certain)| is_certain) {
            self.content.note(Kind::Unknown, format!("run {}", first.text));
        }
        // `./rm` is not known to be `rm`, but it may well be as harmful.
        if let Some((program, _)) = known {
            let mut invocation = Invocation::new(name, program, args);
            let before = self.cwd.clone();
            let moves = invocation.program.operands.all().any(|role| role == Role::Cd);
            self.invoke(&mut invocation, input);
            if RUN_IN_THE_SHELL.contains(&name) {
                self.cwd.join(&before);
            } else if !moves {
                self.cwd = before;
            }
        }
    }

    fn invoke(&mut self, invocation: &mut Invocation<'_>, input: Input<'_>) {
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
                || (*repeats && matches!(role, Role::Shell | Role::RemoteShell));
            let rest = operands.by_ref().take(if takes_the_rest { usize::MAX } else { 0 }).map(|(word, _)| word);
            given.push((role, [word].into_iter().chain(rest).collect::<Vec<_>>()));
        }
        // A flag such as `git -C` moves every path, wherever it stands.
        given.sort_by_key(|(role, _)| *role != Role::Folder);
        let placeholder = invocation.flags.iter().find(|flag| flag.roles == [Role::Placeholder]);
        let placeholder = placeholder.map(|flag| flag.values.first().map_or("{}", |value| &value.text));
        let mut surprise = invocation.surprise.clone();
        for (role, words) in &given {
            if !self.take(*role, words, program, placeholder, input) {
                surprise.get_or_insert_with(|| "with words that Sayso cannot vouch for".into());
            }
        }
        let has = |wanted: fn(Role) -> bool| given.iter().any(|(role, _)| wanted(*role));
        if let Some(role) = program.stdin.filter(|_| !has(is_something_to_run)) {
            self.run_input(role, program, input);
        }
        if program.operands.all().any(|role| role == Role::Cd) && !has(|role| role == Role::Cd) {
            self.enter(&Word::literal("~"));
        }
        let has_a_path = roles.iter().any(|(role, _)| *role == Some(Role::Read));
        if !has_a_path && (program.reads_cwd || invocation.cases().any(|case| case.reads_cwd)) {
            self.path(Access::Read, &Word::literal("."));
        }
        self.note_effects(invocation, surprise);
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

    fn note_effects(&mut self, invocation: &Invocation<'_>, surprise: Option<String>) {
        let program = invocation.program;
        let own = (program.kind, program.effect.as_deref());
        let cases = invocation.cases().map(|case| (case.kind, case.effect.as_deref().or(own.1)));
        let mut found: Vec<_> = [own].into_iter().chain(cases).collect();
        let highest = found.iter().map(|(kind, _)| *kind).max().unwrap_or(Kind::Read);
        // What is merely unknown about a command must not hide what is known of it.
        found.retain(|(kind, _)| {
            *kind > Kind::Read && (highest == Kind::Unknown || [highest, Kind::Credential].contains(kind))
        });
        for (kind, template) in found {
            self.content.note(kind, phrase(template.unwrap_or("run {command}"), invocation));
        }
        // An interpreter is opaque where it is given nothing to run.
        if highest == Kind::Opaque && program.operands.all().any(|role| role == Role::CodeFile) {
            self.run_unknown_code("it runs whatever its input holds");
        }
        // A command that is unknown in any case keeps its plain phrase, whatever it is given.
        if let Some(surprise) = surprise.filter(|_| highest < Kind::Unknown || program.has_commands()) {
            self.content.note(Kind::Unknown, format!("run {} {surprise}", invocation.name));
        }
    }

    /// Acts on words in one role. False where they are not known to be safe in it.
    fn take(
        &mut self,
        role: Role,
        words: &[&Word],
        program: &Program,
        placeholder: Option<&str>,
        input: Input<'_>,
    ) -> bool {
        let Some(&word) = words.first() else { return false };
        let owned = || words.iter().map(|word| (*word).clone()).collect::<Vec<_>>();
        match role {
            Role::Text | Role::Pattern => {}
            Role::Placeholder => return word.exact().is_some_and(|text| !text.is_empty()),
            Role::Read | Role::PatternFile | Role::Location if word.text == "-" => {}
            Role::Read | Role::PatternFile => self.path(Access::Read, word),
            Role::Write => self.path(Access::Write, word),
            Role::Delete => self.path(Access::Delete, word),
            Role::Folder | Role::Cd => self.enter(word),
            Role::Address => self.connect(word, Kind::Confirm),
            Role::Server => self.connect(word, Kind::Unknown),
            Role::Location => match word.text.split_once(':').filter(|(host, _)| !host.contains('/')) {
                Some(_) => self.connect(word, Kind::Unknown),
                None => self.path(Access::Read, word),
            },
            Role::Script => {
                let matches = |pattern: &Option<Pattern>, absent| match (pattern, word.exact()) {
                    (None, Some(_)) => Some(absent),
                    (Some(pattern), Some(text)) => pattern.matches(text),
                    (_, None) => None,
                };
                return matches(&program.script, true) == Some(true)
                    && matches(&program.script_unless, false) == Some(false);
            }
            Role::CodeFile | Role::ShellFile if matches!(word.text.as_str(), "-" | "/dev/stdin") => {
                let input = if word.exact().is_some() { input } else { Input::Unknown };
                self.run_input(if role == Role::CodeFile { Role::Code } else { Role::Shell }, program, input);
                return false;
            }
            Role::CodeFile | Role::ShellFile | Role::Code if word.is_variable && word.fixed == 0 => {
                self.run_unknown_code("the code that it runs is filled in at run time");
            }
            Role::CodeFile => {
                self.path(Access::Read, word);
                return false;
            }
            Role::ShellFile => {
                self.path(Access::Read, word);
                self.content.note(Kind::Unknown, format!("run {}", word.text));
            }
            Role::Code => return false,
            Role::Sql => match (word.exact(), program.dialect) {
                (Some(text), Some(dialect)) => self.run_sql(text, dialect),
                _ => self.content.note_opaque("its SQL is filled in at run time"),
            },
            Role::Shell => self.run_shell(words),
            Role::RemoteShell => self.remotely(|judge| judge.run_shell(words)),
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
            Role::Variable => self.set_shell_variable(&word.text),
            Role::Assignment => match word.text[..word.fixed].split_once('=') {
                Some((name, _)) => self.set_environment_variable(name, &word.from(name.len() + 1)),
                None => return false,
            },
        }
        true
    }

    fn enter(&mut self, word: &Word) {
        let target = word.exact().filter(|text| *text != "-" && text.len() < 1024);
        let enter = |from: &Option<String>| {
            let folder = self.folders.resolve(from.as_deref(), target?);
            Some(folder).filter(|folder| folder.len() < 4096 && !folder.starts_with('~'))
        };
        let mut entered = WorkingFolders(Vec::new());
        entered.join(&WorkingFolders(self.cwd.0.iter().map(enter).collect()));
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
        let mut remote = Judge::new(self.content, &folders, self.programs);
        remote.depth = self.depth;
        std::mem::swap(&mut remote.budget, &mut self.budget);
        judge(&mut remote);
        std::mem::swap(&mut remote.budget, &mut self.budget);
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
            (Role::Shell, Input::Text(text), _) => {
                // A command that reads its input takes a part of the next lines, and the shell runs what is left.
                if text.trim_end().contains('\n') {
                    self.content.note(Kind::Unknown, "run a script from its input".into());
                }
                self.script(text);
            }
            (Role::Sql, Input::Text(text), Some(dialect)) => self.run_sql(text, dialect),
            (Role::Code, Input::Text(_) | Input::File, _) => {}
            _ => self.run_unknown_code("it runs whatever its input holds"),
        }
    }

    fn run_unknown_code(&mut self, why: &str) {
        self.content.note_opaque(why);
        if self.has_downloaded {
            self.content.note(Kind::Destructive, "run downloaded code".into());
        }
    }
}

fn is_something_to_run(role: Role) -> bool {
    matches!(role, Role::Code | Role::CodeFile | Role::Shell | Role::ShellFile | Role::Sql | Role::Script)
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

/// Fills in `{command}`, `{operands}`, and `{-n}` for the value of the flag `-n`. A part in square brackets is left out
/// where a flag in it is not given.
fn phrase(template: &str, invocation: &Invocation<'_>) -> String {
    let value = |name: &str| match name {
        "command" => Some(invocation.name.clone()),
        "operands" => Some(invocation.operands.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")),
        flags => {
            let given = invocation.flags.iter().rfind(|given| flags.split(' ').any(|name| name == given.name))?;
            Some(given.values.first()?.text.clone())
        }
    };
    let fill = |part: &str| -> Option<String> {
        let pieces = part.split(['{', '}']).enumerate();
        pieces.map(|(index, piece)| if index % 2 == 0 { Some(piece.to_owned()) } else { value(piece) }).collect()
    };
    template.split(['[', ']']).filter_map(fill).collect::<String>().trim_end().to_owned()
}
