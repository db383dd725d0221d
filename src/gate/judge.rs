//! Puts a call to the policy, and writes the event of its check. This needs no transaction.

use std::sync::Arc;

use sayso_core::{
    call::{Call, CallContext, Json, Mode, Preview, limits},
    content::{Kind, PathUse},
    digest::{new_id, sha256},
    policy::{Decision, Freeze, Handling, Marks, Note, Policy, Question, Ruling},
    reason::Reason,
};

use super::{
    Error, Gate, events,
    guarded::Guarded,
    marks::{Loaded, MarkUse, Marked},
    masking,
    requester::Identified,
    wording,
};
use crate::{
    audit::{Event, Inputs},
    proto::{EventKind, Verdict},
};

/// A call with more resolved paths is judged off the runtime's threads, since rules loop over them.
const MOST_INLINE_PATHS: usize = 64;

/// What the policy made of a call.
pub enum Judged {
    /// A read or a denial, whose event only has to be recorded.
    Decided(Box<Event>),
    /// A read or a denial that looked at marks, or changes them.
    Marked(Box<Marked>),
    /// The answer depends on approvals or limits.
    Guarded(Box<Guarded>),
}

/// A call whose rules ask about marks, which have yet to be loaded for it.
struct NeedsMarks(Box<Call>, Identified);

impl Judged {
    pub fn event(&self) -> &Event {
        match self {
            Self::Decided(event) => event,
            Self::Marked(call) => &call.event,
            Self::Guarded(call) => &call.event,
        }
    }
}

impl Gate {
    /// Most calls' rules never ask about a mark, so marks are loaded only once they have.
    pub(super) async fn judge(
        self: &Arc<Self>,
        mut call: Box<Call>,
        mut requester: Identified,
    ) -> Result<Judged, Error> {
        let mut loaded = None;
        loop {
            (call, requester) = match self.judge_with(call, requester, loaded).await? {
                Ok(judged) => return Ok(judged),
                Err(NeedsMarks(call, requester)) => (call, requester),
            };
            loaded = Some(Box::new(Box::pin(self.load_marks(&call, &requester)).await));
        }
    }

    async fn judge_with(
        self: &Arc<Self>,
        call: Box<Call>,
        requester: Identified,
        loaded: Option<Box<Loaded>>,
    ) -> Result<Result<Judged, NeedsMarks>, Error> {
        let preview = call.preview.as_ref().map_or(0, Preview::size);
        let is_slow = self.policy.load().rules.may_be_slow(&call.tool, call.args_json.len())
            || preview > limits::TEXT.0
            || call.resolved.as_ref().is_some_and(|resolved| resolved.paths.len() > MOST_INLINE_PATHS);
        self.run_sized(call.args_json.len(), is_slow, move |gate, policy| {
            gate.judge_by(policy, call, requester, loaded)
        })
        .await
    }

    /// The paths that a call names, for its host to resolve.
    pub async fn paths(self: &Arc<Self>, call: Box<Call>) -> Result<Vec<PathUse>, Error> {
        let size = call.args_json.len();
        self.run_sized(size, size > limits::INLINE_ARGS, move |gate, policy| {
            let args = Json::parse_args(&call.args_json)?;
            Ok(gate.ask(&call, &args, (&Ok(None), &Marks::default()), |question| policy.paths(question)))
        })
        .await
    }

