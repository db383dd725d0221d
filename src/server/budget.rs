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

/// Every call is charged at least this, however small its messages.
const MIN_CHARGE: usize = 32 << 10;
/// A call with a large message is refused if it would take its budget past this.
const LARGE_CALLS_LIMIT: usize = 48 << 20;
/// Small calls may go on up to this, so that plain checks still work during a flood of large ones.
const TOTAL_LIMIT: usize = 96 << 20;
/// A request that has not arrived by then gives up its share.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(20);

/// The bytes in use by each kind of caller. Streams are long-lived, so they are counted apart from other calls.
#[derive(Default)]
pub struct Budgets([[Arc<AtomicUsize>; 2]; 6]);

/// One call's share. It only grows, since buffers keep their size, and it is returned when the last holder drops it.
pub struct Charge {
    budget: Arc<AtomicUsize>,
    bytes: AtomicUsize,
}

impl Budgets {
    /// Starts the charge for one call. `kind` is `None` if the call needs no credential.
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
        charge.grow_to_fit(0).map(|()| Arc::new(charge))
    }
}

impl Charge {
    /// Charges twice the message's size, because it is in memory both as bytes and decoded.
    pub fn grow_to_fit(&self, message: usize) -> Result<(), Status> {
        let wanted = MIN_CHARGE.max(2 * message);
        let Some(more) = wanted.checked_sub(self.bytes.load(Relaxed)).filter(|more| *more > 0) else { return Ok(()) };
        let limit = if wanted > MIN_CHARGE { LARGE_CALLS_LIMIT } else { TOTAL_LIMIT };
        let taken = self.budget.fetch_update(Relaxed, Relaxed, |used| Some(used + more).filter(|used| *used <= limit));
        taken.map_err(|_| Status::resource_exhausted("callers of this kind have too much in flight; try again"))?;
        self.bytes.fetch_add(more, Relaxed);
        Ok(())
    }

    pub fn request(self: &Arc<Self>, body: Body) -> Body {
        Body::new(ChargedBody { body, charge: self.clone(), received: Some(0), deadline: None })
    }

    pub fn response(self: &Arc<Self>, body: Body) -> Body {
        Body::new(ChargedBody { body, charge: self.clone(), received: None, deadline: None })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budget.fetch_sub(*self.bytes.get_mut(), Relaxed);
    }
}

struct ChargedBody {
    body: Body,
    charge: Arc<Charge>,
    /// The bytes of a request that have arrived. It is `None` for a response.
    received: Option<usize>,
    /// The timer starts only when a request first has to be waited for, since most arrive whole.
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

impl ChargedBody {
    fn charge_for(&mut self, bytes: Bytes) -> Result<Bytes, Status> {
        let Some(received) = &mut self.received else {
            self.charge.grow_to_fit(bytes.len())?;
            return Ok(Bytes::from_owner(Unsent { bytes, _charge: self.charge.clone() }));
        };
        // gRPC states a message's length first, so a flood is refused before it has been read.
        let stated = bytes
            .get(1..5)
            .filter(|_| *received == 0)
            .and_then(|length| length.try_into().ok())
            .map_or(0, u32::from_be_bytes) as usize;
        *received += bytes.len();
        self.charge
            .grow_to_fit(if stated <= limits::REQUEST.0 { stated.max(*received) } else { *received })
            .map(|()| bytes)
    }
}

impl http_body::Body for ChargedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        if polled.is_pending() && self.received.is_some() {
            ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(UPLOAD_TIMEOUT))).as_mut().poll(context));
            return Poll::Ready(Some(Err(Status::deadline_exceeded("the request took over 20 seconds to arrive"))));
        }
        let charged = match ready!(polled).map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(bytes))) => self.charge_for(bytes).map(Frame::data),
            Some(Ok(Err(trailers))) => Ok(trailers),
            Some(Err(status)) => Err(status),
            None => return Poll::Ready(None),
        };
        Poll::Ready(Some(match charged {
            // A response that has begun can report an error only in its trailers.
            Err(status) if self.received.is_none() => {
                let mut trailers = http::HeaderMap::new();
                self.body = Body::empty();
                status.add_header(&mut trailers).map(|()| Frame::trailers(trailers))
            }
            charged => charged,
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
