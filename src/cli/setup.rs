//! `sayso setup`

use std::{
    env,
    path::{self, Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use sayso_core::{
    call::{Person, Role, Subject},
    policy::{Policy, Sources},
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    Exit, Refusal,
    connection::{Connection, Credential},
    display::{BAD, GOOD, STRONG, escape, output, paint},
    hook,
};
use crate::{
    agents::{
        hook::{Agent, follow_links},
        setup::{self, Change, HookCommand, subject, test_call},
    },
    authoring::{preset, test_runner::tests_of},
    proto::{CheckToolRequest, Mode, check_tool_request::Requester},
    system::state_dir::StateDir,
};

/// A sidecar takes up a change to its policy well within this time.
const RELOAD_PATIENCE: Duration = Duration::from_secs(3);
const POLL_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// The coding agent to guard
    agent: Agent,
    /// Make the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Take Sayso's hooks out again. The policy and the audit stay
    #[arg(long)]
    remove: bool,
    /// Who the calls are made for [default: the policy's admin, git's user.email, or the login name]
    #[arg(long, env = "SAYSO_SUBJECT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    subject: Option<String>,
    /// A file with that person's JWT, which the hook reads for each call
    #[arg(long, env = "SAYSO_REQUESTER_TOKEN_FILE", value_name = "FILE")]
    requester_token_file: Option<PathBuf>,
    /// How long a held call waits for its answer
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = hook::wait)]
    wait: Duration,
    /// The policy, which is written if it is not there [default: ~/.config/sayso/policy.yaml]
    #[arg(long, value_name = "FILE", conflicts_with = "address")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args, json: bool) -> Result<Exit> {
    let agent = args.agent;
    let say = |line: &str| if json { Ok(()) } else { output::print(line) };
    if args.remove {
        let changed = make(&setup::plan(agent, None)?, args.yes, json)?;
        say(&format!("{} has no Sayso hooks now. The policy and the audit stay.", agent.title()))?;
        return finish(json, &json!({"changed": changed}));
    }

    let policy = path::absolute(args.policy.or_else(setup::default_policy).context("this user has no home folder")?)?;
    let subject = args.subject.or_else(|| subject::find(&policy)).context("cannot tell who you are; pass --subject")?;
    // A sidecar at a given address is someone else's to start, and has its own policy.
    let policy = args.connection.address.is_none().then_some(policy);
    let state = StateDir(path::absolute(args.connection.state_dir.resolve()?.0)?);
    let mut changes =
        policy.as_deref().map(|policy| plan_policy(policy, &state, &subject)).transpose()?.unwrap_or_default();
    let mut hook = hook::Args {
        subject: Some(subject.clone()),
        requester_token_file: args.requester_token_file,
        wait: args.wait,
        start_sidecar: policy.clone(),
        after: false,
        print_settings: false,
        withdraw: None,
        connection: args.connection,
    };
    let command = hook.command(agent)?;
    changes.extend(setup::plan(agent, Some(&command))?);
    let changed = make(&changes, args.yes, json)?;

    let failed = |what: &str| {
        format!("the hooks are installed, but {what} (`sayso setup {} --remove` undoes this)", agent.name())
    };
    if let Some(policy) = &policy {
        let in_force = ensure_in_force(&hook, policy, &state, &subject).await;
        in_force.with_context(|| failed("the policy is not in force"))?;
    }
    let proof = prove(agent, &command, policy.as_deref()).await.with_context(|| failed("a test call failed"))?;
    let token = state.tokens().join(Credential::Approver.file_name());
    let token_is_exposed = token.exists()
        && test_call::read(agent, &command, &token).await.with_context(|| failed("a test call failed"))?.is_none();
    say(&format!("{} {proof}", paint(GOOD, "ok")))?;
    say(&format!(
        "\n{} is guarded for {}, from its next start. These pass by the hooks:",
        agent.title(),
        escape::word(&subject)
    ))?;
    for way in setup::ways_round(agent) {
        say(&format!("  - {way}"))?;
    }
    say("  - A program that you let run can do all that you can. A sandbox or a second user limits that.")?;
    setup::own_questions(agent).into_iter().try_for_each(say)?;
    let answer = format!("sayso answer --subject {}", escape::shell(&subject));
    say(&format!("\nTo answer held calls, keep this open in another terminal:\n  {}", paint(STRONG, answer)))?;
    let mut sources = Sources::default();
    policy.iter().for_each(|policy| drop(Policy::load(policy, &mut sources)));
    for path in sources.paths().skip(1) {
        if test_call::read(agent, &command, path).await.with_context(|| failed("a test call failed"))?.is_none() {
            output::note(&format!(
                "\n{} {} is a part of the policy, and the agent can reach it. Move it beside the policy, or deny it in a rule.",
                paint(BAD, "WARNING:"),
                escape::word(&path.to_string_lossy())
            ));
        }
    }
    if token_is_exposed {
        output::note(&format!(
            "\n{} a test read of the approver token passed, so the agent can approve its own calls. Add a rule to \
             the policy that denies {}",
            paint(BAD, "WARNING:"),
            escape::word(&state.0.to_string_lossy())
        ));
    }
    finish(
        json,
        &json!({"changed": changed, "subject": subject, "policy": policy, "token_is_exposed": token_is_exposed, "ways_round": setup::ways_round(agent)}),
    )
}

