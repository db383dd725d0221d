//! A blocking gRPC client, and the everyday calls with the credential that each takes.

use std::sync::LazyLock;

use prost::Message;
use tokio::runtime::{Builder, Runtime};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status, Streaming};
use tonic_prost::ProstCodec;

use super::*;

/// Keeps connections alive between blocking calls.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("the sidecar did not answer")
}

/// Like any client left at its defaults, it fails on a response over 4 MiB.
#[derive(Clone)]
pub struct Client {
    pub channel: Channel,
    pub authorization: Option<String>,
}

impl Client {
    pub fn to(url: &str) -> Self {
        let _inside = RUNTIME.enter();
        Self { channel: Endpoint::from_shared(url.to_owned()).unwrap().connect_lazy(), authorization: None }
    }

    pub fn with_token(self, token: &str) -> Self {
        Self { authorization: Some(format!("Bearer {token}")), ..self }
    }

    /// Opens any RPC of `sayso.v1`, named as `Service/Method`. On the wire, a unary one is a stream of one.
    pub fn open<Q, A>(&self, rpc: &str, message: Q) -> Result<Stream<A>, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut request = Request::new(message);
        if let Some(value) = &self.authorization {
            request.metadata_mut().insert("authorization", value.parse().unwrap());
        }
        let mut grpc = Grpc::new(self.channel.clone());
        block_on(async {
            grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
            let path = format!("/sayso.v1.{rpc}").parse().unwrap();
            Ok(Stream(grpc.server_streaming(request, path, ProstCodec::default()).await?.into_inner()))
        })
    }

    pub fn call<Q, A>(&self, rpc: &str, message: Q) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        Ok(self.open(rpc, message)?.collect::<Result<Vec<A>, _>>()?.pop().expect("an OK status with no message"))
    }

    pub fn check(&self, call: &CheckToolRequest) -> Result<CheckToolResponse, Status> {
        self.call("GateService/CheckTool", call.clone())
    }

    pub fn record(&self, request: RecordApprovalRequest) -> Result<RecordApprovalResponse, Status> {
        self.call("ApprovalService/RecordApproval", request)
    }

    pub fn get(&self, id: &str) -> Result<Approval, Status> {
        let request = GetApprovalRequest { approval_id: id.into() };
        Ok(self.call::<_, GetApprovalResponse>("ApprovalService/GetApproval", request)?.approval.unwrap())
    }

    pub fn list(&self, request: ListApprovalsRequest) -> Result<ListApprovalsResponse, Status> {
        self.call("ApprovalService/ListApprovals", request)
    }

    pub fn watch(&self, filter: ApprovalFilter) -> Result<Stream<WatchApprovalsResponse>, Status> {
        self.open("ApprovalService/WatchApprovals", WatchApprovalsRequest { filter: Some(filter) })
    }

    pub fn cancel(&self, id: &str) -> Result<Approval, Status> {
        let request = CancelApprovalRequest { approval_id: id.into() };
        Ok(self.call::<_, CancelApprovalResponse>("ApprovalService/CancelApproval", request)?.approval.unwrap())
    }

    pub fn standing(&self, request: ListStandingApprovalsRequest) -> Result<ListStandingApprovalsResponse, Status> {
        self.call("ApprovalService/ListStandingApprovals", request)
    }

    pub fn revoke(&self, request: RevokeStandingApprovalsRequest) -> Result<Vec<String>, Status> {
        Ok(self
            .call::<_, RevokeStandingApprovalsResponse>("ApprovalService/RevokeStandingApprovals", request)?
            .approval_ids)
    }

    pub fn claim(&self) -> Result<ClaimAnswersResponse, Status> {
        self.call(
            "ApprovalService/ClaimAnswers",
            ClaimAnswersRequest { lease: HOUR.try_into().ok(), ..Default::default() },
        )
    }

    pub fn audit(&self, request: StreamAuditRequest) -> Result<Stream<StreamAuditResponse>, Status> {
        self.open("AdminService/StreamAudit", request)
    }

    pub fn redeem(&self, grant: &str, call: &CheckToolRequest) -> Result<RedeemGrantResponse, Status> {
        let request =
            RedeemGrantRequest { grant: grant.into(), tool: call.tool.clone(), args_json: call.args_json.clone() };
        self.call("GateService/RedeemGrant", request)
    }

    pub fn report(&self, decision_id: &str, succeeded: bool, summary: &str) -> Result<ReportResultResponse, Status> {
        let request = ReportResultRequest { decision_id: decision_id.into(), succeeded, summary: summary.into() };
        self.call("GateService/ReportResult", request)
    }

    pub fn freeze(&self, freeze: Freeze, ttl: Option<Duration>) -> Result<Freeze, Status> {
        let request = CreateFreezeRequest { freeze: Some(freeze), ttl: ttl.map(|ttl| ttl.try_into().unwrap()) };
        Ok(self.call::<_, CreateFreezeResponse>("AdminService/CreateFreeze", request)?.freeze.unwrap())
    }

    pub fn thaw(&self, id: &str) -> Result<DeleteFreezeResponse, Status> {
        self.call("AdminService/DeleteFreeze", DeleteFreezeRequest { freeze_id: id.into() })
    }

    pub fn freezes(&self) -> Result<Vec<Freeze>, Status> {
        Ok(self.call::<_, ListFreezesResponse>("AdminService/ListFreezes", ListFreezesRequest {})?.freezes)
    }

    pub fn status(&self) -> Result<GetStatusResponse, Status> {
        self.call("AdminService/GetStatus", GetStatusRequest::default())
    }
}

