//! CEL's string, list and math extensions. The crate's functions have no bound and cannot read a view, so each call
//! goes through `run`, which copies the operands and pays for the result before it is built.

use std::collections::HashMap;

use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::{
        ast::{CallExpr, Expr, LiteralValue},
        types::{CelDouble, CelInt, CelList, CelMap, CelMapKey, CelString, DYN_TYPE, Kind},
        value::{CowVal, Val},
    },
    extensions,
};

use super::{
    ENV, Operands, Outcome,
    arithmetic::Numeric,
    meter,
    syntax::{node, parts},
    view,
};

const RUN: &str = "@extension";
/// The variables through which `run` hands over the operands. No function takes more.
const OPERANDS: [&str; 4] = ["a", "b", "c", "d"];

pub const RANGE: &str = "lists.range";
/// What the `sortBy` macro calls.
const SORT_BY: &str = "@sortByAssociatedKeys";
/// Their cost can be the product of two sizes.
pub const QUADRATIC: [&str; 5] = ["distinct", "indexOf", "join", "lastIndexOf", "replace"];
/// These take only a double, and a whole number in a call is an integer.
const OF_A_DOUBLE: [&str; 7] =
    ["math.ceil", "math.floor", "math.isFinite", "math.isInf", "math.isNaN", "math.round", "math.trunc"];
const OTHERS: [&str; 23] = [
    "charAt",
    "flatten",
    "format",
    "lowerAscii",
    "math.@max",
    "math.@min",
    "math.abs",
    "math.bitAnd",
    "math.bitNot",
    "math.bitOr",
    "math.bitShiftLeft",
    "math.bitShiftRight",
    "math.bitXor",
    "math.sign",
    "math.sqrt",
    "reverse",
    "slice",
    "sort",
    "split",
    "strings.quote",
    "substring",
    "trim",
    "upperAscii",
];

/// The memory of one value in a list, apart from its text. It counts twice, for the copy and for the result.
const BYTES_PER_VALUE: usize = 2 * 48;
const BYTES_PER_MAP: usize = 2 * 240;
/// The longest that `format` makes a number: the largest double, with a hundred decimals.
const LONGEST_NUMBER: usize = 411;

/// A function that could not be added is unknown, so a condition that needs it fails.
pub fn add_functions(mut env: Env) -> Env {
    for extension in [extensions::strings, extensions::lists, extensions::math] {
        env.add_extension(extension).ok();
    }
    for count in 1..=OPERANDS.len() {
        env.add_overload(RUN, &format!("{RUN}{count}"), (0..=count).map(|_| DYN_TYPE).collect(), run).ok();
    }
    env
}

fn names() -> impl Iterator<Item = &'static str> {
    [RANGE, SORT_BY].into_iter().chain(QUADRATIC).chain(OF_A_DOUBLE).chain(OTHERS)
}

/// The full name of a function such as `math.abs`, which is parsed as a method of a variable `math`.
pub fn qualified_name(call: &CallExpr) -> Option<&'static str> {
    let Expr::Ident(namespace) = &call.target.as_ref()?.expr else { return None };
    names().find(|name| name.split_once('.') == Some((namespace.as_str(), call.func_name.as_str())))
}

/// `None` where the function is not of an extension.
pub fn name(call: &CallExpr) -> Option<&'static str> {
    qualified_name(call).or_else(|| names().find(|name| *name == call.func_name))
}

pub fn are_used(expression: &IdedExpr) -> bool {
    matches!(&expression.expr, Expr::Call(call) if name(call).is_some()) || parts(expression).into_iter().any(are_used)
}

/// Turns a call of the function `name` into a call of `run`.
pub fn redirect(call: &mut CallExpr, name: &'static str) {
    let target = call.target.take().filter(|_| !name.contains('.'));
    let name = node(Expr::Literal(LiteralValue::String(CelString::from(name))));
    call.args.splice(..0, [name].into_iter().chain(target.map(|target| *target)));
    call.func_name = RUN.into();
}

