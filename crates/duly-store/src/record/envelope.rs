//! What surrounds every record, the same in every format: a CRC-32 (4 bytes), the format
//! (2 bytes), both little-endian, and then the message.

use std::fmt;

use duly_core::{JobId, SubmissionKey, Uid};
use prost::Message;

use crate::error::{Fallible, Fault};

/// The format that this release writes, and the newest that it reads.
pub(crate) const FORMAT: u16 = 1;
const CHECKSUM_BYTES: usize = size_of::<u32>();

/// Where a record belongs. The checksum covers it, so a record in the wrong row fails too.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Entry { seq: u64 },
    Finished { job: JobId, restarts: u32 },
    SnapshotPart { length: u64, part: u32 },
    Key(Uid, SubmissionKey),
    Reading,
    Course,
}

impl Place {
    fn checksum(self, body: &[u8]) -> u32 {
        let (kind, number, rest): (u8, u64, &[u8]) = match &self {
            Self::Entry { seq } => (1, *seq, &[]),
            Self::Finished { job, restarts } => (2, job.0, &restarts.to_le_bytes()),
            Self::SnapshotPart { length, part } => (3, *length, &part.to_le_bytes()),
            Self::Key(uid, key) => (4, uid.0.into(), &key.0),
            Self::Reading => (75, 0, &[]),
            Self::Course => (76, 0, &[]),
        };
        let mut hasher = crc32fast::Hasher::new();
        for bytes in [&[kind][..], &number.to_le_bytes(), rest, body] {
            hasher.update(bytes);
        }
        hasher.finalize()
    }

    pub fn seal(self, message: &impl Message) -> Vec<u8> {
        let mut record =
            Vec::with_capacity(CHECKSUM_BYTES + size_of_val(&FORMAT) + message.encoded_len());
        record.extend([0; CHECKSUM_BYTES].into_iter().chain(FORMAT.to_le_bytes()));
        message.encode_raw(&mut record);
        let (checksum, body) = record.split_at_mut(CHECKSUM_BYTES);
        checksum.copy_from_slice(&self.checksum(body).to_le_bytes());
        record
    }

    pub fn open<M: Message + Default, T>(
        self,
        record: &[u8],
        load: impl FnOnce(M) -> Fallible<T>,
    ) -> Fallible<T> {
        self.payload(record).and_then(|payload| load(M::decode(payload)?)).map_err(|fault| {
            match fault {
                Fault::Damaged(cause) => Fault::Damaged(format!("{self}: {cause}")),
                other => other,
            }
        })
    }

    fn payload(self, record: &[u8]) -> Fallible<&[u8]> {
        let cut_short = || Fault::damaged("it is cut short");
        let (checksum, body) = record.split_first_chunk().ok_or_else(cut_short)?;
        let (format, payload) = body.split_first_chunk().ok_or_else(cut_short)?;
        // The checksum comes first, so that a flipped bit is never taken for a newer format.
        if u32::from_le_bytes(*checksum) != self.checksum(body) {
            return Err(Fault::damaged("its checksum is wrong"));
        }
        match u16::from_le_bytes(*format) {
            0 => Err(Fault::damaged("it has no format")),
            1..=FORMAT => Ok(payload),
            newer => Err(Fault::Newer(newer.into())),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entry { seq } => write!(f, "journal entry {seq}"),
            Self::Finished { job, .. } => write!(f, "the history of job {job}"),
            Self::SnapshotPart { length, part } => {
                write!(f, "part {part} of the snapshot at entry {length}")
            }
            Self::Key(uid, _) => write!(f, "a submission key of user {}", uid.0),
            Self::Reading => f.write_str("a reading"),
            Self::Course => f.write_str("a job's footprint"),
        }
    }
}
