use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::{
    call::{Declared, Json, Person},
    policy::{CountedCall, Decision, Policy, Question, Ruling, Used, tests::load},
    testing::{at, seeded, subject},
    time::Span,
};

const POLICY: &str = "roles: {default: admin}
tools: {look: {level: read}, test: {level: read}, edit: {level: read}, drop: {level: read}, pay: {level: confirm}}
rules:
- {name: a, tools: [look], effect: mark, mark: {name: seen, value: args.n, for: 10s}}
- {name: b, tools: [test], effect: mark, mark: {name: tested, for: 20s, after: success, by: requester}}
- {name: c, tools: [edit], effect: unmark, mark: {name: tested}}
- {name: d, tools: [drop], effect: unmark, mark: {name: seen, value: args.n}}
- {name: e, tools: [drop], unless: 'marked(\"seen\", args.n)', effect: deny}
- {name: f, tools: [pay], unless: 'marked(\"tested\") || marked(\"seen\")', effect: deny}
- {name: g, tools: [pay], effect: limit, limit: {sum: args.n / 10, max: 0.6, calls: 4, per: 15s, by: conversation}}
";

#[derive(Clone, Copy, Debug)]
struct Call {
    tool: &'static str,
    n: i64,
    who: &'static str,
    conversation: &'static str,
}

#[derive(Clone, Debug)]
enum Step {
    Check(Call),
    /// Of the nth test that has no result.
    Report(usize, bool),
    Wait(i64),
}

fn decide(policy: &Policy, call: Call, args: &str, marks: &Marks, now: i64) -> Ruling {
    policy.decide(&Question {
        agent: "ops",
        conversation: call.conversation,
        tool: call.tool,
        args: &Json::parse_args(args).unwrap(),
        labels: &Default::default(),
        resolved: None,
        agent_path: &[],
        declared: &Declared::default(),
        autonomy_cap: None,
        requester: Ok(Some(&Person::named(subject(call.who)))),
        resumes: false,
        freezes: &[],
        marks,
        now: at(now),
    })
}

#[derive(Default)]
struct Real {
    marks: BTreeMap<String, BTreeMap<String, Mark>>,
    counted: Vec<CountedCall>,
}

