//! `sayso freeze`, `thaw` and `freezes`: the kill switch.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use tonic::Code;

use super::{
    Exit, Refusal,
    connection::{Client, Connection, Credential},
    display::{
        self, BAD, Fields, GOOD, escape, json, output, paint,
        words::{parser, word},
    },
};
use crate::proto::{self, CreateFreezeRequest, DeleteFreezeRequest, Level, ListFreezesRequest, ListFreezesResponse};

#[derive(clap::Args)]
pub struct Freeze {
    /// Why. Each denial shows it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: String,
    /// Only this agent's calls
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    agent: Option<String>,
    /// Only calls made for this requester
    #[arg(long, value_name = "SUBJECT", value_parser = NonEmptyStringValueParser::new())]
    requester: Option<String>,
    /// Only the tools that match
    #[arg(long, value_name = "GLOB", value_parser = NonEmptyStringValueParser::new())]
    tool: Option<String>,
    /// The lowest level to stop [default: confirm, so reads go on]
    #[arg(long, value_parser = parser::<Level>())]
    level: Option<i32>,
    /// Thaw by itself after this long, such as 30m [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Thaw {
    /// The freezes to end, as `sayso freezes` lists them
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// End every freeze
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn freeze(args: Freeze, json: bool) -> Result<Exit> {
    let freeze = proto::Freeze {
        agent: args.agent.unwrap_or_default(),
        requester: args.requester.unwrap_or_default(),
        tool: args.tool.unwrap_or_default(),
        from_level: args.level.unwrap_or_default(),
        note: args.note,
        ..Default::default()
    };
    let ttl = args.ttl.map(TryInto::try_into).transpose().context("--for is too long")?;
    let client = args.connection.open(Credential::Admin).await?;
    let response = client.call(client.admin().create_freeze(CreateFreezeRequest { freeze: Some(freeze), ttl })).await?;
    let text = if json { json::line(&response)? } else { card(&response.freeze.unwrap_or_default()) };
    output::print(&text).map(|()| Exit::Ok)
}

pub async fn thaw(args: Thaw, json: bool) -> Result<Exit> {
    let client = args.connection.open(Credential::Admin).await?;
    let ids = if args.all {
        in_force(&client).await?.freezes.into_iter().map(|freeze| freeze.id).collect()
    } else {
        args.ids
    };
    if ids.is_empty() {
        output::note("Nothing is frozen.");
    }
    for id in ids {
        match client.call(client.admin().delete_freeze(DeleteFreezeRequest { freeze_id: id.clone() })).await {
            Err(failure) if failure.code == Code::NotFound => {
                return Err(Refusal::new(format!("there is no freeze {id}; see `sayso freezes`")).into());
            }
            Err(failure) => return Err(failure.into()),
            Ok(response) if json => output::print(&json::line(&response)?)?,
            Ok(_) => output::print(&format!("{}  {}", paint(GOOD, "thawed"), escape::word(&id)))?,
        }
    }
    Ok(Exit::Ok)
}

pub async fn list(connection: Connection, json: bool) -> Result<Exit> {
    let response = in_force(&connection.open(Credential::Admin).await?).await?;
    if json {
        output::print(&json::line(&response)?)?;
    } else if response.freezes.is_empty() {
        output::note("Nothing is frozen.");
    } else {
        output::print(&response.freezes.iter().map(card).collect::<Vec<_>>().join("\n\n"))?;
    }
    Ok(Exit::Ok)
}

async fn in_force(client: &Client) -> Result<ListFreezesResponse> {
    Ok(client.call(client.admin().list_freezes(ListFreezesRequest {})).await?)
}

fn card(freeze: &proto::Freeze) -> String {
    let or_any = |value: &str| if value.is_empty() { "(any)".into() } else { escape::word(value) };
    let mut fields = Fields::new(11);
    fields
        .prose("note", &escape::text(&freeze.note))
        .exact("agent", &or_any(&freeze.agent))
        .exact("requester", &or_any(&freeze.requester))
        .exact("tool", &or_any(&freeze.tool))
        .prose("level", &format!("{} and above", word::<Level>(freeze.from_level)))
        .prose("until", &freeze.expire_time.map_or("`sayso thaw`".into(), |time| display::time(Some(time))));
    format!("{}  {}\n{}", paint(BAD, "frozen"), escape::word(&freeze.id), fields.render())
}
