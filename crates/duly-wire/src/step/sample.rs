//! Single calls to a running attempt on one node: what it has used so far, a message, a step's end.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use duly_core::TaskSample;
use prost::Message;

use super::client::Socket;
use super::server::{Call, SOCKET_NAME};
use super::{frames, route};
use crate::convert::{Decoded, Wire};
use crate::{Attempt, Layout, StepEnd, Totals, pb};

const PATIENCE: Duration = Duration::from_secs(20);

/// The script comes first, then the steps' tasks. Only the job's owner and root may ask. The
/// error's kind is `NotFound` or `ConnectionRefused` if the attempt does not run on the node.
pub fn sample(layout: &Layout, node: &str, attempt: Attempt) -> io::Result<Vec<TaskSample>> {
    ask(layout, node, attempt, &Call::Sample)
}

/// Shows the text to the job's owner. It is for the job's first node, and fails as [`sample`] does.
pub fn notify(layout: &Layout, node: &str, attempt: Attempt, text: &str) -> io::Result<()> {
    ask(layout, node, attempt, &Call::Notify(text.to_owned())).map(drop)
}

/// Leaves a step's end with the job's first node, which reports it when the attempt ends.
pub fn deposit(layout: &Layout, node: &str, end: &StepEnd) -> io::Result<()> {
    let attempt = Attempt { job: end.job, number: end.attempt };
    ask(layout, node, attempt, &Call::Deposit(end.clone())).map(drop)
}

fn ask(layout: &Layout, node: &str, attempt: Attempt, call: &Call) -> io::Result<Vec<TaskSample>> {
    let socket = route::connect(layout, node, attempt, false)?;
    socket.send(call)?;
    Ok(hear(&socket, PATIENCE)?.0)
}

/// An agent's call for a sample. Many can be under way, so a silent supervisor holds up no other.
pub struct Question(Socket);

impl Question {
    /// It does not wait for the supervisor.
    pub fn put(attempt_dir: &Path) -> io::Result<Self> {
        let socket = Socket::connect_within(&attempt_dir.join(SOCKET_NAME), None)?;
        socket.send(&Call::Sample)?;
        Ok(Self(socket))
    }

    /// The supervisor of an older release has no totals.
    pub fn answer(self, by: Instant) -> io::Result<(Vec<TaskSample>, Option<Totals>)> {
        hear(&self.0, by.saturating_duration_since(Instant::now()).max(Duration::from_millis(1)))
    }
}

fn hear(socket: &Socket, patience: Duration) -> io::Result<(Vec<TaskSample>, Option<Totals>)> {
    socket.stream.set_read_timeout(Some(patience))?;
    let answer = pb::Samples::decode(&socket.read_frame()?[..]).map_err(io::Error::other)?;
    match answer.refused {
        Some(reason) => Err(io::Error::other(reason)),
        None => Ok((
            Wire::from_wire(answer.tasks).map_err(io::Error::other)?,
            Wire::from_wire(answer.totals).map_err(io::Error::other)?,
        )),
    }
}

pub fn samples_frame(samples: &[TaskSample], totals: Option<Totals>) -> Decoded<Vec<u8>> {
    frames::frame(&pb::Samples {
        refused: None,
        totals: totals.to_wire(),
        tasks: samples.iter().map(Wire::to_wire).collect(),
    })
}

impl Wire for TaskSample {
    type Message = pb::TaskSample;

    fn to_wire(&self) -> pb::TaskSample {
        pb::TaskSample {
            step: self.step,
            rank: self.rank,
            pids: self.pids.clone(),
            usage: Some(self.usage.to_wire()),
            rss_kib: self.rss_kib,
            virtual_kib: self.virtual_kib,
            max_virtual_kib: self.max_virtual_kib,
            major_faults: self.major_faults,
            read_bytes: self.read_bytes,
            written_bytes: self.written_bytes,
            gpu: Some(self.gpu.to_wire()),
            peak_gpu: Some(self.peak_gpu.to_wire()),
        }
    }

    fn from_wire(message: pb::TaskSample) -> Decoded<Self> {
        Ok(Self {
            step: message.step,
            rank: message.rank,
            pids: message.pids,
            usage: Wire::required(message.usage, "usage")?,
            rss_kib: message.rss_kib,
            virtual_kib: message.virtual_kib,
            max_virtual_kib: message.max_virtual_kib,
            major_faults: message.major_faults,
            read_bytes: message.read_bytes,
            written_bytes: message.written_bytes,
            gpu: Wire::or_usual(message.gpu)?,
            peak_gpu: Wire::or_usual(message.peak_gpu)?,
        })
    }
}
