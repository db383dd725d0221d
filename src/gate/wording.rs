//! What the model and people are told. Nothing that goes to the model says how to approve.

use sayso_core::{
    approval::{Approval, ApprovalState, Standing, Vote},
    call::Role,
    policy::{Denial, Offer, Roles},
    reason::Reason,
    time::in_words,
};

use crate::{audit::Event, proto::Verdict};

pub const NOT_YOURS: &str = "That call is not yours to decide on. Nothing was recorded.";

/// Why a person is not shown a call. `role` is theirs, with that call's agent.
pub fn hidden(reason: Option<Reason>, role: Role) -> String {
    match reason {
        _ if role == Role::None => "You have no role with this call's agent, so you cannot see or answer it.".into(),
        Some(Reason::RoleTooLow) => format!("Your role, {role}, is too low to see or answer this call."),
        _ => "This call waits for other people's answers, so you cannot see it.".into(),
    }
}

/// What goes with the verdict in this event. `has_approval` is false where nobody has been asked.
pub fn answer(event: &Event, has_approval: bool) -> String {
    let tool = &event.tool;
    match event.verdict {
        Verdict::Deny | Verdict::Unspecified => event.message.clone(),
        _ if event.reason == Reason::ReadOnly => "Allowed: this call only reads.".into(),
        Verdict::Allow => format!("`{tool}` may run now, once."),
        Verdict::WouldAllow => format!("`{tool}` would be allowed. This answer does not permit running it."),
        Verdict::ApprovalRequired if has_approval => format!(
            "`{tool}` has not run. A person has been asked about this exact call. \
             After they answer, make the same call again, with the same arguments."
        ),
        Verdict::ApprovalRequired => format!("`{tool}` would wait for a person's answer. Nobody has been asked."),
    }
}

pub fn denied(tool: &str, why: &str) -> String {
    format!("`{tool}` was denied and did not run: {why}{}", full_stop(why))
}

/// Adds sentences to a denial.
pub fn with_notes(mut denial: Denial, notes: &[String]) -> Denial {
    for note in notes {
        denial.why += &format!("{} {note}", full_stop(&denial.why));
    }
    denial
}

fn full_stop(text: &str) -> &'static str {
    if text.ends_with(['.', '!', '?']) { "" } else { "." }
}

pub fn store_unavailable() -> Denial {
    Denial::new(Reason::StoreUnavailable, "the store of approvals cannot be used just now; try again later")
}

pub fn approval_not_found() -> Denial {
    Denial::new(Reason::ApprovalNotFound, "there is no approval with that id")
}

pub fn mismatch(differences: &[&str]) -> Denial {
    let why = format!("that approval is for another call, which differs in its {}", differences.join(" and "));
    Denial::new(Reason::ApprovalMismatch, why)
}

pub fn grant_invalid() -> Denial {
    Denial::new(Reason::GrantInvalid, "its grant is not one that this sidecar or its fleet issued")
}

pub fn grant_mismatch(differences: &[&str]) -> Denial {
    let why = format!("its grant is for another call, which differs in its {}", differences.join(" and "));
    Denial::new(Reason::GrantMismatch, why)
}

pub fn too_many_pending(most: u64) -> Denial {
    Denial::new(Reason::TooManyPending, format!("the limit of {most} unanswered calls is reached; wait for answers"))
}

pub fn too_much_raised() -> Denial {
    Denial::new(
        Reason::RateLimited,
        "this agent has asked for too much approval in the last ten minutes (approvals.max_raised)",
    )
}

pub fn approver_lost_role() -> Denial {
    Denial::new(Reason::RoleTooLow, "someone who approved it has since lost the role to do so")
}

pub fn closed(reason: Reason, rejection: Option<&Vote>) -> Denial {
    let why = match (reason, rejection) {
        (Reason::ApprovalChanged, Some(vote)) => format!("{} changed the call, saying: {}", vote.subject, vote.message),
        (_, Some(vote)) if vote.message.is_empty() => format!("{} rejected it", vote.subject),
        (_, Some(vote)) => format!("{} rejected it, saying: {}", vote.subject, vote.message),
        (Reason::ApprovalUsed, _) => "its approval has already been used".into(),
        (Reason::ApprovalCancelled, _) => "its approval was withdrawn".into(),
        _ => "its approval has expired".into(),
    };
    Denial::new(reason, why)
}

