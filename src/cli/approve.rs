//! `sayso approve`: shows calls whole, asks, and records the answer.

use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::Utc;

use super::{
    Exit, Refusal,
    connection::{Connection, Credential},
    decision,
    display::{
        self, approval, escape, output,
        standing::{self, Bounds},
        words::word,
    },
    lookup::{self, ApprovalRef},
};
use crate::{
    approvers::{
        card::{Offer, Status},
        change::{Change, Setting},
    },
    proto::{Approval, ApprovalState, Choice, Decisions, record_approval_request::Answer},
};

#[derive(clap::Args)]
pub struct Args {
    /// The approvals. Several are approved together or not at all
    #[arg(value_name = "ID_OR_CODE", required = true, value_parser = ApprovalRef::parse)]
    names: Vec<ApprovalRef>,
    /// Who approves. A person's own --token-file already says
    #[arg(long, env = "SAYSO_SUBJECT", required_unless_present = "token_file")]
    subject: Option<String>,
    /// Look in this conversation alone
    #[arg(long)]
    conversation: Option<String>,
    /// Let it stand for this long (such as 30m), so that later calls within the scope on its card run with nobody asked
    #[arg(long = "for", value_name = "DURATION", value_parser = positive_duration)]
    stand_for: Option<Duration>,
    /// With --for: for at most this many later calls [default: as many as are offered]
    #[arg(long, value_name = "COUNT", requires = "stand_for", value_parser = clap::value_parser!(u32).range(1..))]
    calls: Option<u32>,
    /// Approve the call with this argument changed: replicas=3, or spec.replicas=3. NAME:=JSON also adds an argument, or changes its type. May be repeated
    #[arg(long, value_name = "NAME=VALUE", conflicts_with_all = ["stand_for", "calls"], value_parser = Setting::parse)]
    set: Vec<Setting>,
    /// Do not ask. Needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    connection: Connection,
}

/// What the person is shown below the cards, what the question adds, and what a yes sends.
struct Plan {
    /// One for each call.
    details: Vec<Option<String>>,
    question_end: String,
    answer: Answer,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Approver).await?;
    let approvals = lookup::find(&client, &args.names, args.conversation.as_deref()).await?;
    approvals.iter().try_for_each(approvable)?;
    let plan = match args.stand_for {
        Some(duration) => Plan::standing(&approvals, duration, args.calls)?,
        None if args.set.is_empty() => Plan::once(&approvals),
        None => Plan::changed(&approvals, &args.set)?,
    };

    let cards = || {
        let cards = approvals.iter().map(|each| Some(approval::card(each, Utc::now())));
        let parts = cards.zip(plan.details.clone()).flat_map(|(card, detail)| [card, detail]).flatten();
        parts.map(|part| part + "\n").collect::<Vec<_>>().join("\n")
    };
    if !args.yes && output::can_ask() {
        // The cards go where the question does, so that redirecting stdout cannot hide them.
        let calls = if approvals.len() == 1 { "this call".into() } else { format!("these {} calls", approvals.len()) };
        let who = args.subject.as_ref().map(|subject| format!(" as {}", escape::word(subject))).unwrap_or_default();
        let answer = output::ask(&format!("{}\nApprove {calls}{who}{}? [y/N] ", cards(), plan.question_end))?;
        if !answer.is_some_and(|answer| ["y", "yes"].contains(&answer.to_ascii_lowercase().as_str())) {
            return Err(Refusal::new("nothing was approved; to tell the agent no, use `sayso reject`").into());
        }
    } else {
        if !json {
            output::print(&cards())?;
        }
        ensure!(args.yes, "there is no terminal to ask on: pass --yes to approve");
    }
    decision::record(&client, args.subject, plan.answer, json).await
}

impl Plan {
    fn once(approvals: &[Approval]) -> Self {
        let details: Vec<_> = approvals.iter().map(standing::offer).collect();
        Self {
            question_end: if details.iter().any(Option::is_some) { ", only once".into() } else { String::new() },
            details,
            answer: decision::for_each(approvals, Choice::Approve, ""),
        }
    }

    fn standing(approvals: &[Approval], duration: Duration, calls: Option<u32>) -> Result<Self> {
        let all_bounds = approvals.iter().map(|each| bounds(each, duration, calls)).collect::<Result<Vec<_>, _>>()?;
        let pairs = || approvals.iter().zip(&all_bounds);
        let items = pairs().map(|(approval, bounds)| decision::standing(approval, *bounds)).collect::<Result<_>>()?;
        Ok(Self {
            details: pairs().map(|(approval, bounds)| standing::chosen(approval, *bounds)).collect(),
            question_end: match all_bounds[..] {
                [only] => format!(", and let that scope stand for {}", only.words()),
                _ => format!(", and let those scopes stand for {}", display::duration(duration)),
            },
            answer: Answer::Decisions(Decisions { items }),
        })
    }

    fn changed(approvals: &[Approval], settings: &[Setting]) -> Result<Self> {
        let [held] = approvals else { return Err(Refusal::new("--set changes one call, so name only one").into()) };
        let change = Change::new(&held.args_json, settings)?;
        Ok(Self {
            details: vec![Some(approval::change(&change))],
            question_end: ", with your change".into(),
            answer: decision::change(held, change),
        })
    }
}

/// The sidecar has the last word. This keeps a person from being asked to confirm what it would not do.
fn bounds(approval: &Approval, duration: Duration, calls: Option<u32>) -> Result<Bounds, Refusal> {
    let refuse = |why: &str| Refusal::new(format!("nothing was approved: {} {why}", approval.code));
    if approval.stands {
        return Err(refuse("has been allowed to stand already; see `sayso standing list`"));
    }
    let no_offer = || refuse("cannot stand, since no `remember` rule offers that; without --for it is approved once");
    let most = Bounds::of(&Offer::of(approval).ok_or_else(no_offer)?);
    let calls = calls.unwrap_or(most.calls);
    if duration > most.duration || calls > most.calls {
        return Err(refuse(&format!("can stand for at most {}", most.words())));
    }
    Ok(Bounds { duration, calls })
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| duration.as_secs() > 0);
    duration.ok_or("expected a second or more, such as 30m or 8h")
}

fn approvable(approval: &Approval) -> Result<(), Refusal> {
    let id = &approval.id;
    if !approval.changed_to_id.is_empty() {
        return Err(Refusal::new(format!("{id} has been changed into another call, {}", approval.changed_to_id)));
    }
    if !Status::of(approval).is_open() {
        let state = word::<ApprovalState>(approval.state);
        return Err(Refusal::new(format!("{id} is already {state}; the agent has to ask again")));
    }
    if approval.abridged {
        return Err(Refusal::new(format!("{id} cannot be shown whole, so it cannot be approved here")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_approval_is_refused() {
        let whole = Approval { state: ApprovalState::Pending.into(), ..Default::default() };
        assert!(approvable(&whole).is_ok());
        assert!(approvable(&Approval { abridged: true, ..whole }).is_err());
    }
}
