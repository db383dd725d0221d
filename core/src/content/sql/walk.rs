//! Judges each part of one parsed statement.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    ops::ControlFlow,
};

use sqlparser::{
    ast::{
        AccessExpr, AlterTableOperation, BinaryOperator, CopySource, CreateTableOptions, DataType, Expr, FromTable,
        Ident, InTarget, Insert, MergeAction, ObjectName, OnConflictAction, OnInsert, OrderByExpr, OrderBySort, Query,
        Select, SetExpr, SqliteOnConflict, Statement, TableAlias, TableFactor, TableObject, UtilityOption, Visit,
        Visitor, visit_expressions,
    },
    keywords::Keyword,
    tokenizer::Token,
};

use super::{Dialect, known::Known, tokens::keyword};
use crate::content::{Content, Kind};

/// PostgreSQL cuts a name to this many bytes.
const LONGEST_NAME: usize = 63;
/// The options of EXPLAIN that leave its statement unrun.
const PLAN_OPTIONS: [&str; 7] = ["verbose", "costs", "settings", "generic_plan", "buffers", "summary", "format"];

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
            self.content.note(Kind::Credential, format!("read credentials from {table}"));
        }
        if self.dialect == Dialect::Sqlite && table.starts_with("pragma_") && !self.is_reading_pragma(table) {
            self.content.note(Kind::Unknown, format!("call {table}"));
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

    fn function(&mut self, name: &ObjectName) {
        let parts = self.parts(name);
        let is_quoted = name.0.iter().any(|part| part.as_ident().is_none_or(|ident| ident.quote_style.is_some()));
        let is_known = match (self.dialect, parts.as_slice()) {
            // In quotes, the name of a built-in function can mean a user's own.
            (Dialect::Mysql | Dialect::Postgres, _) if is_quoted => false,
            (Dialect::Postgres, [schema, name]) => schema == "pg_catalog" && self.known.has_function(name),
            (_, [name]) => self.known.has_function(name) || self.is_reading_pragma(name),
            _ => false,
        };
        if !is_known {
            self.content.note(Kind::Unknown, format!("call {}", parts.join(".")));
        }
    }

    /// Only in PostgreSQL can a cast run a user's code.
    fn cast(&mut self, to: &DataType) {
        if self.dialect == Dialect::Postgres {
            let written = to.to_string().to_ascii_lowercase();
            let name = written.split(['(', '[', ' ']).next().unwrap_or_default();
            if !self.known.types.has(name.strip_prefix("pg_catalog.").unwrap_or(name)) {
                self.content.note(Kind::Unknown, format!("cast to {name}"));
            }
        }
    }

    fn function_in_from(&mut self, name: String, alias: Option<&TableAlias>) {
        let name = alias.map_or(name, |alias| self.fold(&alias.name));
        let declared = alias.map_or(&[][..], |alias| &alias.columns);
        let mut columns: HashSet<_> = declared.iter().map(|column| self.fold(&column.name)).collect();
        if columns.is_empty() {
            columns.insert(name.clone());
        }
        declared.iter().filter_map(|column| column.data_type.as_ref()).for_each(|to| self.cast(to));
        // Where an alias is used twice, only what both have is certainly a column.
        if let Some(earlier) = self.function_columns.get(&name) {
            columns.retain(|column| earlier.contains(column));
        }
        self.function_columns.insert(name, columns);
    }

    fn qualified_column(&mut self, qualifier: &Ident, column: &Ident) {
        let column = self.fold(column);
        match self.dialect {
            Dialect::Postgres => drop(self.qualified_columns.insert((self.fold(qualifier), column))),
            // MariaDB can be set to take `sequence.nextval`.
            Dialect::Mysql if column == "nextval" => self.content.note(Kind::Unknown, "call nextval".into()),
            _ => {}
        }
    }

    /// To PostgreSQL, `value.name` is `name(value)` unless the value has such a column.
    fn field(&mut self, name: &str) {
        if !self.known.fields.has(name) && !self.known.has_function(name) {
            self.content.note(Kind::Unknown, format!("call {name}"));
        }
    }

    fn columns_of_functions(&mut self) {
        let mut columns = Vec::from_iter(std::mem::take(&mut self.qualified_columns));
        columns.sort();
        for (qualifier, column) in columns {
            if self.function_columns.get(&qualifier).is_some_and(|declared| !declared.contains(&column)) {
                self.field(&column);
            }
        }
    }

    fn access(&mut self, root: &Expr, chain: &[AccessExpr]) {
        let mut qualifier = if let Expr::Identifier(name) = root { Some(name) } else { None };
        for access in chain {
            match (access, qualifier.take()) {
                (AccessExpr::Subscript(_), _) => {}
                (AccessExpr::Dot(Expr::Identifier(name)), Some(before)) => {
                    self.qualified_column(before, name);
                    qualifier = Some(name);
                }
                (AccessExpr::Dot(Expr::Identifier(name)), None) => self.field(&self.fold(name)),
                (AccessExpr::Dot(_), _) => self.unknown_syntax(),
            }
        }
    }

    fn unknown_syntax(&mut self) {
        self.content.note(Kind::Unknown, "use SQL that Sayso does not know".into());
    }

    /// What is changed is a table even where a WITH has the same name.
    fn change(&mut self, kind: Kind, verb: &str, name: &ObjectName) {
        self.table(name);
        if !self.only_plans {
            self.content.note(kind, format!("{verb} {}", self.parts(name).join(".")));
        }
    }

    fn change_factor(&mut self, kind: Kind, verb: &str, factor: &TableFactor) {
        match factor {
            TableFactor::Table { name, .. } => self.change(kind, verb, name),
            _ => self.content.note(kind.max(Kind::Unknown), format!("{verb} a table")),
        }
    }

    fn insert(&mut self, insert: &Insert) {
        let overwrites = match &insert.on {
            Some(OnInsert::OnConflict(conflict)) => conflict.action != OnConflictAction::DoNothing,
            other => other.is_some(),
        };
        let TableObject::TableName(name) = &insert.table else { return self.unknown_syntax() };
        self.change(Kind::Confirm, "insert into", name);
        if overwrites || insert.overwrite || insert.replace_into || insert.or == Some(SqliteOnConflict::Replace) {
            self.change(Kind::Unknown, "update", name);
        }
    }

    fn pragma(&mut self, name: &ObjectName, has_argument: bool) {
        let name = self.parts(name).pop().unwrap_or_default();
        if !(self.known.pragmas.has(&name) || !has_argument && self.known.settings.has(&name)) {
            self.content.note(Kind::Unknown, format!("run pragma {name}"));
        }
    }

    /// The parser keeps only the words of a SHOW that it does not know, so a call in it would go unseen.
    fn show(&mut self, names: &[Ident]) {
        let subject = names.first().map(|name| name.value.to_ascii_lowercase()).unwrap_or_default();
        // A setting with a dot is an application's own, and these often hold keys.
        let is_listed = match self.dialect {
            Dialect::Postgres => !self.words.contains(&&Token::Period) && !subject.contains('.'),
            _ => self.known.shows.has(&subject),
        };
        if self.known.secret_shows.has(&subject) {
            self.content.note(Kind::Credential, format!("show {subject}"));
        } else if !is_listed || self.words.iter().any(|word| matches!(word, Token::LParen | Token::Assignment)) {
            self.content.note(Kind::Unknown, format!("show {subject}"));
        }
    }

    fn starts_with_removal(&self) -> bool {
        let first = self.words.first().map(|word| keyword(word));
        matches!(first, Some(Keyword::DROP | Keyword::TRUNCATE | Keyword::DELETE))
    }

    /// Names a statement by its opening keywords.
    fn other_statement(&mut self) {
        let first = self.words.first().map(|word| keyword(word));
        let length = if matches!(first, Some(Keyword::CREATE | Keyword::ALTER | Keyword::DROP)) { 2 } else { 1 };
        let opening = self.words.iter().take(length).filter(|word| keyword(word) != Keyword::NoKeyword);
        let opening: Vec<_> = opening.map(|word| word.to_string().to_ascii_lowercase()).collect();
        let kind = if self.starts_with_removal() { Kind::Destructive } else { Kind::Unknown };
        self.content.note(kind, format!("run {}", opening.join(" ")));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Query(_)
            | Statement::ExplainTable { .. }
            | Statement::ShowCharset(_)
            | Statement::ShowCollation { .. }
            | Statement::ShowColumns { .. }
            | Statement::ShowDatabases { .. }
            | Statement::ShowProcessList { .. }
            | Statement::ShowSchemas { .. }
            | Statement::ShowStatus { .. }
            | Statement::ShowTables { .. }
            | Statement::ShowVariables { .. } => {}
            Statement::ShowCreate { obj_name, .. } => self.table(obj_name),
            Statement::ShowVariable { variable } => self.show(variable),
            Statement::Pragma { name, value, .. } => self.pragma(name, value.is_some()),
            Statement::Explain { analyze, options, .. } => {
                self.only_plans = !analyze && options.iter().flatten().all(is_plan_option);
            }
            // A session can outlast a call, so each of these can settle earlier work. In MySQL even BEGIN commits.
            Statement::StartTransaction { .. } => self.content.note(Kind::Confirm, "begin a transaction".into()),
            Statement::Commit { .. } => self.content.note(Kind::Confirm, "commit a transaction".into()),
            Statement::Rollback { .. } => self.content.note(Kind::Confirm, "roll back a transaction".into()),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => {
                // The old values are lost either way, but how many is unknown if the WHERE looks at the rows.
                let is_narrowed = update.selection.as_ref().is_some_and(names_a_column);
                let kind = if is_narrowed { Kind::Unknown } else { Kind::Destructive };
                self.change_factor(kind, "update", &update.table.relation);
                update.table.joins.iter().for_each(|join| self.change_factor(kind, "update", &join.relation));
            }
            Statement::Delete(delete) => {
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
                from.iter().for_each(|table| self.change_factor(Kind::Destructive, "delete from", &table.relation));
                delete.tables.iter().for_each(|name| self.change(Kind::Destructive, "delete from", name));
            }
            Statement::Merge(merge) => {
                let deletes = merge.clauses.iter().any(|clause| matches!(clause.action, MergeAction::Delete { .. }));
                self.change_factor(if deletes { Kind::Destructive } else { Kind::Unknown }, "merge into", &merge.table);
            }
            // Only the statements above are known to do nothing under an EXPLAIN.
            _ if self.only_plans => self.other_statement(),
            Statement::Truncate(truncate) => {
                truncate.table_names.iter().for_each(|table| self.change(Kind::Destructive, "truncate", &table.name));
            }
            Statement::Drop { object_type, names, .. } => {
                let verb = format!("drop {object_type}").to_ascii_lowercase();
                names.iter().for_each(|name| self.change(Kind::Destructive, &verb, name));
            }
            Statement::AlterTable(alter) => {
                let kind = if alter.operations.iter().any(is_drop) { Kind::Destructive } else { Kind::Unknown };
                self.change(kind, "alter table", &alter.name);
            }
            Statement::CreateTable(create) => {
                // An option can tie the table to a file or to another server.
                let is_plain = !create.or_replace && create.table_options == CreateTableOptions::None;
                self.change(if is_plain { Kind::Confirm } else { Kind::Unknown }, "create table", &create.name);
            }
            Statement::CreateView(create) => {
                self.change(if create.or_replace { Kind::Unknown } else { Kind::Confirm }, "create view", &create.name);
            }
            Statement::CreateIndex(create) => self.change(Kind::Confirm, "create an index on", &create.table_name),
            Statement::Call(call) => {
                self.content.note(Kind::Unknown, format!("call {}", self.parts(&call.name).join(".")));
            }
            Statement::Copy { source: CopySource::Table { table_name, .. }, .. } => {
                self.change(Kind::Unknown, "copy", table_name);
            }
            _ => self.other_statement(),
        }
    }

    fn expression(&mut self, expr: &Expr) {
        match expr {
            Expr::Function(function) => self.function(&function.name),
            Expr::Cast { data_type, .. } | Expr::Convert { data_type: Some(data_type), .. } => self.cast(data_type),
            Expr::TypedString(string) => self.cast(&string.data_type),
            Expr::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Expr::CompoundIdentifier(names) => {
                if let [.., qualifier, column] = names.as_slice() {
                    self.qualified_column(qualifier, column);
                }
            }
            Expr::In { target: InTarget::Table { name, args: None }, .. } => self.table_or_cte(name),
            Expr::In { target: InTarget::Table { name, .. }, .. } => self.function(name),
            Expr::BinaryOp { op, .. } | Expr::AnyOp { compare_op: op, .. } | Expr::AllOp { compare_op: op, .. } => {
                match op {
                    BinaryOperator::Assignment => self.content.note(Kind::Unknown, "set a variable".into()),
                    BinaryOperator::PGCustomBinaryOperator(_) => self.unknown_syntax(),
                    // The other operators of PostgreSQL are judged as tokens, and no other dialect has a user's own.
                    _ => {}
                }
            }
            Expr::Array(_)
            | Expr::AtTimeZone { .. }
            | Expr::Between { .. }
            | Expr::Case { .. }
            | Expr::Ceil { .. }
            | Expr::Collate { .. }
            | Expr::Convert { .. }
            | Expr::Cube(_)
            | Expr::Exists { .. }
            | Expr::Extract { .. }
            | Expr::Floor { .. }
            | Expr::GroupingSets(_)
            | Expr::ILike { .. }
            | Expr::Identifier(_)
            | Expr::In { .. }
            | Expr::Interval(_)
            | Expr::IsDistinctFrom(..)
            | Expr::IsFalse(_)
            | Expr::IsJson { .. }
            | Expr::IsNormalized { .. }
            | Expr::IsNotDistinctFrom(..)
            | Expr::IsNotFalse(_)
            | Expr::IsNotNull(_)
            | Expr::IsNotTrue(_)
            | Expr::IsNotUnknown(_)
            | Expr::IsNull(_)
            | Expr::IsTrue(_)
            | Expr::IsUnknown(_)
            | Expr::Like { .. }
            | Expr::MatchAgainst { .. }
            | Expr::MemberOf(_)
            | Expr::Nested(_)
            | Expr::Overlay { .. }
            | Expr::Position { .. }
            | Expr::Prefixed { .. }
            | Expr::QualifiedWildcard(..)
            | Expr::RLike { .. }
            | Expr::Rollup(_)
            | Expr::SimilarTo { .. }
            | Expr::Subquery(_)
            | Expr::Substring { .. }
            | Expr::Trim { .. }
            | Expr::Tuple(_)
            | Expr::UnaryOp { .. }
            | Expr::Value(_)
            | Expr::Wildcard(_) => {}
            _ => self.unknown_syntax(),
        }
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
            self.content.note(Kind::Unknown, "select into a table, a file or a variable".into());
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

fn is_plan_option(option: &UtilityOption) -> bool {
    PLAN_OPTIONS.iter().any(|name| option.name.value.eq_ignore_ascii_case(name))
}

fn names_a_column(condition: &Expr) -> bool {
    let found = visit_expressions(condition, |expr| match expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    found.is_break()
}

fn is_drop(operation: &AlterTableOperation) -> bool {
    matches!(
        operation,
        AlterTableOperation::DropColumn { .. }
            | AlterTableOperation::DropConstraint { .. }
            | AlterTableOperation::DropForeignKey { .. }
            | AlterTableOperation::DropIndex { .. }
            | AlterTableOperation::DropPartitions { .. }
            | AlterTableOperation::DropPrimaryKey { .. }
    )
}
