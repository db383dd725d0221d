//! Splits SQL into tokens, and refuses text that a server might split in another way.

use sqlparser::{
    keywords::Keyword,
    tokenizer::{Token, Tokenizer, Whitespace},
};

use super::{Dialect, known::Known};
use crate::content::{Content, Kind};

const HIDDEN_COMMENT: &str = "the SQL has a comment whose start or end the server may see elsewhere";
const ODD_TOKEN: &str = "the SQL has a name or a literal that the server may read in another way";

/// An error completes "it is opaque, because".
pub fn split(text: &str, dialect: Dialect) -> Result<Vec<Token>, &'static str> {
    if text.contains(|c: char| c.is_ascii_control() && !matches!(c, '\t' | '\n' | '\r')) {
        return Err("the SQL has a control character");
    }
    if has_escaped_quote(text, dialect) {
        return Err("the SQL has a backslash before a quote, whose meaning a server setting decides");
    }
    if dialect == Dialect::Mysql && (text.contains("/*!") || text.contains("/*M!")) {
        return Err("the SQL has a comment that the server may run");
    }
    let tokens = Tokenizer::new(dialect.grammar(), text).tokenize().map_err(|_| "the SQL does not parse")?;
    for (at, token) in tokens.iter().enumerate() {
        let next = tokens.get(at + 1);
        if is_doubtful_comment(token, next, dialect) {
            return Err(HIDDEN_COMMENT);
        }
        if is_doubtful(token, next, dialect) {
            return Err(ODD_TOKEN);
        }
    }
    Ok(tokens)
}

/// After an even number of backslashes, a quote means the same whether or not they escape.
fn has_escaped_quote(text: &str, dialect: Dialect) -> bool {
    let quotes: &[char] = match dialect {
        Dialect::Postgres => &['\''],
        Dialect::Mysql => &['\'', '"'],
        Dialect::Sqlite => return false,
    };
    text.split(quotes).any(|before| before.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1)
}

fn is_doubtful_comment(token: &Token, next: Option<&Token>, dialect: Dialect) -> bool {
    let mysql = dialect == Dialect::Mysql;
    match token {
        Token::Whitespace(Whitespace::SingleLineComment { comment, prefix }) => {
            comment.trim_end().contains('\r') || mysql && prefix == "--" && comment.starts_with(|c: char| !c.is_ascii())
        }
        // MySQL reads quotes inside an optimizer hint.
        Token::Whitespace(Whitespace::MultiLineComment(comment)) => {
            comment.contains("/*") || mysql && comment.starts_with('+') && comment.contains(['\'', '"', '`'])
        }
        Token::Minus => next == Some(&Token::Minus),
        _ => false,
    }
}

fn is_doubtful(token: &Token, next: Option<&Token>, dialect: Dialect) -> bool {
    let postgres = dialect == Dialect::Postgres;
    match token {
        Token::Word(word) if word.quote_style.is_some() => word.quote_style == Some('[') && word.value.contains(']'),
        Token::Word(word) => {
            let name = word.value.trim_start_matches('@');
            name.starts_with('$')
                || name.contains(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !matches!(c, '_' | '$'))
                || postgres && name.eq_ignore_ascii_case("u") && next == Some(&Token::Ampersand)
        }
        Token::Number(_, has_suffix) => *has_suffix,
        Token::HexStringLiteral(digits) => !digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        Token::DollarQuotedString(string) => {
            !postgres || string.tag.as_ref().is_some_and(|tag| tag.starts_with(|c: char| c.is_ascii_digit()))
        }
        Token::Placeholder(name) => postgres && name.trim_start_matches('$').parse::<u16>().is_err(),
        // To SQLite, `$name::more(anything)` is one variable.
        Token::DoubleColon => !postgres,
        Token::UnicodeStringLiteral(_)
        | Token::DoubleQuotedByteStringLiteral(_)
        | Token::CopyData { .. }
        | Token::Backslash
        | Token::Char(_) => true,
        _ => false,
    }
}

/// PostgreSQL takes a run of these marks as one operator, where the parser may see two, or miss a comment.
pub fn judge_operators(content: &mut Content, tokens: &[Token]) {
    let mut run = String::new();
    for token in tokens.iter().chain([&Token::EOF]) {
        let text = token.to_string();
        if !matches!(token, Token::Whitespace(_)) && text.chars().all(|c| "+-*/<>=~!@#%^&|`?".contains(c)) {
            run.push_str(&text);
        } else if !run.is_empty() {
            judge_operator(content, &std::mem::take(&mut run));
        }
    }
}

fn judge_operator(content: &mut Content, run: &str) {
    if run.contains("--") || run.contains("/*") {
        return content.note_opaque(HIDDEN_COMMENT);
    }
    // Signs at the end are operators of their own, unless the run has a mark that standard SQL lacks.
    let is_standard = run.chars().all(|c| "+-*/<>=".contains(c));
    let operator = if is_standard { run.trim_end_matches(['+', '-']) } else { run };
    if !operator.is_empty() && !Known::of(Dialect::Postgres).operators.has(operator) {
        content.note(Kind::Unknown, format!("use the operator {operator}"));
    }
}

/// The parser's tree shows neither a space before a bracket, nor every spelling of a variable.
pub fn judge_mysql_names(content: &mut Content, tokens: &[Token]) {
    let known = Known::of(Dialect::Mysql);
    let mut follows_a_variable = false;
    for (at, token) in tokens.iter().enumerate() {
        let name = match token {
            Token::Word(word) => &word.value,
            Token::SingleQuotedString(text) | Token::DoubleQuotedString(text) => text,
            Token::AtAt => "@@",
            _ => continue,
        };
        follows_a_variable |= name.starts_with("@@");
        let name = name.trim_start_matches('@').to_ascii_lowercase();
        if follows_a_variable && known.secret_variables.has(&name) {
            content.note(Kind::Credential, format!("show {name}"));
        }
        let after = &tokens[at + 1..];
        let gap = after.iter().take_while(|token| matches!(token, Token::Whitespace(_))).count();
        if gap > 0 && after.get(gap) == Some(&Token::LParen) && known.touching.has(&name) {
            content.note(Kind::Unknown, format!("call {name}"));
        }
    }
}

pub fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}
