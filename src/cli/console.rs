//! `sayso console`: prints a link that signs one browser in.

use anyhow::{Result, bail};

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{escape, json, output},
};
use crate::proto::{CreateConsoleLinkRequest, CreateConsoleLinkResponse};

#[derive(clap::Args)]
pub struct Args {
    /// Whose inbox to open. A person's own --token-file already says
    #[arg(long, env = "SAYSO_SUBJECT")]
    subject: Option<String>,
    /// Also open the admins' pages, with the admin's token
    #[arg(long)]
    admin: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let link = async |credential, subject: Option<&String>| -> Result<CreateConsoleLinkResponse> {
        let client = args.connection.open(credential).await?;
        let request = CreateConsoleLinkRequest { subject: subject.cloned().unwrap_or_default(), ..Default::default() };
        Ok(client.call(client.console().create_console_link(request)).await?)
    };
    let has_one_token = args.connection.has_token_file();
    let response = match (&args.subject, args.admin) {
        (None, false) if !has_one_token => bail!("say whose inbox to open with --subject, or pass --admin"),
        (subject, false) => link(Credential::Approver, subject.as_ref()).await?,
        // An admin's token cannot vote, and an approver's cannot freeze, so both together take a link from each.
        (Some(subject), true) if !has_one_token => {
            let inbox = link(Credential::Approver, Some(subject)).await?;
            let admin = link(Credential::Admin, None).await?;
            CreateConsoleLinkResponse { url: format!("{}&link={}", inbox.url, admin.link), ..inbox }
        }
        (_, true) => link(Credential::Admin, None).await?,
    };
    if !json {
        output::note("This link works once, within ten minutes:");
    }
    output::print(&if json { json::line(&response)? } else { escape::text(&response.url).into_owned() })
        .map(|()| Exit::Ok)
}
