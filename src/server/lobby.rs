//! A bound on connections. A newcomer always gets in, and the one that has been quiet longest makes way, so
//! that no flood of idle connections can keep an admin out.

use std::{
    collections::HashMap,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use axum::serve::Listener;
use futures_util::{Stream, stream, task::AtomicWaker};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tonic::transport::server::Connected;

pub struct Lobby {
    most: usize,
    /// Counts reads and writes, and so orders the connections by their last one.
    clock: AtomicU64,
    seats: Mutex<HashMap<u64, Arc<Seat>>>,
}

#[derive(Default)]
struct Seat {
    last_used: AtomicU64,
    is_lost: AtomicBool,
    task: AtomicWaker,
}

/// A listener whose connections share a lobby.
pub struct Door<L>(pub L, pub Arc<Lobby>);

pub struct Guest<T> {
    stream: T,
    number: u64,
    seat: Arc<Seat>,
    lobby: Arc<Lobby>,
}

impl Lobby {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, clock: AtomicU64::new(0), seats: Mutex::default() })
    }

    fn admit<T>(self: &Arc<Self>, stream: T) -> Guest<T> {
        let (mut seats, number) = (self.seats.lock(), self.clock.fetch_add(1, Relaxed));
        let quietest =
            (seats.len() >= self.most).then(|| seats.iter().min_by_key(|(_, seat)| seat.last_used.load(Relaxed)));
        if let Some(seat) = quietest.flatten().map(|(number, _)| *number).and_then(|number| seats.remove(&number)) {
            seat.is_lost.store(true, Relaxed);
            seat.task.wake();
        }
        let seat = Arc::new(Seat { last_used: number.into(), ..Seat::default() });
        seats.insert(number, seat.clone());
        Guest { stream, number, seat, lobby: self.clone() }
    }
}

impl<L: Listener> Listener for Door<L> {
    type Io = Guest<L::Io>;
    type Addr = L::Addr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        let (stream, address) = self.0.accept().await;
        (self.1.admit(stream), address)
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.0.local_addr()
    }
}

pub fn incoming<L: Listener>(listener: L) -> impl Stream<Item = io::Result<L::Io>> {
    stream::unfold(listener, async |mut listener| Some((Ok(listener.accept().await.0), listener)))
}

impl<T: Unpin> Guest<T> {
    fn with<R>(
        &mut self,
        context: &mut Context<'_>,
        io: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        self.seat.task.register(context.waker());
        if self.seat.is_lost.load(Relaxed) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let outcome = io(Pin::new(&mut self.stream), context);
        if outcome.is_ready() {
            self.seat.last_used.store(self.lobby.clock.fetch_add(1, Relaxed), Relaxed);
        }
        outcome
    }
}

impl<T> Drop for Guest<T> {
    fn drop(&mut self) {
        self.lobby.seats.lock().remove(&self.number);
    }
}

impl<T> Connected for Guest<T> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl<T: AsyncRead + Unpin> AsyncRead for Guest<T> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().with(context, |stream, context| stream.poll_read(context, buffer))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Guest<T> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().with(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().with(context, |stream, context| stream.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(context)
    }
}
