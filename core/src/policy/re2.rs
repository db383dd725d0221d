//! Rewrites an RE2 pattern, which is what CEL's `matches` takes, for the `regex` crate.
//!
//! The two read the same text differently: to the crate `&&` in a class is an intersection, `\>` is the end of a word,
//! and `\w` is not limited to ASCII. So nothing is passed through. Each character, class and flag is spelt out in a way
//! that has one meaning. Only whether a pattern matches is kept, and not what it captures or prefers.

use std::mem;

/// RE2's bound on a count such as `{5}`, and on the product of nested counts.
const MOST_REPEATS: u32 = 1000;
const NO_CHARACTER: &str = r"[^\x00-\x{10FFFF}]";
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];
const GENERAL_CATEGORIES: &str =
    "Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs";

const WORD_EDGE: &str = r"`\<` or `\>`, which RE2 reads as a plain `<` or `>`; write `\b` for the edge of a word, or else drop the backslash";
const NAMED_BOUNDARY: &str = r"`\b{`, which RE2 reads as `\b` and then plain text in braces; write `\b` alone";
const NESTED_CLASS: &str = r"a `[` inside a class, which RE2 reads as a plain `[`, so the next `]` ends the class; write one flat class, or `\[`";
const INTERSECTION: &str =
    "`&&[` inside a class, which RE2 reads as plain characters and not as an intersection; list the members";
const SPACED_COUNT: &str = "a space inside a count, so RE2 reads the braces as plain text; write it as in `{2,3}`";

/// The error says why RE2 would refuse the pattern, and quotes none of it.
pub fn translate(pattern: &str) -> Result<String, &'static str> {
    read(pattern).map(|translator| translator.out)
}

/// The syntax in a valid pattern that means something else to other engines, each with what RE2 makes of it.
pub fn warnings(pattern: &str) -> Vec<&'static str> {
    read(pattern).map(|translator| translator.warnings).unwrap_or_default()
}

fn read(pattern: &str) -> Result<Translator<'_>, &'static str> {
    let mut translator = Translator { rest: pattern, ..Translator::default() };
    while let Some(next) = translator.next() {
        translator.step(next)?;
    }
    if translator.outer.is_empty() { Ok(translator) } else { Err("a `(` is not closed") }
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
}

#[derive(Clone, Copy, Default)]
struct Group {
    flags: Flags,
    /// The largest product of nested counts in it so far.
    repeats: u32,
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    out: String,
    group: Group,
    outer: Vec<Group>,
    /// The product of nested counts in what a repetition would apply to here, if there is such a thing.
    operand: Option<u32>,
    after_repetition: bool,
    warnings: Vec<&'static str>,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text before the next `end`. Both are consumed.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn step(&mut self, next: char) -> Result<(), &'static str> {
        let after_repetition = mem::take(&mut self.after_repetition);
        if let Some((least, most)) = self.repetition(next) {
            return if after_repetition { Err("one repetition follows another") } else { self.repeat(least, most) };
        }
        if next == '{' && is_spaced_count(self.rest) {
            self.warnings.push(SPACED_COUNT);
        }
        let Flags { multi_line, dot_matches_newline, .. } = self.group.flags;
        match next {
            '(' => self.open()?,
            ')' => self.close()?,
            '|' => {
                self.out.push('|');
                self.operand = None;
            }
            '^' => self.push(if multi_line { "(?m:^)" } else { r"\A" }),
            '$' => self.push(if multi_line { "(?m:$)" } else { r"\z" }),
            '.' => self.push(if dot_matches_newline { "(?s:.)" } else { "." }),
            '[' => self.class().map(|class| self.push_characters(&class))?,
            '\\' => self.escape()?,
            literal => self.push_characters(&character(literal.into())),
        }
        Ok(())
    }

    fn push(&mut self, operand: &str) {
        self.out.push_str(operand);
        self.operand = Some(1);
    }

    fn push_characters(&mut self, set: &str) {
        if self.group.flags.ignore_case { self.push(&format!("(?i:{set})")) } else { self.push(set) }
    }

    /// The least and the most times, where `first` begins a repetition. A `{` that begins none is a literal.
    fn repetition(&mut self, first: char) -> Option<(u32, Option<u32>)> {
        match first {
            '*' => return Some((0, None)),
            '+' => return Some((1, None)),
            '?' => return Some((0, Some(1))),
            '{' => {}
            _ => return None,
        }
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let (counts, after) = self.rest.split_at(self.rest.len() - after.len());
        let after = after.strip_prefix('}')?;
        let count = |digits: &str| {
            let is_plain = digits.len() <= 9 && (digits == "0" || !digits.starts_with('0'));
            digits.parse::<u32>().ok().filter(|_| is_plain)
        };
        let bounds = match counts.split_once(',').unwrap_or((counts, counts)) {
            (least, "") => (count(least)?, None),
            (least, most) => (count(least)?, Some(count(most)?)),
        };
        self.rest = after;
        Some(bounds)
    }

