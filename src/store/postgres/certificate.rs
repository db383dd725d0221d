//! A server's certificate, judged as libpq would. Whatever it holds that is not understood here refuses it.

use std::net::IpAddr;

use rustls::{
    CertificateError,
    pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
};
use x509_cert::{
    der::{
        Decode, Encode, EncodeValue,
        oid::{
            AssociatedOid,
            db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH},
        },
    },
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName, name::GeneralName},
};

const MOST_INTERMEDIATES: usize = 4;

type Algorithms<'a> = &'a [&'a dyn SignatureVerificationAlgorithm];

#[derive(PartialEq)]
pub struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        x509_cert::Certificate::from_der(der).map(Self).map_err(|_| CertificateError::BadEncoding)
    }

    pub fn public_key(&self) -> Result<Vec<u8>, CertificateError> {
        self.0.tbs_certificate.subject_public_key_info.to_der().map_err(|_| CertificateError::BadEncoding)
    }

    /// It must be one of the `roots`, or have been issued by one, perhaps through `intermediates`.
    pub fn verify_chain(
        &self,
        intermediates: &[CertificateDer<'_>],
        roots: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: Algorithms<'_>,
    ) -> Result<(), CertificateError> {
        let parse = |all: &[CertificateDer<'_>]| Vec::from_iter(all.iter().filter_map(|der| Self::parse(der).ok()));
        let (intermediates, roots) = (parse(intermediates), parse(roots));
        let mut current = self;
        for below in 0..=MOST_INTERMEDIATES + 1 {
            current.is_usable(now)?;
            if roots.contains(current) {
                return Ok(());
            }
            // Only a root may be of version 1, which cannot say whether it is a CA.
            let issuers = roots.iter().map(|root| (root, true)).chain(intermediates.iter().map(|one| (one, false)));
            let mut issuers = issuers.filter(|(issuer, is_root)| issuer.may_issue(below, *is_root));
            current = issuers
                .find(|(issuer, _)| issuer.has_issued(current, algorithms))
                .ok_or(CertificateError::UnknownIssuer)?
                .0;
        }
        Err(CertificateError::UnknownIssuer)
    }

    fn is_usable(&self, now: UnixTime) -> Result<(), CertificateError> {
        let fields = &self.0.tbs_certificate;
        let known = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
        let is_unknown = |id, is_critical| id == NameConstraints::OID || (is_critical && !known.contains(&id));
        let serves = |(_, usage): (_, ExtendedKeyUsage)| usage.0.contains(&ID_KP_SERVER_AUTH);
        if now.as_secs() < fields.validity.not_before.to_unix_duration().as_secs() {
            Err(CertificateError::NotValidYet)
        } else if now.as_secs() > fields.validity.not_after.to_unix_duration().as_secs() {
            Err(CertificateError::Expired)
        } else if fields.extensions.iter().flatten().any(|one| is_unknown(one.extn_id, one.critical)) {
            Err(CertificateError::UnhandledCriticalExtension)
        } else if !fields.get().is_ok_and(|usage| usage.is_none_or(serves)) {
            Err(CertificateError::InvalidPurpose)
        } else {
            Ok(())
        }
    }

    /// `below` is the number of CAs between it and the server.
    fn may_issue(&self, below: usize, is_root: bool) -> bool {
        let fields = &self.0.tbs_certificate;
        let is_ca = match fields.get::<BasicConstraints>() {
            Ok(Some((_, is))) => is.ca && is.path_len_constraint.is_none_or(|most| below <= most.into()),
            Ok(None) => is_root && fields.extensions.is_none(),
            Err(_) => false,
        };
        is_ca && fields.get::<KeyUsage>().is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
    }

    fn has_issued(&self, Self(issued): &Self, algorithms: Algorithms<'_>) -> bool {
        let Some((message, signature)) = issued.tbs_certificate.to_der().ok().zip(issued.signature.as_bytes()) else {
            return false;
        };
        let mut named =
            algorithms.iter().filter(|one| is_encoded_as(&issued.signature_algorithm, &one.signature_alg_id()));
        issued.tbs_certificate.issuer == self.0.tbs_certificate.subject
            && named.any(|algorithm| self.has_signed(&message, signature, *algorithm))
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8], algorithm: &dyn SignatureVerificationAlgorithm) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        is_encoded_as(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    }

    /// The common name counts only where no alternative name is of the host's kind.
    pub fn names(&self, host: &ServerName<'_>) -> bool {
        let fields = &self.0.tbs_certificate;
        let Ok(alternatives) = fields.get::<SubjectAltName>() else { return false };
        let alternatives = alternatives.map(|(_, names)| names.0).unwrap_or_default();
        let text = host.to_str();
        let address = text.parse().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let fits = |name: &[u8]| match name.strip_prefix(b"*.") {
            Some(domain) => {
                address.is_none()
                    && text.split_once('.').is_some_and(|(_, rest)| domain.eq_ignore_ascii_case(rest.as_bytes()))
            }
            None => name.eq_ignore_ascii_case(text.as_bytes()),
        };
        let mut has_its_kind = false;
        for name in &alternatives {
            let (is_its_kind, is_it) = match name {
                GeneralName::DnsName(name) => (address.is_none(), fits(name.as_bytes())),
                GeneralName::IpAddress(bytes) => (address.is_some(), address.as_deref() == Some(bytes.as_bytes())),
                _ => (false, false),
            };
            if is_it {
                return true;
            }
            has_its_kind |= is_its_kind;
        }
        let mut parts = fields.subject.0.iter().flat_map(|name| name.0.iter());
        !has_its_kind && parts.find(|part| part.oid == COMMON_NAME).is_some_and(|name| fits(name.value.value()))
    }
}

fn is_encoded_as(algorithm: &impl EncodeValue, expected: &[u8]) -> bool {
    let mut encoded = Vec::new();
    algorithm.encode_value(&mut encoded).is_ok() && encoded == expected
}
