//! The text that `duration` takes. The crate reads as far as it understands and drops the rest, so that `2h 30m` would
//! be two hours, and `1month` a minute.

use std::sync::LazyLock;

use cel::common::{
    types::{CelDuration, CelString},
    value::CowVal,
};
use regex::Regex;

use super::{Operands, Outcome, failure};
use crate::policy::file::parse_duration;

static CEL_DURATION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?(ns|us|ms|s|m|h))+)$").ok());

/// Passes on what the crate reads in full. Other text is read as the rest of the policy reads a duration.
pub fn read_in_full<'b, 'v>(mut operands: Operands<'b, 'v>) -> Outcome<'b, 'v> {
    let is_cel = |text: &str| CEL_DURATION.as_ref().is_some_and(|syntax| syntax.is_match(text));
    let Some(text) = operands[0].downcast_ref::<CelString<'_>>().filter(|text| !is_cel(text)) else {
        return Ok(operands.swap_remove(0));
    };
    let unreadable = |_| failure("a duration is not valid; give a lower-case unit, as in 90s, 5m, 2h or 30d");
    parse_duration(text).map(|span| CowVal::owned(CelDuration::from(span))).map_err(unreadable)
}