pub fn call_changed(tool: &str, args_json: &str) -> String {
    format!(
        "Call `{tool}` again now, once, with exactly these arguments in place of the old ones. \
         If you change anything, it will need a new approval.\n\n{args_json}"
    )
}

/// Why an approval cannot stand as it was asked to.
fn not_offered(call: &str, offer: Option<&Offer>) -> String {
    match offer {
        Some(Offer { duration, calls, .. }) => {
            format!("{call} can stand for at most {} and {calls} calls. Nothing was recorded.", in_words(*duration))
        }
        None => format!(
            "{call} cannot stand: no `remember` rule offers that. It can be approved once. Nothing was recorded."
        ),
    }
}

pub fn stands(standing: &Standing) -> String {
    let duration = in_words(standing.expire_time - standing.create_time);
    format!(
        "{} stands for {duration}, or until it has covered {}.",
        standing.code.as_str(),
        count(standing.calls as usize, "more call")
    )
}

pub fn ended(ended: usize) -> String {
    format!("Ended {}.", count(ended, "standing approval"))
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Why a person's answer was refused. `approval` is the one at fault, if there is one.
pub fn refused(reason: Reason, approval: Option<&Approval>) -> String {
    let Some(Approval { key, code, offer, stands, reminders, .. }) = approval else {
        return match reason {
            Reason::NothingPending => "Nothing here is waiting for your answer.".into(),
            _ => "There is no such approval. Nothing was recorded.".into(),
        };
    };
    let call = format!("{} ({})", key.tool, code.as_str());
    match reason {
        Reason::NotRequester | Reason::NotNamed if key.quorum.lists().next().is_some() => {
            let until = reminders.step_in_time.filter(|_| !reminders.may_step_in);
            let until = until.map(|time| format!(" Nobody can step in before {}.", time.format("%F %T UTC")));
            format!("Your vote would not count: {call} needs {}.{}", key.quorum, until.unwrap_or_default())
        }
        Reason::NotOffered if *stands => {
            format!("{call} has already been allowed to stand. That can be revoked, but not changed or renewed.")
        }
        Reason::NotOffered => not_offered(&call, offer.as_ref()),
        Reason::ApprovalChanged => format!("{call} has already been changed into another call."),
        Reason::NotRequester => format!("Only {}, who asked for it, can approve {call}.", key.requester),
        Reason::SelfApproval => format!("You asked for {call}, so someone else must approve it."),
        Reason::RoleTooLow => format!("Your role does not let you decide on {call}."),
        Reason::NotShown => format!("You have not been shown {call} whole. Look at it first, then answer."),
        Reason::ApprovalRejected => format!("{call} has already been rejected."),
        Reason::ApprovalUsed => format!("{call} has already been approved and allowed to run."),
        Reason::ApprovalCancelled => format!("The agent has withdrawn {call}."),
        _ => format!("The time to answer {call} has run out."),
    }
}

pub fn ambiguous(candidates: &[Approval]) -> String {
    let choices =
        candidates.iter().take(10).map(|one| format!("\"approve {}\" for {}", one.code.as_str(), one.key.tool));
    format!("{} calls were waiting. Say which: {}.", candidates.len(), choices.collect::<Vec<_>>().join(", "))
}

/// `roles` are those of its agent.
pub fn recorded(one: &Approval, roles: &Roles) -> String {
    let call = format!("{} ({})", one.key.tool, one.code.as_str());
    match one.state {
        ApprovalState::Approved if one.key.proposal => {
            format!("Recorded your approval of {call}. It is a proposal, and will not run.")
        }
        ApprovalState::Approved => format!("Approved {call}."),
        ApprovalState::Pending => {
            format!(
                "Recorded your approval of {call}. It needs more people: {}.",
                one.waiting_for(roles).join(", and ")
            )
        }
        _ => format!("Rejected {call}."),
    }
}

pub fn changed(held: &Approval, changed: &Approval, roles: &Roles) -> String {
    let did = format!("Changed {} ({}) into {}", held.key.tool, held.code.as_str(), changed.code.as_str());
    match changed.state {
        ApprovalState::Approved => format!("{did}, and approved that."),
        _ => format!("{did}, which waits for {}.", changed.waiting_for(roles).join(", and ")),
    }
}
