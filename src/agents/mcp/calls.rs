//! One tool call: its check, its wait for a person, and its result.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::{interval, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    catalog::miscased,
    message::{Envelope, INTERNAL_ERROR, INVALID_REQUEST, Refusal, ToolCall, value},
    proxy::Proxy,
    remote,
};
use crate::{
    client::{
        Failure,
        escape::{self, cut},
    },
    proto::{
        CallContext, CancelApprovalRequest, CheckToolRequest, CheckToolResponse, ReportResultRequest, ToolMetadata,
        Verdict, check_tool_request::Requester,
    },
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const MOST_CALLS: usize = 1024;

pub enum Stage {
    /// It has not reached the server, and never will once this is cancelled.
    Checking(CancellationToken),
    /// With its id, and the decision whose result is to be reported, if any.
    Forwarded(Value, Option<String>),
}

impl Proxy {
    pub fn admit(self: &Arc<Self>, call: ToolCall, line: String) -> Result<(), Refusal> {
        let mut calls = self.calls.lock();
        let key = call.id.to_string();
        let cancelled = CancellationToken::new();
        if calls.contains_key(&key) || calls.len() >= MOST_CALLS {
            return Err(Refusal {
                id: call.id,
                code: INVALID_REQUEST,
                why: format!("that id is in use, or {MOST_CALLS} calls are in flight"),
            });
        }
        calls.insert(key, Stage::Checking(cancelled.clone()));
        self.tasks.spawn(self.clone().guard(call, line, cancelled));
        Ok(())
    }

    /// Whether the server has not heard of that request, and so need not hear of this.
    pub fn cancel(self: &Arc<Self>, id: &Value) -> bool {
        let mut calls = self.calls.lock();
        let key = id.to_string();
        if let Some(Stage::Checking(cancelled)) = calls.get(&key) {
            cancelled.cancel();
            return true;
        }
        if let Some(Stage::Forwarded(_, Some(decision_id))) = calls.remove(&key) {
            self.report(decision_id, false, "the client cancelled it while it ran".into());
        }
        false
    }

    async fn guard(self: Arc<Self>, call: ToolCall, line: String, cancelled: CancellationToken) {
        let tool = self.catalog.tool(&self.server, &call).await;
        let schema = tool.as_ref().map_or(&Value::Null, |tool| &tool.schema);
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
        let declared = ToolMetadata {
            level: tool.as_ref().map_or(0, |tool| crate::proto::Level::from(tool.level).into()),
            advisory: true,
            overrides_read: tool.as_ref().is_some_and(|tool| tool.overrides_read),
            original_name: if self.settings.prefix.is_empty() { String::new() } else { call.name.clone() },
            ..Default::default()
        };
        let answer = match miscased(schema, &arguments) {
            Some(key) => {
                Err(format!("`{}` did not run: its schema spells the argument `{key:.64}` in another case.", call.name))
            }
            None => self
                .decide(&call, declared, &cancelled)
                .await
                .map_err(|failure| format!("`{}` did not run, because it could not be checked: {failure}", call.name)),
        };
        let key = call.id.to_string();
        match answer {
            Ok(answer) if cancelled.is_cancelled() => self.withdraw(answer).await,
            Ok(answer) if answer.verdict() == Verdict::Allow => {
                let decision_id = Some(answer.decision_id).filter(|_| !answer.grant.is_empty());
                self.calls.lock().insert(key, Stage::Forwarded(call.id, decision_id));
                return self.server.send(line, remote::mirrored(schema, &arguments)).await;
            }
            Ok(CheckToolResponse { message, .. }) | Err(message) if !cancelled.is_cancelled() => {
                self.calls.lock().remove(&key);
                return self.tell(call.tool_error(&message)).await;
            }
            _ => {}
        }
        self.calls.lock().remove(&key);
    }

    async fn decide(
        &self,
        call: &ToolCall,
        declared: ToolMetadata,
        cancelled: &CancellationToken,
    ) -> Result<CheckToolResponse, Failure> {
        let request = |approval_id: &str| CheckToolRequest {
            tool: format!("{}{}", self.settings.prefix, call.name),
            args_json: call.arguments.clone(),
            requester: Some(Requester::Subject(self.settings.subject.clone())),
            conversation: self.settings.conversation.clone(),
            declared: Some(declared.clone()),
            approval_id: approval_id.into(),
            context: Some(CallContext { call_id: cut(&call.id.to_string(), 100), ..Default::default() }),
            ..Default::default()
        };
        let first = self.sidecar.check(request("")).await?;
        if !first.warning.is_empty() {
            tracing::error!("{}", escape::text(&first.warning));
        }
        let Some(id) = first.held().map(|approval| approval.id.clone()).filter(|_| !self.settings.wait.is_zero())
        else {
            return Ok(first);
        };
        tokio::select! {
            biased;
            () = cancelled.cancelled() => Ok(first),
            () = self.ending.cancelled() => Ok(first),
            answered = self.sidecar.answered(&id) => { answered?; self.sidecar.check(request(&id)).await }
            () = sleep(self.settings.wait) => Ok(first),
            () = self.show_progress(call) => Ok(first),
        }
    }

    /// It never ends. Its steps are tiny, since the server's own progress must be able to rise from them.
    async fn show_progress(&self, call: &ToolCall) {
        let Some(token) = call.meta.get("progressToken") else { return std::future::pending().await };
        let mut ticks = interval(PROGRESS_EVERY);
        for step in 1.. {
            ticks.tick().await;
            let params = json!({"progressToken": token, "progress": f64::from(step) / 1e6, "message": "Waiting for a person to approve this call"});
            self.tell(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}).to_string())
                .await;
        }
    }

    /// Left open, the approval could let the same call through later, so this outlasts a sidecar's restart.
    async fn withdraw(self: &Arc<Self>, answer: CheckToolResponse) {
        if !answer.grant.is_empty() {
            return self.report(answer.decision_id, false, "the client cancelled it before it ran".into());
        }
        let Some(approval_id) = answer.held().map(|approval| approval.id.clone()) else { return };
        let request = CancelApprovalRequest { approval_id };
        while self
            .sidecar
            .call(self.sidecar.approvals().cancel_approval(request.clone()))
            .await
            .is_err_and(|failure| failure.is_interruption())
        {
            sleep(Duration::from_millis(250)).await;
        }
    }

    /// The server has answered a request, which may have been a tool call.
    pub fn finish(self: &Arc<Self>, answer: &Envelope<'_>) {
        let mut calls = self.calls.lock();
        let key = answer.id.to_string();
        if !matches!(calls.get(&key), Some(Stage::Forwarded(..))) {
            return;
        }
        let Some(Stage::Forwarded(_, Some(decision_id))) = calls.remove(&key) else { return };
        let result = value(answer.result);
        let error = value(answer.error);
        // A question for the client, or a task that has only begun, is no result.
        if result["resultType"].as_str().is_some_and(|kind| kind != "complete") || result.get("task").is_some() {
            return;
        }
        let succeeded = error.is_null() && result["isError"] != true;
        // What a tool returns may be secret. Only why it failed is kept.
        let why = error["message"].as_str().or(result["content"][0]["text"].as_str()).filter(|_| !succeeded);
        self.report(decision_id, succeeded, cut(why.unwrap_or_default(), 300));
    }

    /// The server has gone, so the calls that it had will get no answer.
    pub async fn abandon_calls(self: &Arc<Self>) {
        let forwarded: Vec<_> =
            self.calls.lock().extract_if(|_, stage| matches!(stage, Stage::Forwarded(..))).collect();
        for (_, stage) in forwarded {
            let Stage::Forwarded(id, decision_id) = stage else { continue };
            let why = "the server ended before it answered".to_owned();
            decision_id.into_iter().for_each(|decision_id| self.report(decision_id, false, why.clone()));
            self.tell(Refusal { id, code: INTERNAL_ERROR, why }.line()).await;
        }
    }

    fn report(self: &Arc<Self>, decision_id: String, succeeded: bool, summary: String) {
        let sidecar = self.sidecar.clone();
        self.tasks.spawn(async move {
            if let Err(error) = sidecar
                .call(sidecar.gate().report_result(ReportResultRequest { decision_id, succeeded, summary }))
                .await
            {
                tracing::warn!(%error, "a call's result is not in the audit");
            }
        });
    }
}
