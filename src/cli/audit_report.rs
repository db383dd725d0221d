//! `sayso audit report`

use anyhow::Result;
use serde_json::json;

use super::{
    Exit,
    display::{GOOD, WAITING, output, paint, table},
    history::{AuditRange, each_event},
};
use crate::{
    approvers::report::{self, RememberCandidate, Report, ReportBuilder, ToolStats},
    proto::GetPolicyRequest,
};

pub async fn run(range: AuditRange, json: bool) -> Result<Exit> {
    let (client, agent) = range.open().await?;
    let mut builder = ReportBuilder::default();
    each_event(&client, report::request(agent, range.since, range.until), |item| builder.add(item)).await?;
    let report = builder.finish(&client.call(client.admin().get_policy(GetPolicyRequest {})).await?);
    if json { output::print_json(&json!(report)) } else { output::print(&render(&report)) }.map(|()| Exit::Ok)
}

fn duration(seconds: Option<f64>) -> String {
    match seconds {
        None => "-".into(),
        Some(seconds) if seconds < 120.0 => format!("{seconds:.1}s"),
        Some(seconds) => format!("{:.0}m", seconds / 60.0),
    }
}

fn suggestion(RememberCandidate { tool, saved, out_of, unwanted, rule }: &RememberCandidate) -> String {
    let title = paint(GOOD, format!("{tool} could use `remember`:"));
    let warning = match unwanted {
        0 => String::new(),
        _ => paint(WAITING, format!(" It would also have run {unwanted} that people rejected or changed.")),
    };
    format!(
        "\n{title} had each approval been allowed to stand, it would have saved {saved} of {out_of} questions.{warning}\n\
         Put this under `rules`:\n  {rule}"
    )
}

fn render(report: &Report) -> String {
    if report.tools.is_empty() {
        return "No call has been held.".into();
    }
    let cells = |row: &ToolStats| {
        let [held, approved, rejected, changed, expired, covered, failed, too_fast] =
            [row.held, row.approved, row.rejected, row.changed, row.expired, row.covered, row.failed, row.too_fast]
                .map(|count| count.to_string());
        [
            row.tool.clone(),
            held,
            approved,
            rejected,
            changed,
            expired,
            covered,
            duration(row.median_seconds),
            duration(row.p90_seconds),
            failed,
            too_fast,
        ]
    };
    let titles = [
        "TOOL",
        "HELD",
        "APPROVED",
        "REJECTED",
        "CHANGED",
        "EXPIRED",
        "COVERED",
        "MEDIAN",
        "P90",
        "FAILED AFTER",
        "TOO FAST",
    ];
    let mut lines = vec![table(titles, report.tools.iter().map(cells)), String::new()];
    lines.extend(report.earned.is_empty().then(|| {
        "No tool has earned `unattended`: that takes 52 or more unhurried approvals of calls that such a rule would \
         let run, and next to no other outcome."
            .into()
    }));
    for earned in &report.earned {
        let bound = (earned.lower_bound * 1000.0).floor() / 10.0;
        lines.push(format!(
            "{} {} of {} went well, so its rate is at least {bound}% with 95% confidence.",
            paint(GOOD, format!("{} has earned `unattended`:", earned.tool)),
            earned.approved,
            earned.out_of
        ));
        lines.push(format!("Put this under `rules`, narrowed with `when` if you can:\n  {}", earned.rule));
    }
    lines.extend(report.remember.iter().map(suggestion));
    if report.not_replayed > 0 {
        lines.push(format!(
            "\nHeld calls that support no rule, since they could not be replayed: {}. That takes their whole arguments, \
             and a sidecar of their own agent.",
            report.not_replayed
        ));
    }
    if !report.too_fast.is_empty() {
        lines.push(format!("\n{}", paint(WAITING, "The latest approvals that came too fast to have been read:")));
        let cells = report.too_fast.iter().map(|vote| {
            [vote.approval_id.clone(), vote.tool.clone(), vote.voter.clone(), duration(Some(vote.seconds))]
        });
        lines.push(table(["ID", "TOOL", "BY", "AFTER"], cells));
    }
    lines.join("\n")
}
