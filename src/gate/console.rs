//! Links into the console, and the sessions that they open.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Error, Gate, events};
use crate::{
    audit::Event,
    clock,
    digest::sha256,
    identity::{Caller, Holder, Pass, Stage},
    proto::EventKind,
    store::{Record, StoreError, Txn},
};

/// How long a pass that another replica has just made may take to arrive.
const ARRIVAL: Duration = Duration::from_secs(1);

impl Gate {
    pub async fn create_link(&self, caller: &Caller, holder: Holder) -> Result<(Pass, String), Error> {
        let (event, credential) =
            (events::by(caller, self.event(EventKind::ConsoleLinkCreated)), caller.credential.clone());
        let created = self.store.transact(move |txn| {
            let (pass, link) = Pass::new(Stage::Link, holder.clone(), credential.clone(), txn.now)?;
            let message =
                format!("for {}", pass.caller().person().map_or("an admin", |person| person.subject.as_str()));
            txn.put([Record::Pass(pass.clone())], Event { message, ..event.clone() }).map(|()| (pass, link))
        });
        Ok(created.await?)
    }

    pub async fn open_session(&self, link: &str) -> Result<(Pass, String), Error> {
        let known = self.pass(Stage::Link, link).await?.ok_or(Error::BadLink)?;
        let event = events::by(&known.caller(), self.event(EventKind::ConsoleSessionOpened));
        let opened = self.store.transact(move |txn| {
            let Some(link) = txn.pass(&known.digest)?.filter(|link| link.holds(txn.now)) else { return Ok(None) };
            let (session, secret) = Pass::new(Stage::Session, link.holder.clone(), link.credential.clone(), txn.now)?;
            txn.put([Pass { spent: true, ..link }, session.clone()].map(Record::Pass), event.clone())?;
            Ok(Some((session, secret)))
        });
        opened.await?.ok_or(Error::BadLink)
    }

    pub async fn close_session(&self, secret: &str) -> Result<(), Error> {
        let Some(session) = self.pass(Stage::Session, secret).await? else { return Ok(()) };
        let event = events::by(&session.caller(), self.event(EventKind::ConsoleSessionClosed));
        let closed = Record::Pass(Pass { spent: true, ..session });
        Ok(self.store.transact(move |txn| txn.put([closed.clone()], event.clone())).await?)
    }

    /// Ends the links and sessions that these tokens made, however long the store is away.
    pub async fn close_sessions_of(self: Arc<Self>, credentials: Vec<String>) {
        let event = Event { message: "its token was withdrawn".into(), ..self.event(EventKind::ConsoleSessionClosed) };
        let close = move |txn: &mut Txn| {
            for pass in txn.passes()?.into_iter().filter(|pass| !pass.spent && credentials.contains(&pass.credential)) {
                let event = events::by(&pass.caller(), event.clone());
                txn.put([Record::Pass(Pass { spent: true, ..pass })], event)?;
            }
            Ok(())
        };
        while self.store.transact(close.clone()).await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// The pass with this secret, while it holds. Anyone can make up a secret, so the authority is never asked.
    pub async fn pass(&self, stage: Stage, secret: &str) -> Result<Option<Pass>, StoreError> {
        let began = Instant::now();
        while stage.fits(secret) {
            let digest = sha256(secret);
            let found = self.store.read(move |view| view.pass(&digest)).await?;
            if found.is_some() || !self.store.is_shared() || began.elapsed() > ARRIVAL {
                return Ok(found.filter(|pass| pass.holds(clock::now())));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(None)
    }
}
