//! Who answers, and which calls their vote can help.

use anyhow::{Context, Result, ensure};
use sayso_core::call::Subject;

use crate::{
    cli::connection::{Client, Connection, Credential},
    proto::{Approval, GetCallerRequest},
    system::secret_file::read_token,
};

pub struct Person {
    pub subject: String,
    /// They may hold a role or be in a group without the policy naming them, so `may_answer` may lack them.
    may_be_unnamed: bool,
}

impl Person {
    pub async fn identify(client: &Client, connection: &Connection, subject: Option<&str>) -> Result<Self> {
        let named = subject.map(|name| Subject::new(name).context("--subject is empty")).transpose()?;
        let token_file = connection.options(Credential::Approver)?.token_file.filter(|_| connection.has_token_file());
        let is_jwt = token_file
            .is_some_and(|path| read_token(&path).is_ok_and(|token| jsonwebtoken::decode_header(token).is_ok()));
        if let Some(named) = named {
            return Ok(Self { subject: named.to_string(), may_be_unnamed: is_jwt });
        }
        let caller = match client.call(client.console().get_caller(GetCallerRequest {})).await {
            Err(failure) if failure.code == tonic::Code::PermissionDenied => Default::default(),
            caller => caller?,
        };
        ensure!(!caller.subject.is_empty(), "this token is not a person's own: say who answers with --subject");
        // Whoever is no admin is sent only the calls that they raised or may approve.
        Ok(Self { subject: caller.subject, may_be_unnamed: is_jwt || !caller.admin })
    }

    /// Whether their vote would bring a pending call nearer to its quorum.
    pub fn can_help(&self, approval: &Approval) -> bool {
        let has_voted = approval.votes.iter().any(|vote| vote.subject == self.subject);
        let awaits_others = approval.waiting_for.iter().any(|people| *people != approval.requester);
        approval.may_answer.contains(&self.subject)
            || (self.may_be_unnamed && awaits_others && !has_voted && approval.requester != self.subject)
    }
}
