//! How calls and links are carried: protobuf messages, each after its length.
//!
//! A command makes one call at a time, and an agent has one link, so nothing needs multiplexing.
//! Without it a command starts no runtime, and a link costs the controller a few KiB.

use std::io::{self, ErrorKind};

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const LENGTH_BYTES: usize = size_of::<u32>();
/// Room for a report.
const LEAST_ROOM: usize = 512;
/// Room grows as bytes arrive, so a length alone claims no more than this.
const MOST_ROOM: usize = 256 << 10;

/// What has been read and not yet decoded.
pub(crate) struct Unread {
    bytes: Vec<u8>,
    most_bytes: usize,
}

impl Unread {
    /// `most_bytes` bounds each message.
    pub fn new(most_bytes: usize) -> Self {
        Self { bytes: Vec::new(), most_bytes }
    }

    fn frame_length(&self) -> Option<usize> {
        Some(LENGTH_BYTES + u32::from_be_bytes(*self.bytes.first_chunk()?) as usize)
    }

    /// The next message, if all of it is here.
    pub fn take<M: Message + Default>(&mut self) -> io::Result<Option<M>> {
        let Some(length) = self.frame_length() else { return Ok(None) };
        if length - LENGTH_BYTES > self.most_bytes {
            let cause = format!("a message of {length} bytes; the most is {}", self.most_bytes);
            return Err(io::Error::new(ErrorKind::InvalidData, cause));
        }
        let Some(frame) = self.bytes.get(LENGTH_BYTES..length) else { return Ok(None) };
        let message = M::decode(frame).map_err(|it| io::Error::new(ErrorKind::InvalidData, it))?;
        // An idle connection keeps nothing.
        self.bytes = self.bytes[length..].to_vec();
        Ok(Some(message))
    }

    fn wanted(&self) -> usize {
        let lacking = self.frame_length().map_or(0, |it| it.saturating_sub(self.bytes.len()));
        lacking.clamp(LEAST_ROOM, MOST_ROOM)
    }

    /// Returns whether the peer's end is still open.
    pub fn fill_from(&mut self, stream: &mut impl io::Read) -> io::Result<bool> {
        let known = self.bytes.len();
        self.bytes.resize(known + self.wanted(), 0);
        let count = stream.read(&mut self.bytes[known..]);
        self.bytes.truncate(known + count.as_ref().map_or(0, |count| *count));
        count.map(|count| count > 0)
    }
}

pub(crate) struct Frames<R> {
    stream: R,
    unread: Unread,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub fn new(stream: R, most_bytes: usize) -> Self {
        Self { stream, unread: Unread::new(most_bytes) }
    }

    async fn fill(&mut self) -> io::Result<bool> {
        self.unread.bytes.reserve(self.unread.wanted());
        Ok(self.stream.read_buf(&mut self.unread.bytes).await? > 0)
    }

    /// Cancel-safe. Waits for a message to begin, and returns false if the connection ends instead.
    pub async fn has_more(&mut self) -> bool {
        !self.unread.bytes.is_empty() || self.fill().await.unwrap_or(false)
    }

    /// Cancel-safe. `None` once the peer has closed its end.
    pub async fn next<M: Message + Default>(&mut self) -> io::Result<Option<M>> {
        loop {
            if let Some(message) = self.unread.take()? {
                return Ok(Some(message));
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }
}

/// Adds the message to those that are to be sent together.
pub(crate) fn append(frames: &mut Vec<u8>, message: &impl Message) {
    let length = message.encoded_len();
    frames.reserve(LENGTH_BYTES + length);
    frames.extend(u32::try_from(length).unwrap_or(u32::MAX).to_be_bytes());
    message.encode_raw(frames);
}

pub(crate) fn of(message: &impl Message) -> Vec<u8> {
    let mut frame = Vec::new();
    append(&mut frame, message);
    frame
}

pub(crate) async fn send(stream: &mut (impl AsyncWrite + Unpin), frames: &[u8]) -> io::Result<()> {
    stream.write_all(frames).await?;
    stream.flush().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pb::Script;

    #[test]
    fn messages_are_whole_however_their_bytes_arrive() {
        let sent = [0, 1, 600, 0, 70_000].map(|size| Script { content: vec![7; size] });
        let bytes = sent.iter().flat_map(of).collect::<Vec<_>>();
        for size in [1, 3, 511, 100_000] {
            let (mut unread, mut heard) = (Unread::new(1 << 20), Vec::<Script>::new());
            for mut piece in bytes.chunks(size) {
                while unread.fill_from(&mut piece).unwrap() {
                    heard.extend(std::iter::from_fn(|| unread.take().unwrap()));
                }
            }
            assert_eq!(heard, sent);
        }
    }

    #[test]
    fn a_message_past_the_bound_is_refused_by_its_length_alone() {
        let mut unread = Unread::new(100);
        unread.fill_from(&mut &101_u32.to_be_bytes()[..]).unwrap();
        assert_eq!(unread.take::<Script>().unwrap_err().kind(), ErrorKind::InvalidData);
    }
}
