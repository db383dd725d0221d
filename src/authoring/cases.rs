//! The format of a file of test cases, and its conversion to actions that the runner takes.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use sayso_core::{
    call::{Autonomy, Labels, Level, Role},
    policy::{
        Mistake, PolicyError, PositiveDuration,
        yaml::{self, written},
    },
    text::{from_text, likely_fix, read_text},
    time::Time,
};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::expected_approval::ExpectedApproval;
use crate::proto::{Reason, words};

/// The words that `expect` accepts, besides the names of reasons.
const OUTCOMES: [&str; 9] =
    ["allow", "deny", "held", "recorded", "refused", "not_a_decision", "pending", "approved", "rejected"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    version: Spanned<u32>,
    #[serde(default, deserialize_with = "written")]
    pub policy: Option<PathBuf>,
    #[serde(default, deserialize_with = "written")]
    pub agent: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub now: Option<Time>,
    pub cases: Vec<Spanned<Case>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    #[serde(default, deserialize_with = "written")]
    pub now: Option<Time>,
    check: Option<Check>,
    expect: Option<Expected>,
    #[serde(default, deserialize_with = "written")]
    rule: Option<String>,
    #[serde(default, deserialize_with = "written")]
    approval: Option<ExpectedApproval>,
    /// The expected answer for each person and each tool.
    table: Option<BTreeMap<String, BTreeMap<String, Spanned<Expected>>>>,
    /// The arguments of every call in the table.
    args: Option<Value>,
    story: Option<Vec<Spanned<Step>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    check: Option<Check>,
    reply: Option<Reply>,
    approve: Option<Approve>,
    report: Option<Report>,
    wait: Option<PositiveDuration>,
    expect: Option<Expected>,
    #[serde(default, deserialize_with = "written")]
    rule: Option<String>,
    #[serde(default, deserialize_with = "written")]
    approval: Option<ExpectedApproval>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub tool: String,
    /// An object, or its JSON as text.
    pub args: Option<Value>,
    #[serde(default, deserialize_with = "written")]
    pub subject: Option<String>,
    #[serde(default)]
    pub groups: Vec<String>,
    #[serde(default, deserialize_with = "written")]
    pub verified: Option<bool>,
    #[serde(default, deserialize_with = "written")]
    pub conversation: Option<String>,
    #[serde(default, deserialize_with = "written")]
    pub level: Option<Level>,
    #[serde(default, deserialize_with = "written")]
    pub role: Option<Role>,
    #[serde(default, deserialize_with = "written")]
    pub autonomy_cap: Option<Autonomy>,
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    pub agent_path: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub subject: String,
    pub text: String,
    #[serde(default)]
    pub groups: Vec<String>,
    #[serde(default, deserialize_with = "written")]
    pub conversation: Option<String>,
}

/// A vote for the call that the story last saw held.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    pub subject: String,
    #[serde(default)]
    pub groups: Vec<String>,
    /// Lets the approval stand for this long.
    #[serde(default, rename = "for", deserialize_with = "written")]
    pub duration: Option<PositiveDuration>,
    #[serde(default, deserialize_with = "written")]
    pub calls: Option<NonZeroU32>,
    /// Changes these arguments.
    #[serde(default, deserialize_with = "written")]
    pub set: Option<Map<String, Value>>,
}

/// The result of the story's latest allowed call that has none yet.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub succeeded: bool,
    /// Passes over the calls of other tools.
    #[serde(default, deserialize_with = "written")]
    pub tool: Option<String>,
}

/// What a check must be answered.
pub struct ExpectedCheck {
    pub answer: Expected,
    /// The rule that must decide it.
    pub rule: Option<String>,
    pub approval: Option<Box<ExpectedApproval>>,
}

pub struct Expected(pub String);

impl<'de> Deserialize<'de> for Expected {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a word", |word| {
            let reasons: Vec<_> = words::values::<Reason>().map(words::word::<Reason>).collect();
            let known: Vec<_> = OUTCOMES.into_iter().chain(reasons.iter().map(String::as_str)).collect();
            let found = known.iter().find(|known| known.eq_ignore_ascii_case(word.trim()));
            found
                .map(|known| Self((*known).into()))
                .ok_or_else(|| format!("unknown answer `{word}`; {}", likely_fix(word, &known)))
        })
    }
}

/// One thing that the runner does.
pub enum Action {
    Check(Check, ExpectedCheck),
    Approve(Approve, Expected),
    Reply(Reply, Expected),
    Report(Report),
    Wait(PositiveDuration),
}

/// A case of any kind as a list of actions, each with its line in the file.
pub struct Scenario {
    pub actions: Vec<(u64, Action)>,
    /// In a story, each action sees the state that the earlier ones left.
    pub is_story: bool,
}

