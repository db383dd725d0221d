use super::*;

#[test]
fn the_extensions_work_on_a_calls_arguments() {
    for (condition, value) in [
        (
            "args.v.trim().lowerAscii().split('@')[1] == 'b.org' && args.v.upperAscii().charAt(3) == 'B'",
            r#"" A@b.Org""#,
        ),
        ("args.v.indexOf('b') / 2 == 0 && args.v.lastIndexOf('b') == 3 && args.v.substring(1, 3) == 'ba'", r#""abab""#),
        (r#"args.v.replace('a', 'cc', 1).reverse() == 'abcc' && strings.quote(args.v) == '"aba"'"#, r#""aba""#),
        ("args.v.join('/') == 'b/a/b' && args.v.distinct().sort() == ['a', 'b']", r#"["b", "a", "b"]"#),
        ("type(args.v.sort()[0]) == int", "[2, 1]"),
        ("args.v.flatten(2).slice(1, 3).reverse() == [3, 2] && lists.range(2) == [0, 1]", "[1, [2, [3]]]"),
        ("'%s %.1f'.format(args.v) == '{k: [1]} 2.0'", r#"[{"k": [1]}, 2]"#),
        (
            "args.v.sort() == [1, 2.5, 3] && math.greatest(args.v) == 3 && math.least(args.v[0], 7, 9) == 3",
            "[3, 1.0, 2.5]",
        ),
        ("(args.v + []).sortBy(x, x.n / 2).map(x, x.n) == [2, 3]", r#"[{"n": 3}, {"n": 2}]"#),
        ("math.ceil(args.v) == 5 && math.floor(args.v / 2) == 2 && math.abs(-args.v / 2) == 2.5", "5.0"),
        ("math.round(args.v) == math.trunc(args.v) && math.sqrt(args.v) == 2 && math.sign(args.v) == 1", "4"),
        ("math.isFinite(args.v) && !math.isInf(args.v) && !math.isNaN(args.v) && math.bitNot(args.v) == -5", "4"),
        (
            "math.bitXor(math.bitOr(math.bitAnd(args.v, 6), 1), math.bitShiftRight(math.bitShiftLeft(1, 3), 1)) == 1",
            "4",
        ),
        ("args.v.all(math, math.size() == 1) && args.v.all(lists, lists.startsWith('a'))", r#"["a"]"#),
    ] {
        assert_answers(&[(condition, value, Some(true))]);
    }
}

#[test]
fn an_extension_that_fails_quotes_no_value() {
    for condition in ["args.v.substring(args.n) == ''", "args.n.trim() == ''", "args.v.format([1]) == ''"] {
        let why = holds(condition, r#"{"v": "%§", "n": 4711}"#).unwrap_err();
        assert!(why.contains("wrong type") && !why.contains("4711") && !why.contains('§'), "{condition}: {why}");
    }
}

#[test]
fn a_small_argument_cannot_build_or_cost_much() {
    let args = json!({
        "n": 900_000,
        "text": "a".repeat(20_000),
        "list": vec![""; 3000],
        "numbers": vec![1e308; 1000],
        "long": "a".repeat(400_000),
    });
    for value in [
        "lists.range(args.n)",
        "args.text.replace('', args.text)",
        "args.long.split('')",
        "args.list.join(args.text)",
        "args.list.distinct()",
        "[args.text.indexOf(args.text)]",
        "args.list.map(x, args.list).flatten()",
        "'%s'.format([lists.range(60).map(x, args.numbers)])",
        "args.list.filter(x, args.text.upperAscii() == x)",
        "args.list.sortBy(x, args.text + x)",
        "[lists.range(3000)].filter(range, range.all(x, range.exists(y, true)))",
    ] {
        let mut args = args.clone();
        args.as_object_mut().unwrap().retain(|key, _| value.contains(&format!("args.{key}")));
        assert_too_long(&format!("size({value}) > 0"), &args);
    }
    let within = "args.text.replace('', args.text, 2).size() == 60000 && args.long.split('', 2).size() == 2 \
        && args.list.sortBy(x, x).size() == 3000";
    assert_eq!(holds(within, &args.to_string()), Ok(true));
}

#[test]
fn an_extension_counts_as_a_loop() {
    let loops = |condition| Condition::compile(condition).unwrap().loops;
    assert_eq!(loops("args.a.all(x, args.b.trim() == x)"), 2);
    assert_eq!(loops("args.a.distinct() == []"), 2);
    assert_eq!(loops("lists.range(args.n) == []"), u32::MAX);
}

#[test]
fn a_mistake_around_an_extension_is_refused() {
    for (condition, expected) in [
        ("math.ciel(args.v) > 1", "unknown function `ciel`"),
        ("trim(args.v) == ''", "unknown function `trim`"),
        ("math.abs(arg.v) > 1", "unknown variable `arg`"),
        ("tool.split(1) == []", "a value has the wrong type"),
        ("call.host.sortBy(x, x) == []", "did you mean `hosts`?"),
        ("args.v.sortBy(x, x.matches('[')) == []", "a `[` is not closed"),
    ] {
        let problem = Condition::compile(condition).err().unwrap_or_else(|| panic!("accepted {condition}"));
        assert!(problem.contains(expected), "{condition}: {problem}");
    }
}

#[test]
fn the_longest_chain_fits_a_plain_thread() {
    let condition = format!("args.v.reverse(){} == ['a']", ".map(x, x)".repeat(26));
    assert_answers(&[(&condition, r#"["a"]"#, Some(true))]);
}
