//! Runs test cases through the sidecar's own gate, with a scripted clock and a throw-away store.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use sayso_core::{
    approval::{self, Approval},
    call::{Call, CallContext, Declared, Person, Requester, Subject},
    policy::{Policy, Sources},
    time::{Span, Time},
};
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

use super::cases::{Action, Approve, Check, Expected, ExpectedCheck, File, Reply, Report, Scenario};
use crate::{
    audit::{Event, Journal},
    gate::{self, Answer, Change, Decision, Gate, Recorded, Stand},
    identity::{Caller, Kind, SigningKey},
    proto::{ApprovalState, Outcome, Reason, Verdict, words::Enum},
    store::{Clock, Purpose, Replica, Scripted},
};

/// 2030-01-07T12:00:00Z, a Monday.
const DEFAULT_TIME: i64 = 1_894_017_600;
const CONVERSATION: &str = "test";

#[derive(Serialize)]
pub struct SuiteResult {
    pub file: String,
    pub cases: Vec<CaseResult>,
    /// The rules that matched no call, and failed on none.
    pub unreached_rules: Vec<String>,
}

#[derive(Serialize)]
pub struct CaseResult {
    pub name: String,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
pub struct Failure {
    pub line: u64,
    /// The call, or the reply.
    pub about: String,
    pub expected: String,
    pub actual: String,
    /// The step that decided.
    pub because: String,
}

/// `x.test.yaml` tests `x.yaml`, unless it names another policy.
pub fn tests_of(policy: &Path) -> PathBuf {
    policy.with_extension(format!("test.{}", policy.extension().unwrap_or_default().display()))
}

fn policy_of(tests: &Path, named: Option<&Path>) -> PathBuf {
    let beside = || tests.file_name().unwrap_or_default().to_string_lossy().replacen(".test.", ".", 1).into();
    tests.with_file_name(named.map_or_else(beside, Path::to_owned))
}

/// What the gates of one file's cases share. Each story gets a gate with an empty store of its own.
struct Runner {
    agent: String,
    policy: Arc<ArcSwap<Policy>>,
    key: Arc<ArcSwap<SigningKey>>,
    journal: Arc<Journal>,
    time: Arc<Mutex<Time>>,
    reached: BTreeSet<String>,
    /// The id of the approval that the story last saw pending.
    held: Option<String>,
    /// The answers that allowed the story's calls which have no result yet.
    running: Vec<Event>,
    folder: TempDir,
}

/// `named` is a file of cases, or a policy that has one beside it.
pub async fn run(named: &Path) -> Result<SuiteResult> {
    let beside = tests_of(named);
    let path = if beside.exists() { &beside } else { named };
    let is_policy = || Policy::load(named, &mut Sources::default()).is_ok();
    let file = File::load(path).map_err(|error| {
        if path == named && is_policy() {
            anyhow!("{} has no tests: write them in {}", named.display(), beside.display())
        } else {
            error.into()
        }
    })?;
    let tested = policy_of(path, file.policy.as_deref());
    ensure!(
        path == named || tested.canonicalize().ok() == named.canonicalize().ok(),
        "{} tests {}, not {}",
        path.display(),
        tested.display(),
        named.display()
    );
    let policy = Policy::load(&tested, &mut Sources::default())?;
    let mut runner =
        Runner::new(file.agent.unwrap_or_else(|| "default".into()), policy).context("cannot make a temporary store")?;
    let shared = runner.gate("shared")?;
    let mut cases = Vec::new();
    for (index, case) in file.cases.into_iter().enumerate() {
        let name = case.value.name.clone();
        *runner.time.lock() = case.value.now.or(file.now).unwrap_or(Time::UNIX_EPOCH + Span::seconds(DEFAULT_TIME));
        let scenario = Scenario::of(case, index).map_err(|mistake| mistake.in_file(path))?;
        let gate = if scenario.is_story { runner.gate(&index.to_string())? } else { shared.clone() };
        runner.held = None;
        runner.running.clear();
        let mut failures = Vec::new();
        for (line, action) in scenario.actions {
            let failure = runner
                .run_action(&gate, action, scenario.is_story)
                .await
                .with_context(|| format!("{}:{line}", path.display()))?;
            failures.extend(failure.map(|failure| Failure { line, ..failure }));
            // The rest of a story would only fail for the same cause.
            if scenario.is_story && !failures.is_empty() {
                break;
            }
        }
        if scenario.is_story {
            gate.store.close().await;
        }
        cases.push(CaseResult { name, failures });
    }
    shared.store.close().await;
    let names = runner.policy.load().rules.all().iter().map(|rule| rule.name.clone()).collect::<BTreeSet<_>>();
    Ok(SuiteResult {
        file: path.display().to_string(),
        cases,
        unreached_rules: names.difference(&runner.reached).cloned().collect(),
    })
}

fn person(subject: &str, groups: &[String], verified: bool) -> Option<Person> {
    let groups: Vec<_> = groups.iter().filter_map(|group| Subject::new(group)).collect();
    Some(Person { subject: Subject::new(subject)?, verified, groups })
}

impl Runner {
    fn new(agent: String, policy: Policy) -> Result<Self> {
        let folder = TempDir::with_prefix("sayso-test-")?;
        let key_file = folder.path().join("signing.key");
        SigningKey::generate(&key_file)?;
        let key = SigningKey::read(&key_file)?;
        let journal = Arc::new(Journal::open(&folder.path().join("audit"))?);
        let policy = Arc::new(ArcSwap::from_pointee(policy));
        let key = Arc::new(ArcSwap::from_pointee(key));
        Ok(Self {
            agent,
            policy,
            key,
            journal,
            time: Arc::default(),
            reached: BTreeSet::new(),
            held: None,
            running: Vec::new(),
            folder,
        })
    }

