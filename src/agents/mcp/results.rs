//! Tells the sidecar how each call ended. A call that became a task ends when the task does, which the proxy learns
//! from what the server tells the client.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    message::{Envelope, ErrorResponse, INTERNAL_ERROR, value},
    proxy::{CallState, Proxy},
};
use crate::{
    client::escape::truncate,
    proto::{CheckToolResponse, ReportResultRequest},
};

/// Past this, the oldest task is forgotten, since a client need never ask how one ended.
const MAX_TASKS: usize = 4096;
/// How long a client gets to fetch a completed task's result, which may yet be a tool error.
const FETCH_WITHIN: Duration = Duration::from_secs(3);

/// A call whose result is to be reported.
pub struct Allowed {
    decision_id: String,
    needs_result: bool,
}

impl Allowed {
    /// `None` for a plain read, and for a call that may not run.
    pub fn of(answer: &CheckToolResponse) -> Option<Self> {
        let (decision_id, needs_result) = (answer.decision_id.clone(), answer.needs_result);
        (needs_result || !answer.grant.is_empty()).then_some(Self { decision_id, needs_result })
    }
}

/// A task whose result is still to be reported.
pub struct ServerTask {
    call: Allowed,
    start_time: Instant,
    is_completed: bool,
}

impl Proxy {
    /// Reports the result, if the request that the server has answered was a tool call.
    pub fn finish(self: &Arc<Self>, answer: &Envelope<'_>) {
        let mut calls = self.calls.lock();
        let key = answer.id.to_string();
        if !matches!(calls.get(&key), Some(CallState::Forwarded(..))) {
            return;
        }
        let Some(CallState::Forwarded(_, Some(call))) = calls.remove(&key) else { return };
        let result = value(answer.result);
        // In the 2026 revision the result is the task, and in the 2025 revision it holds the task.
        let task = if result["resultType"] == "task" { &result } else { &result["task"] };
        if let Some(task_id) = task["taskId"].as_str() {
            self.follow_task(task_id, call);
            self.note_task_status(task);
        } else if result["resultType"].as_str().is_none_or(|kind| kind == "complete") {
            self.report_answer(call, &result, &value(answer.error));
        }
    }

    fn follow_task(&self, task_id: &str, call: Allowed) {
        let mut tasks = self.server_tasks.lock();
        if tasks.len() >= MAX_TASKS
            && let Some(oldest) = tasks.iter().min_by_key(|(_, task)| task.start_time).map(|(id, _)| id.clone())
        {
            tasks.remove(&oldest);
            tracing::warn!("over {MAX_TASKS} tasks are running, so the oldest one's result will not be in the audit");
        }
        tasks.insert(task_id.into(), ServerTask { call, start_time: Instant::now(), is_completed: false });
    }

    fn take_task(&self, task_id: &str) -> Option<Allowed> {
        self.server_tasks.lock().remove(task_id).map(|task| task.call)
    }

    /// Takes in a task as the server has described it, in an answer or a notification.
    pub fn note_task_status(self: &Arc<Self>, task: &Value) {
        let Some((task_id, status)) = task["taskId"].as_str().zip(task["status"].as_str()) else { return };
        match status {
            "completed" if task["result"].is_null() => self.await_task_result(task_id),
            "completed" if let Some(call) = self.take_task(task_id) => {
                self.report_answer(call, &task["result"], &Value::Null);
            }
            "failed" | "cancelled" if let Some(call) = self.take_task(task_id) => {
                let why = task["error"]["message"].as_str().or(task["statusMessage"].as_str());
                let why = why.map(|why| format!(": {why}")).unwrap_or_default();
                self.report(call, false, &format!("the task ended as {status}{why}"));
            }
            _ => {}
        }
    }

    fn await_task_result(self: &Arc<Self>, task_id: &str) {
        let mut tasks = self.server_tasks.lock();
        let Some(task) = tasks.get_mut(task_id).filter(|task| !task.is_completed) else { return };
        task.is_completed = true;
        let proxy = self.clone();
        let task_id = task_id.to_owned();
        self.tasks.spawn(async move {
            timeout(FETCH_WITHIN, proxy.ending.cancelled()).await.ok();
            // The result that nobody fetched may be a failure, which must set no mark.
            if let Some(call) = proxy.take_task(&task_id).filter(|call| !call.needs_result) {
                proxy.report(call, true, "");
            }
        });
    }

    /// Takes in the answer to a `tasks/result`, which is the answer that the call itself would have had.
    pub fn note_task_result(&self, task_id: &str, answer: &Envelope<'_>) {
        let error = value(answer.error);
        // A connection that broke says nothing of the task.
        if !ErrorResponse::is_own(&error)
            && let Some(call) = self.take_task(task_id)
        {
            self.report_answer(call, &value(answer.result), &error);
        }
    }

    /// Fails the forwarded calls once the server has ended, since they will get no answer.
    pub async fn abandon_calls(&self) {
        // A remote server's tasks go on without the proxy.
        if self.is_local {
            for (_, task) in self.server_tasks.lock().extract_if(|_, task| !task.is_completed) {
                self.report(task.call, false, "the server ended before the task did");
            }
        }
        let forwarded: Vec<_> =
            self.calls.lock().extract_if(|_, state| matches!(state, CallState::Forwarded(..))).collect();
        for (_, state) in forwarded {
            let CallState::Forwarded(id, call) = state else { continue };
            let why = "the server ended before it answered";
            call.into_iter().for_each(|call| self.report(call, false, why));
            self.send_to_client(ErrorResponse { id, code: INTERNAL_ERROR, why: why.into() }.line()).await;
        }
    }

    fn report_answer(&self, call: Allowed, result: &Value, error: &Value) {
        let succeeded = error.is_null() && result["isError"] != true;
        // What a tool returns may be secret. Only why it failed is kept.
        let why = error["message"].as_str().or(result["content"][0]["text"].as_str()).filter(|_| !succeeded);
        self.report(call, succeeded, why.unwrap_or_default());
    }

    pub fn report(&self, call: Allowed, succeeded: bool, why: &str) {
        let sidecar = self.sidecar.clone();
        let request = ReportResultRequest { decision_id: call.decision_id, succeeded, summary: truncate(why, 300) };
        let reporting = self.tasks.spawn(async move {
            if let Err(error) = sidecar.call(sidecar.gate().report_result(request)).await {
                tracing::warn!(%error, "a call's result is not in the audit");
            }
        });
        if call.needs_result {
            self.needed_reports.lock().push(reporting);
        }
    }

    /// The client's next call may depend on a mark that a result sets, so it hears of none before the sidecar has.
    pub async fn finish_needed_reports(&self) {
        let reports = std::mem::take(&mut *self.needed_reports.lock());
        for report in reports {
            report.await.ok();
        }
    }
}
