//! Calls `brush-parser`, within bounds.
//!
//! Its grammars backtrack, so brackets that are left open take exponential time, and they recurse without a limit. Each
//! call is therefore charged its worst case first. A few forms that it reads otherwise than bash does are refused.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use brush_parser::{
    ParserImpl, ParserOptions, Token, ast,
    word::{self, WordPieceWithSource},
};
use regex::Regex;

use crate::content::LONGEST;

/// Completes "it is opaque, because".
pub type Refusal = &'static str;

const UNREADABLE: Refusal = "it does not parse as bash";
const TOO_COMPLEX: Refusal = "it is too long or too deeply nested to judge";

const OPTIONS: ParserOptions = ParserOptions {
    enable_extended_globbing: false,
    posix_mode: false,
    sh_mode: false,
    tilde_expansion_at_word_start: false,
    tilde_expansion_after_colon: false,
    parser_impl: ParserImpl::Peg,
};

const MOST_TOKENS: usize = 4096;
const MOST_EXPANSIONS: usize = 256;
/// Each of these words makes the parser recurse.
const OPENERS: [&str; 11] = ["(", "{", "!", "[[", "if", "while", "until", "for", "case", "coproc", "function"];
const MOST_OPENERS: usize = 100;
/// The stack for one level of the parser's recursion, when it is not optimised.
const STACK_FOR_A_LEVEL: usize = 96 << 10;

/// The work that parsing may still take, in steps of about one byte. All the scripts in a call share it.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(8 * LONGEST)
    }
}

impl Budget {
    /// Charges for reading `length` bytes, and for reading them again at each of `branches` points of backtracking.
    pub fn charge(&mut self, length: usize, branches: usize) -> Result<(), Refusal> {
        let cost = 2usize.saturating_pow(branches.min(64) as u32).saturating_mul(length);
        self.0 = self.0.checked_sub(cost).ok_or(TOO_COMPLEX)?;
        Ok(())
    }
}

/// The inputs that are known to make the parser panic are refused beforehand, and any other is unreadable too.
fn with_stack<T, E>(levels: usize, parse: impl FnOnce() -> Result<T, E>) -> Result<T, Refusal> {
    let needed = (levels + 2) * STACK_FOR_A_LEVEL;
    let parsed = catch_unwind(AssertUnwindSafe(|| stacker::maybe_grow(needed, 2 * needed, parse)));
    parsed.ok().and_then(Result::ok).ok_or(UNREADABLE)
}

pub fn program(text: &str, budget: &mut Budget) -> Result<ast::Program, Refusal> {
    let tokens = tokens(text, budget)?;
    let levels = check_tokens(&tokens, budget)?;
    with_stack(levels, || brush_parser::parse_tokens(&tokens, &OPTIONS))
}

/// Whether it has no operator, comment or expansion.
pub fn is_only_words(text: &str, budget: &mut Budget) -> bool {
    let is_plain = |token: &Token| match token {
        Token::Word(word, _) => is_single_quoted(word) || !word.contains(['$', '`']),
        Token::Operator(..) => false,
    };
    let text = text.trim_end();
    !text.contains(" #")
        && !text.contains("\t#")
        && tokens(text, budget).is_ok_and(|tokens| tokens.iter().rev().skip(1).all(is_plain))
}

/// The last token is a line feed.
fn tokens(text: &str, budget: &mut Budget) -> Result<Vec<Token>, Refusal> {
    if text.len() > LONGEST {
        return Err("it is over 128 KiB long");
    }
    if text.contains('\0') || text.ends_with('\\') {
        return Err(UNREADABLE);
    }
    // After a process substitution, bash takes `#` for part of the word, and the tokenizer for a comment.
    let joined = text.replace("\\\n", "");
    if joined.contains(")#") && (joined.contains("<(") || joined.contains(">(")) {
        return Err(UNREADABLE);
    }
    let opens = |at: &usize| matches!(text.as_bytes().get(at + 1), Some(b'(' | b'{' | b'['));
    let expansions = memchr::memchr_iter(b'$', text.as_bytes()).filter(opens).count();
    if expansions > MOST_EXPANSIONS {
        return Err(TOO_COMPLEX);
    }
    budget.charge(text.len() + 64, 0)?;
    // The tokenizer holds back the rest of a here-document's line, and hands it out in quadratic time.
    if text.contains("<<") {
        let waiting = text.lines().filter(|line| line.contains("<<")).map(|line| line.len().pow(2) / 256);
        budget.charge(waiting.sum(), 0)?;
        // It also loses its place at an expansion in the rest of that line.
        let expands = |(_, rest): (&str, &str)| ["$(", "${", "$["].iter().any(|opener| rest.contains(opener));
        if joined.replace("<<<", " ").lines().filter_map(|line| line.split_once("<<")).any(expands) {
            return Err("an expansion follows a here-document on its line");
        }
    }
    // Without a last line feed, the tokenizer never returns from a here-document whose delimiter is empty.
    let text = format!("{text}\n");
    with_stack(expansions / 4, || brush_parser::uncached_tokenize_str(&text, &OPTIONS.tokenizer_options()))
}

