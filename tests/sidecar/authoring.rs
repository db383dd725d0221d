//! `sayso init`, `policy test`, `policy schema` and `completions`, and the repository's own policies.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::support::*;

const RULES: &str = "rules:
- {name: web-only, tools: [scale_deployment], unless: args.namespace == 'web', effect: deny}
- {name: never-tried, tools: [delete_volume], effect: propose}
";

fn test(cases: &str) -> (i32, String) {
    Folder::with(&[("policy.yaml", &format!("{POLICY}{RULES}")), ("policy.test.yaml", cases)]).run("policy test")
}

#[test]
fn init_writes_a_policy_that_passes_its_tests_and_lint() {
    let mcp = r#"{"tools": [{"name": "get: #*", "annotations": {"readOnlyHint": true}}, {"name": "dropTable", "annotations": {"readOnlyHint": true}}]}"#;
    let own = r#"{"tools": [{"name": "peek", "level": "read", "role": "admin"}]}"#;
    for (command, said) in [
        ("init", "1 destructive"),
        ("init mcp.json --prefix db/ --subject a@b.c", "db/dropTable"),
        ("init own.json", "1 read"),
    ] {
        let folder = Folder::with(&[("mcp.json", mcp), ("own.json", own)]);
        assert_has(&folder.run(command).1, said);
        for check in ["policy lint", "policy test", "policy test policy.yaml"] {
            let (code, text) = folder.run(check);
            assert_eq!(code, 0, "{command}: {text}");
        }
        let first = folder.read("policy.yaml");
        assert_has(&folder.run("init --subject other").1, "exists already");
        assert_eq!(folder.read("policy.yaml"), first);
    }
}

#[test]
fn a_failure_shows_both_answers_and_the_deciding_step() {
    let cases = "version: 1
cases:
  - name: <scaling>
    args: {namespace: db}
    table:
      alice@example.com:
        list_pods: allow
        scale_deployment: held
  - {name: the wrong rule, check: {tool: list_pods}, expect: allow, rule: web-only}
  - name: fine
    check: {tool: get_secret}
    expect: ROLE_TOO_LOW
";
    let folder = Folder::with(&[("policy.yaml", &format!("{POLICY}{RULES}")), ("policy.test.yaml", cases)]);
    let (code, text) = folder.run("policy test --junit out.xml");
    assert_eq!(code, 1, "{text}");
    for part in [
        "policy.test.yaml:8: scale_deployment",
        "expected  held",
        "deny (rule_denied) by the rule `web-only`",
        "rule: web-only (deny) matches",
        "1 of 3 cases pass",
        "no case reached: never-tried\n",
    ] {
        assert_has(&text, part);
    }
    let xml = folder.read("out.xml");
    ["tests=\"3\"", "failures=\"2\"", "&lt;scaling&gt;"].iter().for_each(|part| assert_has(&xml, part));
}

#[test]
fn stories_share_nothing_and_a_wrong_reply_fails() {
    let story = |expected| {
        format!(
            "  - name: s
    story:
      - {{check: {{tool: create_silence, subject: bob@example.com}}, expect: held}}
      - {{reply: {{subject: bob@example.com, text: approve}}, expect: {expected}}}
"
        )
    };
    let (code, text) =
        test(&format!("version: 1\ncases:\n{}{}{}", story("approved"), story("recorded"), story("refused")));
    assert_eq!(code, 1);
    assert_has(&text, "2 of 3 cases pass");
    assert_has(&text, "recorded (approved)");
}

