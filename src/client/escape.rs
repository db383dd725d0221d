//! Makes text from an agent, a person or the sidecar safe to show: nothing in it can move the
//! cursor, start a line, reorder its neighbours, hide, or pass for another letter.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex};

use super::lookalike;

/// Control, format, private and unassigned characters, every separator but the plain space, and
/// whatever else is drawn as nothing (U+2800 is the blank Braille cell).
#[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests compile it")]
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}\u{2800}--\x20]").expect("a valid pattern")
});

#[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests compile it")]
static AMBIGUOUS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\t\r\n⇥␍]|\\u[[:xdigit:]]{4}").expect("a valid pattern"));

/// Escapes hidden and lookalike characters as JSON would, so compact JSON stays JSON with the same meaning.
pub fn text(text: &str) -> Cow<'_, str> {
    let visible = escape_hidden(text);
    let mut marked = String::new();
    let mut done = 0;
    for start in lookalike::find(&visible) {
        let end = visible.ceil_char_boundary(start + 1);
        marked.extend([&visible[done..start], &unicode_escapes(&visible[start..end])]);
        done = end;
    }
    if done == 0 { visible } else { (marked + &visible[done..]).into() }
}

/// Escapes one line of plain text, such as a script's, in which a backslash is itself. A tab is `⇥` and a carriage
/// return `␍`. Text that would pass for one of these or for a `\u` escape is spelt out, so no two lines look alike.
pub fn line(line: &str) -> String {
    let marked = AMBIGUOUS.replace_all(line, |found: &Captures| match &found[0] {
        "\t" => "⇥".to_owned(),
        "\r" => "␍".to_owned(),
        other => {
            let (first, rest) = other.split_at(other.ceil_char_boundary(1));
            unicode_escapes(first) + rest
        }
    });
    text(&marked).into_owned()
}

/// Escapes each [`line`], and keeps the breaks between them. Show the result set apart, so no line passes for Sayso's.
pub fn lines(text: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// Whether [`text`] would spell out a letter that passes for another.
pub fn has_lookalike(text: &str) -> bool {
    !lookalike::find(&escape_hidden(text)).is_empty()
}

fn unicode_escapes(character: &str) -> String {
    character.encode_utf16().map(|unit| format!(r"\u{unit:04x}")).collect()
}

fn escape_hidden(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    HIDDEN.replace_all(text, |found: &Captures| match &found[0] {
        "\n" => r"\n".to_owned(),
        "\r" => r"\r".to_owned(),
        "\t" => r"\t".to_owned(),
        other => unicode_escapes(other),
    })
}

/// Escapes a value and puts it in double quotes, which nothing inside can close.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", text(&value.replace('\\', r"\\").replace('"', "\\\"")))
}

/// Formats one of several values on a line. It is quoted if it could be mistaken for more than one.
pub fn word(value: &str) -> String {
    if is_plain(value) { value.to_owned() } else { quoted(value) }
}

/// Formats one argument of a command that the reader may paste into a shell.
pub fn shell(value: &str) -> String {
    if is_plain(value) { value.to_owned() } else { format!("'{}'", escape_hidden(value).replace('\'', r#"'"'"'"#)) }
}

fn is_plain(value: &str) -> bool {
    !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@+".contains(c))
}

/// Keeps the first `max_chars` characters, and adds an ellipsis if there were more.
pub fn truncate(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(text("a\nb\r\t\x1b[2J\x7f\u{9b}"), r"a\nb\r\t\u001b[2J\u007f\u009b");
        assert_eq!(text("\u{202e}\u{2066}\u{61c}\u{200b}\u{feff}"), r"\u202e\u2066\u061c\u200b\ufeff");
        assert_eq!(text("\u{2028}\u{a0}\u{3164}\u{2800}\u{fe0f}"), r"\u2028\u00a0\u3164\u2800\ufe0f");
        assert_eq!(text("\u{e0041}"), r"\udb40\udc41");
    }

    #[test]
    fn visible_text_is_left_alone() {
        assert_eq!(text("naïve 日本語 שלום 🚀 C:\\dir"), "naïve 日本語 שלום 🚀 C:\\dir");
    }

    #[test]
    fn a_line_keeps_its_backslashes_and_marks_what_is_not_seen() {
        assert_eq!(lines("printf 'a\\tb\\n' \\\n\tx\r\n"), "printf 'a\\tb\\n' \\\n⇥x␍\n");
        assert_eq!(line("⇥ \u{202e} \\u202e \n"), r"\u21e5 \u202e \u005cu202e \u000a");
    }

    #[test]
    fn a_word_cannot_pass_for_two() {
        assert_eq!(word("alice@example.com"), "alice@example.com");
        assert_eq!(word("x verdict=allow"), r#""x verdict=allow""#);
        assert_eq!(word(r#"x\" y"#), r#""x\\\" y""#);
        assert_eq!(word(""), r#""""#);
    }

    #[test]
    fn a_shell_reads_back_one_argument() {
        let value = r#"o'brien $(echo no) `echo no`; "x" \ *"#;
        let script = format!("printf '<%s>' {}", shell(value));
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("<{value}>"));
    }

    proptest! {
        #[test]
        fn a_line_can_be_read_back(original in r"(\\|u|0009|t|\t|\r|\n|⇥|␍|\u{202e}|а|a){0,12}") {
            let shown = line(&original).replace('⇥', "\t").replace('␍', "\r");
            let code = |found: &Captures| char::from_u32(u32::from_str_radix(&found[1], 16).unwrap()).unwrap().to_string();
            prop_assert_eq!(Regex::new(r"\\u([0-9a-f]{4})").unwrap().replace_all(&shown, code), original);
        }

        #[test]
        fn escaped_json_keeps_its_meaning(characters: Vec<char>) {
            let value = String::from_iter(characters);
            let json = serde_json::to_string(&value).unwrap();
            prop_assert_eq!(&serde_json::from_str::<String>(&text(&json)).unwrap(), &value);
            prop_assert_eq!(&serde_json::from_str::<String>(&quoted(&value)).unwrap(), &value);
        }
    }
}
