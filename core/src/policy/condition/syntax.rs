//! Helpers for walking the crate's syntax tree.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
};

use super::{extensions, marked::is_marked};

pub fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

pub fn call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: None, args }))
}

pub fn is_variable(expression: &IdedExpr, wanted: &str) -> bool {
    matches!(&expression.expr, Expr::Ident(name) if name == wanted)
}

/// A call's target, if it has one that is not a namespace, and then its arguments.
pub fn operands(call: &CallExpr) -> Vec<&IdedExpr> {
    let target = call.target.as_deref().filter(|_| extensions::qualified_name(call).is_none());
    target.into_iter().chain(&call.args).collect()
}

/// `a` and `x`, for `a.x`, `a.?x`, `a["x"]`, `a[?"x"]` or `"x" in a`.
pub fn field(expression: &Expr) -> Option<(&IdedExpr, &str)> {
    let (owner, key) = match expression {
        Expr::Select(select) => return Some((&select.operand, &select.field)),
        Expr::Call(call) => match (call.func_name.as_str(), &call.args[..]) {
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [owner, key])
            | (operators::IN, [key, owner]) => (owner, key),
            _ => return None,
        },
        _ => return None,
    };
    match &key.expr {
        Expr::Literal(LiteralValue::String(key)) => Some((owner, key.inner())),
        _ => None,
    }
}

/// The expressions directly inside this one.
pub fn parts(expression: &IdedExpr) -> Vec<&IdedExpr> {
    match &expression.expr {
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(|entry| entry_parts(&entry.expr)).collect(),
        Expr::Call(call) => operands(call),
        Expr::Comprehension(each) => {
            vec![&each.iter_range, &each.accu_init, &each.loop_cond, &each.loop_step, &each.result]
        }
        Expr::Literal(_) | Expr::Ident(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}

fn entry_parts(entry: &EntryExpr) -> Vec<&IdedExpr> {
    match entry {
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
        EntryExpr::StructField(field) => vec![&field.value],
    }
}

/// Whether it has no loop, asks about no mark, and every name in it `is_allowed`.
pub fn uses_only(expression: &IdedExpr, is_allowed: &dyn Fn(&str) -> bool) -> bool {
    match &expression.expr {
        Expr::Ident(name) => is_allowed(name),
        Expr::Comprehension(_) => false,
        Expr::Call(call) if is_marked(call) => false,
        _ => parts(expression).into_iter().all(|part| uses_only(part, is_allowed)),
    }
}

pub fn is_constant(expression: &IdedExpr) -> bool {
    uses_only(expression, &|_| false)
}
