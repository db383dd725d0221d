//! CheckTool, as far as the policy alone can answer it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Error, Gate, Shown, events,
    handshake::{self, Guarded},
    wording,
};
use crate::{
    approval::{Hashes, Key, Payload},
    audit::{Event, Inputs},
    call::{Call, Json, Level, Mode, Person, Requester, limits},
    clock::Span,
    digest::{new_id, sha256, sha256_of_parts},
    policy::{Course, Decision, Denial, Freeze, Guard, Policy, Purpose, Question, Step},
    proto::{CallContext, EventKind, Preview, Reason, Verdict},
    store::StoreError,
};

/// The answer to a check.
pub struct Checked {
    pub verdict: Verdict,
    pub reason: Reason,
    pub message: String,
    pub rule: String,
    pub decision_id: String,
    pub level: Option<Level>,
    pub policy_version: String,
    pub approval: Option<Box<Shown>>,
    pub grant: String,
    pub retry_after: Option<Span>,
}

/// Who the call is for, if anyone; or why that could not be established.
type Identified = Result<Option<Arc<Person>>, Denial>;

/// What the policy made of a call.
enum Examined {
    /// The answer, and the event that must be recorded before it is given.
    Decided(Box<(Checked, Event)>),
    Guarded(Box<Guarded>),
}

impl Checked {
    /// Completes a check's event with its verdict, and makes the answer that says the same.
    pub(super) fn conclude(mut event: Event, verdict: Verdict, reason: Reason, message: String) -> (Self, Event) {
        (event.verdict, event.reason) = (verdict, reason);
        event.message = if verdict == Verdict::Deny { message.clone() } else { String::new() };
        if verdict != Verdict::Allow || reason == Reason::ReadOnly {
            events::shorten(&mut event);
        }
        let (rule, decision_id, policy_version) =
            (event.rule.clone(), event.decision_id.clone(), event.policy_version.clone());
        (
            Self {
                verdict,
                reason,
                message,
                rule,
                decision_id,
                level: event.level,
                policy_version,
                approval: None,
                grant: String::new(),
                retry_after: None,
            },
            event,
        )
    }

    pub(super) fn deny(event: Event, denial: Denial) -> (Self, Event) {
        let message = wording::denied(&event.tool, &denial.why);
        Self::conclude(Event { rule: denial.rule, ..event }, Verdict::Deny, denial.reason, message)
    }
}

impl Gate {
    /// What a plain read never waits for is boxed throughout, so that its future stays small.
    pub async fn check(self: &Arc<Self>, call: Call, requester: Option<Requester>) -> Result<Checked, Error> {
        let (requester, waited) = self.identify(&call, requester).await;
        self.check_for(call, requester, waited).await
    }

    /// Checks in `Mode::Explain`, and says what each step made of the call.
    pub async fn explain(
        self: &Arc<Self>,
        call: Call,
        requester: Option<Requester>,
    ) -> Result<(Checked, Vec<Step>), Error> {
        let (requester, waited) = self.identify(&call, requester).await;
        let answer = self.check_for(Call { mode: Mode::Explain, ..call.clone() }, requester.clone(), waited).await?;
        let (reason, rule, message) = (answer.reason, answer.rule.clone(), answer.message.clone());
        let steps = self.where_it_fits(call.args_json.len(), true, move |gate, policy| {
            let (args, freezes) = (Json::parse_args(&call.args_json)?, gate.store.freezes());
            Ok(policy.explain(&gate.question(&call, &args, &requester, &freezes), (reason, &rule, &message)))
        });
        Ok((answer, steps.await?))
    }

