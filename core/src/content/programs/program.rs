//! An entry, checked and ready for use.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use regex::Regex;

use super::entry::{self, Entry};
use crate::{
    call::fixed_words,
    content::{Dialect, Kind},
    text::likely_fix,
};

fixed_words! {
    /// What a program does with a word. docs/programs.md explains each.
    Role {
        Text = "text",
        Pattern = "pattern",
        PatternFile = "pattern_file",
        Read = "read",
        Search = "search",
        SearchAll = "search_all",
        Write = "write",
        WriteOrScript = "write_or_script",
        Delete = "delete",
        DeleteFound = "delete_found",
        Folder = "folder",
        Cd = "cd",
        Address = "address",
        Server = "server",
        Location = "location",
        Script = "script",
        Code = "code",
        CodeFile = "code_file",
        Sql = "sql",
        Shell = "shell",
        ShellFile = "shell_file",
        RemoteShell = "remote_shell",
        Command = "command",
        RemoteCommand = "remote_command",
        CommandWithInput = "command_with_input",
        Placeholder = "placeholder",
        Exec = "exec",
        Condition = "condition",
        Variable = "variable",
        Assignment = "assignment",
    }
}

impl Role {
    /// Whether a word in this role can be anything, and the program still changes nothing.
    pub fn is_inert(self) -> bool {
        matches!(self, Self::Text | Self::Pattern | Self::PatternFile | Self::Read | Self::Search | Self::SearchAll)
    }

    /// Whether the program takes no more flags of its own once it has an operand in this role.
    pub fn ends_flags(self) -> bool {
        matches!(
            self,
            Self::Command
                | Self::RemoteCommand
                | Self::CommandWithInput
                | Self::Shell
                | Self::ShellFile
                | Self::RemoteShell
                | Self::CodeFile
        )
    }

    /// Whether a flag's value in this role takes the place of a first operand in that one, as `grep -e` does.
    pub fn stands_for(self, first: Self) -> bool {
        match first {
            Self::Pattern => matches!(self, Self::Pattern | Self::PatternFile),
            Self::Script | Self::CodeFile => matches!(self, Self::Script | Self::Code | Self::CodeFile),
            _ => false,
        }
    }

    fn parse(word: &str) -> Result<Self, String> {
        Self::from_word(word).ok_or_else(|| format!("unknown role `{word}`; {}", likely_fix(word, Self::WORDS)))
    }
}

#[derive(Clone, Default)]
pub struct Flag {
    /// One for each value that it takes.
    pub roles: Vec<Role>,
    /// Its value is optional, and so must be attached.
    pub is_optional: bool,
}

/// The operands' roles: some first ones, one that repeats, and some last ones.
#[derive(Clone, Default)]
pub struct Operands {
    pub first: Vec<Role>,
    pub repeated: Option<Role>,
    pub last: Vec<Role>,
}

/// A regular expression that is compiled on its first use, since most calls use none and there are hundreds.
#[derive(Clone)]
pub struct Pattern(Arc<(String, OnceLock<Option<Regex>>)>);

impl Pattern {
    fn new(source: &Option<String>) -> Result<Option<Self>, String> {
        let Some(source) = source else { return Ok(None) };
        regex_syntax::parse(source).map_err(|error| format!("a regular expression is not valid: {error}"))?;
        Ok(Some(Self(Arc::new((source.clone(), OnceLock::new())))))
    }

    /// `None` where it is too large to compile.
    pub fn matches(&self, text: &str) -> Option<bool> {
        let (source, compiled) = &*self.0;
        compiled.get_or_init(|| Regex::new(source).ok()).as_ref().map(|regex| regex.is_match(text))
    }
}

#[derive(Clone)]
pub struct Case {
    pub flags: Vec<String>,
    /// Each with whether it must match.
    pub value: Option<(Pattern, bool)>,
    pub operand: Option<(Pattern, bool)>,
    pub as_written: bool,
    pub no_operands: bool,
    pub with: Vec<String>,
    pub unless: Vec<String>,
    pub kind: Kind,
    pub effect: Option<String>,
    pub any_flags: bool,
    pub operands: Option<Operands>,
    pub reads_cwd: bool,
}