    fn gate(&self, name: &str) -> Result<Arc<Gate>> {
        let replica = Arc::new(Replica::open(&self.folder.path().join(name), Purpose::Temporary)?);
        let authority = Box::new(Scripted(Clock::Scripted(self.time.clone())));
        let gate = Gate::start(
            self.agent.clone(),
            self.policy.clone(),
            self.key.clone(),
            self.journal.clone(),
            (replica, authority),
        )?;
        tokio::spawn(gate.store.batch.clone().write_inline());
        Ok(Arc::new(gate))
    }

    async fn run_action(&mut self, gate: &Arc<Gate>, action: Action, is_story: bool) -> Result<Option<Failure>> {
        match action {
            Action::Check(check, expected) => self.check(gate, check, expected, is_story).await,
            Action::Approve(approve, expected) => self.approve(gate, approve, expected).await,
            Action::Reply(reply, expected) => self.reply(gate, reply, expected).await,
            Action::Report(report) => self.report(gate, report).await.map(|()| None),
            Action::Wait(span) => {
                *self.time.lock() += span.0;
                Ok(None)
            }
        }
    }

    async fn check(
        &mut self,
        gate: &Arc<Gate>,
        check: Check,
        ExpectedCheck { answer: Expected(word), rule, approval }: ExpectedCheck,
        is_story: bool,
    ) -> Result<Option<Failure>> {
        let args_json = match check.args {
            None => "{}".into(),
            Some(Value::String(json)) => json,
            Some(args) => args.to_string(),
        };
        let about = format!("{} {args_json:.200} for {}", check.tool, check.subject.as_deref().unwrap_or("nobody"));
        let verified = check.verified.unwrap_or(!check.groups.is_empty());
        ensure!(
            verified || check.groups.is_empty(),
            "groups come from a verified token; remove them, or `verified: false`"
        );
        let requester =
            check.subject.and_then(|subject| person(&subject, &check.groups, verified)).map(Requester::Named);
        let call = Box::new(Call {
            tool: check.tool,
            args_json,
            conversation: check.conversation.unwrap_or_else(|| CONVERSATION.into()),
            declared: Declared { level: check.level, role: check.role, ..Declared::default() },
            autonomy_cap: check.autonomy_cap,
            labels: check.labels,
            context: Some(CallContext { agent_path: check.agent_path, ..CallContext::default() }),
            ..Call::default()
        });
        let (mut answer, steps) = gate.explain(call.clone(), requester.clone()).await?;
        if is_story {
            answer = gate.check(call, requester).await?;
        }
        self.reached.extend(steps.iter().filter_map(|step| step.reached.clone()));

        let pending = answer.attachments.approval.as_ref().map(|shown| &shown.approval).filter(|one| is_pending(one));
        self.held = pending.map(|one| one.id.clone()).or(self.held.take());

        let answer = answer.receipt.event();
        self.running.extend((answer.verdict == Verdict::Allow).then(|| answer.summary()));
        let verdict = match answer.verdict {
            Verdict::Allow | Verdict::WouldAllow => "allow",
            Verdict::ApprovalRequired => "held",
            Verdict::Deny | Verdict::Unspecified => "deny",
        };
        let reason = Reason::from(answer.reason).word();
        // A plain `deny` does not match an unknown tool, or a misspelt tool would pass for one that a rule denies.
        let is_named = word == reason || (word == verdict && Reason::from(answer.reason) != Reason::UnknownTool);
        let passes = is_named && rule.as_ref().is_none_or(|rule| *rule == answer.rule);
        let by = |rule: &str| if rule.is_empty() { String::new() } else { format!(" by the rule `{rule}`") };
        let (expected, actual) = if !passes {
            (word + &by(&rule.unwrap_or_default()), format!("{verdict} ({reason}){}", by(&answer.rule)))
        } else if let Some(difference) = approval.and_then(|approval| approval.difference(pending)) {
            difference
        } else {
            return Ok(None);
        };
        // What an approval is like comes from every rule that matched.
        let causes = steps.iter().filter(|step| step.decided || (passes && step.reached.is_some()));
        let because = causes.map(|step| format!("{}: {}", step.name, step.detail)).collect::<Vec<_>>().join("; ");
        Ok(Some(Failure { line: 0, about, expected, actual, because }))
    }

