//! Works out a person's change to a held call. The page handles values only as text, since it would round numbers.

use std::borrow::Cow;

use axum::Json;
use sayso_core::call::{Json as Args, limits};
use serde::{Deserialize, Serialize};
use tonic::Status;

use super::{
    bridge::{ApiError, Caller, internal},
    inbox::Named,
};
use crate::{
    approvers::{
        arguments::readable,
        change::{Change, Edit, Setting},
        diff,
    },
    client::escape,
    proto::Preview,
};

/// One argument, to be edited. Only its label is escaped.
#[derive(Serialize)]
pub struct Argument {
    name: String,
    label: String,
    /// A string's text, or any other value's JSON.
    value: String,
    is_text: bool,
}

#[derive(Deserialize)]
pub struct Edited {
    #[serde(flatten)]
    held: Named,
    /// Each is an argument's name, and its new value as JSON.
    values: Vec<(String, String)>,
}

/// What a change comes to. The page sends the patch back once the person has seen the rest.
#[derive(Serialize)]
pub struct Previewed {
    patch_json: String,
    edits: Vec<(String, Vec<diff::Line>)>,
    arguments: String,
    has_lookalike: bool,
}

async fn held_args(caller: &Caller, held: Named) -> Result<String, Status> {
    let approval = held.get(caller).await?;
    if !approval.changeable {
        return Err(Status::failed_precondition("this call cannot be changed here"));
    }
    Ok(approval.args_json)
}

pub async fn arguments(caller: Caller, Json(held): Json<Named>) -> Result<Json<Vec<Argument>>, ApiError> {
    let args_json = held_args(&caller, held).await?;
    let Args::Object(members) = Args::parse_args(&args_json).map_err(internal)? else { return Ok(Json(Vec::new())) };
    let argument = |(name, value): &(Cow<'_, str>, Args<'_>)| Argument {
        name: name.to_string(),
        label: escape::word(name),
        value: if let Args::String(text) = value { text.to_string() } else { value.canonical() },
        is_text: matches!(value, Args::String(_)),
    };
    Ok(Json(members.iter().map(argument).collect()))
}

pub async fn preview(caller: Caller, Json(edited): Json<Edited>) -> Result<Json<Previewed>, ApiError> {
    let args_json = held_args(&caller, edited.held).await?;
    let previewed = tokio::task::spawn_blocking(move || Previewed::new(&args_json, &edited.values));
    Ok(Json(previewed.await.map_err(internal)?.map_err(Status::invalid_argument)?))
}

impl Previewed {
    fn new(args_json: &str, values: &[(String, String)]) -> Result<Self, String> {
        limits::LIST.check("the number of changed values", values.len()).map_err(|over| over.to_string())?;
        let setting = |(name, json): &(String, String)| {
            Setting::json(name, json)
                .ok_or_else(|| format!("the value of {} must be JSON, such as 3, true or \"text\"", escape::word(name)))
        };
        let settings = values.iter().map(setting).collect::<Result<Vec<_>, _>>()?;
        let change =
            Change::new(args_json, &settings).map_err(|error| escape::text(&error.to_string()).into_owned())?;
        limits::CHANGED_ARGS
            .check("the size of the changed arguments", change.args_json.len())
            .map_err(|over| over.to_string())?;
        Ok(Self {
            edits: change.edits.iter().map(|edit| (escape::word(&edit.name), old_and_new(edit))).collect(),
            arguments: readable(&change.args_json),
            has_lookalike: escape::has_lookalike(&change.args_json),
            patch_json: change.patch_json,
        })
    }
}

/// Text that stays text is compared line by line. Anything else is compared as JSON, so that a change of type shows.
fn old_and_new(Edit { old, new, .. }: &Edit) -> Vec<diff::Line> {
    let text = |json: &Option<String>| serde_json::from_str::<String>(json.as_ref()?).ok();
    let json = |json: &Option<String>| json.clone().unwrap_or("(not set)".into());
    let (before, after) = text(old).zip(text(new)).unwrap_or_else(|| (json(old), json(new)));
    diff::lines(&Preview { before, after })
}
