use tonic::{Request, Response, Status};

use super::{
    Sidecar,
    auth::Access,
    from_wire::{self, AnswerOrChange, page_limit},
    streams::Stream,
    to_wire,
};
use crate::{identity::Kind, proto as pb, proto::approval_service_server::ApprovalService};

#[tonic::async_trait]
impl ApprovalService for Sidecar {
    async fn record_approval(
        &self,
        request: Request<pb::RecordApprovalRequest>,
    ) -> Result<Response<pb::RecordApprovalResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (named, answer) = from_wire::record(request.into_inner())?;
        let person = self.acting_person(&caller, named, "RecordApproval").await?;
        let recorded = match answer {
            AnswerOrChange::Answer(answer) => self.gate.record(&caller, person, answer).await?,
            AnswerOrChange::Change(change) => self.gate.change(&caller, person, change).await?,
        };
        self.metrics.answered(recorded.outcome, recorded.reason.into());
        Ok(Response::new(to_wire::recorded(&self.gate, recorded, &caller.kind)))
    }

    async fn get_approval(
        &self,
        request: Request<pb::GetApprovalRequest>,
    ) -> Result<Response<pb::GetApprovalResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let id = from_wire::required("approval_id", request.into_inner().approval_id)?;
        let shown = self.gate.get(self.gate.viewer(&caller), id).await?;
        Ok(Response::new(pb::GetApprovalResponse {
            approval: Some(to_wire::approval(&self.gate, shown, &caller.kind)),
        }))
    }

    async fn list_approvals(
        &self,
        request: Request<pb::ListApprovalsRequest>,
    ) -> Result<Response<pb::ListApprovalsResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let pb::ListApprovalsRequest { filter, states, page_size, page_token } = request.into_inner();
        let filter = from_wire::approval_filter(filter)?;
        let states = from_wire::choices::<pb::ApprovalState>("states", &states)?;
        let states = states.into_iter().filter_map(Into::into).collect();
        let (page, next) =
            self.gate.list(self.gate.viewer(&caller), filter, states, (page_token, page_limit(page_size))).await?;
        let approvals = page.into_iter().map(|shown| to_wire::approval(&self.gate, shown, &caller.kind)).collect();
        Ok(Response::new(pb::ListApprovalsResponse { approvals, next_page_token: next.unwrap_or_default() }))
    }

    type WatchApprovalsStream = Stream<pb::WatchApprovalsResponse>;

    async fn watch_approvals(
        &self,
        request: Request<pb::WatchApprovalsRequest>,
    ) -> Result<Response<Self::WatchApprovalsStream>, Status> {
        let access = Access::of(&request)?;
        let filter = from_wire::approval_filter(request.into_inner().filter)?;
        let mut watch = self.gate.watch(self.gate.viewer(&access.caller), filter).await?;
        let reader = access.caller.kind.clone();
        let gate = self.gate.clone();
        Ok(self.stream(access, move |out| async move {
            loop {
                let approval = Some(to_wire::approval(&gate, watch.next().await?, &reader));
                out.send_all([pb::WatchApprovalsResponse { approval }]).await?;
            }
        }))
    }

    async fn cancel_approval(
        &self,
        request: Request<pb::CancelApprovalRequest>,
    ) -> Result<Response<pb::CancelApprovalResponse>, Status> {
        let shown = self.gate.cancel(from_wire::required("approval_id", request.into_inner().approval_id)?).await?;
        Ok(Response::new(pb::CancelApprovalResponse {
            approval: Some(to_wire::approval(&self.gate, shown, &Kind::Agent)),
        }))
    }

    async fn claim_answers(
        &self,
        request: Request<pb::ClaimAnswersRequest>,
    ) -> Result<Response<pb::ClaimAnswersResponse>, Status> {
        let claimed = self.gate.claim(from_wire::claim(request.into_inner())?).await?;
        let response = claimed.map(|(claim, answers)| pb::ClaimAnswersResponse {
            claim_id: claim.id,
            conversation: claim.conversation,
            approvals: answers.into_iter().map(|shown| to_wire::approval(&self.gate, shown, &Kind::Agent)).collect(),
        });
        Ok(Response::new(response.unwrap_or_default()))
    }

    async fn renew_claim(
        &self,
        request: Request<pb::RenewClaimRequest>,
    ) -> Result<Response<pb::RenewClaimResponse>, Status> {
        let pb::RenewClaimRequest { claim_id, lease } = request.into_inner();
        self.gate.renew_claim(from_wire::required("claim_id", claim_id)?, from_wire::lease(lease)?).await?;
        Ok(Response::new(pb::RenewClaimResponse {}))
    }

    async fn finish_claim(
        &self,
        request: Request<pb::FinishClaimRequest>,
    ) -> Result<Response<pb::FinishClaimResponse>, Status> {
        self.gate.finish_claim(from_wire::required("claim_id", request.into_inner().claim_id)?).await?;
        Ok(Response::new(pb::FinishClaimResponse {}))
    }

    async fn list_standing_approvals(
        &self,
        request: Request<pb::ListStandingApprovalsRequest>,
    ) -> Result<Response<pb::ListStandingApprovalsResponse>, Status> {
        let viewer = self.gate.viewer(&Access::of(&request)?.caller);
        let pb::ListStandingApprovalsRequest { filter, page_size, page_token } = request.into_inner();
        let filter = from_wire::approval_filter(filter)?;
        let (page, next) = self.gate.list_standing(viewer, filter, (page_token, page_limit(page_size))).await?;
        Ok(Response::new(pb::ListStandingApprovalsResponse {
            standing_approvals: page.into_iter().map(Into::into).collect(),
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn revoke_standing_approvals(
        &self,
        request: Request<pb::RevokeStandingApprovalsRequest>,
    ) -> Result<Response<pb::RevokeStandingApprovalsResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (named, revocation) = from_wire::revoke(request.into_inner())?;
        let person = match named {
            Some(_) => Some(self.acting_person(&caller, named, "RevokeStandingApprovals").await?),
            None => None,
        };
        let approval_ids = self.gate.revoke(&caller, person, revocation).await?;
        Ok(Response::new(pb::RevokeStandingApprovalsResponse { approval_ids }))
    }
}
