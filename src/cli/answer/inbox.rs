//! The pending calls, kept up to date across restarts of the sidecar, and the alert when one needs the person.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tonic::Streaming;

use super::{RETRY_PAUSE, person::Person, terminal::Terminal};
use crate::{
    approvers::effects,
    cli::{connection::Client, display::escape},
    client::Failure,
    proto::{self, Approval, ApprovalFilter, ApprovalState, WatchApprovalsRequest, WatchApprovalsResponse},
    system::notification,
};

/// Changes that come within this time are taken together, so that a backlog rings once.
const BATCH_TIME: Duration = Duration::from_millis(50);

/// A call's place in the queue: oldest first.
type Place = (Option<DateTime<Utc>>, String);

fn place(approval: &Approval) -> Place {
    (approval.create_time.and_then(proto::time), approval.id.clone())
}

#[derive(Default)]
pub struct Inbox {
    /// The calls that this person's vote can help.
    own: BTreeMap<Place, Arc<Approval>>,
    /// The calls that wait for other people alone.
    others: BTreeMap<Place, Arc<Approval>>,
    /// The sidecar cannot be reached, so no call is known to wait.
    pub is_offline: bool,
}

impl Inbox {
    pub fn calls(&self) -> impl Iterator<Item = &Arc<Approval>> {
        self.own.values()
    }

    pub fn holds(&self, approval: &Approval) -> bool {
        self.own.contains_key(&place(approval))
    }

    /// The call as it is now.
    pub fn latest(&self, approval: &Approval) -> Option<&Approval> {
        self.own.get(&place(approval)).map(Arc::as_ref)
    }

    pub fn count_for_others(&self) -> usize {
        self.others.len()
    }

    fn update(&mut self, approval: Approval, person: &Person) {
        let place = place(&approval);
        self.own.remove(&place);
        self.others.remove(&place);
        if approval.state() == ApprovalState::Pending {
            let calls = if person.can_help(&approval) { &mut self.own } else { &mut self.others };
            calls.insert(place, Arc::new(approval));
        }
    }
}

pub struct Follower<'a> {
    client: &'a Client,
    person: &'a Person,
    filter: ApprovalFilter,
    is_quiet: bool,
    inbox: watch::Sender<Inbox>,
    /// How many reminders each call had at its last alert, so that a restart rings for none of them again.
    alerted: HashMap<String, u32>,
}

impl<'a> Follower<'a> {
    pub fn new(
        client: &'a Client,
        person: &'a Person,
        filter: ApprovalFilter,
        is_quiet: bool,
        inbox: watch::Sender<Inbox>,
    ) -> Self {
        Self { client, person, filter, is_quiet, inbox, alerted: HashMap::new() }
    }

    /// Returns only with a failure that waiting would not cure.
    pub async fn run(mut self) -> Failure {
        loop {
            let request = WatchApprovalsRequest { filter: Some(self.filter.clone()) };
            match self.client.call(self.client.approvals().watch_approvals(request)).await {
                Ok(mut stream) => {
                    self.inbox.send_replace(Inbox::default());
                    // Whatever ended the stream, opening the next one tells whether it lasts.
                    while let Some(batch) = next_batch(&mut stream).await {
                        self.take_in(batch);
                    }
                }
                Err(failure) if failure.is_transient() => {}
                Err(failure) => return failure,
            }
            if !self.inbox.borrow().is_offline {
                self.inbox.send_replace(Inbox { is_offline: true, ..Inbox::default() });
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn take_in(&mut self, batch: Vec<Approval>) {
        let mut news = Vec::new();
        for approval in &batch {
            if approval.state() != ApprovalState::Pending || !self.person.can_help(approval) {
                self.alerted.remove(&approval.id);
            } else if self.alerted.insert(approval.id.clone(), approval.reminders) != Some(approval.reminders) {
                news.push(approval);
            }
        }
        if let [first, rest @ ..] = &news[..]
            && !self.is_quiet
        {
            alert(first, rest.len());
        }
        self.inbox.send_modify(|inbox| batch.into_iter().for_each(|approval| inbox.update(approval, self.person)));
    }
}

/// Returns `None` once the stream has ended.
async fn next_batch(stream: &mut Streaming<WatchApprovalsResponse>) -> Option<Vec<Approval>> {
    let mut batch = Vec::from_iter(stream.message().await.ok()??.approval);
    let deadline = Instant::now() + BATCH_TIME;
    while let Ok(change) = timeout_at(deadline, stream.message()).await {
        batch.extend(change.ok()??.approval);
    }
    Some(batch)
}

fn alert(approval: &Approval, more: usize) {
    let waits = if approval.reminders > 0 { "is still waiting" } else { "is waiting" };
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    let title = format!("{} {waits} ({}){more}", escape::word(&approval.tool), escape::word(&approval.code));
    // An effect may respell a secret, as when it resolves a path, and masking then misses it.
    let body = if approval.holds_secret { String::new() } else { effects::brief(&approval.effects) };
    Terminal::ring_bell();
    notification::show(&title, &escape::text(&body));
}
