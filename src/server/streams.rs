//! Streams that end when the client leaves, the sidecar drains, or the credential stops working.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Response, Status};

use super::{Sidecar, auth::Access, budget::Charge};

pub type Stream<T> = BoxStream<'static, Result<T, Status>>;

/// Holds one batch, so that a slow reader slows its own stream and costs no memory.
pub struct StreamSender<T> {
    batches: mpsc::Sender<Vec<Result<T, Status>>>,
    charge: Arc<Charge>,
}

impl<T: Message> StreamSender<T> {
    pub async fn send_all(&self, items: impl IntoIterator<Item = T>) -> Result<(), Status> {
        let batch: Vec<_> = items.into_iter().map(Ok).collect();
        self.charge.grow_to_fit(batch.iter().flatten().map(T::encoded_len).sum())?;
        self.batches.send(batch).await.map_err(|_| Status::cancelled("the client has left"))
    }
}

impl Sidecar {
    pub(super) fn stream<T, F>(&self, access: Access, produce: impl FnOnce(StreamSender<T>) -> F) -> Response<Stream<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel(1);
        let producing = produce(StreamSender { batches: sender.clone(), charge: access.charge.clone() });
        let sidecar = self.clone();
        let role = self.gate.role(&access.caller);
        tokio::spawn(async move {
            let revoked = async {
                while access.is_still_valid(&sidecar, role).await {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            };
            let ended = tokio::select! {
                ended = producing => ended,
                () = sender.closed() => Ok(()),
                () = sidecar.draining.cancelled() => Err(Status::unavailable("the sidecar is stopping")),
                () = revoked => Err(Status::unauthenticated("the credential has expired, or it or its role has changed")),
            };
            if let Err(status) = ended {
                sender.send(vec![Err(status)]).await.ok();
            }
        });
        Response::new(ReceiverStream::new(receiver).flat_map(stream::iter).boxed())
    }
}
