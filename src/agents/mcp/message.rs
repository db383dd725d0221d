//! Classifies a client's message, and refuses any that a server's parser could read differently.

use std::{collections::HashSet, fmt};

use sayso_core::call::LoneSurrogate;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json, value::RawValue};

/// The key of `_meta` under which a request of a stateless revision of MCP names that revision.
pub const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

const OWN_ERROR_PREFIX: &str = "Sayso: ";

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
pub const INTERNAL_ERROR: i32 = -32603;

#[derive(Debug)]
pub enum Message {
    Call(ToolCall),
    /// A cancellation of the request with this id.
    Cancellation(Value),
    /// A request with this id, whose answer the proxy reads too.
    Query(Value, Query),
    Other,
}

#[derive(Debug)]
pub enum Query {
    Tools,
    /// Its answer describes one task, or lists several.
    TaskStatus,
    /// Its answer is the result of the task with this id.
    TaskResult(String),
}

#[derive(Debug)]
pub struct ToolCall {
    pub id: Value,
    pub name: String,
    /// The arguments' JSON, exactly as the client wrote it.
    pub arguments: String,
    pub meta: Value,
    /// The client expects a task in place of a result, as the 2025 revision lets it.
    pub wants_task: bool,
}

/// A JSON-RPC error that the proxy itself sends.
#[derive(Debug)]
pub struct ErrorResponse {
    /// This is null if the request has no id, or its id cannot be read.
    pub id: Value,
    pub code: i32,
    pub why: String,
}

impl ErrorResponse {
    pub fn line(&self) -> String {
        json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": self.code, "message": format!("{OWN_ERROR_PREFIX}{}", self.why)}}).to_string()
    }

    /// Whether a message's `error` came from the proxy, rather than the server.
    pub fn is_own(error: &Value) -> bool {
        error["message"].as_str().is_some_and(|message| message.starts_with(OWN_ERROR_PREFIX))
    }
}

impl ToolCall {
    pub fn is_stateless(&self) -> bool {
        self.meta.get(VERSION_KEY).is_some()
    }

    /// Returns a tool result that is marked as an error. Unlike a JSON-RPC error, the model gets to read it.
    /// A client that expects a task would discard such a result as malformed, so it gets the JSON-RPC error.
    pub fn refusal(&self, text: &str) -> String {
        if self.wants_task && !self.is_stateless() {
            return ErrorResponse { id: self.id.clone(), code: INTERNAL_ERROR, why: text.into() }.line();
        }
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
        if self.is_stateless() {
            result["resultType"] = "complete".into();
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result}).to_string()
    }
}

/// An object's members, including those whose key is repeated.
struct Members<'a>(Vec<(String, &'a RawValue)>);

/// Keeps what it has read even where the object breaks off.
struct MemberCollector<'a, 'b>(&'b mut Vec<(String, &'a RawValue)>);

impl<'a> de::Visitor<'a> for MemberCollector<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(())
    }
}

impl<'a> Members<'a> {
    /// The members, and whether the text was one whole object.
    fn read(text: &'a [u8]) -> (Self, serde_json::Result<()>) {
        let mut members = Vec::new();
        let mut json = serde_json::Deserializer::from_slice(text);
        let outcome = json.deserialize_map(MemberCollector(&mut members)).and_then(|()| json.end());
        (Self(members), outcome)
    }

    fn of(value: Option<&'a RawValue>) -> Option<Self> {
        let (members, outcome) = Self::read(value?.get().as_bytes());
        outcome.ok().map(|()| members)
    }

    fn raw(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
    }

    fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?.get()).ok()
    }

    fn id(&self) -> Value {
        self.get("id").filter(|id: &Value| id.is_string() || id.is_number()).unwrap_or_default()
    }

    /// Parsers differ over which of two such keys counts, and over whether case matters.
    fn reject_ambiguous_keys(&self, known: &[&str]) -> Result<(), String> {
        let mut seen = HashSet::new();
        for (key, _) in &self.0 {
            let folded = fold_case(key);
            let passes_for_known =
                !known.contains(&key.as_str()) && known.contains(&folded.replace(['_', '-'], "").as_str());
            if passes_for_known || !seen.insert(folded) {
                return Err(format!(
                    "the key {:?} is repeated, or is another spelling of one that matters",
                    format!("{key:.64}")
                ));
            }
        }
        Ok(())
    }
}

