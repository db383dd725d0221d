//! `sayso freeze`, `thaw` and `freezes`: the kill switch.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use tonic::Code;

use super::{
    Exit, Refusal,
    connection::{Client, Connection, Credential},
    display::{
        self, BAD, Fields, GOOD, WAITING, escape, json, output, paint,
        words::{parser, word},
    },
};
use crate::proto::{
    self, CreateFreezeRequest, DeleteFreezeRequest, Level, ListFreezesRequest, ListFreezesResponse,
    PreviewFreezeRequest, PreviewFreezeResponse,
};

/// How long a freeze that is already in force waits to hear whether it matches anything.
const WARNINGS_WITHIN: Duration = Duration::from_secs(3);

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
    /// Say what it would match, and freeze nothing
    #[arg(long)]
    dry_run: bool,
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
    if args.dry_run {
        let preview = preview(&client, freeze).await?;
        output::print(&if json { json::line(&preview)? } else { matches(&preview) })?;
        warn(&preview);
        return Ok(Exit::Ok);
    }
    // The freeze comes first, so that looking for mistakes can neither delay nor prevent it.
    let request = CreateFreezeRequest { freeze: Some(freeze.clone()), ttl };
    let response = client.call(client.admin().create_freeze(request)).await?;
    output::print(&if json { json::line(&response)? } else { card(&response.freeze.unwrap_or_default()) })?;
    if [&freeze.agent, &freeze.requester, &freeze.tool].iter().any(|name| !name.is_empty()) {
        match tokio::time::timeout(WARNINGS_WITHIN, preview(&client, freeze)).await {
            Ok(Ok(preview)) if preview.warnings.is_empty() => {}
            Ok(Ok(preview)) => warn(&preview),
            _ => output::note("The freeze is in force, but the sidecar did not say whether it matches anything."),
        }
    }
    Ok(Exit::Ok)
}

async fn preview(client: &Client, freeze: proto::Freeze) -> Result<PreviewFreezeResponse> {
    match client.call(client.admin().preview_freeze(PreviewFreezeRequest { freeze: Some(freeze) })).await {
        // A sidecar refuses the RPCs that it does not know.
        Err(failure) if failure.code == Code::PermissionDenied => {
            Err(failure).context("--dry-run needs an admin, and a sidecar as new as this command")
        }
        answer => Ok(answer?),
    }
}

fn warn(preview: &PreviewFreezeResponse) {
    for warning in &preview.warnings {
        output::note(&format!("{} {}", paint(WAITING, "It may stop nothing."), escape::text(warning)));
    }
    preview.unknowns.iter().for_each(|unknown| output::note(&escape::text(unknown)));
}

fn matches(preview: &PreviewFreezeResponse) -> String {
    let list = |names: &[String], total: usize| {
        let more = (total > names.len()).then(|| format!("and {} more", total - names.len()));
        let words: Vec<_> = names.iter().map(|name| escape::word(name)).chain(more).collect();
        if words.is_empty() { "(none known)".into() } else { words.join(", ") }
    };
    let mut fields = Fields::new(11);
    fields
        .prose("agents", &list(&preview.agents, preview.agents.len()))
        .prose("tools", &list(&preview.tools, preview.tool_count as usize))
        .prose("calls", &format!("{} of the latest {}", preview.recent_calls_stopped, preview.recent_calls));
    format!("{}\n{}", paint(WAITING, "would match"), fields.render())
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
        .exact(
            "author",
            &if freeze.author.is_empty() { "(an admin's token)".into() } else { escape::word(&freeze.author) },
        )
        .prose("until", &freeze.expire_time.map_or("`sayso thaw`".into(), |time| display::time(Some(time))));
    format!("{}  {}\n{}", paint(BAD, "frozen"), escape::word(&freeze.id), fields.render())
}
