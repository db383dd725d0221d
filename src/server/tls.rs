//! TLS on the TCP listeners, with a certificate that is read again when its files change.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use axum::serve::Listener;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use sayso_core::text::read_text;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::system::tls;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl TlsFiles {
    /// No error quotes a file, since either may hold the key.
    pub fn read(&self) -> anyhow::Result<CertifiedKey> {
        let read = |path: &Path| read_text(path, 1 << 20).with_context(|| format!("cannot read {}", path.display()));
        let chain = read(&self.certificate)?;
        let key = read(&self.key)?;
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        let chain = chain.filter(|chain| !chain.is_empty()).context("--tls-cert holds no certificate in PEM")?;
        let key =
            PrivateKeyDer::from_pem_slice(key.as_bytes()).ok().context("--tls-key holds no private key in PEM")?;
        CertifiedKey::from_der(chain, key, &tls::provider())
            .map_err(|error| anyhow!("--tls-key is not a usable key for --tls-cert: {error}"))
    }
}

#[derive(Clone, Debug)]
pub struct Certificate(pub Arc<ArcSwap<CertifiedKey>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

/// Yields connections whose handshake is done. Each handshake has its own task, so a silent client holds nobody up.
pub struct TlsListener<T>(mpsc::Receiver<TlsStream<T>>);

impl Certificate {
    pub fn secure<L: Listener>(&self, mut port: L, protocols: &[&[u8]]) -> Result<TlsListener<L::Io>, rustls::Error> {
        let config = ServerConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        let mut config = config.with_no_client_auth().with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let (done, handshaken) = mpsc::channel(64);
        tokio::spawn(async move {
            while !done.is_closed() {
                let (stream, _) = port.accept().await;
                let handshake = acceptor.accept(stream);
                let done = done.clone();
                tokio::spawn(async move {
                    if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await {
                        done.send(stream).await.ok();
                    }
                });
            }
        });
        Ok(TlsListener(handshaken))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Listener for TlsListener<T> {
    type Io = TlsStream<T>;
    type Addr = Option<SocketAddr>;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        match self.0.recv().await {
            Some(stream) => (stream, None),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        Ok(None)
    }
}
