//! Has `jsonwebtoken` sign and verify with ring, which TLS uses too, in place of a cryptography library of its own.

use jsonwebtoken::{
    Algorithm, DecodingKey, DecodingKeyKind, EncodingKey,
    crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils},
    errors::ErrorKind,
    signature::{Error, Signer, Verifier},
};
use ring::{
    error::Unspecified,
    hmac,
    rand::SystemRandom,
    signature::{self, Ed25519KeyPair, RsaKeyPair, RsaPublicKeyComponents, UnparsedPublicKey},
};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |algorithm, key| match key.family() == algorithm.family() {
        true => Ok(Box::new(Keyed { algorithm: *algorithm, key: key.clone() })),
        false => Err(ErrorKind::InvalidKeyFormat.into()),
    },
    verifier_factory: |algorithm, key| match key.family() == algorithm.family() {
        true => Ok(Box::new(Keyed { algorithm: *algorithm, key: key.clone() })),
        false => Err(ErrorKind::InvalidKeyFormat.into()),
    },
    // These panic. They make a JWK or its thumbprint from a key, which Sayso never asks for.
    key_utils: KeyUtils::new_unimplemented(),
};

/// Needed before `jsonwebtoken` signs or verifies. A second call does nothing.
pub fn install() {
    PROVIDER.install_default().ok();
}

struct Keyed<K> {
    algorithm: Algorithm,
    key: K,
}

impl Keyed<EncodingKey> {
    fn signature(&self, message: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let key = self.key.as_bytes();
        match self.algorithm {
            Algorithm::EdDSA => Ok(Ed25519KeyPair::from_pkcs8_maybe_unchecked(key)?.sign(message).as_ref().to_vec()),
            Algorithm::HS256 => Ok(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message).as_ref().to_vec()),
            Algorithm::RS256 => {
                let pair = RsaKeyPair::from_der(key)?;
                let mut signed = vec![0; pair.public().modulus_len()];
                pair.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signed).map(|()| signed)
            }
            _ => Err(Unspecified),
        }
    }
}

impl Keyed<DecodingKey> {
    fn check(&self, message: &[u8], signed: &[u8]) -> Result<(), Unspecified> {
        // An RSA key must come from a JWK: one from PEM or DER verifies nothing.
        match self.key.kind() {
            DecodingKeyKind::SecretOrDer(key) => {
                let curve: &dyn signature::VerificationAlgorithm = match self.algorithm {
                    Algorithm::HS256 => return hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, key), message, signed),
                    Algorithm::EdDSA => &signature::ED25519,
                    Algorithm::ES256 => &signature::ECDSA_P256_SHA256_FIXED,
                    Algorithm::ES384 => &signature::ECDSA_P384_SHA384_FIXED,
                    _ => return Err(Unspecified),
                };
                UnparsedPublicKey::new(curve, key).verify(message, signed)
            }
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let padding = match self.algorithm {
                    Algorithm::RS256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                    Algorithm::RS384 => &signature::RSA_PKCS1_2048_8192_SHA384,
                    Algorithm::RS512 => &signature::RSA_PKCS1_2048_8192_SHA512,
                    Algorithm::PS256 => &signature::RSA_PSS_2048_8192_SHA256,
                    Algorithm::PS384 => &signature::RSA_PSS_2048_8192_SHA384,
                    Algorithm::PS512 => &signature::RSA_PSS_2048_8192_SHA512,
                    _ => return Err(Unspecified),
                };
                let key = RsaPublicKeyComponents { n: without_leading_zeros(n), e: without_leading_zeros(e) };
                key.verify(padding, message, signed)
            }
        }
    }
}

/// Some providers publish a modulus with a zero byte for its sign, which ring refuses.
fn without_leading_zeros(number: &[u8]) -> &[u8] {
    &number[number.iter().take_while(|byte| **byte == 0).count()..]
}

impl Signer<Vec<u8>> for Keyed<EncodingKey> {
    fn try_sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.signature(message).map_err(|_| Error::new())
    }
}

impl Verifier<Vec<u8>> for Keyed<DecodingKey> {
    fn verify(&self, message: &[u8], signed: &Vec<u8>) -> Result<(), Error> {
        self.check(message, signed).map_err(|_| Error::new())
    }
}

impl JwtSigner for Keyed<EncodingKey> {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}

impl JwtVerifier for Keyed<DecodingKey> {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}
