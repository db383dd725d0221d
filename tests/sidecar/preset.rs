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
