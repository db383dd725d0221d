//! Links into the console, and the sessions that they open.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::{digest::sha256, time::Span};

use super::{Error, Gate, events};
use crate::{
    audit::Event,
    identity::{Caller, ConsoleToken, Holder, Origin, Stage, Tokens},
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// How long a pass that another replica has just made may take to arrive.
const ARRIVAL: Duration = Duration::from_secs(1);

/// Says whether the token that made a pass is gone.
pub type Withdrawn = Arc<dyn Fn(&ConsoleToken) -> bool + Send + Sync>;

impl Gate {
    /// `token` is the one that the caller came with.
    pub async fn create_link(
        &self,
        caller: &Caller,
        token: &str,
        holder: Holder,
    ) -> Result<(ConsoleToken, String), Error> {
        let origin = Origin {
            agent: self.agent.clone(),
            sidecar: self.journal.chain().to_owned(),
            fingerprint: Tokens::fingerprint(&caller.credential, token),
        };
        let event = events::by(caller, self.event(EventKind::ConsoleLinkCreated));
        let credential = caller.credential.clone();
        let created = self.store.transact(move |txn| {
            let (pass, link) =
                ConsoleToken::new(Stage::Link, holder.clone(), credential.clone(), Some(origin.clone()), txn.now)?;
            let message =
                format!("for {}", pass.caller().person().map_or("an admin", |person| person.subject.as_str()));
            txn.put([Record::ConsoleToken(pass.clone())], Event { message, ..event.clone() }).map(|()| (pass, link))
        });
        Ok(created.await?)
    }

    pub async fn open_session(&self, link: &str) -> Result<(ConsoleToken, String), Error> {
        let known = self.console_token(Stage::Link, link).await?.ok_or(Error::BadLink)?;
        let event = events::by(&known.caller(), self.event(EventKind::ConsoleSessionOpened));
        let opened = self.store.transact(move |txn| {
            let Some(link) = txn.console_token(&known.digest)?.filter(|link| link.holds(txn.now)) else {
                return Ok(None);
            };
            let (session, secret) = ConsoleToken::new(
                Stage::Session,
                link.holder.clone(),
                link.credential.clone(),
                link.origin.clone(),
                txn.now,
            )?;
            txn.put([ConsoleToken { spent: true, ..link }, session.clone()].map(Record::ConsoleToken), event.clone())?;
            Ok(Some((session, secret)))
        });
        opened.await?.ok_or(Error::BadLink)
    }

    pub async fn close_session(&self, secret: &str) -> Result<(), Error> {
        let Some(session) = self.console_token(Stage::Session, secret).await? else { return Ok(()) };
        let event = events::by(&session.caller(), self.event(EventKind::ConsoleSessionClosed));
        let closed = Record::ConsoleToken(ConsoleToken { spent: true, ..session });
        Ok(self.store.transact(move |txn| txn.put([closed.clone()], event.clone())).await?)
    }

    /// Ends the links and sessions whose tokens are gone: here at once, and on other sidecars as soon as the store
    /// can be reached.
    pub fn close_sessions(self: &Arc<Self>, is_withdrawn: Withdrawn) -> impl Future<Output = ()> + use<> {
        self.withdrawals.lock().push(is_withdrawn.clone());
        let gate = self.clone();
        let withdrawal = is_withdrawn.clone();
        let event = Event { message: "its token was withdrawn".into(), ..self.event(EventKind::ConsoleSessionClosed) };
        let close = move |txn: &mut Txn| {
            for pass in txn.console_tokens()?.into_iter().filter(|pass| !pass.spent && is_withdrawn(pass)) {
                let event = events::by(&pass.caller(), event.clone());
                txn.put([Record::ConsoleToken(ConsoleToken { spent: true, ..pass })], event)?;
            }
            Ok(())
        };
        async move {
            while gate.store.transact(close.clone()).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            gate.withdrawals.lock().retain(|other| !Arc::ptr_eq(other, &withdrawal));
        }
    }

    /// The pass with this secret, while it holds. Anyone can make up a secret, so the authority is never asked.
    pub async fn console_token(&self, stage: Stage, secret: &str) -> Result<Option<ConsoleToken>, StoreError> {
        let began = Instant::now();
        while stage.fits(secret) {
            let digest = sha256(secret);
            let found = self.store.read(move |view| view.console_token(&digest)).await?;
            if found.is_some() || !self.store.is_shared() || began.elapsed() > ARRIVAL {
                let clock = self.store.clock();
                // Until its deadline has been moved, a pass is judged as if the clock had not been set back.
                let now = clock.read().now + clock.setback().map_or(Span::zero(), |setback| setback.span);
                let is_withdrawn =
                    |pass: &ConsoleToken| self.withdrawals.lock().iter().any(|is_withdrawn| is_withdrawn(pass));
                return Ok(found.filter(|pass| pass.holds(now) && !is_withdrawn(pass)));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(None)
    }
}
