//! `sayso check`: asks whether a call may run, as an agent would.

use std::{
    io::{self, IsTerminal, Read},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{
        self, BAD, Fields, GOOD, STRONG, WAITING, escape, json, output, paint,
        standing::Bounds,
        words::{parser, word},
    },
    label_arg::LabelArg,
};
use crate::{
    approvers::{card::Offer, effects},
    client::requester,
    proto::{
        Approval, Autonomy, CallContext, CheckToolRequest, CheckToolResponse, ExplainCheckRequest, Level, Mode,
        Preview, Reason, Role, ToolMetadata, Verdict,
    },
};

const MAX_STDIN_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 allow, 1 deny, 2 error, 3 held for approval, 4 would allow. \
                        Run the tool on 0 alone.")]
pub struct Args {
    /// The tool's name
    tool: String,
    /// Its arguments as a JSON object, or - to read them from stdin
    #[arg(default_value = "{}")]
    args_json: String,
    /// Who the call is made for
    #[arg(long, env = "SAYSO_SUBJECT")]
    subject: Option<String>,
    /// A file with that person's JWT, which the sidecar verifies. It replaces --subject
    #[arg(long, env = "SAYSO_REQUESTER_TOKEN_FILE", value_name = "FILE")]
    requester_token_file: Option<PathBuf>,
    /// The conversation that the person is in
    #[arg(long, default_value = "cli")]
    conversation: String,
    #[command(flatten)]
    label: LabelArg,
    /// Use this approval alone, and raise no new one
    #[arg(long, value_name = "ID")]
    approval_id: Option<String>,
    /// Spend nothing (prepare), or neither raise nor spend anything (explain)
    #[arg(long, value_parser = parser::<Mode>())]
    mode: Option<i32>,
    /// If the call is held, wait this long for the answer, then check again (such as 90s or 5m)
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// Show each step of the decision, and neither raise nor spend anything. It takes the admin's token
    #[arg(long, conflicts_with_all = ["mode", "wait"])]
    explain: bool,
    /// With --explain: as if the subject had a verified token
    #[arg(long, requires = "explain")]
    verified: bool,
    /// With --explain: as if that token named this group. May be repeated
    #[arg(long, value_name = "NAME", requires = "explain")]
    group: Vec<String>,
    /// The tool's declared level
    #[arg(long, value_parser = parser::<Level>())]
    level: Option<i32>,
    /// The tool's declared reason, which completes "This action ..."
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The role that the tool declares it needs
    #[arg(long, value_parser = parser::<Role>())]
    role: Option<i32>,
    /// For the preview: the state before the call
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    before: Option<String>,
    /// For the preview: the state after the call
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    after: Option<String>,
    /// Why the model wants the call, shown as its own words
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    justification: Option<String>,
    /// Lower the policy's autonomy for this call
    #[arg(long, value_name = "LEVEL", value_parser = parser::<Autonomy>(), ignore_case = true)]
    autonomy_cap: Option<i32>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let request = args.request()?;
    if args.explain {
        return explain(args, request, json).await;
    }
    let client = args.connection.open(Credential::Agent).await?;
    let mut response = client.check(request.clone()).await?;

    if let (Some(approval), Some(limit)) = (response.held(), args.wait) {
        let id = escape::word(&approval.id);
        let time = humantime::format_duration(limit);
        output::note(&format!("{} waiting up to {time} for an answer to {id}", paint(WAITING, "held:")));
        tell_how_to_approve(approval, &args.connection);
        // Whether an answer came or the time ran out, the second check gives the verdict.
        client.wait_for_answer_within(limit, &approval.id).await?;
        response = client.check(CheckToolRequest { approval_id: approval.id.clone(), ..request }).await?;
    }
    let exit = exit(response.verdict)?;
    output::print(&if json { json::line(&response)? } else { render(&response) })?;
    if let (Some(approval), None) = (response.held(), args.wait) {
        tell_how_to_approve(approval, &args.connection);
    }
    Ok(exit)
}

async fn explain(args: Args, check: CheckToolRequest, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let request = ExplainCheckRequest { check: Some(check), groups: args.group, verified: args.verified };
    let response = client.call(client.admin().explain_check(request)).await?;
    let check = response.check.as_ref().context("the sidecar's answer holds no verdict")?;
    let mut steps = Fields::new(11);
    steps.exact("effects", &effects::escaped_lines(&check.effects).join("\n"));
    for step in &response.steps {
        let detail = escape::text(&step.detail);
        steps.prose(
            &escape::text(&step.name),
            &if step.decided { paint(STRONG, format!("{detail}  <- decides")) } else { detail.into_owned() },
        );
    }
    output::print(&if json {
        json::line(&response)?
    } else {
        format!("{}\n{}", headline(check.verdict(), check.reason), steps.render())
    })?;
    exit(check.verdict)
}

