//! Puts Sayso's functions into a parsed condition. The crate's operators cannot be overloaded, so each becomes a call to
//! a function whose name begins with `@`, which no policy can spell.

use std::mem;

use cel::{
    Env, IdedExpr,
    common::{
        ast::{CallExpr, EntryExpr, Expr, operators},
        functions::Function,
        types::{DYN_TYPE, STRING_TYPE},
    },
};

use super::{
    arithmetic, compare, duration,
    facts::OF_FIXED_TYPE,
    matches, meter, quotient,
    syntax::{call, is_constant, is_variable, node, uses_only},
};

/// Each operator, and the function that replaces it.
const OPERATORS: [(&str, &str, Function); 8] = [
    (operators::EQUALS, "@equals", compare::equals),
    (operators::NOT_EQUALS, "@differs", compare::differs),
    (operators::IN, "@is_in", compare::is_in),
    (operators::ADD, "@add", arithmetic::add),
    (operators::SUBSTRACT, "@subtract", arithmetic::subtract),
    (operators::MULTIPLY, "@multiply", arithmetic::multiply),
    (operators::DIVIDE, "@divide", arithmetic::divide),
    (operators::MODULO, "@remainder", arithmetic::remainder),
];
const IS_IN_LITERAL: &str = "@is_in_literal";
const DIVIDE_AS_CEL: &str = "@divide_as_cel";
const READ: &str = "@read";
const CHECK_INDEX: &str = "@check_index";
const KEEP: &str = "@keep";
const DURATION_IN_FULL: &str = "@duration_in_full";

/// The variable in which the crate's macros gather a loop's result.
const ACCUMULATOR: &str = "@result";

/// These read no text, or pay for it themselves. In a loop, any other function pays for the text that it is given.
const UNMETERED: [&str; 9] = [
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::LOGICAL_NOT,
    operators::NOT_STRICTLY_FALSE,
    operators::CONDITIONAL,
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::IN,
    operators::ADD,
];

/// A function that could not be added is unknown, so a condition that needs it fails.
pub fn add_functions(mut env: Env) -> Env {
    let binary: [(&str, Function); 2] =
        [(IS_IN_LITERAL, compare::is_in_literal), (DIVIDE_AS_CEL, arithmetic::divide_as_cel)];
    for (name, function) in OPERATORS.map(|(_, name, function)| (name, function)).into_iter().chain(binary) {
        env.add_overload(name, name, vec![DYN_TYPE, DYN_TYPE], function).ok();
    }
    let unary: [(&str, Function); 4] = [
        (READ, meter::read),
        (CHECK_INDEX, quotient::check_index),
        (KEEP, meter::keep),
        (DURATION_IN_FULL, duration::read_in_full),
    ];
    for (name, function) in unary {
        env.add_overload(name, name, vec![DYN_TYPE], function).ok();
    }
    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE, DYN_TYPE], matches::matches).ok();
    env.add_member_overload("matches", "text_matches", STRING_TYPE, vec![STRING_TYPE, DYN_TYPE], matches::matches).ok();
    env
}

pub fn rewritten(expression: &IdedExpr) -> IdedExpr {
    let mut expression = expression.clone();
    rewrite(&mut expression, 0);
    expression
}

/// `expression` is inside `nesting` loops.
fn rewrite(expression: &mut IdedExpr, nesting: u32) {
    match &mut expression.expr {
        Expr::Select(select) => rewrite(&mut select.operand, nesting),
        Expr::List(list) => list.elements.iter_mut().for_each(|element| rewrite(element, nesting)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    rewrite(&mut entry.key, nesting);
                    rewrite(&mut entry.value, nesting);
                }
            }
        }
        Expr::Comprehension(each) => {
            rewrite(&mut each.iter_range, nesting);
            rewrite(&mut each.loop_step, nesting + 1);
        }
        Expr::Call(call) if call.func_name == operators::ADD && is_variable(&call.args[0], ACCUMULATOR) => {
            rewrite_accumulation(&mut call.args[1], nesting);
        }
        Expr::Call(call) => rewrite_call(call, nesting),
        Expr::Literal(_) | Expr::Ident(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}

/// The crate appends in place only if it finds `@result + [item]` as its macro left it. What an inner loop builds is
/// short, and is either dropped at the end of the outer turn or paid for as part of the outer loop's item.
fn rewrite_accumulation(added: &mut IdedExpr, nesting: u32) {
    rewrite(added, nesting);
    if let (Expr::List(list), 1) = (&mut added.expr, nesting) {
        list.elements.iter_mut().for_each(|item| wrap(item, KEEP));
    }
}

fn rewrite_call(call: &mut CallExpr, nesting: u32) {
    let replacement = replacement(call);
    let name = call.func_name.as_str();
    let is_metered = nesting > 0 && !UNMETERED.contains(&name);
    let is_lookup = [operators::INDEX, operators::OPT_INDEX].contains(&name);
    let reads_first = !is_lookup && !["startsWith", "endsWith"].contains(&name);
    for (position, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
        let pays = is_metered && (position > 0 || reads_first) && !is_paid_for(operand);
        let is_computed_index = is_lookup && position > 0 && !is_constant(operand);
        rewrite(operand, nesting);
        if is_computed_index {
            wrap(operand, CHECK_INDEX);
        } else if pays {
            wrap(operand, READ);
        }
    }
    match (name, replacement) {
        (_, Some(replacement)) => call.func_name = replacement.into(),
        ("matches", _) => call.args.push(node(Expr::Ident(matches::PATTERNS.into()))),
        ("duration", _) => call.args.iter_mut().for_each(|text| wrap(text, DURATION_IN_FULL)),
        _ => {}
    }
}

/// A function's result is about as long as its operands, for which it has paid. Not wrapping it saves stack.
fn is_paid_for(operand: &IdedExpr) -> bool {
    let is_function = |call: &CallExpr| call.func_name.starts_with(char::is_alphabetic);
    is_constant(operand) || matches!(&operand.expr, Expr::Call(call) if is_function(call))
}

fn replacement(call: &CallExpr) -> Option<&'static str> {
    match (call.func_name.as_str(), &call.args[..]) {
        (operators::IN, [_, IdedExpr { expr: Expr::List(_), .. }]) => Some(IS_IN_LITERAL),
        (operators::DIVIDE, operands) if !operands.iter().any(may_be_json_number) => Some(DIVIDE_AS_CEL),
        (name, _) => OPERATORS.iter().find(|(operator, ..)| *operator == name).map(|(_, replacement, _)| *replacement),
    }
}

/// Whether a number's type may come from how the call spelt it, and not from the condition.
pub fn may_be_json_number(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Call(call) => match call.func_name.as_str() {
            "int" | "uint" | "size" => false,
            part_of_a_time if part_of_a_time.starts_with("get") => false,
            operators::CONDITIONAL => call.args[1..].iter().any(may_be_json_number),
            _ => call.target.as_deref().into_iter().chain(&call.args).any(may_be_json_number),
        },
        _ => !uses_only(expression, &|name| OF_FIXED_TYPE.contains(&name)),
    }
}

fn wrap(expression: &mut IdedExpr, function: &str) {
    *expression = call(function, vec![mem::take(expression)]);
}