/// The first operand is the function's name.
fn run<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let name = text(&operands, 0);
    let operands = &operands[1..];
    let mut copier = Copier { values: 0, text: 0, makes_doubles: OF_A_DOUBLE.contains(&name) };
    let mut context = Context::with_env(ENV.clone());
    for (index, (variable, operand)) in OPERANDS.into_iter().zip(operands).enumerate() {
        // Only numbers of one type can be sorted.
        if ["sort", SORT_BY].contains(&name) && index == operands.len() - 1 {
            copier.makes_doubles = view::items(operand.as_ref()).any(|key| key.get_type().kind() == Kind::Double);
        }
        context.add_variable_as_val(variable, copier.copy(operand.as_ref())?);
    }
    pay_for_result(name, operands, &copier);

    let mut args: Vec<_> = OPERANDS[..operands.len()].iter().map(|name| node(Expr::Ident((*name).into()))).collect();
    let target = (!name.contains('.')).then(|| Box::new(args.remove(0)));
    let call = node(Expr::Call(CallExpr { func_name: name.into(), target, args }));
    let result = Value::resolve_val(&call, &context)?.into_owned();
    Ok(CowVal::Owned(result))
}

/// Copies operands into the crate's own lists and maps, and pays as it goes.
struct Copier {
    /// How many values it has copied, and how many bytes of text.
    values: usize,
    text: usize,
    makes_doubles: bool,
}

impl Copier {
    fn copy<'v>(&mut self, value: &(dyn Val + 'v)) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        let text = meter::text_length(value);
        self.values += 1;
        self.text += text;
        meter::spend_on_building(BYTES_PER_VALUE + text);
        Ok(match (value.get_type().kind(), Numeric::of(value)) {
            (Kind::List, _) => {
                let items: Result<Vec<_>, _> = view::items(value).map(|item| self.copy(item.as_ref())).collect();
                Box::new(CelList::from(items?))
            }
            (Kind::Map, _) if let Some(map) = value.as_indexer() => {
                meter::spend_on_building(BYTES_PER_MAP);
                let mut members = HashMap::new();
                for key in view::keys(value) {
                    let member = self.copy(map.get(key)?.as_ref())?;
                    members.insert(CelMapKey::try_from(CowVal::Owned(self.copy(key)?))?, member);
                }
                Box::new(CelMap::from(members))
            }
            // A quotient is a double that the crate would not know for one.
            (kind, Some(number)) if self.makes_doubles || kind == Kind::Double => {
                Box::new(CelDouble::from(number.as_double()))
            }
            _ => value.clone_as_boxed(),
        })
    }
}

/// Pays for what a function builds or does beyond one pass over its operands.
fn pay_for_result(name: &str, operands: &[CowVal<'_, '_>], copied: &Copier) {
    let length = |index| text(operands, index).len();
    let count = |index: usize| usize::try_from(**operands.get(index)?.downcast_ref::<CelInt>()?).ok();
    let occurrences = |limit| text(operands, 0).matches(text(operands, 1)).take(count(limit).unwrap_or(usize::MAX));
    let items = view::length(operands[0].as_ref());
    let pay_for_passes = |passes: usize| {
        meter::spend(passes.saturating_mul(copied.values));
        meter::spend_on_reading(passes.saturating_mul(copied.text));
    };
    match name {
        RANGE => meter::spend_on_building(count(0).unwrap_or(0).saturating_mul(BYTES_PER_VALUE)),
        "replace" => meter::spend_on_building(occurrences(3).count().saturating_mul(length(2))),
        "split" => meter::spend_on_building(occurrences(2).count().saturating_mul(BYTES_PER_VALUE)),
        "join" => meter::spend_on_building(items.saturating_mul(length(1))),
        "format" => meter::spend_on_building(copied.values * LONGEST_NUMBER + 2 * copied.text),
        "strings.quote" => meter::spend_on_building(copied.text),
        "indexOf" | "lastIndexOf" => {
            meter::spend_on_building(size_of::<char>() * copied.text);
            meter::spend_on_reading(length(0).saturating_mul(length(1)));
        }
        "distinct" => pay_for_passes(items / 2),
        "sort" | SORT_BY => pay_for_passes(items.max(1).ilog2() as usize),
        _ => {}
    }
}

/// Empty where that operand is missing or is not text.
fn text<'a>(operands: &'a [CowVal<'_, '_>], index: usize) -> &'a str {
    operands.get(index).and_then(|operand| operand.downcast_ref::<CelString<'_>>()).map_or("", CelString::inner)
}
