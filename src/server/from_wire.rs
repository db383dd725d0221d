//! Requests become the crate's own types here, or INVALID_ARGUMENT. Every field is named, so that
//! a new one cannot be overlooked.

use std::{collections::HashSet, sync::Arc};

use prost::Message;
use sayso_core::{
    call::{
        ArgsError, Call, CallContext, Declared, Json, Labels, Level, LoneSurrogate, Mode, Person, Requester, Subject,
        limits::{self, Limit},
    },
    content::{ContentArguments, ResolvedPaths},
    digest::new_id,
    policy::{Freeze, Owner},
    time::{Span, Time},
};
use tonic::{Code, Status};

use crate::{
    audit::{Filter, Query},
    gate::{Answer, ApprovalFilter, Change, Decision, MemoryFilter, Report, Revocation, Stand, Wanted},
    proto as pb,
    proto::{check_tool_request::Requester as WireRequester, record_approval_request::Answer as WireAnswer},
    system::clock,
};

fn check_size(limit: Limit, field: &'static str, size: usize) -> Result<(), Status> {
    limit.check(field, size).map_err(|error| Status::invalid_argument(error.to_string()))
}

/// tonic reports a message that is too large or no protobuf under other codes, before any handler runs.
pub fn undecodable(status: &Status) -> Option<Status> {
    match (status.code(), status.message()) {
        (Code::OutOfRange | Code::ResourceExhausted, message) if message.contains("message length too large") => {
            let request = limits::REQUEST.1;
            let args = limits::ARGS.1;
            Some(Status::invalid_argument(format!(
                "the request is over the limit of {request} (for args_json, {args})"
            )))
        }
        (Code::Internal, message) => {
            let causes = ["failed to decode Protobuf", "Missing request message", "Unexpected EOF", "protocol error"];
            causes.iter().any(|cause| message.contains(cause)).then(|| Status::invalid_argument(message))
        }
        _ => None,
    }
}

fn within(limit: Limit, field: &'static str, text: String) -> Result<String, Status> {
    check_size(limit, field, text.len())?;
    Ok(text)
}

pub fn name(field: &'static str, text: String) -> Result<String, Status> {
    within(limits::NAME, field, text)
}

pub fn text(field: &'static str, text: String) -> Result<String, Status> {
    within(limits::TEXT, field, text)
}

pub fn required(field: &'static str, text: String) -> Result<String, Status> {
    if text.trim().is_empty() { Err(missing(field)) } else { name(field, text) }
}

pub fn missing(field: &str) -> Status {
    Status::invalid_argument(format!("{field} is required"))
}

fn names(limit: Limit, field: &'static str, list: Vec<String>) -> Result<Vec<String>, Status> {
    check_size(limit, field, list.len())?;
    list.into_iter().map(|entry| name(field, entry)).collect()
}

fn subject(field: &'static str, text: String) -> Result<Option<Subject>, Status> {
    Ok(Subject::new(&name(field, text)?))
}

fn known<T: TryFrom<i32>>(field: &str, value: i32) -> Result<T, Status> {
    T::try_from(value).map_err(|_| Status::invalid_argument(format!("{field} has the unknown value {value}")))
}

/// Converts a filter's list of enum values. Zero means unspecified, and is refused.
pub fn choices<T: TryFrom<i32>>(field: &'static str, values: &[i32]) -> Result<Vec<T>, Status> {
    check_size(limits::LIST, field, values.len())?;
    if values.contains(&0) {
        return Err(Status::invalid_argument(format!("{field} holds the unspecified value")));
    }
    values.iter().map(|value| known(field, *value)).collect()
}

fn time(field: &str, timestamp: prost_types::Timestamp) -> Result<Time, Status> {
    pb::time(timestamp).ok_or_else(|| Status::invalid_argument(format!("{field} is not a valid time")))
}

fn level(field: &str, value: i32) -> Result<Option<Level>, Status> {
    known(field, value).map(|level: pb::Level| level.into())
}