pub struct Stream<T>(Streaming<T>);

impl<T> Iterator for Stream<T> {
    type Item = Result<T, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.0.message()).transpose()
    }
}

impl Stream<WatchApprovalsResponse> {
    /// Asserts which approval comes next, and in what state.
    #[track_caller]
    pub fn shows(&mut self, id: &str, state: ApprovalState) -> Approval {
        let approval = self.next().expect("the watch ended").unwrap().approval.unwrap();
        assert_eq!((approval.id.as_str(), approval.state()), (id, state));
        approval
    }
}

impl Stream<StreamAuditResponse> {
    #[track_caller]
    pub fn event(&mut self) -> AuditEvent {
        self.next().expect("the stream ended").unwrap().event.unwrap()
    }
}

impl Sidecar {
    #[track_caller]
    pub fn check(&self, call: &CheckToolRequest) -> CheckToolResponse {
        self.client("agent").check(call).unwrap()
    }

    /// Checks a call that must be held, and returns its approval's id.
    #[track_caller]
    pub fn raise(&self, call: &CheckToolRequest) -> String {
        self.check(call).held().id
    }

    /// Raises a call of Alice's, has her approve it, and returns its approval's id.
    #[track_caller]
    pub fn raise_and_approve(&self, call: &CheckToolRequest) -> String {
        let id = self.raise(call);
        self.record(approve(ALICE, &id)).recorded();
        id
    }

    /// Takes a call of Alice's through approval to its ALLOW.
    #[track_caller]
    pub fn allow(&self, call: &CheckToolRequest) -> CheckToolResponse {
        let id = self.raise_and_approve(call);
        self.check(call).spends(&id)
    }

    #[track_caller]
    pub fn redeem(&self, grant: &str, call: &CheckToolRequest) -> RedeemGrantResponse {
        self.client("executor").redeem(grant, call).unwrap()
    }

    /// Returns the freeze's id.
    #[track_caller]
    pub fn freeze(&self, freeze: Freeze) -> String {
        self.client("admin").freeze(freeze, None).unwrap().id
    }

    #[track_caller]
    pub fn thaw(&self, id: &str) {
        self.client("admin").thaw(id).unwrap();
    }

    #[track_caller]
    pub fn record(&self, request: RecordApprovalRequest) -> RecordApprovalResponse {
        self.client("approver").record(request).unwrap()
    }

    #[track_caller]
    pub fn approval(&self, id: &str) -> Approval {
        self.client("approver").get(id).unwrap()
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> ApprovalState {
        self.approval(id).state()
    }

    /// The standing approvals in force, each with its uses.
    #[track_caller]
    pub fn standing(&self) -> Vec<(String, u32)> {
        let page = self.client("approver").standing(ListStandingApprovalsRequest::default()).unwrap();
        page.standing_approvals.into_iter().map(|one| (one.approval_id, one.uses)).collect()
    }

    #[track_caller]
    pub fn revoke(&self, id: &str) -> Vec<String> {
        self.client("approver")
            .revoke(RevokeStandingApprovalsRequest { approval_ids: strings(&[id]), ..Default::default() })
            .unwrap()
    }

    /// The ids of the open approvals, oldest first.
    #[track_caller]
    pub fn open_ids(&self) -> Vec<String> {
        ids(&self.pages(ListApprovalsRequest::default()).concat())
    }

    #[track_caller]
    pub fn pages(&self, mut request: ListApprovalsRequest) -> Vec<Vec<Approval>> {
        let mut pages = Vec::new();
        loop {
            let page = self.client("approver").list(request.clone()).unwrap();
            pages.push(page.approvals);
            if page.next_page_token.is_empty() {
                return pages;
            }
            assert_ne!(page.next_page_token, request.page_token, "paging makes no progress");
            request.page_token = page.next_page_token;
        }
    }

    #[track_caller]
    pub fn audit(&self, request: StreamAuditRequest) -> Vec<AuditEvent> {
        self.client("admin").audit(request).unwrap().map(|item| item.unwrap().event.unwrap()).collect()
    }

    /// The events of these kinds, or all of them.
    #[track_caller]
    pub fn events(&self, kinds: &[EventKind]) -> Vec<AuditEvent> {
        self.audit(of_kinds(kinds))
    }

    #[track_caller]
    pub fn status(&self) -> GetStatusResponse {
        self.client("admin").status().unwrap()
    }
}
