//! CheckTool, as far as the policy alone can answer it.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use super::{
    Error, Gate, Shown, events,
    handshake::{self, Guarded},
    renaming, wording,
};
use crate::{
    approval::{Hashes, Key, Payload},
    audit::{Event, Inputs},
    call::{Call, Json, Level, Mode, Person, Requester, limits},
    clock::Span,
    digest::{new_id, sha256, sha256_of_parts},
    policy::{Course, Decision, Denial, Freeze, Guard, Policy, Purpose, Question, Step},
    proto::{CallContext, EventKind, Reason, Verdict},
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
    pub warning: String,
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
                warning: String::new(),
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
        let warning = renaming::warning(&self.policy.load(), &call);
        Ok(Checked { warning, ..self.check_for(call, requester, waited).await? })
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
            let args = Json::parse_args(&call.args_json)?;
            Ok(gate.ask(&call, &args, &requester, |question| policy.explain(question, (reason, &rule, &message))))
        });
        Ok((answer, steps.await?))
    }

    /// With the time that was spent waiting for the store.
    async fn identify(&self, call: &Call, requester: Option<Requester>) -> (Identified, Duration) {
        let requester = match (requester, &call.approval_id) {
            _ if !self.store.knows_freezes() => Err(wording::store_unavailable()),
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
        self.batch.append(&decided.1).map_err(StoreError::from)?.await.map_err(StoreError::from)?;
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

    /// Puts the call to the policy, as of now.
    fn ask<T>(&self, call: &Call, args: &Json<'_>, requester: &Identified, ask: impl FnOnce(&Question<'_>) -> T) -> T {
        let time = self.store.clock().read();
        ask(&Question {
            agent: &self.agent,
            tool: &call.tool,
            args,
            declared: &call.declared,
            autonomy_cap: call.autonomy_cap,
            requester: requester.as_ref().map(Option::as_deref),
            resumes: call.approval_id.is_some(),
            freezes: &Freeze::in_force(&self.store.freezes(), time.steady),
            now: time.now,
        })
    }

    fn examine(&self, policy: &Policy, call: Call, requester: &Identified) -> Result<Examined, Error> {
        let args = Json::parse_args(&call.args_json)?;
        let ruling = self.ask(&call, &args, requester, |question| policy.decide(question));
        let canonical = args.canonical();
        drop(args);
        let justification = call.context.as_ref().map_or("", |context| &context.justification);
        let secrets =
            policy.redactor.secrets(&canonical, call.preview.as_ref(), &[justification, &call.declared.reason]);
        let masked = policy.redactor.args(&canonical, &secrets);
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
            args_hash: if masked.is_some() { String::new() } else { sha256(&canonical) },
            preview: call.preview.as_ref().map(|preview| policy.redactor.preview(preview, &secrets)),
            context: call
                .context
                .as_ref()
                .map(|c| CallContext { justification: redact(&c.justification), ..c.clone() }),
            inputs: Inputs {
                requester_groups: person.map(|person| person.groups.clone()).unwrap_or_default(),
                declared_level: call.declared.level,
                declared_role: call.declared.role,
                declared_advisory: policy.is_advisory(&call.tool, &call.declared),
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
                return self
                    .guard(policy, call, guard, (canonical, masked), secrets.any(), event)
                    .map(Examined::Guarded);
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
        came_with_secret: bool,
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
        // The approver sees the call itself whole. What the agent says about it is kept only as the event has it.
        let payload = Payload {
            args_json,
            masked_args_json: masked.unwrap_or_default(),
            reason_declared: guard.reason.is_empty() && !call.declared.reason.is_empty(),
            reason: if guard.reason.is_empty() { event.message.clone() } else { guard.reason.clone() },
            preview: call.preview,
            context: event.context.clone(),
            resume_state: call.resume_state,
            abridged: false,
            secret_keys: if holds_secret { policy.redactor.keys().to_vec() } else { Vec::new() },
        };
        limits::APPROVAL.check("this call's approval, which holds its arguments twice,", payload.wire_size(&key))?;

        limits::APPROVAL.check("this call, once redacted,", event.bulk())?;
        Ok(Box::new(Guarded {
            guard,
            key,
            payload,
            holds_secret,
            came_with_secret,
            approval_id: call.approval_id,
            mode: call.mode,
            terms: policy.approvals,
            signing_key: self.signing_key.load_full(),
            roles: self.roles.clone(),
            raise_budget: self.raise_budget.clone(),
            room: OnceLock::new(),
            event,
        }))
    }
}