    /// Puts the call to the policy, as of now.
    pub(super) fn ask<T>(
        &self,
        call: &Call,
        args: &Json<'_>,
        (requester, marks): (&Identified, &Marks),
        ask: impl FnOnce(&Question<'_>) -> T,
    ) -> T {
        let time = self.store.clock().read();
        ask(&Question {
            agent: &self.agent,
            conversation: &call.conversation,
            tool: &call.tool,
            args,
            labels: &call.labels,
            resolved: call.resolved.as_deref(),
            agent_path: call.context.as_ref().map_or(&[], |context| &context.agent_path),
            declared: &call.declared,
            autonomy_cap: call.autonomy_cap,
            requester: requester.as_ref().map(Option::as_deref),
            resumes: call.approval_id.is_some(),
            freezes: &Freeze::in_force(&self.store.freezes(), time.steady),
            marks,
            now: time.now,
        })
    }

    fn judge_by(
        &self,
        policy: &Policy,
        call: Box<Call>,
        requester: Identified,
        loaded: Option<Box<Loaded>>,
    ) -> Result<Result<Judged, NeedsMarks>, Error> {
        let args = Json::parse_args(&call.args_json)?;
        let is_loaded = loaded.is_some();
        let Loaded { marks, slots } = loaded.map(|loaded| *loaded).unwrap_or_default();
        let ruling = self.ask(&call, &args, (&requester, &marks), |question| policy.decide(question));
        let lookups = marks.lookups();
        // Marks that were loaded under an earlier policy may lack some.
        let is_missing_any = || !is_loaded || slots != self.mark_slots(policy, &call, &requester);
        if !lookups.is_empty() && is_missing_any() {
            drop(args);
            return Ok(Err(NeedsMarks(call, requester)));
        }
        let canonical = args.canonical();
        let suspect = if policy.redactor.may_hold_secret(&args) { canonical.as_str() } else { "" };
        let leads_elsewhere = call.resolved.is_some() && matches!(ruling.decision, Decision::Guard(_)) && {
            let decide = |question: &Question<'_>| policy.decide(&Question { resolved: None, ..*question });
            goes_further(&ruling, &self.ask(&call, &args, (&requester, &marks), decide))
        };
        drop(args);
        let justification = call.context.as_ref().map_or("", |context| &context.justification);
        let mut secrets =
            policy.redactor.secrets(suspect, call.preview.as_ref(), &[justification, &call.declared.reason]);
        let labels = policy.redactor.labels(&call.labels, &mut secrets);
        let masked = policy.redactor.args(&canonical, &secrets);
        let redact = |text: &str| policy.redactor.text(text, &secrets);
        let of_masked = masked.as_deref().filter(|_| !ruling.content.effects.is_empty()).map(|masked| {
            // The resolved paths could quote the secret.
            let content = |question: &Question<'_>| policy.content(&Question { resolved: None, ..*question });
            Json::parse_args(masked)
                .map(|args| self.ask(&call, &args, (&requester, &marks), content))
                .unwrap_or_default()
        });
        let person = requester.as_ref().ok().and_then(Option::as_deref);
        let mut event = Event {
            requester: person.map(|person| person.subject.to_string()).unwrap_or_default(),
            requester_verified: person.is_some_and(|person| person.verified),
            conversation: call.conversation.clone(),
            tool: call.tool.clone(),
            actor: call.actor.clone(),
            traceparent: call.traceparent.clone(),
            level: ruling.level,
            decision_id: new_id("dc"),
            approval_id: call.approval_id.clone().unwrap_or_default(),
            policy_version: policy.version.clone(),
            effects: masking::effects(&ruling.content, of_masked.as_ref(), &policy.redactor, &secrets),
            labels,
            args_hash: if masked.is_some() { String::new() } else { sha256(&canonical) },
            preview: call.preview.as_ref().map(|preview| policy.redactor.preview(preview, &secrets)),
            context: call
                .context
                .as_ref()
                .map(|context| CallContext { justification: redact(&context.justification), ..context.clone() }),
            inputs: Inputs {
                requester_groups: person.map(|person| person.groups.clone()).unwrap_or_default(),
                declared_level: call.declared.level,
                declared_role: call.declared.role,
                declared_advisory: policy.is_advisory(&call.tool, &call.declared),
                declared_content: call.declared.content.clone(),
                autonomy_cap: call.autonomy_cap,
                named_approval: call.approval_id.is_some(),
                mode: call.mode,
                resolved: call.resolved.clone().filter(|_| masked.is_none()),
            },
            ..self.event(EventKind::Checked)
        };
        let shown = masking::Shown {
            args_json: masked.as_ref().unwrap_or(&canonical),
            is_masked: masked.is_some() || event.labels != call.labels,
            redact: &redact,
        };
        let mut marks = MarkUse { lookups, slots, ..MarkUse::default() };
        marks.request = (!marks.lookups.is_empty()).then(|| (call.clone(), requester.clone()));
        if !ruling.mark_changes.is_empty() {
            (marks.call, marks.changes) = shown.marking(&event, ruling.mark_changes);
        }
        let decided = match ruling.decision {
            Decision::Guard(guard) => {
                event.quorum =
                    (!matches!(guard.handling, Handling::Unattended)).then(|| Box::new(guard.quorum.clone()));
                event.may_stand = guard.may_stand;
                event.remember_rule = guard.offers.first().map(|offer| offer.scope.rule.clone()).unwrap_or_default();
                event.args_json = masked.as_ref().unwrap_or(&canonical).clone();
                event.message = redact(if guard.reason.is_empty() { &call.declared.reason } else { &guard.reason });
                event.mark_notes = shown.notes(ruling.notes, Note::for_people);
                let mut guarded =
                    self.guard(policy, *call, (guard, marks), (canonical, masked), secrets.any(), event)?;
                // Whoever changed a call into this one saw the effects of its text, and not where its links lead.
                guarded.preview_before.take_if(|_| leads_elsewhere);
                return Ok(Ok(Judged::Guarded(guarded)));
            }
            Decision::Deny(denial) => {
                let denial = wording::with_notes(denial, &shown.notes(ruling.notes, Note::for_model));
                events::denied(Event { args_json: masked.unwrap_or(canonical), ..event }, denial)
            }
            Decision::Read => {
                event.args_json = masked.unwrap_or(canonical);
                let verdict = if call.mode == Mode::Run { Verdict::Allow } else { Verdict::WouldAllow };
                events::concluded(event, verdict, Reason::ReadOnly)
            }
        };
        Ok(Ok(match marks.is_empty() {
            true => Judged::Decided(Box::new(decided)),
            false => Judged::Marked(Box::new(Marked { event: decided, marks, came_with_secret: secrets.any() })),
        }))
    }
}

/// Whether a call's resolved paths add a change, or a rule, to those of its text.
fn goes_further(resolved: &Ruling, as_written: &Ruling) -> bool {
    let is_new =
        |(effect, kind): (&String, &Kind)| *kind > Kind::Read && !as_written.content.effects.contains_key(effect);
    match (&resolved.decision, &as_written.decision) {
        (Decision::Guard(one), Decision::Guard(other)) if one.rule != other.rule => true,
        _ => resolved.content.effects.iter().any(is_new),
    }
}
