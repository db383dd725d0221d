//! SHA-256 and random text.

use ring::{
    digest::{Context, SHA256, digest},
    rand::{SecureRandom, SystemRandom},
};

use crate::time::Time;

/// Returns the digest in lower-case hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    str::from_utf8(&sha256_digits(bytes.as_ref())).unwrap_or_default().to_owned()
}

pub fn sha256_bytes(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}

pub fn sha256_digits(bytes: &[u8]) -> [u8; 64] {
    let mut digits = [0; 64];
    hex::encode_to_slice(digest(&SHA256, bytes), &mut digits).ok();
    digits
}

/// A digest of several values. Their boundaries count, so `["ab", "c"]` and `["a", "bc"]` differ.
pub fn sha256_of_parts<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Context::new(&SHA256);
    for part in parts {
        hasher.update(&(part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part.as_ref());
    }
    hex::encode(hasher.finish())
}

/// A unique id. It is no secret.
pub fn new_id(prefix: &str) -> String {
    [prefix, "_", uuid::Uuid::now_v7().simple().encode_lower(&mut [0; 32])].concat()
}

/// When `new_id` made this id, to the millisecond.
pub fn time_of_id(id: &str) -> Option<Time> {
    let (seconds, nanos) = uuid::Uuid::try_parse(id.split_once('_')?.1).ok()?.get_timestamp()?.to_unix();
    Time::from_timestamp(seconds.try_into().ok()?, nanos)
}

/// 256 bits from the operating system, in hex.
pub fn new_secret() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| std::io::Error::other("the system has no random numbers"))?;
    Ok(hex::encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_the_digest_is_sha256() {
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!([sha256("abc"), hex::encode(sha256_bytes(b"abc"))], [expected; 2]);
    }

    #[test]
    fn no_two_ids_or_secrets_are_alike_and_an_id_holds_its_time() {
        assert_ne!(new_id("ap"), new_id("ap"));
        assert_ne!(new_secret().unwrap(), new_secret().unwrap());
        assert_eq!(time_of_id("ap_0000000003e970008000000000000000"), Time::from_timestamp_millis(1001));
    }
}