/// Returns how deeply the parser may recurse.
fn check_tokens(tokens: &[Token], budget: &mut Budget) -> Result<usize, Refusal> {
    let mut openers = 0;
    let mut cases = 0;
    let mut depth = 0usize;
    let mut deepest = 0;
    for (index, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        openers += usize::from(OPENERS.contains(&text));
        cases += usize::from(text == "case");
        let next = tokens.get(index + 1);
        match token {
            Token::Operator(..) if text == "(" => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            Token::Operator(..) if text == ")" => depth = depth.saturating_sub(1),
            Token::Operator(..) if text == "<<" || text == "<<-" => {
                next.filter(|delimiter| is_a_plain_delimiter(delimiter.to_str())).ok_or(UNREADABLE)?;
                // Within a substitution, bash also ends the document at a line that only starts with the delimiter.
                let [_, _, body, end, ..] = &tokens[index..] else { return Err(UNREADABLE) };
                let may_end_it =
                    |line: &str| line.trim_start_matches('\t').starts_with(end.to_str()) && line.contains(')');
                if body.to_str().lines().any(may_end_it) {
                    return Err("a line of a here-document starts with its delimiter");
                }
            }
            Token::Operator(..) => {}
            Token::Word(..) => {
                // The parser panics at a descriptor that overflows, and takes `{name}>`, which sets a variable, for a word.
                let is_odd_descriptor = (text.len() > 9 && text.bytes().all(|byte| byte.is_ascii_digit()))
                    || (text.len() > 2 && text.starts_with('{') && text.ends_with('}'));
                let redirects =
                    |next: &Token| matches!(next, Token::Operator(operator, _) if operator.starts_with(['<', '>']));
                if is_odd_descriptor && next.is_some_and(|next| redirects(next) && touch(token, next)) {
                    return Err(UNREADABLE);
                }
                // Each word is tried as an assignment to an array's element.
                if text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').starts_with('[') {
                    let branches = 2 * text.matches(['[', '(']).count() + 5 * text.matches("${").count();
                    budget.charge(text.len(), branches)?;
                }
            }
        }
    }
    if tokens.len() > MOST_TOKENS || openers > MOST_OPENERS {
        return Err(TOO_COMPLEX);
    }
    budget.charge(8 * tokens.len(), deepest.saturating_sub(1) + cases)?;
    Ok(openers)
}

fn touch(first: &Token, second: &Token) -> bool {
    first.location().end.index >= second.location().start.index
}

fn is_a_plain_delimiter(word: &str) -> bool {
    let quoted = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    let name = quoted('\'').or_else(|| quoted('"')).or_else(|| word.strip_prefix('\\')).unwrap_or(word);
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

pub fn is_single_quoted(word: &str) -> bool {
    word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).is_some_and(|inner| !inner.contains('\''))
}

pub fn word(text: &str, budget: &mut Budget) -> Result<Vec<WordPieceWithSource>, Refusal> {
    let levels = charge_expansions(text, budget)?;
    with_stack(levels, || word::parse(text, &OPTIONS))
}

pub fn here_document(text: &str, budget: &mut Budget) -> Result<Vec<WordPieceWithSource>, Refusal> {
    // Bash joins such lines before it looks for the delimiter, so the document may end earlier than it seems to.
    if text.contains("\\\n") {
        return Err("a here-document that is not quoted has a continued line");
    }
    let levels = charge_expansions(text, budget)?;
    with_stack(levels, || word::parse_heredoc(text, &OPTIONS))
}

/// The parser backtracks only inside expansions. Returns how deeply it may recurse.
fn charge_expansions(text: &str, budget: &mut Budget) -> Result<usize, Refusal> {
    /// An opening bracket. The first two alternatives close before anything can nest in them, and so cost nothing.
    #[expect(clippy::expect_used, reason = "the pattern is a constant, and the tests compile it")]
    static BRACKET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\$?\([^()$`'"\\\[]*\)|\$\{[^{}()$`'"\\\[]*\}|\$\{|\$\(\(|\$?[(\[]"#).expect("a valid pattern")
    });
    let mut branches = 0;
    let mut is_inside = false;
    if text.contains("$(") || text.contains("${") || text.contains("$[") {
        for bracket in BRACKET.find_iter(text).map(|found| found.as_str()) {
            let cost = match bracket {
                "${" | "$((" => 4,
                "$(" | "$[" => 2,
                "(" | "[" if is_inside => 1,
                _ => 0,
            };
            is_inside |= cost > 0;
            branches += cost;
        }
    }
    budget.charge(text.len(), branches)?;
    Ok(branches)
}
