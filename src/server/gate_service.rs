use std::time::Instant;

use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire, telemetry::TRACEPARENT, to_wire};
use crate::{proto as pb, proto::gate_service_server::GateService};

#[tonic::async_trait]
impl GateService for Sidecar {
    async fn check_tool(
        &self,
        request: Request<pb::CheckToolRequest>,
    ) -> Result<Response<pb::CheckToolResponse>, Status> {
        let began = Instant::now();
        let traced =
            self.telemetry.begin_check(request.metadata().get(TRACEPARENT).and_then(|value| value.to_str().ok()));
        let (mut call, requester) = from_wire::check(request.into_inner())?;
        call.traceparent = traced.as_ref().map(|traced| traced.traceparent()).unwrap_or_default();
        let answer = self.gate.check(call, requester).await?;
        let event = answer.receipt.event();
        self.metrics.checked(event, &self.gate.policy.load(), began.elapsed());
        traced.into_iter().for_each(|traced| traced.end(event));
        Ok(Response::new(to_wire::checked(&self.gate, answer)))
    }

    async fn list_paths(
        &self,
        request: Request<pb::ListPathsRequest>,
    ) -> Result<Response<pb::ListPathsResponse>, Status> {
        let (call, _) = from_wire::check(request.into_inner().check.ok_or_else(|| from_wire::missing("check"))?)?;
        let paths = self.gate.paths(call).await?.into_iter().map(Into::into).collect();
        Ok(Response::new(pb::ListPathsResponse { paths }))
    }

    async fn redeem_grant(
        &self,
        request: Request<pb::RedeemGrantRequest>,
    ) -> Result<Response<pb::RedeemGrantResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (grant, call) = from_wire::redeem(request.into_inner())?;
        let answer = self.gate.redeem(&caller, grant, call).await?;
        let event = answer.receipt.event();
        self.metrics.redeemed(event.verdict, event.reason.into());
        Ok(Response::new(answer.into()))
    }

    async fn report_result(
        &self,
        request: Request<pb::ReportResultRequest>,
    ) -> Result<Response<pb::ReportResultResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        self.gate.report(&caller, from_wire::report(request.into_inner())?).await?;
        Ok(Response::new(pb::ReportResultResponse {}))
    }
}