impl Real {
    /// The marks that an allowed call's success would set.
    fn check(&mut self, policy: &Policy, call: Call, id: usize, now: i64) -> Option<Vec<AwaitedMark>> {
        let slots = policy.rules.mark_slots(call.tool, ("ops", call.conversation, Some(call.who)));
        let marks = Marks::new(slots.values().flat_map(|slot| self.marks.marks(slot)).flatten(), at(now));
        let ruling = decide(policy, call, &format!(r#"{{"n": {}}}"#, call.n), &marks, now);
        let limits = match ruling.decision {
            Decision::Deny(_) => return None,
            Decision::Read => Vec::new(),
            Decision::Guard(guard) => guard.limits,
        };
        for limit in limits {
            let counted = self.counted.iter().filter(|counted| counted.window == limit.window);
            let used = counted.clone().fold(Used::default(), Used::and);
            if limit.full(used, counted.cloned().map(Ok::<_, ()>), at(now)).unwrap().is_some() {
                return None;
            }
            self.counted.push(limit.counted_call("", at(now)));
        }
        let marking = MarkingCall { decision_id: id.to_string(), ..MarkingCall::default() };
        let Ok(plan) = Plan::of_call(&self.marks, ("ops", &marking), &ruling.mark_changes, at(now));
        Some(self.save(plan.ok()?))
    }

    fn save(&mut self, plan: Plan) -> Vec<AwaitedMark> {
        for mark in plan.marks() {
            self.marks.entry(mark.slot.clone()).or_default().insert(mark.digest.clone(), mark.clone());
        }
        plan.awaited
    }
}

/// Keeps every allowed call, and reads them all for each answer.
#[derive(Default)]
struct Model {
    calls: Vec<(Call, i64)>,
    /// A test's place in `calls`, and when it succeeded.
    successes: Vec<(usize, i64)>,
}

impl Model {
    fn allows(&self, call: Call, now: i64) -> bool {
        let here = || self.calls.iter().filter(|(past, _)| past.conversation == call.conversation);
        let seen = |n| {
            let last = here().rfind(|(past, _)| past.n == n && ["look", "drop"].contains(&past.tool));
            last.is_some_and(|(past, time)| past.tool == "look" && now < time + 10)
        };
        let tested = self.successes.iter().any(|&(test, time)| {
            let is_edit = |(later, _): &(Call, i64)| later.tool == "edit" && later.who == call.who;
            self.calls[test].0.who == call.who && now < time + 20 && !self.calls[test..].iter().any(is_edit)
        });
        let paid: Vec<_> = here().filter(|(past, time)| past.tool == "pay" && now < time + 15).collect();
        let fits = paid.len() < 4 && paid.iter().map(|(past, _)| past.n).sum::<i64>() + call.n <= 6;
        match call.tool {
            "drop" => seen(call.n),
            "pay" => (tested || (0..4).any(seen)) && fits,
            _ => true,
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let one_of = |words: &'static [&'static str]| prop::sample::select(words);
    let tools = one_of(&["look", "test", "edit", "drop", "pay", "pay"]);
    let call = (tools, 0..4_i64, one_of(&["a", "b"]), one_of(&["x", "y"]));
    prop_oneof![
        8 => call.prop_map(|(tool, n, who, conversation)| Step::Check(Call { tool, n, who, conversation })),
        2 => (0..3_usize, any::<bool>()).prop_map(|(nth, succeeded)| Step::Report(nth, succeeded)),
        1 => (1..12_i64).prop_map(Step::Wait),
    ]
}

#[test]
fn marks_and_sums_agree_with_a_model_that_reads_the_whole_history() {
    let policy = load(POLICY).unwrap();
    proptest!(seeded(150), |(steps in prop::collection::vec(step(), 80))| {
        let (mut real, mut model, mut running, mut now) = (Real::default(), Model::default(), Vec::new(), 0);
        for (id, step) in steps.into_iter().enumerate() {
            match step {
                Step::Check(call) => {
                    let awaited = real.check(&policy, call, id, now);
                    prop_assert_eq!(awaited.is_some(), model.allows(call, now), "step {}", id);
                    let Some(awaited) = awaited else { continue };
                    running.extend((call.tool == "test").then_some((model.calls.len(), awaited)));
                    model.calls.push((call, now));
                }
                Step::Report(nth, succeeded) if nth < running.len() => {
                    let (test, awaited) = running.remove(nth);
                    let Ok(plan) = Plan::of_result(&real.marks, (&MarkingCall::default(), succeeded), &awaited, at(now));
                    real.save(plan);
                    model.successes.extend(succeeded.then_some((test, now)));
                }
                Step::Report(..) => {}
                Step::Wait(seconds) => now += seconds,
            }
        }
    });
}

#[test]
fn a_success_that_comes_a_day_late_sets_nothing() {
    let policy = load(POLICY).unwrap();
    let day = Span::days(1).num_seconds();
    for (delay, is_set) in [(day - 1, true), (day, false)] {
        let mut real = Real::default();
        let awaited = real.check(&policy, TEST, 0, 0).unwrap();
        let Ok(plan) = Plan::of_result(&real.marks, (&MarkingCall::default(), true), &awaited, at(delay));
        assert_eq!(plan.set.contains("tested"), is_set);
    }
}

const LOOK: Call = Call { tool: "look", n: 0, who: "a", conversation: "x" };
const TEST: Call = Call { tool: "test", ..LOOK };
const PAY: Call = Call { tool: "pay", ..LOOK };

#[test]
fn a_mark_ends_with_its_time_or_with_the_last_call_that_could_set_it() {
    let policy = load(POLICY).unwrap();
    let day = Span::days(1).num_seconds();
    let end = |real: &Real| real.marks.values().flat_map(BTreeMap::values).map(Mark::end_time).max().unwrap();
    let report = |real: &mut Real, awaited: &[AwaitedMark], succeeded, now| {
        let Ok(plan) = Plan::of_result(&real.marks, (&MarkingCall::default(), succeeded), awaited, at(now));
        real.save(plan);
        end(real)
    };
    let mut real = Real::default();
    let [first, second] = [0, 1].map(|id| real.check(&policy, TEST, id, 0).unwrap());
    assert_eq!(report(&mut real, &first, false, 1), at(day));
    assert_eq!(report(&mut real, &second, false, 2), at(2));

    // A new call does not give one whose day is over another day.
    let [late, _] = [3, 4].map(|id| real.check(&policy, TEST, id, 10).unwrap());
    let timely = real.check(&policy, TEST, 5, 10).unwrap();
    assert_eq!(report(&mut real, &timely, true, day), at(day + 20));
    let next = real.check(&policy, TEST, 6, day + 10).unwrap();
    assert_eq!(report(&mut real, &late, true, day + 11), at(2 * day + 10));
    assert_eq!(report(&mut real, &next, true, day + 12), at(day + 32));
}

#[test]
fn a_mark_has_room_for_a_thousand_values_that_are_set_or_awaited() {
    for (after_success, lasts) in [(false, 10), (true, Span::days(1).num_seconds())] {
        let mut real = Real::default();
        let mut sets = |values: std::ops::Range<usize>, now| {
            let change = MarkChange {
                rule: "r".into(),
                name: "seen".into(),
                owner: Owner::default(),
                values: Some(values.map(|n| MarkValue::new(n.to_string())).collect()),
                action: Action::Set { duration: Span::seconds(10), after_success },
            };
            let Ok(plan) = Plan::of_call(&real.marks, ("ops", &MarkingCall::default()), &[change], at(now));
            plan.map(|plan| real.save(plan)).is_ok()
        };
        assert!(sets(0..999, 0));
        assert!(!sets(999..1001, 0));
        assert!(sets(998..1000, 0));
        assert!(!sets(1000..1001, lasts - 1));
        assert!(sets(1000..1002, lasts));
    }
}

#[test]
fn marks_as_an_earlier_check_saw_them_answer_only_what_that_asked() {
    let marks = Marks::default();
    let has = |marks: &Marks, n: usize| marks.has("seen", Some(MarkValue::new(n.to_string()))).ok();
    assert_eq!((0..3000).map_while(|n| has(&marks, n)).count(), 2000);
    let lookup = Lookup { is_set: true, ..marks.lookups().remove(0) };
    let n = lookup.text.parse().unwrap();
    let seen = Marks::as_seen(vec![lookup]);
    assert_eq!([has(&seen, n), has(&seen, n + 1)], [Some(true), None]);
}

#[test]
fn only_a_mark_that_is_kept_by_requester_needs_one() {
    let policy = load(POLICY).unwrap();
    assert_eq!(["seen", "tested"].map(|name| policy.rules.marks.owner(name, "x", None).is_some()), [true, false]);
}

#[test]
fn a_held_call_would_change_marks_and_a_proposal_would_not() {
    for (effect, changes) in [("require_approval", 1), ("propose", 0)] {
        let policy = load(&format!("{POLICY}- {{name: h, effect: {effect}}}")).unwrap();
        assert_eq!(decide(&policy, LOOK, r#"{"n": 1}"#, &Marks::default(), 0).mark_changes.len(), changes);
    }
}

#[test]
fn a_call_that_alone_is_over_a_budget_has_nothing_to_wait_for() {
    let policy = load(&POLICY.replace("name: f, tools: [pay]", "name: f, tools: [x]")).unwrap();
    let full = |n| {
        let ruling = decide(&policy, PAY, &format!(r#"{{"n": {n}}}"#), &Marks::default(), 0);
        let Decision::Guard(guard) = ruling.decision else { panic!() };
        let full = guard.limits[0].full(Used::default(), std::iter::empty::<Result<_, ()>>(), at(0)).unwrap();
        full.map(|full| (full.wait, full.denial.why.ends_with("this call alone is over that")))
    };
    assert_eq!([6, 7].map(full), [None, Some((None, true))]);
    assert_eq!(["f", "g"].map(|name| policy.rules.limit(name).map(|limit| limit.most_calls())), [None, Some(4)]);
}

#[test]
fn a_call_bears_on_others_for_as_long_as_the_longest_mark_or_limit() {
    let memory = |policy: &str| load(policy).unwrap().rules.longest_memory().num_seconds();
    assert_eq!([memory(POLICY), memory(&POLICY.replace("per: 15s", "per: 1m"))], [20, 60]);
}

#[test]
fn a_note_shows_neither_a_secret_value_nor_the_arguments_of_another_conversation() {
    let notes =
        |policy: &Policy, tool, marks: &Marks| decide(policy, Call { tool, ..LOOK }, r#"{"n": 4711}"#, marks, 0).notes;
    let missing = notes(&load(POLICY).unwrap(), "drop", &Marks::default()).remove(0);
    assert!(missing.for_people().contains("4711"));
    assert!(!missing.without_value().for_people().contains("4711"));

    for (by, is_shown) in [("conversation", true), ("agent", false)] {
        let holds = "- {name: h, tools: [edit], effect: require_approval, when: 'marked(\"seen\")'}";
        let policy = POLICY.replace("for: 10s", &format!("for: 10s, by: {by}")) + holds;
        let policy = load(&policy).unwrap();
        let changes = decide(&policy, LOOK, r#"{"n": 1}"#, &Marks::default(), 0).mark_changes;
        let call = MarkingCall { args: "canary".into(), ..MarkingCall::default() };
        let Ok(plan) = Plan::of_call(&Real::default().marks, ("ops", &call), &changes, at(0));
        let marks = Marks::new(plan.ok().unwrap().marks().cloned(), at(0));
        assert_eq!(notes(&policy, "edit", &marks)[0].for_people().contains("canary"), is_shown);
    }
}

#[test]
fn a_value_or_an_amount_of_the_wrong_kind_is_a_rule_error() {
    let policy = load(&POLICY.replace("args.n / 10", "args.n").replace("name: f, tools: [pay]", "name: f, tools: [x]"));
    let policy = policy.unwrap();
    for (tool, value, fails) in [
        ("look", "7", false),
        ("look", r#"["a", 1]"#, false),
        ("look", "18446744073709551615", false),
        ("look", "123456789012345678901234", true),
        ("look", "1.5", false),
        ("look", &format!("{:?}", [0; 1000]), false),
        ("look", &format!("{:?}", [0; 1001]), true),
        ("look", "null", true),
        ("look", "{}", true),
        ("look", "[true]", true),
        ("drop", "null", true),
        ("pay", "0", false),
        ("pay", "-0.01", true),
        ("pay", r#""5""#, true),
        ("pay", "null", true),
    ] {
        let call = Call { tool, ..LOOK };
        let ruling = decide(&policy, call, &format!(r#"{{"n": {value}}}"#), &Marks::default(), 0);
        let failed =
            matches!(ruling.decision, Decision::Deny(denial) if denial.reason == crate::reason::Reason::RuleError);
        assert_eq!(failed, fails, "{tool} {value}");
    }
}

#[test]
fn a_double_is_a_marks_value_only_while_it_is_exact() {
    let policy = load(&POLICY.replace("value: args.n, for", "value: double(args.n), for")).unwrap();
    let is_set = |n| Real::default().check(&policy, Call { n, ..LOOK }, 0, 0).is_some();
    assert_eq!([(1 << 53) - 1, 1 << 53].map(is_set), [true, false]);
}

#[test]
fn a_rule_that_cannot_work_is_refused_at_load() {
    const SETS: &str = "{name: s, effect: mark, mark: {name: seen, for: 1h}}";
    for (rule, problem) in [
        (r#"effect: deny, when: 'marked("sen")'"#, "no rule sets the mark `sen`"),
        (r#"effect: deny, when: 'marked("seen", 1)'"#, "no rule gives the mark `seen` a `value`"),
        ("effect: deny, when: 'marked(args.x)'", "write the mark's name out"),
        ("effect: deny, when: 'marked()'", "takes a name"),
        (r#"effect: remember, remember: {scope: 'marked("sen") ? [] : []', for: 1h}"#, "no rule sets the mark `sen`"),
        (r#"effect: mark, mark: {name: a, value: 'marked("sen") ? 1 : 2', for: 1h}"#, "no rule sets the mark `sen`"),
        (r#"effect: limit, limit: {sum: 'marked("sen") ? 1 : 2', max: 1, per: 1h}"#, "no rule sets the mark `sen`"),
        ("effect: unmark, mark: {name: other}", "no rule sets the mark `other`"),
        ("effect: unmark, mark: {name: seen, for: 1h}", "only `effect: mark` takes"),
        ("effect: unmark, mark: {name: seen, after: success}", "only `effect: mark` takes"),
        ("effect: unmark, mark: {name: seen, by: agent}", "they must all agree"),
        ("effect: mark, mark: {name: seen, for: 1h, by: requester}", "they must all agree"),
        ("effect: mark, mark: {name: other}", "how long it lasts"),
        ("effect: mark, mark: {name: 'a b', for: 1h}", "letters, digits"),
        ("effect: mark", "mark"),
        ("effect: deny, mark: {name: seen}", "mark"),
        ("effect: limit, limit: {sum: args.x, per: 1h}", "go together"),
        ("effect: limit, limit: {per: 1h}", "give `calls`"),
        ("effect: limit, limit: {sum: args.x, max: -1, per: 1h}", "from 0 to"),
    ] {
        let error = load(&format!("rules: [{SETS}, {{name: t, {rule}}}]")).err().unwrap_or_default();
        assert!(error.contains(problem) && error.contains("rules[1]"), "{rule}: {error}");
    }
}
