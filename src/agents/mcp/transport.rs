//! What the two transports, a child process and HTTP, have in common.

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// The limit is large, because a tool's result may be an image or a file.
pub const MAX_SERVER_MESSAGE_BYTES: u64 = 64 << 20;

pub struct Outbound {
    pub line: String,
    /// The arguments that the tool's schema wants in `Mcp-Param-*` headers too, each with its header's name.
    pub header_params: Vec<(String, String)>,
}

/// The channels through which a transport exchanges messages with the proxy.
pub struct Channels {
    pub outbound: mpsc::Receiver<Outbound>,
    pub inbound: mpsc::Sender<String>,
    /// Once this is cancelled, the transport sends what is queued and then ends the server.
    pub closing: CancellationToken,
}

impl Channels {
    pub async fn next(&mut self) -> Option<Outbound> {
        tokio::select! { biased; next = self.outbound.recv() => next, () = self.closing.cancelled() => None }
    }
}
