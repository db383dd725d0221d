//! The simulation's sidecars: real gates, committers and replicas, which are made to take turns.

use std::{fs, sync::Arc};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use sayso_core::{
    approval::{Approval, Claim},
    call::{Call, Level, Person, Requester},
    digest::{new_id, sha256_of_parts},
    policy::{Freeze, Owner, Policy, Sources},
    time::{Span, Time},
};
use tempfile::TempDir;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    task::JoinHandle,
};

use super::{Request, Step};
use crate::{
    audit::{Event, Journal},
    gate::{Answer, Decision, Gate, Revocation, Stand, Viewer},
    identity::{Caller, Kind, SigningKey},
    proto::EventKind,
    store::{
        Clock, Purpose, Record, Replica, Txn,
        scripted_fleet::{Database, FLEET, Fate, Member, Paused, pending_scope, scope_named},
    },
    testing::{at, subject},
};

/// Three replicas of one agent, and a sidecar of another.
const AGENTS: [&str; 4] = ["ops", "ops", "ops", "billing"];
pub const SIDECARS: usize = AGENTS.len();
pub const LIMIT: u32 = 1;
pub const MAX_PENDING: usize = 2;
pub const STANDING_CALLS: u32 = 1;

/// One of the checks that the authority makes before it commits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Conversations,
    Limits,
    Marks,
    PendingCounts,
    Freezes,
    Lists,
}

/// Any grant that a request was given, with its call.
type Granted = Option<(String, Call)>;

struct Sidecar {
    gate: Arc<Gate>,
    attempts: UnboundedReceiver<Paused>,
    /// The request in progress, and its paused attempt.
    busy: Option<(JoinHandle<Granted>, Paused)>,
}

pub struct Fleet {
    database: Arc<Mutex<Database>>,
    time: Arc<Mutex<Time>>,
    sidecars: Vec<Sidecar>,
    removed: Option<Check>,
    /// Each schedule has a requester and conversations of its own, so that it need not start its sidecars anew.
    requester: String,
    grants: Vec<(String, Call)>,
    _folder: TempDir,
}

pub fn approval_in(event: &Event) -> Option<Approval> {
    let record = serde_json::from_str(event.records.first()?.get()).unwrap();
    if let Record::Approval(approval) = record { Some(approval) } else { None }
}

impl Fleet {
    pub async fn start(removed: Option<Check>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let policy = format!(
            "version: 1
roles: {{default: admin}}
tools: {{scale: {{level: confirm}}, restart: {{level: confirm}}, take: {{level: read}}}}
approvals: {{max_pending: {MAX_PENDING}, pending_for: 1h, valid_for: 1h, grant_for: 1h}}
rules:
  - {{name: alone, tools: [restart], effect: unattended}}
  - {{name: few, tools: [restart], effect: limit, limit: {{calls: {LIMIT}, per: 1h, by: requester}}}}
  - {{name: takes, tools: [take], effect: mark, mark: {{name: taken, for: 1h, by: requester}}}}
  - {{name: once, tools: [take], when: 'marked(\"taken\")', effect: deny}}
  - {{name: similar, tools: [scale], effect: remember, remember: {{scope: '[\"scale\"]', for: 1h, calls: {STANDING_CALLS}}}}}"
        );
        fs::write(path("policy.yaml"), policy).unwrap();
        SigningKey::generate(&path("key")).unwrap();
        let policy =
            Arc::new(ArcSwap::from_pointee(Policy::load(&path("policy.yaml"), &mut Sources::default()).unwrap()));
        let key = Arc::new(ArcSwap::from_pointee(SigningKey::read(&path("key")).unwrap()));
        let journal = Arc::new(Journal::open(&path("audit")).unwrap());
        let database = Arc::<Mutex<Database>>::default();
        let time = Arc::new(Mutex::new(at(0)));
        let start = |(number, agent): (usize, &str)| {
            let (paused, attempts) = unbounded_channel();
            let replica = Arc::new(Replica::open(&path(&number.to_string()), Purpose::Fleet(agent.into())).unwrap());
            let member = Box::new(Member::new(database.clone(), agent, Clock::Scripted(time.clone()), paused));
            let gate =
                Gate::start(agent.into(), policy.clone(), key.clone(), journal.clone(), (replica, member)).unwrap();
            tokio::spawn(gate.store.batch.clone().write_inline());
            Sidecar { gate: Arc::new(gate), attempts, busy: None }
        };
        let sidecars = AGENTS.into_iter().enumerate().map(start).collect();
        let mut fleet =
            Self { database, time, sidecars, removed, requester: String::new(), grants: Vec::new(), _folder: folder };
        fleet.settle().await;
        fleet
    }

