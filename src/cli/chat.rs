//! `sayso slack` and `sayso google-chat`

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use axum::Router;
use sayso_core::address::safe_url;

use super::{
    Exit,
    connection::{Client, Connection, Credential},
    logging::LogArg,
};
use crate::{
    approvers::{
        chat::{self, ChatFrontend, Service},
        google_chat, slack,
    },
    proto::ApprovalFilter,
    system::{secret_file::read_token, signals, web},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("events").required(true))]
pub struct Slack {
    /// A file that holds the bot's token (xoxb-...)
    #[arg(long, env = "SAYSO_SLACK_BOT_TOKEN_FILE", value_name = "FILE")]
    bot_token_file: PathBuf,
    /// A file that holds the app-level token (xapp-...), for Socket Mode, which needs no public address
    #[arg(long, env = "SAYSO_SLACK_APP_TOKEN_FILE", value_name = "FILE", group = "events")]
    app_token_file: Option<PathBuf>,
    /// A file that holds the signing secret, to take requests at /slack/events instead
    #[arg(long, env = "SAYSO_SLACK_SIGNING_SECRET_FILE", value_name = "FILE", group = "events")]
    signing_secret_file: Option<PathBuf>,
    /// The id of the channel for approvals whose conversation is not in Slack
    #[arg(long, env = "SAYSO_SLACK_CHANNEL", value_name = "ID", value_parser = channel)]
    channel: Option<String>,
    /// Slack's Web API
    #[arg(long, env = "SAYSO_SLACK_API_URL", value_name = "URL", default_value = "https://slack.com/api", value_parser = safe_url)]
    api_url: String,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct GoogleChat {
    /// The service account's key, in JSON
    #[arg(long, env = "SAYSO_GOOGLE_KEY_FILE", value_name = "FILE")]
    key_file: PathBuf,
    /// The number of the app's Cloud project
    #[arg(long, env = "SAYSO_GOOGLE_PROJECT_NUMBER", value_name = "NUMBER")]
    project_number: u64,
    /// The email domains whose people may answer
    #[arg(long, env = "SAYSO_GOOGLE_DOMAIN", value_delimiter = ',', required = true)]
    domain: Vec<String>,
    /// The app's public address, where that is its tokens' audience [default: the audience is the project's number]
    #[arg(long, env = "SAYSO_GOOGLE_URL", value_parser = safe_url)]
    url: Option<String>,
    /// The app is a Google Workspace add-on
    #[arg(long, env = "SAYSO_GOOGLE_ADD_ON", requires = "url")]
    add_on: bool,
    /// The space for approvals whose conversation is not in Chat
    #[arg(long, env = "SAYSO_GOOGLE_SPACE", value_name = "spaces/ID", value_parser = space)]
    space: Option<String>,
    /// The id of the app's /approve command
    #[arg(long, env = "SAYSO_GOOGLE_APPROVE_COMMAND", value_name = "ID", default_value_t = 1)]
    approve_command: u64,
    /// The id of its /deny command
    #[arg(long, env = "SAYSO_GOOGLE_DENY_COMMAND", value_name = "ID", default_value_t = 2)]
    deny_command: u64,
    /// Chat's REST API
    #[arg(long, env = "SAYSO_GOOGLE_API_URL", value_name = "URL", default_value = "https://chat.googleapis.com", value_parser = safe_url)]
    api_url: String,
    /// The JWKS that verifies Chat's requests [default: Google's, for that audience]
    #[arg(long, env = "SAYSO_GOOGLE_JWKS_URL", value_name = "URL", value_parser = safe_url)]
    jwks_url: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Where to take the service's requests, in plain HTTP
    #[arg(long, env = "SAYSO_CHAT_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7422")]
    listen: SocketAddr,
    /// Listen beyond loopback, where a proxy ends TLS
    #[arg(long, env = "SAYSO_BEHIND_PROXY")]
    behind_proxy: bool,
    /// Only this agent's approvals
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    log: LogArg,
    #[command(flatten)]
    connection: Connection,
}

fn channel(id: &str) -> Result<String, &'static str> {
    let place = slack::Slack::place(&format!("{}{id}", chat::SLACK_PREFIX)).filter(|place| place.thread.is_none());
    place.map(|place| place.channel).ok_or("give the channel's id, such as C0123ABCD, from its details in Slack")
}

fn space(name: &str) -> Result<String, &'static str> {
    google_chat::is_space(name).then(|| name.to_owned()).ok_or("write it as in spaces/AAAA1234")
}

impl Common {
    async fn open<S: Service>(&self, service: S, channel: Option<String>) -> Result<Arc<ChatFrontend<S>>> {
        let filter = ApprovalFilter { agent: self.agent.clone().unwrap_or_default(), ..Default::default() };
        ChatFrontend::open(
            service,
            Client::connect_lazy(self.connection.options(Credential::Approver)?)?,
            filter,
            channel,
        )
        .await
    }

    async fn listen(&self, routes: Router) -> Result<()> {
        ensure!(
            self.listen.ip().is_loopback() || self.behind_proxy,
            "--listen {} reaches beyond this machine without TLS; put a proxy that ends TLS in front, and pass --behind-proxy",
            self.listen
        );
        chat::listen(self.listen, routes).await
    }

    async fn run(&self, json: bool, work: impl Future<Output = Result<()>>) -> Result<Exit> {
        self.log.start(json);
        let shutdown = signals::shutdown()?;
        tokio::select! {
            ended = work => ended?,
            () = shutdown => {}
        }
        Ok(Exit::Ok)
    }
}

pub async fn slack(args: Slack, json: bool) -> Result<Exit> {
    let common = &args.common;
    let work = async {
        let frontend =
            common.open(slack::Slack::connect(args.api_url, args.bot_token_file).await?, args.channel).await?;
        let Some(secret_file) = args.signing_secret_file else {
            return slack::socket_mode(frontend, &args.app_token_file.unwrap_or_default()).await;
        };
        read_token(&secret_file).context("cannot read --signing-secret-file")?;
        common.listen(slack::routes(frontend, secret_file)).await
    };
    common.run(json, work).await
}

pub async fn google_chat(args: GoogleChat, json: bool) -> Result<Exit> {
    ensure!(args.approve_command != args.deny_command, "--approve-command and --deny-command must differ");
    let common = &args.common;
    let work = async {
        let service = google_chat::GoogleChat {
            http: web::client(&args.api_url)?,
            api_url: args.api_url,
            account: google_chat::ServiceAccount::sign_in(args.key_file).await?,
            domains: args.domain.iter().map(|domain| domain.trim().to_ascii_lowercase()).collect(),
            add_on_url: args.url.clone().filter(|_| args.add_on),
        };
        let verifier =
            google_chat::TokenVerifier::new(args.project_number, args.url, args.add_on, args.jwks_url.as_deref())?;
        let frontend = common.open(service, args.space).await?;
        common.listen(google_chat::routes(frontend, verifier, [args.approve_command, args.deny_command])).await
    };
    common.run(json, work).await
}
