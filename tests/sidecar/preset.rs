//! `sayso init --preset coding`. What the preset decides is tested by the cases that come with it.

use crate::support::*;

fn with_preset() -> Folder {
    let folder = Folder::with(&[]);
    let (code, text) = folder.run("init --preset coding --subject O'Neil@example.com");
    assert_eq!(code, 0, "{text}");
    folder
}

#[test]
fn the_preset_passes_lint_and_its_own_cases_which_reach_every_rule() {
    let folder = with_preset();
    assert_has(&folder.read("policy.yaml"), "O'Neil@example.com");
    for check in ["policy lint", "policy test"] {
        let (code, text) = folder.run(check);
        assert_eq!(code, 0, "{text}");
        assert!(!text.contains("no case reached"), "{text}");
    }
}

#[test]
fn the_preset_overwrites_nothing() {
    let folder = with_preset();
    let first = folder.read("policy.yaml");
    assert_has(&folder.run("init --preset coding --subject other").1, "exists already");
    assert_eq!(folder.read("policy.yaml"), first);
}

#[test]
fn the_preset_needs_a_person_and_takes_no_manifest() {
    for (command, said) in [
        ("init --preset coding --subject group:dev", "your own name"),
        ("init tools.json --preset coding", "cannot be used with"),
        ("init --preset other", "coding"),
    ] {
        let folder = Folder::with(&[]);
        let (code, text) = folder.run(command);
        assert_ne!(code, 0, "{text}");
        assert_has(&text, said);
        assert!(!folder.0.path().join("policy.yaml").exists());
    }
}

#[test]
fn its_option_asks_again_about_the_network_after_outside_text() {
    let cases = r#"version: 1
cases:
  - name: outside text
    story:
      - check: &install {tool: Bash, args: {command: npm install}, subject: you, labels: &labels {project: /app, cwd: /app}}
        expect: held
      - {approve: {subject: you, for: 8h}, expect: approved}
      - {check: *install, expect: approved}
      - {check: *install, expect: standing_approval}
      - {check: {tool: Bash, args: {command: gh issue view 1}, subject: you, labels: *labels}, expect: allow}
      - {check: *install, expect: held, rule: after-outside-text}
      - {check: {tool: Bash, args: {command: ls}, subject: you, labels: *labels}, expect: read_only}
  - name: text through the proxy
    story:
      - {check: *install, expect: held}
      - {approve: {subject: you, for: 8h}, expect: approved}
      - {check: *install, expect: approved}
      - check: &proxied {tool: WebSearch, conversation: mcp, subject: you, labels: {mcp_server_id: a}}
        expect: held
      - {approve: {subject: you}, expect: approved}
      - {check: *proxied, expect: approved}
      - {check: *install, expect: held, rule: after-outside-text}
"#;
    let preset = with_preset().read("policy.yaml").replace("O'Neil@example.com", "you");
    let test = |policy: &str| Folder::with(&[("policy.yaml", policy), ("policy.test.yaml", cases)]).run("policy test");
    let (code, text) = test(&preset.replace("\n  #-", "\n  -").replace("\n  #  ", "\n    "));
    assert_eq!(code, 0, "{text}");
    assert_has(&test(&preset).1, "allow (standing_approval)");
}
