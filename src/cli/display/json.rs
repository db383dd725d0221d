//! `--json`: the API's responses as proto3 JSON, under the proto's own field names.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use prost_reflect::{DescriptorPool, DynamicMessage, SerializeOptions};

use super::escape;
use crate::proto;

static POOL: LazyLock<Option<DescriptorPool>> = LazyLock::new(|| DescriptorPool::decode(proto::DESCRIPTORS).ok());

pub trait Response: prost::Message {
    const NAME: &str;
}

macro_rules! responses {
    ($($name:ident),*) => {$(
        impl Response for proto::$name {
            const NAME: &str = concat!("sayso.v1.", stringify!($name));
        }
    )*};
}

responses!(
    CheckToolResponse,
    CreateFreezeResponse,
    DeleteFreezeResponse,
    GetApprovalResponse,
    GetStatusResponse,
    ListApprovalsResponse,
    ListFreezesResponse,
    RecordApprovalResponse,
    RedeemGrantResponse,
    ReportResultResponse,
    StreamAuditResponse,
    WatchApprovalsResponse
);

pub fn line<R: Response>(response: &R) -> Result<String> {
    let descriptor = POOL.as_ref().and_then(|pool| pool.get_message_by_name(R::NAME));
    let mut message = DynamicMessage::new(descriptor.with_context(|| format!("no descriptor for {}", R::NAME))?);
    message.transcode_from(response)?;
    let mut json = serde_json::Serializer::new(Vec::new());
    message.serialize_with_options(&mut json, &SerializeOptions::new().use_proto_field_name(true))?;
    Ok(escape::text(str::from_utf8(&json.into_inner())?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uses_the_protos_names_and_escapes() {
        let response = proto::CheckToolResponse {
            verdict: proto::Verdict::Deny.into(),
            decision_id: "a\u{202e}\x7f".into(),
            ..Default::default()
        };
        assert_eq!(line(&response).unwrap(), r#"{"verdict":"VERDICT_DENY","decision_id":"a\u202e\u007f"}"#);
    }
}
