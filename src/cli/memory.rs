//! `sayso marks` and `sayso budgets`: what the rules remember.

use anyhow::Result;
use chrono::Utc;

use super::{
    Exit, Refusal,
    connection::{Connection, Credential},
    display::{self, escape, json, output, table},
};
use crate::proto::{
    self, Budget, ClearMarkRequest, ListBudgetsRequest, ListBudgetsResponse, ListMarksRequest, ListMarksResponse, Mark,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List those that are set
    List(List),
    /// Clear one, so that rules no longer see it
    Clear(Clear),
}

#[derive(clap::Args)]
pub struct List {
    /// Only those of this name
    name: Option<String>,
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Clear {
    /// The mark. Say whose it is too, unless it is the whole agent's
    name: String,
    /// Only this value [default: all]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    value: Option<String>,
    #[command(flatten)]
    owner: Owner,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
struct Owner {
    /// This conversation's
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    conversation: String,
    /// This requester's, where the rule has `by: requester`
    #[arg(long, value_name = "SUBJECT", default_value = "", hide_default_value = true)]
    #[arg(conflicts_with = "conversation")]
    requester: String,
}

pub async fn marks(command: Command, json: bool) -> Result<Exit> {
    match command {
        Command::List(args) => list(args, json).await?,
        Command::Clear(args) => clear(args, json).await?,
    }
    Ok(Exit::Ok)
}

async fn list(List { name, owner: Owner { conversation, requester }, connection }: List, json: bool) -> Result<()> {
    let client = connection.open(Credential::Admin).await?;
    let name = name.unwrap_or_default();
    let mut request = ListMarksRequest { name, conversation, requester, page_size: u32::MAX, ..Default::default() };
    let mut marks = Vec::new();
    loop {
        let page = client.call(client.admin().list_marks(request.clone())).await?;
        marks.extend(page.marks);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    marks.sort_by_key(|mark| mark.set_time.and_then(proto::time));
    if json {
        output::print(&json::line(&ListMarksResponse { marks, ..Default::default() })?)
    } else if marks.is_empty() {
        output::note("Found no marks.");
        Ok(())
    } else {
        output::print(&table(["MARK", "VALUE", "OF", "LEFT", "SET BY"], marks.iter().map(mark_row)))
    }
}

fn mark_row(mark: &Mark) -> [String; 5] {
    let left = mark.expire_time.and_then(proto::time).map(|end| display::time_until(end, Utc::now()));
    [
        escape::word(&mark.name),
        if mark.value.is_empty() { "-".into() } else { escape::word(&mark.value) },
        owner(&mark.conversation, &mark.requester),
        display::duration(left.unwrap_or_default()),
        format!("{} {}", escape::word(&mark.tool), escape::text(&escape::truncate(&mark.args_json, 60))),
    ]
}

fn owner(conversation: &str, requester: &str) -> String {
    match (conversation, requester) {
        ("", "") => "the agent".into(),
        ("", requester) => format!("requester {}", escape::word(requester)),
        (conversation, _) => format!("conversation {}", escape::word(conversation)),
    }
}

async fn clear(args: Clear, json: bool) -> Result<()> {
    let Clear { name, value, owner: Owner { conversation, requester }, connection } = args;
    let client = connection.open(Credential::Admin).await?;
    let whose = owner(&conversation, &requester);
    let request = ClearMarkRequest { name: name.clone(), conversation, requester, value };
    let response = client.call(client.admin().clear_mark(request)).await?;
    if response.cleared == 0 {
        let why = format!("{whose} has no such mark; `sayso marks list` says whose each is");
        return Err(Refusal::new(why).into());
    }
    output::print(&if json { json::line(&response)? } else { format!("cleared {} of {whose}", escape::word(&name)) })
}

pub async fn budgets(List { name, owner, connection }: List, json: bool) -> Result<Exit> {
    let client = connection.open(Credential::Admin).await?;
    let (rule, Owner { conversation, requester }) = (name.unwrap_or_default(), owner);
    let mut request = ListBudgetsRequest { rule, conversation, requester, page_size: u32::MAX, ..Default::default() };
    let mut budgets = Vec::new();
    loop {
        let page = client.call(client.admin().list_budgets(request.clone())).await?;
        budgets.extend(page.budgets);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    budgets.sort_by_key(|budget| (budget.rule.clone(), budget.requester.clone(), budget.conversation.clone()));
    if json {
        output::print(&json::line(&ListBudgetsResponse { budgets, ..Default::default() })?)?;
    } else if budgets.is_empty() {
        output::note("Found no budgets in use.");
    } else {
        output::print(&table(["RULE", "OF", "CALLS", "SUM", "PER"], budgets.iter().map(budget_row)))?;
    }
    Ok(Exit::Ok)
}

fn budget_row(budget: &Budget) -> [String; 5] {
    let Budget { rule, conversation, requester, calls, max_calls, sum, max_sum, per } = budget;
    [
        escape::word(rule),
        owner(conversation, requester),
        max_calls.map_or(calls.to_string(), |most| format!("{calls} of {most}")),
        if max_sum.is_empty() { "-".into() } else { format!("{} of {}", escape::word(sum), escape::word(max_sum)) },
        display::duration(per.and_then(|per| per.try_into().ok()).unwrap_or_default()),
    ]
}
