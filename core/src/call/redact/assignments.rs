//! Secrets that follow their name in text: `PASSWORD=...`, `token: ...`, `Authorization: Bearer ...` or `--token ...`.
//!
//! A value ends where its own syntax ends it, so that the rest of a command or a sentence stays readable. Whatever is
//! read to find that end is not read again, which keeps the search linear.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    Style,
    names::{self, Names, is_name, leading_name},
    references::{is_placeholder, is_reference},
    shapes::compile,
    values::{self, before_substitution, bracketed, first_line, quoted, word},
};

const BLANKS: [char; 2] = [' ', '\t'];
/// The marks of a list and of a diff count as indentation.
const INDENT: [char; 4] = [' ', '\t', '+', '-'];
const SCHEMES: [&str; 7] = ["Bearer ", "Basic ", "Token ", "Bot ", "ApiKey ", "Negotiate ", "NTLM "];

/// In a file, a comment's mark, a line's number or the arrow of a traced header may stand before a name.
const MARGIN: &str = " \t+-<>#/*0123456789";
/// Kubernetes lists secrets by name with these keys, none of which holds one.
const LISTING_KEYS: [&str; 8] = ["name", "secretName", "namespace", "key", "path", "items", "optional", "defaultMode"];
/// These settings of GitHub Actions look like secrets.
const WORKFLOW_SETTINGS: [(&str, &str); 3] = [("id-token", "write"), ("id-token", "read"), ("secrets", "inherit")];

/// A flag or an operator, which shows that a line is a command.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| compile(r" (?:--?[A-Za-z]|&& |\|\|? )"));
/// The type in `password: str = "..."`.
static ANNOTATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^&?(?:str|string|String|Final|Optional)[\w\[\]| ]* = "));

pub fn without_scheme(value: &str) -> &str {
    let opens = |scheme: &&&str| value.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    SCHEMES.iter().find(opens).map_or(value, |scheme| value[scheme.len()..].trim_start_matches(BLANKS))
}

pub fn find(names: &Names, text: &str, style: Style) -> Vec<Range<usize>> {
    let mut spans = after_flags(names, text);
    let mut at = 0;
    let mut in_secret_pair = false;
    while let Some(sign) = memchr::memchr2(b':', b'=', &text.as_bytes()[at..]).map(|offset| at + offset) {
        let named = text[at..sign].trim_end_matches([' ', '\t', '"', '\'', '\\', ']', '*', '`']);
        let name = at + named.trim_end_matches(is_name).len()..at + named.len();
        let operator = text.get(sign..sign + 2).filter(|two| ["==", "::", ":=", "=>"].contains(two));
        let operator = operator.unwrap_or(&text[sign..=sign]);
        let rest = text[sign + operator.len()..].trim_start_matches(BLANKS);
        at = text.len() - rest.len();
        let key = &text[name.clone()];
        let is_secret = names.is_secret(key) || (in_secret_pair && key.eq_ignore_ascii_case("value"));
        in_secret_pair =
            names::is_pair_name(key) && names.is_secret(leading_name(rest.trim_start_matches(['"', '\''])));
        if is_secret && !["==", "::"].contains(&operator) {
            let assignment = Assignment { before: &text[..name.start], key, separator: &text[name.end..at], style };
            let value = assignment.skip_to_value(rest);
            let length = assignment.length(value, value.len() < rest.len());
            let start = text.len() - value.len();
            if length > 0 {
                spans.push(start..start + length);
                at = start + length;
            }
        }
    }
    spans
}

fn after_flags(names: &Names, text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut at = 0;
    while let Some(dash) = memchr::memchr(b'-', &text.as_bytes()[at..]).map(|offset| at + offset) {
        let flag = leading_name(&text[dash..]);
        at = dash + flag.len();
        if text[at..].starts_with(' ') && !text[..dash].ends_with(is_name) && names.is_secret_flag(flag) {
            let value = text[at..].trim_start_matches(' ');
            at = text.len() - value.len();
            let is_value = !value.starts_with(['-', '\\']) && !is_reference(value);
            let length = if is_value { quoted(value).unwrap_or_else(|| word(value, true)) } else { 0 };
            spans.extend((length > 0).then_some(at..at + length));
            at += length;
        }
    }
    spans
}

