//! A call's arguments, laid out for a person to read.

use super::card::barred;
use crate::client::escape;

/// Arguments of these lengths are indented. Shorter ones read well on one line, and longer ones would grow too much.
const INDENTED_LENGTHS: std::ops::Range<usize> = 61..64 * 1024;

/// Escapes compact JSON, adds white space to it, and shows a string of several lines as those lines. Nothing else
/// changes, where a parser would round numbers or reorder keys.
pub fn readable(json: &str) -> String {
    let is_indented = INDENTED_LENGTHS.contains(&json.len())
        || (json.len() < INDENTED_LENGTHS.start && tokens(json).any(|token| lines_of(token).is_some()));
    let mut text = String::new();
    let mut depth = 0_usize;
    let mut previous = "";
    let mut follows_lines = false;
    let mut tokens = tokens(json).peekable();
    while let Some(token) = tokens.next() {
        let opened = matches!(previous, "{" | "[");
        let closes = matches!(token, "}" | "]");
        depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
        let indent = |depth| if is_indented { "  ".repeat(depth) } else { String::new() };
        // After the last of several lines, a comma would pass for part of the text.
        if !(follows_lines && token == ",") {
            if follows_lines || (is_indented && (opened != closes || previous == ",")) {
                text.extend(["\n", &indent(depth)]);
            } else if is_indented && previous == ":" {
                text.push(' ');
            }
            let lines = lines_of(token).filter(|_| tokens.peek() != Some(&":"));
            follows_lines = lines.is_some();
            match lines {
                Some(lines) => text += &block(&lines, &indent(depth + 1)),
                None => text += &escape::text(token),
            }
        }
        previous = token;
    }
    text
}

/// Splits off each string and each mark of punctuation.
fn tokens(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut is_escaped = false;
        let ends_string = |c| {
            let ends = !is_escaped && c == '"';
            is_escaped = !is_escaped && c == '\\';
            ends
        };
        let length = match json.strip_prefix('"') {
            Some(rest) => rest.find(ends_string).map(|end| end + 2),
            None => json.find(['"', ',', ':', '{', '}', '[', ']']).map(|start| start.max(1)),
        };
        let (token, rest) = json.split_at(length.unwrap_or(json.len()));
        json = rest;
        Some(token).filter(|token| !token.is_empty())
    })
}

/// The text of a string that has several lines.
fn lines_of(token: &str) -> Option<String> {
    let text: String = token.contains(r"\n").then(|| serde_json::from_str(token).ok())??;
    text.trim_end_matches('\n').contains('\n').then_some(text)
}

fn block(text: &str, indent: &str) -> String {
    format!("({} lines)\n{}", text.lines().count(), barred(&escape::lines(text), indent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_numbers_order_and_strings() {
        let json = r#"{"z":123456789012345678901234567890,"a":[1e+30,{},[]],"s":"a\\","t":"\",{:[ "}"#;
        let expected = r#"{
  "z": 123456789012345678901234567890,
  "a": [
    1e+30,
    {},
    []
  ],
  "s": "a\\",
  "t": "\",{:[ "
}"#;
        assert_eq!(readable(json), expected);
    }

    #[test]
    fn lines_are_lines_and_none_passes_for_an_argument() {
        let json = r#"{"a\nb\nc":"x\n\"force\": false,\n\ty\\n\u001b\n","z":"C:\\new\n"}"#;
        let expected = r#"{
  "a\nb\nc": (3 lines)
    │ x
    │ "force": false,
    │ ⇥y\n\u001b
    │
  "z": "C:\\new\n"
}"#;
        assert_eq!(readable(json), expected);
        assert_eq!(readable(r#"{"s":"a\nb"}"#), "{\n  \"s\": (2 lines)\n    │ a\n    │ b\n}");
    }

    #[test]
    fn large_arguments_still_break_their_lines() {
        let long = "x".repeat(INDENTED_LENGTHS.end);
        let json = format!(r#"{{"a":["{long}\nrm -rf /",1],"b":"c\nd"}}"#);
        assert_eq!(
            readable(&json),
            format!("{{\"a\":[(2 lines)\n│ {long}\n│ rm -rf /\n1],\"b\":(2 lines)\n│ c\n│ d\n}}")
        );
    }
}
