//! The scripted agent and its toy cluster. It runs a tool on ALLOW and on nothing else, as any agent must.

use anyhow::Result;
use serde_json::json;

use super::narrator::Narrator;
use crate::{
    cli::{
        check::headline,
        connection::Client,
        display::{FAINT, paint},
    },
    proto::{
        CallContext, CheckToolRequest, CheckToolResponse, Preview, ReportResultRequest, Verdict,
        check_tool_request::Requester,
    },
};

pub const CONVERSATION: &str = "incident-42";
const BROKEN_IMAGE: &str = "web:1.5";
const GOOD_IMAGE: &str = "web:1.4";

pub fn subject(person: &str) -> String {
    format!("{person}@example.com")
}

pub struct Cluster {
    pub image: &'static str,
    pub patches: u32,
}

pub struct Agent {
    pub cluster: Cluster,
    client: Client,
    narrator: Narrator,
    /// Each patch comes from a new session of the sub-agent.
    sessions: u32,
}

impl Agent {
    pub fn new(client: Client, narrator: Narrator) -> Self {
        Self { cluster: Cluster { image: BROKEN_IMAGE, patches: 0 }, client, narrator, sessions: 0 }
    }

    pub async fn get_deployment(&self, person: &str) -> Result<CheckToolResponse> {
        let request = request(person, "get_deployment", &json!({"name": "web"}));
        let response = self.check(request, "").await?;
        if response.verdict() == Verdict::Allow {
            let health = if self.cluster.image == BROKEN_IMAGE { "crashing" } else { "healthy" };
            self.narrator.say("cluster", &format!("web runs {} and is {health}", self.cluster.image))?;
        }
        Ok(response)
    }

    pub async fn patch_deployment(&mut self, person: &str) -> Result<CheckToolResponse> {
        self.sessions += 1;
        let context = CallContext {
            agent_path: vec!["devops".into(), "deployer".into()],
            session_id: format!("deployer-{}", self.sessions),
            ..Default::default()
        };
        // A replay sends what was sent before, so the preview is not read from the cluster again.
        let preview = Preview { before: format!("image: {BROKEN_IMAGE}"), after: format!("image: {GOOD_IMAGE}") };
        let request = request(person, "patch_deployment", &json!({"name": "web", "image": GOOD_IMAGE}));
        let request = CheckToolRequest { context: Some(context), preview: Some(preview), ..request };
        let response = self.check(request, &format!("sub-agent #{}", self.sessions)).await?;
        if response.verdict() == Verdict::Allow {
            self.cluster = Cluster { image: GOOD_IMAGE, patches: self.cluster.patches + 1 };
            let summary = format!("patched: web now runs {}", self.cluster.image);
            self.narrator.say("cluster", &summary)?;
            let result = ReportResultRequest { decision_id: response.decision_id.clone(), succeeded: true, summary };
            self.client.call(self.client.gate().report_result(result)).await?;
        }
        Ok(response)
    }

    async fn check(&self, request: CheckToolRequest, aside: &str) -> Result<CheckToolResponse> {
        let aside = if aside.is_empty() { String::new() } else { format!("  {}", paint(FAINT, aside)) };
        self.narrator.say("agent", &format!("{} {}{aside}", request.tool, request.args_json))?;
        let response = self.client.check(request).await?;
        self.narrator.answer(&response, &headline(response.verdict(), response.reason))?;
        Ok(response)
    }
}

fn request(person: &str, tool: &str, args: &serde_json::Value) -> CheckToolRequest {
    CheckToolRequest {
        tool: tool.into(),
        args_json: args.to_string(),
        requester: Some(Requester::Subject(subject(person))),
        conversation: CONVERSATION.into(),
        ..Default::default()
    }
}
