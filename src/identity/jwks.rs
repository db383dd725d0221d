//! An issuer's keys, fetched from its URL by a thread of their own.

use std::{
    io,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sayso_core::jwt::{JWKS_LIMIT, KeySet};
use tokio::sync::watch;

use crate::system::{threads, web};

/// So a key that its issuer has withdrawn stops working within this time.
const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// However many tokens name unknown keys.
const ASK_EVERY: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// How long a token with an unknown key waits for a fetch. No other token waits at all.
const WAIT: Duration = Duration::from_millis(750);

/// Its thread ends when this is dropped.
pub struct RemoteKeys {
    known: Arc<watch::Sender<Known>>,
    ask: mpsc::Sender<()>,
    asked_at: Mutex<Option<Instant>>,
}

struct Known {
    keys: Option<Arc<KeySet>>,
    /// A fetch that a token may wait for is under way.
    awaited: bool,
}

pub fn warn_of_unusable(issuer: &str, keys: &KeySet) {
    for cause in keys.unusable() {
        tracing::warn!(issuer, cause, "one of the issuer's keys cannot be used");
    }
}

impl RemoteKeys {
    pub fn start(issuer: &str, url: &str) -> io::Result<Self> {
        let known = Arc::new(watch::Sender::new(Known { keys: None, awaited: true }));
        let (ask, asked) = mpsc::channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let issuer = issuer.to_owned();
        let url = url.to_owned();
        let shared = known.clone();
        threads::spawn("jwks", move || {
            let mut last_text = String::new();
            let mut retry = FIRST_RETRY;
            loop {
                let fetched = runtime.block_on(web::get(&url, JWKS_LIMIT)).and_then(|text| {
                    if text != last_text || shared.borrow().keys.is_none() {
                        let keys = KeySet::from_any_jwks(&text).map_err(anyhow::Error::msg)?;
                        warn_of_unusable(&issuer, &keys);
                        shared.send_modify(|known| known.keys = Some(Arc::new(keys)));
                        tracing::info!(issuer, "fetched the issuer's keys");
                        last_text = text;
                    }
                    Ok(())
                });
                shared.send_modify(|known| known.awaited = false);
                let pause = match fetched {
                    Ok(()) => REFRESH_EVERY,
                    Err(error) => {
                        let error = format!("{error:#}");
                        tracing::error!(
                            issuer,
                            error,
                            "cannot fetch the issuer's keys; those already known still work"
                        );
                        retry = ASK_EVERY.min(retry * 2);
                        if last_text.is_empty() { retry / 2 } else { ASK_EVERY }
                    }
                };
                if asked.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Disconnected) {
                    return;
                }
            }
        })?;
        Ok(Self { known, ask, asked_at: Mutex::default() })
    }

    /// `None` until a fetch has worked.
    pub fn keys(&self) -> Option<Arc<KeySet>> {
        self.known.borrow().keys.clone()
    }

    /// A token names a key that is not known: the issuer may have rotated.
    pub async fn look_again(&self) {
        self.known.send_if_modified(|known| {
            let mut asked_at = self.asked_at.lock();
            if !known.awaited && asked_at.is_none_or(|time| time.elapsed() >= ASK_EVERY) {
                *asked_at = Some(Instant::now());
                known.awaited = self.ask.send(()).is_ok();
            }
            false
        });
        tokio::time::timeout(WAIT, self.known.subscribe().wait_for(|known| !known.awaited)).await.ok();
    }
}
