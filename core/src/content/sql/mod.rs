//! What SQL does. The text is all that is seen: what the database hangs on a name (a view, a trigger, an overload of
//! a built-in function) is taken on trust.

mod known;
mod metered;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;
mod walk;

use sqlparser::{
    dialect::{MySqlDialect, PostgreSqlDialect, SQLiteDialect},
    tokenizer::Token,
};

use super::{Content, LONGEST};
use crate::call::fixed_words;

fixed_words! {
    Dialect { Postgres = "postgres", Mysql = "mysql", Sqlite = "sqlite" }
}

impl Dialect {
    fn grammar(self) -> &'static dyn sqlparser::dialect::Dialect {
        match self {
            Self::Postgres => &PostgreSqlDialect {},
            Self::Mysql => &MySqlDialect {},
            Self::Sqlite => &SQLiteDialect {},
        }
    }
}

pub fn judge(content: &mut Content, text: &str, dialect: Dialect) {
    if text.len() > LONGEST {
        return content.note_opaque("the SQL is too long to read");
    }
    let tokens = match tokens::split(text, dialect) {
        Ok(tokens) => tokens,
        Err(why) => return content.note_opaque(why),
    };
    match dialect {
        Dialect::Postgres => tokens::judge_operators(content, &tokens),
        Dialect::Mysql => tokens::judge_mysql_names(content, &tokens),
        Dialect::Sqlite => {}
    }
    // The parser gets one statement at a time, because in places it passes over a semicolon or stops before the end.
    let stack = parse::stack_for(tokens.len());
    stacker::maybe_grow(stack, stack, || {
        for statement in tokens.split(|token| *token == Token::SemiColon) {
            let words: Vec<_> = statement.iter().filter(|token| !matches!(token, Token::Whitespace(_))).collect();
            if !words.is_empty() && !content.is_full() {
                walk::judge(content, dialect, &words, parse::statement(statement, dialect));
            }
        }
    });
}
