//! The records that a node keeps on disk. Jobs outlive upgrades, so later releases must read them.

use prost::Message;

use crate::convert::Wire;
use crate::{DecodeError, Finished, Launch, StepEnd, StopOrder, pb};

const FORMAT_VERSION: u32 = 1;

impl Launch {
    pub fn encode(&self) -> Vec<u8> {
        write(Some(self.to_wire()), None)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(read(bytes)?.launch, "launch")
    }
}

impl Finished {
    pub fn encode(&self) -> Vec<u8> {
        write(None, Some(self.to_wire()))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(read(bytes)?.finished, "result")
    }
}

impl StopOrder {
    pub fn encode(&self) -> Vec<u8> {
        self.to_wire().encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(pb::StopOrder::decode(bytes).ok(), "order to stop")
    }
}

impl StepEnd {
    pub fn encode(&self) -> Vec<u8> {
        self.to_wire().encode_to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::required(pb::StepOver::decode(bytes).ok(), "step's end")
    }
}

fn write(launch: Option<pb::Launch>, finished: Option<pb::Finished>) -> Vec<u8> {
    pb::Spooled { format_version: FORMAT_VERSION, launch, finished }.encode_to_vec()
}

fn read(bytes: &[u8]) -> Result<pb::Spooled, DecodeError> {
    let record = pb::Spooled::decode(bytes)
        .map_err(|cause| DecodeError(format!("the record is damaged: {cause}")))?;
    match record.format_version {
        FORMAT_VERSION => Ok(record),
        0 => Err(DecodeError("the record is damaged: it has no format version".into())),
        newer => Err(DecodeError(format!(
            "the record has format {newer}, and this release of Duly reads up to {FORMAT_VERSION}"
        ))),
    }
}
