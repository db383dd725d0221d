//! A bound on the memory of the calls in flight. Each kind of caller has a budget of its own, so a flood from the
//! agent leaves people able to answer, and an admin able to freeze.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use http_body::Frame;
use prost::bytes::Bytes;
use sayso_core::call::limits;
use tokio::time::{Sleep, sleep};
use tonic::{Status, body::Body};

use crate::identity::Kind;

/// What any call costs, however small its messages.
const LEAST: usize = 32 << 10;
/// What calls with large messages may come to.
const FOR_LARGE: usize = 48 << 20;
/// The rest is for small ones alone, so that plain checks go on meanwhile.
const FOR_ALL: usize = 96 << 20;
/// A request that has not arrived by then gives up its share.
const UPLOAD_TIME: Duration = Duration::from_secs(20);

/// Streams last, so theirs are apart from those of calls.
#[derive(Default)]
pub struct Budgets([[Arc<AtomicUsize>; 2]; 6]);

/// One call's share. It only grows, since buffers keep their size, and it is returned when the last holder drops it.
pub struct Charge {
    budget: Arc<AtomicUsize>,
    bytes: AtomicUsize,
}

impl Budgets {
    /// `None` for a call that needs no credential.
    pub fn open(&self, kind: Option<&Kind>, is_stream: bool) -> Result<Arc<Charge>, Status> {
        let class = match kind {
            None => 0,
            Some(Kind::Agent) => 1,
            Some(Kind::Executor) => 2,
            Some(Kind::Approver) => 3,
            Some(Kind::Person(_) | Kind::Inbox(_)) => 4,
            Some(Kind::Admin) => 5,
        };
        let charge = Charge { budget: self.0[class][usize::from(is_stream)].clone(), bytes: AtomicUsize::new(0) };
        charge.cover(0).map(|()| Arc::new(charge))
    }
}

impl Charge {
    /// A message is in memory twice, as bytes and decoded.
    pub fn cover(&self, message: usize) -> Result<(), Status> {
        let wanted = LEAST.max(2 * message);
        let Some(more) = wanted.checked_sub(self.bytes.load(Relaxed)).filter(|more| *more > 0) else { return Ok(()) };
        let most = if wanted > LEAST { FOR_LARGE } else { FOR_ALL };
        let taken = self.budget.fetch_update(Relaxed, Relaxed, |used| Some(used + more).filter(|used| *used <= most));
        taken.map_err(|_| Status::resource_exhausted("callers of this kind have too much in flight; try again"))?;
        self.bytes.fetch_add(more, Relaxed);
        Ok(())
    }

    pub fn request(self: &Arc<Self>, body: Body) -> Body {
        Body::new(Charged { body, charge: self.clone(), received: Some(0), deadline: None })
    }

    pub fn response(self: &Arc<Self>, body: Body) -> Body {
        Body::new(Charged { body, charge: self.clone(), received: None, deadline: None })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

struct Charged {
    body: Body,
    charge: Arc<Charge>,
    /// `None` for a response.
    received: Option<usize>,
    /// Set once a request has had to be waited for.
    deadline: Option<Pin<Box<Sleep>>>,
}

/// Bytes that wait for a reader, and stay charged until it has taken them.
struct Unsent {
    bytes: Bytes,
    _charge: Arc<Charge>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Charged {
    fn pass(&mut self, bytes: Bytes) -> Result<Bytes, Status> {
        let Some(received) = &mut self.received else {
            self.charge.cover(bytes.len())?;
            return Ok(Bytes::from_owner(Unsent { bytes, _charge: self.charge.clone() }));
        };
        // gRPC states a message's length first, so a flood is refused before it has been read.
        let stated = bytes
            .get(1..5)
            .filter(|_| *received == 0)
            .and_then(|length| length.try_into().ok())
            .map_or(0, u32::from_be_bytes) as usize;
        *received += bytes.len();
        self.charge.cover(if stated <= limits::REQUEST.0 { stated.max(*received) } else { *received }).map(|()| bytes)
    }
}

impl http_body::Body for Charged {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        if polled.is_pending() && self.received.is_some() {
            ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(UPLOAD_TIME))).as_mut().poll(context));
            return Poll::Ready(Some(Err(Status::deadline_exceeded("the request took over 20 seconds to arrive"))));
        }
        let passed = match ready!(polled).map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(bytes))) => self.pass(bytes).map(Frame::data),
            Some(Ok(Err(trailers))) => Ok(trailers),
            Some(Err(status)) => Err(status),
            None => return Poll::Ready(None),
        };
        Poll::Ready(Some(match passed {
            // A response that has begun can only say so in its trailers.
            Err(status) if self.received.is_none() => {
                let mut trailers = http::HeaderMap::new();
                self.body = Body::empty();
                status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
            }
            passed => passed,
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
