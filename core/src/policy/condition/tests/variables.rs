use super::*;
use crate::{
    call::{Declared, Labels, Level, Person, Role},
    content::{Command, Content, Kind},
    policy::Question,
    testing::{at, subject},
};

#[derive(Default)]
struct Check {
    content: Content,
    labels: Labels,
    groups: Vec<String>,
    agent_path: Vec<String>,
}

impl Check {
    fn holds(&self, condition: &str) -> Result<bool, String> {
        let groups = self.groups.iter().map(|group| subject(group)).collect();
        let person = Person { groups, ..Person::named(subject("a")) };
        let question = Question {
            resolved: None,
            conversation: "c",
            marks: &Default::default(),
            agent: "ops",
            tool: "t",
            args: &Json::Null,
            labels: &self.labels,
            agent_path: &self.agent_path,
            declared: &Declared::default(),
            autonomy_cap: None,
            requester: Ok(Some(&person)),
            resumes: false,
            freezes: &[],
            now: at(0),
        };
        Condition::compile(condition)?.holds(&Facts::new(
            &question,
            &self.content,
            Level::Read,
            Role::Viewer,
            &crate::policy::Roles::nobody(),
        ))
    }
}

#[test]
fn a_condition_sees_the_content_the_labels_the_groups_and_the_path() {
    let mut check = Check {
        labels: [("env", "prod"), ("\u{ff21}", "a"), ("🚀", "b")].map(|(key, it)| (key.into(), it.into())).into(),
        groups: vec!["SRE".into(), "Ops@Example.com".into()],
        agent_path: vec!["lead".into(), "worker".into()],
        ..Check::default()
    };
    check.content.commands.push(Command { program: "git".into(), args: vec!["push".into()] });
    check.content.reads.insert("/a".into());
    check.content.writes.insert("/b".into());
    check.content.hosts.insert("example.com".into());
    check.content.tables.insert("users".into());
    check.content.effects.insert("push".into(), Kind::Confirm);
    check.content.credential = true;
    for condition in [
        "call.commands == [{'program': 'git', 'args': ['push']}] && call.commands.all(c, 'push' in c.args)",
        "call.reads + call.writes + call.hosts + call.tables == ['/a', '/b', 'example.com', 'users']",
        "call.effects == ['push'] && call.credential && !call.opaque",
        "labels.env == 'prod' && labels['\u{ff21}'] + labels['🚀'] == 'ab' && !has(labels.team)",
        "groups == ['SRE', 'ops@example.com'] && !('sre' in groups) && agent_path == ['lead', 'worker']",
    ] {
        assert_eq!(check.holds(condition), Ok(true), "{condition}");
    }
    assert_eq!(holds("call.hosts + groups + agent_path == [] && labels == {}", "{}"), Ok(true));
}

#[test]
fn loops_over_them_count_against_the_bound() {
    let many: Vec<_> = (0..2049).map(|n| n.to_string()).collect();
    let mut check = Check {
        labels: many.iter().map(|key| (key.clone(), String::new())).collect(),
        groups: many.clone(),
        agent_path: many.clone(),
        ..Check::default()
    };
    check.content.hosts.extend(many);
    for list in ["call.hosts", "labels", "groups", "agent_path"] {
        let nested = check.holds(&format!("{list}.exists(a, {list}.exists(b, a == b))"));
        assert_eq!(nested, Err("a list of 2049 is too long for its nested loops".into()), "{list}");
        assert_eq!(check.holds(&format!("{list}.all(a, size({list}) == 2049)")), Ok(true), "{list}");
    }
    assert_eq!(check.holds("[1].all(groups, [1].all(call, call == groups))"), Ok(true));
}

#[test]
fn a_name_that_they_never_hold_is_refused_with_the_likely_fix() {
    for (condition, expected) in [
        ("'a' in call.host", "`call` has no field `host`; did you mean `hosts`?"),
        ("has(call.table)", "did you mean `tables`?"),
        ("call['write'] == []", "did you mean `writes`?"),
        ("call.?opaqe.orValue(false)", "did you mean `opaque`?"),
        ("call.commands.exists(c, c.name == 'rm')", "a command has no field `name`; use one of: program, args"),
        ("call.commands[0].arg == []", "did you mean `args`?"),
        ("'Ops@Example.com' in groups", "did you mean `ops@example.com`?"),
        ("groups.exists(g, g in ['group:sre'])", "`groups` never holds `group:sre`; did you mean `sre`?"),
        ("['Ops@Example.com'].exists(g, g in groups)", "did you mean `ops@example.com`?"),
        ("label.env == 'prod'", "did you mean `labels`?"),
    ] {
        let problem = Condition::compile(condition).err().unwrap_or_else(|| panic!("accepted {condition}"));
        assert!(problem.contains(expected), "{condition}: {problem}");
    }
}

#[test]
fn a_loop_variable_hides_a_variable_of_the_same_name() {
    let condition = "args.v.all(call, call.host == 'a' && call.of.all(groups, 'A@b' in groups) \
        && [call].all(labels, labels.host == 'a'))";
    assert_answers(&[(condition, r#"[{"host": "a", "of": [["A@b"]]}]"#, Some(true))]);
    let uses = |condition| {
        let condition = Condition::compile(condition).unwrap();
        ["args", "call", "labels", "groups"].map(|variable| condition.variables.contains(&variable))
    };
    assert_eq!(uses(condition), [true, false, false, false]);
    assert_eq!(uses("groups.all(groups, groups in labels)"), [false, false, true, true]);
}
