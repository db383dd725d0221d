//! `==`, `!=` and `in`.
//!
//! To CEL `"true"` is simply not `true`, but many tools take them alike, so a deny rule would miss. Such a comparison
//! fails instead. An answer is never changed for the other one, so whatever a rule denied by CEL's equality stays denied.

use std::collections::HashSet;

use cel::{
    ExecutionError,
    common::{
        types::{CelBool, CelMap, CelOptional, CelString, Kind},
        value::{CowVal, Val},
    },
};

use super::{Operands, Outcome, arithmetic::Numeric, failure, meter, quotient, view};

type Answer = Result<bool, ExecutionError>;

pub fn equals<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    are_equal(operands[0].as_ref(), operands[1].as_ref()).map(boolean)
}

pub fn differs<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    are_equal(operands[0].as_ref(), operands[1].as_ref()).map(|equal| boolean(!equal))
}

/// A list costs its whole length wherever the item is, so that the bound does not depend on luck.
pub fn is_in<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let wanted = operands[0].as_ref();
    let container = operands[1].as_ref();
    if container.get_type().kind() != Kind::List {
        return has_key(container, wanted).map(boolean);
    }
    meter::spend(view::length(container));
    has_item(container, wanted).map(boolean)
}

/// `in`, where the policy spells out the list, so that its length does not grow with the call.
pub fn is_in_literal<'b, 'v>(operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let wanted = operands[0].as_ref();
    let list = operands[1].as_ref();
    match has_item(list, wanted) {
        Err(_) if lists_both_forms(list, wanted) => Ok(boolean(false)),
        found => found.map(boolean),
    }
}

pub fn boolean<'b, 'v>(value: bool) -> CowVal<'b, 'v> {
    CowVal::Borrowed(if value { &CelBool::TRUE } else { &CelBool::FALSE })
}

pub fn are_equal(left: &dyn Val, right: &dyn Val) -> Answer {
    match (left.get_type().kind(), right.get_type().kind()) {
        (Kind::Boolean, Kind::Boolean | Kind::NullType) | (Kind::NullType, _) => Ok(left.equals(right)),
        (Kind::Boolean, _) | (_, Kind::Boolean) => {
            Err(failure(format!("it compares {} with {}", left.get_type().name(), right.get_type().name())))
        }
        (Kind::Int | Kind::UInt | Kind::Double, Kind::String) => number_equals_text(right),
        (Kind::String, Kind::Int | Kind::UInt | Kind::Double) => number_equals_text(left),
        (Kind::List, Kind::List) | (Kind::Map, Kind::Map) if view::length(left) != view::length(right) => Ok(false),
        (Kind::List, Kind::List) => {
            meter::spend(view::length(left));
            all(view::items(left).zip(view::items(right)).map(|(a, b)| are_equal(a.as_ref(), b.as_ref())))
        }
        (Kind::Map, Kind::Map) => {
            meter::spend(view::length(left));
            all(view::keys(left).map(|key| match (value_at(left, key), value_at(right, key)) {
                (Some(a), Some(b)) => are_equal(a.as_ref(), b.as_ref()),
                _ => has_key(right, key),
            }))
        }
        _ => match (present(left), present(right)) {
            (Some(left), Some(right)) => are_equal(left, right),
            _ => {
                quotient::check_equality(left, right)?;
                meter::spend_on_reading(meter::text_length(left).min(meter::text_length(right)));
                Ok(left.equals(right))
            }
        },
    }
}

fn has_item(list: &dyn Val, wanted: &dyn Val) -> Answer {
    any(view::items(list).map(|item| are_equal(wanted, item.as_ref())))
}

/// Whether each item that cannot be compared with `wanted` is also listed in the type of `wanted`, as in `[22, "22"]`.
/// The list's author has then allowed for that type. Another spelling of a listed value, such as `"022"`, still fails.
fn lists_both_forms(list: &dyn Val, wanted: &dyn Val) -> bool {
    let has_its_type = |item: &dyn Val| match Numeric::of(wanted) {
        Some(_) => Numeric::of(item).is_some(),
        None => item.get_type().kind() == wanted.get_type().kind(),
    };
    let of_its_type = view::items(list).filter(|item| has_its_type(item.as_ref()));
    let mut listed: HashSet<_> = of_its_type.filter_map(|item| loose_value(item.as_ref())).collect();
    if let Some(own) = loose_value(wanted) {
        listed.remove(&own);
    }
    let is_listed = |item: &dyn Val| loose_value(item).is_some_and(|value| listed.contains(&value));
    !quotient::is_quotient(wanted)
        && view::items(list).all(|item| is_listed(item.as_ref()) || are_equal(wanted, item.as_ref()).is_ok())
}

/// A key that is the same for values that a tool may take alike, such as `true`, `"true"`, `1` and `"1"`.
fn loose_value(value: &dyn Val) -> Option<u64> {
    meter::spend_on_reading(meter::text_length(value));
    let text = value.downcast_ref::<CelString<'_>>().map(|text| text.inner().trim());
    let number = match (text, value.downcast_ref::<CelBool>()) {
        (Some(text), _) if text.eq_ignore_ascii_case("true") => 1.0,
        (Some(text), _) if text.eq_ignore_ascii_case("false") => 0.0,
        (Some(text), _) => text.parse().ok()?,
        (_, Some(flag)) => f64::from(**flag),
        _ => Numeric::of(value)?.as_double(),
    };
    // Adding zero turns -0 into 0.
    Some((number + 0.0).to_bits())
}

fn number_equals_text(text: &dyn Val) -> Answer {
    let text = text.downcast_ref::<CelString<'_>>().map_or("", CelString::inner);
    meter::spend_on_reading(text.len());
    // Rust also parses the words `inf` and `nan`.
    if text.trim().parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(failure("it compares a number with text that spells a number"));
    }
    Ok(false)
}

fn has_key(map: &dyn Val, key: &dyn Val) -> Answer {
    let wrong_types = || {
        ExecutionError::no_such_overload("@in", [key, map].map(|operand| operand.get_type().name().to_owned()).into())
    };
    meter::spend_on_reading(meter::text_length(key));
    if map.as_container().ok_or_else(wrong_types)?.contains(key).map_err(|_| wrong_types())? {
        return Ok(true);
    }
    // The keys of the arguments are all text, so none of them can be mistaken for other text.
    if map.downcast_ref::<CelMap<'_>>().is_none() {
        if key.get_type().kind() == Kind::String {
            return Ok(false);
        }
        meter::spend(view::length(map));
    }
    any(view::keys(map).map(|other| are_equal(key, other).map(|_| false)))
}

fn value_at<'b, 'v>(map: &'b (dyn Val + 'v), key: &dyn Val) -> Option<CowVal<'b, 'v>> {
    meter::spend_on_reading(meter::text_length(key));
    map.as_indexer()?.get(key).ok()
}

/// What an optional holds.
fn present<'b, 'v>(value: &'b (dyn Val + 'v)) -> Option<&'b (dyn Val + 'v)> {
    value.downcast_ref::<CelOptional<'_>>()?.option()
}

/// As with `||`, one true answer settles it, whatever else failed.
fn any(answers: impl Iterator<Item = Answer>) -> Answer {
    let mut so_far = Ok(false);
    for answer in answers {
        match answer {
            Ok(true) => return answer,
            Ok(false) => {}
            Err(_) => so_far = answer,
        }
    }
    so_far
}

/// As with `&&`, one false answer settles it.
fn all(answers: impl Iterator<Item = Answer>) -> Answer {
    any(answers.map(|answer| answer.map(|equal| !equal))).map(|differs| !differs)
}