    /// Returns the events that were committed.
    pub async fn run(&mut self, number: u32, steps: &[Step]) -> Vec<Event> {
        self.requester = format!("user-{number}");
        self.grants.clear();
        self.database.lock().events.clear();
        for step in steps {
            *self.time.lock() += Span::microseconds(1);
            self.remove_check();
            if self.sidecars[step.sidecar].busy.is_none() {
                self.begin(step.sidecar, step.request).await;
                if !step.finishes {
                    continue;
                }
            }
            self.go_on(step.sidecar, step.fate).await;
            if step.finishes || step.fate != Fate::Arrives {
                self.finish(step.sidecar).await;
            }
            // A sidecar would catch up at its next tick, which no schedule could repeat.
            if step.fate != Fate::Arrives {
                self.complete(step.sidecar, Request::CatchUp).await;
            }
        }
        for sidecar in 0..SIDECARS {
            self.finish(sidecar).await;
        }
        let events = std::mem::take(&mut self.database.lock().events);
        self.settle().await;
        events
    }

    /// Leaves every replica current, and nothing frozen.
    async fn settle(&mut self) {
        self.complete(0, Request::CatchUp).await;
        while !self.sidecars[0].gate.freezes(&Viewer::Everyone).is_empty() {
            self.complete(0, Request::Thaw).await;
        }
        for sidecar in 1..SIDECARS {
            self.complete(sidecar, Request::CatchUp).await;
        }
    }

    fn remove_check(&self) {
        let mut database = self.database.lock();
        database.takes_lists_as_empty = self.removed == Some(Check::Lists);
        database.unchecked = match self.removed {
            Some(Check::Conversations) => {
                [0, 1].map(|n| scope_named(&Claim::slot("ops", &self.conversation(n)))).into()
            }
            Some(Check::Limits) => [scope_named(&sha256_of_parts(["few", "ops", &self.requester])[..32])].into(),
            Some(Check::Marks) => {
                [scope_named(&Owner { requester: self.requester.clone(), ..Owner::default() }.slot("ops", "taken"))]
                    .into()
            }
            Some(Check::PendingCounts) => {
                database.events.iter().filter_map(approval_in).map(|one| pending_scope(&one)).collect()
            }
            Some(Check::Freezes) => [FLEET].into(),
            Some(Check::Lists) | None => [].into(),
        };
    }

    fn conversation(&self, number: usize) -> String {
        format!("{}-{number}", self.requester)
    }

    async fn begin(&mut self, sidecar: usize, request: Request) {
        let task = tokio::spawn(self.request(self.sidecars[sidecar].gate.clone(), request));
        self.wait(sidecar, task).await;
    }

    async fn go_on(&mut self, sidecar: usize, fate: Fate) {
        if let Some((task, paused)) = self.sidecars[sidecar].busy.take() {
            paused.send(fate).unwrap();
            self.wait(sidecar, task).await;
        }
    }

    async fn finish(&mut self, sidecar: usize) {
        while self.sidecars[sidecar].busy.is_some() {
            self.go_on(sidecar, Fate::Arrives).await;
        }
    }

