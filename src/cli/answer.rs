//! `sayso answer`: waits for held calls, shows each, and takes one key.

mod inbox;
mod keys;
mod menu;
mod person;
mod questions;
mod session;
mod terminal;

use std::{io::ErrorKind, time::Duration};

use anyhow::{Result, ensure};
use tokio::{
    net::{TcpStream, UnixStream},
    sync::watch,
};

use self::{
    inbox::{Follower, Inbox},
    person::Person,
    session::Session,
    terminal::Terminal,
};
use super::{
    Exit,
    approve::positive_duration,
    connection::{Client, Connection, Credential},
    display::{escape, output},
    filter_arg::FilterArg,
};
use crate::{
    agents::setup::{self, subject},
    client::Address,
    system::signals,
};

/// The pause between attempts to reach the sidecar.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Who answers. A person's own --token-file already says [default: whom `sayso setup` would choose]
    #[arg(long, env = "SAYSO_SUBJECT")]
    subject: Option<String>,
    /// How long the key f lets an approval stand (such as 30m), and never longer than is offered [default: as long as is offered]
    #[arg(long = "for", value_name = "DURATION", value_parser = positive_duration)]
    stand_for: Option<Duration>,
    /// Ring no bell, and show no desktop notification
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    filter: FilterArg,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    ensure!(
        output::can_ask(),
        "`sayso answer` needs a terminal; a script can use `sayso approvals watch` and `sayso approve --yes`"
    );
    // The signals are caught first, so that none can end the process while the terminal is changed.
    let shutdown = signals::shutdown()?;
    let (terminal, closed) = Terminal::open()?;
    tokio::select! {
        () = shutdown => {}
        _ = closed => {}
        ended = answer(args, terminal, json) => ended?,
    }
    Ok(Exit::Ok)
}

async fn answer(args: Args, mut terminal: Terminal, json: bool) -> Result<()> {
    let address = args.connection.options(Credential::Approver)?.address;
    if is_absent(&address).await {
        terminal.say(&format!("No sidecar is running at {} yet.", escape::text(&address.to_string())));
        terminal.say("Waiting for a coding agent's hook, or `sayso serve`, to start it. Press q to quit.");
    }
    let client = tokio::select! {
        client = connect(&args.connection, &address) => client?,
        () = terminal.pressed('q') => return Ok(()),
    };
    let usual = || subject::find(&setup::default_policy()?).filter(|_| !args.connection.has_token_file());
    let person = Person::identify(&client, &args.connection, args.subject.clone().or_else(usual).as_deref()).await?;
    terminal.say(&format!("Answering as {}.", escape::word(&person.subject)));

    let (sender, inbox) = watch::channel(Inbox::default());
    let follower = Follower::new(&client, &person, args.filter.into(), args.quiet, sender);
    let session = Session::new(&client, &person, terminal, inbox, args.stand_for, json);
    tokio::select! {
        failure = follower.run() => Err(failure.into()),
        ended = session.run() => ended,
    }
}

/// Waits for a sidecar that is not there yet. Any other failure is a mistake that waiting would hide.
async fn connect(connection: &Connection, address: &Address) -> Result<Client> {
    loop {
        if !is_absent(address).await {
            let client = connection.open(Credential::Approver).await;
            if client.is_ok() || !is_absent(address).await {
                return client;
            }
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

async fn is_absent(address: &Address) -> bool {
    let error = match address {
        Address::Socket(path) => UnixStream::connect(path).await.err(),
        Address::Tcp(authority) => TcpStream::connect(authority).await.err(),
    };
    error.is_some_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused))
}
