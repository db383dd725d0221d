//! TLS to the database, with the certificates that libpq takes.
//!
//! The web's rules refuse a certificate that is X.509 v1, is its own CA, or has only a common name. PostgreSQL's manual
//! makes all three, and Cloud SQL the last. Under `sslrootcert` they are taken too, and verified all the same.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use sayso_core::text::read_text;

use super::certificate::Certificate;
use crate::system::tls;

const FILE_LIMIT: u64 = 4 << 20;

#[derive(Clone, Default)]
pub struct TlsSettings {
    pub root_file: Option<PathBuf>,
    /// `sslmode=verify-ca`. It counts only with a `root_file`, since anyone can get a public CA's certificate.
    pub takes_any_name: bool,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl TlsSettings {
    /// The system's certificates are loaded only if the connection `is_encrypted`.
    pub fn config(&self, is_encrypted: bool) -> Result<ClientConfig> {
        let provider = tls::provider();
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
        let mut anchors = RootCertStore::empty();
        let builder = if let Some(path) = &self.root_file {
            let roots = certificates("sslrootcert", path)?;
            anchors.add_parsable_certificates(roots.clone());
            let algorithms = provider.signature_verification_algorithms;
            let verifier = PrivateRoots { roots, anchors, algorithms, takes_any_name: self.takes_any_name };
            builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier))
        } else {
            if is_encrypted {
                anchors.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
            builder.with_root_certificates(anchors)
        };
        ensure!(
            self.certificate_file.is_some() == self.key_file.is_some(),
            "--store needs both sslcert and sslkey, or neither"
        );
        let Some((certificate, key)) = self.certificate_file.as_ref().zip(self.key_file.as_ref()) else {
            return Ok(builder.with_no_client_auth());
        };
        let key = read_text(key, FILE_LIMIT).context("cannot read the sslkey of --store")?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).ok();
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
        let key =
            key.context("the sslkey of --store is not an RSA, ECDSA or Ed25519 key in PEM, with no passphrase")?;
        // The usual way to give a key would parse its certificate, and refuse one of version 1.
        let own = SingleCertAndKey::from(CertifiedKey::new(certificates("sslcert", certificate)?, key));
        Ok(builder.with_client_cert_resolver(Arc::new(own)))
    }
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = read_text(path, FILE_LIMIT).with_context(|| format!("cannot read the {option} of --store"))?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
    ensure!(!found.is_empty(), "the {option} of --store holds no certificate in PEM");
    Ok(found)
}

#[derive(Debug)]
struct PrivateRoots {
    roots: Vec<CertificateDer<'static>>,
    /// The same, as the web's rules take them.
    anchors: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    takes_any_name: bool,
}

impl ServerCertVerifier for PrivateRoots {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let leaf = Certificate::parse(end_entity)?;
        let all = self.algorithms.all;
        let by_the_webs_rules = ParsedCertificate::try_from(end_entity).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, intermediates, now, all)?;
            if self.takes_any_name { Ok(()) } else { verify_server_name(&parsed, name) }
        });
        // The two are not mixed: the web's rules do not hold a common name to a CA's constraints.
        if by_the_webs_rules.is_err() {
            leaf.verify_chain(intermediates, &self.roots, now, all)?;
            if !self.takes_any_name && !leaf.names(name) {
                return Err(CertificateError::NotValidForName.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer = Certificate::parse(certificate)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let is_good = schemes.flat_map(|(_, all)| *all).any(|one| signer.has_signed(message, signed.signature(), *one));
        is_good.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::parse(certificate)?.public_key()?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rustls::{ClientConnection, ServerConfig, ServerConnection, SupportedProtocolVersion, version};

    use super::*;

    /// Whether the client goes on with a server that shows a trusted certificate, and has its key or another.
    fn shakes_hands(version: &'static SupportedProtocolVersion, has_the_key: bool) -> bool {
        let [trusted, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["db".to_owned()]).unwrap());
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, trusted.cert.pem()).unwrap();
        let settings = TlsSettings { root_file: Some(file.path().into()), ..TlsSettings::default() };
        let mut client =
            ClientConnection::new(settings.config(true).unwrap().into(), "db".try_into().unwrap()).unwrap();

        let key = if has_the_key { &trusted } else { &other }.signing_key.serialize_der().try_into().unwrap();
        let key = tls::provider().key_provider.load_private_key(key).unwrap();
        let shown = SingleCertAndKey::from(CertifiedKey::new(vec![trusted.cert.der().clone()], key));
        let config = ServerConfig::builder_with_provider(tls::provider()).with_protocol_versions(&[version]).unwrap();
        let mut server =
            ServerConnection::new(config.with_no_client_auth().with_cert_resolver(Arc::new(shown)).into()).unwrap();

        let mut bytes = Vec::new();
        client.write_tls(&mut bytes).unwrap();
        server.read_tls(&mut &bytes[..]).unwrap();
        server.process_new_packets().unwrap();
        bytes.clear();
        server.write_tls(&mut bytes).unwrap();
        client.read_tls(&mut &bytes[..]).unwrap();
        client.process_new_packets().is_ok()
    }

    #[test]
    fn a_server_must_have_its_certificates_key() {
        for version in [&version::TLS12, &version::TLS13] {
            assert_eq!([true, false].map(|has_the_key| shakes_hands(version, has_the_key)), [true, false]);
        }
    }
}