fn declared(metadata: pb::ToolMetadata) -> Result<Declared, Status> {
    let pb::ToolMetadata {
        level: declared_level,
        reason,
        required_role,
        advisory,
        overrides_read,
        original_name,
        content,
    } = metadata;
    let role = known::<pb::Role>("declared.required_role", required_role)?.into();
    Ok(Declared {
        level: level("declared.level", declared_level)?,
        reason: text("declared.reason", reason)?,
        role,
        advisory,
        overrides_read,
        original_name: name("declared.original_name", original_name)?,
        content: content.map(content_arguments).transpose()?.and_then(ContentArguments::if_any),
    })
}

fn content_arguments(content: pb::ContentArguments) -> Result<ContentArguments, Status> {
    check_size(limits::NAME, "declared.content", content.encoded_len())?;
    content.try_into().map_err(|problem| Status::invalid_argument(format!("declared.content: {problem}")))
}

fn resolved_paths(resolved: pb::ResolvedPaths) -> Result<Arc<ResolvedPaths>, Status> {
    check_size(limits::LIST, "resolved.paths", resolved.paths.len())?;
    check_size(limits::RESOLVED_PATHS, "resolved.paths", resolved.paths.iter().map(|one| one.path.len()).sum())?;
    resolved
        .try_into()
        .map(Arc::new)
        .map_err(|problem| Status::invalid_argument(format!("in resolved.paths, {problem}")))
}

fn labels(labels: Labels) -> Result<Labels, Status> {
    check_size(limits::LABELS, "labels", labels.len())?;
    check_size(limits::TEXT, "labels", labels.iter().map(|(name, value)| name.len() + value.len()).sum())?;
    let is_plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
    };
    if !labels.keys().all(is_plain) {
        return Err(Status::invalid_argument("a name in labels is not 1 to 64 letters, digits, `_`, `-`, `.` or `/`"));
    }
    Ok(labels)
}

fn arguments(args_json: String) -> Result<String, Status> {
    let args_json = within(limits::ARGS, "args_json", args_json)?;
    match LoneSurrogate::find(&args_json) {
        Some(lone) => Err(Status::invalid_argument(format!("args_json holds {lone}"))),
        None => Ok(args_json),
    }
}

fn context(context: pb::CallContext) -> Result<CallContext, Status> {
    Ok(CallContext {
        agent_path: names(limits::AGENT_PATH, "context.agent_path", context.agent_path)?,
        session_id: name("context.session_id", context.session_id)?,
        call_id: name("context.call_id", context.call_id)?,
        justification: text("context.justification", context.justification)?,
    })
}

pub fn check(request: pb::CheckToolRequest) -> Result<(Box<Call>, Option<Requester>), Status> {
    let pb::CheckToolRequest {
        tool,
        args_json,
        requester,
        conversation,
        declared: metadata,
        approval_id,
        mode,
        context: call_context,
        preview,
        resume_state,
        autonomy_cap,
        labels: given_labels,
        resolved,
    } = request;
    let preview_size = preview.as_ref().map_or(0, |pb::Preview { before, after }| before.len() + after.len());
    check_size(limits::PREVIEW, "preview", preview_size)?;
    check_size(limits::RESUME_STATE, "resume_state", resume_state.len())?;
    let call = Box::new(Call {
        tool: required("tool", tool)?,
        args_json: arguments(args_json)?,
        conversation: required("conversation", conversation)?,
        declared: metadata.map(|metadata| declared(*metadata)).transpose()?.unwrap_or_default(),
        approval_id: Some(name("approval_id", approval_id)?).filter(|id| !id.is_empty()),
        mode: match known("mode", mode)? {
            pb::Mode::Unspecified => Mode::Run,
            pb::Mode::Prepare => Mode::Prepare,
            pb::Mode::Explain => Mode::Explain,
        },
        context: call_context.map(context).transpose()?,
        preview: preview.filter(|_| preview_size > 0).map(Into::into),
        resume_state,
        labels: labels(given_labels)?,
        resolved: resolved.filter(|resolved| *resolved != Default::default()).map(resolved_paths).transpose()?,
        actor: String::new(),
        traceparent: String::new(),
        autonomy_cap: known::<pb::Autonomy>("autonomy_cap", autonomy_cap)?.into(),
    });
    let requester = match requester {
        None => None,
        Some(WireRequester::Subject(named)) => subject("subject", named)?.map(Person::named).map(Requester::Named),
        Some(WireRequester::Token(token)) => Some(Requester::Token(text("token", token)?)),
    };
    Ok((call, requester))
}

