//! Bounds the work of one evaluation that the nesting of its loops does not show: searching a list, reading a text
//! again on each turn, and building values. All of it is counted in turns.

use std::{cell::Cell, panic::resume_unwind};

use cel::common::{
    types::{CelBytes, CelList, CelMap, CelOptional, CelString, Kind},
    value::Val,
};

use super::{Operands, Outcome, view};

pub const MOST_TURNS: usize = 1 << 22;
const BYTES_READ_PER_TURN: usize = 64;
/// At this rate, what an evaluation builds stays within 24 MiB.
const BYTES_BUILT_PER_TURN: usize = 6;

thread_local! {
    /// The count is kept for each thread because the `cel` crate calls plain functions, which can be given no state.
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// What an evaluation unwinds with. An error would not stop it, since `all` and `exists` carry on past errors.
pub struct Exhausted;

pub fn reset() {
    SPENT.set(0);
}

pub fn spend(turns: usize) {
    SPENT.set(SPENT.get().saturating_add(turns));
    if SPENT.get() > MOST_TURNS {
        resume_unwind(Box::new(Exhausted));
    }
}

pub fn spend_on_reading(bytes: usize) {
    spend(bytes / BYTES_READ_PER_TURN);
}

pub fn spend_on_building(bytes: usize) {
    spend(bytes / BYTES_BUILT_PER_TURN);
}

/// Passes on the operand of a function that may read all of it.
pub fn read<'b, 'v>(mut operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    spend_on_reading(text_length(operands[0].as_ref()));
    Ok(operands.swap_remove(0))
}

/// Passes on what a loop is about to go through.
pub fn turns<'b, 'v>(mut operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    spend(view::length(operands[0].as_ref()));
    Ok(operands.swap_remove(0))
}

/// Passes on a value that `map` or `filter` adds to its result.
pub fn keep<'b, 'v>(mut operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    spend_on_building(footprint(operands[0].as_ref()));
    Ok(operands.swap_remove(0))
}

/// The bytes in a string or in `bytes`, even an optional one, and zero for any other value.
pub fn text_length(value: &dyn Val) -> usize {
    if let Some(optional) = value.downcast_ref::<CelOptional<'_>>() {
        return optional.option().map_or(0, text_length);
    }
    let string = value.downcast_ref::<CelString<'_>>().map(|text| text.inner().len());
    string.or_else(|| value.downcast_ref::<CelBytes<'_>>().map(|bytes| bytes.inner().len())).unwrap_or(0)
}

/// Roughly the memory that a value takes as an item of a list, apart from what it borrows of the arguments.
pub fn footprint(value: &dyn Val) -> usize {
    if let Some(list) = value.downcast_ref::<CelList<'_>>() {
        80 + list.inner().iter().map(|item| footprint(item.as_ref())).sum::<usize>()
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        240 + map.inner().iter().map(|(key, value)| footprint(key.inner()) + footprint(value.as_ref())).sum::<usize>()
    } else if let Some(optional) = value.downcast_ref::<CelOptional<'_>>() {
        48 + optional.option().map_or(0, footprint)
    } else if matches!(value.get_type().kind(), Kind::List | Kind::Map) {
        80
    } else if value.downcast_ref::<CelString<'_>>().is_some_and(|text| text.as_borrowed().is_some()) {
        48
    } else {
        48 + text_length(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::tests::holds;

    #[test]
    fn each_kind_of_work_is_charged_once_at_its_rate() {
        let args = serde_json::json!({"text": "a".repeat(600), "list": [1, 2, 3, 4, 5, 6]}).to_string();
        let [read, built] = [BYTES_READ_PER_TURN, BYTES_BUILT_PER_TURN].map(|rate| move |bytes: usize| bytes / rate);
        // An extension first copies its operands.
        let [value, text, list] = [built(96), built(96 + 600), 7 * built(96)];
        for (work, turns) in [
            ("size(args.text)", 0),
            ("args.text + args.text", built(1200)),
            ("[1].all(x, tool.startsWith(args.text))", read(600)),
            ("[1].all(x, size(string(args.text)) > 0)", read(600)),
            ("[1].map(x, [x])", built(80 + 48)),
            ("[1].map(x, {x: [x]})", built(240 + 48 + 80 + 48)),
            ("[1].map(x, [x][?0])", built(48 + 48)),
            ("lists.range(60).all(x, true)", value + built(60 * 96)),
            ("(args.list + args.list.reverse()).all(x, true)", list + 12 * built(48)),
            ("strings.quote(args.text)", text + built(600)),
            ("args.text.format([])", text + value + built(2 * 411 + 2 * 600)),
            ("args.text.indexOf('')", text + value + built(4 * 600)),
            ("args.list.sort()", list + 2 * 7),
            ("args.list.distinct()", list + 3 * 7),
            ("[{1: 2}].reverse()", 4 * value + built(480)),
        ] {
            assert_eq!(holds(&format!("size([{work}]) == 1"), &args), Ok(true), "{work}");
            assert_eq!(SPENT.get(), turns, "{work}");
        }
    }
}