    async fn approve(&mut self, gate: &Arc<Gate>, approve: Approve, expected: Expected) -> Result<Option<Failure>> {
        let approval_id = self.held.clone().context("there is no call to approve; put a check that is held first")?;
        let approver = person(&approve.subject, &approve.groups, true).context("the approver's subject is empty")?;
        let message = String::new();
        let recorded = if let Some(arguments) = approve.set {
            let change = Change { approval_id, patch_json: Value::Object(arguments).to_string(), message };
            gate.change(&frontend(), approver, change).await?
        } else {
            let stand =
                approve.duration.map(|duration| Stand { duration: duration.0, calls: approve.calls.map(u32::from) });
            let decision = Decision { approval_id, approves: true, message, stand };
            gate.record(&frontend(), approver, Answer::Decisions(vec![decision])).await?
        };
        // After a change, the next vote is for the changed call.
        self.held = recorded.approvals.first().map(|shown| shown.approval.id.clone()).or(self.held.take());
        Ok(unexpected(recorded, expected, format!("the approval of {}", approve.subject)))
    }

    async fn report(&mut self, gate: &Gate, Report { succeeded, tool }: Report) -> Result<()> {
        let latest = self.running.iter().rposition(|call| tool.as_ref().is_none_or(|tool| *tool == call.tool));
        let call =
            self.running.remove(latest.context("there is no call to report; put a check that is allowed first")?);
        // As a host does, it keeps a read's result to itself unless it is asked for.
        if call.needs_result || Reason::from(call.reason) != Reason::ReadOnly {
            let report = gate::Report { decision_id: call.decision_id, succeeded, summary: String::new() };
            gate.report(&Caller { kind: Kind::Agent, credential: "test".into() }, report).await?;
        }
        Ok(())
    }

    async fn reply(&self, gate: &Gate, reply: Reply, expected: Expected) -> Result<Option<Failure>> {
        // The clock moves on first, because a reply counts only for approvals that were raised before it.
        *self.time.lock() += Span::milliseconds(1);
        let about = format!("{:?} from {}", reply.text, reply.subject);
        let send_time = *self.time.lock();
        let sender = person(&reply.subject, &reply.groups, true).context("the reply's subject is empty")?;
        let conversation = reply.conversation.unwrap_or_else(|| CONVERSATION.into());
        let recorded = gate
            .record(&frontend(), sender, Answer::Reply { conversation, text: reply.text, send_time, shown: None })
            .await?;
        *self.time.lock() += Span::milliseconds(1);
        Ok(unexpected(recorded, expected, about))
    }
}

fn frontend() -> Caller {
    Caller { kind: Kind::Approver, credential: "test".into() }
}

fn is_pending(approval: &Approval) -> bool {
    approval.state == approval::ApprovalState::Pending
}

/// The failure, if a person's answer did not have the expected outcome.
fn unexpected(recorded: Recorded, Expected(word): Expected, about: String) -> Option<Failure> {
    let (outcome, detail) = match recorded.outcome {
        Outcome::Recorded => (
            "recorded",
            recorded
                .approvals
                .first()
                .map(|shown| ApprovalState::from(shown.approval.state).word())
                .unwrap_or_default(),
        ),
        Outcome::NotADecision => ("not_a_decision", "an ordinary message".into()),
        Outcome::Refused | Outcome::Unspecified => ("refused", Reason::from(recorded.reason).word()),
    };
    let passes = [outcome, &detail].contains(&word.as_str());
    (!passes).then(|| Failure {
        line: 0,
        about,
        expected: word,
        actual: format!("{outcome} ({detail})"),
        because: recorded.message,
    })
}
