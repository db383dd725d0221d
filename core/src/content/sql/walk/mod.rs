//! Judges each part of one parsed statement. The names, queries and tables in it are judged here.

mod expressions;
mod statements;

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    ops::ControlFlow,
};

use sqlparser::{
    ast::{
        Expr, Ident, ObjectName, OrderByExpr, OrderBySort, Query, Select, SetExpr, Statement, TableFactor, Visit,
        Visitor,
    },
    tokenizer::Token,
};

use super::{Dialect, known::Known};
use crate::content::{
    Content, Kind,
    phrases::{in_quotes, quoted},
};

/// PostgreSQL cuts a name to this many bytes.
const LONGEST_NAME: usize = 63;

/// `words` are the statement's tokens, without spaces and comments.
pub fn judge(content: &mut Content, dialect: Dialect, words: &[&Token], parsed: Result<Statement, &str>) {
    let mut walk = Walk {
        content,
        dialect,
        known: Known::of(dialect),
        words,
        scopes: Vec::new(),
        only_plans: false,
        in_table_factor: false,
        function_columns: HashMap::new(),
        qualified_columns: HashSet::new(),
    };
    match parsed {
        Ok(statement) => {
            let ControlFlow::Continue(()) = statement.visit(&mut walk);
            walk.columns_of_functions();
        }
        Err(why) => {
            walk.content.note_opaque(why);
            if walk.starts_with_removal() {
                walk.other_statement();
            }
        }
    }
}

/// The names that one query's WITH defines.
struct Scope {
    /// Where each name is in the list.
    positions: HashMap<String, usize>,
    /// How many definitions have been walked.
    defined: usize,
    recursive: bool,
}

struct Walk<'a> {
    content: &'a mut Content,
    dialect: Dialect,
    known: &'static Known,
    words: &'a [&'a Token],
    scopes: Vec<Scope>,
    /// Under an EXPLAIN that does not run its statement.
    only_plans: bool,
    /// The next relation was already judged, as a table factor.
    in_table_factor: bool,
    /// The declared columns of each function in a FROM, by its alias.
    function_columns: HashMap<String, HashSet<String>>,
    qualified_columns: HashSet<(String, String)>,
}

impl Walk<'_> {
    /// Whether MySQL minds the case of a table depends on its host, so there names are folded too.
    fn fold(&self, ident: &Ident) -> String {
        let name = ident.value.as_str();
        match (self.dialect, ident.quote_style) {
            (Dialect::Postgres, Some(_)) => name[..name.floor_char_boundary(LONGEST_NAME)].to_owned(),
            (Dialect::Postgres, None) => name[..name.floor_char_boundary(LONGEST_NAME)].to_ascii_lowercase(),
            (Dialect::Mysql, _) => name.to_lowercase(),
            (Dialect::Sqlite, _) => name.to_ascii_lowercase(),
        }
    }

    fn parts(&self, name: &ObjectName) -> Vec<String> {
        name.0.iter().map(|part| part.as_ident().map_or_else(|| "?".into(), |ident| self.fold(ident))).collect()
    }

    /// The name as a phrase shows it. A dot within a part is not the one between two.
    fn shown(&self, name: &ObjectName) -> String {
        let show = |part: &String| if part.contains('.') { in_quotes(part) } else { quoted(part).into() };
        self.parts(name).iter().map(show).collect::<Vec<_>>().join(".")
    }

    /// Notes a part whose phrase does not say all that it does, since the rest is in literals or is not understood.
    fn note_vaguely(&mut self, kind: Kind, effect: String) {
        self.content.note(kind, effect);
        self.content.note_vagueness();
    }

    /// Names with the same key are certainly the same to the server.
    fn cte_key(&self, ident: &Ident) -> String {
        if self.dialect == Dialect::Mysql { ident.value.clone() } else { self.fold(ident) }
    }

    fn is_cte(&self, name: &ObjectName) -> bool {
        let [part] = name.0.as_slice() else { return false };
        let Some(key) = part.as_ident().map(|ident| self.cte_key(ident)) else { return false };
        self.scopes.iter().any(|scope| {
            scope.positions.get(&key).is_some_and(|&at| at < scope.defined || scope.recursive && at == scope.defined)
        })
    }

    fn table(&mut self, name: &ObjectName) {
        let parts = self.parts(name);
        let Some((table, qualifiers)) = parts.split_last() else { return };
        let schema = qualifiers.last().map(String::as_str);
        if self.known.holds_credentials(schema, table) {
            self.content.note(Kind::Credential, format!("read credentials from {}", quoted(table)));
        }
        if self.dialect == Dialect::Sqlite && table.starts_with("pragma_") && !self.is_reading_pragma(table) {
            self.content.note(Kind::Unknown, format!("call {}", quoted(table)));
        }
        for spelling in schema.map(|schema| format!("{schema}.{table}")).into_iter().chain([table.clone()]) {
            if !self.content.tables.contains(&spelling) && self.content.has_room(spelling.len()) {
                self.content.tables.insert(spelling);
            }
        }
    }

    fn table_or_cte(&mut self, name: &ObjectName) {
        if !self.is_cte(name) {
            self.table(name);
        }
    }

    fn is_reading_pragma(&self, table: &str) -> bool {
        let pragma = table.strip_prefix("pragma_");
        pragma.is_some_and(|name| self.known.pragmas.has(name) || self.known.settings.has(name))
    }

    fn unknown_syntax(&mut self) {
        self.note_vaguely(Kind::Unknown, "use SQL that Sayso does not know".into());
    }

    /// Finds each `TABLE name`, which the parser does not offer as a relation.
    fn bare_tables(&mut self, body: &SetExpr) {
        let mut waiting = vec![body];
        while let Some(body) = waiting.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => waiting.extend([&**left, &**right]),
                SetExpr::Table(table) => {
                    let parts: Vec<_> = table.schema_name.iter().chain(&table.table_name).cloned().collect();
                    self.table_or_cte(&parts.into());
                }
                _ => {}
            }
        }
    }
}

