//! The demo's scenes. Each compares the sidecar's real answer with the one that it is about.

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;

use super::{
    agent::{Agent, CONVERSATION, subject},
    narrator::Narrator,
    sidecar::Sidecar,
};
use crate::{
    approvers::diff,
    cli::{
        connection::{Client, Credential},
        display::{BAD, FAINT, GOOD, STRONG, WAITING, approval, escape, output, paint, words::word},
        lookup,
    },
    proto::{
        self, Approval, ApprovalState, CheckToolResponse, CreateConsoleLinkRequest, Outcome, Reason,
        RecordApprovalRequest, RecordApprovalResponse, Reply, Verdict, record_approval_request::Answer,
    },
};

struct Story {
    agent: Agent,
    /// Stands for a chat frontend, which passes on what people type.
    chat: Client,
    narrator: Narrator,
    /// The approval that Alice was last asked for.
    asked: String,
}

enum Ending {
    Approved,
    Rejected,
    Unanswered,
}

pub async fn tell(sidecar: &mut Sidecar, narrator: Narrator) -> Result<()> {
    let agent = Agent::new(sidecar.connect(Credential::Agent).await?, narrator);
    let mut story = Story { agent, chat: sidecar.connect(Credential::Approver).await?, narrator, asked: String::new() };
    narrator.line("A scripted DevOps agent asks a real Sayso sidecar before each tool call.")?;
    narrator.line("Alice and Bob are admins. Carol is a viewer.")?;

    story.until_held().await?;
    let ending = story.answer().await?;
    story.retry(&ending).await?;

    let patches = story.agent.cluster.patches;
    let expected = u32::from(matches!(ending, Ending::Approved));
    ensure!(patches == expected, "the cluster was patched {patches} times, not {expected}");
    drop(story);

    narrator.scene("All of it is on record").await?;
    narrator.say("$", "sayso audit verify --public-key keys.json")?;
    for line in sidecar.stop_and_verify(narrator.json).await?.lines() {
        if narrator.json { output::print(line)? } else { narrator.say("", &escape::text(line))? }
    }
    narrator.line(&format!("\nPatches run: {}.", paint(STRONG, patches)))?;
    narrator.line(
        "Next, `sayso setup claude-code` guards a coding agent, and `sayso init` starts a policy for your own tools.",
    )
}

impl Story {
    async fn until_held(&mut self) -> Result<()> {
        self.narrator.scene("A read just runs").await?;
        self.narrator.say("carol", "What is wrong with web?")?;
        expect(&self.agent.get_deployment("carol").await?, Verdict::Allow, Reason::ReadOnly)?;

        self.narrator.scene("A viewer cannot change anything").await?;
        self.narrator.say("carol", "Roll it back.")?;
        expect(&self.agent.patch_deployment("carol").await?, Verdict::Deny, Reason::RoleTooLow)?;

        self.narrator.scene("An admin's change is held, and only she can approve it").await?;
        self.narrator.say("alice", "Roll it back.")?;
        self.held().await?;
        self.narrator.say("bob", "approve")?;
        let response = self.reply("bob", "approve").await?;
        let refused = (response.outcome(), response.reason()) == (Outcome::Refused, Reason::NotRequester);
        ensure!(refused, "Bob's answer should have been refused, but the sidecar said: {}", response.message);
        Ok(())
    }

    /// Tries Alice's patch, and shows what she is asked.
    async fn held(&mut self) -> Result<Approval> {
        let response = self.agent.patch_deployment("alice").await?;
        expect(&response, Verdict::ApprovalRequired, Reason::AwaitingApproval)?;
        let approval = *response.approval.context("the held call has no approval")?;
        if approval.repeats_id.is_empty() {
            self.narrator.say("", &format!("This action {}:", escape::text(&approval.reason)))?;
            self.narrator.quote(&approval::diff(&diff::lines(
                approval.preview.as_ref().context("the approval has no preview")?,
            )))?;
        } else {
            self.narrator.say("", "This already ran, so it needs a new approval.")?;
        }
        self.asked.clone_from(&approval.id);
        Ok(approval)
    }

