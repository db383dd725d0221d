use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::testing::seeded;

fn canonical(text: &str) -> Result<String, ArgsError> {
    Json::parse_args(text).map(|args| args.canonical())
}

#[test]
fn numbers_have_one_spelling_and_integers_keep_their_digits() {
    for (given, expected) in [
        ("5.0", "5"),
        ("50e-1", "5"),
        ("-0", "0"),
        ("-0.0", "0"),
        ("0.10", "0.1"),
        ("1E20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("0.0000001", "1e-7"),
        ("9007199254740993", "9007199254740993"),
        ("-123456789012345678901234567890", "-123456789012345678901234567890"),
    ] {
        assert_eq!(canonical(&format!(r#"{{"n": {given}}}"#)).unwrap(), format!(r#"{{"n":{expected}}}"#));
    }
}

#[test]
fn keys_sort_by_utf16_and_strings_escape_the_least() {
    // In UTF-8 order the emoji would come last.
    assert_eq!(canonical(r#"{"\uff21":1,"\ud83d\ude80":2,"a":3}"#).unwrap(), "{\"a\":3,\"🚀\":2,\"\u{ff21}\":1}");
    assert_eq!(canonical(r#"{"s":"\u001F\u000a\/\u007f\u00e9"}"#).unwrap(), "{\"s\":\"\\u001f\\n/\u{7f}é\"}");
}

#[test]
fn ambiguous_or_broken_text_is_refused() {
    assert_eq!(canonical(r#"{"o":{"a":1,"\u0061":2}}"#), Err(ArgsError::RepeatedKey("a".into())));
    assert_eq!(canonical(r#"{"n":1e999}"#), Err(ArgsError::Infinite));
    assert_eq!(canonical("[]"), Err(ArgsError::NotAnObject));
    for text in [" ", "{", "{}{}", "{} x", r#"{"a":NaN}"#, r#"{"a":01}"#, r#"{"a":1,}"#, r#"{"a":"\ud800"}"#] {
        assert!(matches!(canonical(text), Err(ArgsError::Syntax(_))), "{text}");
    }
}

#[test]
fn the_depth_limit_is_exact() {
    let nested = |depth: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert!(canonical(&nested(100)).is_ok());
    assert_eq!(canonical(&nested(101)), Err(ArgsError::TooDeep));
    let objects = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert_eq!([100, 101].map(|depth| canonical(&objects(depth)).err()), [None, Some(ArgsError::TooDeep)]);
}

#[test]
fn a_patch_replaces_merges_and_removes() {
    let [args, patch] = [r#"{"a": 1, "b": {"c": 2, "d": 3}, "e": [4]}"#, r#"{"b": {"c": null}, "e": [5], "f": 6}"#]
        .map(|text| Json::parse_args(text).unwrap());
    assert_eq!(args.patched(patch).canonical(), r#"{"a":1,"b":{"d":3},"e":[5],"f":6}"#);
}

#[test]
fn a_value_takes_three_words() {
    assert_eq!(size_of::<Json<'_>>(), 3 * size_of::<usize>());
}

fn objects() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-4096..4096).prop_map(|eighths| Value::from(f64::from(eighths) / 8.0 + 0.0625)),
        "(?s).{0,6}".prop_map(Value::from),
    ];
    let object = |inner| prop::collection::btree_map("(?s).{0,3}", inner, 0..5).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(4, 32, 5, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from), object(inner)]
    });
    object(value.boxed())
}

/// The same value with its keys reversed, every character escaped, and spaces between.
fn respelt(value: &Value) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.encode_utf16().map(|u| format!("\\u{u:04X}")).collect::<String>());
    match value {
        Value::String(text) => quoted(text),
        Value::Number(number) if number.is_f64() => format!("{:E}", number.as_f64().unwrap()),
        Value::Array(items) => format!("[ {} ]", items.iter().map(respelt).collect::<Vec<_>>().join(" ,\r\n")),
        Value::Object(members) => {
            let members = members.iter().rev().map(|(key, value)| format!("{} : {}", quoted(key), respelt(value)));
            format!("{{\t{} }}", members.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn spelling_does_not_matter_and_meaning_is_kept(value in objects()) {
        let text = canonical(&value.to_string()).unwrap();
        prop_assert_eq!(&canonical(&respelt(&value)).unwrap(), &text);
        prop_assert_eq!(&canonical(&text).unwrap(), &text);
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }

    #[test]
fn mangled_text_is_refused_or_keeps_its_meaning(bytes in crate::testing::mangled(r#"{"a":[1.50,-0,1e3,{"é":"\ud83d\ude00\n"}],"b":9007199254740993,"c":null}"#)) {
let text = String::from_utf8_lossy(&bytes);
let Ok(once) = canonical(&text) else { return Ok(()) };
prop_assert_eq!(&canonical(&once).unwrap(), &once);
prop_assert!(text.is_empty() || serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{text}");
}

#[test]
fn every_double_survives(value in any::<f64>()) {
        let text = canonical(&format!(r#"{{"n":{value:e}}}"#)).unwrap();
        prop_assert_eq!(text[5..text.len() - 1].parse::<f64>().unwrap(), value);
    }

    #[test]
    fn it_accepts_nothing_that_another_parser_refuses(value in objects(), at: usize, put in r#"[]\[{}:,"\\0-9eu. -]"#) {
        let mut text: Vec<char> = value.to_string().chars().collect();
        let at = at % text.len();
        text.splice(at..=at, put.chars());
        let text = String::from_iter(text);
        prop_assert!(canonical(&text).is_err() || serde_json::from_str::<Value>(&text).is_ok(), "{text}");
    }
}
