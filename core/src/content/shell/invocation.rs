//! Sorts a known program's words into subcommands, flags and operands, as `getopt` would.

use super::words::Word;
use crate::content::{
    phrases::quoted,
    programs::{Case, Flag, Operands, Pattern, Program, Role},
};

/// Each of the operands before a command takes a look at those before it, so their number is bounded.
const MOST_BEFORE_A_COMMAND: usize = 64;

pub struct Invocation<'a> {
    /// The program's name, and its subcommands'.
    pub name: String,
    /// The innermost subcommand.
    pub program: &'a Program,
    /// All that follow the program's name.
    pub words: &'a [Word],
    pub flags: Vec<GivenFlag<'a>>,
    pub operands: Vec<&'a Word>,
    /// The cases of the commands above `program` that apply.
    outer_cases: Vec<&'a Case>,
    /// The first thing about it that its entry does not cover.
    surprise: Option<String>,
    /// The same for a flag that is not listed, which a case may yet cover.
    unlisted: Option<String>,
}

pub struct GivenFlag<'a> {
    pub name: String,
    pub roles: &'a [Role],
    pub values: Vec<Word>,
    pub is_listed: bool,
    /// It belongs to a command above, and means something else to this one, as the `-C` in `git -C src branch` does.
    is_outer: bool,
}

impl GivenFlag<'_> {
    fn without_a_value(name: &str) -> Self {
        Self { name: name.into(), roles: &[], values: Vec::new(), is_listed: true, is_outer: false }
    }
}

impl<'a> Invocation<'a> {
    pub fn new(name: &str, program: &'a Program, mut words: &'a [Word]) -> Self {
        let mut invocation = Self {
            name: name.to_owned(),
            program,
            words,
            flags: Vec::new(),
            operands: Vec::new(),
            outer_cases: Vec::new(),
            surprise: None,
            unlisted: None,
        };
        let mut takes_flags = program.operands.repeated != Some(Role::Condition);
        while let [word, rest @ ..] = words {
            words = rest;
            let start = &word.text[..word.fixed];
            let may_be_a_flag = takes_flags && word.exact().is_none() && start.is_empty();
            if may_be_a_flag || (word.splits && (takes_flags || invocation.program.has_commands())) {
                invocation.note_variable_word();
            }
            if takes_flags && word.exact() == Some("--") {
                takes_flags = invocation.take_double_dash();
            } else if takes_flags && invocation.is_a_flag(word) {
                invocation.take_flag(word, &mut words);
            } else if !invocation.enter_subcommand(word) {
                invocation.operands.push(word);
                takes_flags = takes_flags && invocation.takes_more_flags();
            }
        }
        invocation
    }

    /// Returns whether flags may still follow. `find -- . -delete` deletes, and `git stash -- list` lists nothing.
    fn take_double_dash(&mut self) -> bool {
        self.flags.push(GivenFlag::without_a_value("--"));
        if self.program.single_dash || self.program.has_commands() {
            self.note_surprise(|| "with --".into());
        }
        self.program.single_dash
    }

    fn takes_more_flags(&mut self) -> bool {
        if self.program.flags_first || !self.program.passes_words_on() {
            return !self.program.flags_first;
        }
        if self.operands.len() > MOST_BEFORE_A_COMMAND {
            self.note_surprise(|| "with too many operands".into());
            return false;
        }
        !self.roles().last().is_some_and(|(role, _)| role.is_some_and(Role::ends_flags))
    }

    /// Assignments before a command do not count, since `env A=1` does what `env` does.
    fn has_operands(&self) -> bool {
        let Operands { repeated, last, .. } = &self.program.operands;
        let is_an_assignment =
            |word: &Word| *repeated == Some(Role::Assignment) && !last.is_empty() && word.text.contains('=');
        !self.operands.iter().all(|word| is_an_assignment(word))
    }

    /// Something about it that its entry does not cover. It completes "run NAME".
    pub fn surprise(&self) -> Option<&str> {
        let unlisted = self.unlisted.as_deref().filter(|_| !self.cases().any(|case| case.any_flags));
        unlisted.or(self.surprise.as_deref())
    }

    pub fn note_surprise(&mut self, surprise: impl FnOnce() -> String) {
        self.surprise.get_or_insert_with(surprise);
    }

    /// A word that only run time can fill in may be any flag, or shift the words after it.
    pub fn note_variable_word(&mut self) {
        if !self.program.is_inert() {
            self.note_surprise(|| "with words that are filled in at run time".into());
        }
    }

    fn is_a_flag(&self, word: &Word) -> bool {
        let start = &word.text[..word.fixed];
        (start.starts_with('-') && word.exact() != Some("-"))
            || word.exact().is_some_and(|text| self.program.flag(text).is_some())
    }

