//! The cryptography provider for all TLS connections, inbound and outbound.

use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