/// Returns what the most lenient parser would make of a word. It goes through upper case, since Go takes `ſ` for `s`.
pub fn fold_case(word: &str) -> String {
    word.split('\0').next().unwrap_or(word).trim().to_uppercase().to_lowercase()
}

/// The id at the start of a message that cannot be read whole, if it is there.
pub fn id_of(start: &[u8]) -> Value {
    Members::read(start).0.id()
}

pub fn inspect(line: &str) -> Result<Message, ErrorResponse> {
    classify(line).map_err(|refusal| match LoneSurrogate::find(line) {
        // A lone surrogate makes a key or a name unreadable, so the error would otherwise blame something else.
        Some(lone) => ErrorResponse { why: format!("the message holds {lone}"), ..refusal },
        None => refusal,
    })
}

fn classify(line: &str) -> Result<Message, ErrorResponse> {
    let (members, outcome) = Members::read(line.as_bytes());
    let id = members.id();
    let refuse = |code, why: &str| ErrorResponse { id: id.clone(), code, why: why.into() };
    match outcome {
        Err(_) if line.trim_start().starts_with('[') => {
            return Err(refuse(INVALID_REQUEST, "MCP has no batches; send each message alone"));
        }
        Err(error) if error.is_data() => return Err(refuse(INVALID_REQUEST, "a message must be a JSON object")),
        Err(_) => return Err(refuse(PARSE_ERROR, "the message is not valid JSON")),
        Ok(()) => {
            members.reject_ambiguous_keys(&["id", "method", "params"]).map_err(|why| refuse(INVALID_REQUEST, &why))?
        }
    }
    let Some(method) = members.raw("method") else { return Ok(Message::Other) };
    let method: String =
        serde_json::from_str(method.get()).map_err(|_| refuse(INVALID_REQUEST, "`method` must be a string"))?;
    let params = || Members::of(members.raw("params"));
    match method.as_str() {
        "tools/call" if id.is_null() => {
            Err(refuse(INVALID_REQUEST, "a tools/call needs an id, which is a string or a number"))
        }
        "tools/call" => tool_call(id.clone(), params()).map(Message::Call).map_err(|why| refuse(INVALID_PARAMS, &why)),
        "tools/list" => Ok(Message::Query(id, Query::Tools)),
        "tasks/get" | "tasks/cancel" | "tasks/list" => Ok(Message::Query(id, Query::TaskStatus)),
        "tasks/result" if let Some(task_id) = params().and_then(|params| params.get("taskId")) => {
            Ok(Message::Query(id, Query::TaskResult(task_id)))
        }
        "notifications/cancelled" => {
            Ok(params().and_then(|params| params.get("requestId")).map_or(Message::Other, Message::Cancellation))
        }
        other if fold_case(other) == "tools/call" => Err(refuse(INVALID_REQUEST, "the method is spelt `tools/call`")),
        _ => Ok(Message::Other),
    }
}

fn tool_call(id: Value, params: Option<Members<'_>>) -> Result<ToolCall, String> {
    let params = params.ok_or("`params` must be an object")?;
    params.reject_ambiguous_keys(&["name", "arguments"])?;
    let arguments = params.raw("arguments").filter(|arguments| arguments.get() != "null");
    if arguments.is_some() {
        Members::of(arguments).ok_or("`arguments` must be an object")?.reject_ambiguous_keys(&[])?;
    }
    Ok(ToolCall {
        id,
        name: params.get("name").ok_or("`name` must be a string")?,
        arguments: arguments.map_or("{}", RawValue::get).to_owned(),
        meta: value(params.raw("_meta")),
        wants_task: value(params.raw("task")).is_object(),
    })
}

/// The fields of a message that are needed to route it.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    /// This tells a message from a line of a server's JSON log, which can have any of the other keys.
    pub jsonrpc: Option<String>,
    #[serde(default)]
    pub id: Value,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        serde_json::from_str(line).ok().filter(|_| line.trim_start().starts_with('{'))
    }

    pub fn answers(&self, id: &Value) -> bool {
        self.method.is_none() && self.id == *id
    }
}

/// Parses a value and replaces lone surrogates, so that text cut inside an emoji does not make it all unreadable.
pub fn value(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(&LoneSurrogate::replace_all(raw.get())).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests;
