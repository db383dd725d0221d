use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tonic::{Request, Response, Status};

use super::{Sidecar, auth::Access, from_wire};
use crate::{
    identity::{Holder, Kind},
    proto as pb,
    proto::console_service_server::ConsoleService,
};

#[tonic::async_trait]
impl ConsoleService for Sidecar {
    async fn create_console_link(
        &self,
        request: Request<pb::CreateConsoleLinkRequest>,
    ) -> Result<Response<pb::CreateConsoleLinkResponse>, Status> {
        let access = Access::of(&request)?;
        let caller = access.caller.clone();
        let pb::CreateConsoleLinkRequest { subject, groups, approval_id } = request.into_inner();
        let named = from_wire::person(subject, groups)?;
        let approval_id = from_wire::name("approval_id", approval_id)?;
        let holder = match (&caller.kind, named) {
            (Kind::Admin, None) => Holder::Admin,
            (Kind::Admin, Some(_)) => {
                return Err(self.refuse(&caller, "CreateConsoleLink for a person, who could vote").await);
            }
            (kind, named) => match self.acting_person(&caller, named, "CreateConsoleLink").await? {
                person if *kind == Kind::Approver => Holder::Inbox { subject: person.subject, groups: person.groups },
                person => Holder::Person { subject: person.subject },
            },
        };
        let (token, link) = self.gate.create_link(&caller, access.token(), holder).await?;
        // In the fragment, the secret reaches no server's log and no link preview.
        let mut url =
            format!("{}/#link={link}", self.gate.policy.load().console.url.as_ref().unwrap_or(&self.http_url));
        if !approval_id.is_empty() {
            url += &format!("&approval={}", utf8_percent_encode(&approval_id, NON_ALPHANUMERIC));
        }
        Ok(Response::new(pb::CreateConsoleLinkResponse {
            url,
            link,
            expire_time: Some(pb::timestamp(token.expire_time)),
        }))
    }

    async fn open_console_session(
        &self,
        request: Request<pb::OpenConsoleSessionRequest>,
    ) -> Result<Response<pb::OpenConsoleSessionResponse>, Status> {
        let (token, session) = self.gate.open_session(&request.into_inner().link).await?;
        Ok(Response::new(pb::OpenConsoleSessionResponse {
            session,
            expire_time: Some(pb::timestamp(token.expire_time)),
        }))
    }

    async fn close_console_session(
        &self,
        request: Request<pb::CloseConsoleSessionRequest>,
    ) -> Result<Response<pb::CloseConsoleSessionResponse>, Status> {
        self.gate.close_session(Access::of(&request)?.token()).await?;
        Ok(Response::new(pb::CloseConsoleSessionResponse {}))
    }

    async fn get_caller(
        &self,
        request: Request<pb::GetCallerRequest>,
    ) -> Result<Response<pb::GetCallerResponse>, Status> {
        let caller = Access::of(&request)?.caller;
        let subject = caller.person().map(|person| person.subject.to_string()).unwrap_or_default();
        Ok(Response::new(pb::GetCallerResponse {
            subject,
            admin: self.is_admin(&caller),
            agent: self.gate.agent.clone(),
        }))
    }
}