    fn repeat(&mut self, least: u32, most: Option<u32>) -> Result<(), &'static str> {
        let operand = self.operand.ok_or("a repetition has nothing before it to repeat")?;
        let repeats = operand.saturating_mul(most.unwrap_or(least).max(1));
        if repeats > MOST_REPEATS || most.is_some_and(|most| most < least) {
            return Err("a count is out of order, or is over 1000 once nested counts are multiplied");
        }
        self.skip("?");
        self.out.push_str(&format!("{{{least},{}}}", most.map(|most| most.to_string()).unwrap_or_default()));
        self.group.repeats = self.group.repeats.max(repeats);
        self.operand = Some(repeats);
        self.after_repetition = true;
        Ok(())
    }

    fn open(&mut self) -> Result<(), &'static str> {
        let mut flags = self.group.flags;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err("RE2 has no lookahead or lookbehind");
        } else if self.skip("?P<") || self.skip("?<") {
            let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            self.until(">").filter(is_name).ok_or("a group's name is not valid")?;
        } else if self.skip("?") {
            flags = self.flags().ok_or("the flags after `(?` are not valid; RE2 has i, m, s and U")?;
            if self.next() == Some(')') {
                self.group.flags = flags;
                return Ok(());
            }
        }
        self.outer.push(mem::replace(&mut self.group, Group { flags, repeats: 1 }));
        self.out.push_str("(?:");
        self.operand = None;
        Ok(())
    }

    /// Reads such as `i-s`, up to the `:` or `)`.
    fn flags(&mut self) -> Option<Flags> {
        let (letters, rest) = self.rest.split_at(self.rest.find([':', ')'])?);
        self.rest = rest;
        let (set, cleared) = letters.split_once('-').unwrap_or((letters, ""));
        let mut flags = self.group.flags;
        for (letter, value) in set.chars().map(|c| (c, true)).chain(cleared.chars().map(|c| (c, false))) {
            match letter {
                'i' => flags.ignore_case = value,
                'm' => flags.multi_line = value,
                's' => flags.dot_matches_newline = value,
                'U' => {}
                _ => return None,
            }
        }
        (!letters.ends_with('-')).then_some(flags)
    }

    fn close(&mut self) -> Result<(), &'static str> {
        let inner = mem::replace(&mut self.group, self.outer.pop().ok_or("a `)` closes nothing")?);
        self.group.repeats = self.group.repeats.max(inner.repeats);
        self.out.push(')');
        self.operand = Some(inner.repeats);
        Ok(())
    }

    /// What follows a backslash, outside a class.
    fn escape(&mut self) -> Result<(), &'static str> {
        if self.rest.starts_with(['<', '>']) {
            self.warnings.push(WORD_EDGE);
        } else if self.rest.strip_prefix("b{").is_some_and(|name| name.starts_with(char::is_alphabetic)) {
            self.warnings.push(NAMED_BOUNDARY);
        }
        let special = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];
        if let Some((_, operand)) = special.iter().find(|(letter, _)| self.skip(letter)) {
            self.push(operand);
        } else if self.skip("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| mem::take(&mut self.rest));
            quoted.chars().for_each(|literal| self.push_characters(&character(literal.into())));
        } else if let Some(class) = self.escaped_class()? {
            self.push_characters(&class);
        } else {
            let code = self.escaped_character()?;
            self.push_characters(&character(code));
        }
        Ok(())
    }

    /// `\d`, `\pL` and the like, where the backslash that was just read begins one.
    fn escaped_class(&mut self) -> Result<Option<String>, &'static str> {
        let Some(letter) = self.rest.chars().next().filter(|letter| "dswpDSWP".contains(*letter)) else {
            return Ok(None);
        };
        self.next();
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r\x20".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => {
                let name = if self.skip("{") { self.until("}").map(Into::into) } else { self.next().map(String::from) };
                let name = name.unwrap_or_default();
                is_negated ^= name.starts_with('^');
                unicode_class(name.strip_prefix('^').unwrap_or(&name))
                    .ok_or(r"`\p` takes a general category or a script, as in \p{Lu} or \p{Greek}")?
            }
        };
        Ok(Some(class(is_negated, &members)))
    }

    /// The code point that the backslash that was just read begins.
    fn escaped_character(&mut self) -> Result<u32, &'static str> {
        let is_octal = |c: char| c.is_digit(8);
        match self.next().ok_or("it ends in a backslash")? {
            first if first == '0' || (is_octal(first) && self.rest.starts_with(is_octal)) => {
                let more = self.rest.chars().take(2).take_while(|c| is_octal(*c)).count();
                let (digits, rest) = self.rest.split_at(more);
                self.rest = rest;
                Ok([first].into_iter().chain(digits.chars()).flat_map(|c| c.to_digit(8)).fold(0, |sum, d| sum * 8 + d))
            }
            '1'..='9' => Err("RE2 has no backreferences"),
            'x' => self.hexadecimal().ok_or(r"`\x` takes two hex digits, or a code point as in \x{1F600}"),
            'a' => Ok(0x07),
            't' => Ok(0x09),
            'n' => Ok(0x0a),
            'v' => Ok(0x0b),
            'f' => Ok(0x0c),
            'r' => Ok(0x0d),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other.into()),
            _ => Err(r"RE2 has no such escape; a code point is written as in \x{1F600}"),
        }
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        let digits =
            if self.skip("{") { self.until("}")?.into() } else { String::from_iter([self.next()?, self.next()?]) };
        u32::from_str_radix(&digits, 16).ok().filter(|code| *code <= char::MAX.into() && !digits.starts_with('+'))
    }

    /// What follows a `[`. A `]` that comes first is a member.
    fn class(&mut self) -> Result<String, &'static str> {
        let is_negated = self.skip("^");
        let mut members = self.class_member()?;
        while !self.skip("]") {
            members += &self.class_member()?;
        }
        Ok(class(is_negated, &members))
    }

    fn class_member(&mut self) -> Result<String, &'static str> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            self.rest = rest;
            let known = POSIX_CLASSES.into_iter().find(|known| *known == name.strip_prefix('^').unwrap_or(name));
            let known = known.ok_or("a class such as [:alpha:] has an unknown name")?;
            return Ok(class(name.starts_with('^'), &format!("[:{known}:]")));
        }
        if self.rest.starts_with("&&[") {
            self.warnings.push(INTERSECTION);
        } else if self.rest.starts_with('[') && self.warnings.last() != Some(&INTERSECTION) {
            self.warnings.push(NESTED_CLASS);
        }
        let start = self.rest;
        if self.skip("\\")
            && let Some(class) = self.escaped_class()?
        {
            return Ok(class);
        }
        self.rest = start;
        let low = self.class_character()?;
        let high = if !self.rest.starts_with("-]") && self.skip("-") { self.class_character()? } else { low };
        if low <= high { Ok(range(low, high)) } else { Err("a range in a class runs backwards") }
    }

    fn class_character(&mut self) -> Result<u32, &'static str> {
        match self.next().ok_or("a `[` is not closed")? {
            '\\' => self.escaped_character(),
            literal => Ok(literal.into()),
        }
    }
}

