//! What people's answers say about each tool. It remembers only the approvals that are still open, or recent.

mod remember;
mod simulation;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use sayso_core::{
    call::Subject,
    policy::{Backer, Quorum},
    time::{Span, Time},
};
use serde::Serialize;

pub use self::remember::RememberCandidate;
use self::remember::Suggestions;
use crate::{
    client::escape,
    proto::{
        self, AuditEvent, EventKind, GetPolicyResponse, Level, Reason, ReplayedCall, StreamAuditRequest,
        StreamAuditResponse, Verdict,
    },
};

/// A tool has earned `unattended` once its approval rate is at least this, with 95% confidence.
const EARNED_RATE: f64 = 0.95;
/// The normal quantile for a one-sided 95% bound.
const Z: f64 = 1.645;
/// Times to answer are counted in steps of this ratio, so a median is right to within 2%.
const STEP: f64 = 1.02;
const FAST_VOTES_SHOWN: usize = 20;

#[derive(Serialize)]
pub struct Report {
    pub tools: Vec<ToolStats>,
    /// The tools whose record is good enough for them to run unattended.
    pub earned: Vec<UnattendedCandidate>,
    /// The `remember` rules that would have saved questions.
    pub remember: Vec<RememberCandidate>,
    /// The held calls that could not be judged again under the policy in force, and so support no rule.
    pub not_replayed: u64,
    /// The newest of the approving votes that came too fast to have been read.
    #[serde(rename = "hasty")]
    pub too_fast: VecDeque<FastVote>,
}

#[derive(Default, Serialize)]
pub struct ToolStats {
    pub tool: String,
    pub held: u64,
    pub approved: u64,
    pub rejected: u64,
    /// Held calls in whose place a person put another.
    pub changed: u64,
    pub expired: u64,
    /// Calls that ran under standing approvals, and so were not held.
    pub covered: u64,
    /// Calls that ran on an approval of any kind, and were reported to have failed.
    pub failed: u64,
    /// Calls that were approved with a vote that came too fast.
    #[serde(rename = "hasty")]
    pub too_fast: u64,
    pub median_seconds: Option<f64>,
    pub p90_seconds: Option<f64>,
    #[serde(skip)]
    answer_times: BTreeMap<i32, u64>,
    /// Calls that were approved after time to read them, and that an `unattended` rule would let run.
    #[serde(skip)]
    considered: u64,
    /// Some of its calls were held as destructive ones.
    #[serde(skip)]
    was_destructive: bool,
}

#[derive(Serialize)]
pub struct UnattendedCandidate {
    pub tool: String,
    /// Calls that were approved after time to read them, and did not fail.
    pub approved: u64,
    pub out_of: u64,
    pub lower_bound: f64,
    /// The rule that the author can paste under `rules`.
    pub rule: String,
}

/// An approving vote that came sooner than anyone could have read the call.
#[derive(Serialize)]
pub struct FastVote {
    pub approval_id: String,
    pub tool: String,
    pub voter: String,
    pub seconds: f64,
}

struct OpenApproval {
    raised: Time,
    time_to_read: Span,
    quorum: Quorum,
    requester: Option<Subject>,
    approvers: Vec<Backer>,
    tool: String,
    may_run_unattended: bool,
    is_met: bool,
    is_too_fast: bool,
}

/// Takes events in order, and sums them up by tool.
#[derive(Default)]
pub struct ReportBuilder {
    rows: BTreeMap<String, ToolStats>,
    open: HashMap<String, OpenApproval>,
    too_fast: VecDeque<FastVote>,
    suggestions: Suggestions,
    not_replayed: u64,
}

