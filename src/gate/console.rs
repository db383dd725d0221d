//! Links into the console, and the sessions that they open.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::digest::sha256;

use super::{Error, Gate, events};
use crate::{
    audit::Event,
    identity::{Caller, ConsoleToken, Holder, Origin, Stage, Tokens},
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// How long a console token that another sidecar has just made may take to arrive.
const ARRIVAL: Duration = Duration::from_secs(1);

/// Says whether the credential that made a console token is gone.
pub type Withdrawn = Arc<dyn Fn(&ConsoleToken) -> bool + Send + Sync>;

impl Gate {
    /// `bearer` is the token that the caller came with.
    pub async fn create_link(
        &self,
        caller: &Caller,
        bearer: &str,
        holder: Holder,
    ) -> Result<(ConsoleToken, String), Error> {
        let origin = Origin {
            agent: self.agent.clone(),
            sidecar: self.journal.chain().to_owned(),
            fingerprint: Tokens::fingerprint(&caller.credential, bearer),
        };
        let event = events::by(caller, self.event(EventKind::ConsoleLinkCreated));
        let credential = caller.credential.clone();
        let created = self.store.transact(move |txn| {
            let (issued, link) = ConsoleToken::new(
                Stage::Link,
                holder.clone(),
                credential.clone(),
                Some(origin.clone()),
                txn.now,
                txn.clock_steps()?.set_back,
            )?;
            let message =
                format!("for {}", issued.caller().person().map_or("an admin", |person| person.subject.as_str()));
            txn.put([Record::ConsoleToken(issued.clone())], Event { message, ..event.clone() }).map(|()| (issued, link))
        });
        Ok(created.await?)
    }

    pub async fn open_session(&self, link: &str) -> Result<(ConsoleToken, String), Error> {
        let known = self.console_token(Stage::Link, link).await?.ok_or(Error::BadLink)?;
        let event = events::by(&known.caller(), self.event(EventKind::ConsoleSessionOpened));
        let opened = self.store.transact(move |txn| {
            let steps = txn.clock_steps()?;
            let holds = |link: &ConsoleToken| link.holds(steps.time_for(link.set_back, txn.now));
            let Some(link) = txn.console_token(&known.digest)?.filter(holds) else {
                return Ok(None);
            };
            let (session, secret) = ConsoleToken::new(
                Stage::Session,
                link.holder.clone(),
                link.credential.clone(),
                link.origin.clone(),
                txn.now,
                steps.set_back,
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
            for issued in txn.console_tokens()?.into_iter().filter(|issued| !issued.spent && is_withdrawn(issued)) {
                let event = events::by(&issued.caller(), event.clone());
                txn.put([Record::ConsoleToken(ConsoleToken { spent: true, ..issued })], event)?;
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

    /// The console token with this secret, while it holds. Anyone can make up a secret, so the authority is never asked.
    pub async fn console_token(&self, stage: Stage, secret: &str) -> Result<Option<ConsoleToken>, StoreError> {
        let began = Instant::now();
        while stage.fits(secret) {
            let digest = sha256(secret);
            let (found, steps) =
                self.store.read(move |view| Ok((view.console_token(&digest)?, view.clock_steps()?))).await?;
            if found.is_some() || !self.store.is_shared() || began.elapsed() > ARRIVAL {
                let clock = self.store.clock();
                let now = clock.read().now + clock.unrecorded_setback(steps.last_setback).unwrap_or_default();
                let is_withdrawn =
                    |issued: &ConsoleToken| self.withdrawals.lock().iter().any(|is_withdrawn| is_withdrawn(issued));
                return Ok(
                    found.filter(|issued| issued.holds(steps.time_for(issued.set_back, now)) && !is_withdrawn(issued))
                );
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(None)
    }
}
