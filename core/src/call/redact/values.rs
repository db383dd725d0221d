//! Where a value ends, in each syntax that a secret may be written in.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{names::leading_name, references::is_reference, shapes::compile};

/// A list of strings, or the braces that quote a value in a connection string.
static ENCLOSED: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:\[\s*(?:(?:"[^"]*"|'[^']*')\s*,?\s*)+\]|\{[^{}\s]+\})"#));
/// A header's value, up to a closing quote or a shell's operator. It may have fields such as `; a=b` and `a="b"`.
static HEADER_IN_COMMAND: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^(?:="[^"\s$`][^"\n$`]*"|[;&] ?[\w.-]+=|\$[\w{]|[^"'`\r\n;&|$\\])*"#));
/// A scheme or a first cookie, and then the words that hold a digit or an equals sign.
static HEADER_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| compile(r"^\S+(?: +[^\s0-9=]*[0-9=]\S*)+"));
static HEREDOC: LazyLock<Regex> = LazyLock::new(|| compile(r#"^<<[-~]?["']?\w+["']?\r?\n"#));

fn matched(pattern: &Regex, text: &str) -> Option<usize> {
    pattern.find(text.as_bytes()).map(|found| found.end())
}

pub fn first_line(text: &str) -> &str {
    &text[..text.find(['\r', '\n']).unwrap_or(text.len())]
}

pub fn enclosed(text: &str) -> Option<usize> {
    let end = matched(&ENCLOSED, text)?;
    Some(before_substitution(&text[..end + word(&text[end..], true)]))
}

pub fn header_in_command(text: &str) -> Option<usize> {
    matched(&HEADER_IN_COMMAND, text).map(|end| text[..end].trim_end().len())
}

pub fn header_in_prose(text: &str) -> Option<usize> {
    matched(&HEADER_IN_PROSE, text)
}

/// The length of a here-document with both of its markers.
pub fn heredoc(text: &str) -> Option<usize> {
    let mut end = matched(&HEREDOC, text)?;
    let marker = text[..end].trim_matches(|c: char| !c.is_alphanumeric() && c != '_');
    for line in text[end..].split_inclusive('\n') {
        if line.trim() == marker {
            return Some(end + line.trim_end().len());
        }
        end += line.len();
    }
    Some(end)
}

/// The length of a quoted value with its quotes, or zero where the quotes hold no secret.
pub fn quoted(text: &str) -> Option<usize> {
    let quote = ["\"\"\"", "'''", "\"", "'", "\\\"", "`"].into_iter().find(|quote| text.starts_with(quote))?;
    let content = &text[quote.len()..];
    // In `grep "token=" file`, the quote closes a string and opens none.
    let closes = quote.len() < 3 && ends_here(content.trim_start_matches([')', ',', ';']));
    // A shell expands nothing between single quotes, but a template engine does.
    let is_expanded = match quote {
        "'" => content.starts_with("{{"),
        _ => !content.starts_with(char::is_alphabetic) && is_reference(content),
    };
    if closes || is_expanded {
        return Some(0);
    }
    let is_escaped = |end: &usize| (end - content[..*end].trim_end_matches('\\').len()) % 2 == 1;
    let mut ends = content.match_indices(quote).map(|(end, _)| end).filter(|end| quote != "\"" || !is_escaped(end));
    let mut end = ends.next();
    // YAML and SQL write a single quote inside a string by doubling it.
    while quote == "'" && end.is_some_and(|end| content[end + 1..].starts_with('\'')) {
        end = ends.nth(1);
    }
    let Some(end) = end else { return Some(quote.len() + word(content, true)) };
    let content = &content[..end];
    Some(match before_substitution(content) {
        // Backticks hold a word of Markdown, or else a command.
        _ if content.is_empty() || (quote == "`" && content.contains(' ')) => 0,
        plain if plain < end && !quote.starts_with('\'') => quote.len() + plain,
        _ => end + 2 * quote.len(),
    })
}

/// The length of the text before a command that a shell would run inside it.
pub fn before_substitution(text: &str) -> usize {
    let backticks = text.find('`').filter(|first| text[first + 1..].contains('`'));
    text.find("$(").into_iter().chain(backticks).min().unwrap_or(text.len())
}

/// The length of a list or an object.
pub fn bracketed(text: &str) -> usize {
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
pub fn word(text: &str, in_command: bool) -> usize {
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
