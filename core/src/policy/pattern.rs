//! A compiled RE2 pattern.

use regex::bytes::{Regex, RegexBuilder};

use super::re2;
use crate::call::limits;

/// It searches bytes, as RE2 does, which shows in `\B` and `\C`.
#[derive(Debug)]
pub struct Pattern(Regex);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("is no regular expression in RE2's syntax: {0}")]
    Syntax(&'static str),
    #[error("is too large or too deeply nested; use smaller counts, or split it")]
    TooLarge,
}

impl Pattern {
    /// `most_bytes` bounds the size of the compiled program.
    pub fn compile(source: &str, most_bytes: usize) -> Result<Self, PatternError> {
        limits::TEXT.check("the pattern", source.len()).map_err(|_| PatternError::TooLarge)?;
        let translated = re2::translate(source).map_err(PatternError::Syntax)?;
        let built =
            RegexBuilder::new(&translated).size_limit(most_bytes).dfa_size_limit(most_bytes.min(2 << 20)).build();
        built.map(Self).map_err(|_| PatternError::TooLarge)
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{mangled, seeded};

    fn compile(source: &str) -> Result<Pattern, PatternError> {
        Pattern::compile(source, 10 << 20)
    }

    #[test]
    fn a_pattern_means_what_it_does_to_re2() {
        for (source, matching, other) in [
            ("[;&&|]", "a & b", "a b"),
            ("[a~~b]", "~", "c"),
            ("[+--]", ",", "a"),
            ("^[[a]]$", "[]", "a"),
            (r"\>\s*/etc", "echo > /etc", "echo /etc"),
            (r"\<", "a<b", "a b"),
            (r"^\w$", "e", "é"),
            (r"^\d$", "3", "٣"),
            (r"\s", "\t", "\u{a0}\u{b}"),
            (r"\brm\b", "érm", "arm"),
            (r"^[\w-.]+$", "a-.", ","),
            (r"\${", "${x}", "$x"),
            (r"^\Q.\E$", ".", "a"),
            (r"^[\w.-]{1,253}$", "a.example.com", &"a".repeat(254)),
            ("^a{,2}$", "a{,2}", "aa"),
            (r"\101\x42\x{43}", "ABC", "abc"),
            ("a(?i)b|c", "C", "Ab"),
            ("((?i)a)b", "Ab", "AB"),
            (r"(?i)\W", "-", "\u{212a}"),
            ("a$", "a", "a\n"),
            ("(?m)a$", "a\n", "a\r"),
            (r"\p{^Greek}", "a", "α"),
            (r"\pC", "\0", "\u{378}"),
            (r"[[:^alpha:]\x{D800}]", "1", "a"),
            ("^ab?$", "a", "abb"),
            ("^a{0}b{01}$", "b{01}", "b"),
            ("^a{1000}$", &"a".repeat(1000), "a"),
            ("(?P<a_1>a)(?<b>b)", "ab", "a"),
            ("(?s)a.b", "a\nb", "ab"),
            ("(?U)a.b", "a-b", "a\nb"),
            (r"\P{^Greek}", "α", "a"),
            (r"\p{Old_Italic}", "\u{10300}", "a"),
            (r"\p{Any}", "\n", ""),
            (r"[a\p{Cs}]", "a", "b"),
            (r"\a\t\n\v\f\r", "\x07\t\n\x0b\x0c\r", "atnvfr"),
        ] {
            let pattern = compile(source).unwrap();
            assert_eq!([matching, other].map(|text| pattern.is_match(text)), [true, false], "{source}");
        }
    }

    #[test]
    fn what_re2_refuses_is_refused() {
        let sources = r"( ) [a [] [b-a] [a-\d] [[:x:]] * a** a{1001} a{2,1} (a{100}){11} (?=a) (?x)a (?i-) (?<>a) (?<a-b>a) \1 \ \e
            \u00e9 \x1 \x{110000} \p{Alphabetic} \p{greek} [\b]";
        for source in sources.split_whitespace() {
            assert!(matches!(compile(source), Err(PatternError::Syntax(_))), "{source}");
        }
    }

    #[test]
    fn a_huge_pattern_is_refused() {
        for source in ["a".repeat(20_000), format!("{}{}", "(".repeat(5000), ")".repeat(5000))] {
            assert_eq!(compile(&source).unwrap_err(), PatternError::TooLarge);
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn whatever_is_translated_is_valid(bytes in mangled(r"(?i:a|[^]\d-x[:word:]]{2,3}?)\Q*\E(?P<n>\x{e9}\012$)\PN")) {
            if let Ok(translated) = re2::translate(&String::from_utf8_lossy(&bytes)) {
                prop_assert!(regex_syntax::ParserBuilder::new().utf8(false).build().parse(&translated).is_ok());
            }
        }
    }
}