/// A secret's name, and what is around it.
struct Assignment<'a> {
    /// All the text before the name.
    before: &'a str,
    key: &'a str,
    /// From the name to the value, such as `": `.
    separator: &'a str,
    style: Style,
}

impl Assignment<'_> {
    fn has_quoted_key(&self) -> bool {
        self.separator.starts_with(['"', '\'', '\\'])
    }

    fn has_colon(&self) -> bool {
        self.separator.trim_end().ends_with(':')
    }

    /// Passes over a type, the scheme of an authorization header, or the line break after a key in JSON.
    fn skip_to_value<'r>(&self, rest: &'r str) -> &'r str {
        if self.has_quoted_key() && rest.trim_start().starts_with('"') {
            return rest.trim_start();
        }
        ANNOTATION.find(rest.as_bytes()).map_or_else(|| without_scheme(rest), |found| &rest[found.end()..])
    }

    /// How much of `value` is the secret, which may be none of it. `is_announced` says that a scheme or a type came first.
    fn length(&self, value: &str, is_announced: bool) -> usize {
        if self.holds_no_secret(value) {
            return 0;
        }
        if let Some(length) = quoted(value).or_else(|| self.rest_of_line(value)) {
            return length;
        }
        let indent = self.indent();
        if let (None, Some(length)) = (indent, self.header(value, is_announced)) {
            return length;
        }
        if !is_announced && self.opens_a_sentence(value, indent.is_some()) {
            return 0;
        }
        let is_setting = self.separator.ends_with(BLANKS) || value.starts_with(['\r', '\n']);
        match (indent, self.before.chars().next_back()) {
            (Some(indent), _) if is_setting => self.setting(value, indent),
            _ if self.has_quoted_key() && value.starts_with(['[', '{']) => bracketed(value),
            // A header that is one argument of a command.
            (_, Some(quote @ ('"' | '\''))) if self.has_colon() && !self.has_quoted_key() => {
                before_substitution(&value[..value.find([quote, '\r', '\n']).unwrap_or(value.len())])
            }
            _ => {
                // In a `.env` file, where it fills its line, a shell's operators are part of it.
                let fills_line = || !value.trim_start_matches(|c: char| !c.is_whitespace()).starts_with(BLANKS);
                let in_command = || self.style != Style::Prose && !(indent.is_some() && fills_line());
                values::enclosed(value).unwrap_or_else(|| word(value, in_command()))
            }
        }
    }

    fn holds_no_secret(&self, value: &str) -> bool {
        let is_variable = self.separator.starts_with('=') && !self.key.contains(char::is_lowercase);
        // As in `arn:aws:secretsmanager:...:secret:name`, or a URL whose user is called `token`.
        let is_in_path = self.separator == ":" && self.before.ends_with([':', '/']);
        // As in `TOKEN= make`.
        let is_emptied = is_variable && self.separator.starts_with("= ") && self.style != Style::File;
        // As in `connect(token=token)`.
        let is_passed_on = !self.has_colon() && self.key.rsplit('.').next() == Some(leading_name(value));
        let is_workflow_setting = WORKFLOW_SETTINGS.contains(&(self.key, leading_name(value)));
        // The value of an environment variable is never a program's expression.
        let refers = if is_variable { is_placeholder(value) } else { is_reference(value) };
        is_in_path || is_emptied || is_passed_on || is_workflow_setting || refers
    }

    /// Whether a quote opens just before the name, and so closes after the value.
    fn is_inside_quotes(&self) -> bool {
        self.before.ends_with(['"', '\'']) && !self.has_quoted_key()
    }

    fn is_header(&self) -> bool {
        self.separator.starts_with(": ") && names::ends_in(self.key, &["authorization", "cookie"])
    }

    /// In a file, the value of a header, or of a name that opens its line, runs to the line's end or its comment.
    fn rest_of_line(&self, value: &str) -> Option<usize> {
        if self.style != Style::File || self.is_inside_quotes() {
            return None;
        }
        let margin =
            self.before.strip_suffix("export ").unwrap_or(self.before).trim_end_matches(|c| MARGIN.contains(c));
        let opens_line = margin.is_empty() || margin.ends_with('\n');
        let opens_block = self.separator.ends_with(BLANKS) && value.starts_with(['|', '>', '<', '!', '[', '{']);
        if !(opens_line || self.is_header()) || opens_block {
            return None;
        }
        let line = first_line(value);
        let line = if self.is_header() { line } else { line.split(" #").next().unwrap_or(line) }.trim_end();
        let is_command = self.separator == "=" && COMMAND.is_match(line.as_bytes());
        (!line.is_empty() && !is_command).then_some(line.len())
    }

    /// The value of a header may have several words, whatever its scheme is.
    fn header(&self, value: &str, is_announced: bool) -> Option<usize> {
        match self.style {
            _ if !self.is_header() || self.is_inside_quotes() => None,
            Style::Prose if is_announced => None,
            Style::Prose => values::header_in_prose(value),
            Style::Argument | Style::File => values::header_in_command(value),
        }
    }

    /// How far the name is indented, if it is the first thing on its line.
    fn indent(&self) -> Option<usize> {
        let before = self.before.strip_suffix(['"', '\'']).filter(|_| self.has_quoted_key()).unwrap_or(self.before);
        let margin = before.strip_suffix("export ").unwrap_or(before).trim_end_matches(INDENT);
        (self.style != Style::Prose && (margin.is_empty() || margin.ends_with('\n')))
            .then(|| before.len() - margin.len())
    }

    /// As in "leaked token: do not thaw". A password may be an ordinary word, and a setting may be several.
    fn opens_a_sentence(&self, value: &str, opens_line: bool) -> bool {
        if !self.has_colon() || names::is_password(self.key) || (opens_line && !names::ends_in(self.key, &["token"])) {
            return false;
        }
        let after = value.strip_prefix(char::is_alphabetic).unwrap_or(value).trim_start_matches(char::is_lowercase);
        let is_word = (1..=16).contains(&value[..value.len() - after.len()].chars().count());
        let next = after.trim_start_matches([',', '.', ';']).strip_prefix(' ');
        value.starts_with(|c: char| !c.is_ascii())
            || (is_word && next.is_some_and(|next| next.starts_with(char::is_alphanumeric)))
    }

    /// The length of the rest of the line, or of the block under it, as in YAML.
    fn setting(&self, value: &str, key_indent: usize) -> usize {
        if let Some(length) = values::heredoc(value) {
            return length;
        }
        let line = first_line(value);
        if !line.is_empty() && !line.starts_with(['|', '>', '!', '[', '{']) {
            let is_cookie = names::ends_in(self.key, &["cookie", "cookies"]);
            let stops = [" #", " && ", " || ", " | ", "; "].into_iter().filter(|stop| !is_cookie || *stop != "; ");
            return before_substitution(
                line[..stops.filter_map(|stop| line.find(stop)).min().unwrap_or(line.len())].trim_end(),
            );
        }
        let mut end = line.len();
        let mut at = end;
        for line in value[end..].split_inclusive('\n') {
            if !line.trim().is_empty() {
                if line.len() - line.trim_start_matches(INDENT).len() <= key_indent {
                    break;
                }
                end = at + line.trim_end().len();
            }
            at += line.len();
        }
        let is_listing_entry = |line: &str| {
            let entry = line.trim_start_matches(INDENT);
            entry.trim().is_empty() || entry.split_once(':').is_some_and(|(key, _)| LISTING_KEYS.contains(&key))
        };
        let is_listing = names::ends_in(self.key, &["secret", "secrets"])
            && ["name:", "secretName:"]
                .iter()
                .any(|key| value.trim_start().trim_start_matches(INDENT).starts_with(key))
            && value[..end].lines().all(is_listing_entry);
        if is_listing { 0 } else { end }
    }
}
