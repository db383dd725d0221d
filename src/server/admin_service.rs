use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire, streams::Stream};
use crate::{
    audit::{JournalStream, Page, StreamError},
    proto::{self as pb, admin_service_server::AdminService},
    store::postgres::FleetStream,
};

enum Events {
    Own(Box<JournalStream>),
    Fleet(Box<FleetStream>),
}

impl Events {
    async fn next(&mut self) -> Result<Option<Page>, StreamError> {
        match self {
            Self::Own(stream) => stream.next().await,
            Self::Fleet(stream) => stream.next().await,
        }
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
        let (filter, cursor, follow) = from_wire::audit(request.into_inner())?;
        let mut events = match self.shipper.clone() {
            Some(shipper) => Events::Fleet(FleetStream::open(shipper, cursor, filter, follow).await?.into()),
            None => Events::Own(JournalStream::open(self.gate.journal.clone(), cursor, filter, follow).await?.into()),
        };
        Ok(self.stream(access, move |out| async move {
            while let Some(page) = events.next().await? {
                for (event, cursor) in page {
                    out.send(pb::StreamAuditResponse { event: Some(event.into()), cursor }).await?;
                }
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
        _: Request<pb::ListFreezesRequest>,
    ) -> Result<Response<pb::ListFreezesResponse>, Status> {
        Ok(Response::new(pb::ListFreezesResponse {
            freezes: self.gate.freezes().into_iter().map(Into::into).collect(),
        }))
    }

    async fn get_status(&self, _: Request<pb::GetStatusRequest>) -> Result<Response<pb::GetStatusResponse>, Status> {
        let (gate, fault) = (&self.gate, self.gate.fault());
        Ok(Response::new(pb::GetStatusResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            sidecar: gate.journal.chain().into(),
            agent: gate.agent.clone(),
            policy_version: gate.policy.load().version.clone(),
            policy_error: gate.policy_error.load().to_string(),
            store_reachable: fault.is_none() && gate.store.has_been_current(),
            replica_age: gate.store.replica_age().try_into().ok(),
            store_error: fault.unwrap_or_default(),
        }))
    }
}