    /// With the time that was spent waiting for the store.
    async fn identify(&self, call: &Call, requester: Option<Requester>) -> (Identified, Duration) {
        let requester = match (requester, &call.approval_id) {
            _ if !self.store.has_been_current() => Err(wording::store_unavailable()),
            (Some(Requester::Named(person)), _) => Ok(Some(Arc::new(person))),
            (Some(Requester::Token(token)), _) => {
                let verified =
                    Box::pin(self.verifier.verify(&self.policy.load_full(), &token, Purpose::Requester)).await;
                verified.map(Some).map_err(|cause| Denial::new(Reason::InvalidToken, cause))
            }
            (None, Some(id)) => {
                let (began, requester) = (Instant::now(), Box::pin(self.requester_of(id.clone())).await);
                return (requester.map(Arc::new).map(Some), began.elapsed());
            }
            (None, None) => Ok(None),
        };
        (requester, Duration::ZERO)
    }

    async fn check_for(
        self: &Arc<Self>,
        call: Call,
        requester: Identified,
        mut waited: Duration,
    ) -> Result<Checked, Error> {
        // A freeze in memory may have been thawed on another replica, and a write has the authority's word.
        let again = (!self.store.freezes().is_empty()).then(|| Box::new((call.clone(), requester.clone())));
        let mut examined = self.examine_where_it_fits(call, requester).await?;
        if let (Examined::Decided(decided), Some(again)) = (&examined, again)
            && decided.0.reason == Reason::Frozen
            && decided.0.level > Some(Level::Read)
            && self.store.fault().is_none()
        {
            let began = Instant::now();
            Box::pin(self.store.transact_after(waited, |_| Ok(()))).await.ok();
            waited += began.elapsed();
            examined = self.examine_where_it_fits(again.0, again.1).await?;
        }
        let decided = match examined {
            Examined::Decided(decided) => decided,
            Examined::Guarded(guarded) => {
                let guarded = Arc::<Guarded>::from(guarded);
                let shared = guarded.clone();
                match Box::pin(self.store.transact_after(waited, move |txn| handshake::settle(txn, &shared))).await {
                    Ok(answer) => return Ok(answer),
                    // The commit may have landed all the same, with an event under the first id.
                    Err(_) => Box::new(Checked::deny(
                        Event { decision_id: new_id("dc"), ..guarded.event.clone() },
                        wording::store_unavailable(),
                    )),
                }
            }
        };
        self.checks.append(&self.journal, &decided.1).map_err(StoreError::from)?.await.map_err(StoreError::from)?;
        Ok(decided.0)
    }

    async fn requester_of(&self, id: String) -> Result<Person, Denial> {
        let found =
            self.store.transact(move |txn| txn.approval(&id)).await.map_err(|_| wording::store_unavailable())?;
        let own = found.filter(|approval| approval.key.agent == self.agent);
        own.map(|approval| approval.requester()).ok_or_else(wording::approval_not_found)
    }

    async fn examine_where_it_fits(self: &Arc<Self>, call: Call, requester: Identified) -> Result<Examined, Error> {
        let preview = call.preview.as_ref().map_or(0, |preview| preview.before.len() + preview.after.len());
        let is_slow =
            self.policy.load().rules.may_be_slow(&call.tool, call.args_json.len()) || preview > limits::TEXT.0;
        self.where_it_fits(call.args_json.len(), is_slow, move |gate, policy| gate.examine(policy, call, &requester))
            .await
    }