pub fn explain(request: pb::ExplainCheckRequest) -> Result<(Box<Call>, Option<Requester>), Status> {
    let pb::ExplainCheckRequest { check: asked, groups, verified } = request;
    let (call, requester) = check(asked.ok_or_else(|| missing("check"))?)?;
    let requester = match requester {
        Some(Requester::Named(named)) if verified || !groups.is_empty() => person(named.subject.to_string(), groups)?
            .map(|person| Requester::Named(Person { verified: true, ..person })),
        other => other,
    };
    Ok((call, requester))
}

pub fn lease(lease: Option<prost_types::Duration>) -> Result<Span, Status> {
    let lease = lease.and_then(pb::span).filter(|lease| (Span::seconds(1)..=Span::hours(1)).contains(lease));
    lease.ok_or_else(|| Status::invalid_argument("lease is required, and is from a second to an hour"))
}

pub fn claim(request: pb::ClaimAnswersRequest) -> Result<Wanted, Status> {
    let pb::ClaimAnswersRequest { conversation_prefix, lease: asked, all_answered } = request;
    Ok(Wanted {
        conversation_prefix: name("conversation_prefix", conversation_prefix)?,
        lease: lease(asked)?,
        all_answered,
    })
}

/// Returns the grant, and then the tool with its arguments.
pub fn redeem(request: pb::RedeemGrantRequest) -> Result<(String, (String, String)), Status> {
    let pb::RedeemGrantRequest { grant, tool, args_json } = request;
    let call = (required("tool", tool)?, arguments(args_json)?);
    Ok((within(limits::GRANT, "grant", grant)?, call))
}

pub fn report(request: pb::ReportResultRequest) -> Result<Report, Status> {
    let pb::ReportResultRequest { decision_id, succeeded, summary } = request;
    Ok(Report { decision_id: required("decision_id", decision_id)?, succeeded, summary: text("summary", summary)? })
}

/// Returns the freeze, and how long it lasts.
pub fn freeze(request: pb::CreateFreezeRequest) -> Result<(Freeze, Option<Span>), Status> {
    let pb::CreateFreezeRequest { freeze, ttl } = request;
    let freeze = freeze.unwrap_or_default();
    if freeze.note.trim().is_empty() {
        return Err(missing("freeze.note"));
    }
    if freeze.expire_time.is_some() {
        return Err(Status::invalid_argument("freeze.expire_time is the sidecar's to set; send a ttl"));
    }
    let in_range = |ttl| {
        let span = pb::span(ttl).filter(|span| !span.is_zero() && span.num_days() <= 36_525);
        span.ok_or_else(|| Status::invalid_argument("ttl must be above zero and at most 100 years, or absent"))
    };
    Ok((proposed_freeze(freeze)?, ttl.map(in_range).transpose()?))
}

pub fn proposed_freeze(freeze: pb::Freeze) -> Result<Freeze, Status> {
    let pb::Freeze { id: _, author: _, expire_time: _, agent, requester, tool, from_level, note } = freeze;
    let given =
        |field, text| name(field, text).map(|text| Some(text.trim().to_owned()).filter(|text| !text.is_empty()));
    let tool = given("freeze.tool", tool)?.map(TryInto::try_into).transpose();
    Ok(Freeze {
        id: new_id("fz"),
        agent: given("freeze.agent", agent)?,
        requester: subject("freeze.requester", requester)?,
        tool: tool.map_err(|error| Status::invalid_argument(format!("freeze.tool: {error}")))?,
        from_level: level("freeze.from_level", from_level)?.unwrap_or(Level::Confirm),
        note: text("freeze.note", note)?,
        author: None,
        expire_time: None,
        thawed: false,
    })
}

pub fn person(named: String, groups: Vec<String>) -> Result<Option<Person>, Status> {
    let groups = names(limits::LIST, "groups", groups)?.iter().filter_map(|group| Subject::new(group)).collect();
    Ok(subject("subject", named)?.map(|subject| Person { groups, ..Person::named(subject) }))
}

pub enum AnswerOrChange {
    Answer(Answer),
    Change(Change),
}

