//! TLS for PostgreSQL connections: when it is used, and which certificates are accepted.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use postgres::config::SslMode;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;

/// Builds the TLS configuration from the values of `sslmode` and `sslrootcert`.
pub fn configure(
    mode: Option<&str>,
    roots: Option<&str>,
) -> anyhow::Result<(SslMode, ClientConfig)> {
    let is_system = roots == Some("system");
    let mode = mode.unwrap_or(if is_system { "verify-full" } else { "prefer" });
    let encryption = match mode {
        "disable" => SslMode::Disable,
        // libpq would allow a fallback to clear text here, even though root certificates were
        // given.
        "allow" | "prefer" if roots.is_some() => SslMode::Require,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => bail!("sslmode is disable, allow, prefer, require, verify-ca or verify-full"),
    };
    ensure!(
        !is_system || mode == "verify-full",
        "sslmode={mode} is too weak for sslrootcert=system; use verify-full"
    );
    let file = roots.filter(|_| !is_system && encryption != SslMode::Disable);
    let provider = valise_system::crypto::provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = if file.is_none() && mode.starts_with("verify-") {
        builder.with_platform_verifier()?
    } else {
        let read = |file| Roots::read(file).context(format!("cannot read sslrootcert {file}"));
        let verifier = Verifier {
            roots: file.map(read).transpose()?,
            is_full: mode == "verify-full",
            algorithms,
        };
        (builder.dangerous()).with_custom_certificate_verifier(Arc::new(verifier))
    };
    Ok((encryption, builder.with_no_client_auth()))
}

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

impl Roots {
    fn read(file: &str) -> anyhow::Result<Self> {
        let certificates = CertificateDer::pem_file_iter(file)?.collect::<Result<Vec<_>, _>>()?;
        ensure!(!certificates.is_empty(), "it holds no certificate");
        let mut store = RootCertStore::empty();
        for certificate in &certificates {
            store.add(certificate.clone())?;
        }
        Ok(Self {
            certificates,
            store,
        })
    }
}

/// A certificate verifier that, unlike that of rustls, accepts what PostgreSQL's manual tells
/// people to create: self-signed, X.509 version 1, or with the host only in the common name.
#[derive(Debug)]
struct Verifier {
    /// The trusted certificates. With `None`, the connection is encrypted but not authenticated.
    roots: Option<Roots>,
    is_full: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        let is_listed = roots.certificates.contains(certificate);
        if is_listed {
            check_dates(certificate, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &roots.store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        // An authority may sign for many hosts, but a directly listed certificate identifies one
        // server.
        if self.is_full || !is_listed {
            check_host(certificate, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key)
            .map_err(|_| CertificateError::BadEncoding)?;
        let mut algorithms = (self.algorithms.mapping.iter())
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| *algorithms);
        let signature = signed.signature();
        match algorithms
            .any(|algorithm| (key.verify_signature(*algorithm, message, signature)).is_ok())
        {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Result<x509_cert::TbsCertificate, Error> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Ok(parsed.subject_public_key_info());
    }
    let key = parse(certificate)?.subject_public_key_info.to_der();
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

fn check_dates(certificate: &CertificateDer<'_>, now: UnixTime) -> Result<(), Error> {
    let validity = parse(certificate)?.validity;
    let [first, last] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    match now.as_secs() {
        now if now < first => Err(CertificateError::NotValidYet.into()),
        now if now > last => Err(CertificateError::Expired.into()),
        _ => Ok(()),
    }
}

/// Checks the host name. The common name is used only if there are no subject alternative names.
fn check_host(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> Result<(), Error> {
    let fields = parse(certificate)?;
    if !matches!(fields.get::<SubjectAltName>(), Ok(None)) {
        return verify_server_name(&ParsedCertificate::try_from(certificate)?, host);
    }
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    match name
        .is_some_and(|name| (name.value.value()).eq_ignore_ascii_case(host.to_str().as_bytes()))
    {
        true => Ok(()),
        false => Err(CertificateError::NotValidForName.into()),
    }
}
