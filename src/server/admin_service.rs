use futures_util::TryStreamExt;
use sayso_core::call::Call;
use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire, streams::Stream, to_wire};
use crate::{
    audit::{self, Event, JournalSource},
    proto as pb,
    proto::admin_service_server::AdminService,
    store::postgres::DatabaseSource,
};

#[tonic::async_trait]
impl AdminService for Sidecar {
    type StreamAuditStream = Stream<pb::StreamAuditResponse>;

    async fn stream_audit(
        &self,
        request: Request<pb::StreamAuditRequest>,
    ) -> Result<Response<Self::StreamAuditStream>, Status> {
        let access = Access::of(&request)?;
        let mut query = from_wire::audit(request.into_inner())?;
        query.filter.rights = Some(self.gate.audit_rights(&access.caller));
        let mut pages = match self.shipper.clone() {
            Some(shipper) => audit::pages::<DatabaseSource>(shipper, query).await?,
            None => audit::pages::<JournalSource>(self.gate.journal.clone(), query).await?,
        };
        Ok(self.stream(access, move |out| async move {
            while let Some(page) = pages.try_next().await? {
                let response =
                    |(event, cursor): (Event, _)| pb::StreamAuditResponse { event: Some(event.into()), cursor };
                out.send_all(page.into_iter().map(response)).await?;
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
        let (call, requester) = from_wire::explain(request.into_inner())?;
        let (answer, steps) = self.gate.explain(Call { actor, ..call }, requester).await?;
        let mut check = to_wire::checked(&self.gate, answer);
        check.approval.iter_mut().for_each(|approval| approval.resume_state.clear());
        let steps = steps.into_iter().map(|step| pb::Step {
            name: step.name.into(),
            detail: step.detail,
            decided: step.decided,
        });
        Ok(Response::new(pb::ExplainCheckResponse { check: Some(check), steps: steps.collect() }))
    }

    async fn get_status(&self, _: Request<pb::GetStatusRequest>) -> Result<Response<pb::GetStatusResponse>, Status> {
        let gate = &self.gate;
        let fault = gate.store.fault();
        Ok(Response::new(pb::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            sidecar: gate.journal.chain().into(),
            agent: gate.agent.clone(),
            policy_version: gate.policy.load().version.clone(),
            policy_error: gate.policy_error.load().to_string(),
            store_reachable: fault.is_none() && gate.store.health.has_been_current(),
            replica_age: gate.store.health.replica_age().try_into().ok(),
            store_error: fault.map(|error| error.to_string()).unwrap_or_default(),
        }))
    }
}
