use proptest::prelude::*;

use super::*;
use crate::{
    agents::mcp::lines::{Line, Lines},
    testing::{mangled, seeded},
};

const CALL: &str = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"write","arguments":{"path":"a"},"_meta":{"progressToken":1}}}"#;

#[test]
fn a_call_that_another_parser_could_read_differently_is_refused() {
    for (from, to, code) in [
        (r#""method":"#, r#""method":"ping","method":"#, INVALID_REQUEST),
        (r#""method":"#, r#""method":"ping","Method":"#, INVALID_REQUEST),
        (r#""method":"#, r#""METHOD":"#, INVALID_REQUEST),
        (r#""method":"#, r#""method\u0000x":"#, INVALID_REQUEST),
        (r#""params":"#, r#""params":{"name":"read"},"paramſ":"#, INVALID_REQUEST),
        (r#""tools/call""#, r#"["tools/call"]"#, INVALID_REQUEST),
        ("tools/call", "Tools/Call ", INVALID_REQUEST),
        (r#""id":7,"#, "", INVALID_REQUEST),
        (r#""id":7"#, r#""id":null"#, INVALID_REQUEST),
        (r#""name":"#, r#""name":"read","n\u0061me":"#, INVALID_PARAMS),
        (r#""arguments":"#, r#""Arguments":"#, INVALID_PARAMS),
        (r#""path":"#, r#""path":"b","PATH":"#, INVALID_PARAMS),
        (r#"{"path":"a"}"#, r#""{}""#, INVALID_PARAMS),
        ("}}}", "}}} {}", PARSE_ERROR),
    ] {
        assert_eq!(inspect(&CALL.replace(from, to)).unwrap_err().code, code, "{to}");
    }
    assert!(inspect(&format!("[{CALL}]")).unwrap_err().why.contains("batches"));
    let Ok(Message::Call(call)) = inspect(&CALL.replace("tools/call", r"tools\/c\u0061ll")) else { panic!() };
    assert_eq!((call.name.as_str(), call.arguments.as_str()), ("write", r#"{"path":"a"}"#));
    assert_eq!(id_of(&CALL.as_bytes()[..40]), 7);
}

/// A parser that ignores case, and lets the last of two keys win.
fn lax<'a>(value: &'a Value, key: &str) -> &'a Value {
    value
        .as_object()
        .and_then(|all| all.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key)))
        .map_or(&Value::Null, |(_, value)| value)
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn whatever_a_lax_server_takes_for_a_call_is_checked_as_that_call(bytes in mangled(CALL)) {
        let line = String::from_utf8_lossy(&bytes);
        let verdict = inspect(&line);
        let read = serde_json::from_str::<Value>(&line).unwrap_or_default();
        match verdict {
            Ok(Message::Call(call)) if !read.is_null() => {
                let params = lax(&read, "params");
                prop_assert_eq!(lax(params, "name"), &json!(call.name));
                let arguments = Some(lax(params, "arguments").clone()).filter(|given| !given.is_null());
                prop_assert_eq!(arguments.unwrap_or(json!({})), serde_json::from_str::<Value>(&call.arguments).unwrap());
            }
            Ok(_) => prop_assert_ne!(lax(&read, "method"), "tools/call"),
            Err(refusal) => prop_assert!(Envelope::of(&refusal.line()).unwrap().error.is_some()),
        }
    }

    #[test]
    fn framing_loses_no_line_and_holds_none_past_the_limit(text in "[ab\r\n ]{0,60}", limit in 1..12usize) {
        let mut lines = Lines::new(text.as_bytes(), limit as u64);
        let mut next = || futures_util::FutureExt::now_or_never(lines.next()).unwrap();
        for line in text.split('\n').filter(|line| line.len() > limit || !line.trim().is_empty()) {
            let expected = match line.get(..=limit) { Some(start) => Line::TooLong(start.into()), None => Line::Whole(line.trim_end().into()) };
            prop_assert_eq!(next(), Some(expected));
        }
        prop_assert_eq!(next(), None);
    }
}
