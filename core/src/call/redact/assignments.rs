//! Secrets that follow their name in text: `PASSWORD=...`, `token: ...`, `Authorization: Bearer ...` or `--token ...`.
//!
//! A value ends where its own syntax ends it, so that the rest of a command or a sentence stays readable. Whatever is
//! read to find that end is not read again, which keeps the search linear.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::{
    Style,
    names::{self, Names},
    shapes::compile,
};

const BLANKS: [char; 2] = [' ', '\t'];
/// The marks of a list and of a diff count as indentation.
const INDENT: [char; 4] = [' ', '\t', '+', '-'];
const SCHEMES: [&str; 7] = ["Bearer ", "Basic ", "Token ", "Bot ", "ApiKey ", "Negotiate ", "NTLM "];

/// What stands for a secret, or fetches one, and is none itself.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?x) ^(?: \$\( | \$?\{\{ | \[REDACTED\] | (?:self|this|os|var|process\.env)\.[A-Za-z_]
        | [A-Za-z_]+(?:\.[A-Za-z_]+)+[(\[] | (?:[a-z]+_[a-z_]+\( | [A-Za-z_]+\(["')])
        | (?: \$[A-Z_][A-Z0-9_]* | \$?\{[\w.]+\} | <[\w\ -]+> | %s | \*+ | \.\.\.
            | (?i:true|false|null|none|nil|undefined|str|string|bool) ) (?:$|[\s,;)}"'&\\]) )"#,
    )
});
/// The type in `password: str = "..."`.
static ANNOTATION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^&?(?:str|string|String|Final|Optional)[\w\[\]| ]* = "));

pub fn is_reference(value: &str) -> bool {
    REFERENCE.is_match(value.as_bytes())
}

pub fn without_scheme(value: &str) -> &str {
    let opens = |scheme: &&&str| value.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    SCHEMES.iter().find(opens).map_or(value, |scheme| value[scheme.len()..].trim_start_matches(BLANKS))
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '-' | '.')
}

fn leading_name(text: &str) -> &str {
    &text[..text.find(|c| !is_name(c)).unwrap_or(text.len())]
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
            let assignment = Assignment { lead: &text[..name.start], key, tie: &text[name.end..at], style };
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
    lead: &'a str,
    key: &'a str,
    /// From the name to the value, such as `": `.
    tie: &'a str,
    style: Style,
}

impl Assignment<'_> {
    fn has_quoted_key(&self) -> bool {
        self.tie.starts_with(['"', '\'', '\\'])
    }

    fn has_colon(&self) -> bool {
        self.tie.trim_end().ends_with(':')
    }

    /// Passes over a type, the scheme of an authorization header, or the line break after a key in JSON.
    fn skip_to_value<'r>(&self, rest: &'r str) -> &'r str {
        if self.has_quoted_key() && rest.trim_start().starts_with('"') {
            return rest.trim_start();
        }
        ANNOTATION.find(rest.as_bytes()).map_or_else(|| without_scheme(rest), |found| &rest[found.end()..])
    }

    /// How much of `value` is the secret, which may be none of it.
    fn length(&self, value: &str, is_announced: bool) -> usize {
        let is_spaced = self.tie.ends_with(BLANKS);
        // As in `arn:aws:secretsmanager:...:secret:name`, or a URL whose user is called `token`.
        let is_in_path = self.tie == ":" && self.lead.ends_with([':', '/']);
        // As in `TOKEN= make`.
        let is_emptied = self.tie.starts_with("= ") && !self.key.contains(char::is_lowercase);
        // As in `connect(token=token)`.
        let is_passed_on = !self.has_colon() && self.key.rsplit('.').next() == Some(leading_name(value));
        if is_in_path || is_emptied || is_passed_on || is_reference(value) {
            return 0;
        }
        if let Some(length) = quoted(value) {
            return length;
        }
        let indent = self.indent();
        if !is_announced && self.opens_a_sentence(value, indent.is_some()) {
            return 0;
        }
        let is_setting = is_spaced || value.starts_with(['\r', '\n']);
        match (indent, self.lead.chars().next_back()) {
            (Some(indent), _) if is_setting => self.setting(value, indent),
            _ if self.has_quoted_key() && value.starts_with(['[', '{']) => bracketed(value),
            // A header that is one argument of a command.
            (_, Some(quote @ ('"' | '\''))) if self.has_colon() && !self.has_quoted_key() => {
                before_substitution(&value[..value.find([quote, '\r', '\n']).unwrap_or(value.len())])
            }
            _ => {
                // In a `.env` file, where it fills its line, a shell's operators are part of it.
                let fills_line = || !value.trim_start_matches(|c: char| !c.is_whitespace()).starts_with(BLANKS);
                word(value, self.style == Style::Document && !(indent.is_some() && fills_line()))
            }
        }
    }

    /// How far the name is indented, if it is the first thing on a line of a document.
    fn indent(&self) -> Option<usize> {
        let lead = self.lead.strip_suffix(['"', '\'']).filter(|_| self.has_quoted_key()).unwrap_or(self.lead);
        let margin = lead.strip_suffix("export ").unwrap_or(lead).trim_end_matches(INDENT);
        (self.style == Style::Document && (margin.is_empty() || margin.ends_with('\n')))
            .then(|| lead.len() - margin.len())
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

    /// The rest of the line, or the block under it, as in YAML.
    fn setting(&self, value: &str, key_indent: usize) -> usize {
        let line = &value[..value.find(['\r', '\n']).unwrap_or(value.len())];
        if !line.is_empty() && !line.starts_with(['|', '>', '!', '[', '{']) {
            let is_cookie = names::ends_in(self.key, &["cookie", "cookies"]);
            let stops = [" #", " && ", " || ", " | ", "; "].into_iter().filter(|stop| !is_cookie || *stop != "; ");
            return before_substitution(
                line[..stops.filter_map(|stop| line.find(stop)).min().unwrap_or(line.len())].trim_end(),
            );
        }
        // Kubernetes and Compose list secrets by name under these keys.
        let first = value.trim_start().trim_start_matches(INDENT);
        if names::ends_in(self.key, &["secret", "secrets"])
            && (first.starts_with("secretName:") || first.starts_with("name:"))
        {
            return 0;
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
        end
    }
}

/// The length of a quoted value with its quotes, or zero where the quotes hold no secret.
fn quoted(text: &str) -> Option<usize> {
    let quote = ["\"", "'", "\\\"", "`"].into_iter().find(|quote| text.starts_with(quote))?;
    let content = &text[quote.len()..];
    // In `grep "token=" file`, the quote closes a string and opens none.
    let closes = ends_here(content.trim_start_matches([')', ',', ';']));
    if closes || (!content.starts_with(char::is_alphabetic) && is_reference(content)) {
        return Some(0);
    }
    let is_escaped = |end: &usize| (end - content[..*end].trim_end_matches('\\').len()) % 2 == 1;
    let end = content.match_indices(quote).map(|(end, _)| end).find(|end| quote != "\"" || !is_escaped(end));
    let Some(end) = end else { return Some(quote.len() + word(content, true)) };
    let content = &content[..end];
    Some(match before_substitution(content) {
        // Backticks hold a word of Markdown, or else a command.
        _ if content.is_empty() || (quote == "`" && content.contains(' ')) => 0,
        plain if plain < end && quote != "'" => quote.len() + plain,
        _ => end + 2 * quote.len(),
    })
}

/// The length of the text before a command that a shell would run inside it.
fn before_substitution(text: &str) -> usize {
    let backticks = text.find('`').filter(|first| text[first + 1..].contains('`'));
    text.find("$(").into_iter().chain(backticks).min().unwrap_or(text.len())
}

/// The length of a list or an object.
fn bracketed(text: &str) -> usize {
    let mut depth = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    let closes = |c| {
        match c {
            '"' if !is_escaped => in_string = !in_string,
            '[' | '{' if !in_string => depth += 1,
            ']' | '}' if !in_string => depth -= 1,
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        depth == 0
    };
    text.find(closes).map_or(text.len(), |end| end + 1)
}

fn ends_here(rest: &str) -> bool {
    rest.chars().next().is_none_or(char::is_whitespace)
}

/// The length of a value without quotes.
fn word(text: &str, in_command: bool) -> usize {
    let mut characters = text.char_indices();
    while let Some((at, c)) = characters.next() {
        let after = &text[at + c.len_utf8()..];
        let ends = match c {
            '"' | '\'' | '`' | ';' | '|' | '<' | '>' if in_command => true,
            '\\' if in_command && !after.starts_with(['n', 'r', '"']) => characters.next().is_none(),
            '\\' => in_command,
            '$' => after.starts_with('('),
            // The next field of a query or of a connection string.
            '&' | ';' | ',' => {
                ends_here(after) || after.starts_with('&') || after[leading_name(after).len()..].starts_with('=')
            }
            '.' | ')' | ']' | '}' | '"' | '\'' | '`' => {
                ends_here(after.strip_prefix([',', '.', ':', ';']).unwrap_or(after))
            }
            _ => c.is_whitespace(),
        };
        if ends {
            return at;
        }
    }
    text.len()
}
