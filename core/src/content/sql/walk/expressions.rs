//! Finds the expressions that can run code which is not known: calls, casts and fields.

use std::collections::HashSet;

use sqlparser::ast::{AccessExpr, BinaryOperator, DataType, Expr, Ident, InTarget, ObjectName, TableAlias};

use super::Walk;
use crate::content::{Dialect, Kind, phrases::quoted};

impl Walk<'_> {
    pub(super) fn function(&mut self, name: &ObjectName) {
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
            self.content.note(Kind::Unknown, format!("call {}", self.shown(name)));
        }
    }

    /// Only in PostgreSQL can a cast run a user's code.
    fn cast(&mut self, to: &DataType) {
        if self.dialect == Dialect::Postgres {
            let written = to.to_string().to_ascii_lowercase();
            let name = written.split(['(', '[', ' ']).next().unwrap_or_default();
            if !self.known.types.has(name.strip_prefix("pg_catalog.").unwrap_or(name)) {
                self.content.note(Kind::Unknown, format!("cast to {}", quoted(name)));
            }
        }
    }

    pub(super) fn function_in_from(&mut self, name: String, alias: Option<&TableAlias>) {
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
            self.content.note(Kind::Unknown, format!("call {}", quoted(name)));
        }
    }

    pub(super) fn columns_of_functions(&mut self) {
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

    pub(super) fn expression(&mut self, expr: &Expr) {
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
}
