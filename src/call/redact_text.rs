//! Finds secrets in free text, such as a preview, in time that grows with the text alone.

use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::redact::{MASK, Redactor, is_pair_name};

/// Past this many bytes of secrets, a search would cost more than the call: the text goes whole.
const MOST_SOUGHT: usize = 64 * 1024;

/// Both searches look at the text as it was given, so that masking one secret hides no other's key.
pub fn mask(redactor: &Redactor, text: &str, secrets: &[String]) -> String {
    let Some(mut spans) = known(text, secrets) else { return MASK.into() };
    spans.extend(assigned(redactor, text));
    spans.sort_unstable_by_key(|span| span.start);
    let (mut masked, mut done) = (String::with_capacity(text.len()), None);
    for span in spans {
        if done.is_none_or(|done| span.start > done) {
            masked.extend([&text[done.unwrap_or(0)..span.start], MASK]);
        }
        done = done.max(Some(span.end));
    }
    masked + &text[done.unwrap_or(0)..]
}

/// Where the call's own secrets are, as they are or as JSON spells them. `None` where that is too much work.
fn known(text: &str, secrets: &[String]) -> Option<Vec<Range<usize>>> {
    let mut sought: Vec<_> = secrets.iter().filter(|secret| secret.len() <= text.len()).cloned().collect();
    if sought.is_empty() {
        return Some(Vec::new());
    }
    if sought.iter().map(String::len).sum::<usize>() > MOST_SOUGHT {
        return None;
    }
    let quoted: Vec<_> = sought.iter().map(|secret| serde_json::Value::from(secret.as_str()).to_string()).collect();
    sought.extend(quoted.iter().map(|quoted| quoted[1..quoted.len() - 1].to_owned()));
    sought.sort_unstable();
    sought.dedup();
    let finder = AhoCorasick::new(sought).ok()?;
    let spans: Vec<_> = finder.find_overlapping_iter(text).map(|found| found.range()).take(text.len() + 1).collect();
    (spans.len() <= text.len()).then_some(spans)
}

/// What follows `password:` and the like, or the `value:` after `name: DB_PASSWORD`.
fn assigned(redactor: &Redactor, text: &str) -> Vec<Range<usize>> {
    let is_word = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let (mut spans, mut at, mut in_secret_pair) = (Vec::new(), 0, false);
    while let Some(sign) = text[at..].find([':', '=']).map(|offset| at + offset) {
        let key = text[at..sign].trim_end_matches([' ', '\t', '"', '\'']).rsplit(|c| !is_word(c)).next().unwrap_or("");
        let value = text[sign + 1..].trim_start_matches([' ', '\t']);
        at = text.len() - value.len();
        if redactor.names_a_secret(key) || (in_secret_pair && key.eq_ignore_ascii_case("value")) {
            let length = value_length(&text[..sign], value);
            spans.extend((length > 0).then_some(at..at + length));
            at += length;
        }
        in_secret_pair = is_pair_name(key)
            && value
                .trim_start_matches(['"', '\''])
                .split(|c| !is_word(c))
                .next()
                .is_some_and(|name| redactor.names_a_secret(name));
    }
    spans
}

/// How much of `text` is the value that it opens with: a quoted string, or else the rest of the
/// line and the lines after it that are indented more than the key's.
fn value_length(before: &str, text: &str) -> usize {
    let mut escaped = false;
    let closes = |c| {
        let was_escaped = escaped;
        escaped = c == '\\' && !was_escaped;
        c == '"' && !was_escaped
    };
    if let Some(length) = text.strip_prefix('"').and_then(|quoted| quoted.find(closes)) {
        return length + 2;
    }
    let mut end = text.find(['\r', '\n']).unwrap_or(text.len());
    // The marks of a list and of a diff count as indentation.
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '+', '-']).len();
    let key_indent = indent(before.rsplit('\n').next().unwrap_or(""));
    let mut at = end;
    for line in text[end..].split_inclusive('\n') {
        if !line.trim().is_empty() {
            if indent(line) <= key_indent {
                break;
            }
            end = at + line.trim_end().len();
        }
        at += line.len();
    }
    end
}
