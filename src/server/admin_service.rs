use std::time::Duration;

use futures_util::{TryStreamExt, stream::BoxStream};
use sayso_core::call::limits;
use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire, streams::Stream, to_wire};
use crate::{
    audit::{self, Event, Filter, JournalSource, Page, Query, StreamError},
    identity::Caller,
    proto as pb,
    proto::admin_service_server::AdminService,
    store::postgres::DatabaseSource,
};

/// A freeze's preview does without the latest calls if they take longer to read, since its reader is in a hurry.
const LATEST_CALLS_WITHIN: Duration = Duration::from_secs(2);

impl Sidecar {
    /// Answers the query with the events that the caller may read.
    async fn audit_pages(
        &self,
        caller: &Caller,
        mut query: Query,
    ) -> Result<BoxStream<'static, Result<Page, StreamError>>, Status> {
        query.filter.rights = Some(self.gate.audit_rights(caller));
        Ok(match self.shipper.clone() {
            Some(shipper) => audit::pages::<DatabaseSource>(shipper, query).await?,
            None => audit::pages::<JournalSource>(self.gate.journal.clone(), query).await?,
        })
    }

    /// The latest checks of one agent, or of all. `None` where the audit is away or slow.
    async fn latest_calls(&self, caller: &Caller, agent: Option<String>) -> Option<Vec<Event>> {
        let filter =
            Filter { kinds: vec![pb::EventKind::Checked], agent: agent.unwrap_or_default(), ..Filter::default() };
        let query = Query { filter, cursor: String::new(), last: limits::LIST.0, follow: false };
        // Only what a freeze looks at is kept, since each call's arguments may take megabytes.
        let target = |(Event { kind, agent, requester, tool, level, .. }, _)| Event {
            agent,
            requester,
            tool,
            level,
            ..Event::new(kind)
        };
        let targets = |page: Page| page.into_iter().map(target).collect::<Vec<_>>();
        let reading = async { self.audit_pages(caller, query).await.ok()?.map_ok(targets).try_concat().await.ok() };
        tokio::time::timeout(LATEST_CALLS_WITHIN, reading).await.ok()?
    }
}

#[tonic::async_trait]
impl AdminService for Sidecar {
    type StreamAuditStream = Stream<pb::StreamAuditResponse>;

    async fn stream_audit(
        &self,
        request: Request<pb::StreamAuditRequest>,
    ) -> Result<Response<Self::StreamAuditStream>, Status> {
        let access = Access::of(&request)?;
        let request = request.into_inner();
        let filtered = request.has_newer_filters();
        let replayer = request.replay.then(|| self.gate.clone());
        let mut pages = self.audit_pages(&access.caller, from_wire::audit(request)?).await?;
        Ok(self.stream(access, move |out| async move {
            while let Some(page) = pages.try_next().await? {
                let response = |(event, cursor): (Event, _)| pb::StreamAuditResponse {
                    event: Some(event.into()),
                    cursor,
                    filtered,
                    replayed: None,
                };
                let mut responses: Vec<_> = page.into_iter().map(response).collect();
                if let Some(gate) = replayer.clone() {
                    let replaying = tokio::task::spawn_blocking(move || {
                        for response in &mut responses {
                            response.replayed = response.event.as_ref().and_then(|event| gate.replay(event));
                        }
                        responses
                    });
                    responses = replaying.await.map_err(|error| Status::internal(error.to_string()))?;
                }
                out.send_all(responses).await?;
            }
            Ok(())
        }))
    }

