//! What a word of a command becomes once bash has expanded it, as far as that can be known beforehand.

use std::sync::LazyLock;

use brush_parser::word::{Parameter, ParameterExpr, SpecialParameter, WordPiece, WordPieceWithSource};
use regex::Regex;

use super::{Judge, parse};
use crate::content::{Kind, paths::Written, phrases::quoted};

#[derive(Clone, Debug)]
pub struct Word {
    /// Without its quotes. An expansion stays as it was written, and so does `~`.
    pub text: String,
    /// How many bytes at the start of `text` every result begins with.
    pub fixed: usize,
    /// It has wildcards or braces, and so may become several words.
    pub is_pattern: bool,
    /// It has a part that only run time can fill in.
    pub is_variable: bool,
    /// That part may split into any words at all, or none.
    pub splits: bool,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), fixed: text.len(), is_pattern: false, is_variable: false, splits: false }
    }

    /// One word that is not known, but for the first `fixed` bytes.
    pub fn variable(text: &str, fixed: usize) -> Self {
        Self { fixed, is_variable: true, ..Self::literal(text) }
    }

    pub fn exact(&self) -> Option<&str> {
        (!self.is_pattern && !self.is_variable).then_some(&self.text)
    }

    pub fn may_be_many(&self) -> bool {
        self.is_pattern || self.splits
    }

    /// The rest of it, from a place within its fixed start.
    pub fn from(&self, at: usize) -> Self {
        Self { text: self.text[at..].to_owned(), fixed: self.fixed - at, ..*self }
    }

    pub fn as_path(&self) -> Written<'_> {
        match self {
            Self { is_variable: true, .. } => Written::Variable(&self.text),
            Self { is_pattern: true, .. } => Written::Pattern(&self.text),
            _ => Written::Exact(&self.text),
        }
    }
}

/// A word in the making.
#[derive(Default)]
struct Expansion {
    text: String,
    /// Where its first part that is not literal starts.
    fixed: Option<usize>,
    is_pattern: bool,
    is_variable: bool,
    splits: bool,
    /// Where the first unquoted `[` and `{` stand.
    bracket: Option<usize>,
    brace: Option<usize>,
    has_brace_list: bool,
}

impl Expansion {
    fn unfix(&mut self, at: usize) {
        self.fixed = Some(self.fixed.map_or(at, |fixed| fixed.min(at)));
    }

    fn push_variable(&mut self, source: &str, splits: bool) {
        self.unfix(self.text.len());
        self.is_variable = true;
        self.splits |= splits;
        self.text.push_str(source);
    }

    fn push_unquoted(&mut self, text: &str) {
        for c in text.chars() {
            let at = self.text.len();
            let pattern_start = match c {
                '*' | '?' => Some(at),
                '[' => {
                    self.bracket.get_or_insert(at);
                    None
                }
                ']' => self.bracket,
                '{' => {
                    self.brace.get_or_insert(at);
                    None
                }
                ',' | '.' if self.brace.is_some() => {
                    self.has_brace_list |= c == ',' || self.text.ends_with('.');
                    None
                }
                '}' => self.brace.filter(|_| self.has_brace_list),
                _ => None,
            };
            if let Some(start) = pattern_start {
                self.unfix(start);
                self.is_pattern = true;
            }
            self.text.push(c);
        }
    }

    fn finish(self) -> Word {
        let Self { text, fixed, is_pattern, is_variable, splits, .. } = self;
        Word { fixed: fixed.unwrap_or(text.len()), text, is_pattern, is_variable, splits }
    }
}

#[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests compile it")]
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// The expansions that only take a variable's text or a part of it. The others can assign, or evaluate text as code.
static PLAIN_EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^\$\{#?(\w+|[@*#?$!])(\[[@*]\])?((:?[-+]|[#%/^,])([^$`'"\\{}()<>]|\$\w+)*|:[0-9]+(:-?[0-9]+)?)?\}$"#)
});
pub static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)secret|token|passw|credential|api_?key|_(key|pass|pwd|pat|dsn|auth)(\b|_)",
        "|(database|db|redis|mongo(db)?|postgres|amqp)_ur[il]"
    ))
});
/// `{Z..a}` spells a backquote, which bash then runs.
static RANGE_OF_LETTERS: LazyLock<Regex> = LazyLock::new(|| regex(r"\{[^0-9{]\.\.[^0-9]"));