impl Args {
    fn request(&self) -> Result<CheckToolRequest> {
        let text = |value: &Option<String>| value.clone().unwrap_or_default();
        let declared = ToolMetadata {
            level: self.level.unwrap_or_default(),
            reason: text(&self.reason),
            required_role: self.role.unwrap_or_default(),
            ..Default::default()
        };
        let preview = Preview { before: text(&self.before), after: text(&self.after) };
        Ok(CheckToolRequest {
            resolved: None,
            tool: self.tool.clone(),
            args_json: arguments(&self.args_json)?,
            requester: requester(self.requester_token_file.as_deref(), &text(&self.subject))?,
            conversation: self.conversation.clone(),
            declared: (declared != ToolMetadata::default()).then(|| declared.into()),
            approval_id: text(&self.approval_id),
            mode: self.mode.unwrap_or_default(),
            context: self
                .justification
                .clone()
                .map(|justification| CallContext { justification, ..Default::default() }),
            preview: (preview != Preview::default()).then_some(preview),
            resume_state: Vec::new(),
            autonomy_cap: self.autonomy_cap.unwrap_or_default(),
            labels: self.label.labels()?,
        })
    }
}

/// The arguments as they were typed, or from stdin for `-`.
pub fn arguments(typed: &str) -> Result<String> {
    if typed != "-" {
        return Ok(typed.to_owned());
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes).context("cannot read the arguments from stdin")?;
    ensure!(bytes.len() as u64 <= MAX_STDIN_BYTES, "the arguments on stdin are over the limit of 4 MiB");
    // The API reads empty text as `{}`, so a failed command earlier in the pipe would check the wrong call.
    ensure!(!bytes.is_empty(), "stdin is empty: send a JSON object, which may be {{}}");
    String::from_utf8(bytes).context("the arguments on stdin are not UTF-8")
}

/// Prints only at a terminal, because captured output may go to a model, which is never told how to approve.
fn tell_how_to_approve(approval: &Approval, connection: &Connection) {
    if io::stderr().is_terminal() {
        let is_own = approval.quorum.as_ref().is_some_and(|quorum| quorum.requester);
        let subject = if is_own { escape::shell(&approval.requester) } else { "APPROVER".into() };
        let id = escape::shell(&approval.id);
        let command = format!("sayso approve {id} --subject {subject}{}", connection.approver_flags());
        output::note(&format!("To approve it:\n  {}", paint(STRONG, &command)));
        if let Some(offer) = Offer::of(approval) {
            let command = format!("{command} --for {}", display::duration(Bounds::of(&offer).duration));
            output::note(&format!(
                "To see which later calls it could cover too, and allow them:\n  {}",
                paint(STRONG, command)
            ));
        }
    }
}

pub fn exit(verdict: i32) -> Result<Exit> {
    Ok(match Verdict::try_from(verdict) {
        Ok(Verdict::Allow) => Exit::Ok,
        Ok(Verdict::Deny) => Exit::Refused,
        Ok(Verdict::ApprovalRequired) => Exit::Held,
        Ok(Verdict::WouldAllow) => Exit::WouldAllow,
        Ok(Verdict::Unspecified) | Err(_) => bail!("unknown verdict {verdict} from the sidecar: do not run the tool"),
    })
}

/// The verdict and its reason, such as `deny (role_too_low)`.
pub fn headline(verdict: Verdict, reason: i32) -> String {
    let verdict = match verdict {
        Verdict::Allow => paint(GOOD, "allow"),
        Verdict::ApprovalRequired => paint(WAITING, "held"),
        Verdict::WouldAllow => paint(STRONG, "would allow"),
        Verdict::Deny | Verdict::Unspecified => paint(BAD, "deny"),
    };
    format!("{verdict} ({})", word::<Reason>(reason))
}

fn render(response: &CheckToolResponse) -> String {
    let mut fields = Fields::new(10);
    fields.exact("effects", &effects::escaped_lines(&response.effects).join("\n"));
    // The message ends with a changed call's arguments. They get a field of their own, which keeps every space.
    let changed = response.approval.as_ref().map_or("", |approval| &approval.changed_args_json);
    let message = response.message.strip_suffix(changed).unwrap_or(&response.message).trim_end();
    fields.prose("message", &escape::text(message)).exact("new args", &escape::text(changed));
    fields.prose("rule", &escape::text(&response.rule));
    fields.prose("standing", &escape::text(&response.standing_approval_ids.join(" ")));
    if let Some(approval) = &response.approval {
        fields.prose("approval", &format!("{} (code {})", escape::word(&approval.id), escape::word(&approval.code)));
        fields.prose("awaits", &escape::text(&display::approval::others_awaited(approval).unwrap_or_default()));
        fields.exact("labels", &effects::labels(&approval.labels).join("\n"));
    }
    if let Some(wait) = response.retry_after {
        fields.prose(
            "retry in",
            &humantime::format_duration(Duration::from_secs(wait.seconds.unsigned_abs() + 1)).to_string(),
        );
    }
    format!("{}\n{}", headline(response.verdict(), response.reason), fields.render()).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_verdict_is_an_error() {
        for verdict in [-1, 0, 5] {
            assert!(exit(verdict).is_err(), "{verdict}");
        }
    }
}
