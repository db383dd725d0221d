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
        let awaited = real.check(&policy, Call { tool: "test", n: 0, who: "a", conversation: "x" }, 0, 0).unwrap();
        let Ok(plan) = Plan::of_result(&real.marks, (&MarkingCall::default(), true), &awaited, at(delay));
        assert_eq!(plan.set.contains("tested"), is_set);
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
        ("look", "null", true),
        ("look", "{}", true),
        ("look", "[true]", true),
        ("drop", "null", true),
        ("pay", "0", false),
        ("pay", "-0.01", true),
        ("pay", r#""5""#, true),
        ("pay", "null", true),
    ] {
        let call = Call { tool, n: 0, who: "a", conversation: "x" };
        let ruling = decide(&policy, call, &format!(r#"{{"n": {value}}}"#), &Marks::default(), 0);
        let failed =
            matches!(ruling.decision, Decision::Deny(denial) if denial.reason == crate::reason::Reason::RuleError);
        assert_eq!(failed, fails, "{tool} {value}");
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_at_load() {
    const SETS: &str = "{name: s, effect: mark, mark: {name: seen, for: 1h}}";
    for (rule, problem) in [
        (r#"effect: deny, when: 'marked("sen")'"#, "no rule sets the mark `sen`"),
        (r#"effect: deny, when: 'marked("seen", 1)'"#, "no rule gives the mark `seen` a `value`"),
        ("effect: deny, when: 'marked(args.x)'", "write the mark's name out"),
        ("effect: deny, when: 'marked()'", "takes a name"),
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