fn finish(json: bool, summary: &serde_json::Value) -> Result<Exit> {
    if json {
        output::print_json(summary)?;
    }
    Ok(Exit::Ok)
}

/// A policy that is there must load, or the hooks would block every call.
fn plan_policy(policy: &Path, state: &StateDir, subject: &str) -> Result<Vec<Change>> {
    if policy.symlink_metadata().is_ok() {
        let loaded = Policy::load(policy, &mut Sources::default())
            .context("nothing was changed, because the policy is broken")?;
        let person = Subject::new(subject).map(Person::named);
        if loaded.roles.of(person.as_ref()) < Role::Operator {
            let subject = escape::word(subject);
            output::note(&format!("warning: the policy lets {subject} only read; add that name to its `roles`"));
        }
        return Ok(Vec::new());
    }
    let [mut text, tests] = preset::coding(subject);
    let unusual = unusual_paths(policy, state)?;
    if !unusual.is_empty() {
        text = preset::deny_paths(&text, &unusual)?;
    }
    let what = format!("the coding preset, with {} as its admin", escape::word(subject));
    let mut changes = vec![Change::new_file(policy.to_owned(), text, &what)];
    if tests_of(policy).symlink_metadata().is_err() {
        changes.push(Change::new_file(tests_of(policy), tests, "its tests"));
    }
    Ok(changes)
}

/// The real paths of the policy and the state folder, where they are not the ones that the preset knows.
fn unusual_paths(policy: &Path, state: &StateDir) -> Result<Vec<PathBuf>> {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut unusual = Vec::new();
    for (path, usual) in [(policy, ".config/sayso"), (state.0.as_path(), ".local/state/sayso")] {
        let real = follow_links(path)?;
        if home.as_ref().is_none_or(|home| !real.starts_with(home.join(usual))) {
            unusual.push(real);
        }
    }
    Ok(unusual)
}

/// A sidecar that runs already keeps the policy file that it was started with.
async fn ensure_in_force(hook: &hook::Args, policy: &Path, state: &StateDir, subject: &str) -> Result<()> {
    let version = Policy::load(policy, &mut Sources::default())?.version;
    let sidecar = hook.connect().await?;
    // Every answer names the policy's version, and this needs no more than the agent's credential.
    let question = CheckToolRequest {
        tool: "Read".into(),
        args_json: "{}".into(),
        requester: Some(Requester::Subject(subject.into())),
        conversation: test_call::SESSION.into(),
        mode: Mode::Explain.into(),
        ..Default::default()
    };
    let began = Instant::now();
    while sidecar.check(question.clone()).await?.policy_version != version {
        ensure!(
            began.elapsed() < RELOAD_PATIENCE,
            "the running sidecar has another policy than {}. Stop it, and run this command again. If a hook started \
             it, this stops it: kill \"$(cat {})\"",
            policy.display(),
            escape::shell(&state.0.join("sidecar.pid").to_string_lossy())
        );
        sleep(POLL_EVERY).await;
    }
    Ok(())
}

/// Shows the changes, asks, and makes them. Returns the files.
fn make(changes: &[Change], yes: bool, json: bool) -> Result<Vec<PathBuf>> {
    let show = |line: &str| {
        if json {
            output::note(line);
            return Ok(());
        }
        output::print(line)
    };
    if changes.is_empty() {
        return show("Nothing to change.").map(|()| Vec::new());
    }
    for change in changes {
        show(&paint(STRONG, escape::text(&change.path.to_string_lossy())))?;
        change.summary.iter().try_for_each(|line| show(&format!("  {}", escape::text(line))))?;
    }
    if !yes {
        ensure!(output::can_ask(), "nothing was changed, because there is no terminal to ask on; pass --yes");
        let answer = output::ask("Make these changes? [y/N] ")?.unwrap_or_default().to_lowercase();
        ensure!(["y", "yes"].contains(&answer.as_str()), Refusal::new("nothing was changed"));
    }
    changes.iter().map(|change| change.make().map(|()| change.path.clone())).collect()
}

/// Returns what the test calls showed.
async fn prove(agent: Agent, command: &HookCommand, policy: Option<&Path>) -> Result<&'static str> {
    if let Some(why) = test_call::read(agent, command, &env::temp_dir().join("sayso-test-call.txt")).await? {
        bail!("a plain read did not pass: {why}");
    }
    let Some(policy) = policy else { return Ok("A test read passed through the hook.") };
    Ok(match test_call::read(agent, command, policy).await? {
        Some(_) => "A test read passed through the hook, and a test read of Sayso's policy was stopped.",
        None => "A test read passed through the hook. So did one of Sayso's policy: add a rule that denies its folder.",
    })
}
