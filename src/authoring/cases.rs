//! The format of a file of test cases, and its conversion to actions that the runner takes.

use std::{
    collections::BTreeMap,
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
use serde_json::Value;
use serde_saphyr::Spanned;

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
    wait: Option<PositiveDuration>,
    expect: Option<Expected>,
    #[serde(default, deserialize_with = "written")]
    rule: Option<String>,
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

/// One thing that the runner does. A check may also name the rule that must decide it.
pub enum Action {
    Check(Check, Expected, Option<String>),
    Reply(Reply, Expected),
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
        let Case { check, expect, rule, table, args, story, .. } = case.value;
        let (actions, is_story) = match (check, expect, rule, table, args, story) {
            (Some(check), Some(expect), rule, None, None, None) => {
                (vec![(case.referenced.line(), Action::Check(check, expect, rule))], false)
            }
            (None, None, None, Some(table), args, None) => {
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
                    (cell.referenced.line(), Action::Check(check, cell.value, None))
                };
                (cells.map(cell).collect(), false)
            }
            (None, None, None, None, None, Some(story)) => {
                let step = |step: Spanned<Step>| {
                    let problem = "a step is `check` or `reply` with `expect`, or `wait` alone";
                    Ok((
                        step.referenced.line(),
                        step.value.into_action().ok_or_else(|| mistake(step.referenced, problem))?,
                    ))
                };
                (story.into_iter().map(step).collect::<Result<_, _>>()?, true)
            }
            _ => return Err(mistake(case.referenced, "a case is `check` with `expect`, a `table`, or a `story`")),
        };
        if actions.iter().all(|(_, one)| matches!(one, Action::Wait(_))) {
            return Err(mistake(case.referenced, "it expects nothing; add a check"));
        }
        Ok(Self { actions, is_story })
    }
}

impl Step {
    fn into_action(self) -> Option<Action> {
        match self {
            Self { check: Some(check), reply: None, wait: None, expect: Some(expect), rule } => {
                Some(Action::Check(check, expect, rule))
            }
            Self { check: None, reply: Some(reply), wait: None, expect: Some(expect), rule: None } => {
                Some(Action::Reply(reply, expect))
            }
            Self { check: None, reply: None, wait: Some(span), expect: None, rule: None } => Some(Action::Wait(span)),
            _ => None,
        }
    }
}