/// Whether what follows a `{` would be a count if it had no spaces.
fn is_spaced_count(rest: &str) -> bool {
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',' || c == ' ');
    let counts = &rest[..rest.len() - after.len()];
    after.starts_with('}') && counts.contains(' ') && counts.trim_start().starts_with(|c: char| c.is_ascii_digit())
}

fn class(is_negated: bool, members: &str) -> String {
    format!("[{}{members}]", if is_negated { "^" } else { "" })
}

/// RE2 lets a pattern name a surrogate, which no text holds.
fn character(code: u32) -> String {
    if char::from_u32(code).is_some() { format!(r"\x{{{code:X}}}") } else { NO_CHARACTER.into() }
}

fn range(low: u32, high: u32) -> String {
    let low = char::from_u32(low).map_or(0xE000, u32::from);
    let high = char::from_u32(high).map_or(0xD7FF, u32::from);
    if low <= high { format!("{}-{}", character(low), character(high)) } else { NO_CHARACTER.into() }
}

fn unicode_class(name: &str) -> Option<String> {
    let script = format!(r"\p{{sc={name}}}");
    let is_spelt_as_a_script =
        name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    match name {
        "Any" => Some(range(0, char::MAX.into())),
        // The crate counts unassigned code points as well.
        "C" => Some(r"\p{gc=Cc}\p{gc=Cf}\p{gc=Co}".into()),
        "Cs" => Some(NO_CHARACTER.into()),
        _ if GENERAL_CATEGORIES.split(' ').any(|category| category == name) => Some(format!(r"\p{{gc={name}}}")),
        _ => (is_spelt_as_a_script && regex_syntax::parse(&script).is_ok()).then_some(script),
    }
}
