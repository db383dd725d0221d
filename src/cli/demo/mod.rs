//! `sayso demo`: a scripted agent and a toy cluster, against a real sidecar in a temporary folder.

mod agent;
mod narrator;
mod sidecar;
mod story;

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use self::{narrator::Narrator, sidecar::Sidecar};
use super::Exit;
use crate::system::signals;

pub async fn run(json: bool) -> Result<Exit> {
    // Signals are caught before the sidecar starts, so that none can leave its process or its folder behind.
    let shutdown = signals::shutdown()?;
    let mut hangup = signal(SignalKind::hangup())?;

    let mut sidecar = Sidecar::start(include_str!("policy.yaml"))?;
    let result = tokio::select! {
        biased;
        () = shutdown => Err(anyhow!("interrupted")),
        _ = hangup.recv() => Err(anyhow!("interrupted")),
        result = story::tell(&mut sidecar, Narrator::new(json)) => result,
    };
    let removed = sidecar.remove().await;
    result.and(removed).map(|()| Exit::Ok)
}
