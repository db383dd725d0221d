//! A bound on connections. A new one is always accepted, and the one that has been idle longest is closed, so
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

pub struct ConnectionLimiter {
    limit: usize,
    /// Counts reads and writes, and so orders the connections by their last one.
    clock: AtomicU64,
    permits: Mutex<HashMap<u64, Arc<ConnectionPermit>>>,
}

#[derive(Default)]
struct ConnectionPermit {
    last_used: AtomicU64,
    is_revoked: AtomicBool,
    task: AtomicWaker,
}

/// A listener whose connections share a limiter.
pub struct LimitedListener<L>(pub L, pub Arc<ConnectionLimiter>);

pub struct LimitedStream<T> {
    stream: T,
    number: u64,
    permit: Arc<ConnectionPermit>,
    limiter: Arc<ConnectionLimiter>,
}

impl ConnectionLimiter {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, clock: AtomicU64::new(0), permits: Mutex::default() })
    }

    fn admit<T>(self: &Arc<Self>, stream: T) -> LimitedStream<T> {
        let mut permits = self.permits.lock();
        let number = self.clock.fetch_add(1, Relaxed);
        let quietest = (permits.len() >= self.limit)
            .then(|| permits.iter().min_by_key(|(_, permit)| permit.last_used.load(Relaxed)));
        if let Some(permit) = quietest.flatten().map(|(number, _)| *number).and_then(|number| permits.remove(&number)) {
            permit.is_revoked.store(true, Relaxed);
            permit.task.wake();
        }
        let permit = Arc::new(ConnectionPermit { last_used: number.into(), ..ConnectionPermit::default() });
        permits.insert(number, permit.clone());
        LimitedStream { stream, number, permit, limiter: self.clone() }
    }
}

impl<L: Listener> Listener for LimitedListener<L> {
    type Io = LimitedStream<L::Io>;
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

impl<T: Unpin> LimitedStream<T> {
    fn with<R>(
        &mut self,
        context: &mut Context<'_>,
        io: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        self.permit.task.register(context.waker());
        if self.permit.is_revoked.load(Relaxed) {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let outcome = io(Pin::new(&mut self.stream), context);
        if outcome.is_ready() {
            self.permit.last_used.store(self.limiter.clock.fetch_add(1, Relaxed), Relaxed);
        }
        outcome
    }
}

impl<T> Drop for LimitedStream<T> {
    fn drop(&mut self) {
        self.limiter.permits.lock().remove(&self.number);
    }
}

impl<T> Connected for LimitedStream<T> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl<T: AsyncRead + Unpin> AsyncRead for LimitedStream<T> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().with(context, |stream, context| stream.poll_read(context, buffer))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for LimitedStream<T> {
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
