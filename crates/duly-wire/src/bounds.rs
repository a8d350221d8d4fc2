//! How large a message may be, and how long each side waits for the other.

use std::time::Duration;

use crate::DecodeError;

const MIB: usize = 1 << 20;

pub const MAX_SCRIPT_BYTES: usize = 4 * MIB;
pub const MAX_ENVIRONMENT_BYTES: usize = 4 * MIB;
/// For a filter, or for all of a submission but its script and environment.
pub(crate) const MAX_OPTIONS_BYTES: usize = 4 * MIB;
pub(crate) const MAX_POLICY_BYTES: usize = MIB;
/// For any message to the controller.
pub(crate) const MAX_REQUEST_BYTES: usize =
    MAX_SCRIPT_BYTES + MAX_ENVIRONMENT_BYTES + MAX_OPTIONS_BYTES;
/// For any message from the controller: room for the largest launch on a very large cluster.
pub(crate) const MAX_REPLY_BYTES: usize = 64 * MIB;
/// A listing is cut into chunks of this size. A larger record travels alone.
pub(crate) const CHUNK_BYTES: usize = MIB / 4;
/// For answers whose rows are all small.
pub(crate) const ROWS_PER_CHUNK: usize = 1024;

/// How long a silent peer is given before it counts as frozen.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);
/// How often a controller that is slow with an answer shows that it is alive.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(2);
/// How often each end of a link shows that it is alive, and how many times it may fail to.
pub(crate) const BEAT: Duration = Duration::from_secs(1);
pub(crate) const MISSED_BEATS: u32 = 5;
/// For a request to arrive whole.
pub(crate) const REQUEST_WITHIN: Duration = Duration::from_secs(30);

pub(crate) fn check(what: &str, size: usize, bound: usize) -> Result<(), DecodeError> {
    if size <= bound {
        return Ok(());
    }
    let mib = bound / MIB;
    Err(DecodeError(format!("the {what} takes {size} bytes; the most is {bound} ({mib} MiB)")))
}

pub(crate) fn check_filter(size: usize) -> Result<(), DecodeError> {
    check("choice of jobs", size, MAX_OPTIONS_BYTES)
}

pub(crate) fn check_question(size: usize) -> Result<(), DecodeError> {
    check("question", size, MAX_OPTIONS_BYTES)
}
