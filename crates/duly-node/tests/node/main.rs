//! Real agents, supervisors and scripts under a mock controller.

mod controller;
mod harness;
mod roles;

mod owners;
mod recovery;
mod starting;
mod stopping;