/// Returns the request for the events that a report needs.
pub fn request(agent: String, since: Option<Time>, until: Option<Time>) -> StreamAuditRequest {
    use EventKind::*;
    let kinds = [
        Checked,
        ApprovalRequested,
        ApprovalChanged,
        ApprovalGiven,
        ApprovalRejected,
        ApprovalExpired,
        ApprovalCancelled,
        ApprovalUsed,
        ResultReported,
    ];
    // These leave out reads and denials, which are most of an audit.
    let reasons = [Reason::Unspecified, Reason::AwaitingApproval, Reason::Approved, Reason::StandingApproval];
    StreamAuditRequest {
        agent,
        until: until.map(proto::timestamp),
        reasons: reasons.map(i32::from).into(),
        replay: true,
        since: since.map(proto::timestamp),
        kinds: kinds.map(i32::from).into(),
        ..Default::default()
    }
}

fn seconds(span: Span) -> f64 {
    span.as_seconds_f64().max(0.001)
}

impl ReportBuilder {
    pub fn add(&mut self, StreamAuditResponse { event, replayed, .. }: StreamAuditResponse) {
        let event = event.unwrap_or_default();
        let time = event.time.and_then(proto::time).unwrap_or_default();
        match event.kind() {
            EventKind::Checked if (event.verdict(), event.reason()) == (Verdict::Allow, Reason::StandingApproval) => {
                self.rows.entry(event.tool).or_default().covered += 1;
            }
            // A person raises one by changing a call, which is counted as that.
            EventKind::ApprovalRequested if event.actor.is_empty() => self.raise(event, replayed, time),
            EventKind::ApprovalGiven => self.vote(event, time),
            EventKind::ResultReported if event.succeeded == Some(false) && !event.approval_id.is_empty() => {
                self.rows.get_mut(&event.tool).into_iter().for_each(|row| row.failed += 1);
            }
            kind @ (EventKind::ApprovalRejected
            | EventKind::ApprovalChanged
            | EventKind::ApprovalExpired
            | EventKind::ApprovalCancelled
            | EventKind::ApprovalUsed) => {
                self.suggestions.close(&event, kind, time);
                if let Some(open) = self.open.remove(&event.approval_id) {
                    self.close(&open, kind, time);
                }
            }
            _ => {}
        }
    }

    fn raise(&mut self, event: AuditEvent, replayed: Option<ReplayedCall>, raised: Time) {
        self.not_replayed += u64::from(replayed.is_none());
        let ReplayedCall { may_run_unattended, may_stand } = replayed.unwrap_or_default();
        if may_stand {
            self.suggestions.raise(&event, raised);
        }
        let row = self.rows.entry(event.tool.clone()).or_default();
        row.held += 1;
        row.was_destructive |= event.level() == Level::Destructive;
        let open = OpenApproval {
            raised,
            time_to_read: Span::milliseconds((event.args_json.len() as i64 * 5).clamp(2_000, 10_000)),
            quorum: event.quorum.unwrap_or_default().to_core(),
            requester: Subject::new(&event.requester),
            approvers: Vec::new(),
            tool: event.tool,
            may_run_unattended,
            is_met: false,
            is_too_fast: false,
        };
        self.open.insert(event.approval_id, open);
    }

    fn vote(&mut self, event: AuditEvent, time: Time) {
        let Some(open) = self.open.get_mut(&event.approval_id).filter(|open| !open.is_met) else { return };
        let took = time - open.raised;
        open.approvers.extend(Subject::new(&event.actor).as_ref().map(Backer::named));
        open.is_met = match event.reason() {
            // A vote in format 1 does not say, but its quorum names nobody, so the votes can be counted.
            Reason::Unspecified => {
                open.requester.as_ref().is_some_and(|requester| open.quorum.is_met(requester, &open.approvers))
            }
            reason => reason == Reason::Approved,
        };
        if let Some(row) = self.rows.get_mut(&open.tool).filter(|_| open.is_met) {
            row.answered_in(took);
            self.suggestions.approve(&event, time);
        }
        if took < open.time_to_read {
            open.is_too_fast = true;
            let [approval_id, tool, voter] =
                [&event.approval_id, &event.tool, &event.actor].map(|text| escape::word(text));
            self.too_fast.push_front(FastVote { approval_id, tool, voter, seconds: seconds(took) });
            self.too_fast.truncate(FAST_VOTES_SHOWN);
        }
    }