    async fn answer(&mut self) -> Result<Ending> {
        let interactive = self.narrator.interactive;
        if interactive {
            let yes = paint(GOOD, "approve");
            let no = paint(BAD, "no");
            self.narrator.line(&format!("\n  You are Alice. Type {yes} or {no}, or see what \"ok\" does."))?;
            let request = CreateConsoleLinkRequest { subject: subject("alice"), ..Default::default() };
            let link = self.chat.call(self.chat.console().create_console_link(request)).await?;
            self.narrator.line(&format!("  Or answer in the console: {}", link.url))?;
        }
        loop {
            let text = if interactive {
                let typed = tokio::select! {
                typed = self.narrator.ask("alice") => typed?,
                ending = self.answered_in_the_console() => { self.narrator.line("(answered in the console)")?; return ending; }
                };
                let Some(text) = typed else { return Ok(Ending::Unanswered) };
                text
            } else {
                self.narrator.say("alice", "approve")?;
                "approve".to_owned()
            };
            if text.is_empty() {
                continue;
            }
            let response = self.reply("alice", &text).await?;
            match (response.outcome(), response.approvals.first().map(Approval::state)) {
                (Outcome::Recorded, Some(ApprovalState::Approved)) => return Ok(Ending::Approved),
                (Outcome::Recorded, Some(ApprovalState::Rejected)) if interactive => return Ok(Ending::Rejected),
                (Outcome::NotADecision | Outcome::Refused, _) if interactive => self.ask_again_if_expired().await?,
                _ => bail!("Alice's answer should have counted, but the sidecar said: {}", response.message),
            }
        }
    }

    async fn answered_in_the_console(&self) -> Result<Ending> {
        self.chat.wait_for_answer(&self.asked).await?;
        match self.chat.approval(&self.asked).await?.map(|approval| approval.state()) {
            Some(ApprovalState::Approved) => Ok(Ending::Approved),
            Some(ApprovalState::Rejected) => Ok(Ending::Rejected),
            _ => std::future::pending().await,
        }
    }

    async fn ask_again_if_expired(&mut self) -> Result<()> {
        if lookup::list(&self.chat, Default::default(), &[]).await?.is_empty() {
            self.narrator.scene("The request expired, so the agent asks again").await?;
            self.held().await?;
        }
        Ok(())
    }

    async fn retry(&mut self, ending: &Ending) -> Result<()> {
        match ending {
            Ending::Approved => {
                self.narrator.scene("The retry runs, even from a new sub-agent").await?;
                expect(&self.agent.patch_deployment("alice").await?, Verdict::Allow, Reason::Approved)?;
                self.narrator.scene("A replay is held again").await?;
                ensure!(!self.held().await?.repeats_id.is_empty(), "the replay is not marked as a repeat");
            }
            Ending::Rejected => {
                self.narrator.scene("The retry is denied").await?;
                expect(&self.agent.patch_deployment("alice").await?, Verdict::Deny, Reason::ApprovalRejected)?;
            }
            Ending::Unanswered => {
                self.narrator.scene("With no answer, the retry is still held").await?;
                let response = self.agent.patch_deployment("alice").await?;
                expect(&response, Verdict::ApprovalRequired, Reason::AwaitingApproval)?;
            }
        }
        Ok(())
    }

    async fn reply(&self, person: &str, text: &str) -> Result<RecordApprovalResponse> {
        let send_time = Some(proto::timestamp(Utc::now()));
        let reply = Reply { conversation: CONVERSATION.into(), text: text.into(), send_time, shown: None };
        let request =
            RecordApprovalRequest { subject: subject(person), answer: Some(Answer::Reply(reply)), groups: Vec::new() };
        let response = self.chat.call(self.chat.approvals().record_approval(request)).await?;
        let summary = match (response.outcome(), response.approvals.first()) {
            (Outcome::Recorded, Some(changed)) => approval::state(changed),
            (Outcome::NotADecision, _) => {
                format!("{} {}", paint(WAITING, "not a decision"), paint(FAINT, "(a passing remark never approves)"))
            }
            _ => format!("{} ({})", paint(BAD, "refused"), word::<Reason>(response.reason)),
        };
        self.narrator.answer(&response, &summary)?;
        Ok(response)
    }
}

fn expect(response: &CheckToolResponse, verdict: Verdict, reason: Reason) -> Result<()> {
    let got = (response.verdict(), response.reason());
    let wanted = (verdict, reason);
    ensure!(got == wanted, "the demo expected {wanted:?}, but the sidecar answered {got:?}: {}", response.message);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_answer_fails_the_demo() {
        let response =
            CheckToolResponse { verdict: Verdict::Deny.into(), reason: Reason::Frozen.into(), ..Default::default() };
        assert!(expect(&response, Verdict::Deny, Reason::Frozen).is_ok());
        assert!(expect(&response, Verdict::Deny, Reason::RoleTooLow).is_err());
        assert!(expect(&response, Verdict::Allow, Reason::Frozen).is_err());
    }
}
