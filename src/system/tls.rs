//! The one cryptography provider for all TLS.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// For the libraries that take the process's default.
pub fn install() {
    Arc::unwrap_or_clone(provider()).install_default().ok();
}
