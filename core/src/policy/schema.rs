//! The policy file's JSON Schema, for editors.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

use super::file::File;

/// The schema uses draft 7, which editors support best.
pub fn schema() -> Value {
    let mut schema = SchemaSettings::draft07()
        .with_transform(RecursiveTransform(refuse_null))
        .into_generator()
        .into_root_schema_for::<File>();
    schema.insert("title".into(), "Sayso policy".into());
    schema.to_value()
}

/// A key may be left out, but not left empty. Defaults are in the descriptions, as the file spells them.
fn refuse_null(schema: &mut Schema) {
    schema.remove("default");
    for key in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| choice != "null" && choice["type"] != "null");
        }
    }
}