#[test]
fn a_file_that_could_pass_by_testing_nothing_fails() {
    let bomb = (0..12)
        .map(|n| format!("k{}: &k{} [{}]", n + 1, n + 1, format!("*k{n},").repeat(9)))
        .collect::<Vec<_>>()
        .join(", ");
    for (case, cause) in [
        ("", "policy.test.yaml:1: cases: there are none"),
        ("{name: n, check: {tool: t}}", "policy.test.yaml:2: cases[0]: a case is"),
        (
            "{name: n, check: {tool: t}, expcet: deny}",
            "policy.test.yaml:2: cases[0].expcet: unknown key `expcet`; did you mean `expect`?",
        ),
        ("{name: n, check: {tool: t, subjcet: a}, expect: deny}", "did you mean `subject`?"),
        ("{name: n, check: {tool: t}, expect: alow}", "did you mean `allow`?"),
        (
            "{name: n, check: {tool: t, groups: [g], verified: false}, expect: deny}",
            "groups come from a verified token",
        ),
        ("{name: n, table: {a: {}}}", "it expects nothing"),
        ("{name: n, story: [{wait: 1s}]}", "it expects nothing"),
        ("{name: n, story: [{check: {tool: t}}]}", "a step is"),
        ("{name: n, check: {tool: t, args: [1]}, expect: deny}", "policy.test.yaml:2: args_json must be a JSON object"),
        (&format!("{{name: n, check: {{tool: t, args: {{k0: &k0 x, {bomb}}}}}, expect: deny}}"), "over the limit"),
    ] {
        let (code, text) = test(&format!("version: 1\ncases: [{case}]\n"));
        assert_eq!(code, 2, "{case}: {text}");
        assert_has(&text, cause);
    }
    assert_has(&test("# nothing\n").1, "the file is empty");
    assert_has(&test(&" ".repeat(4 * MIB + 1)).1, "over the limit of 4.0 MiB");
}

#[test]
fn a_misspelt_tool_or_another_policys_tests_do_not_pass() {
    let cases = |expected| {
        format!("version: 1\npolicy: a.yaml\ncases: [{{name: n, check: {{tool: lst_pods}}, expect: {expected}}}]")
    };
    let folder = Folder::with(&[
        ("a.yaml", POLICY),
        ("b.yaml", "junk"),
        ("b.test.yaml", &cases("unknown_tool")),
        ("c.test.yaml", &cases("deny")),
    ]);
    assert_eq!(
        ["b.test.yaml", "c.test.yaml", "b.yaml"].map(|file| folder.run(&format!("policy test {file}")).0),
        [0, 1, 2]
    );
    assert_has(&folder.run("policy test a.yaml").1, "write them in a.test.yaml");
}

#[test]
fn tests_saved_on_windows_mean_the_same_and_no_stays_text() {
    let cases = "\u{feff}version: 1\r\n\r\ncases:\r\n- name: n\r\n  check: {tool: scale_deployment, args: {namespace: no}, subject: Bob@Example.com}\r\n  expect: Rule_Denied\r\n";
    assert_eq!(test(cases).0, 0);
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| if path.is_dir() { yaml_files(&path) } else { vec![path] })
        .filter(|path| path.extension() == Some("yaml".as_ref()))
        .collect()
}

#[test]
fn every_policy_in_the_repository_has_tests_and_passes_lint() {
    let files: Vec<_> = ["deploy", "examples", "sdk/python/examples", "src"]
        .iter()
        .flat_map(|name| yaml_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(name)))
        .collect();
    let named = |name: &str| files.iter().filter(|path| path.ends_with(name)).collect::<Vec<_>>();
    let policies = named("policy.yaml");
    let tests = named("policy.test.yaml");
    assert!(policies.len() >= 7 && policies.len() == tests.len(), "{policies:?} {tests:?}");
    for (command, path) in policies.iter().map(|path| ("lint", path)).chain(tests.iter().map(|path| ("test", path))) {
        let (code, text) = run(sayso().args(["policy", command]).arg(path));
        assert_eq!(code, 0, "{text}");
        if path.to_string_lossy().contains("examples") {
            assert_lacks(&text, "no case reached");
        }
    }
}

#[test]
fn the_reference_covers_every_key_of_the_schema() {
    let schema = json_of(run(sayso().args(["policy", "schema"])));
    let manual = ["policy", "content", "programs", "identity", "console"]
        .map(|page| fs::read_to_string(format!("{}/docs/{page}.md", env!("CARGO_MANIFEST_DIR"))).unwrap())
        .concat();
    let objects = schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .chain([&schema])
        .filter(|part| part["properties"].is_object());
    let keys: Vec<_> = objects
        .inspect(|object| assert_eq!(object["additionalProperties"], false))
        .flat_map(|object| object["properties"].as_object().unwrap())
        .collect();
    assert!(keys.len() > 50);
    for (key, about) in keys {
        assert!(about["description"].is_string(), "{key}");
        assert!(
            [format!("`{key}`"), format!(".{key}`"), format!("{key}:")].iter().any(|form| manual.contains(form)),
            "{key}"
        );
    }
    assert_eq!(schema["required"], json!(["version"]));
    assert_lacks(&schema.to_string(), "null");
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&run(sayso().args(["completions", shell])).1, "replay");
    }
}
