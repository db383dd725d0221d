//! Prometheus metrics. No label holds text from an agent, so their number is bounded.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use sayso_core::{
    approval::{Approval, ApprovalState},
    policy::Policy,
};
use tonic::Code;

use crate::{
    audit::Event,
    gate::{Gate, Viewer},
    proto::{self as pb, Outcome, Reason, Verdict},
    store::postgres::Shipper,
};

const MOST_TOOLS: usize = 200;
const ANSWER_BUCKETS: [f64; 12] = [2., 5., 10., 20., 30., 60., 120., 300., 900., 3600., 14_400., 86_400.];

type OneLabel = [(&'static str, Label); 1];
type ToolLabel = [(&'static str, Arc<str>); 1];
type Counters<const LABELS: usize> = Family<[(&'static str, Label); LABELS], Counter>;

/// An enum's name in the proto, such as `VERDICT_ALLOW`, which is written as `allow`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Label(&'static str);

impl prometheus_client::encoding::EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut prometheus_client::encoding::LabelValueEncoder<'_>) -> std::fmt::Result {
        self.0.split_once('_').map_or(self.0, |(_, value)| value).to_lowercase().encode(encoder)
    }
}

fn labels(verdict: Verdict, reason: Reason) -> [(&'static str, Label); 2] {
    [("verdict", Label(verdict.as_str_name())), ("reason", Label(reason.as_str_name()))]
}

fn state(state: ApprovalState) -> OneLabel {
    [("state", Label(&pb::ApprovalState::from(state).as_str_name()["APPROVAL_".len()..]))]
}

pub struct Metrics {
    registry: Registry,
    checks: Counters<2>,
    check_seconds: Histogram,
    tool_checks: Family<(ToolLabel, OneLabel), Counter>,
    /// The names of the tools that have series of their own.
    tools: Mutex<HashSet<Arc<str>>>,
    questions: Counter,
    answer_seconds: Family<OneLabel, Histogram, fn() -> Histogram>,
    expiries: Counters<1>,
    answers: Counters<2>,
    redemptions: Counters<2>,
    freezes: Gauge,
    failures: Family<[(&'static str, String); 1], Counter>,
    open_approvals: Gauge,
    policy_error: Gauge,
    store_ok: Gauge,
    store_errors: Counter,
    store_commits: Counter,
    store_tries: Counter,
    replica_age: Gauge<f64, AtomicU64>,
    backlog: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("sayso");
        macro_rules! metric {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, Clone::clone(&metric));
                metric
            }};
        }
        let metrics = Self {
            checks: metric!("checks", "Answered checks", Counters::default()),
            check_seconds: metric!(
                "check_duration_seconds",
                "Time to answer a check",
                Histogram::new(exponential_buckets(0.000_025, 4.0, 10))
            ),
            tool_checks: metric!("tool_checks", "Answered checks, by tool", Family::default()),
            tools: Mutex::default(),
            questions: metric!("questions", "Approvals that were raised", Counter::default()),
            answer_seconds: metric!(
                "answer_duration_seconds",
                "Time for which an approval was pending",
                Family::<_, _, fn() -> Histogram>::new_with_constructor(|| Histogram::new(ANSWER_BUCKETS))
            ),
            expiries: metric!(
                "expiries",
                "Approvals that expired, by the state that they were in",
                Counters::default()
            ),
            answers: metric!("answers", "People's answers", Counters::default()),
            redemptions: metric!("redemptions", "Grants that executors presented", Counters::default()),
            freezes: metric!("freezes", "Freezes in force", Gauge::default()),
            failures: metric!("rpc_errors", "Calls that ended in a gRPC error", Family::default()),
            open_approvals: metric!("open_approvals", "Approvals that are pending or approved", Gauge::default()),
            policy_error: metric!("policy_error", "1 while the policy on disk is refused", Gauge::default()),
            store_ok: metric!("store_ok", "0 while calls are refused for want of storage", Gauge::default()),
            store_errors: metric!("store_errors", "Failed tries at the store, shipping included", Counter::default()),
            store_commits: metric!("store_commits", "Commits that changed the state", Counter::default()),
            store_tries: metric!("store_tries", "Tries that those commits took", Counter::default()),
            replica_age: metric!(
                "replica_age_seconds",
                "Time since the replica was known to be current",
                Gauge::default()
            ),
            backlog: metric!(
                "shipping_backlog_events",
                "Events that the database is not known to have",
                Gauge::default()
            ),
            registry,
        };
        // Prometheus would miss a series' first count, and these are rare.
        use ApprovalState::{Approved, Cancelled, Expired, Pending, Rejected};
        [Pending, Approved].map(state).iter().for_each(|was| drop(metrics.expiries.get_or_create(was)));
        [Approved, Rejected, Expired, Cancelled]
            .map(state)
            .iter()
            .for_each(|now| drop(metrics.answer_seconds.get_or_create(now)));
        metrics
    }

    pub fn checked(&self, event: &Event, policy: &Policy, took: Duration) {
        self.checks.get_or_create(&labels(event.verdict, event.reason.into())).inc();
        self.check_seconds.observe(took.as_secs_f64());
        let verdict = [("verdict", Label(event.verdict.as_str_name()))];
        self.tool_checks.get_or_create(&([("tool", self.tool_label(&event.tool, policy))], verdict)).inc();
    }

    fn tool_label(&self, tool: &str, policy: &Policy) -> Arc<str> {
        let mut tools = self.tools.lock();
        if let Some(label) = tools.get(tool) {
            return label.clone();
        }
        if tools.len() == MOST_TOOLS || policy.catalog.listed_level(tool).is_none() {
            return "(other)".into();
        }
        tools.insert(tool.into());
        tool.into()
    }

    /// An approval has a new state. `was` is `None` for one that has just been raised.
    pub fn changed(&self, was: Option<ApprovalState>, approval: &Approval) {
        let Some(was) = was else {
            self.questions.inc();
            return;
        };
        if was == ApprovalState::Pending {
            let wait = approval.answer_time.map(|time| time - approval.create_time).unwrap_or_default();
            self.answer_seconds.get_or_create(&state(approval.state)).observe(wait.as_seconds_f64());
        }
        if approval.state == ApprovalState::Expired {
            self.expiries.get_or_create(&state(was)).inc();
        }
    }

    pub fn answered(&self, outcome: Outcome, reason: Reason) {
        let labels = [("outcome", Label(outcome.as_str_name())), ("reason", Label(reason.as_str_name()))];
        self.answers.get_or_create(&labels).inc();
    }

    pub fn redeemed(&self, verdict: Verdict, reason: Reason) {
        self.redemptions.get_or_create(&labels(verdict, reason)).inc();
    }

    pub fn failed(&self, code: Code) {
        self.failures.get_or_create(&[("code", format!("{code:?}"))]).inc();
    }

    pub async fn render(&self, gate: &Gate, shipper: Option<&Shipper>) -> Result<String, std::fmt::Error> {
        if let Ok(count) = gate.store.read(|view| Ok(view.open_count())).await {
            self.open_approvals.set(count as i64);
        }
        self.freezes.set(gate.freezes(&Viewer::Everyone).len() as i64);
        self.policy_error.set(i64::from(!gate.policy_error.load().is_empty()));
        self.store_ok.set(i64::from(gate.store.fault().is_none()));
        self.store_errors
            .inner()
            .store(gate.store.health.failures() + shipper.map_or(0, Shipper::failures), Ordering::Relaxed);
        let (commits, tries) = gate.store.health.commits_and_tries();
        self.store_commits.inner().store(commits, Ordering::Relaxed);
        self.store_tries.inner().store(tries, Ordering::Relaxed);
        self.replica_age.set(gate.store.health.replica_age().as_secs_f64());
        self.backlog.set(shipper.map_or(0, Shipper::backlog) as i64);
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}