const GO_ON: ControlFlow<Infallible> = ControlFlow::Continue(());

impl Visitor for Walk<'_> {
    type Break = Infallible;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Infallible> {
        self.statement(statement);
        GO_ON
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        if !query.locks.is_empty() {
            self.content.note(Kind::Confirm, "lock rows".into());
        }
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        let positions = ctes.enumerate().map(|(at, cte)| (self.cte_key(&cte.alias.name), at)).collect();
        let recursive = self.dialect == Dialect::Sqlite || query.with.as_ref().is_some_and(|with| with.recursive);
        self.scopes.push(Scope { positions, defined: 0, recursive });
        GO_ON
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<Infallible> {
        self.bare_tables(&query.body);
        self.scopes.pop();
        // The first queries to end inside another are those of its WITH, in their order.
        if let Some(outer) = self.scopes.last_mut() {
            outer.defined += 1;
        }
        GO_ON
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Infallible> {
        if select.into.is_some() {
            self.note_vaguely(Kind::Unknown, "select into a table, a file or a variable".into());
        }
        // To these servers, `TOP (1)` is a call.
        if select.top.is_some() {
            self.unknown_syntax();
        }
        GO_ON
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        self.in_table_factor = matches!(factor, TableFactor::Table { .. });
        match factor {
            TableFactor::Table { name, alias, args: None, .. } => {
                self.table_or_cte(name);
                if let [name] = self.parts(name).as_slice()
                    && self.known.bare_functions.has(name)
                {
                    self.function_in_from(name.clone(), alias.as_ref());
                }
            }
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                self.function(name);
                self.function_in_from(self.parts(name).pop().unwrap_or_default(), alias.as_ref());
            }
            TableFactor::UNNEST { alias, .. } => self.function_in_from("unnest".into(), alias.as_ref()),
            TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => {}
            TableFactor::JsonTable { .. } if self.dialect == Dialect::Mysql => {}
            _ => self.unknown_syntax(),
        }
        GO_ON
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Infallible> {
        if !std::mem::take(&mut self.in_table_factor) {
            self.table_or_cte(name);
        }
        GO_ON
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Infallible> {
        self.expression(expr);
        GO_ON
    }

    fn pre_visit_order_by_expr(&mut self, order: &OrderByExpr) -> ControlFlow<Infallible> {
        if matches!(&order.options.sort, Some(OrderBySort::Using(operator)) if operator.0.len() > 1) {
            self.unknown_syntax();
        }
        GO_ON
    }

    fn pre_visit_ident(&mut self, ident: &Ident) -> ControlFlow<Infallible> {
        // The parser takes `my_type 'text'` for a column and its alias, and PostgreSQL for a cast.
        if self.dialect == Dialect::Postgres && ident.quote_style == Some('\'') {
            self.unknown_syntax();
        }
        GO_ON
    }
}
