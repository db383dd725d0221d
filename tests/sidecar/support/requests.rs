//! Short ways to write requests.

use std::time::SystemTime;

use super::record_approval_request::Answer;
use super::*;

/// The conversation, unless a test says otherwise.
pub const THREAD: &str = "thread-1";
pub const HOUR: Duration = Duration::from_secs(3600);

/// A call by Alice with no arguments.
pub fn call(tool: &str) -> CheckToolRequest {
    CheckToolRequest { tool: tool.into(), conversation: THREAD.into(), ..Default::default() }.by(ALICE)
}

pub fn read() -> CheckToolRequest {
    call("list_pods")
}

/// A confirm call. Each count makes a different one.
pub fn scale(replicas: usize) -> CheckToolRequest {
    call("scale_deployment").args(json!({"namespace": "web", "replicas": replicas}))
}

/// A destructive call.
pub fn delete() -> CheckToolRequest {
    call("delete_volume").args(json!({"namespace": "web", "name": "cache"}))
}

impl CheckToolRequest {
    /// Takes JSON text or a `json!` value.
    pub fn args(self, args: impl ToString) -> Self {
        Self { args_json: args.to_string(), ..self }
    }

    pub fn by(self, subject: &str) -> Self {
        Self { requester: Some(check_tool_request::Requester::Subject(subject.into())), ..self }
    }

    pub fn by_token(self, token: &str) -> Self {
        Self { requester: Some(check_tool_request::Requester::Token(token.into())), ..self }
    }

    pub fn by_nobody(self) -> Self {
        Self { requester: None, ..self }
    }

    pub fn within(self, conversation: &str) -> Self {
        Self { conversation: conversation.into(), ..self }
    }

    pub fn resuming(self, approval_id: &str) -> Self {
        Self { approval_id: approval_id.into(), ..self }
    }

    pub fn in_mode(self, mode: Mode) -> Self {
        Self { mode: mode.into(), ..self }
    }

    pub fn capped(self, autonomy: Autonomy) -> Self {
        Self { autonomy_cap: autonomy.into(), ..self }
    }

    pub fn declaring(self, level: Level) -> Self {
        self.with_metadata(ToolMetadata { level: level.into(), ..Default::default() })
    }

    pub fn with_metadata(self, declared: ToolMetadata) -> Self {
        Self { declared: Some(declared.into()), ..self }
    }

    pub fn with_context(self, context: CallContext) -> Self {
        Self { context: Some(context), ..self }
    }

    pub fn via(self, agent_path: &[&str]) -> Self {
        self.with_context(CallContext { agent_path: strings(agent_path), ..Default::default() })
    }

    pub fn previewing(self, before: &str, after: &str) -> Self {
        Self { preview: Some(Preview { before: before.into(), after: after.into() }), ..self }
    }

    pub fn saving(self, resume_state: impl Into<Vec<u8>>) -> Self {
        Self { resume_state: resume_state.into(), ..self }
    }
}

fn answer(subject: &str, answer: Answer) -> RecordApprovalRequest {
    RecordApprovalRequest { subject: subject.into(), answer: Some(answer), groups: Vec::new() }
}

pub fn decide(subject: &str, items: &[(&str, Choice)], message: &str) -> RecordApprovalRequest {
    let items = items.iter().map(|&(id, choice)| Decision {
        approval_id: id.into(),
        choice: choice.into(),
        message: message.into(),
        ..Default::default()
    });
    answer(subject, Answer::Decisions(Decisions { items: items.collect() }))
}

pub fn approve(subject: &str, id: &str) -> RecordApprovalRequest {
    decide(subject, &[(id, Choice::Approve)], "")
}

/// Approves it, and lets it stand. No `calls` means as many as are offered.
pub fn stand(subject: &str, id: &str, duration: Duration, calls: u32) -> RecordApprovalRequest {
    let decision = Decision {
        approval_id: id.into(),
        choice: Choice::Approve.into(),
        stand_for: duration.try_into().ok(),
        stand_calls: calls,
        ..Default::default()
    };
    answer(subject, Answer::Decisions(Decisions { items: vec![decision] }))
}

pub fn change(subject: &str, id: &str, patch: impl ToString) -> RecordApprovalRequest {
    answer(
        subject,
        Answer::Change(Change { approval_id: id.into(), patch_json: patch.to_string(), message: String::new() }),
    )
}

pub fn reject(subject: &str, id: &str, message: &str) -> RecordApprovalRequest {
    decide(subject, &[(id, Choice::Reject)], message)
}

pub fn reject_all(subject: &str, agent_path: &[&str], message: &str) -> RecordApprovalRequest {
    let all = RejectAll { conversation: THREAD.into(), agent_path: strings(agent_path), message: message.into() };
    answer(subject, Answer::RejectAll(all))
}

/// A chat message sent just now.
pub fn reply(subject: &str, text: &str) -> RecordApprovalRequest {
    reply_with(subject, text, |_| ())
}

pub fn reply_with(subject: &str, text: &str, edit: impl FnOnce(&mut Reply)) -> RecordApprovalRequest {
    let send_time = Some(SystemTime::now().into());
    let mut reply = Reply { conversation: THREAD.into(), text: text.into(), send_time, shown: None };
    edit(&mut reply);
    answer(subject, Answer::Reply(reply))
}

/// Stops every write.
pub fn incident() -> Freeze {
    Freeze { note: "incident".into(), ..Default::default() }
}

pub fn only(approval_id: &str) -> ApprovalFilter {
    ApprovalFilter { approval_id: approval_id.into(), ..Default::default() }
}

pub fn of_kinds(kinds: &[EventKind]) -> StreamAuditRequest {
    StreamAuditRequest { kinds: kinds.iter().map(|&kind| kind.into()).collect(), ..Default::default() }
}

pub fn after(cursor: &str) -> StreamAuditRequest {
    StreamAuditRequest { after_cursor: cursor.into(), ..Default::default() }
}

pub fn following(kinds: &[EventKind]) -> StreamAuditRequest {
    StreamAuditRequest { follow: true, ..of_kinds(kinds) }
}

pub fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.into()).collect()
}