    async fn create_freeze(
        &self,
        request: Request<pb::CreateFreezeRequest>,
    ) -> Result<Response<pb::CreateFreezeResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (freeze, ttl) = from_wire::freeze(request.into_inner())?;
        let freeze = self.gate.freeze(&caller, freeze, ttl).await?;
        Ok(Response::new(pb::CreateFreezeResponse { freeze: Some(freeze.into()) }))
    }

    async fn preview_freeze(
        &self,
        request: Request<pb::PreviewFreezeRequest>,
    ) -> Result<Response<pb::PreviewFreezeResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let freeze = from_wire::proposed_freeze(request.into_inner().freeze.unwrap_or_default())?;
        // Looking for the calls of an agent that has none would read the whole audit.
        let calls = match &freeze.agent {
            Some(agent) if !self.gate.agents().contains(agent) => Some(Vec::new()),
            agent => self.latest_calls(&caller, agent.clone()).await,
        };
        Ok(Response::new(self.gate.preview_freeze(&self.gate.viewer(&caller), &freeze, calls.as_deref())))
    }

    async fn delete_freeze(
        &self,
        request: Request<pb::DeleteFreezeRequest>,
    ) -> Result<Response<pb::DeleteFreezeResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        self.gate.thaw(&caller, from_wire::required("freeze_id", request.into_inner().freeze_id)?).await?;
        Ok(Response::new(pb::DeleteFreezeResponse {}))
    }

    async fn list_freezes(
        &self,
        request: Request<pb::ListFreezesRequest>,
    ) -> Result<Response<pb::ListFreezesResponse>, Status> {
        let viewer = self.gate.viewer(&Access::of(&request)?.caller);
        Ok(Response::new(pb::ListFreezesResponse {
            freezes: self.gate.freezes(&viewer).into_iter().map(Into::into).collect(),
        }))
    }

    async fn get_policy(&self, _: Request<pb::GetPolicyRequest>) -> Result<Response<pb::GetPolicyResponse>, Status> {
        Ok(Response::new(to_wire::policy(&self.gate.policy.load())))
    }

    async fn explain_check(
        &self,
        request: Request<pb::ExplainCheckRequest>,
    ) -> Result<Response<pb::ExplainCheckResponse>, Status> {
        let actor = Access::of(&request)?.caller.actor().to_owned();
        let (mut call, requester) = from_wire::explain(request.into_inner())?;
        call.actor = actor;
        let (answer, steps) = self.gate.explain(call, requester).await?;
        let mut check = to_wire::checked(&self.gate, answer);
        check.approval.iter_mut().for_each(|approval| approval.resume_state.clear());
        let steps = steps.into_iter().map(|step| pb::Step {
            name: step.name.into(),
            detail: step.detail,
            decided: step.decided,
        });
        Ok(Response::new(pb::ExplainCheckResponse { check: Some(check), steps: steps.collect() }))
    }

    async fn list_marks(
        &self,
        request: Request<pb::ListMarksRequest>,
    ) -> Result<Response<pb::ListMarksResponse>, Status> {
        let pb::ListMarksRequest { name, conversation, requester, page_size, page_token } = request.into_inner();
        let filter = from_wire::memory_filter(name, conversation, requester)?;
        let (page, next) = self.gate.list_marks(filter, (page_token, from_wire::page_limit(page_size))).await?;
        let marks = page.into_iter().filter_map(to_wire::mark).collect();
        Ok(Response::new(pb::ListMarksResponse { marks, next_page_token: next.unwrap_or_default() }))
    }

    async fn clear_mark(
        &self,
        request: Request<pb::ClearMarkRequest>,
    ) -> Result<Response<pb::ClearMarkResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (mark, value) = from_wire::clear_mark(request.into_inner())?;
        Ok(Response::new(pb::ClearMarkResponse { cleared: self.gate.clear_mark(&caller, mark, value).await? as u32 }))
    }

    async fn list_budgets(
        &self,
        request: Request<pb::ListBudgetsRequest>,
    ) -> Result<Response<pb::ListBudgetsResponse>, Status> {
        let pb::ListBudgetsRequest { rule, conversation, requester, page_size, page_token } = request.into_inner();
        let filter = from_wire::memory_filter(rule, conversation, requester)?;
        let (page, next) = self.gate.list_budgets(filter, (page_token, from_wire::page_limit(page_size))).await?;
        let policy = self.gate.policy.load();
        let budgets = page.into_iter().filter_map(|budget| to_wire::budget(&policy, budget)).collect();
        Ok(Response::new(pb::ListBudgetsResponse { budgets, next_page_token: next.unwrap_or_default() }))
    }

    async fn get_status(
        &self,
        request: Request<pb::GetStatusRequest>,
    ) -> Result<Response<pb::GetStatusResponse>, Status> {
        Ok(Response::new(self.status(&Access::of(&request)?.caller, request.get_ref().fleet).await?))
    }
}
