//! Secrets that are known by their own form, or by the syntax around them, whatever they are called.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::{Regex, RegexBuilder};

/// The shortest text without a space, a colon or `<` in which any of the patterns matches.
pub const SHORTEST_WORD: usize = 15;

/// The secret is the pattern's group, or all of it where it has none.
///
/// Each is searched for alone. As one pattern, an alternative that fails only at the end of a long text would be
/// tried again after each match of another, which is quadratic.
const PATTERNS: [&str; 9] = [
    // Tokens whose issuers give them a prefix: GitHub, GitLab, Slack, OpenAI and Anthropic, Stripe, AWS, Google,
    // npm, PyPI, Hugging Face, Vault, Docker, DigitalOcean, Shopify, SendGrid and age.
    r"(?x) (?: gh[pousr]_[[:alnum:]]{20,} | github_pat_\w{20,} | glpat-[\w-]{20,}
        | (?:xox[abeprs]|xapp)-[0-9][\w-]{9,} | [sr]k_(?:live|test)_[[:alnum:]]{16,} | whsec_[[:alnum:]]{24,}
        | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}
        | \bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[[:alnum:]]{20,})
        | \bnpm_[[:alnum:]]{36,} | pypi-AgE[\w-]{20,} | \bhf_[[:alnum:]]{30,} | \bhv[sb]\.[\w-]{24,}
        | dckr_pat_[\w-]{20,} | do[opr]_v1_[[:xdigit:]]{40,} | shp(?:at|ss|ca)_[[:xdigit:]]{32,}
        | \bSG\.[\w-]{22}\.[\w-]{20,} | AGE-SECRET-KEY-1[A-Z0-9]{20,} )",
    // A JWT.
    r"eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]+",
    r"hooks\.slack\.com/services/\w+/\w+/(\w+)",
    // A URL's password. It must not look like a port that is followed by a path, a query or a fragment.
    r#"(?x) ://[^\s:/"'?\#]*: ( [0-9]{1,5} | (?:[^\s/"`0-9] | [0-9]{1,5}[^\s/"`0-9?\#] | [0-9]{6}) [^\s/"`]*
        | [^\s/"'`:@0-9][^\s"'`:@]* ) @"#,
    r"\b[Bb]earer +([\w.~+/-]{20,}=*)",
    r#"\bcurl\b[^\n|;&]*? (?:-u ?|--user[ =])["']?[^\s:"']*:([^\s"'`;|&$][^\s"'`;|&]*)"#,
    r#"\b(?:mysql\w*|mariadb|sshpass) (?:[^\n|;&]*? )??-p["']?([^\s"'`;|&$][^\s"'`;|&]*)"#,
    r"(?i)\b(?:identified by|(?:with|login|encrypted) password|(?:user|role) \w+ password) +'([^'\n]+)'",
    r"(?i)<\w*(?:password|passphrase|secret|apikey)>([^<\n]+)</",
];

const KEY_BLOCK: &str = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
/// A word of a key block that is this long is taken for part of the key, wherever it stands.
const KEY_LINE: usize = 40;

/// Most text holds none, and this one search says so.
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    compile(&PATTERNS.iter().chain([&KEY_BLOCK]).map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|"))
});
static EACH: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| PATTERNS.map(compile));
static KEY_BEGINS: LazyLock<Regex> = LazyLock::new(|| compile(KEY_BLOCK));
/// A line break may be spelt out, as in a service account's JSON.
static KEY_WORDS: LazyLock<Regex> = LazyLock::new(|| compile(r"\\[nr]|[\w+/=-]+"));

/// Without Unicode's classes a pattern is small, and its word boundaries are quick in any text.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them")]
pub fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    if !ANY.is_match(text.as_bytes()) {
        return Vec::new();
    }
    let matches = EACH.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes()));
    let mut spans: Vec<_> = matches.map(|found| found.get(1).unwrap_or(found.get_match()).range()).collect();
    spans.retain(|span| !super::references::is_reference(&text[span.clone()]));
    spans.extend(KEY_BEGINS.find_iter(text.as_bytes()).flat_map(|begin| key_lines(text, begin.end())));
    spans
}

/// Only what could be a line of the key is taken, so that a command between two markers stays readable.
fn key_lines(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let rest = &text[start..];
    let body = &rest[..rest.find("-----").unwrap_or(rest.len())];
    let is_closed = rest[body.len()..].trim_start_matches('-').starts_with("END");
    let words = KEY_WORDS.find_iter(body.as_bytes()).map(|word| word.range());
    let words = words.filter(move |word| !body[word.clone()].starts_with('\\'));
    let is_key = move |word: &Range<usize>| {
        let before = &body[..word.start];
        let after = &body[word.end..];
        let is_alone = || {
            let margin = before.trim_end_matches([' ', '\t', '+', '-']);
            (margin.ends_with('\n') || margin.ends_with(r"\n")) && after.starts_with(['\r', '\n', '\\'])
        };
        let has_content = body[word.clone()].contains(char::is_alphanumeric);
        has_content && (word.len() >= KEY_LINE || (is_closed && (is_alone() || after.trim_start().is_empty())))
    };
    words.filter(is_key).map(move |word| start + word.start..start + word.end)
}
