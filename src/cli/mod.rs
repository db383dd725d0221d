mod audit_verify;
mod policy_check;
mod serve;

use clap::{Parser, Subcommand};

pub enum Exit {
    Ok = 0,
    Refused = 1,
    Error = 2,
}

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    #[command(subcommand)]
    Policy(Policy),
    #[command(subcommand)]
    Audit(Audit),
}

#[derive(Subcommand)]
enum Policy {
    Check(policy_check::Args),
}

#[derive(Subcommand)]
enum Audit {
    Verify(audit_verify::Args),
}

pub fn run() -> std::process::ExitCode {
    let Cli { json, command } = Cli::parse();
    let exit = match command {
        Command::Serve(args) => serve::run(args, json),
        Command::Policy(Policy::Check(args)) => policy_check::run(args, json),
        Command::Audit(Audit::Verify(args)) => audit_verify::run(args, json),
    };
    let exit = exit.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::Error
    });
    (exit as u8).into()
}
