//! What a submission left to the defaults, so that a replay can give it those of another policy.

use crate::{JobSpec, Memory, Request};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Omitted {
    pub limit: bool,
    pub memory: bool,
    pub partition: bool,
    pub qos: bool,
    pub account: bool,
}

impl Omitted {
    pub fn by(spec: &JobSpec, request: &Request) -> Self {
        Self {
            limit: request.limit.is_none(),
            memory: request.memory == Memory::Unspecified,
            partition: request.partitions.is_empty(),
            qos: spec.qos.is_none(),
            account: spec.account.is_none(),
        }
    }

    /// Undoes the defaults that the job was given.
    pub fn take_out(self, spec: &mut JobSpec, request: &mut Request) {
        request.limit.take_if(|_| self.limit);
        request.memory = if self.memory { Memory::Unspecified } else { request.memory };
        request.partitions.retain(|_| !self.partition);
        spec.qos.take_if(|_| self.qos);
        spec.account.take_if(|_| self.account);
    }
}