    fn enter_subcommand(&mut self, word: &Word) -> bool {
        // After a flag that is not known, an operand may have been its value, so the search goes on. The command is
        // unknown by then, and can only be found to be worse.
        if !self.program.has_commands()
            || (!self.operands.is_empty() && self.surprise.is_none() && self.unlisted.is_none())
        {
            return false;
        }
        let Some(command) = word.exact().and_then(|name| self.program.command(name)) else {
            if word.exact().is_none() {
                self.note_variable_word();
            } else if self.program.operands.all().next().is_none() {
                self.note_surprise(|| quoted(&word.text).into());
            }
            return false;
        };
        let by_flags = |case: &&Case| !case.flags.is_empty() && case.operand.is_none() && !case.no_operands;
        let applying: Vec<_> = self.program.cases.iter().filter(by_flags).filter(|case| self.applies(case)).collect();
        self.outer_cases.extend(applying);
        if command.inherited.is_empty() {
            self.flags.iter_mut().for_each(|flag| flag.is_outer = flag.is_listed);
        }
        self.name = format!("{} {}", self.name, quoted(&word.text));
        self.program = command;
        self.operands.clear();
        true
    }

    fn take_flag(&mut self, word: &Word, rest: &mut &'a [Word]) {
        let start = &word.text[..word.fixed];
        let program = self.program;
        let number = start.strip_prefix('-').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        if number.is_some() && word.exact().is_some() && program.flag("-NUM").is_some() {
            return self.flags.push(GivenFlag::without_a_value("-NUM"));
        }
        let is_listed_whole = word.exact().is_some_and(|text| program.flag(text).is_some());
        if start.starts_with("--") || program.single_dash || is_listed_whole {
            let (name, value) = match start.split_once('=') {
                Some((name, _)) if !is_listed_whole => (name, Some(word.from(name.len() + 1))),
                _ if word.exact().is_none() => return self.note_variable_word(),
                _ => (start, None),
            };
            // Go's flags take one dash or two.
            let name = name
                .strip_prefix('-')
                .filter(|name| program.single_dash && program.flag(name).is_some())
                .unwrap_or(name);
            // An abbreviation is no surprise where any flag may be given, so the file that it names must count.
            let abbreviated = || program.reading_flag(name).filter(|_| program.is_inert() && value.is_some());
            return self.add_flag(name, program.flag(name).or_else(abbreviated), value, rest);
        }
        for (at, letter) in start.char_indices().skip(1) {
            let name = format!("-{letter}");
            let flag = program.flag(&name);
            if flag.is_some_and(|flag| !flag.roles.is_empty()) {
                let value = Some(word.from(at + letter.len_utf8())).filter(|value| !value.text.is_empty());
                // If the attached part comes to nothing, the flag takes the next word.
                if value.as_ref().is_some_and(|value| value.fixed == 0) {
                    self.note_variable_word();
                }
                return self.add_flag(&name, flag, value, rest);
            }
            self.add_flag(&name, flag, None, rest);
        }
        if word.exact().is_none() {
            self.note_variable_word();
        }
    }

