//! Finds, for `policy lint`, the divisions that keep or drop a fraction against what their author seems to expect.

use cel::{
    IdedExpr,
    common::ast::{Expr, LiteralValue, operators},
};

use super::{rewrite::may_be_json_number, syntax::parts};

const KEEPS_FRACTION: &str = "needs a whole number from a division that keeps its fraction, and fails when there is one; \
    write `int(x) / n` to drop the fraction, or `double(x) / n` to keep it";
const DROPS_FRACTION: &str =
    "compares a fraction with a division of integers, which drops its own; write `double(x) / n` to keep it";

/// Each warning is a clause whose subject is the rule.
pub fn warnings(expression: &IdedExpr) -> Vec<&'static str> {
    let mut found: Vec<_> = parts(expression).into_iter().flat_map(warnings).collect();
    let Expr::Call(call) = &expression.expr else { return found };
    let [left, right] = &call.args[..] else { return found };
    let pairs = match &right.expr {
        Expr::List(list) if call.func_name == operators::IN => list.elements.iter().map(|item| (left, item)).collect(),
        _ => vec![(left, right), (right, left)],
    };
    let (needs_whole, compares) = match call.func_name.as_str() {
        operators::MODULO | operators::INDEX | operators::OPT_INDEX => (true, false),
        operators::EQUALS | operators::NOT_EQUALS | operators::IN => (true, true),
        operators::LESS | operators::LESS_EQUALS | operators::GREATER | operators::GREATER_EQUALS => (false, true),
        _ => return found,
    };
    for (value, other) in pairs {
        let meets_fraction = compares && is_fraction(other);
        for operands in divisions(value) {
            match operands.iter().any(may_be_json_number) {
                true if needs_whole && !meets_fraction => found.push(KEEPS_FRACTION),
                false if meets_fraction => found.push(DROPS_FRACTION),
                _ => {}
            }
        }
    }
    found
}

/// The expression and all that its value is calculated from by arithmetic alone.
fn terms(expression: &IdedExpr) -> Vec<&IdedExpr> {
    let operands = match &expression.expr {
        Expr::Call(call) => match call.func_name.as_str() {
            operators::ADD | operators::SUBSTRACT | operators::MULTIPLY | operators::DIVIDE | operators::NEGATE => {
                &call.args[..]
            }
            operators::CONDITIONAL => &call.args[1..],
            _ => &[],
        },
        _ => &[],
    };
    operands.iter().flat_map(terms).chain([expression]).collect()
}

/// The operands of each division among the terms, unless the condition makes one of them a double.
fn divisions(expression: &IdedExpr) -> impl Iterator<Item = &[IdedExpr]> {
    terms(expression).into_iter().filter_map(|term| match &term.expr {
        Expr::Call(call) if call.func_name == operators::DIVIDE && !terms(term).into_iter().any(is_double) => {
            Some(&call.args[..])
        }
        _ => None,
    })
}

fn is_double(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Call(call) => call.func_name == "double",
        other => matches!(other, Expr::Literal(LiteralValue::Double(_))),
    }
}

fn is_fraction(expression: &IdedExpr) -> bool {
    matches!(&expression.expr, Expr::Literal(LiteralValue::Double(double)) if double.fract() != 0.0)
}
