//! The lists in core/sql/, of what is safe and what is secret in each dialect.

use std::{
    collections::{BTreeMap, HashSet},
    sync::LazyLock,
};

use serde::Deserialize;

use super::Dialect;
use crate::{content::wildcards::may_match, policy::yaml};

/// Names in lower case, written with spaces between them.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
pub struct Names(HashSet<String>);

impl From<String> for Names {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(String::from).collect())
    }
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Whether a pattern for LIKE may match one of them. Outside ASCII, a collation can equate any letters.
    pub fn has_any_like(&self, pattern: &str) -> bool {
        let pattern = pattern.to_ascii_lowercase();
        !pattern.is_ascii() || self.0.iter().any(|name| may_match(&pattern, &['%', '_', '\\'], name))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Known {
    /// Functions that the server's own catalog shows to be harmless.
    functions: Names,
    /// Functions of which it does not, under the reason why they are safe.
    vouched: BTreeMap<String, Names>,
    /// Names that mean the built-in function only where the bracket touches them, and otherwise a stored one.
    pub touching: Names,
    /// Functions that are called without brackets, so that in a FROM they look like tables.
    pub bare_functions: Names,
    /// Columns of what the known functions return.
    pub fields: Names,
    /// The first words of the types that a value may be cast to.
    pub types: Names,
    pub operators: Names,
    /// What may follow SHOW, apart from the forms that the parser knows.
    pub shows: Names,
    /// Pragmas that only read, with or without an argument.
    pub pragmas: Names,
    /// Pragmas that only read when they have no argument.
    pub settings: Names,
    /// Tables that hold credentials, each with its schema.
    credentials: Names,
    /// What hands out a credential if it follows SHOW.
    pub secret_shows: Names,
    /// The server's variables that hold a credential.
    pub secret_variables: Names,
    /// Queries, by their kind.
    #[allow(dead_code, reason = "only the tests run the examples")]
    pub examples: BTreeMap<String, Vec<String>>,
}

impl Known {
    pub fn of(dialect: Dialect) -> &'static Self {
        static POSTGRES: LazyLock<Known> = LazyLock::new(|| load(include_str!("../../../sql/postgres.yaml")));
        static MYSQL: LazyLock<Known> = LazyLock::new(|| load(include_str!("../../../sql/mysql.yaml")));
        static SQLITE: LazyLock<Known> = LazyLock::new(|| load(include_str!("../../../sql/sqlite.yaml")));
        match dialect {
            Dialect::Postgres => &POSTGRES,
            Dialect::Mysql => &MYSQL,
            Dialect::Sqlite => &SQLITE,
        }
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.functions.has(name) || self.vouched.values().any(|names| names.has(name))
    }

    /// A table without a schema could be in any.
    pub fn holds_credentials(&self, schema: Option<&str>, table: &str) -> bool {
        let mut listed = self.credentials.0.iter().filter_map(|name| name.split_once('.'));
        listed.any(|(its_schema, name)| name == table && schema.is_none_or(|schema| schema == its_schema))
    }
}

#[expect(clippy::expect_used, reason = "the files are built in, and a test loads each")]
fn load(text: &str) -> Known {
    let known = yaml::parse(text, "it needs functions").map_err(|mistake| (mistake.line, mistake.problem));
    known.expect("the built-in SQL lists are valid")
}
