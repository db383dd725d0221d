//! The API's enum values as the words that people read and type: `REASON_ROLE_TOO_LOW` is `role_too_low`.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::proto::{ApprovalState, Autonomy, Choice, EventKind, Level, Mode, Reason, Role, Verdict};

pub trait Enum: TryFrom<i32> {
    fn word(&self) -> String;
}

macro_rules! enums {
    ($($name:ident $prefix:literal),*) => {$(
        impl Enum for $name {
            fn word(&self) -> String {
                self.as_str_name().trim_start_matches($prefix).to_ascii_lowercase()
            }
        }
    )*};
}

enums!(
    ApprovalState "APPROVAL_STATE_", Autonomy "AUTONOMY_", Choice "CHOICE_", EventKind "EVENT_KIND_", Level "LEVEL_",
    Mode "MODE_", Reason "REASON_", Role "ROLE_", Verdict "VERDICT_"
);

/// Returns an empty word for the unspecified value. A newer sidecar's value is shown by its number.
pub fn word<E: Enum>(value: i32) -> String {
    match E::try_from(value) {
        _ if value == 0 => String::new(),
        Ok(known) => known.word(),
        Err(_) => format!("unknown_{value}"),
    }
}

/// Every value but the unspecified one.
pub fn values<E: Enum>() -> impl Iterator<Item = i32> {
    (1..=i32::from(u8::MAX)).filter(|value| E::try_from(*value).is_ok())
}

/// Parses a flag's word to its number on the wire.
pub fn parser<E: Enum>() -> impl TypedValueParser<Value = i32> {
    // clap keeps these few names for the life of the process.
    let names = values::<E>().map(|value| &*word::<E>(value).leak());
    PossibleValuesParser::new(names).try_map(|typed| {
        values::<E>().find(|value| word::<E>(*value).eq_ignore_ascii_case(&typed)).ok_or("not a known value")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_known_unspecified_and_unknown_values() {
        assert_eq!(word::<Reason>(Reason::RoleTooLow.into()), "role_too_low");
        assert_eq!(word::<Reason>(0), "");
        assert_eq!(word::<Verdict>(9), "unknown_9");
    }
}
