//! What SQL does.

use super::Content;
use crate::call::fixed_words;

fixed_words! {
    Dialect { Postgres = "postgres", Mysql = "mysql", Sqlite = "sqlite" }
}

pub fn judge(content: &mut Content, _text: &str, _dialect: Dialect) {
    content.note_opaque("SQL is not read yet");
}