pub struct Program {
    pub kind: Kind,
    pub effect: Option<String>,
    pub flags: HashMap<String, Flag>,
    /// The flags that it inherits, nearest first.
    pub inherited: Vec<Arc<HashMap<String, Flag>>>,
    pub any_flags: bool,
    pub single_dash: bool,
    pub flags_take_true: bool,
    pub flags_first: bool,
    pub operands: Operands,
    pub reads_cwd: bool,
    pub script: Option<Pattern>,
    pub script_unless: Option<Pattern>,
    pub stdin: Option<Role>,
    pub stdin_unless: Vec<String>,
    pub help: Vec<String>,
    pub posix_shell: bool,
    pub dialect: Option<Dialect>,
    pub cases: Vec<Case>,
    commands: HashMap<String, Arc<Program>>,
    /// The subcommands whose names end in `*`, without that, longest first.
    families: Vec<(String, Arc<Program>)>,
}

/// What a subcommand takes from the commands above it.
#[derive(Clone, Default)]
pub struct Inheritance {
    flags: Vec<Arc<HashMap<String, Flag>>>,
    cases: Vec<Case>,
    single_dash: bool,
    flags_take_true: bool,
    is_passed_on: bool,
}

impl Program {
    pub fn new(entry: &Entry, from_above: &Inheritance) -> Result<Self, String> {
        let mut flags = entry.flags.split_whitespace().map(flag).collect::<Result<HashMap<_, _>, _>>()?;
        let mut cases = entry.cases.iter().map(Case::new).collect::<Result<Vec<_>, _>>()?;
        let stdin_unless = names(&entry.stdin_unless);
        for name in
            cases.iter().flat_map(|case| case.flags.iter().chain(&case.with).chain(&case.unless)).chain(&stdin_unless)
        {
            if !from_above.flags.iter().any(|flags| flags.contains_key(name)) {
                flags.entry(name.clone()).or_default();
            }
        }
        cases.extend(from_above.cases.iter().cloned());
        let single_dash = entry.single_dash || from_above.single_dash;
        let flags_take_true = entry.flags_take_true || from_above.flags_take_true;
        let mut to_below = Inheritance { single_dash, flags_take_true, ..Inheritance::default() };
        if entry.inherit || from_above.is_passed_on {
            to_below.flags = [vec![Arc::new(flags.clone())], from_above.flags.clone()].concat();
            to_below.cases = cases.clone();
            to_below.is_passed_on = true;
        }
        let mut program = Self {
            kind: entry.is.unwrap_or(Kind::Unknown),
            effect: effect(&entry.effect)?,
            flags,
            inherited: from_above.flags.clone(),
            any_flags: entry.any_flags,
            single_dash,
            flags_take_true,
            flags_first: entry.flags_first,
            operands: Operands::parse(&entry.operands)?,
            reads_cwd: entry.reads_cwd,
            script: Pattern::new(&entry.script)?,
            script_unless: Pattern::new(&entry.script_unless)?,
            stdin: entry.stdin.as_deref().map(Role::parse).transpose()?,
            stdin_unless,
            help: names(&entry.help),
            posix_shell: entry.posix_shell,
            dialect: entry.dialect,
            cases,
            commands: HashMap::new(),
            families: Vec::new(),
        };
        for (names, entry) in &entry.commands {
            let command = Arc::new(Self::new(entry, &to_below).map_err(|problem| format!("{names}: {problem}"))?);
            for name in names.split_whitespace() {
                match name.strip_suffix('*') {
                    Some(start) => program.families.push((start.to_owned(), command.clone())),
                    None if program.commands.insert(name.to_owned(), command.clone()).is_none() => {}
                    None => return Err(format!("the subcommand `{name}` is listed twice")),
                }
            }
        }
        program.families.sort_by_key(|(start, _)| std::cmp::Reverse(start.len()));
        Ok(program)
    }

    pub fn flag(&self, name: &str) -> Option<&Flag> {
        self.flags.get(name).or_else(|| self.inherited.iter().find_map(|flags| flags.get(name)))
    }

    /// A long flag that reads a file, and that `name` abbreviates.
    pub fn reading_flag(&self, name: &str) -> Option<&Flag> {
        let mut reading = self.flags.iter().filter(|(_, flag)| flag.roles == [Role::Read]);
        reading.find(|(whole, _)| name.len() > 2 && whole.starts_with(name)).map(|(_, flag)| flag)
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty() || !self.families.is_empty()
    }