/// Returns the person whom the request names, if it names one, and their answer.
pub fn record(request: pb::RecordApprovalRequest) -> Result<(Option<Person>, AnswerOrChange), Status> {
    let pb::RecordApprovalRequest { subject: named, answer, groups } = request;
    let person = person(named, groups)?;
    let answer = match answer.ok_or_else(|| missing("an answer (decisions, reply, reject_all or change)"))? {
        WireAnswer::Change(asked) => return Ok((person, AnswerOrChange::Change(change(asked)?))),
        WireAnswer::Decisions(pb::Decisions { items }) => Answer::Decisions(decisions(items)?),
        WireAnswer::Reply(pb::Reply { conversation, text: message, send_time, shown }) => {
            let send_time = time("reply.send_time", send_time.ok_or_else(|| missing("reply.send_time"))?)?;
            if send_time > clock::now() + Span::minutes(1) {
                return Err(Status::invalid_argument("reply.send_time is more than a minute ahead; check the clocks"));
            }
            Answer::Reply {
                conversation: required("reply.conversation", conversation)?,
                text: text("reply.text", message)?,
                send_time,
                shown: shown.map(|shown| names(limits::LIST, "reply.shown", shown.approval_ids)).transpose()?,
            }
        }
        WireAnswer::RejectAll(pb::RejectAll { conversation, agent_path, message }) => Answer::RejectAll {
            conversation: required("reject_all.conversation", conversation)?,
            agent_path: names(limits::AGENT_PATH, "reject_all.agent_path", agent_path)?,
            message: text("reject_all.message", message)?,
        },
    };
    Ok((person, AnswerOrChange::Answer(answer)))
}

fn change(pb::Change { approval_id, patch_json, message }: pb::Change) -> Result<Change, Status> {
    if patch_json.is_empty() {
        return Err(missing("change.patch_json"));
    }
    let patch_json = arguments(within(limits::CHANGED_ARGS, "change.patch_json", patch_json)?)?;
    let misnamed =
        |error: ArgsError| Status::invalid_argument(error.to_string().replace("args_json", "change.patch_json"));
    Json::parse_args(&patch_json).map_err(misnamed)?;
    Ok(Change {
        approval_id: required("change.approval_id", approval_id)?,
        patch_json,
        message: text("change.message", message)?,
    })
}

fn stand(approves: bool, stand_for: Option<prost_types::Duration>, calls: u32) -> Result<Option<Stand>, Status> {
    let Some(stand_for) = stand_for else {
        return if calls == 0 { Ok(None) } else { Err(missing("with stand_calls, stand_for")) };
    };
    match pb::span(stand_for).filter(|duration| !duration.is_zero()) {
        Some(duration) if approves => Ok(Some(Stand { duration, calls: Some(calls).filter(|calls| *calls > 0) })),
        _ => Err(Status::invalid_argument("stand_for must be above zero, and goes only with CHOICE_APPROVE")),
    }
}

/// Returns the person whom the request names, if it names one, and what they revoke.
pub fn revoke(request: pb::RevokeStandingApprovalsRequest) -> Result<(Option<Person>, Revocation), Status> {
    let pb::RevokeStandingApprovalsRequest { subject: named, groups, approval_ids, all } = request;
    let mut ids = names(limits::LIST, "approval_ids", approval_ids)?;
    ids.sort();
    ids.dedup();
    let revocation = match (ids.is_empty(), all) {
        (false, None) => Revocation::Ids(ids),
        (true, all @ Some(_)) => Revocation::All(approval_filter(all)?),
        _ => return Err(Status::invalid_argument("send either `approval_ids` or `all`")),
    };
    Ok((person(named, groups)?, revocation))
}

fn decisions(items: Vec<pb::Decision>) -> Result<Vec<Decision>, Status> {
    check_size(limits::LIST, "decisions.items", items.len())?;
    if items.is_empty() {
        return Err(missing("at least one of decisions.items"));
    }
    if items.iter().map(|item| &item.approval_id).collect::<HashSet<_>>().len() < items.len() {
        return Err(Status::invalid_argument("decisions.items names an approval twice; each may appear once"));
    }
    let decision = |pb::Decision { approval_id, choice, message, stand_for, stand_calls }| {
        let approves = match known("choice", choice)? {
            pb::Choice::Unspecified => return Err(missing("choice")),
            choice => choice == pb::Choice::Approve,
        };
        Ok(Decision {
            approval_id: required("approval_id", approval_id)?,
            approves,
            message: text("message", message)?,
            stand: stand(approves, stand_for, stand_calls)?,
        })
    };
    items.into_iter().map(decision).collect()
}

