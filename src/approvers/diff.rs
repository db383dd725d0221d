//! A preview as a unified diff.

use std::{fmt, time::Duration};

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::{client::escape, proto::Preview};

/// After this long the search for the shortest diff stops. The result is still right, but may be longer.
const SEARCH_TIME: Duration = Duration::from_millis(300);

/// One line of a diff, whose text is escaped.
#[derive(Serialize)]
pub struct Line {
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Same,
    Removed,
    Added,
    /// Sayso's own words, such as line numbers.
    Note,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.kind {
            Kind::Same => "  ",
            Kind::Removed => "- ",
            Kind::Added => "+ ",
            Kind::Note => "",
        };
        write!(f, "{mark}{}", self.text)
    }
}

pub fn lines(Preview { before, after }: &Preview) -> Vec<Line> {
    let note = |text: String| Line { kind: Kind::Note, text };
    if before == after {
        return vec![note("(no change)".into())];
    }
    let endings_differ = !before.is_empty() && !after.is_empty() && before.ends_with('\n') != after.ends_with('\n');
    let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_lines(before.as_str(), after.as_str());
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        // A short preview is shown whole, and needs no line numbers.
        if hunk.ops() != diff.ops() {
            lines.push(note(hunk.header().to_string()));
        }
        for change in hunk.iter_changes() {
            let kind = match change.tag() {
                ChangeTag::Delete => Kind::Removed,
                ChangeTag::Insert => Kind::Added,
                ChangeTag::Equal => Kind::Same,
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            lines.push(Line { kind, text: escape::line(text) });
            if endings_differ && change.missing_newline() {
                lines.push(note(r"\ no newline at the end".into()));
            }
        }
    }
    lines
}

pub fn plain(lines: &[Line]) -> String {
    lines.iter().map(Line::to_string).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn diff(before: &str, after: &str) -> String {
        plain(&lines(&Preview { before: before.into(), after: after.into() }))
    }

    #[test]
    fn marks_each_line_and_escapes_it() {
        assert_eq!(diff("a\nb", "a\n\x1b[1Ac"), "  a\n- b\n+ \\u001b[1Ac");
        assert_eq!(diff("a", "a"), "(no change)");
    }

    #[test]
    fn a_tab_differs_from_a_backslash_and_a_t() {
        assert_eq!(diff("a\tb", r"a\tb"), "- a⇥b\n+ a\\tb");
    }

    #[test]
    fn shows_a_change_of_line_ending() {
        assert_eq!(diff("a\n", "a\r\n"), "- a\n+ a␍");
        assert_eq!(diff("a\n", "a"), "- a\n+ a\n\\ no newline at the end");
    }

    #[test]
    fn numbers_the_lines_where_some_are_left_out() {
        assert_eq!(diff("1\n2\n3\n4\n5\n", "1\n2\n3\n4\n6\n"), "@@ -2,4 +2,4 @@\n  2\n  3\n  4\n- 5\n+ 6");
    }

    #[test]
    fn a_large_shuffled_preview_loses_no_change() {
        let lines = |step: u64| (0..140_000).map(|n| format!("{}\n", n * step % 140_009)).collect::<String>();
        let text = diff(&lines(1), &format!("{}extra\n", lines(7919)));
        let count = |mark| text.lines().filter(|line| line.starts_with(mark)).count();
        assert_eq!(count('+'), count('-') + 1);
        assert!(text.contains("+ extra"));
    }
}
