//! Generates the gRPC code with protox, so that nobody needs `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

/// The API's enums that the journal also holds, as JSON.
const STORED_ENUMS: [&str; 2] = ["EventKind", "Verdict"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    println!("cargo::rerun-if-changed=src/approvers/console/assets");
    let descriptors = protox::compile(["sayso/v1/sayso.proto"], ["proto"])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;

    let serde = "#[derive(serde::Serialize, serde::Deserialize)]";
    let mut builder = tonic_prost_build::configure().codec_path("super::Codec").btree_map(".");
    // These are large, and tonic copies a message many times on its way in or out.
    builder = builder.boxed(".sayso.v1.CheckToolRequest.declared").boxed(".sayso.v1.CheckToolResponse.approval");
    for name in STORED_ENUMS {
        let attribute = format!(r#"{serde} #[serde(rename_all = "snake_case")]"#);
        builder = builder.enum_attribute(format!(".sayso.v1.{name}"), attribute);
    }
    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    Ok(builder.compile_fds_with_config(descriptors, messages)?)
}
