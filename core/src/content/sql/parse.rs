//! Parses one statement, within limits on time and stack.

use sqlparser::{
    ast::Statement,
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::Token,
};

use super::{
    Dialect,
    metered::{MOST_OPERATORS, Metered},
    tokens::keyword,
};

const DEEPEST: usize = 50;
/// The parser copies all that is to the left of each GLOB, MATCH or REGEXP in SQLite.
const MOST_COPIES: usize = 100;
const TOO_DEEP: &str = "the SQL is nested too deeply to read";

/// Enough, in a debug build, to parse this many tokens and to copy, print and drop their tree.
pub fn stack_for(tokens: usize) -> usize {
    let nesting = tokens.min(DEEPEST) * (256 << 10);
    let chains = tokens.min(2 * MOST_OPERATORS) * (8 << 10);
    nesting + chains
}

/// An error completes "it is opaque, because". The parser's own message is left out, because it quotes literals.
pub fn statement(tokens: &[Token], dialect: Dialect) -> Result<Statement, &'static str> {
    let copies = tokens.iter().filter(|t| matches!(keyword(t), Keyword::GLOB | Keyword::MATCH | Keyword::REGEXP));
    // Each pair of square brackets after a type nests it once more.
    let brackets = tokens.iter().filter(|token| **token == Token::LBracket);
    if dialect == Dialect::Sqlite && copies.count() > MOST_COPIES || brackets.count() > MOST_OPERATORS {
        return Err(TOO_DEEP);
    }
    let grammar = Metered::new(dialect.grammar(), tokens.len());
    let mut parser = Parser::new(&grammar).with_recursion_limit(DEEPEST).with_tokens(quote_pragma_argument(tokens));
    let parsed = match parser.peek_keyword(Keyword::TABLE) {
        true => parser.parse_query().map(Statement::Query),
        false => parser.parse_statement(),
    };
    match parsed {
        _ if grammar.is_spent() => Err(TOO_DEEP),
        Ok(statement) if parser.peek_token_ref().token == Token::EOF => Ok(statement),
        Err(ParserError::RecursionLimitExceeded) => Err(TOO_DEEP),
        _ => Err("the SQL does not parse"),
    }
}

/// SQLite takes a bare word as a pragma's argument, and the parser only a string.
fn quote_pragma_argument(tokens: &[Token]) -> Vec<Token> {
    let mut tokens = tokens.to_vec();
    if tokens.iter().find(|token| !matches!(token, Token::Whitespace(_))).map(keyword) == Some(Keyword::PRAGMA) {
        for token in tokens.iter_mut().skip_while(|token| !matches!(token, Token::LParen | Token::Eq)) {
            if let Token::Word(word) = token {
                *token = Token::SingleQuotedString(std::mem::take(&mut word.value));
            }
        }
    }
    tokens
}