    fn add_flag(&mut self, name: &str, flag: Option<&'a Flag>, attached: Option<Word>, rest: &mut &'a [Word]) {
        // `--list=false` turns a flag off, which must not count as giving it.
        let is_on = attached.as_ref().is_none_or(|value| self.program.flags_take_true && value.exact() == Some("true"));
        match flag {
            Some(flag) if flag.roles.is_empty() && !is_on => self.note_surprise(|| format!("with {name}")),
            None if !self.program.any_flags => {
                self.unlisted.get_or_insert_with(|| format!("with {}", quoted(name)));
            }
            _ => {}
        }
        let roles = flag.map_or(&[][..], |flag| &flag.roles);
        let mut values = Vec::from_iter(attached);
        let count = match roles {
            [Role::Exec] => exec_length(rest),
            _ if flag.is_some_and(|flag| flag.is_optional) => 0,
            _ => roles.len().saturating_sub(values.len()).min(rest.len()),
        };
        let (taken, after) = rest.split_at(count);
        *rest = after;
        // In `-exec`, such a word could be the `;` that ends it.
        if taken.iter().any(|word| word.may_be_many() || (roles == [Role::Exec] && word.exact().is_none())) {
            self.note_variable_word();
        }
        // Programs differ on whether such a word is the value, or a flag after a flag that was left without one.
        let looks_like_a_flag = |word: &Word| {
            word.text.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c: char| c == '-' || c.is_alphabetic()))
        };
        if roles != [Role::Exec] && !self.program.is_inert() && taken.iter().any(looks_like_a_flag) {
            self.note_surprise(|| format!("with a flag as the value of {name}"));
        }
        values.extend_from_slice(taken);
        self.flags.push(GivenFlag { name: name.to_owned(), roles, values, is_listed: flag.is_some(), is_outer: false });
    }

    /// A flag that is the only one and the last word is no other's value, and no other can turn it off.
    pub fn only_asks_for_help(&self) -> bool {
        let [flag] = &self.flags[..] else { return false };
        self.program.help.contains(&flag.name)
            && self.words.last().is_some_and(|last| last.text == flag.name)
            && self.words.iter().all(|word| word.exact().is_some())
            && self.surprise.is_none()
            && (self.operands.is_empty() || !self.program.passes_words_on())
    }

    /// Whether the innermost subcommand is given one of these flags.
    pub fn has_any_of(&self, names: &[String]) -> bool {
        self.own_flags().any(|given| names.contains(&given.name))
    }

    fn own_flags(&self) -> impl Iterator<Item = &GivenFlag<'a>> {
        self.flags.iter().filter(|flag| !flag.is_outer)
    }

    /// The cases that apply, the outer commands' included.
    pub fn cases(&self) -> impl Iterator<Item = &'a Case> {
        self.program.cases.iter().filter(|case| self.applies(case)).chain(self.outer_cases.iter().copied())
    }

    fn applies(&self, case: &Case) -> bool {
        let is_named = |given: &&GivenFlag<'_>| {
            let abbreviates = |name: &String| {
                given.name.len() > 2
                    && given.name.starts_with("--")
                    && name.starts_with(&given.name)
                    && self.program.flag(&given.name).is_none()
            };
            case.flags.iter().any(|name| *name == given.name || abbreviates(name))
        };
        let mut named = self.own_flags().filter(is_named);
        let has_flag = match &case.value {
            Some(test) => named.flat_map(|flag| &flag.values).any(|value| passes(test, value)),
            None => case.flags.is_empty() || named.next().is_some(),
        };
        has_flag
            && case.operand.as_ref().is_none_or(|test| self.operands.iter().any(|operand| passes(test, operand)))
            && !(case.no_operands && self.has_operands())
            && (case.with.is_empty() || self.has_any_of(&case.with))
            && !self.has_any_of(&case.unless)
    }

    /// Whether a case might apply, depending on a word that is not known.
    pub fn is_undecided(&self) -> bool {
        self.program.cases.iter().any(|case| {
            let values =
                self.own_flags().filter(|given| case.flags.contains(&given.name)).flat_map(|flag| &flag.values);
            let has_its_flag = case.flags.is_empty() || self.has_any_of(&case.flags);
            // Braces spell a word whether or not there is such a file.
            let is_open = |operand: &&Word| {
                operand.is_variable || (operand.is_pattern && (!case.as_written || operand.text.contains('{')))
            };
            (case.operand.is_some() && has_its_flag && self.operands.iter().any(is_open))
                || (case.value.is_some() && values.into_iter().any(|value| value.exact().is_none()))
        })
    }

    /// The roles that its operands have, after any case that changes them.
    pub fn operand_roles(&self) -> &'a Operands {
        let changed = self.program.cases.iter().filter(|case| case.operands.is_some() && self.applies(case));
        changed.filter_map(|case| case.operands.as_ref()).next().unwrap_or(&self.program.operands)
    }

    /// Each operand's role, and whether that is the one which repeats.
    pub fn roles(&self) -> impl Iterator<Item = (Option<Role>, bool)> + use<'a> {
        let Operands { first, repeated, last } = self.operand_roles();
        let is_given = |role: &Role| self.flags.iter().flat_map(|flag| flag.roles).any(|given| given.stands_for(*role));
        let first = &first[usize::from(first.first().is_some_and(is_given))..];
        let count = self.operands.len();
        // `env A=1 ls` has as many assignments as it likes, and then a command.
        let repeats = match repeated {
            Some(Role::Assignment) if !last.is_empty() => {
                self.operands.iter().take_while(|word| word.text[..word.fixed].contains('=')).count()
            }
            Some(_) => count.saturating_sub(first.len() + last.len()),
            None => 0,
        };
        let once = |role: &Role| (Some(*role), false);
        let roles = first.iter().map(once).chain(std::iter::repeat_n((*repeated, true), repeats));
        roles.chain(last.iter().map(once)).chain(std::iter::repeat((None, false))).take(count)
    }
}

fn passes((pattern, must_match): &(Pattern, bool), word: &Word) -> bool {
    pattern.matches(&word.text).is_none_or(|matches| matches == *must_match)
}

/// The words of find's `-exec`, with the `;` or the `{} +` that ends it.
fn exec_length(words: &[Word]) -> usize {
    let ends = |at: &usize| match words[*at].exact() {
        Some(";") => true,
        Some("+") => at.checked_sub(1).is_some_and(|before| words[before].exact() == Some("{}")),
        _ => false,
    };
    (0..words.len()).find(ends).map_or(words.len(), |at| at + 1)
}
