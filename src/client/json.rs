//! The API's messages as proto3 JSON, under the proto's own field names.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, SerializeOptions};

use super::escape;
use crate::proto;

static POOL: LazyLock<Option<DescriptorPool>> = LazyLock::new(|| DescriptorPool::decode(proto::DESCRIPTORS).ok());

fn descriptor<M: Name>() -> Result<MessageDescriptor> {
    POOL.as_ref()
        .and_then(|pool| pool.get_message_by_name(&M::full_name()))
        .with_context(|| format!("no descriptor for {}", M::NAME))
}

pub fn line<M: Name>(message: &M) -> Result<String> {
    let mut dynamic = DynamicMessage::new(descriptor::<M>()?);
    dynamic.transcode_from(message)?;
    let mut json = serde_json::Serializer::new(Vec::new());
    dynamic.serialize_with_options(&mut json, &SerializeOptions::new().use_proto_field_name(true))?;
    Ok(escape::text(str::from_utf8(&json.into_inner())?).into_owned())
}

pub fn parse<M: Name + Default>(json: &[u8]) -> Result<M> {
    Ok(DynamicMessage::deserialize(descriptor::<M>()?, &mut serde_json::Deserializer::from_slice(json))?
        .transcode_to()?)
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
