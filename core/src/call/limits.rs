//! The stated limits on a request.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const ARGS: Limit = Limit(4 * MIB, "4 MiB");
/// The agent is told a changed call's arguments three times in one answer, beside those that it asked about.
pub const CHANGED_ARGS: Limit = Limit(256 * KIB, "256 KiB");
pub const ARGS_DEPTH: usize = 100;
/// Arguments of more bytes than this are read away from the thread that serves requests.
pub const INLINE_ARGS: usize = 16 * KIB;
pub const RESUME_STATE: Limit = Limit(MIB, "1 MiB");
pub const PREVIEW: Limit = Limit(MIB, "1 MiB");
pub const NAME: Limit = Limit(KIB, "1 KiB");
pub const TEXT: Limit = Limit(16 * KIB, "16 KiB");
pub const GRANT: Limit = Limit(512 * KIB, "512 KiB");
pub const AGENT_PATH: Limit = Limit(64, "64 entries");
pub const LABELS: Limit = Limit(64, "64 entries");
pub const RESOLVED_PATHS: Limit = Limit(64 * KIB, "64 KiB");
pub const LIST: Limit = Limit(1000, "1000 entries");

/// Clients accept 4 MiB a message. This leaves room for votes and the rest of a response.
pub const APPROVAL: Limit = Limit(3 * MIB, "3 MiB");
/// The total size of the approvals in one response is bounded by this.
pub const RESPONSE: usize = 4 * MIB - 64 * KIB;
/// Every field of a request at its limit, with room to spare.
pub const REQUEST: Limit = Limit(8 * MIB, "8 MiB");
/// What the audit keeps of a check that allows no write.
pub const AUDITED: usize = 64 * KIB;

/// A size in bytes, and the same size as an error message spells it.
#[derive(Clone, Copy)]
pub struct Limit(pub usize, pub &'static str);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what} is over the limit of {limit}")]
pub struct OverLimit {
    what: &'static str,
    limit: &'static str,
}

impl Limit {
    pub fn check(self, what: &'static str, size: usize) -> Result<(), OverLimit> {
        if size <= self.0 { Ok(()) } else { Err(OverLimit { what, limit: self.1 }) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::Preview;

    #[test]
    fn each_limit_is_the_size_that_its_error_states() {
        for Limit(size, stated) in [ARGS, CHANGED_ARGS, PREVIEW, NAME, TEXT, GRANT, RESOLVED_PATHS, APPROVAL, REQUEST] {
            assert_eq!(stated.parse(), Ok(bytesize::ByteSize(size as u64)));
        }
        assert_eq!(Preview { before: "é".into(), after: "abc".into() }.size(), 5);
    }
}
