//! What each kind of statement changes.

use std::ops::ControlFlow;

use sqlparser::{
    ast::{
        AlterTableOperation, CopySource, CreateTableOptions, Expr, FromTable, Ident, Insert, MergeAction, ObjectName,
        OnConflictAction, OnInsert, ShowStatementFilter, SqliteOnConflict, Statement, TableFactor, TableObject,
        UtilityOption, visit_expressions,
    },
    keywords::Keyword,
    tokenizer::Token,
};

use super::Walk;
use crate::content::{Dialect, Kind, phrases::quoted, sql::tokens::keyword};

/// The options of EXPLAIN that leave its statement unrun.
const PLAN_OPTIONS: [&str; 7] = ["verbose", "costs", "settings", "generic_plan", "buffers", "summary", "format"];

impl Walk<'_> {
    /// What is changed is a table even where a WITH has the same name.
    fn change(&mut self, kind: Kind, verb: &str, name: &ObjectName) {
        self.table(name);
        if !self.only_plans {
            self.content.note(kind, format!("{verb} {}", self.shown(name)));
        }
    }

    fn change_factor(&mut self, kind: Kind, verb: &str, factor: &TableFactor) {
        match factor {
            TableFactor::Table { name, .. } => self.change(kind, verb, name),
            _ => self.note_vaguely(kind.max(Kind::Unknown), format!("{verb} a table")),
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
            self.note_vaguely(Kind::Unknown, format!("run pragma {}", quoted(&name)));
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
            self.content.note(Kind::Credential, format!("show {}", quoted(&subject)));
        } else if !is_listed || self.words.iter().any(|word| matches!(word, Token::LParen | Token::Assignment)) {
            self.note_vaguely(Kind::Unknown, format!("show {}", quoted(&subject)));
        }
    }

    fn show_variables(&mut self, filter: Option<&ShowStatementFilter>) {
        let pattern = if let Some(ShowStatementFilter::Like(pattern)) = filter { pattern } else { "%" };
        if self.known.secret_variables.has_any_like(pattern) {
            self.content.note(Kind::Credential, "show variables that may hold a password".into());
        }
    }

    pub(super) fn starts_with_removal(&self) -> bool {
        let first = self.words.first().map(|word| keyword(word));
        matches!(first, Some(Keyword::DROP | Keyword::TRUNCATE | Keyword::DELETE))
    }

    /// Names a statement by its opening keywords.
    pub(super) fn other_statement(&mut self) {
        let first = self.words.first().map(|word| keyword(word));
        let length = if matches!(first, Some(Keyword::CREATE | Keyword::ALTER | Keyword::DROP)) { 2 } else { 1 };
        let opening = self.words.iter().take(length).filter(|word| keyword(word) != Keyword::NoKeyword);
        let opening: Vec<_> = opening.map(|word| word.to_string().to_ascii_lowercase()).collect();
        let kind = if self.starts_with_removal() { Kind::Destructive } else { Kind::Unknown };
        self.note_vaguely(kind, format!("run {}", opening.join(" ")));
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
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
            | Statement::ShowTables { .. } => {}
            Statement::ShowVariables { filter, .. } => self.show_variables(filter.as_ref()),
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
                self.content.note(Kind::Unknown, format!("call {}", self.shown(&call.name)));
            }
            Statement::Copy { source: CopySource::Table { table_name, .. }, .. } => {
                self.change(Kind::Unknown, "copy", table_name);
                // The other end can be a file or a program.
                self.content.note_vagueness();
            }
            _ => self.other_statement(),
        }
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
