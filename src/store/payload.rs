//! The bulky part of an approval. It may hold secrets, so it never enters the journal.

use sayso_core::{approval::Key, call::Labels};

use crate::proto::{CallContext, CheckInputs, Preview};

/// Stored as protobuf: keep the tags.
#[derive(Clone, PartialEq, prost::Message)]
#[prost(skip_debug)]
pub struct Payload {
    #[prost(string, tag = "1")]
    pub args_json: String,
    /// Empty where the arguments hold no secret.
    #[prost(string, tag = "2")]
    pub masked_args_json: String,
    #[prost(string, tag = "3")]
    pub reason: String,
    #[prost(message, optional, tag = "4")]
    pub preview: Option<Preview>,
    #[prost(message, optional, tag = "5")]
    pub context: Option<CallContext>,
    #[prost(bytes = "vec", tag = "6")]
    pub resume_state: Vec<u8>,
    /// The secrets are gone, and with them the whole call.
    #[prost(bool, tag = "7")]
    pub abridged: bool,
    /// The reason is the request's, since the policy gives none.
    #[prost(bool, tag = "8")]
    pub reason_declared: bool,
    /// Where the call holds a secret, its policy's `audit.redact`, which another agent's sidecar would not know.
    #[prost(string, repeated, tag = "9")]
    pub secret_keys: Vec<String>,
    /// These two are redacted.
    #[prost(string, repeated, tag = "10")]
    pub effects: Vec<String>,
    #[prost(btree_map = "string, string", tag = "11")]
    pub labels: Labels,
    /// What else the policy saw of the call, so that a change to it can be judged.
    #[prost(message, optional, tag = "12")]
    pub inputs: Option<CheckInputs>,
    /// Redacted.
    #[prost(string, repeated, tag = "13")]
    pub mark_notes: Vec<String>,
}

impl Payload {
    /// What a closed approval keeps of a call that held a secret.
    pub fn without_secrets(self) -> Self {
        let args_json = if self.masked_args_json.is_empty() { self.args_json } else { self.masked_args_json.clone() };
        let context = self.context.map(|context| CallContext { justification: String::new(), ..context });
        Self { args_json, preview: None, context, abridged: true, ..self }
    }

    pub fn resume_prompt(&self, tool: &str) -> String {
        format!(
            "The call to the tool `{tool}` was approved. Call `{tool}` again now, once, with exactly these \
             arguments. If you change anything, it will need a new approval.\n\n{}",
            self.args_json
        )
    }

    /// No less than the size of this call's approval on the wire, without its votes.
    pub fn wire_size(&self, key: &Key) -> usize {
        const FIXED_FIELDS: usize = 600;
        let names = key.agent.len() + key.requester.as_str().len() + key.conversation.len() + 3 * key.tool.len();
        prost::Message::encoded_len(self) + self.args_json.len() + names + FIXED_FIELDS
    }
}
