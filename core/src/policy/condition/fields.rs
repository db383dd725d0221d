//! Follows `call` and `groups` through a condition, so that a name that they can never hold is refused at load.

use cel::{
    IdedExpr,
    common::ast::{Expr, operators},
};

use super::{
    facts::{CALL_FIELDS, COMMAND_FIELDS},
    syntax::field,
};
use crate::{call::Subject, text::likely_fix};

/// What an expression is known to stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Known {
    Call,
    Commands,
    Command,
    Groups,
    Group,
}

impl Known {
    pub fn variable(name: &str) -> Option<Self> {
        match name {
            "call" => Some(Self::Call),
            "groups" => Some(Self::Groups),
            _ => None,
        }
    }

    /// `variable` says what a name in scope stands for.
    pub fn of(expression: &IdedExpr, variable: &dyn Fn(&str) -> Option<Self>) -> Option<Self> {
        match (&expression.expr, field(&expression.expr)) {
            (Expr::Ident(name), _) => variable(name),
            (_, Some((owner, "commands"))) if Self::of(owner, variable) == Some(Self::Call) => Some(Self::Commands),
            (Expr::Call(call), _) if [operators::INDEX, operators::OPT_INDEX].contains(&call.func_name.as_str()) => {
                Self::of(call.args.first()?, variable)?.item()
            }
            _ => None,
        }
    }

    pub fn item(self) -> Option<Self> {
        match self {
            Self::Commands => Some(Self::Command),
            Self::Groups => Some(Self::Group),
            _ => None,
        }
    }

    pub fn check_field(self, name: &str) -> Result<(), String> {
        let (owner, fields) = match self {
            Self::Call => ("`call`", &CALL_FIELDS[..]),
            Self::Command => ("a command", &COMMAND_FIELDS[..]),
            _ => return Ok(()),
        };
        match fields.contains(&name) {
            true => Ok(()),
            false => Err(format!("{owner} has no field `{name}`; {}", likely_fix(name, fields))),
        }
    }
}

/// A group is named as after `group:` in `roles`, where an email address is put in lower case.
pub fn check_group(word: &str) -> Result<(), String> {
    match Subject::new(word.strip_prefix("group:").unwrap_or(word)) {
        Some(group) if group.as_str() != word => Err(format!("`groups` never holds `{word}`; did you mean `{group}`?")),
        _ => Ok(()),
    }
}