pub fn approval_filter(filter: Option<pb::ApprovalFilter>) -> Result<ApprovalFilter, Status> {
    let pb::ApprovalFilter { approval_id, conversation, requester, agent, conversation_prefix } =
        filter.unwrap_or_default();
    Ok(ApprovalFilter {
        approval_id: name("filter.approval_id", approval_id)?,
        conversation: name("filter.conversation", conversation)?,
        conversation_prefix: name("filter.conversation_prefix", conversation_prefix)?,
        requester: subject("filter.requester", requester)?,
        agent: name("filter.agent", agent)?,
    })
}

pub fn page_limit(page_size: u32) -> usize {
    const USUAL: usize = 100;
    if page_size == 0 { USUAL } else { limits::LIST.0.min(page_size as usize) }
}

pub fn memory_filter(named: String, conversation: String, requester: String) -> Result<MemoryFilter, Status> {
    let requester = subject("requester", requester)?.map(|subject| subject.to_string()).unwrap_or_default();
    let owner = Owner { conversation: name("conversation", conversation)?, requester };
    Ok(MemoryFilter { name: name("name", named)?, owner })
}

pub fn clear_mark(request: pb::ClearMarkRequest) -> Result<(MemoryFilter, Option<String>), Status> {
    let pb::ClearMarkRequest { name, conversation, requester, value } = request;
    check_size(limits::TEXT, "value", value.as_ref().map_or(0, String::len))?;
    Ok((memory_filter(required("name", name)?, conversation, requester)?, value))
}

pub fn audit(request: pb::StreamAuditRequest) -> Result<Query, Status> {
    let pb::StreamAuditRequest {
        after_cursor,
        follow,
        since,
        kinds,
        tool,
        requester,
        conversation,
        approval_id,
        agent,
        last,
        decision_id,
        until,
        actor,
        verdicts,
        reasons,
        search,
        approval_ids,
        replay: _,
    } = request;
    check_size(limits::LIST, "last", last as usize)?;
    if last > 0 && !after_cursor.is_empty() {
        return Err(Status::invalid_argument("send `last` or `after_cursor`, not both"));
    }
    let since = since.map(|since| time("since", since)).transpose()?;
    let until = until.map(|until| time("until", until)).transpose()?;
    if until.is_some() && follow {
        return Err(Status::invalid_argument("send `until` or `follow`, not both"));
    }
    if until.is_some() && until <= since {
        return Err(Status::invalid_argument("the period must end after it starts"));
    }
    if !approval_id.is_empty() && !approval_ids.is_empty() {
        return Err(Status::invalid_argument("send `approval_id` or `approval_ids`, not both"));
    }
    let mut approval_ids = names(limits::LIST, "approval_ids", approval_ids)?;
    approval_ids.extend(Some(name("approval_id", approval_id)?).filter(|id| !id.is_empty()));
    check_size(limits::LIST, "reasons", reasons.len())?;
    let reasons = reasons
        .into_iter()
        .map(|reason| known("reasons", reason).map(|reason: pb::Reason| reason.to_core().unwrap_or_default()));
    let search = Some(name("search", search)?).filter(|text| !text.is_empty());
    let search = search.as_deref().map(Filter::search_for).transpose();
    let filter = Filter {
        since,
        until,
        verdicts: choices("verdicts", &verdicts)?,
        reasons: reasons.collect::<Result<_, _>>()?,
        actor: subject("actor", actor)?.map(|actor| actor.to_string()).unwrap_or_default(),
        search: search.map_err(|_| Status::invalid_argument("search is too long"))?,
        kinds: choices("kinds", &kinds)?,
        tool: name("tool", tool)?,
        requester: subject("requester", requester)?.map(|requester| requester.to_string()).unwrap_or_default(),
        conversation: name("conversation", conversation)?,
        approval_ids,
        agent: name("agent", agent)?,
        decision_id: name("decision_id", decision_id)?,
        rights: None,
    };
    Ok(Query { filter, cursor: name("after_cursor", after_cursor)?, last: last as usize, follow })
}
