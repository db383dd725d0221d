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
    arithmetic, compare, duration, extensions,
    facts::OF_FIXED_TYPE,
    marked, matches, meter, quotient,
    syntax::{call, is_constant, is_variable, node, operands, uses_only},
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
pub const IS_IN_LITERAL: &str = "@is_in_literal";
const DIVIDE_AS_CEL: &str = "@divide_as_cel";
const READ: &str = "@read";
const CHECK_INDEX: &str = "@check_index";
const KEEP: &str = "@keep";
const TURNS: &str = "@turns";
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
    let unary: [(&str, Function); 5] = [
        (READ, meter::read),
        (CHECK_INDEX, quotient::check_index),
        (KEEP, meter::keep),
        (TURNS, meter::turns),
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
    let place = Place { nesting: 0, pays_for_loops: extensions::are_used(expression) };
    let mut expression = expression.clone();
    rewrite(&mut expression, place);
    expression
}

#[derive(Clone, Copy)]
struct Place {
    /// How many loops are around it.
    nesting: u32,
    /// An extension can make a list longer than any in the call, so nesting alone no longer bounds the loops.
    pays_for_loops: bool,
}

fn rewrite(expression: &mut IdedExpr, place: Place) {
    match &mut expression.expr {
        Expr::Select(select) => rewrite(&mut select.operand, place),
        Expr::List(list) => list.elements.iter_mut().for_each(|element| rewrite(element, place)),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    rewrite(&mut entry.key, place);
                    rewrite(&mut entry.value, place);
                }
            }
        }
        Expr::Comprehension(each) => {
            let pays = place.pays_for_loops && !is_freshly_built(&each.iter_range);
            rewrite(&mut each.iter_range, place);
            if pays {
                wrap(&mut each.iter_range, TURNS);
            }
            rewrite(&mut each.loop_step, Place { nesting: place.nesting + 1, ..place });
            // `sortBy` does its work in these two.
            rewrite(&mut each.accu_init, place);
            rewrite(&mut each.result, place);
        }
        Expr::Call(call) if call.func_name == operators::ADD && is_variable(&call.args[0], ACCUMULATOR) => {
            rewrite_accumulation(&mut call.args[1], place);
        }
        Expr::Call(call) if let Some(name) = extensions::name(call) => {
            extensions::redirect(call, name);
            call.args.iter_mut().for_each(|operand| rewrite(operand, place));
        }
        Expr::Call(call) if marked::is_marked(call) => {
            call.args.iter_mut().for_each(|operand| rewrite(operand, place));
            marked::redirect(call);
        }
        Expr::Call(call) => rewrite_call(call, place),
        Expr::Literal(_) | Expr::Ident(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}

/// The crate appends in place only if it finds `@result + [item]` as its macro left it. What an inner loop builds is
/// short, and is either dropped at the end of the outer turn or paid for as part of the outer loop's item.
fn rewrite_accumulation(added: &mut IdedExpr, place: Place) {
    rewrite(added, place);
    if let Expr::List(list) = &mut added.expr
        && (place.nesting == 1 || place.pays_for_loops)
    {
        list.elements.iter_mut().for_each(|item| wrap(item, KEEP));
    }
}

fn rewrite_call(call: &mut CallExpr, place: Place) {
    let replacement = replacement(call);
    let name = call.func_name.as_str();
    let is_metered = place.nesting > 0 && !UNMETERED.contains(&name);
    let is_lookup = [operators::INDEX, operators::OPT_INDEX].contains(&name);
    let reads_first = !is_lookup && !["startsWith", "endsWith"].contains(&name);
    for (position, operand) in call.target.as_deref_mut().into_iter().chain(&mut call.args).enumerate() {
        let pays = is_metered && (position > 0 || reads_first) && !is_paid_for(operand);
        let is_computed_index = is_lookup && position > 0 && !is_constant(operand);
        rewrite(operand, place);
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

/// Building a list costs more than one loop over it. Not wrapping it saves stack.
fn is_freshly_built(list: &IdedExpr) -> bool {
    match &list.expr {
        Expr::Call(call) => call.func_name == operators::ADD || extensions::name(call).is_some(),
        other => matches!(other, Expr::Comprehension(_)),
    }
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
            "int" | "uint" | "size" | "indexOf" | "lastIndexOf" => false,
            part_of_a_time if part_of_a_time.starts_with("get") => false,
            operators::CONDITIONAL => call.args[1..].iter().any(may_be_json_number),
            _ => operands(call).into_iter().any(may_be_json_number),
        },
        _ => !uses_only(expression, &|name| OF_FIXED_TYPE.contains(&name)),
    }
}

fn wrap(expression: &mut IdedExpr, function: &str) {
    *expression = call(function, vec![mem::take(expression)]);
}
