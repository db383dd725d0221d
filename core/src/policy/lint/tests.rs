use std::path::Path;

use crate::policy::tests::load;

/// An empty `expected` stands for no finding.
fn assert_finds(check: &str, condition: &str, expected: &str) {
    for key in ["when", "unless"] {
        let rule = format!("rules:\n- name: r\n  effect: deny\n  {key}: |\n    {condition}");
        let findings = load(&format!("tools: {{t: {{level: read}}}}\n{rule}")).unwrap().lint(Path::new("policy.yaml"));
        let found: Vec<_> = findings.iter().map(|finding| (finding.check, &finding.message)).collect();
        assert_eq!(found.len(), usize::from(!expected.is_empty()), "{condition}: {found:?}");
        assert!(found.iter().all(|(name, why)| *name == check && why.contains(expected)), "{condition}: {found:?}");
    }
}

#[test]
fn a_division_that_keeps_or_drops_a_fraction_unexpectedly_is_reported() {
    for (condition, expected) in [
        ("args.mode / 2 % 2 == 1", "write `int(x) / n`"),
        ("1 != args.n / 100 + 1", "write `int(x) / n`"),
        ("args.s / 3600 in [0, 1, 2]", "write `int(x) / n`"),
        ("[150].exists(x, x / 100 == 1)", "write `int(x) / n`"),
        ("args.a[args.i / 2] > 0", "write `int(x) / n`"),
        ("size(args.a) / size(args.b) > 0.5", "a division of integers"),
        ("0.5 == int(args.n) / 2", "a division of integers"),
        ("args.used / args.quota > 0.5 || args.n / 2 > 1 || args.n / 2 in [0.5, 1.5]", ""),
        ("int(args.n) / 100 == 1 || args.a[size(args.a) / 2] > 0", ""),
        ("double(size(args.a)) / size(args.b) > 0.5 || double(args.n) / 2 == 1 || args.n / 2.0 == 1", ""),
    ] {
        assert_finds("ambiguous-division", condition, expected);
    }
}

#[test]
fn pattern_syntax_that_other_engines_read_differently_is_reported() {
    for (pattern, expected) in [
        (r"\<rm\>", "a plain `<` or `>`"),
        (r"\b{start}rm", "plain text in braces"),
        ("[[a-z][0-9]]", "the next `]` ends the class"),
        ("[a-z&&[^aeiou]]", "not as an intersection"),
        ("a{2, 3}", "a space inside a count"),
        (r"\\<a>\b{2}[[:alpha:]\[;&&|]{2,3} { } \{1, 2} \Q\< [[ {1, 2}\E", ""),
    ] {
        assert_finds("ambiguous-pattern", &format!("args.c.matches(r'{pattern}')"), expected);
    }
}