impl Judge<'_> {
    /// Judges the commands that stand in a word, and returns what it expands to.
    pub(super) fn word(&mut self, source: &str) -> Word {
        if parse::is_single_quoted(source) {
            return Word::literal(&source[1..source.len() - 1]);
        }
        let mut word = Expansion::default();
        if !source.contains(['\'', '"', '\\', '$', '`']) {
            word.push_unquoted(source);
        } else {
            match parse::word(source, &mut self.budget) {
                Ok(pieces) => self.pieces(&mut word, source, &pieces, false),
                Err(why) => self.unreadable(&mut word, source, why),
            }
        }
        // Braces are expanded first, so they can put an expansion together that is nowhere to be seen.
        if word.has_brace_list && (source.contains(['$', '`']) || RANGE_OF_LETTERS.is_match(source)) {
            self.unreadable(&mut word, "", "braces stand with an expansion, or hold a range of letters");
        }
        word.finish()
    }

    /// The same for the body of a here-document whose delimiter is not quoted.
    pub(super) fn here_document(&mut self, source: &str) -> Word {
        if !source.contains(['\\', '$', '`']) {
            return Word::literal(source);
        }
        let mut word = Expansion::default();
        match parse::here_document(source, &mut self.budget) {
            Ok(pieces) => self.pieces(&mut word, source, &pieces, true),
            Err(why) => self.unreadable(&mut word, source, why),
        }
        word.finish()
    }

    fn unreadable(&mut self, word: &mut Expansion, source: &str, why: &str) {
        self.content.note_opaque(why);
        word.push_variable(source, true);
    }

    fn pieces(&mut self, word: &mut Expansion, whole: &str, pieces: &[WordPieceWithSource], is_quoted: bool) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let source = &whole[*start_index..*end_index];
            match piece {
                // The parser leaves as text an expansion that it cannot read. Text that would have ended the word shows
                // that it and the tokenizer disagree about a quote.
                WordPiece::Text(text)
                    if text.contains('`')
                        || (text == "$" && whole[*end_index..].starts_with(['(', '{', '[']))
                        || (!is_quoted && text.contains([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')'])) =>
                {
                    self.unreadable(word, source, "it does not parse as bash");
                }
                WordPiece::Text(text) if is_quoted => word.text.push_str(text),
                WordPiece::Text(text) => word.push_unquoted(text),
                WordPiece::SingleQuotedText(text) => word.text.push_str(text),
                WordPiece::EscapeSequence(escape) => word.text.push_str(&escape[1..]),
                WordPiece::AnsiCQuotedText(text) => match simple_escapes(text) {
                    Some(text) => word.text.push_str(&text),
                    None => word.push_variable(source, false),
                },
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(word, whole, inner, true),
                WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(word, whole, inner, true);
                    self.unreadable(word, "", "it has text that a translation can replace");
                }
                WordPiece::ParameterExpansion(expansion) => self.parameter(word, source, expansion, is_quoted),
                WordPiece::CommandSubstitution(script) => {
                    // In brackets, a comment or a here-document that would run past the end in bash fails to parse.
                    self.script(&format!("( {script})"));
                    word.push_variable(source, !is_quoted);
                }
                WordPiece::BackquotedCommandSubstitution(script) => {
                    if source.contains('\\') {
                        self.content.note_opaque("backquotes hold a backslash");
                    }
                    self.apart(|judge| judge.script(script));
                    word.push_variable(source, !is_quoted);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.arithmetic(&expression.value);
                    word.push_variable(source, false);
                }
                WordPiece::TildeExpansion(_) => word.push_variable(source, false),
            }
        }
    }

    fn parameter(&mut self, word: &mut Expansion, source: &str, expansion: &ParameterExpr, is_quoted: bool) {
        if word.text.is_empty() && matches!(source, "$HOME" | "${HOME}") {
            return word.text.push('~');
        }
        if source.starts_with("${") && !PLAIN_EXPANSION.is_match(source) {
            self.commands_within(&source[2..]);
            return self.unreadable(word, source, "it has an expansion that can assign, or run code");
        }
        // A loop's variable holds one of the loop's words, whatever it is called.
        let name_onward = source.trim_start_matches(['$', '{']);
        let rest = name_onward.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = &name_onward[..name_onward.len() - rest.len()];
        if SECRET_NAME.is_match(if self.loop_variables.iter().any(|own| own == name) { rest } else { source }) {
            self.content.note(Kind::Credential, format!("use the secret in {}", quoted(source)));
        }
        let is_a_number = matches!(
            expansion,
            ParameterExpr::Parameter {
                parameter: Parameter::Special(SpecialParameter::LastExitStatus | SpecialParameter::ProcessId),
                ..
            }
        );
        word.push_variable(source, !is_a_number && (!is_quoted || source.contains('@')));
    }

    /// Bash evaluates a variable's text as arithmetic too, and a subscript in that text can run a command.
    pub(super) fn arithmetic(&mut self, expression: &str) {
        if !expression.bytes().all(|byte| byte.is_ascii_digit() || b" \t+-*/%()<>=!&|^~?:".contains(&byte)) {
            self.commands_within(expression);
            self.content.note_opaque("it does arithmetic on text that is not a plain number");
        }
    }

    /// Judges the substitutions in text that is opaque in any case, since one of them may be destructive.
    pub(super) fn commands_within(&mut self, text: &str) {
        self.nested(|judge| drop(judge.here_document(text)));
    }
}

/// The text of `$'...'`, if it has only the usual escapes.
fn simple_escapes(text: &str) -> Option<String> {
    let mut characters = text.chars();
    let mut plain = String::new();
    while let Some(c) = characters.next() {
        plain.push(match (c, (c == '\\').then(|| characters.next()).flatten()) {
            (_, Some('n')) => '\n',
            (_, Some('t')) => '\t',
            (_, Some('r')) => '\r',
            (_, Some(same @ ('\\' | '\'' | '"'))) => same,
            ('\\', _) => return None,
            _ => c,
        });
    }
    Some(plain)
}
