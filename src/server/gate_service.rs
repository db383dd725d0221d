use std::time::Instant;

use tonic::{Request, Response, Status};

use super::{Sidecar, from_wire};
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
        _: Request<pb::RedeemGrantRequest>,
    ) -> Result<Response<pb::RedeemGrantResponse>, Status> {
        Err(Status::unimplemented("this Sayso issues no grants"))
    }

    async fn report_result(
        &self,
        _: Request<pb::ReportResultRequest>,
    ) -> Result<Response<pb::ReportResultResponse>, Status> {
        Err(Status::unimplemented("this Sayso issues no grants"))
    }
}