    async fn complete(&mut self, sidecar: usize, request: Request) {
        self.begin(sidecar, request).await;
        self.finish(sidecar).await;
    }

    /// Waits until the request has its answer, or its next attempt is paused.
    async fn wait(&mut self, sidecar: usize, mut task: JoinHandle<Granted>) {
        let sidecar = &mut self.sidecars[sidecar];
        tokio::select! {
            grant = &mut task => self.grants.extend(grant.unwrap()),
            paused = sidecar.attempts.recv() => sidecar.busy = Some((task, paused.unwrap())),
        }
    }

    /// Errors and refusals are no concern here. Only what is committed is.
    fn request(&self, gate: Arc<Gate>, request: Request) -> impl Future<Output = Granted> + use<> {
        let person = Person::named(subject(if self.requester.is_empty() { "nobody" } else { &self.requester }));
        let caller = Caller { kind: Kind::Admin, credential: "admin".into() };
        let conversations = [0, 1].map(|number| self.conversation(number));
        let grants = self.grants.clone();
        let is_raise = |event: &&Event| event.kind == EventKind::ApprovalRequested;
        let raised: Vec<_> = self.database.lock().events.iter().filter(is_raise).cloned().collect();
        async move {
            let raised = |back| raised.iter().nth_back(back);
            let call = |tool: &str, conversation: &str, args_json: &str| Call {
                tool: tool.into(),
                conversation: conversation.into(),
                args_json: args_json.into(),
                ..Call::default()
            };
            let check = async |call: Call| {
                let answer = gate.check(call.clone().into(), Some(Requester::Named(person.clone()))).await.ok()?;
                Some((answer.attachments.grant, call)).filter(|(grant, _)| !grant.is_empty())
            };
            let vote = async |back, approves, stands: bool| {
                let stand = stands.then_some(Stand { duration: Span::hours(1), calls: None });
                let decision = Decision {
                    approval_id: raised(back)?.approval_id.clone(),
                    approves,
                    message: String::new(),
                    stand,
                };
                gate.record(&caller, person.clone(), Answer::Decisions(vec![decision])).await.ok().map(drop)
            };
            match request {
                Request::Ask { conversation, call: n } => {
                    return check(call("scale", &conversations[conversation], &format!(r#"{{"n":{n}}}"#))).await;
                }
                Request::Unattended { conversation } => {
                    return check(call("restart", &conversations[conversation], "{}")).await;
                }
                Request::Take { conversation } => return check(call("take", &conversations[conversation], "{}")).await,
                Request::Retry { back } => {
                    return check(call("scale", &raised(back)?.conversation, &raised(back)?.args_json)).await;
                }
                Request::Approve { back, stands } => vote(back, true, stands).await?,
                Request::Reject { back } => vote(back, false, false).await?,
                Request::Cancel { back } => drop(gate.cancel(raised(back)?.approval_id.clone()).await),
                Request::Revoke { back } => {
                    drop(gate.revoke(&caller, None, Revocation::Ids(vec![raised(back)?.approval_id.clone()])).await);
                }
                Request::Redeem { back } => {
                    let (grant, call) = grants.into_iter().nth_back(back)?;
                    drop(gate.redeem(&caller, grant, (call.tool, call.args_json)).await);
                }
                Request::Freeze => drop(gate.freeze(&caller, freeze_of_all(), None).await),
                Request::Thaw => drop(gate.thaw(&caller, gate.freezes(&Viewer::Everyone).pop()?.id).await),
                Request::CatchUp => {
                    let catch_up = |txn: &mut Txn| {
                        txn.require_current();
                        Ok(())
                    };
                    drop(gate.store.transact(catch_up).await);
                }
            }
            None
        }
    }
}

fn freeze_of_all() -> Freeze {
    Freeze {
        id: new_id("fz"),
        agent: None,
        requester: None,
        tool: None,
        from_level: Level::Confirm,
        note: "incident".into(),
        author: None,
        expire_time: None,
        thawed: false,
    }
}
