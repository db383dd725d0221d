mod extensions;
mod variables;

use cel::Program;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{policy::tests::holds, testing::seeded};

/// `None` stands for RULE_ERROR.
fn assert_answers(cases: &[(&str, &str, Option<bool>)]) {
    for (condition, value, expected) in cases {
        let answer = holds(condition, &format!(r#"{{"v": {value}}}"#));
        assert_eq!(answer.as_ref().ok(), expected.as_ref(), "{condition} for {value}: {answer:?}");
    }
}

fn assert_too_long(condition: &str, args: &serde_json::Value) {
    let answer = holds(condition, &args.to_string());
    assert!(answer.as_ref().is_err_and(|why| why.contains("too long for its loops")), "{condition}: {answer:?}");
}

#[test]
fn a_comparison_fails_where_a_tool_might_take_the_two_alike() {
    assert_answers(&[
        ("args.v == true", r#""true""#, None),
        ("args.v == true", "1", None),
        ("false != args.v", "[]", None),
        ("args.v == 'yes'", "true", None),
        ("args.v == 22", r#""22""#, None),
        ("args.v != 22", r#"" +2.2e1 ""#, None),
        ("args.v == '22'", "22", None),
        ("args.v in [22, 3389]", r#""22""#, None),
        ("22 in args.v", r#"[80, "22"]"#, None),
        ("args.v in {22: 'ssh'}", r#""22""#, None),
        ("22 in args.v", r#"{"22": 1}"#, None),
        ("args.v == {'a': [true]}", r#"{"a": ["true"]}"#, None),
        ("args.v == {22: 1}", r#"{"22": 1}"#, None),
        ("args.v.exists(port, port == 22)", r#"[80, "22"]"#, None),
        ("args.?v.orValue(false) == true", "1", None),
        ("args.?v == args.v[?0]", "[true]", None),
    ]);
}

#[test]
fn each_list_of_texts_stays_its_own() {
    let both = "args.v in ['a', 'b'] && !(args.v in ['b', 'c']) && [args.v].all(role, role in ['a'] && role < 'b')";
    assert_answers(&[(both, r#""a""#, Some(true)), (both, r#""b""#, Some(false)), (both, r#""c""#, Some(false))]);
    assert_answers(&[("args.v in ['a', tool]", r#""c""#, Some(false)), ("args.v in []", "1", Some(false))]);
}

#[test]
fn other_comparisons_have_cels_answers() {
    assert_answers(&[
        ("args.v == true", "null", Some(false)),
        ("args.v != null", "true", Some(true)),
        ("args.v == true", "false", Some(false)),
        ("args.v == 22", r#""ssh""#, Some(false)),
        ("args.v == 22", r#""nan""#, Some(false)),
        ("args.v == 22", r#""""#, Some(false)),
        ("args.v == 22", "[22]", Some(false)),
        ("args.v == 22.0", "22", Some(true)),
        ("args.v in [true, 'true']", r#""true""#, Some(true)),
        ("args.v == true || args.v == 1", "1", Some(true)),
        ("args.v == [true, 'a']", r#"[1, "b"]"#, Some(false)),
        ("args.v == [true]", "[1, 2]", Some(false)),
        ("{'a': [1, {}]} == args.v && args.v == args.v", r#"{"a": [1.0, {}]}"#, Some(true)),
        ("args.v == {'a': 1}", r#"{"b": 1}"#, Some(false)),
        ("22 in args.v || '22' in args.v", r#"{"a": 1}"#, Some(false)),
        ("'a' in args.v", r#""abc""#, None),
    ]);
}

#[test]
fn a_number_means_the_same_however_it_is_spelt() {
    for ninety in ["90", "90.0", "9e1", "900E-1"] {
        for condition in [
            "args.v / 100 > 0.5 && args.v / 100 == 0.9 && 45 / args.v == 0.5",
            "args.v * 1.5 == 135 && 0.5 + args.v == 90.5 && args.v - 0.5 == 89.5 && args.v + 1u == 91",
            "args.v % 7 == 6 && args.v % 0.5 == 0 && string(args.v / 2) == '45'",
            "[args.v].all(n, (n + 1) / 2 == 45.5) && args.?v.orValue(1) / 4 == 22.5",
        ] {
            assert_answers(&[(condition, ninety, Some(true))]);
        }
    }
    assert_answers(&[
        ("args.v[0] / args.v[1] > 0.5", "[90.0, 100.0]", Some(true)),
        ("args.v * 1.2 == 24", "20.00", Some(true)),
        ("args.v * 2 == 5", "2.5", Some(true)),
        ("args.v / 2 == 1.25", "2.5", Some(true)),
        ("args.v - 2 == -1 && type(args.v + 1) == int", "1", Some(true)),
        ("args.v / 1 - 1 == 9007199254740992 && args.v + 2 != args.v + 1", "9007199254740993", Some(true)),
        ("args.v - 1 == 18446744073709551614u", "18446744073709551615", Some(true)),
        ("args.v * args.v > 0", "9007199254740993", None),
        ("1.5 / args.v > 0", "0.0", None),
        ("1 % args.v > 0", "0", None),
        ("args.v + 1 > 0", r#""1""#, None),
    ]);
}

#[test]
fn integers_that_the_condition_makes_divide_as_in_cel() {
    let condition = "7 / 2 == 3 && int(args.v[0]) / 2 == 3 && (size(args.v) + 2) / 2 == 1 && now.getHours() / 5 == 1";
    assert_answers(&[(condition, "[7]", Some(true))]);
    let condition = "timestamp(args.v).getHours() / 2 == 1 && (args.v != '' ? 3 : 5) / 2 == 1";
    assert_answers(&[(condition, r#""2030-01-01T03:00:00Z""#, Some(true))]);
}

#[test]
fn a_quotient_with_a_fraction_fails_where_a_whole_number_is_expected() {
    for (condition, value) in [
        ("args.v / 2 % 2 == 1", "511"),
        ("7 % (args.v / 2) > 0", "5"),
        ("args.v / 100 == 1", "150"),
        ("1.0 != args.v / 100", "150.0"),
        ("args.v / 3600 in [0, 1, 2]", "4000"),
        ("args.v / 2 * 2 != args.v", "7"),
        ("args.v / 2 * 2 == args.v / 4", "7"),
        ("-(args.v / 2) + 1 == -2", "7"),
        ("args.v[0] / 100 == args.v[1] / 100", "[150, 160]"),
        ("[150].exists(x, x / 100 == 1)", "0"),
        ("args.v.map(x, x / 100).exists(y, y == 1)", "[150]"),
        ("1 in args.v.map(x, x / 100)", "[150]"),
        ("args.v[args.v[0] / 2] == 2", "[3, 2]"),
        ("args.v[?args.v[0] / 2 * 2].hasValue()", "[3, 2, 1]"),
    ] {
        let answer = holds(condition, &format!(r#"{{"v": {value}}}"#));
        assert!(answer.as_ref().is_err_and(|why| why.contains("`int(x) / n`")), "{condition}: {answer:?}");
    }
    assert_answers(&[
        ("args.v / 100 == 2 && args.v / 100 % 2 == 0 && [0, 0, 1][args.v / 100] == 1", "200", Some(true)),
        ("int(args.v) / 100 == 1 && int(args.v / 100) == 1 && double(args.v) / 100 != 1", "150", Some(true)),
        ("1 < args.v / 100 && args.v / 100 <= 2 && type(args.v / 100) == double", "150", Some(true)),
        ("args.v / 100 in [1, 1.5] && args.v / 100 == args.v * 2 / 200", "150", Some(true)),
        ("args.v[0] / 100 == args.v[1]", "[150, 1.25]", Some(false)),
        ("-(args.v / 2) == -1.5", "3", Some(true)),
    ]);
}

#[test]
fn a_list_that_spells_out_both_forms_takes_either_type() {
    assert_answers(&[
        ("args.v in [22, '22']", "80", Some(false)),
        ("args.v in [22, '22']", r#""80""#, Some(false)),
        ("args.v in [true, 'true', 1]", "false", Some(false)),
        ("args.v in [true, 'true', 1]", r#""false""#, Some(false)),
        ("args.v in [true, 'true', 1]", "0", Some(false)),
        ("args.v in [true, 'true', 1]", "1", Some(true)),
        ("args.v in [true, 'true', 1]", r#""TRUE""#, None),
        ("args.v in [true, 'true']", "0", None),
        ("args.v in [22, '22']", r#""022""#, None),
        ("args.v in [0, '0']", r#""-0""#, None),
        ("args.v in [false, 'false']", r#""no""#, Some(false)),
        ("args.v in [22, '22']", "true", None),
        ("args.v in [22, '22', 23]", r#""80""#, None),
        ("args.v / 100 in [1, '1']", "150", None),
        ("80 in args.v", r#"[22, "22"]"#, None),
    ]);
}

#[test]
fn arguments_behave_as_lists_and_maps() {
    let value = r#"{"list": [1, [2], {"k": "x"}], "\uff21": 1, "\ud83d\ude80": 2, "empty": []}"#;
    for condition in [
        "args.v.list[1][0] == 2 && args.v.list[2.0].k == 'x' && args.v['\u{ff21}'] == 1 && args.v['🚀'] == 2",
        "type(args.v) == map && type(args.v.list) == list && size(args.v) == 4 && args.v.list.size() == 3",
        "args.v.list + [3] == [1, [2], {'k': 'x'}, 3] && [0] + args.v.list[1] == [0, 2]",
        "args.v.list.filter(x, type(x) == list) == [[2]] && args.v.exists_one(key, key == 'list')",
        "!args.v.list[?3].hasValue() && !has(args.v.gone) && args.v.?list[0].value() == 1",
    ] {
        assert_answers(&[(condition, value, Some(true))]);
    }
    for condition in ["args.v[-1] == 1", "args.v[1] == 1", "args.v[0.5] == 1", "args.v.k == 1", "has(args.v.k)"] {
        assert_answers(&[(condition, "[1]", None)]);
    }
}

#[test]
fn the_crate_can_compare_a_view_and_the_items_that_a_loop_is_lent() {
    let args = Json::parse_args(r#"{"a": [[1], [2]], "b": [1]}"#).unwrap();
    let Json::Object(members) = &args else { panic!() };
    let [lists, one] = [0, 1].map(|at| view::of(&members[at].1));
    assert_eq!(Vec::from_iter(view::keys(lists.as_ref()).map(|item| item.equals(one.as_ref()))), [true, false]);
}

#[test]
fn a_search_inside_a_loop_counts_against_the_bound() {
    let lists = |a: usize, b: usize| json!({"a": vec![0; a], "b": vec![0; b]});
    let condition = "args.a.all(x, x in args.b)";
    assert_eq!(holds(condition, &lists(2048, 2048).to_string()), Ok(true));
    assert_eq!(holds(condition, &lists(5, 50_000).to_string()), Ok(true));
    assert_too_long(condition, &lists(2049, 2048));
    assert_too_long("args.a.all(x, x in args.b) || true", &lists(2049, 2048));
    assert_too_long("args.a.exists(x, args.b == [1] + args.b)", &lists(20, 100_000));
    let mut differing = lists(2049, 2048);
    differing["c"] = json!(vec![1; 2048]);
    assert_too_long("args.a.all(x, args.b != args.c)", &differing);
    assert_eq!(Condition::compile(condition).unwrap().loops, 2);
    assert_eq!(Condition::compile("args.a.all(x, x in [1, 2])").unwrap().loops, 1);
    assert_eq!(Condition::compile("1 in args.a").unwrap().loops, 0);
}

#[test]
fn reading_or_building_inside_a_loop_counts_against_the_bound() {
    let args = json!({"a": vec!["x"; 5000], "text": "x".repeat(100_000)});
    for condition in [
        "args.a.all(x, args.text.contains(x))",
        "args.a.all(x, args.?text.orValue('').matches('x'))",
        "args.a.all(x, args.text == args.text)",
        "args.a.map(x, x + args.text) == []",
    ] {
        assert_too_long(condition, &args);
    }
    assert_eq!(holds("args.a.all(x, args.text.startsWith(x) && x != args.text)", &args.to_string()), Ok(true));

    let wide = format!("args.a.map(x, [{}]) == []", ["{1: x}"; 40].join(", "));
    assert_too_long(&wide, &args);
}

#[test]
fn the_deepest_loop_fits_a_plain_thread() {
    let condition = format!("args.v.all(x, {}x{} == 'a')", "string(".repeat(28), ")".repeat(28));
    assert_answers(&[(&condition, r#"["a"]"#, Some(true))]);
    let deep = format!("{}{}", "[".repeat(99), "]".repeat(99));
    assert_answers(&[("args.v == args.v", &deep, Some(true))]);
}

#[test]
fn a_written_pattern_is_compiled_at_load_and_never_again() {
    // Compiling during the call is metered, and the search leaves too little of the bound for it.
    let args = json!({"a": ["web-1"], "b": vec![0; 2046], "c": vec![0; 2050]}).to_string();
    for test in [r"x.matches(r'^[\w-]{1,63}$')", "matches(x, '^web' + '-1$')", "x.matches(x == '' ? 'a' : 'b')"] {
        assert_eq!(holds(&format!("args.a.all(x, {test}) && args.b.all(x, x in args.c)"), &args), Ok(true), "{test}");
    }
    let in_a_list = Condition::compile("['^a', '^b'].exists(p, tool.matches(p))").unwrap();
    assert!(format!("{:?}", in_a_list.patterns).contains("^b"));
}

#[test]
fn a_pattern_from_the_call_is_charged_once_in_each_evaluation() {
    let args = json!({"a": vec!["a"; 5000], "small": "^b", "large": r"\pL{20}"}).to_string();
    for test in ["x.matches('^/home/' + agent)", "x.matches(args.small) || x.matches(args.large) || x.matches(x + x)"] {
        assert_eq!(holds(&format!("args.a.exists(x, {test})"), &args), Ok(false), "{test}");
    }
    let distinct = json!({"a": Vec::from_iter((0..4100).map(|n| n.to_string()))});
    assert_too_long("args.a.all(x, x.matches(x))", &distinct);
    let large = json!({"a": Vec::from_iter((0..32).map(|n| format!(r"\pL{{2}}{n}")))});
    assert_too_long("args.a.exists(x, x.matches(x))", &large);

    // The search uses up the whole bound, so even a pattern that an earlier call paid for is too much.
    let condition = "args.p.matches(args.p) && args.a.all(x, x in args.a)";
    assert_eq!(holds(condition, &json!({"p": "a", "a": [0]}).to_string()), Ok(true));
    assert_too_long(condition, &json!({"p": "a", "a": vec![0; 2048]}));
}

#[test]
fn a_duration_is_read_to_its_end() {
    assert_answers(&[
        ("duration('1d') == duration('24h') && duration('2h 30m') == duration('2.5h')", "0", Some(true)),
        ("duration(args.v) > duration('1h')", r#""1m1d""#, Some(true)),
        ("duration(args.v) == duration('-90m')", r#""-1h30m""#, Some(true)),
        ("duration(args.v) > duration('1h')", r#""1h30""#, None),
        ("now - (now - duration(args.v)) == duration('1h')", r#""60m""#, Some(true)),
    ]);
}

#[test]
fn what_can_never_work_is_refused_with_the_likely_fix() {
    for (condition, expected) in [
        ("now.getHours('Europe/Pariss') > 9", "unknown time zone `Europe/Pariss`; did you mean `Europe/Paris`?"),
        ("timestamp(args.t).getDate('new york') > 9", "did you mean `America/New_York`?"),
        ("['UTC', '+25:00'].all(zone, now.getHours(zone) > 9)", "unknown time zone `+25:00`; write it as in"),
        ("now - timestamp(args.t) > duration('1h30')", "give a lower-case unit"),
        ("now > timestamp('2030-01-01')", "write it as in 2030-01-31T09:00:00Z"),
        ("level == 'write'", "`level` is never `write`; use one of: read, confirm, destructive"),
        ("role >= 'operator'", r#"order by the alphabet; write such as role in ["operator", "admin"]"#),
        ("'read' < level", "`level` is text"),
        ("'Read' != level", "did you mean `read`?"),
        ("role in ['admin', 'operater']", "`role` is never `operater`; did you mean `operator`?"),
        ("{'owner': 1}.exists(r, r == role)", "`role` is never `owner`"),
        ("requester == 'Bob@example.com'", "did you mean `bob@example.com`?"),
        ("now.getDayOfWeek() in ['Saturday']", "it compares a number with text"),
        ("tool == ['a', 'b']", "it compares text with a list"),
        ("(tool == 'a') == 'yes'", "it compares a boolean with text"),
        ("now == '2030-01-01'", "it compares a timestamp with text"),
        ("duration('1h') == 3600", "it compares a duration with a number"),
        ("args.a == Thing{a: 1}", "cannot build a message"),
        ("args.a && now > '2030-01-01T00:00:00Z'", "a value has the wrong type"),
        ("args.a > int('ten')", "a part of it always fails"),
        ("args.a.matches('(' + '?=a)')", "RE2 has no lookahead"),
        ("['a', '[b'].exists(p, args.a.matches(p))", "a `[` is not closed"),
        ("args.a.matches()", "takes one pattern"),
    ] {
        let problem = Condition::compile(condition).err().unwrap_or_else(|| panic!("accepted {condition}"));
        assert!(problem.contains(expected), "{condition}: {problem}");
    }
}

#[test]
fn what_can_work_loads() {
    for condition in [
        "args.level == 'write' && args.l.all(level, level == 'write' || level == 1)",
        "now.getHours('-05:00') == 9.0 && now.getHours(args.zone) > 1 && now.getHours(agent) > 1",
        "requester in ['', 'service:Alerts'] && role != 'none' && requester != null",
        "int(agent) > 1 && {'a': true}[tool] && 24 / now.getHours() > 1",
        "args.commands[0].name == 'a' && '%s'.format(groups) != 'A@b'",
    ] {
        assert_eq!(Condition::compile(condition).err(), None, "{condition}");
    }
}

fn values() -> impl Strategy<Value = serde_json::Value> {
    let leaves = json!([null, true, false, 0, 1, 1.5, "1", "true", "a"]);
    prop::sample::select(leaves.as_array().unwrap().clone()).prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(serde_json::Value::from),
            prop::collection::btree_map("[a1]", inner, 0..3).prop_map(serde_json::Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_comparison_fails_or_has_the_answer_of_plain_cel(a in values(), b in values()) {
        let args = json!({"a": a, "b": b}).to_string();
        let args = Json::parse_args(&args).unwrap();
        let mut facts = Facts::sample();
        facts.args = &args;
        let mut plain = Context::with_env(ENV.clone());
        plain.add_variable("args", json!({"a": a, "b": b})).unwrap();
        for condition in ["args.a == args.b", "args.a != args.b", "args.a in args.b", "args.a == args.a"] {
            let expected = Program::compile(condition).unwrap().execute(&plain);
            match Condition::compile(condition).unwrap().holds(&facts) {
                Ok(answer) => prop_assert_eq!(expected, Ok(Value::Bool(answer))),
                Err(why) => prop_assert!(expected.is_err() || why.starts_with("it compares"), "{why}"),
            }
        }
    }
}