    fn question<'a>(
        &'a self,
        call: &'a Call,
        args: &'a Json<'a>,
        requester: &'a Identified,
        freezes: &'a [Freeze],
    ) -> Question<'a> {
        Question {
            agent: &self.agent,
            tool: &call.tool,
            args,
            declared: &call.declared,
            autonomy_cap: call.autonomy_cap,
            requester: requester.as_ref().map(Option::as_deref),
            resumes: call.approval_id.is_some(),
            freezes,
            now: self.store.now(),
        }
    }

    fn examine(&self, policy: &Policy, call: Call, requester: &Identified) -> Result<Examined, Error> {
        let mut args = Json::parse_args(&call.args_json)?;
        let ruling = policy.decide(&self.question(&call, &args, requester, &self.store.freezes()));
        let canonical = args.canonical();
        let secrets = policy.redactor.mask(&mut args);
        let masked = secrets.any().then(|| args.canonical());
        drop(args);
        let redact = |text: &str| policy.redactor.text(text, &secrets);
        let person = requester.as_ref().ok().and_then(Option::as_deref);
        let mut event = Event {
            requester: person.map(|person| person.subject.to_string()).unwrap_or_default(),
            requester_verified: person.is_some_and(|person| person.verified),
            conversation: call.conversation.clone(),
            tool: call.tool.clone(),
            actor: call.actor.clone(),
            level: ruling.level,
            decision_id: new_id("dc"),
            approval_id: call.approval_id.clone().unwrap_or_default(),
            policy_version: policy.version.clone(),
            args_hash: if secrets.any() { String::new() } else { sha256(&canonical) },
            preview: call.preview.as_ref().map(|p| Preview { before: redact(&p.before), after: redact(&p.after) }),
            context: call
                .context
                .as_ref()
                .map(|c| CallContext { justification: redact(&c.justification), ..c.clone() }),
            inputs: Inputs {
                requester_groups: person.map(|person| person.groups.clone()).unwrap_or_default(),
                declared_level: call.declared.level,
                declared_role: call.declared.role,
                declared_advisory: call.declared.advisory,
                autonomy_cap: call.autonomy_cap,
                named_approval: call.approval_id.is_some(),
                mode: call.mode,
            },
            ..self.event(EventKind::Checked)
        };
        let decided = match ruling.decision {
            Decision::Guard(guard) => {
                event.quorum = Some(guard.quorum).filter(|_| !matches!(guard.course, Course::Unattended));
                event.args_json = masked.as_ref().unwrap_or(&canonical).clone();
                event.message = redact(if guard.reason.is_empty() { &call.declared.reason } else { &guard.reason });
                return self.guard(policy, call, guard, (canonical, masked), event).map(Examined::Guarded);
            }
            Decision::Deny(denial) => Checked::deny(Event { args_json: masked.unwrap_or(canonical), ..event }, denial),
            Decision::Read => {
                event.args_json = masked.unwrap_or(canonical);
                let verdict = if call.mode == Mode::Run { Verdict::Allow } else { Verdict::WouldAllow };
                Checked::conclude(event, verdict, Reason::ReadOnly, wording::READ_ONLY.into())
            }
        };
        Ok(Examined::Decided(Box::new(decided)))
    }

    fn guard(
        &self,
        policy: &Policy,
        call: Call,
        guard: Box<Guard>,
        (args_json, masked): (String, Option<String>),
        event: Event,
    ) -> Result<Box<Guarded>, Error> {
        let holds_secret = masked.is_some() || event.preview != call.preview;
        let preview = call.preview.as_ref().map_or(["", ""], |preview| [&preview.before, &preview.after]);
        let key = Key {
            agent: self.agent.clone(),
            requester: guard.requester.subject.clone(),
            conversation: call.conversation,
            tool: call.tool,
            level: guard.level,
            hashes: Some(Hashes { args: sha256(&args_json), preview: sha256_of_parts(preview) }),
            quorum: guard.quorum,
            proposal: matches!(guard.course, Course::Proposal(_)),
        };
        let declared_reason = call.declared.reason;
        let payload = Payload {
            args_json,
            masked_args_json: masked.unwrap_or_default(),
            reason_declared: guard.reason.is_empty() && !declared_reason.is_empty(),
            reason: if guard.reason.is_empty() { declared_reason } else { guard.reason.clone() },
            preview: call.preview,
            context: call.context,
            resume_state: call.resume_state,
            abridged: false,
        };
        limits::APPROVAL.check("this call's approval, which holds its arguments twice,", payload.wire_size(&key))?;

        limits::APPROVAL.check("this call, once redacted,", event.bulk())?;
        let (approval_id, mode, terms) = (call.approval_id, call.mode, policy.approvals);
        let signing_key = self.signing_key.load_full();
        Ok(Box::new(Guarded { guard, key, payload, holds_secret, approval_id, mode, terms, signing_key, event }))
    }
}