impl File {
    pub fn load(path: &Path) -> Result<Self, PolicyError> {
        let read = || {
            let file: Self = yaml::parse(
                &read_text(path, yaml::FILE_LIMIT).map_err(Mistake::whole)?,
                "tests need `version: 1` and `cases`",
            )?;
            match (file.version.value, file.cases.len()) {
                (1, 0) => Err(Mistake::at(file.version.referenced, "cases", "there are none; add one")),
                (1, _) => Ok(file),
                _ => Err(Mistake::at(file.version.referenced, "version", "this Sayso reads version 1 only")),
            }
        };
        read().map_err(|mistake| mistake.in_file(path))
    }
}

impl Scenario {
    pub fn of(case: Spanned<Case>, index: usize) -> Result<Self, Mistake> {
        let mistake = |place, problem| Mistake::at(place, format!("cases[{index}]"), problem);
        let Case { check, expect, rule, approval, table, args, story, .. } = case.value;
        let (actions, is_story) = match (check, expect, (rule, approval), table, args, story) {
            (Some(check), Some(answer), (rule, approval), None, None, None) => {
                // Only a story raises approvals.
                let is_story = approval.is_some();
                let action = Action::check(check, answer, rule, approval);
                (vec![(case.referenced.line(), action.map_err(|problem| mistake(case.referenced, problem))?)], is_story)
            }
            (None, None, (None, None), Some(table), args, None) => {
                let cells = table
                    .into_iter()
                    .flat_map(|(who, row)| row.into_iter().map(move |(tool, cell)| (who.clone(), tool, cell)));
                let cell = |(who, tool, cell): (String, _, Spanned<Expected>)| {
                    let groups = Vec::from_iter(who.strip_prefix("group:").map(Into::into));
                    let subject = if groups.is_empty() { who } else { format!("a member of {who}") };
                    let check = Check {
                        tool,
                        args: args.clone(),
                        subject: Some(subject),
                        groups,
                        verified: Some(true),
                        ..Check::default()
                    };
                    let expected = ExpectedCheck { answer: cell.value, rule: None, approval: None };
                    (cell.referenced.line(), Action::Check(check, expected))
                };
                (cells.map(cell).collect(), false)
            }
            (None, None, (None, None), None, None, Some(story)) => {
                let step = |step: Spanned<Step>| {
                    Ok((
                        step.referenced.line(),
                        step.value.into_action().map_err(|problem| mistake(step.referenced, problem))?,
                    ))
                };
                (story.into_iter().map(step).collect::<Result<_, _>>()?, true)
            }
            _ => return Err(mistake(case.referenced, "a case is `check` with `expect`, a `table`, or a `story`")),
        };
        if actions.iter().all(|(_, one)| matches!(one, Action::Wait(_) | Action::Report(_))) {
            return Err(mistake(case.referenced, "it expects nothing; add a check"));
        }
        Ok(Self { actions, is_story })
    }
}

impl Action {
    fn check(
        check: Check,
        answer: Expected,
        rule: Option<String>,
        approval: Option<ExpectedApproval>,
    ) -> Result<Self, &'static str> {
        if approval.as_ref().is_some_and(ExpectedApproval::is_empty) {
            return Err("its `approval` expects nothing; add a key such as `offer` or `quorum`");
        }
        Ok(Self::Check(check, ExpectedCheck { answer, rule, approval: approval.map(Box::new) }))
    }

    fn approve(approve: Approve, expected: Expected) -> Result<Self, &'static str> {
        match approve {
            Approve { duration: None, calls: Some(_), .. } => Err("`calls` bounds an approval that stands; add `for`"),
            Approve { duration: Some(_), set: Some(_), .. } => Err("give `for` or `set`, not both"),
            _ => Ok(Self::Approve(approve, expected)),
        }
    }
}

impl Step {
    fn into_action(self) -> Result<Action, &'static str> {
        let Self { check, reply, approve, report, wait, expect, rule, approval } = self;
        match (check, reply, approve, (report, wait), expect, (rule, approval)) {
            (Some(check), None, None, (None, None), Some(expect), (rule, approval)) => {
                Action::check(check, expect, rule, approval)
            }
            (None, Some(reply), None, (None, None), Some(expect), (None, None)) => Ok(Action::Reply(reply, expect)),
            (None, None, Some(approve), (None, None), Some(expect), (None, None)) => Action::approve(approve, expect),
            (None, None, None, (Some(report), None), None, (None, None)) => Ok(Action::Report(report)),
            (None, None, None, (None, Some(span)), None, (None, None)) => Ok(Action::Wait(span)),
            _ => Err("a step is `check`, `reply` or `approve` with `expect`, or `report` or `wait` alone"),
        }
    }
}