    fn close(&mut self, open: &OpenApproval, by: EventKind, time: Time) {
        let Some(row) = self.rows.get_mut(&open.tool) else { return };
        match by {
            EventKind::ApprovalRejected | EventKind::ApprovalChanged => {
                let count = if by == EventKind::ApprovalChanged { &mut row.changed } else { &mut row.rejected };
                *count += 1;
                if !open.is_met {
                    row.answered_in(time - open.raised);
                }
            }
            _ if open.is_met => {
                row.approved += 1;
                row.too_fast += u64::from(open.is_too_fast);
                row.considered += u64::from(open.may_run_unattended && !open.is_too_fast);
            }
            EventKind::ApprovalExpired => row.expired += 1,
            _ => {}
        }
    }

    /// Only a tool that the policy lists as confirm can run unattended.
    pub fn finish(mut self, policy: &GetPolicyResponse) -> Report {
        for open in std::mem::take(&mut self.open).into_values() {
            self.close(&open, EventKind::Unspecified, open.raised);
        }
        let confirm: HashSet<_> =
            policy.tools.iter().filter(|tool| tool.level() == Level::Confirm).map(|tool| &tool.name).collect();
        let earned = self.rows.iter().filter(|(tool, row)| confirm.contains(tool) && !row.was_destructive);
        let earned = earned.filter_map(|(tool, row)| row.earned(tool, &policy.text)).collect();
        let whole = |(tool, row): (String, ToolStats)| ToolStats {
            tool: escape::word(&tool),
            median_seconds: row.quantile(0.5),
            p90_seconds: row.quantile(0.9),
            ..row
        };
        Report {
            tools: self.rows.into_iter().map(whole).collect(),
            earned,
            remember: self.suggestions.finish(&policy.text),
            not_replayed: self.not_replayed,
            too_fast: self.too_fast,
        }
    }
}

impl ToolStats {
    fn answered_in(&mut self, took: Span) {
        *self.answer_times.entry(seconds(took).log(STEP).round() as i32).or_default() += 1;
    }

    fn quantile(&self, share: f64) -> Option<f64> {
        let rank = self.answer_times.values().sum::<u64>() as f64 * share;
        let mut seen = 0;
        let (step, _) = self.answer_times.iter().find(|(_, count)| {
            seen += **count;
            seen as f64 >= rank
        })?;
        Some((STEP.powi(*step) * 1000.0).round() / 1000.0)
    }

    /// An approval that came too fast is no evidence either way. A rejection, a change, an expiry and a failure each count
    /// against the tool.
    fn earned(&self, tool: &str, policy: &str) -> Option<UnattendedCandidate> {
        let approved = self.considered.saturating_sub(self.failed);
        let out_of = self.considered + self.rejected + self.changed + self.expired;
        let lower_bound = wilson(approved, out_of);
        let rule = rule_for(tool, "runs-alone", "effect: unattended", policy);
        (lower_bound >= EARNED_RATE).then(|| UnattendedCandidate {
            tool: escape::word(tool),
            approved,
            out_of,
            lower_bound,
            rule,
        })
    }
}

/// A rule for this tool alone, as one line of YAML. `suffix` ends its name, with a number if the `policy` has that name
/// already, since it would not load with both.
fn rule_for(tool: &str, suffix: &str, keys: &str, policy: &str) -> String {
    let plain = format!("{tool}-{suffix}");
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    let name = [plain.clone()].into_iter().chain(numbered).find(|name| !policy.contains(name));
    let name = escape::quoted(&name.unwrap_or_default());
    let glob = escape::quoted(&globset::escape(tool).replace('\\', "[\\]"));
    format!("- {{name: {name}, tools: [{glob}], {keys}}}")
}

/// The lower end of Wilson's score interval.
fn wilson(successes: u64, trials: u64) -> f64 {
    let k = successes as f64;
    let n = trials.max(1) as f64;
    (k + Z * Z / 2.0 - Z * (k * (n - k) / n + Z * Z / 4.0).sqrt()) / (n + Z * Z)
}

#[cfg(test)]
mod tests;
