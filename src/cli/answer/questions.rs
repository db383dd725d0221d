//! The questions about a held call, from its card to the answer that is to be sent.

use std::{slice, time::Duration};

use anyhow::{Result, anyhow};
use chrono::Utc;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    inbox::Inbox,
    menu::{Action, Menu},
    terminal::{Choice, Terminal},
};
use crate::{
    approvers::change::{Change, Setting},
    cli::{
        decision,
        display::{STRONG, approval, list, paint, standing::Bounds},
        report,
    },
    proto::{self, Approval, Decisions, record_approval_request::Answer},
};

pub enum Reply {
    Send(Answer),
    /// It also lets the approval stand.
    Stand(Answer),
    Skip,
    Quit,
}

/// Shows the card, and shows it again whenever the person backs out of a later question.
pub async fn ask(
    terminal: &mut Terminal,
    held: &Approval,
    stand_for: Option<Duration>,
    mut inbox: watch::Receiver<Inbox>,
) -> Result<Reply> {
    loop {
        let Menu { text, choices } = Menu::new(held, stand_for, Terminal::rows());
        terminal.show(&text);
        let keys = choices.iter().map(|choice| choice.key.to_string()).collect::<Vec<_>>().join("/");
        inbox.mark_changed();
        let prompts = async || {
            next_change(&mut inbox).await;
            let more = inbox.borrow().calls().filter(|other| other.id != held.id).count();
            let more = if more > 0 { format!(" ({more} more waiting)") } else { String::new() };
            format!("{}{more} [{keys}] ", paint(STRONG, "Your answer"))
        };
        let answer = match terminal.choose(&choices, prompts).await {
            Action::Once => Some(decision::for_each(slice::from_ref(held), proto::Choice::Approve, "")),
            Action::Stand(bounds) => return Ok(Reply::Stand(standing(held, bounds)?)),
            Action::Change => change(terminal, held).await,
            Action::Reject => reject(terminal, held).await,
            Action::Skip => return Ok(Reply::Skip),
            Action::Quit => return Ok(Reply::Quit),
        };
        if let Some(answer) = answer {
            return Ok(Reply::Send(answer));
        }
    }
}

/// Asks about calls that were already waiting when their scope was made to stand.
pub async fn approve_too(terminal: &mut Terminal, calls: &[Approval]) -> Option<Answer> {
    let (count, these) = match calls.len() {
        1 => ("1 waiting call is".into(), "this"),
        count => (format!("{count} waiting calls are"), "these"),
    };
    terminal.show(&format!("\n{count} within what now stands:\n{}", list::render(calls, Utc::now())));
    let is_yes = confirm(terminal, &format!("Approve {these} too?"), "y, or n to see each card").await;
    is_yes.then(|| decision::for_each(calls, proto::Choice::Approve, ""))
}

fn standing(held: &Approval, bounds: Bounds) -> Result<Answer> {
    Ok(Answer::Decisions(Decisions { items: vec![decision::standing(held, bounds)?] }))
}

async fn reject(terminal: &mut Terminal, held: &Approval) -> Option<Answer> {
    terminal.say("Tell the agent why, or just press Enter. Esc goes back.");
    let message = terminal.line("Message: ").await?;
    Some(decision::for_each(slice::from_ref(held), proto::Choice::Reject, &message))
}

async fn change(terminal: &mut Terminal, held: &Approval) -> Option<Answer> {
    // A call has effects only if the policy reads its content, as it does a shell's command.
    let has_command = serde_json::from_str::<Value>(&held.args_json).is_ok_and(|args| args["command"].is_string());
    let is_shell = has_command && !held.effects.is_empty();
    let (request, prompt) = match is_shell {
        true => ("Type the command to run in its place.", "Command: "),
        false => ("Type an argument's new value, as name=value.", "Change: "),
    };
    terminal.say(&format!("{request} Esc goes back."));
    let change = loop {
        let line = terminal.line(prompt).await.filter(|line| !line.is_empty())?;
        let written = if is_shell { format!("command:={}", json!(line)) } else { line };
        let setting = Setting::parse(&written).map_err(|usage| anyhow!(usage));
        match setting.and_then(|setting| Change::new(&held.args_json, &[setting])) {
            Ok(change) => break change,
            Err(error) => drop(report(&error)),
        }
    };
    terminal.show(&format!("\n{}", approval::change(&change)));
    confirm(terminal, "Approve it with your change?", "y/n").await.then(|| decision::change(held, change))
}

async fn confirm(terminal: &mut Terminal, question: &str, keys: &str) -> bool {
    let choices =
        [Choice { key: 'y', value: true, approves: true }, Choice { key: 'n', value: false, approves: false }];
    let mut prompt = Some(format!("{} [{keys}] ", paint(STRONG, question)));
    let prompts = async || match prompt.take() {
        Some(prompt) => prompt,
        None => std::future::pending().await,
    };
    terminal.choose(&choices, prompts).await
}

/// Never returns once the inbox is no longer followed, which ends the command by another way.
pub async fn next_change(inbox: &mut watch::Receiver<Inbox>) {
    if inbox.changed().await.is_err() {
        std::future::pending().await
    }
}
