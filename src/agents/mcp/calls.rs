//! One tool call: its check, and its wait for a person.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::{interval, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    catalog::{Tool, find_miscased_key},
    message::{ErrorResponse, INVALID_REQUEST, ToolCall},
    proxy::{CallState, Proxy},
    remote,
    results::Allowed,
};
use crate::{
    agents::paths,
    client::{
        escape::{self, truncate},
        requester,
    },
    proto::{CallContext, CancelApprovalRequest, CheckToolRequest, CheckToolResponse, Level, ToolMetadata, Verdict},
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const MAX_CALLS: usize = 1024;

impl Proxy {
    pub fn start_call(self: &Arc<Self>, call: ToolCall, line: String) -> Result<(), ErrorResponse> {
        let mut calls = self.calls.lock();
        let key = call.id.to_string();
        let cancelled = CancellationToken::new();
        if calls.contains_key(&key) || calls.len() >= MAX_CALLS {
            return Err(ErrorResponse {
                id: call.id,
                code: INVALID_REQUEST,
                why: format!("that id is in use, or {MAX_CALLS} calls are in flight"),
            });
        }
        calls.insert(key, CallState::Checking(cancelled.clone()));
        self.tasks.spawn(self.clone().check_and_forward(call, line, cancelled));
        Ok(())
    }

    /// Cancels a call. It returns true if the server never saw the request, and so need not see the cancellation.
    pub fn cancel(self: &Arc<Self>, id: &Value) -> bool {
        let mut calls = self.calls.lock();
        let key = id.to_string();
        if let Some(CallState::Checking(cancelled)) = calls.get(&key) {
            cancelled.cancel();
            return true;
        }
        if let Some(CallState::Forwarded(_, Some(call))) = calls.remove(&key) {
            self.report(call, false, "the client cancelled it while it ran");
        }
        false
    }

    async fn check_and_forward(self: Arc<Self>, call: ToolCall, line: String, cancelled: CancellationToken) {
        let tool = self.catalog.tool(&self.server, &call).await;
        let schema = tool.as_ref().map_or(&Value::Null, |tool| &tool.schema);
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
        let answer = match find_miscased_key(schema, &arguments) {
            Some(key) => {
                Err(format!("`{}` did not run: its schema spells the argument `{key:.64}` in another case.", call.name))
            }
            None => self.decide(&call, tool.as_deref(), &cancelled).await.map_err(|failure| {
                format!("`{}` did not run, because it could not be checked: {failure:#}", call.name)
            }),
        };
        let key = call.id.to_string();
        match answer {
            Ok(answer) if cancelled.is_cancelled() => self.withdraw(answer).await,
            Ok(answer) if answer.verdict() == Verdict::Allow => {
                self.calls.lock().insert(key, CallState::Forwarded(call.id, Allowed::of(&answer)));
                return self.server.send(line, remote::header_params(schema, &arguments)).await;
            }
            Ok(CheckToolResponse { message, .. }) | Err(message) if !cancelled.is_cancelled() => {
                self.calls.lock().remove(&key);
                return self.send_to_client(call.refusal(&message)).await;
            }
            _ => {}
        }
        self.calls.lock().remove(&key);
    }

    async fn check(&self, call: &ToolCall, tool: Option<&Tool>, approval_id: &str) -> Result<CheckToolResponse> {
        let declared = ToolMetadata {
            level: tool.map_or(0, |tool| Level::from(tool.level).into()),
            advisory: true,
            overrides_read: tool.is_some_and(|tool| tool.overrides_read),
            original_name: if self.settings.prefix.is_empty() { String::new() } else { call.name.clone() },
            ..Default::default()
        };
        let mut request = CheckToolRequest {
            tool: format!("{}{}", self.settings.prefix, call.name),
            args_json: call.arguments.clone(),
            requester: requester(self.settings.requester_token_file.as_deref(), &self.settings.subject)?,
            conversation: self.settings.conversation.clone(),
            declared: Some(declared.into()),
            approval_id: approval_id.into(),
            labels: self.labels.with_folders.clone(),
            context: Some(CallContext { call_id: truncate(&call.id.to_string(), 100), ..Default::default() }),
            ..Default::default()
        };
        if self.is_local {
            paths::resolve(&self.sidecar, &mut request).await?;
        }
        if request.resolved.is_none() {
            request.labels = self.labels.always.clone();
        }
        Ok(self.sidecar.check(request).await?)
    }

    async fn decide(
        &self,
        call: &ToolCall,
        tool: Option<&Tool>,
        cancelled: &CancellationToken,
    ) -> Result<CheckToolResponse> {
        let first = self.check(call, tool, "").await?;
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
            answered = self.sidecar.wait_for_answer(&id) => {
                answered?;
                // The list of tools may have gone stale during the wait.
                let tool = self.catalog.tool(&self.server, call).await;
                self.check(call, tool.as_deref(), &id).await
            }
            () = sleep(self.settings.wait) => Ok(first),
            () = self.show_progress(call) => Ok(first),
        }
    }

    /// Sends progress notifications for ever. The steps are tiny, because progress must rise and the server's own
    /// values come after these.
    async fn show_progress(&self, call: &ToolCall) {
        let Some(token) = call.meta.get("progressToken") else { return std::future::pending().await };
        let mut ticks = interval(PROGRESS_EVERY);
        for step in 1.. {
            ticks.tick().await;
            let params = json!({"progressToken": token, "progress": f64::from(step) / 1e6, "message": "Waiting for a person to approve this call"});
            self.send_to_client(
                json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}).to_string(),
            )
            .await;
        }
    }

    /// Withdraws the approval of a cancelled call. It retries through a sidecar's restart, because an open approval
    /// could let the same call through later.
    async fn withdraw(self: &Arc<Self>, answer: CheckToolResponse) {
        if let Some(call) = Allowed::of(&answer) {
            return self.report(call, false, "the client cancelled it before it ran");
        }
        let Some(approval_id) = answer.held().map(|approval| approval.id.clone()) else { return };
        let request = CancelApprovalRequest { approval_id };
        while self
            .sidecar
            .call(self.sidecar.approvals().cancel_approval(request.clone()))
            .await
            .is_err_and(|failure| failure.is_transient())
        {
            sleep(Duration::from_millis(250)).await;
        }
    }
}