    pub fn command(&self, name: &str) -> Option<&Self> {
        let family = || self.families.iter().find(|(start, _)| name.starts_with(start)).map(|(_, command)| command);
        self.commands.get(name).or_else(family).map(Arc::as_ref)
    }

    /// Whether some operand may be something to run, after which it takes no more flags.
    pub fn passes_words_on(&self) -> bool {
        let changed = self.cases.iter().filter_map(|case| case.operands.as_ref());
        changed.chain([&self.operands]).flat_map(Operands::all).any(Role::ends_flags)
    }

    /// Whether it is the same whatever words it is given, as `wc` is.
    pub fn is_inert(&self) -> bool {
        let are_inert = |operands: &Operands| operands.repeated.is_some() && operands.all().all(Role::is_inert);
        self.any_flags
            && !self.has_commands()
            && self.cases.iter().all(|case| case.kind <= self.kind && case.operands.iter().all(are_inert))
            && are_inert(&self.operands)
            && self.flags.values().flat_map(|flag| flag.roles.clone()).all(Role::is_inert)
    }
}

fn names(written: &str) -> Vec<String> {
    written.split_whitespace().map(str::to_owned).collect()
}

fn effect(template: &Option<String>) -> Result<Option<String>, String> {
    const WORDS: [&str; 2] = ["command", "operands"];
    let mut placeholders = template.iter().flat_map(|template| template.split(['{', '}']).skip(1).step_by(2));
    match placeholders.find(|name| !WORDS.contains(name) && !name.starts_with('-')) {
        Some(name) => Err(format!("an effect has the unknown placeholder `{name}`; {}", likely_fix(name, &WORDS))),
        None => Ok(template.clone()),
    }
}

fn flag(written: &str) -> Result<(String, Flag), String> {
    let optional = written.strip_suffix(']').and_then(|rest| rest.split_once("[="));
    let Some((name, roles)) = optional.or_else(|| written.split_once('=')) else {
        return Ok((written.to_owned(), Flag::default()));
    };
    let roles = roles.split(',').map(|role| if role.is_empty() { Ok(Role::Text) } else { Role::parse(role) });
    Ok((name.to_owned(), Flag { roles: roles.collect::<Result<_, _>>()?, is_optional: optional.is_some() }))
}

impl Operands {
    fn parse(written: &str) -> Result<Self, String> {
        let mut operands = Self::default();
        for word in written.split_whitespace() {
            match (word.strip_suffix("..."), operands.repeated) {
                (Some(_), Some(_)) => return Err("only one of the operands' roles can repeat".into()),
                (Some(role), None) => operands.repeated = Some(Role::parse(role)?),
                (None, None) => operands.first.push(Role::parse(word)?),
                (None, Some(_)) => operands.last.push(Role::parse(word)?),
            }
        }
        Ok(operands)
    }

    pub fn all(&self) -> impl Iterator<Item = Role> {
        self.first.iter().chain(&self.repeated).chain(&self.last).copied()
    }
}

impl Case {
    fn new(case: &entry::Case) -> Result<Self, String> {
        let either = |must, must_not| match (Pattern::new(must)?, Pattern::new(must_not)?) {
            (Some(_), Some(_)) => Err("a case takes a pattern or its `_unless`, not both".to_owned()),
            (must, must_not) => Ok(must.map(|pattern| (pattern, true)).or(must_not.map(|pattern| (pattern, false)))),
        };
        if [&case.flags, &case.with, &case.unless].iter().any(|names| names.contains('=')) {
            return Err("a case names flags without `=`; say under the entry's `flags` that one takes a value".into());
        }
        Ok(Self {
            flags: names(&case.flags),
            value: either(&case.value, &case.value_unless)?,
            operand: either(&case.operand, &case.operand_unless)?,
            as_written: case.as_written,
            no_operands: case.no_operands,
            with: names(&case.with),
            unless: names(&case.unless),
            kind: case.is.unwrap_or(Kind::Read),
            effect: effect(&case.effect)?,
            any_flags: case.any_flags,
            operands: case.operands.as_deref().map(Operands::parse).transpose()?,
            reads_cwd: case.reads_cwd,
        })
    }
}
