use std::time::Instant;

use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire};
use crate::proto::{self as pb, gate_service_server::GateService};

#[tonic::async_trait]
impl GateService for Sidecar {
    async fn check_tool(
        &self,
        request: Request<pb::CheckToolRequest>,
    ) -> Result<Response<pb::CheckToolResponse>, Status> {
        let began = Instant::now();
        let (call, requester) = from_wire::check(request.into_inner())?;
        let answer = self.gate.check(call, requester).await?;
        self.metrics.checked(answer.verdict, answer.reason, began.elapsed());
        Ok(Response::new(answer.into()))
    }

    async fn redeem_grant(
        &self,
        request: Request<pb::RedeemGrantRequest>,
    ) -> Result<Response<pb::RedeemGrantResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let (grant, call) = from_wire::redeem(request.into_inner())?;
        let answer = self.gate.redeem(&caller, grant, call).await?;
        self.metrics.redeemed(answer.verdict, answer.reason);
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
