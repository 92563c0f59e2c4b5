//! Where a PostgreSQL server is, and how far it is to be trusted. The URL is read as libpq reads it.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use postgres::{Client, Config};
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, ServerName, UnixTime};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::{
    self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

/// After which a server that does not answer counts as away.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct PostgresUrl {
    config: Config,
    tls: MakeRustlsConnect,
}

impl FromStr for PostgresUrl {
    type Err = String;

    /// No message quotes the URL, which may hold a password.
    fn from_str(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("expected postgres://USER:PASSWORD@HOST/DATABASE".to_owned());
        }
        let (start, parameters) = url.split_once('?').unwrap_or((url, ""));
        let (mut verifies, mut roots, mut others) = (false, None, Vec::new());
        for parameter in parameters.split('&').filter(|it| !it.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", "verify-ca" | "verify-full")) => {
                    verifies = true;
                    others.push("sslmode=require");
                }
                Some(("sslrootcert", "system")) => verifies = true,
                Some(("sslrootcert", file)) => {
                    roots = Some(percent_encoding::percent_decode_str(file).decode_utf8_lossy());
                }
                _ => others.push(parameter),
            }
        }
        let config = format!("{start}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| super::postgres::explain(&error))?;
        if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
            config.password(password);
        }
        let connecting = config.get_connect_timeout().map_or(PATIENCE, |it| *it);
        let sending = config.get_tcp_user_timeout().map_or(3 * PATIENCE, |it| *it);
        (config.connect_timeout(connecting).tcp_user_timeout(sending))
            .keepalives_idle(PATIENCE)
            .keepalives_interval(PATIENCE);
        if config.get_application_name().is_none() {
            config.application_name("valise");
        }
        let tls = tls(verifies, roots.as_deref()).map_err(|error| format!("{error:#}"))?;
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
        })
    }
}

impl PostgresUrl {
    pub(super) fn connect(&self) -> Result<Client, postgres::Error> {
        self.config.connect(self.tls.clone())
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://…")
    }
}

fn tls(verifies: bool, roots: Option<&str>) -> anyhow::Result<ClientConfig> {
    let provider = crate::crypto::provider();
    let unverified = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = match roots {
        Some(file) => {
            let unreadable = |error| anyhow::anyhow!("cannot read sslrootcert {file}: {error}");
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_file_iter(file).map_err(unreadable)? {
                roots.add(certificate.map_err(unreadable)?)?;
            }
            config.with_root_certificates(roots)
        }
        None if verifies => config.with_platform_verifier()?,
        None => config
            .dangerous()
            .with_custom_certificate_verifier(unverified),
    };
    Ok(config.with_no_client_auth())
}

/// For `sslmode=prefer` and `require`, which only encrypt.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
